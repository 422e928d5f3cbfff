//! The messages of ranks that wait long, fail or leave. A run that goes well sends none of them until it ends.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, zeroed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mpi::ffi;
use mpi::point_to_point::MatchedReceiveVec;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::handles::{Duplicate, have_completed};
use super::own_collectives::Observer;
use super::traffic::Posting;
use crate::base::Rank;
use crate::comm::history::History;

/// Higher tags are an [`Observer`]'s.
const NOTE_TAG: c_int = 0;
/// No message takes this long between ranks that are both calling MPI.
pub const LATENCY: Duration = Duration::from_millis(500);
/// What a peer has sent before some sign of life has arrived by this time after it.
pub const SETTLING: Duration = Duration::from_secs(2);
/// Ranks that fail together claim the report in turn, within this time, lest each write to all.
const STAGGER: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// A counter, and the rank that has made it.
pub type Label = (u64, u32);

#[derive(Serialize, Deserialize)]
pub enum Note {
    /// The sender waits for the other side of this.
    Question(Posting),
    /// The sender's label, if it is waiting itself and has yet to post that.
    Answer(Posting, Option<Label>),
    /// The other answer: the sender is about to end MPI.
    Leaving(Posting),
    /// The sender means to report an error, and stop the job.
    Claim,
    /// The answer to that.
    History(History),
}

/// Which rank reports an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reporter {
    Undecided,
    ThisRank,
    Another,
}

/// Asks a peer whether it is in the next of the program's own collective calls.
struct Probe {
    tag: c_int,
    request: [ffi::MPI_Request; 1],
    /// When it was seen to have been received.
    answered: Option<Instant>,
}

/// The count that each rank joins once, when it fails or leaves.
struct Vote {
    request: [ffi::MPI_Request; 1],
    /// This rank's and the least of all: the rank if it has failed, and 0 if it has not.
    ballots: Box<[[i32; 2]; 2]>,
}

/// How a job has ended, on all its ranks.
#[derive(Clone, Copy)]
pub struct Ending {
    pub first_failure: Option<Rank>,
    pub all_have_failed: bool,
}

/// One rank's end of the control messages. MPI must be running for all that it does.
pub struct Control {
    /// Only [`Control::close`] frees it, since the observer uses it until then.
    comm: ManuallyDrop<Duplicate>,
    rank: Rank,
    size: usize,
    observer: Arc<Observer>,
    /// Sends are synchronous, so that [`Control::close`] can tell when all have been received.
    outbox: Vec<([ffi::MPI_Request; 1], Vec<u8>)>,
    /// The peers that have yet to answer a question. They get no second one meanwhile.
    asked: FxHashSet<Rank>,
    probes: FxHashMap<Rank, Probe>,
    label: Label,
    reporter: Reporter,
    vote: Option<Vote>,
}

// SAFETY: MPI's handles are plain data, which it accepts from any thread.
unsafe impl Send for Control {}

/// A job's control, which outlives its communicator.
pub type SharedControl = Arc<Mutex<Control>>;

