//! The calls by which a program times the loops that it runs itself.

use std::ffi::{c_int, c_void};

use super::hand_run;
use super::kernel_table::KernelTable;
use crate::abi::types::{OP_ARG_DAT, op_arg};
use crate::abi::{Library, Text, between, loop_args, with_library};
use crate::base::{limits, sorted_distinct};
use crate::mesh::layout;

/// Makes sure that `OP_kernels[kernel]` exists.
#[unsafe(no_mangle)]
pub extern "C" fn op_timing_realloc(kernel: c_int) {
    op_timing_realloc_manytime(kernel, 1);
}

/// Makes sure that `OP_kernels[kernel]` exists, with `num_timers` times.
#[unsafe(no_mangle)]
pub extern "C" fn op_timing_realloc_manytime(kernel: c_int, num_timers: c_int) {
    with_library("op_timing_realloc", |library| {
        let kernel = between(0, limits::KERNELS, kernel, "the kernel's number")?;
        let timers = between(1, limits::KERNELS, num_timers, "the number of timers")?;
        library.extensions.get::<KernelTable>().reserve(kernel, timers);
        Ok(())
    });
}

/// Adds a call of `time` seconds to the timing table. Returns the loop's `op_mpi_kernel`, which lasts until `op_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_perf_time(name: Text<'_>, time: f64) -> *mut c_void {
    with_library("op_mpi_perf_time", |Library { extensions, runtime, .. }| {
        let name = name.to_str();
        let id = hand_run::name_latest(&runtime.context.events, &name);
        Ok(extensions.get::<KernelTable>().hand_timed.add_call(id, &name, time))
    })
}

/// Counts the halos that were sent for `args` as traffic of the loop `k_i`, which is from `op_mpi_perf_time`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_perf_comms(k_i: *mut c_void, nargs: c_int, args: *mut op_arg) {
    with_library("op_mpi_perf_comms", |Library { views, extensions, runtime, .. }| {
        // SAFETY: the program passes that many arguments.
        let args = unsafe { loop_args(args, nargs) }?;
        let sent = args.iter().filter(|arg| arg.is_active(OP_ARG_DAT) && arg.sent != 0);
        for handle in sorted_distinct(sent.map(|arg| arg.dat)) {
            let dat = views.named_dat(&mut runtime.store, handle).map(|dat| &runtime.store.mesh[dat])?;
            let links = runtime.store.distribution.halo(dat.set).map_or(&[][..], |halo| &halo.forest.roots);
            let bytes = layout::extent(links.iter().map(|(_, rows)| rows.len()).sum(), dat.shape.row_bytes());
            let fields = views.dats.fields(handle);
            extensions.get::<KernelTable>().hand_timed.find(k_i)?.add_halo(&dat.name, &fields, links.len(), bytes);
        }
        Ok(())
    });
}
