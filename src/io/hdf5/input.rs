//! A file that one rank has made ready for reading.

use std::fs;
use std::path::Path;

use super::file::{File, Mode};
use super::library::Hdf5;
use super::repair;
use crate::base::{Result, ensure};
use crate::comm::Comm;
use crate::io::root::only_on_root;
use crate::io::transfer::system_error;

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
        let (handle, is_locked) = repair::open_whole(path).map_err(system_error)?;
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
