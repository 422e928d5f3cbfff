//! Where a path leads, and what lop2 calls the hidden files that it keeps beside another.

use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use xxhash_rust::xxh3::xxh3_64;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// How the names of our temporary files start.
pub const PREFIX: &str = ".lop2-";

pub enum Destination {
    /// What is there, if anything, is no link.
    Path(PathBuf),
    /// One of this process's, as `/dev/stdout` is.
    Descriptor(RawFd),
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet, and stops at a descriptor.
pub fn follow_links(path: &Path) -> io::Result<Destination> {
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

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Stands for a file's name in the names of temporary files, which must not be too long whatever that is.
pub fn name_hash(path: &Path) -> io::Result<String> {
    let name = path.file_name().ok_or_else(|| io::Error::other("that is not the name of a file"))?;
    Ok(format!("{:016x}", xxh3_64(name.as_bytes())))
}
