//! Saving dats and the program's scalars, and bringing them back on any number of ranks.

mod geometry;
mod rotation;
mod state;

use std::path::Path;

use bytemuck::cast_slice;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::{Place, Store};
use crate::base::{DatId, Error, MapId, Rank, Result, SetId};
use crate::forest::{Blocks, Forest};
use crate::io::checkpoint::{
    self, Checkpoint, Entry, Item, Label, MapRecord, MeshRecord, NewCheckpoint, Selection, SetRecord, Standing,
};
use crate::io::hdf5;
use crate::mesh::layout::{self, Rows};
use crate::mesh::{Map, Mesh};
use crate::sys::heap;
pub use rotation::Rotations;
pub use state::{Chosen, State, Variable};
use state::{Member, labels};

impl Store {
    /// Collective. Replaces a file with a checkpoint. The variables' values are the root's.
    pub fn save_checkpoint(&mut self, path: &Path, state: State) -> Result<()> {
        let sets = joined_sets(&self.mesh, &state);
        let mut mesh = self.record_mesh(&state, &sets)?;
        mesh.geometry = self.record_geometry(&state, &sets)?;
        self.notice_namesakes(&state);
        let displaced = self.displaced_dats(&state);
        let library = hdf5::load_to_write(self.comm(), path)?;
        let mut file = NewCheckpoint::create(self.comm(), &library, path, mesh, state.selection)?;
        for Member { dat, item, declared } in state.dats {
            let standing = Standing { declared, is_displaced: displaced.contains(&dat) };
            self.with_declared_rows(dat, |store, rows| file.add(store.comm(), item, standing, rows))?;
        }
        for Variable { item, bytes } in state.variables {
            let roots_row = Rows::new(&bytes, bytes.len()).slice(0..usize::from(self.context.comm.is_root()));
            file.add(self.comm(), item, Standing::default(), roots_row)?;
        }
        file.finish(self.comm())
    }

    /// The dats of a checkpoint without a list that seem to have one another's roles at the moment.
    fn displaced_dats(&mut self, state: &State) -> FxHashSet<DatId> {
        let displaced: FxHashSet<DatId> =
            self.files.rotations.displaced().filter(|_| state.selection == Selection::All).collect();
        if let Some(Member { item, .. }) = state.dats.iter().find(|member| displaced.contains(&member.dat)) {
            self.context
                .notices
                .notice(format!("the program seems to swap {item} with another, so its checkpoints need keys"));
        }
        displaced
    }

    /// A load of all dats will refuse these, which the user should hear before the restart.
    fn notice_namesakes(&mut self, state: &State) {
        let mut seen = FxHashSet::default();
        let mut items = state.dats.iter().map(|member| &member.item).filter(|_| state.selection == Selection::All);
        if let Some(item) = items.find(|item| !seen.insert((&item.label.name, item.likeness()))) {
            self.context
                .notices
                .notice(format!("{item} has a namesake, so loading this checkpoint will need a list of dats"));
        }
    }

    /// Collective. Fills the dats and variables from a checkpoint.
    pub fn load_checkpoint(&mut self, path: &Path, state: &mut State) -> Result<()> {
        let mesh = self.record_mesh(state, &joined_sets(&self.mesh, state))?;
        let file = Checkpoint::open(self.comm(), path)?;
        for map in file.check_mesh(&mesh)? {
            self.context
                .notices
                .notice(format!("checkpoint {path:?} was saved without map {map}, so that cannot be compared"));
        }
        if let Some(item) = self.other_geometry(state, file.geometry())? {
            let cause = Error::new(format!("it is for another mesh: {item} has other coordinates there"));
            self.tolerate_error(checkpoint::blame(path, cause))?;
        }
        let entries = file.entries_for(&state.items(), state.selection)?;
        let (of_dats, of_variables) = entries.split_at(state.dats.len());
        // A halo under way would bring old values.
        self.finish_exchanges()?;
        for (member, entry) in state.dats.iter().zip(of_dats) {
            self.load_dat(&file, member.dat, entry)?;
        }
        self.announce_loaded(state)?;
        let on_root = Blocks::new(self.comm(), usize::from(self.context.comm.is_root()));
        for (Variable { bytes, .. }, entry) in state.variables.iter_mut().zip(of_variables) {
            let mine = layout::span(0..on_root.owned(), bytes.len());
            file.read(self.comm(), entry, &on_root, &mut bytes[mine])?;
            self.context.comm.broadcast(Rank::ROOT, bytes);
        }
        Ok(())
    }

