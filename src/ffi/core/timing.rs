//! Clocks, and the timing table.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::path::Path;

use super::super::boundary::{arguments, between, collectively, if_running, path, text, with_library};
use super::super::library::Library;
use super::types::{OP_ARG_DAT, op_arg};
use crate::base::{Result, limits};
use crate::comm::Comm;
use crate::mesh::layout;
use crate::profile::{Timing, timing_csv, timing_table};
use crate::sys::{console, files};

/// Stores this process's CPU seconds in `cpu`, to a millisecond, and the wall clock's in `et`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timers_core(cpu: *mut f64, et: *mut f64) {
    let wall = read_clock(libc::CLOCK_REALTIME);
    // SAFETY: the program passes doubles or NULL.
    unsafe {
        cpu.as_mut().into_iter().for_each(|cpu| *cpu = cpu_seconds(wall));
        et.as_mut().into_iter().for_each(|et| *et = wall);
    }
}

fn read_clock(clock: libc::clockid_t) -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call fills `now`.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}

/// Reading this clock takes a system call, and generated code asks twice in every loop, so a recent reading serves.
fn cpu_seconds(wall: f64) -> f64 {
    thread_local!(static LAST: Cell<(f64, f64)> = const { Cell::new((0.0, 0.0)) });
    if (wall - LAST.get().0).abs() >= 1e-3 {
        LAST.set((wall, read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)));
    }
    LAST.get().1
}

/// Collective. `op_timers_core`, once every rank and its GPU have got here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timers(cpu: *mut f64, et: *mut f64) {
    if_running("op_timers", |library| {
        library.runtime.synchronize().and_then(|()| library.runtime.sum_in("op_timers", 0))
    });
    // SAFETY: the program passes doubles or NULL.
    unsafe { op_timers_core(cpu, et) };
}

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
        library.kernel_table.reserve(kernel, between(1, limits::KERNELS, num_timers, "the number of timers")?);
        Ok(())
    });
}

/// Adds a call of `time` seconds to the timing table. Returns the loop's `op_mpi_kernel`, which lasts until `op_exit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_perf_time(name: *const c_char, time: f64) -> *mut c_void {
    with_library("op_mpi_perf_time", |library| {
        // SAFETY: the program passes a string.
        let name = unsafe { text(name) };
        library.runtime.name_own_launch(&name);
        Ok(library.kernel_table.hand_timed.add_call(&name, time))
    })
}

/// Counts the halos that were sent for `args` as traffic of the loop `k_i`, which is from `op_mpi_perf_time`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_perf_comms(k_i: *mut c_void, nargs: c_int, args: *mut op_arg) {
    with_library("op_mpi_perf_comms", |library| {
        // SAFETY: the program passes that many arguments.
        let args = unsafe { arguments(args, nargs) }?;
        let sent = args.iter().filter(|arg| arg.argtype == OP_ARG_DAT && arg.opt != 0 && arg.sent != 0);
        let mut handles: Vec<_> = sent.map(|arg| arg.dat).collect();
        handles.sort_unstable();
        handles.dedup();
        for handle in handles {
            let dat = library.named_dat(handle).map(|dat| &library.runtime.mesh()[dat])?;
            let links = library.runtime.halo(dat.set).map_or(&[][..], |halo| &halo.forest.roots);
            let bytes = layout::extent(links.iter().map(|(_, rows)| rows.len()).sum(), dat.shape.row_bytes());
            let fields = library.dat_fields(handle);
            library.kernel_table.hand_timed.find(k_i)?.add_halo(&dat.name, &fields, links.len(), bytes);
        }
        Ok(())
    });
}

/// Collective. The text that `format` makes of our loops' times and those of generated code.
fn report(library: &mut Library, format: fn(&dyn Comm, &[Timing]) -> String) -> Result<String> {
    let rows = library.kernel_table.complete(library.runtime.timings()?);
    Ok(format(library.runtime.comm(), &rows))
}

/// Collective. Has the root replace a file.
pub(in crate::ffi) fn write_from_root(library: &Library, path: &Path, text: &str) -> Result<()> {
    let comm = library.runtime.comm();
    comm.agree(if comm.is_root() { files::replace(path, text.as_bytes()) } else { Ok(()) })
}

/// Collective. Prints each loop's calls, time and bandwidth, and under MPI each dat's halo traffic.
#[unsafe(no_mangle)]
pub extern "C" fn op_timing_output() {
    collectively("op_timing_output", |library| report(library, timing_table).map(|table| console::print(&table)));
}

/// # Safety
/// `file_name` is a string or NULL.
unsafe fn write_report(call: &str, file_name: *const c_char, format: fn(&dyn Comm, &[Timing]) -> String) {
    collectively(call, |library| {
        let text = report(library, format)?;
        // SAFETY: the caller vouches for the string.
        write_from_root(library, unsafe { path(file_name) }?, &text)
    });
}

/// Collective. `op_timing_output`, into a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timing_output_2_file(file_name: *const c_char) {
    // SAFETY: the program passes a string.
    unsafe { write_report("op_timing_output_2_file", file_name, timing_table) };
}

/// Collective. Writes the timing table as CSV, with a line for each loop and rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timings_to_csv(file_name: *const c_char) {
    // SAFETY: the program passes a string.
    unsafe { write_report("op_timings_to_csv", file_name, timing_csv) };
}
