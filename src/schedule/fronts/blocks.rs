//! Cuts sets into blocks, and finds which blocks a map connects. All else is planned from blocks, and never from rows.

use std::ops::Range;

use crate::base::Local;
use crate::mesh::Sizes;
use crate::mesh::layout::{self, Rows};
use crate::sys::Pool;

/// A map whose blocks reach more blocks than this, on average, follows no order that a front could.
const MOST_TARGETS: usize = 64;
/// Fewer entries are not worth waking the threads for.
const WORTH_SHARING: usize = 1 << 15;

/// A set's blocks: first those of its owned rows, and then those of its halo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    pub sizes: Sizes,
    /// The rows in a whole block. That is a power of two for a set that maps are followed into.
    pub len: usize,
}

impl Blocks {
    /// Those of owned rows.
    pub fn owned(self) -> usize {
        self.sizes.owned.div_ceil(self.len)
    }

    /// Those that have any of the first `rows` rows, which include the owned ones.
    pub fn up_to(self, rows: usize) -> usize {
        self.owned() + (rows - self.sizes.owned).div_ceil(self.len)
    }

    pub fn count(self) -> usize {
        self.up_to(self.sizes.total())
    }

    /// The rows of a block that loops may run on.
    pub fn elements(self, block: usize) -> Range<usize> {
        let (start, limit) = match block.checked_sub(self.owned()) {
            None => (block * self.len, self.sizes.owned),
            Some(in_halo) => (self.sizes.owned + in_halo * self.len, self.sizes.runnable()),
        };
        start..limit.min(start + self.len)
    }

    pub fn of_row(self, row: Local) -> usize {
        row.index()
            .checked_sub(self.sizes.owned)
            .map_or(row.index() / self.len, |beyond| self.owned() + beyond / self.len)
    }

    /// The same without a division, for a set that maps are followed into.
    fn finder(self) -> impl Fn(Local) -> usize + Copy {
        assert!(self.len.is_power_of_two());
        let shift = self.len.trailing_zeros();
        let owned = self.sizes.owned;
        let padding = self.owned() * self.len - owned;
        move |row| (row.index() + if row.index() < owned { 0 } else { padding }) >> shift
    }
}

/// For each block of a map's rows, the blocks that its entries lie in.
#[derive(Default)]
pub struct Targets {
    /// Where each one's list ends.
    ends: Vec<usize>,
    lists: Vec<u32>,
}

impl Targets {
    /// `None` if the entries are scattered.
    pub fn of(map: Rows<'_, Local>, from: Blocks, to: Blocks, pool: Option<&Pool>) -> Option<Self> {
        let pool = pool.filter(|pool| pool.threads() > 1 && map.values().len() >= WORTH_SHARING);
        let count = from.up_to(from.sizes.runnable());
        let threads = pool.map_or(1, Pool::threads);
        let mut parts: Vec<Option<Self>> = (0..threads).map(|_| None).collect();
        let share = |thread: usize| count * thread / threads..count * (thread + 1) / threads;
        let list = |(thread, part): (usize, &mut Option<Self>)| *part = Self::of_some(map, from, to, share(thread));
        match pool {
            Some(pool) => pool.distribute(parts.iter_mut().enumerate(), list),
            None => list((0, &mut parts[0])),
        }
        let mut all = Self::default();
        for part in parts {
            let Self { ends, lists } = part?;
            all.ends.extend(ends.iter().map(|end| all.lists.len() + end));
            all.lists.extend(lists);
        }
        Some(all)
    }

    fn of_some(map: Rows<'_, Local>, from: Blocks, to: Blocks, blocks: Range<usize>) -> Option<Self> {
        let block_of = to.finder();
        let mut last_reached_by = vec![usize::MAX; to.count()];
        // The few blocks along a border may reach all.
        let most = MOST_TARGETS * blocks.len() + 2 * to.count();
        let mut targets = Self::default();
        for block in blocks {
            for &row in &map.values()[layout::span(from.elements(block), map.width())] {
                let target = block_of(row);
                if last_reached_by[target] != block {
                    last_reached_by[target] = block;
                    targets.lists.push(target as u32);
                }
            }
            targets.ends.push(targets.lists.len());
            if targets.lists.len() > most {
                return None;
            }
        }
        Some(targets)
    }

    pub fn of_block(&self, block: usize) -> &[u32] {
        let start = block.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.lists[start..self.ends[block]]
    }
}
