//! GPUs, and a stand-in for one on the host. Kernels are compiled at run time, so no toolkit is needed to build.
//!
//! All work goes to one queue, which on a GPU is the default stream that the program's own CUDA code also uses.

mod builder;
mod cache;
mod emulated;
mod gpu;
mod open;
mod placed;
mod sampler;
mod timer;

use std::ffi::{CStr, c_void};
use std::sync::Arc;

pub use builder::{Builder, Order, compile_in_background};
pub use cache::CacheSettings;
#[cfg(fuzzing)]
pub use cache::DiskCache;
pub use emulated::Emulated;
pub use gpu::{CUDA, Gpu, HIP, RuntimeCompiler, Vendor};
pub use open::OpenDevice;
pub use placed::PlacedBuffer;
pub use timer::{Method, Stretch, Timer};

use crate::base::{Error, Options, Result, Target};
use crate::sys::counters::Source;

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// On the device. Copies take their place in the queue, and the host's side of them is done when they return.
    Device,
    /// On the host, where kernels reach it too. Copies happen at once, whatever is queued.
    Mapped,
}

/// Memory that kernels can use. It is freed when dropped.
pub trait Buffer {
    /// The address that kernels use.
    fn address(&self) -> u64;
    /// The size.
    fn bytes(&self) -> usize;
    /// Copies from the host.
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    /// The same without waiting for the queue, where the device allows that. `bytes` must not be page-locked.
    fn queue_write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.write(offset, bytes)
    }
    /// Copies to the host.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    /// Queues a copy of all of another buffer of the same device.
    fn queue_copy(&self, from: &dyn Buffer) -> Result<()>;
    /// Fills the buffer with zeros.
    fn clear(&self) -> Result<()>;
}

/// The threads in most blocks.
pub const BLOCK_THREADS: usize = 128;

/// The threads of one launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of blocks.
    pub blocks: usize,
    /// The threads in each.
    pub block_threads: usize,
}

/// A loaded program.
pub trait Module {
    /// Queues a launch of `lop2_main`, which takes one struct.
    fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()>;
    /// The same for a kernel that calls `take_turn` first, and so may start while the one before it still runs.
    fn launch_early(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        self.launch(grid, parameter)
    }
    /// Queues a launch of an entry point of another name.
    ///
    /// # Safety
    /// `arguments` is an array of the addresses of its arguments.
    unsafe fn launch_with(&self, grid: Grid, arguments: *mut *mut c_void) -> Result<()>;
    /// Queues an update of the program's variable `name`.
    fn set_variable(&self, name: &CStr, bytes: &[u8]) -> Result<()>;
    /// How many blocks of this size the whole device runs at once.
    fn resident_blocks(&self, block_threads: usize) -> Result<usize>;
}

/// A place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Event(usize);

/// Turns source into what [`Device::load`] takes. It works on any thread.
pub trait Compiler: Send + Sync {
    /// Everything but the source that decides the result.
    fn identity(&self) -> &str;
    /// Compiles; an error holds the compiler's log.
    fn compile(&self, source: &str) -> Result<Vec<u8>>;
}

/// The line by which a source asks that every multiplication be rounded, and none fused with an addition.
pub const UNFUSED: &str = "#define LOP2_UNFUSED";

/// The options that a source asks for, given a compiler's own for `UNFUSED`.
fn options_of(source: &str, unfused: &'static str) -> impl Iterator<Item = &'static str> + use<> {
    let has = |wanted: &str| source.lines().any(|line| line == wanted);
    let standard = if has(lop2_loop_abi::device_source::NEEDS_CXX20) { "-std=c++20" } else { "-std=c++17" };
    std::iter::once(standard).chain(has(UNFUSED).then_some(unfused))
}

/// One rank's device.
pub trait Device {
    /// The device's name.
    fn name(&self) -> &str;
    /// Its compiler. Programs that bring compiled kernels never need it.
    fn compiler(&self) -> Result<Arc<dyn Compiler>>;
    /// Memory with unspecified contents.
    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Box<dyn Buffer>>;
    /// Loads a compiled program, whose entry point is `lop2_main`.
    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        self.load_entry(image, c"lop2_main")
    }
    /// Loads a compiled program, with the name of its entry point.
    fn load_entry(&self, image: &[u8], entry: &CStr) -> Result<Box<dyn Module>>;
    /// Waits for everything queued.
    fn synchronize(&self) -> Result<()>;
    /// Makes an event, which lasts as long as the device.
    fn new_event(&self) -> Result<Event>;
    /// Moves an event to the end of the queue.
    fn record(&self, event: Event) -> Result<()>;
    /// Waits until the queue has passed an event.
    fn wait(&self, event: Event) -> Result<()>;
    /// The time between two events that the queue has passed.
    fn seconds_between(&self, start: Event, end: Event) -> Result<f64>;
    /// Whether its kernels can read a clock of nanoseconds.
    fn has_clock(&self) -> bool;
    /// Whether a forked process can go on using it.
    fn survives_a_fork(&self) -> bool;
    /// Its counters, or why it has none.
    fn counters(&self) -> Result<Box<dyn Source>>;
}

impl dyn Device + '_ {
    /// A device buffer that holds `bytes`.
    pub fn upload(&self, bytes: &[u8]) -> Result<Box<dyn Buffer>> {
        let buffer = self.allocate(bytes.len(), Memory::Device)?;
        buffer.write(0, bytes)?;
        Ok(buffer)
    }

    /// The buffer in `slot`, after replacing it if it is missing or smaller than `bytes`.
    pub fn reserve<'a>(
        &self,
        slot: &'a mut Option<Box<dyn Buffer>>,
        bytes: usize,
        memory: Memory,
    ) -> Result<&'a dyn Buffer> {
        if slot.as_ref().is_some_and(|buffer| buffer.bytes() < bytes) {
            // Queued kernels may still be using it.
            self.synchronize()?;
            *slot = None;
        }
        Ok(match slot {
            Some(buffer) => &**buffer,
            None => &**slot.insert(self.allocate(bytes, memory)?),
        })
    }
}

/// Opens the device for the `turn`th rank of a machine.
pub fn open(target: Target, turn: usize, options: &Options) -> Result<Box<dyn Device>> {
    let advice = |error: Error| {
        Error::new(format!(
            "{error}. This program was built for a GPU; LOP2_TARGET=cpu runs translated loops on the CPU"
        ))
    };
    match target {
        _ if options.emulate_device => Ok(Box::new(Emulated::default())),
        Target::Hip => Ok(Box::new(Gpu::open(&HIP, turn).map_err(advice)?)),
        _ => Ok(Box::new(Gpu::open(&CUDA, turn).map_err(advice)?)),
    }
}

/// Panics unless `len` bytes at `offset` lie within `buffer`.
fn check_bounds(buffer: &dyn Buffer, offset: usize, len: usize) {
    assert!(offset.checked_add(len).is_some_and(|end| end <= buffer.bytes()), "a copy overruns a device buffer");
}
