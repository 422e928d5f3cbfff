//! Dats as C sees them. Programs write to these views too, so a call takes in what they have changed in the dats that
//! it touches, and writes those back when it ends.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::Arc;

use lop2_loop_abi::Exposure;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dat_list::{DatList, Entry};
use super::handle::Handle;
use super::sets::{c_string, device_pointer, unknown_handle};
use super::visit::{Array, Visit};
use crate::abi::convert::text;
use crate::abi::faults::Undisturbed;
use crate::abi::faults::guard::Guardable;
use crate::abi::heap;
use crate::abi::library::Library;
use crate::abi::types::{op_dat, op_dat_core, op_set};
use crate::base::{DatId, Error, Result, ensure, limits};
use crate::mesh::Storage;
use crate::runtime::Runtime;
use crate::store::{Fresh, Place};

/// Programs write new names into the old ones.
const NAME_ROOM: usize = 64;
/// The values of `dirty_hd`.
const BOTH_CURRENT: c_int = 0;
const HOST_NEWER: c_int = 1;
pub const DEVICE_NEWER: c_int = 2;

// SAFETY: the structure has only numbers and pointers.
unsafe impl Guardable for op_dat_core {
    const FIELD: usize = offset_of!(op_dat_core, data);
}

/// The fields that say which dat a handle is, and where its values are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub index: c_int,
    pub shape: (op_set, c_int, c_int),
    pub data: *mut c_char,
    pub data_d: *mut c_char,
}

impl Identity {
    #[inline]
    pub fn of(fields: &op_dat_core) -> Self {
        let op_dat_core { index, set, dim, size, data, data_d, .. } = *fields;
        Self { index, shape: (set, dim, size), data, data_d }
    }
}

/// A handle as it was when the library last looked or wrote. If it differs now, the program has spoken.
#[derive(Clone, Copy)]
pub struct Shown {
    pub id: DatId,
    pub identity: Identity,
    /// `dirtybit` and `dirty_hd`.
    pub flags: (c_int, c_int),
    /// The address of the runtime's array, which is `data` unless the program has made that NULL.
    pub array: usize,
}

pub struct DatView {
    pub handle: Handle<op_dat_core>,
    pub shown: Shown,
    /// Whether other handles show the same array.
    pub is_shared: bool,
    /// Whether the library has handed the array's address out.
    is_lent: bool,
    visit: Arc<Visit>,
    entry: Entry,
}

impl DatView {
    /// Takes in a visit and the flags, and returns whether the program has changed nothing else.
    #[inline]
    fn absorb(&mut self, runtime: &mut Runtime, visit: Option<u64>) -> bool {
        let id = self.shown.id;
        if let Some(fingerprint) = visit {
            runtime.store.note_visit(id, fingerprint);
            if !self.handle.is_sealed() && self.shown.flags.1 == DEVICE_NEWER {
                self.shown.flags.1 = BOTH_CURRENT;
            }
        }
        let (identity, dirtybit, dirty_hd) = self.handle.read(|now| (Identity::of(now), now.dirtybit, now.dirty_hd));
        if identity != self.shown.identity {
            return false;
        }
        if dirtybit != self.shown.flags.0 {
            runtime.store.set_stale_halo(id, dirtybit != 0);
        }
        if dirty_hd != self.shown.flags.1 {
            let fresh = match dirty_hd {
                HOST_NEWER => Fresh::Only(Place::Host),
                DEVICE_NEWER => Fresh::Only(Place::Device),
                _ => Fresh::Both,
            };
            runtime.store.set_fresh(id, fresh);
        }
        self.shown.flags = (dirtybit, dirty_hd);
        true
    }

    #[inline]
    fn publish_flags(&mut self, runtime: &Runtime) {
        let dirty_hd = match runtime.store.fresh(self.shown.id) {
            Fresh::Both => BOTH_CURRENT,
            Fresh::Only(Place::Host) => HOST_NEWER,
            Fresh::Only(Place::Device) => DEVICE_NEWER,
        };
        let flags = (runtime.store.mesh[self.shown.id].stale_halo.into(), dirty_hd);
        if std::mem::replace(&mut self.shown.flags, flags) != flags {
            self.handle.update(|fields| (fields.dirtybit, fields.dirty_hd) = flags);
        }
    }

