//! The device's memory for the copies of `c_cuda` loops' globals, which all loops use in turn.

use super::copies::{Copies, Placed, end_of};
use super::shrink::{self, Shrinker};
use crate::base::{Result, bail, ensure};
use crate::device::{Buffer, Device, Memory, OpenDevice};
use crate::pattern::Rule;

#[derive(Default)]
pub(super) struct GlobalsBuffer {
    buffer: Option<Box<dyn Buffer>>,
    /// How many threads the present loop has copies for.
    pub threads: usize,
    /// `Some(None)` if there is no compiler for it.
    shrinker: Option<Option<Shrinker>>,
}

impl GlobalsBuffer {
    /// Reserves the memory, fills what threads share, and returns each global's position and address.
    pub fn prepare(&mut self, device: &dyn Device, copies: &Copies<'_>) -> Result<Vec<(usize, u64)>> {
        self.threads = copies.threads;
        let buffer = device.reserve(&mut self.buffer, copies.bytes(), Memory::Device)?;
        if !copies.shared.is_empty() {
            let mut image = vec![0; end_of(&copies.shared)];
            for placed in &copies.shared {
                placed.variable.load(&mut image[placed.field.bytes.clone()]);
            }
            buffer.queue_write(0, &image)?;
        }
        let address = |Placed { field, .. }: &Placed<'_>| (field.position, buffer.address() + field.bytes.start as u64);
        Ok(copies.shared.iter().chain(&copies.private).map(address).collect())
    }

    /// Brings what the first `used` threads have made to the variables.
    pub fn collect(&mut self, device: &OpenDevice, copies: &Copies<'_>, used: usize) -> Result<()> {
        let mut written = copies.shared.iter().filter(|placed| placed.field.rule == Rule::Written).peekable();
        let reduces = used > 0 && copies.leaders().next().is_some();
        if written.peek().is_none() && !reduces {
            return Ok(());
        }
        let Some(buffer) = self.buffer.as_deref() else { bail!("prepareDeviceGbls has not been called") };
        let prepared = self.threads;
        let asked = copies.threads;
        ensure!(prepared == asked, "max_threads is {asked}, but was {prepared} for prepareDeviceGbls");
        ensure!(copies.bytes() <= buffer.bytes(), "the arguments are not those of prepareDeviceGbls");
        for Placed { field, variable } in written {
            let mut values = vec![0; field.bytes.len()];
            buffer.read(field.bytes.start, &mut values)?;
            variable.store(&values);
        }
        if !reduces {
            return Ok(());
        }
        if shrink::suits(copies) {
            let load = || Shrinker::new(device).inspect_err(shrink::note_host_fallback).ok();
            if let Some(shrinker) = self.shrinker.get_or_insert_with(load) {
                let (fewer, image) = shrinker.run(&*device.driver, buffer, copies, used)?;
                fewer.fold(&image, fewer.threads);
                return Ok(());
            }
        }
        let mut image = vec![0; copies.folded().last().map_or(0, |placed| placed.field.bytes.end)];
        buffer.read(0, &mut image).map(|()| copies.fold(&image, used))
    }
}
