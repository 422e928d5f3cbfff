//! A set of global rows that can tell each one's place among them.

use rustc_hash::FxHashMap;

use crate::base::{Global, sorted_distinct};

const WORD: u64 = u64::BITS as u64;

/// Distinct rows, in ascending order.
pub struct RowSet {
    rows: Vec<Global>,
    index: Index,
}

enum Index {
    Sparse(FxHashMap<Global, u32>),
    /// A bit for every row there is, in words, each with the number of members before it. A shuffled mesh on a few
    /// ranks refers to much of every set, and this is then smaller and many times faster than a hash table.
    Dense(Vec<(u64, u32)>),
}

impl RowSet {
    /// The set of `rows`, which may repeat, and are all below `total`.
    pub fn new(total: u64, mut rows: impl Iterator<Item = Global>) -> Self {
        let words = total.div_ceil(WORD) as usize;
        let mut first: Vec<Global> = rows.by_ref().take(words).collect();
        if first.len() < words {
            first = sorted_distinct(first);
            first.shrink_to_fit();
            return Self { index: Index::Sparse(first.iter().copied().zip(0..).collect()), rows: first };
        }
        let mut bits = vec![(0u64, 0); words];
        // Unlike `for`, this runs nested iterators as nested loops.
        first.into_iter().chain(rows).for_each(|row| bits[(row.0 / WORD) as usize].0 |= 1 << (row.0 % WORD));
        let mut rows = Vec::with_capacity(bits.iter().map(|(word, _)| word.count_ones() as usize).sum());
        for ((word, before), start) in bits.iter_mut().zip((0..).step_by(WORD as usize)) {
            *before = rows.len() as u32;
            let mut rest = *word;
            while rest != 0 {
                rows.push(Global(start + u64::from(rest.trailing_zeros())));
                rest &= rest - 1;
            }
        }
        Self { rows, index: Index::Dense(bits) }
    }

    pub fn rows(&self) -> &[Global] {
        &self.rows
    }

    /// Where a member is in [`Self::rows`].
    #[inline]
    pub fn place(&self, row: Global) -> usize {
        match &self.index {
            Index::Sparse(places) => places[&row] as usize,
            Index::Dense(bits) => {
                let (word, before) = bits[(row.0 / WORD) as usize];
                (before + (word & ((1 << (row.0 % WORD)) - 1)).count_ones()) as usize
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn members_know_their_places(total in 1..6000u64, picks: Vec<u64>) {
            let rows = || picks.iter().map(|pick| Global(pick % total));
            let set = RowSet::new(total, rows());
            prop_assert!(set.rows().iter().copied().eq(rows().collect::<std::collections::BTreeSet<_>>()));
            prop_assert!(rows().all(|row| set.rows()[set.place(row)] == row));
        }
    }
}