    pub fn publish_device_address(&mut self, runtime: &Runtime) {
        let data_d = device_pointer(runtime.store.device_address(self.shown.id));
        self.shown.identity.data_d = data_d;
        self.handle.update(|fields| fields.data_d = data_d);
    }

    fn seal(&mut self) {
        let visit = Arc::clone(&self.visit);
        self.handle.seal(move |fields| {
            let device_is_newer = fields.dirty_hd == DEVICE_NEWER;
            if visit.receive(device_is_newer) && device_is_newer {
                fields.dirty_hd = BOTH_CURRENT;
            }
        });
    }

    /// Leaves behind what a visit would need. If only the host's copy is current, that is nothing.
    fn offer(&self, runtime: &Runtime) {
        let id = self.shown.id;
        let fresh = runtime.store.fresh(id);
        let Some((buffer, layout)) = runtime.store.device_copy(id).filter(|_| fresh != Fresh::Only(Place::Host)) else {
            return;
        };
        let bytes = runtime.store.mesh.rows(runtime.store.mesh.holder(id)).values().len();
        let host = std::ptr::slice_from_raw_parts_mut(runtime.store.mesh.buffer(id).as_ptr(), bytes);
        // SAFETY: a call absorbs a dat before it uses or moves either copy, and that withdraws the offer.
        unsafe { self.visit.offer(Array { host, device: Some((buffer, layout)), is_stale: fresh != Fresh::Both }) };
    }
}

#[derive(Default)]
pub struct Dats {
    pub live: FxHashMap<op_dat, DatView>,
    /// The handles that show the runtime's array at an address.
    pub sharers: FxHashMap<usize, Vec<op_dat>>,
    touched: Vec<op_dat>,
    list: DatList,
    /// The names that the library has allocated. Programs swap them between handles, or free them and put in their own.
    names: FxHashSet<*const c_char>,
    types: FxHashSet<CString>,
    /// The latest freed dats and their names. They keep their addresses, so that no new dat can have a stale handle.
    freed: VecDeque<(Handle<op_dat_core>, String)>,
}

impl Dats {
    /// Whether the present call has any dat to write back.
    #[inline]
    pub fn any_touched(&self) -> bool {
        !self.touched.is_empty()
    }

    pub fn view(&mut self, handle: op_dat) -> &mut DatView {
        self.live.get_mut(&handle).expect("the handle is live")
    }

    /// The handles that show the same array as this one, which is among them.
    pub fn sharers_of(&self, handle: op_dat) -> Vec<op_dat> {
        self.sharers.get(&self.live[&handle].shown.array).cloned().unwrap_or_else(|| vec![handle])
    }

    /// Files a handle under its array. Those that show one array share their visits.
    pub fn file(&mut self, handle: op_dat) {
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

    pub fn unfile(&mut self, handle: op_dat) {
        let array = self.live[&handle].shown.array;
        if let Some(sharers) = self.sharers.get_mut(&array) {
            sharers.retain(|&sharer| sharer != handle);
            if sharers.is_empty() {
                self.sharers.remove(&array);
            }
        }
    }

    fn new_name(&mut self, text: &str) -> *const c_char {
        let bytes = NAME_ROOM.max(text.len() + 1);
        // SAFETY: the block is zeroed, and longer than what is copied into it.
        let name = unsafe {
            let room = libc::calloc(bytes, 1).cast::<u8>();
            if room.is_null() {
                heap::run_out(bytes);
            }
            room.copy_from_nonoverlapping(text.as_ptr(), text.len());
            room.cast_const().cast()
        };
        self.names.insert(name);
        name
    }

    fn free_name(&mut self, name: *const c_char) {
        if self.names.remove(&name) {
            // SAFETY: the name is from `calloc`, and a handle still had it, so the program has not freed it.
            unsafe { libc::free(name.cast_mut().cast()) };
        }
    }

    fn type_string(&mut self, text: &str) -> *const c_char {
        let text = c_string(text);
        self.types.insert(text.clone());
        self.types.get(&text).map_or(std::ptr::null(), |kept| kept.as_ptr())
    }
}

impl Drop for Dats {
    fn drop(&mut self) {
        let freed = self.freed.iter().map(|(handle, _)| handle);
        let handles = self.live.values().map(|dat| &dat.handle).chain(freed);
        let names: Vec<_> = handles.map(|handle| handle.read(|fields| fields.name)).collect();
        names.into_iter().for_each(|name| self.free_name(name));
    }
}

impl Library {
    /// Whether a handle is a dat that exists.
    pub fn has_dat(&self, handle: op_dat) -> bool {
        self.dats.live.contains_key(&handle)
    }

