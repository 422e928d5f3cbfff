//! How ranks talk. A serial run is the one-rank case, and tests run ranks as threads.

pub mod in_step;
#[cfg(feature = "mpi")]
pub mod mpi;
mod threads;

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::rc::Rc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rustc_hash::FxBuildHasher;

use crate::base::{Error, Rank, Result, Target};
use crate::sys::huge;
pub use threads::ThreadComm;

/// Folds the second value, from higher ranks, into the first.
pub type Combine<'a> = &'a dyn Fn(&mut [u8], &[u8]);

/// Messages to or from several ranks, in one buffer.
#[derive(Default)]
pub struct MessageBuffer {
    /// All the messages.
    pub bytes: Vec<u8>,
    /// Each message's rank and its part of `bytes`.
    pub messages: Vec<(Rank, Range<usize>)>,
    /// For each message, a fingerprint of its layout. Sender and receiver must give it the same.
    pub labels: Vec<u64>,
    /// A part of every label, which tells when the messages were sent.
    pub stamp: u64,
    /// Where the messages are instead, for a communicator that takes device memory.
    pub on_device: Option<Box<dyn DeviceMemory>>,
}

impl MessageBuffer {
    /// Each message's rank, its whole label, and its part of the buffer.
    fn labelled(&self) -> impl Iterator<Item = (Rank, u64, Range<usize>)> {
        assert_eq!(self.messages.len(), self.labels.len());
        self.messages.iter().zip(&self.labels).map(|((rank, part), label)| (*rank, label ^ self.stamp, part.clone()))
    }
}

/// A device's buffer, which lasts as long as this value.
pub trait DeviceMemory {
    /// Its address and size.
    fn span(&self) -> (u64, usize);
}

/// Messages under way. It owns their buffers, since it outlives the call that started it.
pub trait Transfer {
    /// Lets the messages advance, without waiting.
    fn poll(&mut self);
    /// Waits for the messages, and returns the outgoing and the incoming bag. It fails if any has another label.
    fn finish(self: Box<Self>) -> Result<(MessageBuffer, MessageBuffer)>;
}

/// A hash that is the same on every rank, since it has no random seed.
pub fn fingerprint(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// A group of ranks. Messages between two of them arrive in the order that they were sent, and may be of any size.
pub trait Comm {
    /// This rank.
    fn rank(&self) -> Rank;
    /// The number of ranks.
    fn size(&self) -> usize;
    /// Whether the program has ended MPI, so that nothing more can be sent.
    fn has_ended(&self) -> bool {
        false
    }
    /// Gives the communicator this rank's steps, to explain a wait that can never end.
    fn explain_with(&self, _steps: Rc<in_step::Steps>) {}
    /// Sends and receives messages of known sizes, and waits for them.
    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]);
    /// Starts sending and receiving messages of known sizes.
    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer>;
    /// Whether bags may be in the memory of a `target` device.
    fn takes_device_memory(&self, _target: Target) -> bool {
        false
    }
    /// Collective. Tells each listed rank a number, and returns what others told this one, by ascending rank.
    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)>;
    /// Collective. Folds every rank's value in rank order, and leaves the result with all.
    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>);
    /// Collective. Every rank's value, in rank order; all have one size.
    fn all_gather(&self, value: &[u8]) -> Vec<u8>;
    /// Collective. Copies `root`'s value to all.
    fn broadcast(&self, root: Rank, value: &mut [u8]);
    /// Collective. This rank's position among those on its machine, and all their values, which have one size.
    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>);
    /// The communicator, for libraries that call MPI themselves; `None` if the ranks are not MPI's.
    #[cfg(feature = "mpi")]
    fn raw(&self) -> Option<mpi::MPI_Comm> {
        None
    }
}

