//! Reading a mesh from a file that any program may have written. The format leaves it to the reader which sets a table
//! joins, so names and sizes have to tell.

use std::path::Path;

use lop2::base::{Error, Result, SetId, bail, ensure};
use lop2::io::hdf5::{Contents, Entry, Kind, blame, catalogue};
use lop2::mesh::layout;
use rustc_hash::FxHashSet;

use super::{DIMENSION_NAME, GROUPS, VERSION, VERSION_NAME};
use crate::mesh::{Group, Values, values};
use crate::renumber::ORIGINAL;
use crate::shape::Shape;
use crate::{Mesh, Progress};

/// The sets of a table.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The dataset's name.
    pub name: String,
    /// The set that it has a row for.
    pub set: String,
    /// The set that its entries are in, if it is a map.
    pub target: Option<String>,
}

impl Placement {
    /// That of a table which we or airfoil write.
    pub(super) fn usual(name: &str) -> Option<Self> {
        let of_a_kind = |name: &str| Shape::ALL.into_iter().find(|shape| name.strip_prefix('p') == Some(shape.name()));
        let (set, target) = match name {
            "pcell" => ("cells", Some("nodes")),
            "pedge" => ("edges", Some("nodes")),
            "pecell" => ("edges", Some("cells")),
            "pbedge" => ("bedges", Some("nodes")),
            "pbecell" => ("bedges", Some("cells")),
            "p_x" | "p_node_tag" => ("nodes", None),
            "p_q" | "p_qold" | "p_adt" | "p_res" | "p_cell_tag" => ("cells", None),
            "p_edge_tag" => ("edges", None),
            "p_bound" | "p_bedge_tag" => ("bedges", None),
            "p_line_tag" => ("lines", None),
            _ if name.starts_with(ORIGINAL) => (&name[ORIGINAL.len()..], None),
            _ if name.ends_with("_cell") => (of_a_kind(name.strip_suffix("_cell")?)?.plural(), Some("cells")),
            _ => (of_a_kind(name)?.plural(), Some("nodes")),
        };
        Some(Self { name: name.to_owned(), set: set.to_owned(), target: target.map(str::to_owned) })
    }
}

/// Whether a table is a map; `None` if it could be either. The attribute `size` is a map's rows, or a dat's bytes in one.
fn is_map(table: &Contents) -> Option<bool> {
    if !matches!(table.kind, Kind::Signed(4 | 8) | Kind::Unsigned(4 | 8)) {
        return Some(false);
    }
    let row_bytes = layout::extent(table.columns as usize, table.kind.bytes()) as u64;
    let has_rows = table.size == Some(table.rows);
    let has_bytes = table.size == Some(row_bytes);
    (has_rows != has_bytes).then_some(has_rows)
}

fn sets_of_size(mesh: &Mesh, is_right: impl Fn(usize) -> bool) -> Vec<SetId> {
    (0..mesh.sets.len()).map(SetId).filter(|&set| is_right(mesh.size(set))).collect()
}

/// The one set that can hold a map's entries, or else the one whose last element it reaches.
fn target(mesh: &Mesh, entries: &[u32]) -> Option<SetId> {
    let needed = *entries.iter().max()? as usize + 1;
    let only = |sets: Vec<SetId>| (sets.len() == 1).then(|| sets[0]);
    only(sets_of_size(mesh, |size| size >= needed)).or_else(|| only(sets_of_size(mesh, |size| size == needed)))
}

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
        let is_map = usual.as_ref().map_or(is_map(&table) == Some(true), |usual| usual.target.is_some());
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
    let doubt = match (&sets_of_size(mesh, |size| size as u64 == table.rows)[..], is_map(table)) {
        ([], Some(false)) => return Ok(()),
        ([], _) => "may be a map, but no set has its size",
        ([_], None) => "may be a map or a dat",
        (&[set], Some(false)) => {
            add_dat(mesh, path, name, set, table);
            return Ok(());
        }
        (&[from], Some(true)) => {
            let entries = values(path, name, INT)?;
            if let Some(to) = target(mesh, &entries) {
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
