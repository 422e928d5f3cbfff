//! The job that this process belongs to, and stopping it.

#[cfg_attr(feature = "mpi", path = "with_mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod job;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::base::{Error, Rank, Result};
use crate::comm::{Comm, ThreadComm};
pub use job::leave;

/// Kept apart from the library, since kernels may print and programs print after `op_exit`.
static RANK: AtomicU32 = AtomicU32::new(0);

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
    let comm = match job {
        Job::Alone => Box::new(ThreadComm::alone()),
        Job::World => job::join(None)?,
        Job::Part { global, local } => job::join(Some([global, local]))?,
    };
    RANK.store(comm.rank().0, Relaxed);
    Ok(comm)
}

/// This process's rank.
pub fn rank() -> Rank {
    Rank(RANK.load(Relaxed))
}

/// Prints one message for the whole job, and ends every rank with the error's status.
pub fn stop(error: &Error) -> ! {
    static STOPPING: AtomicBool = AtomicBool::new(false);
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
    job::stop(error);
    // SAFETY: the call has no preconditions. Rust's own `exit` refuses to run inside an exit handler.
    unsafe { libc::exit(error.status().into()) }
}
