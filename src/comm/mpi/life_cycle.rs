//! Starting and ending MPI, and ending a job on an error so that it prints one message and leaves no rank waiting.

use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mpi_sys as mpi;

use super::{MPI_Comm, MpiComm, have_completed, position};
use crate::base::{Rank, Result, ensure};
use crate::sys::fork::Process;

/// How long a failing rank waits for the others to fail too.
const GRACE: Duration = Duration::from_secs(2);
/// How many higher ranks a failing rank asks to keep quiet.
const HUSHED: c_int = 64;

/// The process that is the rank.
static MEMBER: OnceLock<Process> = OnceLock::new();

/// `MPI_COMM_WORLD`.
pub fn world() -> MPI_Comm {
    // SAFETY: a constant handle.
    unsafe { mpi::RSMPI_COMM_WORLD }
}

/// The communicator behind a Fortran handle.
///
/// # Safety
/// MPI is running.
pub unsafe fn from_fortran(handle: c_int) -> Result<MPI_Comm> {
    // SAFETY: the conversion only looks the handle up; all zeros is what Open MPI gives for an unknown one.
    unsafe {
        let comm = mpi::RSMPI_Comm_f2c(handle);
        let known = comm != mpi::RSMPI_COMM_NULL && comm != zeroed();
        ensure!(known, "{handle} is not the Fortran handle of a communicator");
        Ok(comm)
    }
}

/// Whether MPI has ended. For a process that is forked from a rank, it has.
pub fn is_finalized() -> bool {
    if MEMBER.get().is_some_and(|member| !member.is_current()) {
        return true;
    }
    let mut finalized = 0;
    // SAFETY: this may be asked at any time.
    unsafe { mpi::MPI_Finalized(&mut finalized) };
    finalized != 0
}

/// The first line of the MPI library's description of itself.
pub fn library_version() -> String {
    // SAFETY: this may be asked at any time, and the buffer has the size that MPI needs.
    unsafe {
        let mut text = vec![0; mpi::RSMPI_MAX_LIBRARY_VERSION_STRING as usize + 1];
        mpi::MPI_Get_library_version(text.as_mut_ptr(), &mut 0);
        let text = CStr::from_ptr(text.as_ptr()).to_string_lossy();
        text.split(['\n', ',']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

extern "C" fn finalize() {
    if !is_finalized() {
        // SAFETY: MPI was started, and has not ended.
        unsafe { mpi::MPI_Finalize() };
    }
}

/// Has `MPI_Finalize` call `handler` first, while messages can still be sent. MPI must be running.
pub fn before_finalize(handler: fn()) {
    unsafe extern "C" fn call(_: MPI_Comm, _: c_int, handler: *mut c_void, _: *mut c_void) -> c_int {
        // SAFETY: the attribute is the function that was given.
        unsafe { std::mem::transmute::<*mut c_void, fn()>(handler)() };
        0
    }
    unsafe extern "C" fn not_copied(
        _: MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        is_copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes an `int` to fill in.
        unsafe { is_copied.write(0) };
        0
    }
    let mut key = 0;
    // SAFETY: the standard has `MPI_Finalize` begin by deleting the attributes of `MPI_COMM_SELF`.
    unsafe {
        mpi::MPI_Comm_create_keyval(Some(not_copied), Some(call), &mut key, null_mut());
        mpi::MPI_Comm_set_attr(mpi::RSMPI_COMM_SELF, key, handler as *mut c_void);
    }
}

/// How far an error has spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every rank has failed, so the lowest speaks for all.
    Everywhere,
    /// Some have, and this one speaks for them.
    Here(Rank),
}

/// MPI, from `op_init` to `op_exit`.
pub struct Session {
    started_by_us: bool,
    /// Carries nothing but word of errors, which can come in the middle of any other exchange.
    errors: Option<MPI_Comm>,
}

// SAFETY: the handle is plain data, which MPI accepts from any thread.
unsafe impl Send for Session {}

impl Session {
    /// Starts MPI, unless the program has.
    pub fn start() -> Result<Self> {
        ensure!(!is_finalized(), "MPI has already been finalised, and cannot start again");
        MEMBER.get_or_init(Process::current);
        let mut running = 0;
        // SAFETY: MPI may be asked at any time, and started once; it accepts null for the command line.
        unsafe {
            mpi::MPI_Initialized(&mut running);
            if running == 0 {
                mpi::MPI_Init_thread(null_mut(), null_mut(), mpi::RSMPI_THREAD_FUNNELED, &mut 0);
            }
        }
        Ok(Self { started_by_us: running == 0, errors: None })
    }

    /// Collective. Makes the ranks of `parent` our job.
    ///
    /// # Safety
    /// `parent` is a communicator that this process belongs to.
    pub unsafe fn join(&mut self, parent: MPI_Comm) -> MpiComm {
        // SAFETY: MPI is running, and the caller vouches for `parent`.
        unsafe {
            mpi::MPI_Comm_dup(parent, self.errors.insert(zeroed()));
            MpiComm::duplicate(parent)
        }
    }

    /// Ends MPI. A program that started it may yet end it too, so then this waits until the process exits.
    pub fn end(self) {
        if let Some(mut errors) = self.errors.filter(|_| !is_finalized()) {
            // SAFETY: the communicator is ours, and MPI is running.
            unsafe { mpi::MPI_Comm_free(&mut errors) };
        }
        if self.started_by_us {
            finalize();
        } else {
            // SAFETY: the handler has no preconditions, since MPI has been started.
            unsafe { libc::atexit(finalize) };
        }
    }

    /// Stops the job after an error on this rank. `report` runs on one failing rank. If this returns, MPI has ended,
    /// and the caller exits.
    pub fn stop(self, status: u8, report: impl FnOnce(Verdict)) {
        let Some(errors) = self.errors.filter(|_| !is_finalized()) else { return report(Verdict::Everywhere) };
        // SAFETY: the communicators are valid and MPI is running. The messages are empty, so they need no buffers.
        unsafe {
            let (rank, size) = position(errors);
            let (mut hush, mut all_failed, byte) = ([zeroed()], [zeroed()], mpi::RSMPI_UINT8_T);
            mpi::MPI_Ibarrier(errors, &mut all_failed[0]);
            let unanimous = completes_within(&mut all_failed, GRACE);
            if unanimous {
                if rank == 0 {
                    report(Verdict::Everywhere);
                }
                // Nobody may take the job down before the message is out.
                mpi::MPI_Barrier(errors);
                if size == position(world()).1 {
                    return finalize();
                }
            } else {
                mpi::MPI_Irecv(null_mut(), 0, byte, mpi::RSMPI_ANY_SOURCE, 0, errors, &mut hush[0]);
                for higher in rank + 1..size.min(rank + 1 + HUSHED) {
                    mpi::MPI_Isend(null_mut(), 0, byte, higher, 0, errors, &mut zeroed());
                }
                if completes_within(&mut hush, GRACE / 4) {
                    // A lower rank is reporting, and its abort normally ends this sleep.
                    std::thread::sleep(5 * GRACE);
                }
                report(Verdict::Here(Rank(rank as u32)));
            }
            mpi::MPI_Abort(world(), c_int::from(status));
        }
    }
}

fn completes_within(requests: &mut [mpi::MPI_Request], limit: Duration) -> bool {
    let start = Instant::now();
    while start.elapsed() < limit {
        if have_completed(requests) {
            return true;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    false
}
