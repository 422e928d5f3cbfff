//! Signal masks and actions. Threads that the program has not started must not get its signals.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, SigmaskHow};

/// These concern the thread that gets them: its faults, its failed writes, and a sampling profiler's clock.
const OF_A_THREAD: [Signal; 12] =
    [SIGSEGV, SIGSTKFLT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPIPE, SIGXFSZ, SIGPROF, SIGVTALRM];

/// While this lasts, the calling thread blocks asynchronous signals. A thread that it starts meanwhile, itself or
/// through another library, blocks them for good.
pub struct SignalsBlocked {
    before: SigSet,
    _of_this_thread: PhantomData<*const ()>,
}

impl SignalsBlocked {
    pub fn new() -> Self {
        let mut asynchronous = SigSet::all();
        for signal in OF_A_THREAD {
            asynchronous.remove(signal);
        }
        Self { before: block(asynchronous), _of_this_thread: PhantomData }
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        _ = self.before.thread_set_mask();
    }
}

/// Whether the caller is probably in the handler of a signal that ends jobs: one is blocked while its handler runs.
pub fn is_in_a_handler() -> bool {
    let blocked = block(SigSet::empty());
    [SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGSEGV].into_iter().any(|signal| blocked.contains(signal))
}

/// Blocks more signals on the calling thread, and returns those that were blocked before.
pub(super) fn block(signals: SigSet) -> SigSet {
    signals.thread_swap_mask(SigmaskHow::SIG_BLOCK).expect("blocking is a valid request")
}

/// What a signal does now.
pub(super) fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: an action is plain data, and the call only reads the present one.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

/// Changes that, to a handler of ours or to an action that was in force before.
pub(super) fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: the action is one of ours, or one that was in force before.
    unsafe { libc::sigaction(signal, action, null_mut()) };
}
