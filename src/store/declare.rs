//! Declaring sets, maps and dats.

use std::ops::Range;

use super::{Fresh, Place, Statement, Store};
use crate::base::{DatId, Error, Global, Local, MapId, Result, SetId, TypeName, ensure, limits};
use crate::forest::{Blocks, Forest};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Dat, Entries, Map, Mesh, Role, Shape, Storage, fill};
use crate::sys::{HostBuffer, heap, huge};

/// What a new dat holds.
pub enum Contents<'a> {
    /// Zeros.
    Zeros,
    /// A copy of these rows, which are those of the elements that this rank declared.
    Copy(&'a [u8]),
    /// The same rows, which the dat keeps using in place for as long as they need not move.
    InPlace(HostBuffer),
}

impl Store {
    /// Declares a set, of which this rank holds `len` elements.
    pub fn declare_set(&mut self, name: &str, len: usize) -> SetId {
        self.distribution.add_set();
        let set = self.mesh.add_set(name, len);
        self.note_declaration(|mesh| Statement::of_set(mesh, set));
        set
    }

    /// Declares a map, from a row of global entries for each element that this rank declared.
    pub fn declare_map<T>(&mut self, name: &str, (from, to): (SetId, SetId), entries: Rows<'_, T>) -> Result<MapId>
    where
        T: Copy + Into<i64> + Sync,
    {
        self.reopen().map_err(|error| error.within(format_args!("map {name:?}")))?;
        heap::trim_before(size_of_val(entries.values()));
        let base = i64::from(self.flags.map_base);
        let global = |&entry: &T| Global(entry.into().wrapping_sub(base) as u64);
        let mut map = Map {
            name: name.to_owned(),
            from,
            to,
            dim: entries.width(),
            entries: Entries::Global(Vec::new()),
            role: Role::General,
        };
        if self.context.comm.size() > 1 {
            // The entries are checked when the ranks have told one another their sizes.
            let table = heap::for_object("map", name, || huge::collect(entries.values().iter().map(global)));
            let map = self.mesh.add_map(Map { entries: Entries::Global(table), ..map });
            self.note_declaration(|mesh| Statement::of_map(mesh, map));
            return Ok(map);
        }
        check_entries(&self.mesh, &map, entries.values().iter().map(global), 0, self.mesh[to].declared as u64, base)?;
        let mut table = self.mesh.allocate_map(&map, self.mesh[from].sizes.total())?;
        let (order, places) = (self.declared_order(from), self.declared_order(to).map(|order| layout::inverse(&order)));
        let local =
            |entry: &T| places.as_ref().map_or(Local(global(entry).0 as u32), |at| at[global(entry).0 as usize]);
        let translate = |room: &mut [Local], given: &[T]| room.iter_mut().zip(given).for_each(|(a, b)| *a = local(b));
        let (declared_rows, _) = RowsMut::new(table.values_mut(), map.dim).split_at(entries.count());
        self.fill(declared_rows, |rows, room| match &order {
            None => translate(room, entries.slice(rows).values()),
            Some(order) => (room.chunks_exact_mut(entries.width()).zip(&order[rows]))
                .for_each(|(room, row)| translate(room, entries.row(row.index()))),
        });
        if order.is_none() || places.is_none() {
            self.note_unordered_set();
        }
        map.entries = Entries::Local(table);
        let map = self.mesh.add_map(map);
        self.mirrors.iter_mut().try_for_each(|mirrors| mirrors.mirror_map(&self.mesh, map))?;
        Ok(map)
    }

    /// Collective. Checks a map that has just been declared, if its entries are global, and so still unchecked.
    pub(crate) fn check_declared_map(&self, map: MapId) -> Result<()> {
        let map = &self.mesh[map];
        let Entries::Global(entries) = &map.entries else { return Ok(()) };
        let first_row = self.declared_blocks(map.from).mine().start;
        let targets = self.declared_blocks(map.to).total();
        let base = self.flags.map_base.into();
        self.comm().agree(check_entries(&self.mesh, map, entries.iter().copied(), first_row, targets, base))
    }

    /// Collective. Checks every map against the size of its target set, unless the maps are local by now.
    pub(crate) fn check_global_maps(&self) -> Result<()> {
        if self.has_halos() {
            return Ok(());
        }
        let blocks: Vec<Blocks> = self.mesh.sets.iter().map(|set| Blocks::new(self.comm(), set.sizes.owned)).collect();
        let check = |map: &Map| {
            let first_row = blocks[map.from.0].mine().start;
            let targets = blocks[map.to.0].total();
            let entries = map.global().values().iter().copied();
            check_entries(&self.mesh, map, entries, first_row, targets, self.flags.map_base.into())
        };
        let checked = self.context.comm.agree(self.mesh.maps.iter().try_for_each(check));
        checked.map_err(|error| error.within("checking what op_decl_map was given"))
    }

    /// The shape of a dat with `dim` values of `value_bytes` each, whose type the program calls `type_text`.
    pub fn shape(&self, dim: usize, value_bytes: usize, type_text: &str) -> Result<Shape> {
        limits::check_name("its type", type_text)?;
        limits::at_most(limits::DIM, dim, "its dim")?;
        let TypeName { name, soa } = TypeName::parse(type_text);
        let shape = Shape { dim, value_bytes, type_name: name.to_owned(), soa: soa || self.flags.auto_soa };
        limits::at_most(limits::ROW_BYTES, shape.row_bytes(), "the size of its rows in bytes")?;
        Ok(shape)
    }

    /// How many rows a dat on `set` is declared with: those that this rank declared.
    pub fn rows_to_declare(&self, set: SetId) -> usize {
        self.mesh[set].declared
    }

    /// Declares a dat, from rows in declared order. Collective once a partitioner has moved the mesh. For a block, all
    /// ranks that own any rows must bring them if one does.
    pub fn declare_dat(&mut self, name: &str, set: SetId, shape: Shape, contents: Contents<'_>) -> Result<DatId> {
        if !self.distribution.has_migrated() || self.mesh[set].is_pinned {
            return self.store_dat(name, set, shape, contents);
        }
        let dat = self.store_dat(name, set, shape, Contents::Zeros)?;
        self.meet_about("op_decl_dat", dat)?;
        // A rank that declared no elements may pass NULL where the others pass values.
        if self.context.comm.sum(usize::from(!matches!(contents, Contents::Zeros))) == 0 {
            return Ok(dat);
        }
        let zeros;
        let declared = match &contents {
            Contents::Copy(rows) => rows,
            Contents::InPlace(buffer) => buffer.values(),
            Contents::Zeros => {
                zeros = self.mesh[dat].allocate(self.mesh[set].declared)?;
                zeros.values()
            }
        };
        let forest = Forest::of_rows(self.comm(), &self.declared_blocks(set), self.origins(set));
        let declared = Rows::new(declared, self.mesh[dat].shape.row_bytes());
        let owned = self.mesh[set].sizes.owned;
        let (owned, _) = self.mesh.rows_mut(dat).split_at(owned);
        heap::for_object("dat", name, || forest.pull(&*self.context.comm, declared, owned));
        self.mark_written(dat, Place::Host);
        self.upload(&[dat])?;
        Ok(dat)
    }

    /// Declares a dat whose rows are all on the rank that declared them, unless they are a block's, or zeros.
    pub(super) fn store_dat(&mut self, name: &str, set: SetId, shape: Shape, contents: Contents<'_>) -> Result<DatId> {
        if let Contents::Copy(rows) = contents {
            heap::trim_before(rows.len());
        }
        let contents = match contents {
            // Zeros take no memory until they are written, and by then the program has often freed its own array.
            Contents::Copy(rows) if self.context.comm.size() == 1 && is_zero(rows) => Contents::Zeros,
            other => other,
        };
        let stale_halo = !matches!(contents, Contents::Zeros);
        let empty = Storage::Buffer(HostBuffer::zeroed(0)?);
        let mut dat = Dat { name: name.to_owned(), set, shape, storage: empty, temporary: false, stale_halo };
        let as_declared = self.mesh[set].origin.is_none() && self.mesh[set].sizes.total() == self.mesh[set].declared;
        dat.storage = Storage::Buffer(match contents {
            Contents::Zeros => self.mesh.allocate_dat(&dat, self.mesh[set].sizes.total())?,
            Contents::InPlace(buffer) if as_declared => buffer,
            Contents::InPlace(buffer) => self.copy_of(&dat, buffer.values())?,
            Contents::Copy(rows) => self.copy_of(&dat, rows)?,
        });
        self.add_dat(dat)
    }

    fn copy_of(&self, dat: &Dat, values: &[u8]) -> Result<HostBuffer> {
        let set = &self.mesh[dat.set];
        let source = Rows::new(values, dat.shape.row_bytes());
        let mut buffer = self.mesh.allocate_dat(dat, set.sizes.total())?;
        let (owned, _) = RowsMut::new(buffer.values_mut(), source.width()).split_at(set.sizes.owned);
        if let Some(forest) = self.way_to_boxes(dat.set) {
            forest.pull(self.comm(), source, owned);
            return Ok(buffer);
        }
        match self.declared_order(dat.set) {
            None => self.fill(owned, |rows, room| room.copy_from_slice(source.slice(rows).values())),
            Some(order) => self.fill(owned, |rows, room| source.gather(&order[rows], room)),
        }
        Ok(buffer)
    }

    /// Each owned row's place in this rank's declared block, if rows have moved, but only within their ranks.
    fn declared_order(&self, set: SetId) -> Option<Vec<Local>> {
        let origin = self.mesh[set].origin.as_ref().filter(|_| !self.distribution.has_migrated())?;
        let first = origin.iter().min().map_or(0, |first| first.0);
        Some(origin.iter().map(|row| Local((row.0 - first) as u32)).collect())
    }

    /// Declares a dat on `set` that shows the first rows of `shown`.
    pub fn declare_overlay(&mut self, set: SetId, shown: DatId) -> Result<DatId> {
        let holder = self.mesh.holder(shown);
        let Dat { name, shape, stale_halo, .. } = &self.mesh[shown];
        let overlay = Dat {
            name: format!("{name}_overlay"),
            set,
            shape: shape.clone(),
            storage: Storage::Overlay(holder),
            temporary: false,
            stale_halo: *stale_halo,
        };
        check_overlay(&self.mesh, &overlay)?;
        self.line_up([set, self.mesh[holder].set])?;
        self.add_dat(overlay)
    }

    pub(super) fn add_dat(&mut self, dat: Dat) -> Result<DatId> {
        let is_zero = !dat.stale_halo;
        let dat = self.mesh.add_dat(dat);
        self.note_declaration(|mesh| Statement::of_dat(mesh, dat));
        self.note_dat(dat);
        self.fresh.resize(self.fresh.len().max(dat.0 + 1), Fresh::Both);
        self.fresh[dat.0] = Fresh::Both;
        self.written.resize(self.fresh.len(), false);
        self.edits.dats.forget(dat);
        if let Some(mirrors) =
            self.mirrors.as_mut().filter(|_| self.distribution.halos().is_some() && self.mesh.holder(dat) == dat)
        {
            mirrors.mirror_dat(&self.mesh, dat, is_zero)?;
        }
        Ok(dat)
    }

    /// Frees a dat that no overlay shows, and returns its storage.
    pub fn free_dat(&mut self, dat: DatId) -> Result<Storage> {
        self.finish_exchanges()?;
        self.mirrors.iter_mut().for_each(|mirrors| mirrors.forget_dat(dat));
        self.gaps.forget(dat);
        self.temporaries.strike(dat);
        Ok(self.mesh.remove_dat(dat).storage)
    }

    /// Gives a dat the name that the program has written into its handle.
    pub fn rename(&mut self, dat: DatId, name: &str) {
        self.mesh.rename_dat(dat, name);
    }

    /// Fills a new table, on the threads that will use it.
    pub(super) fn fill<T: Copy + Send>(&self, table: RowsMut<'_, T>, write: impl Fn(Range<usize>, &mut [T]) + Sync) {
        fill(self.context.is_threaded().then_some(&self.context.pool), table, write);
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(4096).all(|page| page.iter().fold(0, |bits, byte| bits | byte) == 0)
}

/// Checks that an overlay has no more rows than the dat that it shows.
pub(super) fn check_overlay(mesh: &Mesh, overlay: &Dat) -> Result<()> {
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

/// Checks 0-based entries, of which the first is in the global row `first_row`, against a set of `targets` elements.
pub(super) fn check_entries(
    mesh: &Mesh,
    map: &Map,
    entries: impl Iterator<Item = Global> + Clone,
    first_row: u64,
    targets: u64,
    base: i64,
) -> Result<()> {
    let Some((at, entry)) = entries.clone().enumerate().find(|(_, entry)| entry.0 >= targets) else { return Ok(()) };
    let row = (first_row + (at / map.dim) as u64) as i64 + base;
    let value = (entry.0 as i64).wrapping_add(base);
    let all_within = |shift: u64| entries.clone().all(|entry| entry.0.wrapping_add(shift) < targets);
    let hint = match base {
        0 if all_within(u64::MAX) => "; the map looks 1-based (OP_MAPS_BASE_INDEX=1 accepts that)",
        1 if all_within(1) => ", numbered from 1; the map looks 0-based",
        1 => ", numbered from 1",
        _ => "",
    };
    let set = &mesh[map.to].name;
    Err(Error::new(format!(
        "map {:?} row {row} points to {value}, but set {set:?} has {targets} elements{hint}",
        map.name
    )))
}
