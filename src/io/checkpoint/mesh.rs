//! The mesh that a checkpoint is for, as it records it: sets, maps and coordinates.
//!
//! OP2 does not say which dats are coordinates. They are among the floating-point dats that nothing has written since they
//! were declared: those that the program has passed as coordinates or named so, or else any that looks like them.

use bytemuck::cast_slice;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::file::checksum;
use super::index::{GeometryRecord, Item, Label, MapRecord, MeshRecord, SetRecord};
use super::state::{Member, State, labels};
use crate::base::{DatId, MapId, Result, SetId, bail};
use crate::comm::Comm;
use crate::io::hdf5::Kind;
use crate::mesh::layout::Rows;
use crate::mesh::{Map, Mesh, layout};
use crate::store::{Place, Store, numbering, validate};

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

/// Collective. The coordinates on the `sets` of a checkpoint, of which the program has made some `known`.
pub fn record_geometry(
    store: &mut Store,
    known: &FxHashSet<DatId>,
    state: &State,
    sets: &FxHashSet<SetId>,
) -> Result<Vec<GeometryRecord>> {
    let saved: FxHashSet<DatId> = state.dats.iter().map(|member| member.dat).collect();
    let targets: FxHashSet<SetId> = store.mesh.maps.iter().map(|map| map.to).collect();
    let is_candidate = |Member { dat, item, .. }: &&Member| {
        sets.contains(&store.mesh[*dat].set) && matches!(item.kind(), Kind::Float(_)) && item.dim <= 3
    };
    let candidates: Vec<&Member> = state.all_dats.iter().filter(is_candidate).collect();
    // A load replaces what is saved, so that is compared only if it cannot be a solution that is called `x`.
    let is_coordinates = |&&Member { dat, ref item, .. }: &&Member| {
        known.contains(&dat) || (names_coordinates(&item.label.name) && (item.dim > 1 || !saved.contains(&dat)))
    };
    let looks_like_them = |&&Member { dat, ref item, .. }: &&Member| {
        item.dim > 1 && targets.contains(&store.mesh[dat].set) && !saved.contains(&dat)
    };
    let mut chosen: Vec<&Member> = candidates.iter().copied().filter(is_coordinates).collect();
    if chosen.is_empty() {
        chosen = candidates.into_iter().filter(looks_like_them).collect();
    }
    let mut records = Vec::new();
    for member in chosen {
        if let Some(checksum) = checksum_as_declared(store, member.dat)? {
            records.push(GeometryRecord { item: member.item.clone(), checksum });
        }
    }
    Ok(records)
}

/// Collective. The first of the `saved` coordinates that the program has declared with other values.
pub fn first_difference<'s>(store: &mut Store, state: &'s State, saved: &[GeometryRecord]) -> Result<Option<&'s Item>> {
    let by_label: FxHashMap<_, _> = state.all_dats.iter().map(|member| (member.item.identity(), member)).collect();
    for record in saved {
        if let Some(member) = by_label.get(&record.item.identity())
            && checksum_as_declared(store, member.dat)?.is_some_and(|checksum| checksum != record.checksum)
        {
            return Ok(Some(&member.item));
        }
    }
    Ok(None)
}

/// Collective. A dat's checksum, unless it has been written, or has one row throughout and so is still to be filled.
fn checksum_as_declared(store: &mut Store, dat: DatId) -> Result<Option<u64>> {
    if store.comm().sum(usize::from(store.residency.is_written(dat))) > 0 {
        return Ok(None);
    }
    store.make_current(dat, Place::Host)?;
    let numbers = numbering::origins(store, store.mesh[dat].set);
    let rows = store.mesh.owned_rows(dat);
    let first = rows.iter().next();
    let samples = first.into_iter().chain(rows.iter().find(|&row| Some(row) != first)).map(xxh3_64);
    let widen = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let [least, greatest] = store.comm().reduce(samples.map(|hash| [hash; 2]).fold([u64::MAX, 0], widen), widen);
    Ok((least < greatest).then(|| checksum(store.comm(), numbers.into_iter().map(|row| row.0), rows)))
}

fn names_coordinates(name: &str) -> bool {
    const PARTS: [&str; 5] = ["coord", "position", "centre", "center", "centroid"];
    const WORDS: [&str; 9] = ["x", "y", "z", "xy", "xyz", "pos", "points", "nodes", "vertices"];
    const PREFIXES: [&str; 7] = ["", "p_", "node", "node_", "nodes_", "cell_", "mesh_"];
    let name = name.to_lowercase();
    PARTS.iter().any(|part| name.contains(part))
        || PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix)).any(|rest| WORDS.contains(&rest))
}
