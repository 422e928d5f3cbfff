//! A reproducible loop's work on the CPU: the usual schedule, cut into pieces.

use std::ops::Range;

use super::ThreadPlan;
use crate::mesh::layout;
use crate::pattern::Section;

/// The most elements in a piece that has more to do than run. What it defers stays in the first-level cache.
pub const PIECE: usize = 128;
/// The most in any other.
const PLAIN_PIECE: usize = 4096;
/// Any body's count of SIMD lanes divides this. A piece's length is a multiple of it, or less than it.
pub const LANES: usize = 16;

/// Work that threads do side by side.
#[derive(Debug)]
pub struct Round {
    pub section: Section,
    /// Each thread's pieces, by number. Threads with none may be left out.
    pub shares: Vec<Range<usize>>,
}

#[derive(Debug, Default)]
pub struct Pieces {
    pub elements: Vec<Range<usize>>,
    /// When and where they run.
    pub rounds: Vec<Round>,
}

impl Pieces {
    /// Cuts up the plans of the three sections. `is_plain` gets each batch in turn, and says whether it only has to run.
    pub fn new(plans: &[ThreadPlan; 3], mut is_plain: impl FnMut(Range<usize>) -> bool) -> Self {
        let mut pieces = Self::default();
        for (section, plan) in Section::ALL.into_iter().zip(plans) {
            for phase in &plan.phases {
                let shares = phase.0.iter().map(|runs| pieces.cut(runs, &mut is_plain)).collect();
                pieces.rounds.push(Round { section, shares });
            }
        }
        pieces
    }

    fn cut(&mut self, runs: &[Range<usize>], is_plain: &mut impl FnMut(Range<usize>) -> bool) -> Range<usize> {
        let first = self.elements.len();
        let mut last_kind = None;
        for batch in runs.iter().flat_map(|run| layout::blocks(run.clone(), LANES)) {
            let plain = is_plain(batch.clone());
            let kind = (batch.len() == LANES).then_some(plain);
            let longest = if plain { PLAIN_PIECE } else { PIECE };
            match self.elements.last_mut().filter(|_| kind.is_some() && kind == last_kind) {
                Some(last) if last.end == batch.start && last.len() < longest => last.end = batch.end,
                _ => self.elements.push(batch),
            }
            last_kind = kind;
        }
        first..self.elements.len()
    }
}
