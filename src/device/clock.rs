//! Times loops on the device. Events around every launch would slow short loops, so only some calls are timed.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Device, Event};
use crate::base::Result;
use crate::events::{LoopId, LoopTimes};

/// A loop's first calls are timed, and then one in this many. It is prime, so as not to fall in step with a solver's cycle.
const SAMPLING_PERIOD: u64 = 31;
const ALWAYS_TIMED: u64 = 4;

struct Samples {
    events: [Event; 2],
    calls: u64,
    /// Whether the events hold a call that has not been counted yet.
    unread: bool,
    /// The calls that were timed, and their seconds: the first ones, which run cold, and the later ones.
    timed: [(u64, f64); 2],
    /// What has been added to the timing table so far.
    reported_seconds: f64,
}

impl Samples {
    fn read(&mut self, device: &dyn Device) -> Result<()> {
        if std::mem::take(&mut self.unread) {
            device.wait(self.events[1])?;
            let (calls, seconds) = &mut self.timed[usize::from(self.timed[0].0 == ALWAYS_TIMED)];
            *seconds += device.seconds_between(self.events[0], self.events[1])?;
            *calls += 1;
        }
        Ok(())
    }
}

/// The timed calls of each loop.
#[derive(Default)]
pub struct Clock(FxHashMap<LoopId, Samples>);

impl Clock {
    /// Notes a call. If it is to be timed, returns the event to record after its last launch.
    pub fn start(&mut self, device: &dyn Device, id: LoopId) -> Result<Option<Event>> {
        let samples = match self.0.entry(id) {
            Entry::Occupied(samples) => samples.into_mut(),
            Entry::Vacant(slot) => {
                let events = [device.new_event()?, device.new_event()?];
                slot.insert(Samples {
                    events,
                    calls: 0,
                    unread: false,
                    timed: Default::default(),
                    reported_seconds: 0.0,
                })
            }
        };
        samples.calls += 1;
        if samples.calls > ALWAYS_TIMED && !samples.calls.is_multiple_of(SAMPLING_PERIOD) {
            return Ok(None);
        }
        samples.read(device)?;
        samples.unread = true;
        device.record(samples.events[0])?;
        Ok(Some(samples.events[1]))
    }

    /// Brings `times` up to date: a call that was not timed counts as the mean of those that were.
    pub fn settle(&mut self, device: &dyn Device, times: &mut LoopTimes) -> Result<()> {
        for (&id, samples) in &mut self.0 {
            samples.read(device)?;
            let [first, later] = samples.timed;
            let typical = if later.0 > 0 { later } else { first };
            let seconds = first.1 + typical.1 / typical.0 as f64 * (samples.calls - first.0) as f64;
            times.row(id).seconds[0] += seconds - std::mem::replace(&mut samples.reported_seconds, seconds);
        }
        Ok(())
    }
}
