//! The steps of a loop, for programs that run the elements themselves, as upstream's generated code does.

use std::ffi::{c_char, c_int};
use std::time::Instant;

use super::super::boundary::{array, at_least, text, with_library};
use super::super::library::Library;
use super::types::{OP_ARG_DAT, OP_ARG_GBL, op_arg, op_dat, op_set};
use crate::base::{Error, Result, bail};
use crate::runtime::{Loop, Place};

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
        let len = array(args, at_least(0, nargs, "nargs")?, 1, "args")?.len();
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
    if library.runtime.comm().size() == 1 {
        return step(library);
    }
    let start = Instant::now();
    let result = step(library);
    library.kernel_table.current().into_iter().for_each(|row| row.mpi_time += start.elapsed().as_secs_f64());
    result
}

/// # Safety
/// `args` is an array of `nargs` arguments.
unsafe fn begin(call: &str, set: op_set, nargs: c_int, args: *mut op_arg, device: c_int) -> c_int {
    with_library(call, |library| {
        // SAFETY: the caller vouches for the arguments, and generated code names its row of the timing table.
        let (args, name) = unsafe {
            (arguments(nargs, args)?, library.kernel_table.current().map(|row| text(row.name)).unwrap_or_default())
        };
        let in_loop = |error: Error| if name.is_empty() { error } else { error.within(format_args!("loop {name:?}")) };
        let (set, place) = (library.set(set).map_err(in_loop)?, place_of(device)?);
        library.ensure_halos()?;
        // SAFETY: as above.
        let decoded = unsafe { library.decode_dats(set, args) }.map_err(in_loop)?;
        let call = Loop { name: &name, set, args: &decoded };
        let stale: Vec<_> =
            call.halo_reads().into_iter().filter(|&dat| library.runtime.mesh()[dat].stale_halo).collect();
        for (arg, _) in
            args.iter_mut().zip(&decoded).filter(|(_, arg)| arg.dat().is_some_and(|arg| stale.contains(&arg.dat)))
        {
            arg.sent = 1;
        }
        communicating(library, |library| library.runtime.begin_loop(&call, place)).map(|elements| elements as c_int)
    })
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
        unsafe { arguments(nargs, args) }?
            .iter_mut()
            .filter(|arg| arg.argtype == OP_ARG_DAT && arg.sent == 1)
            .for_each(|arg| arg.sent = 2);
        communicating(library, |library| library.runtime.finish_exchanges())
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
    with_library("op_mpi_test_all", |library| library.runtime.poll_exchanges());
}

/// The same as `op_mpi_test_all`.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_test_all_grouped(nargs: c_int, args: *mut op_arg) {
    op_mpi_test_all(nargs, args);
}

/// # Safety
/// `args` is an array of `nargs` arguments.
unsafe fn end(call: &str, nargs: c_int, args: *mut op_arg, place: Place) {
    with_library(call, |library| {
        // SAFETY: the caller vouches for the arguments.
        let dats = library.dats_of(unsafe { arguments(nargs, args) }?)?;
        library.runtime.end_loop(dats.into_iter(), place);
        Ok(())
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

/// Collective. Reduces a global over the ranks, in place; any other argument is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_reduce(arg: *mut op_arg) {
    with_library("op_mpi_reduce", |library| {
        // SAFETY: the program passes an argument, whose global outlives the call.
        unsafe {
            let arg = arguments(1, arg)?[0];
            if arg.argtype != OP_ARG_GBL || library.runtime.comm().size() == 1 {
                return Ok(());
            }
            let args = [library.decode(&arg)?];
            communicating(library, |library| library.runtime.reduce_across_ranks(&args))
        }
    });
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
pub unsafe extern "C" fn op_arg_check(set: op_set, m: c_int, arg: op_arg, ninds: *mut c_int, name: *const c_char) {
    with_library("op_arg_check", |library| {
        // SAFETY: the program passes an argument, an `int` or NULL, and a string.
        unsafe {
            let mut check = || {
                let (set, decoded) = (library.set(set)?, library.decode(&arg)?);
                decoded
                    .dat()
                    .map_or(Ok(false), |dat| library.runtime.check_arg(set, &decoded, &[]).map(|()| dat.via.is_some()))
            };
            let indirect =
                check().map_err(|error| error.within(format_args!("loop {:?}: argument {m}", text(name))))?;
            ninds.as_mut().into_iter().for_each(|count| *count += c_int::from(indirect));
        }
        Ok(())
    });
}

/// Brings a dat's current values to `dat->data`.
#[unsafe(no_mangle)]
pub extern "C" fn op_download_dat(dat: op_dat) {
    with_library("op_download_dat", |library| {
        let dat = library.dat(dat)?;
        library.runtime.make_current(dat, Place::Host)
    });
}

/// Copies `dat->data` to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_dat(dat: op_dat) {
    with_library("op_upload_dat", |library| {
        let dat = library.dat(dat)?;
        library.runtime.set_fresh(dat, crate::runtime::Fresh::Only(Place::Host));
        library.runtime.upload(&[dat])
    });
}

/// Brings every dat's current values to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_all() {
    with_library("op_upload_all", |library| {
        library.touch_all_dats();
        let dats: Vec<_> = library.runtime.mesh().dats().map(|(dat, _)| dat).collect();
        library.runtime.upload(&dats)
    });
}

/// Collective. Waits until every rank has got here.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_barrier() {
    with_library("op_mpi_barrier", |library| {
        library.runtime.comm().barrier();
        Ok(())
    });
}
