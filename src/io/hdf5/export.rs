//! Writing the store's sets, maps and dats, in the order and numbering that the program declared. All is collective.

use std::path::Path;

use bytemuck::{Pod, cast_slice};

use super::{Format, Kind, Role, Table, Writer, add, load_to_write};
use crate::base::{DatId, Global, MapId, Result};
use crate::io::names::distinct;
use crate::mesh::Shape;
use crate::mesh::layout::{self, Rows};
use crate::store::{Store, fetch, numbering, validate};
use crate::sys::files::IdleReaders;

/// Adds a dat to a file as the dataset `name`, or else under its own name.
pub(crate) fn write_dat(
    store: &mut Store,
    idle_readers: &mut IdleReaders,
    dat: DatId,
    type_text: &str,
    path: &Path,
    name: Option<&str>,
) -> Result<()> {
    fetch::with_rows(store, dat, |store, rows| {
        let name = name.unwrap_or(&store.mesh[dat].name);
        let table = Table { name, role: Role::Dat(type_text), kind: kind_of(&store.mesh[dat].shape), rows };
        add(store.comm(), path, &table, idle_readers)
    })
}

/// Replaces a file with all sets and maps, under these names, and these dats with their type strings.
pub(crate) fn write_mesh(
    store: &mut Store,
    path: &Path,
    sets: &[String],
    maps: &[String],
    dats: &[(DatId, String)],
) -> Result<()> {
    validate::global_maps(store)?;
    let library = load_to_write(store.comm(), path)?;
    let file = Writer::replacing(store.comm(), &library, path, Format::Earliest)?;
    let dat_names = dats.iter().map(|(dat, _)| &store.mesh[*dat].name);
    let given: Vec<String> = sets.iter().chain(maps).chain(dat_names).cloned().collect();
    let names = distinct(&given);
    for (given, name) in given.iter().zip(&names).filter(|(given, name)| given != name) {
        let notice = format!("{given:?} cannot name another dataset of {path:?}, so that is written as {name:?}");
        store.context.notices.notice(notice);
    }
    let mut names = names.iter();
    for (set, name) in store.mesh.set_ids().zip(&mut names) {
        file.write_set(store.comm(), name, numbering::declared_blocks(store, set).total())?;
    }
    for (map, name) in store.mesh.map_ids().zip(&mut names) {
        if numbering::declared_blocks(store, store.mesh[map].to).total() <= i32::MAX as u64 {
            write_map(store, &file, map, name, |entry| entry.0 as i32)?;
        } else {
            write_map(store, &file, map, name, |entry| entry.0 as i64)?;
        }
    }
    for ((dat, type_text), name) in dats.iter().zip(names) {
        let kind = kind_of(&store.mesh[*dat].shape);
        fetch::with_rows(store, *dat, |store, rows| {
            file.write(store.comm(), &Table { name, role: Role::Dat(type_text), kind, rows })
        })?;
    }
    file.finish(store.comm())
}

fn write_map<T: Pod>(store: &Store, file: &Writer<'_>, map: MapId, name: &str, narrow: fn(Global) -> T) -> Result<()> {
    let entries = fetch::map(store, map, narrow)?;
    let rows = Rows::new(cast_slice(&entries), layout::extent(store.mesh[map].dim, size_of::<T>()));
    file.write(store.comm(), &Table { name, role: Role::Map, kind: Kind::Signed(size_of::<T>()), rows })
}

fn kind_of(shape: &Shape) -> Kind {
    Kind::of(&shape.type_name, shape.value_bytes)
}
