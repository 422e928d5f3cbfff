//! Work on background threads that must not be under way while the process exits.
//!
//! A GPU's compiler registers exit handlers as it runs, so those come before any of ours, and destroy what it is using.
//! Only the destructors of the exiting thread's own variables come earlier still.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::signals;

/// A signal's handler may have interrupted the thread that the work is waiting for.
const PATIENCE_IN_A_HANDLER: Duration = Duration::from_secs(10);

static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// The process that those run in. A forked one has the count, but not the threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Runs `work`, unless the process has begun to exit.
pub fn unless_exiting(work: impl FnOnce()) {
    struct Running;
    impl Drop for Running {
        fn drop(&mut self) {
            RUNNING.fetch_sub(1, SeqCst);
        }
    }
    PROCESS.store(std::process::id(), SeqCst);
    RUNNING.fetch_add(1, SeqCst);
    let _running = Running;
    if !IS_EXITING.load(SeqCst) {
        work();
    }
}

/// For a thread that is ending the process. Waits for the work that has begun, and lets no more begin. It takes no lock.
pub fn finish() {
    IS_EXITING.store(true, SeqCst);
    let is_running = || RUNNING.load(SeqCst) > 0 && PROCESS.load(SeqCst) == std::process::id();
    let deadline = (is_running() && signals::is_in_a_handler()).then(|| Instant::now() + PATIENCE_IN_A_HANDLER);
    while is_running() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        std::thread::sleep(Duration::from_millis(1));
    }
}
