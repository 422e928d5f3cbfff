//! Compiles kernels ahead of need on background threads, while the program reads its mesh.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::Compiler;
use super::cache::DiskCache;
use crate::base::Result;

/// Compilers recurse deeply on large kernels.
const STACK_BYTES: usize = 32 << 20;

type Image = Arc<OnceLock<Result<Vec<u8>>>>;

struct Shared {
    compiler: Arc<dyn Compiler>,
    disk: DiskCache,
    images: Mutex<FxHashMap<u128, Image>>,
    queue: Mutex<VecDeque<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// Compiles `source`, or waits for the thread that already is.
    fn build(&self, source: &str) -> Result<Vec<u8>> {
        let key = xxh3_128([self.compiler.identity(), source].join("\0").as_bytes());
        let image = Arc::clone(lock(&self.images).entry(key).or_default());
        image.get_or_init(|| self.disk.get_or_compile(key, || self.compiler.compile(source))).clone()
    }

    fn next(&self) -> Option<String> {
        lock(&self.queue).pop_front()
    }
}

/// A compiler with a disk cache and background threads.
pub struct Builder {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

impl Builder {
    /// Keeps its results in `cache_folder`, if there is one.
    pub fn new(compiler: Arc<dyn Compiler>, cache_folder: Option<&Path>) -> Self {
        let shared =
            Shared { compiler, disk: DiskCache::new(cache_folder), images: Mutex::default(), queue: Mutex::default() };
        Self { shared: Arc::new(shared), workers: Vec::new() }
    }

    /// Starts compiling `sources` on up to `threads` threads. An error waits until its source is asked for.
    pub fn prepare(&mut self, sources: Vec<String>, threads: usize) {
        let threads = threads.min(sources.len());
        lock(&self.shared.queue).extend(sources);
        for _ in 0..threads {
            let shared = Arc::clone(&self.shared);
            let work = move || std::iter::from_fn(|| shared.next()).for_each(|source| _ = shared.build(&source));
            self.workers.extend(thread::Builder::new().name("lop2-compile".into()).stack_size(STACK_BYTES).spawn(work));
        }
    }

    /// The image for `source`.
    pub fn build(&self, source: &str) -> Result<Vec<u8>> {
        self.shared.build(source)
    }

    /// Drops what has not started, and waits for what has. A compiler must not be running when the process exits.
    pub fn stop(&mut self) {
        lock(&self.shared.queue).clear();
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.stop();
    }
}
