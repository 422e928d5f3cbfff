//! Whether renumbering would pay.

use super::{Locality, tied_sets};
use crate::base::{MapId, SetId};
use crate::mesh::Mesh;

/// A smaller gain is within the error of the estimate.
const WORTH_HAVING: f64 = 1.05;
/// Loops over fewer elements run on one thread, from its first-level cache.
const SMALLEST_SET: usize = 512;

/// What renumbering is likely to bring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gain {
    /// Roughly how many times as fast the loops through maps would run.
    pub factor: f64,
    /// The map that loses the most time.
    pub map: MapId,
}

/// Samples this rank's maps, which must be local, and returns the gain if it is worth having. A GPU counts as one thread.
pub fn assess(mesh: &Mesh, threads: usize) -> Option<Gain> {
    let tied = tied_sets(mesh);
    let may_move = |set: SetId| !mesh[set].is_pinned && !tied.contains(&set);
    let mut work = 0.0;
    let mut losses = Vec::new();
    for id in mesh.map_ids() {
        let map = &mesh[id];
        // The other elements lie along the rank's boundary in any order.
        let core = map.local().slice(0..mesh[map.from].sizes.core);
        let entries = core.values().len() as f64;
        work += entries;
        if core.count() >= SMALLEST_SET && (may_move(map.from) || may_move(map.to)) {
            let slowdown = Locality::of(core, mesh[map.to].sizes.core, threads).slowdown(threads);
            losses.push((id, entries * (slowdown - 1.0)));
        }
    }
    let &(map, _) = losses.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let factor = 1.0 + losses.iter().map(|(_, loss)| loss).sum::<f64>() / work;
    (factor >= WORTH_HAVING).then_some(Gain { factor, map })
}
