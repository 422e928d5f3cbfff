//! Runs an operator's parts on the CPU.
//!
//! One routine, `add_up`, keeps the sums of a few rows and components in registers while it goes through their terms. It
//! is compiled for each shape of that tile, and for the two ways to find a term: by walks, and by stored columns. A plan's
//! rows are known to lie within its tables, so the tables' sizes are checked once, and no index is.

use std::ops::Range;

use super::part::{BUNDLE, Body, Bundles, Group, LEVELS, Nest, TableId};
use super::plan::Plan;
use crate::mesh::layout;
use crate::sys::{HostBuffer, with_wide_vectors};

/// A part with less work than this, in terms, is left whole to one thread.
const SHARED_FROM: usize = 1 << 12;
/// Contiguous values are summed this many at a time.
const WIDE: usize = 16;

/// The type of a dat's values.
pub trait Real: bytemuck::Pod + Into<f64> {
    /// The nearest value.
    fn rounded(sum: f64) -> Self;
}

impl Real for f64 {
    fn rounded(sum: f64) -> Self {
        sum
    }
}

impl Real for f32 {
    fn rounded(sum: f64) -> Self {
        sum as f32
    }
}

/// A plan, with the memory that it works on.
pub struct Job<'a, T> {
    plan: &'a Plan,
    /// By [`TableId`].
    tables: Vec<*mut T>,
    dim: usize,
}

// SAFETY: the pointers are followed only in `run`, whose callers keep threads' rows apart.
unsafe impl<T> Sync for Job<'_, T> {}

/// Some rows of a part, each in a lane.
trait Lanes: Copy {
    /// The slots that come before a mixed group's terms.
    const MATRIX_SLOTS: usize;

    /// Where a lane's term finds its first component, in a table of this `width`, and its weight.
    ///
    /// # Safety
    /// The slot and the lane exist.
    unsafe fn term(self, slot: usize, lane: usize, width: usize) -> (isize, f64);
    /// Where a lane's first component is in y.
    ///
    /// # Safety
    /// The lane exists.
    unsafe fn target(self, lane: usize) -> isize;
    /// Where the first lane's matrix starts, for the mixed group at `slot`.
    fn matrix(self, group: &Group, slot: usize) -> usize;
    /// The rows that follow these many.
    fn after(self, lanes: usize) -> Self;
}

/// A walk along one line, in values.
#[derive(Clone, Copy)]
struct Cursor {
    start: isize,
    step: isize,
    weight: f64,
}

#[derive(Clone, Copy)]
struct InLine<'a> {
    y: Cursor,
    terms: &'a [Cursor],
    first: isize,
}

impl Lanes for InLine<'_> {
    const MATRIX_SLOTS: usize = 0;

    #[inline(always)]
    unsafe fn term(self, slot: usize, lane: usize, _: usize) -> (isize, f64) {
        // SAFETY: the caller vouches for the slot.
        let Cursor { start, step, weight } = *unsafe { self.terms.get_unchecked(slot) };
        (start + self.first * step + lane as isize * step, weight)
    }

    #[inline(always)]
    unsafe fn target(self, lane: usize) -> isize {
        self.y.start + self.first * self.y.step + lane as isize * self.y.step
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

/// Lanes never reach past the end of a bundle, as their number divides its size.
#[derive(Clone, Copy)]
struct InBundles<'a> {
    bundles: &'a Bundles,
    first: usize,
    dim: usize,
}

impl Lanes for InBundles<'_> {
    const MATRIX_SLOTS: usize = 1;

    #[inline(always)]
    unsafe fn term(self, slot: usize, lane: usize, width: usize) -> (isize, f64) {
        let (slot, lane) = (self.first / BUNDLE * self.bundles.slots + slot, self.first % BUNDLE + lane);
        // SAFETY: the caller vouches for both.
        let (column, weight) = unsafe {
            let Bundles { columns, weights, .. } = self.bundles;
            (*columns.get_unchecked(slot).get_unchecked(lane), *weights.get_unchecked(slot).get_unchecked(lane))
        };
        (layout::row_start(column as usize, width) as isize, weight)
    }

    #[inline(always)]
    unsafe fn target(self, lane: usize) -> isize {
        // SAFETY: the caller vouches for the lane.
        layout::row_start(unsafe { self.bundles.rows.get_unchecked(self.first + lane) }.index(), self.dim) as isize
    }

    #[inline(always)]
    fn matrix(self, _: &Group, slot: usize) -> usize {
        self.bundles.columns[self.first / BUNDLE * self.bundles.slots + slot][self.first % BUNDLE] as usize
    }

    #[inline(always)]
    fn after(self, lanes: usize) -> Self {
        Self { first: self.first + lanes, ..self }
    }
}

