//! Making a loop's arguments.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;

use super::kinds::{self, Logical, Spelling};
use crate::abi::types::{op_access, op_arg, op_dat, op_map};
use crate::abi::views::Views;
use crate::abi::{BLANK, Flaw, Library, Severity, Text, unpadded, while_loops_wait};
use crate::base::{Result, ensure};
use crate::ffi::core::arguments::{op_arg_idx, op_arg_info_char, op_opt_arg_dat, op_opt_arg_gbl_char};

/// The index of a direct argument, in both languages.
const DIRECT: c_int = -1;

/// Stops if the type string `given` contradicts the type that the variable of an argument `holds`.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_type(call: Text<'_>, given: Text<'_>, holds: Text<'_>) {
    if given.to_c_str() == holds.to_c_str() {
        return;
    }
    let [call, given, holds] = [call, given, holds].map(Text::to_str);
    while_loops_wait(&call, |library| kinds::check(&library.runtime.context.notices, "the variable", &given, &holds));
}

macro_rules! type_checks {
    ($($name:ident $holds:literal)*) => {$(
        /// `lop2_fortran_check_type`, for one type.
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(given: Text<'_>) {
            lop2_fortran_check_type(c"op_check_fortran_type".into(), given, $holds.into())
        }
    )*};
}
type_checks! {
    op_check_fortran_type_int c"integer(4)"
    op_check_fortran_type_float c"real(4)"
    op_check_fortran_type_double c"real(8)"
    op_check_fortran_type_bool c"logical"
}

/// Calling values that are of one `kind` by another's name, if `given` does. A Fortran kernel's own kinds are not known,
/// so it may well take the wider ones that the string promises.
fn mistyped(object: &str, kind: Spelling, given: &str) -> Option<Flaw> {
    let stated = Spelling::parse(given).filter(|stated| !stated.agrees_with(kind))?;
    let severity = if stated.is_wider_than(kind) { Severity::Fatal } else { Severity::Harmless };
    Some(Flaw { severity, mistake: format!("{object} holds {kind}, but is passed as {given:?}") })
}

/// Leaves a flaw, if there is one, for the argument's loop to report.
///
/// # Safety
/// The argument has just been made.
unsafe fn flawed(mut arg: op_arg, flaw: Option<Flaw>) -> op_arg {
    if let Some(flaw) = flaw {
        while_loops_wait("op_arg_dat", |library| {
            // SAFETY: a new argument has a type string.
            unsafe { library.arguments.flaws.mark(&mut arg, flaw) };
            Ok(())
        });
    }
    arg
}

/// Has a global's loop report it if the type string `given` contradicts the type that its variable `holds`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_check_global(arg: *mut op_arg, given: Text<'_>, holds: Text<'_>) {
    if given.to_c_str() != holds.to_c_str() {
        let flaw = Spelling::parse(&holds.to_str()).and_then(|kind| mistyped("the global", kind, &given.to_str()));
        // SAFETY: the module passes an argument that it has just made.
        unsafe { *arg = flawed(*arg, flaw) };
    }
}

/// Stops unless a dat has this dim.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_dim(dat: op_dat, dim: c_int) {
    while_loops_wait("op_arg_dat", |Library { views, runtime, .. }| {
        let dat = views.named_dat(&mut runtime.store, dat).map(|dat| &runtime.store.mesh[dat])?;
        let name = &dat.name;
        let declared = dat.shape.dim;
        ensure!(dim as usize == declared, "dat {name:?} has dim {declared}, but is passed with dim {dim}");
        Ok(())
    });
}

/// C's index for Fortran's `idx` into `map`. It is checked here, where the message can count from 1.
fn slot(library: &Library, idx: c_int, map: op_map) -> (c_int, Option<Flaw>) {
    // A direct argument has no map, and the loop reports one that was never declared.
    let Some(id) = library.views.maps.find(map) else { return (idx, None) };
    let dim = library.runtime.store.mesh[id].dim;
    if (1..=dim as c_int).contains(&idx) {
        return (idx - 1, None);
    }
    (0, Some(Flaw::fatal(format_args!("its index into the map is {idx}, but must be 1 to {dim}"))))
}

