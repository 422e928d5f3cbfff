//! Standard output.

use std::io::{self, Write};

/// Writes to standard output, for as long as anyone reads it.
pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut output = io::stdout().lock();
    unless_closed(output.write_all(text.as_ref()).and_then(|()| output.flush()))
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
}
