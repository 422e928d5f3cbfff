//! Starting and ending MPI, and ending a job on an error so that it prints one message and leaves no rank waiting.

use std::ffi::{CStr, c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use mpi_sys as mpi;

use super::control::{Control, Ending, LATENCY, SharedControl, Turn, lock, poll_for};
use super::deadlock::IN_OWN_COLLECTIVE;
use super::{MPI_Comm, MpiComm, position};
use crate::base::{Rank, Result, ensure};
use crate::comm::in_step::{History, OUT_OF_STEP};
use crate::sys::fork::Process;
use crate::sys::signals::SignalsBlocked;

/// How long a failing rank waits for the others to fail too.
const GRACE: Duration = Duration::from_secs(2);
/// How long it leaves another rank to report, and to abort the job.
const HOLD_BACK: Duration = Duration::from_secs(15);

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

/// Who reports an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every rank has failed, and this one speaks for all.
    Everywhere,
    /// Some have, and this one speaks for them.
    Here(Rank),
    /// Another rank speaks.
    Elsewhere,
}

/// MPI, from the first `op_init` until it ends.
pub struct Session {
    started_by_us: bool,
    /// Whether the program is in `MPI_Finalize`, which must not be called again.
    is_finalizing: bool,
    /// For jobs on all of `MPI_COMM_WORLD`. It outlasts `op_exit`, since a rank may yet fail or exit alone.
    whole: Option<SharedControl>,
    /// For a running job on another communicator.
    part: Option<SharedControl>,
}

impl Session {
    /// Starts MPI, unless the program has.
    pub fn start() -> Result<Self> {
        ensure!(!is_finalized(), "MPI has already been finalised, and cannot start again");
        MEMBER.get_or_init(Process::current);
        let _for_mpis_threads = SignalsBlocked::new();
        let mut running = 0;
        // SAFETY: MPI may be asked at any time, and started once; it accepts null for the command line.
        unsafe {
            mpi::MPI_Initialized(&mut running);
            if running == 0 {
                mpi::MPI_Init_thread(null_mut(), null_mut(), mpi::RSMPI_THREAD_FUNNELED, &mut 0);
            }
        }
        Ok(Self { started_by_us: running == 0, is_finalizing: false, whole: None, part: None })
    }

    /// Whether the program has left MPI to the library.
    pub fn is_ours(&self) -> bool {
        self.started_by_us
    }

    /// Notes that the program has called `MPI_Finalize`.
    pub fn begin_finalizing(&mut self) {
        self.is_finalizing = true;
    }

    /// Collective. Makes the ranks of `parent` our job.
    ///
    /// # Safety
    /// MPI is running, and `parent` is a communicator that this process belongs to.
    pub unsafe fn join(&mut self, parent: MPI_Comm) -> MpiComm {
        let mut relation = 0;
        // SAFETY: the caller vouches for `parent`.
        unsafe {
            mpi::MPI_Comm_compare(parent, world(), &mut relation);
            let is_whole = relation == mpi::RSMPI_IDENT || relation == mpi::RSMPI_CONGRUENT;
            let (slot, ranks) = if is_whole { (&mut self.whole, world()) } else { (&mut self.part, parent) };
            let control = slot.get_or_insert_with(|| Arc::new(Mutex::new(Control::new(ranks))));
            MpiComm::new(parent, Arc::clone(control))
        }
    }

    /// Collective. Ends the job that the ranks are leaving together.
    pub fn leave(&mut self) {
        if let Some(part) = self.part.take() {
            lock(&part).close();
        }
    }

    /// Collective. Waits until all ranks are about to end MPI. It fails if one is in a collective call instead. This rank
    /// is `doing` something like "has called MPI_Finalize".
    pub fn wait_for_all(&mut self, doing: &str) -> Result<()> {
        for slot in [&mut self.part, &mut self.whole] {
            let Some(shared) = slot.clone() else { continue };
            let mut control = lock(&shared);
            let me = control.rank().0;
            // If any rank is leaving while another is in such a call, then so is some rank with its successor.
            let next = (me + 1) % control.size() as u32;
            let start = Instant::now();
            let mut is_stuck = false;
            poll_for(Duration::MAX, || {
                control.turn_questions_away();
                if control.vote(false).is_some() {
                    return true;
                }
                is_stuck = start.elapsed() > LATENCY && control.finds_in_own_collective(Rank(next), start);
                is_stuck || control.turn() == Turn::Listener
            });
            ensure!(control.turn() != Turn::Listener, "another rank has stopped the job");
            ensure!(!is_stuck, "{OUT_OF_STEP}: rank {me} {doing}, while rank {next} {IN_OWN_COLLECTIVE}");
            control.close();
            *slot = None;
        }
        Ok(())
    }

    /// Whether all ranks are about to end MPI too, or get there within a short time. `None` if it cannot ask.
    pub fn others_follow(&self) -> Option<bool> {
        self.control().map(|control| ending(&mut lock(control), false).is_some())
    }

    /// Collective. Ends MPI, after [`Self::wait_for_all`].
    pub fn end(self) {
        if !is_finalized() {
            // SAFETY: MPI was started, and has not ended.
            unsafe { mpi::MPI_Finalize() };
        }
    }

    fn control(&self) -> Option<&SharedControl> {
        self.part.as_ref().or(self.whole.as_ref()).filter(|_| !is_finalized())
    }

    /// Whether this rank can tell the others of an error.
    pub fn reaches_ranks(&self) -> bool {
        self.control().is_some()
    }

    /// Stops the job after an error on this rank. Every failing rank runs `report` before the job goes down. If this
    /// returns, MPI has ended, and the caller exits.
    pub fn stop(self, status: u8, report: impl Fn(Verdict)) {
        let Some(shared) = self.control().cloned() else { return report(Verdict::Everywhere) };
        let mut control = lock(&shared);
        let me = control.rank();
        if let Some(Ending { first_failure, all_have_failed }) = ending(&mut control, true) {
            // If no rank has voted as failed, this one has failed since it voted.
            report(match first_failure.unwrap_or(me) == me {
                true if all_have_failed => Verdict::Everywhere,
                true => Verdict::Here(me),
                false => Verdict::Elsewhere,
            });
            // Nobody may take the job down before the message is out.
            control.close();
            // SAFETY: MPI is running.
            if !self.is_finalizing && control.size() == unsafe { position(world()) }.1 as usize {
                return self.end();
            }
        } else {
            control.claim_the_report(&History::default(), LATENCY);
            if control.turn() == Turn::Listener {
                report(Verdict::Elsewhere);
                // The speaker's abort normally ends this. Until then, this rank's answer to it may need MPI's help.
                poll_for(HOLD_BACK, || {
                    control.receive(&History::default);
                    false
                });
            }
            report(Verdict::Here(me));
        }
        // SAFETY: MPI is running.
        unsafe { mpi::MPI_Abort(world(), c_int::from(status)) };
    }
}

/// How the job ends, if all ranks fail or leave within the time of grace, and none has claimed the report.
fn ending(control: &mut Control, has_failed: bool) -> Option<Ending> {
    let mut ending = None;
    poll_for(if control.has_voted() { Duration::ZERO } else { GRACE }, || {
        while control.receive(&History::default).is_some() {}
        if control.turn() == Turn::Undecided {
            ending = control.vote(has_failed);
        }
        ending.is_some() || control.turn() != Turn::Undecided
    });
    ending
}
