//! Nests with one term or none, as most boundaries are. Their whole state fits in registers.
//!
//! Everything unsafe here asks that the loops and the cursors be this thread's part of a nest of the job's plan.

use super::super::part::TableId;
use super::job::{Cursor, Loops};
use super::tiles::in_pieces;
use super::{Job, Real};
use crate::sys::with_wide_vectors;

/// The system copies rows of this many values faster, as it need not first load what it overwrites.
const COPIED_FROM: usize = 256;

/// y = 0.
pub unsafe fn clear<T: Real>(job: &Job<'_, T>, loops: &Loops, y: &Cursor) {
    // SAFETY: the caller vouches for the nest.
    unsafe { with_length::<T, false>(job, loops, y, (TableId::Y, y)) }
}

/// y = weight x.
pub unsafe fn scale<T: Real>(job: &Job<'_, T>, loops: &Loops, y: &Cursor, x: (TableId, &Cursor)) {
    // SAFETY: the caller vouches for the nest.
    unsafe { with_length::<T, true>(job, loops, y, x) }
}

unsafe fn with_length<T: Real, const READS: bool>(
    job: &Job<'_, T>,
    loops: &Loops,
    y: &Cursor,
    (table, x): (TableId, &Cursor),
) {
    let tables = [TableId::Y, table].map(|table| job.tables[table.index()]);
    let weight = x.weight;
    let values = 0..loops.values;
    // SAFETY: each row has that many values.
    unsafe {
        match loops.values {
            1 => short_rows::<T, READS, 1>(tables, loops, [y, x]),
            2 => short_rows::<T, READS, 2>(tables, loops, [y, x]),
            3 => short_rows::<T, READS, 3>(tables, loops, [y, x]),
            4 => short_rows::<T, READS, 4>(tables, loops, [y, x]),
            length if READS && weight == 1.0 && length >= COPIED_FROM => {
                each_row(tables, loops, [y, x], move |y, x| y.copy_from(x, length));
            }
            _ => each_row(
                tables,
                loops,
                [y, x],
                #[inline(always)]
                move |y, x| {
                    in_pieces!(values, [16, 4, 1], |N, first| write::<T, READS, N>(y.add(first), x.add(first), weight));
                },
            ),
        }
    }
}

#[inline(always)]
unsafe fn short_rows<T: Real, const READS: bool, const VALUES: usize>(
    tables: [*mut T; 2],
    loops: &Loops,
    cursors: [&Cursor; 2],
) {
    let weight = cursors[1].weight;
    // SAFETY: the caller vouches for the rows' length.
    each_row(
        tables,
        loops,
        cursors,
        #[inline(always)]
        move |y, x| unsafe { write::<T, READS, VALUES>(y, x, weight) },
    );
}

#[inline(always)]
unsafe fn write<T: Real, const READS: bool, const VALUES: usize>(y: *mut T, x: *mut T, weight: f64) {
    let mut row = [T::rounded(0.0); VALUES];
    // SAFETY: the caller vouches for both rows.
    unsafe {
        if READS {
            for (value, target) in row.iter_mut().enumerate() {
                *target = T::rounded(weight * x.add(value).read().into());
            }
        }
        y.cast::<[T; VALUES]>().write(row);
    }
}

#[inline(always)]
fn each_row<T>(tables: [*mut T; 2], loops: &Loops, [y, x]: [&Cursor; 2], row: impl Fn(*mut T, *mut T)) {
    let counts = loops.counts;
    let y = *y;
    let x = *x;
    with_wide_vectors(
        #[inline(always)]
        move || {
            let step = |(to, from): (*mut T, *mut T), level: usize| {
                (to.wrapping_offset(y.steps[level]), from.wrapping_offset(x.steps[level]))
            };
            let mut volume = (tables[0].wrapping_offset(y.start), tables[1].wrapping_offset(x.start));
            for _ in 0..counts[3] {
                let mut sheet = volume;
                for _ in 0..counts[2] {
                    let mut line = sheet;
                    for _ in 0..counts[1] {
                        let mut point = line;
                        for _ in 0..counts[0] {
                            row(point.0, point.1);
                            point = step(point, 0);
                        }
                        line = step(line, 1);
                    }
                    sheet = step(sheet, 2);
                }
                volume = step(volume, 3);
            }
        },
    );
}
