//! The store itself, which keeps a dat's copies coherent.

use std::rc::Rc;

use super::cache::{PerEpoch, Version};
use super::parts::exchanges::{Exchanges, Routes};
use super::parts::{
    Distribution, Edits, Fresh, Gaps, Grids, Mirrors, OrderPolicy, Place, Residency, StepLog, Temporaries,
};
use crate::base::{DatId, Flags, MapId, Result, bail};
use crate::comm::Comm;
use crate::context::Context;
use crate::device::Buffer;
use crate::mesh::Mesh;
use crate::mesh::layout::DeviceLayout;
use crate::pattern::Column;

/// One rank's data.
pub struct Store {
    /// What has been declared.
    pub mesh: Mesh,
    /// The command line's settings, with what the program has added to them, or written to `OP_maps_base_index`.
    pub flags: Flags,
    /// How the mesh lies on the ranks.
    pub distribution: Distribution,
    /// The blocks and stencils among its sets and maps.
    pub grids: Grids,
    pub(crate) order_policy: OrderPolicy,
    pub(crate) residency: Residency,
    pub(crate) gaps: Gaps,
    pub(crate) temporaries: Temporaries,
    pub(crate) edits: Edits,
    pub(crate) exchanges: Exchanges,
    pub(super) routes: PerEpoch<Routes>,
    /// If this rank has a device.
    pub(crate) mirrors: Option<Mirrors>,
    /// If there are other ranks.
    pub(crate) step_log: Option<StepLog>,
    epoch: u64,
    /// Last, as the device must outlive its buffers.
    pub context: Rc<Context>,
}

impl Store {
    /// Nothing is declared yet.
    pub fn new(context: &Rc<Context>) -> Self {
        Self {
            mesh: Mesh::default(),
            flags: context.options.flags,
            distribution: Distribution::new(context.comm.size()),
            grids: Grids::default(),
            order_policy: OrderPolicy::new(context.comm.size()),
            residency: Residency::default(),
            gaps: Gaps::default(),
            temporaries: Temporaries::default(),
            edits: Edits::default(),
            exchanges: Exchanges::new(context),
            routes: PerEpoch::default(),
            mirrors: context.open_device.is_some().then(|| Mirrors::new(context)),
            step_log: context.steps.clone().map(StepLog::new),
            epoch: 0,
            context: Rc::clone(context),
        }
    }

    /// The job's ranks.
    pub fn comm(&self) -> &dyn Comm {
        &*self.context.comm
    }

    /// Counts the times that rows have moved, so that whoever holds sizes, tables or their addresses can tell.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Records that rows have moved, and gives the device the new tables. The host's must be current.
    pub(super) fn start_epoch(&mut self) -> Result<()> {
        self.epoch += 1;
        self.residency.equalise_all();
        let Some(mirrors) = &mut self.mirrors else { return Ok(()) };
        *mirrors = Mirrors::new(&self.context);
        if self.distribution.has_halos() { mirrors.mirror_mesh(&self.mesh) } else { Ok(()) }
    }

    /// The version of the sets, and of the maps that `columns` go through.
    pub(crate) fn version<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> Version {
        self.version_of_maps(columns.into_iter().filter_map(|column| column.via).map(|(map, _)| map))
    }

    pub(crate) fn version_of_maps(&self, maps: impl Iterator<Item = MapId>) -> Version {
        let map_changes = maps.map(|map| self.edits.map_changes(self.epoch, map)).sum();
        Version { epoch: self.epoch + self.edits.size_changes, map_changes }
    }

    /// The version for what the ranks make together. One rank's change to a map cannot outdate that.
    pub(crate) fn joint_version(&self, columns: &[Column]) -> Version {
        self.version(if self.comm().size() > 1 { &[] } else { columns })
    }

    /// The copies on the device, for work that is bound to have one.
    pub(crate) fn on_device(&self) -> &Mirrors {
        self.mirrors.as_ref().expect("only a rank with a device works there")
    }

    /// A dat's copy on the device, if it has one.
    pub(crate) fn device_copy(&self, dat: DatId) -> Option<(&(dyn Buffer + 'static), DeviceLayout)> {
        self.mirrors.as_ref()?.copy_of(self.mesh.holder(dat))
    }

    /// Which copies of a dat are current. An overlay shares this with the dat that it shows.
    pub(crate) fn fresh(&self, dat: DatId) -> Fresh {
        self.residency.fresh(self.mesh.holder(dat))
    }

    pub(crate) fn set_fresh(&mut self, dat: DatId, fresh: Fresh) {
        self.residency.set_fresh(self.mesh.holder(dat), fresh);
    }

    /// Records that a dat's owned rows have changed in `place`.
    pub fn mark_written(&mut self, dat: DatId, place: Place) {
        self.mesh[dat].stale_halo = true;
        self.note_write(dat, place);
    }

    /// The same, for a loop that has run before its turn. Other ranks take its halo for stale only once that has come.
    pub(crate) fn note_write(&mut self, dat: DatId, place: Place) {
        let holder = self.mesh.holder(dat);
        self.residency.note_write(holder, place);
        // Whoever writes without making it current has replaced all its rows.
        self.temporaries.cancel_clearing(holder);
        self.gaps.note_write(dat);
        if let Some(mirrors) = &self.mirrors {
            mirrors.note_write(holder);
        }
    }

    /// Brings a dat's current values to `place`.
    pub(crate) fn make_current(&mut self, dat: DatId, place: Place) -> Result<()> {
        if place == Place::Device && self.mirrors.is_none() {
            bail!(
                "dat {:?} is wanted on a GPU, but this rank has none; link with -lop2_cuda or -lop2_mpi_cuda, and keep \
                 hybrid jobs to loops from `lop2 translate`",
                self.mesh[dat].name
            );
        }
        let holder = self.mesh.holder(dat);
        self.temporaries.clear_if_due(&mut self.mesh, &self.context, holder);
        if place == Place::Device {
            let fingerprint = || self.edits.fingerprint(&self.context, self.mesh.rows(holder).values());
            self.residency.find_host_writes(holder, fingerprint);
        }
        if self.residency.is_current(holder, place) || !self.distribution.has_halos() {
            return Ok(());
        }
        // A halo under way is bound for the copy that is current now.
        self.finish_exchanges()?;
        if let Some(mirrors) = &self.mirrors {
            match place {
                Place::Host => mirrors.download(&mut self.mesh, holder)?,
                Place::Device => mirrors.upload(&self.mesh, holder)?,
            }
        }
        self.residency.set_fresh(holder, Fresh::Both);
        Ok(())
    }

    /// Waits for every exchange under way, and unpacks it.
    pub fn finish_exchanges(&mut self) -> Result<()> {
        self.exchanges.finish(&mut self.mesh, self.mirrors.as_ref())
    }

    /// Brings dats' current values to the device, if there is one.
    pub(crate) fn upload(&mut self, dats: &[DatId]) -> Result<()> {
        let wanted = if self.mirrors.is_some() { dats } else { &[] };
        wanted.iter().try_for_each(|&dat| self.make_current(dat, Place::Device))
    }
}
