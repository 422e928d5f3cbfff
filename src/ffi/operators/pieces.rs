//! The pieces of an operator.

use std::ffi::{c_int, c_void};

use super::blocks::{offsets_of, table_of};
use super::callbacks::{self, row_writer, value_function};
use super::handles::{self, Operators};
use super::regions::{long_array, point_of};
use super::types::{
    LOP2_MIRROR, LOP2_NO_COLUMN, LOP2_NO_FOLD, LOP2_REFLECT, LOP2_WRAP, lop2_fold, lop2_operator, lop2_region,
    lop2_row, lop2_row_function, lop2_value_function,
};
use crate::abi::types::idx_g_t;
use crate::abi::{Library, array, at_least, boundary, with_library};
use crate::base::{Result, bail, ensure};
use crate::grid::Fold;
use crate::operator::{Affine, Formula, Operator, Selection};
use crate::store::consistency;

/// Adds a piece. Ranks have different rows, so they agree on whether any is wrong.
fn add<T>(
    call: &str,
    op: lop2_operator,
    region: lop2_region,
    body: impl FnOnce(&mut Operator, &Selection) -> Result<T>,
) -> T {
    with_library(call, |Library { extensions, runtime, .. }| {
        let operator = extensions.get::<Operators>().get_mut(op)?.edit();
        let added = handles::region(region).and_then(|region| body(operator, &region));
        let added = added.map_err(|error| operator.blame(error));
        let failures = consistency::sum(&mut runtime.store, call, None, added.is_err().into())?;
        if failures > 0 { runtime.store.comm().agree(added) } else { added }
    })
}

/// The same for a piece that reads an input, and returns its number.
fn add_reading(
    call: &str,
    (op, input, region): (lop2_operator, c_int, lop2_region),
    body: impl FnOnce(&mut Operator, usize, &Selection) -> Result<usize>,
) -> c_int {
    add(call, op, region, |operator, region| {
        let input = at_least(0, input, "the input's number")?;
        operator.input(input)?;
        body(operator, input, region).map(|piece| piece as c_int)
    })
}

fn add_folded(call: &str, given: (lop2_operator, c_int, lop2_region), fold: Fold) -> c_int {
    add_reading(call, given, |operator, input, region| operator.add_formula(input, region, Formula::folding(fold)))
}

/// # Safety
/// `map` is NULL, or a table of this size.
unsafe fn affine(operator: &Operator, input: usize, size: (c_int, c_int), map: *const c_int) -> Result<Affine> {
    let from = operator.y().space.axes();
    let to = operator.input(input)?.space.axes();
    ensure!(size.0 as usize == to, "the map has {} rows, but needs one for each of {to} axes", size.0);
    // SAFETY: the caller vouches for the table.
    Ok(Affine::new(unsafe { table_of(map, size, from + 1, "the map") }?))
}

/// y(p) = 0.
///
/// All `lop2_add_` calls are collective. Where pieces overlap, they add up. Most read one of the operator's inputs, x,
/// and return the piece's number, for the `lop2_piece_` calls.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_add_zero(op: lop2_operator, region: lop2_region) {
    add("lop2_add_zero", op, region, Operator::add_zero);
}

/// y(p) = x(p).
#[unsafe(no_mangle)]
pub extern "C" fn lop2_add_copy(op: lop2_operator, input: c_int, region: lop2_region) -> c_int {
    add_folded("lop2_add_copy", (op, input, region), Fold::None)
}

/// y(p) = x(p), with LOP2_WRAP on every axis.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_add_periodic(op: lop2_operator, input: c_int, region: lop2_region) -> c_int {
    add_folded("lop2_add_periodic", (op, input, region), Fold::Wrap)
}

/// y(p) = x(p), with LOP2_MIRROR on every axis.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_add_symmetric(op: lop2_operator, input: c_int, region: lop2_region) -> c_int {
    add_folded("lop2_add_symmetric", (op, input, region), Fold::Mirror)
}

/// y(p) = x(q). `map` has a row for each coordinate of q: a factor for each coordinate of p, and then a shift.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_mapped(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    rows: c_int,
    columns: c_int,
    map: *const c_int,
) -> c_int {
    add_reading("lop2_add_mapped", (op, input, region), |operator, input, region| {
        // SAFETY: the program passes such a table.
        let map = unsafe { affine(operator, input, (rows, columns), map) }?;
        operator.add_formula(input, region, Formula::mapping(map))
    })
}

