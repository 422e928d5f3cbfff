//! Starting, and declaring dats and sets.

use std::ffi::{CString, c_char, c_int, c_void};

use rustc_hash::FxHashMap;

use super::kinds::{self, Class, Spelling};
use crate::abi::globals::{OP_maps_base_index, map_base};
use crate::abi::types::{op_dat, op_map, op_map_core, op_set};
use crate::abi::{Library, Text, about, at_least, boundary, with_library};
use crate::base::{Error, Result, SetId, ensure};
use crate::ffi::core::declarations::{op_decl_dat_char, op_decl_dat_temp_char};
use crate::ffi::core::life_cycle::publish_options;
use crate::ffi::core::memory::op_malloc;
use crate::ffi::hdf5::op_decl_dat_hdf5;
use crate::io::hdf5::Kind;
use crate::mesh::layout;
use crate::sys::heap;

/// Sets the number that maps give a set's first element.
#[unsafe(no_mangle)]
pub extern "C" fn set_maps_base(base: c_int) {
    boundary("op_init_base", || {
        ensure!(base == 0 || base == 1, "the base is {base}, but must be 0 or 1");
        // SAFETY: programs declare maps on the thread that sets this.
        unsafe { OP_maps_base_index = base };
        Ok(())
    });
}

/// Applies one command-line argument after `op_init`. It has 64 blank-padded bytes, or ends in NUL before that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_set_args(_argc: c_int, argument: *const c_char) {
    with_library("op_set_args", |Library { runtime, .. }| {
        ensure!(!argument.is_null(), "the argument is NULL");
        // SAFETY: the program passes such an argument.
        let bytes = unsafe { std::slice::from_raw_parts(argument.cast(), libc::strnlen(argument, 64)) };
        runtime.store.flags.map_base = map_base();
        runtime.store.flags.apply_argument(&String::from_utf8_lossy(bytes))?;
        publish_options(runtime);
        Ok(())
    });
}

/// The C type string and the value size of a dat that holds `kind`, and was given the type string `given`.
fn c_type(kind: Option<Spelling>, given: &str) -> Result<(CString, c_int)> {
    let kinds = "real(4), real(8), integer(4), integer(8) or logical";
    let unknown = || Error::new(format!("its type is {given:?}, but must be {kinds}"));
    let (name, bytes) = kind.and_then(Spelling::in_c).ok_or_else(unknown)?;
    let suffix: &[u8] = if kinds::asks_for_soa(given) { b":soa" } else { b"" };
    Ok((CString::new([name.to_bytes(), suffix].concat()).unwrap_or_default(), bytes as c_int))
}

/// The kind of a dat that has only its type string to go by. A bare `real`, `integer` or `logical` has four bytes.
fn stated_kind(given: &str) -> Option<Spelling> {
    let default_bytes = (!given.contains('(')).then_some(4);
    Spelling::parse(given).map(|kind| Spelling { bytes: kind.bytes.or(default_bytes), ..kind })
}

/// `op_decl_dat`, for an array that `holds` a type such as `real(8)`. Without `temporary` it is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_decl_dat(
    set: op_set,
    dim: c_int,
    given: Text<'_>,
    holds: Text<'_>,
    data: *mut c_char,
    name: Text<'_>,
    temporary: bool,
) -> op_dat {
    let [given, holds, label] = [given, holds, name].map(Text::to_str);
    let (r#type, bytes) = with_library(if temporary { "op_decl_dat_temp" } else { "op_decl_dat" }, |library| {
        kinds::check(&library.runtime.context.notices, &format!("the array of {label:?}"), &given, &holds)?;
        c_type(stated_kind(&holds), &given).map_err(about("dat", &label))
    });
    // SAFETY: the module passes an array with a row for each element.
    unsafe {
        if temporary {
            op_decl_dat_temp_char(set, dim, r#type.as_c_str().into(), bytes, name)
        } else {
            op_decl_dat_char(set, dim, r#type.as_c_str().into(), bytes, data, name)
        }
    }
}

/// Stops unless an array of so many `values` has `dim` for each element of the set that the dat `name` is declared on.
/// What else may be wrong is left for the declaration. An array of assumed size has -1 values.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_check_size(set: op_set, dim: c_int, values: i64, name: Text<'_>) {
    with_library("op_decl_dat", |Library { views, runtime, .. }| {
        let (Ok(set), Ok(dim), Ok(values @ 1..)) = (views.sets.id(set), dim.try_into(), usize::try_from(values)) else {
            return Ok(());
        };
        let rows = runtime.store.mesh[set].declared;
        let name = name.to_str();
        let enough = values >= layout::extent(rows, dim);
        ensure!(enough, "dat {name:?} has dim {dim} on {rows} elements, but its array has only {values} values");
        Ok(())
    });
}

