//! One dat as C sees it.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;
use std::sync::Arc;

use super::dat_list::Entry;
use super::detached::Detached;
use super::handle::Handle;
use super::visit::{Array, Visit};
use crate::abi::convert::device_pointer;
use crate::abi::faults::Guardable;
use crate::abi::types::{op_dat_core, op_set};
use crate::base::DatId;
use crate::store::{Fresh, Place, Store, arrays};

/// The values of `dirty_hd`.
const BOTH_CURRENT: c_int = 0;
const HOST_NEWER: c_int = 1;
pub const DEVICE_NEWER: c_int = 2;

// SAFETY: the structure has only numbers and pointers.
unsafe impl Guardable for op_dat_core {
    const FIELD: usize = offset_of!(op_dat_core, data);
}

/// The fields that say which dat a handle is, and where its values are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub index: c_int,
    pub set: op_set,
    pub dim: c_int,
    pub size: c_int,
    pub data: *mut c_char,
    pub data_d: *mut c_char,
}

impl Identity {
    #[inline]
    pub fn of(fields: &op_dat_core) -> Self {
        let op_dat_core { index, set, dim, size, data, data_d, .. } = *fields;
        Self { index, set, dim, size, data, data_d }
    }
}

/// The fields that say which of a dat's copies are current.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags {
    dirtybit: c_int,
    pub dirty_hd: c_int,
}

impl Flags {
    #[inline]
    pub fn of(fields: &op_dat_core) -> Self {
        Self { dirtybit: fields.dirtybit, dirty_hd: fields.dirty_hd }
    }
}

/// A handle as it was when the library last looked or wrote. If it differs now, the program has written to it.
#[derive(Clone, Copy)]
pub struct Shown {
    pub id: DatId,
    pub identity: Identity,
    pub flags: Flags,
    /// The address of the mesh's array, which is `data` unless the program has made that NULL.
    pub array: usize,
}

pub struct DatView {
    pub handle: Handle<op_dat_core>,
    pub shown: Shown,
    /// Whether other handles show the same array.
    pub is_shared: bool,
    /// Whether the library has handed the array's address out.
    pub is_lent: bool,
    pub visit: Arc<Visit>,
    pub entry: Entry,
}

impl DatView {
    /// Takes in a visit and the flags, and returns whether the program has changed nothing else.
    #[inline]
    pub fn absorb(&mut self, store: &mut Store, visit: Option<u64>) -> bool {
        let id = self.shown.id;
        if let Some(fingerprint) = visit {
            store.residency.note_raw_access(store.mesh.holder(id), || fingerprint);
            if !self.handle.is_sealed() && self.shown.flags.dirty_hd == DEVICE_NEWER {
                self.shown.flags.dirty_hd = BOTH_CURRENT;
            }
        }
        let (identity, flags) = self.handle.read(|now| (Identity::of(now), Flags::of(now)));
        if identity != self.shown.identity {
            return false;
        }
        if flags.dirtybit != self.shown.flags.dirtybit {
            store.mesh[id].stale_halo = flags.dirtybit != 0;
        }
        if flags.dirty_hd != self.shown.flags.dirty_hd {
            let fresh = match flags.dirty_hd {
                HOST_NEWER => Fresh::Only(Place::Host),
                DEVICE_NEWER => Fresh::Only(Place::Device),
                _ => Fresh::Both,
            };
            store.set_fresh(id, fresh);
        }
        self.shown.flags = flags;
        true
    }

    #[inline]
    pub fn publish_flags(&mut self, store: &Store) {
        let dirty_hd = match store.fresh(self.shown.id) {
            Fresh::Both => BOTH_CURRENT,
            Fresh::Only(Place::Host) => HOST_NEWER,
            Fresh::Only(Place::Device) => DEVICE_NEWER,
        };
        let flags = Flags { dirtybit: store.mesh[self.shown.id].stale_halo.into(), dirty_hd };
        if std::mem::replace(&mut self.shown.flags, flags) != flags {
            self.handle.update(|fields| {
                fields.dirtybit = flags.dirtybit;
                fields.dirty_hd = flags.dirty_hd;
            });
        }
    }

    pub fn publish_device_address(&mut self, store: &Store) {
        let data_d = device_pointer(store.device_copy(self.shown.id).map(|(buffer, _)| buffer.address()));
        self.shown.identity.data_d = data_d;
        self.handle.update(|fields| fields.data_d = data_d);
    }

    pub fn seal(&mut self) {
        let visit = Arc::clone(&self.visit);
        self.handle.seal(move |fields| {
            let device_is_newer = fields.dirty_hd == DEVICE_NEWER;
            if visit.receive(device_is_newer) && device_is_newer {
                fields.dirty_hd = BOTH_CURRENT;
            }
        });
    }

    /// Leaves behind what a visit would need. If only the host's copy is current, that is nothing.
    pub fn offer(&self, store: &Store) {
        let id = self.shown.id;
        let fresh = store.fresh(id);
        let Some((buffer, layout)) = store.device_copy(id).filter(|_| fresh != Fresh::Only(Place::Host)) else {
            return;
        };
        let mesh = &store.mesh;
        let host =
            std::ptr::slice_from_raw_parts_mut(mesh.buffer(id).as_ptr(), mesh.rows(mesh.holder(id)).values().len());
        // SAFETY: a call absorbs a dat before it uses or moves either copy, and that withdraws the offer.
        unsafe { self.visit.offer(Array { host, device: Some((buffer, layout)), is_stale: fresh != Fresh::Both }) };
    }

    /// Takes the dat's own array out of the mesh. It is the program's now, if the handle has shown it.
    pub fn detach(&self, detached: &mut Detached, store: &mut Store) {
        if let Some(array) =
            arrays::take(&mut store.mesh, self.shown.id).filter(|_| !self.shown.identity.data.is_null())
        {
            detached.keep(array);
        }
    }
}
