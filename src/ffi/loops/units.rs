//! What the program's source files have announced of themselves.

use std::ffi::c_ulonglong;

use lop2_loop_abi::lop2_raw_access;

use crate::abi::views::{RawAccess, first_look};
use crate::abi::{Library, Text, boundary, if_running, registry, text};

fn add(file: RawAccess) {
    file.announce();
    if_running("loading a library", |Library { views, runtime, .. }| {
        first_look::expect_more(views, &mut runtime.store)
    });
}

/// Says that a source file which includes our headers has not been read by the translator.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce_unread(file: Text<'_>) {
    boundary("before main", || {
        registry().automata.unread.push(file.to_str().into_owned());
        add(RawAccess::worst(Some(file.to_str().into_owned())));
        Ok(())
    });
}

/// Says what a translated source file does with the library's arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_announce_raw_access(access: *const lop2_raw_access) {
    boundary("before main", || {
        // SAFETY: translated code passes a struct.
        let lop2_raw_access { dats, maps, writes_maps, place, is_guardable } = unsafe { *access };
        // SAFETY: its place is a string or NULL.
        let place = (!place.is_null()).then(|| unsafe { text(place) }.into_owned());
        add(RawAccess { dats, maps, writes_maps, place, is_guardable, is_unread: false });
        Ok(())
    });
}

/// Says that the program has the translated file whose functions some loops rely on, as `lop2_loop_spec` lists them.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce_digest(digest: c_ulonglong) {
    registry().add_digest(digest);
}
