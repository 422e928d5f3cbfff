//! All views together: absorbing them when a call uses them, and publishing them when it ends.

use std::ffi::c_char;

use lop2_loop_abi::Exposure;

use super::dat_view::{Identity, Shown};
use super::dats::Dats;
use super::detached::Detached;
use super::known_calls::{KnownCalls, Likeness};
use super::maps::Maps;
use super::sets::Sets;
use super::watch::{RawAccess, Watch};
use super::{arrays, tables};
use crate::abi::announced::registry;
use crate::abi::faults;
use crate::abi::types::{op_arg, op_dat};
use crate::base::{DatId, MapId, Result, SetId, ensure};
use crate::mesh::Mesh;
use crate::store::{Store, Visibility, distribute, edits, hidden_order};

pub struct Views {
    pub sets: Sets,
    pub maps: Maps,
    pub dats: Dats,
    pub(super) detached: Detached,
    pub(super) watch: Watch,
    pub(super) known_calls: KnownCalls,
    /// The epoch of the mesh that the views show.
    published: u64,
}

impl Views {
    pub fn new(store: &mut Store) -> Result<Self> {
        Ok(Self {
            sets: Sets::default(),
            maps: Maps::default(),
            dats: Dats::default(),
            detached: Detached::default(),
            watch: Watch::new(store, RawAccess::announced())?,
            known_calls: KnownCalls::default(),
            published: store.epoch(),
        })
    }

    /// The loop calls that have been checked since rows last moved, or a set's size changed.
    #[inline]
    pub fn known_calls(&mut self, store: &Store) -> &mut KnownCalls {
        self.known_calls.keep_if_from(store.version([]));
        &mut self.known_calls
    }

    /// What the call that was last looked for has in common with others on temporary dats.
    pub fn likeness(&self, mesh: &Mesh, args: &[op_arg]) -> Option<Likeness> {
        self.known_calls.likeness(args, mesh, |dat| self.dats.find(dat))
    }

    /// Fills in the addresses of an argument's dat and map. Generated code launches from those, so halos must exist by now.
    #[inline(always)]
    pub fn fill_addresses(&mut self, store: &mut Store, arg: &mut op_arg) -> Result<()> {
        self.ensure_halos(store)?;
        if let Some(dat) = self.dats.live.get(&arg.dat) {
            let mut identity = dat.shown.identity;
            if dat.handle.read(Identity::of) != identity {
                identity = self.absorb_dat(store, arg.dat)?.identity;
            }
            if self.watch.raw_access.dats == Exposure::InArguments && !identity.data.is_null() {
                self.lend_dat(store, arg.dat)?;
            }
            arg.size = identity.size;
            arg.data = identity.data;
            arg.data_d = identity.data_d;
        }
        if let Some(map) = self.maps.find(arg.map) {
            let view = &self.maps.views[map.0];
            arg.map_data = if view.handle.is_sealed() { view.shown.map } else { view.handle.read(|fields| fields.map) };
            arg.map_data_d = view.shown.map_d;
        }
        Ok(())
    }

    /// The dat behind a handle, with all that the program has done to it.
    #[inline]
    pub fn dat(&mut self, store: &mut Store, handle: op_dat) -> Result<DatId> {
        let Shown { id, identity, .. } = self.absorb_dat(store, handle)?;
        let mesh = &store.mesh;
        if identity.data.is_null() {
            ensure!(mesh.rows(id).count() == 0, "the program has set the data of dat {:?} to NULL", mesh[id].name);
        }
        let set = mesh[id].set;
        self.sets.absorb(store, set)?;
        if store.gaps.exist() {
            self.absorb_sources_of_gaps(store, id)?;
        }
        Ok(id)
    }

    fn absorb_sources_of_gaps(&mut self, store: &mut Store, dat: DatId) -> Result<()> {
        for source in store.gaps.sources(dat) {
            let array = store.mesh.buffer(source).as_ptr().addr();
            self.absorb_dat(store, self.dats.sharers[&array][0])?;
        }
        Ok(())
    }

    /// The same as `dat`, with the name that the program has given it too.
    pub fn named_dat(&mut self, store: &mut Store, handle: op_dat) -> Result<DatId> {
        let dat = self.dat(store, handle)?;
        store.mesh.rename_dat(dat, &self.dats.name(handle).unwrap_or_default());
        Ok(dat)
    }

    pub fn named_dats(&mut self, store: &mut Store, handles: &[op_dat]) -> Result<Vec<DatId>> {
        handles.iter().map(|&handle| self.named_dat(store, handle)).collect()
    }

    /// A dat's array, for a program that is given the address, and may read or write there at any time.
    pub fn lend_dat(&mut self, store: &mut Store, handle: op_dat) -> Result<*mut c_char> {
        self.dat(store, handle)?;
        let dat = self.dats.view(handle);
        dat.is_lent = true;
        dat.handle.open();
        self.watch.follows_dats |= store.context.device().is_some();
        Ok(dat.shown.identity.data)
    }

    #[inline]
    pub(super) fn absorb_dat(&mut self, store: &mut Store, handle: op_dat) -> Result<Shown> {
        let Some(dat) = self.dats.live.get_mut(&handle) else { return Err(self.dats.missing(handle)) };
        if !dat.is_shared {
            let visit = if self.watch.follows_dats { dat.visit.withdraw() } else { None };
            if dat.absorb(store, visit) {
                self.dats.touched.push(handle);
                return Ok(dat.shown);
            }
        }
        self.absorb_shared_or_edited_dat(store, handle)
    }

