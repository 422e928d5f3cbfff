//! The types of the C interface.

use std::ffi::{c_int, c_void};

use crate::abi::types::idx_g_t;

/// The most axes that a region may have: three of space, and one that numbers the panels of a grid.
pub const LOP2_MAX_AXES: usize = 4;

/// Pads a row of `lop2_add_ell`.
pub const LOP2_NO_COLUMN: c_int = -1;

/// Some points, or a list of elements.
pub struct lop2_region_core;
/// A region never changes. It lasts until `lop2_region_free`, and needs no `op_init`.
pub type lop2_region = *mut lop2_region_core;

/// Data points, and the ghosts round them.
pub struct lop2_block_core;
/// A block lasts until `op_exit`.
pub type lop2_block = *mut lop2_block_core;

/// y = A x + b, on some elements of a set.
pub struct lop2_operator_core;
/// An operator lasts until `lop2_operator_free` or `op_exit`.
pub type lop2_operator = *mut lop2_operator_core;

/// The row that a callback is writing.
pub struct lop2_row_core;
/// A row lasts until its callback returns.
pub type lop2_row = *mut lop2_row_core;

/// The coordinates from `start` up to, but without, `stop`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lop2_range {
    /// The first.
    pub start: c_int,
    /// All are less than this.
    pub stop: c_int,
    /// The distance between two, at least 1.
    pub step: c_int,
}

/// The point that a callback is asked about.
#[repr(C)]
pub struct lop2_point {
    /// Its declared number. Like every element's number here, it counts from the base that maps use.
    pub element: idx_g_t,
    /// How many coordinates it has. A set that is not a block's has one axis, on which an element lies at its number.
    pub ndim: c_int,
    /// Its coordinates.
    pub at: [c_int; LOP2_MAX_AXES],
}

/// How a coordinate outside the data region is brought into it.
pub type lop2_fold = c_int;
/// It is left alone.
pub const LOP2_NO_FOLD: lop2_fold = 0;
/// Periodic: among n points from 0, -1 becomes n - 1.
pub const LOP2_WRAP: lop2_fold = 1;
/// Symmetric about a face: -1 becomes 0.
pub const LOP2_MIRROR: lop2_fold = 2;
/// Symmetric about the outermost point: -1 becomes 1.
pub const LOP2_REFLECT: lop2_fold = 3;

/// Writes the row of `point`, with the `lop2_row_` calls.
pub type lop2_row_function =
    Option<unsafe extern "C" fn(point: *const lop2_point, row: lop2_row, context: *mut c_void)>;

/// Writes the components of y at `point`, which start as zeros.
pub type lop2_value_function =
    Option<unsafe extern "C" fn(point: *const lop2_point, time: f64, y: *mut f64, context: *mut c_void)>;

/// What one application of an operator costs one rank.
#[repr(C)]
pub struct lop2_costs {
    /// The elements that it writes.
    pub rows: idx_g_t,
    /// Those of them that have no stored indices.
    pub matrix_free_rows: idx_g_t,
    /// The ghosts that it skips, as no stencil reads them.
    pub pruned_rows: idx_g_t,
    /// The terms of the rows that it writes.
    pub terms: idx_g_t,
    /// The size of the indices and weights that it reads.
    pub stored_bytes: idx_g_t,
    /// The messages that it sends, one to each neighbour.
    pub messages: idx_g_t,
    /// The floats or doubles in them.
    pub values_sent: idx_g_t,
}
