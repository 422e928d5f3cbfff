//! How well a map's order suits caches and threads, judged from a sample of its rows.

use std::ops::Range;

use crate::base::Local;
use crate::mesh::layout::{self, Rows};

/// The sample is made of stretches of this many elements, which is the length of a thread plan's blocks.
const STRETCH: usize = 128;
/// There is one stretch for this many elements, within the limits of [`STRETCHES`].
const SPACING: usize = 4096;
const STRETCHES: (usize, usize) = (8, 48);
/// The elements whose rows count as cached.
const MEMORY: usize = 64;
/// Rows are near if they lie in the same or in adjacent groups of this many.
const GROUP: usize = 4;
/// Only the first entries of a long row are judged.
const MOST_SLOTS: usize = 16;
/// So many rows stay in the first-level cache, whatever their order.
const NARROWEST_BAND: usize = 256;

/// What a loop meets on its way through a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Locality {
    /// The share of entries that are near one of the elements just before.
    pub near: f64,
    /// The share that are not, and lie further from the last element's than a good order's front is wide.
    pub far: f64,
    /// The share of blocks that reach into a distant part of the target set, which another thread would own.
    pub astray: f64,
}

impl Locality {
    /// Judges a map's rows, for a target set of `targets` elements. Entries beyond those are a halo's, and are left out.
    pub fn of(rows: Rows<'_, Local>, targets: usize, threads: usize) -> Self {
        Self::sample(rows.count(), targets, threads, |element| rows.row(element).iter().copied())
    }

    /// The same, for `elements` rows that `row` works out.
    pub(super) fn sample<I>(elements: usize, targets: usize, threads: usize, row: impl Fn(usize) -> I) -> Self
    where
        I: Iterator<Item = Local>,
    {
        // A front crosses a volume in layers of about this size.
        let band = (2 * (targets as f64).cbrt().powi(2) as usize).max(NARROWEST_BAND);
        let reach = band.max(targets / (2 * threads.max(4)));
        let mut recent = Recent::new();
        let [mut entries, mut jumps, mut far, mut blocks, mut astray] = [0; 5];
        for stretch in stretches(elements) {
            let mut previous = [0; MOST_SLOTS];
            let mut is_astray = false;
            for element in stretch.start.saturating_sub(MEMORY)..stretch.end {
                let mut current = previous;
                let mut len = 0;
                for entry in row(element).take(MOST_SLOTS).map(Local::index).filter(|&entry| entry < targets) {
                    current[len] = entry;
                    len += 1;
                }
                if element >= stretch.start {
                    let home = element * targets / elements;
                    for &entry in &current[..len] {
                        entries += 1;
                        is_astray |= entry.abs_diff(home) > reach;
                        if !recent.is_near(entry, element) {
                            jumps += 1;
                            far += usize::from(previous[..len].iter().all(|last| last.abs_diff(entry) > band));
                        }
                    }
                }
                current[..len].iter().for_each(|&entry| recent.note(entry, element));
                previous = current;
            }
            blocks += 1;
            astray += usize::from(is_astray);
        }
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        Self { near: 1.0 - share(jumps, entries), far: share(far, entries), astray: share(astray, blocks) }
    }

    /// Roughly how many times as long a loop through the map takes as on a well-ordered mesh.
    pub fn slowdown(self, threads: usize) -> f64 {
        // Even the best orders of a mesh of tetrahedra have this many jumps.
        let short_jumps = (1.0 - self.near - self.far - 0.3).max(0.0);
        let long_jumps = (self.far - 0.02).max(0.0);
        // One thread only passes over the data more than once. Several also colour the blocks, and trade cache lines.
        let cost_of_straying = if threads > 1 { 0.5 } else { 0.15 };
        1.0 + short_jumps + 3.0 * long_jumps + cost_of_straying * self.astray
    }
}

/// Stretches in ascending order, each at an irregular place in its part of the set, so that no grid's period hides in
/// the gaps.
fn stretches(elements: usize) -> impl Iterator<Item = Range<usize>> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let count = (elements / SPACING).clamp(STRETCHES.0, STRETCHES.1);
    // The first element has none before it.
    let parts = layout::blocks(1..elements, elements.div_ceil(count).max(STRETCH));
    parts.enumerate().map(|(index, part)| {
        let slack = part.len().saturating_sub(STRETCH);
        let start = part.start + (((index + 1) as f64 * GOLDEN_RATIO).fract() * slack as f64) as usize;
        start..part.end.min(start + STRETCH)
    })
}

/// A direct-mapped table of groups of rows, each with the last element that reached it.
struct Recent([[u32; 2]; Self::LEN]);

impl Recent {
    /// A prime, so that a grid's rows do not fall on one another.
    const LEN: usize = 2039;

    fn new() -> Self {
        Self([[u32::MAX, 0]; Self::LEN])
    }

    fn note(&mut self, row: usize, element: usize) {
        let group = row / GROUP + 1;
        self.0[group % Self::LEN] = [group as u32, element as u32];
    }

    fn is_near(&self, row: usize, element: usize) -> bool {
        let group = row / GROUP + 1;
        [group, group - 1, group + 1].into_iter().any(|group| {
            let [found, last] = self.0[group % Self::LEN];
            found as usize == group && element.abs_diff(last as usize) <= MEMORY
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CELLS: usize = 99_000;

    fn grid(node: impl Fn(usize) -> usize, cell: impl Fn(usize) -> usize) -> Locality {
        let corners = (0..CELLS).flat_map(|at| [0, 1, 300, 301].map(|step| Local::new(node(cell(at) + step))));
        Locality::of(Rows::new(&corners.collect::<Vec<_>>(), 4), CELLS + 301, 4)
    }

    #[test]
    fn a_grid_is_local_until_it_is_shuffled() {
        assert_eq!(grid(|node| node, |cell| cell), Locality { near: 1.0, far: 0.0, astray: 0.0 });
        let shuffled = grid(|node| node, |cell| (cell * cell + 7) * cell % 98_999);
        assert!(shuffled.near < 0.05 && shuffled.far > 0.8 && shuffled.astray == 1.0, "{shuffled:?}");
        assert_eq!(Locality::of(Rows::new(&[], 4), 0, 1).slowdown(1), 1.0);
    }

    #[test]
    fn an_order_can_suit_caches_but_not_threads() {
        let backwards = grid(|node| node, |cell| CELLS - 1 - cell);
        assert!(backwards.near == 1.0 && backwards.astray > 0.8, "{backwards:?}");
        let boundary_first = grid(|node| if node % 300 == 0 { node / 300 } else { node }, |cell| cell);
        assert!(boundary_first.near > 0.99 && boundary_first.astray > 0.2, "{boundary_first:?}");
        assert!(boundary_first.slowdown(4) > boundary_first.slowdown(1));
    }
}
