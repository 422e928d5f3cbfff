//! Writing a new file, which takes its name only when it is complete.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::dataset::narrowest;
use super::file::{File, Format, reserve};
use super::library::{Hdf5, Medium};
use super::table::{Role, Table};
use super::values::Kind;
use super::{STATUS, blame};
use crate::base::{Error, Result, ensure};
use crate::comm::Comm;
use crate::io::root::{on_root, only_on_root, with_roots};
use crate::io::transfer::{system_error, write_blocks};
use crate::sys::files::{self, NewFile, Overlay, SizeLimitAsError, cannot_write};

/// A file that all ranks are writing.
pub struct Writer<'a> {
    path: &'a Path,
    /// Where the file is until it is finished.
    place: PathBuf,
    /// On the root.
    open: Option<OpenFile<'a>>,
    _size_limit: SizeLimitAsError,
}

struct OpenFile<'h> {
    file: File<'h>,
    medium: Rc<Medium>,
    new: NewFile,
}

impl<'h> OpenFile<'h> {
    /// Opens the temporary file of `new`, and gives its path. It becomes an empty HDF5 file unless it has contents already.
    fn open(hdf5: &'h Hdf5, new: NewFile, format: Format) -> Result<(Self, PathBuf)> {
        let (handle, place) = new.temporary().ok_or_else(|| Error::new("HDF5 cannot write to a stream"))?;
        let overlay = handle.try_clone().and_then(Overlay::writing_through).map_err(system_error)?;
        let is_begun = overlay.size() > 0;
        reserve(handle, overlay.size(), 0)?;
        let medium = Medium::new(overlay);
        let file =
            if is_begun { File::edit(hdf5, &medium, place) } else { File::create(hdf5, &medium, place, format) }?;
        let place = place.to_owned();
        Ok((Self { file, medium, new }, place))
    }

    fn check(&self) -> Result<()> {
        self.medium.overlay.borrow().check().map_err(system_error)
    }

    fn close(self) -> Result<NewFile> {
        self.file.close()?;
        let overlay = self.medium.overlay.borrow();
        overlay.check().and_then(|()| overlay.file().set_len(overlay.size())).map_err(system_error)?;
        Ok(self.new)
    }
}

impl<'a> Writer<'a> {
    /// Collective. Starts a file that will replace `path`.
    pub(crate) fn replacing(comm: &dyn Comm, hdf5: &'a Hdf5, path: &'a Path, format: Format) -> Result<Self> {
        let _size_limit = SizeLimitAsError::new();
        let start = || {
            ensure!(path.metadata().ok().is_none_or(|file| file.is_file()), "{path:?} is not a regular file");
            let new = NewFile::create(path).map_err(|error| cannot_write(path, &error))?;
            OpenFile::open(hdf5, new, format).map_err(|error| blame_file(path, error))
        };
        let (open, place) = only_on_root(comm, start).map_err(|error| error.with_status(STATUS))?.unzip();
        let place = on_root(comm, || Ok(OsString::from(place.unwrap_or_default())))?.into();
        Ok(Self { path, place, open, _size_limit })
    }

    /// For a lone rank. Goes on with the caller's own new file for `path`, which is empty or an HDF5 file.
    pub fn in_new_file(hdf5: &'a Hdf5, path: &'a Path, new: NewFile) -> Result<Self> {
        let _size_limit = SizeLimitAsError::new();
        let (open, place) = OpenFile::open(hdf5, new, Format::Earliest).map_err(|error| blame_file(path, error))?;
        Ok(Self { path, place, open: Some(open), _size_limit })
    }

    /// Collective. Writes a dataset, or overwrites one of the same shape and kind.
    pub fn write(&self, comm: &dyn Comm, table: &Table<'_>) -> Result<()> {
        let open = self.open.as_ref();
        let handle = open.and_then(|open| Some(open.new.temporary()?.0));
        let rows = comm.sum(table.rows.count());
        let write = || {
            let offset = on_root(comm, || {
                let open = open.expect("the root has the file");
                reserve(open.medium.overlay.borrow().file(), open.medium.end.get(), table.bytes(rows))?;
                table.place(&open.file, rows)
            })?;
            match offset {
                Some(offset) => write_blocks(comm, handle, &self.place, offset, table.rows.values(), files::sync)?,
                None => table.write_through(comm, open.map(|open| &open.file))?,
            }
            with_roots(comm, open, OpenFile::check).map(drop)
        };
        write().map_err(|error| blame(self.path, table.name, error))
    }

    /// For a lone rank. Whether this HDF5 can do [`Self::write_repeating`].
    pub fn can_repeat(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.file.object().hdf5.chunk_writer().is_some())
    }

    /// For a lone rank. Adds a dat of `rows` rows that repeat those of `chunk`, whose zlib stream is `compressed`.
    pub fn write_repeating(&self, chunk: &Table<'_>, compressed: &[u8], rows: u64) -> Result<()> {
        let open = self.open.as_ref().expect("a lone rank has the file");
        let period = chunk.rows.count();
        let dim = chunk.dim() as u64;
        let write = || {
            let dataset = open.file.add_compressed(chunk.name, chunk.kind, [rows, dim], [period as u64, dim])?;
            chunk.describe(&dataset, rows)?;
            (0..rows).step_by(period).try_for_each(|row| dataset.write_chunk(row, compressed))?;
            open.check()
        };
        write().map_err(|error| blame(self.path, chunk.name, error))
    }

    /// Collective. Writes a small dataset, from the root's `values`.
    pub fn write_all(&self, comm: &dyn Comm, name: &str, role: Role<'_>, kind: Kind, values: &[u8]) -> Result<()> {
        self.write(comm, &Table::of_roots(comm, name, role, kind, values))
    }

    /// Collective. Writes a set's size.
    pub fn write_set(&self, comm: &dyn Comm, name: &str, size: u64) -> Result<()> {
        let (kind, bytes) = narrowest(size);
        self.write_all(comm, name, Role::Plain, kind, &bytes)
    }

    /// Collective. Gives the file its name.
    pub fn finish(self, comm: &dyn Comm) -> Result<()> {
        let finish = |open: OpenFile<'_>| {
            let new = open.close().map_err(|error| blame_file(self.path, error))?;
            new.finish().map_err(|error| cannot_write(self.path, &error).with_status(STATUS))
        };
        with_roots(comm, self.open, finish).map(drop)
    }

    /// For a lone rank. Completes the file, and leaves it to the caller to give it its name.
    pub fn into_new_file(self) -> Result<NewFile> {
        self.open.expect("a lone rank has the file").close().map_err(|error| blame_file(self.path, error))
    }
}

/// Collective. The library, for writing `path`.
pub fn load_to_write(comm: &dyn Comm, path: &Path) -> Result<Hdf5> {
    comm.agree(Hdf5::load()).map_err(|error| blame_file(path, error))
}

fn blame_file(path: &Path, error: Error) -> Error {
    error.within(format_args!("cannot write {path:?}")).with_status(STATUS)
}
