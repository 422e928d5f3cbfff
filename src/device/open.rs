//! A device that a rank has opened, with what all its users share.

use std::cell::{Cell, RefCell, RefMut};

use super::builder::Builder;
use super::cache::CacheSettings;
use super::clock::Clock;
use super::{Device, Module};
use crate::base::{Options, Result};

/// A device, its compiler and its clock.
pub struct OpenDevice {
    /// Made when it is first needed: programs that bring compiled kernels run without a compiler.
    builder: RefCell<Option<Builder>>,
    cache: CacheSettings,
    /// Times tasks for the timing table.
    pub clock: RefCell<Clock>,
    /// Where the next loop's kernels leave their times, or 0.
    pub stamps: Cell<u64>,
    /// Whether MPI is handed device memory.
    pub sends_directly: bool,
    /// The device itself.
    pub driver: Box<dyn Device>,
}

impl OpenDevice {
    /// Compiles nothing yet.
    pub fn new(driver: Box<dyn Device>, options: &Options, sends_directly: bool) -> Self {
        let cache = CacheSettings::of(options);
        Self {
            builder: RefCell::default(),
            cache,
            clock: RefCell::default(),
            stamps: Cell::new(0),
            sends_directly,
            driver,
        }
    }

    /// Its compiler.
    pub fn builder(&self) -> Result<RefMut<'_, Builder>> {
        let mut slot = self.builder.borrow_mut();
        let builder = match slot.take() {
            Some(builder) => builder,
            None => Builder::new(self.driver.compiler()?, &self.cache),
        };
        Ok(RefMut::map(slot, |slot| slot.insert(builder)))
    }

    /// Compiles a kernel, unless that has been done, and loads it.
    pub fn load(&self, source: &str) -> Result<Box<dyn Module>> {
        let image = self.builder()?.build(source)?;
        self.driver.load(&image)
    }

    /// Ends work in the background, as the process must before it exits.
    pub fn stop_compiling(&self) {
        if let Some(builder) = &mut *self.builder.borrow_mut() {
            builder.stop();
        }
    }
}
