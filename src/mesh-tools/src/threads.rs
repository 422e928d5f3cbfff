//! Sharing a large table among the cores. No result depends on how many there are.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread;

use lop2::sys::affinity;

/// Less work than this does not pay for a thread.
const LEAST_ROWS: usize = if cfg!(test) { 8 } else { 1 << 15 };
/// More would only wait for the memory.
const MOST_THREADS: usize = 16;

/// How many of a table's `rows` each thread should take.
pub fn share(rows: usize) -> usize {
    if rows <= LEAST_ROWS {
        return LEAST_ROWS;
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    rows.div_ceil(cores.min(MOST_THREADS)).max(LEAST_ROWS)
}

/// Gives each item a thread, and returns the results in order.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, task: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut items = items.into_iter();
    let task = &task;
    let first = items.next();
    let others: Vec<T> = items.collect();
    if others.is_empty() {
        return first.map(task).into_iter().collect();
    }
    // The kernel can leave a new thread on its parent's CPU for longer than the task takes.
    let cpus = &affinity::thread_cpus();
    let settle = |thread: usize| {
        affinity::bind_thread(cpus.iter().cycle().nth(thread).map_or(&[], std::slice::from_ref));
        affinity::bind_thread(cpus);
    };
    thread::scope(|scope| {
        let spawn = |(thread, item)| {
            scope.spawn(move || {
                settle(thread);
                task(item)
            })
        };
        settle(0);
        let others: Vec<_> = (1..).zip(others).map(spawn).collect();
        // This lets a thread that is still here move on.
        thread::yield_now();
        let others = others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        first.map(task).into_iter().chain(others).collect()
    })
}
