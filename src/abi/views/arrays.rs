//! Follows the arrays that a program moves between its dats' handles: it swaps, rotates, replaces and shares them.
//!
//! An array belongs to whichever dat shows it now. If several do, the longest holds it, and the others are its overlays.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::dat_view::{DEVICE_NEWER, DatView, Flags, Identity, Shown};
use super::dats::Dats;
use super::detached::Detached;
use crate::abi::types::op_dat;
use crate::base::{DatId, Result, bail, ensure};
use crate::mesh::{Mesh, Shape, Storage, layout};
use crate::store::{Fresh, Place, Store, arrays};

/// What has happened to one of the handles that are involved.
#[derive(Clone, Copy)]
struct Edit {
    handle: op_dat,
    id: DatId,
    before: Identity,
    now: Identity,
    was_holder: bool,
}

impl Edit {
    fn of(dats: &Dats, mesh: &Mesh, handle: op_dat) -> Result<Self> {
        let Shown { id, identity: before, .. } = dats.live[&handle].shown;
        let now = identity(dats, handle);
        ensure!(
            (now.set, now.dim, now.size) == (before.set, before.dim, before.size),
            "the program has changed the set, dim or size of dat {:?}; declare another dat instead",
            mesh[id].name
        );
        Ok(Self { handle, id, before, now, was_holder: mesh.holder(id) == id })
    }

    fn has_new_array(&self) -> bool {
        self.now.data != self.before.data
    }

    fn has_new_device_copy(&self) -> bool {
        self.now.data_d != self.before.data_d
    }
}

/// Takes in what the program has done to a handle, and to all others that the same arrays have passed through. Returns
/// those that now stand for another dat, or that have begun or ceased to share an array.
#[cold]
pub fn follow(dats: &mut Dats, detached: &mut Detached, store: &mut Store, handle: op_dat) -> Result<Vec<op_dat>> {
    let handles = involved_with(dats, store, handle);
    let mut reassigned = follow_whole_structures(dats, &handles);
    for &handle in &handles {
        dats.absorb_sharers(store, handle);
    }
    let edits = handles.into_iter().map(|handle| Edit::of(dats, &store.mesh, handle)).collect::<Result<Vec<_>>>()?;
    follow_device_copies(store, &edits)?;
    if edits.iter().any(Edit::has_new_array) {
        reassigned.extend(follow_host_arrays(dats, detached, store, &edits)?);
    }
    for edit in &edits {
        conclude(dats.view(edit.handle), store, edit);
    }
    Ok(reassigned)
}

fn identity(dats: &Dats, handle: op_dat) -> Identity {
    Identity::of(&dats.fields(handle))
}

/// The handles that had or have one of this handle's arrays, and so on.
fn involved_with(dats: &mut Dats, store: &mut Store, first: op_dat) -> Vec<op_dat> {
    let mut handles = vec![first];
    let mut seen = FxHashSet::from_iter([first]);
    let mut done = 0;
    while let Some(&handle) = handles.get(done) {
        done += 1;
        dats.absorb_sharers(store, handle);
        let now = identity(dats, handle);
        let mut others = dats.sharers_of(handle);
        others.extend(dats.sharers.get(&now.data.addr()).into_iter().flatten());
        let had_device_copy = |other: &op_dat| dats.live[other].shown.identity.data_d == now.data_d;
        if !handles.iter().chain(&others).any(had_device_copy) {
            others.extend(dats.live.keys().copied().find(had_device_copy));
        }
        handles.extend(others.into_iter().filter(|&other| seen.insert(other)));
    }
    handles
}

/// After `std::swap(*a, *b)`, each handle stands for the other dat. Returns such handles.
fn follow_whole_structures(dats: &mut Dats, handles: &[op_dat]) -> Vec<op_dat> {
    let mut swapped = Vec::new();
    for &handle in handles {
        let shown_index = |handle: &op_dat| dats.live[handle].shown.identity.index;
        let index = identity(dats, handle).index;
        let other = handles.iter().find(|other| shown_index(other) == index);
        let Some(&other) = other.filter(|&other| identity(dats, *other).index != shown_index(other)) else { continue };
        dats.remove_sharer(handle);
        dats.remove_sharer(other);
        let mine = dats.view(handle).shown;
        dats.view(handle).shown = std::mem::replace(&mut dats.view(other).shown, mine);
        dats.add_sharer(handle);
        dats.add_sharer(other);
        swapped.extend([handle, other]);
    }
    swapped
}

