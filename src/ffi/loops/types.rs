//! What `op_par_loop` and the code from `lop2 translate` hand to the library.

use std::ffi::{c_char, c_int, c_ulonglong, c_void};

use super::device_facts::lop2_device_facts;
use super::tables::lop2_pointer;

/// The version of the structures below. Translated code passes the one that it was written for.
pub const LOP2_LOOP_ABI: c_int = 3;

/// Loops run on one CPU thread.
pub const LOP2_TARGET_SEQ: c_int = 0;
/// Loops run on CPU threads.
pub const LOP2_TARGET_OPENMP: c_int = 1;
/// Loops run on an NVIDIA GPU.
pub const LOP2_TARGET_CUDA: c_int = 2;
/// Loops run on an AMD GPU.
pub const LOP2_TARGET_HIP: c_int = 3;

/// A field of `lop2_arg_spec` that is known only when the loop runs. It matches anything.
pub const LOP2_UNKNOWN: c_int = -1;

/// Where one argument's values are while a body runs. Bodies read it through `lop2/layout.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_binding {
    /// Row 0 of a dat, or this thread's copy of a global or an info. NULL for an inactive argument. For an index, NULL or
    /// an `int` for each row: the number to give the kernel in its place.
    pub data: *mut c_char,
    /// Element 0's map entry, in the argument's (first) slot. NULL if the argument is direct or inactive. A
    /// reproducible loop gives `OP_INC` arguments maps of their own, and may give steady lanes one for a direct index.
    /// A call's own body may get one for any dat or index.
    pub map: *const c_int,
    /// The distance between two elements' map entries.
    pub map_dim: c_int,
    /// The distance between two rows. 0 for a global, an info or an inactive argument; but a reproducible loop gives
    /// a steady body, or a call's own, a row of each reduction for each element.
    pub row_bytes: c_int,
    /// The values in a row.
    pub dim: c_int,
    /// The slots of a vector argument, else 0.
    pub slots: c_int,
    /// `OP_ARG_DAT`, `OP_ARG_GBL`, `OP_ARG_IDX` or `OP_ARG_INFO`.
    pub kind: c_int,
}

/// Runs a kernel on the elements `begin..end`, with one binding for each of the call's arguments.
///
/// Reductions continue from the values that their bindings hold. Threads run bodies at the same time, on ranges whose
/// writes never meet.
pub type lop2_body =
    Option<unsafe extern "C" fn(closure: *const c_void, args: *const lop2_binding, begin: c_int, end: c_int)>;

/// It changes none of the values.
pub const LOP2_KEEPS: c_int = 0;
/// It adds terms that do not depend on them.
pub const LOP2_ADDS: c_int = 1;
/// It takes their minimum with something else.
pub const LOP2_LOWERS: c_int = 2;
/// It takes their maximum with something else.
pub const LOP2_RAISES: c_int = 3;
/// It only ever stores one number.
pub const LOP2_FLAGS: c_int = 4;
/// It stores values that do not depend on them.
pub const LOP2_ASSIGNS: c_int = 5;
/// It stores some other function of them, or mixes the ways above.
pub const LOP2_UPDATES: c_int = 6;
/// It may do anything, in code that the translator cannot follow.
pub const LOP2_UNSEEN: c_int = 7;

/// What a kernel may do with one parameter, on any of its paths. It holds for any call, whatever that declares.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_usage {
    /// From `LOP2_KEEPS` to `LOP2_UNSEEN`.
    pub change: c_int,
    /// 0 if it needs the values for no more than that change. 1 if it reads some that it never changes. 2 if other
    /// results depend on those that it changes.
    pub reading: c_int,
    /// 1 if each load of a value that it changes follows a store that may have covered it.
    pub assigns_first: c_int,
    /// For `LOP2_UPDATES`: `LOP2_ADDS`, `LOP2_LOWERS` or `LOP2_RAISES` if trials could not tell it from that. Or 0.
    pub resembles: c_int,
    /// A bit for each parameter that it sets along with a new minimum or maximum of this one.
    pub followers: c_ulonglong,
    /// For `LOP2_FLAGS`, what tells that number from others.
    pub flag: c_ulonglong,
}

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
    /// 1 if the bodies expect that the argument may be inactive.
    pub optional: c_int,
    /// The first argument with the same map and slot, which may be this one. Bodies may reuse its index.
    pub same_entry_as: c_int,
    /// The first argument with the same dat, which may be this one. Only `candidates` rely on it.
    pub same_dat_as: c_int,
    /// If `dim` is unknown, the one without which `lanes` runs scalar: for a global that is only read, the least. Or 0.
    pub lanes_dim: c_int,
    /// 1 if lanes do not copy its rows, but make or check all their loads and stores in the order of the elements.
    pub in_order: c_int,
    /// What the kernel does with it. The bodies do just that, whatever `access` says.
    pub usage: lop2_usage,
}

/// A variable of the program that a kernel reads. The library copies it to the GPU whenever it has changed.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_constant {
    /// Where the host keeps it, or NULL if each call brings its own.
    pub address: *const c_void,
    /// Its size.
    pub bytes: usize,
    /// Its alignment.
    pub align: usize,
    /// The length of `pointers`.
    pub npointers: c_int,
    /// The pointers in it. The GPU's copy has those of its own copies of what they lead to.
    pub pointers: *const lop2_pointer,
    /// If it has no address, its position among the kernel's captures.
    pub capture: usize,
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
    /// 1 if only the holder's address is at that offset.
    pub by_address: c_int,
    /// The size of the holder.
    pub object_bytes: usize,
    /// Where the value is in the holder.
    pub offset: usize,
    /// 1 if only its address is there.
    pub is_reference: c_int,
    /// The size of the value.
    pub bytes: usize,
}

