//! How the library calls a body: the code that runs a kernel on a range of elements, on the CPU.

use std::ffi::{c_int, c_void};

/// A `char *` to C. As a number, it lets safe code compute bindings and hand them to threads.
/// cbindgen:ignore
pub type DataAddress = usize;
/// A `const int *` to C.
/// cbindgen:ignore
pub type MapAddress = usize;

/// Where one argument's values are while a body runs. Bodies read it through `lop2/layout.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Binding {
    /// Row 0 of a dat, or this thread's copy of a global or an info. NULL for an inactive argument. For an index, NULL or
    /// an `int` for each row: the number to give the kernel in its place.
    pub data: DataAddress,
    /// Element 0's map entry, in the argument's (first) slot. NULL if the argument is direct or inactive. A
    /// reproducible loop gives `OP_INC` arguments maps of their own, and may give reproducible lanes one for a direct index.
    /// A call's own body may get one for any dat or index.
    pub map: MapAddress,
    /// The distance between two elements' map entries.
    pub map_dim: c_int,
    /// The distance between two rows. 0 for a global, an info or an inactive argument; but a reproducible loop gives
    /// a reproducible body, or a call's own, a row of each reduction for each element.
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
    Option<unsafe extern "C" fn(closure: *const c_void, args: *const Binding, begin: c_int, end: c_int)>;
