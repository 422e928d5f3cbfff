//! A mesh and its dats, as a VTK file.

use std::path::{Path, PathBuf};

use lop2::base::{Error, Result, SetId, bail};
use lop2::comm::ThreadComm;
use lop2::io::vtk::{self, Array, Cells, Grid};
use lop2::mesh::layout::Rows;

use crate::mesh::Dat;
use crate::{Mesh, Progress, hdf5};

/// What to show.
pub struct View {
    /// The map that gives each cell's nodes.
    pub cells: String,
    /// The dat of the nodes' coordinates.
    pub coordinates: String,
    /// Other HDF5 files with dats.
    pub results: Vec<PathBuf>,
    /// The dats; or none, for all that are on the cells or the nodes.
    pub dats: Vec<String>,
}

/// Writes a `.vtu` or a `.vtk` file, and returns a line that says what is in it.
pub fn export(mesh: &mut Mesh, view: &View, path: &Path, progress: &Progress) -> Result<String> {
    let is_legacy = match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("vtu") => false,
        Some("vtk") => true,
        _ => bail!("{path:?} must end in .vtu, or in .vtk for the legacy format"),
    };
    let Some(at) = mesh.maps.iter().position(|map| map.name == view.cells) else {
        return Err(missing("map", &view.cells, "--cells", mesh.maps.iter().map(|map| &map.name)));
    };
    let sets @ [cell_set, node_set] = [mesh.maps[at].from, mesh.maps[at].to];
    view.results.iter().try_for_each(|path| hdf5::add_results(mesh, path, sets))?;
    let map = &mesh.maps[at];
    mesh.check_entries(map)?;
    let (x, dats) = chosen_dats(mesh, view, sets)?;

    progress.begin("reading dats", dats.len());
    let mut values = Vec::new();
    for dat in &dats {
        values.push(dat.bytes()?);
        progress.advance(1);
    }
    let is_of_faces = ["edges", "bedges"].contains(&mesh.name(cell_set));
    let dimension = mesh.dimension.unwrap_or(x.dim).min(3).saturating_sub(is_of_faces.into());
    let cells = Cells::new(map.rows(), dimension).map_err(|error| error.within(format_args!("map {:?}", map.name)))?;
    let points = x.bytes()?;
    let mut grid = Grid { points: array(x, &points), cells, point_data: Vec::new(), cell_data: Vec::new() };
    let mut notices = Vec::new();
    for (dat, values) in dats.iter().zip(&values) {
        match array(dat, values).type_name() {
            Ok(_) if dat.set == node_set => grid.point_data.push(array(dat, values)),
            Ok(_) => grid.cell_data.push(array(dat, values)),
            Err(error) if view.dats.is_empty() => notices.push(format!("{error}, so it is left out")),
            Err(error) => return Err(error),
        }
    }

    let value_bytes: usize = values.iter().map(|it| it.len()).sum();
    progress.begin("writing", points.len() + size_of_val(&map.entries[..]) + value_bytes);
    let written = |bytes| progress.advance(bytes);
    if is_legacy {
        vtk::write_legacy(path, &grid, &written)
    } else {
        vtk::write(&ThreadComm::alone(), path, &grid, None, &written)
    }?;
    let contents = describe(mesh, &grid, sets);
    drop(grid);
    drop((values, points));
    mesh.notices.extend(notices);
    Ok(contents)
}

/// The coordinates, and the dats to show.
fn chosen_dats<'a>(mesh: &'a Mesh, view: &View, sets @ [_, nodes]: [SetId; 2]) -> Result<(&'a Dat, Vec<&'a Dat>)> {
    let on_nodes = || mesh.dats.iter().filter(|dat| dat.set == nodes);
    let Some(x) = on_nodes().find(|dat| dat.name == view.coordinates) else {
        return Err(missing("dat on its nodes", &view.coordinates, "--coordinates", on_nodes().map(|dat| &dat.name)));
    };
    let mut dats: Vec<&Dat> = mesh.dats.iter().filter(|dat| sets.contains(&dat.set)).collect();
    if let Some(name) = view.dats.iter().find(|&name| dats.iter().all(|dat| dat.name != *name)) {
        return Err(missing("dat on its cells or nodes", name, "--dats", dats.iter().map(|dat| &dat.name)));
    }
    dats.retain(|dat| if view.dats.is_empty() { dat.name != x.name } else { view.dats.contains(&dat.name) });
    Ok((x, dats))
}

fn describe(mesh: &Mesh, grid: &Grid<'_>, sets: [SetId; 2]) -> String {
    let [cells, nodes] = sets.map(|set| format!("{} {}", mesh.size(set), mesh.name(set).escape_debug()));
    let arrays = grid.point_data.iter().chain(&grid.cell_data);
    let names: Vec<_> = arrays.map(|array| array.name.escape_debug().to_string()).collect();
    format!("{nodes} and {cells}, with {}", if names.is_empty() { "no dats".to_owned() } else { names.join(", ") })
}

fn array<'a>(dat: &'a Dat, values: &'a [u8]) -> Array<'a> {
    Array { name: &dat.name, kind: dat.kind(), rows: Rows::new(values, dat.row_bytes()) }
}

fn missing<'a>(what: &str, name: &str, flag: &str, names: impl Iterator<Item = &'a String>) -> Error {
    Error::new(format!("the mesh has no {what} named {name:?}; {flag} can name any of {:?}", names.collect::<Vec<_>>()))
}
