//! Shares SIGSEGV with the program.
//!
//! Once there are guards, ours must be the handler that the system calls, even if the program, PETSc or a crash reporter
//! installs one later. So the library stands in for `sigaction` and `signal`, as Java's `libjsig` does. It keeps what
//! they are given for SIGSEGV, and passes each fault that no guard explains on to that. All other calls go straight to
//! the C library, and so do all calls of a process without guards.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use libc::{SIGSEGV, sighandler_t, siginfo_t};

use super::guard;

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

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
        // SAFETY: zeros are a valid set of signals, and the flag excludes other references.
        unsafe {
            let (mut all, mut before): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            while self.is_busy.swap(true, Acquire) {
                std::hint::spin_loop();
            }
            let result = work(&mut *self.value.get());
            self.is_busy.store(false, Release);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            result
        }
    }
}

/// The function of this name that the program would have called without us.
fn next(name: &CStr, found: &AtomicPtr<c_void>) -> *mut c_void {
    if found.load(Relaxed).is_null() {
        // SAFETY: the name is a string.
        found.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    found.load(Relaxed)
}

fn system_sigaction() -> Sigaction {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    unsafe extern "C" {
        fn __sigaction(signal: c_int, action: *const libc::sigaction, previous: *mut libc::sigaction) -> c_int;
    }
    // SAFETY: that is the function's type. If we were loaded after the C library, there is no next one.
    unsafe { std::mem::transmute::<*mut c_void, Option<Sigaction>>(next(c"sigaction", &FOUND)) }.unwrap_or(__sigaction)
}

fn system_signal() -> Signal {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    unsafe extern "C" {
        fn bsd_signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
    }
    // SAFETY: as for `sigaction`.
    unsafe { std::mem::transmute::<*mut c_void, Option<Signal>>(next(c"signal", &FOUND)) }.unwrap_or(bsd_signal)
}

/// Installs our handler with the stack and the mask that the program wants for its own, and returns what it replaces.
fn install(programs: &libc::sigaction) -> libc::sigaction {
    let ours = libc::sigaction {
        sa_sigaction: on_fault as *const () as sighandler_t,
        sa_flags: programs.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO,
        ..*programs
    };
    let mut replaced = ours;
    // SAFETY: both are valid actions, and the handler has the form that the flags say.
    unsafe { system_sigaction()(SIGSEGV, &ours, &mut replaced) };
    replaced
}

/// Makes sure that guards' faults reach us, and returns false where they cannot be resumed.
pub(super) fn catch() -> bool {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    *IS_POSSIBLE.get_or_init(|| {
        // Valgrind does not keep registers exact at a fault.
        if std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload")) {
            return false;
        }
        PROGRAMS_ACTION.with(|action| {
            *action = install(action);
            install(action);
            IS_CAUGHT.store(true, Release);
        });
        true
    })
}

extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes the signal's details. They have an address only if it raised the signal itself.
    let (errno, address) = unsafe { (*libc::__errno_location(), ((*info).si_code > 0).then(|| (*info).si_addr())) };
    let is_explained = address.is_some_and(|address| guard::admit(address.addr()));
    // SAFETY: the location is this thread's.
    unsafe { *libc::__errno_location() = errno };
    if is_explained {
        return;
    }
    let action = PROGRAMS_ACTION.with(|action| {
        let present = *action;
        if present.sa_flags & libc::SA_RESETHAND != 0 {
            action.sa_sigaction = libc::SIG_DFL;
        }
        present
    });
    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the program gave the handler for this signal. One that takes only the number ignores the rest.
    unsafe {
        match action.sa_sigaction {
            libc::SIG_IGN if address.is_none() => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A fault comes again when we return, and then ends the process where it happened.
                system_sigaction()(signal, &std::mem::zeroed(), null_mut());
                if address.is_none() {
                    libc::raise(signal);
                }
            }
            handler => std::mem::transmute::<sighandler_t, Handler>(handler)(signal, info, context),
        }
    }
}

/// The C library's `sigaction`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, action: *const libc::sigaction, previous: *mut libc::sigaction) -> c_int {
    // SAFETY: the program passes actions or NULL.
    unsafe {
        if signal != SIGSEGV || !IS_CAUGHT.load(Acquire) {
            return system_sigaction()(signal, action, previous);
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

/// The C library's `signal`.
#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the program passes a handler, and zeros are a valid action.
    unsafe {
        if signal != SIGSEGV || !IS_CAUGHT.load(Acquire) {
            return system_signal()(signal, handler);
        }
        let mut previous: libc::sigaction = std::mem::zeroed();
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_RESTART, ..previous };
        sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    }
}

/// Runs `work` for a fault, on a thread of its own if the handler has only the program's small stack for signals.
pub(super) fn with_ample_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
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
