//! Making a loop's arguments.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use super::super::boundary::{text, with_library};
use super::super::core::arguments::{
    BLANK, op_arg_idx, op_arg_info_char, op_opt_arg_dat, op_opt_arg_gbl_char, with_addresses,
};
use super::super::core::types::{op_access, op_arg, op_dat, op_map};
use super::super::library::Library;
use super::kinds::{self, Logical, Spelling};
use crate::base::{Result, ensure};
use crate::mesh::Dat;

/// The index of a direct argument, in both languages.
const DIRECT: c_int = -1;

/// Stops if the type string `given` contradicts the type that the variable of an argument `holds`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_check_type(call: *const c_char, given: *const c_char, holds: *const c_char) {
    // SAFETY: the module passes strings.
    if !given.is_null() && unsafe { CStr::from_ptr(given) == CStr::from_ptr(holds) } {
        return;
    }
    // SAFETY: as above.
    let [call, given, holds] = [call, given, holds].map(|string| unsafe { text(string) });
    with_library(&call, |library| kinds::check(&mut library.runtime, "the variable", &given, &holds));
}

macro_rules! type_checks {
    ($($name:ident $holds:literal)*) => {$(
        /// `lop2_fortran_check_type`, for one type.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(given: *const c_char) {
            // SAFETY: the program passes a string.
            unsafe { lop2_fortran_check_type(c"op_check_fortran_type".as_ptr(), given, $holds.as_ptr()) }
        }
    )*};
}
type_checks! {
    op_check_fortran_type_int c"integer(4)"
    op_check_fortran_type_float c"real(4)"
    op_check_fortran_type_double c"real(8)"
    op_check_fortran_type_bool c"logical"
}

/// What a dat holds, if that is one of Fortran's types.
fn kind_of(dat: &Dat) -> Option<Spelling> {
    Spelling::parse(&dat.shape.type_name).map(|kind| Spelling { bytes: Some(dat.shape.value_bytes), ..kind })
}

/// Stops unless an array that `holds` a type such as `real(8)` can take a dat's values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_check_array(call: *const c_char, dat: op_dat, holds: *const c_char) {
    // SAFETY: the module passes strings.
    let [call, holds] = [call, holds].map(|string| unsafe { text(string) });
    with_library(&call, |library| {
        let dat = library.named_dat(dat).map(|dat| &library.runtime.mesh()[dat])?;
        match kind_of(dat).zip(Spelling::parse(&holds)) {
            Some((kind, of_array)) if !kind.agrees_with(of_array) => {
                let mistake = format!("dat {:?} holds {kind}, but the array holds {holds}", dat.name);
                library.runtime.tolerate(mistake)
            }
            _ => Ok(()),
        }
    });
}

/// Stops unless a dat has this dim.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_dim(dat: op_dat, dim: c_int) {
    with_library("op_arg_dat", |library| {
        let dat = library.named_dat(dat).map(|dat| &library.runtime.mesh()[dat])?;
        let (name, declared) = (&dat.name, dat.shape.dim);
        ensure!(dim as usize == declared, "dat {name:?} has dim {declared}, but is passed with dim {dim}");
        Ok(())
    });
}

/// C's index for Fortran's `idx` into `map`. It is checked here, where the message can count from 1.
fn slot(library: &Library, idx: c_int, map: op_map) -> Result<c_int> {
    if map.is_null() {
        return Ok(idx);
    }
    let map = &library.runtime.mesh()[library.map(map)?];
    let (name, dim) = (&map.name, map.dim);
    ensure!((1..=dim as c_int).contains(&idx), "the index into map {name:?} is {idx}, but must be 1 to {dim}");
    Ok(idx - 1)
}

