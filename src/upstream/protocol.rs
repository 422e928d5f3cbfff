//! The steps of a loop, for programs that run the elements themselves, as upstream's generated code does.

use std::ffi::c_int;
use std::time::Instant;

use super::kernel_table::KernelTable;
use super::known_faults::KnownFaults;
use crate::abi::boundary::in_loop;
use crate::abi::convert::{self, Text, at_least};
use crate::abi::library::{Library, with_library};
use crate::abi::types::{
    OP_ARG_DAT, OP_ARG_GBL, OP_ARG_INFO, OP_MAX, OP_MIN, OP_READ, OP_WORK, op_arg, op_dat, op_set,
};
use crate::base::{Result, bail};
use crate::mesh::Mesh;
use crate::store::{Fresh, Place, consistency, exchange};
use crate::task::Loop;

/// A plan that stages nothing in a GPU's shared memory.
pub const OP_STAGE_NONE: c_int = 0;
/// A plan that stages the dats that are incremented through maps.
pub const OP_STAGE_INC: c_int = 1;
/// A plan that stages all indirect dats.
pub const OP_STAGE_ALL: c_int = 2;
/// `OP_STAGE_ALL`, with each block's elements sorted by colour.
pub const OP_STAGE_PERMUTE: c_int = 3;
/// A plan without blocks, which sorts the whole set by colour.
pub const OP_COLOR2: c_int = 4;

/// # Safety
/// `args` is an array of `nargs`.
unsafe fn arguments<'a>(nargs: c_int, args: *mut op_arg) -> Result<&'a mut [op_arg]> {
    // SAFETY: the caller vouches for the array, which is not NULL if it has items.
    unsafe {
        let len = convert::arguments(args, nargs)?.len();
        Ok(if len == 0 { &mut [] } else { std::slice::from_raw_parts_mut(args, len) })
    }
}

fn place_of(device: c_int) -> Result<Place> {
    match device {
        1 => Ok(Place::Host),
        2 => Ok(Place::Device),
        other => bail!("device is {other}, but must be 1 for the host or 2 for the GPU"),
    }
}

/// Runs a step that communicates, and counts its time for the generated loop that is running.
fn communicating<T>(library: &mut Library, step: impl FnOnce(&mut Library) -> Result<T>) -> Result<T> {
    if library.runtime.store.comm().size() == 1 {
        return step(library);
    }
    let start = Instant::now();
    let result = step(library);
    if let Some(row) = library.extensions.get::<KernelTable>().current() {
        row.mpi_time += start.elapsed().as_secs_f64();
    }
    result
}

/// # Safety
/// `args` is an array of `nargs` arguments.
unsafe fn begin(call: &str, set: op_set, nargs: c_int, args: *mut op_arg, device: c_int) -> c_int {
    with_library(call, |library| {
        let table = library.extensions.get::<KernelTable>();
        let name = table.running_name().into_owned();
        let is_timed = table.current().is_some();
        in_loop(&name, || {
            // SAFETY: the caller vouches for the arguments.
            let args = unsafe { arguments(nargs, args) }?;
            let set = library.views.sets.id(set)?;
            let place = place_of(device)?;
            library.views.ensure_halos(&mut library.runtime.store)?;
            library.views.sets.absorb(&mut library.runtime.store, set)?;
            for map in library.views.maps.used_by(args) {
                library.views.absorb_map(&mut library.runtime.store, map)?;
            }
            // SAFETY: as above.
            let decoded = unsafe { library.decoder(&name).decode_dats(set, args) }?;
            let call = Loop { name: &name, set, args: &decoded };
            // SAFETY: as above.
            unsafe {
                library.extensions.get::<KnownFaults>().begin(&mut library.runtime, &call, args, place, is_timed)
            }?;
            if library.runtime.store.comm().size() > 1 {
                mark_sent(&library.runtime.store.mesh, &call, args);
                *library.extensions.get() =
                    PendingInfos { pairs: infos_with_leaders(args), globals_made: library.arguments.globals_made };
            }
            communicating(library, |library| super::hand_run::begin(&mut library.runtime, &call, place))
                .map(|count| count as c_int)
        })
    })
}

/// Marks the arguments whose halos are about to travel.
fn mark_sent(mesh: &Mesh, call: &Loop<'_>, args: &mut [op_arg]) {
    let reads = call.halo_reads();
    for (arg, decoded) in args.iter_mut().zip(call.args) {
        arg.sent = decoded
            .dat()
            .is_some_and(|arg| mesh[arg.dat].stale_halo && reads.iter().any(|read| read.dat == arg.dat))
            .into();
    }
}

