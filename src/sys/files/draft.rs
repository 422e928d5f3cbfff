//! The hidden file that stands beside another until it is complete.
//!
//! A draft's name follows from its target's, so the next writer of that file clears away what a killed one has left. A
//! lock tells that from a draft in use. It is on a file of its own, since HDF5 and MPI lock the files that they write.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::folder_of;

/// How many processes may write one file at once.
const MOST_WRITERS: usize = 1 << 16;

/// Dropping it removes the draft.
pub struct Draft {
    path: PathBuf,
    target: PathBuf,
    made: Metadata,
    _claim: Claim,
}

impl Draft {
    /// Creates an empty draft of `target`.
    pub fn create(target: &Path, mode: u32) -> io::Result<(File, Self)> {
        let name = target.file_name().ok_or_else(|| io::Error::other("that is not the name of a file"))?;
        for slot in 0..MOST_WRITERS {
            let path = folder_of(target).join(format!(".lop2-{:016x}-{slot}", xxh3_64(name.as_bytes())));
            let Some(claim) = Claim::take(path.with_extension("lock"))? else { continue };
            _ = fs::remove_file(&path);
            let file = match File::options().write(true).create_new(true).mode(mode).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let made = file.metadata()?;
            return Ok((file, Self { path, target: target.to_owned(), made, _claim: claim }));
        }
        Err(io::Error::other("too many processes are writing it"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the target's name is taken.
    pub fn has_rival(&self) -> bool {
        self.target.symlink_metadata().is_ok()
    }

    /// Renames the draft to its target.
    pub fn rename(&self) -> io::Result<()> {
        // Where locks do not reach all machines, another writer may have taken this draft for a dead one's.
        if !is_at(&self.path, &self.made) {
            return Err(io::Error::other("another process is writing it too, or has removed its draft"));
        }
        fs::rename(&self.path, &self.target)
    }

    /// The same, and waits until the disk has the new name.
    pub fn publish(self) -> io::Result<()> {
        self.rename()?;
        // If the new name does not reach the disk, a power cut brings back the previous file, which is whole too.
        _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if is_at(&self.path, &self.made) {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// A locked file, which is removed when this is dropped.
struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    /// `None` if another process has it, or another user. A file system without locks grants every claim.
    fn take(path: PathBuf) -> io::Result<Option<Self>> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let lock = match File::options().write(true).create(true).mode(0o600).custom_flags(flags).open(&path) {
            Err(_) if path.symlink_metadata().is_ok() => return Ok(None),
            lock => lock?,
        };
        // The last holder may have removed the file since we opened it.
        let is_ours = !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && is_at(&path, &lock.metadata()?);
        Ok(is_ours.then(|| Self { path, _lock: lock }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn is_at(path: &Path, file: &Metadata) -> bool {
    path.symlink_metadata().is_ok_and(|found| (found.dev(), found.ino()) == (file.dev(), file.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_writer_clears_what_a_killed_one_has_left() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("q.bin");
        let left = Draft::create(&target, 0o600).unwrap().1.path().to_owned();
        [left.with_extension("lock"), left].iter().for_each(|path| fs::write(path, "half").unwrap());
        let (_file, draft) = Draft::create(&target, 0o600).unwrap();
        draft.publish().unwrap();
        assert_eq!((fs::read(&target).unwrap(), fs::read_dir(folder.path()).unwrap().count()), (Vec::new(), 1));
    }

    #[test]
    fn a_draft_that_was_taken_over_is_not_published() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("q.bin");
        let (_file, draft) = Draft::create(&target, 0o600).unwrap();
        fs::remove_file(draft.path()).and_then(|()| fs::write(draft.path(), "another's half")).unwrap();
        assert!(draft.publish().is_err() && !target.exists());
    }
}
