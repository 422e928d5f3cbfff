//! Tells a wait that can never end from one for a slow rank. No verdict rests on how long a rank has taken.
//!
//! A wait cannot end if the peer has sent something else, is ending MPI, or is in a collective call of the program's own
//! that this rank has yet to enter; or if ranks wait for one another in a cycle. Cycles are found by chasing edges: a rank
//! that waits makes a label, takes over any higher one from its peer, and watches for its own to come back.

use std::time::{Duration, Instant};

use super::control::{Control, Label, Note, Reporter, SETTLING};
use super::traffic::{Posting, Side, Traffic};
use crate::base::{Error, Rank, Result};
use crate::comm::history::{History, OUT_OF_STEP, explain};

/// A shorter wait for one message asks no questions.
const ASK_AFTER: Duration = Duration::from_millis(500);
/// How long the rank that reports a deadlock waits to hear what the others were doing.
const HISTORY_TIMEOUT: Duration = Duration::from_secs(3);

/// What an error says of a rank that [`Control::finds_in_own_collective`].
pub const IN_OWN_COLLECTIVE: &str =
    "is in a collective MPI call of the program's own, such as MPI_Barrier or MPI_Allreduce";

/// The one message that a waiting rank asks about.
struct Awaited {
    peer: Rank,
    posting: Posting,
    since: Instant,
    label: Label,
    /// When the peer said that it is leaving.
    left: Option<Instant>,
}

/// Why a wait for this rank cannot end.
enum Cause {
    StrayMessage(Rank),
    Cycle(Rank),
    OwnCollective(Rank),
    Left(Rank),
}

#[derive(Default)]
pub struct Stall {
    awaited: Option<Awaited>,
}

impl Stall {
    /// Answers other ranks, and asks about the first message that is `pending`. It fails if that can never come, or if
    /// another rank is stopping the job.
    pub fn inquire(
        &mut self,
        control: &mut Control,
        traffic: &Traffic,
        pending: &[(Rank, Posting)],
        history: &dyn Fn() -> History,
    ) -> Result<()> {
        let Some(&(peer, posting)) = pending.first() else { return Ok(()) };
        let awaited = match &mut self.awaited {
            Some(awaited) if (awaited.peer, awaited.posting) == (peer, posting) => awaited,
            other => {
                other.insert(Awaited { peer, posting, since: Instant::now(), label: control.new_label(), left: None })
            }
        };
        let cause = awaited.cause(control, traffic, pending, history);
        if control.reporter() == Reporter::Another {
            return Err(Error::new("another rank has stopped the job"));
        }
        cause.map_or(Ok(()), |cause| Err(describe(cause, control, history())))
    }
}

impl Awaited {
    fn cause(
        &mut self,
        control: &mut Control,
        traffic: &Traffic,
        pending: &[(Rank, Posting)],
        history: &dyn Fn() -> History,
    ) -> Option<Cause> {
        while let Some((from, note)) = control.receive(history) {
            match note {
                Note::Question(theirs) if traffic.has_stray(from, theirs.channel) => {
                    return Some(Cause::StrayMessage(from));
                }
                Note::Question(theirs) => control.answer(from, theirs, traffic.owes(from, theirs)),
                Note::Answer(posting, Some(label)) if (from, posting) == (self.peer, self.posting) => {
                    if label == self.label {
                        return Some(Cause::Cycle(from));
                    }
                    control.adopt_label(label);
                }
                Note::Leaving(posting) if (from, posting) == (self.peer, self.posting) => {
                    self.left.get_or_insert_with(Instant::now);
                }
                _ => {}
            }
        }
        if self.since.elapsed() < ASK_AFTER {
            return None;
        }
        let mut receives = pending.iter().filter(|(_, posting)| posting.side == Side::Receive);
        if let Some((peer, _)) = receives.find(|(peer, posting)| traffic.has_stray(*peer, posting.channel)) {
            return Some(Cause::StrayMessage(*peer));
        }
        if self.left.is_some_and(|left| left.elapsed() > SETTLING) {
            return Some(Cause::Left(self.peer));
        }
        control.ask(self.peer, self.posting);
        control.finds_in_own_collective(self.peer, self.since).then_some(Cause::OwnCollective(self.peer))
    }
}

fn describe(cause: Cause, control: &mut Control, mine: History) -> Error {
    let me = control.rank();
    let while_peer = |Rank(peer), doing: &str| {
        Error::new(format!("{OUT_OF_STEP}: rank {} waits in {}, while rank {peer} {doing}", me.0, mine.latest()))
    };
    let (peer, doing) = match cause {
        Cause::OwnCollective(peer) => return while_peer(peer, IN_OWN_COLLECTIVE),
        Cause::Left(peer) => return while_peer(peer, "is ending MPI"),
        Cause::StrayMessage(peer) => (peer, "has sent it something else"),
        Cause::Cycle(peer) => (peer, "waits too"),
    };
    let mut histories = control.claim_the_report(&mine, HISTORY_TIMEOUT);
    if !histories.iter().any(|(rank, _)| *rank == peer) {
        return while_peer(peer, doing);
    }
    histories.push((me, mine));
    histories.sort_by_key(|(rank, _)| *rank);
    Error::new(explain(&histories))
}
