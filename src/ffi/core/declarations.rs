//! Sets, maps, dats and constants, and spreading them over the ranks.

use std::ffi::{c_char, c_int};
use std::ptr::{NonNull, null_mut};

use super::type_checks::lop2_check_const;
use crate::abi::globals::map_base;
use crate::abi::types::{idx_g_t, idx_l_t, op_dat, op_map, op_set};
use crate::abi::views::{free_dat, show_dat, show_map};
use crate::abi::{Library, Text, about, array, at_least, between, collectively, if_running, with_library};
use crate::base::{Result, SetId, limits};
use crate::forest::Blocks;
use crate::mesh::Shape;
use crate::mesh::layout::Rows;
use crate::partition::Request;
use crate::runtime::Runtime;
use crate::store::{Contents, consistency, declare, distribute, temporary};
use crate::sys::HostBuffer;
use crate::sys::float::StandardMode;

/// Declares a set. Under MPI, each rank declares its own block of `size` elements, and blocks follow in rank order.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_set(size: idx_l_t, name: Text<'_>) -> op_set {
    with_library("op_decl_set", |Library { views, runtime, .. }| {
        let name = name.to_name()?;
        let size = at_least(0, size, "its size").map_err(about("set", &name))?;
        let set = declare::set(&mut runtime.store, &name, size);
        Ok(views.sets.show(&runtime.store, set))
    })
}

/// # Safety
/// `entries` has `dim` entries for each element that this rank declared of `from`.
unsafe fn declare_map<T>(
    call: &str,
    (from, to): (op_set, op_set),
    dim: c_int,
    entries: *const T,
    name: Text<'_>,
) -> op_map
where
    T: Copy + Into<i64> + Sync,
{
    with_library(call, |Library { views, runtime, .. }| {
        let name = name.to_name()?;
        let mut checked = || {
            let sets = (views.sets.id(from)?, views.sets.id(to)?);
            let dim = between(1, limits::DIM, dim, "its dim")?;
            views.absorb_before_new_map(&mut runtime.store, &[sets.0, sets.1])?;
            // SAFETY: the caller vouches for the table.
            let table = unsafe { array(entries, runtime.store.mesh[sets.0].declared, dim, "its table") }?;
            Ok((sets, Rows::new(table, dim)))
        };
        let (sets, table) = checked().map_err(about("map", &name))?;
        runtime.store.flags.map_base = map_base();
        let map = declare::map(&mut runtime.store, &name, sets, table)?;
        views.maps.remember_table(map, entries.addr());
        show_map(views, &mut runtime.store, map)
    })
}

/// Declares a map from a copy of `imap`, which has `dim` entries for each element of `from`. Under MPI they are global.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_map(
    from: op_set,
    to: op_set,
    dim: c_int,
    imap: *mut idx_l_t,
    name: Text<'_>,
) -> op_map {
    // SAFETY: the program passes such a table.
    unsafe { declare_map("op_decl_map", (from, to), dim, imap, name) }
}

/// `op_decl_map`, with 64-bit entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_map_long(
    from: op_set,
    to: op_set,
    dim: c_int,
    imap: *mut idx_g_t,
    name: Text<'_>,
) -> op_map {
    // SAFETY: the program passes such a table.
    unsafe { declare_map("op_decl_map_long", (from, to), dim, imap, name) }
}

fn describe(library: &mut Library, set: op_set, dim: c_int, type_text: &str, size: c_int) -> Result<(SetId, Shape)> {
    let Library { views, runtime: Runtime { store, .. }, .. } = library;
    let dim = at_least(1, dim, "its dim")?;
    let shape = declare::shape(&store.flags, dim, at_least(1, size, "the size of its values")?, type_text)?;
    let set = views.sets.id(set)?;
    views.sets.absorb(store, set)?;
    Ok((set, shape))
}

/// Declares a dat from a copy of `data`, which has `dim` values of `size` bytes for each element; NULL gives zeros.
/// The elements are those that this rank declared, in that order. After `op_partition` the call is collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_decl_dat_char(
    set: op_set,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    data: *mut c_char,
    name: Text<'_>,
) -> op_dat {
    with_library("op_decl_dat", |library| {
        let name = name.to_name()?;
        let type_text = r#type.to_str();
        let (set, shape) = describe(library, set, dim, &type_text, size).map_err(about("dat", &name))?;
        let Library { views, runtime: Runtime { store, .. }, .. } = library;
        let contents = match NonNull::new(data.cast::<u8>()) {
            None => Contents::Zeros,
            // SAFETY: the program passes that many rows, and under `OP_NO_REALLOC` keeps them until `op_exit`.
            Some(start) => unsafe {
                let rows = array(start.as_ptr(), store.mesh[set].declared, shape.row_bytes(), "the data")?;
                if store.flags.no_realloc {
                    Contents::InPlace(HostBuffer::lent(start, rows.len()))
                } else {
                    Contents::Copy(rows)
                }
            },
        };
        let dat = declare::dat(store, &name, set, shape, contents)?;
        if store.comm().size() > 1 {
            // A rank without elements may pass NULL, and must still exchange halos when the others do.
            store.mesh[dat].stale_halo = true;
        }
        show_dat(views, store, dat, &type_text, data.cast())
    })
}

