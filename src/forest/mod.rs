//! The one exchange plan: "my row copies that row on that rank".
//!
//! Halos, migration, fetching and file I/O are all star forests: each leaf row names one root row, on any rank.

mod blocks;
mod ghosts;
mod row_set;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::base::{Global, Local, Rank};
use crate::comm::{Comm, Sorter};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::sys::huge;
pub use blocks::Blocks;
pub use ghosts::Ghosts;
pub use row_set::RowSet;

/// For each neighbour, by ascending rank, the rows that this rank shares with it, in the order that they travel.
pub type Links = Vec<(Rank, Vec<Local>)>;

/// Which rows this rank sends to and receives from which others.
#[derive(Clone, Debug, Default)]
pub struct Forest {
    /// This rank's rows that others copy.
    pub roots: Links,
    /// This rank's rows that copy others'.
    pub leaves: Links,
}

impl Forest {
    /// Collective. Each item is a leaf, and the rank and row of its root.
    pub fn new(comm: &dyn Comm, leaves: impl IntoIterator<Item = (Local, (Rank, Local))>) -> Self {
        let mut mine = Sorter::default();
        let mut wanted = Sorter::default();
        for (leaf, (rank, root)) in leaves {
            mine.push(rank, leaf);
            wanted.push(rank, root);
        }
        Self { roots: comm.deliver(wanted.finish()), leaves: mine.finish() }
    }

    /// Collective. Leaf `i` copies the `i`th of `rows`, which `blocks` numbers.
    pub fn of_rows(comm: &dyn Comm, blocks: &Blocks, rows: impl IntoIterator<Item = Global>) -> Self {
        Self::new(comm, rows.into_iter().enumerate().map(|(leaf, row)| (Local::new(leaf), blocks.locate(row))))
    }

    /// Collective. Sends rows to ranks that do not expect them. Leaves are numbered by sender, in the senders' order.
    pub fn from_roots(comm: &dyn Comm, roots: Links) -> Self {
        let counts: Vec<_> = roots.iter().map(|(rank, rows)| (*rank, rows.len() as u64)).collect();
        let mut next = 0;
        let number = |(rank, count): (Rank, u64)| {
            let first = next;
            next += count as usize;
            (rank, (first..next).map(Local::new).collect())
        };
        Self { leaves: comm.discover(&counts).into_iter().map(number).collect(), roots }
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Collective. Copies roots to their leaves.
    pub fn pull<T: Pod>(&self, comm: &dyn Comm, roots: Rows<'_, T>, leaves: RowsMut<'_, T>) {
        copy(comm, (&self.roots, roots), (&self.leaves, leaves));
    }

    /// Collective. Copies roots to a new table of leaves, which must be numbered from 0 without gaps.
    pub fn pulled<T: Pod>(&self, comm: &dyn Comm, roots: Rows<'_, T>) -> Vec<T> {
        let mut leaves = huge::zeros(layout::extent(self.leaf_count(), roots.width()));
        self.pull(comm, roots, RowsMut::new(&mut leaves, roots.width()));
        leaves
    }

    /// Collective. Copies leaves to their roots, each of which must have at most one.
    pub fn push<T: Pod>(&self, comm: &dyn Comm, leaves: Rows<'_, T>, roots: RowsMut<'_, T>) {
        copy(comm, (&self.leaves, leaves), (&self.roots, roots));
    }
}

/// Gives each row of `links` the new number that `renumber` says.
pub fn renumber_links(links: &mut Links, renumber: impl Fn(Local) -> Local) {
    for row in links.iter_mut().flat_map(|(_, rows)| rows) {
        *row = renumber(*row);
    }
}

fn copy<T: Pod>(comm: &dyn Comm, (from, source): (&Links, Rows<'_, T>), (to, mut target): (&Links, RowsMut<'_, T>)) {
    let me = comm.rank();
    let remote = |(rank, _): &&(Rank, Vec<Local>)| *rank != me;
    let buffer_for = |rows: &[Local]| huge::zeros::<T>(layout::extent(rows.len(), source.width()));
    let pack = |(rank, rows): &(Rank, Vec<Local>)| {
        let mut message = buffer_for(rows);
        source.gather(rows, &mut message);
        (*rank, message)
    };
    let outgoing: Vec<_> = from.iter().filter(remote).map(pack).collect();
    let mut incoming: Vec<_> = to.iter().filter(remote).map(|(rank, rows)| (*rank, buffer_for(rows))).collect();
    let sends: Vec<_> = outgoing.iter().map(|(rank, message)| (*rank, cast_slice(message))).collect();
    let mut receives: Vec<_> = incoming.iter_mut().map(|(rank, buffer)| (*rank, cast_slice_mut(buffer))).collect();
    comm.swap(&sends, &mut receives);
    drop(outgoing);
    for ((_, rows), (_, message)) in to.iter().filter(remote).zip(incoming) {
        target.scatter(rows, &message);
    }
    if let (Some((_, from)), Some((_, to))) = (from.iter().find(|l| !remote(l)), to.iter().find(|l| !remote(l))) {
        target.copy_rows(to, source, from);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::comm::ThreadComm;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn leaves_get_their_roots(lengths in prop::collection::vec(0..6usize, 1..6), picks: Vec<u16>) {
            ThreadComm::run(lengths.len(), |comm| {
                let blocks = Blocks::new(&*comm, lengths[comm.rank().index()]);
                let row = |pick: &u16| (u64::from(*pick) + u64::from(comm.rank().0)).checked_rem(blocks.total());
                let wanted: Vec<u64> = picks.iter().filter_map(row).collect();
                let roots: Vec<u64> = blocks.mine().flat_map(|row| [row, !row]).collect();
                let forest = Forest::of_rows(&*comm, &blocks, wanted.iter().copied().map(Global));
                let expected: Vec<u64> = wanted.iter().flat_map(|&row| [row, !row]).collect();
                assert_eq!(forest.pulled(&*comm, Rows::new(&roots, 2)), expected);
            });
        }
    }
}
