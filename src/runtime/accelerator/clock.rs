//! Times loops on the device. Events around every launch would slow short loops, so only some calls are timed.

use rustc_hash::FxHashMap;

use crate::base::Result;
use crate::device::{Device, Event};
use crate::profile::{LoopId, LoopTimes};

/// A loop's first calls are timed, and then one in this many. It is prime, so as not to fall in step with a solver's cycle.
const SAMPLING_PERIOD: u64 = 31;
const ALWAYS_TIMED: u64 = 4;

struct Samples {
    events: [Event; 2],
    calls: u64,
    /// Whether the events hold a call that has not been counted yet.
    unread: bool,
    timed_calls: u64,
    timed_seconds: f64,
    /// What has been added to the timing table so far.
    reported_seconds: f64,
}

impl Samples {
    fn read(&mut self, device: &dyn Device) -> Result<()> {
        if std::mem::take(&mut self.unread) {
            device.wait(self.events[1])?;
            self.timed_seconds += device.seconds_between(self.events[0], self.events[1])?;
            self.timed_calls += 1;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Clock(FxHashMap<LoopId, Samples>);

impl Clock {
    /// Notes a call. If it is to be timed, returns the event to record after its last launch.
    pub fn start(&mut self, device: &dyn Device, id: LoopId) -> Result<Option<Event>> {
        if !self.0.contains_key(&id) {
            let events = [device.new_event()?, device.new_event()?];
            self.0.insert(
                id,
                Samples { events, calls: 0, unread: false, timed_calls: 0, timed_seconds: 0.0, reported_seconds: 0.0 },
            );
        }
        let samples = self.0.get_mut(&id).expect("just inserted");
        samples.calls += 1;
        if samples.calls > ALWAYS_TIMED && !samples.calls.is_multiple_of(SAMPLING_PERIOD) {
            return Ok(None);
        }
        samples.read(device)?;
        samples.unread = true;
        device.record(samples.events[0])?;
        Ok(Some(samples.events[1]))
    }

    /// Brings `times` up to date: each loop's calls, at the mean of those timed.
    pub fn settle(&mut self, device: &dyn Device, times: &mut LoopTimes) -> Result<()> {
        for (&id, samples) in &mut self.0 {
            samples.read(device)?;
            let seconds = samples.timed_seconds / samples.timed_calls as f64 * samples.calls as f64;
            times.row(id).seconds[0] += seconds - std::mem::replace(&mut samples.reported_seconds, seconds);
        }
        Ok(())
    }
}
