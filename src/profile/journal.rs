//! The recorder and its clock, as the parts of a rank share them.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Instant;

use super::format::{ActivityKind, Record};
use super::recorder::Recorder;

struct State {
    recorder: Recorder,
    origin: Instant,
    /// All the time so far that is no part of any launch.
    aside: f64,
}

/// A handle on a rank's recorder.
#[derive(Clone)]
pub struct Journal(Rc<RefCell<State>>);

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
        Self(Rc::new(RefCell::new(State { recorder, origin: Instant::now(), aside: 0.0 })))
    }

    /// The recorder.
    pub fn recorder(&self) -> RefMut<'_, Recorder> {
        RefMut::map(self.0.borrow_mut(), |state| &mut state.recorder)
    }

    /// The present.
    pub fn mark(&self) -> Mark {
        let state = self.0.borrow();
        Mark { at: state.origin.elapsed().as_secs_f64(), aside: state.aside }
    }

    /// Keeps the time since `mark` out of any launch that is under way.
    pub fn set_aside_since(&self, mark: Mark) {
        let now = self.mark();
        self.0.borrow_mut().aside = mark.aside + (now.at - mark.at);
    }

    /// Records work for the object `name`, and keeps its time out of any launch that is under way.
    pub fn note(&self, kind: ActivityKind, name: &str, [start, end]: [Instant; 2], bytes: usize) {
        let state = &mut *self.0.borrow_mut();
        let [start, end] = [start, end].map(|moment| (moment - state.origin).as_secs_f64());
        let work = Record { count: 1, start, end, seconds: end - start, bytes: bytes as u64, ..Record::default() };
        state.aside += work.seconds;
        state.recorder.add_activity(kind, name, work);
    }
}