/// `op_decl_dat_hdf5`, with any of Fortran's type strings.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_fortran_decl_dat_hdf5(
    set: op_set,
    dim: c_int,
    r#type: Text<'_>,
    file: Text<'_>,
    name: Text<'_>,
) -> op_dat {
    let [given, label] = [r#type, name].map(Text::to_str);
    let respelled = boundary("op_decl_dat_hdf5", || {
        let kind = stated_kind(&given);
        let is_logical = kind.is_some_and(|kind| kind.class == Class::Logical);
        ensure!(!is_logical, "dat {label:?}: a logical cannot be read from a file; keep it as an integer");
        // Files record the string as it was declared, so one that C knows stays as it is.
        Kind::named(&given).is_none().then(|| c_type(kind, &given)).transpose().map_err(about("dat", &label))
    });
    let r#type = respelled.as_ref().map_or(r#type, |(name, _)| name.as_c_str().into());
    op_decl_dat_hdf5(set, dim, r#type, file, name)
}

/// A new map of zeros, which stands for no map. The caller frees it.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_null_map() -> op_map {
    // SAFETY: the call has no preconditions.
    unsafe { libc::calloc(1, size_of::<op_map_core>()) }.cast()
}

#[derive(Default)]
struct RegisteredSets(FxHashMap<c_int, SetId>);

/// Files a set under a number, for `op_get_set`.
#[unsafe(no_mangle)]
pub extern "C" fn op_register_set(idx: c_int, set: op_set) {
    with_library("op_register_set", |Library { views, extensions, .. }| {
        let set = views.sets.id(set)?;
        extensions.get::<RegisteredSets>().0.insert(idx, set);
        Ok(())
    });
}

/// The set that is filed under a number, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_set(idx: c_int) -> op_set {
    with_library("op_get_set", |Library { views, extensions, .. }| {
        Ok(extensions.get::<RegisteredSets>().0.get(&idx).map_or(std::ptr::null_mut(), |&set| views.sets.handle(set)))
    })
}

/// `op_malloc`, for a Cray pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_malloc2(address: *mut *mut c_void, bytes: *const c_int) {
    // SAFETY: the module passes both variables.
    boundary("op_memalloc", || unsafe {
        let bytes = at_least(0, *bytes, "the number of bytes")?;
        address.write(op_malloc(bytes));
        if bytes > 0 && address.read().is_null() { Err(heap::out_of_memory(bytes)) } else { Ok(()) }
    });
}

/// The rank that owns the halo element `index` of a set, and the entry for it in the import list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_probe_halo_index(set: op_set, index: c_int, rank: *mut c_int, there: *mut c_int) {
    with_library("op_mpi_probe_halo_index", |Library { views, runtime, .. }| {
        let id = views.sets.id(set)?;
        let set = &runtime.store.mesh[id];
        let halo = runtime.store.distribution.halo(id);
        let links = halo.into_iter().flat_map(|halo| halo.import_exec.iter().chain(&halo.import_nonexec));
        let mut imports = links.flat_map(|(owner, rows)| rows.iter().map(move |row| (owner, row)));
        let place = usize::try_from(index).ok().and_then(|index| index.checked_sub(set.sizes.owned));
        let (owner, row) = place.and_then(|place| imports.nth(place)).ok_or_else(|| {
            let name = &set.name;
            let owned = set.sizes.owned;
            let total = set.sizes.total();
            let element = i64::from(index) + 1;
            Error::new(format!("element {element} of set {name:?} is in no halo: {owned} of its {total} are owned"))
        })?;
        // SAFETY: the module passes both variables.
        unsafe { (*rank, *there) = (owner.0 as c_int, row.0 as c_int) };
        Ok(())
    });
}
