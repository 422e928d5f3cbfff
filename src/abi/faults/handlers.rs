//! Lets the program's handlers of other signals touch guarded handles.
//!
//! Once there are guards, the system calls [`enter`] in place of each handler. That unblocks SIGSEGV, whether the action,
//! `sigsuspend` or `ppoll` has blocked it. It also makes a signal wait while its thread holds a lock that a fault needs.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard};

use libc::{SA_SIGINFO, SIG_DFL, SIG_IGN, sighandler_t, siginfo_t, ucontext_t};

use super::masks::{self, Mask};
use super::system::{LAST_SIGNAL, action_of, system};
use crate::abi::boundary;

/// A handler that takes only the number ignores the rest. It may throw, or end its thread.
pub type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

/// The thread cannot go on until one of these has been handled.
const URGENT: [c_int; 6] = [libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];

/// What the program has installed, where the system has `enter`.
struct Installed {
    handler: AtomicUsize,
    takes_details: AtomicBool,
}

static INSTALLED: [Installed; LAST_SIGNAL as usize + 1] =
    [const { Installed { handler: AtomicUsize::new(SIG_DFL), takes_details: AtomicBool::new(false) } }; _];
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// Shared only with the thread's own handlers.
struct Deferrals {
    /// How many [`Undisturbed`] the thread has.
    depth: AtomicU32,
    /// A bit for each signal that is pending and blocked until it has none.
    signals: AtomicU64,
}

thread_local! {
    static DEFERRALS: Deferrals = const { Deferrals { depth: AtomicU32::new(0), signals: AtomicU64::new(0) } };
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn address_of_enter() -> sighandler_t {
    enter as Handler as sighandler_t
}

/// Steps in front of every handler, from now on.
pub fn enclose_all() {
    IS_WANTED.store(true, SeqCst);
    for signal in 1..=LAST_SIGNAL {
        enclose(signal);
    }
}

/// Steps in front of the handler of `signal`, if there are guards.
pub fn enclose(signal: c_int) {
    if signal == libc::SIGSEGV || !IS_WANTED.load(SeqCst) {
        return;
    }
    let action = action_of(signal);
    if [SIG_DFL, SIG_IGN, address_of_enter()].contains(&action.sa_sigaction) {
        return;
    }
    let installed = &INSTALLED[signal as usize];
    installed.takes_details.store(action.sa_flags & SA_SIGINFO != 0, Relaxed);
    installed.handler.store(action.sa_sigaction, Release);
    install_enter(signal, action);
}

fn install_enter(signal: c_int, action: libc::sigaction) {
    let ours = libc::sigaction { sa_sigaction: address_of_enter(), sa_flags: action.sa_flags | SA_SIGINFO, ..action };
    // SAFETY: the handler has the form that the flags say.
    unsafe { (system().sigaction)(signal, &ours, null_mut()) };
}

/// The program's view of a handler that the system has reported.
pub fn shown_handler(signal: c_int, handler: sighandler_t) -> sighandler_t {
    if handler == address_of_enter() { INSTALLED[signal as usize].handler.load(Acquire) } else { handler }
}

/// The same for an action.
pub fn show_action(signal: c_int, action: &mut libc::sigaction) {
    if action.sa_sigaction == address_of_enter() && !INSTALLED[signal as usize].takes_details.load(Relaxed) {
        action.sa_flags &= !SA_SIGINFO;
    }
    action.sa_sigaction = shown_handler(signal, action.sa_sigaction);
}

extern "C-unwind" fn enter(signal: c_int, details: *mut siginfo_t, context: *mut c_void) {
    if is_undisturbed() && !URGENT.contains(&signal) {
        // SAFETY: the system passes both.
        return unsafe { defer(signal, details, context.cast()) };
    }
    masks::unblock_faults();
    // SAFETY: `enclose` has stored the handler that the program gave for this signal.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(INSTALLED[signal as usize].handler.load(Acquire)) };
    handler(signal, details, context);
}

/// Sends the thread its signal again, and leaves that blocked in the code that it has interrupted.
///
/// # Safety
/// The arguments are those of a running handler.
unsafe fn defer(signal: c_int, details: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the location is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    Mask::full().apply(libc::SIG_BLOCK);
    DEFERRALS.with(|deferrals| deferrals.signals.fetch_or(bit(signal), Relaxed));
    let action = action_of(signal);
    if action.sa_sigaction == SIG_DFL && action.sa_flags & libc::SA_RESETHAND != 0 {
        install_enter(signal, action);
    }
    // SAFETY: the caller vouches for the details and the context, from which the system restores the mask.
    unsafe {
        libc::sigaddset(&raw mut (*context).uc_sigmask, signal);
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), libc::syscall(libc::SYS_gettid), signal, details);
        *libc::__errno_location() = errno;
    }
}

pub fn is_undisturbed() -> bool {
    DEFERRALS.with(|deferrals| deferrals.depth.load(Relaxed) > 0)
}

/// While this lasts, the program's handlers wait to run on this thread. It costs a system call only if one has had to.
pub struct Undisturbed {
    outer_depth: u32,
    /// The signals that interrupted code has yet to let in.
    outer_signals: u64,
    _of_this_thread: PhantomData<*const ()>,
}

impl Undisturbed {
    #[inline]
    pub fn begin() -> Self {
        DEFERRALS.with(|deferrals| {
            let outer_depth = deferrals.depth.load(Relaxed);
            let outer_signals = deferrals.signals.load(Relaxed);
            compiler_fence(SeqCst);
            deferrals.depth.store(outer_depth + 1, Relaxed);
            compiler_fence(SeqCst);
            Self { outer_depth, outer_signals, _of_this_thread: PhantomData }
        })
    }
}

impl Drop for Undisturbed {
    #[inline]
    fn drop(&mut self) {
        DEFERRALS.with(|deferrals| {
            compiler_fence(SeqCst);
            deferrals.depth.store(self.outer_depth, Relaxed);
            compiler_fence(SeqCst);
            let signals = deferrals.signals.load(Relaxed) & !self.outer_signals;
            if signals != 0 && self.outer_depth == 0 {
                deferrals.signals.fetch_and(!signals, Relaxed);
                let_in(signals);
            }
        });
    }
}

#[cold]
fn let_in(signals: u64) {
    let mut mask = Mask::empty();
    for signal in (1..=LAST_SIGNAL).filter(|&signal| signals & bit(signal) != 0) {
        mask.set(signal, true);
    }
    mask.apply(libc::SIG_UNBLOCK);
}

/// A lock that a fault may need. The fields drop in this order.
pub struct Held<'a, T> {
    value: MutexGuard<'a, T>,
    _undisturbed: Undisturbed,
}

/// Locks `mutex` so that no handler can find its own thread in the way.
#[inline]
pub fn hold<T>(mutex: &Mutex<T>) -> Held<'_, T> {
    let undisturbed = Undisturbed::begin();
    Held { value: boundary::lock(mutex), _undisturbed: undisturbed }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
