//! What every device offers: memory, kernels, and one queue with events in it.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::Arc;

use super::compiler::Compiler;
use crate::base::{Result, bail};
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
    fn address(&self) -> u64;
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
pub(crate) const BLOCK_THREADS: usize = 128;

/// The threads of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub blocks: usize,
    pub block_threads: usize,
}

/// A compiled program that a device has loaded, with one kernel as its entry point.
pub trait Module: Any {
    /// Queues a launch of `lop2_main`, which takes one struct.
    fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()>;
    /// The same for a kernel that calls `await_previous_kernel` first, and so may start while the one before it still runs.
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

/// One launch, as data.
#[derive(Clone)]
pub struct Node {
    pub module: Rc<dyn Module>,
    pub grid: Grid,
    pub parameter: Vec<u8>,
    /// As for [`Module::launch_early`].
    pub starts_early: bool,
}

impl Node {
    pub fn launch(&self) -> Result<()> {
        let Self { module, grid, parameter, starts_early } = self;
        if *starts_early { module.launch_early(*grid, parameter) } else { module.launch(*grid, parameter) }
    }
}

/// Consecutive launches, which can be queued again and again as one. It keeps their modules loaded.
pub trait Graph {
    /// Gives a node another parameter, for the launches that are not queued yet.
    fn update(&mut self, position: usize, node: &Node) -> Result<()>;
    fn launch(&self) -> Result<()>;
}

/// A place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Event(pub(super) usize);

/// One rank's device.
pub trait Device {
    /// The device's name.
    fn name(&self) -> &str;
    /// Its compiler. Programs that bring compiled kernels never need it.
    fn compiler(&self) -> Result<Arc<dyn Compiler>>;
    /// Memory with unspecified contents.
    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Box<dyn Buffer>>;
    /// How much more of its own memory could be allocated.
    fn free_bytes(&self) -> Result<usize>;
    /// Loads a compiled program, with the name of its entry point.
    fn load(&self, image: &[u8], entry: &CStr) -> Result<Box<dyn Module>>;
    /// A graph of launches of its own modules.
    fn new_graph(&self, _nodes: &[Node]) -> Result<Box<dyn Graph>> {
        bail!("{} has no graphs", self.name())
    }
    /// Whether a graph may be updated while it is in the queue.
    fn updates_graphs(&self) -> bool {
        false
    }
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
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Box<dyn Buffer>> {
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

/// Panics unless `len` bytes at `offset` lie within `buffer`.
pub(super) fn check_bounds(buffer: &dyn Buffer, offset: usize, len: usize) {
    assert!(offset.checked_add(len).is_some_and(|end| end <= buffer.bytes()), "a copy overruns a device buffer");
}
