//! How well a map's order suits caches and threads, judged from a sample of its rows.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::base::Local;
use crate::mesh::layout::{self, Rows};

/// The sample is made of stretches of this many elements, which is the length of a thread plan's blocks.
const STRETCH: usize = 128;
/// There is one stretch for this many elements, within the limits of [`STRETCHES`].
const SPACING: usize = 8192;
const STRETCHES: (usize, usize) = (8, 32);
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
    /// The share of blocks that reach deep into another thread's share. For one thread, the share of entries that lie in
    /// another part of their set than the element does in its own, so that the loop passes over the rows more than once.
    pub astray: f64,
}

impl Locality {
    /// Judges a map's rows, for a target set of `targets` elements. Entries beyond those are a halo's, and are left out.
    pub fn of(rows: Rows<'_, Local>, targets: usize, threads: usize) -> Self {
        let elements = rows.count();
        // A front crosses a volume in layers of about this size.
        let band = (2 * (targets as f64).cbrt().powi(2) as usize).max(NARROWEST_BAND);
        let is_astray = |entry: usize, home: usize| match threads {
            1 => entry.abs_diff(home) > band.max(targets / 8),
            _ => {
                let owner = |row| layout::owner(row, targets, threads);
                entry.abs_diff(home) > band && owner(entry) != owner(home)
            }
        };
        let mut recent = Recent::new();
        let mut seen = Counts::default();
        let count = (elements / SPACING).clamp(STRETCHES.0, STRETCHES.1);
        // The first element has none before it.
        for stretch in scattered(1..elements, count, STRETCH) {
            let mut previous = [0; MOST_SLOTS];
            let strays_before = seen.strays;
            let home = stretch.start.midpoint(stretch.end) * targets / elements;
            for element in stretch.start.saturating_sub(MEMORY)..stretch.end {
                let mut current = previous;
                let len = owned_entries(rows.row(element), targets, &mut current);
                if element >= stretch.start {
                    for &entry in &current[..len] {
                        seen.entries += 1;
                        seen.strays += usize::from(is_astray(entry, home));
                        if !recent.is_near(entry, element) {
                            seen.jumps += 1;
                            seen.far += usize::from(previous[..len].iter().all(|last| last.abs_diff(entry) > band));
                        }
                    }
                }
                for &entry in &current[..len] {
                    recent.note(entry, element);
                }
                previous = current;
            }
            seen.blocks += 1;
            seen.straying_blocks += usize::from(seen.strays > strays_before);
        }
        let Counts { entries, jumps, far, strays, blocks, straying_blocks } = seen;
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        // One block may have met a seam, such as a periodic boundary.
        let astray =
            if threads == 1 { share(strays, entries) } else { share(straying_blocks.saturating_sub(1), blocks) };
        Self { near: 1.0 - share(jumps, entries), far: share(far, entries), astray }
    }

    /// Roughly how many times as long a loop through the map takes as on a well-ordered mesh.
    pub(crate) fn slowdown(self) -> f64 {
        // Short jumps land in the second-level cache, and good orders of tetrahedra have many.
        let short_jumps = (1.0 - self.near - self.far - 0.2).max(0.0);
        // Long ones go to memory. A lone one stalls the core, while many overlap.
        let long_jumps = (self.far.sqrt() - 0.06).max(0.0);
        1.0 + short_jumps + 3.0 * long_jumps + 0.5 * self.astray
    }
}

#[derive(Default)]
struct Counts {
    entries: usize,
    jumps: usize,
    far: usize,
    strays: usize,
    blocks: usize,
    straying_blocks: usize,
}

/// Copies those of a row's first entries that are below `targets`, and returns how many.
#[inline]
fn owned_entries(row: &[Local], targets: usize, entries: &mut [usize; MOST_SLOTS]) -> usize {
    let mut len = 0;
    for entry in row.iter().take(MOST_SLOTS).filter(|entry| entry.index() < targets) {
        entries[len] = entry.index();
        len += 1;
    }
    len
}

/// About `count` stretches of `len` of `rows`, in ascending order. Each is at an irregular place in its part of them, so
/// that no grid's period hides in the gaps.
pub(super) fn scattered(rows: Range<usize>, count: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = layout::blocks(rows.clone(), rows.len().div_ceil(count.max(1)).max(len));
    parts.map(move |part| {
        let slack = part.len().saturating_sub(len) + 1;
        let start = part.start + xxh3_64(&part.start.to_le_bytes()) as usize % slack;
        start..part.end.min(start + len)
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
        assert!(shuffled.near < 0.05 && shuffled.far > 0.8 && shuffled.astray > 0.9, "{shuffled:?}");
        assert_eq!(Locality::of(Rows::new(&[], 4), 0, 1).slowdown(), 1.0);
    }

    #[test]
    fn an_order_can_suit_caches_but_not_threads() {
        let backwards = grid(|node| node, |cell| CELLS - 1 - cell);
        assert!(backwards.near == 1.0 && backwards.astray > 0.8, "{backwards:?}");
        let boundary_first = grid(|node| if node % 300 == 0 { node / 300 } else { node }, |cell| cell);
        assert!(boundary_first.near > 0.99 && boundary_first.astray > 0.1, "{boundary_first:?}");
    }
}