    /// The present contents of a handle that is a dat which exists.
    pub fn dat_fields(&self, handle: op_dat) -> op_dat_core {
        self.dats.live[&handle].handle.read(|fields| *fields)
    }

    /// A dat's `size`, `data` and `data_d` for an argument, if it exists.
    #[inline]
    pub fn dat_addresses(&mut self, handle: op_dat) -> Result<Option<(c_int, *mut c_char, *mut c_char)>> {
        let Some(dat) = self.dats.live.get(&handle) else { return Ok(None) };
        let mut identity = dat.shown.identity;
        if dat.handle.read(Identity::of) != identity {
            self.absorb_dat(handle)?;
            identity = self.dats.live[&handle].shown.identity;
        }
        if self.watch.looks.dats == Exposure::InArguments && !identity.data.is_null() {
            self.lend_dat(handle)?;
        }
        Ok(Some((identity.shape.2, identity.data, identity.data_d)))
    }

    /// The dat behind a handle, with all that the program has done to it.
    #[inline]
    pub fn dat(&mut self, handle: op_dat) -> Result<DatId> {
        let Shown { id, identity, .. } = self.absorb_dat(handle)?;
        if identity.data.is_null() {
            let is_empty = self.runtime.store.mesh.rows(id).count() == 0;
            ensure!(is_empty, "the program has set the data of dat {:?} to NULL", self.runtime.store.mesh[id].name);
        }
        self.absorb_set(self.runtime.store.mesh[id].set)?;
        if self.runtime.store.has_gaps() {
            self.absorb_sources_of_gaps(id)?;
        }
        Ok(id)
    }

    fn absorb_sources_of_gaps(&mut self, dat: DatId) -> Result<()> {
        for source in self.runtime.store.sources_of_gaps(dat) {
            let array = self.runtime.store.mesh.buffer(source).as_ptr().addr();
            self.absorb_dat(self.dats.sharers[&array][0])?;
        }
        Ok(())
    }

    #[inline]
    pub fn absorb_dat(&mut self, handle: op_dat) -> Result<Shown> {
        let Some(dat) = self.dats.live.get_mut(&handle) else { return Err(self.no_such_dat(handle)) };
        if !dat.is_shared {
            let visit = if self.watch.follows_dats { dat.visit.withdraw() } else { None };
            if dat.absorb(&mut self.runtime, visit) {
                self.dats.touched.push(handle);
                return Ok(dat.shown);
            }
        }
        if !self.absorb_sharers(handle) {
            self.follow_arrays(handle)?;
        }
        Ok(self.dats.live[&handle].shown)
    }

    /// Takes in the visit and the flags of all that show one array, and returns whether nothing else has changed.
    pub fn absorb_sharers(&mut self, handle: op_dat) -> bool {
        let visit = self.dats.view(handle).visit.withdraw();
        let mut are_unchanged = true;
        for sharer in self.dats.sharers_of(handle) {
            are_unchanged &= self.dats.view(sharer).absorb(&mut self.runtime, visit);
            self.dats.touched.push(sharer);
        }
        are_unchanged
    }

    #[cold]
    pub fn no_such_dat(&self, handle: op_dat) -> Error {
        match self.dats.freed.iter().find(|(freed, _)| freed.as_ptr() == handle) {
            Some((_, name)) => Error::new(format!("dat {name:?} has been freed")),
            None => unknown_handle("dat", handle),
        }
    }

    /// The present name of a dat, if it exists.
    pub fn dat_name(&self, handle: op_dat) -> Option<Cow<'_, str>> {
        // SAFETY: programs keep a string or NULL in a dat's name.
        self.has_dat(handle).then(|| unsafe { text(self.dat_fields(handle).name) })
    }

