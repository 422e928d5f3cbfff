//! Getting a dat's values back. All these calls are collective, and use the order that the program declared.

use std::ffi::{c_char, c_int};

use super::super::boundary::{output, path, with_library};
use super::types::op_dat;
use crate::io::DumpFormat;

/// Collective. Copies the elements that this rank declared to `usr_ptr`, wherever they are now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_fetch_data_char(dat: op_dat, usr_ptr: *mut c_char) {
    with_library("op_fetch_data", |library| {
        let dat = library.named_dat(dat)?;
        // SAFETY: the program passes room for what it declared.
        let out = unsafe { output(usr_ptr, library.runtime.declared_bytes(dat)) }
            .map_err(|error| library.runtime.mesh()[dat].blame(error))?;
        if out.as_ptr() != library.runtime.mesh().buffer(dat).as_ptr() {
            return library.runtime.fetch(dat, out);
        }
        // Under `OP_NO_REALLOC`, programs fetch a dat into itself.
        let mut copy = vec![0; out.len()];
        library.runtime.fetch(dat, &mut copy)?;
        // SAFETY: as above; the dat is no longer borrowed.
        unsafe { output(usr_ptr, copy.len()) }.map(|out| out.copy_from_slice(&copy))
    });
}

/// Collective. Copies the global elements `low` to `high`, inclusive, to `usr_ptr` on every rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_fetch_data_idx_char(dat: op_dat, usr_ptr: *mut c_char, low: c_int, high: c_int) {
    with_library("op_fetch_data_idx", |library| {
        let dat = library.named_dat(dat)?;
        let bytes = library.runtime.range_bytes(dat, low.into(), high.into())?;
        // SAFETY: the program passes room for the range.
        let out = unsafe { output(usr_ptr, bytes) }.map_err(|error| library.runtime.mesh()[dat].blame(error))?;
        library.runtime.fetch_range(dat, low as u64..(i64::from(high) + 1) as u64, out)
    });
}

/// # Safety
/// `file_name` is a string or NULL.
unsafe fn dump(call: &str, dat: op_dat, file_name: *const c_char, format: DumpFormat) {
    with_library(call, |library| {
        let dat = library.named_dat(dat)?;
        // SAFETY: the caller vouches for the string.
        library.runtime.dump(dat, unsafe { path(file_name) }?, format)
    });
}

/// Collective. Writes a dat as text: a line "rows dim", then a line for each element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_print_dat_to_txtfile(dat: op_dat, file_name: *const c_char) {
    // SAFETY: the program passes a string.
    unsafe { dump("op_print_dat_to_txtfile", dat, file_name, DumpFormat::Text) };
}

/// Collective. Writes a dat in binary: rows and dim as 32-bit integers, then the rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_print_dat_to_binfile(dat: op_dat, file_name: *const c_char) {
    // SAFETY: the program passes a string.
    unsafe { dump("op_print_dat_to_binfile", dat, file_name, DumpFormat::Binary) };
}
