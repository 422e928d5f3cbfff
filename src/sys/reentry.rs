//! Whether a thread is inside the library, which a kernel or a signal handler must then not call.

use std::cell::Cell;

thread_local! {
    /// Whether this thread holds the library, or is running a kernel for one that does.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` as part of the library, where a call back into it would wait for ever.
#[inline]
pub fn inside<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _restore = Restore(INSIDE.replace(true));
    work()
}

/// Whether this thread is in one of the library's calls, or in a kernel.
pub fn is_inside() -> bool {
    INSIDE.get()
}
