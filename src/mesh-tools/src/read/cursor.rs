//! A place in a file of numbers.

use std::fmt::Display;

use lop2::base::{Error, Result};

use crate::Progress;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const LONGEST_SHOWN: usize = 40;
/// Any number of this many digits fits.
const SAFE_DIGITS: usize = 18;

/// Reads on through a file. Lines end in LF, CRLF or CR, and a number is never sought beyond the end of one.
#[derive(Clone)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Whether errors give an offset, since lines mean nothing.
    pub is_binary: bool,
    /// Whether an integer may be spelled `2.0`, as programs that know only reals write it.
    pub takes_whole_reals: bool,
    progress: &'a Progress,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], progress: &'a Progress) -> Self {
        let at = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Self { bytes, at, is_binary: false, takes_whole_reals: false, progress }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn moved_to(&self, at: usize) -> Self {
        Self { at, ..*self }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// Call it for each row of a table.
    #[inline]
    pub fn show_progress(&self, row: usize) {
        if row.is_multiple_of(1 << 14) {
            self.progress.reach(self.at);
        }
    }

    /// The line or the offset.
    pub fn place(&self) -> String {
        if self.is_binary {
            return format!("offset {}", self.at);
        }
        // The end of the file belongs to its last line.
        let before = &self.bytes[..self.at.min(self.bytes.len().saturating_sub(1))];
        let ends = memchr::memchr2_iter(b'\n', b'\r', before).filter(|&at| !self.bytes[at..].starts_with(b"\r\n"));
        format!("line {}", ends.count() + 1)
    }

    #[cold]
    pub fn error(&self, problem: impl Display) -> Error {
        Error::new(format!("{}: {problem}", self.place()))
    }

    /// The error for whatever comes next.
    #[cold]
    pub fn unexpected(&self, what: impl Display) -> Error {
        match self.clone().word() {
            _ if self.rest().trim_ascii().is_empty() => self.cut_short(what),
            [] => self.error(format_args!("expected {what}, but the line ends")),
            word => self.error(format_args!("expected {what}, but found {}", shown(word))),
        }
    }

    #[cold]
    pub fn cut_short(&self, what: impl Display) -> Error {
        self.error(format_args!("the file is cut short: it ends where {what} should be"))
    }

    /// Accepts a count only if the rest of the file has `least_bytes` for each, and an `int` can number them.
    pub fn checked_count(&self, count: u64, least_bytes: usize, what: &str) -> Result<usize> {
        let left = self.rest().len();
        if count > (left / least_bytes) as u64 {
            let problem = format!("{count} {what} cannot fit in the {left} bytes that are left");
            return Err(self.error(format_args!("the file is cut short, or this count is wrong: {problem}")));
        }
        if count > i32::MAX as u64 {
            return Err(self.error(format_args!("{count} {what} are too many for 32-bit indices")));
        }
        Ok(count as usize)
    }

    #[inline]
    pub fn take(&mut self, len: usize, what: &str) -> Result<&'a [u8]> {
        let taken = self.rest().get(..len).ok_or_else(|| self.cut_short(what))?;
        self.at += len;
        Ok(taken)
    }

    #[inline]
    fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        while self.bytes.get(self.at).is_some_and(|&byte| is_skipped(byte)) {
            self.at += 1;
        }
    }

    #[inline]
    fn skip_spaces(&mut self) {
        self.skip_while(|byte| byte == b' ' || byte == b'\t');
    }

    /// Moves to the next word, on any line.
    #[inline]
    pub fn skip_blanks(&mut self) {
        self.skip_while(|byte| byte.is_ascii_whitespace());
    }

    /// The same, past lines that start with `#`.
    #[inline]
    pub fn skip_comments(&mut self) {
        self.skip_blanks();
        while self.rest().first() == Some(&b'#') {
            self.rest_of_line();
            self.skip_blanks();
        }
    }

    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at;
        self.skip_while(|byte| byte != b'\n' && byte != b'\r');
        &self.bytes[start..self.at]
    }

    /// Checks that the line has nothing after `what`, and stays on it.
    #[inline]
    pub fn expect_line_end(&mut self, what: &str) -> Result<()> {
        self.skip_spaces();
        match self.bytes.get(self.at) {
            None | Some(b'\n' | b'\r') => Ok(()),
            _ => Err(self.unexpected(format_args!("the line to end after {what}"))),
        }
    }

    /// The same, and moves to the first byte of the next line.
    pub fn next_line(&mut self, what: &str) -> Result<()> {
        self.expect_line_end(what)?;
        self.at += if self.rest().starts_with(b"\r\n") { 2 } else { self.rest().len().min(1) };
        Ok(())
    }

    /// The next word of this line, which is empty at its end.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_spaces();
        let start = self.at;
        self.skip_while(|byte| !byte.is_ascii_whitespace());
        &self.bytes[start..self.at]
    }

    #[inline(always)]
    pub fn whole(&mut self, what: &str) -> Result<u64> {
        self.skip_spaces();
        let rest = self.rest();
        let mut value = 0;
        let mut len = 0;
        while let Some(digit @ b'0'..=b'9') = rest.get(len).filter(|_| len < SAFE_DIGITS) {
            value = 10 * value + u64::from(digit - b'0');
            len += 1;
        }
        if len == 0 || !rest.get(len).is_none_or(u8::is_ascii_whitespace) {
            return self.unusual_integer(what);
        }
        self.at += len;
        Ok(value)
    }

    #[inline]
    pub fn integer(&mut self, what: &str) -> Result<i32> {
        self.skip_spaces();
        let start = self.at;
        if self.rest().first() == Some(&b'-') {
            return self.unusual_integer(what);
        }
        i32::try_from(self.whole(what)?).map_err(|_| self.moved_to(start).unexpected(what))
    }

    /// A number, which may have Fortran's `D` before its exponent.
    #[inline]
    pub fn real(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, |word| word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse()).ok())
    }

    fn unusual_integer<T: TryFrom<i128>>(&mut self, what: &str) -> Result<T> {
        let takes_reals = self.takes_whole_reals;
        let real = |word: &str| word.parse::<f64>().ok().filter(|value| takes_reals && value.fract() == 0.0);
        self.parsed(what, |word| word.parse().ok().or_else(|| Some(real(word)? as i128))?.try_into().ok())
    }

    fn parsed<T>(&mut self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let start = self.at;
        str::from_utf8(self.word()).ok().and_then(parse).ok_or_else(|| self.moved_to(start).unexpected(what))
    }
}

/// A word of the file, safe to print.
pub fn shown(word: &[u8]) -> String {
    let more = if word.len() > LONGEST_SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&word[..word.len().min(LONGEST_SHOWN)]))
}