/// The latest loop's infos that are not yet reduced.
#[derive(Default)]
struct PendingInfos {
    pairs: Vec<[op_arg; 2]>,
    /// The count of globals when the loop began. Once another has been made, the infos' variables may be gone.
    globals_made: u64,
}

/// Each active info, after the minimum or maximum that it follows. Generated code that expands vector arguments leaves
/// the infos' positions as they were, so where one misses, a loop's only minimum or maximum is meant.
fn infos_with_leaders(args: &[op_arg]) -> Vec<[op_arg; 2]> {
    let leads = |arg: &&op_arg| arg.argtype == OP_ARG_GBL && [OP_MIN, OP_MAX].contains(&arg.acc);
    let only_leader = || args.iter().find(leads).filter(|_| args.iter().filter(leads).count() == 1);
    let pair = |info: &op_arg| Some([*args.get(info.acc as usize).filter(leads).or_else(only_leader)?, *info]);
    args.iter().filter(|arg| arg.argtype == OP_ARG_INFO && arg.opt != 0).filter_map(pair).collect()
}

/// Collective. Starts the halo exchanges of a host loop, and brings its dats from the GPU. Returns the number of
/// elements to run: with the exec halo if the loop writes through a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_halo_exchanges(set: op_set, nargs: c_int, args: *mut op_arg) -> c_int {
    // SAFETY: the program passes that many arguments.
    unsafe { begin("op_mpi_halo_exchanges", set, nargs, args, 1) }
}

/// `op_mpi_halo_exchanges`, for a GPU loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_halo_exchanges_cuda(set: op_set, nargs: c_int, args: *mut op_arg) -> c_int {
    // SAFETY: the program passes that many arguments.
    unsafe { begin("op_mpi_halo_exchanges_cuda", set, nargs, args, 2) }
}

/// `op_mpi_halo_exchanges`, for the host (`device` 1) or the GPU (2).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_halo_exchanges_grouped(
    set: op_set,
    nargs: c_int,
    args: *mut op_arg,
    device: c_int,
) -> c_int {
    // SAFETY: the program passes that many arguments.
    unsafe { begin("op_mpi_halo_exchanges_grouped", set, nargs, args, device) }
}

/// Waits for all halo exchanges under way. Elements beyond `core_size` may run after it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_wait_all(nargs: c_int, args: *mut op_arg) {
    with_library("op_mpi_wait_all", |library| {
        // SAFETY: the program passes that many arguments.
        let args = unsafe { arguments(nargs, args) }?;
        for arg in args.iter_mut().filter(|arg| arg.argtype == OP_ARG_DAT && arg.sent == 1) {
            arg.sent = 2;
        }
        communicating(library, |library| exchange::wait(&mut library.runtime.store))
    });
}

/// The same as `op_mpi_wait_all`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_wait_all_cuda(nargs: c_int, args: *mut op_arg) {
    // SAFETY: the program passes that many arguments.
    unsafe { op_mpi_wait_all(nargs, args) };
}

/// The same as `op_mpi_wait_all`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_wait_all_grouped(nargs: c_int, args: *mut op_arg, _device: c_int) {
    // SAFETY: the program passes that many arguments.
    unsafe { op_mpi_wait_all(nargs, args) };
}

/// Lets halo exchanges advance, without waiting.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_test_all(_nargs: c_int, _args: *mut op_arg) {
    with_library("op_mpi_test_all", |library| library.runtime.store.exchanges.advance());
}

/// The same as `op_mpi_test_all`.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_test_all_grouped(nargs: c_int, args: *mut op_arg) {
    op_mpi_test_all(nargs, args);
}

/// # Safety
/// `args` is an array of `nargs` arguments.
unsafe fn end(call: &str, nargs: c_int, args: *mut op_arg, place: Place) {
    with_library(call, |Library { views, extensions, runtime, .. }| {
        // SAFETY: the caller vouches for the arguments.
        let args = unsafe { arguments(nargs, args) }?;
        for arg in args.iter().filter(|arg| arg.acc != OP_READ) {
            if arg.argtype == OP_ARG_DAT && arg.opt != 0 {
                let dat = views.dat(&mut runtime.store, arg.dat)?;
                runtime.store.mark_written(dat, place);
            }
        }
        // SAFETY: as above.
        let checked = unsafe { extensions.get::<KnownFaults>().end(runtime, args) };
        if checked.is_err() {
            let name = extensions.get::<KernelTable>().running_name().into_owned();
            return in_loop(&name, || checked);
        }
        extensions.get::<KernelTable>().end_loop();
        super::hand_run::end(runtime)
    });
}

/// Records that a host loop has changed the dats that it may write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_set_dirtybit(nargs: c_int, args: *mut op_arg) {
    // SAFETY: the program passes that many arguments.
    unsafe { end("op_mpi_set_dirtybit", nargs, args, Place::Host) };
}

