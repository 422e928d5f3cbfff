//! What a GPU needs of a kernel beside its source.

use std::ffi::{c_char, c_int, c_long, c_void};

/// A variable of the program that a kernel reads. The library copies it to the GPU whenever it has changed.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_constant {
    /// Where the host keeps it, or NULL if each call brings its own.
    pub address: *const c_void,
    /// Its size.
    pub bytes: usize,
    /// Its alignment.
    pub align: usize,
    /// The length of `pointers`.
    pub npointers: c_int,
    /// The pointers in it. The GPU's copy has those of its own copies of what they lead to.
    pub pointers: *const lop2_pointer,
    /// If it has no address, its position among the kernel's captures.
    pub capture: usize,
}

/// A pointer that a kernel reads through, in a constant or in each value of another table. It may be NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_pointer {
    /// For messages.
    pub name: *const c_char,
    /// Where it is in the constant or the value.
    pub offset: usize,
    /// How much it leads to.
    pub extent: Extent,
    /// The size of a value that it points at.
    pub value_bytes: usize,
    /// The length of `pointers`.
    pub npointers: c_int,
    /// The pointers in such a value.
    pub pointers: *const lop2_pointer,
}

/// How much can be read through a pointer.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The pointer that follows it marks the end of its values, as in a `std::vector`.
    UpToNext,
    /// It may lead to any value of an array. The library finds the heap block, the variable or the stack that holds that.
    WithinObject,
    /// Only the value that it points at is read.
    OneValue,
    /// It is `value_bytes` of a constant that the kernel never reads. They are sent as zeros, as they differ from run to run.
    Unread,
}

/// It holds an integer that bounds a loop or scales an index, or leads to one. The library compiles the kernel for its
/// value, unless that keeps changing.
pub const LOP2_IS_COUNT: c_int = 1;
/// It has a part in deciding which values of the `LOP2_TEAM_WRITES` parameters are stored to.
pub const LOP2_CONTROLS_STORES: c_int = 2;
/// A team may do anything to it.
pub const LOP2_TEAM_WRITES: c_int = 4;
/// A team only stores what it has just loaded from the same place, plus terms.
pub const LOP2_TEAM_ADDS: c_int = 8;
/// Each thread of a team takes a minimum or a maximum in it.
pub const LOP2_TEAM_MIN_MAX: c_int = 16;
/// Several threads of a team may add to one of its values at once.
pub const LOP2_TEAM_NEEDS_ATOMICS: c_int = 32;
/// A team needs each of its rows to be contiguous.
pub const LOP2_TEAM_NEEDS_ROWS: c_int = 64;

/// What a kernel does to a parameter on all of its paths, if no other parameter shares its memory. Each count is of
/// bytes, from the parameter's start.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DefiniteStores {
    /// It stores to these, and loads nothing from the parameter that it has not stored.
    pub overwritten: usize,
    /// It leaves these as zeros.
    pub zeros: usize,
    /// It leaves these equal to those of `source`.
    pub copied: usize,
    /// A parameter that it does not change.
    pub source: usize,
}

/// What a GPU can make use of in a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_device_facts {
    /// For each constant, those of `LOP2_IS_COUNT` and `LOP2_CONTROLS_STORES` that hold.
    pub constants: *const c_int,
    /// The same for each parameter, with the `LOP2_TEAM_*` bits.
    pub params: *const c_int,
    /// One for each parameter, or NULL.
    pub stores: *const DefiniteStores,
    /// Follows `device_source`, and defines the form by which a team of threads runs one element; or NULL.
    pub team_source: *const c_char,
    /// The shared memory that a team needs, besides any for Fortran's automatic arrays.
    pub scratch_bytes: c_int,
    /// The trip count of the busiest loop that a team shares, or unknown. 0 if it shares none.
    pub trip_count: c_int,
    /// The number of a constant, an `int`, that multiplies that. Or unknown.
    pub trip_count_factor: c_int,
    /// Whether only what has `LOP2_CONTROLS_STORES` decides where a team stores.
    pub controls_are_known: bool,
    /// The variable-length arrays of a C++ kernel.
    pub narrays: c_int,
    /// Finds their lengths, or is NULL.
    pub measure: lop2_measure,
}

/// Raises each of `lengths` to what a call needs for `LOP2_CAPACITY_n`. `globals` has the values of each argument that
/// is an `OP_READ` global, and NULL for the others. It returns false if a length depends on those, or is too great.
pub type lop2_measure = Option<unsafe extern "C" fn(globals: *const *const c_void, lengths: *mut c_long) -> bool>;
