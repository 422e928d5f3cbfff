//! Sets and maps as C sees them. The runtime has the truth, and the views are written again whenever that moves.

use std::ffi::{CString, c_int};
use std::ptr::{NonNull, null_mut};

use super::super::core::globals::{OP_map_index, OP_map_list, OP_set_index, OP_set_list};
use super::super::core::types::{op_map, op_map_core, op_set, op_set_core};
use super::Library;
use crate::base::{Error, MapId, Result, SetId};
use crate::mesh::Entries;

/// A value at a fixed address, which C may read and write between our calls.
pub struct Pinned<T>(NonNull<T>);

impl<T> Pinned<T> {
    /// # Safety
    /// All zeros is a valid `T`.
    pub unsafe fn zeroed() -> Self {
        // SAFETY: the caller vouches for the value.
        Self(NonNull::from(Box::leak(Box::new(unsafe { std::mem::zeroed() }))))
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    pub fn get(&mut self) -> &mut T {
        // SAFETY: the value is ours, and C does not run while the reference is in use.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a `Box` in `zeroed`.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub struct SetView {
    view: Pinned<op_set_core>,
    _name: CString,
}

pub struct MapView {
    view: Pinned<op_map_core>,
    /// The address of the program's table, by which Fortran names a map.
    declared_with: Option<usize>,
    _name: CString,
}

/// The arrays behind `OP_set_list` and `OP_map_list`, which are also how handles are recognised.
#[derive(Default)]
pub struct Handles {
    sets: Vec<op_set>,
    maps: Vec<op_map>,
}

impl Handles {
    fn publish(&mut self) {
        // SAFETY: the library is locked.
        unsafe {
            (OP_set_index, OP_set_list) = (self.sets.len() as c_int, self.sets.as_mut_ptr());
            (OP_map_index, OP_map_list) = (self.maps.len() as c_int, self.maps.as_mut_ptr());
        }
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { (OP_set_index, OP_set_list, OP_map_index, OP_map_list) = (0, null_mut(), 0, null_mut()) };
    }
}

/// The error for a handle that is not one of ours. It is never followed, since it may point anywhere.
pub fn unknown_handle<T>(kind: &str, handle: *mut T) -> Error {
    Error::new(if handle.is_null() {
        format!("the {kind} is NULL")
    } else {
        format!("{handle:p} is not a declared {kind}")
    })
}

impl Library {
    pub fn set(&self, handle: op_set) -> Result<SetId> {
        self.handles.sets.iter().position(|&set| set == handle).map(SetId).ok_or_else(|| unknown_handle("set", handle))
    }

    pub fn map(&self, handle: op_map) -> Result<MapId> {
        self.handles.maps.iter().position(|&map| map == handle).map(MapId).ok_or_else(|| unknown_handle("map", handle))
    }

    pub fn set_handle(&self, set: SetId) -> op_set {
        self.handles.sets[set.0]
    }

    pub fn map_handle(&self, map: MapId) -> op_map {
        self.handles.maps[map.0]
    }

    /// Records the address of the table that a map was declared with.
    pub fn remember_table(&mut self, map: MapId, table: usize) {
        self.maps[map.0].declared_with = Some(table);
    }

    /// The first map that was declared with the table at this address.
    pub fn map_declared_with(&self, table: usize) -> Result<op_map> {
        let map = self.maps.iter().find(|map| map.declared_with == Some(table)).map(|map| map.view.as_ptr());
        map.ok_or_else(|| Error::new(format!("no map was declared with the array {table:#x}")))
    }

    /// Sets `force_part` in the last map that was declared with the table at this address.
    pub fn force_part(&mut self, table: usize) -> Result<()> {
        let map = self.maps.iter_mut().rfind(|map| map.declared_with == Some(table));
        let map = map.ok_or_else(|| Error::new(format!("no map was declared with the array {table:#x}")))?;
        map.view.get().force_part = true;
        Ok(())
    }

    /// The maps in which the program has set `force_part`.
    pub fn uncut_maps(&mut self) -> Vec<MapId> {
        self.runtime.mesh().map_ids().filter(|map| self.maps[map.0].view.get().force_part).collect()
    }

    /// Makes the view of the set that was declared last.
    pub fn show_set(&mut self, set: SetId) -> op_set {
        // SAFETY: the structure has only numbers and pointers.
        let (mut view, name) = (unsafe { Pinned::<op_set_core>::zeroed() }, c_string(&self.runtime.mesh()[set].name));
        (view.get().index, view.get().name) = (set.0 as c_int, name.as_ptr());
        self.handles.sets.push(view.as_ptr());
        self.sets.push(SetView { view, _name: name });
        self.publish_sets_and_maps();
        self.set_handle(set)
    }

    /// Makes the view of the map that was declared last.
    pub fn show_map(&mut self, id: MapId) -> op_map {
        let map = &self.runtime.mesh()[id];
        // SAFETY: the structure has only numbers, pointers and a `bool`.
        let (mut view, name) = (unsafe { Pinned::<op_map_core>::zeroed() }, c_string(&map.name));
        let fields = view.get();
        (fields.index, fields.dim, fields.name) = (id.0 as c_int, map.dim as c_int, name.as_ptr());
        (fields.from, fields.to) = (self.set_handle(map.from), self.set_handle(map.to));
        self.handles.maps.push(view.as_ptr());
        self.maps.push(MapView { view, declared_with: None, _name: name });
        self.publish_sets_and_maps();
        self.handles.maps[id.0]
    }

    pub(super) fn publish_sets_and_maps(&mut self) {
        let mesh = self.runtime.mesh();
        for (SetView { view, .. }, set) in self.sets.iter_mut().zip(&mesh.sets) {
            let (view, sizes) = (view.get(), set.sizes);
            [view.core_size, view.size, view.exec_size, view.nonexec_size] =
                [sizes.core, sizes.owned, sizes.exec, sizes.nonexec].map(|size| size as c_int);
        }
        for (MapView { view, .. }, map) in self.maps.iter_mut().zip(mesh.map_ids()) {
            let view = view.get();
            (view.map, view.map_gbl) = match &mesh[map].entries {
                Entries::Local(table) => (table.as_ptr().cast(), null_mut()),
                Entries::Global(table) => (null_mut(), table.as_ptr().cast_mut().cast()),
            };
            view.map_d = device_pointer(self.runtime.map_device_address(map));
        }
        self.handles.publish();
        self.halo_lists.publish(&self.runtime, &self.handles.sets);
    }
}

pub fn device_pointer<T>(address: Option<u64>) -> *mut T {
    address.map_or(null_mut(), |address| std::ptr::with_exposed_provenance_mut(address as usize))
}
