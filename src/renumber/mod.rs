//! Orders each rank's elements so that neighbours are close in memory.
//!
//! Fronts sweep across one set, and the other sets follow that one along the maps. So the same stretch of every set lies
//! in the same part of the mesh, which keeps threads apart, and consecutive elements reach consecutive rows.

mod apply;
mod borders;
mod clusters;
mod follow;
mod gain;
mod graph;
mod groups;
mod hardware;
mod locality;
mod sweep;
#[cfg(test)]
mod tests;
mod workers;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::{Local, MapId, SetId};
use crate::mesh::layout::core_first;
use crate::mesh::{Map, Mesh, Set};
use crate::sys::Pool;
pub(crate) use apply::apply;
pub(crate) use gain::assess;
pub use gain::gain;
pub use hardware::Hardware;
pub use locality::Locality;
pub(crate) use workers::Workers;

/// For each set, the owned row that each place is to take; `None` if the set stays as it is.
pub type Orders = Vec<Option<Vec<Local>>>;

/// A set that is this many times smaller than another says too little about where that one's elements lie.
const COARSEST_GUIDE: usize = 16;

/// Orders for a mesh whose maps are local. The sweep goes over the target set of `base`, if that map connects it.
///
/// They depend on the number of threads in `pool`, but not on their timing.
pub fn for_locality(mesh: &Mesh, base: Option<MapId>, hardware: Hardware, pool: Option<&Pool>) -> Orders {
    let mut ordering = Ordering::new(mesh, pool);
    // When each set got its order.
    let mut ordered_at: Vec<_> = mesh.sets.iter().map(|set| set.is_pinned.then_some(0)).collect();
    // Each step looks at all maps of one part, so a mesh of many separate parts takes no longer than they do.
    let mut steps = 0;
    for maps in connected_parts(mesh) {
        while let Some(step) = next_step(mesh, &maps, base, &ordered_at) {
            let set = ordering.take(step, hardware);
            ordered_at[set.0] = Some(steps);
            steps += 1;
        }
    }
    let tied = tied_sets(mesh);
    for set in mesh.set_ids() {
        if mesh[set].is_pinned || tied.contains(&set) {
            ordering.set(set, None);
        } else if mesh[set].sizes.core < mesh[set].sizes.owned {
            let order = ordering.orders[set.0].take();
            ordering.set(set, order.map(|order| core_first(order, mesh[set].sizes.core)));
        }
    }
    if hardware.threads() > 1 {
        for set in mesh.set_ids() {
            ordering.gather_borders(set, hardware.threads());
        }
    }
    ordering.orders
}

struct Ordering<'a> {
    mesh: &'a Mesh,
    pool: Option<&'a Pool>,
    orders: Orders,
    /// Their inverses, once they are needed.
    places: Vec<OnceCell<Vec<Local>>>,
}

impl<'a> Ordering<'a> {
    fn new(mesh: &'a Mesh, pool: Option<&'a Pool>) -> Self {
        // A block keeps its order, and other sets may follow that.
        let orders = mesh.sets.iter().map(|set| set.is_pinned.then(|| as_it_is(set))).collect();
        Self { mesh, pool, orders, places: vec![OnceCell::new(); mesh.sets.len()] }
    }

    fn set(&mut self, set: SetId, order: Option<Vec<Local>>) {
        self.orders[set.0] = order;
        self.places[set.0].take();
    }

