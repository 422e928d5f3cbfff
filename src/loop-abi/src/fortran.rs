//! What a translated Fortran file adds: each call may run a kernel that was converted to C++, or the Fortran one.

use std::ffi::{c_char, c_int, c_longlong, c_void};

use crate::call::lop2_call;

/// One `op_par_loop_N` of a translated file, with one kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_fortran_site {
    /// The call, less its body.
    pub call: lop2_call,
    /// NULL unless the call's `kernel` is a converted one.
    pub conversion: *const lop2_conversion,
}

/// What is known of a converted kernel beyond its `lop2_loop_spec`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_conversion {
    /// Tells it of a call's arguments, and sets `lengths`. Returns why it cannot run that call, or NULL.
    pub prepare: Option<unsafe extern "C" fn(args: *const lop2_fortran_arg) -> *const c_char>,
    /// Whether threads may run the Fortran kernel.
    pub is_reentrant: bool,
    /// The number of its automatic arrays.
    pub narrays: c_int,
    /// Their lengths.
    pub lengths: *const c_int,
    /// NULL unless it may hand elements over to the Fortran kernel, and so takes each one's number last. The constant
    /// that has the address of a device's marks: a byte that says whether there are any, and then one for each element.
    pub marks: *mut c_longlong,
    /// Why it may do so.
    pub error_path: *const c_char,
}

/// What `prepare` is told of one argument.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_fortran_arg {
    /// NULL unless it is an active global.
    pub global: *const c_void,
    /// The values in a row.
    pub dim: c_int,
    /// Whether it is from `op_arg_idx`.
    pub is_index: bool,
    /// Whether it is switched on.
    pub is_active: bool,
}
