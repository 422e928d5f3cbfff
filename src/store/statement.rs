//! Sets, maps, dats and the arguments of collective calls, as the ranks compare them.

use std::hash::Hash;

use crate::base::{DatId, MapId, SetId};
use crate::comm::fingerprint;
use crate::comm::in_step::Statement;
use crate::mesh::{Dat, Map, Mesh, Shape};
use crate::partition::Request;

pub fn of_set(mesh: &Mesh, set: SetId) -> Statement {
    Statement::new("set", &mesh[set].name, format!("set {:?}", mesh[set].name))
}

pub fn of_map(mesh: &Mesh, map: MapId) -> Statement {
    let Map { name, from, to, dim, .. } = &mesh[map];
    let text = format!("map {name:?} (dim {dim}, from {:?} to {:?})", mesh[*from].name, mesh[*to].name);
    Statement::new(("map", from, to, dim), name, text)
}

pub fn of_dat(mesh: &Mesh, dat: DatId) -> Statement {
    let Dat { name, set, shape: Shape { dim, value_bytes, type_name, .. }, .. } = &mesh[dat];
    let text = format!("dat {name:?} (dim {dim} of {value_bytes}-byte {type_name:?}, on {:?})", mesh[*set].name);
    Statement::new(("dat", set, dim, value_bytes, mesh.holder(dat) == dat), (name, type_name), text)
}

pub fn of_mesh(mesh: &Mesh) -> Vec<Statement> {
    let sets = mesh.set_ids().map(|set| of_set(mesh, set));
    let maps = mesh.map_ids().map(|map| of_map(mesh, map));
    sets.chain(maps).chain(mesh.dats().map(|(dat, _)| of_dat(mesh, dat))).collect()
}

/// A block or a stencil, with these regions or offsets.
pub fn of_grid(kind: &str, name: &str, points: impl Hash) -> Statement {
    let text = format!("{kind} {name:?} (whose points have the fingerprint {:016x})", fingerprint(&points));
    Statement::new(points, name, text)
}

pub fn of_request(mesh: &Mesh, request: &Request<'_>) -> Statement {
    let Request { library, routine, set, map, dat, uncut } = *request;
    let names = [set.map(|set| &mesh[set].name), map.map(|map| &mesh[map].name), dat.map(|dat| &mesh[dat].name)];
    let names = names.map(|name| name.map_or("NULL".to_owned(), |name| format!("{name:?}"))).join(", ");
    let forced: String = uncut.iter().map(|&map| format!(" with force_part in {:?}", mesh[map].name)).collect();
    let values = dat.map(|dat| (of_dat(mesh, dat).layout, &mesh[dat].shape.type_name));
    let text = format!("({library:?}, {routine:?}, {names}){forced}");
    Statement::new((library, routine, set, map, values, uncut), dat, text)
}
