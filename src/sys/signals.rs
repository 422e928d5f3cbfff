//! Keeps the program's signals away from threads that it has not started.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;

/// These concern the thread that gets them: its faults, its failed writes, and a sampling profiler's clock.
const OF_A_THREAD: [c_int; 12] = [
    libc::SIGSEGV,
    libc::SIGSTKFLT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGABRT,
    libc::SIGPIPE,
    libc::SIGXFSZ,
    libc::SIGPROF,
    libc::SIGVTALRM,
];

/// While this lasts, the calling thread blocks asynchronous signals. A thread that it starts meanwhile, itself or
/// through another library, blocks them for good.
pub struct SignalsBlocked {
    before: libc::sigset_t,
    _of_this_thread: PhantomData<*const ()>,
}

impl SignalsBlocked {
    /// Starts blocking.
    #[expect(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Self {
        // SAFETY: a set is only bits, and both are valid for writing.
        unsafe {
            let mut asynchronous = std::mem::zeroed();
            libc::sigfillset(&mut asynchronous);
            for signal in OF_A_THREAD {
                libc::sigdelset(&mut asynchronous, signal);
            }
            let mut before = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, &asynchronous, &mut before);
            Self { before, _of_this_thread: PhantomData }
        }
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and the call needs no output.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, null_mut()) };
    }
}

/// Whether the caller is probably in the handler of a signal that ends jobs: one is blocked while its handler runs.
pub fn is_in_a_handler() -> bool {
    // SAFETY: a set is only bits, and the call changes no mask without a new one.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null_mut(), &mut blocked);
        let is_blocked = |signal| libc::sigismember(&blocked, signal) == 1;
        let signals =
            [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGSEGV];
        signals.into_iter().any(is_blocked)
    }
}
