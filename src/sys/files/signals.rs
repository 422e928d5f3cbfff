//! Putting off the signals that end a job, for as long as a file is half changed.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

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
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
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
    // SAFETY: an action has only numbers and pointers, for which zero is valid, and the handler only sets an atomic.
    unsafe {
        let mut previous: libc::sigaction = std::mem::zeroed();
        let mut noting: libc::sigaction = std::mem::zeroed();
        noting.sa_sigaction = note as extern "C" fn(c_int) as libc::sighandler_t;
        noting.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, null(), &mut previous);
        let is_held = previous.sa_sigaction != libc::SIG_IGN && libc::sigaction(signal, &noting, null_mut()) == 0;
        is_held.then_some((signal, previous))
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        for (signal, previous) in &self.replaced {
            // SAFETY: the action is the one that the system gave us for this signal.
            unsafe { libc::sigaction(*signal, previous, null_mut()) };
        }
        let arrived = ARRIVED.swap(0, SeqCst);
        for signal in SIGNALS.into_iter().filter(|signal| arrived & 1 << signal != 0) {
            // SAFETY: the calls have no preconditions.
            unsafe { libc::kill(libc::getpid(), signal) };
        }
    }
}
