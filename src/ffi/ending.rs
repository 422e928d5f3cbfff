//! The ways that a program ends without `op_exit`: it calls `MPI_Finalize`, or exits, or returns from `main`.

use std::ffi::{c_int, c_void};
use std::sync::Once;

use super::boundary::{boundary, caught, if_free, is_inside};
use super::ranks;
use crate::base::{Error, Rank};
use crate::sys::float::StandardMode;
use crate::sys::{console, machine, signals};

unsafe extern "C" {
    /// `atexit`, for a handler that is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Runs after all of the program's exit handlers and destructors, any of which may yet use the library or MPI.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_VERY_END: extern "C" fn() = end_mpi;

/// Has the library take part in the program's end. `op_init` calls it.
pub fn watch() {
    tidy_up_at_exit();
    if ranks::uses_mpi() {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            // Nothing else refers to it, and a static link would leave it out.
            std::hint::black_box(&AT_THE_VERY_END);
            ranks::before_finalize(finalizing);
            // SAFETY: the handler has no preconditions.
            unsafe { on_exit(exiting, std::ptr::null_mut()) };
        });
    }
}

/// Collective. What `op_exit` does together with other ranks, for a rank that has `reached` another end. So each rank may
/// end in its own way. Returns whether the library is running.
fn wind_up(reached: &str) -> bool {
    let _mode = StandardMode::enter();
    let is_running =
        boundary(reached, || if_free(|library| library.runtime.meet_to_end(reached)).transpose()).is_some();
    finish_profile();
    is_running
}

fn finish_profile() {
    let outcome = if_free(|library| caught(|| library.finish_profile(true)));
    if let Some(Err(error)) = outcome
        && ranks::rank() == Rank::ROOT
    {
        console::notice(error);
    }
}

/// Runs within `MPI_Finalize`, while messages can still be sent.
fn finalizing() {
    if ranks::begin_finalizing() {
        wind_up("MPI_Finalize");
        boundary("MPI_Finalize", || ranks::wait_for_all("has called MPI_Finalize"));
    }
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let status = status as u8;
    if !ranks::uses_mpi() {
        return;
    }
    if is_inside() || signals::is_in_a_handler() {
        // MPI may have been interrupted. The launcher ends a job of which one process exits without it.
        return ranks::desert();
    }
    if status != 0 && !ranks::others_follow() {
        let message = format!("the program has exited with status {status}, while other ranks go on");
        ranks::stop(&Error::new(message).with_status(status));
    }
    let is_running = if status == 0 { wind_up("the program's exit") } else { if_free(|_| ()).is_some() };
    if !is_running {
        end_mpi();
    }
}

extern "C" fn end_mpi() {
    boundary("the program's exit", || ranks::end("has exited"));
}

/// Stops background threads, and writes the profile of a lone process, before it exits. `exit` ends the calling thread's
/// variables before it runs any library's handlers, so a GPU is still there.
fn tidy_up_at_exit() {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            let _mode = StandardMode::enter();
            // Any other thread may end while the program goes on.
            let is_the_main_thread = machine::this_thread() as u32 == std::process::id();
            if is_the_main_thread && !ranks::is_stopping() && if_free(|it| it.runtime.comm().size()) == Some(1) {
                finish_profile();
            }
            if_free(|library| {
                library.runtime.stop_background_work();
                library.device_scratch.stop_background_work();
            });
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    _ = GUARD.try_with(|_| {});
}
