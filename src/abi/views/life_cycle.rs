//! The views of new maps and dats, and their end.

use std::ffi::c_void;

use super::all::Views;
use super::dat_view::Shown;
use super::dats::NewDat;
use super::maps::address_of;
use super::{first_look, tables};
use crate::abi::faults;
use crate::abi::types::{op_dat, op_map};
use crate::base::{DatId, MapId, Result, ensure};
use crate::mesh::Storage;
use crate::store::{Store, declare, hidden_order, temporary};

/// Makes the view of the map that was declared last.
pub fn show_map(views: &mut Views, store: &mut Store, id: MapId) -> Result<op_map> {
    let Views { sets, maps, detached, watch, .. } = views;
    let mesh = &store.mesh;
    maps.add(mesh, sets, id, watch.guards_maps || watch.awaits_looks);
    // The program may have freed another map's table, and this one's has got its address. If the library has freed it, to
    // build halos anew, that map's handle is out of date and has nothing to say.
    let address = address_of(&mesh[id].entries);
    if let Some(&earlier) = maps.holders.get(&address).filter(|&&it| address_of(&mesh[it].entries) == address) {
        tables::absorb(maps, detached, store, earlier)?;
    }
    maps.publish(detached, store, id);
    if !maps.views[id.0].handle.is_sealed() {
        first_look::note_unguarded_handle(views, store)?;
    }
    Ok(views.maps.handle(id))
}

/// Makes the view of a new dat, which was declared with `type_text` and with `array`.
pub fn show_dat(
    views: &mut Views,
    store: &mut Store,
    id: DatId,
    type_text: &str,
    array: *mut c_void,
) -> Result<op_dat> {
    // A guard makes each use of the dat a little slower.
    let wants_guard = views.watch.guards_dats || views.watch.awaits_looks && hidden_order::is_likely(store);
    // The program may have freed another dat's array, and this one's has got its address.
    let mesh = &store.mesh;
    let earlier = views.dats.sharers.get(&mesh.buffer(id).as_ptr().addr()).filter(|_| mesh.holder(id) == id);
    if let Some(&earlier) = earlier.and_then(|sharers| sharers.first()) {
        views.absorb_dat(store, earlier)?;
    }
    let declared = &store.mesh[id];
    let set = views.sets.handle(declared.set);
    let handle = views.dats.add(NewDat { id, declared, set, type_text, array }, wants_guard);
    views.dats.publish_addresses(&mut views.detached, store, handle);
    if !views.dats.view(handle).handle.is_sealed() {
        first_look::note_unguarded_handle(views, store)?;
    }
    Ok(handle)
}

/// Frees a dat and retires its view.
pub fn free_dat(views: &mut Views, store: &mut Store, handle: op_dat) -> Result<()> {
    let Shown { id, identity, array, .. } = views.absorb_dat(store, handle)?;
    let Views { dats, detached, known_calls, .. } = views;
    let name = dats.name(handle).unwrap_or_default().into_owned();
    let is_overlay = |&other: &op_dat| other != handle && store.mesh.holder(dats.live[&other].shown.id) == id;
    ensure!(!dats.sharers_of(handle).iter().any(is_overlay), "dat {name:?} cannot be freed while an overlay shows it");
    if let Storage::Buffer(buffer) = declare::free_dat(store, id)? {
        if dats.fields(handle).user_managed != 0 && !identity.data.is_null() {
            detached.keep(buffer);
        } else if buffer.is_lent() && !store.flags.no_realloc {
            // SAFETY: as with upstream, an array that a program leaves on a dat to be freed is from `malloc`.
            unsafe { libc::free(std::ptr::with_exposed_provenance_mut(array)) };
        } else {
            temporary::recycle(store, buffer);
        }
    }
    known_calls.forget_dat(handle);
    dats.remove(handle, name);
    Ok(())
}

/// Frees the library's arrays and tables that hang on handles. Any other is the program's, and may not be from `malloc`.
pub fn release_arrays(views: &mut Views, store: &mut Store) {
    let Views { maps, dats, detached, .. } = views;
    faults::await_look(false);
    let mut to_free = Vec::new();
    for (id, map) in maps.views.iter_mut().enumerate() {
        map.handle.open();
        tables::detach(map, detached, store, MapId(id));
        to_free.extend(map.handle.read(|fields| (fields.user_managed == 0).then_some(fields.map.addr())));
    }
    for dat in dats.live.values_mut() {
        dat.handle.open();
        dat.detach(detached, store);
        to_free.extend(dat.handle.read(|fields| (fields.user_managed == 0).then_some(fields.data.addr())));
    }
    for address in to_free {
        drop(detached.take(address));
    }
}
