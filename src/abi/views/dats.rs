//! The views of all dats, by handle and by array.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use lop2_loop_abi::Exposure;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dat_list::DatList;
use super::dat_view::{DatView, Flags, Identity, Shown};
use super::detached::Detached;
use super::handle::{Handle, unknown_handle};
use super::watch::Watch;
use crate::abi::convert::{c_string, text};
use crate::abi::faults::Undisturbed;
use crate::abi::heap;
use crate::abi::types::{op_dat, op_dat_core, op_set};
use crate::base::{DatId, Error, Result, limits};
use crate::mesh::Dat;
use crate::store::{Store, arrays};

#[derive(Default)]
pub struct Dats {
    pub(super) live: FxHashMap<op_dat, DatView>,
    /// The handles that show the mesh's array at an address.
    pub(super) sharers: FxHashMap<usize, Vec<op_dat>>,
    /// The handles that the present call must publish.
    pub(super) touched: Vec<op_dat>,
    list: DatList,
    strings: Strings,
    /// The latest freed dats and their names. They keep their addresses, so that no new dat can have a stale handle.
    freed: VecDeque<(Handle<op_dat_core>, String)>,
}

impl Dats {
    /// The dat that a handle showed when the library last looked. This absorbs nothing.
    #[inline]
    pub fn find(&self, handle: op_dat) -> Option<DatId> {
        self.live.get(&handle).map(|dat| dat.shown.id)
    }

    /// The error for a handle that is no dat.
    #[cold]
    pub fn missing(&self, handle: op_dat) -> Error {
        match self.freed.iter().find(|(freed, _)| freed.as_ptr() == handle) {
            Some((_, name)) => Error::new(format!("dat {name:?} has been freed")),
            None => unknown_handle("dat", handle),
        }
    }

    /// The present contents of a handle that is a dat which exists.
    pub fn fields(&self, handle: op_dat) -> op_dat_core {
        self.live[&handle].handle.read(|fields| *fields)
    }