    fn workers(&self, set: SetId) -> Workers<'a> {
        Workers::new(self.pool, self.mesh[set].sizes.owned)
    }

    fn places(&self, set: SetId) -> &[Local] {
        self.places[set.0].get_or_init(|| match &self.orders[set.0] {
            Some(order) => self.workers(set).inverse(order),
            None => as_it_is(&self.mesh[set]),
        })
    }

    /// Orders one more set, and returns which.
    fn take(&mut self, step: Step<'_>, hardware: Hardware) -> SetId {
        let owned = |set: SetId| self.mesh[set].sizes.owned;
        let (set, order) = match step {
            // Such a map says nothing about which targets are neighbours.
            Step::Sweep(map) if map.dim == 1 && map.from != map.to => (map.to, as_it_is(&self.mesh[map.to])),
            Step::Sweep(map) => {
                let workers = self.workers(map.to);
                let graph = graph::of_map(workers, map, owned(map.to));
                (map.to, sweep::order(workers, &graph, hardware))
            }
            Step::FollowTargets(map) => {
                let rows = map.local().slice(0..owned(map.from));
                (map.from, follow::by_first_target(self.workers(map.from), rows, self.places(map.to)))
            }
            Step::FollowSources(map) => {
                let order = self.orders[map.from.0].as_deref().expect("only an ordered set is followed");
                (map.to, follow::by_first_touch(self.workers(map.from), map.local(), order, owned(map.to)))
            }
        };
        self.set(set, Some(order));
        set
    }

    /// This moves no row to another share, so places that are known already still tell each row's thread.
    fn gather_borders(&mut self, set: SetId, threads: usize) {
        let maps = || self.mesh[set].maps_from.iter().map(|&map| &self.mesh[map]);
        if self.orders[set.0].is_none() || maps().next().is_none() {
            return;
        }
        for map in maps() {
            self.places(map.to);
        }
        let mut order = self.orders[set.0].take().expect("it has one");
        let reaches: Vec<_> = maps().map(|map| (map.local(), self.places(map.to))).collect();
        borders::gather(self.workers(set), &mut order, self.mesh[set].sizes.core, &reaches, threads);
        self.orders[set.0] = Some(order);
    }
}

fn as_it_is(set: &Set) -> Vec<Local> {
    (0..set.sizes.owned).map(Local::new).collect()
}

/// The sets whose rows an overlay ties to another set's, one by one. They keep their order.
pub(crate) fn tied_sets(mesh: &Mesh) -> BTreeSet<SetId> {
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

enum Step<'a> {
    /// The map's target set, by its own connections.
    Sweep(&'a Map),
    /// The set that the map is from, after its target set.
    FollowTargets(&'a Map),
    /// The map's target set, after the set that it is from.
    FollowSources(&'a Map),
}

/// A set follows another if that places nearly all its elements. Failing that it is swept, or follows a poor guide.
fn next_step<'a>(
    mesh: &'a Mesh,
    part: &[MapId],
    base: Option<MapId>,
    ordered_at: &[Option<usize>],
) -> Option<Step<'a>> {
    let maps = || part.iter().map(|&map| &mesh[map]);
    let owned = |set: SetId| mesh[set].sizes.owned;
    let ordered = |set: SetId| ordered_at[set.0].is_some();
    let entries = |map: &Map| map.local().values().len();
    let is_fine = |map: &Map| owned(map.to) >= owned(map.from) / COARSEST_GUIDE;
    let covers = |map: &Map| entries(map) >= owned(map.to);

    let outward = |good: bool| {
        let maps = maps().filter(|map| !ordered(map.from) && ordered(map.to) && is_fine(map) == good);
        maps.min_by_key(|map| (ordered_at[map.to.0], Reverse(map.dim))).map(Step::FollowTargets)
    };
    let inward = |good: bool| {
        let maps = maps().filter(|map| ordered(map.from) && !ordered(map.to) && covers(map) == good);
        maps.min_by_key(|map| (ordered_at[map.from.0], Reverse(entries(map)))).map(Step::FollowSources)
    };
    let sweep = |good: bool| {
        // Rows that share no targets, as those of discontinuous elements, leave them in pieces.
        let connects = |map: &Map| map.dim > 1 && entries(map) > owned(map.to) + owned(map.to) / 4;
        let may_sweep = |map: &Map| !ordered(map.to) && graph::fits(map) && connects(map) == good;
        let maps = part.iter().copied().filter(|&map| may_sweep(&mesh[map]));
        let best = maps.max_by_key(|&map| (Some(map) == base, owned(mesh[map].to), Reverse(mesh[map].dim)));
        best.map(|map| Step::Sweep(&mesh[map]))
    };
    [true, false].into_iter().find_map(|good| outward(good).or_else(|| inward(good)).or_else(|| sweep(good)))
}
