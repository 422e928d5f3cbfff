//! Reading datasets.

use std::ops::Range;
use std::path::Path;

use super::dataset::{Dataset, Header};
use super::file::File;
use super::input::Input;
use super::library::Hdf5;
use super::values::Kind;
use super::{blame, values};
use crate::base::{Error, Rank, Result, bail, ensure};
use crate::comm::Comm;
use crate::io::root::{on_root, with_roots};
use crate::io::transfer::{deal, open_on_all};
use crate::mesh::layout;

/// A dataset that is there to be read. Its methods' errors name it and its file.
pub struct Source<'a> {
    hdf5: Hdf5,
    path: &'a Path,
    name: &'a str,
    header: Header,
    /// On the root. It keeps writers out until this is dropped.
    input: Option<Input>,
}

impl<'a> Source<'a> {
    /// Collective. Looks a dataset up; `None` if the file is sound but lacks it.
    pub fn find(comm: &dyn Comm, path: &'a Path, name: &'a str) -> Result<Option<Self>> {
        let find = || {
            let hdf5 = comm.agree(Hdf5::load())?;
            let mut input = None;
            let header = on_root(comm, || {
                let file = input.insert(Input::new(&hdf5, path)?).open(&hdf5, path)?;
                file.dataset(name)?.map(|dataset| dataset.header()?.checked()).transpose()
            })?;
            Ok(header.map(|header| Self { hdf5, path, name, header, input }))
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

    /// Fails if it has a shape but no values, so that HDF5 would give its fill value for all.
    pub fn expect_values(&self) -> Result<()> {
        let is_unwritten = self.header.unwritten && self.header.values() > 0;
        if is_unwritten { Err(self.blame(Error::new("its values were never written"))) } else { Ok(()) }
    }

    /// Whether it has `rows` rows of `dim` values.
    pub(crate) fn is_table(&self, rows: u64, dim: usize) -> bool {
        self.header.is_table(rows, dim)
    }

    /// Checks that it has a row of `dim` values for each of the `rows` elements of `set`.
    pub(crate) fn expect_table(&self, set: &str, rows: u64, dim: usize) -> Result<()> {
        self.expect(self.is_table(rows, dim), &format!("dim {dim} on set {set:?} needs ({rows}, {dim})"))
    }

    fn expect(&self, fits: bool, need: &str) -> Result<()> {
        let shape = self.header.shape_text();
        if fits { Ok(()) } else { Err(self.blame(Error::new(format!("its shape is {shape}, but {need}")))) }
    }

    /// Collective. Gives every rank the whole of a small dataset, which must have `count` values in any shape.
    pub(crate) fn read_all(&self, comm: &dyn Comm, count: usize, kind: Kind) -> Result<Vec<u8>> {
        self.expect(self.header.values() == count as u64, &format!("it should have a length of {count}"))?;
        let mut out = vec![0; layout::extent(count, kind.bytes())];
        let read = |input: &Input| self.read_alone(&input.open(&self.hdf5, self.path)?, 0..self.rows(), kind, &mut out);
        with_roots(comm, self.input.as_ref(), read).map_err(|error| self.blame(error))?;
        comm.broadcast(Rank::ROOT, &mut out);
        Ok(out)
    }

    /// Collective. Fills `out` with this rank's `rows`, as values of `kind`.
    pub fn read(&self, comm: &dyn Comm, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        let read = || {
            let roots = self.input.as_ref().and_then(Input::handle);
            let handle = if comm.size() > 1 { open_on_all(comm, roots, self.path, false)? } else { None };
            let Some(handle) = handle else { return self.read_on_root(comm, rows, kind, out) };
            // HDF5 itself converts rank by rank, and a damaged chunk would fail one rank of a collective transfer.
            let is_plain = self.header.contiguous && self.header.kind == kind;
            // MPI-IO may need locks.
            let is_for_mpi = is_plain && on_root(comm, || Ok(self.input.as_ref().is_some_and(Input::is_locked)))?;
            match if is_for_mpi { File::read_together(&self.hdf5, comm, self.path) } else { None } {
                Some(file) => self.read_together(comm, &file, rows, out),
                None if rows.is_empty() => Ok(()),
                None => self.read_alone(&File::read(&self.hdf5, handle, self.path)?, rows, kind, out),
            }
        };
        comm.agree(read()).map_err(|error| self.blame(error))
    }

    fn row_bytes(&self, kind: Kind) -> usize {
        layout::extent(self.header.columns() as usize, kind.bytes())
    }

    fn read_together(&self, comm: &dyn Comm, file: &File<'_>, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
        let dataset = comm.agree(file.known_dataset(self.name))?;
        let kind = self.header.kind;
        let pieces = Pieces::new(rows, self.row_bytes(kind)).in_step(comm);
        let read = |(rows, bytes): (_, Range<usize>)| comm.agree(dataset.read(rows, kind, &mut out[bytes]));
        pieces.iter(self.row_bytes(kind)).try_for_each(read)
    }

    /// Collective. The root reads for all ranks, as there are no others or they do not see its file.
    fn read_on_root(&self, comm: &dyn Comm, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        let file = with_roots(comm, self.input.as_ref(), |input| input.open(&self.hdf5, self.path))?;
        let dataset = with_roots(comm, file.as_ref(), |file| file.known_dataset(self.name))?;
        let width = self.row_bytes(kind).max(1);
        let piece = if comm.size() > 1 { layout::extent(PIECE_BYTES.div_ceil(width), width) } else { out.len().max(1) };
        deal(comm, layout::extent(rows.start as usize, width) as u64, out, piece, |offset, out| {
            let first = offset / width as u64;
            let rows = first..first + (out.len() / width) as u64;
            self.read_rows(dataset.as_ref().expect("the root has the dataset"), rows, kind, out)
        })
    }

    /// Readers do not disturb one another, so all ranks may do this at once.
    fn read_alone(&self, file: &File<'_>, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.read_rows(&file.known_dataset(self.name)?, rows, kind, out) }
    }

    fn read_rows(&self, dataset: &Dataset<'_>, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        let stored = self.header.kind;
        if stored == kind {
            return dataset.read(rows, kind, out);
        }
        let is_number = |kind| !matches!(kind, Kind::Opaque(_));
        ensure!(is_number(stored) && is_number(kind), "it holds {stored}, which cannot be read as {kind}");
        let wide = stored.widest();
        let mut buffer = Vec::new();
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

/// MPI counts in `int`, and HDF5 and our conversions hold a piece beside the table.
const PIECE_BYTES: usize = 32 << 20;

/// Rows of a dataset, and how many of them go in one transfer.
struct Pieces {
    rows: Range<u64>,
    rows_each: usize,
    count: usize,
}

impl Pieces {
    /// The pieces of `rows`, which take `row_bytes` each on their way.
    pub fn new(rows: Range<u64>, row_bytes: usize) -> Self {
        let rows_each = (PIECE_BYTES / row_bytes.max(1)).max(1);
        Self { count: rows.clone().count().div_ceil(rows_each), rows, rows_each }
    }

    /// Collective. Adds empty pieces until all ranks have as many, which collective transfers need.
    pub fn in_step(self, comm: &dyn Comm) -> Self {
        Self { count: comm.reduce(self.count, usize::max), ..self }
    }

    /// Each piece's rows in the file, and its bytes in a table of the block that has `row_bytes` a row.
    pub fn iter(&self, row_bytes: usize) -> impl Iterator<Item = (Range<u64>, Range<usize>)> {
        let len = self.rows.clone().count();
        let padded = layout::blocks(0..len, self.rows_each).chain(std::iter::repeat(0..0)).take(self.count);
        padded.map(move |piece| {
            (self.rows.start + piece.start as u64..self.rows.start + piece.end as u64, layout::span(piece, row_bytes))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

    #[test]
    fn ranks_in_step_cover_their_rows_in_as_many_pieces() {
        let pieces = ThreadComm::run(2, |comm| {
            let rows = if comm.is_root() { 0..1 } else { 1..4 };
            Pieces::new(rows, PIECE_BYTES / 2).in_step(&*comm).iter(10).collect::<Vec<_>>()
        });
        assert_eq!(pieces, [[(0..1, 0..10), (0..0, 0..0)], [(1..3, 0..20), (3..4, 20..30)]]);
    }
}
