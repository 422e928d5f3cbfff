//! A row of a map that runs on several ranks must be changed on all of them alike. No rank can tell that alone, and a
//! loop cannot afford to ask, so the ranks compare such rows before any results leave the library.

use crate::base::{Global, Local, MapId, Result, ensure};
use crate::forest::Blocks;
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::store::Store;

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
