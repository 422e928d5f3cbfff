//! MPI's communicators and requests, in a process where MPI may end before the library does.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, zeroed};
use std::ops::Deref;
use std::sync::OnceLock;

use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::base::{Result, ensure};
use crate::sys::fork::Process;

/// The process that is the rank.
pub static MEMBER: OnceLock<Process> = OnceLock::new();

/// `MPI_COMM_WORLD`.
pub fn world() -> MPI_Comm {
    SimpleCommunicator::world().as_raw()
}

/// The communicator behind a Fortran handle.
///
/// # Safety
/// MPI is running.
pub unsafe fn from_fortran(handle: c_int) -> Result<MPI_Comm> {
    // SAFETY: the conversion only looks the handle up; all zeros is what Open MPI gives for an unknown one.
    unsafe {
        let comm = ffi::RSMPI_Comm_f2c(handle);
        let known = comm != ffi::RSMPI_COMM_NULL && comm != zeroed();
        ensure!(known, "{handle} is not the Fortran handle of a communicator");
        Ok(comm)
    }
}

/// Whether MPI has ended. For a process that is forked from a rank, it has.
pub fn is_finalized() -> bool {
    MEMBER.get().is_some_and(|member| !member.is_current()) || mpi::is_finalized()
}

/// A communicator of the program's, which is not ours to free.
///
/// # Safety
/// MPI is running, and this process belongs to `comm`.
pub unsafe fn borrow(comm: MPI_Comm) -> ManuallyDrop<SimpleCommunicator> {
    let predefined = [SimpleCommunicator::world(), SimpleCommunicator::self_comm()];
    let known = predefined.into_iter().find(|known| known.as_raw() == comm);
    // SAFETY: the caller vouches for `comm`, which is not predefined, and it is never dropped.
    ManuallyDrop::new(known.unwrap_or_else(|| unsafe { SimpleCommunicator::from_raw(comm) }))
}

/// Our own duplicate of a communicator, so that our messages never meet the program's. Its errors end the job.
pub struct Duplicate(ManuallyDrop<SimpleCommunicator>);

impl Duplicate {
    /// Collective.
    pub fn of(parent: &SimpleCommunicator) -> Self {
        let comm = parent.duplicate();
        // SAFETY: the communicator is live.
        unsafe { ffi::MPI_Comm_set_errhandler(comm.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        Self(ManuallyDrop::new(comm))
    }
}

impl Deref for Duplicate {
    type Target = SimpleCommunicator;

    fn deref(&self) -> &SimpleCommunicator {
        &self.0
    }
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        // A program may finalise MPI before `op_exit`.
        if !is_finalized() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}

/// Lets the requests advance, and returns whether all have completed.
pub fn have_completed(requests: &mut [ffi::MPI_Request]) -> bool {
    let mut done = 0;
    // SAFETY: the requests are live or null.
    unsafe { ffi::MPI_Testall(requests.len() as c_int, requests.as_mut_ptr(), &mut done, ffi::RSMPI_STATUSES_IGNORE) };
    done != 0
}
