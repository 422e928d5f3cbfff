//! Whether a thread is inside the library, which a kernel or a signal handler must then not call.

use std::cell::Cell;

use super::background;

/// A thread ends while it is inside only if a kernel or a signal handler has called `exit`.
struct ExitWatch;

impl Drop for ExitWatch {
    fn drop(&mut self) {
        if is_inside() {
            background::finish();
        }
    }
}

thread_local! {
    /// Whether this thread holds the library, or is running a kernel for one that does. `None` until it first has.
    static INSIDE: Cell<Option<bool>> = const { Cell::new(None) };
    static EXIT_WATCH: ExitWatch = const { ExitWatch };
}

/// Runs `work` as part of the library, where a call back into it would wait for ever.
#[inline]
pub fn inside<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            INSIDE.set(Some(self.0));
        }
    }
    let _restore = Restore(INSIDE.replace(Some(true)).unwrap_or_else(enter_for_the_first_time));
    work()
}

#[cold]
fn enter_for_the_first_time() -> bool {
    // The first use of a thread's variable registers its destructor.
    _ = EXIT_WATCH.try_with(|_| ());
    false
}

/// Whether this thread is in one of the library's calls, or in a kernel.
pub fn is_inside() -> bool {
    INSIDE.get() == Some(true)
}
