//! The part of `op_mpi_core.h` that needs no `mpi.h`.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use super::boundary::{with_library, with_shared_dat};
use super::core::life_cycle::{Start, start};
use super::core::protocol::op_mpi_wait_all;
use super::core::types::{idx_l_t, op_arg, op_dat, op_dat_core, op_set, op_set_core};
use super::ranks::Job;
use crate::base::Error;
use crate::runtime::Place;
use crate::sys::heap;

/// The elements of one set that this rank shares with others, in one direction.
#[repr(C)]
pub struct halo_list_core {
    /// The set.
    pub set: op_set,
    /// The length of `list`.
    pub size: idx_l_t,
    /// The other ranks, in ascending order.
    pub ranks: *mut c_int,
    /// Their number.
    pub ranks_size: c_int,
    /// Where each rank's part of `list` starts.
    pub disps: *mut idx_l_t,
    /// The length of each rank's part.
    pub sizes: *mut idx_l_t,
    /// For exports, local numbers. For imports, the owner's numbers from before it put its core first.
    pub list: *mut idx_l_t,
}

/// A halo list's handle.
pub type halo_list = *mut halo_list_core;

/// By `set->index`: the owned elements that run on other ranks too.
#[unsafe(no_mangle)]
pub static mut OP_export_exec_list: *mut halo_list = null_mut();
/// By `set->index`: the owned elements that other ranks only read.
#[unsafe(no_mangle)]
pub static mut OP_export_nonexec_list: *mut halo_list = null_mut();
/// By `set->index`: the exec halo.
#[unsafe(no_mangle)]
pub static mut OP_import_exec_list: *mut halo_list = null_mut();
/// By `set->index`: the non-exec halo.
#[unsafe(no_mangle)]
pub static mut OP_import_nonexec_list: *mut halo_list = null_mut();

/// `op_init` on the communicator `local`, which is part of `global`. Both are Fortran handles, from `MPI_Comm_c2f`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_init(argc: c_int, argv: *mut *mut c_char, diags: c_int, global: c_int, local: c_int) {
    // SAFETY: the program passes `main`'s arguments.
    unsafe { op_mpi_init_soa(argc, argv, diags, global, local, 0) };
}

/// `op_mpi_init`, with every dat SoA on a GPU if `soa` is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_init_soa(
    argc: c_int,
    argv: *mut *mut c_char,
    diags: c_int,
    global: c_int,
    local: c_int,
    soa: c_int,
) {
    let job = Some(Job::Part { global, local });
    // SAFETY: the program passes `main`'s arguments.
    unsafe { start("op_mpi_init", Start { arguments: (argc, argv), diagnostics: diags, soa: soa != 0, job }) };
}

/// Collective. Builds halos round the elements where they are. After `op_partition`, it has nothing to do.
#[unsafe(no_mangle)]
pub extern "C" fn op_halo_create() {
    with_library("op_halo_create", |library| library.ensure_halos());
}

/// # Safety
/// `arg` is NULL or an argument.
unsafe fn exchange_halo(call: &str, arg: *mut op_arg, exec_flag: c_int, place: Place) {
    with_library(call, |library| {
        // SAFETY: the caller vouches for the argument.
        let arg = unsafe { arg.as_mut() }.ok_or_else(|| Error::new("the argument is NULL"))?;
        let needed = arg.idx != -1 || exec_flag != 0;
        library.ensure_halos()?;
        for dat in library.dats_of(&[*arg])?.into_iter().filter(|dat| needed && dat.access.reads()) {
            arg.sent = library.runtime.refresh_halo(dat.dat, place)?.into();
        }
        Ok(())
    });
}

/// Collective. Starts the exchange of a dirty dat that `arg` reads: through a map, or directly if `exec_flag` is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_exchange_halo(arg: *mut op_arg, exec_flag: c_int) {
    // SAFETY: the program passes an argument.
    unsafe { exchange_halo("op_exchange_halo", arg, exec_flag, Place::Host) };
}

/// `op_exchange_halo`, for the GPU's copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_exchange_halo_cuda(arg: *mut op_arg, exec_flag: c_int) {
    // SAFETY: the program passes an argument.
    unsafe { exchange_halo("op_exchange_halo_cuda", arg, exec_flag, Place::Device) };
}

/// Completes the exchange that `op_exchange_halo` started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_wait_all(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { op_mpi_wait_all(1, arg) };
}

/// Completes the exchange that `op_exchange_halo_cuda` started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_wait_all_cuda(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { op_mpi_wait_all(1, arg) };
}

/// Collective. A plain copy of the elements that this rank declared, not for use in loops. The caller frees the result's
/// `data`, its `set` and then the result, with `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_get_data(dat: op_dat) -> op_dat {
    with_shared_dat("op_mpi_get_data", dat, |library, id| {
        let bytes = library.runtime.declared_bytes(id);
        let mesh = library.runtime.mesh();
        let size = mesh[mesh[id].set].declared as c_int;
        let original_set = library.set_handle(mesh[id].set);
        // SAFETY: the handles are live, and each new block has the size of what is written to it.
        unsafe {
            let [copy, set, data] =
                [size_of::<op_dat_core>(), size_of::<op_set_core>(), bytes.max(1)].map(|bytes| libc::calloc(bytes, 1));
            if [copy, set, data].contains(&null_mut()) {
                return Err(mesh[id].blame(heap::out_of_memory(bytes)));
            }
            library.runtime.fetch(id, std::slice::from_raw_parts_mut(data.cast(), bytes))?;
            set.cast::<op_set_core>().write(op_set_core {
                size,
                core_size: size,
                exec_size: 0,
                nonexec_size: 0,
                ..original_set.read()
            });
            copy.cast::<op_dat_core>().write(op_dat_core {
                set: set.cast(),
                data: data.cast(),
                data_d: null_mut(),
                ..library.dat_fields(dat)
            });
            Ok(copy.cast())
        }
    })
}
