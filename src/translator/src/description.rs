//! What a front end finds in a source file.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

pub use lop2_loop_abi::Extent;

use crate::call::{Loop, Param};
use crate::location::Location;
use crate::nest::{Value, Values};
use crate::summary::{RawAccess, SideEffects};
use crate::tree::{HostName, Program, Symbol};
use crate::usage::Usage;
use crate::waiting::Waiting;

/// One source file, with all that it includes.
#[derive(Debug, Default)]
pub struct Unit {
    pub source: Source,
    pub kernels: Vec<KernelInfo>,
    pub loops: Vec<Loop>,
    /// Calls that stay as they are, and why.
    pub untranslated: Vec<(Location, String)>,
    /// What the library is to say of other calls, should it find no translation for one.
    pub fallbacks: Vec<(Location, String)>,
    /// Calls that run as Fortran, on one thread, of which the library learns when they are made.
    pub unconverted: Vec<Unconverted>,
    /// The kernels' bodies.
    pub program: Program,
    /// Approximations of those that cannot stand alone.
    pub approximations: Program,
    /// Whether the program reads the floating-point flags.
    pub reads_flags: bool,
    /// The macros that the source leaves defined.
    pub macros: BTreeSet<String>,
    /// Whether the source defines `malloc` or its kin.
    pub has_own_allocator: bool,
    pub basis: Basis,
    /// How far it reaches into the library's arrays. `None` leaves the library to assume the worst.
    pub raw_access: Option<RawAccess>,
    /// A digest of its functions that other files' loops rely on, by which the library checks that it is linked.
    pub digest: Option<u64>,
    pub waiting: Waiting,
}

/// Where generated code gets the kernels.
#[derive(Debug, Default)]
pub enum Source {
    /// It includes this C++ file.
    Included(PathBuf),
    /// This C++ has a Fortran file's converted kernels, and what joins them to its calls.
    Converted(String),
    /// A Fortran file without loops has none.
    #[default]
    None,
}

#[derive(Debug)]
pub struct Unconverted {
    pub location: Location,
    /// For messages.
    pub name: String,
    pub reason: String,
}

/// What a unit's translation was made from. It is right only while that stays the same.
#[derive(Debug, Default)]
pub struct Basis {
    /// The macros that a command line could change them by, with any value that the translator's gave.
    pub macros: Vec<(String, Option<String>)>,
    /// Likewise, those that could bring in raw access to the library's arrays.
    pub macros_of_raw_access: Vec<(String, Option<String>)>,
    /// Likewise, those that could change what the program does between its loops.
    pub macros_of_flows: Vec<(String, Option<String>)>,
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

#[derive(Debug)]
pub struct KernelInfo {
    /// For messages.
    pub name: String,
    pub symbol: Symbol,
    pub callee: Callee,
    pub params: Vec<Param>,
    /// How many of those the call's own arguments are for. The library adds the others.
    pub declared_params: usize,
    pub safety: Safety,
    pub device: Result<DeviceSource, String>,
    /// Its function in `Unit::program`, or why it has none.
    pub body: Result<usize, String>,
    /// Its function in `Unit::approximations`, if it has one.
    pub approximation: Option<usize>,
    /// What it does with each parameter.
    pub usages: Vec<Usage>,
}

/// What the analysis of the whole program finds of a kernel.
#[derive(Clone, Debug, Default, Hash)]
pub struct Safety {
    /// Why it must run in order, on the caller's thread, if so.
    pub serial: Option<String>,
    /// The digests of the other files whose functions it calls.
    pub relies_on: Vec<u64>,
    pub side_effects: SideEffects,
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

#[derive(Clone, Debug)]
pub struct DeviceSource {
    pub text: String,
    /// The variables that `text` reads through `lop2_constants`.
    pub constants: Vec<Constant>,
    /// If it has variable-length arrays, whose bounds it leaves to macros.
    pub variable_arrays: Option<VariableArrays>,
}

/// How long a kernel's variable-length arrays are, from what is known before its loop.
#[derive(Clone, Debug)]
pub struct VariableArrays {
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
