//! Replacing a file in one step.

use std::fs::{File, Metadata, Permissions};
use std::io::{BufWriter, ErrorKind, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::{fs, io};

use nix::unistd::{AccessFlags, access};

use super::names::{Destination, folder_of, follow_links};
use super::open_file::sync;
use super::signals::SizeLimitAsError;
use super::temporary::TemporaryFile;
use crate::base::{Error, Result};

/// A file that takes its name only when it is complete.
pub struct NewFile {
    writer: BufWriter<File>,
    /// A device, a pipe or an open descriptor has none, and is written in place.
    temporary: Option<TemporaryFile>,
    /// Last, since dropping the writer writes.
    _size_limit: SizeLimitAsError,
}

impl NewFile {
    /// Starts a file that will replace `path`, or what `path` links to, with the same owner and permissions.
    pub fn create(path: &Path) -> io::Result<Self> {
        let target = match follow_links(path)? {
            Destination::Descriptor(number) => return Ok(Self::new(share_descriptor(number)?, None)),
            Destination::Path(target) => target,
        };
        match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::beside(&target, 0o666),
            Err(error) => Err(error),
            Ok(old) if !old.is_file() => Ok(Self::new(File::create(path)?, None)),
            Ok(old) => {
                // Renaming would replace a file that its owner has protected.
                access(&target, AccessFlags::W_OK)?;
                let new = Self::create_private(&target)?;
                inherit(new.writer.get_ref(), &old);
                Ok(new)
            }
        }
    }

    /// Starts a file for this user alone, which will replace whatever is at `path`, a link included.
    pub(crate) fn create_private(path: &Path) -> io::Result<Self> {
        Self::beside(path, 0o600)
    }

    fn beside(target: &Path, mode: u32) -> io::Result<Self> {
        TemporaryFile::create(target, mode).map(|(file, temporary)| Self::new(file, Some(temporary)))
    }

    fn new(file: File, temporary: Option<TemporaryFile>) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, file), temporary, _size_limit: SizeLimitAsError::new() }
    }

    /// The file until it is finished, and its name, for writers that seek. A device or a pipe has none.
    pub fn temporary(&self) -> Option<(&File, &Path)> {
        self.temporary.as_ref().map(|temporary| (self.writer.get_ref(), temporary.path()))
    }

    /// Gives the file its name, once the disk has all of it.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()?;
        let Some(temporary) = self.temporary else { return Ok(()) };
        sync(self.writer.get_ref())?;
        temporary.publish()
    }

    /// The same for a file that can be made again from others. It waits for the disk only if an old file is at stake.
    pub fn finish_derived(mut self) -> io::Result<()> {
        match self.temporary.take_if(|temporary| !temporary.is_target_taken()) {
            Some(temporary) => self.writer.flush().and_then(|()| temporary.rename()),
            None => self.finish(),
        }
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Writes go on where the program's own have got to. Opening the descriptor by name would empty a log.
fn share_descriptor(number: RawFd) -> io::Result<File> {
    // SAFETY: NULL stands for all of C's streams, and the system has just listed the descriptor as open.
    let descriptor = unsafe {
        libc::fflush(std::ptr::null_mut());
        BorrowedFd::borrow_raw(number)
    };
    descriptor.try_clone_to_owned().map(File::from)
}

/// Only root may give a file away, and some file systems have no owners or modes, so this does what it can.
fn inherit(new: &File, old: &Metadata) {
    _ = fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid())));
    _ = new.set_permissions(Permissions::from_mode(old.mode() & 0o777));
}

/// Replaces the file at `path` in one step.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    replace_with(path, |file| file.write_all(contents))
}

/// The same, with what `write` puts in it.
pub fn replace_with(path: &Path, write: impl FnOnce(&mut NewFile) -> io::Result<()>) -> Result<()> {
    let written = NewFile::create(path).and_then(|mut file| write(&mut file).and_then(|()| file.finish()));
    written.map_err(|error| cannot_write(path, &error))
}

/// The error for a failed write.
pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let lacks_folder = error.kind() == ErrorKind::NotFound && !folder_of(path).exists();
    let reason = if lacks_folder { "its folder does not exist" } else { &error.to_string() };
    Error::new(format!("cannot write {path:?}: {reason}"))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_stays_and_its_file_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
        symlink("file", &link).unwrap();
        replace(&link, b"first").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o662)).unwrap();
        replace(&link, b"second").unwrap();
        assert!(link.is_symlink());
        assert_eq!((fs::read(&file).unwrap(), file.metadata().unwrap().mode() & 0o777), (b"second".to_vec(), 0o662));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_descriptor_is_written_where_it_stands() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(b"before ").unwrap();
        replace(format!("/dev/fd/{}", log.as_raw_fd()).as_ref(), b"dump").unwrap();
        log.write_all(b" after").unwrap();
        assert_eq!(fs::read(log.path()).unwrap(), b"before dump after");
    }

    #[test]
    fn writers_of_one_file_keep_apart_and_an_unfinished_one_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("n".repeat(255));
        let [mut finished, mut dropped] = [(); 2].map(|()| NewFile::create(&path).unwrap());
        finished.write_all(b"whole").unwrap();
        dropped.write_all(b"half").and_then(|()| dropped.flush()).unwrap();
        finished.finish().unwrap();
        drop(dropped);
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(folder.path()).unwrap().count()), (b"whole".to_vec(), 1));
    }
}
