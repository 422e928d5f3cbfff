//! The sets and maps that a checkpoint is for, as it records them.

use bytemuck::cast_slice;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::file::checksum;
use super::index::{Label, MapRecord, MeshRecord, SetRecord};
use super::state::{State, labels};
use crate::base::{MapId, Result, SetId, bail};
use crate::comm::Comm;
use crate::mesh::layout::{self, Rows};
use crate::mesh::{Map, Mesh};
use crate::store::{Store, numbering, validate};

/// Collective. The `sets` and the maps among them, once it is clear that all ranks mean the same state.
pub fn record(store: &Store, state: &State, sets: &FxHashSet<SetId>) -> Result<MeshRecord> {
    let mesh = &store.mesh;
    store.comm().agree(compare_with_root(store.comm(), state))?;
    validate::global_maps(store)?;
    let record_set = |set: SetId| SetRecord {
        label: state.sets[set.0].clone(),
        size: numbering::declared_blocks(store, set).total(),
    };
    let map_labels = labels(mesh.maps.iter().map(|map| (&map.name, (map.from, map.to))));
    let maps = mesh.map_ids().zip(map_labels).filter(|(map, _)| sets.contains(&mesh[*map].from));
    Ok(MeshRecord {
        sets: mesh.set_ids().filter(|set| sets.contains(set)).map(record_set).collect(),
        maps: maps.map(|(map, label)| record_map(store, map, label, &state.sets)).collect::<Result<_>>()?,
        geometry: Vec::new(),
    })
}

fn record_map(store: &Store, map: MapId, label: Label, sets: &[Label]) -> Result<MapRecord> {
    let Map { from, to, dim, .. } = &store.mesh[map];
    let entries = store.comm().agree(numbering::declared_entries(store, map, |entry| entry.0.to_le()))?;
    let rows = Rows::new(cast_slice(&entries), layout::extent(*dim, size_of::<u64>()));
    let checksum = checksum(store.comm(), numbering::origins(store, *from).into_iter().map(|row| row.0), rows);
    Ok(MapRecord { label, from: sets[from.0].clone(), to: sets[to.0].clone(), checksum })
}

/// Collective. Ranks with different lists would wait for one another in different places.
fn compare_with_root(comm: &dyn Comm, state: &State) -> Result<()> {
    let items = state.items();
    let mine = xxh3_64(&serde_json::to_vec(&(&items, state.selection)).expect("items are plain data"));
    if comm.reduce(mine, |roots, _| roots) != mine {
        let list = items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        bail!("rank {} passes other dats or scalars than rank 0: [{list}]", comm.rank().0);
    }
    Ok(())
}

/// The sets of a state's dats, and all that maps join to them.
pub fn joined_sets(mesh: &Mesh, state: &State) -> FxHashSet<SetId> {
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
