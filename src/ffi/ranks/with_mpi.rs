//! The job, in a library built with MPI.

use std::ffi::c_int;
use std::sync::Mutex;

use super::super::boundary::lock;
use crate::base::{Error, Result};
use crate::comm::Comm;
use crate::comm::mpi::{self, MPI_Comm, Session, Verdict};
use crate::sys::console;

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
    let mut slot = lock(&SESSION);
    let session = slot.insert(Session::start()?);
    // SAFETY: MPI is running, the program says that it belongs to these communicators, and the library is locked.
    unsafe {
        (OP_MPI_GLOBAL, OP_MPI_WORLD) = match fortran_handles {
            Some([global, local]) => (mpi::from_fortran(global)?, mpi::from_fortran(local)?),
            None => (mpi::world(), mpi::world()),
        };
        Ok(Box::new(session.join(OP_MPI_WORLD)))
    }
}

/// Has `handler` run on every rank if the program ends MPI.
pub fn before_the_end(handler: fn()) {
    lock(&SESSION).iter().for_each(|_| mpi::before_finalize(handler));
}

/// Ends MPI, if this is an MPI job.
pub fn leave() {
    lock(&SESSION).take().into_iter().for_each(Session::end);
}

pub fn stop(error: &Error) {
    let Some(session) = lock(&SESSION).take() else { return super::report_alone(error) };
    session.stop(error.status(), |verdict| match verdict {
        Verdict::Everywhere => console::notice(error),
        Verdict::Here(rank) => console::notice(format_args!("rank {}: {error}", rank.0)),
    });
}