    /// The present name of a dat, if it exists.
    pub fn name(&self, handle: op_dat) -> Option<Cow<'_, str>> {
        // SAFETY: programs keep a string or NULL in a dat's name.
        self.live.contains_key(&handle).then(|| unsafe { text(self.fields(handle).name) })
    }

    /// The type string of a dat that exists, as it was declared.
    pub fn type_text(&self, handle: op_dat) -> String {
        // SAFETY: a dat's type is a string.
        unsafe { text(self.fields(handle).r#type) }.into_owned()
    }

    /// The dats that exist, in the order of declaration.
    pub fn handles(&self) -> Vec<op_dat> {
        self.list.handles()
    }

    /// The first dat that was declared with this array, or else the first whose data it is.
    pub fn of_array(&self, array: *mut c_void) -> Result<op_dat> {
        let showing = || self.sharers.get(&array.addr())?.first().copied();
        let found = self.list.first_declared_with(array).or_else(showing);
        found.ok_or_else(|| Error::new(format!("no dat was declared with the array {array:p}")))
    }

    /// Takes `array` for the one that a dat was declared with.
    pub fn rekey(&mut self, handle: op_dat, array: *mut c_void) {
        if let Some(dat) = self.live.get_mut(&handle) {
            self.list.rekey(&mut dat.entry, array);
        }
    }

    pub(super) fn view(&mut self, handle: op_dat) -> &mut DatView {
        self.live.get_mut(&handle).expect("the handle is live")
    }

    /// Makes the view of a new dat, still without its addresses.
    pub(super) fn add(&mut self, dat: NewDat<'_>, wants_guard: bool) -> op_dat {
        let fields = op_dat_core {
            index: self.list.next_index(),
            set: dat.set,
            dim: dat.declared.shape.dim as c_int,
            size: dat.declared.shape.row_bytes() as c_int,
            r#type: self.strings.type_string(dat.type_text),
            name: self.strings.new_name(&dat.declared.name),
            // SAFETY: the structure has only numbers and pointers.
            ..unsafe { std::mem::zeroed() }
        };
        let view = Handle::new(fields, wants_guard);
        let handle = view.as_ptr();
        let view = DatView {
            handle: view,
            shown: Shown { id: dat.id, identity: Identity::of(&fields), flags: Flags::default(), array: 0 },
            is_shared: false,
            is_lent: false,
            visit: Arc::default(),
            entry: self.list.push(handle, fields.index, dat.array),
        };
        self.live.insert(handle, view);
        handle
    }

    /// Retires the view of a dat that has been freed.
    pub(super) fn remove(&mut self, handle: op_dat, name: String) {
        self.remove_sharer(handle);
        let mut dat = self.live.remove(&handle).expect("the handle is live");
        dat.handle.open();
        dat.handle.update(|fields| {
            fields.data = null_mut();
            fields.data_d = null_mut();
        });
        self.list.remove(dat.entry);
        if self.freed.len() == limits::FREED_DATS
            && let Some((oldest, _)) = self.freed.pop_front()
        {
            self.strings.free_name(oldest.read(|fields| fields.name));
        }
        self.freed.push_back((dat.handle, name));
    }

    /// The handles that show the same array as this one, which is among them.
    pub(super) fn sharers_of(&self, handle: op_dat) -> Vec<op_dat> {
        self.sharers.get(&self.live[&handle].shown.array).cloned().unwrap_or_else(|| vec![handle])
    }

    /// Lists a handle under its array. Those that show one array share their visits.
    pub(super) fn add_sharer(&mut self, handle: op_dat) {
        let sharers = self.sharers.entry(self.live[&handle].shown.array).or_default();
        sharers.push(handle);
        let first = sharers[0];
        let first_view = self.view(first);
        first_view.is_shared = first != handle;
        if first == handle {
            first_view.visit = Arc::default();
        }
        let visit = Arc::clone(&first_view.visit);
        let view = self.view(handle);
        view.is_shared = first != handle;
        view.visit = visit;
        if view.handle.is_sealed() {
            view.seal();
        }
    }

    pub(super) fn remove_sharer(&mut self, handle: op_dat) {
        let array = self.live[&handle].shown.array;
        if let Some(sharers) = self.sharers.get_mut(&array) {
            sharers.retain(|&sharer| sharer != handle);
            if sharers.is_empty() {
                self.sharers.remove(&array);
            }
        }
    }

    /// Takes in the visit and the flags of all that show one array, and returns whether nothing else has changed.
    pub(super) fn absorb_sharers(&mut self, store: &mut Store, handle: op_dat) -> bool {
        let visit = self.view(handle).visit.withdraw();
        let mut are_unchanged = true;
        for sharer in self.sharers_of(handle) {
            are_unchanged &= self.view(sharer).absorb(store, visit);
            self.touched.push(sharer);
        }
        are_unchanged
    }

    /// Whether the program has surely no dat's array in hand.
    pub(super) fn are_sealed(&self) -> bool {
        self.live.values().all(|dat| dat.handle.is_sealed())
    }

    /// For a program that keeps no pointer from one call to the next. All dats have been absorbed.
    pub(super) fn seal_all(&mut self) {
        for dat in self.live.values_mut().filter(|dat| !dat.is_lent) {
            dat.seal();
        }
    }

    /// Shows where a dat's copies are. If the library has moved its array, the program cannot have the new address yet.
    pub(super) fn publish_addresses(&mut self, detached: &mut Detached, store: &Store, handle: op_dat) {
        let dat = self.view(handle);
        let mesh = &store.mesh;
        let id = dat.shown.id;
        let data: *mut c_char = mesh.buffer(id).as_ptr().cast();
        if std::mem::replace(&mut dat.shown.array, data.expose_provenance()) != data.addr() {
            let user_managed = (mesh.buffer(id).is_lent() || mesh.holder(id) != id).into();
            dat.shown.identity.data = data;
            dat.handle.update(|fields| {
                fields.data = data;
                fields.user_managed = user_managed;
            });
            dat.is_lent = false;
            dat.seal();
            detached.forget(data.addr());
        }
        dat.publish_device_address(store);
        self.add_sharer(handle);
        self.touched.push(handle);
    }

    pub(super) fn publish_all_addresses(&mut self, detached: &mut Detached, store: &Store) {
        self.sharers.clear();
        for handle in self.handles() {
            self.publish_addresses(detached, store, handle);
        }
    }

    #[inline]
    pub(super) fn publish_touched(&mut self, watch: &mut Watch, store: &mut Store) -> Result<()> {
        if watch.follows_dats {
            self.prepare_for_looks(store, watch.raw_access.dats)?;
            watch.tell_of_comparing(store);
        }
        while let Some(handle) = self.touched.pop() {
            if let Some(dat) = self.live.get_mut(&handle) {
                dat.publish_flags(store);
            }
        }
        Ok(())
    }

    /// Sees to it that the program finds the touched dats' host arrays current: now, if it may have their addresses, and
    /// otherwise when it asks for those.
    fn prepare_for_looks(&mut self, store: &mut Store, exposure: Exposure) -> Result<()> {
        // A handler's look between the two passes would open a handle whose array neither makes current.
        let _undisturbed = Undisturbed::begin();
        let Self { live, touched, .. } = self;
        touched.retain(|handle| live.contains_key(handle));
        for handle in touched.iter() {
            let dat = live.get_mut(handle).expect("the handle is live");
            let is_forgotten = exposure == Exposure::Direct && !dat.is_lent;
            if is_forgotten && !dat.handle.is_sealed() {
                dat.seal();
            }
            if dat.is_lent || (!dat.handle.is_sealed() && exposure != Exposure::Never) {
                arrays::lend(store, dat.shown.id)?;
            }
        }
        for dat in touched.iter().map(|handle| &live[handle]).filter(|dat| dat.handle.is_sealed()) {
            dat.offer(store);
        }
        Ok(())
    }
}

/// A dat that has just been declared.
pub(super) struct NewDat<'a> {
    pub id: DatId,
    pub declared: &'a Dat,
    pub set: op_set,
    pub type_text: &'a str,
    /// The program's array that it was declared with.
    pub array: *mut c_void,
}

