//! Follows the arrays that a program moves between its dats' handles: it swaps, rotates, replaces and shares them.
//!
//! An array belongs to whichever dat shows it now. If several do, the longest holds it, and the others are its overlays.

use std::cmp::Reverse;
use std::ptr::NonNull;

use rustc_hash::FxHashSet;

use super::dats::{DEVICE_NEWER, Identity};
use crate::abi::library::Library;
use crate::abi::types::op_dat;
use crate::base::{DatId, Result, bail, ensure};
use crate::mesh::{Shape, Storage};
use crate::store::{Fresh, Place};
use crate::sys::HostBuffer;

/// A dat that is involved in a change.
#[derive(Clone, Copy)]
struct Trader {
    handle: op_dat,
    id: DatId,
    before: Identity,
    now: Identity,
    was_holder: bool,
}

impl Trader {
    fn has_new_array(&self) -> bool {
        self.now.data != self.before.data
    }

    fn has_new_device_copy(&self) -> bool {
        self.now.data_d != self.before.data_d
    }
}

impl Library {
    /// Takes in what the program has done to a handle, and to all others that the same arrays have passed through.
    #[cold]
    pub fn follow_arrays(&mut self, handle: op_dat) -> Result<()> {
        let handles = self.involved_with(handle);
        self.follow_whole_structures(&handles);
        let traders = handles.into_iter().map(|handle| self.trader(handle)).collect::<Result<Vec<_>>>()?;
        self.follow_device_copies(&traders)?;
        if traders.iter().any(Trader::has_new_array) {
            self.follow_host_arrays(&traders)?;
        }
        traders.iter().for_each(|trader| self.conclude(trader));
        Ok(())
    }

    fn identity(&self, handle: op_dat) -> Identity {
        Identity::of(&self.dat_fields(handle))
    }

    /// The handles that had or have one of this handle's arrays, and so on.
    fn involved_with(&mut self, first: op_dat) -> Vec<op_dat> {
        let mut handles = vec![first];
        let mut seen = FxHashSet::from_iter([first]);
        let mut done = 0;
        while let Some(&handle) = handles.get(done) {
            done += 1;
            self.absorb_sharers(handle);
            let now = self.identity(handle);
            let mut others = self.dats.sharers_of(handle);
            others.extend(self.dats.sharers.get(&now.data.addr()).into_iter().flatten());
            let had_device_copy = |other: &op_dat| self.dats.live[other].shown.identity.data_d == now.data_d;
            if !handles.iter().chain(&others).any(had_device_copy) {
                others.extend(self.dats.live.keys().copied().find(had_device_copy));
            }
            handles.extend(others.into_iter().filter(|&other| seen.insert(other)));
        }
        handles
    }

    /// After `std::swap(*a, *b)`, each handle stands for the other dat.
    fn follow_whole_structures(&mut self, handles: &[op_dat]) {
        let is_displaced =
            |library: &Self, handle| library.identity(handle).index != library.dats.live[&handle].shown.identity.index;
        for &handle in handles {
            let index = self.identity(handle).index;
            let had_it = |&other: &op_dat| self.dats.live[&other].shown.identity.index == index;
            let Some(other) = handles.iter().copied().find(had_it).filter(|&it| is_displaced(self, it)) else {
                continue;
            };
            let pair = [handle, other];
            pair.into_iter().for_each(|handle| self.dats.unfile(handle));
            let [mine, theirs] = pair.map(|handle| self.dats.live[&handle].shown);
            self.dats.view(handle).shown = theirs;
            self.dats.view(other).shown = mine;
            for handle in pair {
                self.dats.file(handle);
                self.known_calls.forget_dat(handle);
            }
        }
        for &handle in handles {
            self.absorb_sharers(handle);
        }
    }

    fn trader(&self, handle: op_dat) -> Result<Trader> {
        let shown = self.dats.live[&handle].shown;
        let now = self.identity(handle);
        let mesh = &self.runtime.store.mesh;
        ensure!(
            now.shape == shown.identity.shape,
            "the program has changed the set, dim or size of dat {:?}; declare another dat instead",
            mesh[shown.id].name
        );
        Ok(Trader { handle, id: shown.id, before: shown.identity, now, was_holder: mesh.holder(shown.id) == shown.id })
    }

    /// Lets dats trade their copies on the device. One that was given another's with its array just shares both.
    fn follow_device_copies(&mut self, traders: &[Trader]) -> Result<()> {
        let movers = || traders.iter().filter(|trader| trader.was_holder && trader.has_new_device_copy());
        let layout = |dat| self.runtime.store.device_copy(dat).map(|(_, layout)| layout);
        let mut moves: Vec<(DatId, DatId)> = Vec::new();
        for trader in movers() {
            let source = movers().find(|source| source.before.data_d == trader.now.data_d);
            let is_free = |source: &&Trader| moves.iter().all(|&(_, taken)| taken != source.id);
            match source.filter(is_free).filter(|source| layout(source.id) == layout(trader.id)) {
                Some(source) => moves.push((trader.id, source.id)),
                None if trader.has_new_array() => return Ok(()),
                None => bail!(
                    "the program has given dat {:?} a data_d that it has not taken from a dat of the same shape",
                    self.runtime.store.mesh[trader.id].name
                ),
            }
        }
        // Where only the device's copies move, they must be current.
        let staying: Vec<DatId> = movers().filter(|trader| !trader.has_new_array()).map(|trader| trader.id).collect();
        self.runtime.store.upload(&staying)?;
        self.runtime.store.exchange_device_copies(&moves);
        Ok(())
    }

