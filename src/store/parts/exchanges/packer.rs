//! Packs and unpacks rows on the device. The kernel reaches straight into host memory, which spares a copy and a queue;
//! or, if MPI takes device memory, into buffers that stay on the device.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{Pod, Zeroable, bytes_of};

use super::rows::DeviceRows;
use crate::base::Result;
use crate::comm::{DeviceMemory, MessageBuffer};
use crate::context::Context;
use crate::device::{BLOCK_THREADS, Buffer, Device, Event, Grid, Memory, Module};
use crate::events::ActivityKind;
use crate::mesh::{Shape, layout};
use crate::store::parts::mirrors::DeviceTable;

/// The segments in one launch. More would only make every launch's parameter longer.
const SEGMENTS: usize = 16;
const MOST_BLOCKS_EACH: usize = 256;

/// Some rows of a table, and where they lie packed: `Segment` in `pack.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct PackSegment {
    table: u64,
    rows: u64,
    packed: u64,
    soa_stride: u64,
    count: u32,
    dim: u32,
    value_bytes: u32,
    unused: u32,
}

impl PackSegment {
    pub fn new(table: DeviceTable, shape: &Shape, rows: DeviceRows, packed: u64) -> Self {
        Self {
            table: table.address,
            rows: rows.address,
            packed,
            soa_stride: table.soa_stride,
            count: rows.count as u32,
            dim: shape.dim as u32,
            value_bytes: shape.value_bytes as u32,
            unused: 0,
        }
    }
}

pub fn pack_source() -> String {
    let sizes = format!("constexpr unsigned THREADS = {BLOCK_THREADS}, SEGMENTS = {SEGMENTS};\n");
    [&sizes, layout::DEVICE_SOURCE, include_str!("pack.cuh")].concat()
}

/// Whether rows leave their tables, or go into them.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Out,
    In,
}

/// A message buffer in host memory that the device reaches.
#[derive(Default)]
struct Staging {
    buffer: Option<Box<dyn Buffer>>,
    /// Follows the last kernel that worked on a message in this direction.
    used: Option<Event>,
}

impl Staging {
    fn wait(&self, device: &dyn Device) -> Result<()> {
        self.used.map_or(Ok(()), |event| device.wait(event))
    }
}

impl DeviceMemory for Box<dyn Buffer> {
    fn span(&self) -> (u64, usize) {
        (self.address(), self.bytes())
    }
}

/// The kernel, which is loaded when it is first needed, and its staging buffers.
pub struct Packer {
    kernel: Option<Box<dyn Module>>,
    /// By direction.
    staging: [Staging; 2],
    context: Rc<Context>,
}

impl Packer {
    pub fn new(context: &Rc<Context>) -> Self {
        Self { kernel: None, staging: Default::default(), context: Rc::clone(context) }
    }

    /// Gives both buffers the device memory that they need, and returns where the kernel is to pack.
    pub fn outgoing_address(&mut self, outgoing: &mut MessageBuffer, incoming: &mut MessageBuffer) -> Result<u64> {
        let device = self.context.gpu();
        if device.sends_directly {
            keep_on_device(&*device.driver, incoming)?;
            return keep_on_device(&*device.driver, outgoing);
        }
        let staging = &mut self.staging[Direction::Out as usize];
        Ok(device.driver.reserve(&mut staging.buffer, outgoing.end(), Memory::Mapped)?.address())
    }

    /// Waits until `outgoing` can be sent. Earlier unpacking is over by then too, so its buffer may be filled again.
    pub fn collect_packed(&self, outgoing: &mut MessageBuffer) -> Result<()> {
        let staging = &self.staging[Direction::Out as usize];
        staging.wait(&*self.context.gpu().driver)?;
        let len = outgoing.end();
        staging.buffer.as_ref().map_or(Ok(()), |buffer| buffer.read(0, &mut outgoing.bytes[..len]))
    }

    /// Where the kernel finds the messages that have arrived in these `parts` of a buffer.
    pub fn incoming_address(
        &mut self,
        incoming: &MessageBuffer,
        parts: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Result<u64> {
        if let Some(memory) = &incoming.on_device {
            return Ok(memory.span().0);
        }
        let device = &*self.context.gpu().driver;
        let bytes = parts.clone().last().map_or(0, |part| part.end);
        let staging = &mut self.staging[Direction::In as usize];
        staging.wait(device)?;
        let buffer = device.reserve(&mut staging.buffer, bytes, Memory::Mapped)?;
        for part in parts {
            buffer.write(part.start, &incoming.bytes[part])?;
        }
        Ok(buffer.address())
    }

    pub fn copy(&mut self, segments: &[PackSegment], direction: Direction) -> Result<()> {
        for group in segments.chunks(SEGMENTS) {
            let values = group.iter().map(|segment| layout::extent(segment.count as usize, segment.dim as usize)).max();
            let blocks_each = values.unwrap_or(0).div_ceil(BLOCK_THREADS).clamp(1, MOST_BLOCKS_EACH);
            let mut all = [PackSegment::default(); SEGMENTS];
            all[..group.len()].copy_from_slice(group);
            let header = [group.len() as u32, blocks_each as u32, u32::from(direction == Direction::In), 0];
            let grid = Grid { blocks: blocks_each * group.len(), block_threads: BLOCK_THREADS };
            self.kernel()?.launch(grid, &[bytes_of(&header), bytes_of(&all)].concat())?;
        }
        Ok(())
    }

    /// The same for all segments of a message buffer, which the host can then wait for.
    pub fn copy_messages(&mut self, segments: &[PackSegment], direction: Direction) -> Result<()> {
        self.copy(segments, direction)?;
        let device = &self.context.gpu().driver;
        let used = &mut self.staging[direction as usize].used;
        let event = used.map_or_else(|| device.new_event(), Ok)?;
        device.record(*used.insert(event))
    }

    fn kernel(&mut self) -> Result<&dyn Module> {
        if self.kernel.is_none() {
            let start = Instant::now();
            self.kernel = Some(self.context.gpu().load(&pack_source())?);
            self.context.events.activity(ActivityKind::Compile, "halo packing", start);
        }
        Ok(self.kernel.as_deref().expect("it has been loaded"))
    }
}

fn keep_on_device(device: &dyn Device, buffer: &mut MessageBuffer) -> Result<u64> {
    let bytes = buffer.end();
    let memory = match buffer.on_device.take().filter(|memory| memory.span().1 >= bytes) {
        Some(memory) => memory,
        None => Box::new(device.allocate(bytes, Memory::Device)?),
    };
    Ok(buffer.on_device.insert(memory).span().0)
}
