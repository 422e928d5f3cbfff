//! A C++ exception that a kernel has thrown on this thread, as an opaque handle.

use std::cell::Cell;
use std::ffi::c_void;

thread_local! {
    /// What has ended the body that this thread has just run.
    static THROWN: Cell<Option<Thrown>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub struct Thrown {
    /// The element at which it was thrown.
    pub element: usize,
    /// The address of the exception.
    pub handle: usize,
    /// Frees that.
    pub free: extern "C" fn(exception: *mut c_void),
}

impl Thrown {
    /// Leaves it for whoever has called the body on this thread.
    pub fn leave(self) {
        THROWN.set(Some(self));
    }

    pub fn is_pending() -> bool {
        THROWN.get().is_some()
    }

    #[inline]
    pub fn take() -> Option<Self> {
        THROWN.take()
    }

    pub fn discard(self) {
        (self.free)(std::ptr::with_exposed_provenance_mut(self.handle));
    }
}
