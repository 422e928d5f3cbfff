//! Whether a loop may wait for later ones, to run in a chain with them.
//!
//! That takes two things: a program that cannot tell, which the translator proves for each call site, and a task that
//! owns all that it reads.

use lop2_loop_abi::{LOP2_PRINTS, LOP2_THROWS, LOP2_USES_HANDLES};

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
    /// It may run later. Until then the program leaves the variables for its results alone, and keeps them.
    Yes,
    /// It may run later, and nothing reads its results.
    Discarding,
}

/// Where in a chain a call can stand, going by its kernel and its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// In none, as it does more than its arguments say, or may do.
    Alone,
    /// At the end, as it needs its caller's variables themselves.
    Last,
    Anywhere,
}

/// What a task can make its own of a call's globals.
#[derive(Default)]
pub struct Copies {
    /// The positions of those that the kernel only reads, or has as scratch, and for which a copy serves as well.
    pub inputs: Vec<usize>,
    /// Whether that leaves out none but the results.
    has_all_inputs: bool,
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
        Self {
            has_all_inputs: inputs.iter().all(can_be_copied),
            inputs: inputs.into_iter().filter(can_be_copied).collect(),
            results: results.iter().copied().all(stays_within).then_some(results),
        }
    }
}

impl Standing {
    pub fn of(translated: Option<&Translated>, precautions: &[Precaution], copies: &Copies) -> Self {
        let is_plain =
            |it: &Translated| it.is_parallel() && it.effects & (LOP2_PRINTS | LOP2_THROWS | LOP2_USES_HANDLES) == 0;
        if !translated.is_some_and(is_plain) || !precautions.is_empty() {
            Self::Alone
        } else if copies.has_all_inputs {
            Self::Anywhere
        } else {
            Self::Last
        }
    }
}
