//! Fortran that the translator has not read may do anything with the library's arrays. It has no header to say so, and
//! shows itself by its calls.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ffi::loops::units::lop2_announce_unread;

static WAS_READ: AtomicBool = AtomicBool::new(false);

/// Says that a translated file has announced what all of the program's Fortran does.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_was_read() {
    WAS_READ.store(true, Ordering::Relaxed);
}

/// For Fortran's `op_init`.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_starts() {
    if !WAS_READ.load(Ordering::Relaxed) {
        announce();
    }
}

/// The library must not be locked.
pub fn announce() {
    static ANNOUNCED: Once = Once::new();
    ANNOUNCED.call_once(|| lop2_announce_unread(c"Fortran that is not translated".into()));
}
