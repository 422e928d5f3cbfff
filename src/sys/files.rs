//! Writing a file so that a failure leaves the previous one whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::base::{Error, Result};

/// A file that takes its name only when it is complete.
pub struct NewFile {
    writer: BufWriter<File>,
    /// The draft and where it goes. A device or a pipe has none, and is written in place.
    draft: Option<(TempPath, PathBuf)>,
}

impl NewFile {
    /// Starts a file that will replace `path`, or what `path` links to.
    pub fn create(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            return Ok(Self { writer: BufWriter::new(File::create(path)?), draft: None });
        }
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (file, draft) = create_draft(folder, existing.map_or(0o666, |file| file.permissions().mode()))?;
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), draft: Some((draft, target)) })
    }

    /// Where the file is until it is finished, for writers that open it by name. A device or a pipe has no draft.
    pub fn draft(&self) -> Option<&Path> {
        self.draft.as_ref().map(|(draft, _)| &**draft)
    }

    /// Gives the file its name.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.draft.map_or(Ok(()), |(draft, target)| Ok(draft.persist(target)?))
    }
}

/// `tempfile`'s random names would make Rust allocate a handle for the main thread, which Valgrind reports as lost.
fn create_draft(folder: &Path, mode: u32) -> io::Result<(File, TempPath)> {
    let mut attempt = 0u64;
    loop {
        let path = folder.join(format!(".lop2-{}-{attempt}", std::process::id()));
        match File::options().write(true).create_new(true).mode(mode).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            file => return Ok((file?, TempPath::try_from_path(path)?)),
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
    let reason = if error.kind() == io::ErrorKind::NotFound { "its folder does not exist" } else { &error.to_string() };
    Error::new(format!("cannot write {path:?}: {reason}"))
}

/// The user that this process runs as.
pub fn user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}
