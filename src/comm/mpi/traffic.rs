//! Numbers the messages between two ranks, so that a rank which waits can tell what has become of one.
//!
//! A message's tag holds its number and its label. One that its receiver does not expect is therefore never received, and
//! MPI never sees a message that is too long for its buffer, which some implementations do not survive.

use std::ffi::c_int;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::handles::{Duplicate, world};
use crate::base::Rank;
use crate::comm::fingerprint;

/// A tag holds a message's number modulo this.
const NUMBERS: u64 = 64;
/// The highest tag that MPI promises.
const LEAST_TAG_BOUND: c_int = 32767;

/// Two ranks post the messages of one channel in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Channel {
    /// Those that are waited for at once.
    Blocking,
    /// Those that travel while elements run.
    Overlapped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Send,
    Receive,
}

/// A send or a receive that has been posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posting {
    pub channel: Channel,
    pub side: Side,
    /// How many came before it, with the same peer, channel and side.
    number: u64,
}

/// The communicators of the channels, and how much has been posted on them.
pub struct Traffic {
    comms: [Duplicate; 2],
    /// How many labels the tags tell apart.
    labels: u64,
    /// By side.
    counts: FxHashMap<(Rank, Channel), [u64; 2]>,
}

impl Traffic {
    /// Collective.
    pub fn new(parent: &SimpleCommunicator) -> Self {
        let mut bound: *const c_int = std::ptr::null();
        // SAFETY: this attribute is the address of an `int`.
        let bound = unsafe {
            ffi::MPI_Comm_get_attr(world(), ffi::MPI_TAG_UB as c_int, (&raw mut bound).cast(), &mut 0);
            bound.as_ref().copied().unwrap_or(LEAST_TAG_BOUND)
        };
        let comms = [Duplicate::of(parent), Duplicate::of(parent)];
        Self { comms, labels: (bound as u64 + 1) / NUMBERS, counts: FxHashMap::default() }
    }

    pub fn comm(&self, channel: Channel) -> &SimpleCommunicator {
        &self.comms[channel as usize]
    }

    /// Counts a message, and returns its tag. Its `label` must tell how long it may be.
    pub fn post(&mut self, peer: Rank, channel: Channel, side: Side, label: u64) -> (Posting, c_int) {
        let count = &mut self.counts.entry((peer, channel)).or_default()[side as usize];
        let number = std::mem::replace(count, *count + 1);
        let label = fingerprint(label) % self.labels;
        (Posting { channel, side, number }, (label * NUMBERS + number % NUMBERS) as c_int)
    }

    fn count(&self, peer: Rank, channel: Channel, side: Side) -> u64 {
        self.counts.get(&(peer, channel)).map_or(0, |counts| counts[side as usize])
    }

    /// Whether this rank has yet to post the other side of what `peer` has posted.
    pub fn owes(&self, peer: Rank, theirs: Posting) -> bool {
        let mine = if theirs.side == Side::Send { Side::Receive } else { Side::Send };
        self.count(peer, theirs.channel, mine) <= theirs.number
    }

    /// Whether a message from `peer` lies unreceived, although its receive has been posted. MPI must be running.
    pub fn has_stray(&self, peer: Rank, channel: Channel) -> bool {
        let oldest = self.comm(channel).process_at_rank(peer.0 as c_int).immediate_probe();
        let next = self.count(peer, channel, Side::Receive);
        oldest.is_some_and(|oldest| oldest.tag() as u64 % NUMBERS != next % NUMBERS)
    }
}