    fn load_dat(&mut self, file: &Checkpoint<'_>, dat: DatId, entry: &Entry) -> Result<()> {
        let set = self.mesh[dat].set;
        let width = self.mesh[dat].shape.row_bytes();
        let blocks = self.declared_blocks(set);
        let origins = self.origins(set);
        let mut declared = self.context.comm.agree(self.mesh[dat].allocate(blocks.owned()))?;
        file.read(self.comm(), entry, &blocks, declared.values_mut())?;
        let (owned, _) = self.mesh.rows_mut(dat).split_at(origins.len());
        let comm = &*self.context.comm;
        let declared = Rows::new(declared.values(), width);
        heap::for_object("dat", &entry.item.label.name, || {
            Forest::of_rows(comm, &blocks, origins).pull(comm, declared, owned)
        });
        Ok(())
    }

    /// Records that the host has new values for the dats, and for their overlays.
    fn announce_loaded(&mut self, state: &State) -> Result<()> {
        let loaded: Vec<DatId> = state.dats.iter().map(|member| member.dat).collect();
        let holders: FxHashSet<DatId> = loaded.iter().copied().collect();
        let views = self.mesh.dats().map(|(id, _)| id).filter(|&id| holders.contains(&self.mesh.holder(id)));
        for view in views.collect::<Vec<_>>() {
            self.mark_written(view, Place::Host);
            self.gaps.note_replacement(view);
        }
        // Programs hand `data_d` to libraries, without a loop that would bring the values there.
        self.upload(&loaded)
    }

    /// Collective. The `sets` and the maps among them, once it is clear that all ranks mean the same state.
    fn record_mesh(&self, state: &State, sets: &FxHashSet<SetId>) -> Result<MeshRecord> {
        self.check_same_on_all_ranks(&state.items(), state.selection)?;
        if !self.has_halos() {
            self.check_global_maps()?;
        }
        let record_set =
            |set: SetId| SetRecord { label: state.sets[set.0].clone(), size: self.declared_blocks(set).total() };
        let map_labels = labels(self.mesh.maps.iter().map(|map| (&map.name, (map.from, map.to))));
        let maps = self.mesh.map_ids().zip(map_labels).filter(|(map, _)| sets.contains(&self.mesh[*map].from));
        Ok(MeshRecord {
            sets: self.mesh.set_ids().filter(|set| sets.contains(set)).map(record_set).collect(),
            maps: maps.map(|(map, label)| self.record_map(map, label, &state.sets)).collect::<Result<_>>()?,
            geometry: Vec::new(),
        })
    }

    fn record_map(&self, map: MapId, label: Label, sets: &[Label]) -> Result<MapRecord> {
        let Map { from, to, dim, .. } = &self.mesh[map];
        let entries = self.context.comm.agree(self.declared_entries(map, |entry| entry.0.to_le()))?;
        let rows = Rows::new(cast_slice(&entries), layout::extent(*dim, size_of::<u64>()));
        let checksum = checkpoint::checksum(self.comm(), self.origins(*from).into_iter().map(|row| row.0), rows);
        Ok(MapRecord { label, from: sets[from.0].clone(), to: sets[to.0].clone(), checksum })
    }

    /// Collective. Ranks with different lists would wait for one another in different places.
    fn check_same_on_all_ranks(&self, items: &[&Item], selection: Selection) -> Result<()> {
        let mine = xxh3_64(&serde_json::to_vec(&(items, selection)).expect("items are plain data"));
        if self.comm().reduce(mine, |roots, _| roots) == mine {
            return self.context.comm.agree(Ok(()));
        }
        let rank = self.context.comm.rank().0;
        let list = items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        self.context
            .comm
            .agree(Err(Error::new(format!("rank {rank} passes other dats or scalars than rank 0: [{list}]"))))
    }
}

/// The sets of a state's dats, and all that maps join to them.
fn joined_sets(mesh: &Mesh, state: &State) -> FxHashSet<SetId> {
    let mut neighbours = vec![Vec::new(); mesh.sets.len()];
    for map in &mesh.maps {
        neighbours[map.from.0].push(map.to);
        neighbours[map.to.0].push(map.from);
    }
    let mut joined = FxHashSet::default();
    let mut unvisited: Vec<SetId> = state.dats.iter().map(|member| mesh[member.dat].set).collect();
    while let Some(set) = unvisited.pop() {
        if joined.insert(set) {
            unvisited.extend(&neighbours[set.0]);
        }
    }
    joined
}
