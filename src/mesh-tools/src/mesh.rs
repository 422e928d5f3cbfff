//! A whole mesh, as its HDF5 file holds it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_collect_to_vec, try_cast_slice};
use lop2::base::{Error, Result, SetId, bail};
use lop2::comm::ThreadComm;
use lop2::io::hdf5::{Kind, Source, blame};
use lop2::mesh::layout::{self, Rows};
use lop2::sys::huge;

use crate::shape::Shape;

/// Sets, maps and dats, each known by its name.
#[derive(Default)]
pub struct Mesh {
    pub(crate) sets: Vec<Set>,
    pub(crate) maps: Vec<Map>,
    pub(crate) dats: Vec<Dat>,
    pub(crate) groups: Vec<Group>,
    /// That of the cells, unless only the coordinates tell.
    pub(crate) dimension: Option<usize>,
    /// The HDF5 file that it came from, which may hold more.
    pub(crate) file: Option<PathBuf>,
    /// Why each table of that file that is neither a map nor a dat here could be one.
    pub(crate) doubts: Vec<String>,
    /// What the user should hear of how it was made.
    pub notices: Vec<String>,
}

pub struct Set {
    pub name: String,
    pub size: usize,
}

pub struct Map {
    pub name: String,
    pub from: SetId,
    pub to: SetId,
    pub dim: usize,
    pub entries: Vec<u32>,
}

impl Map {
    pub fn rows(&self) -> Rows<'_, u32> {
        Rows::new(&self.entries, self.dim)
    }
}

pub struct Dat {
    pub name: String,
    pub set: SetId,
    pub dim: usize,
    pub values: Values,
}

pub enum Values {
    Reals(Vec<f64>),
    Integers(Vec<i32>),
    /// Values of any kind, to be written back to the file that they came from.
    Bytes(Kind, Vec<u8>),
    /// They are read when they are needed, from this dataset of this file.
    InFile(Kind, PathBuf, String),
}

impl Dat {
    pub fn kind(&self) -> Kind {
        match self.values {
            Values::Reals(_) => Kind::Float(8),
            Values::Integers(_) => Kind::Signed(4),
            Values::Bytes(kind, _) | Values::InFile(kind, ..) => kind,
        }
    }

    pub fn row_bytes(&self) -> usize {
        layout::extent(self.dim, self.kind().bytes())
    }

    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        self.converted(self.kind())
    }

    pub fn reals(&self) -> Result<Cow<'_, [f64]>> {
        self.converted(Kind::Float(8))
    }

    pub fn integers(&self) -> Result<Cow<'_, [i32]>> {
        self.converted(Kind::Signed(4))
    }

    fn converted<T: Pod>(&self, kind: Kind) -> Result<Cow<'_, [T]>> {
        Ok(match &self.values {
            Values::InFile(_, path, name) => values(path, name, kind)?.into(),
            _ if self.kind() != kind => bail!("dat {:?} holds {}, and should hold {kind}", self.name, self.kind()),
            Values::Reals(values) => cast_slice(values).into(),
            Values::Integers(values) => cast_slice(values).into(),
            Values::Bytes(_, bytes) => {
                try_cast_slice(bytes).map_or_else(|_| pod_collect_to_vec(bytes).into(), Cow::from)
            }
        })
    }
}

/// Whether there are rows, and all are the same.
pub fn are_alike(rows: Rows<'_, u8>) -> bool {
    rows.count() > 0 && rows.slice(1..rows.count()).values() == rows.slice(0..rows.count() - 1).values()
}

/// The name of one of Gmsh's physical groups.
pub struct Group {
    /// What it is a group of: `cells`, `faces`, `lines` or `nodes`.
    pub members: String,
    pub name: String,
    pub tag: i32,
}

impl Mesh {
    /// Whether saving it keeps all else that its file has.
    pub fn is_from_hdf5(&self) -> bool {
        self.file.is_some()
    }

    /// For work that can go on without the tables whose sets are in doubt.
    pub fn warn_of_doubts(&mut self) {
        self.notices.append(&mut self.doubts);
    }

    pub(crate) fn set(&self, name: &str) -> Option<SetId> {
        self.sets.iter().position(|set| set.name == name).map(SetId)
    }

