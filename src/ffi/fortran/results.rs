//! Fetching into an array whose kind is known, and often its size.

use std::ffi::{c_char, c_int};

use super::kinds::Spelling;
use crate::abi::types::op_dat;
use crate::abi::{Library, Text, with_library, with_shared_dat};
use crate::base::ensure;
use crate::ffi::core::results::{Destination, fetch, fetch_range};

/// Stops unless an array that `holds` a type such as `real(8)` can take a dat's values.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_array(call: Text<'_>, dat: op_dat, holds: Text<'_>) {
    let [call, holds] = [call, holds].map(Text::to_str);
    with_library(&call, |Library { views, runtime, .. }| {
        let dat = views.named_dat(&mut runtime.store, dat).map(|dat| &runtime.store.mesh[dat])?;
        match Spelling::of(dat).zip(Spelling::parse(&holds)) {
            Some((kind, of_array)) if !kind.agrees_with(of_array) => {
                let mistake = format!("dat {:?} holds {kind}, but the array holds {holds}", dat.name);
                ensure!(!kind.is_wider_than(of_array), "{mistake}");
                runtime.context.notices.tolerate(mistake)
            }
            _ => Ok(()),
        }
    });
}

/// An array of assumed size has -1 for its bytes.
fn destination(start: *mut c_char, bytes: i64) -> Destination {
    Destination { start, bytes: bytes.try_into().unwrap_or(usize::MAX) }
}

/// Collective. `op_fetch_data`, into an array of so many `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_fetch(dat: op_dat, data: *mut c_char, bytes: i64) {
    // SAFETY: the module passes such an array.
    with_shared_dat("op_fetch_data", dat, |library, dat| unsafe {
        fetch(&mut library.runtime.store, dat, destination(data, bytes))
    });
}

/// Collective. `op_fetch_data_idx`, into an array of so many `bytes`. The range counts from 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_fetch_idx(dat: op_dat, data: *mut c_char, bytes: i64, low: c_int, high: c_int) {
    // SAFETY: the module passes such an array.
    with_shared_dat("op_fetch_data_idx", dat, |library, dat| unsafe {
        fetch_range(&mut library.runtime.store, dat, [low, high, 1], destination(data, bytes))
    });
}
