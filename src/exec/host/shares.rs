//! How a chain's time divides among its loops. Blocks are too short to time them always, so one run in many is sampled.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

const BETWEEN_SAMPLES: u64 = 32;

/// Those of one chain.
pub(super) struct Shares {
    runs: u64,
    /// By loop, in all threads and samples.
    nanoseconds: Vec<AtomicU64>,
}

impl Shares {
    pub fn new(loops: usize) -> Self {
        Self { runs: 0, nanoseconds: (0..loops).map(|_| AtomicU64::new(0)).collect() }
    }

    /// Runs some `work` of the loop at a position, on any thread.
    #[inline]
    pub fn measure(&self, member: usize, work: impl FnOnce()) {
        let started = self.runs.is_multiple_of(BETWEEN_SAMPLES).then(Instant::now);
        work();
        if let Some(started) = started {
            self.nanoseconds[member].fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        }
    }

    /// Ends a run of the chain, and returns each loop's weight.
    pub fn end_run(&mut self) -> Vec<f64> {
        self.runs += 1;
        self.nanoseconds.iter_mut().map(|time| *time.get_mut() as f64).collect()
    }
}
