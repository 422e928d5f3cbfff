//! Maps as C sees them, and `OP_map_list`.

use std::ffi::{CString, c_int};
use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::detached::Detached;
use super::handle::{Handle, unknown_handle};
use super::sets::Sets;
use super::visit::{Array, Visit};
use crate::abi::convert::{c_string, device_pointer};
use crate::abi::faults::Guardable;
use crate::abi::globals::{OP_map_index, OP_map_list};
use crate::abi::types::{idx_g_t, op_arg, op_map, op_map_core};
use crate::base::{Error, MapId, Result, sorted_distinct};
use crate::mesh::{Entries, Mesh};
use crate::store::Store;

// SAFETY: the structure has numbers, pointers, and a `bool` that C keeps 0 or 1.
unsafe impl Guardable for op_map_core {
    const FIELD: usize = offset_of!(op_map_core, map);
}

pub(super) struct MapView {
    pub handle: Handle<op_map_core>,
    /// The handle as it was when the library last looked or wrote.
    pub shown: op_map_core,
    /// The address of the mesh's table at that time.
    pub table: usize,
    pub visit: Arc<Visit>,
    /// Whether the library has handed the table's address out.
    pub is_lent: bool,
    _name: CString,
}

impl MapView {
    pub fn seal(&mut self, entries: &Entries) {
        let visit = Arc::clone(&self.visit);
        self.handle.seal(move |_| _ = visit.receive(false));
        if let Entries::Local(table) = entries
            && self.handle.is_sealed()
        {
            let host = std::ptr::slice_from_raw_parts_mut(table.as_ptr(), table.bytes());
            // SAFETY: the library only reads a table until rows move, and publishes again before the program goes on.
            unsafe { self.visit.offer(Array { host, device: None, is_stale: false }) };
        }
    }
}

#[derive(Default)]
pub struct Maps {
    pub(super) views: Vec<MapView>,
    /// The array behind `OP_map_list`.
    handles: Vec<op_map>,
    ids: FxHashMap<op_map, MapId>,
    /// The map that holds the local table at an address.
    pub(super) holders: FxHashMap<usize, MapId>,
    /// By the address of the program's table, the maps that were declared with it. Fortran names them so.
    declared_with: FxHashMap<usize, Vec<MapId>>,
}

pub(super) fn address_of(entries: &Entries) -> usize {
    match entries {
        Entries::Local(table) => table.as_ptr().addr(),
        Entries::Global(table) => table.as_ptr().addr(),
    }
}

impl Maps {
    #[inline]
    pub fn find(&self, handle: op_map) -> Option<MapId> {
        if handle.is_null() { None } else { self.ids.get(&handle).copied() }
    }

    pub fn id(&self, handle: op_map) -> Result<MapId> {
        self.find(handle).ok_or_else(|| unknown_handle("map", handle))
    }

    pub fn handle(&self, map: MapId) -> op_map {
        self.handles[map.0]
    }

    /// The maps that a loop's active arguments go through, each once.
    pub fn used_by(&self, args: &[op_arg]) -> Vec<MapId> {
        let indirect = args.iter().filter(|arg| arg.opt != 0 && arg.idx != -1);
        sorted_distinct(indirect.filter_map(|arg| self.find(arg.map)))
    }

    /// The present contents of a map's handle.
    pub fn fields(&self, map: MapId) -> op_map_core {
        self.views[map.0].handle.read(|fields| *fields)
    }

    /// The same, for a program that is given the table's address, and may write there at any time.
    pub fn lend(&mut self, map: MapId) -> op_map_core {
        let view = &mut self.views[map.0];
        view.visit.receive(false);
        view.handle.open();
        view.is_lent = true;
        self.fields(map)
    }

    /// Records the address of a table by which the program names a map.
    pub fn remember_table(&mut self, map: MapId, table: usize) {
        self.declared_with.entry(table).or_default().push(map);
    }

    /// Has another address name the first map that `table` names.
    pub fn rekey(&mut self, table: usize, key: usize) {
        if let Some(maps) = self.declared_with.get_mut(&table).filter(|maps| !maps.is_empty()) {
            let map = maps.remove(0);
            self.remember_table(map, key);
        }
    }

