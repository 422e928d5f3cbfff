//! Whether renumbering would pay.

use super::{Locality, tied_sets};
use crate::base::{Local, SetId};
use crate::mesh::Mesh;
use crate::mesh::layout::Rows;

/// A smaller gain is within the error of the estimate.
const WORTH_HAVING: f64 = 1.05;
/// Loops over fewer elements run on one thread, from its first-level cache.
const SMALLEST_SET: usize = 512;

/// Samples this rank's maps, which must be local. Returns the [`gain`] from renumbering, if that is worth having.
pub(crate) fn assess(mesh: &Mesh, threads: usize) -> Option<f64> {
    let tied = tied_sets(mesh);
    let may_move = |set: SetId| !mesh[set].is_pinned && !tied.contains(&set);
    let maps = mesh.maps.iter().filter(|map| may_move(map.from) || may_move(map.to));
    // The elements outside the core lie along the rank's boundary in any order.
    gain(maps.map(|map| (map.local().slice(0..mesh[map.from].sizes.core), mesh[map.to].sizes.core)), threads)
}

/// Roughly how many times as fast a better order would make the loops through some maps, if that is worth having. Each
/// map comes with the size of its target set. A GPU counts as one thread.
pub fn gain<'a>(maps: impl Iterator<Item = (Rows<'a, Local>, usize)> + Clone, threads: usize) -> Option<f64> {
    let work: usize = maps.clone().map(|(rows, _)| rows.values().len()).sum();
    let mut factor = 1.0;
    for (rows, targets) in maps.filter(|(rows, _)| rows.count() >= SMALLEST_SET) {
        let weight = rows.values().len() as f64 / work as f64;
        factor += weight * (Locality::of(rows, targets, threads).slowdown() - 1.0);
    }
    (factor >= WORTH_HAVING).then_some(factor)
}
