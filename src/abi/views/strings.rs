//! The strings that dats' handles point at.

use std::ffi::{CString, c_char};

use rustc_hash::FxHashSet;

use crate::abi::convert::c_string;
use crate::abi::heap;

/// Programs write new names into the old ones.
const NAME_CAPACITY: usize = 64;

#[derive(Default)]
pub struct Strings {
    /// The names that the library has allocated. Programs swap them between handles, or free them and put in their own.
    names: FxHashSet<*const c_char>,
    types: FxHashSet<CString>,
}

impl Strings {
    pub fn new_name(&mut self, text: &str) -> *const c_char {
        let bytes = NAME_CAPACITY.max(text.len() + 1);
        // SAFETY: the block is zeroed, and longer than what is copied into it.
        let name = unsafe {
            let block = libc::calloc(bytes, 1).cast::<u8>();
            if block.is_null() {
                heap::run_out(bytes);
            }
            block.copy_from_nonoverlapping(text.as_ptr(), text.len());
            block.cast_const().cast()
        };
        self.names.insert(name);
        name
    }

    /// Frees the name that a handle has, if it is the library's.
    pub fn free_name(&mut self, name: *const c_char) {
        if self.names.remove(&name) {
            // SAFETY: the name is from `calloc`, and a handle still had it, so the program has not freed it.
            unsafe { libc::free(name.cast_mut().cast()) };
        }
    }

    pub fn type_string(&mut self, text: &str) -> *const c_char {
        let text = c_string(text);
        self.types.insert(text.clone());
        self.types.get(&text).map_or(std::ptr::null(), |kept| kept.as_ptr())
    }
}
