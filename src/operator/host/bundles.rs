//! Rows with stored columns.

use super::super::part::{BUNDLE, Bundles, Group, TableId};
use super::tiles::{self, Lanes, Sweep, Tile};
use super::{Job, Real, Share};
use crate::base::Local;
use crate::mesh::layout;
use crate::sys::with_wide_vectors;

/// Lanes never reach past the end of a bundle, as their number divides its size.
#[derive(Clone, Copy)]
struct InBundles<'a> {
    rows: &'a [Local],
    columns: &'a [[u32; BUNDLE]],
    weights: &'a [[f64; BUNDLE]],
    slots: usize,
    first: usize,
}

impl Lanes for InBundles<'_> {
    const MATRIX_SLOTS: usize = 1;

    #[inline(always)]
    unsafe fn term(self, slot: usize, lane: usize, width: usize) -> (isize, f64) {
        let slot = self.first / BUNDLE * self.slots + slot;
        let lane = self.first % BUNDLE + lane;
        // SAFETY: the caller vouches for both.
        let (column, weight) = unsafe {
            (
                *self.columns.get_unchecked(slot).get_unchecked(lane),
                *self.weights.get_unchecked(slot).get_unchecked(lane),
            )
        };
        (layout::row_start(column as usize, width) as isize, weight)
    }

    #[inline(always)]
    unsafe fn target(self, lane: usize, width: usize) -> isize {
        // SAFETY: the caller vouches for the lane.
        layout::row_start(unsafe { self.rows.get_unchecked(self.first + lane) }.0 as usize, width) as isize
    }

    #[inline(always)]
    fn matrix(self, _: &Group, slot: usize) -> usize {
        self.columns[self.first / BUNDLE * self.slots + slot][self.first % BUNDLE] as usize
    }

    #[inline(always)]
    fn after(self, lanes: usize) -> Self {
        Self { first: self.first + lanes, ..self }
    }
}

struct Rows<'a, T> {
    job: &'a Job<'a, T>,
    groups: &'a [Group],
    bundles: &'a Bundles,
    share: Share,
}

impl<T: Real> Sweep for Rows<'_, T> {
    unsafe fn with<K: Tile>(self) {
        let Self { job, groups, bundles, share } = self;
        with_wide_vectors(
            #[inline(always)]
            move || {
                let Bundles { rows, slots, columns, weights } = bundles;
                let mine = share.of(rows.len().div_ceil(BUNDLE));
                let [first, end] = [mine.start, mine.end].map(|bundle| rows.len().min(bundle * BUNDLE));
                let rows = &rows[first..end];
                let terms = layout::span(mine, *slots);
                let columns = &columns[terms.clone()];
                let weights = &weights[terms];
                let lanes = InBundles { rows, columns, weights, slots: *slots, first: 0 };
                // SAFETY: those rows and components exist.
                unsafe { K::rows(job, groups, lanes, rows.len(), 0..job.width(TableId::Y)) };
            },
        );
    }
}

/// # Safety
/// As for [`Job::run`], and the part is the plan's.
pub unsafe fn run<T: Real>(job: &Job<'_, T>, groups: &[Group], bundles: &Bundles, share: Share) {
    // SAFETY: the caller vouches for the part.
    unsafe { tiles::run(Rows { job, groups, bundles, share }, groups, job.width(TableId::Y)) };
}
