//! Clocks, and the timing table.

use std::cell::Cell;
use std::path::Path;

use crate::abi::{Library, Text, collectively, if_running};
use crate::base::Result;
use crate::comm::Comm;
use crate::events::Timings;
use crate::store::consistency;
use crate::sys::{console, files};
use crate::upstream::kernel_table::KernelTable;

/// Stores this process's CPU seconds in `cpu`, to a millisecond, and the wall clock's in `et`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_timers_core(cpu: *mut f64, et: *mut f64) {
    let wall = read_clock(libc::CLOCK_REALTIME);
    // SAFETY: the program passes doubles or NULL.
    unsafe {
        if let Some(cpu) = cpu.as_mut() {
            *cpu = cpu_seconds(wall);
        }
        if let Some(et) = et.as_mut() {
            *et = wall;
        }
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
    if_running("op_timers", |Library { runtime, .. }| {
        runtime.context.synchronize().and_then(|()| consistency::sum(&mut runtime.store, "op_timers", None, 0))
    });
    // SAFETY: the program passes doubles or NULL.
    unsafe { op_timers_core(cpu, et) };
}

/// Collective. The text that `format` makes of our loops' times and those of generated code.
fn report(library: &mut Library, format: fn(&Timings, &dyn Comm) -> String) -> Result<String> {
    let context = &library.runtime.context;
    context.flush_device_times()?;
    library.extensions.get::<KernelTable>().publish(&context.events);
    Ok(format(&context.events.timings(), &*context.comm))
}

/// Collective. Has the root replace a file.
pub(in crate::ffi) fn write_from_root(library: &Library, path: &Path, text: &str) -> Result<()> {
    let comm = library.runtime.store.comm();
    comm.agree(if comm.is_root() { files::replace(path, text.as_bytes()) } else { Ok(()) })
}

/// Collective. Prints each loop's calls, time and bandwidth, and under MPI each dat's halo traffic.
#[unsafe(no_mangle)]
pub extern "C" fn op_timing_output() {
    collectively("op_timing_output", |library| report(library, Timings::table).map(|table| console::print(&table)));
}

fn write_report(call: &str, file_name: Text<'_>, format: fn(&Timings, &dyn Comm) -> String) {
    collectively(call, |library| {
        let text = report(library, format)?;
        write_from_root(library, file_name.to_path()?, &text)
    });
}

/// Collective. `op_timing_output`, into a file.
#[unsafe(no_mangle)]
pub extern "C" fn op_timing_output_2_file(file_name: Text<'_>) {
    write_report("op_timing_output_2_file", file_name, Timings::table);
}

/// Collective. Writes the timing table as CSV, with a line for each loop and rank.
#[unsafe(no_mangle)]
pub extern "C" fn op_timings_to_csv(file_name: Text<'_>) {
    write_report("op_timings_to_csv", file_name, Timings::csv);
}