pub fn lock(control: &SharedControl) -> MutexGuard<'_, Control> {
    control.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Control {
    /// Collective.
    pub fn new(parent: &SimpleCommunicator) -> Self {
        let comm = Duplicate::of(parent);
        Self {
            rank: Rank(comm.rank() as u32),
            size: comm.size() as usize,
            observer: Observer::start(parent.as_raw(), comm.as_raw()),
            comm: ManuallyDrop::new(comm),
            outbox: Vec::new(),
            asked: FxHashSet::default(),
            probes: FxHashMap::default(),
            label: (0, 0),
            reporter: Reporter::Undecided,
            vote: None,
        }
    }

    pub fn rank(&self) -> Rank {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn reporter(&self) -> Reporter {
        self.reporter
    }

    /// # Safety
    /// The bytes stay where they are until the request has completed.
    unsafe fn start_sending(&self, to: Rank, tag: c_int, bytes: &[u8]) -> [ffi::MPI_Request; 1] {
        // SAFETY: the communicator is ours, and the caller vouches for the bytes.
        unsafe {
            let mut request = zeroed();
            let comm = self.comm.as_raw();
            ffi::MPI_Issend(bytes.pointer(), bytes.count(), ffi::RSMPI_UINT8_T, to.0 as c_int, tag, comm, &mut request);
            [request]
        }
    }

    fn send(&mut self, to: Rank, note: &Note) {
        let bytes = serde_json::to_vec(note).unwrap_or_default();
        // SAFETY: the outbox keeps the bytes.
        let request = unsafe { self.start_sending(to, NOTE_TAG, &bytes) };
        self.outbox.push((request, bytes));
    }

    /// The next note. A claim is answered here, with this rank's `history`.
    pub fn receive(&mut self, history: &dyn Fn() -> History) -> Option<(Rank, Note)> {
        let Some(arrived) = self.comm.any_process().immediate_matched_probe_with_tag(NOTE_TAG) else {
            self.outbox.retain_mut(|(request, _)| !have_completed(request));
            return None;
        };
        let (bytes, status) = arrived.matched_receive_vec();
        let from = Rank(status.source_rank() as u32);
        let note = serde_json::from_slice(&bytes).ok()?;
        match note {
            Note::Claim if self.reporter != Reporter::ThisRank || from < self.rank => {
                self.reporter = Reporter::Another;
                self.send(from, &Note::History(history()));
            }
            Note::Answer(..) | Note::Leaving(_) => _ = self.asked.remove(&from),
            _ => {}
        }
        Some((from, note))
    }

    /// Asks `peer` why it has not met `posting`. It answers when it has a long wait of its own.
    pub fn ask(&mut self, peer: Rank, posting: Posting) {
        if self.asked.insert(peer) {
            self.send(peer, &Note::Question(posting));
        }
    }

    pub fn answer(&mut self, peer: Rank, posting: Posting, is_owed: bool) {
        self.send(peer, &Note::Answer(posting, is_owed.then_some(self.label)));
    }

    /// Tells the ranks that wait for this one that it will send nothing more.
    pub fn answer_as_leaving(&mut self) {
        while let Some((from, note)) = self.receive(&History::default) {
            if let Note::Question(posting) = note {
                self.send(from, &Note::Leaving(posting));
            }
        }
    }

    /// Gives this rank a label that is above all that it has seen.
    pub fn new_label(&mut self) -> Label {
        self.label = (self.label.0 + 1, self.rank.0);
        self.label
    }

    pub fn adopt_label(&mut self, label: Label) {
        self.label = self.label.max(label);
    }

    /// Whether `peer` has entered a collective call of the program's own that this rank has yet to. It says so only when
    /// anything that `peer` sent before, and that this rank has awaited `since` then, must have arrived.
    pub fn finds_in_own_collective(&mut self, peer: Rank, since: Instant) -> bool {
        let tag = self.observer.next_tag();
        if let Some(probe) = self.probes.get_mut(&peer) {
            if !have_completed(&mut probe.request) {
                return false;
            }
            if probe.tag == tag {
                return since.max(*probe.answered.get_or_insert_with(Instant::now)).elapsed() > SETTLING;
            }
        }
        // SAFETY: the message is empty.
        let request = unsafe { self.start_sending(peer, tag, &[]) };
        self.probes.insert(peer, Probe { tag, request, answered: None });
        false
    }

    /// Settles whether this rank reports its error: it does unless another has claimed that before, or a lower one does at
    /// the same time. Returns the histories of the ranks that answer within `timeout`, which are those that are waiting.
    pub fn claim_the_report(&mut self, mine: &History, timeout: Duration) -> Vec<(Rank, History)> {
        let history = || mine.clone();
        let delay = STAGGER.mul_f64(f64::from(self.rank.0) / self.size.max(1000) as f64);
        poll_for(delay, || {
            while self.receive(&history).is_some() {}
            self.reporter != Reporter::Undecided
        });
        if self.reporter != Reporter::Undecided {
            return Vec::new();
        }
        self.reporter = Reporter::ThisRank;
        let me = self.rank;
        for other in (0..self.size as u32).map(Rank).filter(|&other| other != me) {
            self.send(other, &Note::Claim);
        }
        let mut histories = Vec::new();
        poll_for(timeout, || {
            while let Some((from, note)) = self.receive(&history) {
                if let Note::History(theirs) = note {
                    histories.push((from, theirs));
                }
            }
            self.reporter == Reporter::Another || histories.len() + 1 == self.size
        });
        histories.retain(|(_, history)| !history.is_empty());
        histories
    }

    pub fn has_voted(&self) -> bool {
        self.vote.is_some()
    }

    /// Joins the vote, if this rank has not. Returns its result once all have.
    pub fn vote(&mut self, has_failed: bool) -> Option<Ending> {
        let vote = self.vote.get_or_insert_with(|| {
            let mine = if has_failed { [self.rank.0 as i32, 1] } else { [i32::MAX, 0] };
            let mut ballots = Box::new([mine, mine]);
            let [mine, least] = ballots.each_mut().map(|ballot| ballot.as_mut_ptr().cast());
            let comm = self.comm.as_raw();
            // SAFETY: the communicator is ours, and the vote keeps the buffers.
            unsafe {
                let mut request = zeroed();
                ffi::MPI_Iallreduce(mine, least, 2, ffi::RSMPI_INT32_T, ffi::RSMPI_MIN, comm, &mut request);
                Vote { request: [request], ballots }
            }
        });
        have_completed(&mut vote.request).then(|| {
            let [first, all] = vote.ballots[1];
            Ending { first_failure: (first != i32::MAX).then_some(Rank(first as u32)), all_have_failed: all == 1 }
        })
    }

    /// Collective. Receives all that is under way, as MPI demands before it ends, and frees the communicator.
    pub fn close(&mut self) {
        self.observer.stop();
        poll_for(Duration::MAX, || {
            self.discard_arrivals();
            self.outbox.retain_mut(|(request, _)| !have_completed(request));
            self.probes.retain(|_, probe| !have_completed(&mut probe.request));
            self.outbox.is_empty() && self.probes.is_empty()
        });
        let mut barrier = self.comm.immediate_barrier();
        while let Err(pending) = barrier.test() {
            barrier = pending;
            self.discard_arrivals();
            std::thread::sleep(POLL_INTERVAL);
        }
        // SAFETY: the communicator is not used again.
        unsafe { ManuallyDrop::drop(&mut self.comm) };
    }

    fn discard_arrivals(&self) {
        while let Some(arrived) = self.comm.any_process().immediate_matched_probe() {
            arrived.matched_receive_vec::<u8>();
        }
    }
}

/// Calls `is_done` until it holds, or `limit` has passed.
pub fn poll_for(limit: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        std::thread::sleep(POLL_INTERVAL);
    }
}
