//! Reading a mesh from a file that any program may have written.

use std::path::Path;

use lop2::base::{Error, Result, SetId, bail, ensure};
use lop2::io::hdf5::{Contents, Entry, Kind, blame, catalogue};
use rustc_hash::FxHashSet;

use super::place::{self, Placement};
use super::{DIMENSION_NAME, GROUPS, VERSION, VERSION_NAME};
use crate::dataset::values;
use crate::mesh::{Group, Values};
use crate::{Mesh, Progress};

const INT: Kind = Kind::Signed(4);

/// Reads the sets and maps. The dats stay in the file until they are needed.
pub fn read(path: &Path, placements: &[Placement], progress: &Progress) -> Result<Mesh> {
    let mut mesh = Mesh { file: Some(path.to_owned()), ..Mesh::default() };
    let entries = catalogue(path)?;
    for Placement { name, .. } in placements {
        ensure!(entries.iter().any(|entry| entry.name == *name), "{path:?} has no dataset {name:?}");
    }
    let mut placed = Vec::new();
    let mut others = Vec::new();
    for Entry { name, contents } in entries {
        match (placements.iter().find(|it| it.name == name).cloned().or_else(|| Placement::usual(&name)), contents) {
            (Some(placement), table) => placed.push((placement, table.map_err(|error| blame(path, &name, error))?)),
            (None, Ok(table)) if is_one_integer(&table) => add_number(&mut mesh, path, &name, &table)?,
            (None, Ok(table)) if !is_constant(&table) => others.push((name, table)),
            (None, Ok(_)) => {}
            (None, Err(error)) => mesh.notices.push(format!("dataset {name:?} is passed over: {error}")),
        }
    }
    // A program may take a set's size from a table.
    for (Placement { name, set, .. }, table) in &placed {
        let size = mesh.set(set).map_or(table.rows, |set| mesh.size(set) as u64);
        if table.rows != size || table.columns == 0 || size > i32::MAX as u64 {
            let problem =
                format!("it has {} rows of {}, and set {set:?} has {size} elements", table.rows, table.columns);
            return Err(blame(path, name, Error::new(problem)));
        }
        if mesh.set(set).is_none() {
            mesh.add_set(set, size as usize);
        }
    }
    progress.begin("reading", placed.len() + others.len());
    for (placement, table) in &placed {
        add_placed(&mut mesh, path, placement, table)?;
        progress.advance(1);
    }
    for (name, table) in &others {
        add_by_its_size(&mut mesh, path, name, table)?;
        progress.advance(1);
    }
    ensure!(!mesh.maps.is_empty() || !mesh.doubts.is_empty(), "{path:?} is no mesh: it has no maps");
    Ok(mesh)
}

/// Adds the dats of another file, such as a program's results or checkpoint, in place of any with the same names.
pub fn add_results(mesh: &mut Mesh, path: &Path, sets: [SetId; 2]) -> Result<()> {
    let entries = catalogue(path)?;
    let earlier = mesh.dats.len();
    let folder = if entries.iter().any(|entry| entry.name == "lop2_checkpoint_version") { "dats/" } else { "" };
    for Entry { name: dataset, contents } in entries {
        let Some(name) = dataset.strip_prefix(folder) else { continue };
        let Some(table) = contents.ok().filter(|table| !is_one_integer(table) && !is_constant(table)) else { continue };
        let last_part = name.rsplit('/').next().unwrap_or_default();
        let usual = Placement::usual(last_part);
        let is_map = usual.as_ref().map_or(place::is_map(&table) == Some(true), |usual| usual.target.is_some());
        let is_home = |&set: &SetId| {
            mesh.size(set) as u64 == table.rows && usual.as_ref().is_none_or(|usual| usual.set == mesh.name(set))
        };
        if let Some(set) = sets.into_iter().find(is_home).filter(|_| !is_map && table.columns > 0) {
            mesh.add_dat(name, set, table.columns as usize, in_file(path, &dataset, &table));
        }
    }
    if mesh.dats.len() == earlier {
        let [first, second] = sets.map(|set| format!("the {} {}", mesh.size(set), mesh.name(set)));
        bail!("{path:?} has no dat with a row for each of {first} or {second}");
    }
    let added = mesh.dats.split_off(earlier);
    let names: FxHashSet<&str> = added.iter().map(|dat| dat.name.as_str()).collect();
    mesh.dats.retain(|dat| !names.contains(dat.name.as_str()));
    mesh.dats.extend(added);
    Ok(())
}

