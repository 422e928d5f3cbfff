//! Sets, maps, dats and constants, and spreading them over the ranks.

use std::ffi::{c_char, c_int};
use std::ptr::{NonNull, null_mut};

use super::type_checks::lop2_check_const;
use crate::abi::convert::{self, array, at_least, between, text};
use crate::abi::globals::OP_maps_base_index;
use crate::abi::library::{Library, collectively, if_running, with_library};
use crate::abi::types::{idx_g_t, idx_l_t, op_dat, op_map, op_set};
use crate::base::{Error, Result, SetId, limits};
use crate::mesh::Shape;
use crate::mesh::layout::Rows;
use crate::partition::Request;
use crate::store::Contents;
use crate::sys::HostBuffer;
use crate::sys::float::StandardMode;

fn about(kind: &str, name: &str) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("{kind} {name:?}"))
}

/// Declares a set. Under MPI, each rank declares its own block of `size` elements, and blocks follow in rank order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_set(size: idx_l_t, name: *const c_char) -> op_set {
    with_library("op_decl_set", |library| {
        // SAFETY: the program passes a string.
        let name = unsafe { convert::name(name) }?;
        let size = at_least(0, size, "its size").map_err(about("set", &name))?;
        let set = library.runtime.store.declare_set(&name, size);
        Ok(library.show_set(set))
    })
}

/// # Safety
/// `entries` has `dim` entries for each element that this rank declared of `from`, and `name` is a string.
unsafe fn declare_map<T>(
    call: &str,
    (from, to): (op_set, op_set),
    dim: c_int,
    entries: *const T,
    name: *const c_char,
) -> op_map
where
    T: Copy + Into<i64> + Sync,
{
    with_library(call, |library| {
        // SAFETY: the caller vouches for the string.
        let name = unsafe { convert::name(name) }?;
        let mut checked = || {
            let sets = (library.set(from)?, library.set(to)?);
            let dim = between(1, limits::DIM, dim, "its dim")?;
            library.absorb_before_new_map(&[sets.0, sets.1])?;
            // SAFETY: the caller vouches for the table.
            let table = unsafe { array(entries, library.runtime.store.mesh[sets.0].declared, dim, "its table") }?;
            Ok((sets, Rows::new(table, dim)))
        };
        let (sets, table) = checked().map_err(about("map", &name))?;
        // SAFETY: the library is locked.
        library.runtime.store.flags.map_base = unsafe { OP_maps_base_index }.clamp(0, 1) as u32;
        let map = library.runtime.store.declare_map(&name, sets, table)?;
        let handle = library.show_map(map);
        library.remember_table(map, entries.addr());
        Ok(handle)
    })
}

/// Declares a map from a copy of `imap`, which has `dim` entries for each element of `from`. Under MPI they are global.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_map(
    from: op_set,
    to: op_set,
    dim: c_int,
    imap: *mut idx_l_t,
    name: *const c_char,
) -> op_map {
    // SAFETY: the program passes such a table, and a string.
    unsafe { declare_map("op_decl_map", (from, to), dim, imap, name) }
}

/// `op_decl_map`, with 64-bit entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_map_long(
    from: op_set,
    to: op_set,
    dim: c_int,
    imap: *mut idx_g_t,
    name: *const c_char,
) -> op_map {
    // SAFETY: the program passes such a table, and a string.
    unsafe { declare_map("op_decl_map_long", (from, to), dim, imap, name) }
}

fn describe(library: &mut Library, set: op_set, dim: c_int, type_text: &str, size: c_int) -> Result<(SetId, Shape)> {
    let shape = library.runtime.store.shape(
        at_least(1, dim, "its dim")?,
        at_least(1, size, "the size of its values")?,
        type_text,
    )?;
    let set = library.set(set)?;
    library.absorb_set(set)?;
    Ok((set, shape))
}

