//! Packs and unpacks halos on the device. The kernel reaches straight into host memory, which spares a copy and a queue.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Accelerator;
use crate::base::{DatId, Result, SetId};
use crate::device::source::{PackSegment, pack_launches, pack_source};
use crate::device::{Buffer, Device, Event, Kernel, Memory};
use crate::forest::Segment;
use crate::halo::Halo;
use crate::mesh::Mesh;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Out,
    In,
}

/// A bag in host memory that the device reaches.
#[derive(Default)]
struct Staging {
    buffer: Option<Box<dyn Buffer>>,
    /// Follows the last kernel that used it.
    used: Option<Event>,
}

impl Staging {
    fn wait(&self, device: &dyn Device) -> Result<()> {
        self.used.map_or(Ok(()), |event| device.wait(event))
    }
}

#[derive(Default)]
pub struct Packer {
    kernel: Option<Box<dyn Kernel>>,
    /// The rows of each link of each halo.
    lists: FxHashMap<(SetId, Direction, usize), Box<dyn Buffer>>,
    /// By direction.
    staging: [Staging; 2],
}

impl Packer {
    pub fn forget_lists(&mut self) {
        self.lists.clear();
    }
}

impl Accelerator {
    /// Queues the packing of a bag of `bytes`.
    pub fn pack(
        &mut self,
        mesh: &Mesh,
        halos: &[Halo],
        dats: &[DatId],
        segments: &[Segment],
        bytes: usize,
    ) -> Result<()> {
        let staging = &mut self.halos.staging[Direction::Out as usize];
        let bag = self.device.reserve(&mut staging.buffer, bytes, Memory::Mapped)?.address();
        self.move_rows(mesh, halos, dats, segments, bag, Direction::Out)
    }

    /// Waits for the packing, and copies the bag out.
    pub fn collect_packed(&self, bag: &mut [u8]) -> Result<()> {
        let staging = &self.halos.staging[Direction::Out as usize];
        staging.wait(&*self.device)?;
        staging.buffer.as_ref().map_or(Ok(()), |buffer| buffer.read(0, bag))
    }

    /// Queues the unpacking of a bag.
    pub fn unpack(
        &mut self,
        mesh: &Mesh,
        halos: &[Halo],
        dats: &[DatId],
        segments: &[Segment],
        bag: &[u8],
    ) -> Result<()> {
        let staging = &mut self.halos.staging[Direction::In as usize];
        staging.wait(&*self.device)?;
        let buffer = self.device.reserve(&mut staging.buffer, bag.len(), Memory::Mapped)?;
        buffer.write(0, bag)?;
        let bag = buffer.address();
        self.move_rows(mesh, halos, dats, segments, bag, Direction::In)
    }

    fn move_rows(
        &mut self,
        mesh: &Mesh,
        halos: &[Halo],
        dats: &[DatId],
        segments: &[Segment],
        bag: u64,
        direction: Direction,
    ) -> Result<()> {
        let mut described = Vec::with_capacity(segments.len());
        for segment in segments {
            let (dat, table) =
                (&mesh[dats[segment.table]], self.table(mesh.holder(dats[segment.table])).expect("dats are mirrored"));
            let forest = &halos[dat.set.0].forest;
            let rows = &if direction == Direction::Out { &forest.roots } else { &forest.leaves }[segment.link].1;
            let list = match self.halos.lists.entry((dat.set, direction, segment.link)) {
                Entry::Occupied(list) => list.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.device.upload(bytemuck::cast_slice(rows))?),
            };
            described.push(PackSegment {
                table: table.address,
                rows: list.address(),
                bag: bag + segment.bytes.start as u64,
                soa_stride: table.soa_stride,
                count: rows.len() as u32,
                dim: dat.shape.dim as u32,
                value_bytes: dat.shape.value_bytes as u32,
                unused: 0,
            });
        }
        let kernel = self.halos.kernel.take().map_or_else(|| self.load(&pack_source()), Ok)?;
        let kernel = self.halos.kernel.insert(kernel);
        pack_launches(&described, direction == Direction::In)
            .try_for_each(|(grid, parameter)| kernel.launch(grid, &parameter))?;
        let used = &mut self.halos.staging[direction as usize].used;
        let event = used.map_or_else(|| self.device.new_event(), Ok)?;
        self.device.record(*used.insert(event))
    }
}
