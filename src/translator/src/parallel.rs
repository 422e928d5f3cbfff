//! Working on a program's files on all cores.

use std::sync::{Mutex, PoisonError};
use std::{panic, thread};

use crate::Error;

/// Threads with large stacks, as parsers and analyses recurse.
#[derive(Clone, Copy)]
pub struct Workers {
    pub stack_bytes: usize,
    pub max_threads: usize,
}

impl Workers {
    /// The result of `job` for each item, in order. Each thread first calls `start`, for what it keeps between its
    /// jobs.
    pub fn map<Item: Send, State, T: Send>(
        self,
        items: Vec<Item>,
        start: impl Fn() -> State + Sync,
        job: impl Fn(&State, Item) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(self.max_threads).min(items.len());
        let queue = Mutex::new(items.into_iter().enumerate());
        let work = || {
            let state = start();
            let turns = std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next());
            turns.map(|(position, item)| (position, job(&state, item))).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().stack_size(self.stack_bytes).spawn_scoped(scope, work);
            let workers: Vec<_> = (0..threads).map(spawn).collect::<Result<_, _>>()?;
            let finished = workers.into_iter().map(|worker| worker.join().unwrap_or_else(|p| panic::resume_unwind(p)));
            Ok(finished.flatten().collect::<Vec<_>>())
        })
        .map_err(|cause: std::io::Error| Error::new(format!("cannot start a thread: {cause}")))?;
        results.sort_by_key(|(position, _)| *position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Runs one job on such a thread.
    pub fn run<T: Send>(self, job: impl Fn() -> Result<T, Error> + Sync) -> Result<T, Error> {
        self.map(vec![()], || (), |(), ()| job())?.remove(0)
    }
}
