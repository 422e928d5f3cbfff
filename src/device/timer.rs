//! Times stretches of a device's queue. Their times are read later, so that the host need not wait for them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::interface::{Buffer, Device, Event, Memory};
use crate::base::Result;
use crate::events::Interval;

/// The most stamped stretches that may be unread.
pub const MOST_STAMPED: usize = 2048;

/// As `stamp_start` and `stamp_end` in `loop.cuh` leave them: the complement of the start, and the end, in nanoseconds.
type Stamps = [u64; 2];

/// How a stretch is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By a pair of events. They cost a few microseconds, and keep a kernel from starting during the one before.
    Events,
    /// By its kernels, which stamp their own start and end. Such stretches must be read in their order.
    Stamps,
}

pub struct Timer {
    /// An event lasts as long as its device, so it is used again.
    spare_events: RefCell<Vec<Event>>,
    /// The start of the last interval that was read from events.
    anchor: Cell<Option<(Event, Instant)>>,
    stamps: RefCell<StampBuffer>,
    pub(super) device: Rc<dyn Device>,
}

#[derive(Default)]
struct StampBuffer {
    buffer: Option<Box<dyn Buffer>>,
    /// When each of its stretches began to be queued.
    queued: Vec<Instant>,
    /// Those that have been copied to the host, oldest first.
    copied: VecDeque<Interval>,
}

/// A part of the queue that is being timed.
pub struct Stretch {
    timer: Rc<Timer>,
    queued: Instant,
    /// `None` if it is stamped.
    events: Option<[Event; 2]>,
    /// Where its kernels must leave their stamps, or 0.
    pub stamps: u64,
}

impl Timer {
    pub fn new(device: Rc<dyn Device>) -> Rc<Self> {
        Rc::new(Self { device, spare_events: RefCell::default(), anchor: Cell::new(None), stamps: RefCell::default() })
    }

    /// Starts timing what is queued next.
    pub fn start(self: &Rc<Self>, method: Method) -> Result<Stretch> {
        let mut stretch = Stretch { timer: Rc::clone(self), queued: Instant::now(), events: None, stamps: 0 };
        match method {
            Method::Stamps => stretch.stamps = self.stamps.borrow_mut().next_address(&*self.device)?,
            Method::Events => {
                let event = || self.spare_events.borrow_mut().pop().map_or_else(|| self.device.new_event(), Ok);
                let [start, _] = *stretch.events.insert([event()?, event()?]);
                self.device.record(start)?;
            }
        }
        Ok(stretch)
    }
}

impl Stretch {
    pub fn stop(&self) -> Result<()> {
        match self.events {
            Some([_, end]) => self.timer.device.record(end)?,
            None => self.timer.stamps.borrow_mut().queued.push(self.queued),
        }
        Ok(())
    }

    /// Waits for it, and returns how long it took.
    pub fn seconds(&self) -> Result<f64> {
        let Some([start, end]) = self.events else { return Ok(self.timer.stamps.borrow_mut().take_oldest()?.seconds) };
        self.timer.device.wait(end)?;
        self.timer.device.seconds_between(start, end)
    }

    /// The same, with its start. That is told from the interval before, so they must be read in their order.
    pub fn interval(mut self) -> Result<Interval> {
        let Some([first, last]) = self.events else { return self.timer.stamps.borrow_mut().take_oldest() };
        let seconds = self.seconds()?;
        let timer = &self.timer;
        let mut start = self.queued;
        let anchor = timer.anchor.get();
        if let Some((earlier, its_start)) = anchor {
            start = start.max(its_start + duration(timer.device.seconds_between(earlier, first)?));
        }
        self.events = None;
        timer.anchor.set(Some((first, start)));
        timer.spare_events.borrow_mut().extend(anchor.map(|(earlier, _)| earlier).into_iter().chain([last]));
        Ok(Interval { start, seconds })
    }
}

impl Drop for Stretch {
    fn drop(&mut self) {
        self.timer.spare_events.borrow_mut().extend(self.events.into_iter().flatten());
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

impl StampBuffer {
    fn next_address(&mut self, device: &dyn Device) -> Result<u64> {
        assert!(self.queued.len() < MOST_STAMPED, "stamps are read before their buffer is full");
        let buffer = device.reserve(&mut self.buffer, size_of::<[Stamps; MOST_STAMPED]>(), Memory::Device)?;
        if self.queued.is_empty() {
            buffer.clear()?;
        }
        Ok(buffer.address() + (self.queued.len() * size_of::<Stamps>()) as u64)
    }

    fn take_oldest(&mut self) -> Result<Interval> {
        if self.copied.is_empty()
            && let Some(buffer) = &self.buffer
        {
            let mut stamps = vec![Stamps::default(); self.queued.len()];
            buffer.read(0, bytemuck::cast_slice_mut(&mut stamps))?;
            self.copied.extend(intervals(&self.queued, &stamps));
            self.queued.clear();
        }
        Ok(self.copied.pop_front().expect("a stretch is stopped before it is read"))
    }
}

/// No stretch starts before it is `queued`, and the first of these found the device idle. That sets the device's clock
/// against the host's. A stretch without kernels has no stamps.
fn intervals(queued: &[Instant], stamps: &[Stamps]) -> Vec<Interval> {
    let first = stamps.iter().find(|[start, _]| *start != 0).map_or(0, |[start, _]| !start);
    let since_first = |&[start, _]: &Stamps| (start != 0).then(|| Duration::from_nanos((!start).saturating_sub(first)));
    let stretches = || queued.iter().copied().zip(stamps);
    let origin = stretches().filter_map(|(queued, stamps)| queued.checked_sub(since_first(stamps)?)).max();
    let interval = |(queued, stamps): (Instant, &Stamps)| Interval {
        start: origin.zip(since_first(stamps)).map_or(queued, |(origin, since)| origin + since),
        seconds: stamps[1].saturating_sub(!stamps[0]) as f64 / 1e9,
    };
    stretches().map(interval).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_keep_their_distances_and_follow_their_queueing() {
        let origin = Instant::now();
        let at = |nanoseconds| origin + Duration::from_nanos(nanoseconds);
        let stamps = [[0, 0], [!9000, 9500], [!9600, 9700], [!9700, 9900]];
        let intervals = intervals(&[at(5), at(10), at(650), at(660)], &stamps);
        let found: Vec<_> = intervals.iter().map(|it| (it.start, it.seconds)).collect();
        assert_eq!(found, [(at(5), 0.0), (at(50), 500e-9), (at(650), 100e-9), (at(750), 200e-9)]);
    }
}
