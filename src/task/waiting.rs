//! Whether a loop may wait for later ones, to run in a chain with them.
//!
//! That takes two things: a program that cannot tell, which the translator proves for each call site, and a task that
//! owns all that it reads.

use lop2_loop_abi::{LOP2_PRINTS, LOP2_THROWS, LOP2_USES_HANDLES, State};

use super::{Arg, Change, Precaution, Translated};
use crate::base::Access;
use crate::pattern::Pattern;

/// A task copies no longer global than this. Each thread would have to fetch the copy anew in each call.
const LONGEST_COPY: usize = 64 << 10;

/// What the program is known to allow of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// It must have run when it returns.
    #[default]
    No,
    /// It may run later. Until then the program keeps the variables for its results and its `borrowed` inputs, does not
    /// change them, and does not read the results.
    Yes,
    /// It may run later, and nothing reads its results.
    Discarding,
}

/// Where in a chain a call can stand, going by its kernel and its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// In none, as it does more than its arguments say, or may do.
    Alone,
    /// At the end, as it may change its caller's variables, and not as results.
    Last,
    Anywhere,
}

/// What a task can make its own of a call's globals.
#[derive(Default)]
pub struct Copies {
    /// The positions of those that the kernel only reads, or has as scratch, and for which a copy serves as well.
    pub inputs: Vec<usize>,
    /// The positions of the other inputs, if the kernel only reads them. It then does so where the program has them.
    pub borrowed: Option<Vec<usize>>,
    /// The positions of the results, if a copy would serve for each.
    pub results: Option<Vec<usize>>,
}

impl Copies {
    pub fn of(translated: &Translated, args: &[Arg], pattern: &Pattern) -> Self {
        // A copy would not show what the kernel writes through another argument.
        if !translated.is_parallel() || pattern.has_aliased_globals() {
            return Self::default();
        }
        // Programs understate dims, and upstream lets that pass.
        let stays_within = |position: usize| {
            let bytes = args[position].global().map_or(0, |global| global.bytes.len());
            bytes <= LONGEST_COPY && translated.extents[position].is_some_and(|extent| extent <= bytes)
        };
        let can_be_copied = |&position: &usize| {
            let is_scratch = args[position].access() == Some(Access::Work);
            stays_within(position) && (is_scratch || translated.usages[position].change == Change::None)
        };
        let globals = (0..args.len()).filter(|&position| args[position].global().is_some());
        let (results, inputs): (Vec<usize>, Vec<usize>) = globals.partition(|&position| args[position].is_result());
        let (inputs, borrowed): (Vec<usize>, Vec<usize>) = inputs.into_iter().partition(can_be_copied);
        let is_only_read = |&position: &usize| translated.usages[position].change == Change::None;
        Self {
            inputs,
            borrowed: borrowed.iter().all(is_only_read).then_some(borrowed),
            results: results.iter().copied().all(stays_within).then_some(results),
        }
    }
}

/// The globals that a task which waits shares with the program, with a bit for each position.
#[derive(Clone, Copy)]
pub struct Needs {
    pub results: u64,
    borrowed: u64,
}

impl Needs {
    /// `None` if one has no bit.
    pub(super) fn of(args: &[Arg], copies: &Copies) -> Option<Self> {
        let results = (0..args.len()).filter(|&position| args[position].is_result());
        Some(Self { results: mask(results)?, borrowed: mask(copies.borrowed.iter().flatten().copied())? })
    }

    #[inline]
    pub fn are_met(self, proved: State) -> bool {
        self.results & !proved.results == 0 && self.borrowed & !proved.steady == 0
    }
}

fn mask(positions: impl Iterator<Item = usize>) -> Option<u64> {
    positions.map(|position| 1u64.checked_shl(position as u32)).sum()
}

impl Standing {
    pub fn of(translated: Option<&Translated>, precautions: &[Precaution], copies: &Copies) -> Self {
        let is_plain =
            |it: &Translated| it.is_parallel() && it.effects & (LOP2_PRINTS | LOP2_THROWS | LOP2_USES_HANDLES) == 0;
        if !translated.is_some_and(is_plain) || !precautions.is_empty() {
            Self::Alone
        } else if copies.borrowed.is_some() {
            Self::Anywhere
        } else {
            Self::Last
        }
    }
}
