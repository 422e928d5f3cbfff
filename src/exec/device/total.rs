//! Where a device leaves a loop's total. The host watches that memory, which is sooner than waiting for the queue.

use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::base::{Result, ensure};
use crate::device::{Buffer, Device, Memory};

/// After this, the queue's delay no longer matters; and only the queue reports a kernel that has failed.
const PATIENCE: Duration = Duration::from_millis(2);

/// Host memory for the total. `publish` in `loop.cuh` writes each word of it below its launch's ticket, which is not 0.
#[derive(Default)]
pub struct Total {
    buffer: Option<Box<dyn Buffer>>,
    marked: Vec<u64>,
}

impl Total {
    /// Makes room for `words`, with no ticket on any, and returns their address.
    pub fn clear(&mut self, device: &dyn Device, words: usize) -> Result<u64> {
        self.marked.clear();
        self.marked.resize(words, 0);
        let buffer = device.reserve(&mut self.buffer, size_of_val(&self.marked[..]), Memory::Mapped)?;
        buffer.write(0, cast_slice(&self.marked)).map(|()| buffer.address())
    }

    /// Waits for the total of the launch with this ticket.
    pub fn collect(&mut self, device: &dyn Device, ticket: u32) -> Result<Vec<u8>> {
        let start = Instant::now();
        while !self.has_arrived(ticket)? {
            if start.elapsed() > PATIENCE {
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
        self.buffer.iter().try_for_each(|buffer| buffer.read(0, cast_slice_mut(&mut self.marked)))?;
        Ok(self.marked.iter().all(|word| word >> u32::BITS == u64::from(ticket)))
    }
}
