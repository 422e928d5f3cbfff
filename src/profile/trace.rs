//! The view of the stream that makes a record of each launch, chain and activity.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::chains::{ChainNumber, Chains};
use super::counting::Counts;
use super::format::{Code, Processor, Record};
use super::tracks::{LoopKey, TrackId, Tracks, Way};
use crate::base::MapId;
use crate::events::{Event, Interval, Member, NameId, Now, Ticket, Tracer};

/// The latest span, or one loop of its group. Its moments are seconds from the origin.
#[derive(Default)]
struct OpenSpan {
    /// Plans, copies and replays come before a launch's elements, so it counts as having begun after them.
    began: f64,
    ended: Option<f64>,
    name: Option<NameId>,
    /// What it launches, and through which maps, once that has been described.
    launch: Option<(LoopKey, Vec<MapId>)>,
    picked_body: Option<&'static str>,
    /// The way of the part that it has run in, once its chain lists that.
    part: Option<Option<&'static str>>,
    record: Record,
    counts: Counts,
    queued: Option<Ticket>,
    on_device: DeviceTime,
}

#[derive(Default)]
struct DeviceTime {
    /// The sum of what the device has told so far, with the first start.
    told: Option<Interval>,
    /// How many more times it will.
    awaited: usize,
    /// The seconds of the launch's waits that lie outside that. It runs the core elements during the others.
    waits_before: f64,
    waits_after: f64,
}

impl DeviceTime {
    fn add(&mut self, interval: Interval) {
        self.awaited = self.awaited.saturating_sub(1);
        self.told.get_or_insert(Interval { seconds: 0.0, ..interval }).seconds += interval.seconds;
    }
}

/// A launch that lacks only its times.
struct Closed {
    track: TrackId,
    chain: Option<ChainNumber>,
    record: Record,
}

pub struct Trace {
    /// The moment that records count from.
    pub origin: Instant,
    pub tracks: Tracks,
    /// Whether a loop that the program runs itself has had no end.
    pub has_unended_loops: bool,
    /// It has several items if the span is a group's.
    latest: Vec<OpenSpan>,
    /// The one of those that events count for.
    current: usize,
    /// The launches whose device has yet to tell their times.
    queued: FxHashMap<Ticket, (Closed, DeviceTime)>,
    chains: Chains,
}

/// A trace, which another thread reads when a signal comes. It must not be locked while an event is emitted.
#[derive(Clone)]
pub struct SharedTrace(pub Arc<Mutex<Trace>>);

impl SharedTrace {
    pub fn new(tracks: Tracks) -> Self {
        Self(Arc::new(Mutex::new(Trace {
            origin: Instant::now(),
            tracks,
            has_unended_loops: false,
            latest: Vec::new(),
            current: 0,
            queued: FxHashMap::default(),
            chains: Chains::default(),
        })))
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
        trace.count_for_chain(event);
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
            self.on_device.waits_after += seconds;
        }
        if let Some(ended) = &mut self.ended {
            *ended += seconds;
        }
    }
}