/// The class of a lambda or a function object.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_object {
    /// Its size.
    pub bytes: usize,
    /// The address of what a lambda has captured by this name, if that has so many bytes. Otherwise NULL.
    pub find_capture:
        Option<unsafe extern "C" fn(closure: *const c_void, name: *const c_char, bytes: usize) -> *const c_void>,
}

/// It runs elements in SIMD lanes, and needs all that `lanes` does.
pub const LOP2_IN_LANES: c_int = 0;
/// It runs the loops within an element in vectors.
pub const LOP2_IN_VECTORS: c_int = 1;
/// It runs them one round at a time.
pub const LOP2_IN_SCALARS: c_int = 2;

/// A body that the library may time against others. It takes any range, but never a dat that the kernel changes in
/// arguments whose `same_dat_as` differ.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lop2_candidate {
    /// Never NULL.
    pub body: lop2_body,
    /// `LOP2_IN_LANES`, `LOP2_IN_VECTORS` or `LOP2_IN_SCALARS`.
    pub kind: c_int,
}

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
    /// Self-contained C++17 for the GPU, or NULL. It may call the C math functions, and defines `lop2_kernel`, and
    /// `lop2_arg0_t`, `lop2_arg1_t`, ... as the types of one value. If there are constants, it has
    /// `LOP2_CONSTANT lop2_constants_t lop2_constants;`, a struct with one field for each, in order, and reads
    /// field `n` as `LOP2_VARIABLE(n, field)`, which it defines unless the library has. It is
    /// C++17, unless it has the line `#define LOP2_CXX20`.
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
    pub steady: lop2_body,
    /// 1 if `steady` runs in lanes. It then needs what `lanes` does, whole batches, and every `lanes_dim` to hold.
    pub steady_in_lanes: c_int,
    /// The length of `relies_on`.
    pub nrelies_on: c_int,
    /// The pledges of other files, in whose functions the translator has found no state. If the program lacks one, it
    /// has other functions of those names, and the kernel runs on one thread.
    pub relies_on: *const c_ulonglong,
    /// The length of `captures`.
    pub ncaptures: c_int,
    /// What the last of `args` stand for. The library passes each as an `OP_READ` global, after the call's arguments.
    pub captures: *const lop2_capture,
    /// What else the kernel may do that could show the order of its elements: `LOP2_PRINTS` and the flags after it.
    pub signs: c_int,
}

/// A kernel may print.
pub const LOP2_PRINTS: c_int = 1;
/// It may throw.
pub const LOP2_THROWS: c_int = 2;
/// It may ask which of two arguments has the lower address.
pub const LOP2_COMPARES_ADDRESSES: c_int = 4;
/// It may use the handle of a dat or a map.
pub const LOP2_LOOKS: c_int = 8;

/// What a translated source file does with the library's arrays.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_looks {
    /// 0 if it never reaches a dat's values. 1 if it does, but keeps no pointer from one call of the library to the
    /// next. 2 if it may keep or replace one. 3 if it takes one from an `op_arg`, but runs no loop by hand.
    pub dats: c_int,
    /// The same for maps, halo lists and plans.
    pub maps: c_int,
    /// 1 if it may change a map's entries.
    pub writes_maps: c_int,
    /// The first file and line that look, or NULL.
    pub place: *const c_char,
    /// 1 if each look starts at a handle's `data` or `map`, and it sets no signal handler.
    pub guardable: c_int,
}

/// The kernel takes an array of pointers.
pub const LOP2_TAKES_VECTOR: c_int = 1;
/// Its type says that it only reads the values.
pub const LOP2_TAKES_CONST: c_int = 2;
/// Its type lets it write them.
pub const LOP2_TAKES_MUTABLE: c_int = 4;
/// Its statements show that it only adds to them.
pub const LOP2_TAKES_TO_ADD: c_int = 8;
/// Its statements show that it only assigns to them.
pub const LOP2_TAKES_TO_ASSIGN: c_int = 16;

/// One `op_par_loop` call, less its set and arguments.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_call {
    /// The kernel's address, or NULL for a lambda.
    pub kernel: *const c_void,
    /// The loop's name.
    pub name: *const c_char,
    /// The file of the call.
    pub file: *const c_char,
    /// The line of the call.
    pub line: c_int,
    /// Runs the kernel with any arguments.
    pub body: lop2_body,
    /// The first parameter of `body`: the address of the function pointer or of the lambda. Translated bodies get the
    /// address of this call instead.
    pub closure: *const c_void,
    /// For each argument, the size of one value as the kernel takes it, or 0 for `void`.
    pub value_bytes: *const c_int,
    /// For each argument, those of the `LOP2_TAKES_*` bits that are known to hold.
    pub takes: *const c_int,
    /// For a lambda, the `lop2::this_unit` of its source file.
    pub unit: *const c_void,
    /// For a lambda or a function object, its class. Otherwise NULL.
    pub object: *const lop2_object,
}

/// How to reduce one value of the program's own type. An operation that the type lacks is NULL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_type_ops {
    /// Writes the value that sums start from.
    pub zero: Option<unsafe extern "C" fn(value: *mut c_void)>,
    /// Adds `term` to `sum`.
    pub add: Option<unsafe extern "C" fn(sum: *mut c_void, term: *const c_void)>,
    /// Whether `a` is below `b`.
    pub less: Option<unsafe extern "C" fn(a: *const c_void, b: *const c_void) -> bool>,
}
