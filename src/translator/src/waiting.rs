//! What is proved of the loops that may wait. `lop2_automaton` has the details.

use lop2_loop_abi::{State, Transition};

use crate::location::Location;

/// One file's share.
#[derive(Clone, Debug, Default, Hash)]
pub struct Waiting {
    /// What it tells the library, if an automaton relies on it.
    pub digest: Option<u64>,
    /// The first of the files that an automaton is for hands that over.
    pub automaton: Option<Automaton>,
    /// What may come of each of its calls.
    pub outcomes: Vec<(Location, Outcome)>,
}

#[derive(Clone, Debug, Hash)]
pub struct Automaton {
    pub digests: Vec<u64>,
    pub sites: Vec<Lines>,
    pub states: Vec<State>,
    pub transitions: Vec<Transition>,
    pub is_of_whole_program: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lines {
    /// The last component of its name.
    pub file: String,
    pub first: u32,
    pub last: u32,
}

/// What comes of a call, after some of the calls that may precede it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Waits {
        discards: bool,
        follows_pointers: bool,
    },
    /// With the reason.
    Ends(String),
}

impl Outcome {
    pub fn of(&State { discards, follows_pointers, .. }: &State) -> Self {
        Self::Waits { discards, follows_pointers }
    }
}
