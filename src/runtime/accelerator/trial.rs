//! Finds out by timing whether a loop gains from merging its increments. That depends on the mesh's order, and on the GPU.

use crate::base::Result;
use crate::device::{Device, Event};

/// A loop's first launches take the two ways in turn.
const LAUNCHES: usize = 6;
/// Merging must win by more than the clock's noise.
const MARGIN: f64 = 0.97;

/// The times of one kernel on one set.
#[derive(Default)]
pub struct Trial {
    events: Option<[Event; 2]>,
    /// Of each launch that is over.
    seconds: Vec<f64>,
}

impl Trial {
    /// Calls `launch`, with whether it should merge.
    pub fn run(&mut self, device: &dyn Device, launch: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        if let Some([start, end]) = self.events.filter(|_| !self.is_over()) {
            device.wait(end)?;
            self.seconds.push(device.seconds_between(start, end)?);
        }
        if self.is_over() {
            return launch(self.merges());
        }
        let [start, end] = match self.events {
            Some(events) => events,
            None => *self.events.insert([device.new_event()?, device.new_event()?]),
        };
        device.record(start)?;
        launch(self.merges())?;
        device.record(end)
    }

    fn is_over(&self) -> bool {
        self.seconds.len() == LAUNCHES
    }

    fn merges(&self) -> bool {
        let best = |first: usize| self.seconds[first..].iter().step_by(2).copied().fold(f64::INFINITY, f64::min);
        if self.is_over() { best(0) < MARGIN * best(1) } else { self.seconds.len().is_multiple_of(2) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;

    #[test]
    fn both_ways_are_tried_and_then_one_is_kept() {
        let (device, mut trial, mut ways) = (Emulated::default(), Trial::default(), Vec::new());
        for _ in 0..LAUNCHES + 3 {
            let note = |merges| {
                ways.push(merges);
                Ok(())
            };
            trial.run(&device, note).unwrap();
        }
        assert_eq!(ways[..LAUNCHES], [true, false, true, false, true, false]);
        assert_eq!(ways[LAUNCHES..], [trial.merges(); 3]);
    }

    #[test]
    fn the_best_launch_of_each_way_decides() {
        let merges = |seconds: [f64; LAUNCHES]| Trial { events: None, seconds: seconds.to_vec() }.merges();
        assert!(merges([90.0, 2.0, 1.0, 2.0, 3.0, 2.0]));
        assert!(!merges([1.0, 90.0, 1.0, 1.01, 1.0, 5.0]));
    }
}
