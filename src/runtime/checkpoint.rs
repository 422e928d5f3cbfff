//! Saving dats and the program's scalars, and bringing them back on any number of ranks.

use std::path::Path;

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::{Place, Runtime};
use crate::base::{DatId, Error, MapId, Rank, Result, SetId, ensure};
use crate::forest::{Blocks, Forest};
use crate::io::checkpoint::{self, Checkpoint, Item, Label, MapRecord, MeshRecord, NewCheckpoint, SetRecord};
use crate::mesh::layout::{self, Rows};
use crate::mesh::{Map, Mesh};
use crate::sys::heap;

/// A variable of the program's, which has one value for all ranks.
pub struct Variable {
    item: Item,
    /// Its `dim` values.
    pub bytes: Vec<u8>,
}

impl Variable {
    /// A variable of `dim` values that holds `bytes` now.
    pub fn new(name: &str, dim: usize, type_name: &str, bytes: Vec<u8>) -> Self {
        let (label, type_name) = (Label::after([], name), type_name.to_owned());
        Self { item: Item { label, set: None, dim, type_name, value_bytes: bytes.len() / dim }, bytes }
    }
}

/// What a call saves or loads.
pub struct State {
    dats: Vec<(DatId, Item)>,
    /// The program's variables.
    pub variables: Vec<Variable>,
}

impl State {
    /// The `chosen` ones of `all` the dats, which are in the order of declaration. An overlay stands for what it shows.
    pub fn new(mesh: &Mesh, all: &[DatId], chosen: &[DatId], variables: Vec<Variable>) -> Result<Self> {
        for (position, Variable { item, .. }) in variables.iter().enumerate() {
            ensure!(!variables[..position].iter().any(|other| other.item.is(item)), "{item} is given twice");
        }
        let describe = |position: usize| {
            let dat = &mesh[all[position]];
            let beside = all[..position].iter().map(|&other| &mesh[other]).filter(|other| other.set == dat.set);
            Item {
                label: Label::after(beside.map(|other| &other.name), &dat.name),
                set: Some(set_label(mesh, dat.set)),
                dim: dat.shape.dim,
                type_name: dat.shape.type_name.clone(),
                value_bytes: dat.shape.value_bytes,
            }
        };
        let is_chosen = |&position: &usize| chosen.iter().any(|&dat| mesh.holder(dat) == all[position]);
        let dats = (0..all.len()).filter(is_chosen).map(|position| (all[position], describe(position))).collect();
        Ok(Self { dats, variables })
    }

    fn items(&self) -> Vec<&Item> {
        self.dats.iter().map(|(_, item)| item).chain(self.variables.iter().map(|variable| &variable.item)).collect()
    }
}

impl Runtime {
    /// Collective. Replaces a file with a checkpoint. The variables' values are the root's.
    pub fn save_checkpoint(&mut self, path: &Path, state: State) -> Result<()> {
        let mesh = self.record_mesh(&state)?;
        let mut file = NewCheckpoint::create(self.comm(), path, mesh)?;
        for (dat, item) in state.dats {
            self.with_declared_rows(dat, |runtime, rows| file.add(runtime.comm(), item, rows))?;
        }
        for Variable { item, bytes } in state.variables {
            file.add(self.comm(), item, Rows::new(&bytes, bytes.len()).slice(0..usize::from(self.comm.is_root())))?;
        }
        file.finish(self.comm())
    }

    /// Collective. Fills the dats and variables from a checkpoint.
    pub fn load_checkpoint(&mut self, path: &Path, state: &mut State) -> Result<()> {
        let mesh = self.record_mesh(state)?;
        let file = Checkpoint::open(self.comm(), path)?;
        for map in file.check(&mesh, &state.items())? {
            self.notice(format!("checkpoint {path:?} was saved without map {map}, so that cannot be compared"));
        }
        // A halo under way would bring old values.
        self.finish_exchanges()?;
        state.dats.iter().try_for_each(|(dat, item)| self.load_dat(&file, *dat, item))?;
        let on_root = Blocks::new(self.comm(), usize::from(self.comm.is_root()));
        for Variable { item, bytes } in &mut state.variables {
            let mine = layout::span(0..on_root.owned(), bytes.len());
            file.read(self.comm(), item, &on_root, &mut bytes[mine])?;
            self.comm.broadcast(Rank::ROOT, bytes);
        }
        Ok(())
    }

