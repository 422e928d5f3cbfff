//! Results, in the order that the program declared them.

use std::ops::Range;

use bytemuck::Pod;

use super::{Place, Store};
use crate::base::{DatId, Error, Global, Local, MapId, Result, SetId, ensure};
use crate::forest::{Blocks, Forest, Ghosts};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::sys::heap;

impl Store {
    /// Collective. The numbering that the program declared a set in.
    pub fn declared_blocks(&self, set: SetId) -> Blocks {
        Blocks::new(self.comm(), self.mesh[set].declared)
    }

    /// The size of the rows that this rank declared of a dat.
    pub fn declared_bytes(&self, dat: DatId) -> usize {
        layout::extent(self.mesh[self.mesh[dat].set].declared, self.mesh[dat].shape.row_bytes())
    }

    /// Collective. Copies the rows that this rank declared into `out`.
    pub fn fetch(&mut self, dat: DatId, out: &mut [u8]) -> Result<()> {
        let blocks = self.declared_blocks(self.mesh[dat].set);
        self.fetch_part(dat, &blocks, 0..blocks.total(), out)
    }

    /// Collective. Checks an inclusive range of a dat's declared global rows, numbered from `base`, and numbers it from 0.
    pub fn range(&self, dat: DatId, first: i64, last: i64, base: i64) -> Result<Range<u64>> {
        let name = &self.mesh[dat].name;
        let total = self.declared_blocks(self.mesh[dat].set).total();
        let within = first >= base && first <= last + 1 && last - base < total as i64;
        ensure!(
            within,
            "dat {name:?} has {total} elements, numbered from {base}, so it has no range {first} to {last}"
        );
        Ok((first - base) as u64..(last + 1 - base) as u64)
    }

