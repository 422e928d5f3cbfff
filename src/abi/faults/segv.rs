//! Shares SIGSEGV with the program.
//!
//! Once there are guards, ours must be the handler that the system calls, even if the program, PETSc or a crash reporter
//! installs one later. So the library stands in for `sigaction` and `signal`, as Java's `libjsig` does. It keeps what
//! they are given for SIGSEGV, and passes each fault that no guard explains on to that. A process without guards keeps
//! its actions as it gives them.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use libc::{SIG_SETMASK, SIGSEGV, sighandler_t, siginfo_t, ucontext_t};

use super::handlers::Handler;
use super::masks::Mask;
use super::system::{Signal, is_stood_in_for, system};
use super::{guard, handlers, masks};
use crate::sys::loader::loaded_function;
use crate::sys::reentry::is_inside;

/// Whether a look would find rows in a hidden order.
static IS_LOOK_AWAITED: AtomicBool = AtomicBool::new(false);
static ON_AWAITED_LOOK: OnceLock<fn(bool)> = OnceLock::new();
static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
// SAFETY: zeros are the default action.
static PROGRAMS_ACTION: Action = Action { is_busy: AtomicBool::new(false), value: unsafe { std::mem::zeroed() } };

/// An action that handlers may read and change, which rules out a `Mutex`.
struct Action {
    is_busy: AtomicBool,
    value: UnsafeCell<libc::sigaction>,
}

// SAFETY: `with` admits one thread at a time.
unsafe impl Sync for Action {}

impl Action {
    /// Runs `work` with all signals blocked, so that no handler can find its own thread in the way.
    fn with<T>(&self, work: impl FnOnce(&mut libc::sigaction) -> T) -> T {
        let before = Mask::full().apply(SIG_SETMASK);
        while self.is_busy.swap(true, Acquire) {
            std::hint::spin_loop();
        }
        // SAFETY: the flag excludes other references.
        let result = work(unsafe { &mut *self.value.get() });
        self.is_busy.store(false, Release);
        before.apply(SIG_SETMASK);
        result
    }
}

/// Installs our handler on the stack that the program wants for its own, and returns what it replaces.
fn install(programs: &libc::sigaction) -> libc::sigaction {
    let ours = libc::sigaction {
        sa_sigaction: on_fault as Handler as sighandler_t,
        sa_flags: programs.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO,
        sa_mask: Mask::full().0,
        ..*programs
    };
    let mut replaced = ours;
    // SAFETY: both are valid actions, and the handler has the form that the flags say.
    unsafe { (system().sigaction)(SIGSEGV, &ours, &mut replaced) };
    replaced
}

/// Makes sure that guards' faults reach us, and returns false where they cannot be resumed.
pub fn catch() -> bool {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    *IS_POSSIBLE.get_or_init(|| {
        // Valgrind does not keep registers exact at a fault.
        if std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload")) {
            return false;
        }
        // ThreadSanitizer runs handlers late, and blocks all signals meanwhile in a way that we may not see.
        if loaded_function(c"__tsan_acquire").is_some() {
            return false;
        }
        PROGRAMS_ACTION.with(|action| {
            *action = install(action);
            install(action);
            IS_CAUGHT.store(true, Release);
        });
        masks::unblock_faults();
        if is_stood_in_for() {
            handlers::enclose_all();
        }
        true
    })
}

/// Says what must happen before a look that is awaited. It is told whether the thread is in one of the library's calls.
pub fn on_awaited_look(give_way: fn(bool)) {
    ON_AWAITED_LOOK.get_or_init(|| give_way);
}

/// Says whether the next touch of any guarded field is awaited.
pub fn await_look(is_awaited: bool) {
    IS_LOOK_AWAITED.store(is_awaited, Release);
}

