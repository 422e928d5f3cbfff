//! Replacing or changing a file so that a failure leaves what it held whole.

mod claim;
mod draft;
mod journal;
mod lock;
mod overlay;
mod signals;
mod size_limit;

use std::ffi::CString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::{BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use memmap2::{Advice, MmapOptions};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::{Error, Result};
use draft::Draft;
pub use journal::Journal;
pub use lock::{IdleReaders, Turn, WriteLock, lock_to_read};
pub use overlay::Overlay;
pub use signals::HeldSignals;
pub use size_limit::SizeLimitAsError;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// How the names of our temporary files start.
const PREFIX: &str = ".lop2-";

/// A file that takes its name only when it is complete.
pub struct NewFile {
    writer: BufWriter<File>,
    /// A device, a pipe or an open descriptor has none, and is written in place.
    draft: Option<Draft>,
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
            Err(error) if error.kind() == ErrorKind::NotFound => Self::drafted(&target, 0o666),
            Err(error) => Err(error),
            Ok(old) if !old.is_file() => Ok(Self::new(File::create(path)?, None)),
            Ok(old) => {
                check_writable(&target)?;
                Self::create_private(&target).inspect(|new| inherit(new.writer.get_ref(), &old))
            }
        }
    }

    /// Starts a file for this user alone, which will replace whatever is at `path`, a link included.
    pub fn create_private(path: &Path) -> io::Result<Self> {
        Self::drafted(path, 0o600)
    }

    fn drafted(target: &Path, mode: u32) -> io::Result<Self> {
        Draft::create(target, mode).map(|(file, draft)| Self::new(file, Some(draft)))
    }

    fn new(file: File, draft: Option<Draft>) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, file), draft, _size_limit: SizeLimitAsError::new() }
    }

    /// The file until it is finished, and its name, for writers that seek. A device or a pipe has no draft.
    pub fn draft(&self) -> Option<(&File, &Path)> {
        self.draft.as_ref().map(|draft| (self.writer.get_ref(), draft.path()))
    }

    /// Gives the file its name, once the disk has all of it.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()?;
        let Some(draft) = self.draft else { return Ok(()) };
        sync(self.writer.get_ref())?;
        draft.publish()
    }

    /// The same for a file that can be made again from others. It waits for the disk only if an old file is at stake.
    pub fn finish_derived(mut self) -> io::Result<()> {
        match self.draft.take_if(|draft| !draft.has_rival()) {
            Some(draft) => self.writer.flush().and_then(|()| draft.rename()),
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

enum Destination {
    /// What is there, if anything, is no link.
    Path(PathBuf),
    /// One of this process's, as `/dev/stdout` is.
    Descriptor(RawFd),
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet, and stops at a descriptor.
fn follow_links(path: &Path) -> io::Result<Destination> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(next) = fs::read_link(&path) else { return Ok(Destination::Path(path)) };
        let folder = fs::canonicalize(folder_of(&path))?;
        let number = path.file_name().and_then(|name| name.to_str()?.parse().ok());
        match number.filter(|_| fs::canonicalize("/proc/self/fd").is_ok_and(|descriptors| descriptors == folder)) {
            Some(number) => return Ok(Destination::Descriptor(number)),
            None => path = folder.join(next),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Stands for a file's name in the names of temporary files, which must not be too long whatever that is.
fn name_hash(path: &Path) -> io::Result<String> {
    let name = path.file_name().ok_or_else(|| io::Error::other("that is not the name of a file"))?;
    Ok(format!("{:016x}", xxh3_64(name.as_bytes())))
}

/// Whether both are one file of this machine, by any names.
pub fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}

/// A file as it is at one moment, in terms that all machines which share it agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    inode: u64,
    len: u64,
    modified: [i64; 2],
}

impl Revision {
    /// That of an open file. NFS asks its server when a file is opened, and may answer from its cache later.
    pub fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        Ok(Self { inode: found.ino(), len: found.len(), modified: [found.mtime(), found.mtime_nsec()] })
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

/// Renaming would replace a file that its owner has protected.
fn check_writable(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a string.
    if unsafe { libc::access(name.as_ptr(), libc::W_OK) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Only root may give a file away, and some file systems have no owners or modes, so this does what it can.
fn inherit(new: &File, old: &Metadata) {
    _ = fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid())));
    _ = new.set_permissions(Permissions::from_mode(old.mode() & 0o777));
}

/// Waits until the disk has what this machine has written to a file. A network's file system may fail a write only now.
pub fn sync(file: &File) -> io::Result<()> {
    let cannot_sync = |error: &io::Error| matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported);
    file.sync_all().or_else(|error| if cannot_sync(&error) { Ok(()) } else { Err(error) })
}

/// Hands what this machine has written to a file to the file's server, if it has one, and hears of any failure. That is
/// all that outliving a kill takes, and unlike [`sync`] it costs nothing on a local disk.
pub fn flush(file: &File) -> io::Result<()> {
    let copy = file.try_clone()?.into_raw_fd();
    // SAFETY: the descriptor is ours, and is not used again.
    if unsafe { libc::close(copy) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Replaces bytes that a file has, by any means, as undoing a failed change must. A file system that is full or over its
/// quota may refuse even such a write, and yet let the pages in memory be changed.
pub fn overwrite(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let Err(error) = file.write_all_at(bytes, offset) else { return Ok(()) };
    let mut there = vec![0; bytes.len()];
    file.read_exact_at(&mut there, offset)?;
    if there == bytes {
        return Ok(());
    }
    // SAFETY: the file has these bytes, and the caller's lock keeps others from cutting it short.
    let mapped = unsafe { MmapOptions::new().offset(offset).len(bytes.len()).map_mut(file) };
    // A page that cannot be written fails here, and not with a signal later.
    match mapped.and_then(|mapped| mapped.advise(Advice::PopulateWrite).map(|()| mapped)) {
        Ok(mut mapped) => mapped.copy_from_slice(bytes),
        Err(_) => return Err(error),
    }
    Ok(())
}

/// Replaces the file at `path` in one step.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        let mut file = NewFile::create(path)?;
        file.write_all(contents)?;
        file.finish()
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// The error for a failed write.
pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let lacks_folder = error.kind() == ErrorKind::NotFound && !folder_of(path).exists();
    let reason = if lacks_folder { "its folder does not exist" } else { &error.to_string() };
    Error::new(format!("cannot write {path:?}: {reason}"))
}

/// The user that this process runs as.
pub fn user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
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
