//! The recorder and its clock, as the parts of a rank share them.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::format::{ActivityKind, Record};
use super::recorder::{KernelId, Recorder, Variant};
use crate::base::MapId;
use crate::mesh::Mesh;

struct State {
    /// Another thread reads it when a signal comes.
    recorder: Arc<Mutex<Recorder>>,
    origin: Cell<Instant>,
    /// All the time so far that is no part of any launch.
    aside: Cell<f64>,
}

/// A handle on a rank's recorder.
#[derive(Clone)]
pub struct Journal(Rc<State>);

/// A moment.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// Seconds from the profile's start.
    pub at: f64,
    aside: f64,
}

impl Mark {
    /// How much of the time since an `earlier` mark went on activities, or on the profiler.
    pub fn aside_since(self, earlier: Self) -> f64 {
        self.aside - earlier.aside
    }
}

impl Journal {
    /// Starts the clock.
    pub fn new(recorder: Recorder) -> Self {
        let recorder = Arc::new(Mutex::new(recorder));
        Self(Rc::new(State { recorder, origin: Cell::new(Instant::now()), aside: Cell::new(0.0) }))
    }

    /// The recorder.
    pub fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.0.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn shared_recorder(&self) -> Arc<Mutex<Recorder>> {
        Arc::clone(&self.0.recorder)
    }

    pub(super) fn origin(&self) -> Instant {
        self.0.origin.get()
    }

    /// Sets the clock to `age`, before anything is recorded.
    pub(super) fn backdate(&self, age: Duration) {
        self.0.origin.set(Instant::now().checked_sub(age).unwrap_or(self.origin()));
    }

    /// The present.
    pub fn mark(&self) -> Mark {
        Mark { at: self.origin().elapsed().as_secs_f64(), aside: self.0.aside.get() }
    }

    /// Keeps the time since `mark` out of any launch that is under way.
    pub fn set_aside_since(&self, mark: Mark) {
        self.0.aside.set(mark.aside + (self.mark().at - mark.at));
    }

    /// The loop with this name and variant, which goes through `maps`, among others.
    pub fn kernel(&self, mesh: &Mesh, name: &str, variant: Variant, maps: impl Iterator<Item = MapId>) -> KernelId {
        let mut recorder = self.recorder();
        let kernel = recorder.kernel(name, variant, &mesh[variant.set].name);
        for map in maps {
            if recorder.add_map(kernel, map) {
                let before = self.mark();
                recorder.sample_map(mesh, map);
                self.set_aside_since(before);
            }
        }
        kernel
    }

    /// Records work for the object `name`, and keeps its time out of any launch that is under way.
    pub fn note(&self, kind: ActivityKind, name: &str, [start, end]: [Instant; 2], bytes: usize) {
        let [start, end] = [start, end].map(|moment| (moment - self.origin()).as_secs_f64());
        let work = Record { count: 1, start, end, seconds: end - start, bytes: bytes as u64, ..Record::default() };
        self.0.aside.set(self.0.aside.get() + work.seconds);
        self.recorder().add_activity(kind, name, work);
    }
}
