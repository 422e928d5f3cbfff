//! Working on a program's files on all cores.

use std::sync::{Mutex, PoisonError};
use std::{panic, thread};

use crate::Error;

/// libclang parses recursively, and so do we.
const STACK_BYTES: usize = 256 << 20;

/// The result of `job` for each item, in order. Each thread first calls `start`, for what it keeps between its jobs.
pub fn map<Item: Send, State, T: Send>(
    items: Vec<Item>,
    start: impl Fn() -> State + Sync,
    job: impl Fn(&State, Item) -> T + Sync,
) -> Result<Vec<T>, Error> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let work = || {
        let state = start();
        let turns = std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next());
        turns.map(|(position, item)| (position, job(&state, item))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let workers: Vec<_> = (0..threads).map(spawn).collect::<Result<_, _>>()?;
        let finished = workers.into_iter().map(|worker| worker.join().unwrap_or_else(|p| panic::resume_unwind(p)));
        Ok(finished.flatten().collect::<Vec<_>>())
    })
    .map_err(|cause: std::io::Error| Error::new(format!("cannot start a thread: {cause}")))?;
    results.sort_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
