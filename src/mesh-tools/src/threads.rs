//! Sharing a large table among the cores. No result depends on how many there are.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread;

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
    let (mut items, task) = (items.into_iter(), &task);
    let first = items.next();
    thread::scope(|scope| {
        let others: Vec<_> = items.map(|item| scope.spawn(move || task(item))).collect();
        let others = others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        first.map(task).into_iter().chain(others).collect()
    })
}
