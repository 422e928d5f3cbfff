//! Keeps SIGSEGV out of every thread's mask, since a guard's fault would otherwise end the process.
//!
//! Where the program blocks SIGSEGV, a signal that Linux never raises is blocked in its place. So the system itself
//! hands the program's wish on to new threads, and restores it after a handler or a `siglongjmp`. This holds from the
//! start, since a thread's mask may be set long before the first guard, and only that thread can change it.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::null;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, SIGSEGV, sigset_t};

use super::system::{LAST_SIGNAL, system};

const PROXY: c_int = libc::SIGSTKFLT;

#[derive(Clone, Copy)]
pub struct Mask(pub sigset_t);

impl Mask {
    pub fn empty() -> Self {
        // SAFETY: a set is only bits.
        Self(unsafe { zeroed() })
    }

    pub fn full() -> Self {
        let mut all = Self::empty();
        // SAFETY: the set is valid for writing.
        unsafe { libc::sigfillset(&mut all.0) };
        all
    }

    fn has(&self, signal: c_int) -> bool {
        // SAFETY: the set is valid.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    pub fn set(&mut self, signal: c_int, is_member: bool) {
        // SAFETY: the set is valid for writing.
        unsafe { if is_member { libc::sigaddset(&mut self.0, signal) } else { libc::sigdelset(&mut self.0, signal) } };
    }

    pub fn add_all(&mut self, other: &Self) {
        for signal in (1..=LAST_SIGNAL).filter(|&signal| other.has(signal)) {
            self.set(signal, true);
        }
    }

    /// Changes the thread's true mask, and returns what that was.
    pub fn apply(&self, how: c_int) -> Self {
        let mut before = Self::empty();
        // SAFETY: both sets are valid.
        unsafe { (system().pthread_sigmask)(how, &self.0, &mut before.0) };
        before
    }

    /// The true mask for one that the program asks for.
    pub fn with_proxy(mut self) -> Self {
        self.set(PROXY, self.has(SIGSEGV));
        self.set(SIGSEGV, false);
        self
    }

    /// The program's view of a true mask.
    pub fn as_shown(mut self) -> Self {
        self.set(SIGSEGV, self.blocks_faults());
        self
    }

    /// Whether this true mask means that the program has blocked SIGSEGV.
    pub fn blocks_faults(&self) -> bool {
        self.has(SIGSEGV) || self.has(PROXY)
    }
}

/// Undoes a block of SIGSEGV that has not come through the stand-ins: a handler's, or one from the parent process.
pub fn unblock_faults() {
    let mut faults = Mask::empty();
    faults.set(SIGSEGV, true);
    faults.set(PROXY, true);
    faults.apply(SIG_UNBLOCK);
}

/// The C library's `pthread_sigmask`.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, set: *const sigset_t, previous: *mut sigset_t) -> c_int {
    // SAFETY: the program passes sets or NULL.
    unsafe {
        let wanted = set.as_ref().map(|&set| {
            let mut mask = Mask(set).with_proxy();
            mask.set(SIGSEGV, !matches!(how, SIG_BLOCK | SIG_SETMASK) && mask.has(PROXY));
            mask.0
        });
        let error = (system().pthread_sigmask)(how, wanted.as_ref().map_or(null(), std::ptr::from_ref), previous);
        if error == 0
            && let Some(previous) = previous.as_mut()
        {
            *previous = Mask(*previous).as_shown().0;
        }
        error
    }
}

/// The C library's `sigprocmask`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, previous: *mut sigset_t) -> c_int {
    // SAFETY: the program passes sets or NULL, and the location is this thread's.
    unsafe {
        let error = pthread_sigmask(how, set, previous);
        if error == 0 {
            return 0;
        }
        *libc::__errno_location() = error;
    }
    -1
}