/// `op_mpi_set_dirtybit`, for a GPU loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_set_dirtybit_cuda(nargs: c_int, args: *mut op_arg) {
    // SAFETY: the program passes that many arguments.
    unsafe { end("op_mpi_set_dirtybit_cuda", nargs, args, Place::Device) };
}

/// # Safety
/// `args` is an array of `nargs` arguments, whose globals outlive the call, as do those of the loop that has just run.
unsafe fn reduce(call: &str, args: *mut op_arg, nargs: c_int) {
    with_library(call, |library| {
        // SAFETY: the caller vouches for the arguments.
        let args = unsafe { arguments(nargs, args) }?;
        if library.runtime.store.comm().size() == 1 {
            return Ok(());
        }
        let given = infos_with_leaders(args);
        let pending = library.extensions.get::<PendingInfos>();
        if pending.globals_made != library.arguments.globals_made {
            pending.pairs.clear();
        }
        let mut globals = Vec::new();
        let is_result =
            |arg: &&op_arg| arg.argtype == OP_ARG_GBL && arg.opt != 0 && ![OP_READ, OP_WORK].contains(&arg.acc);
        for global in args.iter().filter(is_result) {
            let follows = |[leader, _]: &[op_arg; 2]| (leader.data, leader.acc) == (global.data, global.acc);
            let remembered: Vec<_> = pending.pairs.extract_if(.., |pair| follows(pair)).collect();
            let infos = if given.is_empty() { &remembered } else { &given };
            let acc = globals.len() as c_int;
            globals.push(*global);
            globals.extend(infos.iter().filter(|pair| follows(pair)).map(|[_, info]| op_arg { acc, ..*info }));
        }
        if globals.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the globals.
        let decoded =
            globals.iter().map(|arg| unsafe { library.decoder("").decode(arg) }).collect::<Result<Vec<_>>>()?;
        communicating(library, |library| super::hand_run::reduce(&mut library.runtime, &decoded))
    });
}

/// Collective. Reduces a global over the ranks, in place; any other argument is left alone. A minimum or maximum of the
/// loop that has just run takes its infos along.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_reduce(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { reduce("op_mpi_reduce", arg, 1) };
}

/// Collective. `lop2_reduce` for all of a loop's arguments, in one message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_combined(args: *mut op_arg, nargs: c_int) {
    // SAFETY: the program passes that many arguments.
    unsafe { reduce("op_mpi_reduce_combined", args, nargs) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_double(arg: *mut op_arg, _data: *mut f64) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_float(arg: *mut op_arg, _data: *mut f32) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_int(arg: *mut op_arg, _data: *mut c_int) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_bool(arg: *mut op_arg, _data: *mut bool) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// Checks argument `m` of the loop `name` over `set`, and stops at a mistake. Adds 1 to `*ninds` if it is indirect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_check(set: op_set, m: c_int, arg: op_arg, ninds: *mut c_int, name: Text<'_>) {
    with_library("op_arg_check", |library| {
        let name = name.to_str();
        let is_indirect = in_loop(&name, || {
            let set = library.views.sets.id(set)?;
            // SAFETY: the program passes an argument.
            unsafe { library.decoder(&name).check_one(set, at_least(0, m, "the argument's position")?, &arg) }
        })?;
        // SAFETY: the program passes an `int` or NULL.
        if let Some(count) = unsafe { ninds.as_mut() } {
            *count += c_int::from(is_indirect);
        }
        Ok(())
    });
}

/// Brings a dat's current values to `dat->data`.
#[unsafe(no_mangle)]
pub extern "C" fn op_download_dat(dat: op_dat) {
    with_library("op_download_dat", |Library { views, runtime, .. }| {
        let dat = views.dat(&mut runtime.store, dat)?;
        runtime.store.make_current(dat, Place::Host)
    });
}

/// Copies `dat->data` to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_dat(dat: op_dat) {
    with_library("op_upload_dat", |Library { views, runtime, .. }| {
        let dat = views.dat(&mut runtime.store, dat)?;
        runtime.store.set_fresh(dat, Fresh::Only(Place::Host));
        runtime.store.upload(&[dat])
    });
}

/// Brings every dat's current values to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_all() {
    with_library("op_upload_all", |Library { views, runtime, .. }| {
        views.absorb_everything(&mut runtime.store)?;
        let dats: Vec<_> = runtime.store.mesh.dats().map(|(dat, _)| dat).collect();
        runtime.store.upload(&dats)
    });
}

/// Collective. Waits until every rank has got here.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_barrier() {
    with_library("op_mpi_barrier", |library| consistency::sum(&mut library.runtime.store, "op_mpi_barrier", None, 0));
}
