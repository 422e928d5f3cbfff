//! What one source file says to the analysis of the whole program, in terms that every language has.
//!
//! A summary depends on its own file alone, so it can be kept until that file changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

pub use lop2_loop_abi::Exposure;
use serde::{Deserialize, Serialize};

use crate::call::Loop;
use crate::flow::{Callers, Flow, Memory, Site};
use crate::location::{Location, Place};
use crate::tree::Symbol;
use crate::usage::Usage;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The functions that the file defines.
    pub functions: BTreeMap<Symbol, Function>,
    pub loops: Vec<LoopSite>,
    pub open_sites: Vec<OpenSite>,
    /// The loops' calls that may be made otherwise than its functions' flows show.
    pub stray_sites: Vec<Site>,
    pub callers: Callers,
    pub addresses_taken: Vec<AddressTaken>,
    pub raw_access: RawAccess,
    /// The source and its headers, less the system's.
    pub dependencies: BTreeSet<PathBuf>,
}

/// What a function's own statements do. Those of its callees are in their entries.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub side_effects: SideEffects,
    /// Whether other files can call it.
    pub is_exported: bool,
    /// Its text, which must not change while a loop relies on this entry.
    pub text: Vec<Place>,
    /// The functions that it calls, or whose addresses it takes.
    pub calls: BTreeMap<Symbol, Call>,
    /// Why its calls must run in order, on the caller's thread, if so.
    pub state: Option<Finding>,
    /// Shared objects that it treats as constant, but that some function could write by a const escape.
    pub lends: BTreeMap<ConstEscape, Finding>,
    /// Where it writes by a const escape, to an object that may be shared or local.
    pub writes: BTreeMap<ConstEscape, Finding>,
    /// What it does through each parameter, with its callees in this file. Without this, callers go by the types.
    pub effects: Option<Vec<Usage>>,
    /// A parameter whose values hold pointers. If the function is a loop's kernel, elements may share what those lead to.
    pub pointers_in_rows: Option<PointersInRows>,
    /// For a call operator. If it is a loop's kernel, all elements share its object.
    pub carried: Carried,
    /// What it reads beside its parameters, and the program could change: `Static` variables, `Member` if one of those
    /// is an aggregate, and `Anywhere` if one has pointers.
    pub constants: BTreeSet<Memory>,
    /// Without this, a call of it ends a chain, and its loops' calls must be among the stray sites.
    pub flow: Option<Flow>,
}

/// What a call operator does with its object's members and captures. The fields are as in `Function`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Carried {
    pub state: Option<Finding>,
    pub lends: BTreeMap<ConstEscape, Finding>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PointersInRows {
    pub parameter: Finding,
    /// Whether the function may write through them.
    pub is_written: bool,
}

/// What code does that leaves no state, but could show the order of a mesh's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SideEffects {
    pub prints: bool,
    pub throws: bool,
    /// Whether it asks which of two of its parameters points to the lower address. Only a kernel's own parameters count.
    pub compares_addresses: bool,
    /// Whether it uses a field of a dat's or a map's handle.
    pub uses_handles: bool,
}

impl SideEffects {
    /// Takes on what a callee does.
    pub fn inherit(&mut self, callee: Self) {
        self.prints |= callee.prints;
        self.throws |= callee.throws;
        self.uses_handles |= callee.uses_handles;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// For messages.
    pub name: String,
    pub location: Location,
    pub provider: Provider,
}

/// Who defines a function, by its declaration, unless one of the program's files does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Provider {
    /// The program, in a file that was not read.
    Program,
    /// A library, which may keep state.
    Library,
    /// A library, and threads may call it in any order.
    StatelessLibrary,
}

/// A way to write to what is held as constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ConstEscape {
    /// A cast that drops `const`, or makes a pointer of a number.
    Cast,
    /// A member that is mutable, or that points elsewhere.
    Member,
}

/// Something that code does, as a phrase for the user, and where.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub what: String,
    pub location: Location,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.what, self.location)
    }
}

/// An `op_par_loop` call whose kernel is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopSite {
    pub kernel: Symbol,
    /// The kernel's name, for messages.
    pub name: String,
    /// The call, for a file that defines the kernel to translate if this one does not.
    pub par_loop: Loop,
}

/// An `op_par_loop` call whose kernel is a pointer, which another file may set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenSite {
    /// The types of the kernel's parameters.
    pub signature: String,
    /// The function that it is reached through.
    pub wrapper: Symbol,
    /// The call, with each of its patterns.
    pub loops: Vec<Loop>,
}

/// A function that could be a kernel, and whose address goes elsewhere than straight to a loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddressTaken {
    pub kernel: Symbol,
    /// For messages.
    pub name: String,
    pub signature: String,
    /// The functions that it is passed to, if the file does nothing else with it.
    pub receivers: BTreeSet<Symbol>,
}

/// How a file reaches into the library's arrays, past the library's functions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawAccess {
    pub dats: Exposure,
    /// Halo lists and plans count as maps.
    pub maps: Exposure,
    pub writes_maps: bool,
    /// The place of the first access.
    pub place: Option<Location>,
    /// Whether each access starts at a handle's `data` or `map`, and the file sets no signal handler, which could make
    /// one during a call of the library.
    pub is_guardable: bool,
}
