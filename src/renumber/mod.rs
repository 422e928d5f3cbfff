//! Orders each rank's elements so that neighbours are close in memory.
//!
//! A front sweeps across one set, and the other sets follow that one along the maps. So the same stretch of every set
//! lies in the same part of the mesh, which keeps threads apart, and consecutive elements reach consecutive rows.

mod apply;
mod follow;
mod gain;
mod locality;
mod sweep;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::{Local, MapId, SetId};
use crate::mesh::layout;
use crate::mesh::{Map, Mesh, Set};
pub use apply::apply;
pub use gain::{Gain, assess};
pub use locality::Locality;

/// For each set, the owned row that each place is to take; `None` if the set stays as it is.
pub type Orders = Vec<Option<Vec<Local>>>;

/// A set that is this many times smaller than another says too little about where that one's elements lie.
const COARSEST_GUIDE: usize = 16;

/// Orders for a mesh whose maps are local. The sweep goes over the target set of `base`, if that map connects it.
pub fn for_locality(mesh: &Mesh, base: Option<MapId>) -> Orders {
    // A block keeps its order, and other sets may follow that.
    let as_it_is = |set: &Set| set.is_pinned.then(|| (0..set.sizes.owned).map(Local::new).collect());
    let mut orders: Orders = mesh.sets.iter().map(as_it_is).collect();
    // When each set got its order.
    let mut turns: Vec<_> = mesh.sets.iter().map(|set| set.is_pinned.then_some(0)).collect();
    // Each step looks at all maps of one part, so a mesh of many separate parts takes no longer than they do.
    let mut parts = connected_parts(mesh);
    for turn in 0.. {
        let Some(maps) = parts.last() else { break };
        let Some(step) = next_step(mesh, maps, base, &turns) else {
            parts.pop();
            continue;
        };
        let order_of = |set: SetId| orders[set.0].as_deref().expect("only an ordered set is followed");
        let (set, order) = match step {
            Step::Sweep(map) => (map.to, sweep::order(map.local(), map.from == map.to, mesh[map.to].sizes.owned)),
            Step::FollowTargets(map) => {
                let rows = map.local().slice(0..mesh[map.from].sizes.owned);
                (map.from, follow::by_first_target(rows, &layout::inverse(order_of(map.to))))
            }
            Step::FollowSources(map) => {
                (map.to, follow::by_first_touch(map.local(), order_of(map.from), mesh[map.to].sizes.owned))
            }
        };
        (orders[set.0], turns[set.0]) = (Some(order), Some(turn));
    }
    let tied = tied_sets(mesh);
    let finish = |(set, order): (SetId, Option<Vec<Local>>)| {
        order
            .filter(|_| !mesh[set].is_pinned && !tied.contains(&set))
            .map(|order| core_first(order, mesh[set].sizes.core))
    };
    mesh.set_ids().zip(orders).map(finish).collect()
}

/// Orders that give `sets` back the one that they had before any renumbering.
pub fn undoing(mesh: &Mesh, sets: &[SetId]) -> Orders {
    let undo = |set: SetId| {
        let origin = mesh[set].origin.as_ref().filter(|_| sets.contains(&set))?;
        let mut order: Vec<Local> = (0..origin.len()).map(Local::new).collect();
        order.sort_unstable_by_key(|row| origin[row.index()]);
        Some(core_first(order, mesh[set].sizes.core))
    };
    mesh.set_ids().map(undo).collect()
}

/// The sets whose rows an overlay ties to another set's, one by one. They keep their order.
pub fn tied_sets(mesh: &Mesh) -> BTreeSet<SetId> {
    let pairs = mesh.dats().map(|(id, dat)| [dat.set, mesh[mesh.holder(id)].set]);
    pairs.filter(|[overlay, holder]| overlay != holder).flatten().collect()
}

/// The maps, in groups that have no set in common.
fn connected_parts(mesh: &Mesh) -> Vec<Vec<MapId>> {
    let mut is_reached = vec![false; mesh.sets.len()];
    let part_of = |first: SetId| {
        let mut maps = Vec::new();
        let mut waiting = vec![first];
        while let Some(set) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[set.0], true) {
                maps.extend(&mesh[set].maps_from);
                waiting.extend(mesh[set].maps_from.iter().map(|&map| mesh[map].to));
                waiting.extend(mesh[set].maps_to.iter().map(|&map| mesh[map].from));
            }
        }
        maps.sort_unstable();
        maps
    };
    mesh.set_ids().map(part_of).collect()
}

fn core_first(mut order: Vec<Local>, core: usize) -> Vec<Local> {
    let others: Vec<Local> = order.extract_if(.., |row| row.index() >= core).collect();
    order.extend(others);
    order
}

/// A way to order one more set.
enum Step<'a> {
    /// The map's target set, by its own connections.
    Sweep(&'a Map),
    /// The set that the map is from, after its target set.
    FollowTargets(&'a Map),
    /// The map's target set, after the set that it is from.
    FollowSources(&'a Map),
}

/// A set follows another if that places nearly all its elements. Failing that it is swept, or follows a poor guide.
fn next_step<'a>(mesh: &'a Mesh, part: &[MapId], base: Option<MapId>, turns: &[Option<usize>]) -> Option<Step<'a>> {
    let maps = || part.iter().map(|&map| &mesh[map]);
    let owned = |set: SetId| mesh[set].sizes.owned;
    let ordered = |set: SetId| turns[set.0].is_some();
    let entries = |map: &Map| map.local().values().len();
    let is_fine = |map: &Map| owned(map.to) >= owned(map.from) / COARSEST_GUIDE;
    let covers = |map: &Map| entries(map) >= owned(map.to);

    let outward = |good: bool| {
        let maps = maps().filter(|map| !ordered(map.from) && ordered(map.to) && is_fine(map) == good);
        maps.min_by_key(|map| (turns[map.to.0], Reverse(map.dim))).map(Step::FollowTargets)
    };
    let inward = |good: bool| {
        let maps = maps().filter(|map| ordered(map.from) && !ordered(map.to) && covers(map) == good);
        maps.min_by_key(|map| (turns[map.from.0], Reverse(entries(map)))).map(Step::FollowSources)
    };
    let sweep = |good: bool| {
        let connects = |map: &Map| map.dim > 1 && covers(map);
        let maps = part.iter().copied().filter(|&map| !ordered(mesh[map].to) && connects(&mesh[map]) == good);
        let best = maps.max_by_key(|&map| (Some(map) == base, owned(mesh[map].to), Reverse(mesh[map].dim)));
        best.map(|map| Step::Sweep(&mesh[map]))
    };
    [true, false].into_iter().find_map(|good| outward(good).or_else(|| inward(good)).or_else(|| sweep(good)))
}
