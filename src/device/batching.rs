//! A device that can hold launches back, so that several go to the one within as a graph.
//!
//! Whatever else takes a place in the queue, or waits for it, sends them first. So nobody can tell, except by the time.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::Arc;

use super::compiler::Compiler;
use super::graphs::Graphs;
use super::interface::{Buffer, Device, Event, Grid, Memory, Module, Node};
use crate::base::{Error, Result};
use crate::sys::counters::Source;

/// An idle device waits while the host prepares the first batch, so that is short; each later one is twice the last.
/// Otherwise a chain is best left whole, as no graph starts during the one before.
const FIRST_BATCH: usize = 12;
const FIRST_BATCH_IF_BUSY: usize = 4 * FIRST_BATCH;

#[derive(Default)]
struct Batch {
    held: Vec<Node>,
    /// It is sent when it has this many. It is 0 if launches are not being held.
    capacity: usize,
    /// The memory of earlier launches' parameters.
    spare: Vec<Vec<u8>>,
    graphs: Graphs,
    has_sent_a_graph: bool,
    /// The launches since the host last waited for the device.
    launches_since_wait: usize,
    /// What went wrong when a buffer's end had it sent.
    failure: Option<Error>,
}

struct Shared {
    batch: RefCell<Batch>,
    device: Box<dyn Device>,
}

impl Shared {
    fn send(&self) -> Result<()> {
        let Batch { held, spare, graphs, has_sent_a_graph, failure, .. } = &mut *self.batch.borrow_mut();
        if held.is_empty() {
            return failure.take().map_or(Ok(()), Err);
        }
        let went_as_graph = graphs.launch(&*self.device, held);
        spare.extend(held.drain(..).map(|node| node.parameter));
        *has_sent_a_graph |= went_as_graph?;
        Ok(())
    }

    /// The same before a wait.
    fn send_last(&self) -> Result<()> {
        self.batch.borrow_mut().launches_since_wait = 0;
        self.send()
    }

    /// The device within, with all that was held in its queue.
    fn caught_up(&self) -> Result<&dyn Device> {
        self.send().map(|()| &*self.device)
    }
}

pub struct Batching(Rc<Shared>);

impl Batching {
    pub fn new(device: Box<dyn Device>) -> Self {
        Self(Rc::new(Shared { batch: RefCell::default(), device }))
    }

    pub fn launches_since_wait(&self) -> usize {
        self.0.batch.borrow().launches_since_wait
    }

    /// Holds launches back from now on.
    pub fn hold(&self) {
        let mut batch = self.0.batch.borrow_mut();
        batch.capacity = if batch.launches_since_wait == 0 { FIRST_BATCH } else { FIRST_BATCH_IF_BUSY };
    }

    /// Ends that, and returns whether any have gone as a graph.
    pub fn release(&self) -> Result<bool> {
        self.0.batch.borrow_mut().capacity = 0;
        self.0.send()?;
        Ok(std::mem::take(&mut self.0.batch.borrow_mut().has_sent_a_graph))
    }
}

impl Device for Batching {
    fn name(&self) -> &str {
        self.0.device.name()
    }

    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        self.0.device.compiler()
    }

    fn allocate(&self, bytes: usize, memory: Memory) -> Result<Box<dyn Buffer>> {
        let buffer = self.0.device.allocate(bytes, memory)?;
        Ok(Box::new(BatchedBuffer { buffer, memory, shared: Rc::clone(&self.0) }))
    }

    fn free_bytes(&self) -> Result<usize> {
        self.0.device.free_bytes()
    }

    fn load(&self, image: &[u8], entry: &CStr) -> Result<Box<dyn Module>> {
        Ok(Box::new(BatchedModule { module: self.0.device.load(image, entry)?.into(), shared: Rc::clone(&self.0) }))
    }

    fn synchronize(&self) -> Result<()> {
        self.0.send_last()?;
        self.0.device.synchronize()
    }

    fn new_event(&self) -> Result<Event> {
        self.0.device.new_event()
    }

    fn record(&self, event: Event) -> Result<()> {
        self.0.caught_up()?.record(event)
    }

    fn wait(&self, event: Event) -> Result<()> {
        self.0.caught_up()?.wait(event)
    }

    fn seconds_between(&self, start: Event, end: Event) -> Result<f64> {
        self.0.device.seconds_between(start, end)
    }

    fn has_clock(&self) -> bool {
        self.0.device.has_clock()
    }

    fn survives_a_fork(&self) -> bool {
        self.0.device.survives_a_fork()
    }

    fn counters(&self) -> Result<Box<dyn Source>> {
        self.0.device.counters()
    }
}

struct BatchedBuffer {
    buffer: Box<dyn Buffer>,
    memory: Memory,
    shared: Rc<Shared>,
}

impl BatchedBuffer {
    fn caught_up(&self) -> Result<&dyn Buffer> {
        self.shared.send().map(|()| &*self.buffer)
    }

    /// A write to the host's memory has no place in the queue. Nor has a read, but it may be watching for a result.
    fn for_writing(&self) -> Result<&dyn Buffer> {
        if self.memory == Memory::Mapped { Ok(&*self.buffer) } else { self.caught_up() }
    }
}

