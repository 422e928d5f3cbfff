//! What only upstream's generated Fortran calls.

use std::ffi::c_int;

use super::device::c_cuda::prepareDeviceGbls;
use super::hand_run;
use super::kernel_table::KernelTable;
use super::plans::op_plan_get_stage;
use super::plans::types::op_plan;
use crate::abi::types::{OP_ARG_GBL, OP_INC, OP_MAX, OP_MIN, op_arg, op_set};
use crate::abi::{Library, Text, between, boundary, loop_args, with_library};
use crate::base::{Error, limits};
use crate::mesh::layout;

/// The same as `op_plan_get_stage`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FortranPlanCaller(
    name: Text<'_>,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
    staging: c_int,
) -> *mut op_plan {
    // SAFETY: the program passes that many arguments and numbers.
    unsafe { op_plan_get_stage(name, set, part_size, nargs, args, ninds, inds, staging) }
}

/// The dim of an argument's map; 0 if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getMapDimFromOpArg(arg: *const op_arg) -> c_int {
    with_library("getMapDimFromOpArg", |Library { views, runtime, .. }| {
        // SAFETY: the program passes an argument.
        let map = views.maps.id(unsafe { arg.as_ref() }.ok_or_else(|| Error::new("the argument is NULL"))?.map);
        Ok(map.map_or(0, |map| runtime.store.mesh[map].dim as c_int))
    })
}

/// 1 if this rank has a GPU.
#[unsafe(no_mangle)]
pub extern "C" fn getHybridGPU() -> c_int {
    with_library("getHybridGPU", |library| Ok(library.runtime.context.device().is_some().into()))
}

/// Adds `count` calls, with their seconds and bytes, to row `id` of the timing table.
#[unsafe(no_mangle)]
pub extern "C" fn setKernelTime(id: c_int, name: Text<'_>, seconds: f64, transfer: f32, transfer2: f32, count: c_int) {
    with_library("setKernelTime", |Library { extensions, runtime, .. }| {
        let name = name.to_str();
        hand_run::name_latest(&runtime.context.events, &name);
        let row =
            extensions.get::<KernelTable>().named_row(between(0, limits::KERNELS, id, "the kernel's number")?, &name);
        row.count += count;
        row.time += seconds;
        row.transfer += transfer;
        row.transfer2 += transfer2;
        Ok(())
    });
}

/// The shared memory that a thread needs for a loop's reductions, which take up to eight values at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reductionSize(args: *const op_arg, nargs: c_int) -> c_int {
    boundary("reductionSize", || {
        // SAFETY: the program passes that many arguments.
        let args = unsafe { loop_args(args, nargs) }?;
        let reductions = args.iter().filter(|arg| arg.argtype == OP_ARG_GBL && arg.dim > 0 && arg.size > 0);
        let reductions = reductions.filter(|arg| [OP_INC, OP_MIN, OP_MAX].contains(&arg.acc));
        let bytes = reductions.map(|arg| layout::extent(arg.dim.min(8) as usize, (arg.size / arg.dim) as usize));
        Ok(bytes.max().unwrap_or(0) as c_int)
    })
}

/// The same as `prepareDeviceGbls`: each reduction gets space on the GPU for `threads` copies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prepareScratch(args: *mut op_arg, nargs: c_int, threads: c_int) {
    // SAFETY: the program passes that many arguments.
    unsafe { prepareDeviceGbls(args, nargs, threads) };
}
