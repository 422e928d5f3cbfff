//! Numbers the messages between two ranks, so that a rank which waits can tell what has become of one.
//!
//! A message's tag holds its number and its label. One that its receiver does not expect is therefore never received, and
//! MPI never sees a message that is too long for its buffer, which some implementations do not survive.

use std::ffi::c_int;
use std::mem::zeroed;

use mpi_sys as mpi;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{MPI_Comm, duplicate, world};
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

/// One side of a message.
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
    comms: [MPI_Comm; 2],
    /// How many labels the tags tell apart.
    labels: u64,
    /// By side.
    counts: FxHashMap<(Rank, Channel), [u64; 2]>,
}

impl Traffic {
    /// Collective.
    ///
    /// # Safety
    /// MPI is running, and `parent` is a communicator that this process belongs to.
    pub unsafe fn new(parent: MPI_Comm) -> Self {
        let mut bound: *const c_int = std::ptr::null();
        // SAFETY: the caller vouches for `parent`, and this attribute is the address of an `int`.
        unsafe {
            mpi::MPI_Comm_get_attr(world(), mpi::MPI_TAG_UB as c_int, (&raw mut bound).cast(), &mut 0);
            let bound = bound.as_ref().copied().unwrap_or(LEAST_TAG_BOUND);
            let comms = [duplicate(parent), duplicate(parent)];
            Self { comms, labels: (bound as u64 + 1) / NUMBERS, counts: FxHashMap::default() }
        }
    }

    pub fn comm(&self, channel: Channel) -> MPI_Comm {
        self.comms[channel as usize]
    }

    /// Counts a message of `len` bytes, and returns its tag.
    pub fn post(&mut self, peer: Rank, (channel, side): (Channel, Side), label: u64, len: c_int) -> (Posting, c_int) {
        let count = &mut self.counts.entry((peer, channel)).or_default()[side as usize];
        let number = std::mem::replace(count, *count + 1);
        let label = fingerprint((label, len)) % self.labels;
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
        let mut has_arrived = 0;
        // SAFETY: the communicator is ours, and a status is plain data.
        let oldest = unsafe {
            let mut status: mpi::MPI_Status = zeroed();
            mpi::MPI_Iprobe(peer.0 as c_int, mpi::RSMPI_ANY_TAG, self.comm(channel), &mut has_arrived, &mut status);
            status.MPI_TAG as u64
        };
        has_arrived != 0 && oldest % NUMBERS != self.count(peer, channel, Side::Receive) % NUMBERS
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        // SAFETY: the communicators are ours, and are not used again.
        self.comms.into_iter().for_each(|comm| unsafe { super::free(comm) });
    }
}
