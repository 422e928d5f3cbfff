//! The part of `op_mpi_core.h` that needs no `mpi.h`.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use super::core::life_cycle::{Start, start};
use crate::abi::ranks::Job;
use crate::abi::types::{op_dat, op_dat_core, op_set_core};
use crate::abi::{Library, with_library, with_shared_dat};
use crate::store::fetch;
use crate::sys::heap;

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
    unsafe { start("op_mpi_init", Start { argc, argv, diagnostics: diags, soa: soa != 0, job }) };
}

/// Collective. Builds halos round the elements where they are. After `op_partition`, it has nothing to do.
#[unsafe(no_mangle)]
pub extern "C" fn op_halo_create() {
    with_library("op_halo_create", |Library { views, runtime, .. }| views.ensure_halos(&mut runtime.store));
}

/// Collective. A plain copy of the elements that this rank declared, not for use in loops. The caller frees the result's
/// `data`, its `set` and then the result, with `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_get_data(dat: op_dat) -> op_dat {
    with_shared_dat("op_mpi_get_data", dat, |Library { views, runtime, .. }, id| {
        let bytes = fetch::bytes(&runtime.store.mesh, id);
        let mesh = &runtime.store.mesh;
        let size = mesh[mesh[id].set].declared as c_int;
        let original_set = views.sets.handle(mesh[id].set);
        // SAFETY: the handles are live, and each new block has the size of what is written to it.
        unsafe {
            let [copy, set, data] =
                [size_of::<op_dat_core>(), size_of::<op_set_core>(), bytes.max(1)].map(|bytes| libc::calloc(bytes, 1));
            if [copy, set, data].contains(&null_mut()) {
                return Err(mesh[id].blame(heap::out_of_memory(bytes)));
            }
            fetch::dat(&mut runtime.store, id, std::slice::from_raw_parts_mut(data.cast(), bytes))?;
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
                ..views.dats.fields(dat)
            });
            Ok(copy.cast())
        }
    })
}
