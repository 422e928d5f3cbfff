//! Maps as C sees them. Programs write to their tables, and hang others on the handles.

use std::ffi::{CString, c_int};
use std::mem::offset_of;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use lop2_loop_abi::Exposure;
use rustc_hash::FxHashMap;

use super::handle::Handle;
use super::sets::{c_string, device_pointer};
use super::visit::{Array, Visit};
use crate::abi::faults::guard::Guardable;
use crate::abi::library::Library;
use crate::abi::types::{idx_g_t, op_arg, op_map, op_map_core};
use crate::base::{Error, Global, Local, MapId, Result, ensure};
use crate::mesh::{Entries, layout};
use crate::sys::HostBuffer;

// SAFETY: the structure has numbers, pointers, and a `bool` that C keeps 0 or 1.
unsafe impl Guardable for op_map_core {
    const FIELD: usize = offset_of!(op_map_core, map);
}

struct MapView {
    handle: Handle<op_map_core>,
    /// `map` and `map_gbl`, as they were when the library last looked or wrote.
    shown: (*mut c_int, *mut idx_g_t),
    /// The address of the runtime's table at that time.
    table: usize,
    map_d: *mut c_int,
    visit: Arc<Visit>,
    /// Whether the library has handed the table's address out.
    is_lent: bool,
    _name: CString,
}

#[derive(Default)]
pub struct Maps {
    views: Vec<MapView>,
    /// The map that holds the local table at an address.
    holders: FxHashMap<usize, MapId>,
    /// By the address of the program's table, the maps that were declared with it. Fortran names them so.
    declared_with: FxHashMap<usize, Vec<MapId>>,
}

fn address_of(entries: &Entries) -> usize {
    match entries {
        Entries::Local(table) => table.as_ptr().addr(),
        Entries::Global(table) => table.as_ptr().addr(),
    }
}

impl Library {
    /// The present contents of a map's handle.
    pub fn map_fields(&self, map: MapId) -> op_map_core {
        self.maps.views[map.0].handle.read(|fields| *fields)
    }

    /// A map's `map` and `map_d`, for an argument.
    #[inline]
    pub fn map_addresses(&self, map: MapId) -> (*mut c_int, *mut c_int) {
        let view = &self.maps.views[map.0];
        (if view.handle.is_sealed() { view.shown.0 } else { view.handle.read(|fields| fields.map) }, view.map_d)
    }

    /// The same as `map_fields`, for a program that is given the table's address, and may write there at any time.
    pub fn lend_map(&mut self, map: MapId) -> op_map_core {
        let view = &mut self.maps.views[map.0];
        view.visit.receive(false);
        view.handle.open();
        view.is_lent = true;
        self.map_fields(map)
    }

    /// Records the address of a table by which the program names a map.
    pub fn remember_table(&mut self, map: MapId, table: usize) {
        self.maps.declared_with.entry(table).or_default().push(map);
    }

    /// Has another address name the first map that `table` names.
    pub fn rekey_map(&mut self, table: usize, key: usize) {
        if let Some(maps) = self.maps.declared_with.get_mut(&table).filter(|maps| !maps.is_empty()) {
            let map = maps.remove(0);
            self.remember_table(map, key);
        }
    }

    fn maps_declared_with(&self, table: usize) -> Result<&[MapId]> {
        let maps = self.maps.declared_with.get(&table).filter(|maps| !maps.is_empty());
        maps.map(Vec::as_slice).ok_or_else(|| Error::new(format!("no map was declared with the array {table:#x}")))
    }

    /// The first map that was declared with the table at this address.
    pub fn map_declared_with(&self, table: usize) -> Result<op_map> {
        Ok(self.map_handle(self.maps_declared_with(table)?[0]))
    }

    /// Sets `force_part` in the last map that was declared with the table at this address.
    pub fn force_part(&mut self, table: usize) -> Result<()> {
        let maps = self.maps_declared_with(table)?;
        let map = maps[maps.len() - 1];
        self.maps.views[map.0].handle.update(|fields| fields.force_part = true);
        Ok(())
    }