extern "C-unwind" fn on_fault(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the location is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    // SAFETY: the system passes the signal's details. They have an address only if it raised the signal itself.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr()) };
    // SAFETY: the system passes the context of the interrupted code.
    let interrupted = Mask(unsafe { (*context.cast::<ucontext_t>()).uc_sigmask });
    // A true crash may come while this very thread holds a guard's lock, and must not become a hang.
    let perhaps_guarded = address.filter(|_| !handlers::is_undisturbed()).map(<*mut c_void>::addr);
    if IS_LOOK_AWAITED.load(Acquire)
        && perhaps_guarded.is_some_and(guard::is_look)
        && let Some(give_way) = ON_AWAITED_LOOK.get()
    {
        // That is a call of the library like any other, and threads that it starts inherit the mask.
        let handlers_mask = interrupted.apply(SIG_SETMASK);
        let is_in_a_call = is_inside();
        with_ample_stack(|| give_way(is_in_a_call));
        handlers_mask.apply(SIG_SETMASK);
    }
    let is_explained = perhaps_guarded.is_some_and(guard::admit);
    // SAFETY: the location is this thread's.
    unsafe { *libc::__errno_location() = errno };
    if !is_explained {
        pass_on(info, context, interrupted, address);
    }
}

/// Does what the program's own action would have done about a fault at `address`, or a signal that was sent.
fn pass_on(info: *mut siginfo_t, context: *mut c_void, interrupted: Mask, address: Option<*mut c_void>) {
    let action = PROGRAMS_ACTION.with(|action| {
        let present = *action;
        if present.sa_flags & libc::SA_RESETHAND != 0 {
            action.sa_sigaction = libc::SIG_DFL;
        }
        present
    });
    if action.sa_sigaction == libc::SIG_IGN && address.is_none() {
        return;
    }
    if matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) || interrupted.blocks_faults() {
        // SAFETY: zeros are the default action. A fault comes again when we return, and ends the process where it happened.
        unsafe {
            (system().sigaction)(SIGSEGV, &std::mem::zeroed(), null_mut());
            if address.is_none() {
                libc::raise(SIGSEGV);
            }
        }
        return;
    }
    let mut mask = Mask(action.sa_mask);
    mask.add_all(&interrupted);
    if action.sa_flags & libc::SA_NODEFER == 0 {
        mask.set(SIGSEGV, true);
    }
    mask.with_proxy().apply(SIG_SETMASK);
    // SAFETY: the program gave the handler for this signal.
    let handler = unsafe { std::mem::transmute::<sighandler_t, Handler>(action.sa_sigaction) };
    handler(SIGSEGV, info, context);
}

/// The C library's `sigaction`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, action: *const libc::sigaction, previous: *mut libc::sigaction) -> c_int {
    // SAFETY: the program passes actions or NULL.
    unsafe {
        if signal != SIGSEGV || !IS_CAUGHT.load(Acquire) {
            let status = (system().sigaction)(signal, action, previous);
            if status == 0 {
                if let Some(previous) = previous.as_mut() {
                    handlers::show_action(signal, previous);
                }
                handlers::enclose(signal);
            }
            return status;
        }
        let wanted = action.as_ref().copied();
        let replaced = PROGRAMS_ACTION.with(|kept| {
            let Some(wanted) = wanted else { return *kept };
            install(&wanted);
            std::mem::replace(kept, wanted)
        });
        if let Some(previous) = previous.as_mut() {
            *previous = replaced;
        }
    }
    0
}

/// # Safety
/// `handler` is a function for a signal, `SIG_DFL` or `SIG_IGN`.
unsafe fn set_handler(signal: c_int, handler: sighandler_t, flags: c_int, systems: Signal) -> sighandler_t {
    // SAFETY: the caller vouches for the handler, and zeros are a valid action.
    unsafe {
        if signal != SIGSEGV || !IS_CAUGHT.load(Acquire) {
            let previous = handlers::shown_handler(signal, systems(signal, handler));
            handlers::enclose(signal);
            return previous;
        }
        let mut previous: libc::sigaction = std::mem::zeroed();
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..previous };
        sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    }
}

/// The C library's `signal`.
#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the program passes a handler.
    unsafe { set_handler(signal, handler, libc::SA_RESTART, system().signal) }
}

/// What `signal` means in a program that is compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the program passes a handler.
    unsafe { set_handler(signal, handler, libc::SA_RESETHAND | libc::SA_NODEFER, system().sysv_signal) }
}

/// Runs `work` for a fault, on a thread of its own if the handler has only the program's small stack for signals.
pub fn with_ample_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // SAFETY: zeros are valid for the structure, which the call fills.
    let is_cramped = unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_ONSTACK != 0
    };
    if is_cramped {
        std::thread::scope(|scope| scope.spawn(work).join()).expect("a copy does not panic")
    } else {
        work()
    }
}
