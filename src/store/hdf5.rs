//! Declaring from HDF5 files, and writing to them. Files have the order and numbering that the program declared.

use std::path::Path;

use bytemuck::{Pod, cast_slice};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declare::check_entries;
use super::{Contents, Store};
use crate::base::{DatId, Error, Global, Local, MapId, Result, SetId};
use crate::forest::{Blocks, Forest, Ghosts};
use crate::io::hdf5::{self, Format, Kind, Role, Source, Table, Writer};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Entries, Shape};
use crate::sys::HostBuffer;

impl Store {
    /// Collective. Declares a set whose size is the value of the dataset `name`, or else the rows of `table`.
    pub fn read_set(&mut self, path: &Path, name: &str, table: Option<&str>) -> Result<SetId> {
        let dataset = table.unwrap_or(name);
        let source = Source::find(self.comm(), path, dataset)?.ok_or_else(|| missing(path, dataset))?;
        if table.is_none() {
            source.expect_values()?;
        }
        let size = match table {
            Some(_) => source.rows(),
            None => bytemuck::pod_read_unaligned(&source.read_all(self.comm(), 1, Kind::Unsigned(8))?),
        };
        let len = block_len(size, &self.shares(), self.context.comm.rank().index());
        let most = self.comm().reduce(len, u64::max);
        let limit = Local::LIMIT;
        if most > limit as u64 {
            let excess = format!("a set of {size} would put {most} elements on one rank, but the limit is {limit}");
            return Err(source.blame(Error::new(excess)));
        }
        Ok(self.declare_set(name, len as usize))
    }

    /// Collective. Declares a map from a dataset, if the file has it.
    pub fn read_map(&mut self, path: &Path, name: &str, sets: (SetId, SetId), dim: usize) -> Result<Option<MapId>> {
        let Some(source) = self.find(path, name, "map")? else { return Ok(None) };
        if self.declared_blocks(sets.1).total() <= i32::MAX as u64 {
            self.read_map_as::<i32>(&source, name, sets, dim).map(Some)
        } else {
            self.read_map_as::<i64>(&source, name, sets, dim).map(Some)
        }
    }

