//! Ranks as threads of one process. A lone one is the communicator of a serial program.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::history::OUT_OF_STEP;
use super::{Combine, Comm, MessageBuffer, Transfer};
use crate::base::{Rank, Result, bail};

/// A rank that has waited this long is in a deadlock.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Messages on different channels may overtake one another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    Swap,
    Transfer,
    Collective,
}

#[derive(Default)]
struct Inbox {
    queues: FxHashMap<(Rank, Channel), VecDeque<Vec<u8>>>,
    notes: Vec<(Rank, u64)>,
    /// How many reductions its rank has entered.
    reductions: u64,
    /// Set when another rank has panicked, so that this one need not wait for the timeout.
    abandoned: bool,
}

/// One of several ranks in this process.
#[derive(Clone)]
pub struct ThreadComm {
    rank: Rank,
    inboxes: Arc<[(Mutex<Inbox>, Condvar)]>,
}

impl ThreadComm {
    /// The only rank of its job.
    pub fn alone() -> Self {
        Self { rank: Rank::ROOT, inboxes: Arc::new([Default::default()]) }
    }

    /// Runs `program` on `ranks` threads, and returns their results in rank order.
    pub fn run<T: Send>(ranks: usize, program: impl Fn(Box<dyn Comm>) -> T + Sync) -> Vec<T> {
        let inboxes: Arc<[_]> = (0..ranks).map(|_| Default::default()).collect();
        std::thread::scope(|scope| {
            let start = |rank| {
                let comm = Self { rank: Rank(rank), inboxes: Arc::clone(&inboxes) };
                let program = &program;
                scope.spawn(move || {
                    let _wake_others = AbandonOnPanic(comm.clone());
                    program(Box::new(comm))
                })
            };
            let threads: Vec<_> = (0..ranks as u32).map(start).collect();
            threads.into_iter().map(|t| t.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    fn inbox(&self, rank: Rank) -> MutexGuard<'_, Inbox> {
        self.inboxes[rank.index()].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, to: Rank, channel: Channel, message: &[u8]) {
        self.inbox(to).queues.entry((self.rank, channel)).or_default().push_back(message.to_vec());
        self.inboxes[to.index()].1.notify_one();
    }

    fn receive(&self, from: Rank, channel: Channel) -> Vec<u8> {
        let mut inbox = self.inbox(self.rank);
        loop {
            if let Some(message) = inbox.queues.get_mut(&(from, channel)).and_then(VecDeque::pop_front) {
                return message;
            }
            assert!(!inbox.abandoned, "another rank panicked");
            let woken = self.inboxes[self.rank.index()].1.wait_timeout(inbox, TIMEOUT);
            let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            assert!(!wait.timed_out(), "deadlock: {:?} waits for {from:?}", self.rank);
            inbox = guard;
        }
    }

    /// Waits for a transfer's message, and returns whether its sender has gone into a reduction instead.
    fn waits_in_vain(&self, from: Rank) -> bool {
        let start = Instant::now();
        loop {
            let theirs = self.inbox(from).reductions;
            let inbox = self.inbox(self.rank);
            let has_arrived = inbox.queues.get(&(from, Channel::Transfer)).is_some_and(|queue| !queue.is_empty());
            if has_arrived || inbox.abandoned || start.elapsed() > TIMEOUT {
                return false;
            }
            if theirs > inbox.reductions {
                return true;
            }
            drop(self.inboxes[self.rank.index()].1.wait_timeout(inbox, Duration::from_millis(1)));
        }
    }

    fn others(&self) -> impl Iterator<Item = Rank> {
        (0..self.size() as u32).map(Rank).filter(|&rank| rank != self.rank)
    }
}

struct AbandonOnPanic(ThreadComm);

impl Drop for AbandonOnPanic {
    fn drop(&mut self) {
        for rank in self.0.others().filter(|_| std::thread::panicking()) {
            self.0.inbox(rank).abandoned = true;
            self.0.inboxes[rank.index()].1.notify_one();
        }
    }
}

impl Comm for ThreadComm {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.inboxes.len()
    }

    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        for &(to, message) in sends {
            self.send(to, Channel::Swap, message);
        }
        for (from, buffer) in receives {
            buffer.copy_from_slice(&self.receive(*from, Channel::Swap));
        }
    }

    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer> {
        for (to, label, part) in outgoing.labelled() {
            self.send(to, Channel::Transfer, &[&label.to_ne_bytes(), &outgoing.bytes[part]].concat());
        }
        Box::new(ThreadTransfer { comm: self.clone(), outgoing, incoming })
    }

    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        for &(to, note) in notes {
            self.inbox(to).notes.push((self.rank, note));
        }
        <dyn Comm>::barrier(self);
        let mut received = std::mem::take(&mut self.inbox(self.rank).notes);
        <dyn Comm>::barrier(self);
        received.sort_unstable();
        received
    }

    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        self.inbox(self.rank).reductions += 1;
        if self.rank == Rank::ROOT {
            for from in self.others() {
                combine(value, &self.receive(from, Channel::Collective));
            }
        } else {
            self.send(Rank::ROOT, Channel::Collective, value);
        }
        self.broadcast(Rank::ROOT, value);
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        let mut all = value.to_vec();
        if self.rank == Rank::ROOT {
            for from in self.others() {
                all.extend(self.receive(from, Channel::Collective));
            }
        } else {
            self.send(Rank::ROOT, Channel::Collective, value);
            all = value.repeat(self.size());
        }
        self.broadcast(Rank::ROOT, &mut all);
        all
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        if self.rank == root {
            for to in self.others() {
                self.send(to, Channel::Collective, value);
            }
        } else {
            value.copy_from_slice(&self.receive(root, Channel::Collective));
        }
    }

    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        (self.rank.index(), self.all_gather(value))
    }
}

/// Takes its messages only when it finishes, so transfers must finish in the order that they started.
struct ThreadTransfer {
    comm: ThreadComm,
    outgoing: MessageBuffer,
    incoming: MessageBuffer,
}

impl Transfer for ThreadTransfer {
    fn poll(&mut self) {}

    fn ends_unaided(&mut self) -> bool {
        !self.incoming.messages.iter().any(|&(from, _)| self.comm.waits_in_vain(from))
    }

    fn finish(mut self: Box<Self>) -> Result<(MessageBuffer, MessageBuffer)> {
        for (from, label, part) in self.incoming.labelled().collect::<Vec<_>>() {
            let message = self.comm.receive(from, Channel::Transfer);
            let Some(contents) = message.strip_prefix(&label.to_ne_bytes()) else {
                bail!("{OUT_OF_STEP}: rank {} has sent something else", from.0);
            };
            assert!((part.len()..=part.len().max(self.incoming.room)).contains(&contents.len()));
            let end = part.start + contents.len();
            self.incoming.bytes[part.start..end].copy_from_slice(contents);
            if end > part.end {
                self.incoming.surplus.push((from, part.end..end));
            }
        }
        Ok((self.outgoing, self.incoming))
    }
}