/// Declares a dat of zeros, for `op_free_dat_temp_char` to free. It may be declared at any time.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_dat_temp_char(
    set: op_set,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    name: Text<'_>,
) -> op_dat {
    with_library("op_decl_dat_temp", |library| {
        let name = name.to_name()?;
        let type_text = r#type.to_str();
        let (set, shape) = describe(library, set, dim, &type_text, size).map_err(about("dat", &name))?;
        let Library { views, runtime: Runtime { store, .. }, .. } = library;
        let dat = temporary::declare(store, &name, set, shape)?;
        // As with upstream, a program may fill a new dat through `data` without setting `dirtybit`.
        store.mesh[dat].stale_halo = store.comm().size() > 1;
        show_dat(views, store, dat, &type_text, null_mut())
    })
}

/// Frees a dat, and returns 1; or warns, and returns -1, if there is no such dat.
#[unsafe(no_mangle)]
pub extern "C" fn op_free_dat_temp_char(dat: op_dat) -> c_int {
    let freed = if_running("op_free_dat_temp", |Library { views, runtime, .. }| {
        if views.dats.find(dat).is_some() {
            return free_dat(views, &mut runtime.store, dat).map(|()| true);
        }
        let error = views.dats.missing(dat);
        runtime.context.notices.warn(&format!("op_free_dat_temp: {error}"));
        Ok(false)
    });
    if freed { 1 } else { -1 }
}

fn overlay(library: &mut Library, set: op_set, shown: op_dat) -> Result<op_dat> {
    let Library { views, runtime: Runtime { store, .. }, .. } = library;
    let set = views.sets.id(set)?;
    let id = views.named_dat(store, shown)?;
    // Sets that an overlay ties together lose their renumbering.
    let mesh = &store.mesh;
    if store.distribution.has_renumbered && set != mesh[mesh.holder(id)].set {
        views.absorb_everything(store)?;
    }
    let overlay = declare::overlay(store, set, id)?;
    let type_text = views.dats.type_text(shown);
    show_dat(views, store, overlay, &type_text, null_mut())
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
        let shown = library.views.dats.of_array(dat.cast())?;
        overlay(library, set, shown)
    })
}

/// Only checks a constant: loops read it where the program keeps it. Upstream's generated GPU code brings its own.
#[unsafe(no_mangle)]
pub extern "C" fn op_decl_const_char(dim: c_int, _type: Text<'_>, _size: c_int, data: *mut c_char, name: Text<'_>) {
    lop2_check_const(name, dim, data.cast());
}

/// Collective. Spreads the mesh over the ranks and builds halos. Graph methods split the target set of `prime_map`.
#[unsafe(no_mangle)]
pub extern "C" fn op_partition(
    lib_name: Text<'_>,
    lib_routine: Text<'_>,
    prime_set: op_set,
    prime_map: op_map,
    data: op_dat,
) {
    with_library("op_partition", |Library { views, runtime: Runtime { store, files, .. }, .. }| {
        let _mode = StandardMode::enter();
        let name = lib_name.to_str();
        let routine = lib_routine.to_str();
        let request = Request {
            library: &name,
            routine: &routine,
            set: (!prime_set.is_null()).then(|| views.sets.id(prime_set)).transpose()?,
            map: (!prime_map.is_null()).then(|| views.maps.id(prime_map)).transpose()?,
            dat: (!data.is_null()).then(|| views.named_dat(store, data)).transpose()?,
            uncut: &views.maps.uncut(),
        };
        views.absorb_everything(store)?;
        files.hints.coordinates.extend(request.dat);
        distribute::partition(store, &request)
    });
}

/// Collective. Reorders each rank's elements of all sets so that neighbours are close in memory, starting with the target
/// set of `base`, which may be NULL. Fetches and files keep the declared order.
#[unsafe(no_mangle)]
pub extern "C" fn op_renumber(base: op_map) {
    collectively("op_renumber", |Library { views, runtime, .. }| {
        let base = (!base.is_null()).then(|| views.maps.id(base)).transpose()?;
        views.absorb_everything(&mut runtime.store)?;
        distribute::renumber(&mut runtime.store, base)
    });
}

/// Collective. The size of a set over all ranks.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size(set: op_set) -> idx_g_t {
    with_library("op_get_size", |Library { views, runtime, .. }| {
        let set = views.sets.id(set)?;
        let declared = runtime.store.mesh[set].declared;
        Ok(consistency::sum(&mut runtime.store, "op_get_size", Some(set), declared)? as idx_g_t)
    })
}

/// Collective. How many elements of a set the lower ranks own.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_global_set_offset(set: op_set) -> idx_g_t {
    with_library("op_get_global_set_offset", |Library { views, runtime, .. }| {
        let set = views.sets.id(set)?;
        let owned = runtime.store.mesh[set].sizes.owned;
        consistency::sum(&mut runtime.store, "op_get_global_set_offset", Some(set), 0)?;
        Ok(Blocks::new(runtime.store.comm(), owned).mine().start as idx_g_t)
    })
}

/// How many elements this rank owns of the first set with this name.
#[unsafe(no_mangle)]
pub extern "C" fn op_size_of_set(name: Text<'_>) -> c_int {
    with_library("op_size_of_set", |Library { views, runtime, .. }| {
        let name = name.to_str();
        Ok(runtime.store.mesh[views.sets.named(&name)?].sizes.owned as c_int)
    })
}
