//! Packs and unpacks halos on the device. The kernel reaches straight into host memory, which spares a copy and a queue;
//! or, if MPI takes device memory, into bags that stay on the device.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::Mirrors;
use super::exchange::Route;
use super::exchange::pack_kernel::{PackSegment, pack_launches, pack_source};
use crate::base::{DatId, Local, Result};
use crate::comm::{DeviceMemory, MessageBuffer};
use crate::context::Context;
use crate::device::{Buffer, Device, Event, Memory, Module};
use crate::mesh::Mesh;
use crate::profile::format::ActivityKind;

/// One dat's rows for one neighbour, and their place in a bag.
pub struct Parcel<'a> {
    pub dat: DatId,
    /// These two say which list `rows` is.
    pub route: Route,
    pub link: usize,
    pub rows: &'a [Local],
    pub bytes: Range<usize>,
}

/// Whether rows are sent or received.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Direction {
    Out,
    In,
}

/// A bag in host memory that the device reaches.
#[derive(Default)]
struct Staging {
    buffer: Option<Box<dyn Buffer>>,
    /// Follows the last kernel that worked in this direction.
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

/// What packs halos on the device.
pub struct Packer {
    kernel: Option<Box<dyn Module>>,
    lists: FxHashMap<(Route, Direction, usize), Box<dyn Buffer>>,
    /// By direction.
    staging: [Staging; 2],
    context: Rc<Context>,
}

impl Packer {
    /// It loads its kernel when that is first needed.
    pub fn new(context: &Rc<Context>) -> Self {
        Self { kernel: None, lists: FxHashMap::default(), staging: Default::default(), context: Rc::clone(context) }
    }

    pub(super) fn forget_lists(&mut self) {
        self.lists.clear();
    }

    /// Queues the packing of `outgoing`, and gives both bags the device memory that they need.
    pub fn pack(
        &mut self,
        mesh: &Mesh,
        mirrors: &Mirrors,
        parcels: &[Parcel<'_>],
        outgoing: &mut MessageBuffer,
        incoming: &mut MessageBuffer,
    ) -> Result<()> {
        let bag = self.outgoing_bag(outgoing, incoming)?;
        self.move_rows(mesh, mirrors, parcels, bag, Direction::Out)
    }

    /// Gives both bags the device memory that they need, and returns where kernels are to pack.
    pub fn outgoing_bag(&mut self, outgoing: &mut MessageBuffer, incoming: &mut MessageBuffer) -> Result<u64> {
        if self.context.gpu().sends_directly {
            self.keep_on_device(incoming)?;
            return self.keep_on_device(outgoing);
        }
        let staging = &mut self.staging[Direction::Out as usize];
        Ok(self.context.gpu().driver.reserve(&mut staging.buffer, outgoing.bytes.len(), Memory::Mapped)?.address())
    }

    fn keep_on_device(&self, bag: &mut MessageBuffer) -> Result<u64> {
        let memory = match bag.on_device.take().filter(|memory| memory.span().1 >= bag.bytes.len()) {
            Some(memory) => memory,
            None => Box::new(self.context.gpu().driver.allocate(bag.bytes.len(), Memory::Device)?),
        };
        Ok(bag.on_device.insert(memory).span().0)
    }

    /// Waits until `outgoing` can be sent. Earlier unpacking is over by then too, so its bag may be filled again.
    pub fn collect_packed(&self, outgoing: &mut MessageBuffer) -> Result<()> {
        let staging = &self.staging[Direction::Out as usize];
        staging.wait(&*self.context.gpu().driver)?;
        staging.buffer.as_ref().map_or(Ok(()), |buffer| buffer.read(0, &mut outgoing.bytes))
    }

    /// Queues the unpacking of `incoming`.
    pub fn unpack(
        &mut self,
        mesh: &Mesh,
        mirrors: &Mirrors,
        parcels: &[Parcel<'_>],
        incoming: &MessageBuffer,
    ) -> Result<()> {
        let bag = self.incoming_bag(incoming)?;
        self.move_rows(mesh, mirrors, parcels, bag, Direction::In)
    }

    /// Where kernels find a bag that has arrived.
    pub fn incoming_bag(&mut self, incoming: &MessageBuffer) -> Result<u64> {
        match &incoming.on_device {
            Some(memory) => Ok(memory.span().0),
            None => {
                let staging = &mut self.staging[Direction::In as usize];
                staging.wait(&*self.context.gpu().driver)?;
                let buffer =
                    self.context.gpu().driver.reserve(&mut staging.buffer, incoming.bytes.len(), Memory::Mapped)?;
                buffer.write(0, &incoming.bytes).map(|()| buffer.address())
            }
        }
    }

    fn move_rows(
        &mut self,
        mesh: &Mesh,
        mirrors: &Mirrors,
        parcels: &[Parcel<'_>],
        bag: u64,
        direction: Direction,
    ) -> Result<()> {
        let segments = parcels
            .iter()
            .map(|parcel| self.segment(mesh, mirrors, parcel, bag, direction))
            .collect::<Result<Vec<_>>>()?;
        self.move_bag(&segments, direction)
    }

    /// Queues the copying of rows out of their tables, or into them.
    pub fn move_segments(&mut self, segments: &[PackSegment], direction: Direction) -> Result<()> {
        if segments.is_empty() {
            return Ok(());
        }
        let kernel = self.kernel.take().map_or_else(|| self.load_packer(), Ok)?;
        let kernel = self.kernel.insert(kernel);
        pack_launches(segments, direction == Direction::In)
            .try_for_each(|(grid, parameter)| kernel.launch(grid, &parameter))
    }

    /// The same for all segments of a bag, which the host can then wait for.
    pub fn move_bag(&mut self, segments: &[PackSegment], direction: Direction) -> Result<()> {
        self.move_segments(segments, direction)?;
        let used = &mut self.staging[direction as usize].used;
        let event = used.map_or_else(|| self.context.gpu().driver.new_event(), Ok)?;
        self.context.gpu().driver.record(*used.insert(event))
    }

    fn load_packer(&mut self) -> Result<Box<dyn Module>> {
        let start = Instant::now();
        let kernel = self.context.gpu().load(&pack_source())?;
        self.context.events.activity(ActivityKind::Compile, "halo packing", start);
        Ok(kernel)
    }

    fn segment(
        &mut self,
        mesh: &Mesh,
        mirrors: &Mirrors,
        parcel: &Parcel<'_>,
        bag: u64,
        direction: Direction,
    ) -> Result<PackSegment> {
        let shape = &mesh[parcel.dat].shape;
        let table = mirrors.table(mesh.holder(parcel.dat)).expect("dats are mirrored");
        let list = match self.lists.entry((parcel.route, direction, parcel.link)) {
            Entry::Occupied(list) => list.into_mut(),
            Entry::Vacant(slot) => slot.insert(self.context.gpu().driver.upload(bytemuck::cast_slice(parcel.rows))?),
        };
        Ok(PackSegment {
            table: table.address,
            rows: list.address(),
            bag: bag + parcel.bytes.start as u64,
            soa_stride: table.soa_stride,
            count: parcel.rows.len() as u32,
            dim: shape.dim as u32,
            value_bytes: shape.value_bytes as u32,
            unused: 0,
        })
    }
}
