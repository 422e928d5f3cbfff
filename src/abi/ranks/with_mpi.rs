//! The job, in a library built with MPI.

use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use crate::base::{Error, Result};
use crate::comm::Comm;
use crate::comm::mpi::{self, MPI_Comm, Session, Verdict};
use crate::sys::console;

pub use crate::comm::mpi::before_finalize;

static SESSION: Mutex<Option<Session>> = Mutex::new(None);

/// The ranks that run OP2.
// SAFETY: a handle is a pointer or an integer.
#[unsafe(no_mangle)]
static mut OP_MPI_WORLD: MPI_Comm = unsafe { std::mem::zeroed() };

/// All ranks of a coupled job.
// SAFETY: a handle is a pointer or an integer.
#[unsafe(no_mangle)]
static mut OP_MPI_GLOBAL: MPI_Comm = unsafe { std::mem::zeroed() };

pub fn join(fortran_handles: Option<[c_int; 2]>) -> Result<Box<dyn Comm>> {
    let mut slot = SESSION.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = slot.take().filter(|_| !mpi::is_finalized());
    let session = slot.insert(earlier.map_or_else(Session::start, Ok)?);
    // SAFETY: MPI is running, the program says that it belongs to these communicators, and the library is locked.
    unsafe {
        (OP_MPI_GLOBAL, OP_MPI_WORLD) = match fortran_handles {
            Some([global, local]) => (mpi::from_fortran(global)?, mpi::from_fortran(local)?),
            None => (mpi::world(), mpi::world()),
        };
        Ok(Box::new(session.join(OP_MPI_WORLD)))
    }
}

/// Works on the session, if this process has one and MPI is running.
fn with_session<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    // A signal handler or a forked process may find the lock taken for good.
    SESSION.try_lock().ok()?.as_mut().filter(|_| !mpi::is_finalized()).map(work)
}

/// Whether this process is a rank of an MPI job that has not ended.
pub fn uses_mpi() -> bool {
    with_session(|_| ()).is_some()
}

/// Collective. Leaves the job, and ends MPI unless the program has started it.
pub fn leave() -> Result<()> {
    with_session(Session::leave);
    if with_session(|session| session.is_ours()) == Some(true) { end("has called op_exit") } else { Ok(()) }
}

/// Notes that the program has called `MPI_Finalize`. Returns whether that concerns the library.
pub fn begin_finalizing() -> bool {
    with_session(Session::begin_finalizing).is_some()
}

/// Collective. Waits until all ranks are about to end MPI. An error says that this one is `doing` so.
pub fn wait_for_all(doing: &str) -> Result<()> {
    with_session(|session| session.wait_for_all(doing)).unwrap_or(Ok(()))
}

/// Whether all ranks are about to end MPI, or soon get there. That is unknown once a coupled job has called `op_exit`.
pub fn others_follow() -> Option<bool> {
    with_session(|session| session.others_follow()).flatten()
}

/// Collective. [`wait_for_all`], and ends MPI.
pub fn end(doing: &str) -> Result<()> {
    wait_for_all(doing)?;
    if let Some(session) = take_session() {
        session.end();
    }
    Ok(())
}

/// Leaves MPI as it is, whatever happens later.
pub fn abandon() {
    take_session();
}

fn take_session() -> Option<Session> {
    SESSION.try_lock().ok()?.take()
}

/// Has one rank report an error for all. Returns false if the others cannot be reached.
pub fn stop(error: &Error, after_report: fn(&Error)) -> bool {
    let Some(session) = take_session().filter(Session::reaches_ranks) else { return false };
    session.stop(error.status(), |verdict| {
        match verdict {
            Verdict::Everywhere => console::notice(error),
            Verdict::Here(rank) => console::notice(format_args!("rank {}: {error}", rank.0)),
            Verdict::Elsewhere => {}
        }
        after_report(error);
    });
    true
}
