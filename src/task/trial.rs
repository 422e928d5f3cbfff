//! Finding the fastest of some bodies that give the same bits, by timing them on real calls.
//!
//! They take turns on short runs of one call's elements, so that each meets the same counts, caches and load on the
//! machine. Only the bodies are timed, and each rank decides alone, so no rank waits for another.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// A turn is long enough to hide the clock, and a whole number of batches of lanes.
const LONGEST_TURN: usize = 256;
const SHORTEST_TURN: usize = 16;
/// Of each body, in one call. The rest of the call goes to the fastest so far.
const TURNS: usize = 12;
const CALLS: usize = 4;

pub struct Trial {
    bodies: usize,
    calls: AtomicUsize,
    fastest: AtomicUsize,
    turns: AtomicUsize,
    times: Mutex<Times>,
}

struct Times {
    /// For each body, the seconds for each element in each of this call's turns.
    turns: Vec<Vec<f64>>,
    /// For each body, the sum of the calls' medians.
    totals: Vec<f64>,
}

impl Trial {
    /// The first body is the fastest until times say otherwise.
    pub fn new(bodies: usize) -> Self {
        let times = Mutex::new(Times { turns: vec![Vec::new(); bodies], totals: vec![0.0; bodies] });
        Self { bodies, calls: 0.into(), fastest: 0.into(), turns: 0.into(), times }
    }

    /// The fastest body, once the trial is over.
    pub fn winner(&self) -> Option<usize> {
        (self.bodies == 1 || self.calls.load(Relaxed) >= CALLS).then(|| self.fastest.load(Relaxed))
    }

    /// Runs some of a call's elements, each once and in order. `run` takes the number of a body.
    ///
    /// Where a range is cut depends on that range alone, and not on other threads, as a body's bits may depend on it.
    pub fn run(&self, mut elements: Range<usize>, mut run: impl FnMut(usize, Range<usize>)) {
        let length = (elements.len() / self.bodies).min(LONGEST_TURN) / SHORTEST_TURN * SHORTEST_TURN;
        for _ in 0..elements.len().checked_div(length).unwrap_or(0).min(TURNS * self.bodies) {
            let own = elements.start..elements.start + length;
            elements.start = own.end;
            let turn = self.turns.fetch_add(1, Relaxed);
            if turn >= TURNS * self.bodies {
                run(self.fastest.load(Relaxed), own);
                continue;
            }
            let body = turn % self.bodies;
            let started = Instant::now();
            run(body, own);
            let seconds = started.elapsed().as_secs_f64();
            self.times.lock().unwrap_or_else(PoisonError::into_inner).turns[body].push(seconds / length as f64);
        }
        if !elements.is_empty() {
            run(self.fastest.load(Relaxed), elements);
        }
    }

    pub fn end_call(&self) {
        let Times { turns, totals } = &mut *self.times.lock().unwrap_or_else(PoisonError::into_inner);
        // The first call also loads the code, and touches memory for the first time.
        if self.calls.fetch_add(1, Relaxed) > 0 && turns.iter().all(|seconds| !seconds.is_empty()) {
            for (total, seconds) in totals.iter_mut().zip(turns.iter_mut()) {
                seconds.sort_by(f64::total_cmp);
                *total += seconds[(seconds.len() - 1) / 2];
            }
            let fastest = (0..self.bodies).min_by(|a, b| totals[*a].total_cmp(&totals[*b]));
            self.fastest.store(fastest.unwrap_or(0), Relaxed);
        }
        for seconds in turns {
            seconds.clear();
        }
        self.turns.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_runs_once_and_in_order() {
        for length in [0, 5, 47, 48, 1000, 100_000] {
            let trial = Trial::new(3);
            let mut next = 7;
            let mut used = [false; 3];
            trial.run(7..7 + length, |body, elements| {
                assert_eq!(elements.start, next);
                next = elements.end;
                used[body] = true;
            });
            assert_eq!(next, 7 + length);
            assert_eq!(used == [true; 3], length >= 48);
        }
    }

    #[test]
    fn a_range_is_cut_alike_whichever_thread_comes_first() {
        let trial = Trial::new(2);
        let cuts = || {
            let mut cuts = Vec::new();
            trial.run(0..100_000, |_, elements| cuts.push(elements));
            cuts
        };
        assert_eq!(cuts(), cuts());
    }

    #[test]
    fn the_least_median_wins_whatever_the_first_call_and_stray_turns_took() {
        let trial = Trial::new(2);
        for call in 0..CALLS {
            assert_eq!(trial.winner(), None);
            let second = if call == 0 { vec![99.0] } else { vec![1.0, 99.0, 1.0] };
            trial.times.lock().unwrap().turns = vec![vec![2.0, 0.5, 2.0], second];
            trial.end_call();
        }
        assert_eq!(trial.winner(), Some(1));
    }

    #[test]
    fn a_trial_ends_even_if_no_run_is_long_enough_to_time() {
        let trial = Trial::new(2);
        for _ in 0..CALLS {
            trial.run(0..3, |body, _| assert_eq!(body, 0));
            trial.end_call();
        }
        assert_eq!(trial.winner(), Some(0));
    }
}
