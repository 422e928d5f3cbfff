//! The sums themselves.
//!
//! Everything unsafe here asks the same: the groups and the lanes are those of a part of the job's plan, the rows and the
//! components exist, and no other thread has those rows.

use std::ops::Range;

use super::super::part::{Group, TableId};
use super::{Job, Real};
use crate::mesh::layout;

/// Some rows of a part, each in a lane.
pub trait Lanes: Copy {
    /// The slots that come before a mixed group's terms.
    const MATRIX_SLOTS: usize;

    /// Where a lane's term finds its first component, in a table of this `width`, and its weight.
    unsafe fn term(self, slot: usize, lane: usize, width: usize) -> (isize, f64);
    /// Where a lane's first component is in y.
    unsafe fn target(self, lane: usize, width: usize) -> isize;
    /// Where the first lane's matrix starts, for the mixed group at `slot`.
    fn matrix(self, group: &Group, slot: usize) -> usize;
    /// The rows that follow these many.
    fn after(self, lanes: usize) -> Self;
}

/// A way to go through rows and components.
pub trait Tile {
    unsafe fn rows<T: Real>(job: &Job<'_, T>, groups: &[Group], lanes: impl Lanes, count: usize, values: Range<usize>);
}

/// The loops round a tile.
pub trait Sweep {
    unsafe fn with<K: Tile>(self);
}

/// Runs a sweep with the best tile for rows of so many values.
pub unsafe fn run(sweep: impl Sweep, groups: &[Group], values: usize) {
    // SAFETY: each tile gets rows of its length.
    unsafe {
        match (groups.iter().any(Group::is_mixed), values) {
            (false, 1) => sweep.with::<Narrow<8, 1>>(),
            (false, 2) => sweep.with::<Narrow<4, 2>>(),
            (false, 3) => sweep.with::<Narrow<4, 3>>(),
            (false, 4) => sweep.with::<Narrow<8, 4>>(),
            (false, 5) => sweep.with::<Narrow<4, 5>>(),
            (false, _) => sweep.with::<Wide>(),
            (true, _) => sweep.with::<Mixed>(),
        }
    }
}

/// Several whole rows at once.
struct Narrow<const ROWS: usize, const VALUES: usize>;

impl<const ROWS: usize, const VALUES: usize> Tile for Narrow<ROWS, VALUES> {
    #[inline(always)]
    unsafe fn rows<T: Real>(job: &Job<'_, T>, groups: &[Group], lanes: impl Lanes, count: usize, values: Range<usize>) {
        // SAFETY: the tiles cover those rows.
        unsafe {
            for tile in 0..count / ROWS {
                add_up::<ROWS, VALUES, false, _, _>(job, groups, lanes.after(tile * ROWS), values.start, VALUES);
            }
            for row in count / ROWS * ROWS..count {
                add_up::<1, VALUES, false, _, _>(job, groups, lanes.after(row), values.start, VALUES);
            }
        }
    }
}

/// Calls `$tile` with the constant length and the start of each piece of a range, in which the longest come first.
macro_rules! in_pieces {
    ($values:expr, [$($length:literal),*], |$name:ident, $first:ident| $tile:expr) => {{
        let mut $first = $values.start;
        $(while $values.end - $first >= $length {
            const $name: usize = $length;
            $tile;
            $first += $length;
        })*
    }};
}
pub(super) use in_pieces;

/// A long row, a few vectors at a time.
struct Wide;

impl Tile for Wide {
    #[inline(always)]
    unsafe fn rows<T: Real>(job: &Job<'_, T>, groups: &[Group], lanes: impl Lanes, count: usize, values: Range<usize>) {
        let width = job.width(TableId::Y);
        for row in 0..count {
            // SAFETY: the pieces cover those values.
            unsafe {
                in_pieces!(values, [16, 4, 2, 1], |N, first| {
                    add_up::<1, N, false, _, _>(job, groups, lanes.after(row), first, width)
                });
            }
        }
    }
}

/// A row that has matrices.
struct Mixed;

impl Tile for Mixed {
    #[inline(always)]
    unsafe fn rows<T: Real>(job: &Job<'_, T>, groups: &[Group], lanes: impl Lanes, count: usize, values: Range<usize>) {
        let width = job.width(TableId::Y);
        for row in 0..count {
            // SAFETY: the pieces cover those values.
            unsafe {
                in_pieces!(values, [4, 3, 2, 1], |N, first| {
                    add_up::<1, N, true, _, _>(job, groups, lanes.after(row), first, width)
                });
            }
        }
    }
}

/// Computes `VALUES` components from `first` on, of `ROWS` rows of a y of this `width`. With `MIXES` that is one row.
#[inline(always)]
unsafe fn add_up<const ROWS: usize, const VALUES: usize, const MIXES: bool, T: Real, L: Lanes>(
    job: &Job<'_, T>,
    groups: &[Group],
    lanes: L,
    first: usize,
    width: usize,
) {
    // Adding to -0 changes no bit, so a copy is exact.
    let mut sums = [[if groups.is_empty() { 0.0 } else { -0.0 }; VALUES]; ROWS];
    let mut slot = 0;
    // SAFETY: a plan's groups name its tables and its slots, and its terms lie within those tables.
    unsafe {
        for group in groups {
            let table = *job.tables.get_unchecked(group.table.index());
            if MIXES && group.is_mixed() {
                let width = job.width(group.table);
                let matrix = &job.plan.matrices[lanes.matrix(group, slot) + layout::row_start(first, width)..];
                slot += L::MATRIX_SLOTS;
                for component in 0..width {
                    let mut read = -0.0;
                    for slot in slot..slot + group.terms as usize {
                        let (start, weight) = lanes.term(slot, 0, width);
                        read += weight * table.offset(start).add(component).read().into();
                    }
                    for (value, sum) in sums[0].iter_mut().enumerate() {
                        *sum += matrix[layout::row_start(value, width) + component] * read;
                    }
                }
            } else {
                for slot in slot..slot + group.terms as usize {
                    for (lane, sums) in sums.iter_mut().enumerate() {
                        let (start, weight) = lanes.term(slot, lane, width);
                        let read = table.offset(start).add(first);
                        for (value, sum) in sums.iter_mut().enumerate() {
                            *sum += weight * read.add(value).read().into();
                        }
                    }
                }
            }
            slot += group.terms as usize;
        }
        let y = *job.tables.get_unchecked(TableId::Y.index());
        let rows: [*mut T; ROWS] = std::array::from_fn(|lane| y.offset(lanes.target(lane, width)).add(first));
        for (row, sums) in rows.iter().zip(&sums) {
            for (value, &sum) in sums.iter().enumerate() {
                row.add(value).write(T::rounded(sum));
            }
        }
    }
}
