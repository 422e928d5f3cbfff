//! `ulimit -f`, which by default ends a process with a signal.

use std::marker::PhantomData;
use std::ptr::null_mut;

/// While this lasts, a write of this thread's that passes the limit fails as any other does. It holds back `SIGXFSZ`,
/// and leaves the program's handler and other threads alone.
pub struct SizeLimitAsError {
    was_blocked: bool,
    _of_this_thread: PhantomData<*const ()>,
}

impl SizeLimitAsError {
    /// Starts holding the signal back.
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Self {
        let mut before = the_signal();
        // SAFETY: both sets are valid.
        let was_blocked = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &the_signal(), &mut before);
            libc::sigismember(&before, libc::SIGXFSZ) == 1
        };
        Self { was_blocked, _of_this_thread: PhantomData }
    }
}

impl Drop for SizeLimitAsError {
    fn drop(&mut self) {
        if self.was_blocked {
            return;
        }
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are valid, and neither call needs its output.
        unsafe {
            while libc::sigtimedwait(&the_signal(), null_mut(), &at_once) == libc::SIGXFSZ {}
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &the_signal(), null_mut());
        }
    }
}

fn the_signal() -> libc::sigset_t {
    // SAFETY: a set is only bits, and is valid for writing.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGXFSZ);
        set
    }
}
