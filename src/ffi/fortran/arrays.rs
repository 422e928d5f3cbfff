//! The pointer-style API, which names a dat or a map by the array that it was declared with.

use std::ffi::{c_int, c_ulong, c_void};
use std::ptr::null_mut;

use crate::abi::types::{op_map_core, op_set};
use crate::abi::{Library, Text, with_library};
use crate::base::bail;
use crate::ffi::core::declarations::{op_partition, op_renumber};
use crate::ffi::core::results::op_print_dat_to_txtfile;

/// Has another address name a dat, and returns it: the dat's index (`mode` 1), or that of its present rows (2).
#[unsafe(no_mangle)]
pub extern "C" fn op_reset_data_ptr(data: *mut c_void, mode: c_int) -> c_ulong {
    with_library("op_reset_data_ptr", |Library { views, runtime, .. }| {
        let dat = views.dats.of_array(data)?;
        let key = match mode {
            1 => std::ptr::without_provenance_mut(views.dats.fields(dat).index as usize),
            2 => views.lend_dat(&mut runtime.store, dat)?.cast(),
            _ => bail!("the mode is {mode}, but must be 1 or 2"),
        };
        views.dats.rekey(dat, key);
        Ok(key.expose_provenance() as c_ulong)
    })
}

/// Has the address of a map's present entries name it, and returns that.
#[unsafe(no_mangle)]
pub extern "C" fn op_reset_map_ptr(table: *const c_int) -> c_ulong {
    with_library("op_reset_map_ptr", |Library { views, .. }| {
        let map = views.maps.declared_with(table.addr())?;
        let op_map_core { map: local, map_gbl: global, .. } = views.maps.lend(views.maps.id(map)?);
        let key = if local.is_null() { global.expose_provenance() } else { local.expose_provenance() };
        views.maps.rekey(table.addr(), key);
        Ok(key as c_ulong)
    })
}

/// Collective. `op_partition`. Programs pass any array for what the method does not need, so an unknown one is none.
#[unsafe(no_mangle)]
pub extern "C" fn op_partition_ptr(
    lib_name: Text<'_>,
    lib_routine: Text<'_>,
    prime_set: op_set,
    table: *const c_int,
    coords: *mut c_void,
) {
    let (map, dat) = with_library("op_partition", |Library { views, .. }| {
        let map = views.maps.declared_with(table.addr()).unwrap_or(null_mut());
        Ok((map, views.dats.of_array(coords).unwrap_or(null_mut())))
    });
    op_partition(lib_name, lib_routine, prime_set, map, dat);
}

/// Collective. `op_renumber`.
#[unsafe(no_mangle)]
pub extern "C" fn op_renumber_ptr(table: *const c_int) {
    op_renumber(with_library("op_renumber", |library| library.views.maps.declared_with(table.addr())));
}

/// Collective. `op_print_dat_to_txtfile`.
#[unsafe(no_mangle)]
pub extern "C" fn op_print_dat_to_txtfile2(data: *mut c_void, file_name: Text<'_>) {
    let dat = with_library("op_print_dat_to_txtfile2", |library| library.views.dats.of_array(data));
    op_print_dat_to_txtfile(dat, file_name);
}
