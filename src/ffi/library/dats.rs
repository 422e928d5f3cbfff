//! Dats as C sees them. Programs write to these views too, so a call takes in what they have changed in the dats that
//! it touches, and writes those back when it ends.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use rustc_hash::FxHashMap;

use super::super::boundary::text;
use super::super::core::globals::{OP_dat_index, OP_dat_list};
use super::super::core::types::{op_dat, op_dat_core, op_dat_entry_core};
use super::super::heap;
use super::Library;
use super::views::{Pinned, c_string, device_pointer, unknown_handle};
use crate::base::{DatId, Error, Result, limits};
use crate::runtime::{Fresh, Place, Runtime};

/// Programs write new names into the old ones.
const NAME_ROOM: usize = 64;

struct DatView {
    id: DatId,
    view: Pinned<op_dat_core>,
    entry: Pinned<op_dat_entry_core>,
    name: Name,
    _type: CString,
    /// `dirtybit` and `dirty_hd` as we last wrote them. If they differ now, the program has spoken.
    flags: (c_int, c_int),
}

/// A name from `malloc`, since programs may free it when they put in their own.
struct Name(*mut c_char);

impl Name {
    fn new(text: &str) -> Self {
        // SAFETY: the block is zeroed, and longer than what is copied into it.
        unsafe {
            let room = libc::calloc(NAME_ROOM.max(text.len() + 1), 1).cast::<u8>();
            if room.is_null() {
                heap::run_out(NAME_ROOM.max(text.len() + 1));
            }
            room.copy_from_nonoverlapping(text.as_ptr(), text.len());
            Self(room.cast())
        }
    }
}

impl Drop for DatView {
    fn drop(&mut self) {
        if self.view.get().name == self.name.0 {
            // SAFETY: the name is from `calloc`, and the view still has it, so the program has not freed it.
            unsafe { libc::free(self.name.0.cast()) };
        }
    }
}

impl DatView {
    fn absorb(&mut self, runtime: &mut Runtime) {
        let (dirtybit, dirty_hd) = (self.view.get().dirtybit, self.view.get().dirty_hd);
        if dirtybit != self.flags.0 {
            runtime.set_stale_halo(self.id, dirtybit != 0);
        }
        if dirty_hd != self.flags.1 {
            let only = [(1, Place::Host), (2, Place::Device)].into_iter().find(|&(code, _)| code == dirty_hd);
            runtime.set_fresh(self.id, only.map_or(Fresh::Both, |(_, place)| Fresh::Only(place)));
        }
        self.flags = (dirtybit, dirty_hd);
    }

    fn publish_flags(&mut self, runtime: &Runtime) {
        let dirty_hd = match runtime.fresh(self.id) {
            Fresh::Both => 0,
            Fresh::Only(Place::Host) => 1,
            Fresh::Only(Place::Device) => 2,
        };
        self.flags = (runtime.mesh()[self.id].stale_halo.into(), dirty_hd);
        (self.view.get().dirtybit, self.view.get().dirty_hd) = self.flags;
    }

    fn publish(&mut self, runtime: &Runtime) {
        let (view, mesh) = (self.view.get(), runtime.mesh());
        (view.data, view.data_d) =
            (mesh.buffer(self.id).as_ptr().cast(), device_pointer(runtime.device_address(self.id)));
        view.user_managed = (mesh.buffer(self.id).is_lent() || mesh.holder(self.id) != self.id).into();
        self.publish_flags(runtime);
    }
}

pub struct Dats {
    live: FxHashMap<op_dat, DatView>,
    touched: Vec<op_dat>,
    /// The latest freed dats and their names. They keep their addresses, so that no new dat can have a stale handle.
    freed: VecDeque<(DatView, String)>,
}

impl Dats {
    pub fn new() -> Self {
        // SAFETY: the library is locked.
        unsafe { empty_the_list() };
        Self { live: FxHashMap::default(), touched: Vec::new(), freed: VecDeque::new() }
    }
}

impl Drop for Dats {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { empty_the_list() };
    }
}

/// # Safety
/// The library is locked.
unsafe fn empty_the_list() {
    // SAFETY: the caller holds the lock.
    unsafe {
        (OP_dat_index, OP_dat_list.tqh_first, OP_dat_list.tqh_last) = (0, null_mut(), &raw mut OP_dat_list.tqh_first)
    };
}

impl Library {
    /// Whether a handle is a dat that exists.
    pub fn has_dat(&self, handle: op_dat) -> bool {
        self.dats.live.contains_key(&handle)
    }

    /// The dat behind a handle, with the flags that the program has set.
    pub fn dat(&mut self, handle: op_dat) -> Result<DatId> {
        let Some(dat) = self.dats.live.get_mut(&handle) else {
            let freed = self.dats.freed.iter().find(|(dat, _)| dat.view.as_ptr() == handle);
            return Err(freed.map_or_else(
                || unknown_handle("dat", handle),
                |(_, name)| Error::new(format!("dat {name:?} has been freed")),
            ));
        };
        dat.absorb(&mut self.runtime);
        self.dats.touched.push(handle);
        Ok(dat.id)
    }