/// A dat or a map has the attribute `size` too.
fn is_constant(table: &Contents) -> bool {
    table.shape.is_empty() || (table.dim.is_some() && table.size.is_none())
}

fn is_one_integer(table: &Contents) -> bool {
    matches!(table.kind, Kind::Signed(_) | Kind::Unsigned(_))
        && matches!(table.shape[..], [] | [1])
        && table.size.is_none()
}

/// Takes in a set's size, or one of our constants.
fn add_number(mesh: &mut Mesh, path: &Path, name: &str, table: &Contents) -> Result<()> {
    let value = || values::<i32>(path, name, INT).map(|values| values[0]);
    if let Some((members, group)) = name.strip_prefix(GROUPS).and_then(|rest| rest.split_once('/')) {
        mesh.groups.push(Group { members: members.to_owned(), name: group.to_owned(), tag: value()? });
    } else if name == VERSION_NAME {
        let version = value()?;
        ensure!(version <= VERSION, "{path:?} is a mesh of version {version}, and this lop2 reads version {VERSION}");
    } else if name == DIMENSION_NAME {
        mesh.dimension = usize::try_from(value()?).ok();
    } else if table.dim.is_none() {
        // Without attributes, a constant looks like a set. One that cannot be a size is no set.
        if let Ok(size @ 0..) = value() {
            mesh.add_set(name, size as usize);
        }
    }
    Ok(())
}

fn in_file(path: &Path, dataset: &str, table: &Contents) -> Values {
    Values::InFile(table.kind, path.to_owned(), dataset.to_owned())
}

fn add_dat(mesh: &mut Mesh, path: &Path, name: &str, set: SetId, table: &Contents) {
    mesh.add_dat(name, set, table.columns as usize, in_file(path, name, table));
}

fn add_placed(mesh: &mut Mesh, path: &Path, placement: &Placement, table: &Contents) -> Result<()> {
    let Placement { name, set, target } = placement;
    let find =
        |set: &str| mesh.set(set).ok_or_else(|| blame(path, name, Error::new(format!("the file has no set {set:?}"))));
    match (find(set)?, target.as_deref().map(find).transpose()?) {
        (from, Some(to)) => mesh.add_map(name, [from, to], table.columns as usize, values(path, name, INT)?),
        (set, None) => add_dat(mesh, path, name, set, table),
    }
    Ok(())
}

fn add_by_its_size(mesh: &mut Mesh, path: &Path, name: &str, table: &Contents) -> Result<()> {
    if table.rows == 0 || table.columns == 0 {
        return Ok(());
    }
    let doubt = match (&place::sets_of_size(mesh, |size| size as u64 == table.rows)[..], place::is_map(table)) {
        ([], Some(false)) => return Ok(()),
        ([], _) => "may be a map, but no set has its size",
        ([_], None) => "may be a map or a dat",
        (&[set], Some(false)) => {
            add_dat(mesh, path, name, set, table);
            return Ok(());
        }
        (&[from], Some(true)) => {
            let entries = values(path, name, INT)?;
            if let Some(to) = place::target(mesh, &entries) {
                let notice =
                    format!("by its entries, map {name:?} is from {:?} to {:?}", mesh.name(from), mesh.name(to));
                mesh.notices.push(notice);
                mesh.add_map(name, [from, to], table.columns as usize, entries);
                return Ok(());
            }
            "is a map whose entries do not tell their set"
        }
        _ => "has the size of several sets",
    };
    mesh.doubts.push(format!("dataset {name:?} {doubt}; say which with --map NAME=FROM:TO or --dat NAME=SET"));
    Ok(())
}
