//! Sorts items by the rank that they go to.

use crate::base::Rank;

/// Sorts items into one list for each rank that has any, by ascending rank. Each list keeps its items' order.
pub fn by_rank<T>(items: impl IntoIterator<Item = (Rank, T)>) -> Vec<(Rank, Vec<T>)> {
    let mut sorter = Sorter::default();
    for (rank, item) in items {
        sorter.push(rank, item);
    }
    sorter.finish()
}

/// [`by_rank`], for items that come one at a time.
pub struct Sorter<T> {
    lists: Vec<(Rank, Vec<T>)>,
    /// By rank, where its list is; beyond the lists if it has none.
    places: Vec<u32>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { lists: Vec::new(), places: Vec::new() }
    }
}

impl<T> Sorter<T> {
    #[inline]
    pub fn push(&mut self, rank: Rank, item: T) {
        match self.places.get(rank.index()).and_then(|&place| self.lists.get_mut(place as usize)) {
            Some((_, list)) => list.push(item),
            None => self.start_list(rank, item),
        }
    }

    #[cold]
    fn start_list(&mut self, rank: Rank, item: T) {
        self.places.resize(self.places.len().max(rank.index() + 1), u32::MAX);
        self.places[rank.index()] = self.lists.len() as u32;
        self.lists.push((rank, vec![item]));
    }

    /// The lists, by ascending rank.
    pub fn finish(mut self) -> Vec<(Rank, Vec<T>)> {
        self.lists.sort_unstable_by_key(|(rank, _)| *rank);
        self.lists
    }
}