    fn read_map_as<T>(&mut self, source: &Source<'_>, name: &str, sets: (SetId, SetId), dim: usize) -> Result<MapId>
    where
        T: Pod + Into<i64> + Sync,
    {
        let rows = self.declared_blocks(sets.0);
        let targets = self.declared_blocks(sets.1).total();
        let table = self.read_rows(source, sets.0, dim, Kind::Signed(size_of::<T>()))?;
        let map = self.declare_map(name, sets, Rows::new(table.values::<T>(), dim));
        let map = map.map_err(|error| source.blame(error))?;
        // Entries that stay global would be checked only later, when their file is no longer known.
        let Entries::Global(entries) = &self.mesh[map].entries else { return Ok(map) };
        let first = rows.mine().start;
        let base = self.flags.map_base.into();
        let checked = check_entries(&self.mesh, &self.mesh[map], entries.iter().copied(), first, targets, base);
        self.context.comm.agree(checked).map(|()| map).map_err(|error| source.blame(error))
    }

    /// Collective. Declares a dat from a dataset, if the file has it.
    pub fn read_dat(
        &mut self,
        path: &Path,
        name: &str,
        set: SetId,
        dim: usize,
        type_text: &str,
    ) -> Result<Option<DatId>> {
        let Some(source) = self.find(path, name, "dat")? else { return Ok(None) };
        let kind = self.kind_to_read(&source, type_text)?;
        let shape = self.shape(dim, kind.bytes(), type_text).map_err(|error| source.blame(error))?;
        let rows = self.read_rows(&source, set, dim, kind)?;
        self.declare_dat(name, set, shape, Contents::InPlace(rows)).map(Some)
    }

    /// Collective. The `dim` values of a constant. Only under `LOP2_LENIENT` may the file lack it.
    pub fn read_constant(&mut self, path: &Path, name: &str, dim: usize, kind: Kind) -> Result<Option<Vec<u8>>> {
        let Some(source) = Source::find(self.comm(), path, name)? else {
            return self.tolerate_error(missing(path, name)).map(|()| None);
        };
        source.expect_values().or_else(|error| self.tolerate_error(error))?;
        let values = source.read_all(self.comm(), dim, kind)?;
        self.notice_conversion(&source, kind);
        Ok(Some(values))
    }

    fn find<'a>(&mut self, path: &'a Path, name: &'a str, role: &str) -> Result<Option<Source<'a>>> {
        let source = Source::find(self.comm(), path, name)?;
        match &source {
            None => self.context.notices.notice(format!("{role} {name:?} not found in {path:?}")),
            Some(source) => source.expect_values().or_else(|error| self.tolerate_error(error))?,
        }
        Ok(source)
    }

    /// [`Self::tolerate`], for an error that has its own exit status.
    pub(super) fn tolerate_error(&mut self, error: Error) -> Result<()> {
        self.context.notices.tolerate(error.to_string()).map_err(|refusal| refusal.with_status(error.status()))
    }

    /// Only the file knows the size of a type of the program's own.
    fn kind_to_read(&mut self, source: &Source<'_>, type_text: &str) -> Result<Kind> {
        let held = source.kind();
        let kind = Kind::named(type_text).or(matches!(held, Kind::Opaque(_)).then_some(held));
        let kind =
            kind.ok_or_else(|| source.blame(Error::new(format!("it holds {held}, not the type {type_text:?}"))))?;
        self.notice_conversion(source, kind);
        Ok(kind)
    }

    fn notice_conversion(&mut self, source: &Source<'_>, kind: Kind) {
        let held = source.kind();
        if held != kind && kind != Kind::Bool {
            self.context.notices.notice(source.blame(Error::new(format!("converting {held} to {kind}"))).to_string());
        }
    }

    /// Collective. The rows that this rank declared of `set`, in a buffer that a dat can keep.
    fn read_rows(&self, source: &Source<'_>, set: SetId, dim: usize, kind: Kind) -> Result<HostBuffer> {
        let blocks = self.declared_blocks(set);
        let width = layout::extent(dim, kind.bytes());
        source.expect_table(&self.mesh[set].name, blocks.total(), dim)?;
        let room = self.context.comm.agree(self.mesh.new_array(layout::extent(self.mesh[set].declared, width)));
        let mut room = room.map_err(|error| source.blame(error))?;
        if self.context.is_threaded() {
            self.fill(RowsMut::new(room.values_mut::<u8>(), width), |_, share| share.fill(0));
        }
        source.read(self.comm(), blocks.mine(), kind, room.values_mut()).map(|()| room)
    }

    /// Collective. Writes a dat to a file as the dataset `name`, or else under its own name.
    pub fn write_dat(&mut self, dat: DatId, type_text: &str, path: &Path, name: Option<&str>) -> Result<()> {
        let name = name.unwrap_or(&self.mesh[dat].name).to_owned();
        let kind = self.kind_of(dat);
        let mut idle_readers = std::mem::take(&mut self.files.idle_readers);
        let added = self.with_declared_rows(dat, |store, rows| {
            let table = Table { name: &name, role: Role::Dat(type_text), kind, rows };
            hdf5::add(store.comm(), path, &table, &mut idle_readers)
        });
        self.files.idle_readers = idle_readers;
        added
    }

    /// Collective. Writes the root's values of a constant to a file.
    pub fn write_constant(
        &mut self,
        path: &Path,
        name: &str,
        type_text: &str,
        kind: Kind,
        values: &[u8],
    ) -> Result<()> {
        let table = Table::of_roots(self.comm(), name, Role::Constant(type_text), kind, values);
        hdf5::add(&*self.context.comm, path, &table, &mut self.files.idle_readers)
    }

    /// Collective. Replaces a file with all sets and maps, under these names, and these dats with their type strings.
    pub fn write_mesh(
        &mut self,
        path: &Path,
        sets: &[String],
        maps: &[String],
        dats: &[(DatId, String)],
    ) -> Result<()> {
        if !self.has_halos() {
            self.check_global_maps()?;
        }
        let library = hdf5::load_to_write(self.comm(), path)?;
        let file = Writer::replacing(self.comm(), &library, path, Format::Earliest)?;
        let dat_names = dats.iter().map(|(dat, _)| &self.mesh[*dat].name);
        let given: Vec<String> = sets.iter().chain(maps).chain(dat_names).cloned().collect();
        let names = distinct(&given);
        for (given, name) in given.iter().zip(&names).filter(|(given, name)| given != name) {
            self.context
                .notices
                .notice(format!("{given:?} cannot name another dataset of {path:?}, so that is written as {name:?}"));
        }
        let mut names = names.iter();
        for (set, name) in self.mesh.set_ids().zip(&mut names) {
            file.write_set(self.comm(), name, self.declared_blocks(set).total())?;
        }
        for (map, name) in self.mesh.map_ids().zip(&mut names) {
            if self.declared_blocks(self.mesh[map].to).total() <= i32::MAX as u64 {
                self.add_map_to(&file, map, name, |entry| entry.0 as i32)?;
            } else {
                self.add_map_to(&file, map, name, |entry| entry.0 as i64)?;
            }
        }
        for ((dat, type_text), name) in dats.iter().zip(names) {
            let kind = self.kind_of(*dat);
            self.with_declared_rows(*dat, |store, rows| {
                file.write(store.comm(), &Table { name, role: Role::Dat(type_text), kind, rows })
            })?;
        }
        file.finish(self.comm())
    }

    fn kind_of(&self, dat: DatId) -> Kind {
        let Shape { type_name, value_bytes, .. } = &self.mesh[dat].shape;
        Kind::of(type_name, *value_bytes)
    }

    fn add_map_to<T: Pod>(&self, file: &Writer<'_>, map: MapId, name: &str, narrow: fn(Global) -> T) -> Result<()> {
        let entries = self.declared_table(map, narrow)?;
        let dim = self.mesh[map].dim;
        let rows = Rows::new(cast_slice(&entries), layout::extent(dim, size_of::<T>()));
        file.write(self.comm(), &Table { name, role: Role::Map, kind: Kind::Signed(size_of::<T>()), rows })
    }

    /// Collective. The rows that this rank declared of a map, with the entries that it declared, from 0.
    pub(super) fn declared_table<T: Pod>(&self, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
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
    pub(super) fn declared_entries<T: Pod>(&self, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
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
    pub(super) fn origins(&self, set: SetId) -> Vec<Global> {
        let declared = self.declared_blocks(set);
        self.mesh[set].origin.as_ref().map_or_else(|| declared.globals(), |origin| origin.to_vec())
    }
}

fn missing(path: &Path, name: &str) -> Error {
    hdf5::blame(path, name, Error::new("there is no such dataset"))
}

/// How many of `size` rows go to `rank`, when ranks take consecutive blocks in proportion to `shares`.
fn block_len(size: u64, shares: &[f64], rank: usize) -> u64 {
    let start = |rank: usize| {
        let [before, all] = [&shares[..rank], shares].map(|shares| shares.iter().sum::<f64>());
        if rank == shares.len() { size } else { ((size as f64 * before / all) as u64).min(size) }
    };
    start(rank + 1) - start(rank)
}

/// The names, of which any that is empty or repeats an earlier one gets the first suffix `_2`, `_3`, … that is free.
pub(super) fn distinct(names: &[String]) -> Vec<String> {
    let key = |name: &str| name.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
    let given: FxHashSet<String> = names.iter().map(|name| key(name)).collect();
    let mut taken = FxHashSet::from_iter([String::new()]);
    let mut suffixes = FxHashMap::default();
    let choose = |name: &String| {
        let numbers = suffixes.entry(key(name)).or_insert(2..);
        let suffixed = numbers.map(|number| format!("{name}_{number}")).filter(|other| !given.contains(&key(other)));
        std::iter::once(name.clone())
            .chain(suffixed)
            .find(|name| taken.insert(key(name)))
            .expect("numbers do not run out")
    };
    names.iter().map(choose).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_follow_the_shares() {
        let lengths =
            |size, shares: &[f64]| (0..shares.len()).map(|rank| block_len(size, shares, rank)).collect::<Vec<_>>();
        assert_eq!(lengths(10, &[1.0; 3]), [3, 3, 4]);
        assert_eq!(lengths(2, &[1.0; 5]), [0, 0, 1, 0, 1]);
        assert_eq!(lengths(10_000_000_000, &[3.0, 1.0, 1.0]), [6_000_000_000, 2_000_000_000, 2_000_000_000]);
    }

    #[test]
    fn repeated_names_leave_the_others_theirs() {
        let names = ["x", "x", "x_2", "/x", ""].map(String::from);
        assert_eq!(distinct(&names), ["x", "x_3", "x_2", "/x_4", "_2"]);
    }
}
