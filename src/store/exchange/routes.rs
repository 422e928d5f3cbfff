//! Which rows an exchange carries: a set's whole halo, or under `OP_PARTIAL_EXCHANGE` the part that one map reaches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::Store;
use crate::base::{Local, MapId, Rank, SetId};
use crate::comm::Comm;
use crate::forest::{Forest, Links};
use crate::halo::Halo;

/// A partial exchange leaves the dat stale, so it pays only for a map that reaches less than this percentage of a halo.
const LARGEST_PART: u64 = 30;

/// The rows that an exchange carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Whole(SetId),
    Part(MapId),
}

/// For each map that has been asked about, its part of the halo if that is small enough.
#[derive(Default)]
pub struct Routes {
    parts: FxHashMap<MapId, Option<Forest>>,
    epoch: u64,
}

impl Routes {
    pub fn forest<'a>(&'a self, route: Route, halos: &'a [Halo]) -> &'a Forest {
        match route {
            Route::Whole(set) => &halos[set.0].forest,
            Route::Part(map) => self.parts[&map].as_ref().expect("only small parts become routes"),
        }
    }
}

impl Store {
    /// The part of a halo that is exchanged for a map, if that is not the whole.
    pub(crate) fn partial_halo(&self, map: MapId) -> Option<&Forest> {
        let routes = &self.exchanges.routes;
        routes.parts.get(&map).filter(|_| routes.epoch == self.epoch())?.as_ref()
    }

    /// The route for a dat that is read only through `map`. Collective the first time.
    pub(super) fn route_through(&mut self, id: MapId) -> Route {
        let epoch = self.epoch();
        let comm = &*self.context.comm;
        let map = &self.mesh[id];
        let routes = &mut self.exchanges.routes;
        let halos = self.distribution.halos().unwrap_or_default();
        if std::mem::replace(&mut routes.epoch, epoch) != epoch {
            routes.parts.clear();
        }
        let part = routes.parts.entry(id).or_insert_with(|| {
            let whole = &halos[map.to.0].forest;
            let owned = self.mesh[map.to].sizes.owned;
            let reached: FxHashSet<Local> =
                map.local().values().iter().copied().filter(|row| row.index() >= owned).collect();
            let is_small = 100 * comm.sum(reached.len()) < LARGEST_PART * comm.sum(whole.leaf_count());
            is_small.then(|| part_of(comm, whole, &reached))
        });
        if part.is_some() { Route::Part(id) } else { Route::Whole(map.to) }
    }
}

/// Collective. The part of a forest that fills the `wanted` leaves.
fn part_of(comm: &dyn Comm, whole: &Forest, wanted: &FxHashSet<Local>) -> Forest {
    let places =
        |(rank, rows): &(Rank, Vec<Local>)| (*rank, (0..rows.len()).filter(|&at| wanted.contains(&rows[at])).collect());
    let mine: Vec<(Rank, Vec<usize>)> = whole.leaves.iter().map(places).collect();
    let pick = |links: &Links, places: &[(Rank, Vec<usize>)]| -> Links {
        let picked = places.iter().filter(|(_, places)| !places.is_empty()).map(|(rank, places)| {
            let (_, rows) = &links[links.partition_point(|(other, _)| other < rank)];
            (*rank, places.iter().map(|&at| rows[at]).collect())
        });
        picked.collect()
    };
    Forest { roots: pick(&whole.roots, &comm.exchange(&mine)), leaves: pick(&whole.leaves, &mine) }
}
