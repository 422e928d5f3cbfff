//! What a front end finds in a source file.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::{self, Path};

pub use lop2_loop_abi::{Access, Extent};
use serde::{Deserialize, Serialize};

use crate::nest::{Value, Values};
use crate::number::Scalar;
use crate::summary::{Looks, Signs, Symbol};
use crate::tree::Program;
use crate::usage::Usage;

/// One source file, with all that it includes.
#[derive(Debug, Default)]
pub struct Unit {
    pub kernels: Vec<Kernel>,
    pub loops: Vec<Loop>,
    /// Calls that stay as they are, and why.
    pub untranslated: Vec<(Location, String)>,
    /// What the library is to say of other calls, should it find no translation for one.
    pub fallbacks: Vec<(Location, String)>,
    /// The kernels' bodies.
    pub program: Program,
    /// Rough forms of those that cannot stand alone.
    pub sketches: Program,
    /// Whether the program reads the floating-point flags.
    pub reads_flags: bool,
    /// The macros that the source leaves defined.
    pub macros: BTreeSet<String>,
    /// Whether the source defines `malloc` or its kin.
    pub has_own_allocator: bool,
    pub basis: Basis,
    /// How far it reaches into the library's arrays. `None` leaves the library to assume the worst.
    pub looks: Option<Looks>,
    /// What other files' loops know it by, if they rely on its functions.
    pub pledge: Option<u64>,
}

/// What a unit's translation was made from. It is right only while that stays the same.
#[derive(Debug, Default)]
pub struct Basis {
    /// The macros that a command line could change them by, with any value that the translator's gave.
    pub macros: Vec<(String, Option<String>)>,
    /// Likewise, those that could bring in code which looks at the library's arrays.
    pub macros_of_looks: Vec<(String, Option<String>)>,
    pub excerpts: Vec<Excerpt>,
}

/// The size of a file, and some of its lines.
#[derive(Debug)]
pub struct Excerpt {
    /// An absolute path, which can stand in an `#include`.
    pub file: String,
    pub file_bytes: usize,
    pub ranges: Vec<Range<usize>>,
    /// Of the bytes in those ranges.
    pub fingerprint: u64,
}

impl Excerpt {
    /// `None` if the file's name cannot stand in an `#include`.
    pub fn new(path: &Path, text: &[u8], ranges: Vec<Range<usize>>) -> Option<Self> {
        // FNV-1a, as `lop2/unit.h` has it.
        let bytes = ranges.iter().flat_map(|range| &text[range.clone()]);
        let fingerprint = bytes
            .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        let file = path::absolute(path).ok()?.to_str().filter(|name| !name.contains(['"', '\n', '\r']))?.to_owned();
        Some(Self { file, file_bytes: text.len(), ranges, fingerprint })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

#[derive(Debug)]
pub struct Kernel {
    /// For messages.
    pub name: String,
    pub symbol: Symbol,
    pub callee: Callee,
    pub params: Vec<Param>,
    /// Why it must run on one thread, if so.
    pub serial: Option<String>,
    /// The pledges of the other files whose functions it calls.
    pub relies_on: Vec<u64>,
    pub signs: Signs,
    pub device: Result<DeviceSource, String>,
    /// Its function in `Unit::program`, or why it has none.
    pub body: Result<usize, String>,
    /// Its function in `Unit::sketches`, if it has one.
    pub sketch: Option<usize>,
    /// What it does with each parameter.
    pub usages: Vec<Usage>,
}

/// How generated code calls a kernel.
#[derive(Debug)]
pub enum Callee {
    Function(HostName),
    /// A lambda has no name, so generated code defines a function with its body.
    Lambda(LambdaCopy),
    /// It cannot. Where lanes leave elements, the call's own body runs them.
    Opaque(Opaque),
}

impl Callee {
    /// What the kernel's last parameters stand for, beyond the call's arguments.
    pub fn captures(&self) -> &[Capture] {
        if let Self::Opaque(opaque) = self { &opaque.captures } else { &[] }
    }

    /// Whether the library knows it by the line of its loop.
    pub fn is_anonymous(&self) -> bool {
        matches!(self, Self::Lambda(_) | Self::Opaque(Opaque { identity: Identity::Line, .. }))
    }
}

#[derive(Debug)]
pub struct Opaque {
    pub identity: Identity,
    /// The size of one value of each parameter, or 0 for `void`.
    pub value_bytes: Vec<usize>,
    pub captures: Vec<Capture>,
}

/// What the library knows a kernel by.
#[derive(Debug)]
pub enum Identity {
    Function(HostName),
    /// The class of a function object.
    Class(String),
    Line,
}

/// Where a lambda or a function object has one of its values. `lop2_capture` describes the fields.
#[derive(Clone, Debug)]
pub struct Capture {
    pub name: Option<String>,
    pub closure_offset: Option<usize>,
    pub closure_bytes: usize,
    pub by_address: bool,
    pub object_bytes: usize,
    pub offset: usize,
    pub is_reference: bool,
    pub bytes: usize,
}

#[derive(Debug)]
pub struct LambdaCopy {
    pub definition: String,
    pub name: String,
}

/// How code at the end of the source names a function or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostName {
    pub qualified: String,
    /// Whether access control hides it there.
    pub private: bool,
}

/// A kernel's parameter: a pointer to values, or to pointers to values.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// The parameter's type, in C++.
    pub pointer_type: String,
    /// The type of one value, in C++.
    pub value_type: String,
    /// OP2's word for that type, unless it is the program's own.
    pub op2_type: Option<&'static str>,
    /// One value as so many numbers of one type, if it is that.
    pub numbers: Option<(Scalar, usize)>,
    pub is_vector: bool,
}