/// Checks a type string of Fortran's against a dat, and returns C's for the dat. Any other is left for the loop to check.
fn respell(library: &mut Library, handle: op_dat, given: &[u8]) -> (*const c_char, Option<Flaw>) {
    let in_c = library.arguments.type_names.spelling_of_padded(given);
    let Some(dat) = library.views.dats.find(handle).map(|dat| &library.runtime.store.mesh[dat]) else {
        return (in_c, None);
    };
    // SAFETY: the library keeps the string.
    let plain = (unsafe { CStr::from_ptr(in_c) }.to_bytes(), dat.shape.value_bytes);
    // Most calls spell the type in one of the usual ways, and need no parsing.
    if plain.0 == dat.shape.type_name.as_bytes() && matches!(plain, (b"double", 8) | (b"float" | b"int" | b"bool", 4)) {
        return (in_c, None);
    }
    let given = unpadded(given);
    let spelled = given.to_string_lossy();
    let Some(kind) = Spelling::of(dat).filter(|_| Spelling::parse(&spelled).is_some()) else { return (in_c, None) };
    // SAFETY: a dat's type is a string.
    let declared = unsafe { Text::new(library.views.dats.fields(handle).r#type) };
    (library.arguments.type_names.spelling(declared), mistyped("the dat", kind, &spelled))
}

/// `op_opt_arg_dat`, with an index that counts from 1 if there is a map, and any of Fortran's type strings. That has
/// `length` letters, since a copy that ends in NUL would cost each argument an allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_arg_dat(
    opt: c_int,
    dat: op_dat,
    idx: c_int,
    map: op_map,
    dim: c_int,
    r#type: *const c_char,
    length: c_int,
    acc: op_access,
) -> op_arg {
    // SAFETY: the module passes that many letters.
    let given = if length > 0 { unsafe { std::slice::from_raw_parts(r#type.cast(), length as usize) } } else { &[] };
    if opt == 0 {
        // Generated code reads the map of an inactive argument too.
        let (idx, map) = if idx > 0 { (idx - 1, map) } else { (DIRECT, null_mut()) };
        return op_opt_arg_dat(0, null_mut(), idx, map, dim, unpadded(given).as_c_str().into(), acc);
    }
    let mut arg = op_arg { dat, map, dim, acc, ..BLANK };
    while_loops_wait("op_arg_dat", |library| {
        let (idx, bad_index) = slot(library, idx, map);
        arg.idx = idx;
        // This comes before the check of the type, as it finds out whether the handle now shows another dat.
        library.views.fill_addresses(&mut library.runtime.store, &mut arg)?;
        let (r#type, bad_type) = respell(library, dat, given);
        arg.r#type = r#type;
        if let Some(flaw) = bad_index.or(bad_type) {
            // SAFETY: the library keeps the type string.
            unsafe { library.arguments.flaws.mark(&mut arg, flaw) };
        }
        Ok(())
    });
    arg
}

/// `op_arg_idx`, with an index that counts from 1 if there is a map.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_arg_idx(idx: c_int, map: op_map) -> op_arg {
    let (idx, flaw) = while_loops_wait("op_arg_idx", |library| Ok(slot(library, idx, map)));
    // SAFETY: the argument is new.
    unsafe { flawed(op_arg_idx(idx, map), flaw) }
}

/// Fortran's index and the map, for a call that has the index less 1 and the map's array. That is `OP_ID` if it is direct.
fn index_and_map(views: &Views, idx: c_int, table: *const c_int) -> Result<(c_int, op_map)> {
    match idx.saturating_add(1) {
        DIRECT => Ok((DIRECT, null_mut())),
        idx => Ok((idx, views.maps.declared_with(table.addr())?)),
    }
}

/// What was found, or else `missing` and the flaw of that.
fn found_or<T>(missing: T, found: Result<T>) -> (T, Option<Flaw>) {
    found.map_or_else(|error| (missing, Some(Flaw::fatal(error))), |found| (found, None))
}

/// The map that was declared with this array. NULL for an `idx` below 1, with which the array is `OP_ID`. An unknown array
/// stands for itself, so that the loop reports it as no map.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_map_of(idx: c_int, table: *const c_int) -> op_map {
    let find =
        |library: &mut Library| Ok(library.views.maps.declared_with(table.addr()).unwrap_or(table.cast_mut().cast()));
    if idx < 1 { null_mut() } else { while_loops_wait("op_arg_dat", find) }
}

/// `op_opt_arg_dat`, of the dat and the map that were declared with these arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_dat_ptr(
    opt: c_int,
    data: *mut c_char,
    idx: c_int,
    table: *const c_int,
    dim: c_int,
    r#type: Text<'_>,
    acc: op_access,
) -> op_arg {
    let (dat, found) = while_loops_wait("op_arg_dat", |Library { views, .. }| {
        let dat = if opt == 0 { Ok(null_mut()) } else { views.dats.of_array(data.cast()) };
        Ok((dat, index_and_map(views, idx, table)))
    });
    let (dat, no_dat) = found_or(null_mut(), dat);
    let ((idx, map), no_map) = found_or((DIRECT, null_mut()), found);
    // SAFETY: the module passes a string, and the argument is new.
    unsafe {
        let arg =
            lop2_fortran_arg_dat(opt, dat, idx, map, dim, r#type.as_ptr(), libc::strlen(r#type.as_ptr()) as c_int, acc);
        flawed(arg, no_dat.or(no_map).filter(|_| opt != 0))
    }
}

/// `op_arg_idx`, of the map that was declared with this array.
#[unsafe(no_mangle)]
pub extern "C" fn op_arg_idx_ptr(idx: c_int, table: *const c_int) -> op_arg {
    let found = while_loops_wait("op_arg_idx", |library| Ok(index_and_map(&library.views, idx, table)));
    let ((idx, map), no_map) = found_or((DIRECT, null_mut()), found);
    // SAFETY: the argument is new.
    unsafe { flawed(lop2_fortran_arg_idx(idx, map), no_map) }
}

/// `op_opt_arg_gbl_char`, which also knows how to reduce a `logical`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_opt_arg_gbl_copy(
    opt: c_int,
    data: *mut c_char,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    acc: op_access,
) -> op_arg {
    if size == 4 && r#type.to_str() == "bool" {
        while_loops_wait("op_arg_gbl", |library| {
            library.arguments.user_types.declare("bool", 4, Logical);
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
    r#type: Text<'_>,
    size: c_int,
    acc: op_access,
) -> op_arg {
    // SAFETY: the module keeps the variable until its loop has run.
    unsafe { op_opt_arg_gbl_copy(1, data, dim, r#type, size, acc) }
}

/// The same as `op_arg_info_char`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_info_copy(
    data: *mut c_char,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    r#ref: c_int,
) -> op_arg {
    // SAFETY: the module keeps the variable until its loop has run.
    unsafe { op_arg_info_char(data, dim, r#type, size, r#ref) }
}
