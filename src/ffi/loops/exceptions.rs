//! Carries an exception from the kernel that throws it to the caller of `op_par_loop`.
//!
//! Nothing unwinds through the library. A body catches the exception, hands it over as an opaque handle, and returns.
//! The loop then ends as usual, with all its messages, and the header throws the exception again.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use crate::base::SetId;
use crate::runtime::{Order, Runtime};
use crate::sys::{dry_run, sanitizer};

thread_local! {
    /// What has ended the body that this thread has just run.
    static THROWN: Cell<Option<Thrown>> = const { Cell::new(None) };
    /// The handle for the caller of the loop that has just ended, or 0.
    static FOR_THE_CALLER: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone, Copy)]
struct Thrown {
    element: usize,
    handle: usize,
    free: extern "C" fn(exception: *mut c_void),
}

impl Thrown {
    fn discard(self) {
        (self.free)(std::ptr::with_exposed_provenance_mut(self.handle));
    }
}

/// For `lop2/exceptions.h`: the kernel has thrown at `element`, and its body is about to return. The library calls
/// `discard`, unless it gives the exception back.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_kernel_threw(
    element: c_int,
    exception: *mut c_void,
    discard: extern "C" fn(exception: *mut c_void),
) {
    dry_run::exit_if_child_threw();
    THROWN.set(Some(Thrown { element: element as usize, handle: exception.expose_provenance(), free: discard }));
}

/// For a body that runs another: whether the kernel has thrown in that one.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_has_thrown() -> bool {
    THROWN.get().is_some()
}

/// For `op_seq.h`: the exception of the loop that has just ended, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_take_exception() -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(FOR_THE_CALLER.take())
}

/// Collects the exceptions of one call.
pub(in crate::ffi) struct Catcher {
    set: SetId,
    /// Elements from this one on are another rank's, which throws for them.
    owned: usize,
    /// Whether all other elements still run, and the one that was declared first counts. Otherwise each thread leaves
    /// out its elements that follow one which has thrown, whatever other threads do, so that runs agree.
    goes_on: bool,
    has_any: AtomicBool,
    caught: Mutex<Vec<(ThreadId, Thrown)>>,
}

impl Catcher {
    /// For a loop over `set` that runs in this `order`. Its elements are positions, if that is a list.
    pub fn new(runtime: &Runtime, set: SetId, order: Order) -> Self {
        let elements = &runtime.mesh()[set];
        let is_renumbered = elements.hidden.is_some() || elements.origin.is_some() && runtime.comm().size() == 1;
        Self {
            set,
            owned: elements.sizes.owned,
            goes_on: runtime.options.reproducible || is_renumbered && order == Order::Stored,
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
            let Some(thrown) = THROWN.take() else { return };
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

    /// Leaves the first element's exception for [`lop2_take_exception`], and discards the others.
    #[inline]
    pub fn finish(&self, runtime: &Runtime) {
        if !self.has_any.load(Relaxed) {
            return;
        }
        let set = &runtime.mesh()[self.set];
        let turn = |element: usize| match (set.former_numbers(), &set.origin) {
            (Some(former), _) if self.goes_on && !runtime.options.reproducible => former[element].0.into(),
            (_, Some(origin)) if self.goes_on => origin.of(element).0,
            _ => element as u64,
        };
        let mut caught = sanitizer::locked(&self.caught, std::mem::take);
        caught.sort_by_key(|(_, thrown)| turn(thrown.element));
        let mut exceptions = caught.into_iter().map(|(_, thrown)| thrown);
        FOR_THE_CALLER.set(exceptions.next().map_or(0, |first| first.handle));
        exceptions.for_each(Thrown::discard);
    }
}
