//! Where each dat's current values are, and whether its halo is.

use super::Store;
use crate::base::{DatId, MapId, Result, bail};
use crate::device::Buffer;
use crate::mesh::layout::DeviceLayout;

/// Where a loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// On the CPU.
    Host,
    /// On this rank's device.
    Device,
}

/// Which copies of a dat are current.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fresh {
    /// Both.
    Both,
    /// Only the one in this place.
    Only(Place),
}

impl Store {
    /// Which copies of a dat are current. An overlay shares this with the dat that it shows.
    pub fn fresh(&self, dat: DatId) -> Fresh {
        self.fresh[self.mesh.holder(dat).0]
    }

    /// Records which copies of a dat are current.
    pub fn set_fresh(&mut self, dat: DatId, fresh: Fresh) {
        let holder = self.mesh.holder(dat);
        self.fresh[holder.0] = fresh;
        if fresh != Fresh::Both {
            self.edits.dats.forget(holder);
        }
    }

    /// Records whether a dat's halo must be exchanged before it is read.
    pub fn set_stale_halo(&mut self, dat: DatId, stale: bool) {
        self.mesh[dat].stale_halo = stale;
    }

    /// Whether a dat has been written since it was declared, and so is no fixed part of the mesh.
    pub(crate) fn is_written(&self, dat: DatId) -> bool {
        self.written[dat.0]
    }

    /// Records that a dat's owned rows have changed in `place`.
    pub fn mark_written(&mut self, dat: DatId, place: Place) {
        self.written[self.mesh.holder(dat).0] = true;
        // Whoever writes without making it current has replaced all its rows.
        self.temporaries.strike(self.mesh.holder(dat));
        self.set_stale_halo(dat, true);
        self.gaps.note_write(dat);
        if let Some(mirrors) = &self.mirrors {
            mirrors.note_write(self.mesh.holder(dat));
        }
        self.set_fresh(dat, Fresh::Only(place));
    }

    /// Brings a dat's current values to `place`.
    pub fn make_current(&mut self, dat: DatId, place: Place) -> Result<()> {
        if place == Place::Device && self.mirrors.is_none() {
            bail!(
                "dat {:?} is wanted on a GPU, but this rank has none; link with -lop2_cuda or -lop2_mpi_cuda, and keep hybrid jobs to loops from `lop2 translate`",
                self.mesh[dat].name
            );
        }
        self.clear_if_due(dat);
        if place == Place::Device {
            self.find_host_writes(dat);
        }
        if [Fresh::Both, Fresh::Only(place)].contains(&self.fresh(dat)) || !self.has_halos() {
            return Ok(());
        }
        // A halo under way is bound for the copy that is current now.
        self.finish_exchanges()?;
        if let Some(mirrors) = &self.mirrors {
            let holder = self.mesh.holder(dat);
            match place {
                Place::Host => mirrors.download(&mut self.mesh, holder),
                Place::Device => mirrors.upload(&self.mesh, holder),
            }?;
        }
        self.set_fresh(dat, Fresh::Both);
        Ok(())
    }

    /// Brings dats' current values to the device, if there is one.
    pub fn upload(&mut self, dats: &[DatId]) -> Result<()> {
        let wanted = if self.mirrors.is_some() { dats } else { &[] };
        wanted.iter().try_for_each(|&dat| self.make_current(dat, Place::Device))
    }

    /// A dat's address on the device, if it has one.
    pub fn device_address(&self, dat: DatId) -> Option<u64> {
        Some(self.mirrors.as_ref()?.table(self.mesh.holder(dat))?.address)
    }

    /// A map's address on the device, if it has one.
    pub fn map_device_address(&self, map: MapId) -> Option<u64> {
        self.mirrors.as_ref()?.column(map, 0)
    }

    /// A dat's copy on the device, if it has one.
    pub fn device_copy(&self, dat: DatId) -> Option<(&(dyn Buffer + 'static), DeviceLayout)> {
        self.mirrors.as_ref()?.copy_of(self.mesh.holder(dat))
    }
}
