//! Halos: which of other ranks' elements this one needs, and the local numbering that holds them.
//!
//! Owners compute. An element that reaches another rank's elements also runs there, in that rank's exec halo. Whatever
//! else owned and exec elements reach is the non-exec halo.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::base::{Global, Local, MapId, Result, SetId};
use crate::comm::{Comm, Sorter, by_rank};
use crate::forest::{Blocks, Forest, Links, RowSet, renumber_links};
use crate::mesh::layout::{Rows, RowsMut};
use crate::mesh::{Entries, Map, Mesh, Origin, Role, Sizes, Storage, layout};
use crate::sys::heap;

/// One set's halo on this rank.
#[derive(Debug, Default)]
pub struct Halo {
    /// Owned rows are its roots, and halo rows its leaves, both by their local numbers.
    pub forest: Forest,
    /// Owned rows that run on other ranks too.
    pub export_exec: Links,
    /// Owned rows that other ranks only read.
    pub export_nonexec: Links,
    /// The exec halo, by each owner's numbers. Until rows are renumbered, those are from before it put its core first.
    pub import_exec: Links,
    /// The non-exec halo, likewise.
    pub import_nonexec: Links,
}

impl Halo {
    /// Whether this rank shares no row of the set with another.
    pub fn is_empty(&self) -> bool {
        self.forest.roots.is_empty() && self.forest.leaves.is_empty()
    }

    /// Gives each owned row the new number that `renumber` says. Exchanges need no more.
    pub fn renumber_owned(&mut self, renumber: impl Fn(Local) -> Local) {
        for links in [&mut self.forest.roots, &mut self.export_exec, &mut self.export_nonexec] {
            renumber_links(links, &renumber);
        }
    }

    /// Collective. Gives the imported rows the numbers that their owners now have for them.
    pub fn update_imports(&mut self, comm: &dyn Comm) {
        let Self { export_exec, export_nonexec, import_exec, import_nonexec, .. } = self;
        for (exports, imports) in [(export_exec, import_exec), (export_nonexec, import_nonexec)] {
            let sends: Vec<_> = exports.iter().map(|(rank, rows)| (*rank, cast_slice(rows))).collect();
            let mut receives: Vec<_> = imports.iter_mut().map(|(rank, rows)| (*rank, cast_slice_mut(rows))).collect();
            comm.swap(&sends, &mut receives);
        }
    }
}

/// Collective. Takes a mesh whose maps are global, adds halos, puts core elements first and makes the maps local.
pub fn create(comm: &dyn Comm, mesh: &mut Mesh) -> Result<Vec<Halo>> {
    let blocks: Vec<Blocks> = mesh.sets.iter().map(|set| Blocks::new(comm, set.sizes.owned)).collect();
    let exec: Vec<Exec> = mesh.set_ids().map(|set| Exec::find(comm, mesh, &blocks, set)).collect();
    let pull = |map: &Map| heap::for_object("map", &map.name, || exec[map.from.0].forest.pulled(comm, map.global()));
    let exec_rows: Vec<Vec<Global>> = mesh.maps.iter().map(pull).collect();
    let number = |set: SetId| {
        Numbering::new(&blocks[set.0], &exec[set.0], foreign(mesh, set, &blocks[set.0], &exec[set.0], &exec_rows))
    };
    let numberings: Vec<Numbering> = mesh.set_ids().map(number).collect();
    let resized = mesh.sets.iter_mut().zip(&numberings).try_for_each(|(set, numbering)| set.resize(numbering.sizes));
    comm.agree(resized)?;
    for (map, exec_rows) in mesh.map_ids().zip(exec_rows) {
        localise(mesh, map, &exec_rows, &numberings)?;
    }
    let finish = |(set, (exec, numbering)): (SetId, (Exec, Numbering))| {
        let halo = connect(comm, exec, &numbering);
        move_rows(comm, mesh, set, &numbering, &halo.forest)?;
        Ok(halo)
    };
    (0..).map(SetId).zip(exec.into_iter().zip(numberings)).map(finish).collect()
}

