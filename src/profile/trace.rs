//! The view of the stream that makes a record of each launch and activity.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::counting::Counts;
use super::format::{Code, Processor, Record};
use super::tracks::{LoopKey, TrackId, Tracks};
use crate::base::MapId;
use crate::events::{Event, Interval, NameId, Now, Ticket, Tracer};

/// The latest span. Its moments are seconds from the origin.
#[derive(Default)]
struct OpenSpan {
    /// Plans, copies and replays come before a launch's elements, so it counts as having begun after them.
    began: f64,
    ended: Option<f64>,
    name: Option<NameId>,
    /// What it launches, and through which maps, once that has been described.
    launch: Option<(LoopKey, Vec<MapId>)>,
    picked_body: Option<&'static str>,
    record: Record,
    counts: Counts,
    waits: Waits,
    queued: Option<Ticket>,
    on_device: Option<Interval>,
}

/// The seconds of a launch's waits that lie outside its time on a device. It runs the core elements during the others.
#[derive(Clone, Copy, Default)]
struct Waits {
    before: f64,
    after: f64,
}

pub struct Trace {
    /// The moment that records count from.
    pub origin: Instant,
    pub tracks: Tracks,
    /// Whether a loop that the program runs itself has had no end.
    pub has_unended_loops: bool,
    latest: Option<OpenSpan>,
    /// The launches whose device has yet to tell their times.
    queued: FxHashMap<Ticket, (TrackId, Record, Waits)>,
}

/// A trace, which another thread reads when a signal comes. It must not be locked while an event is emitted.
#[derive(Clone)]
pub struct SharedTrace(pub Arc<Mutex<Trace>>);

impl SharedTrace {
    pub fn new(tracks: Tracks) -> Self {
        let queued = FxHashMap::default();
        let trace = Trace { origin: Instant::now(), tracks, has_unended_loops: false, latest: None, queued };
        Self(Arc::new(Mutex::new(trace)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Trace> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tracer for SharedTrace {
    fn fold(&mut self, event: &Event<'_>, now: &Now) {
        let mut trace = self.lock();
        trace.count_for_span(event, now);
        trace.fold(event, now);
    }
}

impl OpenSpan {
    /// Whether its name or its reductions may follow its end.
    fn is_hand_run(&self) -> bool {
        self.launch.as_ref().is_some_and(|(key, _)| key.code == Code::Upstream)
    }

    fn add_wait(&mut self, seconds: f64) {
        self.record.wait_seconds += seconds;
        if self.queued.is_some() {
            self.waits.after += seconds;
        }
        if let Some(ended) = &mut self.ended {
            *ended += seconds;
        }
    }
}

impl Trace {
    fn count_for_span(&mut self, event: &Event<'_>, now: &Now) {
        let Some(span) = &mut self.latest else { return };
        let seconds_since = |moment: Instant| (**now - moment).as_secs_f64();
        match *event {
            Event::Named(id) => span.name = span.name.or(Some(id)),
            Event::Renamed { from, to } if span.name == Some(from) => span.name = Some(to),
            Event::Waited { since } => span.add_wait(seconds_since(since)),
            Event::DeviceTimed(ticket, interval) if span.queued == Some(ticket) => span.on_device = Some(interval),
            _ if span.ended.is_some() => {}
            Event::Ended { .. } => span.ended = Some(seconds_since(self.origin)),
            Event::Activity { since, .. } => span.began += seconds_since(since),
            Event::Excluded(time) => span.began += time.as_secs_f64(),
            Event::HaloSent { bytes, .. } => span.record.halo_bytes += bytes as u64,
            Event::BodyPicked(name) => span.picked_body = Some(name),
            Event::Queued(ticket) => span.queued = Some(ticket),
            _ => {}
        }
    }

    fn fold(&mut self, event: &Event<'_>, now: &Now) {
        match *event {
            Event::Interned { id, name } => self.tracks.add_name(id, name),
            Event::Renamed { from, to } => self.tracks.rename(from, to),
            Event::Began(span) => {
                self.close_span();
                let began = self.moment(**now);
                self.latest = Some(OpenSpan { began, name: span.name(), ..OpenSpan::default() });
            }
            Event::Ended { .. } if !self.latest.as_ref().is_some_and(OpenSpan::is_hand_run) => self.close_span(),
            Event::DeviceTimed(ticket, interval) => {
                if let Some((track, record, waits)) = self.queued.remove(&ticket) {
                    self.add_from_device(track, record, interval, waits);
                }
            }
            Event::Activity { kind, name, since, bytes } => {
                let work = Record { bytes: bytes as u64, ..Record::default() };
                let track = self.tracks.of_activity(kind, name);
                self.tracks.add(track, timed(work, self.moment(since), self.moment(**now)));
            }
            _ => {}
        }
    }

    /// Says what the latest span launches. The name in `key` serves if the stream gives it none.
    pub fn describe(&mut self, key: LoopKey, maps: Vec<MapId>, elements: usize, bytes: usize) {
        let Some(span) = &mut self.latest else { return };
        span.launch = Some((key, maps));
        span.record.elements = elements as u64;
        span.record.bytes = bytes as u64;
        span.waits.before = span.record.wait_seconds;
    }

    /// Says which way it has run, unless it has picked another `body`.
    pub fn count_path(&mut self, body: &'static str, one_thread: bool, why_not_faster: Option<&str>) {
        if let Some(OpenSpan { launch: Some((key, _)), picked_body, .. }) = self.latest {
            let track = self.tracks.of_loop(key);
            self.tracks.count_path(track, picked_body.unwrap_or(body), one_thread, why_not_faster);
        }
    }

    pub fn add_counts(&mut self, counts: Counts) {
        if let Some(span) = &mut self.latest {
            span.counts = counts;
        }
    }

    pub fn is_running(&self) -> bool {
        self.latest.as_ref().is_some_and(|span| span.ended.is_none())
    }

    /// Records the latest span's launch, for which nothing more will come but its device's time.
    pub fn close_span(&mut self) {
        let Some(span) = self.latest.take() else { return };
        let Some(ended) = span.ended else {
            self.has_unended_loops |= span.is_hand_run();
            return;
        };
        let Some((key, maps)) = span.launch else { return };
        let track = self.tracks.of_loop(LoopKey { name: span.name.unwrap_or(key.name), ..key });
        self.tracks.note_launch(track, &maps, &span.counts);
        let record = Record { counters: span.counts.values, ..span.record };
        match (span.queued.filter(|_| key.processor == Processor::Gpu), span.on_device) {
            (Some(ticket), None) => _ = self.queued.insert(ticket, (track, record, span.waits)),
            (Some(_), Some(interval)) => self.add_from_device(track, record, interval, span.waits),
            (None, _) => self.tracks.add(track, timed(record, span.began.min(ended), ended)),
        }
    }

    fn add_from_device(&mut self, track: TrackId, record: Record, interval: Interval, waits: Waits) {
        let start = (self.moment(interval.start) - waits.before).max(0.0);
        self.tracks.add(track, timed(record, start, start + waits.before + interval.seconds + waits.after));
    }

    fn moment(&self, instant: Instant) -> f64 {
        (instant - self.origin).as_secs_f64()
    }
}

fn timed(record: Record, start: f64, end: f64) -> Record {
    let seconds = end - start;
    Record { count: 1, start, end, seconds, wait_seconds: record.wait_seconds.min(seconds), ..record }
}
