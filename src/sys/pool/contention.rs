//! Finds out whether other threads of the process keep the workers from their CPUs.

use std::time::{Duration, Instant};

use super::super::threads;

/// A wait this long is worth explaining. A worker that another thread keeps from its CPU waits for milliseconds.
pub const LATE: Duration = Duration::from_micros(300);
/// Uneven shares make workers late too, so looks grow rarer, from the first of these to the second.
const BETWEEN_LOOKS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(256)];
/// Competing threads come and go: a BLAS library's threads spin for a while when it is loaded, and perhaps never again.
const ROUNDS_WHILE_CONTENDED: u32 = 1024;

pub struct Monitor {
    next: Instant,
    interval: Duration,
    /// If the last look found competitors: the rounds since.
    rounds: Option<u32>,
}

impl Default for Monitor {
    fn default() -> Self {
        Self { next: Instant::now(), interval: BETWEEN_LOOKS[0], rounds: None }
    }
}

impl Monitor {
    /// Counts a round, and returns whether it is time to look.
    #[inline]
    pub fn is_due(&mut self, is_late: bool) -> bool {
        self.rounds = self.rounds.map(|rounds| rounds + 1);
        self.rounds == Some(ROUNDS_WHILE_CONTENDED) || is_late && Instant::now() >= self.next
    }

    /// The running threads, other than the caller and `workers`.
    pub fn look(&mut self, workers: &[libc::pid_t]) -> Vec<libc::pid_t> {
        let caller = threads::own_id();
        let mut competitors = threads::of_the_process();
        competitors.retain(|&thread| thread != caller && !workers.contains(&thread) && threads::is_running(thread));
        // They may only be between two spells of work.
        if self.rounds.is_some() && competitors.is_empty() {
            self.interval = BETWEEN_LOOKS[0];
        }
        self.rounds = (!competitors.is_empty()).then_some(0);
        self.next = Instant::now() + self.interval;
        self.interval = (2 * self.interval).min(BETWEEN_LOOKS[1]);
        competitors
    }
}
