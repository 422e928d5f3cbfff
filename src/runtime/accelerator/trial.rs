//! Finds out by timing whether a loop gains from merging its increments. That depends on the mesh's order, and on the GPU.

use crate::base::Result;
use crate::device::{Device, Event};

/// The launches at which a trial starts. The later ones mend a first that shared the GPU with other work.
const STARTS: [u64; 3] = [0, 24, 400];
/// The launches in a trial, which take the two ways in turn.
const LENGTH: u64 = 4;
/// Merging must win by more than the clock's noise.
const MARGIN: f64 = 0.97;

/// The times of one kernel on one set.
pub struct Trial {
    launches: u64,
    events: [Event; 2],
    /// Whether the launch between the events merged, if it has not been counted yet.
    unread: Option<bool>,
    /// The shortest time without merging, and with.
    best: [f64; 2],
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
        Self { launches: 0, events, unread: None, best: [f64::INFINITY; 2] }
    }

    /// Calls `launch`, with whether it should merge.
    pub fn run(&mut self, device: &dyn Device, launch: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        let ([start, end], number) = (self.events, self.launches);
        self.launches += 1;
        if let Some(merged) = self.unread.take() {
            device.wait(end)?;
            let best = &mut self.best[usize::from(merged)];
            *best = best.min(device.seconds_between(start, end)?);
        }
        if !STARTS.iter().any(|&first| (first..first + LENGTH).contains(&number)) {
            return launch(self.best[1] < MARGIN * self.best[0]);
        }
        device.record(start)?;
        launch(*self.unread.insert(number.is_multiple_of(2)))?;
        device.record(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;

    #[test]
    fn both_ways_are_tried_and_the_faster_is_kept() {
        // No launch beats a time below zero.
        for (best, winner) in [([-1.0, 9.0], false), ([9.0, -1.0], true)] {
            let device = Emulated::default();
            let (mut trial, mut ways) = (Trial { best, ..Trial::new(&device).unwrap() }, Vec::new());
            for _ in 0..7 {
                let note = |merges| {
                    ways.push(merges);
                    Ok(())
                };
                trial.run(&device, note).unwrap();
            }
            assert_eq!(ways, [true, false, true, false, winner, winner, winner]);
            assert!(trial.best.iter().all(|&seconds| seconds < 9.0), "both ways have been timed");
        }
    }
}
