//! Whose the host arrays of dats and maps are, for a program that frees them or hangs others on its handles.

use super::{Fresh, Place, Store};
use crate::base::{DatId, Result};
use crate::mesh::{Entries, Mesh, Storage};
use crate::sys::HostBuffer;

/// Lets the program free the arrays of dats and maps from now on. Those that it could not are moved.
pub fn make_freeable(mesh: &mut Mesh) -> Result<()> {
    mesh.has_freeable_arrays = true;
    for dat in mesh.dats().map(|(dat, _)| dat).collect::<Vec<_>>() {
        if let Storage::Buffer(array) = &mesh[dat].storage
            && !array.may_be_freed()
        {
            mesh[dat].storage = Storage::Buffer(copy_of(mesh, array)?);
        }
    }
    move_tables(mesh, |table| !table.may_be_freed())
}

/// Replaces with a copy the table of each map that `must_move`.
pub(super) fn move_tables(mesh: &mut Mesh, must_move: fn(&HostBuffer) -> bool) -> Result<()> {
    for map in mesh.map_ids() {
        if let Entries::Local(table) = &mesh[map].entries
            && must_move(table)
        {
            mesh[map].entries = Entries::Local(copy_of(mesh, table)?);
        }
    }
    Ok(())
}

fn copy_of(mesh: &Mesh, array: &HostBuffer) -> Result<HostBuffer> {
    let mut copy = mesh.new_array(array.bytes())?;
    copy.values_mut().copy_from_slice(array.values::<u8>());
    Ok(copy)
}

/// Takes a dat's own array, if it has one. It must get storage again before anything else is done with it.
pub fn take(mesh: &mut Mesh, dat: DatId) -> Option<HostBuffer> {
    match std::mem::replace(&mut mesh[dat].storage, Storage::Overlay(dat)) {
        Storage::Buffer(array) => Some(array),
        Storage::Overlay(_) => None,
    }
}

/// Gives a dat an array, or a holder whose array it shows. The device then has a copy for each holder only.
pub fn put(store: &mut Store, dat: DatId, storage: Storage) -> Result<()> {
    let is_holder = matches!(storage, Storage::Buffer(_));
    store.mesh[dat].storage = storage;
    let Some(mirrors) = store.mirrors.as_mut().filter(|_| store.distribution.has_halos()) else { return Ok(()) };
    if !is_holder {
        mirrors.forget_dat(dat);
    } else if mirrors.copy_of(dat).is_none() {
        mirrors.mirror_dat(&store.mesh, dat, true)?;
        store.set_fresh(dat, Fresh::Only(Place::Host));
    }
    Ok(())
}

/// Makes a dat's host array current, for a program that may read or write it at any time before its next call.
pub fn lend(store: &mut Store, dat: DatId) -> Result<()> {
    store.make_current(dat, Place::Host)?;
    if store.fresh(dat) == Fresh::Both && store.device_copy(dat).is_some() {
        let holder = store.mesh.holder(dat);
        let fingerprint = || store.edits.fingerprint(&store.context, store.mesh.rows(holder).values());
        store.residency.note_raw_access(holder, fingerprint);
    }
    Ok(())
}
