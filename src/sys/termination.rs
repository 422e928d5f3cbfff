//! Lets the library save something when SIGTERM or SIGINT comes, before the signal does what it would have done.
//!
//! A handler may do next to nothing, so it wakes a thread for the work, and holds the interrupted one until that is done.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::{Duration, Instant};

use super::signals::{action_of, set_action};
use super::threads::Thread;

const SIGNALS: [c_int; 2] = [libc::SIGTERM, libc::SIGINT];
/// The work may need a lock of the C library's that the interrupted thread holds. Then the signal goes on after this time.
const TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How often a signal is sent again, because it has come at a bad moment.
const RETRIES: usize = 2000;
const STACK_BYTES: usize = 2 << 20;

/// The values of `STATE` beside a signal's number, which asks for the work.
const IDLE: c_int = 0;
const DONE: c_int = -1;
const POSTPONED: c_int = -2;

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Each action that is displaced gets a handler of its own. So a program that saves ours, and later calls or restores it,
/// gets what it would have got.
const HANDLERS: [Handler; 6] = [handle::<0>, handle::<1>, handle::<2>, handle::<3>, handle::<4>, handle::<5>];
static DISPLACED: [OnceLock<libc::sigaction>; HANDLERS.len()] = [const { OnceLock::new() }; HANDLERS.len()];

static WORKER: OnceLock<Thread> = OnceLock::new();
static STATE: AtomicI32 = AtomicI32::new(IDLE);
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// What has become of the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// It is done, or has failed for good.
    Done,
    /// The interrupted thread may hold a lock that it needs. The signal is sent again in a moment.
    Blocked,
}

/// Has `work` run, with the signal's name, before either signal takes effect. Only the first `work` ever counts.
pub fn intercept(work: fn(&str) -> Attempt) {
    if WORKER.get().is_none()
        && let Ok(thread) = Thread::start("lop2-signals", STACK_BYTES, move || serve(work))
    {
        WORKER.get_or_init(|| thread);
    }
    IS_WANTED.store(true, SeqCst);
    reinstate();
}

/// Steps in front of any handler that the program has installed since [`intercept`].
pub fn reinstate() {
    for signal in SIGNALS.into_iter().filter(|_| IS_WANTED.load(SeqCst)) {
        let current = action_of(signal);
        if current.sa_sigaction == libc::SIG_IGN || slot_of(&current).is_some() {
            continue;
        }
        let is_for_it = |slot: &OnceLock<libc::sigaction>| {
            let displaced = slot.get_or_init(|| current);
            (displaced.sa_sigaction, displaced.sa_flags) == (current.sa_sigaction, current.sa_flags)
        };
        if let Some(slot) = DISPLACED.iter().position(is_for_it) {
            let sa_flags = current.sa_flags | libc::SA_SIGINFO;
            set_action(signal, &libc::sigaction { sa_sigaction: HANDLERS[slot] as usize, sa_flags, ..current });
        }
    }
}

pub fn release() {
    for signal in SIGNALS.into_iter().filter(|_| IS_WANTED.load(SeqCst)) {
        if let Some(displaced) = slot_of(&action_of(signal)).and_then(|slot| DISPLACED[slot].get()) {
            set_action(signal, displaced);
        }
    }
    IS_WANTED.store(false, SeqCst);
}

fn slot_of(action: &libc::sigaction) -> Option<usize> {
    HANDLERS.iter().position(|&handler| handler as usize == action.sa_sigaction)
}

fn serve(work: fn(&str) -> Attempt) {
    let mut retries = 0;
    loop {
        let signal = STATE.load(SeqCst);
        if signal <= IDLE {
            std::thread::park();
            continue;
        }
        let attempt = work(if signal == libc::SIGINT { "SIGINT" } else { "SIGTERM" });
        let postpones = attempt == Attempt::Blocked && retries < RETRIES;
        retries = if postpones { retries + 1 } else { 0 };
        let is_awaited =
            STATE.compare_exchange(signal, if postpones { POSTPONED } else { DONE }, SeqCst, SeqCst).is_ok();
        if is_awaited && postpones {
            while STATE.load(SeqCst) == POSTPONED {
                std::thread::sleep(POLL_INTERVAL);
            }
            std::thread::sleep(POLL_INTERVAL);
            // SAFETY: the calls have no preconditions.
            unsafe { libc::kill(libc::getpid(), signal) };
        }
    }
}

/// Has the work done, and returns whether the signal may now take effect. It allocates nothing and takes no lock.
fn ask_for_work(signal: c_int) -> bool {
    let Some(worker) = WORKER.get().filter(|worker| IS_WANTED.load(SeqCst) && !worker.is_gone()) else { return true };
    let start = Instant::now();
    // A second signal, as from a user who insists, does not wait.
    if STATE.compare_exchange(IDLE, signal, SeqCst, SeqCst).is_err() {
        return true;
    }
    worker.unpark();
    while STATE.load(SeqCst) == signal && start.elapsed() < TIMEOUT {
        std::thread::sleep(POLL_INTERVAL);
    }
    STATE.swap(IDLE, SeqCst) != POSTPONED
}

extern "C" fn handle<const SLOT: usize>(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(displaced) = DISPLACED[SLOT].get() else { return };
    let is_called_by_a_handler = slot_of(&action_of(signal)) != Some(SLOT);
    // SAFETY: the location is this thread's.
    let errno = unsafe { libc::__errno_location().read() };
    let takes_effect = is_called_by_a_handler && displaced.sa_flags & libc::SA_RESETHAND == 0 || ask_for_work(signal);
    // SAFETY: as above. The displaced handler has the signature that its flags say.
    unsafe {
        libc::__errno_location().write(errno);
        match displaced.sa_sigaction {
            _ if !takes_effect => {}
            // A program passes a signal on only to a function, and would not have found one.
            libc::SIG_DFL if is_called_by_a_handler => {}
            libc::SIG_DFL => {
                set_action(signal, displaced);
                libc::raise(signal);
            }
            handler if displaced.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(handler)(signal, details, context);
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
