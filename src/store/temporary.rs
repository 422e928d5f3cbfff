//! Declaring temporary dats, on the arrays of those that have been freed.

use super::declare::{self, Contents};
use super::{Fresh, Place, Store};
use crate::base::{DatId, Error, Result, SetId};
use crate::mesh::{Dat, Shape, Storage, layout};
use crate::sys::HostBuffer;

/// Declares a dat of zeros that the program may free.
pub fn declare(store: &mut Store, name: &str, set: SetId, shape: Shape) -> Result<DatId> {
    if store.mesh.dats_named(set, name).any(|dat| dat.shape == shape) {
        let set = &store.mesh[set].name;
        let error = Error::new(format!("dat {name:?} already exists on set {set:?}, with the same dim and type"));
        return Err(error.with_status(2));
    }
    let bytes = layout::extent(store.mesh[set].sizes.total(), shape.row_bytes());
    let spare = store.temporaries.spares.get_mut(store.epoch()).take(bytes);
    let dat = match spare.filter(|array| array.may_be_freed() == store.mesh.has_freeable_arrays) {
        Some(array) => {
            let storage = Storage::Buffer(array);
            let dat = Dat { name: name.to_owned(), set, shape, storage, temporary: true, stale_halo: false };
            let dat = declare::add_dat(store, dat)?;
            hide_old_values(store, dat);
            dat
        }
        None => declare::local_dat(store, name, set, shape, Contents::Zeros)?,
    };
    store.mesh[dat].temporary = true;
    if let Some(log) = &mut store.step_log {
        log.key_by_name(dat, name);
    }
    Ok(dat)
}

fn hide_old_values(store: &mut Store, dat: DatId) {
    // The device has cleared its own copy.
    if store.device_copy(dat).is_some() {
        return store.set_fresh(dat, Fresh::Only(Place::Device));
    }
    let owned = store.mesh[store.mesh[dat].set].sizes.owned;
    let (_, halo) = store.mesh.rows_mut(dat).split_at(owned);
    halo.into_values().fill(0);
    let may_wait = store.temporaries.request_clearing(dat);
    if !may_wait || !store.distribution.has_halos() || !store.edits.shortened.is_empty() {
        store.temporaries.clear_if_due(&mut store.mesh, &store.context, dat);
    }
}

/// Keeps a freed dat's array for a later one, or frees it.
pub fn recycle(store: &mut Store, array: HostBuffer) {
    // A program that may hold on to an array's address must find it current, and untouched pages are that for free.
    let is_a_watched_mirror = store.mirrors.is_some() && store.mesh.has_freeable_arrays;
    if array.may_be_reused() && !is_a_watched_mirror {
        store.temporaries.spares.get_mut(store.epoch()).give(array.bytes(), array);
    }
}
