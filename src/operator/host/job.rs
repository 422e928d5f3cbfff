//! What the CPU's kernels work on.

use std::ops::Range;

use crate::mesh::layout;
use crate::operator::part::{LEVELS, TableId, Walk};
use crate::operator::plan::{Phase, Plan};
use crate::sys::HostBuffer;

/// The type of a dat's values.
pub trait Real: bytemuck::Pod + Into<f64> {
    fn rounded(sum: f64) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn rounded(sum: f64) -> Self {
        sum
    }
}

impl Real for f32 {
    #[inline(always)]
    fn rounded(sum: f64) -> Self {
        sum as f32
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub thread: usize,
    pub threads: usize,
}

impl Share {
    pub(super) const ALL: Self = Self { thread: 0, threads: 1 };

    pub(super) fn of(self, count: usize) -> Range<usize> {
        if self.threads == 1 {
            0..count
        } else {
            count * self.thread / self.threads..count * (self.thread + 1) / self.threads
        }
    }
}

/// A phase of a plan, with the memory that it works on.
pub struct Job<'a, T> {
    pub(super) plan: &'a Plan,
    pub(super) phase: Phase,
    /// By [`TableId`], with the phase's target in the place of y.
    pub(super) tables: Vec<*mut T>,
}

// SAFETY: the pointers are followed only in `run`, whose callers keep threads' rows apart.
unsafe impl<T> Sync for Job<'_, T> {}

impl<'a, T: Real> Job<'a, T> {
    /// `tables` are by [`TableId`], and must be large enough.
    pub fn new(plan: &'a Plan, phase: Phase, tables: impl Iterator<Item = &'a HostBuffer>) -> Self {
        let checked = tables.zip(&plan.tables).map(|(table, &(rows, dim))| {
            assert!(table.values::<T>().len() >= layout::extent(rows, dim), "an operator overruns a table");
            table.as_ptr().cast()
        });
        let mut tables: Vec<*mut T> = checked.collect();
        assert_eq!(tables.len(), plan.tables.len());
        tables[TableId::Y.index()] = tables[phase.target().index()];
        Self { plan, phase, tables }
    }

    #[inline(always)]
    pub(super) fn width(&self, table: TableId) -> usize {
        self.plan.tables[table.index()].1
    }
}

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
