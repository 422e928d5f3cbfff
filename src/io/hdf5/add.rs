//! Adding a dataset to a file that may hold others, or overwriting one, wholly or not at all.
//!
//! HDF5 works on an overlay, so that all it adds lies beyond the file's old end, where no reader looks, and all it
//! changes is in memory. A journal then takes the old bytes, and only after that are they replaced.

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use super::file::{File, Format, Mode, reserve};
use super::library::{Hdf5, Medium};
use super::table::Table;
use super::write::load_to_write;
use super::{STATUS, blame, elsewhere, input};
use crate::base::{Result, ensure};
use crate::comm::Comm;
use crate::io::root::{on_root, only_on_root, with_roots};
use crate::io::transfer::{system_error, write_blocks};
use crate::sys::files::{self, HeldSignals, IdleReaders, Journal, Overlay, SizeLimitAsError, WriteLock, cannot_write};

/// Collective. Writes a dataset to the file at `path`, which is created if there is none.
pub fn add(comm: &dyn Comm, path: &Path, table: &Table<'_>, idle: &mut IdleReaders) -> Result<()> {
    let hdf5 = load_to_write(comm, path)?;
    let _size_limit = SizeLimitAsError::new();
    let failed = |error| blame(path, table.name, error);
    if on_root(comm, || Ok(File::is_written_by_program(&hdf5, path)))? {
        return add_to_programs_file(comm, &hdf5, path, table).map_err(failed);
    }
    let Err(error) = add_with_journal(comm, &hdf5, path, table, idle) else { return Ok(()) };
    // Our driver opens no other file for writing, so a name that leads through an external link has failed.
    let follow = || {
        let handle = path.is_file().then(|| fs::File::open(path).ok()).flatten();
        let file = handle.and_then(|handle| File::read(&hdf5, handle, path).ok());
        let end = file.and_then(|file| elsewhere::end_of_links(file.object(), table.name));
        Ok(end.map(|(file, name)| (OsString::from(file), name)))
    };
    let Some((file, name)) = on_root(comm, follow)? else { return Err(error) };
    add_with_journal(comm, &hdf5, file.as_ref(), &Table { name: &name, ..*table }, idle)
}

fn add_with_journal(comm: &dyn Comm, hdf5: &Hdf5, path: &Path, table: &Table, idle: &mut IdleReaders) -> Result<()> {
    let lock = comm.is_root().then(|| lock(path, idle)).transpose();
    let _signals = HeldSignals::new();
    let lock = comm.agree(lock).map_err(|error| error.with_status(STATUS))?;
    let added = with_roots(comm, lock, |lock| Change::begin(hdf5, path, lock)).and_then(|mut change| {
        write(comm, hdf5, change.as_ref(), path, table)?;
        if let Some(change) = &mut change {
            change.is_committed = true;
        }
        Ok(())
    });
    // No rank may end the job, by an error or a signal, before the root has committed or rolled back.
    comm.barrier();
    added.map_err(|error| blame(path, table.name, error))
}

fn lock(path: &Path, idle: &mut IdleReaders) -> Result<WriteLock> {
    ensure!(path.metadata().ok().is_none_or(|file| file.is_file()), "{path:?} is not a regular file");
    WriteLock::take(path, idle).map_err(|error| cannot_write(path, &error))
}

/// Collective. The root has the `change`.
fn write(comm: &dyn Comm, hdf5: &Hdf5, change: Option<&Change<'_>>, path: &Path, table: &Table<'_>) -> Result<()> {
    let rows = comm.sum(table.rows.count());
    let file = with_roots(comm, change, |change| change.open(hdf5, table.bytes(rows)))?;
    let (offset, old_len) = on_root(comm, || {
        let (change, file) = change.zip(file.as_ref()).expect("the root has the file");
        let offset = table.place(file, rows)?;
        Ok((offset, change.medium.overlay.borrow().kept()))
    })?;
    if offset.is_none() {
        table.write_through(comm, file.as_ref())?;
    }
    with_roots(comm, file, File::close)?;

    let handle = change.map(|change| &change.lock.file);
    let write_rows = |offset| write_blocks(comm, handle, path, offset, table.rows.values(), files::flush);
    let (over_old, beyond_old) = match offset {
        Some(offset) if offset < old_len => (Some(offset), None),
        _ => (None, offset),
    };
    beyond_old.map_or(Ok(()), write_rows)?;
    let old_rows = over_old.map(|offset| offset..old_len.min(offset + table.bytes(rows)));
    let journal = with_roots(comm, change, |change| change.apply_records(old_rows).map_err(system_error))?;
    over_old.map_or(Ok(()), write_rows)?;
    let commit = |(journal, change): (Journal<'_>, &Change<'_>)| journal.commit(change.medium.overlay.borrow().size());
    with_roots(comm, journal.zip(change), |both| commit(both).map_err(system_error)).map(drop)
}