impl Trace {
    fn count_for_span(&mut self, event: &Event<'_>, now: &Now) {
        let position = match event {
            Event::Queued(ticket) | Event::DeviceTimed(ticket, _) => ticket.member.unwrap_or(0),
            _ => self.current,
        };
        let Some(span) = self.latest.get_mut(position) else { return };
        let seconds_since = |moment: Instant| (**now - moment).as_secs_f64();
        match *event {
            Event::Named(id) => span.name = span.name.or(Some(id)),
            Event::Renamed { from, to } if span.name == Some(from) => span.name = Some(to),
            Event::Waited { since } => span.add_wait(seconds_since(since)),
            Event::DeviceTimed(ticket, interval) if span.queued == Some(ticket) => span.on_device.add(interval),
            _ if span.ended.is_some() => {}
            Event::Ended { .. } => span.ended = Some(seconds_since(self.origin)),
            Event::Activity { since, .. } => span.began += seconds_since(since),
            Event::Excluded(time) => span.began += time.as_secs_f64(),
            Event::HaloSent { bytes, .. } => span.record.halo_bytes += bytes as u64,
            Event::BodyPicked(name) => span.picked_body = Some(name),
            Event::Queued(ticket) => {
                span.queued = Some(ticket);
                span.on_device.awaited += 1;
            }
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
                self.latest.push(OpenSpan { began, name: span.name(), ..OpenSpan::default() });
            }
            Event::Ended { .. } if !self.latest.iter().any(OpenSpan::is_hand_run) => self.close_span(),
            Event::GroupBegan(members) => {
                self.close_span();
                self.latest.extend(members.iter().map(|it| OpenSpan { name: Some(it.id), ..OpenSpan::default() }));
            }
            Event::Running { loops, .. } => self.turn_to(loops[0]),
            Event::GroupEnded(members) => self.end_group(members, self.moment(**now)),
            Event::DeviceTimed(ticket, interval) => {
                if let Some((launch, mut time)) = self.queued.remove(&ticket) {
                    time.add(interval);
                    self.add_from_device(ticket, launch, time);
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

    fn count_for_chain(&mut self, event: &Event<'_>) {
        match (*event, &mut self.chains.open) {
            (Event::ChainBegan, _) => {
                self.close_span();
                self.chains.begin();
            }
            (Event::ChainEnded { as_graph }, _) => {
                if let Some((key, record)) = self.chains.end(as_graph) {
                    self.tracks.add_chain(key, record);
                }
            }
            (Event::LoopByLoop(why), Some(run)) => _ = run.key.why_loop_by_loop.get_or_insert(why),
            (Event::Running { loops, way, bytes }, Some(run)) => {
                let mut names = Vec::new();
                let mut traffic = 0;
                for &position in loops {
                    if let Some(span) = self.latest.get_mut(position).filter(|span| span.part.is_none()) {
                        span.part = Some(way);
                        names.extend(span.name);
                        traffic += span.record.bytes;
                    }
                }
                run.saved_bytes += bytes.map_or(0, |bytes| traffic.saturating_sub(bytes as u64));
                run.key.parts.extend((!names.is_empty()).then_some((names, way)));
            }
            _ => {}
        }
    }

    /// The loops' shares of the time are laid end to end, in their order.
    fn end_group(&mut self, members: &[Member], mut moment: f64) {
        for (span, member) in self.latest.iter_mut().zip(members).rev() {
            span.ended = Some(moment);
            moment = (moment - member.seconds).max(0.0);
            span.began = moment;
        }
        self.close_span();
    }

    /// Has what follows count for the group's loop at `position`.
    pub fn turn_to(&mut self, position: usize) {
        self.current = position;
    }

    /// Says what the latest span launches. The name in `key` serves if the stream gives it none.
    pub fn describe(&mut self, key: LoopKey, maps: Vec<MapId>, elements: usize, bytes: usize) {
        let Some(span) = self.latest.get_mut(self.current) else { return };
        span.launch = Some((key, maps));
        span.record.elements = elements as u64;
        span.record.bytes = bytes as u64;
        span.on_device.waits_before = span.record.wait_seconds;
    }

    /// Says which way it has run, unless it has picked another `body`.
    pub fn count_path(&mut self, body: &'static str, one_thread: bool, why_not_faster: Option<&str>) {
        if let Some(&OpenSpan { launch: Some((key, _)), picked_body, part, .. }) = self.latest.get(self.current) {
            let track = self.tracks.of_loop(key);
            let way = Way { body: picked_body.unwrap_or(body), chained: part.flatten(), one_thread, why_not_faster };
            self.tracks.count_path(track, way);
        }
    }

    pub fn add_counts(&mut self, counts: Counts) {
        if let Some(span) = self.latest.get_mut(self.current) {
            span.counts = counts;
        }
    }

    pub fn is_running(&self) -> bool {
        self.latest.iter().any(|span| span.ended.is_none())
    }

    /// Records the latest span's launches, for which nothing more will come but their device's times.
    pub fn close_span(&mut self) {
        let mut latest = std::mem::take(&mut self.latest);
        for span in latest.drain(..) {
            self.close(span);
        }
        self.latest = latest;
        self.current = 0;
    }

    fn close(&mut self, span: OpenSpan) {
        let Some(ended) = span.ended else {
            self.has_unended_loops |= span.is_hand_run();
            return;
        };
        let Some((key, maps)) = span.launch else { return };
        let name = span.name.unwrap_or(key.name);
        let track = self.tracks.of_loop(LoopKey { name, ..key });
        self.tracks.note_launch(track, &maps, &span.counts);
        if let Some(run) = self.chains.open.as_mut().filter(|_| span.part.is_none()) {
            run.key.parts.push((vec![name], None));
        }
        let record = Record { counters: span.counts.values, ..span.record };
        let launch = Closed { track, chain: self.chains.expect(key.processor), record };
        match span.queued.filter(|_| key.processor == Processor::Gpu) {
            Some(ticket) => self.add_from_device(ticket, launch, span.on_device),
            None => self.add(launch, span.began.min(ended), ended),
        }
    }

    /// Records a launch, or keeps it until the device has told all its times.
    fn add_from_device(&mut self, ticket: Ticket, launch: Closed, time: DeviceTime) {
        let Some(interval) = time.told.filter(|_| time.awaited == 0) else {
            self.queued.insert(ticket, (launch, time));
            return;
        };
        let start = (self.moment(interval.start) - time.waits_before).max(0.0);
        self.add(launch, start, start + time.waits_before + interval.seconds + time.waits_after);
    }

    fn add(&mut self, launch: Closed, start: f64, end: f64) {
        let record = timed(launch.record, start, end);
        if let Some((key, sum)) = launch.chain.and_then(|chain| self.chains.add(chain, &record)) {
            self.tracks.add_chain(key, sum);
        }
        self.tracks.add(launch.track, record);
    }

    fn moment(&self, instant: Instant) -> f64 {
        (instant - self.origin).as_secs_f64()
    }
}

fn timed(record: Record, start: f64, end: f64) -> Record {
    let seconds = end - start;
    Record { count: 1, start, end, seconds, wait_seconds: record.wait_seconds.min(seconds), ..record }
}
