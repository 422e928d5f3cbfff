//! The ways that a program ends without `op_exit`: it calls `MPI_Finalize`, or exits, or an error or a signal stops it.

use std::ffi::{c_int, c_void};

use std::sync::{Arc, Mutex, Once};

use crate::abi::{Library, boundary, if_free, lock, ranks};
use crate::base::{Error, Rank, Result, caught};
use crate::device::OpenDevice;
use crate::profile::ProfileWriter;
use crate::runtime::Runtime;
use crate::store::consistency;
use crate::sys::float::StandardMode;

use crate::sys::reentry::is_inside;
use crate::sys::termination::{self, Attempt};
use crate::sys::{background, console, signals, threads};
use crate::upstream::kernel_table::KernelTable;

unsafe extern "C" {
    /// `atexit`, for a handler that is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Runs after all of the program's exit handlers and destructors, any of which may yet use the library or MPI.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_VERY_END: extern "C" fn() = end_mpi;

/// The process's latest profile, which can be saved whatever the library is doing, and which the next `op_init` continues.
static PROFILE: Mutex<Option<Arc<ProfileWriter>>> = Mutex::new(None);

/// Collective. Has the library take part in the program's end. `op_init` calls it.
pub fn watch(runtime: &Runtime) {
    let last = lock(&PROFILE).clone();
    if let Some(profiler) = &*runtime.profiler.borrow() {
        *lock(&PROFILE) = Some(profiler.follow(last.as_deref()));
        ranks::on_error(after_error);
        termination::intercept(|signal| rescue(&format!("{signal} came, and this is what had run until then."), false));
    }
    tidy_up_at_exit();
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        // Nothing else refers to it, and a static link would leave it out.
        std::hint::black_box(&AT_THE_VERY_END);
        // SAFETY: the handler has no preconditions.
        unsafe { on_exit(exiting, std::ptr::null_mut()) };
    });
    static IN_MPI: Once = Once::new();
    if ranks::uses_mpi() {
        IN_MPI.call_once(|| ranks::before_finalize(finalizing));
    }
}

/// Collective. What `op_exit` does together with other ranks, for a rank that has `reached` another end. So each rank may
/// end in its own way.
fn wind_up(reached: &str) {
    let _mode = StandardMode::enter();
    boundary(reached, || if_free(|library| consistency::check_at_end(&mut library.runtime.store, reached)).transpose());
    finish_profile();
}

/// Saves the profile, if one is being recorded, without the other ranks' help. It is the last one if the process is ending.
fn rescue(note: &str, is_final: bool) -> Attempt {
    let _mode = StandardMode::enter();
    let Ok(latest) = PROFILE.try_lock().map(|latest| latest.clone()) else { return Attempt::Blocked };
    let Some(writer) = latest else { return Attempt::Done };
    // A device that has failed cannot tell its last times, and the others are still worth having.
    if_free(|Library { extensions, runtime, .. }| {
        if let Some(profiler) = &*runtime.profiler.borrow() {
            _ = caught(|| {
                extensions.get::<KernelTable>().publish(&runtime.context.events);
                profiler.settle(&runtime.store)
            });
        }
    });
    caught(|| writer.rescue(note, is_final)).unwrap_or_else(|error| {
        console::notice(error.within("LOP2_PROFILE"));
        Attempt::Done
    })
}

/// Saves the profile of a program that an error is stopping.
fn after_error(error: &Error) {
    rescue(&format!("An error stopped the program: {error}"), true);
}

fn rescue_at_exit() {
    rescue("The program exited without op_exit.", true);
}

/// Collective. Writes the profile, if one is being recorded.
pub fn write_profile(Library { views, extensions, runtime, .. }: &mut Library) -> Result<()> {
    if let Some(profiler) = runtime.profiler.take() {
        views.absorb_all_tables(&mut runtime.store)?;
        extensions.get::<KernelTable>().publish(&runtime.context.events);
        for notice in profiler.finish(&runtime.store)? {
            console::notice(notice);
        }
    }
    Ok(())
}

/// Collective.
fn finish_profile() {
    let result = if_free(|library| caught(|| write_profile(library)));
    if let Some(Err(error)) = result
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
    // It is late for this, but the exiting thread may never have met the library.
    background::finish();
    let status = status as u8;
    if !ranks::uses_mpi() {
        // A thread other than the main one may have called `exit`.
        return rescue_at_exit();
    }
    let is_running = if_free(|_| ()).is_some();
    if is_inside() || is_running && signals::is_in_a_handler() {
        // MPI may have been interrupted. The launcher ends a job of which one process exits without it.
        ranks::abandon();
        return rescue_at_exit();
    }
    if status == 0 {
        wind_up("the program's exit");
    } else {
        match ranks::others_follow() {
            Some(true) => {}
            Some(false) => {
                let message = format!("the program has exited with status {status}, while other ranks go on");
                ranks::stop(&Error::new(message).with_status(status));
            }
            // `MPI_Finalize` might wait for ever.
            None => ranks::abandon(),
        }
    }
    rescue_at_exit();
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
            if threads::own_id() as u32 != std::process::id() {
                if_free(|library| library.runtime.context.open_device.as_ref().map(OpenDevice::stop_compiling));
                return;
            }
            if !ranks::is_stopping() {
                match if_free(|library| library.runtime.store.comm().size()) {
                    Some(1) => finish_profile(),
                    Some(_) => {}
                    None => rescue_at_exit(),
                }
            }
            background::finish();
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    _ = GUARD.try_with(|_| ());
}
