//! The job that this process belongs to, and stopping it.

#[cfg_attr(feature = "mpi", path = "with_mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod job;

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use crate::base::{Error, Rank, Result};
use crate::comm::{Comm, ThreadComm};
use crate::sys::fork::Process;
use crate::sys::{console, dry_run};

pub use job::{abandon, before_finalize, begin_finalizing, end, leave, others_follow, uses_mpi, wait_for_all};

/// How long a process that cannot reach rank 0 leaves it to report the same error.
const HOLD_BACK: Duration = Duration::from_secs(5);

/// Kept apart from the library, since kernels may print and programs print after `op_exit`.
static RANK: AtomicU32 = AtomicU32::new(0);
/// The process that the launcher has started, as opposed to any that is forked from it.
static LAUNCHED: OnceLock<Process> = OnceLock::new();
/// What is still to do once an error has been reported.
static AFTER_REPORT: OnceLock<fn(&Error)> = OnceLock::new();
static STOPPING: AtomicBool = AtomicBool::new(false);

/// Which ranks run the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// This process, without MPI.
    Alone,
    /// `MPI_COMM_WORLD`.
    World,
    /// The communicator `local`, as part of `global`; both are Fortran handles.
    Part { global: c_int, local: c_int },
}

/// Collective. Joins the job, and starts MPI if that needs it.
pub fn join(job: Job) -> Result<Box<dyn Comm>> {
    LAUNCHED.get_or_init(Process::current);
    let comm = match job {
        Job::Alone => Box::new(ThreadComm::alone()),
        Job::World => job::join(None)?,
        Job::Part { global, local } => job::join(Some([global, local]))?,
    };
    RANK.store(comm.rank().0, Relaxed);
    Ok(comm)
}

pub fn rank() -> Rank {
    Rank(RANK.load(Relaxed))
}

/// Whether an error is ending the process.
pub fn is_stopping() -> bool {
    STOPPING.load(Relaxed)
}

/// Prints an error without MPI's help, as before `op_init` and after `op_exit`. If a launcher has started several
/// processes, the later ones hold back: it ends them when the first one exits, and so the message comes once.
fn report_alone(error: &Error) {
    let launched_as =
        ["OMPI_COMM_WORLD_RANK", "PMI_RANK"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    if launched_as.is_some_and(|rank: u32| rank > 0) && LAUNCHED.get().is_none_or(|process| process.is_current()) {
        std::thread::sleep(HOLD_BACK);
    }
    console::notice(error);
    after_report(error);
}

/// Has `work` run when an error stops the program, after its message.
pub fn on_error(work: fn(&Error)) {
    AFTER_REPORT.get_or_init(|| work);
}

fn after_report(error: &Error) {
    if let Some(work) = AFTER_REPORT.get() {
        work(error);
    }
}

/// Prints one message for the whole job, and ends every rank with the error's status.
pub fn stop(error: &Error) -> ! {
    dry_run::exit_if_child();
    thread_local!(static STOPPING_HERE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if STOPPING_HERE.replace(true) {
        // An exit handler has called us and failed too. The first message stands.
        // SAFETY: the calls have no preconditions.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(error.status().into());
        }
    }
    while STOPPING.swap(true, Relaxed) {
        // Another thread is ending the process.
        std::thread::park();
    }
    if !job::stop(error, after_report) {
        report_alone(error);
    }
    // SAFETY: the call has no preconditions. Rust's own `exit` refuses to run inside an exit handler.
    unsafe { libc::exit(error.status().into()) }
}
