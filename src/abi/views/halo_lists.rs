//! The four arrays of halo lists, as C sees them.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::handle::Pinned;
use crate::abi::types::{idx_l_t, op_set};
use crate::base::SetId;
use crate::forest::Links;
use crate::store::Store;

/// The elements of one set that this rank shares with others, in one direction.
#[repr(C)]
pub struct halo_list_core {
    /// The set.
    pub set: op_set,
    /// The length of `list`.
    pub size: idx_l_t,
    /// The other ranks, in ascending order.
    pub ranks: *mut c_int,
    /// Their number.
    pub ranks_size: c_int,
    /// Where each rank's part of `list` starts.
    pub disps: *mut idx_l_t,
    /// The length of each rank's part.
    pub sizes: *mut idx_l_t,
    /// For exports, local numbers. For imports, the owner's: from before it put its core first, unless the mesh has
    /// been renumbered.
    pub list: *mut idx_l_t,
}

/// A halo list's handle.
pub type halo_list = *mut halo_list_core;

/// By `set->index`: the owned elements that run on other ranks too.
#[unsafe(no_mangle)]
pub static mut OP_export_exec_list: *mut halo_list = null_mut();
/// By `set->index`: the owned elements that other ranks only read.
#[unsafe(no_mangle)]
pub static mut OP_export_nonexec_list: *mut halo_list = null_mut();
/// By `set->index`: the exec halo.
#[unsafe(no_mangle)]
pub static mut OP_import_exec_list: *mut halo_list = null_mut();
/// By `set->index`: the non-exec halo.
#[unsafe(no_mangle)]
pub static mut OP_import_nonexec_list: *mut halo_list = null_mut();

#[derive(Default)]
pub struct HaloLists {
    lists: Vec<List>,
    arrays: [Vec<halo_list>; 4],
}

impl HaloLists {
    pub fn clear(&mut self) {
        self.lists.clear();
        self.arrays = Default::default();
    }

    /// Adds the lists of those `sets` that have none yet, if halos exist.
    pub fn extend(&mut self, store: &Store, sets: &[op_set]) {
        for (id, &set) in sets.iter().enumerate().skip(self.arrays[0].len()) {
            let Some(halo) = store.distribution.halo(SetId(id)) else { break };
            let kinds = [&halo.export_exec, &halo.export_nonexec, &halo.import_exec, &halo.import_nonexec];
            for (links, array) in kinds.into_iter().zip(&mut self.arrays) {
                let list = List::new(set, links);
                array.push(list.view.as_ptr());
                self.lists.push(list);
            }
        }
        show(self.arrays.each_mut().map(|array| if array.is_empty() { null_mut() } else { array.as_mut_ptr() }));
    }
}

impl Drop for HaloLists {
    fn drop(&mut self) {
        show([null_mut(); 4]);
    }
}

fn show(arrays: [*mut halo_list; 4]) {
    // SAFETY: the library is locked.
    unsafe { [OP_export_exec_list, OP_export_nonexec_list, OP_import_exec_list, OP_import_nonexec_list] = arrays };
}

struct List {
    view: Pinned<halo_list_core>,
    /// What the view points at.
    _arrays: [Vec<c_int>; 4],
}

impl List {
    fn new(set: op_set, links: &Links) -> Self {
        let [mut ranks, mut starts, mut sizes, mut rows]: [Vec<c_int>; 4] = Default::default();
        for (rank, link) in links {
            ranks.push(rank.0 as c_int);
            starts.push(rows.len() as c_int);
            sizes.push(link.len() as c_int);
            rows.extend(link.iter().map(|row| row.0 as c_int));
        }
        let view = Pinned::new(halo_list_core {
            set,
            size: rows.len() as c_int,
            ranks: ranks.as_mut_ptr(),
            ranks_size: ranks.len() as c_int,
            disps: starts.as_mut_ptr(),
            sizes: sizes.as_mut_ptr(),
            list: rows.as_mut_ptr(),
        });
        Self { view, _arrays: [ranks, starts, sizes, rows] }
    }
}
