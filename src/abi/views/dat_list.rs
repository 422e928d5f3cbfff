//! `OP_dat_list`, and the arrays that dats were declared with, by which Fortran names them.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::handle::Pinned;
use crate::abi::globals::{OP_dat_index, OP_dat_list};
use crate::abi::types::{op_dat, op_dat_entry_core, op_dat_links};

/// A dat's place in the list.
pub struct Entry {
    links: Pinned<op_dat_entry_core>,
    index: c_int,
}

impl Entry {
    fn key(&self) -> (usize, c_int) {
        (self.links.view().orig_ptr.addr(), self.index)
    }
}

/// Only the library has one, so whoever uses it holds the lock.
pub struct DatList {
    /// By the array's address, and then the order of declaration.
    declared_with: BTreeMap<(usize, c_int), op_dat>,
}

impl Default for DatList {
    fn default() -> Self {
        empty_the_list();
        Self { declared_with: BTreeMap::new() }
    }
}

impl Drop for DatList {
    fn drop(&mut self) {
        empty_the_list();
    }
}

fn empty_the_list() {
    // SAFETY: the library is locked.
    unsafe {
        OP_dat_index = 0;
        OP_dat_list.tqh_first = null_mut();
        OP_dat_list.tqh_last = &raw mut OP_dat_list.tqh_first;
    }
}

impl DatList {
    /// Counts a new dat, and returns its `index`.
    pub fn next_index(&mut self) -> c_int {
        // SAFETY: the library is locked.
        unsafe {
            let index = OP_dat_index;
            OP_dat_index = index.saturating_add(1);
            index
        }
    }

    pub fn push(&mut self, dat: op_dat, index: c_int, orig_ptr: *mut c_void) -> Entry {
        // SAFETY: the library is locked, and the list links only live entries.
        let links = unsafe {
            let entries = op_dat_links { tqe_next: null_mut(), tqe_prev: OP_dat_list.tqh_last };
            let links = Pinned::new(op_dat_entry_core { dat, orig_ptr, entries });
            *OP_dat_list.tqh_last = links.as_ptr();
            OP_dat_list.tqh_last = &raw mut (*links.as_ptr()).entries.tqe_next;
            links
        };
        let entry = Entry { links, index };
        self.declared_with.insert(entry.key(), dat);
        entry
    }

    pub fn remove(&mut self, entry: Entry) {
        self.declared_with.remove(&entry.key());
        let op_dat_links { tqe_next: next, tqe_prev: previous } = entry.links.view().entries;
        // SAFETY: the library is locked, and the list links only live entries.
        unsafe {
            *previous = next;
            if next.is_null() { OP_dat_list.tqh_last = previous } else { (*next).entries.tqe_prev = previous }
        }
    }

    /// The dats, in the order of declaration.
    pub fn handles(&self) -> Vec<op_dat> {
        let mut listed: Vec<_> = self.declared_with.iter().map(|(&(_, index), &dat)| (index, dat)).collect();
        listed.sort_unstable();
        listed.into_iter().map(|(_, dat)| dat).collect()
    }

    pub fn first_declared_with(&self, array: *mut c_void) -> Option<op_dat> {
        self.declared_with.range((array.addr(), 0)..=(array.addr(), c_int::MAX)).next().map(|(_, &dat)| dat)
    }

    /// Takes `array` for the one that a dat was declared with.
    pub fn rekey(&mut self, entry: &mut Entry, array: *mut c_void) {
        self.declared_with.remove(&entry.key());
        entry.links.get().orig_ptr = array;
        self.declared_with.insert(entry.key(), entry.links.view().dat);
    }
}
