//! Finds out by timing which of a loop's ways is the fastest. That depends on the kernel, the mesh's order and the GPU.

use crate::base::Result;
use crate::device::{Device, Event};

/// The launches at which a trial starts. The later ones mend a first that shared the GPU with other work.
const STARTS: [u64; 3] = [0, 24, 400];
/// The launches of each way in a trial.
const TRIES: u32 = 2;
/// A way must beat an earlier one by more than the clock's noise.
const MARGIN: f64 = 0.97;
/// One that takes this many times as long as the fastest is not tried again.
const HOPELESS: f64 = 2.0;

#[derive(Clone, Copy)]
struct Score {
    shortest: f64,
    tries_left: u32,
}

/// The times of one loop on one set.
pub struct Trial {
    launches: u64,
    events: [Event; 2],
    /// The way of the launch between the events, if it has not been counted yet.
    unread: Option<usize>,
    scores: Vec<Score>,
}

impl Trial {
    pub fn new(device: &dyn Device) -> Result<Self> {
        Ok(Self::with([device.new_event()?, device.new_event()?]))
    }

    /// A new trial with the same events.
    pub fn afresh(self) -> Self {
        Self::with(self.events)
    }

    fn with(events: [Event; 2]) -> Self {
        Self { launches: 0, events, unread: None, scores: Vec::new() }
    }

    /// The way for the next launch, of the first `ways`, which may be more than before. If that is to be timed, the
    /// events to record around it.
    pub fn next(&mut self, device: &dyn Device, ways: usize) -> Result<(usize, Option<[Event; 2]>)> {
        if let Some(way) = self.unread.take() {
            let [start, end] = self.events;
            device.wait(end)?;
            self.scores[way].shortest = self.scores[way].shortest.min(device.seconds_between(start, end)?);
        }
        self.scores.resize(ways, Score { shortest: f64::INFINITY, tries_left: TRIES });
        let beats = |way: usize, other: usize| self.scores[way].shortest < MARGIN * self.scores[other].shortest;
        let fastest = (1..ways).fold(0, |fastest, way| if beats(way, fastest) { way } else { fastest });
        if STARTS.contains(&self.launches) {
            let limit = HOPELESS * self.scores[fastest].shortest.abs();
            self.scores.iter_mut().filter(|it| it.shortest <= limit).for_each(|it| it.tries_left = TRIES);
        }
        self.launches += 1;
        let waiting = (0..ways).filter(|&way| self.scores[way].tries_left > 0);
        self.unread = waiting.max_by_key(|&way| self.scores[way].tries_left);
        let Some(way) = self.unread else { return Ok((fastest, None)) };
        self.scores[way].tries_left -= 1;
        Ok((way, Some(self.events)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;

    fn launch(trial: &mut Trial, device: &Emulated, ways: usize) -> usize {
        let (way, events) = trial.next(device, ways).unwrap();
        events.into_iter().flatten().for_each(|event| device.record(event).unwrap());
        way
    }

    #[test]
    fn all_ways_are_tried_and_the_fastest_is_kept() {
        // No launch beats a time below zero.
        for (times, winner) in [([-9.0, 9.0], 0), ([9.0, -9.0], 1)] {
            let device = Emulated::default();
            let scores = times.map(|shortest| Score { shortest, tries_left: TRIES }).to_vec();
            let mut trial = Trial { scores, ..Trial::new(&device).unwrap() };
            let ways = [2, 2, 2, 2, 2, 2, 3, 3, 3].map(|ways| launch(&mut trial, &device, ways));
            assert_eq!(ways, [1, 0, 1, 0, winner, winner, 2, 2, winner], "a way that comes late is tried too");
            assert!(trial.scores.iter().all(|score| score.shortest < 9.0), "all ways have been timed");
        }
    }
}
