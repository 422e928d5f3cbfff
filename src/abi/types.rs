//! The structures that programs and generated code read. Their layouts are upstream's.

use std::ffi::{c_char, c_int, c_longlong, c_void};

pub use lop2_loop_abi::{
    OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO, OP_INC, OP_MAX, OP_MIN, OP_READ, OP_RW, OP_WORK, OP_WRITE,
};

/// An element's number over all ranks.
pub type idx_g_t = c_longlong;
/// An element's number on one rank.
pub type idx_l_t = c_int;
/// One of `OP_READ` to `OP_WORK`.
pub type op_access = c_int;
/// One of `OP_ARG_GBL` to `OP_ARG_INFO`.
pub type op_arg_type = c_int;

/// A set, as this rank has it. Elements are ordered core, other owned, exec halo, non-exec halo.
#[repr(C)]
pub struct op_set_core {
    /// Its place in `OP_set_list`.
    pub index: c_int,
    /// The owned elements. A program may lower it for a while, if the set is neither spread over ranks nor renumbered.
    pub size: idx_l_t,
    /// Its name.
    pub name: *const c_char,
    /// The owned elements that reach no halo.
    pub core_size: c_int,
    /// Other ranks' elements that run here too.
    pub exec_size: c_int,
    /// Other ranks' elements that are only read here.
    pub nonexec_size: c_int,
    /// Unused.
    pub stride: c_int,
}

/// A set's handle.
pub type op_set = *mut op_set_core;

/// A map, as this rank has it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct op_map_core {
    /// Its place in `OP_map_list`.
    pub index: c_int,
    /// The set that it has a row for.
    pub from: op_set,
    /// The set that its entries are in.
    pub to: op_set,
    /// The entries in a row.
    pub dim: c_int,
    /// Local, 0-based rows for the owned elements and the exec halo. On several ranks, NULL until halos exist.
    /// A program may change the entries, or hang another table here.
    pub map: *mut c_int,
    /// Global rows for the owned elements, while `map` is NULL.
    pub map_gbl: *mut idx_g_t,
    /// The GPU's copy, slot by slot.
    pub map_d: *mut c_int,
    /// Its name.
    pub name: *const c_char,
    /// 1 if `map` is not the library's to free. A program may set it.
    pub user_managed: c_int,
    /// Whether `from` must follow this map when the mesh is partitioned.
    pub force_part: bool,
}

/// A map's handle.
pub type op_map = *mut op_map_core;

/// A dat, as this rank has it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct op_dat_core {
    /// How many dats were declared before it.
    pub index: c_int,
    /// The set that it has a row for.
    pub set: op_set,
    /// The values in a row.
    pub dim: c_int,
    /// The bytes in a row.
    pub size: c_int,
    /// The host's rows, halos included, which are current on a GPU too. A program may hang another array here.
    pub data: *mut c_char,
    /// The GPU's copy.
    pub data_d: *mut c_char,
    /// Its type, as declared.
    pub r#type: *const c_char,
    /// Its name. A program may replace it, or write up to 63 characters into it.
    pub name: *const c_char,
    /// Unused.
    pub buffer_d: *mut c_char,
    /// Unused.
    pub buffer_d_r: *mut c_char,
    /// 1 if the halo is out of date. On several ranks, a program that writes to `data` sets it.
    pub dirtybit: c_int,
    /// 1 if only the host's copy is current, 2 if only the GPU's, 0 if both are. A program may set it.
    pub dirty_hd: c_int,
    /// 1 if `data` is not this dat's to free. A program may set it.
    pub user_managed: c_int,
    /// Unused.
    pub mpi_buffer: *mut c_void,
}

/// A dat's handle.
pub type op_dat = *mut op_dat_core;

/// One argument of a loop.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct op_arg {
    /// -1.
    pub index: c_int,
    /// The dat, or NULL.
    pub dat: op_dat,
    /// The map, or NULL.
    pub map: op_map,
    /// The values that the kernel gets.
    pub dim: c_int,
    /// The map's slot; -1 for none, and -k for the first k together.
    pub idx: c_int,
    /// The bytes of a dat's row, or of the whole global.
    pub size: c_int,
    /// The dat's `data`, or the global.
    pub data: *mut c_char,
    /// The same on the GPU.
    pub data_d: *mut c_char,
    /// The map's `map`.
    pub map_data: *mut c_int,
    /// The map's `map_d`.
    pub map_data_d: *mut c_int,
    /// The values' type, in C's spelling.
    pub r#type: *const c_char,
    /// The access mode; for an info, the position of the argument that it follows.
    pub acc: op_access,
    /// What the argument is.
    pub argtype: op_arg_type,
    /// 1 while its halo travels, and 2 afterwards.
    pub sent: c_int,
    /// 0 if it is inactive.
    pub opt: c_int,
}

/// A row of the timing table, which upstream's generated code fills in.
#[repr(C)]
pub struct op_kernel {
    /// The loop's name.
    pub name: *const c_char,
    /// Its calls.
    pub count: c_int,
    /// Its seconds.
    pub time: f64,
    /// Its seconds on each thread, where those are timed apart.
    pub times: *mut f64,
    /// The length of `times`.
    pub ntimes: c_int,
    /// Its seconds of planning.
    pub plan_time: f32,
    /// The bytes that it needed.
    pub transfer: f32,
    /// Those bytes in whole cache lines.
    pub transfer2: f32,
    /// Its seconds of communication.
    pub mpi_time: f64,
}

/// The links of `OP_dat_list`, as the macros of `sys/queue.h` name them.
#[repr(C)]
pub struct op_dat_links {
    /// The next entry, or NULL.
    pub tqe_next: *mut op_dat_entry_core,
    /// The pointer that points at this entry.
    pub tqe_prev: *mut *mut op_dat_entry_core,
}

/// An entry of `OP_dat_list`.
#[repr(C)]
pub struct op_dat_entry_core {
    /// The dat.
    pub dat: op_dat,
    /// The array that it was declared with.
    pub orig_ptr: *mut c_void,
    /// Its neighbours in the list.
    pub entries: op_dat_links,
}

/// An entry of `OP_dat_list`.
pub type op_dat_entry = op_dat_entry_core;

/// A list of dats, for `TAILQ_FOREACH`.
#[repr(C)]
pub struct Double_linked_list {
    /// The first entry, or NULL.
    pub tqh_first: *mut op_dat_entry_core,
    /// The NULL pointer that ends the list.
    pub tqh_last: *mut *mut op_dat_entry_core,
}
