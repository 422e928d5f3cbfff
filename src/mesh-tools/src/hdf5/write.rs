//! Writing a mesh's datasets.

use std::borrow::Cow;

use bytemuck::{bytes_of, cast_slice};
use lop2::base::{Error, Result, bail};
use lop2::comm::Comm;
use lop2::io::hdf5::{Entry, Kind, Role, Table, Writer, blame, catalogue};
use lop2::mesh::layout::{self, Rows};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{DIMENSION_NAME, GROUPS, VERSION, VERSION_NAME};
use crate::mesh::{Dat, Map, Values, are_alike};
use crate::{Mesh, Progress, airfoil};

const INT: Kind = Kind::Signed(4);
const DOUBLE: Kind = Kind::Float(8);
/// A dat of more rows than this, all alike, is compressed. Airfoil's initial flow would be most of a file.
const LEAST_COMPRESSED_ROWS: usize = 1 << 18;
const CHUNK_BYTES: usize = 1 << 18;

/// Fills a new file.
pub fn write(file: &Writer<'_>, comm: &dyn Comm, mesh: &Mesh, progress: &Progress) -> Result<()> {
    begin(mesh, progress);
    mesh.sets.iter().try_for_each(|set| file.write_set(comm, &set.name, set.size as u64))?;
    for map in &mesh.maps {
        write_map(file, comm, map, INT)?;
        progress.advance(map.entries.len());
    }
    for dat in &mesh.dats {
        write_dat(file, comm, dat)?;
        progress.advance(layout::extent(mesh.size(dat.set), dat.dim));
    }
    let integer = |name: &str, value: i32| file.write_all(comm, name, Role::Constant("int"), INT, bytes_of(&value));
    integer(VERSION_NAME, VERSION)?;
    mesh.dimension.map_or(Ok(()), |dimension| integer(DIMENSION_NAME, dimension as i32))?;
    let mut taken = FxHashSet::default();
    for group in &mesh.groups {
        let plain = group.name.replace(['/', '\0'], "_");
        let mut name = format!("{GROUPS}{}/{}", group.members, if plain == "." { "_" } else { &plain });
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", group.tag);
        }
        integer(&name, group.tag)?;
    }
    if let Some(cells) = mesh.set("cells").filter(|_| airfoil::can_run_on(mesh)) {
        for (name, row) in airfoil::initial_flow() {
            let rows = Rows::new(cast_slice(&row), size_of_val(&row[..]));
            write_alike(file, comm, &Table { name, role: Role::Dat("double"), kind: DOUBLE, rows }, mesh.size(cells))?;
        }
        let constant = |(name, values): (_, Vec<f64>)| {
            file.write_all(comm, name, Role::Constant("double"), DOUBLE, cast_slice(&values))
        };
        airfoil::constants().into_iter().try_for_each(constant)?;
    }
    Ok(())
}

/// Puts a mesh's tables in a copy of its own file. So all else stays as it was, attributes included.
pub fn overwrite(file: &Writer<'_>, comm: &dyn Comm, mesh: &Mesh, progress: &Progress) -> Result<()> {
    let original = mesh.file.as_deref().expect("the mesh came from a file");
    let entries = catalogue(original)?;
    let by_name: FxHashMap<&str, &Entry> = entries.iter().map(|entry| (entry.name.as_str(), entry)).collect();
    let elsewhere = || Error::new("its values are in another file; `h5repack -l CONTI --merge` brings them in");
    let held = |name: &str| match by_name.get(name).copied() {
        Some(Entry { contents: Ok(table), .. }) if table.is_elsewhere => Err(blame(original, name, elsewhere())),
        found => Ok(found.and_then(|entry| entry.contents.as_ref().ok())),
    };
    begin(mesh, progress);
    for map in &mesh.maps {
        write_map(file, comm, map, held(&map.name)?.map_or(INT, |table| table.kind))?;
        progress.advance(map.entries.len());
    }
    for dat in &mesh.dats {
        if !matches!(dat.values, Values::InFile(..)) {
            held(&dat.name)?;
            file.write(comm, &table(dat, &dat.bytes()?))?;
        }
        progress.advance(layout::extent(mesh.size(dat.set), dat.dim));
    }
    Ok(())
}

fn begin(mesh: &Mesh, progress: &Progress) {
    let in_dats = mesh.dats.iter().map(|dat| layout::extent(mesh.size(dat.set), dat.dim));
    progress.begin("writing", mesh.maps.iter().map(|map| map.entries.len()).chain(in_dats).sum());
}

fn table<'a>(dat: &'a Dat, bytes: &'a [u8]) -> Table<'a> {
    let role = Role::Dat(if dat.kind() == DOUBLE { "double" } else { "int" });
    Table { name: &dat.name, role, kind: dat.kind(), rows: Rows::new(bytes, dat.row_bytes()) }
}

fn write_map(file: &Writer<'_>, comm: &dyn Comm, map: &Map, kind: Kind) -> Result<()> {
    let bytes: Cow<'_, [u8]> = match kind {
        Kind::Signed(4) | Kind::Unsigned(4) => cast_slice(&map.entries).into(),
        Kind::Signed(8) | Kind::Unsigned(8) => {
            map.entries.iter().flat_map(|&entry| u64::from(entry).to_ne_bytes()).collect()
        }
        _ => bail!("map {:?} holds {kind}, and only integers of 4 or 8 bytes can be rewritten", map.name),
    };
    let rows = Rows::new(&bytes, layout::extent(map.dim, kind.bytes()));
    file.write(comm, &Table { name: &map.name, role: Role::Map, kind, rows })
}

fn write_dat(file: &Writer<'_>, comm: &dyn Comm, dat: &Dat) -> Result<()> {
    let bytes = dat.bytes()?;
    let table = table(dat, &bytes);
    if are_alike(table.rows) {
        return write_alike(file, comm, &Table { rows: table.rows.slice(0..1), ..table }, table.rows.count());
    }
    file.write(comm, &table)
}

/// Writes `count` copies of a table's one row.
fn write_alike(file: &Writer<'_>, comm: &dyn Comm, one: &Table<'_>, count: usize) -> Result<()> {
    let row = one.rows.values();
    let is_compressed = count > LEAST_COMPRESSED_ROWS && file.can_repeat();
    let bytes = row.repeat(if is_compressed { CHUNK_BYTES / row.len() } else { count });
    let table = Table { rows: Rows::new(&bytes, row.len()), ..*one };
    if is_compressed {
        return file.write_repeating(&table, &miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 6), count as u64);
    }
    file.write(comm, &table)
}