    fn all_declared_with(&self, table: usize) -> Result<&[MapId]> {
        let maps = self.declared_with.get(&table).filter(|maps| !maps.is_empty());
        maps.map(Vec::as_slice).ok_or_else(|| Error::new(format!("no map was declared with the array {table:#x}")))
    }

    /// The first map that was declared with the table at this address.
    pub fn declared_with(&self, table: usize) -> Result<op_map> {
        Ok(self.handle(self.all_declared_with(table)?[0]))
    }

    /// Sets `force_part` in the last map that was declared with the table at this address.
    pub fn force_part(&mut self, table: usize) -> Result<()> {
        let maps = self.all_declared_with(table)?;
        let map = maps[maps.len() - 1];
        self.views[map.0].handle.update(|fields| fields.force_part = true);
        Ok(())
    }

    /// The maps in which the program has set `force_part`.
    pub fn uncut(&self) -> Vec<MapId> {
        (0..self.views.len()).map(MapId).filter(|&map| self.fields(map).force_part).collect()
    }

    /// Makes the view of the map that was declared last, still without its table.
    pub(super) fn add(&mut self, mesh: &Mesh, sets: &Sets, id: MapId, wants_guard: bool) {
        let map = &mesh[id];
        let name = c_string(&map.name);
        let shown = op_map_core {
            index: id.0 as c_int,
            from: sets.handle(map.from),
            to: sets.handle(map.to),
            dim: map.dim as c_int,
            name: name.as_ptr(),
            // SAFETY: the structure has only numbers, pointers and a `bool`.
            ..unsafe { std::mem::zeroed() }
        };
        let handle = Handle::new(shown, wants_guard);
        self.handles.push(handle.as_ptr());
        self.ids.insert(handle.as_ptr(), id);
        self.views.push(MapView { handle, shown, table: 0, visit: Arc::default(), is_lent: false, _name: name });
        // SAFETY: the library is locked.
        unsafe {
            OP_map_index = self.handles.len() as c_int;
            OP_map_list = self.handles.as_mut_ptr();
        }
    }

    /// Whether the program has surely no map's table in hand.
    pub(super) fn are_sealed(&self) -> bool {
        self.views.iter().all(|view| view.handle.is_sealed())
    }

    /// For a program that writes no map, and keeps no pointer from one call to the next.
    pub(super) fn seal_all(&mut self, mesh: &Mesh) {
        for (id, view) in self.views.iter_mut().enumerate().filter(|(_, view)| !view.is_lent) {
            view.seal(&mesh[MapId(id)].entries);
        }
    }

    /// Shows a map's table, if the library has moved that. The program cannot have the new address yet.
    pub(super) fn publish(&mut self, detached: &mut Detached, store: &Store, id: MapId) {
        let entries = &store.mesh[id].entries;
        let view = &mut self.views[id.0];
        view.shown.map_d = device_pointer(store.mirrors.as_ref().and_then(|mirrors| mirrors.column(id, 0)));
        let (map, map_gbl): (*mut c_int, *mut idx_g_t) = match entries {
            Entries::Local(table) => (table.as_ptr().cast(), null_mut()),
            Entries::Global(table) => (null_mut(), table.as_ptr().cast_mut().cast()),
        };
        let has_moved = view.table != address_of(entries) || view.shown.map_gbl.is_null() != map_gbl.is_null();
        if has_moved {
            view.table = address_of(entries);
            view.shown = op_map_core { map, map_gbl, ..view.shown };
            view.is_lent = false;
            detached.forget(view.table);
        }
        view.handle.update(|fields| {
            fields.map = view.shown.map;
            fields.map_gbl = view.shown.map_gbl;
            fields.map_d = view.shown.map_d;
        });
        if matches!(entries, Entries::Local(_)) {
            self.holders.insert(view.table, id);
        }
        view.visit.withdraw();
        if has_moved || view.handle.is_sealed() {
            view.seal(entries);
        }
    }

    pub(super) fn publish_all(&mut self, detached: &mut Detached, store: &Store) {
        self.holders.clear();
        for id in 0..self.views.len() {
            self.publish(detached, store, MapId(id));
        }
    }
}

impl Drop for Maps {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe {
            OP_map_index = 0;
            OP_map_list = null_mut();
        }
    }
}
