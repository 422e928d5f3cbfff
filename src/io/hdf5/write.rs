//! Writing datasets.

use std::ffi::OsString;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::dataset::{Dataset, narrowest};
use super::file::{File, Format, Mode, reserve};
use super::library::Hdf5;
use super::pieces::Pieces;
use super::values::Kind;
use super::{STATUS, blame, on_root};
use crate::base::{Error, Rank, Result, ensure};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::layout::{self, Rows};
use crate::sys::files::{self, NewFile, SizeLimitAsError, cannot_write};

/// The width of a map's `type` attribute.
const MAP_TYPE_BYTES: usize = 10;
/// More than a chunk takes in HDF5's index of them.
const CHUNK_RECORD_BYTES: usize = 128;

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

impl Table<'_> {
    fn dim(&self) -> usize {
        self.rows.width() / self.kind.bytes()
    }

    fn shape(&self, rows: u64) -> Vec<u64> {
        if matches!(self.role, Role::Plain | Role::Constant(_)) { vec![rows] } else { vec![rows, self.dim() as u64] }
    }

    fn describe(&self, dataset: &Dataset<'_>, rows: u64) -> Result<()> {
        let map_type = if self.kind.bytes() == size_of::<i32>() { "int" } else { "long long" };
        let (size, dim, type_text, width) = match self.role {
            Role::Plain => return Ok(()),
            Role::Map => (Some(rows), self.dim() as u64, map_type, MAP_TYPE_BYTES),
            Role::Dat(type_text) => (Some(self.rows.width() as u64), self.dim() as u64, type_text, 0),
            Role::Constant(type_text) => (None, rows, self.c_type().unwrap_or(type_text), type_text.len()),
        };
        size.into_iter().try_for_each(|size| dataset.add_count(c"size", size))?;
        dataset.add_count(c"dim", dim)?;
        dataset.add_text(c"type", type_text, width)
    }

    fn c_type(&self) -> Option<&'static str> {
        ["double", "float", "int"].into_iter().find(|name| Kind::named(name) == Some(self.kind))
    }

    /// Writes this rank's rows, which are `block` of the dataset's.
    fn write_alone(&self, hdf5: &Hdf5, path: &Path, block: Range<u64>) -> Result<()> {
        let file = File::open(hdf5, path, Mode::Write)?;
        let written =
            file.known_dataset(self.name).and_then(|dataset| dataset.write(block, self.kind, self.rows.values()));
        written.and(file.close())
    }

    fn write_together(&self, comm: &dyn Comm, file: File<'_>, block: Range<u64>) -> Result<()> {
        let pieces = Pieces::new(block, self.rows.width()).in_step(comm);
        let written = comm.agree(file.known_dataset(self.name)).and_then(|dataset| {
            let write = |(rows, bytes)| comm.agree(dataset.write(rows, self.kind, &self.rows.values()[bytes]));
            pieces.iter(self.rows.width()).try_for_each(write)
        });
        written.and(file.close())
    }
}

/// A file that all ranks are writing. A new one takes its name only in [`Writer::finish`].
pub struct Writer<'a> {
    hdf5: Hdf5,
    path: &'a Path,
    /// Where the file is meanwhile.
    place: PathBuf,
    /// On the root, the draft of a new file.
    draft: Option<NewFile>,
    _size_limit: SizeLimitAsError,
}

impl<'a> Writer<'a> {
    /// Collective. Starts a file that will replace `path`.
    pub fn replacing(comm: &dyn Comm, path: &'a Path) -> Result<Self> {
        Self::start(comm, path, Format::Earliest, || true)
    }

    /// Collective. The same, for a file in which HDF5 notices damage to its own records.
    pub fn replacing_with_checksums(comm: &dyn Comm, path: &'a Path) -> Result<Self> {
        Self::start(comm, path, Format::Checksummed, || true)
    }

    /// Collective. Adds to the file at `path`, or starts one if there is none.
    pub fn adding_to(comm: &dyn Comm, path: &'a Path) -> Result<Self> {
        Self::start(comm, path, Format::Earliest, || !path.metadata().is_ok_and(|file| file.len() > 0))
    }

    /// For a lone rank. Writes to the caller's own draft of `path`, which is empty unless it `is_begun`.
    pub fn in_draft(path: &'a Path, draft: &Path, is_begun: bool) -> Result<Self> {
        let _size_limit = SizeLimitAsError::new();
        let start = Hdf5::load().and_then(|hdf5| {
            if !is_begun {
                File::create(&hdf5, draft, Format::Earliest)?;
            }
            Ok(Self { hdf5, path, place: draft.to_owned(), draft: None, _size_limit })
        });
        start.map_err(|error| error.within(format_args!("cannot write {path:?}")))
    }

    fn start(comm: &dyn Comm, path: &'a Path, format: Format, is_new: impl FnOnce() -> bool) -> Result<Self> {
        let _size_limit = SizeLimitAsError::new();
        let failed = |error: Error| error.within(format_args!("cannot write {path:?}"));
        let (hdf5, mut draft) = (comm.agree(Hdf5::load()).map_err(|error| failed(error).with_status(STATUS))?, None);
        let place = on_root::<OsString>(comm, || {
            ensure!(path.metadata().ok().is_none_or(|file| file.is_file()), "{path:?} is not a regular file");
            if !is_new() {
                return Ok(path.into());
            }
            let file = draft.insert(NewFile::create(path).map_err(|error| cannot_write(path, &error))?);
            let place = file.draft().ok_or_else(|| failed(Error::new("HDF5 cannot write to a stream")))?;
            File::create(&hdf5, place, format).map(|()| place.into()).map_err(failed)
        });
        Ok(Self { place: place.map_err(|error| error.with_status(STATUS))?.into(), hdf5, path, draft, _size_limit })
    }

