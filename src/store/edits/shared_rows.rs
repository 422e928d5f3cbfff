//! A row of a map that runs on several ranks must be changed on all of them alike. No rank can tell that alone, and a
//! loop cannot afford to ask, so the ranks compare such rows before any results leave the library.

use super::super::Store;
use crate::base::{Global, MapId, Result, ensure};
use crate::forest::Blocks;
use crate::mesh::layout::{self, Rows, RowsMut};

impl Store {
    /// Collective. The changed maps that any rank has used on its exec halo since the last call.
    pub fn take_maps_to_compare(&mut self) -> Vec<MapId> {
        let mine = std::mem::take(&mut self.edits.maps.uncompared);
        if self.context.comm.size() == 1
            || self.context.comm.has_ended()
            || !self.has_halos()
            || self.context.comm.sum(mine.len()) == 0
        {
            return Vec::new();
        }
        let mut is_listed: Vec<u8> = self.mesh.map_ids().map(|map| mine.contains(&map).into()).collect();
        self.context.comm.reduce_each(&mut is_listed, u8::max);
        self.mesh.map_ids().filter(|map| is_listed[map.0] != 0).collect()
    }

    /// Collective. Checks that the exec halo's rows of a map name the same elements as their owners' rows.
    pub fn compare_shared_rows(&self, map: MapId) -> Result<()> {
        let map = &self.mesh[map];
        let [from, to] = [map.from, map.to].map(|set| self.mesh[set].sizes);
        let forest_of = |set| &self.halo(set).expect("halos exist").forest;

        let owned = Blocks::new(self.comm(), to.owned).globals();
        let mut numbers = owned.clone();
        numbers.resize(to.total(), Global(0));
        forest_of(map.to).pull(self.comm(), Rows::new(&owned, 1), RowsMut::new(&mut numbers, 1));

        let number = |entry: &crate::base::Local| numbers.get(entry.index()).copied().unwrap_or(Global(u64::MAX));
        let mine: Vec<Global> = map.local().values().iter().map(number).collect();
        let mine = Rows::new(&mine, map.dim);
        let mut owners = vec![Global(0); layout::extent(from.total(), map.dim)];
        forest_of(map.from).pull(self.comm(), mine, RowsMut::new(&mut owners, map.dim));
        let owners = Rows::new(&owners, map.dim);

        let check = |row: usize| {
            ensure!(
                mine.row(row) == owners.row(row),
                "the program has changed map {:?}, but not alike on all ranks: row {row} of rank {}, in its exec halo, \
                 differs from its owner's, so loops have gone wrong; change size + exec_size rows on every rank",
                map.name,
                self.context.comm.rank().0
            );
            Ok(())
        };
        self.context.comm.agree((from.owned..from.runnable()).try_for_each(check))
    }
}
