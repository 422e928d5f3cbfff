//! The steps of a loop, for programs that run the elements themselves, as upstream's generated code does.

use std::ffi::c_int;

use super::hand_run::{self, communicating};
use super::kernel_table::KernelTable;
use super::known_faults::KnownFaults;
use super::reductions::note_infos;
use crate::abi::types::{OP_ARG_DAT, OP_READ, op_arg, op_set};
use crate::abi::{Library, Text, at_least, in_loop, loop_args, with_library};
use crate::base::{DatId, Result, bail};
use crate::mesh::Mesh;
use crate::store::{Place, exchange};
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
unsafe fn arguments_mut<'a>(args: *mut op_arg, nargs: c_int) -> Result<&'a mut [op_arg]> {
    // SAFETY: the caller vouches for the array, which is not NULL if it has items.
    unsafe {
        let len = loop_args(args, nargs)?.len();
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

/// # Safety
/// `args` is an array of `nargs` arguments.
unsafe fn begin(call: &str, set: op_set, nargs: c_int, args: *mut op_arg, device: c_int) -> c_int {
    with_library(call, |library| {
        let table = library.extensions.get::<KernelTable>();
        let name = table.running_name().into_owned();
        let is_timed = table.current().is_some();
        in_loop(&name, || {
            // SAFETY: the caller vouches for the arguments.
            let args = unsafe { arguments_mut(args, nargs) }?;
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
            let faults = library.extensions.get::<KnownFaults>();
            // SAFETY: as above.
            unsafe { faults.begin(&mut library.runtime.store, &call, args, place, is_timed) }?;
            if library.runtime.store.comm().size() > 1 {
                mark_sent(&library.runtime.store.mesh, &call, args);
                note_infos(library, args);
            }
            Ok(communicating(library, |library| hand_run::begin(&mut library.runtime, &call, place))? as c_int)
        })
    })
}

/// Marks the arguments whose halos are about to travel.
fn mark_sent(mesh: &Mesh, call: &Loop<'_>, args: &mut [op_arg]) {
    let reads = call.halo_reads();
    for (arg, decoded) in args.iter_mut().zip(call.args) {
        let is_sent = |dat: DatId| mesh[dat].stale_halo && reads.iter().any(|read| read.dat == dat);
        arg.sent = decoded.dat().is_some_and(|arg| is_sent(arg.dat)).into();
    }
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
        let args = unsafe { arguments_mut(args, nargs) }?;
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
        let args = unsafe { arguments_mut(args, nargs) }?;
        for arg in args.iter().filter(|arg| arg.acc != OP_READ) {
            if arg.is_active(OP_ARG_DAT) {
                let dat = views.dat(&mut runtime.store, arg.dat)?;
                runtime.store.mark_written(dat, place);
            }
        }
        // SAFETY: as above.
        let checked = unsafe { extensions.get::<KnownFaults>().end(&mut runtime.store, args) };
        if checked.is_err() {
            let name = extensions.get::<KernelTable>().running_name().into_owned();
            return in_loop(&name, || checked);
        }
        extensions.get::<KernelTable>().end_loop();
        hand_run::end(runtime)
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