    /// Collective. Writes a dataset, or overwrites one of the same shape and kind.
    pub fn write(&self, comm: &dyn Comm, table: &Table<'_>) -> Result<()> {
        let blocks = Blocks::new(comm, table.rows.count());
        let write = || {
            let Some(contiguous) = on_root(comm, || self.prepare(table, &blocks))? else { return Ok(()) };
            match if contiguous { File::open_together(&self.hdf5, comm, &self.place, Mode::Write)? } else { None } {
                Some(file) => table.write_together(comm, file, blocks.mine()),
                None if blocks.mine().is_empty() => in_turn(comm, || Ok(())),
                None => in_turn(comm, || table.write_alone(&self.hdf5, &self.place, blocks.mine())),
            }
        };
        comm.agree(write()).map_err(|error| blame(self.path, table.name, error))
    }

    /// Whether this HDF5 can do [`Self::write_repeating`].
    pub fn can_repeat(&self) -> bool {
        self.hdf5.chunk_writer().is_some()
    }

    /// For a lone rank. Adds a dat of `rows` rows that repeat those of `chunk`, whose zlib stream is `compressed`.
    pub fn write_repeating(&self, chunk: &Table<'_>, compressed: &[u8], rows: u64) -> Result<()> {
        let (period, dim) = (chunk.rows.count(), chunk.dim() as u64);
        let write = || {
            let chunks = rows.div_ceil(period as u64) as usize;
            reserve(&self.place, layout::extent(chunks, compressed.len() + CHUNK_RECORD_BYTES) as u64)?;
            let file = File::open(&self.hdf5, &self.place, Mode::Write)?;
            let written = file.add_compressed(chunk.name, chunk.kind, [rows, dim], [period as u64, dim]);
            let written = written.and_then(|dataset| {
                chunk.describe(&dataset, rows)?;
                (0..rows).step_by(period).try_for_each(|row| dataset.write_chunk(row, compressed))
            });
            written.and(file.close())
        };
        write().map_err(|error| blame(self.path, chunk.name, error))
    }

    /// Collective. Writes a small dataset, from the root's `values`.
    pub fn write_all(&self, comm: &dyn Comm, name: &str, role: Role<'_>, kind: Kind, values: &[u8]) -> Result<()> {
        let rows = Rows::new(if comm.is_root() { values } else { &[] }, kind.bytes());
        self.write(comm, &Table { name, role, kind, rows })
    }

    /// Collective. Writes a set's size.
    pub fn write_set(&self, comm: &dyn Comm, name: &str, size: u64) -> Result<()> {
        let (kind, bytes) = narrowest(size);
        self.write_all(comm, name, Role::Plain, kind, &bytes)
    }

    /// Collective. Gives a new file its name.
    pub fn finish(self, comm: &dyn Comm) -> Result<()> {
        let failed = |error| cannot_write(self.path, &error).with_status(STATUS);
        // The root cannot flush what other machines still hold of its draft.
        let is_anothers_draft = self.draft.is_none() && self.place != self.path;
        let sync = || files::sync(&fs::File::options().write(true).open(&self.place)?);
        comm.agree(if is_anothers_draft { sync().map_err(failed) } else { Ok(()) })?;
        comm.agree(self.draft.map_or(Ok(()), NewFile::finish).map_err(failed))
    }

    /// Makes or checks the dataset, and writes it if all its rows are the root's. If rows remain to be written, it
    /// says whether they lie one after another.
    fn prepare(&self, table: &Table<'_>, blocks: &Blocks) -> Result<Option<bool>> {
        let (file, rows) = (File::open(&self.hdf5, &self.place, Mode::Write)?, blocks.total());
        let prepare = || {
            let dataset = match file.dataset(table.name)? {
                Some(existing) => existing,
                None => {
                    reserve(&self.place, layout::extent(rows as usize, table.rows.width()) as u64)?;
                    let added = file.add_dataset(table.name, table.kind, &table.shape(rows))?;
                    table.describe(&added, rows).map(|()| added)?
                }
            };
            let (header, dim, kind) = (dataset.header()?, table.dim(), table.kind.stored());
            let (shape, held) = (header.shape_text(), header.kind);
            ensure!(
                header.is_table(rows, dim) && held == kind,
                "it is there with shape {shape} and {held}, so it cannot take ({rows}, {dim}) {kind}"
            );
            if blocks.mine().end < rows {
                return Ok(Some(header.contiguous));
            }
            dataset.write(0..rows, table.kind, table.rows.values()).map(|()| None)
        };
        prepare().and_then(|remaining| file.close().map(|()| remaining))
    }
}

/// Collective. Does `work` on one rank after another.
fn in_turn<T>(comm: &dyn Comm, work: impl FnOnce() -> T) -> T {
    let me = comm.rank().0;
    if let Some(previous) = me.checked_sub(1) {
        comm.swap(&[], &mut [(Rank(previous), &mut [0])]);
    }
    let outcome = work();
    if comm.rank().index() + 1 < comm.size() {
        comm.swap(&[(Rank(me + 1), &[0])], &mut []);
    }
    outcome
}
