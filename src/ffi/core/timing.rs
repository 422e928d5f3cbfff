//! Clocks, and the timing table.

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::super::boundary::{at_least, if_running, path, with_library};
use super::super::library::Library;
use crate::base::Result;
use crate::comm::Comm;
use crate::profile::{Timing, timing_csv, timing_table};
use crate::sys::{console, files};

/// Stores this process's CPU seconds in `cpu`, and the wall clock's in `et`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timers_core(cpu: *mut f64, et: *mut f64) {
    let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call fills `used`, and the program passes doubles or NULL.
    unsafe {
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used);
        cpu.as_mut().into_iter().for_each(|cpu| *cpu = used.tv_sec as f64 + used.tv_nsec as f64 / 1e9);
        et.as_mut().into_iter().for_each(|et| *et = wall);
    }
}

/// Collective. `op_timers_core`, once every rank and its GPU have got here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timers(cpu: *mut f64, et: *mut f64) {
    if_running("op_timers", |library| library.runtime.synchronize().map(|()| library.runtime.comm().barrier()));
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
        library
            .kernel_table
            .reserve(at_least(0, kernel, "the kernel's number")?, at_least(1, num_timers, "the number of timers")?);
        Ok(())
    });
}

/// Collective. The text that `format` makes of our loops' times and those of generated code.
fn report(library: &mut Library, format: fn(&dyn Comm, &[Timing]) -> String) -> Result<String> {
    let rows: Vec<Timing> = library.runtime.timings()?.into_iter().chain(library.kernel_table.timings()).collect();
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
    with_library("op_timing_output", |library| report(library, timing_table).map(|table| console::print(&table)));
}

/// # Safety
/// `file_name` is a string or NULL.
unsafe fn write_report(call: &str, file_name: *const c_char, format: fn(&dyn Comm, &[Timing]) -> String) {
    with_library(call, |library| {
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
