//! `lop2/exceptions.h`: carries an exception from the kernel that throws it to the caller of `op_par_loop`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use crate::sys::dry_run;
use crate::sys::thrown::Thrown;

thread_local! {
    /// The handle for the caller of the loop that has just ended, or 0.
    pub(in crate::ffi) static FOR_THE_CALLER: Cell<usize> = const { Cell::new(0) };
}

/// For `lop2/exceptions.h`: the kernel has thrown at `element`, and its body is about to return. The library calls
/// `discard`, unless it gives the exception back.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_kernel_threw(
    element: c_int,
    exception: *mut c_void,
    discard: extern "C" fn(exception: *mut c_void),
) {
    dry_run::exit_if_child_threw();
    Thrown { element: element as usize, handle: exception.expose_provenance(), free: discard }.leave();
}

/// For a body that runs another: whether the kernel has thrown in that one.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_has_thrown() -> bool {
    Thrown::is_pending()
}

/// For `op_seq.h`: the exception of the loop that has just ended, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_take_exception() -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(FOR_THE_CALLER.take())
}
