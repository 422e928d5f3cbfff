//! Compiles for generated code, on threads that nothing waits for until it needs their result.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crate::base::{Error, Options, Result};
use crate::device::{Builder, Device};

/// Compilers recurse deeply on large kernels.
const STACK_BYTES: usize = 32 << 20;

/// Holds a compiled program, once it is ready.
pub(super) type Promise = Arc<OnceLock<Result<Vec<u8>>>>;

#[derive(Default)]
pub(super) struct Compiling {
    builder: Option<Result<Arc<Builder>>>,
    threads: Vec<JoinHandle<()>>,
}

impl Compiling {
    fn builder(&mut self, device: &dyn Device, options: &Options) -> Result<Arc<Builder>> {
        let open = || Ok(Arc::new(Builder::new(device.compiler()?, options.cache_dir.as_deref())));
        self.builder.get_or_insert_with(open).clone()
    }

    /// Compiles on this thread, or waits for the one that already is.
    pub fn build(&mut self, device: &dyn Device, options: &Options, source: &str) -> Result<Vec<u8>> {
        self.builder(device, options)?.build(source)
    }

    /// Compiles on a new thread.
    pub fn start(&mut self, device: &dyn Device, options: &Options, source: String) -> Result<Promise> {
        let (builder, promise) = (self.builder(device, options)?, Promise::default());
        let kept = Arc::clone(&promise);
        let work = move || _ = kept.set(builder.build(&source));
        let thread = thread::Builder::new().name("lop2-compile".into()).stack_size(STACK_BYTES).spawn(work);
        self.threads.push(thread.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?);
        Ok(promise)
    }

    /// How many threads are at work.
    pub fn running(&mut self) -> usize {
        self.threads.extract_if(.., |thread| thread.is_finished()).for_each(|thread| _ = thread.join());
        self.threads.len()
    }

    pub fn finish(&mut self) {
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        self.finish();
    }
}
