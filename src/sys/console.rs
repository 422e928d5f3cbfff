//! Printing. It goes through C's streams, so that our lines stay in order with the program's.

use std::fmt::Display;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
}

pub fn print(text: &str) {
    // SAFETY: the text is valid for its length, and `stdout` is C's own stream.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}

/// Writes to standard output, and says whether that has taken it.
pub fn print_now(text: &[u8]) -> std::io::Result<()> {
    // SAFETY: the text is valid for its length, and `stdout` is C's own stream.
    let is_whole =
        unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) == text.len() && libc::fflush(stdout) == 0 };
    if is_whole { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// Writes one line of ours to standard error, after all that the program has printed.
pub fn notice(message: impl Display) {
    complain(&format!("lop2: {message}\n"));
}

/// Writes to standard error, after all that the program has printed. It allocates nothing.
pub fn complain(text: &str) {
    // SAFETY: the text is valid for its length, and the streams are C's own.
    unsafe {
        libc::fflush(stdout);
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stderr);
        libc::fflush(stderr);
    }
}
