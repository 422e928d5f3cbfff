//! Sets as C sees them, and `OP_set_list`.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;

use rustc_hash::FxHashMap;

use super::halo_lists::HaloLists;
use super::handle::{Pinned, unknown_handle};
use crate::abi::convert::c_string;
use crate::abi::globals::{OP_set_index, OP_set_list};
use crate::abi::types::{op_set, op_set_core};
use crate::base::{Error, Result, SetId};
use crate::mesh::Mesh;
use crate::store::{Store, edits};

#[derive(Default)]
pub struct Sets {
    /// Each with the name that it points at.
    views: Vec<(Pinned<op_set_core>, CString)>,
    /// The array behind `OP_set_list`.
    handles: Vec<op_set>,
    ids: FxHashMap<op_set, SetId>,
    first_named: FxHashMap<String, SetId>,
    halo_lists: HaloLists,
}

impl Sets {
    pub fn id(&self, handle: op_set) -> Result<SetId> {
        self.ids.get(&handle).copied().ok_or_else(|| unknown_handle("set", handle))
    }

    /// The first set that was declared with this name.
    pub fn named(&self, name: &str) -> Result<SetId> {
        self.first_named.get(name).copied().ok_or_else(|| Error::new(format!("there is no set {name:?}")))
    }

    pub fn handle(&self, set: SetId) -> op_set {
        self.handles[set.0]
    }

    /// Makes the view of the set that was declared last.
    pub fn show(&mut self, store: &Store, set: SetId) -> op_set {
        let name = &store.mesh[set].name;
        let c_name = c_string(name);
        // SAFETY: the structure has only numbers and pointers.
        let view =
            Pinned::new(op_set_core { index: set.0 as c_int, name: c_name.as_ptr(), ..unsafe { std::mem::zeroed() } });
        let handle = view.as_ptr();
        self.views.push((view, c_name));
        self.handles.push(handle);
        self.ids.insert(handle, set);
        self.first_named.entry(name.clone()).or_insert(set);
        // SAFETY: the library is locked.
        unsafe {
            OP_set_index = self.handles.len() as c_int;
            OP_set_list = self.handles.as_mut_ptr();
        }
        self.publish(&store.mesh, set);
        self.halo_lists.extend(store, &self.handles);
        handle
    }

    /// Takes in the size that the program has written into a set's handle.
    #[inline]
    pub fn absorb(&self, store: &mut Store, set: SetId) -> Result<()> {
        let size = self.views[set.0].0.view().size;
        if size as usize == store.mesh[set].sizes.owned { Ok(()) } else { self.resize(store, set, size) }
    }

    #[cold]
    fn resize(&self, store: &mut Store, set: SetId, size: c_int) -> Result<()> {
        let epoch = store.epoch();
        edits::set_size(store, set, size)?;
        // If rows have moved back, all views are about to be written.
        if store.epoch() == epoch { Ok(()) } else { self.absorb_all(store) }
    }

    pub(super) fn absorb_all(&self, store: &mut Store) -> Result<()> {
        (0..self.views.len()).try_for_each(|set| self.absorb(store, SetId(set)))
    }

    /// Notices the sets that have got their sizes back. Any call may need that.
    #[cold]
    pub fn absorb_shortened(&self, store: &mut Store) -> Result<()> {
        store.edits.shortened.clone().into_iter().try_for_each(|set| self.absorb(store, set))
    }

    fn publish(&mut self, mesh: &Mesh, set: SetId) {
        let sizes = mesh[set].sizes;
        let view = self.views[set.0].0.get();
        view.core_size = sizes.core as c_int;
        view.size = sizes.owned as c_int;
        view.exec_size = sizes.exec as c_int;
        view.nonexec_size = sizes.nonexec as c_int;
    }

    pub(super) fn publish_all(&mut self, store: &Store) {
        for set in 0..self.views.len() {
            self.publish(&store.mesh, SetId(set));
        }
        self.halo_lists.clear();
        self.halo_lists.extend(store, &self.handles);
    }
}

impl Drop for Sets {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe {
            OP_set_index = 0;
            OP_set_list = null_mut();
        }
    }
}
