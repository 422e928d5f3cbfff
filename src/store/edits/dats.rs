//! Dats whose arrays the program has had in hand.

use rustc_hash::FxHashMap;

use super::super::{Fresh, Place, Store};
use crate::base::{DatId, Result};
use crate::mesh::Storage;
use crate::sys::HostBuffer;

/// A host array that was equal to the device's copy when the program got hold of it.
struct Suspect {
    fingerprint: u64,
    /// Whether the program may have written since the array was last compared with that.
    is_due: bool,
}

/// The suspects, by the dat that holds the array. Each counts as current on both sides.
#[derive(Default)]
pub struct HostWrites(FxHashMap<DatId, Suspect>);

impl HostWrites {
    #[inline]
    pub fn forget(&mut self, holder: DatId) {
        if !self.0.is_empty() {
            self.0.remove(&holder);
        }
    }
}

impl Store {
    /// Records that both copies of a dat were current, with this `fingerprint`, when the program took its array.
    pub fn note_visit(&mut self, dat: DatId, fingerprint: u64) {
        self.set_fresh(dat, Fresh::Both);
        // An earlier visit that has not been looked into may have changed the array already.
        let suspect = Suspect { fingerprint, is_due: true };
        self.edits.dats.0.entry(self.mesh.holder(dat)).or_insert(suspect).is_due = true;
    }

    /// Makes a dat's host array current, for a program that may read or write it at any time before its next call.
    pub fn lend_to_program(&mut self, dat: DatId) -> Result<()> {
        self.make_current(dat, Place::Host)?;
        if self.fresh(dat) == Fresh::Both && self.device_copy(dat).is_some() {
            let holder = self.mesh.holder(dat);
            let known = self.edits.dats.0.get(&holder).map(|suspect| suspect.fingerprint);
            self.note_visit(dat, known.unwrap_or_else(|| self.fingerprint(self.mesh.rows(holder).values())));
        }
        Ok(())
    }

    /// Finds out whether the program has written to an array that it has had, which outdates the device's copy.
    #[inline]
    pub(crate) fn find_host_writes(&mut self, dat: DatId) {
        if self.edits.dats.0.is_empty() {
            return;
        }
        let holder = self.mesh.holder(dat);
        let Some(suspect) = self.edits.dats.0.get_mut(&holder).filter(|suspect| suspect.is_due) else { return };
        suspect.is_due = false;
        if suspect.fingerprint != self.fingerprint(self.mesh.rows(holder).values()) {
            self.set_fresh(holder, Fresh::Only(Place::Host));
        }
    }

    /// Takes a dat's own array, if it has one. It must get storage again before anything else is done with it.
    pub fn take_array(&mut self, dat: DatId) -> Option<HostBuffer> {
        match std::mem::replace(&mut self.mesh[dat].storage, Storage::Overlay(dat)) {
            Storage::Buffer(array) => Some(array),
            Storage::Overlay(_) => None,
        }
    }

    /// Gives a dat an array, or a holder whose array it shows. The device then has a copy for each holder only.
    pub fn put_storage(&mut self, dat: DatId, storage: Storage) -> Result<()> {
        let is_holder = matches!(storage, Storage::Buffer(_));
        self.mesh[dat].storage = storage;
        let has_halos = self.has_halos();
        let Some(mirrors) = self.mirrors.as_mut().filter(|_| has_halos) else { return Ok(()) };
        if !is_holder {
            mirrors.forget_dat(dat);
        } else if mirrors.copy_of(dat).is_none() {
            mirrors.mirror_dat(&self.mesh, dat, true)?;
            self.set_fresh(dat, Fresh::Only(Place::Host));
        }
        Ok(())
    }

    /// Records that a dat's values are now those that `other` had, which gets this one's; or else all new.
    pub fn note_new_values(&mut self, dat: DatId, other: Option<DatId>) {
        match other {
            Some(other) => self.gaps.swap(dat, other),
            None => self.gaps.note_replacement(dat),
        }
    }

    /// Gives the first dat of each pair the device's copy of the second. Both columns name the same dats.
    pub fn exchange_device_copies(&mut self, moves: &[(DatId, DatId)]) {
        if let Some(mirrors) = &mut self.mirrors {
            mirrors.exchange_mirrors(moves);
        }
    }
}
