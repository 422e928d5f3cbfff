//! What is written as a dataset, and how that is made or checked.

use super::dataset::Dataset;
use super::file::File;
use super::values::Kind;
use crate::base::{Result, ensure};
use crate::comm::Comm;
use crate::io::root::with_roots;
use crate::io::transfer::{PIECE_BYTES, funnel};
use crate::mesh::layout::{self, Rows};

/// The width of a map's `type` attribute.
const MAP_TYPE_BYTES: usize = 10;

/// What a dataset stands for, which decides its axes and attributes.
#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    /// A list without attributes, such as a set's size.
    Plain,
    /// A map.
    Map,
    /// A dat, with the type string that it was declared with.
    Dat(&'a str),
    /// A constant, likewise. Each of its values is a row.
    Constant(&'a str),
}

/// A dataset to write.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    /// Its path within the file.
    pub name: &'a str,
    /// What it stands for.
    pub role: Role<'a>,
    /// The kind of its values.
    pub kind: Kind,
    /// This rank's rows, which follow those of the lower ranks.
    pub rows: Rows<'a, u8>,
}

impl<'a> Table<'a> {
    /// A small dataset, of the root's `values`.
    pub(crate) fn of_roots(comm: &dyn Comm, name: &'a str, role: Role<'a>, kind: Kind, values: &'a [u8]) -> Self {
        Self { name, role, kind, rows: Rows::new(if comm.is_root() { values } else { &[] }, kind.bytes()) }
    }

    pub(super) fn bytes(&self, rows: u64) -> u64 {
        layout::extent(rows as usize, self.rows.width()) as u64
    }

    pub(super) fn dim(&self) -> usize {
        self.rows.width() / self.kind.bytes()
    }

    fn shape(&self, rows: u64) -> Vec<u64> {
        if matches!(self.role, Role::Plain | Role::Constant(_)) { vec![rows] } else { vec![rows, self.dim() as u64] }
    }

    pub(super) fn describe(&self, dataset: &Dataset<'_>, rows: u64) -> Result<()> {
        let map_type = if self.kind.bytes() == size_of::<i32>() { "int" } else { "long long" };
        let (size, dim, type_text, width) = match self.role {
            Role::Plain => return Ok(()),
            Role::Map => (Some(rows), self.dim() as u64, map_type, MAP_TYPE_BYTES),
            Role::Dat(type_text) => (Some(self.rows.width() as u64), self.dim() as u64, type_text, 0),
            Role::Constant(type_text) => (None, rows, self.c_type().unwrap_or(type_text), type_text.len()),
        };
        if let Some(size) = size {
            dataset.add_count(c"size", size)?;
        }
        dataset.add_count(c"dim", dim)?;
        dataset.add_text(c"type", type_text, width)
    }

    fn c_type(&self) -> Option<&'static str> {
        ["double", "float", "int"].into_iter().find(|name| Kind::named(name) == Some(self.kind))
    }

    /// Adds the dataset with `rows` rows, or checks the one that is there. If the rows can go into the file as they
    /// are, one after another, it returns where.
    pub(super) fn place(&self, file: &File<'_>, rows: u64) -> Result<Option<u64>> {
        let dataset = match file.dataset(self.name)? {
            Some(existing) => existing,
            None => {
                let added = file.add_dataset(self.name, self.kind, &self.shape(rows))?;
                self.describe(&added, rows)?;
                added
            }
        };
        let header = dataset.header()?;
        let dim = self.dim();
        let kind = self.kind.stored();
        ensure!(
            header.is_table(rows, dim) && header.kind == kind,
            "it is there with shape {} and {}, so it cannot take ({rows}, {dim}) {kind}",
            header.shape_text(),
            header.kind
        );
        ensure!(!header.is_elsewhere, "its values are in another file; `h5repack -l CONTI --merge` brings them in");
        if header.contiguous { dataset.plain_offset(kind) } else { Ok(None) }
    }

    /// Collective. Has HDF5 on the root, which has the `file`, write all ranks' rows to the dataset.
    pub(super) fn write_through(&self, comm: &dyn Comm, file: Option<&File<'_>>) -> Result<()> {
        let dataset = with_roots(comm, file, |file| file.known_dataset(self.name))?;
        let width = self.rows.width();
        let piece = layout::extent(PIECE_BYTES.div_ceil(width), width);
        funnel(comm, self.rows.values(), piece, |offset, bytes| {
            let first = offset / width as u64;
            let rows = first..first + (bytes.len() / width) as u64;
            dataset.as_ref().expect("the root has the dataset").write(rows, self.kind, bytes)
        })?;
        with_roots(comm, dataset.as_ref(), Dataset::flush).map(drop)
    }
}
