//! Tells ThreadSanitizer, in a program that has it, how the library's threads hand work over.
//!
//! It sees the library's calls of `memcpy` and `malloc`, and all that kernels do, but neither Rust's atomics nor its locks.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::loader;

type Synchronise = extern "C" fn(object: *const c_void);

struct Hooks {
    acquire: Synchronise,
    release: Synchronise,
}

static HOOKS: LazyLock<Option<Hooks>> = LazyLock::new(|| {
    // SAFETY: both functions have this signature in `sanitizer/tsan_interface.h`, and only note the address.
    unsafe {
        Some(Hooks { acquire: loader::function(c"__tsan_acquire")?, release: loader::function(c"__tsan_release")? })
    }
});

/// All that this thread has done happens before a later [`acquire`] of `object`.
#[inline]
pub fn release<T>(object: &T) {
    if let Some(hooks) = &*HOOKS {
        (hooks.release)(std::ptr::from_ref(object).cast());
    }
}

/// All that came before any earlier [`release`] of `object` happens before this.
#[inline]
pub fn acquire<T>(object: &T) {
    if let Some(hooks) = &*HOOKS {
        (hooks.acquire)(std::ptr::from_ref(object).cast());
    }
}

/// Runs `work` under a lock that the sanitizer knows of.
pub fn locked<T, R>(mutex: &Mutex<T>, work: impl FnOnce(&mut T) -> R) -> R {
    let mut guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    acquire(mutex);
    let result = work(&mut guard);
    release(mutex);
    result
}

/// Runs `work`, which touches nothing of the program's, out of the sanitizer's sight.
pub fn unwatched(work: impl FnOnce()) {
    type Annotate = extern "C" fn(file: *const c_char, line: c_int);
    let annotate = |name: &CStr| {
        // SAFETY: both annotations have this signature.
        if let Some(function) = unsafe { loader::function::<Annotate>(name) } {
            function(c"lop2".as_ptr(), 0);
        }
    };
    annotate(c"AnnotateIgnoreWritesBegin");
    work();
    annotate(c"AnnotateIgnoreWritesEnd");
}