impl Buffer for BatchedBuffer {
    fn address(&self) -> u64 {
        self.buffer.address()
    }

    fn bytes(&self) -> usize {
        self.buffer.bytes()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.for_writing()?.write(offset, bytes)
    }

    fn queue_write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.for_writing()?.queue_write(offset, bytes)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.shared.send_last()?;
        self.buffer.read(offset, bytes)
    }

    fn queue_copy(&self, from: &dyn Buffer) -> Result<()> {
        self.caught_up()?.queue_copy(from)
    }

    fn clear(&self) -> Result<()> {
        self.caught_up()?.clear()
    }
}

impl Drop for BatchedBuffer {
    /// Freeing it waits only for the kernels that the device has.
    fn drop(&mut self) {
        if let Err(error) = self.shared.send() {
            self.shared.batch.borrow_mut().failure = Some(error);
        }
    }
}

struct BatchedModule {
    module: Rc<dyn Module>,
    shared: Rc<Shared>,
}

impl BatchedModule {
    fn submit(&self, grid: Grid, bytes: &[u8], starts_early: bool) -> Result<()> {
        let mut batch = self.shared.batch.borrow_mut();
        batch.launches_since_wait += 1;
        if batch.capacity == 0 {
            return if starts_early { self.module.launch_early(grid, bytes) } else { self.module.launch(grid, bytes) };
        }
        let mut parameter = batch.spare.pop().unwrap_or_default();
        bytes.clone_into(&mut parameter);
        batch.held.push(Node { module: Rc::clone(&self.module), grid, parameter, starts_early });
        if batch.held.len() < batch.capacity {
            return Ok(());
        }
        batch.capacity *= 2;
        drop(batch);
        self.shared.send()
    }
}

impl Module for BatchedModule {
    fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        self.submit(grid, parameter, false)
    }

    fn launch_early(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
        self.submit(grid, parameter, true)
    }

    unsafe fn launch_with(&self, grid: Grid, arguments: *mut *mut c_void) -> Result<()> {
        self.shared.send()?;
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.module.launch_with(grid, arguments) }
    }

    fn set_variable(&self, name: &CStr, bytes: &[u8]) -> Result<()> {
        self.shared.send()?;
        self.module.set_variable(name, bytes)
    }

    fn resident_blocks(&self, block_threads: usize) -> Result<usize> {
        self.module.resident_blocks(block_threads)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::device::Emulated;
    use crate::testing::seeded;

    /// Each launch's kernel, blocks and parameter, in the order that they ran.
    type Log = Rc<RefCell<Vec<(usize, usize, u8)>>>;

    struct Logging(usize, Log);

    impl Module for Logging {
        fn launch(&self, grid: Grid, parameter: &[u8]) -> Result<()> {
            self.1.borrow_mut().push((self.0, grid.blocks, parameter[0]));
            Ok(())
        }

        unsafe fn launch_with(&self, _: Grid, _: *mut *mut c_void) -> Result<()> {
            unreachable!("the test passes parameters as bytes")
        }

        fn set_variable(&self, _: &CStr, _: &[u8]) -> Result<()> {
            Ok(())
        }

        fn resident_blocks(&self, _: usize) -> Result<usize> {
            Ok(1)
        }
    }

    /// Does one of the things that must find all earlier launches in the queue.
    fn interrupt(device: &Batching, module: &dyn Module, how: usize) -> Result<()> {
        let [on_device, mapped] = [Memory::Device, Memory::Mapped].map(|memory| device.allocate(8, memory).unwrap());
        let done = match how {
            0 => device.synchronize(),
            1 => device.record(device.new_event()?),
            2 => module.set_variable(c"constants", &[]),
            3 => on_device.queue_write(0, &[1]),
            4 => on_device.queue_copy(&*mapped),
            5 => on_device.clear(),
            6 => mapped.read(0, &mut [0]),
            _ => return Ok(()),
        };
        assert!(device.0.batch.borrow().held.is_empty(), "{how}");
        done
    }

    proptest! {
        #![proptest_config(seeded(64))]
        /// Each launch has a kernel, blocks, a period with which its parameter changes, and perhaps an interruption.
        #[test]
        fn a_chain_that_repeats_becomes_graphs_and_runs_as_it_was_launched(
            chain in prop::collection::vec((0..3usize, 1..3usize, 1..8u8, 0..60usize), 1..50),
        ) {
            let device = Batching::new(Box::new(Emulated::default()));
            let log = Log::default();
            let modules = [0, 1, 2]
                .map(|kernel| BatchedModule { module: Rc::new(Logging(kernel, log.clone())), shared: device.0.clone() });
            for run in 0..200 {
                let mut launched = Vec::new();
                device.hold();
                for &(kernel, blocks, period, how) in &chain {
                    modules[kernel].launch_early(Grid { blocks, block_threads: 1 }, &[run % period]).unwrap();
                    launched.push((kernel, blocks, run % period));
                    if how < 8 {
                        interrupt(&device, &modules[0], how).unwrap();
                        prop_assert_eq!(&*log.borrow(), &launched);
                    }
                }
                let as_graph = device.release().unwrap();
                prop_assert!(as_graph || run < 16);
                prop_assert_eq!(log.take(), launched);
            }
        }
    }
}
