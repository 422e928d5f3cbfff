//! The device's copies of dats and maps. They are made as soon as the host's tables are in their local form.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::dispensable::{Dispensable, Dispensables};
use crate::base::{DatId, FreeList, MapId, Result};
use crate::context::Context;
use crate::device::{Buffer, Memory};
use crate::events::{ActivityKind, Event};
use crate::mesh::Mesh;
use crate::mesh::layout::DeviceLayout;

/// Where a kernel finds a dat: `Table` in `layout.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DeviceTable {
    pub address: u64,
    pub soa_stride: u64,
}

impl DeviceTable {
    /// A table whose rows follow one another.
    pub fn aos(address: u64) -> Self {
        Self { address, soa_stride: 0 }
    }
}

struct Mirror {
    buffer: Box<dyn Buffer>,
    layout: DeviceLayout,
    /// The same only for as long as its values are, or 0 if nothing has asked for it since they changed.
    revision: Cell<u64>,
}

pub struct Mirrors {
    dats: FxHashMap<DatId, Mirror>,
    maps: FxHashMap<MapId, Mirror>,
    spares: FreeList<Box<dyn Buffer>>,
    dispensables: Dispensables,
    last_revision: Cell<u64>,
    context: Rc<Context>,
}

impl Mirrors {
    pub fn new(context: &Rc<Context>) -> Self {
        Self {
            dats: FxHashMap::default(),
            maps: FxHashMap::default(),
            spares: FreeList::default(),
            dispensables: Dispensables::default(),
            last_revision: Cell::new(0),
            context: Rc::clone(context),
        }
    }

    /// Copies `bytes` of the dat or map `name`. A profile times that without the kernels that it would wait for.
    fn copy(&self, kind: ActivityKind, name: &str, bytes: usize, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let events = &self.context.events;
        if !events.is_traced() {
            return copy();
        }
        let pause = events.pause();
        self.context.synchronize()?;
        events.resume(pause);
        let since = Instant::now();
        copy()?;
        self.context.synchronize()?;
        events.emit(Event::Activity { kind, name, since, bytes });
        Ok(())
    }

    fn fill(&self, Mirror { buffer, layout, revision }: &Mirror, name: &str, host: &[u8]) -> Result<()> {
        revision.set(0);
        let copy = || layout.to_device(host, |offset, piece| buffer.write(offset, piece));
        self.copy(ActivityKind::CopyToGpu, name, host.len(), copy)
    }

    fn new_mirror(&mut self, layout: DeviceLayout) -> Result<Mirror> {
        let allocate = || self.context.gpu().driver.allocate(layout.bytes(), Memory::Device);
        let buffer = match self.spares.take(layout.bytes()) {
            Some(spare) => spare,
            None => allocate().or_else(|_| {
                self.spares.clear();
                self.dispensables.reclaim();
                allocate()
            })?,
        };
        Ok(Mirror { buffer, layout, revision: Cell::new(0) })
    }

    /// Zeros for work that can do without them, if there is room.
    pub fn allocate_dispensable(&self, bytes: usize) -> Option<Rc<Dispensable>> {
        let mesh_bytes = self.dats.values().chain(self.maps.values()).map(|mirror| mirror.buffer.bytes()).sum();
        self.dispensables.allocate(&*self.context.gpu().driver, bytes, mesh_bytes)
    }

    /// Whether such buffers have had to give way.
    pub fn is_short_of_memory(&self) -> bool {
        self.dispensables.are_reclaimed()
    }

    /// Makes a second copy the one that a dat is found in, and the reverse.
    pub fn swap_buffer(&mut self, dat: DatId, second: &Dispensable) {
        second.swap(&mut self.dats.get_mut(&dat).expect("dats are mirrored").buffer);
    }

    pub fn mirror_mesh(&mut self, mesh: &Mesh) -> Result<()> {
        mesh.map_ids().try_for_each(|map| self.mirror_map(mesh, map))?;
        mesh.set_ids().flat_map(|set| mesh.stored_on(set)).try_for_each(|dat| self.mirror_dat(mesh, dat, false))
    }

    pub fn mirror_dat(&mut self, mesh: &Mesh, dat: DatId, is_zero: bool) -> Result<()> {
        let rows = mesh.rows(dat);
        let shape = &mesh[dat].shape;
        let layout = DeviceLayout::of_dat(rows.count(), shape.dim, shape.value_bytes, shape.soa);
        let mirror = self.new_mirror(layout).map_err(|error| mesh[dat].blame(error))?;
        if is_zero { mirror.buffer.clear() } else { self.fill(&mirror, &mesh[dat].name, rows.values()) }?;
        self.dats.insert(dat, mirror);
        Ok(())
    }

