//! Waiting for another thread.

use std::thread;
use std::time::Instant;

use super::contention::LATE;

/// Spins so many times, and then calls `rest` between looks.
#[inline]
pub fn wait_until(mut spins: u32, ready: impl Fn() -> bool, mut rest: impl FnMut()) {
    while !ready() {
        if spins > 0 {
            spins -= 1;
            std::hint::spin_loop();
        } else {
            rest();
        }
    }
}

/// Waits for a thread that is at work, and returns whether that was [`LATE`].
#[inline]
pub fn wait_for_work(spins: u32, is_done: impl Fn() -> bool) -> bool {
    let mut waiting_since = None;
    let rest = || {
        waiting_since.get_or_insert_with(Instant::now);
        thread::yield_now();
    };
    wait_until(spins, is_done, rest);
    waiting_since.is_some_and(|start| start.elapsed() > LATE)
}
