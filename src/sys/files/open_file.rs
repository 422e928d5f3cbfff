//! What an open file is, and getting bytes onto its disk.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use memmap2::{Advice, MmapOptions};
use serde::{Deserialize, Serialize};

/// Whether both are one file of this machine, by any names.
pub fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}

/// Whether both paths name the same regular file.
pub fn lead_to_one_file(first: &Path, second: &Path) -> bool {
    first.metadata().is_ok_and(|first| first.is_file() && second.metadata().is_ok_and(|it| is_same_file(&first, &it)))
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

/// Waits until the disk has what this machine has written to a file. A network's file system may fail a write only now.
pub fn sync(file: &File) -> io::Result<()> {
    let cannot_sync = |error: &io::Error| matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported);
    file.sync_all().or_else(|error| if cannot_sync(&error) { Ok(()) } else { Err(error) })
}

/// Hands what this machine has written to a file to the file's server, if it has one, and hears of any failure. That is
/// all that outliving a kill takes, and unlike [`sync`] it costs nothing on a local disk.
pub fn flush(file: &File) -> io::Result<()> {
    Ok(nix::unistd::close(file.try_clone()?)?)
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