/// The root's change to a file. Dropping it puts the file back as it was, unless it is committed.
struct Change<'a> {
    path: &'a Path,
    medium: Rc<Medium>,
    was_empty: bool,
    is_committed: bool,
    lock: WriteLock,
}

impl<'a> Change<'a> {
    fn begin(hdf5: &Hdf5, path: &'a Path, lock: WriteLock) -> Result<Self> {
        input::roll_back(&lock.file).map_err(system_error)?;
        let medium_of = |file: &fs::File| file.try_clone().and_then(Overlay::keeping).map(Medium::new);
        let medium = medium_of(&lock.file).map_err(system_error)?;
        let was_empty = medium.overlay.borrow().size() == 0;
        let mut change = Self { path, medium, was_empty, is_committed: false, lock };
        if was_empty {
            // One write makes it an HDF5 file, so that a kill leaves it that or empty.
            change.lock.file.write_all_at(&File::empty_image(hdf5, Format::Checksummed)?, 0).map_err(system_error)?;
            change.medium = medium_of(&change.lock.file).map_err(system_error)?;
        }
        Ok(change)
    }

    /// Opens the file for HDF5 to write `bytes` of values to.
    fn open<'h>(&self, hdf5: &'h Hdf5, bytes: u64) -> Result<File<'h>> {
        let file = File::edit(hdf5, &self.medium, self.path)?;
        self.medium.overlay.borrow_mut().trim(self.medium.end.get()).map_err(system_error)?;
        reserve(&self.lock.file, self.medium.end.get(), bytes)?;
        Ok(file)
    }

    /// Saves the `old_rows` that are to be overwritten and the records that HDF5 has changed, and writes the new records.
    fn apply_records(&self, old_rows: Option<Range<u64>>) -> io::Result<Journal<'_>> {
        let file = &self.lock.file;
        let overlay = self.medium.overlay.borrow();
        let patches = overlay.patches()?;
        let records = patches.iter().map(|&(offset, bytes)| offset..offset + bytes.len() as u64);
        let ranges: Vec<_> = records.chain(old_rows).collect();
        let journal = Journal::begin(file, &ranges, overlay.kept(), overlay.size(), input::flag_offset(file)?)?;
        for (offset, bytes) in patches {
            file.write_all_at(bytes, offset)?;
        }
        Ok(journal)
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        // If rolling back fails, the journal stays for the next run that opens the file.
        if self.is_committed || input::roll_back(&self.lock.file).is_err() {
            return;
        }
        let old_len = if self.was_empty { 0 } else { self.medium.overlay.borrow().kept() };
        if self.was_empty && self.lock.is_new {
            _ = fs::canonicalize(self.path).and_then(fs::remove_file);
        } else if self.lock.file.metadata().is_ok_and(|file| file.len() > old_len) {
            _ = self.lock.file.set_len(old_len);
        }
    }
}

/// Collective. The program's own HDF5 code is writing the file on the root, so HDF5 must see what is added. It writes in
/// place, as it does for the program.
fn add_to_programs_file(comm: &dyn Comm, hdf5: &Hdf5, path: &Path, table: &Table<'_>) -> Result<()> {
    let rows = comm.sum(table.rows.count());
    let _signals = HeldSignals::new();
    let file = only_on_root(comm, || {
        let handle = fs::File::options().write(true).open(path).map_err(system_error)?;
        reserve(&handle, handle.metadata().map_err(system_error)?.len(), table.bytes(rows))?;
        let file = File::share_with_program(hdf5, path, Mode::Write)?;
        table.place(&file, rows)?;
        Ok(file)
    })?;
    table.write_through(comm, file.as_ref())?;
    with_roots(comm, file, File::close).map(drop)
}
