//! The hidden temporary file that stands beside another until it is complete.
//!
//! No two have one name: an NFS client remembers for a minute which file a name stood for. So that a killed writer's
//! can be found without listing the folder, each has a claim, `.lop2-0` or the next that is free, whose text is its name.
//! The next writer of any file in the folder clears away those that were abandoned.
//!
//! The `tempfile` crate would make the path absolute, which fails below a folder that the user may not search, and would
//! rename without the C library, unseen by file systems and tools that intercept its calls.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::claim::{Claim, Owner, is_idle, user_id};
use super::names::{PREFIX, folder_of, name_hash};

/// How many temporary files of one folder can be found again.
const MOST_CLAIMS: usize = 1 << 16;
/// No writer leaves its file untouched for this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// Dropping it removes the file.
pub struct TemporaryFile {
    path: PathBuf,
    target: PathBuf,
    /// A file system without symbolic links has none.
    _claim: Option<Claim>,
}

impl TemporaryFile {
    /// Creates an empty temporary file for `target`, open for reading and writing.
    pub fn create(target: &Path, mode: u32) -> io::Result<(File, Self)> {
        let folder = folder_of(target);
        let target_hash = name_hash(target)?;
        let name = temporary_name(&target_hash, Owner::this());
        let _claim = claim_in(folder, &target_hash, &name);
        let path = folder.join(name);
        let file = File::options().read(true).write(true).create_new(true).mode(mode).open(&path)?;
        // This shows other machines that the file is in use, where locks reach them.
        _ = file.try_lock();
        Ok((file, Self { path, target: target.to_owned(), _claim }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_target_taken(&self) -> bool {
        self.target.symlink_metadata().is_ok()
    }

    pub fn rename(&self) -> io::Result<()> {
        fs::rename(&self.path, &self.target).map_err(|error| match error.kind() {
            // Where locks do not reach all machines, another writer may have taken this file for a dead one's.
            io::ErrorKind::NotFound => io::Error::other("another process has removed its temporary file"),
            _ => error,
        })
    }

    /// The same, and waits until the disk has the new name.
    pub fn publish(self) -> io::Result<()> {
        self.rename()?;
        // If the new name does not reach the disk, a power cut brings back the previous file, which is whole too.
        _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn temporary_name(target_hash: &str, owner: Owner) -> String {
    format!("{PREFIX}{target_hash}-{owner}-{:016x}", RandomState::new().hash_one(owner.process))
}

/// Takes the first claim that is free or abandoned, and clears the abandoned ones that follow it.
fn claim_in(folder: &Path, target_hash: &str, temporary: &str) -> Option<Claim> {
    let mut taken = None;
    for number in 0..MOST_CLAIMS {
        let path = folder.join(format!("{PREFIX}{number}"));
        match Claim::read(&path) {
            Some(other) if is_abandoned(&path, &other, target_hash) => {
                _ = fs::remove_file(folder.join(&other));
                Claim::remove(&path, other);
            }
            None if taken.is_some() => break,
            _ => {}
        }
        if taken.is_none() {
            taken = Claim::take(&path, temporary).ok()?;
        }
    }
    taken
}

/// Whether `name` is a temporary file of this user's that nobody is writing any more.
fn is_abandoned(claim: &Path, name: &str, target_hash: &str) -> bool {
    let is_own = claim.symlink_metadata().is_ok_and(|found| found.uid() == user_id());
    let Some(fields) = name.strip_prefix(PREFIX).filter(|_| is_own && !name.contains('/')) else { return false };
    let [its_target, owner, _] = fields.split('-').collect::<Vec<_>>()[..] else { return false };
    let Some(owner) = Owner::parse(owner) else { return false };
    let temporary = claim.with_file_name(name);
    owner.has_ended().unwrap_or_else(|| {
        // A lock may not reach that machine, so one for another target is left until it is old.
        (its_target == target_hash || is_idle(&temporary, LONGEST_PAUSE)) && !is_locked(&temporary)
    })
}

fn is_locked(path: &Path) -> bool {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Leaves what `owner` would have, if it was killed while it wrote `target`.
    fn leave(target: &Path, number: usize, owner: Owner) -> PathBuf {
        let name = temporary_name(&name_hash(target).unwrap(), owner);
        symlink(&name, target.with_file_name(format!("{PREFIX}{number}"))).unwrap();
        fs::write(target.with_file_name(&name), "half").unwrap();
        target.with_file_name(name)
    }

    #[test]
    fn the_next_writer_clears_what_killed_ones_have_left_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, other] = ["q.bin", "r.bin"].map(|name| folder.path().join(name));
        let alive = Owner::this();
        let dead = Owner { started: alive.started + 1, ..alive };
        let remote = Owner { machine: !alive.machine, ..alive };
        let writers = [(&other, dead), (&ours, alive), (&ours, remote), (&ours, remote), (&other, remote)];
        let left: Vec<_> = writers.iter().enumerate().map(|(at, (file, owner))| leave(file, at, *owner)).collect();
        let in_use = File::open(&left[3]).unwrap();
        in_use.lock().unwrap();

        TemporaryFile::create(&ours, 0o600).unwrap().1.publish().unwrap();
        assert_eq!(
            left.iter().map(|temporary| temporary.exists()).collect::<Vec<_>>(),
            [false, true, false, true, true]
        );
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1 + 2 * 3);
    }

    #[test]
    fn each_has_a_name_of_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let name = || TemporaryFile::create(&folder.path().join("q.bin"), 0o600).unwrap().1.path().to_owned();
        assert_ne!(name(), name());
    }

    #[test]
    fn one_that_was_removed_is_not_published() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("q.bin");
        let (_file, temporary) = TemporaryFile::create(&target, 0o600).unwrap();
        fs::remove_file(temporary.path()).unwrap();
        assert!(temporary.publish().is_err() && !target.exists());
    }
}
