//! Which calls may wait, as an automaton that follows the calls of each thread.
//!
//! One site may be reached in several ways, of which only some let its loop wait: a function is called twice, or a
//! stage is the last of its step. The calls that came before tell those apart.

use std::ffi::{c_char, c_int, c_ulonglong};

/// In a transition, it stands for the application of any operator.
pub const LOP2_OPERATOR_SITE: c_int = -1;

/// For the loops of some files that were translated together.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_automaton {
    /// The length of `digests`.
    pub ndigests: c_int,
    /// Those of the files that it was made from. It holds only if the program has them all.
    pub digests: *const c_ulonglong,
    /// The length of `sites`.
    pub nsites: c_int,
    /// All the calls of loops in those files.
    pub sites: *const lop2_site,
    /// The length of `states`.
    pub nstates: c_int,
    /// In the first, nothing is known of the calls before.
    pub states: *const State,
    /// The length of `transitions`.
    pub ntransitions: c_int,
    /// Every call that can come in a state has one, unless that state is open.
    pub transitions: *const Transition,
    /// Whether it holds only if the program has no file that includes our headers and was not read.
    pub is_of_whole_program: bool,
}

/// Lines that have one or more calls of loops.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_site {
    /// The last component of their file's name.
    pub file: *const c_char,
    /// The first of them.
    pub first_line: c_int,
    /// The last of them.
    pub last_line: c_int,
}

/// What holds for the call that has led to a state.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// A bit for each argument that may be a result. A call with any other does not wait.
    pub results: c_ulonglong,
    /// A bit for each global that the program leaves as it is until the call has run, and so needs no copy.
    pub steady: c_ulonglong,
    /// Whether it may return before it has run.
    pub waits: bool,
    /// Whether nothing reads its results.
    pub discards: bool,
    /// Whether it may wait only in a program that keeps no pointer to a dat's values.
    pub follows_pointers: bool,
    /// Whether the same goes for a pointer by which it changes a map's entries.
    pub stores_through_pointers: bool,
    /// Whether unknown code may run next. A call that has no transition then takes that of the first state.
    pub is_open: bool,
}

/// Where a call leads.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transition {
    /// The number of the state before it.
    pub from: c_int,
    /// The number of its site, or `LOP2_OPERATOR_SITE`.
    pub site: c_int,
    /// The number of the state after it.
    pub to: c_int,
}
