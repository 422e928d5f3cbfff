//! Sets as C sees them, and the lists of sets and maps.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;

use rustc_hash::FxHashMap;

use crate::abi::globals::{OP_map_index, OP_map_list, OP_set_index, OP_set_list};
use crate::abi::library::Library;
use crate::abi::types::{op_dat, op_map, op_set, op_set_core};
use crate::base::{DatId, Error, MapId, Result, SetId};

pub use super::handle::Pinned;

pub fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub struct SetView {
    view: Pinned<op_set_core>,
    _name: CString,
}

/// The arrays behind `OP_set_list` and `OP_map_list`, and the way back from a handle.
#[derive(Default)]
pub struct Handles {
    sets: Vec<op_set>,
    maps: Vec<op_map>,
    set_ids: FxHashMap<op_set, SetId>,
    map_ids: FxHashMap<op_map, MapId>,
    first_named: FxHashMap<String, SetId>,
}

impl Handles {
    fn add_set(&mut self, handle: op_set) {
        self.set_ids.insert(handle, SetId(self.sets.len()));
        self.sets.push(handle);
        // SAFETY: the library is locked.
        unsafe { (OP_set_index, OP_set_list) = (self.sets.len() as c_int, self.sets.as_mut_ptr()) };
    }

    pub fn add_map(&mut self, handle: op_map) {
        self.map_ids.insert(handle, MapId(self.maps.len()));
        self.maps.push(handle);
        // SAFETY: the library is locked.
        unsafe { (OP_map_index, OP_map_list) = (self.maps.len() as c_int, self.maps.as_mut_ptr()) };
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
        self.handles.set_ids.get(&handle).copied().ok_or_else(|| unknown_handle("set", handle))
    }

    pub fn map(&self, handle: op_map) -> Result<MapId> {
        self.find_map(handle).ok_or_else(|| unknown_handle("map", handle))
    }

    #[inline]
    pub fn find_map(&self, handle: op_map) -> Option<MapId> {
        self.handles.map_ids.get(&handle).copied()
    }

    /// The dat that a handle showed when the library last looked. Unlike `dat`, this leaves its copies and guard alone.
    #[inline]
    pub fn find_dat(&self, handle: op_dat) -> Option<DatId> {
        self.dats.live.get(&handle).map(|dat| dat.shown.id)
    }

    /// The first set that was declared with this name.
    pub fn set_named(&self, name: &str) -> Result<SetId> {
        self.handles.first_named.get(name).copied().ok_or_else(|| Error::new(format!("there is no set {name:?}")))
    }

    pub fn set_handle(&self, set: SetId) -> op_set {
        self.handles.sets[set.0]
    }

    pub fn map_handle(&self, map: MapId) -> op_map {
        self.handles.maps[map.0]
    }

    /// Takes in the size that the program has written into a set's handle.
    #[inline]
    pub fn absorb_set(&mut self, set: SetId) -> Result<()> {
        let size = self.sets[set.0].view.view().size;
        if size as usize != self.runtime.store.mesh[set].sizes.owned {
            self.resize_set(set, size)?;
        }
        Ok(())
    }

    #[cold]
    fn resize_set(&mut self, set: SetId, size: c_int) -> Result<()> {
        let epoch = self.runtime.store.epoch();
        self.runtime.store.set_size(set, size)?;
        self.known_calls.forget_all();
        if self.runtime.store.epoch() != epoch {
            // Rows have moved back, so all views are about to be written.
            self.runtime.store.mesh.set_ids().try_for_each(|set| self.absorb_set(set))?;
        }
        Ok(())
    }

    /// Makes the view of the set that was declared last.
    pub fn show_set(&mut self, set: SetId) -> op_set {
        // SAFETY: the structure has only numbers and pointers.
        let mut view = unsafe { Pinned::<op_set_core>::zeroed() };
        let name = c_string(&self.runtime.store.mesh[set].name);
        view.get().index = set.0 as c_int;
        view.get().name = name.as_ptr();
        self.handles.add_set(view.as_ptr());
        self.handles.first_named.entry(self.runtime.store.mesh[set].name.clone()).or_insert(set);
        self.sets.push(SetView { view, _name: name });
        self.publish_set(set);
        self.halo_lists.extend(&self.runtime, &self.handles.sets);
        self.set_handle(set)
    }

    fn publish_set(&mut self, set: SetId) {
        let sizes = self.runtime.store.mesh[set].sizes;
        let view = self.sets[set.0].view.get();
        [view.core_size, view.size, view.exec_size, view.nonexec_size] =
            [sizes.core, sizes.owned, sizes.exec, sizes.nonexec].map(|size| size as c_int);
    }

    pub fn publish_all_sets(&mut self) {
        (0..self.sets.len()).for_each(|set| self.publish_set(SetId(set)));
        self.halo_lists.clear();
        self.halo_lists.extend(&self.runtime, &self.handles.sets);
    }
}

pub fn device_pointer<T>(address: Option<u64>) -> *mut T {
    address.map_or(null_mut(), |address| std::ptr::with_exposed_provenance_mut(address as usize))
}
