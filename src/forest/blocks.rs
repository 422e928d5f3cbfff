//! A global numbering in which each rank has one contiguous block, in rank order.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Global, Local, Rank};
use crate::comm::Comm;
use crate::sys::huge;

/// Where each rank's block starts. This is the only way between global rows and ranks' own.
#[derive(Clone, Debug)]
pub struct Blocks {
    starts: Arc<[u64]>,
    mine: Range<u64>,
}

impl Blocks {
    /// Collective. The numbering in which this rank has `len` rows.
    pub fn new(comm: &dyn Comm, len: usize) -> Self {
        let lengths: Vec<u64> = bytemuck::pod_collect_to_vec(&comm.all_gather(&(len as u64).to_ne_bytes()));
        let ends = lengths.iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        let starts: Arc<[u64]> = std::iter::once(0).chain(ends).collect();
        Self { mine: starts[comm.rank().index()]..starts[comm.rank().index() + 1], starts }
    }

    /// The numbering of one rank's `len` rows, as if there were no others.
    pub fn alone(len: usize) -> Self {
        Self { starts: [0, len as u64].into(), mine: 0..len as u64 }
    }

    /// The rows on all ranks.
    pub fn total(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// A rank's block.
    pub fn of(&self, rank: Rank) -> Range<u64> {
        self.starts[rank.index()]..self.starts[rank.index() + 1]
    }

    /// This rank's block.
    pub fn mine(&self) -> Range<u64> {
        self.mine.clone()
    }

    /// The length of this rank's block.
    pub fn owned(&self) -> usize {
        (self.mine.end - self.mine.start) as usize
    }

    /// The global number of one of this rank's rows.
    pub fn global(&self, row: usize) -> Global {
        Global(self.mine.start + row as u64)
    }

    /// The global numbers of all of this rank's rows.
    pub fn globals(&self) -> Vec<Global> {
        huge::collect((0..self.owned()).map(|row| self.global(row)))
    }

    /// Where this rank has a row, if it does.
    pub fn local(&self, row: Global) -> Option<Local> {
        let place = row.0.wrapping_sub(self.mine.start);
        (place < self.owned() as u64).then_some(Local(place as u32))
    }

    /// The rank that has a row, and where.
    pub fn locate(&self, row: Global) -> (Rank, Local) {
        debug_assert!(row.0 < self.total());
        let rank = self.starts.partition_point(|&start| start <= row.0) - 1;
        (Rank(rank as u32), Local((row.0 - self.starts[rank]) as u32))
    }
}
