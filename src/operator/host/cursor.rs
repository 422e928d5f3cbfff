//! A nest's loops and walks, as one thread follows them.

use std::ops::Range;

use super::super::part::{LEVELS, Walk};
use crate::mesh::layout;

/// A walk through a table, in values.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub start: isize,
    pub steps: [isize; LEVELS],
    pub weight: f64,
    /// The start of the line that is being computed.
    pub line: isize,
}

/// One thread's part of a nest.
#[derive(Clone, Copy)]
pub struct Loops {
    pub counts: [usize; LEVELS],
    /// The values in a row, which are those of the innermost loop too if that is contiguous in every table.
    pub values: usize,
}

pub fn cursor(walk: &Walk, ranges: &[Range<usize>; LEVELS], width: usize, weight: f64) -> Cursor {
    // Multiplication wraps, so it serves steps that go backwards too.
    let in_values = |rows: i32| layout::row_start(rows as usize, width) as isize;
    let steps = walk.steps.map(in_values);
    let start =
        steps.iter().zip(ranges).fold(in_values(walk.start), |at, (step, range)| at + step * range.start as isize);
    Cursor { start, steps, weight, line: start }
}