    /// The maps in which the program has set `force_part`.
    pub fn uncut_maps(&self) -> Vec<MapId> {
        self.runtime.store.mesh.map_ids().filter(|&map| self.map_fields(map).force_part).collect()
    }

    /// Makes the view of the map that was declared last.
    pub fn show_map(&mut self, id: MapId) -> op_map {
        let map = &self.runtime.store.mesh[id];
        let name = c_string(&map.name);
        let fields = op_map_core {
            index: id.0 as c_int,
            from: self.set_handle(map.from),
            to: self.set_handle(map.to),
            dim: map.dim as c_int,
            map: null_mut(),
            map_gbl: null_mut(),
            map_d: null_mut(),
            name: name.as_ptr(),
            user_managed: 0,
            force_part: false,
        };
        let handle = Handle::new(fields, self.watch.guards_maps || self.watch.awaits_looks);
        self.handles.add_map(handle.as_ptr());
        self.maps.views.push(MapView {
            handle,
            shown: (null_mut(), null_mut()),
            table: 0,
            map_d: null_mut(),
            visit: Arc::default(),
            is_lent: false,
            _name: name,
        });
        // The program may have freed another map's table, and this one's has got its address. If the runtime has freed
        // it, to build halos anew, that map's handle is out of date and has nothing to say.
        let mesh = &self.runtime.store.mesh;
        let address = address_of(&mesh[id].entries);
        let earlier = self.maps.holders.get(&address).copied().filter(|&it| address_of(&mesh[it].entries) == address);
        if let Err(error) = earlier.map_or(Ok(()), |earlier| self.absorb_table(earlier)) {
            error.raise();
        }
        self.publish_map(id);
        self.mind_new_handle(self.maps.views[id.0].handle.is_sealed());
        self.map_handle(id)
    }

    /// Whether the program has surely no map's table in hand.
    pub fn maps_are_sealed(&self) -> bool {
        self.maps.views.iter().all(|view| view.handle.is_sealed())
    }

    /// For a program that writes no map, and keeps no pointer from one call to the next.
    pub fn seal_maps(&mut self) {
        for map in self.runtime.store.mesh.map_ids() {
            if !self.maps.views[map.0].is_lent {
                self.seal_map(map);
            }
        }
    }

    /// Shows a map's table, if the runtime has moved that. The program cannot have the new address yet.
    fn publish_map(&mut self, id: MapId) {
        let entries = &self.runtime.store.mesh[id].entries;
        let view = &mut self.maps.views[id.0];
        view.map_d = device_pointer(self.runtime.store.map_device_address(id));
        let shown: (*mut c_int, *mut idx_g_t) = match entries {
            Entries::Local(table) => (table.as_ptr().cast(), null_mut()),
            Entries::Global(table) => (null_mut(), table.as_ptr().cast_mut().cast()),
        };
        let has_moved = view.table != address_of(entries) || view.shown.1.is_null() != shown.1.is_null();
        if has_moved {
            view.table = address_of(entries);
            view.shown = shown;
            view.is_lent = false;
            self.detached.forget(view.table);
        }
        view.handle
            .update(|fields| (fields.map, fields.map_gbl, fields.map_d) = (view.shown.0, view.shown.1, view.map_d));
        if matches!(entries, Entries::Local(_)) {
            self.maps.holders.insert(view.table, id);
        }
        view.visit.withdraw();
        if has_moved || view.handle.is_sealed() {
            self.seal_map(id);
        }
    }

    pub fn publish_all_maps(&mut self) {
        self.maps.holders.clear();
        (0..self.maps.views.len()).for_each(|map| self.publish_map(MapId(map)));
    }

