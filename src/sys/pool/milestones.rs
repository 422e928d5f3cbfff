//! Lets a thread wait for one other within a round, where a barrier would have all wait for the slowest.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::wait::wait_for_work;
use crate::sys::sanitizer;

/// The round in the upper half, and a thread's progress in the lower. So none has to be reset.
#[derive(Default)]
#[repr(align(128))]
struct Milestone(AtomicU64);

/// How far each thread has got.
pub(super) struct Milestones {
    threads: Vec<Milestone>,
    spins: u32,
    /// Whether a thread has had to wait for long.
    is_late: AtomicBool,
}

impl Milestones {
    pub fn new(threads: usize, spins: u32) -> Self {
        Self { threads: (0..threads).map(|_| Milestone::default()).collect(), spins, is_late: AtomicBool::new(false) }
    }

    /// Each thread takes its own once in each round.
    pub fn enter(&self, thread: usize) -> Partner<'_> {
        let round = (self.threads[thread].0.load(Relaxed) >> u32::BITS).wrapping_add(1);
        Partner { milestones: self, thread, start: round << u32::BITS }
    }

    pub fn take_lateness(&self) -> bool {
        self.is_late.load(Relaxed) && self.is_late.swap(false, Relaxed)
    }
}

/// One thread's side of a round in which the threads wait for one another.
pub struct Partner<'a> {
    milestones: &'a Milestones,
    pub thread: usize,
    start: u64,
}

impl Partner<'_> {
    /// Shows all that it has done to those who wait for this `progress`, or less.
    #[inline]
    pub fn announce(&self, progress: u32) {
        let own = &self.milestones.threads[self.thread];
        sanitizer::release(own);
        own.0.store(self.start + u64::from(progress), Release);
    }

    /// Waits until another thread has announced this `progress`, or more.
    #[inline]
    pub fn wait_for(&self, thread: usize, progress: u32) {
        let Milestones { threads, spins, is_late } = self.milestones;
        let other = &threads[thread];
        let aim = self.start + u64::from(progress);
        // The count of rounds may wrap.
        if wait_for_work(*spins, || other.0.load(Acquire).wrapping_sub(aim).cast_signed() >= 0) {
            is_late.store(true, Relaxed);
        }
        sanitizer::acquire(other);
    }
}

impl Drop for Partner<'_> {
    /// Nobody is left waiting, even by a thread that panics.
    fn drop(&mut self) {
        self.announce(u32::MAX);
    }
}