/// y(p) = the sum of weights[k] x(p + offsets[k]), for `count` offsets of `ndim` coordinates each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_weights(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    count: c_int,
    ndim: c_int,
    offsets: *const c_int,
    nweights: c_int,
    weights: *const f64,
) -> c_int {
    add_reading("lop2_add_weights", (op, input, region), |operator, input, region| {
        ensure!(nweights == count, "there are {count} offsets, but {nweights} weights");
        // SAFETY: the program passes a table and an array of these sizes.
        let (offsets, weights) = unsafe {
            let offsets = offsets_of(offsets, (count, ndim), operator.input(input)?.space.axes())?;
            (offsets, array(weights, count as usize, 1, "the array of weights")?)
        };
        operator.add_formula(input, region, Formula::weighing(&offsets, weights)?)
    })
}

/// y(element k of the region) = x(elements[k]), for each of its `count` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_copy_from(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    count: idx_g_t,
    elements: *const idx_g_t,
) -> c_int {
    add_reading("lop2_add_copy_from", (op, input, region), |operator, input, region| {
        // SAFETY: the program passes that many numbers.
        let elements = unsafe { long_array(elements, count, "the list") }?;
        operator.add_matrix(input, region, elements.len(), |row| [(elements[row], 1.0)])
    })
}

/// The rows that `write` gives. It is called before this returns, for the points that this rank owns or has listed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_rows(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    write: lop2_row_function,
    context: *mut c_void,
) -> c_int {
    add_reading("lop2_add_rows", (op, input, region), |operator, input, region| {
        // SAFETY: the program passes a function that takes this context.
        operator.add_rows(input, region, unsafe { row_writer(write, context) }?)
    })
}

/// Row k of the region has the `columns` and `weights` from starts[k] up to starts[k + 1], counted from starts[0]. A
/// column is an element's declared number. All ranks pass every row of a box, and each passes those of its own list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_csr(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    rows: idx_g_t,
    starts: *const idx_g_t,
    entries: idx_g_t,
    columns: *const idx_g_t,
    weights: *const f64,
) -> c_int {
    add_reading("lop2_add_csr", (op, input, region), |operator, input, region| {
        ensure!(rows >= 0, "the matrix has {rows} rows; its starts are one more than its rows");
        // SAFETY: the program passes arrays of these lengths.
        let (starts, columns, weights) = unsafe {
            (
                long_array(starts, if rows == 0 { 0 } else { rows.saturating_add(1) }, "the array of starts")?,
                long_array(columns, entries, "the array of columns")?,
                long_array(weights, entries, "the array of weights")?,
            )
        };
        if let Some(row) = starts.windows(2).position(|pair| pair[1] < pair[0]) {
            bail!("the matrix's starts go down, from {} to {}", starts[row], starts[row + 1]);
        }
        let start = |row: usize| starts[row].abs_diff(starts[0]) as usize;
        let needed = if rows == 0 { 0 } else { start(rows as usize) };
        ensure!(needed <= columns.len(), "the matrix's starts call for {needed} entries, but it has {entries}");
        let row = |row: usize| (start(row)..start(row + 1)).map(|entry| (columns[entry], weights[entry]));
        operator.add_matrix(input, region, rows as usize, row)
    })
}

/// The same for rows of `length` entries each, one row after another. The column LOP2_NO_COLUMN pads a shorter one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_ell(
    op: lop2_operator,
    input: c_int,
    region: lop2_region,
    length: c_int,
    entries: idx_g_t,
    columns: *const idx_g_t,
    weights: *const f64,
) -> c_int {
    add_reading("lop2_add_ell", (op, input, region), |operator, input, region| {
        let length = at_least(1, length, "the length of the rows")?;
        // SAFETY: the program passes arrays of this length.
        let (columns, weights) = unsafe {
            (
                long_array(columns, entries, "the array of columns")?,
                long_array(weights, entries, "the array of weights")?,
            )
        };
        ensure!(columns.len().is_multiple_of(length), "the matrix's {entries} entries do not make rows of {length}");
        let row = |row: usize| {
            let entries = (row * length..(row + 1) * length).map(|entry| (columns[entry], weights[entry]));
            entries.filter(|&(column, _)| column != i64::from(LOP2_NO_COLUMN))
        };
        operator.add_matrix(input, region, columns.len() / length, row)
    })
}

/// y(p) = what `write` gives at time 0. It is called before this returns, for the points that this rank owns or has
/// listed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_values(
    op: lop2_operator,
    region: lop2_region,
    write: lop2_value_function,
    context: *mut c_void,
) -> c_int {
    add("lop2_add_values", op, region, |operator, region| {
        // SAFETY: the program passes a function that takes this context.
        operator.add_values(region, &*unsafe { value_function(write, context) }?).map(|piece| piece as c_int)
    })
}

