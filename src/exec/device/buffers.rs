//! The memory that all loops use in turn, for their globals, their reductions and their long copies.

use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};

use super::kernels::LoadedKernel;
use super::source::Launch;
use crate::base::{Result, ensure};
use crate::device::{Buffer, Device, Memory};
use crate::mesh::Sizes;

/// After this, the queue's delay no longer matters; and only the queue reports a kernel that has failed.
const LONGEST_SPIN: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct LoopBuffers {
    /// Globals that are too long for a kernel's parameter.
    values: Option<Box<dyn Buffer>>,
    /// These three are described by `Launch` in `loop.cuh`.
    workspaces: Option<Box<dyn Buffer>>,
    finished: Option<Box<dyn Buffer>>,
    scratch: Option<Box<dyn Buffer>>,
    /// Host memory for the total. `publish` in `loop.cuh` writes each word of it below its launch's ticket, which is not 0.
    total: Option<Box<dyn Buffer>>,
    /// The latest copy of that.
    marked: Vec<u64>,
}

impl LoopBuffers {
    /// Gives `launch` what a call's reductions and long copies need, on a set of these `sizes`.
    pub fn reserve(
        &mut self,
        device: &dyn Device,
        kernel: &LoadedKernel,
        sizes: Sizes,
        launch: &mut Launch,
    ) -> Result<()> {
        let program = &kernel.program;
        let mut blocks = kernel.most_blocks;
        if let Some(workspace) = &program.workspace {
            blocks = blocks.min(sizes.runnable().div_ceil(workspace.workers));
            let bytes = blocks * workspace.workers * workspace.bytes;
            launch.workspaces = device.reserve(&mut self.workspaces, bytes, Memory::Device)?.address();
        }
        if program.reduces() {
            let counter = self.finished.take().map_or_else(|| device.upload(&0u32.to_ne_bytes()), Ok)?;
            launch.finished = self.finished.insert(counter).address();
            launch.scratch =
                device.reserve(&mut self.scratch, program.scratch_bytes(blocks), Memory::Device)?.address();
            // No word may have a ticket yet.
            self.marked.clear();
            self.marked.resize(program.result_words(), 0);
            let total = device.reserve(&mut self.total, size_of_val(&self.marked[..]), Memory::Mapped)?;
            total.write(0, cast_slice(&self.marked))?;
            launch.result = total.address();
        }
        Ok(())
    }

    /// Queues a copy of a call's globals, and returns its address.
    pub fn send_values(&mut self, device: &dyn Device, values: &[u8]) -> Result<u64> {
        let buffer = device.reserve(&mut self.values, values.len(), Memory::Device)?;
        buffer.queue_write(0, values)?;
        Ok(buffer.address())
    }

    /// Waits for the total of the launch with this ticket. Watching its memory is sooner than waiting for the queue.
    pub fn collect_total(&mut self, device: &dyn Device, ticket: u32) -> Result<Vec<u8>> {
        let start = Instant::now();
        while !self.has_arrived(ticket)? {
            if start.elapsed() > LONGEST_SPIN {
                device.synchronize()?;
                break;
            }
            std::hint::spin_loop();
        }
        // The copy that first saw the ticket may have read a word's other half before that came.
        fence(Ordering::Acquire);
        ensure!(self.has_arrived(ticket)?, "a GPU kernel ended without the result of its reductions");
        Ok(self.marked.iter().flat_map(|&word| (word as u32).to_ne_bytes()).collect())
    }

    fn has_arrived(&mut self, ticket: u32) -> Result<bool> {
        if let Some(total) = &self.total {
            total.read(0, cast_slice_mut(&mut self.marked))?;
        }
        Ok(self.marked.iter().all(|word| word >> u32::BITS == u64::from(ticket)))
    }
}
