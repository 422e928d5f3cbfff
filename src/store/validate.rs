//! Checks that maps point into their sets, and that overlays fit the dats which they show.

use super::Store;
use crate::base::{Error, Global, MapId, Result, ensure};
use crate::forest::Blocks;
use crate::mesh::{Dat, Map, Mesh, Storage};

/// Collective. Checks one map, unless maps are local, and so have been checked.
pub fn global_map(store: &Store, map: MapId) -> Result<()> {
    if store.distribution.has_halos() {
        return Ok(());
    }
    let map = &store.mesh[map];
    let [from, to] = [map.from, map.to].map(|set| Blocks::new(store.comm(), store.mesh[set].sizes.owned));
    store.comm().agree(global_entries(store, map, &from, &to))
}

/// Collective. The same for every map.
pub fn global_maps(store: &Store) -> Result<()> {
    if store.distribution.has_halos() {
        return Ok(());
    }
    let blocks: Vec<Blocks> = store.mesh.sets.iter().map(|set| Blocks::new(store.comm(), set.sizes.owned)).collect();
    let check = |map: &Map| global_entries(store, map, &blocks[map.from.0], &blocks[map.to.0]);
    let checked = store.comm().agree(store.mesh.maps.iter().try_for_each(check));
    checked.map_err(|error| error.within("checking what op_decl_map was given"))
}

fn global_entries(store: &Store, map: &Map, from: &Blocks, to: &Blocks) -> Result<()> {
    entries(store, map, map.global().values().iter().copied(), from.mine().start, to.total())
}

/// Checks 0-based entries, of which the first is in the global row `first_row`, against a set of `targets` elements.
pub(super) fn entries(
    store: &Store,
    map: &Map,
    entries: impl Iterator<Item = Global> + Clone,
    first_row: u64,
    targets: u64,
) -> Result<()> {
    let Some((at, entry)) = entries.clone().enumerate().find(|(_, entry)| entry.0 >= targets) else { return Ok(()) };
    let base = i64::from(store.flags.map_base);
    let row = (first_row + (at / map.dim) as u64) as i64 + base;
    let value = (entry.0 as i64).wrapping_add(base);
    let all_within = |shift: u64| entries.clone().all(|entry| entry.0.wrapping_add(shift) < targets);
    let hint = match base {
        0 if all_within(u64::MAX) => "; the map looks 1-based (OP_MAPS_BASE_INDEX=1 accepts that)",
        1 if all_within(1) => ", numbered from 1; the map looks 0-based",
        1 => ", numbered from 1",
        _ => "",
    };
    let name = &map.name;
    let set = &store.mesh[map.to].name;
    Err(Error::new(format!("map {name:?} row {row} points to {value}, but set {set:?} has {targets} elements{hint}")))
}

/// Checks that an overlay has no more rows than the dat that it shows.
pub(super) fn overlay(mesh: &Mesh, overlay: &Dat) -> Result<()> {
    let Storage::Overlay(holder) = overlay.storage else { return Ok(()) };
    let set = &mesh[overlay.set];
    let shown = &mesh[holder];
    let rows = set.sizes.total();
    let available = mesh[shown.set].sizes.total();
    ensure!(
        rows <= available,
        "set {:?} has {rows} elements here, but the dat {:?} that it overlays has {available}",
        set.name,
        shown.name
    );
    Ok(())
}
