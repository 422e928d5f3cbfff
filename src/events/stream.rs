//! The stream, which passes each event to its views.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::event::{ActivityKind, Event, Member, Now, Ticket};
use super::group::Group;
use super::names::{NameId, Names};
use super::sections::{Section, SectionTree};
use super::table::TimingTable;
use super::timing::Timings;
use crate::comm::Comm;

/// A view that wants the time of every launch and copy, though that slows the program a little. It must not emit.
pub trait Tracer {
    fn fold(&mut self, event: &Event<'_>, now: &Now);
}

#[derive(Default)]
struct Views {
    names: Names,
    table: TimingTable,
    sections: SectionTree,
    tracer: Option<Box<dyn Tracer>>,
}

impl Views {
    #[inline(always)]
    fn fold(&mut self, event: Event<'_>, now: &Now) {
        if let Some(tracer) = &mut self.tracer {
            tracer.fold(&event, now);
        }
        self.table.fold(event, now);
        self.sections.fold(event, now, &self.names);
    }
}

#[derive(Default)]
pub struct Events {
    views: RefCell<Views>,
    group: RefCell<Group>,
    /// How many have begun.
    spans: Cell<u64>,
    overhead: Cell<Duration>,
    pauses: Cell<u32>,
}

/// Time that [`Events::resume`] will exclude.
#[must_use]
pub struct Pause {
    since: Instant,
    overhead: Duration,
}

impl Events {
    /// The id of a loop's or an operator's name.
    pub fn intern(&self, name: &str) -> NameId {
        self.find(name).unwrap_or_else(|| {
            let Views { names, tracer, .. } = &mut *self.views.borrow_mut();
            let id = names.intern(name);
            if let Some(tracer) = tracer {
                tracer.fold(&Event::Interned { id, name: &names[id] }, &Now::new(Instant::now));
            }
            id
        })
    }

    /// The same, if it has one.
    pub fn find(&self, name: &str) -> Option<NameId> {
        self.views.borrow().names.find(name)
    }

    /// Passes an event to the views. Inlined, only what they do with its kind remains.
    #[inline(always)]
    pub fn emit(&self, event: Event<'_>) {
        let now = Now::new(Instant::now);
        self.group.borrow_mut().fold(event, || *now);
        self.views.borrow_mut().fold(event, &now);
        match event {
            Event::Began(_) => self.spans.update(|spans| spans + 1),
            Event::Activity { since, .. } => self.overhead.update(|so_far| so_far + (*now - since)),
            Event::Excluded(time) => self.overhead.update(|so_far| so_far + time),
            _ => {}
        }
    }

    /// Emits [`Event::GroupBegan`].
    pub fn begin_group(&self, members: impl Iterator<Item = Member>) {
        let now = Now::new(Instant::now);
        let mut group = self.group.borrow_mut();
        group.begin(members, *now);
        self.spans.update(|spans| spans + 1);
        self.views.borrow_mut().fold(Event::GroupBegan(&group.members), &now);
    }

    /// Emits [`Event::GroupEnded`].
    pub fn end_group(&self) {
        let now = Now::new(Instant::now);
        let mut group = self.group.borrow_mut();
        group.end(*now);
        self.views.borrow_mut().fold(Event::GroupEnded(&group.members), &now);
    }

    /// Whether the latest span is a group's, and is not over.
    #[inline]
    pub fn is_in_group(&self) -> bool {
        self.group.borrow().is_open()
    }

    /// Visits the tickets for what is running, with their shares: the latest span's for its `task`, or its group's loops'.
    #[inline]
    pub fn for_each_ticket(&self, task: Option<NameId>, mut visit: impl FnMut(Ticket, f64)) {
        let number = self.spans.get();
        let group = self.group.borrow();
        if !group.is_open() {
            return visit(Ticket { number, task, member: None }, 1.0);
        }
        for (position, share) in group.shares() {
            visit(Ticket { number, task: Some(group.members[position].id), member: Some(position) }, share);
        }
    }

    /// Emits an [`Event::Activity`] that has moved no bytes.
    pub fn activity(&self, kind: ActivityKind, name: &str, since: Instant) {
        self.emit(Event::Activity { kind, name, since, bytes: 0 });
    }

    /// Whether a view would time a device's work by the host's clock, so that the work must be done before this event.
    #[inline(always)]
    pub fn needs_idle_device(&self, event: Event<'_>) -> bool {
        self.views.borrow().sections.reads_clock_at(event)
    }

    /// Starts work that is a mode's own, and no part of the span.
    pub fn pause(&self) -> Pause {
        self.pauses.update(|pauses| pauses + 1);
        Pause { since: Instant::now(), overhead: self.overhead() }
    }

    pub fn resume(&self, pause: Pause) {
        self.pauses.update(|pauses| pauses - 1);
        let emitted_meanwhile = self.overhead() - pause.overhead;
        self.emit(Event::Excluded(pause.since.elapsed().saturating_sub(emitted_meanwhile)));
    }

    pub fn is_paused(&self) -> bool {
        self.pauses.get() > 0
    }

    /// All the time so far that has gone on activities and pauses.
    pub fn overhead(&self) -> Duration {
        self.overhead.get()
    }

    /// Attaches a tracer, before any name is interned; or detaches it.
    pub fn set_tracer(&self, tracer: Option<Box<dyn Tracer>>) {
        self.views.borrow_mut().tracer = tracer;
    }

    pub fn is_traced(&self) -> bool {
        self.views.borrow().tracer.is_some()
    }

    pub fn timings(&self) -> Timings {
        let views = self.views.borrow();
        views.table.timings(&views.names)
    }

    /// Collective. All ranks' trees of sections as one, on the root, if anything was timed.
    pub fn sections(&self, comm: &dyn Comm) -> Option<Section> {
        self.views.borrow().sections.merged(comm)
    }
}
