//! Saying which process is at work on a file, in a way that needs no locks and outlives no kill unnoticed.

use std::fmt;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

/// A symbolic link whose text names its owner. Making one is atomic on any file system, NFS included, text and all.
/// Dropping it removes the link.
pub struct Claim {
    path: PathBuf,
    text: PathBuf,
}

impl Claim {
    /// `None` if there is one at `path` already.
    pub fn take(path: &Path, text: &str) -> io::Result<Option<Self>> {
        match symlink(text, path) {
            Ok(()) => Ok(Some(Self { path: path.to_owned(), text: text.into() })),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The text of the claim at `path`, if there is one.
    pub fn read(path: &Path) -> Option<String> {
        fs::read_link(path).ok()?.into_os_string().into_string().ok()
    }

    /// Removes the claim at `path` if it still has this text, and says whether it did.
    pub fn remove(path: &Path, text: impl AsRef<Path>) -> bool {
        fs::read_link(path).is_ok_and(|found| found == text.as_ref()) && fs::remove_file(path).is_ok()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        Self::remove(&self.path, &self.text);
    }
}

/// A process, told apart from any other that has had or will have its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Stands for one boot of one machine, and one namespace of process numbers.
    pub machine: u64,
    pub process: u32,
    /// When it started, in ticks since the boot.
    pub started: u64,
}

impl Owner {
    pub fn this() -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let namespace = fs::read_link("/proc/self/ns/pid").ok();
        let machine = xxh3_64(format!("{boot:?} {namespace:?}").as_bytes());
        let process = std::process::id();
        Self { machine, process, started: start_of(process).unwrap_or_default() }
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let [machine, process, started] = text.split('.').collect::<Vec<_>>().try_into().ok()?;
        let machine = u64::from_str_radix(machine, 16).ok()?;
        Some(Self { machine, process: process.parse().ok()?, started: started.parse().ok()? })
    }

    /// Whether it has ended. `None` if this process cannot see it, as on another machine.
    pub fn has_ended(&self) -> Option<bool> {
        let is_in_sight = self.machine == Self::this().machine && self.started > 0;
        is_in_sight.then(|| start_of(self.process) != Some(self.started))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{}.{}", self.machine, self.process, self.started)
    }
}

/// When a process started, unless it has ended.
fn start_of(process: u32) -> Option<u64> {
    /// Of the fields of proc_pid_stat(5), counted from the state.
    const START_TIME: usize = 19;
    let status = fs::read(format!("/proc/{process}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let fields: Vec<&str> = status.rsplit_once(')')?.1.split_whitespace().collect();
    if matches!(*fields.first()?, "Z" | "X") { None } else { fields.get(START_TIME)?.parse().ok() }
}

/// Whether what is at `path`, if anything, has not changed for `time`.
pub fn is_idle(path: &Path, time: Duration) -> bool {
    let changed = path.symlink_metadata().and_then(|found| found.modified()).ok();
    changed.is_none_or(|changed| changed.elapsed().is_ok_and(|elapsed| elapsed > time))
}

pub fn user_id() -> u32 {
    nix::unistd::geteuid().as_raw()
}
