//! What the threads share in one round, whether they are the pool's own or OpenMP's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::Relaxed};

use crate::sys::float;

pub type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// A task, with the floating-point environment of the thread that has set it.
#[derive(Clone, Copy)]
pub struct Work {
    pub task: Task<'static>,
    pub environment: float::Snapshot,
}

impl Work {
    /// Runs the share of another thread than the caller.
    pub fn run(self, thread: usize, progress: &Progress) {
        self.environment.adopt();
        if catch_unwind(AssertUnwindSafe(|| (self.task)(thread))).is_err() {
            progress.panicked.store(true, Relaxed);
        }
        let flags = self.environment.new_flags();
        if flags != 0 {
            progress.flags.fetch_or(flags, Relaxed);
        }
    }
}

#[derive(Default)]
#[repr(align(128))]
pub struct Progress {
    pub unfinished: AtomicUsize,
    pub panicked: AtomicBool,
    /// The floating-point flags that workers have raised in this round.
    pub flags: AtomicI32,
}
