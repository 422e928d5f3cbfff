//! The host memory that kernels write their reductions' totals to, and the wait for those.

use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};

use super::kernels::LoadedKernel;
use super::source::OrderedTotal;
use crate::base::{Result, ensure};
use crate::device::{Buffer, Device, Memory};

/// After this, the queue's delay no longer matters; and only the queue reports a kernel that has failed.
const LONGEST_SPIN: Duration = Duration::from_millis(2);

/// The place for one total.
#[derive(Default)]
struct Slot {
    /// `publish` in `loop.cuh` writes each word of the total below its launch's ticket, which is not 0.
    buffer: Option<Box<dyn Buffer>>,
    /// The latest copy of that.
    marked: Vec<u64>,
    is_awaited: bool,
}

/// A total that is on its way. Its slot is taken until it has been collected.
#[must_use]
pub struct AwaitedTotal {
    kernel: Rc<LoadedKernel>,
    slot: usize,
    ticket: u32,
}

/// A total that has arrived.
pub struct Total {
    kernel: Rc<LoadedKernel>,
    bytes: Vec<u8>,
}

impl Total {
    /// The part of one of its kernel's loops. A kernel that is not fused has only the first.
    pub fn of_stage(&self, stage: usize) -> OrderedTotal {
        let program = &self.kernel.program;
        if program.fused.is_some() { program.record_of(stage, &self.bytes) } else { program.decode(&self.bytes) }
    }
}

/// A call takes the first free slot, so that a chain's launches have the same parameters each time.
#[derive(Default)]
pub struct Totals(Vec<Slot>);

impl Totals {
    fn first_free(&mut self) -> usize {
        self.0.iter().position(|slot| !slot.is_awaited).unwrap_or_else(|| {
            self.0.push(Slot::default());
            self.0.len() - 1
        })
    }

    /// The address for the next call's total, of so many 32-bit `words`.
    pub fn reserve(&mut self, device: &dyn Device, words: usize) -> Result<u64> {
        let slot = self.first_free();
        let Slot { buffer, marked, .. } = &mut self.0[slot];
        // No word may have a ticket yet.
        marked.clear();
        marked.resize(words, 0);
        let buffer = device.reserve(buffer, size_of_val(&marked[..]), Memory::Mapped)?;
        buffer.write(0, cast_slice(marked))?;
        Ok(buffer.address())
    }

    /// Notes that that call's last launch, which has this ticket, has been queued.
    pub fn expect(&mut self, kernel: &Rc<LoadedKernel>, ticket: u32) -> AwaitedTotal {
        let slot = self.first_free();
        self.0[slot].is_awaited = true;
        AwaitedTotal { kernel: Rc::clone(kernel), slot, ticket }
    }

    /// Waits for a total. Watching its memory is sooner than waiting for the queue.
    pub fn collect(&mut self, device: &dyn Device, awaited: AwaitedTotal) -> Result<Total> {
        let AwaitedTotal { kernel, slot, ticket } = awaited;
        let slot = &mut self.0[slot];
        let mut start = None;
        while !slot.has_arrived(ticket)? {
            if start.get_or_insert_with(Instant::now).elapsed() > LONGEST_SPIN {
                device.synchronize()?;
                break;
            }
            std::hint::spin_loop();
        }
        // The copy that first saw the ticket may have read a word's other half before that came.
        fence(Ordering::Acquire);
        ensure!(slot.has_arrived(ticket)?, "a GPU kernel ended without the result of its reductions");
        slot.is_awaited = false;
        Ok(Total { kernel, bytes: slot.marked.iter().flat_map(|&word| (word as u32).to_ne_bytes()).collect() })
    }
}

impl Slot {
    fn has_arrived(&mut self, ticket: u32) -> Result<bool> {
        if let Some(buffer) = &self.buffer {
            buffer.read(0, cast_slice_mut(&mut self.marked))?;
        }
        Ok(self.marked.iter().all(|word| word >> u32::BITS == u64::from(ticket)))
    }
}
