//! What the modules of `fortran-bindings/` call, beyond the C interface. No header declares these.
//!
//! The calls with upstream's names count from 0, as C does. Those named `lop2_fortran_*` take Fortran's own numbers.

mod arguments;
mod arrays;
pub(super) mod converted;
mod declarations;
mod flags;
mod globals;
mod kernel;
pub(super) mod kinds;
mod loops;
mod results;
mod unread;

use std::ffi::{c_char, c_int};

use rustc_hash::FxHashMap;

use crate::base::SetId;

/// What only Fortran programs need the library to remember.
#[derive(Default)]
pub struct FortranState {
    /// The sets of `op_register_set`.
    registered_sets: FxHashMap<c_int, SetId>,
    /// Untranslated loops bring no name, so each kernel gets a number at its first call.
    kernel_numbers: FxHashMap<usize, usize>,
    /// The few type strings that dats have been passed with, padding included, and the C spelling of each.
    spellings: Vec<(Box<[u8]>, *const c_char)>,
    globals: globals::Globals,
    pub(super) converted: std::rc::Rc<converted::State>,
}