/// Collective. Drops the halos and makes the maps global again. Owned rows stay where they are.
pub fn dissolve(comm: &dyn Comm, mesh: &mut Mesh, halos: Vec<Halo>) {
    for (set, halo) in mesh.set_ids().zip(halos) {
        let sizes = mesh[set].sizes;
        let owned = Blocks::new(comm, sizes.owned).globals();
        let mut numbers = owned.clone();
        numbers.resize(sizes.total(), Global(0));
        halo.forest.pull(comm, Rows::new(&owned, 1), RowsMut::new(&mut numbers, 1));
        for map in &mesh.sets[set.0].maps_to {
            let map = &mut mesh.maps[map.0];
            let entries = map.local().slice(0..mesh.sets[map.from.0].sizes.owned).values();
            map.entries = Entries::Global(entries.iter().map(|entry| numbers[entry.index()]).collect());
        }
        mesh[set].sizes = Sizes::whole(sizes.owned);
    }
}

/// The elements of a set that run on more than one rank.
struct Exec {
    /// From exported rows to the exec halo, counted from 0.
    forest: Forest,
    /// The exec halo, in ascending order.
    imported: Vec<Global>,
    /// The owned rows that reach other ranks through maps that are only read, and so run here alone.
    readers: Vec<Local>,
}

impl Exec {
    fn find(comm: &dyn Comm, mesh: &Mesh, blocks: &[Blocks], set: SetId) -> Self {
        let mut exports = Sorter::default();
        let mut readers = Vec::new();
        for map in mesh[set].maps_from.iter().map(|&map| &mesh[map]) {
            let targets = &blocks[map.to.0];
            for (row, entries) in map.global().iter().enumerate() {
                let mut foreign = entries.iter().filter(|&&entry| targets.local(entry).is_none());
                if map.role == Role::ReadOnly {
                    readers.extend(foreign.next().map(|_| Local::new(row)));
                } else {
                    for &entry in foreign {
                        exports.push(targets.locate(entry).0, Local::new(row));
                    }
                }
            }
        }
        let mut exports = exports.finish();
        for (_, rows) in &mut exports {
            // Each map's rows ascend already, and this sort merges such runs.
            rows.sort();
            rows.dedup();
        }
        let forest = Forest::from_roots(comm, exports);
        let global = |rows: &[Local]| rows.iter().map(|row| blocks[set.0].global(row.index())).collect::<Vec<_>>();
        let numbers: Vec<_> = forest.roots.iter().map(|(rank, rows)| (*rank, global(rows))).collect();
        Self { forest, imported: comm.exchange(&numbers).into_iter().flat_map(|(_, rows)| rows).collect(), readers }
    }
}

/// A set's whole halo: the exec halo, and all that runnable rows reach on other ranks.
fn foreign(mesh: &Mesh, set: SetId, blocks: &Blocks, exec: &Exec, exec_rows: &[Vec<Global>]) -> RowSet {
    let maps = mesh[set].maps_to.iter().map(|&map| (&mesh[map], &exec_rows[map.0]));
    let reached = maps.flat_map(|(map, exec_rows)| map.global().values().iter().chain(exec_rows));
    RowSet::new(blocks.total(), reached.chain(&exec.imported).copied().filter(|&row| blocks.local(row).is_none()))
}

/// A set's local numbering.
struct Numbering {
    blocks: Blocks,
    sizes: Sizes,
    /// For each owned row, where it was before.
    previous: Vec<Local>,
    /// The inverse of `previous`.
    place: Vec<Local>,
    /// The exec halo, then the non-exec halo.
    ghosts: Vec<Global>,
    /// The same rows, and the place of each.
    foreign: RowSet,
    foreign_places: Vec<Local>,
}

impl Numbering {
    fn new(blocks: &Blocks, exec: &Exec, foreign: RowSet) -> Self {
        let owned = blocks.owned();
        let mut running = exec.imported.iter().peekable();
        let nonexec: Vec<Global> =
            foreign.rows().iter().copied().filter(|row| running.next_if_eq(&row).is_none()).collect();
        let mut is_core = vec![true; owned];
        let exported = exec.forest.roots.iter().flat_map(|(_, rows)| rows);
        for row in exported.chain(&exec.readers) {
            is_core[row.index()] = false;
        }
        let mut previous = Vec::with_capacity(owned);
        previous.extend((0..owned).filter(|&row| is_core[row]).map(Local::new));
        let sizes = Sizes { core: previous.len(), owned, exec: exec.imported.len(), nonexec: nonexec.len() };
        previous.extend((0..owned).filter(|&row| !is_core[row]).map(Local::new));
        let ghosts = [exec.imported.as_slice(), &nonexec].concat();
        let mut foreign_places = vec![Local(0); ghosts.len()];
        for (&row, place) in ghosts.iter().zip(owned as u32..) {
            foreign_places[foreign.place(row)] = Local(place);
        }
        let place = layout::inverse(&previous);
        Self { blocks: blocks.clone(), sizes, previous, place, ghosts, foreign, foreign_places }
    }

