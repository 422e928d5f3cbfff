//! Undoing what a writer that was killed has half done to a file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::sys::files::{HeldSignals, IdleReaders, Journal, WriteLock, lock_to_read};

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";

/// The byte that is flagged while a file is half changed: its superblock's version, which HDF5 then refuses.
pub fn flag_offset(file: &File) -> io::Result<u64> {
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
pub fn roll_back(file: &File) -> io::Result<()> {
    Journal::find(file)?.map_or(Ok(()), Journal::roll_back)
}

/// Opens a file that is whole, and stays so while it is open. The flag says whether its file system has locks.
pub fn open_whole(path: &Path) -> io::Result<(File, bool)> {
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

fn open_locked(path: &Path) -> io::Result<(File, bool)> {
    let file = File::open(path)?;
    // This is how users of HDF5 ask to read a file that another program is writing.
    let is_unwanted = std::env::var_os("HDF5_USE_FILE_LOCKING").is_some_and(|value| value == "FALSE" || value == "0");
    let is_locked = !is_unwanted && lock_to_read(&file, path)?;
    Ok((file, is_locked))
}
