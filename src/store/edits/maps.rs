//! Maps whose tables the program has had in hand. Plans, the device's copy and halos were all made from a table.
//!
//! A row that runs on several ranks must be changed on all of them alike. No rank can tell that alone, and a loop cannot
//! afford to ask, so the ranks compare such rows before any results leave the library.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Error, Global, Local, MapId, Rank, Result, bail, ensure};
use crate::context::Context;
use crate::forest::{Blocks, Links};
use crate::mesh::layout::{Rows, RowsMut};
use crate::mesh::{Entries, layout};
use crate::store::Store;
use crate::store::parts::EditedMap;

/// Whether loops use anything that is made from a map's entries: plans, halos, or a copy on a device.
pub fn derives_from_maps(context: &Context) -> bool {
    context.is_threaded() || context.options.reproducible || context.open_device.is_some() || context.comm.size() > 1
}

/// Whether the ranks make plans together, so that none can drop one alone.
#[inline]
pub fn plans_jointly(context: &Context) -> bool {
    context.options.reproducible && context.comm.size() > 1
}

fn entry(store: &mut Store, map: MapId) -> &mut EditedMap {
    store.edits.maps.get_mut(store.epoch()).edited.entry(map).or_default()
}

/// Records that the program may have written to a map, which had this `fingerprint` before, if that is known.
pub fn note_map_access(store: &mut Store, map: MapId, fingerprint: Option<u64>) {
    let edited = entry(store, map);
    edited.fingerprint = edited.fingerprint.or(fingerprint);
    edited.must_compare = true;
}

/// Gives a map the table that the program has hung on it, and returns the old one.
pub fn replace_entries(store: &mut Store, map: MapId, entries: Entries) -> Entries {
    let edited = entry(store, map);
    edited.must_compare = true;
    edited.is_replaced = true;
    std::mem::replace(&mut store.mesh[map].entries, entries)
}

/// If the program has changed a map, checks it, and counts the change.
pub fn settle_map(store: &mut Store, map: MapId) -> Result<()> {
    let Some(&before) = store.edits.of_map(store.epoch(), map).filter(|edited| edited.must_compare) else {
        return Ok(());
    };
    let table = bytemuck::cast_slice(store.mesh[map].local().values());
    let fingerprint = Some(store.edits.fingerprint(&store.context, table));
    *entry(store, map) = EditedMap { must_compare: false, is_replaced: false, ..before };
    if fingerprint == before.fingerprint {
        return Ok(());
    }
    let blame = |error: Error| error.within(format_args!("the program has changed map {:?}", store.mesh[map].name));
    let found = examine(store, map).map_err(blame)?;
    *entry(store, map) = EditedMap { fingerprint, changes: before.changes + 1, ..found };
    store.mirrors.as_mut().map_or(Ok(()), |mirrors| mirrors.update_map(&store.mesh, map))
}

/// Checks a changed table against its target set and the halos.
fn examine(store: &Store, id: MapId) -> Result<EditedMap> {
    ensure!(
        store.edits.maps.get(store.epoch()).is_none_or(|maps| !maps.in_joint_plans.contains(&id)),
        "a loop has used it, and under LOP2_REPRODUCIBLE several ranks cannot plan that again"
    );
    let map = &store.mesh[id];
    let from = &store.mesh[map.from];
    let to = &store.mesh[map.to];
    let halos = store.distribution.halos();
    let whole = &halos[map.to.0].forest;
    let filled = store.routes.get(store.epoch()).and_then(|routes| routes.partial_halo(id)).unwrap_or(whole);
    let owners: FxHashMap<Local, Rank> = rows_with_ranks(&filled.leaves).collect();
    let exported: FxHashSet<(Local, Rank)> = rows_with_ranks(&halos[map.from.0].export_exec).collect();
    let mut found = EditedMap::default();
    for (row, entries) in map.local().slice(0..from.sizes.runnable()).iter().enumerate() {
        for entry in entries.iter().filter(|entry| entry.index() >= to.sizes.owned) {
            let value = entry.0 as i32;
            let rows = to.sizes.total();
            ensure!(
                entry.index() < rows,
                "row {row} points to {value}, but set {:?} has {rows} elements here",
                to.name
            );
            if whole.leaves.is_empty() {
                continue;
            }
            let Some(&owner) = owners.get(entry).filter(|_| store.mesh.reaches_halo(id)) else {
                bail!("row {row} points to {value}, in a part of the halo that is not exchanged for this map");
            };
            found.core_reaches_halo |= row < from.sizes.core;
            if row < from.sizes.owned && !exported.contains(&(Local::new(row), owner)) {
                found.unshared.get_or_insert((row, owner));
            }
        }
    }
    Ok(found)
}

fn rows_with_ranks(links: &Links) -> impl Iterator<Item = (Local, Rank)> {
    links.iter().flat_map(|(rank, rows)| rows.iter().map(|&row| (row, *rank)))
}

/// Collective. The changed maps that any rank has used on its exec halo since the last call.
pub fn take_maps_to_compare(store: &mut Store) -> Vec<MapId> {
    let mine = std::mem::take(&mut store.edits.maps.get_mut(store.epoch()).uncompared);
    let comm = store.comm();
    if comm.size() == 1 || comm.has_ended() || !store.distribution.has_halos() || comm.sum(mine.len()) == 0 {
        return Vec::new();
    }
    let mut is_listed: Vec<u8> = store.mesh.map_ids().map(|map| mine.contains(&map).into()).collect();
    comm.reduce_each(&mut is_listed, u8::max);
    store.mesh.map_ids().filter(|map| is_listed[map.0] != 0).collect()
}

/// Collective. Checks that the exec halo's rows of a map name the same elements as their owners' rows.
pub fn compare_shared_rows(store: &Store, map: MapId) -> Result<()> {
    let comm = store.comm();
    let map = &store.mesh[map];
    let from = store.mesh[map.from].sizes;
    let to = store.mesh[map.to].sizes;
    let halos = store.distribution.halos();

    let owned = Blocks::new(comm, to.owned).globals();
    let mut numbers = owned.clone();
    numbers.resize(to.total(), Global(0));
    halos[map.to.0].forest.pull(comm, Rows::new(&owned, 1), RowsMut::new(&mut numbers, 1));

    let number = |entry: &Local| numbers.get(entry.index()).copied().unwrap_or(Global(u64::MAX));
    let mine: Vec<Global> = map.local().values().iter().map(number).collect();
    let mine = Rows::new(&mine, map.dim);
    let mut owners = vec![Global(0); layout::extent(from.total(), map.dim)];
    halos[map.from.0].forest.pull(comm, mine, RowsMut::new(&mut owners, map.dim));
    let owners = Rows::new(&owners, map.dim);

    let check = |row: usize| {
        ensure!(
            mine.row(row) == owners.row(row),
            "the program has changed map {:?}, but not alike on all ranks: row {row} of rank {}, in its exec halo, \
             differs from its owner's, so loops have gone wrong; change size + exec_size rows on every rank",
            map.name,
            comm.rank().0
        );
        Ok(())
    };
    comm.agree((from.owned..from.runnable()).try_for_each(check))
}
