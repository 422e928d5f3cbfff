//! `lop2/heap.h`: the program tells of its heap blocks, so that the length of a table behind a pointer can be found.

use std::ffi::{c_char, c_void};

use crate::sys::objects::heap;

/// For `lop2/heap.h`: `block`, which may be NULL, has just been allocated.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_remember_block(block: *mut c_void, bytes: usize) {
    if !block.is_null() {
        heap::remember(block.addr(), bytes);
    }
}

/// For `lop2/heap.h`: `block` is about to be freed. Returns its size, or 0 if that was not known.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_forget_block(block: *mut c_void) -> usize {
    heap::forget(block.addr()).unwrap_or(0)
}

/// The type of `dlsym`.
pub type lop2_symbol_finder = unsafe extern "C" fn(handle: *mut c_void, name: *const c_char) -> *mut c_void;

/// For `lop2/heap.h`, which must call `dlsym` itself, in a program that may not be linked with it.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_dlsym() -> lop2_symbol_finder {
    libc::dlsym
}
