//! Keeping apart the processes that read or change one file in place.
//!
//! lop2's writers take turns through a claim, which needs no locks. Other programs see the `flock` that HDF5 uses.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::claim::{Claim, Owner, is_idle, user_id};
use super::names::{Destination, PREFIX, follow_links, name_hash};
use super::{NewFile, is_same_file};
use crate::sys::console;

const POLL: Duration = Duration::from_millis(5);
/// A shorter wait gets no notice.
const QUIET_WAIT: Duration = Duration::from_secs(10);
/// A viewer may keep a file open for days, so a writer waits only this long for readers.
const READER_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for another program that has the file open for writing.
const WRITER_WAIT: Duration = Duration::from_secs(60);
/// How long to wait for another lop2, which has its turn only while it writes.
const TURN_WAIT: Duration = Duration::from_secs(600);
/// A writer on another machine counts as killed once neither its claim nor the file has changed for this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// This process's turn at changing a file.
pub struct Turn {
    /// A folder that cannot take a claim has none.
    _claim: Option<Claim>,
}

impl Turn {
    /// Waits until no other lop2 is changing `path`, or what that links to.
    pub fn take(path: &Path) -> io::Result<Self> {
        let Destination::Path(target) = follow_links(path)? else { return Ok(Self { _claim: None }) };
        let place = target.with_file_name(format!("{PREFIX}{}.lock", name_hash(&target)?));
        let this = Owner::this().to_string();
        let mut wait = Wait::new(path, TURN_WAIT);
        loop {
            match Claim::take(&place, &this) {
                Ok(None) => {}
                taken => return Ok(Self { _claim: taken.ok().flatten() }),
            }
            let Some(text) = Claim::read(&place) else {
                wait.pause()?;
                continue;
            };
            let has_ended = Owner::parse(&text).and_then(|owner| owner.has_ended());
            if !has_ended.unwrap_or_else(|| is_idle(&place, LONGEST_PAUSE) && is_idle(&target, LONGEST_PAUSE)) {
                wait.pause()?;
            } else if !Claim::remove(&place, &text) && Claim::read(&place) == Some(text) {
                // It is another user's, in a folder where only they may remove it.
                return Ok(Self { _claim: None });
            }
        }
    }
}

/// The files that are being changed under their readers, who are not waited for again while they stay.
#[derive(Default)]
pub struct IdleReaders(FxHashSet<PathBuf>);

/// A file that no other process is changing.
pub struct WriteLock {
    /// Open for reading and writing.
    pub file: File,
    /// Whether there was no such file before.
    pub is_new: bool,
    _turn: Turn,
}

impl WriteLock {
    /// Opens `path`, or creates it empty, once other writers are done and readers have had time to be.
    pub fn take(path: &Path, idle: &mut IdleReaders) -> io::Result<Self> {
        let _turn = Turn::take(path)?;
        let mut wait = Wait::new(path, WRITER_WAIT);
        loop {
            let is_new = !path.exists();
            let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            let locked = file.try_lock();
            let has_readers = matches!(locked, Err(TryLockError::WouldBlock));
            let is_ours = match locked {
                Ok(()) | Err(TryLockError::Error(_)) => true,
                Err(TryLockError::WouldBlock) => {
                    let is_due = idle.0.contains(path) || wait.started.elapsed() > READER_WAIT;
                    is_due && file.try_lock_shared().is_ok()
                }
            };
            // The last holder may have replaced or removed the file since we opened it.
            if is_ours && is_same_file_at(path, &file) {
                if !has_readers {
                    idle.0.remove(path);
                } else if !idle.0.contains(path) {
                    if leave_to_readers(path, &file).is_ok() {
                        wait = Wait::new(path, WRITER_WAIT);
                        continue;
                    }
                    console::notice(format_args!("{path:?} is changed while a program reads it, which must reopen it"));
                    idle.0.insert(path.to_owned());
                }
                return Ok(Self { file, is_new, _turn });
            }
            drop(file);
            wait.pause()?;
        }
    }
}

fn is_same_file_at(path: &Path, file: &File) -> bool {
    fs::metadata(path).is_ok_and(|named| file.metadata().is_ok_and(|opened| is_same_file(&opened, &named)))
}

/// Gives `path` to a copy of the file, so that its readers go on with contents that no longer change.
fn leave_to_readers(path: &Path, mut file: &File) -> io::Result<()> {
    let found = file.metadata()?;
    if found.nlink() > 1 || ![0, found.uid()].contains(&user_id()) {
        return Err(io::Error::other("a copy would lose its other names, or its owner"));
    }
    let copy = NewFile::create(path)?;
    let (mut temporary, _) = copy.temporary().ok_or_else(|| io::Error::other("it has no name"))?;
    io::copy(&mut file, &mut temporary)?;
    copy.finish()
}

/// Waits until no process is changing a file, and keeps writers waiting in turn. `false` if its file system has no locks.
pub fn lock_to_read(file: &File, path: &Path) -> io::Result<bool> {
    let mut wait = Wait::new(path, WRITER_WAIT);
    loop {
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => wait.pause()?,
            locked => return Ok(locked.is_ok()),
        }
    }
}

struct Wait<'a> {
    path: &'a Path,
    limit: Duration,
    started: Instant,
    is_announced: bool,
}

impl<'a> Wait<'a> {
    fn new(path: &'a Path, limit: Duration) -> Self {
        Self { path, limit, started: Instant::now(), is_announced: false }
    }

    /// Sleeps for a moment, or fails if the time is up.
    fn pause(&mut self) -> io::Result<()> {
        let waited = self.started.elapsed();
        if waited > self.limit {
            let seconds = self.limit.as_secs();
            return Err(io::Error::other(format!("another process has had it open for writing for {seconds} s")));
        }
        if waited > QUIET_WAIT && !self.is_announced {
            console::notice(format_args!("waiting for another process that is writing {:?}", self.path));
            self.is_announced = true;
        }
        sleep(POLL);
        Ok(())
    }
}
