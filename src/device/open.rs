//! A device that a rank has opened, with what all its users share.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use super::batching::Batching;
use super::builder::Builder;
use super::cache::CacheSettings;
use super::emulated::Emulated;
use super::gpu::{CUDA, Gpu, HIP};
use super::interface::{Device, Module};
use super::sampler::Sampler;
use super::timer::Timer;
use crate::base::{Error, Options, Result, Target};
use crate::events::Events;

/// Opens the device for a rank, given its number among its machine's.
pub fn open(target: Target, local_rank: usize, options: &Options) -> Result<Box<dyn Device>> {
    let advice = |error: Error| {
        Error::new(format!(
            "{error}. This program was built for a GPU; LOP2_TARGET=cpu runs translated loops on the CPU"
        ))
    };
    match target {
        _ if options.emulate_device => Ok(Box::new(Emulated::default())),
        Target::Hip => Ok(Box::new(Gpu::open(&HIP, local_rank).map_err(advice)?)),
        _ => Ok(Box::new(Gpu::open(&CUDA, local_rank).map_err(advice)?)),
    }
}

/// A device, its compiler and its timer.
pub struct OpenDevice {
    /// Made when it is first needed: programs that bring compiled kernels run without a compiler.
    builder: RefCell<Option<Builder>>,
    cache: CacheSettings,
    pub timer: Rc<Timer>,
    pub sampler: Sampler,
    /// Whether MPI is handed device memory.
    pub sends_directly: bool,
    pub driver: Rc<dyn Device>,
    /// The same.
    batching: Rc<Batching>,
}

impl OpenDevice {
    pub fn new(driver: Box<dyn Device>, options: &Options, sends_directly: bool) -> Self {
        let cache = CacheSettings::of(options);
        let batching = Rc::new(Batching::new(driver));
        let driver: Rc<dyn Device> = batching.clone();
        let timer = Timer::new(Rc::clone(&driver));
        let sampler = Sampler::new(&timer);
        Self { builder: RefCell::default(), cache, sampler, timer, sends_directly, driver, batching }
    }

    /// The launches since the host last waited for it. It is idle if there are none.
    pub(crate) fn launches_since_wait(&self) -> usize {
        self.batching.launches_since_wait()
    }

    /// Holds launches back until [`Self::release_launches`], to replay them as graphs.
    pub(crate) fn hold_launches(&self, events: &Events) -> Result<()> {
        self.sampler.begin_chain(events)?;
        self.batching.hold();
        Ok(())
    }

    /// Returns whether any have gone as a graph.
    pub(crate) fn release_launches(&self, events: &Events) -> Result<bool> {
        self.sampler.end_chain(events)?;
        self.batching.release()
    }

    pub(crate) fn builder(&self) -> Result<RefMut<'_, Builder>> {
        let mut slot = self.builder.borrow_mut();
        let builder = match slot.take() {
            Some(builder) => builder,
            None => Builder::new(self.driver.compiler()?, &self.cache),
        };
        Ok(RefMut::map(slot, |slot| slot.insert(builder)))
    }

    /// Compiles a kernel, unless that has been done, and loads it. Its entry point is `lop2_main`.
    pub(crate) fn load(&self, source: &str) -> Result<Box<dyn Module>> {
        let image = self.builder()?.build(source)?;
        self.driver.load(&image, c"lop2_main")
    }

    /// Ends work in the background, as the process must before it exits.
    pub(crate) fn stop_compiling(&self) {
        // The builder is in use if an error is stopping the program from within it.
        if let Ok(Some(builder)) = self.builder.try_borrow_mut().as_deref_mut() {
            builder.stop();
        }
    }
}