    fn load_dat(&mut self, file: &Checkpoint<'_>, dat: DatId, item: &Item) -> Result<()> {
        let (set, width) = (self.mesh[dat].set, self.mesh[dat].shape.row_bytes());
        let (blocks, origins) = (self.declared_blocks(set), self.origins(set));
        let mut declared = self.comm.agree(self.mesh[dat].allocate(blocks.owned()))?;
        file.read(self.comm(), item, &blocks, declared.values_mut())?;
        let (owned, _) = self.mesh.rows_mut(dat).split_at(origins.len());
        let (comm, declared) = (&*self.comm, Rows::new(declared.values(), width));
        heap::for_object("dat", &item.label.name, || {
            Forest::of_rows(comm, &blocks, origins).pull(comm, declared, owned)
        });
        let views: Vec<DatId> = self.mesh.dats().map(|(id, _)| id).filter(|&id| self.mesh.holder(id) == dat).collect();
        views.into_iter().for_each(|view| self.mark_written(view, Place::Host));
        // Programs hand `data_d` to libraries, without a loop that would bring the values there.
        self.upload(&[dat])
    }

    /// Collective. The part of the mesh that the dats are on, once it is clear that all ranks mean the same state.
    fn record_mesh(&self, state: &State) -> Result<MeshRecord> {
        self.check_same_on_all_ranks(&state.items())?;
        if !self.has_halos() {
            self.check_global_maps()?;
        }
        let sets = joined_sets(&self.mesh, state.dats.iter().map(|(dat, _)| self.mesh[*dat].set));
        let maps = self.mesh.map_ids().filter(|&map| sets.contains(&self.mesh[map].from));
        let record_set =
            |&set| SetRecord { label: set_label(&self.mesh, set), size: self.declared_blocks(set).total() };
        Ok(MeshRecord {
            sets: sets.iter().map(record_set).collect(),
            maps: maps.map(|map| self.record_map(map)).collect::<Result<_>>()?,
        })
    }

    fn record_map(&self, map: MapId) -> Result<MapRecord> {
        let Map { name, from, to, dim, .. } = &self.mesh[map];
        let beside = self.mesh.maps[..map.0].iter().filter(|other| (other.from, other.to) == (*from, *to));
        let entries = self.comm.agree(self.declared_entries(map, |entry| entry.0.to_le()))?;
        let rows = Rows::new(cast_slice(&entries), layout::extent(*dim, size_of::<u64>()));
        Ok(MapRecord {
            label: Label::after(beside.map(|other| &other.name), name),
            from: set_label(&self.mesh, *from),
            to: set_label(&self.mesh, *to),
            checksum: checkpoint::checksum(self.comm(), self.origins(*from).into_iter().map(|row| row.0), rows),
        })
    }

    /// Collective. Ranks with different lists would wait for one another in different places.
    fn check_same_on_all_ranks(&self, items: &[&Item]) -> Result<()> {
        let mine = xxh3_64(&serde_json::to_vec(items).expect("items are plain data"));
        if self.comm().reduce(mine, |roots, _| roots) == mine {
            return self.comm.agree(Ok(()));
        }
        let (rank, list) = (self.comm.rank().0, items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        self.comm.agree(Err(Error::new(format!("rank {rank} passes other dats or scalars than rank 0: [{list}]"))))
    }
}

fn set_label(mesh: &Mesh, set: SetId) -> Label {
    Label::after(mesh.sets[..set.0].iter().map(|other| &other.name), &mesh[set].name)
}

/// The given sets and all that maps join to them, in the order of declaration.
fn joined_sets(mesh: &Mesh, given: impl Iterator<Item = SetId>) -> Vec<SetId> {
    let mut joined = vec![false; mesh.sets.len()];
    given.for_each(|set| joined[set.0] = true);
    while let Some(map) = mesh.maps.iter().find(|map| joined[map.from.0] != joined[map.to.0]) {
        (joined[map.from.0], joined[map.to.0]) = (true, true);
    }
    mesh.set_ids().filter(|set| joined[set.0]).collect()
}
