//! Which rows an exchange carries: a set's whole halo, or under `OP_PARTIAL_EXCHANGE` the part that one map reaches.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::ExchangePlan;
use crate::base::{Local, MapId, Rank, Result, SetId};
use crate::comm::Comm;
use crate::device::Device;
use crate::forest::{Forest, Links};
use crate::halo::Halo;
use crate::mesh::Mesh;

/// A partial exchange leaves the dat stale, so it pays only for a map that reaches less than this percentage of a halo.
const LARGEST_PART: u64 = 30;

/// The rows that an exchange carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Whole(SetId),
    Part(MapId),
}

impl Route {
    /// Whether the halo stays stale, since only part of it travels.
    pub fn leaves_stale(self) -> bool {
        matches!(self, Self::Part(_))
    }
}

/// A loop's tables, each with the size of its rows, and whether the device packs them.
type PlanKey = (Vec<(Route, usize)>, bool);

/// What has been worked out from the halos of one epoch.
#[derive(Default)]
pub struct Routes {
    /// For each map that has been asked about, its part of the halo if that is small enough.
    parts: FxHashMap<MapId, Option<Forest>>,
    plans: FxHashMap<PlanKey, Rc<ExchangePlan>>,
}

impl Routes {
    /// The part of a halo that is exchanged for a map, if that is not the whole.
    pub fn partial_halo(&self, map: MapId) -> Option<&Forest> {
        self.parts.get(&map)?.as_ref()
    }

    /// The route for a dat that is read only through a map. Collective the first time.
    pub fn through(&mut self, id: MapId, comm: &dyn Comm, mesh: &Mesh, halos: &[Halo]) -> Route {
        let map = &mesh[id];
        self.parts.entry(id).or_insert_with(|| {
            let whole = &halos[map.to.0].forest;
            let owned = mesh[map.to].sizes.owned;
            let reached: FxHashSet<Local> =
                map.local().values().iter().copied().filter(|row| row.index() >= owned).collect();
            let is_small = 100 * comm.sum(reached.len()) < LARGEST_PART * comm.sum(whole.leaf_count());
            is_small.then(|| part_of(comm, whole, &reached))
        });
        self.known(id, mesh).expect("it is known now")
    }

    /// The same, if it has been asked for before.
    pub fn known(&self, id: MapId, mesh: &Mesh) -> Option<Route> {
        Some(if self.parts.get(&id)?.is_some() { Route::Part(id) } else { Route::Whole(mesh[id].to) })
    }

    /// The plan for `tables`, each with the size of its rows: on `device`, or without one on the host.
    pub fn plan(
        &mut self,
        tables: Vec<(Route, usize)>,
        device: Option<&dyn Device>,
        halos: &[Halo],
    ) -> Result<Rc<ExchangePlan>> {
        let slot = match self.plans.entry((tables, device.is_some())) {
            Entry::Occupied(plan) => return Ok(Rc::clone(plan.get())),
            Entry::Vacant(slot) => slot,
        };
        let forest = |route| match route {
            Route::Whole(set) => &halos[set.0].forest,
            Route::Part(map) => self.parts[&map].as_ref().expect("only small parts become routes"),
        };
        let (tables, _) = slot.key();
        let forests: Vec<_> = tables.iter().map(|&(route, row_bytes)| (forest(route), row_bytes)).collect();
        let plan = ExchangePlan::new(device, &forests)?;
        Ok(Rc::clone(slot.insert(Rc::new(plan))))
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