/// The same, but `write` is called in every application, with its time. `context` must last as long as the operator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_values_in_time(
    op: lop2_operator,
    region: lop2_region,
    write: lop2_value_function,
    context: *mut c_void,
) -> c_int {
    add("lop2_add_values_in_time", op, region, |operator, region| {
        // SAFETY: the program passes a function that takes this context, and keeps both.
        operator.add_values_in_time(region, unsafe { value_function(write, context) }?).map(|piece| piece as c_int)
    })
}

/// Says that each point p and its image under `map`, which is as for `lop2_add_mapped`, lie at one place. Every point of
/// a place gets the mean of them all, so three panels that meet at a corner need only their edges named.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_average(
    op: lop2_operator,
    region: lop2_region,
    rows: c_int,
    columns: c_int,
    map: *const c_int,
) {
    add("lop2_add_average", op, region, |operator, region| {
        // SAFETY: the program passes such a table.
        operator.add_average(region, &unsafe { affine(operator, 0, (rows, columns), map) }?)
    });
}

/// The same, where element k of the region lies at the place of partners[k].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_add_average_with(
    op: lop2_operator,
    region: lop2_region,
    count: idx_g_t,
    partners: *const idx_g_t,
) {
    add("lop2_add_average_with", op, region, |operator, region| {
        // SAFETY: the program passes that many numbers.
        operator.add_average_with(region, unsafe { long_array(partners, count, "the list of partners") }?)
    });
}

fn adjust(call: &str, op: lop2_operator, piece: c_int, body: impl FnOnce(&mut Operator, usize) -> Result<()>) {
    with_library(call, |library| {
        let operator = library.extensions.get::<Operators>().get_mut(op)?.edit();
        let adjusted = at_least(0, piece, "the piece's number").and_then(|piece| body(operator, piece));
        adjusted.map_err(|error| operator.blame(error))
    });
}

/// Multiplies a piece by a factor. Like the other `lop2_piece_` calls, it must be made on all ranks.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_piece_scale(op: lop2_operator, piece: c_int, factor: f64) {
    adjust("lop2_piece_scale", op, piece, |operator, piece| operator.scale(piece, factor));
}

/// Multiplies each of a piece's rows by a matrix of `count` values, which turns or selects components. It has a row for
/// each component of y, and in that a value for each of x.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_piece_mix(op: lop2_operator, piece: c_int, count: c_int, matrix: *const f64) {
    adjust("lop2_piece_mix", op, piece, |operator, piece| {
        // SAFETY: the program passes that many values.
        operator.mix(piece, unsafe { array(matrix, at_least(0, count, "the matrix's size")?, 1, "the matrix") }?)
    });
}

/// Says how a copy, a periodic, symmetric or mapped piece, or weights fold one axis, from 0, of the points that they read.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_piece_fold(op: lop2_operator, piece: c_int, axis: c_int, how: lop2_fold) {
    adjust("lop2_piece_fold", op, piece, |operator, piece| {
        let fold = match how {
            LOP2_NO_FOLD => Fold::None,
            LOP2_WRAP => Fold::Wrap,
            LOP2_MIRROR => Fold::Mirror,
            LOP2_REFLECT => Fold::Reflect,
            _ => bail!("{how} is not LOP2_NO_FOLD, LOP2_WRAP, LOP2_MIRROR or LOP2_REFLECT"),
        };
        operator.fold(piece, at_least(0, axis, "the axis")?, fold)
    });
}

/// Adds to a row `weight` times x at the point with these `ndim` coordinates, on whichever rank that is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_row_add(row: lop2_row, ndim: c_int, point: *const c_int, weight: f64) {
    boundary("lop2_row_add", || {
        // SAFETY: the program passes that many coordinates.
        callbacks::write(row, |row| row.add(&unsafe { point_of(ndim, point, row.axes()) }?, weight))
    });
}

/// The same for an element of any set, by its declared number.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_row_add_element(row: lop2_row, element: idx_g_t, weight: f64) {
    boundary("lop2_row_add_element", || callbacks::write(row, |row| row.add_element(element, weight)));
}

/// The sum of the row's terms that follow is multiplied by this matrix, rather than by that of `lop2_piece_mix`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_row_mix(row: lop2_row, count: c_int, matrix: *const f64) {
    boundary("lop2_row_mix", || {
        callbacks::write(row, |row| {
            // SAFETY: the program passes that many values.
            row.mix(unsafe { array(matrix, at_least(0, count, "the matrix's size")?, 1, "the matrix") }?)
        })
    });
}
