//! How well a map's order uses caches.

use rustc_hash::FxHashMap;

use crate::base::Local;
use crate::mesh::layout::{self, Rows};

/// The elements whose rows count as cached.
const MEMORY: usize = 64;
/// Rows are near if they lie in the same or in adjacent groups of this many.
const GROUP: usize = 4;
/// A large map is judged by this many stretches of it, evenly spread.
const STRETCHES: usize = 32;
const STRETCH: usize = 512;
const MOST_SLOTS: usize = 64;

/// The share of entries that are near one of the elements just before; 1 if there are none to judge.
pub fn locality(map: Rows<'_, Local>) -> f64 {
    let (mut near, mut judged, mut last_reached) = (0u64, 0u64, FxHashMap::default());
    let step = map.count().div_ceil(STRETCHES).max(STRETCH);
    for start in layout::blocks(1..map.count(), step).map(|block| block.start) {
        last_reached.clear();
        for element in start.saturating_sub(MEMORY)..map.count().min(start + STRETCH) {
            let groups = map.row(element).iter().take(MOST_SLOTS).map(|entry| entry.index() / GROUP + 1);
            for group in groups.clone().filter(|_| element >= start) {
                let is_recent = |group| last_reached.get(&group).is_some_and(|last| element - last <= MEMORY);
                (near, judged) = (near + u64::from((group - 1..=group + 1).any(is_recent)), judged + 1);
            }
            last_reached.extend(groups.map(|group| (group, element)));
        }
    }
    if judged == 0 { 1.0 } else { near as f64 / judged as f64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_is_local_until_it_is_shuffled() {
        const NODES: usize = 100_003;
        let of_cells = |number: fn(usize) -> usize| {
            let corners = (0..99_000).flat_map(|cell| [0, 1, 300, 301].map(|step| Local::new(number(cell) + step)));
            locality(Rows::new(&corners.collect::<Vec<_>>(), 4))
        };
        assert_eq!(of_cells(|cell| cell), 1.0);
        assert!(of_cells(|cell| (cell * cell + 7) * cell % NODES) < 0.05);
        assert_eq!(locality(Rows::new(&[], 4)), 1.0);
    }
}
