//! Reading datasets.

use std::ops::Range;
use std::path::Path;

use super::dataset::Header;
use super::file::{File, Mode};
use super::library::Hdf5;
use super::pieces::Pieces;
use super::values::{self, Kind};
use super::{blame, on_root};
use crate::base::{Error, Rank, Result, bail, ensure};
use crate::comm::Comm;
use crate::mesh::layout;

/// A dataset that is there to be read. Its methods' errors name it and its file.
pub struct Source<'a> {
    hdf5: Hdf5,
    path: &'a Path,
    name: &'a str,
    header: Header,
}

impl<'a> Source<'a> {
    /// Collective. Looks a dataset up; `None` if the file is sound but lacks it.
    pub fn find(comm: &dyn Comm, path: &'a Path, name: &'a str) -> Result<Option<Self>> {
        let find = || {
            let hdf5 = comm.agree(Hdf5::load())?;
            let header = on_root(comm, || {
                let file = File::open(&hdf5, path, Mode::Read)?;
                file.dataset(name)?.map(|dataset| dataset.header()?.believed()).transpose()
            })?;
            Ok(header.map(|header| Self { hdf5, path, name, header }))
        };
        find().map_err(|error| blame(path, name, error))
    }

    /// Names this dataset and its file in an error.
    pub fn blame(&self, error: Error) -> Error {
        blame(self.path, self.name, error)
    }

    /// The length of its first axis.
    pub fn rows(&self) -> u64 {
        self.header.rows()
    }

    /// The number of its values.
    pub fn values(&self) -> u64 {
        self.header.values()
    }

    /// The kind of value that it holds.
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    /// Whether it has a shape, but no values have been written.
    pub fn is_unwritten(&self) -> bool {
        self.header.unwritten && self.header.values() > 0
    }

    /// Whether it has `rows` rows of `dim` values.
    pub fn is_table(&self, rows: u64, dim: usize) -> bool {
        self.header.is_table(rows, dim)
    }

    /// Checks that it has a row of `dim` values for each of the `rows` elements of `set`.
    pub fn expect_table(&self, set: &str, rows: u64, dim: usize) -> Result<()> {
        self.expect(self.is_table(rows, dim), &format!("dim {dim} on set {set:?} needs ({rows}, {dim})"))
    }

    fn expect(&self, fits: bool, need: &str) -> Result<()> {
        let shape = self.header.shape_text();
        if fits { Ok(()) } else { Err(self.blame(Error::new(format!("its shape is {shape}, but {need}")))) }
    }

    /// Collective. Gives every rank the whole of a small dataset, which must have `count` values in any shape.
    pub fn read_all(&self, comm: &dyn Comm, count: usize, kind: Kind) -> Result<Vec<u8>> {
        self.expect(self.header.values() == count as u64, &format!("it should have a length of {count}"))?;
        let mut out = vec![0; layout::extent(count, kind.bytes())];
        let read = if comm.is_root() { self.read_alone(0..self.rows(), kind, &mut out) } else { Ok(()) };
        comm.agree(read).map_err(|error| self.blame(error))?;
        comm.broadcast(Rank::ROOT, &mut out);
        Ok(out)
    }

    /// Collective. Fills `out` with this rank's `rows`, as values of `kind`.
    pub fn read(&self, comm: &dyn Comm, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        let read = || {
            // HDF5 itself converts rank by rank, and a damaged chunk would fail one rank of a collective transfer.
            let is_plain = self.header.contiguous && self.header.kind == kind;
            match if is_plain { File::open_together(&self.hdf5, comm, self.path, Mode::Read)? } else { None } {
                Some(file) => self.read_together(comm, &file, rows, out),
                None => self.read_alone(rows, kind, out),
            }
        };
        comm.agree(read()).map_err(|error| self.blame(error))
    }

    fn row_bytes(&self, kind: Kind) -> usize {
        layout::extent(self.header.columns() as usize, kind.bytes())
    }

    fn read_together(&self, comm: &dyn Comm, file: &File<'_>, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
        let (dataset, kind) = (comm.agree(file.known_dataset(self.name))?, self.header.kind);
        let pieces = Pieces::new(rows, self.row_bytes(kind)).in_step(comm);
        let read = |(rows, bytes): (_, Range<usize>)| comm.agree(dataset.read(rows, kind, &mut out[bytes]));
        pieces.iter(self.row_bytes(kind)).try_for_each(read)
    }

    /// Readers do not disturb one another, so all ranks may do this at once.
    fn read_alone(&self, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let file = File::open(&self.hdf5, self.path, Mode::Read)?;
        let (dataset, stored) = (file.known_dataset(self.name)?, self.header.kind);
        if stored == kind {
            return dataset.read(rows, kind, out);
        }
        let is_number = |kind| !matches!(kind, Kind::Opaque(_));
        ensure!(is_number(stored) && is_number(kind), "it holds {stored}, which cannot be read as {kind}");
        let (wide, mut buffer) = (stored.widest(), Vec::new());
        for (rows, bytes) in Pieces::new(rows, self.row_bytes(wide)).iter(self.row_bytes(kind)) {
            buffer.resize(layout::extent(rows.clone().count(), self.row_bytes(wide)), 0);
            dataset.read(rows.clone(), wide, &mut buffer)?;
            if let Err((at, value)) = values::convert(stored, &buffer, kind, &mut out[bytes]) {
                bail!("row {} has {value}, which {kind} cannot hold", rows.start + at as u64 / self.header.columns());
            }
        }
        Ok(())
    }
}
