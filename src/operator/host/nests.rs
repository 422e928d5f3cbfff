//! Rows without indices.

use std::ops::Range;

use super::super::part::{Group, LEVELS, Nest, TableId};
use super::job::{Cursor, Loops, cursor};
use super::tiles::{Lanes, Sweep, Tile};
use super::{Job, Real, Share, copies, tiles};
use crate::mesh::layout;
use crate::sys::with_wide_vectors;

/// A loop that is shorter than this does not fill a tile.
const SHORT: usize = 8;
/// A loop that is this long gives each thread about as much.
const LONG: usize = 64;
/// So many rows, each in a page of its own, fit the first cache and its page table.
const STRETCH: usize = 40;

#[derive(Clone, Copy)]
struct InLine<'a> {
    /// That of y, and then that of each term.
    cursors: &'a [Cursor],
    first: isize,
}

impl InLine<'_> {
    #[inline(always)]
    unsafe fn follow(self, cursor: usize, lane: usize) -> (isize, f64) {
        // SAFETY: the caller vouches for the cursor.
        let Cursor { line, steps: [step, ..], weight, .. } = *unsafe { self.cursors.get_unchecked(cursor) };
        (line + self.first * step + lane as isize * step, weight)
    }
}

impl Lanes for InLine<'_> {
    const MATRIX_SLOTS: usize = 0;

    #[inline(always)]
    unsafe fn term(self, slot: usize, lane: usize, _: usize) -> (isize, f64) {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.follow(slot + 1, lane) }
    }

    #[inline(always)]
    unsafe fn target(self, lane: usize, _: usize) -> isize {
        // SAFETY: y has a cursor.
        unsafe { self.follow(0, lane) }.0
    }

    #[inline(always)]
    fn matrix(self, group: &Group, _: usize) -> usize {
        group.mix as usize
    }

    #[inline(always)]
    fn after(self, lanes: usize) -> Self {
        Self { first: self.first + lanes as isize, ..self }
    }
}

struct Lines<'a, T> {
    job: &'a Job<'a, T>,
    groups: &'a [Group],
    loops: Loops,
    cursors: &'a mut [Cursor],
}

impl<T: Real> Sweep for Lines<'_, T> {
    unsafe fn with<K: Tile>(self) {
        let Self { job, groups, loops: Loops { counts, values }, cursors } = self;
        with_wide_vectors(
            #[inline(always)]
            move || {
                for sheet in 0..counts[3] * counts[2] {
                    let turns = [sheet % counts[2], sheet / counts[2]].map(|turn| turn as isize);
                    for it in cursors.iter_mut() {
                        it.line = it.start + turns[0] * it.steps[2] + turns[1] * it.steps[3];
                    }
                    for _ in 0..counts[1] {
                        // SAFETY: the line is within the nest.
                        unsafe { K::rows(job, groups, InLine { cursors, first: 0 }, counts[0], 0..values) };
                        for it in cursors.iter_mut() {
                            it.line += it.steps[1];
                        }
                    }
                }
            },
        );
    }
}

/// # Safety
/// As for [`Job::run`], and the part is the plan's.
pub unsafe fn run<T: Real>(job: &Job<'_, T>, groups: &[Group], nest: &Nest, share: Share, cursors: &mut Vec<Cursor>) {
    let mut ranges = nest.counts.map(|count| 0..count as usize);
    let parted = (0..LEVELS).max_by_key(|&level| ranges[level].len().min(LONG)).unwrap_or(0);
    ranges[parted] = share.of(ranges[parted].len());

    let mut loops = Loops { counts: ranges.each_ref().map(Range::len), values: job.width(TableId::Y) };
    let widths = groups.iter().flat_map(|group| std::iter::repeat_n(job.width(group.table), group.terms as usize));
    let terms = nest.walks[1..].iter().zip(widths).zip(&nest.weights);
    cursors.clear();
    cursors.push(cursor(&nest.walks[0], &ranges, loops.values, 0.0));
    cursors.extend(terms.map(|((walk, width), &weight)| cursor(walk, &ranges, width, weight)));

    let is_mixed = groups.iter().any(Group::is_mixed);
    if !is_mixed && nest.walks.iter().all(|walk| walk.steps[0] == 1) {
        loops.values = layout::extent(std::mem::replace(&mut loops.counts[0], 1), loops.values);
        loops.counts.rotate_left(1);
        for cursor in cursors.iter_mut() {
            cursor.steps.rotate_left(1);
        }
    }
    // A short inner loop gives way to a longer one, which then runs in stretches so that its rows stay cached.
    let is_short = loops.counts[0] < SHORT && (cursors.len() > 2 || loops.values == 1);
    let inner = loops.counts.iter().position(|&count| count >= SHORT).filter(|_| is_short).unwrap_or(0);
    loops.counts[..=inner].rotate_right(1);
    for cursor in cursors.iter_mut() {
        cursor.steps[..=inner].rotate_right(1);
    }
    let mut left = loops.counts[0];
    while left > 0 {
        loops.counts[0] = if inner > 0 && left >= 2 * STRETCH { STRETCH } else { left };
        // SAFETY: the cursors and the loops are some of the share's part of the nest.
        unsafe {
            match (&cursors[..], groups) {
                ([y], _) => copies::clear(job, &loops, y),
                ([y, x], [group]) if !is_mixed => copies::scale(job, &loops, y, (group.table, x)),
                _ => tiles::run(Lines { job, groups, loops, cursors }, groups, loops.values),
            }
        }
        for cursor in cursors.iter_mut() {
            cursor.start += cursor.steps[0] * loops.counts[0] as isize;
        }
        left -= loops.counts[0];
    }
}
