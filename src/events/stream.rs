//! The stream, which passes each event to its views.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::event::{ActivityKind, Event, Now};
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

#[derive(Default)]
pub struct Events {
    views: RefCell<Views>,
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
        let Views { names, table, sections, tracer } = &mut *self.views.borrow_mut();
        if let Some(tracer) = tracer {
            tracer.fold(&event, &now);
        }
        table.fold(event, &now);
        sections.fold(event, &now, names);
        match event {
            Event::Activity { since, .. } => self.overhead.update(|so_far| so_far + (*now - since)),
            Event::Excluded(time) => self.overhead.update(|so_far| so_far + time),
            _ => {}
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
