//! `ulimit -f`, which by default ends a process with a signal.

use std::marker::PhantomData;
use std::ptr::null_mut;

use nix::sys::signal::{SIGXFSZ, SigSet};

use crate::sys::signals::block;

/// While this lasts, a write of this thread's that passes the limit fails as any other does. It holds back `SIGXFSZ`,
/// and leaves the program's handler and other threads alone.
pub struct SizeLimitAsError {
    was_blocked: bool,
    _of_this_thread: PhantomData<*const ()>,
}

impl SizeLimitAsError {
    pub fn new() -> Self {
        Self { was_blocked: block(SIGXFSZ.into()).contains(SIGXFSZ), _of_this_thread: PhantomData }
    }
}

impl Drop for SizeLimitAsError {
    fn drop(&mut self) {
        if self.was_blocked {
            return;
        }
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        let signal = SigSet::from(SIGXFSZ);
        // SAFETY: the set and the time are valid, and the call needs no output.
        while unsafe { libc::sigtimedwait(signal.as_ref(), null_mut(), &at_once) } == libc::SIGXFSZ {}
        _ = signal.thread_unblock();
    }
}
