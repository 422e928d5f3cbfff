//! A reproducible loop's work on the CPU: the usual schedule, cut into short pieces.

use std::ops::Range;

use super::{Section, ThreadPlan};
use crate::mesh::layout;

/// The most elements in a piece. What it parks stays in the first-level cache.
pub const PIECE: usize = 128;
/// Any body's count of SIMD lanes divides this. A piece's length is a multiple of it, or less than it.
pub const LANES: usize = 16;

/// Work that threads do side by side.
#[derive(Debug)]
pub struct Round {
    /// The section that its elements are in.
    pub section: Section,
    /// Each thread's pieces, by number. Threads with none may be left out.
    pub shares: Vec<Range<usize>>,
}

/// All of a loop's pieces.
#[derive(Debug, Default)]
pub struct Pieces {
    /// The elements of each.
    pub elements: Vec<Range<usize>>,
    /// When and where they run.
    pub rounds: Vec<Round>,
}

impl Pieces {
    /// Cuts up the plans of the three sections.
    pub fn new(plans: &[ThreadPlan; 3]) -> Self {
        let mut pieces = Self::default();
        for (section, plan) in Section::ALL.into_iter().zip(plans) {
            for phase in &plan.phases {
                let shares = phase.0.iter().map(|runs| pieces.cut(runs)).collect();
                pieces.rounds.push(Round { section, shares });
            }
        }
        pieces
    }

    fn cut(&mut self, runs: &[Range<usize>]) -> Range<usize> {
        let first = self.elements.len();
        for run in runs {
            let whole = run.end - run.len() % LANES;
            self.elements.extend(layout::blocks(run.start..whole, PIECE).chain(layout::blocks(whole..run.end, LANES)));
        }
        first..self.elements.len()
    }
}
