//! The memory that all loops use in turn, for their globals, their reductions and their long copies.

use super::kernels::LoadedKernel;
use super::source::Launch;
use super::totals::Totals;
use crate::base::Result;
use crate::device::{Buffer, Device, Memory};
use crate::mesh::Sizes;

#[derive(Default)]
pub struct LoopBuffers {
    /// Globals that are too long for a kernel's parameter.
    values: Option<Box<dyn Buffer>>,
    /// These three are described by `Launch` in `loop.cuh`.
    workspaces: Option<Box<dyn Buffer>>,
    finished: Option<Box<dyn Buffer>>,
    scratch: Option<Box<dyn Buffer>>,
    pub totals: Totals,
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
            launch.result = self.totals.reserve(device, program.result_words())?;
        }
        Ok(())
    }

    /// Queues a copy of a call's globals, and returns its address.
    pub fn send_values(&mut self, device: &dyn Device, values: &[u8]) -> Result<u64> {
        let buffer = device.reserve(&mut self.values, values.len(), Memory::Device)?;
        buffer.queue_write(0, values)?;
        Ok(buffer.address())
    }
}
