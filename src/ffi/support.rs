//! `lop2/support_abi.h`: calls that upstream exports, but declares only for Fortran. C programs declare them for
//! themselves, each in its own way, so no other header includes this one.

use std::ffi::{c_int, c_ulong};

use super::core::life_cycle::{op_mpi_barrier, op_rank};
use super::core::residency::{op_download_dat, op_upload_dat};
use crate::abi::globals::OP_mpi_test_frequency;
use crate::abi::types::{idx_l_t, op_dat, op_map, op_set};
use crate::abi::{Library, at_least, boundary, if_running, with_library};
use crate::base::bail;
use crate::mesh::Sizes;

/// Declared in `op_util.h`.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn compute_local_size(global_size: c_int, mpi_comm_size: c_int, mpi_rank: c_int) -> c_int {
    boundary("compute_local_size", || {
        at_least(0, global_size, "the size")?;
        at_least(1, mpi_comm_size, "the number of ranks")?;
        at_least(0, mpi_rank, "the rank")?;
        Ok(global_size / mpi_comm_size + c_int::from(mpi_rank < global_size % mpi_comm_size))
    })
}

fn local_size(call: &str, set: op_set, pick: fn(Sizes) -> usize) -> idx_l_t {
    with_library(call, |Library { views, runtime, .. }| {
        Ok(pick(runtime.store.mesh[views.sets.id(set)?].sizes) as idx_l_t)
    })
}

/// A set's core elements.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size_local_core(set: op_set) -> idx_l_t {
    local_size("op_get_size_local_core", set, |sizes| sizes.core)
}

/// A set's owned elements.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size_local(set: op_set) -> idx_l_t {
    local_size("op_get_size_local", set, |sizes| sizes.owned)
}

/// A set's owned elements and its exec halo.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size_local_exec(set: op_set) -> idx_l_t {
    local_size("op_get_size_local_exec", set, Sizes::runnable)
}

/// A set's owned elements and both halos.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_size_local_full(set: op_set) -> idx_l_t {
    local_size("op_get_size_local_full", set, Sizes::total)
}

/// The address of an `idx_g_t` for each owned element: its place in the declared order. 0 while none has moved.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_g_index(set: op_set) -> c_ulong {
    with_library("op_get_g_index", |Library { views, runtime, .. }| {
        let origin = runtime.store.mesh[views.sets.id(set)?].origin.as_ref();
        Ok(origin.map_or(0, |origin| origin.as_slice().as_ptr().expose_provenance() as c_ulong))
    })
}

/// The address of `dat->data`. On a GPU, the library keeps that array current from then on.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_data_ptr(dat: op_dat) -> c_ulong {
    with_library("op_get_data_ptr", |Library { views, runtime, .. }| {
        Ok(views.lend_dat(&mut runtime.store, dat)?.expose_provenance() as c_ulong)
    })
}

/// `op_get_data_ptr`, of the dat that was declared with the array at `address`.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_data_ptr2(address: c_ulong) -> c_ulong {
    op_get_data_ptr(with_library("op_get_data_ptr2", |library| {
        library.views.dats.of_array(std::ptr::without_provenance_mut(address as usize))
    }))
}

/// The address of `map->map`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_get_map_ptr(map: op_map) -> c_ulong {
    with_library("op_get_map_ptr", |Library { views, .. }| {
        Ok(views.maps.lend(views.maps.id(map)?).map.expose_provenance() as c_ulong)
    })
}

/// The same as `op_download_dat`.
#[unsafe(no_mangle)]
pub extern "C" fn op_get_dat(dat: op_dat) {
    op_download_dat(dat);
}

/// The same as `op_upload_dat`.
#[unsafe(no_mangle)]
pub extern "C" fn op_put_dat(dat: op_dat) {
    op_upload_dat(dat);
}

/// The same as `op_mpi_barrier`.
#[unsafe(no_mangle)]
pub extern "C" fn op_barrier() {
    op_mpi_barrier();
}

/// The same as `op_rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_rank(rank: *mut c_int) {
    // SAFETY: the program passes an `int`.
    unsafe { op_rank(rank) };
}

/// The number of ranks.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_size() -> c_int {
    with_library("op_mpi_size", |library| Ok(library.runtime.store.comm().size() as c_int))
}

/// `OP_TEST_FREQ`.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_get_test_frequency() -> c_int {
    // SAFETY: the library is locked.
    with_library("op_mpi_get_test_frequency", |_| Ok(unsafe { OP_mpi_test_frequency }))
}

/// Frees what `op_mpi_get_data` returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_free_data(copy: op_dat) {
    if_running("op_mpi_free_data", |library| match library.views.dats.name(copy) {
        Some(name) => bail!("dat {name:?} is the library's own, and not a copy from op_mpi_get_data"),
        None => Ok(()),
    });
    // SAFETY: the program passes NULL or such a copy, whose three blocks are from `calloc`.
    unsafe {
        if let Some(dat) = copy.as_ref() {
            for block in [dat.data.cast(), dat.set.cast(), copy.cast()] {
                libc::free(block);
            }
        }
    }
}