    /// The same as `dat`, with the name that the program has given it too.
    pub fn named_dat(&mut self, handle: op_dat) -> Result<DatId> {
        let dat = self.dat(handle)?;
        // SAFETY: programs keep a string or NULL in a dat's name.
        self.runtime.store.rename(dat, &unsafe { text(self.dat_fields(handle).name) });
        Ok(dat)
    }

    /// A dat's array, for a program that is given the address, and may read or write there at any time.
    pub fn lend_dat(&mut self, handle: op_dat) -> Result<*mut c_char> {
        self.dat(handle)?;
        let dat = self.dats.view(handle);
        dat.is_lent = true;
        dat.handle.open();
        self.watch.follows_dats |= self.runtime.context.device().is_some();
        Ok(dat.shown.identity.data)
    }

    pub fn absorb_all_dats(&mut self) -> Result<()> {
        self.dat_handles().into_iter().try_for_each(|handle| self.absorb_dat(handle).map(drop))
    }

    /// Makes the view of a new dat, which was declared with `type_text` and the array `declared_with`.
    pub fn show_dat(&mut self, id: DatId, type_text: &str, declared_with: *mut c_void) -> op_dat {
        let wants_guard = self.wants_dat_guarded();
        let mesh = &self.runtime.store.mesh;
        let dat = &self.runtime.store.mesh[id];
        let fields = op_dat_core {
            index: self.dats.list.next_index(),
            set: self.set_handle(dat.set),
            dim: dat.shape.dim as c_int,
            size: dat.shape.row_bytes() as c_int,
            r#type: self.dats.type_string(type_text),
            name: self.dats.new_name(&dat.name),
            // SAFETY: the structure has only numbers and pointers.
            ..unsafe { std::mem::zeroed() }
        };
        // The program may have freed another dat's array, and this one's has got its address.
        let earlier = self.dats.sharers.get(&mesh.buffer(id).as_ptr().addr()).filter(|_| mesh.holder(id) == id);
        if let Some(&earlier) = earlier.and_then(|sharers| sharers.first())
            && let Err(error) = self.absorb_dat(earlier)
        {
            error.raise();
        }
        let view = Handle::new(fields, wants_guard);
        let handle = view.as_ptr();
        let dat = DatView {
            handle: view,
            shown: Shown { id, identity: Identity::of(&fields), flags: (0, 0), array: 0 },
            is_shared: false,
            is_lent: false,
            visit: Arc::default(),
            entry: self.dats.list.push(handle, fields.index, declared_with),
        };
        self.dats.live.insert(handle, dat);
        self.publish_addresses(handle);
        self.mind_new_handle(self.dats.live[&handle].handle.is_sealed());
        handle
    }

    /// Whether the program has surely no dat's array in hand.
    pub fn dats_are_sealed(&self) -> bool {
        self.dats.live.values().all(|dat| dat.handle.is_sealed())
    }

    /// For a program that keeps no pointer from one call to the next. All dats have been absorbed.
    pub fn seal_dats(&mut self) {
        self.dats.live.values_mut().filter(|dat| !dat.is_lent).for_each(DatView::seal);
    }

    /// Frees a dat and retires its view.
    pub fn free_dat(&mut self, handle: op_dat) -> Result<()> {
        let Shown { id, identity, array, .. } = self.absorb_dat(handle)?;
        let name = self.dat_name(handle).unwrap_or_default().into_owned();
        let is_programs = self.dat_fields(handle).user_managed != 0;
        let mesh = &self.runtime.store.mesh;
        let is_overlay = |&other: &op_dat| other != handle && mesh.holder(self.dats.live[&other].shown.id) == id;
        ensure!(
            !self.dats.sharers_of(handle).iter().any(is_overlay),
            "dat {name:?} cannot be freed while an overlay shows it"
        );
        if let Storage::Buffer(buffer) = self.runtime.store.free_dat(id)? {
            if is_programs && !identity.data.is_null() {
                self.detached.keep(buffer);
            } else if buffer.is_lent() && !self.runtime.store.flags.no_realloc {
                // SAFETY: as with upstream, an array that a program leaves on a dat to be freed is from `malloc`.
                unsafe { libc::free(std::ptr::with_exposed_provenance_mut(array)) };
            } else {
                self.runtime.store.recycle(buffer);
            }
        }
        self.known_calls.forget_dat(handle);
        self.dats.unfile(handle);
        let mut dat = self.dats.live.remove(&handle).expect("the handle was just found");
        dat.handle.open();
        dat.handle.update(|fields| (fields.data, fields.data_d) = (null_mut(), null_mut()));
        self.dats.list.remove(dat.entry);
        if self.dats.freed.len() == limits::FREED_DATS
            && let Some((oldest, _)) = self.dats.freed.pop_front()
        {
            self.dats.free_name(oldest.read(|fields| fields.name));
        }
        self.dats.freed.push_back((dat.handle, name));
        Ok(())
    }