/// Checks a type string of Fortran's against a dat, and returns C's for the dat. Any other is left for the loop to check.
///
/// # Safety
/// `given` is a string.
unsafe fn respell(library: &mut Library, handle: op_dat, given: *const c_char) -> Result<*const c_char> {
    // SAFETY: the caller vouches for the string.
    let in_c = unsafe { library.type_name(given) };
    let dat = library.dat(handle).map(|dat| &library.runtime.mesh()[dat])?;
    // SAFETY: the library keeps the string.
    let plain = (unsafe { CStr::from_ptr(in_c) }.to_bytes(), dat.shape.value_bytes);
    // Most calls spell the type in one of the usual ways, and need no parsing.
    if plain.0 == dat.shape.type_name.as_bytes() && matches!(plain, (b"double", 8) | (b"float" | b"int" | b"bool", 4)) {
        return Ok(in_c);
    }
    // SAFETY: as above.
    let spelled = unsafe { text(given) };
    let Some((kind, stated)) = kind_of(dat).zip(Spelling::parse(&spelled)) else { return Ok(in_c) };
    if !kind.agrees_with(stated) {
        let mistake = format!("dat {:?} holds {kind}, but is passed as {spelled:?}", dat.name);
        library.runtime.tolerate(mistake)?;
    }
    // SAFETY: the handle is live.
    Ok(unsafe { library.type_name((*handle).r#type) })
}

/// `op_opt_arg_dat`, with an index that counts from 1 if there is a map, and any of Fortran's type strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_arg_dat(
    opt: c_int,
    dat: op_dat,
    idx: c_int,
    map: op_map,
    dim: c_int,
    r#type: *const c_char,
    acc: op_access,
) -> op_arg {
    // SAFETY: the module passes a string.
    unsafe {
        if opt == 0 {
            // Generated code reads the map of an inactive argument too.
            let (idx, map) = if idx > 0 { (idx - 1, map) } else { (DIRECT, null_mut()) };
            return op_opt_arg_dat(0, null_mut(), idx, map, dim, r#type, acc);
        }
        with_library("op_arg_dat", |library| {
            let (idx, r#type) = (slot(library, idx, map)?, respell(library, dat, r#type)?);
            with_addresses(library, op_arg { dat, map, dim, idx, r#type, acc, ..BLANK })
        })
    }
}

/// `op_arg_idx`, with an index that counts from 1 if there is a map.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_arg_idx(idx: c_int, map: op_map) -> op_arg {
    op_arg_idx(with_library("op_arg_idx", |library| slot(library, idx, map)), map)
}

/// Fortran's index and the map, for a call that has the index less 1 and the map's array. That is `OP_ID` if it is direct.
fn route(library: &Library, idx: c_int, table: *const c_int) -> Result<(c_int, op_map)> {
    match idx.saturating_add(1) {
        DIRECT => Ok((DIRECT, null_mut())),
        idx => Ok((idx, library.map_declared_with(table.addr())?)),
    }
}

/// The map that was declared with this array. NULL for an `idx` below 1, with which the array is `OP_ID`.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_map_of(idx: c_int, table: *const c_int) -> op_map {
    if idx < 1 { null_mut() } else { with_library("op_arg_dat", |library| library.map_declared_with(table.addr())) }
}

/// `op_opt_arg_dat`, of the dat and the map that were declared with these arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_dat_ptr(
    opt: c_int,
    data: *mut c_char,
    idx: c_int,
    table: *const c_int,
    dim: c_int,
    r#type: *const c_char,
    acc: op_access,
) -> op_arg {
    let (dat, (idx, map)) = with_library("op_arg_dat", |library| {
        let route = route(library, idx, table);
        if opt == 0 {
            return Ok((null_mut(), route.unwrap_or((DIRECT, null_mut()))));
        }
        Ok((library.dat_of_array(data.cast())?, route?))
    });
    // SAFETY: the module passes a string.
    unsafe { lop2_fortran_arg_dat(opt, dat, idx, map, dim, r#type, acc) }
}

/// `op_arg_idx`, of the map that was declared with this array.
#[unsafe(no_mangle)]
pub extern "C" fn op_arg_idx_ptr(idx: c_int, table: *const c_int) -> op_arg {
    let (idx, map) = with_library("op_arg_idx", |library| route(library, idx, table));
    lop2_fortran_arg_idx(idx, map)
}

/// `op_opt_arg_gbl_char`, which also knows how to reduce a `logical`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_opt_arg_gbl_copy(
    opt: c_int,
    data: *mut c_char,
    dim: c_int,
    r#type: *const c_char,
    size: c_int,
    acc: op_access,
) -> op_arg {
    // SAFETY: the module passes a string.
    if size == 4 && unsafe { text(r#type) } == "bool" {
        with_library("op_arg_gbl", |library| {
            if !library.user_types.iter().any(|(name, bytes, _)| name == "bool" && *bytes == 4) {
                library.user_types.push(("bool".to_owned(), 4, Arc::new(Logical)));
            }
            Ok(())
        });
    }
    // SAFETY: as above.
    unsafe { op_opt_arg_gbl_char(opt, data, dim, r#type, size, acc) }
}

/// `op_opt_arg_gbl_copy`, always active.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_gbl_copy(
    data: *mut c_char,
    dim: c_int,
    r#type: *const c_char,
    size: c_int,
    acc: op_access,
) -> op_arg {
    // SAFETY: the module passes a string.
    unsafe { op_opt_arg_gbl_copy(1, data, dim, r#type, size, acc) }
}

/// The same as `op_arg_info_char`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_info_copy(
    data: *mut c_char,
    dim: c_int,
    r#type: *const c_char,
    size: c_int,
    r#ref: c_int,
) -> op_arg {
    // SAFETY: the module passes a string.
    unsafe { op_arg_info_char(data, dim, r#type, size, r#ref) }
}
