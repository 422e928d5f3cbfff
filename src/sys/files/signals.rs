//! Putting off the signals that end a job, `ulimit -f`'s among them, for as long as a file is half changed.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{SIGXFSZ, SigSet};

use crate::sys::signals::{action_of, block, set_action};

/// What users, shells and batch systems send to end a job, or to warn it.
const SIGNALS: [c_int; 8] = [
    libc::SIGTERM,
    libc::SIGINT,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// A bit for each signal that has come while they were held.
static ARRIVED: AtomicU64 = AtomicU64::new(0);
/// Handlers belong to the process, so only one thread at a time may replace them.
static HOLDER: Mutex<()> = Mutex::new(());

/// While this lasts, those signals are only noted. Dropping it puts the program's handlers back and sends them again.
///
/// Blocking them would not do: any other thread of the program's or of MPI's could take one and end the process.
pub struct HeldSignals {
    replaced: Vec<(c_int, libc::sigaction)>,
    _holder: MutexGuard<'static, ()>,
}

impl HeldSignals {
    /// Starts holding them, once no other thread does.
    pub fn new() -> Self {
        let _holder = HOLDER.lock().unwrap_or_else(PoisonError::into_inner);
        Self { replaced: SIGNALS.into_iter().filter_map(hold).collect(), _holder }
    }
}

/// Replaces a signal's action unless it is ignored, and returns the old one.
fn hold(signal: c_int) -> Option<(c_int, libc::sigaction)> {
    extern "C" fn note(signal: c_int) {
        ARRIVED.fetch_or(1 << signal, SeqCst);
    }
    let previous = action_of(signal);
    if previous.sa_sigaction == libc::SIG_IGN {
        return None;
    }
    let sa_sigaction = note as extern "C" fn(c_int) as libc::sighandler_t;
    set_action(signal, &libc::sigaction { sa_sigaction, sa_flags: libc::SA_RESTART, ..previous });
    Some((signal, previous))
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        for (signal, previous) in &self.replaced {
            set_action(*signal, previous);
        }
        let arrived = ARRIVED.swap(0, SeqCst);
        for signal in SIGNALS.into_iter().filter(|signal| arrived & 1 << signal != 0) {
            // SAFETY: the calls have no preconditions.
            unsafe { libc::kill(libc::getpid(), signal) };
        }
    }
}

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
