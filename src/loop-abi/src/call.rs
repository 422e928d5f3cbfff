//! What an `op_par_loop` call brings, translated or not.

use std::ffi::{c_char, c_int, c_void};

use crate::binding::lop2_body;

/// The kernel takes an array of pointers.
pub const LOP2_TAKES_VECTOR: c_int = 1;
/// Its type says that it only reads the values.
pub const LOP2_TAKES_CONST: c_int = 2;
/// Its type lets it write them.
pub const LOP2_TAKES_MUTABLE: c_int = 4;
/// Its statements show that it only adds to them.
pub const LOP2_TAKES_TO_ADD: c_int = 8;
/// Its statements show that it only assigns to them.
pub const LOP2_TAKES_TO_ASSIGN: c_int = 16;

/// One `op_par_loop` call, less its set and arguments.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_call {
    /// The kernel's address, or NULL for a lambda.
    pub kernel: *const c_void,
    /// The loop's name.
    pub name: *const c_char,
    /// The file of the call.
    pub file: *const c_char,
    /// The line of the call.
    pub line: c_int,
    /// Runs the kernel with any arguments.
    pub body: lop2_body,
    /// The first parameter of `body`: the address of the function pointer or of the lambda. Translated bodies get the
    /// address of this call instead.
    pub closure: *const c_void,
    /// For each argument, the size of one value as the kernel takes it, or 0 for `void`.
    pub value_bytes: *const c_int,
    /// For each argument, those of the `LOP2_TAKES_*` bits that are known to hold.
    pub takes: *const c_int,
    /// For a lambda, the `lop2::this_unit` of its source file.
    pub unit: *const c_void,
    /// For a lambda or a function object, its class. Otherwise NULL.
    pub object: *const lop2_object,
}

/// The class of a lambda or a function object.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_object {
    /// Its size.
    pub bytes: usize,
    /// The address of what a lambda has captured by this name, if that has so many bytes. Otherwise NULL.
    pub find_capture:
        Option<unsafe extern "C" fn(closure: *const c_void, name: *const c_char, bytes: usize) -> *const c_void>,
    /// Whether a copy of its bytes is a copy of it.
    pub is_trivially_copyable: bool,
}

/// How to reduce one value of the program's own type. An operation that the type lacks is NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_type_ops {
    /// Writes the value that sums start from.
    pub zero: Option<unsafe extern "C" fn(value: *mut c_void)>,
    /// Adds `term` to `sum`.
    pub add: Option<unsafe extern "C" fn(sum: *mut c_void, term: *const c_void)>,
    /// Whether `a` is below `b`.
    pub less: Option<unsafe extern "C" fn(a: *const c_void, b: *const c_void) -> bool>,
}