impl dyn Comm + '_ {
    /// Whether this is the rank that prints.
    pub fn is_root(&self) -> bool {
        self.rank() == Rank::ROOT
    }

    /// All ranks, in order.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.size() as u32).map(Rank)
    }

    /// Collective. Returns when all ranks have called it.
    pub fn barrier(&self) {
        self.all_reduce(&mut [0], &|_, _| {});
    }

    /// Collective. Combines the ranks' tables entry by entry.
    pub fn reduce_each<T: Pod>(&self, values: &mut [T], combine: impl Fn(T, T) -> T) {
        self.all_reduce(cast_slice_mut(values), &|into, from| {
            for (a, b) in into.chunks_exact_mut(size_of::<T>()).zip(from.chunks_exact(size_of::<T>())) {
                let combined = combine(bytemuck::pod_read_unaligned(a), bytemuck::pod_read_unaligned(b));
                a.copy_from_slice(bytemuck::bytes_of(&combined));
            }
        });
    }

    /// Collective. Combines the ranks' values.
    pub fn reduce<T: Pod>(&self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        self.reduce_each(std::slice::from_mut(&mut value), combine);
        value
    }

    /// Collective. The sum of the ranks' counts.
    pub fn sum(&self, count: usize) -> u64 {
        self.reduce(count as u64, |a, b| a + b)
    }

    /// Collective. Sends each list to its rank, which need not expect it, and returns those received, by rank.
    pub fn exchange<T: Pod>(&self, lists: &[(Rank, impl AsRef<[T]>)]) -> Vec<(Rank, Vec<T>)> {
        let lists = || lists.iter().map(|(rank, list)| (*rank, list.as_ref())).filter(|(_, list)| !list.is_empty());
        let lengths: Vec<_> = lists().map(|(rank, list)| (rank, list.len() as u64)).collect();
        let make_room = |(rank, len)| (rank, huge::zeros(len as usize));
        let mut received: Vec<(Rank, Vec<T>)> = self.discover(&lengths).into_iter().map(make_room).collect();
        let sends: Vec<_> = lists().map(|(rank, list)| (rank, cast_slice(list))).collect();
        let mut receives: Vec<_> = received.iter_mut().map(|(rank, list)| (*rank, cast_slice_mut(list))).collect();
        self.swap(&sends, &mut receives);
        received
    }

    /// Collective. As `exchange`, for lists by ascending rank. This rank's own is not copied.
    pub fn deliver<T: Pod>(&self, mut lists: Vec<(Rank, Vec<T>)>) -> Vec<(Rank, Vec<T>)> {
        let place = |lists: &[(Rank, Vec<T>)]| lists.binary_search_by_key(&self.rank(), |(rank, _)| *rank);
        let own = place(&lists).ok().map(|at| lists.remove(at));
        let mut received = self.exchange(&lists);
        if let (Some(own), Err(at)) = (own, place(&received)) {
            received.insert(at, own);
        }
        received
    }

    /// Collective. The ranks' lists that are not empty, on the root; nothing elsewhere.
    pub fn gather<T: Pod>(&self, list: &[T]) -> Vec<(Rank, Vec<T>)> {
        self.exchange(&[(Rank::ROOT, list)])
    }

    /// Collective. If any rank failed, all fail with the error of the lowest such rank.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        const NOBODY: u32 = u32::MAX;
        let first = self.reduce(if result.is_err() { self.rank().0 } else { NOBODY }, u32::min);
        if first == NOBODY {
            return result;
        }
        let (mut text, status) = result.err().map(|e| (e.to_string().into_bytes(), e.status())).unwrap_or_default();
        let mut header = [text.len() as u64, u64::from(status)];
        self.broadcast(Rank(first), cast_slice_mut(&mut header));
        text.resize(header[0] as usize, 0);
        self.broadcast(Rank(first), &mut text);
        Err(Error::new(String::from_utf8_lossy(&text)).with_status(header[1] as u8))
    }
}

/// Sorts items into one list for each rank that has any, by ascending rank. Each list keeps its items' order.
pub fn by_rank<T>(items: impl IntoIterator<Item = (Rank, T)>) -> Vec<(Rank, Vec<T>)> {
    let mut sorter = Sorter::default();
    items.into_iter().for_each(|(rank, item)| sorter.push(rank, item));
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
    /// Adds an item to a rank's list.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exchange_reaches_ranks_that_do_not_expect_it() {
        let received = ThreadComm::run(4, |comm| {
            let me = comm.rank().0;
            comm.exchange(&[(Rank(1), vec![me; me as usize])])
        });
        assert_eq!(received[1], [(Rank(1), vec![1]), (Rank(2), vec![2, 2]), (Rank(3), vec![3, 3, 3])]);
        assert!([0, 2, 3].iter().all(|&rank| received[rank].is_empty()));
    }

    #[test]
    fn all_ranks_get_the_first_error() {
        let errors = ThreadComm::run(3, |comm| {
            let me = comm.rank().0;
            comm.agree(if me == 0 { Ok(()) } else { Err(Error::new(format!("from {me}")).with_status(2)) })
        });
        assert_eq!(errors, vec![Err(Error::new("from 1").with_status(2)); 3]);
    }
}