impl Drop for Dats {
    fn drop(&mut self) {
        let freed = self.freed.iter().map(|(handle, _)| handle);
        for handle in self.live.values().map(|dat| &dat.handle).chain(freed) {
            self.strings.free_name(handle.read(|fields| fields.name));
        }
    }
}

/// Programs write new names into the old ones.
const NAME_CAPACITY: usize = 64;

/// The strings that handles point at.
#[derive(Default)]
struct Strings {
    /// The names that the library has allocated. Programs swap them between handles, or free them and put in their own.
    names: FxHashSet<*const c_char>,
    types: FxHashSet<CString>,
}

impl Strings {
    pub fn new_name(&mut self, text: &str) -> *const c_char {
        let bytes = NAME_CAPACITY.max(text.len() + 1);
        // SAFETY: the block is zeroed, and longer than what is copied into it.
        let name = unsafe {
            let block = libc::calloc(bytes, 1).cast::<u8>();
            if block.is_null() {
                heap::run_out(bytes);
            }
            block.copy_from_nonoverlapping(text.as_ptr(), text.len());
            block.cast_const().cast()
        };
        self.names.insert(name);
        name
    }

    /// Frees the name that a handle has, if it is the library's.
    pub fn free_name(&mut self, name: *const c_char) {
        if self.names.remove(&name) {
            // SAFETY: the name is from `calloc`, and a handle still had it, so the program has not freed it.
            unsafe { libc::free(name.cast_mut().cast()) };
        }
    }

    pub fn type_string(&mut self, text: &str) -> *const c_char {
        let text = c_string(text);
        self.types.insert(text.clone());
        self.types.get(&text).map_or(std::ptr::null(), |kept| kept.as_ptr())
    }
}
