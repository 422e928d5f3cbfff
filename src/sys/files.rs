//! Writing a file so that a failure leaves the previous one whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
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
        let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
        let draft = tempfile::Builder::new().prefix(".lop2-").permissions(permissions).tempfile_in(folder);
        // The draft's random name would only confuse the message.
        let (file, draft) = draft.map_err(|error| io::Error::from(error.kind()))?.into_parts();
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
