//! Collects the exceptions that a kernel throws.
//!
//! Nothing unwinds through the library. A body catches the exception, hands it over as an opaque handle, and returns.
//! The loop then ends as usual, with all its messages, and the header throws the exception again.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use super::Order;
use crate::base::SetId;
use crate::mesh::Set;
use crate::store::Store;
use crate::sys::sanitizer;
use crate::sys::thrown::Thrown;

pub struct Catcher {
    /// Elements from this one on are another rank's, which throws for them.
    owned: usize,
    /// Whether all other elements still run, and the one that was declared first counts. Otherwise each thread leaves
    /// out its elements that follow one which has thrown, whatever other threads do, so that runs agree.
    goes_on: bool,
    order: Order,
    has_any: AtomicBool,
    caught: Mutex<Vec<(ThreadId, Thrown)>>,
}

impl Catcher {
    /// For a loop over `set` that runs in this `order`. Its elements are positions, if that is a list.
    pub fn new(store: &Store, set: SetId, order: Order) -> Self {
        let elements = &store.mesh[set];
        let is_renumbered = elements.hidden.is_some() || elements.origin.is_some() && store.comm().size() == 1;
        Self {
            order,
            owned: elements.sizes.owned,
            goes_on: order == Order::Declared || is_renumbered && order == Order::Stored,
            has_any: AtomicBool::new(false),
            caught: Mutex::default(),
        }
    }

    /// Runs `body` on those of `elements` that are still due.
    #[inline]
    pub fn run(&self, mut elements: Range<usize>, body: impl Fn(Range<usize>)) {
        if self.has_any.load(Relaxed) && !self.goes_on {
            elements.end = elements.end.min(self.end_for_this_thread());
        }
        while !elements.is_empty() {
            body(elements.clone());
            let Some(thrown) = Thrown::take() else { return };
            elements.start = thrown.element + 1;
            if thrown.element >= self.owned {
                thrown.discard();
                continue;
            }
            self.keep(thrown);
            if !self.goes_on {
                return;
            }
        }
    }

    /// It includes the element that has thrown, which each pass of a profile must run.
    #[cold]
    fn end_for_this_thread(&self) -> usize {
        let me = thread::current().id();
        sanitizer::locked(&self.caught, |caught| {
            let mine = caught.iter().filter(|(thread, _)| *thread == me);
            mine.map(|(_, thrown)| thrown.element + 1).min().unwrap_or(usize::MAX)
        })
    }

    #[cold]
    fn keep(&self, thrown: Thrown) {
        sanitizer::locked(&self.caught, |caught| caught.push((thread::current().id(), thrown)));
        self.has_any.store(true, Relaxed);
    }

    /// Returns the exception of the first element of `set` that has thrown, and discards the others.
    #[inline]
    pub fn finish(&self, set: &Set) -> Option<Thrown> {
        if !self.has_any.load(Relaxed) {
            return None;
        }
        let turn = |element: usize| match (set.former_numbers(), &set.origin) {
            (Some(former), _) if self.goes_on && self.order != Order::Declared => former[element].0.into(),
            (_, Some(origin)) if self.goes_on => origin.of(element).0,
            _ => element as u64,
        };
        let mut caught = sanitizer::locked(&self.caught, std::mem::take);
        caught.sort_by_key(|(_, thrown)| turn(thrown.element));
        let mut exceptions = caught.into_iter().map(|(_, thrown)| thrown);
        let first = exceptions.next();
        for exception in exceptions {
            exception.discard();
        }
        first
    }
}
