//! Writing the mesh and its dats for a viewer. Files have the order and numbering that the program declared.

use std::path::Path;

use super::Store;
use super::hdf5::distinct;
use crate::base::{DatId, Error, MapId, Result, bail, ensure};
use crate::comm::fingerprint;
use crate::io::hdf5::Kind;
use crate::io::vtk::{self, Array, Cells, Grid, Series};
use crate::mesh::layout::Rows;
use crate::mesh::{Map, Shape};
use crate::sys::HostBuffer;

/// What a VTK file is to show.
#[derive(Hash)]
pub struct Picture {
    /// Each cell's nodes.
    pub cells: MapId,
    /// The nodes' coordinates.
    pub coordinates: DatId,
    /// The dimension of the cells, if the program has given it.
    pub dimension: Option<usize>,
    /// Values on the nodes or on the cells.
    pub dats: Vec<DatId>,
}

impl Store {
    /// Collective. Writes a `.vtu` file, or adds a step to the series of a `.pvd` file. The root's path and time count.
    pub fn write_vtk(&mut self, path: &Path, time: f64, picture: &Picture) -> Result<()> {
        self.context.comm.agree(self.check_picture(picture))?;
        let is_series = path.extension().is_some_and(|extension| extension == "pvd");
        self.context.comm.agree(if self.context.comm.is_root() { check_destination(path, time) } else { Ok(()) })?;
        self.files.coordinates.insert(picture.coordinates);
        let cells = self.vtk_cells(picture)?;
        let points = self.declared_copy(picture.coordinates)?;
        let copies = picture.dats.iter().map(|&dat| self.declared_copy(dat)).collect::<Result<Vec<_>>>()?;

        let names = distinct(&picture.dats.iter().map(|&dat| self.mesh[dat].name.clone()).collect::<Vec<_>>());
        let points = self.vtk_array(picture.coordinates, &self.mesh[picture.coordinates].name, &points);
        let mut grid = Grid { points, cells, point_data: Vec::new(), cell_data: Vec::new() };
        for ((&dat, name), copy) in picture.dats.iter().zip(&names).zip(&copies) {
            let is_on_nodes = self.mesh[dat].set == self.mesh[picture.cells].to;
            let arrays = if is_on_nodes { &mut grid.point_data } else { &mut grid.cell_data };
            arrays.push(self.vtk_array(dat, name, copy));
        }
        self.context.comm.agree(grid.check())?;

        let comm = &*self.context.comm;
        let mut history = (is_series && comm.is_root()).then(|| self.files.series.remove(path).unwrap_or_default());
        let series = comm.agree(history.as_mut().map(|history| Series::resume(path, time, history)).transpose())?;
        let file = series.as_ref().map_or_else(|| path.to_owned(), Series::next_file);
        vtk::write(comm, &file, &grid, Some(time), &|_| {})?;
        comm.agree(series.zip(history.as_mut()).map_or(Ok(()), |(series, history)| series.append(history)))?;
        self.files.series.extend(history.map(|history| (path.to_owned(), history)));
        Ok(())
    }

    /// Collective.
    fn check_picture(&self, picture: &Picture) -> Result<()> {
        let mine = fingerprint(picture);
        let rank = self.context.comm.rank().0;
        let roots = self.comm().reduce(mine, |roots, _| roots);
        ensure!(mine == roots, "rank {rank} passes another map, dimension or dats than rank 0");
        let Map { name: map, from, to, .. } = &self.mesh[picture.cells];
        let [cells, nodes] = [from, to].map(|&set| &self.mesh[set].name);
        let placed =
            |dat: DatId| format!("dat {:?} is on set {:?}", self.mesh[dat].name, self.mesh[self.mesh[dat].set].name);
        if self.mesh[picture.coordinates].set != *to {
            bail!("{}, but the coordinates belong on {nodes:?}, where map {map:?} points", placed(picture.coordinates));
        }
        match picture.dats.iter().find(|&&dat| ![from, to].contains(&&self.mesh[dat].set)) {
            Some(&dat) => bail!("{}, but map {map:?} joins {cells:?} to {nodes:?}", placed(dat)),
            None => Ok(()),
        }
    }

    /// Collective.
    fn vtk_cells(&self, picture: &Picture) -> Result<Cells> {
        if !self.has_halos() {
            self.check_global_maps()?;
        }
        let map = &self.mesh[picture.cells];
        let entries = self.declared_table(picture.cells, |entry| entry.0)?;
        let dimension = picture.dimension.unwrap_or(self.mesh[picture.coordinates].shape.dim.min(3));
        let cells = Cells::new(Rows::new(&entries, map.dim), dimension);
        self.context.comm.agree(cells.map_err(|error| error.within(format_args!("map {:?}", map.name))))
    }

    /// Collective. The rows that this rank declared.
    fn declared_copy(&mut self, dat: DatId) -> Result<HostBuffer> {
        let mut copy = self.context.comm.agree(self.mesh[dat].allocate(self.mesh[self.mesh[dat].set].declared))?;
        self.fetch(dat, copy.values_mut()).map(|()| copy)
    }

    fn vtk_array<'a>(&self, dat: DatId, name: &'a str, copy: &'a HostBuffer) -> Array<'a> {
        let shape @ Shape { type_name, value_bytes, .. } = &self.mesh[dat].shape;
        Array { name, kind: Kind::of(type_name, *value_bytes), rows: Rows::new(copy.values(), shape.row_bytes()) }
    }
}

fn check_destination(path: &Path, time: f64) -> Result<()> {
    ensure!(time.is_finite(), "the time is {time}");
    let is_known = path.extension().is_some_and(|extension| extension == "pvd" || extension == "vtu");
    is_known.then_some(()).ok_or_else(|| Error::new(format!("{path:?} must end in .pvd, for a series, or in .vtu")))
}
