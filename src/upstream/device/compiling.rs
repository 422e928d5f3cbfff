//! Compiles for generated code, on threads that nothing waits for until it needs their result.

use std::sync::{Arc, OnceLock};

use crate::base::{Error, Options, Result};
use crate::device::{Builder, CacheSettings, Device, compile_in_background};
use crate::sys::threads::Thread;

/// Holds a compiled program, once it is ready.
pub(super) type Promise = Arc<OnceLock<Result<Vec<u8>>>>;

#[derive(Default)]
pub(super) struct Compiling {
    builder: Option<Result<Arc<Builder>>>,
    threads: Vec<Thread>,
}

impl Compiling {
    fn builder(&mut self, device: &dyn Device, options: &Options) -> Result<Arc<Builder>> {
        let open = || Ok(Arc::new(Builder::new(device.compiler()?, &CacheSettings::of(options))));
        self.builder.get_or_insert_with(open).clone()
    }

    /// Compiles on this thread, or waits for the one that already is.
    pub fn build(&mut self, device: &dyn Device, options: &Options, source: &str) -> Result<Vec<u8>> {
        self.builder(device, options)?.build(source)
    }

    /// Compiles on a new thread.
    pub fn start(&mut self, device: &dyn Device, options: &Options, source: String) -> Result<Promise> {
        let builder = self.builder(device, options)?;
        let promise = Promise::default();
        let kept = Arc::clone(&promise);
        let thread = compile_in_background(move || _ = kept.set(builder.build(&source)));
        self.threads.push(thread.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?);
        Ok(promise)
    }

    /// How many threads are at work.
    pub fn running(&mut self) -> usize {
        self.threads.retain(|thread| !thread.is_gone());
        self.threads.len()
    }

    pub fn finish(&mut self) {
        self.threads.clear();
    }
}
