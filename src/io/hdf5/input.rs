//! Making a file ready for one rank to read, which includes undoing what a writer that was killed has half done to it.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fs, io};

use super::file::{File, Mode};
use super::library::Hdf5;
use crate::base::{Result, ensure};
use crate::comm::Comm;
use crate::io::root::only_on_root;
use crate::io::transfer::system_error;
use crate::sys::files::{HeldSignals, IdleReaders, Journal, WriteLock, lock_to_read};

/// A file that is whole, and that no writer changes while this lasts.
pub enum Input {
    /// It is read from the disk.
    OnDisk { handle: fs::File, is_locked: bool },
    /// The program's own HDF5 code is writing it, so the disk may not have all of it.
    InProgram,
}

impl Input {
    /// Waits for any writer, and repairs what a killed one has left.
    pub fn new(hdf5: &Hdf5, path: &Path) -> Result<Self> {
        let found = fs::metadata(path).map_err(system_error)?;
        ensure!(found.is_file(), "that is not a regular file");
        if File::is_written_by_program(hdf5, path) {
            return Ok(Self::InProgram);
        }
        let (handle, is_locked) = open_whole(path).map_err(system_error)?;
        ensure!(handle.metadata().map_err(system_error)?.len() > 0, "the file is empty");
        Ok(Self::OnDisk { handle, is_locked })
    }

    pub fn open<'h>(&self, hdf5: &'h Hdf5, path: &Path) -> Result<File<'h>> {
        match self.handle() {
            Some(handle) => File::read(hdf5, handle.try_clone().map_err(system_error)?, path),
            None => File::share_with_program(hdf5, path, Mode::Read),
        }
    }

    /// The file on the disk, if that is what counts.
    pub fn handle(&self) -> Option<&fs::File> {
        match self {
            Self::OnDisk { handle, .. } => Some(handle),
            Self::InProgram => None,
        }
    }

    /// Whether its file system has given us a lock.
    pub fn is_locked(&self) -> bool {
        matches!(self, Self::OnDisk { is_locked: true, .. })
    }
}

/// Collective. Fails unless the root can open `path` as an HDF5 file.
pub fn check_file(comm: &dyn Comm, path: &Path) -> Result<()> {
    let hdf5 = comm.agree(Hdf5::load())?;
    only_on_root(comm, || Input::new(&hdf5, path)?.open(&hdf5, path).map(drop)).map(drop)
}

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";

/// The byte that is flagged while a file is half changed: its superblock's version, which HDF5 then refuses.
pub fn flag_offset(file: &fs::File) -> io::Result<u64> {
    // A block of the user's own may come first, whose size is a power of two.
    let mut start = 0;
    loop {
        let mut found = [0; SIGNATURE.len()];
        file.read_exact_at(&mut found, start)?;
        if found == SIGNATURE {
            return Ok(start + SIGNATURE.len() as u64);
        }
        start = (2 * start).max(512);
    }
}

/// Rolls back the change that a file's journal is for, if it has one. The caller has the write lock.
pub fn roll_back(file: &fs::File) -> io::Result<()> {
    Journal::find(file)?.map_or(Ok(()), Journal::roll_back)
}

/// Opens a file that is whole, and stays so while it is open. The flag says whether its file system has locks.
fn open_whole(path: &Path) -> io::Result<(fs::File, bool)> {
    let opened = open_locked(path)?;
    let Some(journal) = Journal::find(&opened.0)? else { return Ok(opened) };
    let is_half_changed = journal.is_flagged()?;
    drop(opened);
    let repaired = WriteLock::take(path, &mut IdleReaders::default()).and_then(|lock| {
        let _signals = HeldSignals::new();
        roll_back(&lock.file)
    });
    match repaired {
        Err(error) if is_half_changed => Err(io::Error::other(format!(
            "a writer was killed while it changed the file, and repairing it fails: {error}"
        ))),
        _ => open_locked(path),
    }
}

fn open_locked(path: &Path) -> io::Result<(fs::File, bool)> {
    let file = fs::File::open(path)?;
    // This is how users of HDF5 ask to read a file that another program is writing.
    let is_unwanted = std::env::var_os("HDF5_USE_FILE_LOCKING").is_some_and(|value| value == "FALSE" || value == "0");
    let is_locked = !is_unwanted && lock_to_read(&file, path)?;
    Ok((file, is_locked))
}
