//! The layout of an exchange's messages: several tables' rows in one message for each neighbour.

use std::ops::Range;

use super::rows::RowLists;
use crate::base::{Local, Rank, Result};
use crate::comm::aggregates::AGGREGATE_BYTES;
use crate::comm::{MessageBuffer, fingerprint};
use crate::device::Device;
use crate::forest::{Forest, Links};
use crate::mesh::layout;

/// Segments start on a multiple of this, so that a device can move them in whole words.
const SEGMENT_ALIGNMENT: usize = 8;

/// One table's rows for one neighbour.
#[derive(Debug, PartialEq, Eq)]
pub struct Segment {
    /// The table's position in the exchange.
    pub table: usize,
    pub bytes: Range<usize>,
}

/// All that a rank sends in an exchange, or all that it receives.
pub struct Messages {
    messages: Vec<(Rank, Range<usize>)>,
    labels: Vec<u64>,
    /// The bytes that each has to itself, if it is shorter.
    room: usize,
    /// The size of their buffer.
    bytes: usize,
    pub segments: Vec<Segment>,
    pub rows: RowLists,
}

impl Messages {
    /// Each table is given by its links and the size of its rows.
    fn new<'a>(
        device: Option<&dyn Device>,
        tables: impl Iterator<Item = (&'a Links, usize)>,
        room: usize,
    ) -> Result<Self> {
        let mut pieces: Vec<(Rank, usize, &[Local], usize)> = Vec::new();
        for (table, (links, width)) in tables.enumerate() {
            pieces
                .extend(links.iter().map(|(rank, rows)| (*rank, table, &rows[..], layout::extent(rows.len(), width))));
        }
        pieces.sort_by_key(|&(rank, table, ..)| (rank, table));
        let lists: Vec<&[Local]> = pieces.iter().map(|&(_, _, rows, _)| rows).collect();
        let mut messages = Vec::new();
        let mut labels = Vec::new();
        let mut segments = Vec::new();
        let mut end = 0usize;
        for message in pieces.chunk_by(|(rank, ..), (other, ..)| rank == other) {
            let message_start = end.next_multiple_of(SEGMENT_ALIGNMENT);
            let mut label = 0u64;
            for &(_, table, _, len) in message {
                let start = end.next_multiple_of(SEGMENT_ALIGNMENT);
                end = start + len;
                label = fingerprint((label, len));
                segments.push(Segment { table, bytes: start..end });
            }
            messages.push((message[0].0, message_start..end));
            labels.push(label);
            end = end.max(message_start + room);
        }
        Ok(Self { messages, labels, room, bytes: end, segments, rows: RowLists::new(device, &lists)? })
    }

    /// Adds them to a buffer's messages, and returns where they start. It never shrinks, since growing would clear it.
    pub fn append_to(&self, buffer: &mut MessageBuffer) -> usize {
        let start = buffer.end().next_multiple_of(SEGMENT_ALIGNMENT);
        buffer.messages.extend(self.messages.iter().map(|(rank, part)| (*rank, start + part.start..start + part.end)));
        buffer.labels.extend(&self.labels);
        buffer.room = self.room;
        buffer.bytes.resize(buffer.bytes.len().max(start + self.bytes), 0);
        start
    }

    /// Where each lies in a buffer of their own.
    pub fn parts(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.messages.iter().map(|(_, part)| part.clone())
    }
}

/// Both sides of an exchange. It serves any dats with rows of the same sizes.
pub struct ExchangePlan {
    pub outgoing: Messages,
    pub incoming: Messages,
}

impl ExchangePlan {
    /// A plan for `device`, or without one for the host. Each table is given by its forest and the size of its rows.
    pub fn new(device: Option<&dyn Device>, tables: &[(&Forest, usize)]) -> Result<Self> {
        Ok(Self {
            outgoing: Messages::new(device, tables.iter().map(|(forest, width)| (&forest.roots, *width)), 0)?,
            incoming: Messages::new(
                device,
                tables.iter().map(|(forest, width)| (&forest.leaves, *width)),
                AGGREGATE_BYTES,
            )?,
        })
    }

    /// Whether this rank has no part in it.
    pub fn is_empty(&self) -> bool {
        self.outgoing.segments.is_empty() && self.incoming.segments.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_neighbour_gets_one_message() {
        let forest = |links: &[(u32, usize)]| Forest {
            roots: links.iter().map(|&(rank, rows)| (Rank(rank), vec![Local(0); rows])).collect(),
            leaves: Vec::new(),
        };
        let cells = forest(&[(1, 3), (4, 1)]);
        let nodes = forest(&[(4, 2)]);
        let plan = ExchangePlan::new(None, &[(&cells, 4), (&nodes, 16)]).unwrap();
        assert_eq!(plan.outgoing.messages, [(Rank(1), 0..12), (Rank(4), 16..56)]);
        assert_eq!(plan.outgoing.segments[2], Segment { table: 1, bytes: 24..56 });
    }
}
