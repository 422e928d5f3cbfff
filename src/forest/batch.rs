//! Several tables' rows in one message for each neighbour.

use std::ops::Range;

use super::{Forest, Links};
use crate::base::Rank;
use crate::comm::{MessageBuffer, fingerprint};
use crate::mesh::layout;

/// Segments start on a multiple of this, so that a device can move them in whole words.
const SEGMENT_ALIGNMENT: usize = 8;

/// One table's rows for one neighbour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The table's position in the batch.
    pub table: usize,
    /// The neighbour's position in that table's links.
    pub link: usize,
    /// Where the rows are in the buffer.
    pub bytes: Range<usize>,
}

/// The arrangement of a batch of tables in the outgoing and the incoming buffer.
#[derive(Debug, Default)]
pub struct Batch {
    /// Where root rows go.
    pub outgoing: Vec<Segment>,
    /// Where leaf rows come from.
    pub incoming: Vec<Segment>,
}

impl Batch {
    /// Arranges tables, each given by its forest and the size of its rows, and makes the buffers ready for them.
    pub fn arrange(tables: &[(&Forest, usize)], outgoing: &mut MessageBuffer, incoming: &mut MessageBuffer) -> Self {
        Self {
            outgoing: arrange(tables.iter().map(|(forest, width)| (&forest.roots, *width)), outgoing),
            incoming: arrange(tables.iter().map(|(forest, width)| (&forest.leaves, *width)), incoming),
        }
    }
}

fn arrange<'a>(tables: impl Iterator<Item = (&'a Links, usize)>, buffer: &mut MessageBuffer) -> Vec<Segment> {
    let mut pieces: Vec<(Rank, usize, usize, usize)> = Vec::new();
    for (table, (links, width)) in tables.enumerate() {
        let sized = links
            .iter()
            .enumerate()
            .map(|(link, (rank, rows))| (*rank, table, link, layout::extent(rows.len(), width)));
        pieces.extend(sized);
    }
    pieces.sort_unstable();
    buffer.messages.clear();
    buffer.labels.clear();
    let mut end = 0usize;
    let place = |(rank, table, link, len)| {
        let start = end.next_multiple_of(SEGMENT_ALIGNMENT);
        end = start + len;
        match buffer.messages.last_mut() {
            Some((last, message)) if *last == rank => message.end = end,
            _ => {
                buffer.messages.push((rank, start..end));
                buffer.labels.push(0);
            }
        }
        if let Some(label) = buffer.labels.last_mut() {
            *label = fingerprint((*label, len));
        }
        Segment { table, link, bytes: start..end }
    };
    let segments = pieces.into_iter().map(place).collect();
    buffer.bytes.resize(end, 0);
    segments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Local;

    #[test]
    fn each_neighbour_gets_one_message() {
        let forest = |links: &[(u32, usize)]| Forest {
            roots: links.iter().map(|&(rank, rows)| (Rank(rank), vec![Local(0); rows])).collect(),
            leaves: Vec::new(),
        };
        let cells = forest(&[(1, 3), (4, 1)]);
        let nodes = forest(&[(4, 2)]);
        let mut outgoing = MessageBuffer::default();
        let mut incoming = MessageBuffer::default();
        let batch = Batch::arrange(&[(&cells, 4), (&nodes, 16)], &mut outgoing, &mut incoming);
        assert_eq!(outgoing.messages, [(Rank(1), 0..12), (Rank(4), 16..56)]);
        assert_eq!(batch.outgoing[2], Segment { table: 1, link: 0, bytes: 24..56 });
    }
}