    fn local(&self, row: Global) -> Local {
        self.blocks
            .local(row)
            .map_or_else(|| self.foreign_places[self.foreign.place(row)], |row| self.place[row.index()])
    }
}

fn localise(mesh: &mut Mesh, id: MapId, exec_rows: &[Global], numberings: &[Numbering]) -> Result<()> {
    let map = &mesh[id];
    let from = &numberings[map.from.0];
    let to = &numberings[map.to.0];
    let global = map.global();
    let mut table = mesh.allocate_map(map, from.sizes.runnable())?;
    let rows = from.previous.iter().map(|row| global.row(row.index())).chain(Rows::new(exec_rows, map.dim).iter());
    for (local_row, row) in table.values_mut::<Local>().chunks_exact_mut(map.dim).zip(rows) {
        for (local, &entry) in local_row.iter_mut().zip(row) {
            *local = to.local(entry);
        }
    }
    mesh[id].entries = Entries::Local(table);
    Ok(())
}

fn connect(comm: &dyn Comm, exec: Exec, numbering: &Numbering) -> Halo {
    let (exec_ghosts, nonexec_ghosts) = numbering.ghosts.split_at(numbering.sizes.exec);
    let mut forest = Forest::of_rows(comm, &numbering.blocks, numbering.ghosts.iter().copied());
    renumber_links(&mut forest.roots, |row| numbering.place[row.index()]);
    renumber_links(&mut forest.leaves, |ghost| Local::new(numbering.sizes.owned + ghost.index()));
    // Each neighbour asked for its exec halo first.
    let mut export_exec = Links::new();
    let mut export_nonexec = Links::new();
    for (rank, rows) in &forest.roots {
        let running = exec.forest.roots.binary_search_by_key(rank, |(rank, _)| *rank);
        let (running, read) = rows.split_at(running.map_or(0, |link| exec.forest.roots[link].1.len()));
        export_exec.extend((!running.is_empty()).then(|| (*rank, running.to_vec())));
        export_nonexec.extend((!read.is_empty()).then(|| (*rank, read.to_vec())));
    }
    let roots_of = |ghosts: &[Global]| by_rank(ghosts.iter().map(|&row| numbering.blocks.locate(row)));
    let import_exec = roots_of(exec_ghosts);
    let import_nonexec = roots_of(nonexec_ghosts);
    Halo { forest, export_exec, export_nonexec, import_exec, import_nonexec }
}

/// Puts a set's dats in their local order, with their halos filled.
fn move_rows(comm: &dyn Comm, mesh: &mut Mesh, set: SetId, numbering: &Numbering, halo: &Forest) -> Result<()> {
    let Numbering { sizes, previous, blocks, .. } = numbering;
    if sizes.core < sizes.owned {
        let origin = mesh[set].origin.take();
        let origin_of =
            |row: &Local| origin.as_ref().map_or(blocks.global(row.index()), |origin| origin.of(row.index()));
        mesh[set].origin = Some(Origin::new(previous.iter().map(origin_of)));
    }
    let mut ghosts = halo.clone();
    renumber_links(&mut ghosts.leaves, |row| Local::new(row.index() - sizes.owned));
    for dat in mesh.stored_on(set) {
        if *sizes != Sizes::whole(sizes.owned) {
            let mut buffer = mesh.allocate_dat(&mesh[dat], sizes.total())?;
            Rows::new(mesh.buffer(dat).values::<u8>(), mesh[dat].shape.row_bytes())
                .gather(previous, buffer.values_mut());
            mesh[dat].storage = Storage::Buffer(buffer);
        }
        let name = mesh[dat].name.clone();
        let (owned, halo_rows) = mesh.rows_mut(dat).split_at(sizes.owned);
        heap::for_object("dat", &name, || ghosts.pull(comm, owned.as_rows(), halo_rows));
        mesh[dat].stale_halo = false;
    }
    Ok(())
}