impl<'a, T: Real> Job<'a, T> {
    /// `tables` are by [`TableId`], and must be large enough.
    pub fn new(plan: &'a Plan, tables: impl Iterator<Item = &'a HostBuffer>) -> Self {
        let checked = tables.zip(&plan.tables).map(|(table, &(rows, dim))| {
            assert!(table.values::<T>().len() >= layout::extent(rows, dim), "an operator overruns a table");
            table.as_ptr().cast()
        });
        let tables: Vec<*mut T> = checked.collect();
        assert_eq!(tables.len(), plan.tables.len());
        Self { plan, tables, dim: plan.tables[TableId::Y.index()].1 }
    }

    /// Runs one of `threads` shares of a phase, and calls `between` after each part.
    ///
    /// # Safety
    /// While it runs, nothing uses y or writes another table, but the other shares of this phase.
    pub unsafe fn run(&self, phase: usize, (thread, threads): (usize, usize), mut between: impl FnMut()) {
        let (mut cursors, owned) = (Vec::new(), self.plan.tables[TableId::Y.index()].0);
        for part in &self.plan.phases[phase] {
            let is_shared = threads > 1 && part.rows() * (part.terms() + 1) >= SHARED_FROM;
            if threads > 1 && !is_shared && layout::owner(part.first_row(), owned, threads) != thread {
                continue;
            }
            let share = |count: usize| {
                if is_shared { count * thread / threads..count * (thread + 1) / threads } else { 0..count }
            };
            // SAFETY: the part is the plan's, and the threads' shares are disjoint.
            with_wide_vectors(
                #[inline(always)]
                || unsafe {
                    match &part.body {
                        Body::Nest(nest) => self.run_nest(&part.groups, nest, share, &mut cursors),
                        Body::Bundles(bundles) => self.run_bundles(&part.groups, bundles, share),
                    }
                },
            );
            between();
        }
    }

    /// # Safety
    /// As for [`Self::run`], and the part is the plan's. The same goes for the functions below.
    #[inline(always)]
    unsafe fn run_bundles(&self, groups: &[Group], bundles: &Bundles, share: impl Fn(usize) -> Range<usize>) {
        let mine = layout::span(share(bundles.rows.len().div_ceil(BUNDLE)), BUNDLE);
        let count = mine.end.min(bundles.rows.len()).saturating_sub(mine.start);
        let lanes = InBundles { bundles, first: mine.start, dim: self.dim };
        // SAFETY: those rows exist.
        unsafe {
            if self.dim == 1 && !groups.iter().any(Group::is_mixed) {
                // The constants spare a multiplication for each term.
                self.rows_of::<BUNDLE, 1, false>(groups, InBundles { dim: 1, ..lanes }, count, 0, 1);
            } else {
                self.rows(groups, lanes, count, 0..self.dim);
            }
        }
    }

    #[inline(always)]
    unsafe fn run_nest(
        &self,
        groups: &[Group],
        nest: &Nest,
        share: impl Fn(usize) -> Range<usize>,
        cursors: &mut Vec<Cursor>,
    ) {
        let counts = nest.counts.map(|count| count as usize);
        let mut ranges = counts.map(|count| 0..count);
        // Threads part the outermost loop that is long enough to give each about as much.
        let longest = (0..LEVELS).max_by_key(|&level| counts[level].min(64)).unwrap_or(0);
        ranges[longest] = share(counts[longest]);

        // A loop that is contiguous in every table makes one long row. Otherwise the inner loop should not be a short one.
        let is_contiguous = nest.walks.iter().all(|walk| walk.steps[0] == 1) && !groups.iter().any(Group::is_mixed);
        let mut components = 0..self.dim;
        if is_contiguous {
            components = layout::span(std::mem::replace(&mut ranges[0], 0..1), self.dim);
        }
        let (inner, middle) = if ranges[0].len() < 4 && ranges[1].len() > ranges[0].len() { (1, 0) } else { (0, 1) };

        let widths = groups
            .iter()
            .flat_map(|group| std::iter::repeat_n(self.plan.tables[group.table.index()].1, group.terms as usize));
        let terms = widths.zip(nest.weights.iter().copied());
        let mut at = [0; LEVELS];
        at[inner] = ranges[inner].start;
        for outermost in ranges[3].clone() {
            for outer in ranges[2].clone() {
                for line in ranges[middle].clone() {
                    (at[3], at[2], at[middle]) = (outermost, outer, line);
                    cursors.clear();
                    for (walk, (width, weight)) in
                        nest.walks.iter().zip([(self.dim, 0.0)].into_iter().chain(terms.clone()))
                    {
                        let moves = walk.steps.iter().zip(at).map(|(&step, turn)| step as isize * turn as isize);
                        let [start, step] = [walk.start as isize + moves.sum::<isize>(), walk.steps[inner] as isize]
                            .map(|rows| layout::row_start(rows as usize, width) as isize);
                        cursors.push(Cursor { start, step, weight });
                    }
                    let lanes = InLine { y: cursors[0], terms: &cursors[1..], first: 0 };
                    // SAFETY: the line is within the nest.
                    unsafe { self.rows(groups, lanes, ranges[inner].len(), components.clone()) };
                }
            }
        }
    }

