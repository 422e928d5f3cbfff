//! The stream. Work says what has happened, and knows nothing of who listens.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::sections::Sections;
use super::table::{LoopId, LoopTimes};
use crate::profile::format::ActivityKind;
use crate::profile::{Journal, Mark};

/// Something that has just happened. Those between the start of a task and its end count for that task.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Event<'a> {
    TaskBegan(LoopId),
    /// It has had to move so many bytes.
    TaskEnded {
        on_device: bool,
        bytes: usize,
    },
    /// The library's part is over, and was no whole call.
    TaskLeft,
    /// Work other than elements, for the object `name`.
    Activity {
        kind: ActivityKind,
        name: &'a str,
        since: Instant,
        bytes: usize,
    },
    /// Time that a mode has taken, and that is no part of the task.
    Excluded {
        since: Instant,
    },
    HalosAwaited {
        since: Instant,
    },
    ReducedAcrossRanks {
        since: Instant,
    },
    /// One message has carried so much of this dat.
    HaloSent {
        dat: &'a str,
        bytes: usize,
    },
    /// The name of the body that runs, if it is picked as the loop runs.
    BodyPicked(&'static str),
}

/// What has been counted for the task that is running.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct OpenTask {
    pub id: LoopId,
    started: Instant,
    /// The same moment, if a profile is being recorded.
    pub mark: Option<Mark>,
    planning: Duration,
    pub waiting: Duration,
    /// The part of `waiting` that came after the elements.
    pub reducing: Duration,
    pub halo_bytes: u64,
    pub picked_body: Option<&'static str>,
}

/// One rank's stream, and its views.
#[derive(Default)]
pub struct Events {
    /// The totals for each loop.
    pub table: RefCell<LoopTimes>,
    /// The sections that the program is timing.
    pub sections: RefCell<Sections>,
    /// The profile's records.
    pub journal: RefCell<Option<Journal>>,
    open: RefCell<Option<OpenTask>>,
    halo_bytes: Cell<u64>,
}

impl Events {
    /// The task that is running.
    pub fn open_task(&self) -> Option<OpenTask> {
        *self.open.borrow()
    }

    /// The bytes of all halos that have been sent.
    pub fn halo_bytes(&self) -> u64 {
        self.halo_bytes.get()
    }

    /// Emits an [`Event::Activity`] that has moved no bytes.
    pub fn activity(&self, kind: ActivityKind, name: &str, since: Instant) {
        self.emit(Event::Activity { kind, name, since, bytes: 0 });
    }

    /// Passes an event to the views.
    #[inline(always)]
    pub fn emit(&self, event: Event<'_>) {
        let journal = self.journal.borrow();
        let mut open = self.open.borrow_mut();
        match event {
            Event::TaskBegan(id) => *open = Some(OpenTask::new(id, journal.as_ref())),
            Event::Activity { kind, name, since, bytes } => {
                if let Some(journal) = &*journal {
                    journal.note(kind, name, [since, Instant::now()], bytes);
                }
            }
            Event::HaloSent { bytes, .. } => self.halo_bytes.update(|so_far| so_far + bytes as u64),
            _ => {}
        }
        let Some(task) = &mut *open else { return };
        match event {
            Event::TaskEnded { on_device, bytes } => {
                // The host does not wait for a device, whose own clock times those loops.
                self.add_to_table(task, if on_device { task.planning } else { task.started.elapsed() }, 1, bytes);
                *open = None;
            }
            Event::TaskLeft => {
                self.add_to_table(task, task.planning, 0, 0);
                *open = None;
            }
            Event::Activity { kind: ActivityKind::Plan | ActivityKind::Compile, since, .. } => {
                task.planning += since.elapsed();
            }
            Event::Excluded { since } => {
                task.started += since.elapsed();
                task.mark = journal.as_ref().map(Journal::mark);
            }
            Event::HalosAwaited { since } => task.waiting += since.elapsed(),
            Event::ReducedAcrossRanks { since } => {
                task.reducing = since.elapsed();
                task.waiting += task.reducing;
            }
            Event::HaloSent { dat, bytes } => {
                task.halo_bytes += bytes as u64;
                self.table.borrow_mut().row(task.id).add_halo(dat, 1, bytes as u64);
            }
            Event::BodyPicked(name) => task.picked_body = Some(name),
            Event::TaskBegan(_) | Event::Activity { .. } => {}
        }
    }

    fn add_to_table(&self, task: &OpenTask, time: Duration, calls: u64, bytes: usize) {
        let mut table = self.table.borrow_mut();
        let row = table.row(task.id);
        row.count += calls;
        row.seconds[0] += time.as_secs_f64();
        row.plan_seconds += task.planning.as_secs_f64();
        row.mpi_seconds += task.waiting.as_secs_f64();
        row.bytes += bytes as f64;
        row.line_bytes += bytes as f64;
    }
}

impl OpenTask {
    fn new(id: LoopId, journal: Option<&Journal>) -> Self {
        Self {
            id,
            started: Instant::now(),
            mark: journal.map(Journal::mark),
            planning: Duration::ZERO,
            waiting: Duration::ZERO,
            reducing: Duration::ZERO,
            halo_bytes: 0,
            picked_body: None,
        }
    }
}
