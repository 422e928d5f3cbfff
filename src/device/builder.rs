//! Compiles all of a rank's kernels: at once, or on background threads while the program goes on.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::cache::{CacheSettings, DiskCache};
use super::compiler::Compiler;
use crate::base::Result;
use crate::sys::background;
use crate::sys::float::StandardMode;
use crate::sys::fork::Process;
use crate::sys::sanitizer::{self, locked};
use crate::sys::threads::Thread;

/// Compilers recurse deeply on large kernels.
const STACK_BYTES: usize = 32 << 20;
/// Beyond this many in memory, finished images are left to the disk.
const MOST_IMAGES: usize = 1024;

type Image = Arc<OnceLock<Result<Vec<u8>>>>;

struct Shared {
    compiler: Arc<dyn Compiler>,
    disk: DiskCache,
    /// A forked process must leave the two fields below alone: a thread that it lacks may hold their locks for ever.
    process: Process,
    images: Mutex<FxHashMap<u128, Image>>,
    queue: Mutex<VecDeque<String>>,
}

/// A compilation that goes on in the background.
pub struct Compilation(Image);

impl Compilation {
    /// The image or the compiler's error, once it has ended.
    pub fn result(&self) -> Option<&Result<Vec<u8>>> {
        self.0.get()
    }
}

impl Shared {
    fn key(&self, source: &str) -> u128 {
        xxh3_128([self.compiler.identity(), source].join("\0").as_bytes())
    }

    fn image(&self, key: u128) -> Image {
        locked(&self.images, |images| {
            if images.len() >= MOST_IMAGES {
                images.retain(|&known, image| known == key || image.get().is_none());
            }
            Arc::clone(images.entry(key).or_default())
        })
    }

    /// Compiles `source`, or waits for the thread that already is.
    fn build(&self, source: &str) -> Result<Vec<u8>> {
        let _mode = StandardMode::enter();
        let key = self.key(source);
        let fetch = || self.disk.get_or_compile(key, || self.compiler.compile(source));
        if !self.process.is_current() {
            return fetch();
        }
        self.image(key).get_or_init(fetch).clone()
    }
}

/// A compiler with a disk cache and background threads.
pub struct Builder {
    shared: Arc<Shared>,
    workers: Vec<Thread>,
}

impl Builder {
    pub fn new(compiler: Arc<dyn Compiler>, cache: &CacheSettings) -> Self {
        let shared = Shared {
            compiler,
            disk: DiskCache::new(cache),
            process: Process::current(),
            images: Mutex::default(),
            queue: Mutex::default(),
        };
        Self { shared: Arc::new(shared), workers: Vec::new() }
    }

    /// Starts compiling `sources` on up to `threads` threads. An error waits until its source is asked for, and so does
    /// the work of a thread that cannot start.
    pub fn start_all(&mut self, sources: Vec<String>, threads: usize) {
        let threads = threads.min(sources.len());
        locked(&self.shared.queue, |queue| queue.extend(sources));
        for _ in 0..threads {
            let shared = Arc::clone(&self.shared);
            let work = move || {
                while let Some(source) = locked(&shared.queue, VecDeque::pop_front) {
                    background::unless_exiting(|| _ = shared.build(&source));
                }
            };
            self.workers.extend(Thread::start("lop2-compile", STACK_BYTES, || sanitizer::unwatched(work)));
        }
    }

    /// The same, for a caller that asks how far each has come. A forked process never starts any.
    pub fn start_each(&mut self, sources: Vec<String>, threads: usize) -> Vec<Compilation> {
        if !self.shared.process.is_current() {
            return sources.iter().map(|_| Compilation(Image::default())).collect();
        }
        let compilations = sources.iter().map(|it| Compilation(self.shared.image(self.shared.key(it)))).collect();
        self.start_all(sources, threads);
        compilations
    }

    /// Starts compiling one source.
    pub fn start(&mut self, source: String) -> Compilation {
        self.start_each(vec![source], 1).remove(0)
    }

    /// Whether a source has been compiled already, in this run or an earlier one.
    pub fn has(&self, source: &str) -> bool {
        let key = self.shared.key(source);
        self.shared.process.is_current() && self.shared.image(key).get().is_some() || self.shared.disk.has(key)
    }

    /// How many threads are at work.
    pub fn busy_threads(&mut self) -> usize {
        self.workers.retain(|worker| !worker.is_gone());
        self.workers.len()
    }

    pub fn build(&self, source: &str) -> Result<Vec<u8>> {
        self.shared.build(source)
    }

    /// Drops what has not started, and waits for what has. A compiler must not be running when the process exits.
    pub fn stop(&mut self) {
        if self.shared.process.is_current() {
            locked(&self.shared.queue, VecDeque::clear);
        }
        self.workers.clear();
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.stop();
    }
}
