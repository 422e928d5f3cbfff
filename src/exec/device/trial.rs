//! Autotuning: times a loop's candidates, as the fastest depends on the kernel, the mesh's order and the GPU.

use std::rc::Rc;

use crate::base::Result;
use crate::device::{Method, Stretch, Timer};

/// The launches at which a trial starts. The later ones mend a first that shared the GPU with other work.
const STARTS: [u64; 3] = [0, 24, 400];
/// The launches of each candidate in a trial.
const TRIES: u32 = 2;
/// A candidate must beat an earlier one by more than the clock's noise.
const MARGIN: f64 = 0.97;
/// One that takes this many times as long as the fastest is not tried again.
const HOPELESS: f64 = 2.0;

#[derive(Clone, Copy)]
struct Score {
    shortest: f64,
    tries_left: u32,
}

/// The times of one loop on one set.
#[derive(Default)]
pub struct Trial {
    launches: u64,
    /// The candidate of the latest launch, if that is to be timed.
    trying: Option<usize>,
    unread: Option<(usize, Stretch)>,
    scores: Vec<Score>,
}

impl Trial {
    /// The candidate for the next launch, of the first `candidates`, which may be more than before.
    pub fn next(&mut self, candidates: usize) -> Result<usize> {
        if let Some((candidate, stretch)) = self.unread.take() {
            self.scores[candidate].shortest = self.scores[candidate].shortest.min(stretch.seconds()?);
        }
        self.scores.resize(candidates, Score { shortest: f64::INFINITY, tries_left: TRIES });
        let beats =
            |candidate: usize, other: usize| self.scores[candidate].shortest < MARGIN * self.scores[other].shortest;
        let fastest =
            (1..candidates).fold(0, |fastest, candidate| if beats(candidate, fastest) { candidate } else { fastest });
        if STARTS.contains(&self.launches) {
            let limit = HOPELESS * self.scores[fastest].shortest.abs();
            for score in self.scores.iter_mut().filter(|score| score.shortest <= limit) {
                score.tries_left = TRIES;
            }
        }
        self.launches += 1;
        let waiting = (0..candidates).filter(|&candidate| self.scores[candidate].tries_left > 0);
        self.trying = waiting.max_by_key(|&candidate| self.scores[candidate].tries_left);
        let Some(candidate) = self.trying else { return Ok(fastest) };
        self.scores[candidate].tries_left -= 1;
        Ok(candidate)
    }

    /// Queues that launch, and times it if it is a try.
    pub fn time(&mut self, timer: &Rc<Timer>, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(candidate) = self.trying.take() else { return launch() };
        let (_, stretch) = self.unread.insert((candidate, timer.start(Method::Events)?));
        launch()?;
        stretch.stop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;

    fn launch(trial: &mut Trial, timer: &Rc<Timer>, candidates: usize) -> usize {
        let candidate = trial.next(candidates).unwrap();
        trial.time(timer, || Ok(())).unwrap();
        candidate
    }

    #[test]
    fn all_candidates_are_tried_and_the_fastest_is_kept() {
        // No launch beats a time below zero.
        for (times, winner) in [([-9.0, 9.0], 0), ([9.0, -9.0], 1)] {
            let timer = Timer::new(Rc::new(Emulated::default()));
            let scores = times.map(|shortest| Score { shortest, tries_left: TRIES }).to_vec();
            let mut trial = Trial { scores, ..Trial::default() };
            let candidates = [2, 2, 2, 2, 2, 2, 3, 3, 3].map(|candidates| launch(&mut trial, &timer, candidates));
            assert_eq!(
                candidates,
                [1, 0, 1, 0, winner, winner, 2, 2, winner],
                "a candidate that comes late is tried too"
            );
            assert!(trial.scores.iter().all(|score| score.shortest < 9.0), "all candidates have been timed");
        }
    }
}
