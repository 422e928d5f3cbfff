//! Runs an operator's parts on the CPU.
//!
//! A *tile* keeps the sums of a few rows and components in registers while it goes through their terms. Each shape of
//! tile is compiled for the two ways to find a term: by walks (`nests`) and by stored columns (`bundles`). A plan's rows are
//! known to lie within its tables, so the tables' sizes are checked once, and no index is.

mod bundles;
mod copies;
mod nests;
mod tiles;

use std::ops::Range;

use super::part::{Body, TableId};
use super::plan::{Phase, Plan};
use crate::mesh::layout;
use crate::sys::HostBuffer;

/// A part with less work than this is left whole to one thread.
const SHARED_FROM: usize = 1 << 12;

/// The type of a dat's values.
pub trait Real: bytemuck::Pod + Into<f64> {
    /// The nearest value.
    fn rounded(sum: f64) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn rounded(sum: f64) -> Self {
        sum
    }
}

impl Real for f32 {
    #[inline(always)]
    fn rounded(sum: f64) -> Self {
        sum as f32
    }
}

/// One of several threads.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// Its number.
    pub thread: usize,
    /// How many there are.
    pub threads: usize,
}

impl Share {
    const ALL: Self = Self { thread: 0, threads: 1 };

    fn of(self, count: usize) -> Range<usize> {
        if self.threads == 1 {
            0..count
        } else {
            count * self.thread / self.threads..count * (self.thread + 1) / self.threads
        }
    }
}

/// A phase of a plan, with the memory that it works on.
pub struct Job<'a, T> {
    plan: &'a Plan,
    phase: Phase,
    /// By [`TableId`], with the phase's target in the place of y.
    tables: Vec<*mut T>,
}

// SAFETY: the pointers are followed only in `run`, whose callers keep threads' rows apart.
unsafe impl<T> Sync for Job<'_, T> {}

impl<'a, T: Real> Job<'a, T> {
    /// `tables` are by [`TableId`], and must be large enough.
    pub fn new(plan: &'a Plan, phase: Phase, tables: impl Iterator<Item = &'a HostBuffer>) -> Self {
        let checked = tables.zip(&plan.tables).map(|(table, &(rows, dim))| {
            assert!(table.values::<T>().len() >= layout::extent(rows, dim), "an operator overruns a table");
            table.as_ptr().cast()
        });
        let mut tables: Vec<*mut T> = checked.collect();
        assert_eq!(tables.len(), plan.tables.len());
        tables[TableId::Y.index()] = tables[phase.target().index()];
        Self { plan, phase, tables }
    }

    #[inline(always)]
    fn width(&self, table: TableId) -> usize {
        self.plan.tables[table.index()].1
    }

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
