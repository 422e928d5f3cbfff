//! Several short messages to one rank, sent as one.
//!
//! The sender alone decides on an *aggregate*. It has the label of its first message, so the receiver takes it for
//! that one, and keeps the others until it expects them. Ranks therefore need not agree on what is aggregated.

use std::collections::VecDeque;

use bytemuck::{bytes_of, pod_read_unaligned};
use rustc_hash::FxHashMap;

use super::MessageBuffer;
use crate::base::Rank;

/// No aggregate is longer. A longer message takes more time to copy than to start, so sharing would save it little.
pub const AGGREGATE_BYTES: usize = 32 << 10;

/// The label and the length of a message that follows another.
type Header = [u64; 2];

/// The most that a message of `len` bytes adds to an aggregate.
pub fn aggregated_len(len: usize) -> usize {
    size_of::<Header>() + len
}

/// Leaves one message for each rank, of those that the buffer has for it, in their order.
pub fn aggregate(outgoing: &mut MessageBuffer) {
    if outgoing.messages.is_sorted_by(|(rank, _), (next, _)| rank < next) {
        return;
    }
    let mut parts: Vec<_> = outgoing.labelled().collect();
    parts.sort_by_key(|&(rank, ..)| rank);
    let packed = std::mem::take(&mut outgoing.bytes);
    outgoing.clear();
    for to_one_rank in parts.chunk_by(|(rank, ..), (other, ..)| rank == other) {
        let (rank, label, first) = &to_one_rank[0];
        let start = outgoing.bytes.len();
        outgoing.bytes.extend_from_slice(&packed[first.clone()]);
        for (_, label, part) in &to_one_rank[1..] {
            let header: Header = [*label, part.len() as u64];
            outgoing.bytes.extend_from_slice(bytes_of(&header));
            outgoing.bytes.extend_from_slice(&packed[part.clone()]);
        }
        outgoing.messages.push((*rank, start..outgoing.bytes.len()));
        outgoing.labels.push(*label);
    }
}

/// The messages that have come in aggregates, before they were expected. Each has its label.
#[derive(Default)]
pub struct Backlog(FxHashMap<Rank, VecDeque<(u64, Vec<u8>)>>);

impl Backlog {
    /// Keeps what has followed the messages that `incoming` has received.
    pub fn keep(&mut self, incoming: &MessageBuffer) {
        for (rank, surplus) in &incoming.surplus {
            let mut rest = &incoming.bytes[surplus.clone()];
            while let Some(header) = rest.split_off(..size_of::<Header>()) {
                let [label, len]: Header = pod_read_unaligned(header);
                let message = rest.split_off(..len as usize).unwrap_or_default();
                self.0.entry(*rank).or_default().push_back((label, message.to_vec()));
            }
        }
    }

    /// Fills in the messages that are here already, and strikes them off those that `incoming` waits for.
    ///
    /// One with another label stays. The ranks are then out of step, as the wait for the right one finds.
    pub fn deliver(&mut self, incoming: &mut MessageBuffer) {
        if self.0.is_empty() {
            return;
        }
        let expected: Vec<_> = incoming.labelled().collect();
        for (at, (rank, label, part)) in expected.into_iter().enumerate().rev() {
            if let Some(kept) = self.0.get_mut(&rank)
                && let Some((_, message)) = kept.front().filter(|it| it.0 == label && it.1.len() == part.len())
            {
                incoming.bytes[part].copy_from_slice(message);
                incoming.messages.remove(at);
                incoming.labels.remove(at);
                kept.pop_front();
            }
        }
    }
}
