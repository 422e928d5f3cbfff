//! Text with one character for each byte of a file, so that any encoding is written back as it was.

/// UTF-8's, as `widen` gives it.
pub const BYTE_ORDER_MARK: &str = "\u{ef}\u{bb}\u{bf}";

pub fn widen(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub fn narrow(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}