    fn follow_host_arrays(&mut self, traders: &[Trader]) -> Result<()> {
        for trader in traders {
            // Another dat may come to hold this one's array, and then starts from the host's copy.
            if !trader.has_new_array()
                && traders.iter().any(|other| other.has_new_array() && other.now.data == trader.now.data)
            {
                self.runtime.store.make_current(trader.id, Place::Host)?;
            }
        }
        for trader in traders {
            self.dats.unfile(trader.handle);
            if let Some(array) = self.runtime.store.take_array(trader.id).filter(|_| !trader.before.data.is_null()) {
                self.detached.keep(array);
            }
        }
        self.trace_values(traders);
        let mut by_array = traders.to_vec();
        let mesh = &self.runtime.store.mesh;
        let rows = |trader: &Trader| mesh[mesh[trader.id].set].sizes.total();
        by_array.sort_by_key(|it| (it.now.data, Reverse(rows(it)), !it.was_holder, it.has_new_array()));
        for sharers in by_array.chunk_by(|a, b| a.now.data == b.now.data && !a.now.data.is_null()) {
            self.share_array(sharers)?;
        }
        Ok(())
    }

    /// Tells the runtime where values have gone, as a series of swaps.
    fn trace_values(&mut self, traders: &[Trader]) {
        let mut unsettled: Vec<Trader> = traders.iter().copied().filter(Trader::has_new_array).collect();
        while let Some(trader) = unsettled.pop() {
            let source = unsettled.iter_mut().find(|other| other.before.data == trader.now.data);
            if trader.has_new_array() {
                self.runtime.store.note_new_values(trader.id, source.as_ref().map(|source| source.id));
            }
            if let Some(source) = source {
                source.before.data = trader.before.data;
            }
        }
    }

    /// Gives the first of some dats the array that they all show.
    fn share_array(&mut self, sharers: &[Trader]) -> Result<()> {
        let holder = sharers[0];
        let mesh = &self.runtime.store.mesh;
        let dat = &mesh[holder.id];
        let row_layout = |shape: &Shape| (shape.dim, shape.value_bytes, shape.soa);
        if let Some(other) = sharers.iter().find(|it| row_layout(&mesh[it.id].shape) != row_layout(&dat.shape)) {
            let first = &dat.name;
            let second = &mesh[other.id].name;
            bail!("the program has given the dats {first:?} and {second:?} one array, but their rows differ");
        }
        let bytes = crate::mesh::layout::extent(mesh[dat.set].sizes.total(), dat.shape.row_bytes());
        let array = match NonNull::new(holder.now.data.cast()) {
            // SAFETY: the program hangs an array there that has the dat's rows, and keeps it while it hangs there.
            Some(start) => unsafe { self.detached.adopt(start, bytes) },
            None => HostBuffer::zeroed(bytes),
        };
        let array = array.map_err(|error| dat.blame(error))?;
        let address = array.as_ptr().expose_provenance();
        self.runtime.store.put_storage(holder.id, Storage::Buffer(array))?;
        for overlay in &sharers[1..] {
            self.runtime.store.put_storage(overlay.id, Storage::Overlay(holder.id))?;
        }
        for sharer in sharers {
            let dat = self.dats.view(sharer.handle);
            dat.shown.array = address;
            dat.handle.open();
            self.dats.file(sharer.handle);
            if sharers.len() > 1 || !sharer.was_holder {
                self.known_calls.forget_dat(sharer.handle);
            }
        }
        Ok(())
    }

    /// Says which copy of a dat is current after a change. Its halo is not, whatever the flags that came with it.
    fn conclude(&mut self, trader: &Trader) {
        let fields = self.dat_fields(trader.handle);
        let is_holder = self.runtime.store.mesh.holder(trader.id) == trader.id;
        if trader.has_new_array() || trader.has_new_device_copy() {
            let values_are_on_device = trader.was_holder
                && trader.has_new_device_copy()
                && (!trader.has_new_array() || fields.dirty_hd == DEVICE_NEWER);
            let fresh = self.runtime.store.fresh(trader.id);
            self.runtime.store.mark_written(trader.id, if values_are_on_device { Place::Device } else { Place::Host });
            if !is_holder && fresh == Fresh::Only(Place::Device) {
                self.runtime.store.set_fresh(trader.id, fresh);
            }
        }
        let dat = self.dats.view(trader.handle);
        dat.shown.identity = trader.now;
        dat.shown.flags = (fields.dirtybit, fields.dirty_hd);
        dat.publish_device_address(&self.runtime);
    }

    /// Frees the library's arrays that hang on handles. Any other is the program's, and may not be from `malloc`.
    pub fn release_arrays(&mut self) {
        let mut to_free = self.release_tables();
        for dat in self.dats.live.values_mut() {
            dat.handle.open();
            if let Some(array) =
                self.runtime.store.take_array(dat.shown.id).filter(|_| !dat.shown.identity.data.is_null())
            {
                self.detached.keep(array);
            }
            to_free.extend(dat.handle.read(|fields| (fields.user_managed == 0).then_some(fields.data.addr())));
        }
        to_free.into_iter().for_each(|address| drop(self.detached.take(address)));
    }
}
