//! Starting and ending MPI, and ending a job on an error so that it prints one message and leaves no rank waiting.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::topology::{CommunicatorRelation, SimpleCommunicator};
use mpi::traits::*;

use super::communicator::MpiComm;
use super::control::{Control, Ending, LATENCY, Reporter, SharedControl, lock, poll_for};
use super::deadlock::IN_OWN_COLLECTIVE;
use super::handles::{MEMBER, borrow, is_finalized};
use crate::base::{Rank, Result, ensure};
use crate::comm::history::{History, OUT_OF_STEP};
use crate::sys::fork::Process;
use crate::sys::signals::SignalsBlocked;

/// How long a failing rank waits for the others to fail too.
const GRACE: Duration = Duration::from_secs(2);
/// How long it leaves another rank to report, and to abort the job.
const HOLD_BACK: Duration = Duration::from_secs(15);

/// The first line of the MPI library's description of itself.
pub fn library_version() -> String {
    let text = mpi::environment::library_version().unwrap_or_default();
    text.split(['\n', ',', '\0']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Has `MPI_Finalize` call `handler` first, while messages can still be sent. Call it once, while MPI is running.
pub fn before_finalize(handler: fn()) {
    #[derive(Clone)]
    struct CallOnDrop(fn());
    impl CommAttribute for CallOnDrop {}
    impl Drop for CallOnDrop {
        fn drop(&mut self) {
            self.0();
        }
    }
    // The standard has `MPI_Finalize` begin by deleting the attributes of `MPI_COMM_SELF`.
    SimpleCommunicator::self_comm().set_attr(CallOnDrop(handler));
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
        // Dropping this would end MPI, which a rank that stops alone must not do.
        let universe = ManuallyDrop::new(mpi::initialize_with_threading(Threading::Funneled));
        Ok(Self { started_by_us: universe.is_some(), is_finalizing: false, whole: None, part: None })
    }

    /// Whether the program has left MPI to the library.
    pub fn is_ours(&self) -> bool {
        self.started_by_us
    }

    pub(crate) fn begin_finalizing(&mut self) {
        self.is_finalizing = true;
    }

    /// Collective. Makes the ranks of `parent` our job.
    ///
    /// # Safety
    /// MPI is running, and `parent` is a communicator that this process belongs to.
    pub unsafe fn join(&mut self, parent: mpi::ffi::MPI_Comm) -> MpiComm {
        // SAFETY: the caller vouches for `parent`.
        let parent = unsafe { borrow(parent) };
        let world = SimpleCommunicator::world();
        let (slot, ranks) = match parent.compare(&world) {
            CommunicatorRelation::Identical | CommunicatorRelation::Congruent => (&mut self.whole, &world),
            _ => (&mut self.part, &*parent),
        };
        let control = slot.get_or_insert_with(|| Arc::new(Mutex::new(Control::new(ranks))));
        MpiComm::new(&parent, Arc::clone(control))
    }

    /// Collective. Ends the job that the ranks are leaving together.
    pub(crate) fn leave(&mut self) {
        if let Some(part) = self.part.take() {
            lock(&part).close();
        }
    }

    /// Collective. Waits until all ranks are about to end MPI. It fails if one is in a collective call instead. This rank
    /// is `doing` something like "has called MPI_Finalize".
    pub(crate) fn wait_for_all(&mut self, doing: &str) -> Result<()> {
        for slot in [&mut self.part, &mut self.whole] {
            let Some(shared) = slot.clone() else { continue };
            let mut control = lock(&shared);
            let me = control.rank().0;
            // If any rank is leaving while another is in such a call, then so is some rank with its successor.
            let next = (me + 1) % control.size() as u32;
            let start = Instant::now();
            let mut is_stuck = false;
            poll_for(Duration::MAX, || {
                control.answer_as_leaving();
                if control.vote(false).is_some() {
                    return true;
                }
                is_stuck = start.elapsed() > LATENCY && control.finds_in_own_collective(Rank(next), start);
                is_stuck || control.reporter() == Reporter::Another
            });
            ensure!(control.reporter() != Reporter::Another, "another rank has stopped the job");
            ensure!(!is_stuck, "{OUT_OF_STEP}: rank {me} {doing}, while rank {next} {IN_OWN_COLLECTIVE}");
            control.close();
            *slot = None;
        }
        Ok(())
    }

    /// Whether all ranks are about to end MPI too, or get there within a short time. `None` if it cannot ask.
    pub(crate) fn others_follow(&self) -> Option<bool> {
        self.control().map(|control| ending(&mut lock(control), false).is_some())
    }

    /// Collective. Ends MPI, after [`Self::wait_for_all`].
    pub fn end(self) {
        if !is_finalized() {
            // SAFETY: MPI was started, and has not ended.
            unsafe { mpi::ffi::MPI_Finalize() };
        }
    }

    fn control(&self) -> Option<&SharedControl> {
        self.part.as_ref().or(self.whole.as_ref()).filter(|_| !is_finalized())
    }

    /// Whether this rank can tell the others of an error.
    pub(crate) fn reaches_ranks(&self) -> bool {
        self.control().is_some()
    }

    /// Stops the job after an error on this rank. Every failing rank runs `report` before the job goes down. If this
    /// returns, MPI has ended, and the caller exits.
    pub(crate) fn stop(self, status: u8, report: impl Fn(Verdict)) {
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
            if !self.is_finalizing && control.size() == SimpleCommunicator::world().size() as usize {
                return self.end();
            }
        } else {
            control.claim_the_report(&History::default(), LATENCY);
            if control.reporter() == Reporter::Another {
                report(Verdict::Elsewhere);
                // The reporter's abort normally ends this. Until then, this rank's answer to it may need MPI's help.
                poll_for(HOLD_BACK, || {
                    control.receive(&History::default);
                    false
                });
            }
            report(Verdict::Here(me));
        }
        SimpleCommunicator::world().abort(status.into());
    }
}

/// How the job ends, if all ranks fail or leave within the time of grace, and none has claimed the report.
fn ending(control: &mut Control, has_failed: bool) -> Option<Ending> {
    let mut ending = None;
    poll_for(if control.has_voted() { Duration::ZERO } else { GRACE }, || {
        while control.receive(&History::default).is_some() {}
        if control.reporter() == Reporter::Undecided {
            ending = control.vote(has_failed);
        }
        ending.is_some() || control.reporter() != Reporter::Undecided
    });
    ending
}