/// Lets dats swap their copies on the device. One that was given another's with its array just shares both.
fn follow_device_copies(store: &mut Store, edits: &[Edit]) -> Result<()> {
    let movers = || edits.iter().filter(|edit| edit.was_holder && edit.has_new_device_copy());
    let layout = |dat| store.device_copy(dat).map(|(_, layout)| layout);
    let mut moves: Vec<(DatId, DatId)> = Vec::new();
    for edit in movers() {
        let source = movers().find(|source| source.before.data_d == edit.now.data_d);
        let is_free = |source: &&Edit| moves.iter().all(|&(_, taken)| taken != source.id);
        match source.filter(is_free).filter(|source| layout(source.id) == layout(edit.id)) {
            Some(source) => moves.push((edit.id, source.id)),
            None if edit.has_new_array() => return Ok(()),
            None => bail!(
                "the program has given dat {:?} a data_d that it has not taken from a dat of the same shape",
                store.mesh[edit.id].name
            ),
        }
    }
    // Where only the device's copies move, they must be current.
    let staying: Vec<DatId> = movers().filter(|edit| !edit.has_new_array()).map(|edit| edit.id).collect();
    store.upload(&staying)?;
    if let Some(mirrors) = &mut store.mirrors {
        mirrors.exchange_mirrors(&moves);
    }
    Ok(())
}

/// Returns the handles that share an array now, or did so.
fn follow_host_arrays(
    dats: &mut Dats,
    detached: &mut Detached,
    store: &mut Store,
    edits: &[Edit],
) -> Result<Vec<op_dat>> {
    for edit in edits.iter().filter(|edit| !edit.has_new_array()) {
        // Another dat may come to hold this one's array, and then starts from the host's copy.
        if edits.iter().any(|other| other.has_new_array() && other.now.data == edit.now.data) {
            store.make_current(edit.id, Place::Host)?;
        }
    }
    for edit in edits {
        dats.remove_sharer(edit.handle);
        dats.view(edit.handle).detach(detached, store);
    }
    trace_values(store, edits);
    let mut by_array = edits.to_vec();
    let mesh = &store.mesh;
    let rows = |edit: &Edit| mesh[mesh[edit.id].set].sizes.total();
    by_array.sort_by_key(|it| (it.now.data, Reverse(rows(it)), !it.was_holder, it.has_new_array()));
    let mut reassigned = Vec::new();
    for sharers in by_array.chunk_by(|a, b| a.now.data == b.now.data && !a.now.data.is_null()) {
        share_array(dats, detached, store, sharers)?;
        reassigned.extend(sharers.iter().filter(|it| sharers.len() > 1 || !it.was_holder).map(|it| it.handle));
    }
    Ok(reassigned)
}

/// Records where values have gone, as a series of swaps.
fn trace_values(store: &mut Store, edits: &[Edit]) {
    let mut unsettled: Vec<Edit> = edits.iter().copied().filter(Edit::has_new_array).collect();
    while let Some(edit) = unsettled.pop() {
        let source = unsettled.iter_mut().find(|other| other.before.data == edit.now.data);
        if edit.has_new_array() {
            store.gaps.note_new_values(edit.id, source.as_ref().map(|source| source.id));
        }
        if let Some(source) = source {
            source.before.data = edit.before.data;
        }
    }
}

/// Gives the first of some dats the array that they all show.
fn share_array(dats: &mut Dats, detached: &mut Detached, store: &mut Store, sharers: &[Edit]) -> Result<()> {
    let holder = sharers[0];
    let mesh = &store.mesh;
    let dat = &mesh[holder.id];
    let row_layout = |shape: &Shape| (shape.dim, shape.value_bytes, shape.soa);
    if let Some(other) = sharers.iter().find(|it| row_layout(&mesh[it.id].shape) != row_layout(&dat.shape)) {
        let first = &dat.name;
        let second = &mesh[other.id].name;
        bail!("the program has given the dats {first:?} and {second:?} one array, but their rows differ");
    }
    let bytes = layout::extent(mesh[dat.set].sizes.total(), dat.shape.row_bytes());
    // SAFETY: the program hangs an array there that has the dat's rows, and keeps it while it hangs there.
    let array = unsafe { detached.adopt(holder.now.data.cast(), bytes) }.map_err(|error| dat.blame(error))?;
    let address = array.as_ptr().expose_provenance();
    arrays::put(store, holder.id, Storage::Buffer(array))?;
    for overlay in &sharers[1..] {
        arrays::put(store, overlay.id, Storage::Overlay(holder.id))?;
    }
    for sharer in sharers {
        let dat = dats.view(sharer.handle);
        dat.shown.array = address;
        dat.handle.open();
        dats.add_sharer(sharer.handle);
    }
    Ok(())
}

/// Says which copy of a dat is current after a change. Its halo is not, whatever the flags that came with it.
fn conclude(dat: &mut DatView, store: &mut Store, edit: &Edit) {
    let flags = dat.handle.read(Flags::of);
    let is_holder = store.mesh.holder(edit.id) == edit.id;
    if edit.has_new_array() || edit.has_new_device_copy() {
        let values_are_on_device =
            edit.was_holder && edit.has_new_device_copy() && (!edit.has_new_array() || flags.dirty_hd == DEVICE_NEWER);
        let fresh = store.fresh(edit.id);
        store.mark_written(edit.id, if values_are_on_device { Place::Device } else { Place::Host });
        if !is_holder && fresh == Fresh::Only(Place::Device) {
            store.set_fresh(edit.id, fresh);
        }
    }
    dat.shown.identity = edit.now;
    dat.shown.flags = flags;
    dat.publish_device_address(store);
}