    pub fn mirror_map(&mut self, mesh: &Mesh, map: MapId) -> Result<()> {
        let rows = mesh[map].local();
        let name = &mesh[map].name;
        let mirror = self.new_mirror(DeviceLayout::of_map(rows.count(), rows.width()));
        let mirror = mirror.map_err(|error| error.within(format_args!("map {name:?}")))?;
        let bytes = bytemuck::cast_slice(rows.values());
        self.fill(&mirror, name, bytes)?;
        self.maps.insert(map, mirror);
        Ok(())
    }

    pub fn update_map(&mut self, mesh: &Mesh, map: MapId) -> Result<()> {
        self.fill(&self.maps[&map], &mesh[map].name, bytemuck::cast_slice(mesh[map].local().values()))
    }

    /// Gives the first dat of each pair the copy that the second had. Both columns name the same dats, of one layout.
    pub fn exchange_mirrors(&mut self, moves: &[(DatId, DatId)]) {
        let take = |&(to, from): &(DatId, DatId)| Some((to, self.dats.remove(&from)?));
        let moved: Vec<_> = moves.iter().filter_map(take).collect();
        self.dats.extend(moved);
    }

    /// The copy of a dat that has a buffer of its own.
    pub fn copy_of(&self, dat: DatId) -> Option<(&(dyn Buffer + 'static), DeviceLayout)> {
        self.dats.get(&dat).map(|mirror| (&*mirror.buffer, mirror.layout))
    }

    /// A number that changes whenever the values of a dat's copy may have. None serves two dats.
    pub fn revision(&self, dat: DatId) -> u64 {
        let Mirrors { dats, last_revision, .. } = self;
        if dats[&dat].revision.get() == 0 {
            last_revision.set(last_revision.get() + 1);
            dats[&dat].revision.set(last_revision.get());
        }
        dats[&dat].revision.get()
    }

    pub fn note_write(&self, dat: DatId) {
        if self.last_revision.get() > 0
            && let Some(mirror) = self.dats.get(&dat)
        {
            mirror.revision.set(0);
        }
    }

    pub fn forget_dat(&mut self, dat: DatId) {
        if let Some(mirror) = self.dats.remove(&dat) {
            self.spares.give(mirror.buffer.bytes(), mirror.buffer);
        }
    }

    pub fn upload(&self, mesh: &Mesh, dat: DatId) -> Result<()> {
        self.fill(&self.dats[&dat], &mesh[dat].name, mesh.rows(dat).values())
    }

    pub fn download(&self, mesh: &mut Mesh, dat: DatId) -> Result<()> {
        let Mirror { buffer, layout, .. } = &self.dats[&dat];
        let name = mesh[dat].name.clone();
        let host = mesh.rows_mut(dat).into_values();
        let bytes = host.len();
        let copy = || layout.to_host(host, |offset, piece| buffer.read(offset, piece));
        self.copy(ActivityKind::CopyFromGpu, &name, bytes, copy)
    }

    /// A copy on the device of a dat that has a buffer of its own.
    pub fn duplicate(&self, dat: DatId) -> Result<Box<dyn Buffer>> {
        let original = &*self.dats[&dat].buffer;
        let copy = self.context.gpu().driver.allocate(original.bytes(), Memory::Device)?;
        copy.queue_copy(original).map(|()| copy)
    }

    /// Puts such a copy back.
    pub fn overwrite(&self, dat: DatId, copy: &dyn Buffer) -> Result<()> {
        self.dats[&dat].buffer.queue_copy(copy)
    }

    /// Where kernels find a dat that has a buffer of its own.
    pub fn table(&self, dat: DatId) -> Option<DeviceTable> {
        let Mirror { buffer, layout, .. } = self.dats.get(&dat)?;
        Some(DeviceTable { address: buffer.address(), soa_stride: layout.soa_stride() as u64 })
    }

    /// The address of one slot's entries.
    pub fn column(&self, map: MapId, slot: usize) -> Option<u64> {
        let Mirror { buffer, layout, .. } = self.maps.get(&map)?;
        Some(buffer.address() + layout.component_offset(slot) as u64)
    }
}