    pub(crate) fn map(&self, name: &str) -> Option<&Map> {
        self.maps.iter().find(|map| map.name == name)
    }

    pub(crate) fn dat(&self, name: &str) -> Option<&Dat> {
        self.dats.iter().find(|dat| dat.name == name)
    }

    pub(crate) fn size(&self, set: SetId) -> usize {
        self.sets[set.0].size
    }

    pub(crate) fn name(&self, set: SetId) -> &str {
        &self.sets[set.0].name
    }

    pub(crate) fn add_set(&mut self, name: &str, size: usize) -> SetId {
        self.sets.push(Set { name: name.to_owned(), size });
        SetId(self.sets.len() - 1)
    }

    pub(crate) fn add_map(&mut self, name: &str, [from, to]: [SetId; 2], dim: usize, entries: Vec<u32>) {
        debug_assert_eq!(entries.len(), layout::extent(self.size(from), dim));
        self.maps.push(Map { name: name.to_owned(), from, to, dim, entries });
    }

    pub(crate) fn add_dat(&mut self, name: &str, set: SetId, dim: usize, values: Values) {
        self.dats.push(Dat { name: name.to_owned(), set, dim, values });
    }

    /// The kind of cell that fills a row of `pcell`.
    pub(crate) fn widest_shape(&self) -> Option<Shape> {
        Shape::with(self.map("pcell")?.dim, self.dimension.or_else(|| Some(self.dat("p_x")?.dim))?)
    }

    /// Fails at the first entry of a map that is not in its set.
    pub(crate) fn check_entries(&self, map: &Map) -> Result<()> {
        let size = self.size(map.to);
        let name = self.name(map.to);
        let Some(at) = map.entries.iter().position(|&entry| entry as usize >= size) else { return Ok(()) };
        let row = at / map.dim;
        let entry = map.entries[at] as i32;
        bail!("map {:?} row {row} points to {entry}, but set {name:?} has {size} elements", map.name)
    }
}

/// Some faces, each with its cell or its two cells.
#[derive(Default)]
pub struct Faces {
    pub nodes: Vec<u32>,
    pub cells: Vec<u32>,
}

/// The tables that every mesh of ours has.
pub struct Skeleton {
    pub x: Vec<f64>,
    /// The coordinates of a node.
    pub space: usize,
    pub cells: Vec<u32>,
    pub widest: Shape,
    pub interior: Faces,
    pub boundary: Faces,
    pub bound: Vec<i32>,
}

impl From<Skeleton> for Mesh {
    fn from(Skeleton { x, space, cells: corners, widest, interior, boundary, bound }: Skeleton) -> Self {
        let mut mesh = Self { dimension: Some(widest.dimension()), ..Self::default() };
        let nodes = mesh.add_set("nodes", x.len() / space);
        let cells = mesh.add_set("cells", corners.len() / widest.corners());
        let edges = mesh.add_set("edges", interior.cells.len() / 2);
        let bedges = mesh.add_set("bedges", boundary.cells.len());
        mesh.add_map("pcell", [cells, nodes], widest.corners(), corners);
        mesh.add_map("pedge", [edges, nodes], widest.side_corners(), interior.nodes);
        mesh.add_map("pecell", [edges, cells], 2, interior.cells);
        mesh.add_map("pbedge", [bedges, nodes], widest.side_corners(), boundary.nodes);
        mesh.add_map("pbecell", [bedges, cells], 1, boundary.cells);
        mesh.add_dat("p_x", nodes, space, Values::Reals(x));
        mesh.add_dat("p_bound", bedges, 1, Values::Integers(bound));
        mesh
    }
}

/// All of a dataset's values, as `kind`.
pub fn values<T: Pod>(path: &Path, name: &str, kind: Kind) -> Result<Vec<T>> {
    let comm = ThreadComm::alone();
    let source = Source::find(&comm, path, name)?.ok_or_else(|| blame(path, name, Error::new("it is not there")))?;
    source.expect_values()?;
    let mut values = huge::zeros(source.values() as usize * kind.bytes() / size_of::<T>());
    source.read(&comm, 0..source.rows(), kind, cast_slice_mut(&mut values))?;
    Ok(values)
}