    /// The dats that exist, in the order of declaration.
    pub fn dat_handles(&self) -> Vec<op_dat> {
        self.dats.list.handles()
    }

    /// The first dat that was declared with this array, or else the first whose data it is.
    pub fn dat_of_array(&mut self, array: *mut c_void) -> Result<op_dat> {
        let showing = || self.dats.sharers.get(&array.addr())?.first().copied();
        let found = self.dats.list.first_declared_with(array).or_else(showing);
        found.ok_or_else(|| Error::new(format!("no dat was declared with the array {array:p}")))
    }

    /// Takes `array` for the one that a dat was declared with.
    pub fn rekey_dat(&mut self, handle: op_dat, array: *mut c_void) {
        if let Some(dat) = self.dats.live.get_mut(&handle) {
            self.dats.list.rekey(&mut dat.entry, array);
        }
    }

    /// Shows where a dat's copies are. If the runtime has moved its array, the program cannot have the new address yet.
    fn publish_addresses(&mut self, handle: op_dat) {
        let dat = self.dats.view(handle);
        let mesh = &self.runtime.store.mesh;
        let id = dat.shown.id;
        let data: *mut c_char = mesh.buffer(id).as_ptr().cast();
        if std::mem::replace(&mut dat.shown.array, data.expose_provenance()) != data.addr() {
            let user_managed = (mesh.buffer(id).is_lent() || mesh.holder(id) != id).into();
            dat.shown.identity.data = data;
            dat.handle.update(|fields| (fields.data, fields.user_managed) = (data, user_managed));
            dat.is_lent = false;
            dat.seal();
            self.detached.forget(data.addr());
        }
        dat.publish_device_address(&self.runtime);
        self.dats.file(handle);
        self.dats.touched.push(handle);
    }

    pub fn publish_all_dats(&mut self) {
        self.dats.sharers.clear();
        self.dat_handles().into_iter().for_each(|handle| self.publish_addresses(handle));
    }

    #[inline]
    pub fn publish_touched_dats(&mut self) -> Result<()> {
        if self.watch.follows_dats {
            self.prepare_for_looks()?;
        }
        while let Some(handle) = self.dats.touched.pop() {
            if let Some(dat) = self.dats.live.get_mut(&handle) {
                dat.publish_flags(&self.runtime);
            }
        }
        Ok(())
    }

    /// Sees to it that the program finds the touched dats' host arrays current: now, if it may have their addresses, and
    /// otherwise when it asks for those.
    fn prepare_for_looks(&mut self) -> Result<()> {
        // A handler's look between the two passes would open a handle whose array neither makes current.
        let _undisturbed = Undisturbed::begin();
        let Dats { live, touched, .. } = &mut self.dats;
        touched.retain(|handle| live.contains_key(handle));
        for handle in touched.iter() {
            let dat = live.get_mut(handle).expect("the handle is live");
            let is_forgotten = self.watch.looks.dats == Exposure::Direct && !dat.is_lent;
            if is_forgotten && !dat.handle.is_sealed() {
                dat.seal();
            }
            if dat.is_lent || (!dat.handle.is_sealed() && self.watch.looks.dats != Exposure::Never) {
                self.runtime.store.lend_to_program(dat.shown.id)?;
            }
        }
        for dat in touched.iter().map(|handle| &live[handle]).filter(|dat| dat.handle.is_sealed()) {
            dat.offer(&self.runtime);
        }
        self.tell_of_comparing();
        Ok(())
    }
}