    /// The present name of a dat, if it exists.
    pub fn dat_name(&self, handle: op_dat) -> Option<Cow<'_, str>> {
        // SAFETY: the handle is live, and programs keep a string or NULL in its name.
        self.has_dat(handle).then(|| unsafe { text((*handle).name) })
    }

    /// The same as `dat`, with the name that the program has given it too.
    pub fn named_dat(&mut self, handle: op_dat) -> Result<DatId> {
        let dat = self.dat(handle)?;
        // SAFETY: the handle is live, and programs keep a string or NULL in its name.
        self.runtime.rename(dat, &unsafe { text((*handle).name) });
        Ok(dat)
    }

    /// Takes in every dat's flags, before a call that concerns them all.
    pub fn touch_all_dats(&mut self) {
        self.dats.live.values_mut().for_each(|dat| dat.absorb(&mut self.runtime));
        self.dats.touched.extend(self.dats.live.keys());
    }

    /// Makes the view of a new dat, which was declared with `type_text` and the array `declared_with`.
    pub fn show_dat(&mut self, id: DatId, type_text: &str, declared_with: *mut c_void) -> op_dat {
        let dat = &self.runtime.mesh()[id];
        // SAFETY: both structures have only numbers and pointers.
        let (mut view, entry) = unsafe { (Pinned::<op_dat_core>::zeroed(), Pinned::<op_dat_entry_core>::zeroed()) };
        let (name, type_text, handle, fields) = (Name::new(&dat.name), c_string(type_text), view.as_ptr(), view.get());
        (fields.set, fields.name, fields.r#type) = (self.set_handle(dat.set), name.0, type_text.as_ptr());
        (fields.dim, fields.size) = (dat.shape.dim as c_int, dat.shape.row_bytes() as c_int);
        // SAFETY: the library is locked, and the list links only live entries.
        unsafe {
            (fields.index, OP_dat_index) = (OP_dat_index, OP_dat_index.saturating_add(1));
            let entry = entry.as_ptr();
            ((*entry).dat, (*entry).orig_ptr, (*entry).entries.tqe_prev) =
                (handle, declared_with, OP_dat_list.tqh_last);
            *OP_dat_list.tqh_last = entry;
            OP_dat_list.tqh_last = &raw mut (*entry).entries.tqe_next;
        }
        let mut dat = DatView { id, view, entry, name, _type: type_text, flags: (0, 0) };
        dat.publish(&self.runtime);
        self.dats.live.insert(handle, dat);
        handle
    }

    /// Frees a dat and retires its view.
    pub fn free_dat(&mut self, handle: op_dat) -> Result<()> {
        let id = self.named_dat(handle)?;
        let name = self.runtime.mesh()[id].name.clone();
        self.runtime.free_dat(id)?;
        self.known_calls.forget_dat(handle);
        let mut dat = self.dats.live.remove(&handle).expect("the handle was just found");
        (dat.view.get().data, dat.view.get().data_d) = (null_mut(), null_mut());
        let (next, previous) = (dat.entry.get().entries.tqe_next, dat.entry.get().entries.tqe_prev);
        // SAFETY: the library is locked, and the list links only live entries.
        unsafe {
            *previous = next;
            if next.is_null() { OP_dat_list.tqh_last = previous } else { (*next).entries.tqe_prev = previous }
        }
        if self.dats.freed.len() == limits::FREED_DATS {
            self.dats.freed.pop_front();
        }
        self.dats.freed.push_back((dat, name));
        Ok(())
    }

    /// The dats that exist, in the order of declaration.
    pub fn dat_handles(&mut self) -> Vec<op_dat> {
        let mut handles: Vec<_> =
            self.dats.live.values_mut().map(|dat| (dat.view.get().index, dat.view.as_ptr())).collect();
        handles.sort_unstable();
        handles.into_iter().map(|(_, handle)| handle).collect()
    }

    /// The first dat that was declared with this array, or else the first whose data it is.
    pub fn dat_of_array(&mut self, array: *mut c_void) -> Result<op_dat> {
        let matches = |dat: &mut DatView| {
            let declared = dat.entry.get().orig_ptr == array;
            (declared || dat.view.get().data.cast() == array)
                .then(|| (!declared, dat.view.get().index, dat.view.as_ptr()))
        };
        let found = self.dats.live.values_mut().filter_map(matches).min().map(|(.., handle)| handle);
        found.ok_or_else(|| Error::new(format!("no dat was declared with the array {array:p}")))
    }

    /// Takes `array` for the one that a dat was declared with.
    pub fn rekey_dat(&mut self, handle: op_dat, array: *mut c_void) {
        self.dats.live.get_mut(&handle).into_iter().for_each(|dat| dat.entry.get().orig_ptr = array);
    }

    pub(super) fn publish_all_dats(&mut self) {
        self.dats.live.values_mut().for_each(|dat| dat.publish(&self.runtime));
    }

    pub(super) fn publish_touched_dats(&mut self) {
        while let Some(handle) = self.dats.touched.pop() {
            self.dats.live.get_mut(&handle).into_iter().for_each(|dat| dat.publish_flags(&self.runtime));
        }
    }
}
