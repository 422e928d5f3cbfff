//! What every kind of communicator offers, and the collective operations that are built on that.

use std::hash::{BuildHasher, Hash};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rustc_hash::FxBuildHasher;

use super::history::History;
use super::messages::{MessageBuffer, Transfer};
use crate::base::{Error, Rank, Result, Target};
use crate::sys::huge;
use crate::sys::partitioners::MpiHandle;

/// Folds the second value, from higher ranks, into the first.
pub type Combine<'a> = &'a dyn Fn(&mut [u8], &[u8]);

/// What to do with the values of a reduction that may outlast the call that starts it.
pub trait Reduction {
    /// Folds the second value, from higher ranks, into the first.
    fn combine(&self, lower: &mut [u8], higher: &[u8]);
    /// Takes the result.
    fn deliver(&self, result: &[u8]);
}

/// A hash that is the same on every rank, since it has no random seed.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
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
    fn explain_with(&self, _history: Box<dyn Fn() -> History>) {}
    /// Sends and receives messages of known sizes, and waits for them.
    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]);
    /// Starts sending and receiving messages of known sizes.
    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer>;
    /// Whether buffers may be in the memory of a `target` device.
    fn takes_device_memory(&self, _target: Target) -> bool {
        false
    }
    /// Collective. Tells each listed rank a number, and returns what others told this one, by ascending rank.
    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)>;
    /// Collective. Folds every rank's value in rank order, and leaves the result with all.
    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>);
    /// Collective. The same, but it may wait for [`Self::complete_reductions`] or any other collective, and share messages
    /// with others that do. Ranks may complete it at different points.
    fn start_reduction(&self, mut value: Vec<u8>, reduction: Box<dyn Reduction>) {
        self.all_reduce(&mut value, &|lower, higher| reduction.combine(lower, higher));
        reduction.deliver(&value);
    }
    /// Whether any reduction waits. A peer may be waiting for it too, so this rank must not wait long for a message.
    fn has_reductions(&self) -> bool {
        false
    }
    /// Completes the reductions that have been started.
    fn complete_reductions(&self) {}
    /// Collective. Every rank's value, in rank order; all have one size.
    fn all_gather(&self, value: &[u8]) -> Vec<u8>;
    /// Collective. Copies `root`'s value to all.
    fn broadcast(&self, root: Rank, value: &mut [u8]);
    /// Collective. This rank's position among those on its machine, and all their values, which have one size.
    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>);
    /// The communicator, for libraries that call MPI themselves; `None` if the ranks are not MPI's.
    fn raw(&self) -> Option<MpiHandle> {
        None
    }
}

impl dyn Comm + '_ {
    /// Whether this is the rank that prints.
    pub(crate) fn is_root(&self) -> bool {
        self.rank() == Rank::ROOT
    }

    /// All ranks, in order.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.size() as u32).map(Rank)
    }

    /// Collective. Returns when all ranks have called it.
    pub(crate) fn barrier(&self) {
        self.all_reduce(&mut [0], &|_, _| {});
    }

    /// Collective. Combines the ranks' tables entry by entry.
    pub(crate) fn reduce_each<T: Pod>(&self, values: &mut [T], combine: impl Fn(T, T) -> T) {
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
        let allocate = |(rank, len)| (rank, huge::zeros(len as usize));
        let mut received: Vec<(Rank, Vec<T>)> = self.discover(&lengths).into_iter().map(allocate).collect();
        let sends: Vec<_> = lists().map(|(rank, list)| (rank, cast_slice(list))).collect();
        let mut receives: Vec<_> = received.iter_mut().map(|(rank, list)| (*rank, cast_slice_mut(list))).collect();
        self.swap(&sends, &mut receives);
        received
    }

    /// Collective. As `exchange`, for lists by ascending rank. This rank's own is not copied.
    pub(crate) fn deliver<T: Pod>(&self, mut lists: Vec<(Rank, Vec<T>)>) -> Vec<(Rank, Vec<T>)> {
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
    pub(crate) fn agree<T>(&self, result: Result<T>) -> Result<T> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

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
