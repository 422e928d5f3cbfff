//! Keeps a thread on one CPU without binding it there.
//!
//! A thread that stays put keeps its cache and its NUMA node, and never shares a CPU with another of its team. But a bound
//! thread cannot make way for another program, and the program's own threads and children would inherit the binding. So a
//! thread that the system has moved only goes back when it next has work, and is then free again.

use std::time::{Duration, Instant};

use super::super::affinity;

/// A thread that is moved off again and again competes with another there, and wastes no more than one move in this time.
const BETWEEN_RETURNS: Duration = Duration::from_millis(20);

pub struct Home {
    cpu: Option<usize>,
    last_return: Option<Instant>,
}

impl Home {
    pub fn new(cpu: Option<usize>) -> Self {
        Self { cpu, last_return: None }
    }

    /// Brings the calling thread there, if it is elsewhere.
    #[inline]
    pub fn keep(&mut self) {
        if let Some(cpu) = self.cpu.filter(|&cpu| affinity::present_cpu().is_some_and(|present| present != cpu)) {
            self.go_back(cpu);
        }
    }

    #[cold]
    fn go_back(&mut self, cpu: usize) {
        if self.last_return.is_some_and(|last| last.elapsed() < BETWEEN_RETURNS) {
            return;
        }
        self.last_return = Some(Instant::now());
        // The program may have confined its thread since the library started.
        let allowed = affinity::thread_cpus();
        if allowed.contains(&cpu) {
            affinity::bind_thread(&[cpu]);
            affinity::bind_thread(&allowed);
        }
    }
}
