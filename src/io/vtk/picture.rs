//! Writing the store's mesh and dats for a viewer, in the order and numbering that the program declared.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::series::{History, Series};
use super::{Array, Cells, Grid, write};
use crate::base::{DatId, MapId, Result, bail, ensure};
use crate::comm::{Comm, fingerprint};
use crate::io::hdf5::Kind;
use crate::io::names::distinct;
use crate::mesh::layout::Rows;
use crate::mesh::{Map, Shape};
use crate::store::{Store, fetch, validate};
use crate::sys::HostBuffer;

/// What the root knows of each series, by the path of its index.
pub(crate) type Histories = FxHashMap<PathBuf, History>;

/// What a VTK file is to show.
#[derive(Hash)]
pub(crate) struct Picture {
    /// Each cell's nodes.
    pub cells: MapId,
    pub coordinates: DatId,
    /// The dimension of the cells, if the program has given it.
    pub dimension: Option<usize>,
    /// Values on the nodes or on the cells.
    pub dats: Vec<DatId>,
}

impl Picture {
    /// Collective. Writes a `.vtu` file, or adds a step to the series of a `.pvd` file. The root's path and time count.
    pub fn write(&self, store: &mut Store, histories: &mut Histories, path: &Path, time: f64) -> Result<()> {
        let comm = store.comm();
        comm.agree(self.check(store))?;
        comm.agree(if comm.is_root() { check_destination(path, time) } else { Ok(()) })?;
        let cells = self.cells(store)?;
        let points = declared_copy(store, self.coordinates)?;
        let copies = self.dats.iter().map(|&dat| declared_copy(store, dat)).collect::<Result<Vec<_>>>()?;

        let mesh = &store.mesh;
        let names = distinct(&self.dats.iter().map(|&dat| mesh[dat].name.clone()).collect::<Vec<_>>());
        let points = array(&mesh[self.coordinates].shape, &mesh[self.coordinates].name, &points);
        let mut grid = Grid { points, cells, point_data: Vec::new(), cell_data: Vec::new() };
        for ((&dat, name), copy) in self.dats.iter().zip(&names).zip(&copies) {
            let is_on_nodes = mesh[dat].set == mesh[self.cells].to;
            let arrays = if is_on_nodes { &mut grid.point_data } else { &mut grid.cell_data };
            arrays.push(array(&mesh[dat].shape, name, copy));
        }
        store.comm().agree(grid.check())?;
        write_step(store.comm(), histories, path, time, &grid)
    }

    /// Collective.
    fn check(&self, store: &Store) -> Result<()> {
        let mesh = &store.mesh;
        let mine = fingerprint(self);
        let rank = store.comm().rank().0;
        let roots = store.comm().reduce(mine, |roots, _| roots);
        ensure!(mine == roots, "rank {rank} passes another map, dimension or dats than rank 0");
        let Map { name: map, from, to, .. } = &mesh[self.cells];
        let cells = &mesh[*from].name;
        let nodes = &mesh[*to].name;
        let placed = |dat: DatId| format!("dat {:?} is on set {:?}", mesh[dat].name, mesh[mesh[dat].set].name);
        if mesh[self.coordinates].set != *to {
            bail!("{}, but the coordinates belong on {nodes:?}, where map {map:?} points", placed(self.coordinates));
        }
        match self.dats.iter().find(|&&dat| ![from, to].contains(&&mesh[dat].set)) {
            Some(&dat) => bail!("{}, but map {map:?} joins {cells:?} to {nodes:?}", placed(dat)),
            None => Ok(()),
        }
    }

    /// Collective.
    fn cells(&self, store: &Store) -> Result<Cells> {
        validate::global_maps(store)?;
        let map = &store.mesh[self.cells];
        let entries = fetch::map(store, self.cells, |entry| entry.0)?;
        let dimension = self.dimension.unwrap_or(store.mesh[self.coordinates].shape.dim.min(3));
        let cells = Cells::new(Rows::new(&entries, map.dim), dimension);
        store.comm().agree(cells.map_err(|error| error.within(format_args!("map {:?}", map.name))))
    }
}

/// Collective. Writes `grid` to `path`, or to the next file of the series that `path` is the index of.
fn write_step(comm: &dyn Comm, histories: &mut Histories, path: &Path, time: f64, grid: &Grid<'_>) -> Result<()> {
    let keeps_series = comm.is_root() && path.extension().is_some_and(|extension| extension == "pvd");
    let mut history = keeps_series.then(|| histories.entry(path.to_owned()).or_default());
    let series = comm.agree(history.as_mut().map(|history| Series::resume(path, time, history)).transpose())?;
    let file = series.as_ref().map_or_else(|| path.to_owned(), Series::next_file);
    write(comm, &file, grid, Some(time), &|_| {})?;
    comm.agree(series.zip(history).map_or(Ok(()), |(series, history)| series.append(history)))
}

/// Collective. The rows that this rank declared.
fn declared_copy(store: &mut Store, dat: DatId) -> Result<HostBuffer> {
    let rows = store.mesh[store.mesh[dat].set].declared;
    let mut copy = store.comm().agree(store.mesh[dat].allocate(rows))?;
    fetch::dat(store, dat, copy.values_mut())?;
    Ok(copy)
}

fn array<'a>(shape: &Shape, name: &'a str, copy: &'a HostBuffer) -> Array<'a> {
    let kind = Kind::of(&shape.type_name, shape.value_bytes);
    Array { name, kind, rows: Rows::new(copy.values(), shape.row_bytes()) }
}

fn check_destination(path: &Path, time: f64) -> Result<()> {
    ensure!(time.is_finite(), "the time is {time}");
    let is_known = path.extension().is_some_and(|extension| extension == "pvd" || extension == "vtu");
    ensure!(is_known, "{path:?} must end in .pvd, for a series, or in .vtu");
    Ok(())
}
