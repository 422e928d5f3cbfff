//! Times every launch on the device, and reads the times much later, so that the host need not wait for it.
//!
//! Our kernels stamp their own start and end where the device has a clock for that. Other launches get a pair of events,
//! which cost a few microseconds, and keep a kernel from starting during the one before.

use std::collections::VecDeque;

use crate::base::Result;
use crate::context::Context;
use crate::device::OpenDevice;
use crate::device::{Buffer, Device, Event, Memory};
use crate::exec::device::has_stamps;
use crate::profile::format::Record;
use crate::profile::{Journal, KernelId, Mark};

/// The launches whose stamps, or events, may be unread.
const STAMPED: usize = 2048;
const BETWEEN_EVENTS: usize = 256;

/// As `stamp_start` and `stamp_end` in `loop.cuh` leave them: the complement of the start, and the end, in nanoseconds.
type Stamps = [u64; 2];

/// A launch that is being timed.
pub struct Timer {
    began: Mark,
    events: Option<[Event; 2]>,
}

/// One that has been queued in full.
pub struct Span {
    timer: Timer,
    /// The time that the host spent on plans and compilation meanwhile.
    aside: f64,
}

/// A launch whose time is not known yet. Its `seconds` are those that it waited for ranks before and after the device's.
pub struct Queued {
    pub span: Span,
    pub kernel: KernelId,
    pub record: Record,
    /// The part of those that came before.
    pub waited_before: f64,
}

impl Timer {
    pub fn stop(self, device: &OpenDevice, now: Mark) -> Result<Span> {
        device.stamps.set(0);
        self.events.map_or(Ok(()), |[_, end]| device.driver.record(end))?;
        Ok(Span { aside: now.aside_since(self.began), timer: self })
    }
}

impl Queued {
    fn file(self, journal: &Journal, start: f64, on_device: f64) {
        let Self { kernel, record, waited_before, .. } = self;
        let start = (start - waited_before).max(0.0);
        let seconds = on_device + record.seconds;
        // The device works on the core elements while the host waits for halos.
        let wait_seconds = record.wait_seconds.min(seconds);
        journal.recorder().add_launch(kernel, Record { start, end: start + seconds, seconds, wait_seconds, ..record });
    }
}

/// The launches that have not been filed.
#[derive(Default)]
pub struct DeviceTimes {
    stamps: Option<Box<dyn Buffer>>,
    stamped: Vec<Queued>,
    /// Those whose stamps have been read, with their start and their seconds on the device.
    read: VecDeque<(Queued, f64, f64)>,
    between_events: VecDeque<Queued>,
    spare_events: Vec<Event>,
    /// The start of the last launch that was filed from its events.
    anchor: Option<(Event, f64)>,
}

impl DeviceTimes {
    /// Starts timing what is queued next, which `may_stamp` if it is one of our loops.
    pub fn start(&mut self, context: &Context, may_stamp: bool, journal: &Journal) -> Result<Timer> {
        let device = &*context.gpu().driver;
        if may_stamp && has_stamps(context) {
            if self.stamped.len() == STAMPED {
                self.read_stamps(journal)?;
            }
            let stamps = device.reserve(&mut self.stamps, STAMPED * size_of::<Stamps>(), Memory::Device)?;
            if self.stamped.is_empty() {
                stamps.clear()?;
            }
            context.gpu().stamps.set(stamps.address() + (self.stamped.len() * size_of::<Stamps>()) as u64);
            return Ok(Timer { began: journal.mark(), events: None });
        }
        self.read_events(device, journal, BETWEEN_EVENTS)?;
        let mut event = || self.spare_events.pop().map_or_else(|| device.new_event(), Ok);
        let events = [event()?, event()?];
        let began = journal.mark();
        device.record(events[0]).map(|()| Timer { began, events: Some(events) })
    }

    /// Takes the launch that was started last.
    pub fn queue(&mut self, launch: Queued) {
        if launch.span.timer.events.is_some() {
            self.between_events.push_back(launch)
        } else {
            self.stamped.push(launch)
        }
    }

    /// Forgets a launch.
    pub fn abandon(&mut self, timer: &Timer) {
        self.spare_events.extend(timer.events.into_iter().flatten());
    }

    /// Waits for all launches, and files them.
    pub fn settle(&mut self, device: &dyn Device, journal: &Journal) -> Result<()> {
        self.read_stamps(journal)?;
        self.file_read(journal, STAMPED);
        self.read_events(device, journal, 0)
    }

    /// Files a launch for each that has been queued since the stamps were read. Filing all at once would leave the
    /// device idle, so this is for when the host is about to wait for it.
    pub fn catch_up(&mut self, journal: &Journal) {
        self.file_read(journal, (self.read.len() + self.stamped.len()).saturating_sub(STAMPED));
    }

    fn file_read(&mut self, journal: &Journal, most: usize) {
        let oldest = self.read.drain(..most.min(self.read.len()));
        oldest.for_each(|(launch, start, seconds)| launch.file(journal, start, seconds));
    }

    /// No launch starts before it is queued, and the first of these found the device idle. That sets the device's clock
    /// against the host's.
    fn read_stamps(&mut self, journal: &Journal) -> Result<()> {
        self.file_read(journal, STAMPED);
        let mut stamps = vec![Stamps::default(); self.stamped.len()];
        self.stamps.iter().try_for_each(|buffer| buffer.read(0, bytemuck::cast_slice_mut(&mut stamps)))?;
        let has_run = |stamps: &Stamps| stamps[0] != 0;
        let first = stamps.iter().find(|it| has_run(it)).map_or(0, |it| !it[0]);
        let since_first = |stamps: &Stamps| (!stamps[0]).saturating_sub(first) as f64 / 1e9;
        let queued_at = |Queued { span, .. }: &Queued| span.timer.began.at + span.aside;
        let leads = self.stamped.iter().zip(&stamps).filter(|(_, it)| has_run(it));
        let offset = leads.map(|(launch, stamps)| queued_at(launch) - since_first(stamps)).fold(0.0, f64::max);
        for (launch, stamps) in self.stamped.drain(..).zip(&stamps) {
            let start = if has_run(stamps) { offset + since_first(stamps) } else { queued_at(&launch) };
            self.read.push_back((launch, start, stamps[1].saturating_sub(!stamps[0]) as f64 / 1e9));
        }
        Ok(())
    }

    /// Files the oldest launches, until only `left` remain.
    fn read_events(&mut self, device: &dyn Device, journal: &Journal, left: usize) -> Result<()> {
        for launch in self.between_events.drain(..self.between_events.len().saturating_sub(left)) {
            let Span { timer: Timer { began, events: Some([start, end]) }, aside } = launch.span else { continue };
            device.wait(end)?;
            let mut at = began.at;
            if let Some((earlier, its_moment)) = self.anchor {
                at = at.max(its_moment + device.seconds_between(earlier, start)?);
                self.spare_events.push(earlier);
            }
            self.anchor = Some((start, at));
            self.spare_events.push(end);
            launch.file(journal, at + aside, (device.seconds_between(start, end)? - aside).max(0.0));
        }
        Ok(())
    }
}
