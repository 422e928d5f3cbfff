//! Runs an operator's parts on the CPU.
//!
//! A *tile* keeps the sums of a few rows and components in registers while it goes through their terms. Each shape of
//! tile is compiled for the two ways to find a term: by walks (`nests`) and by stored columns (`bundles`). A plan's rows are
//! known to lie within its tables, so the tables' sizes are checked once, and no index is.

mod bundles;
mod copies;
mod job;
mod nests;
mod tiles;

use super::part::Body;
use crate::mesh::layout;
pub use job::{Job, Real, Share};

/// A part with less work than this is left whole to one thread.
const SHARED_FROM: usize = 1 << 12;

impl<T: Real> Job<'_, T> {
    /// Runs a share of the phase, and calls `between` after each part.
    ///
    /// # Safety
    /// While it runs, nothing uses y or writes another table, but the other shares of this phase.
    pub unsafe fn run(&self, share: Share, between: &mut dyn FnMut()) {
        let mut cursors = Vec::new();
        let owned = self.plan.tables[self.phase.target().index()].0;
        for part in self.plan.parts(self.phase) {
            let share = match share.threads {
                threads if threads == 1 || part.work() >= SHARED_FROM => share,
                threads if layout::owner(part.first_row(), owned, threads) == share.thread => Share::ALL,
                _ => continue,
            };
            // SAFETY: the part is the plan's, and the threads' shares are disjoint.
            unsafe {
                match &part.body {
                    Body::Nest(nest) => nests::run(self, &part.groups, nest, share, &mut cursors),
                    Body::Bundles(bundles) => bundles::run(self, &part.groups, bundles, share),
                }
            }
            between();
        }
    }
}
