//! The bodies that work on the loops within an element, and those that are timed against them.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use lop2_loop_abi::{BodyKind, Change, lop2_arg_spec, lop2_body, lop2_candidate};
use rustc_hash::FxHashMap;

use super::trial::Trial;
use crate::base::SetId;
use crate::pattern::{Kind, Pattern};

/// A set, the dims of a call's arguments, and whether lanes fit it.
type Shape = (SetId, Vec<usize>, bool);

pub struct Candidates {
    all: Vec<lop2_candidate>,
    /// For each argument, the first that the translator took for the same dat, and whether the kernel changes it.
    dats: Vec<(c_int, bool)>,
    /// Calls that differ only in their dats share a trial, so one with a new temporary dat does not start another.
    contests: Mutex<FxHashMap<Shape, Arc<Contest>>>,
}

/// The candidates that fit a call.
pub struct Contest {
    candidates: Vec<lop2_candidate>,
    pub trial: Trial,
}

impl Candidates {
    pub fn new(all: &[lop2_candidate], args: &[lop2_arg_spec]) -> Self {
        let dats = args.iter().map(|arg| (arg.same_dat_as, arg.usage.change != Change::None)).collect();
        Self { all: all.to_vec(), dats, contests: Mutex::default() }
    }

    /// `None` if there are none for such a call; or why those that there are cannot run it.
    pub fn pick(&self, set: SetId, pattern: &Pattern, lanes_fit: bool) -> Option<Result<Arc<Contest>, String>> {
        let candidates: Vec<_> =
            self.all.iter().copied().filter(|it| lanes_fit || it.kind != BodyKind::Lanes).collect();
        if candidates.is_empty() {
            return None;
        }
        if let Some((first, second)) = self.unforeseen_alias(pattern) {
            return Some(Err(format!(
                "arguments {first} and {second} are one dat, which it writes; name the dat alike in both"
            )));
        }
        let shape = (set, pattern.0.iter().map(|arg| arg.dim).collect(), lanes_fit);
        let new = || Arc::new(Contest { trial: Trial::new(candidates.len()), candidates });
        Some(Ok(Arc::clone(
            self.contests.lock().unwrap_or_else(PoisonError::into_inner).entry(shape).or_insert_with(new),
        )))
    }

    fn unforeseen_alias(&self, pattern: &Pattern) -> Option<(usize, usize)> {
        let mut pairs = (0..pattern.0.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        pairs.find(|&(first, second)| {
            let [(a, changes_a), (b, changes_b)] = [first, second].map(|position| self.dats[position]);
            let [this, that] = [first, second].map(|position| &pattern.0[position]);
            this.kind == Kind::Dat && this.same_dat_as == that.same_dat_as && a != b && (changes_a || changes_b)
        })
    }
}

impl Contest {
    pub fn body(&self, candidate: usize) -> lop2_body {
        self.candidates[candidate].body
    }

    /// The fastest body, and what the profile calls it.
    pub fn leader(&self) -> (lop2_body, &'static str) {
        let Some(winner) = self.trial.winner().map(|winner| self.candidates[winner]) else {
            return (self.candidates[0].body, "several, on trial");
        };
        match winner.kind {
            BodyKind::Lanes => (winner.body, "lanes"),
            BodyKind::Vectors => (winner.body, "vectors"),
            BodyKind::Scalar => (winner.body, "scalar"),
        }
    }
}
