//! A translated loop: its bodies, and what they assume of a call.

use std::ffi::{c_char, c_int, c_ulonglong, c_void};

use crate::binding::lop2_body;
use crate::device::{lop2_constant, lop2_device_facts};
use crate::usage::Usage;

/// A number that is known only when the loop runs. It matches anything.
pub const LOP2_UNKNOWN: c_int = -1;

/// One kernel with one pattern of arguments, as translated. Everything it points to lives as long as the program.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_loop_spec {
    /// The kernel's address, by which calls find this, or the `lop2_object` of its class. NULL for a lambda, which they
    /// find by `unit`, `file` and `line`.
    pub kernel: *const c_void,
    /// The kernel's name, for messages.
    pub name: *const c_char,
    /// The file of the `op_par_loop` call. Calls match on its last component.
    pub file: *const c_char,
    /// The line of the loop's name in that call.
    pub line: c_int,
    /// For a lambda that shares its line with others, the name that its calls give their loop. Otherwise NULL.
    pub loop_name: *const c_char,
    /// The length of `args`.
    pub nargs: c_int,
    /// What the bodies assume.
    pub args: *const lop2_arg_spec,
    /// Runs one element at a time, on the data in place. NULL means the call's own body.
    pub scalar: lop2_body,
    /// Runs elements in SIMD lanes, on copies of their rows, for any range; or NULL. Never used when a dat is written
    /// and stands in several arguments or slots, unless all are indirect `OP_INC` or all are `in_order`.
    pub lanes: lop2_body,
    /// The length of `candidates`.
    pub ncandidates: c_int,
    /// Bodies that come before `lanes` and `scalar`, the likeliest to be fastest first. All give the same bits.
    pub candidates: *const lop2_candidate,
    /// Why there are no `lanes`.
    pub scalar_reason: *const c_char,
    /// Why the kernel must run on one thread, as it may have effects beyond its arguments; or NULL.
    pub serial_reason: *const c_char,
    /// Self-contained C++ for the GPU, as src/loop-abi/src/device_source.rs lays down; or NULL.
    pub device_source: *const c_char,
    /// What else a GPU can make use of, or NULL.
    pub device_facts: *const lop2_device_facts,
    /// Why there is no `device_source`.
    pub host_reason: *const c_char,
    /// The length of `constants`.
    pub nconstants: c_int,
    /// The variables that `device_source` reads.
    pub constants: *const lop2_constant,
    /// For a lambda, the `lop2::this_unit` of its source file.
    pub unit: *const c_void,
    /// For reproducible loops: a body that gives every element the same arithmetic. NULL means the call's own body. It
    /// finds each `OP_INC` argument's rows through that one's own map, and a row of each reduction for each element.
    pub reproducible: lop2_body,
    /// Whether `reproducible` runs in lanes. It then needs what `lanes` does, whole batches, and every `lanes_dim` to hold.
    pub reproducible_in_lanes: bool,
    /// The length of `relies_on`.
    pub nrelies_on: c_int,
    /// The digests of other files, in whose functions the translator has found no state. If the program lacks one, it
    /// has other functions of those names, and the kernel runs on one thread.
    pub relies_on: *const c_ulonglong,
    /// The length of `captures`.
    pub ncaptures: c_int,
    /// What the last of `args` stand for. The library passes each as an `OP_READ` global, after the call's arguments.
    pub captures: *const lop2_capture,
    /// What else the kernel may do that could show the order of its elements: `LOP2_PRINTS` and the flags after it.
    pub effects: c_int,
}

/// A kernel may print.
pub const LOP2_PRINTS: c_int = 1;
/// It may throw.
pub const LOP2_THROWS: c_int = 2;
/// It may ask which of two arguments has the lower address.
pub const LOP2_COMPARES_ADDRESSES: c_int = 4;
/// It may use the handle of a dat or a map.
pub const LOP2_USES_HANDLES: c_int = 8;

/// What translated bodies assume about one argument. A call that differs runs its own body, or on the GPU.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_arg_spec {
    /// `OP_ARG_DAT`, `OP_ARG_GBL`, `OP_ARG_IDX` or `OP_ARG_INFO`, or unknown.
    pub kind: c_int,
    /// The access mode; for an info, the position of the argument that it follows. Or unknown.
    pub access: c_int,
    /// The values in a row, or unknown.
    pub dim: c_int,
    /// The size of one value as the kernel takes it, or 0 for `void`.
    pub value_bytes: c_int,
    /// The C type of the numbers that make up that value, or NULL if they differ.
    pub number_type: *const c_char,
    /// The size of one of those numbers.
    pub number_bytes: c_int,
    /// 1 if the argument goes through a map, 0 if not, or unknown.
    pub indirect: c_int,
    /// The slots of a vector argument, else 0. Or unknown.
    pub slots: c_int,
    /// Whether the bodies expect that the argument may be inactive.
    pub optional: bool,
    /// The first argument with the same map and slot, which may be this one. Bodies may reuse its index.
    pub same_entry_as: c_int,
    /// The first argument with the same dat, which may be this one. Only `candidates` rely on it.
    pub same_dat_as: c_int,
    /// If `dim` is unknown, the one without which `lanes` runs scalar: for a global that is only read, the least. Or 0.
    pub lanes_dim: c_int,
    /// Whether lanes do not copy its rows, but make or check all their loads and stores in the order of the elements.
    pub in_order: bool,
    /// For a global, the bytes from its start that hold all that the kernel loads and stores. Or unknown.
    pub extent_bytes: c_int,
    /// What the kernel does with it. The bodies do just that, whatever `access` says.
    pub usage: Usage,
}

/// Where a lambda or a function object has a value that it only reads. The value is in a holder: a captured variable
/// itself, or the object that it is a member of.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_capture {
    /// The name by which a lambda has captured the holder, which may be "this"; or NULL.
    pub name: *const c_char,
    /// Where the holder is in the call's object, or unknown.
    pub closure_offset: c_int,
    /// The size of the call's object, if that offset holds.
    pub closure_bytes: usize,
    /// Whether only the holder's address is at that offset.
    pub by_address: bool,
    /// The size of the holder.
    pub object_bytes: usize,
    /// Where the value is in the holder.
    pub offset: usize,
    /// Whether only its address is there.
    pub is_reference: bool,
    /// The size of the value.
    pub bytes: usize,
}

/// How a candidate runs a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    /// It runs elements in SIMD lanes, and needs all that `lanes` does.
    Lanes,
    /// It runs the loops within an element in vectors.
    Vectors,
    /// It runs them one iteration at a time.
    Scalar,
}

/// A body that the library may time against others. It takes any range, but never a dat that the kernel changes in
/// arguments whose `same_dat_as` differ.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lop2_candidate {
    /// Never NULL.
    pub body: lop2_body,
    /// How it runs.
    pub kind: BodyKind,
}