    fn absorb_shared_or_edited_dat(&mut self, store: &mut Store, handle: op_dat) -> Result<Shown> {
        if !self.dats.absorb_sharers(store, handle) {
            for reassigned in arrays::follow(&mut self.dats, &mut self.detached, store, handle)? {
                self.known_calls.forget_dat(reassigned);
            }
        }
        Ok(self.dats.live[&handle].shown)
    }

    /// Takes in what the program may have done to a map, before a loop uses it.
    #[inline]
    pub fn absorb_map(&mut self, store: &mut Store, id: MapId) -> Result<()> {
        self.absorb_map_for(store, id, self.watch.follows_maps)
    }

    /// The same, and has its entries compared with the old ones if anything was `made_from` them.
    #[inline]
    pub fn absorb_map_for(&mut self, store: &mut Store, id: MapId, made_from: bool) -> Result<()> {
        if self.maps.views[id.0].handle.is_sealed() {
            return Ok(());
        }
        tables::absorb(&mut self.maps, &mut self.detached, store, id)?;
        let view = &mut self.maps.views[id.0];
        if view.shown.map.is_null() && view.shown.map_gbl.is_null() {
            let mesh = &store.mesh;
            let is_empty = mesh[mesh[id].from].sizes.runnable() == 0;
            ensure!(is_empty, "the program has set the table of map {:?} to NULL", mesh[id].name);
        }
        let may_change = self.watch.raw_access.writes_maps || view.is_lent;
        store.edits.may_go_unseen |= may_change && !made_from;
        if may_change && made_from {
            edits::note_map_access(store, id, view.visit.withdraw());
            if self.watch.raw_access.maps == Exposure::Direct && !view.is_lent {
                view.seal(&store.mesh[id].entries);
            }
            self.watch.tell_of_comparing(store);
        }
        Ok(())
    }

    /// Takes in every table that the program has hung on a map.
    pub fn absorb_all_tables(&mut self, store: &mut Store) -> Result<()> {
        let mut maps = (0..self.maps.views.len()).map(MapId);
        maps.try_for_each(|map| tables::absorb(&mut self.maps, &mut self.detached, store, map))
    }

    /// Collective. Checks that the ranks have changed their maps alike, where loops have depended on that.
    pub fn compare_edited_maps(&mut self, store: &mut Store) -> Result<()> {
        for map in edits::take_maps_to_compare(store) {
            tables::absorb(&mut self.maps, &mut self.detached, store, map)?;
            edits::compare_shared_rows(store, map)?;
        }
        Ok(())
    }

    /// Takes in all that the program has done to the views, before a call that concerns the whole mesh.
    pub fn absorb_everything(&mut self, store: &mut Store) -> Result<()> {
        self.sets.absorb_all(store)?;
        self.absorb_all_tables(store)?;
        for handle in self.dats.handles() {
            self.absorb_dat(store, handle)?;
        }
        let visibility = self.visibility(&store.mesh);
        hidden_order::set_visibility(store, visibility);
        Ok(())
    }

    /// The same before a map is declared between `sets`. That concerns the whole mesh only if halos must make way.
    pub fn absorb_before_new_map(&mut self, store: &mut Store, sets: &[SetId]) -> Result<()> {
        if store.comm().size() > 1 && store.distribution.has_halos() {
            return self.absorb_everything(store);
        }
        sets.iter().try_for_each(|&set| self.sets.absorb(store, set))
    }

    /// How much the program can see of the order of rows, once all handles have been absorbed.
    fn visibility(&mut self, mesh: &Mesh) -> Visibility {
        if registry().most_demanding_target().is_none() {
            return Visibility::Untranslated;
        }
        let raw_access = &self.watch.raw_access;
        let Some(why) = raw_access.obstacle_to_renumbering() else { return Visibility::Invisible };
        if !self.watch.awaits_looks {
            return Visibility::Visible(why);
        }
        if self.dats.are_sealed() && self.maps.are_sealed() {
            return Visibility::Invisible;
        }
        if raw_access.dats == Exposure::Direct {
            self.dats.seal_all();
        }
        if raw_access.maps == Exposure::Direct && !raw_access.writes_maps {
            self.maps.seal_all(mesh);
        }
        if self.dats.are_sealed() && self.maps.are_sealed() { Visibility::Seen(why) } else { Visibility::Visible(why) }
    }

    /// Builds halos and renumbers, where either is still to do. Collective then.
    #[inline]
    pub fn ensure_halos(&mut self, store: &mut Store) -> Result<()> {
        if distribute::is_ready_for_loops(store) { Ok(()) } else { self.get_ready_for_loops(store) }
    }

    #[cold]
    fn get_ready_for_loops(&mut self, store: &mut Store) -> Result<()> {
        self.absorb_everything(store)?;
        distribute::ensure_halos(store)?;
        self.publish(store)
    }

    /// Brings the views up to date.
    #[inline]
    pub fn publish(&mut self, store: &mut Store) -> Result<()> {
        if self.published != store.epoch() {
            return self.publish_everything(store);
        }
        if self.dats.touched.is_empty() { Ok(()) } else { self.dats.publish_touched(&mut self.watch, store) }
    }

    #[cold]
    pub(super) fn publish_everything(&mut self, store: &mut Store) -> Result<()> {
        self.published = store.epoch();
        faults::await_look(self.watch.awaits_looks && hidden_order::exists(store));
        self.sets.publish_all(store);
        self.maps.publish_all(&mut self.detached, store);
        self.dats.publish_all_addresses(&mut self.detached, store);
        self.dats.publish_touched(&mut self.watch, store)
    }
}