    fn seal_map(&mut self, id: MapId) {
        let view = &mut self.maps.views[id.0];
        let visit = Arc::clone(&view.visit);
        view.handle.seal(move |_| _ = visit.receive(false));
        if let Entries::Local(table) = &self.runtime.store.mesh[id].entries
            && view.handle.is_sealed()
        {
            let host = std::ptr::slice_from_raw_parts_mut(table.as_ptr(), table.bytes());
            // SAFETY: the library only reads a table until rows move, and publishes again before the program goes on.
            unsafe { view.visit.offer(Array { host, device: None, is_stale: false }) };
        }
    }

    /// Takes in what the program may have done to a map, before a loop uses it.
    #[inline]
    pub fn absorb_map(&mut self, id: MapId) -> Result<()> {
        self.absorb_map_for(id, self.watch.follows_maps)
    }

    /// The same, and has its entries compared with the old ones if anything was `made_from` them.
    #[inline]
    pub fn absorb_map_for(&mut self, id: MapId, made_from: bool) -> Result<()> {
        if self.maps.views[id.0].handle.is_sealed() {
            return Ok(());
        }
        self.absorb_table(id)?;
        let view = &self.maps.views[id.0];
        if view.shown.0.is_null() && view.shown.1.is_null() {
            let map = &self.runtime.store.mesh[id];
            let mesh = &self.runtime.store.mesh;
            ensure!(
                mesh[map.from].sizes.runnable() == 0,
                "the program has set the table of map {:?} to NULL",
                map.name
            );
        }
        if made_from && (self.watch.looks.writes_maps || view.is_lent) {
            self.runtime.store.suspect_map(id, view.visit.withdraw());
            if self.watch.looks.maps == Exposure::Direct && !view.is_lent {
                self.seal_map(id);
            }
            self.tell_of_comparing();
        }
        Ok(())
    }

    /// The maps that a loop's active arguments go through, each once.
    pub fn maps_of(&self, args: &[op_arg]) -> Vec<MapId> {
        let indirect = args.iter().filter(|arg| arg.opt != 0 && arg.idx != -1);
        let mut maps: Vec<MapId> = indirect.filter_map(|arg| self.find_map(arg.map)).collect();
        maps.sort_unstable();
        maps.dedup();
        maps
    }

    /// Takes in every table that the program has hung on a map.
    pub fn absorb_all_tables(&mut self) -> Result<()> {
        (0..self.maps.views.len()).try_for_each(|map| self.absorb_table(MapId(map)))
    }

    #[inline]
    fn absorb_table(&mut self, id: MapId) -> Result<()> {
        let view = &self.maps.views[id.0];
        let now = view.handle.read(|fields| (fields.map, fields.map_gbl));
        match &self.runtime.store.mesh[id].entries {
            Entries::Local(_) if now.0 == view.shown.0 => Ok(()),
            Entries::Local(_) => self.follow_local_table(id),
            Entries::Global(_) if now.0.is_null() && now.1.addr() == view.table => Ok(()),
            Entries::Global(_) => self.follow_global_table(id),
        }
    }

    fn checked_fields(&self, id: MapId) -> Result<op_map_core> {
        let fields = self.map_fields(id);
        let map = &self.runtime.store.mesh[id];
        let declared = (self.set_handle(map.from), self.set_handle(map.to), map.dim as c_int);
        ensure!(
            (fields.from, fields.to, fields.dim) == declared,
            "the program has changed the sets or the dim of map {:?}; declare another map instead",
            map.name
        );
        Ok(fields)
    }

    #[cold]
    fn follow_local_table(&mut self, id: MapId) -> Result<()> {
        // Maps that have traded tables all give theirs up before any takes one.
        let mut traders = Vec::new();
        let mut next = Some(id);
        while let Some(id) = next.take() {
            let table = self.checked_fields(id)?.map;
            let view = &mut self.maps.views[id.0];
            let was_null = std::mem::replace(&mut view.shown.0, table).is_null();
            if self.maps.holders.get(&view.table) == Some(&id) {
                self.maps.holders.remove(&view.table);
            }
            if let Entries::Local(old) = self.runtime.store.replace_entries(id, Entries::Global(Vec::new()))
                && !was_null
            {
                self.detached.keep(old);
            }
            traders.push(id);
            let has_changed = |&other: &MapId| self.map_fields(other).map != self.maps.views[other.0].shown.0;
            next = self.maps.holders.get(&table.addr()).copied().filter(has_changed);
        }
        traders.into_iter().try_for_each(|id| self.adopt_table(id))
    }