#[derive(Clone, Debug)]
pub struct DeviceSource {
    pub text: String,
    /// The variables that `text` reads through `lop2_constants`.
    pub constants: Vec<Constant>,
    /// If it has variable-length arrays, whose bounds it leaves to macros.
    pub rooms: Option<Rooms>,
}

/// How long a kernel's variable-length arrays are, from what is known before its loop.
#[derive(Clone, Debug)]
pub struct Rooms {
    pub values: Values,
    /// For each array, all the lengths that it may have.
    pub lengths: Vec<Vec<Value>>,
    /// For each array, the size of a value.
    pub value_bytes: Vec<usize>,
    /// The name and the size of each global that `values` number.
    pub variables: Vec<(HostName, usize)>,
}

/// A variable that a GPU gets a copy of.
#[derive(Clone, Debug)]
pub struct Constant {
    pub name: HostName,
    pub pointers: Vec<Pointer>,
    /// If it is no variable of that name, but one of the kernel's captures.
    pub capture: Option<CapturedConstant>,
}

#[derive(Clone, Copy, Debug)]
pub struct CapturedConstant {
    /// Its position among the captures.
    pub number: usize,
    pub bytes: usize,
    pub align: usize,
}

impl From<HostName> for Constant {
    fn from(name: HostName) -> Self {
        Self { name, pointers: Vec::new(), capture: None }
    }
}

/// A pointer to a table, in a constant or in each value of another table. It is what `lop2_pointer` describes.
#[derive(Clone, Debug)]
pub struct Pointer {
    pub name: String,
    pub offset: usize,
    pub extent: Extent,
    pub value_bytes: usize,
    pub pointers: Vec<Pointer>,
}

/// One `op_par_loop` call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loop {
    /// An index into `Unit::kernels`.
    pub kernel: usize,
    pub location: Location,
    /// The line of the loop's name, which Clang takes for that of the call.
    pub name_line: u32,
    /// The loop's name, where only that tells its lambda from others on its line.
    pub name: Option<String>,
    /// Whether the call may get its kernel through a pointer, and so may get others.
    pub is_by_pointer: bool,
    pub args: Vec<Arg>,
}

/// What is known of an argument before the program runs. The library checks all of it against the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arg {
    pub role: Option<Role>,
    pub dim: Option<usize>,
    pub indirect: Option<bool>,
    /// The slots of a vector argument, else 0.
    pub slots: Option<usize>,
    pub optional: bool,
    /// The likely dim of its map. Nothing checks this, so code must work with any other.
    pub likely_map_dim: usize,
    pub same_entry_as: usize,
    pub same_dat_as: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Dat(Option<Access>),
    Global(Option<Access>),
    Index,
    /// The payload of the minimum or maximum at this position.
    Info(Option<usize>),
}