    /// Picks the tiles for `count` rows of these components.
    #[inline(always)]
    unsafe fn rows<L: Lanes>(&self, groups: &[Group], lanes: L, count: usize, components: Range<usize>) {
        let (dim, is_mixed) = (self.dim, groups.iter().any(Group::is_mixed));
        // SAFETY: each tile stays within the rows and the components.
        unsafe {
            if components.len() >= WIDE && !is_mixed {
                for lanes in (0..count).map(|row| lanes.after(row)) {
                    let mut first = components.start;
                    while first + WIDE <= components.end {
                        self.add_up::<1, WIDE, false, _>(groups, lanes, first, dim);
                        first += WIDE;
                    }
                    while first + 4 <= components.end {
                        self.add_up::<1, 4, false, _>(groups, lanes, first, dim);
                        first += 4;
                    }
                    for first in first..components.end {
                        self.add_up::<1, 1, false, _>(groups, lanes, first, dim);
                    }
                }
                return;
            }
            // Wide rows take several passes, so those go over a few rows at a time.
            for rows in layout::blocks(0..count, if components.len() > 4 { 64 } else { count.max(1) }) {
                let (lanes, count) = (lanes.after(rows.start), rows.len());
                for tile in layout::blocks(components.clone(), 4) {
                    match (tile.len(), is_mixed) {
                        (1, false) => self.rows_of::<8, 1, false>(groups, lanes, count, tile.start, dim),
                        (2, false) => self.rows_of::<4, 2, false>(groups, lanes, count, tile.start, dim),
                        (3, false) => self.rows_of::<4, 3, false>(groups, lanes, count, tile.start, dim),
                        (_, false) => self.rows_of::<4, 4, false>(groups, lanes, count, tile.start, dim),
                        (1, true) => self.rows_of::<1, 1, true>(groups, lanes, count, tile.start, dim),
                        (2, true) => self.rows_of::<1, 2, true>(groups, lanes, count, tile.start, dim),
                        (3, true) => self.rows_of::<1, 3, true>(groups, lanes, count, tile.start, dim),
                        (_, true) => self.rows_of::<1, 4, true>(groups, lanes, count, tile.start, dim),
                    }
                }
            }
        }
    }

    /// Computes `count` rows in tiles of one shape, and those that are left over one by one.
    #[inline(always)]
    unsafe fn rows_of<const ROWS: usize, const VALUES: usize, const MIXES: bool>(
        &self,
        groups: &[Group],
        lanes: impl Lanes,
        count: usize,
        first: usize,
        dim: usize,
    ) {
        // SAFETY: the tiles cover those rows.
        unsafe {
            for tile in 0..count / ROWS {
                self.add_up::<ROWS, VALUES, MIXES, _>(groups, lanes.after(tile * ROWS), first, dim);
            }
            for row in count / ROWS * ROWS..count {
                self.add_up::<1, VALUES, MIXES, _>(groups, lanes.after(row), first, dim);
            }
        }
    }

    /// Computes `VALUES` components from `first` on, of `ROWS` rows. With `MIXES` that is one row.
    #[inline(always)]
    unsafe fn add_up<const ROWS: usize, const VALUES: usize, const MIXES: bool, L: Lanes>(
        &self,
        groups: &[Group],
        lanes: L,
        first: usize,
        dim: usize,
    ) {
        // Adding to -0 changes no bit, so a copy is exact.
        let (mut sums, mut slot) = ([[if groups.is_empty() { 0.0 } else { -0.0 }; VALUES]; ROWS], 0);
        // SAFETY: a plan's groups name its tables and its slots, and its terms lie within those tables.
        unsafe {
            for group in groups {
                let table = *self.tables.get_unchecked(group.table.index());
                if MIXES && group.is_mixed() {
                    let width = self.plan.tables[group.table.index()].1;
                    let matrix = &self.plan.matrices[lanes.matrix(group, slot) + layout::row_start(first, width)..];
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
                            let (start, weight) = lanes.term(slot, lane, dim);
                            let read = table.offset(start).add(first).cast::<[T; VALUES]>().read();
                            for value in 0..VALUES {
                                sums[value] += weight * read[value].into();
                            }
                        }
                    }
                }
                slot += group.terms as usize;
            }
            let y = *self.tables.get_unchecked(TableId::Y.index());
            for (lane, sums) in sums.iter().enumerate() {
                let row = y.offset(lanes.target(lane)).add(first);
                for (value, &sum) in sums.iter().enumerate() {
                    row.add(value).write(T::rounded(sum));
                }
            }
        }
    }
}