    fn adopt_table(&mut self, id: MapId) -> Result<()> {
        let mesh = &self.runtime.store.mesh;
        let view = &mut self.maps.views[id.0];
        let map = &mesh[id];
        let rows = mesh[mesh[id].from].sizes.runnable();
        let bytes = layout::extent(layout::extent(rows, map.dim), size_of::<Local>());
        let table = match NonNull::new(view.shown.0.cast()) {
            // SAFETY: the program hangs a table there that has the map's rows, and keeps it while it hangs there.
            Some(start) => unsafe { self.detached.adopt(start, bytes) },
            None => HostBuffer::zeroed(bytes),
        };
        let table = table.map_err(|error| error.within(format_args!("map {:?}", map.name)))?;
        view.table = table.as_ptr().addr();
        self.maps.holders.entry(view.table).or_insert(id);
        view.handle.update(|fields| fields.map_d = view.map_d);
        self.runtime.store.replace_entries(id, Entries::Local(table));
        Ok(())
    }

    /// Before halos exist, a table in either field has global entries. The runtime keeps a copy.
    #[cold]
    fn follow_global_table(&mut self, id: MapId) -> Result<()> {
        let fields = self.checked_fields(id)?;
        let len = self.runtime.store.mesh[id].global().values().len();
        let global = |entry: i64| Global(entry as u64);
        // SAFETY: the program hangs a table there that has the map's rows.
        let entries: Vec<Global> = unsafe {
            if !fields.map.is_null() {
                std::slice::from_raw_parts(fields.map, len).iter().map(|&entry| global(entry.into())).collect()
            } else if !fields.map_gbl.is_null() {
                std::slice::from_raw_parts(fields.map_gbl, len).iter().map(|&entry| global(entry)).collect()
            } else {
                vec![Global(0); len]
            }
        };
        let view = &mut self.maps.views[id.0];
        let old = self.runtime.store.replace_entries(id, Entries::Global(entries));
        let table = std::mem::replace(&mut view.table, address_of(&self.runtime.store.mesh[id].entries));
        if fields.map_gbl.addr() == table {
            view.handle.update(|fields| fields.map_gbl = std::ptr::with_exposed_provenance_mut(view.table));
        } else if view.shown.1.addr() == table {
            // The program has taken it off the handle, and may have freed it.
            std::mem::forget(old);
        }
        view.shown = view.handle.read(|fields| (fields.map, fields.map_gbl));
        Ok(())
    }

    /// For each map: gives up its table, and says which one its handle is left to free.
    pub fn release_tables(&mut self) -> Vec<usize> {
        let mut to_free = Vec::new();
        for id in (0..self.maps.views.len()).map(MapId) {
            self.maps.views[id.0].handle.open();
            let fields = self.map_fields(id);
            let was_null = self.maps.views[id.0].shown.0.is_null();
            if let Entries::Local(table) = self.runtime.store.replace_entries(id, Entries::Global(Vec::new()))
                && !was_null
            {
                self.detached.keep(table);
            }
            to_free.extend((fields.user_managed == 0).then_some(fields.map.addr()));
        }
        to_free
    }

    /// Collective. Checks that the ranks have changed their maps alike, where loops have depended on that.
    pub fn compare_edited_maps(&mut self) -> Result<()> {
        for map in self.runtime.store.take_maps_to_compare() {
            self.absorb_table(map)?;
            self.runtime.store.compare_shared_rows(map)?;
        }
        Ok(())
    }
}