    /// Collective. Copies a range of the declared global rows into `out`. Each rank may ask for its own.
    pub fn fetch_range(&mut self, dat: DatId, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
        let blocks = self.declared_blocks(self.mesh[dat].set);
        let width = self.mesh[dat].shape.row_bytes();
        let mut bounds = [[rows.start; 2], [rows.end; 2]];
        self.context.comm.reduce_each(&mut bounds, |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        if bounds.iter().any(|[least, greatest]| least != greatest) {
            return self.with_declared_rows(dat, |store, declared| {
                let forest = Forest::of_rows(store.comm(), &blocks, rows.map(Global));
                let pull = || forest.pull(store.comm(), declared, RowsMut::new(out, width));
                heap::for_object("dat", &store.mesh[dat].name, pull);
                Ok(())
            });
        }
        let part_of = |block: Range<u64>| {
            let [start, end] =
                [block.start, block.end].map(|row| (row.clamp(rows.start, rows.end) - rows.start) as usize);
            layout::span(start..end, width)
        };
        self.fetch_part(dat, &blocks, rows.clone(), &mut out[part_of(blocks.mine())])?;
        for rank in self.context.comm.ranks().filter(|&rank| !part_of(blocks.of(rank)).is_empty()) {
            self.context.comm.broadcast(rank, &mut out[part_of(blocks.of(rank))]);
        }
        Ok(())
    }

    /// Collective. Gives each rank those of `rows` that it declared.
    fn fetch_part(&mut self, dat: DatId, blocks: &Blocks, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
        self.make_current(dat, Place::Host)?;
        let owned = self.mesh.owned_rows(dat);
        let origin = &self.mesh[self.mesh[dat].set].origin;
        if let Some(former) = self.mesh[self.mesh[dat].set].former_rows().filter(|_| self.context.comm.size() == 1) {
            let wanted = &former[rows.start as usize..rows.end as usize];
            self.fill(RowsMut::new(out, owned.width()), |part, room| owned.gather(&wanted[part], room));
            return Ok(());
        }
        // A rank's part starts where its block or the range does, whichever is later.
        let skipped = |block: Range<u64>| rows.start.clamp(block.start, block.end) - block.start;
        if self.context.comm.sum(usize::from(origin.is_some())) == 0 {
            out.copy_from_slice(&owned.slice(skipped(blocks.mine()) as usize..owned.count()).values()[..out.len()]);
            return Ok(());
        }
        let origins = (0..owned.count())
            .map(|row| (Local::new(row), origin.as_ref().map_or(blocks.global(row), |origin| origin.of(row))));
        let leaves = origins.filter(|(_, origin)| rows.contains(&origin.0)).map(|(row, origin)| {
            let (rank, home) = blocks.locate(origin);
            (row, (rank, Local(home.0 - skipped(blocks.of(rank)) as u32)))
        });
        let push = || Forest::new(self.comm(), leaves).push(self.comm(), owned, RowsMut::new(out, owned.width()));
        heap::for_object("dat", &self.mesh[dat].name, push);
        Ok(())
    }

    /// Collective. Calls `visit` with the rows that this rank declared, which are copied only if any have moved.
    pub fn with_declared_rows<T>(
        &mut self,
        dat: DatId,
        visit: impl FnOnce(&Self, Rows<'_, u8>) -> Result<T>,
    ) -> Result<T> {
        let set = self.mesh[dat].set;
        if self.context.comm.sum(usize::from(self.mesh[set].origin.is_some())) == 0 {
            self.make_current(dat, Place::Host)?;
            return visit(self, self.mesh.owned_rows(dat));
        }
        let mut copy = self.mesh[dat].allocate(self.mesh[set].declared)?;
        self.fetch(dat, copy.values_mut())?;
        visit(self, Rows::new(copy.values(), self.mesh[dat].shape.row_bytes()))
    }

    /// Collective. The rows that this rank declared of a map, with the entries that it declared, from 0.
    pub(crate) fn declared_table<T: Pod>(&self, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
        let from = self.mesh[map].from;
        let dim = self.mesh[map].dim;
        let mut entries = self.context.comm.agree(self.declared_entries(map, narrow))?;
        if self.context.comm.sum(usize::from(self.mesh[from].origin.is_some())) > 0 {
            let mut at_home = bytemuck::zeroed_vec(layout::extent(self.mesh[from].declared, dim));
            let forest = Forest::of_rows(self.comm(), &self.declared_blocks(from), self.origins(from));
            forest.push(self.comm(), Rows::new(&entries, dim), RowsMut::new(&mut at_home, dim));
            entries = at_home;
        }
        Ok(entries)
    }

    /// Collective. A map's owned rows, with each entry as its target's place in the declared order.
    pub(crate) fn declared_entries<T: Pod>(&self, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
        let map = &self.mesh[map];
        let mut numbers: Vec<T> = self.origins(map.to).into_iter().map(narrow).collect();
        let Some(halo) = self.halo(map.to) else {
            let entries = map.global().values();
            let ghosts = Ghosts::new(self.comm(), &Blocks::new(self.comm(), numbers.len()), entries.iter().copied());
            ghosts.update(self.comm(), &mut numbers);
            return Ok(entries.iter().map(|&entry| numbers[ghosts.number(entry).index()]).collect());
        };
        let owned = numbers.clone();
        numbers.resize(self.mesh[map.to].sizes.total(), T::zeroed());
        halo.forest.pull(self.comm(), Rows::new(&owned, 1), RowsMut::new(&mut numbers, 1));
        // Programs write to maps.
        let stray =
            |entry: &Local| Error::new(format!("map {:?} now points to {}, outside its set", map.name, entry.0 as i32));
        let entries = map.local().slice(0..self.mesh[map.from].sizes.owned).values();
        entries.iter().map(|entry| numbers.get(entry.index()).copied().ok_or_else(|| stray(entry))).collect()
    }

    /// Collective. Each owned row's place in the declared order.
    pub(crate) fn origins(&self, set: SetId) -> Vec<Global> {
        let declared = self.declared_blocks(set);
        self.mesh[set].origin.as_ref().map_or_else(|| declared.globals(), |origin| origin.to_vec())
    }
}