/// Declares a dat from a copy of `data`, which has `dim` values of `size` bytes for each element; NULL gives zeros.
/// The elements are those that this rank declared, in that order. After `op_partition` the call is collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_dat_char(
    set: op_set,
    dim: c_int,
    r#type: *const c_char,
    size: c_int,
    data: *mut c_char,
    name: *const c_char,
) -> op_dat {
    with_library("op_decl_dat", |library| {
        // SAFETY: the program passes strings.
        let (name, type_text) = unsafe { (convert::name(name)?, text(r#type)) };
        let (set, shape) = describe(library, set, dim, &type_text, size).map_err(about("dat", &name))?;
        let contents = match NonNull::new(data.cast::<u8>()) {
            None => Contents::Zeros,
            // SAFETY: the program passes that many rows, and under `OP_NO_REALLOC` keeps them until `op_exit`.
            Some(start) => unsafe {
                let rows =
                    array(start.as_ptr(), library.runtime.store.rows_to_declare(set), shape.row_bytes(), "the data")?;
                if library.runtime.store.flags.no_realloc {
                    Contents::InPlace(HostBuffer::lent(start, rows.len()))
                } else {
                    Contents::Copy(rows)
                }
            },
        };
        let dat = library.runtime.store.declare_dat(&name, set, shape, contents)?;
        if library.runtime.store.comm().size() > 1 {
            // A rank without elements may pass NULL, and must still exchange halos when the others do.
            library.runtime.store.set_stale_halo(dat, true);
        }
        Ok(library.show_dat(dat, &type_text, data.cast()))
    })
}

/// Declares a dat of zeros, for `op_free_dat_temp_char` to free. It may be declared at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_dat_temp_char(
    set: op_set,
    dim: c_int,
    r#type: *const c_char,
    size: c_int,
    name: *const c_char,
) -> op_dat {
    with_library("op_decl_dat_temp", |library| {
        // SAFETY: the program passes strings.
        let (name, type_text) = unsafe { (convert::name(name)?, text(r#type)) };
        let (set, shape) = describe(library, set, dim, &type_text, size).map_err(about("dat", &name))?;
        let dat = library.runtime.store.declare_temporary(&name, set, shape)?;
        // As with upstream, a program may fill a new dat through `data` without setting `dirtybit`.
        library.runtime.store.set_stale_halo(dat, library.runtime.store.comm().size() > 1);
        Ok(library.show_dat(dat, &type_text, null_mut()))
    })
}

/// Frees a dat, and returns 1; or warns, and returns -1, if there is no such dat.
#[unsafe(no_mangle)]
pub extern "C" fn op_free_dat_temp_char(dat: op_dat) -> c_int {
    let freed = if_running("op_free_dat_temp", |library| {
        if library.has_dat(dat) {
            return library.free_dat(dat).map(|()| true);
        }
        let error = library.no_such_dat(dat);
        library.runtime.context.notices.warn(&format!("op_free_dat_temp: {error}"));
        Ok(false)
    });
    if freed { 1 } else { -1 }
}

fn overlay(library: &mut Library, set: op_set, shown: op_dat) -> Result<op_dat> {
    let set = library.set(set)?;
    let id = library.named_dat(shown)?;
    // Sets that an overlay ties together lose their renumbering.
    let mesh = &library.runtime.store.mesh;
    if library.runtime.store.has_renumbered() && set != mesh[mesh.holder(id)].set {
        library.absorb_everything()?;
    }
    let overlay = library.runtime.store.declare_overlay(set, id)?;
    // SAFETY: a dat's type is a string.
    let type_text = unsafe { text(library.dat_fields(shown).r#type) };
    Ok(library.show_dat(overlay, &type_text, null_mut()))
}

/// Declares a dat on `set` that shares the first rows of `dat`, on the host and on a GPU.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_dat_overlay(set: op_set, dat: op_dat) -> op_dat {
    with_library("op_decl_dat_overlay", |library| overlay(library, set, dat))
}

/// `op_decl_dat_overlay`, of the dat that was declared with the array `dat`.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_dat_overlay_ptr(set: op_set, dat: *mut c_char) -> op_dat {
    with_library("op_decl_dat_overlay_ptr", |library| {
        let shown = library.dat_of_array(dat.cast())?;
        overlay(library, set, shown)
    })
}

/// Only checks a constant: loops read it where the program keeps it. Upstream's generated GPU code brings its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_const_char(
    dim: c_int,
    _type: *const c_char,
    _size: c_int,
    data: *mut c_char,
    name: *const c_char,
) {
    // SAFETY: the program passes a string.
    unsafe { lop2_check_const(name, dim, data.cast()) };
}

/// Collective. Spreads the mesh over the ranks and builds halos. Graph methods split the target set of `prime_map`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_partition(
    lib_name: *const c_char,
    lib_routine: *const c_char,
    prime_set: op_set,
    prime_map: op_map,
    data: op_dat,
) {
    let _mode = StandardMode::enter();
    with_library("op_partition", |library| {
        // SAFETY: the program passes strings or NULL.
        let (name, routine) = unsafe { (text(lib_name), text(lib_routine)) };
        let request = Request {
            library: &name,
            routine: &routine,
            set: (!prime_set.is_null()).then(|| library.set(prime_set)).transpose()?,
            map: (!prime_map.is_null()).then(|| library.map(prime_map)).transpose()?,
            dat: (!data.is_null()).then(|| library.named_dat(data)).transpose()?,
            uncut: &library.uncut_maps(),
        };
        library.absorb_everything()?;
        library.runtime.store.partition(&request)
    });
}

/// Collective. Reorders each rank's elements of all sets so that neighbours are close in memory, starting with the target
/// set of `base`, which may be NULL. Fetches and files keep the declared order.
#[unsafe(no_mangle)]
pub extern "C" fn op_renumber(base: op_map) {
    collectively("op_renumber", |library| {
        let base = (!base.is_null()).then(|| library.map(base)).transpose()?;
        library.absorb_everything()?;
        library.runtime.store.renumber(base)
    });
}

/// Collective. The size of a set over all ranks.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size(set: op_set) -> idx_g_t {
    with_library("op_get_size", |library| {
        let set = library.set(set)?;
        let declared = library.runtime.store.mesh[set].declared;
        Ok(library.runtime.store.sum_on_set("op_get_size", set, declared)? as idx_g_t)
    })
}

/// Collective. How many elements of a set the lower ranks own.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_global_set_offset(set: op_set) -> idx_g_t {
    with_library("op_get_global_set_offset", |library| {
        let set = library.set(set)?;
        let owned = library.runtime.store.mesh[set].sizes.owned;
        library.runtime.store.sum_on_set("op_get_global_set_offset", set, 0)?;
        Ok(crate::forest::Blocks::new(library.runtime.store.comm(), owned).mine().start as idx_g_t)
    })
}

/// How many elements this rank owns of the first set with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_size_of_set(name: *const c_char) -> c_int {
    with_library("op_size_of_set", |library| {
        // SAFETY: the program passes a string.
        let name = unsafe { text(name) };
        Ok(library.runtime.store.mesh[library.set_named(&name)?].sizes.owned as c_int)
    })
}
