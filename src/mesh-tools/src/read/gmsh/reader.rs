//! The sections of a file, and its format.

use lop2::base::Result;

use super::super::shown;
use super::fields::{Binary, Fields};
use super::kinds::Lacking;
use super::{Elements, Nodes};

pub struct Reader<'a> {
    pub fields: Fields<'a>,
    pub nodes: Nodes,
    pub elements: [Elements; 6],
    pub lacking: Lacking,
}

#[derive(Clone, Copy)]
pub enum Version {
    Two,
    Four,
}

pub const REMEDY: &str = "lop2 reads versions 2.2 and 4.1, which `gmsh FILE -save -format msh41 -o NEW.msh` writes";

impl<'a> Reader<'a> {
    /// Reads the line that starts a section, and returns its name. As Gmsh does, it passes over text between sections.
    pub fn next_section(&mut self) -> Result<Option<&'a [u8]>> {
        let cursor = &mut self.fields.cursor;
        loop {
            cursor.skip_blanks();
            match cursor.word() {
                [] => return Ok(None),
                [b'$', name @ ..] if name.starts_with(b"End") => {
                    return Err(cursor.error(format_args!("{} ends a section that has not begun", shown(name))));
                }
                [b'$', name @ ..] => return cursor.next_line("the name of a section").map(|()| Some(name)),
                _ => cursor.rest_of_line(),
            };
        }
    }

    pub fn end_section(&mut self, name: &[u8]) -> Result<()> {
        let cursor = &mut self.fields.cursor;
        cursor.skip_blanks();
        let before = cursor.clone();
        if cursor.word().strip_prefix(b"$End") == Some(name) {
            return Ok(());
        }
        Err(before.unexpected(format_args!("$End{}", name.escape_ascii())))
    }

    /// Moves to the line that ends a section which we have no use for.
    pub fn skip_section(&mut self, name: &[u8]) -> Result<()> {
        let cursor = &mut self.fields.cursor;
        let end = [b"$End", name].concat();
        let rest = cursor.rest();
        let is_whole = |&at: &usize| rest.get(at + end.len()).is_none_or(u8::is_ascii_whitespace);
        let Some(len) = memchr::memmem::find_iter(rest, &end).find(is_whole) else {
            return Err(cursor.error(format_args!("the file is cut short: this section has no {}", shown(&end))));
        };
        cursor.take(len, "a section").map(drop)
    }

    pub fn format(&mut self) -> Result<Version> {
        let cursor = &mut self.fields.cursor;
        cursor.skip_blanks();
        let version = match cursor.real("the version")? {
            2.0..3.0 => Version::Two,
            4.1 => Version::Four,
            other => return Err(cursor.error(format_args!("this is version {other:?} of the format; {REMEDY}"))),
        };
        let file_type = cursor.whole("0 for text or 1 for binary")?;
        let size_bytes = cursor.whole("the data size")?;
        self.fields.binary = match (file_type, size_bytes, version) {
            (0, ..) => None,
            (1, 8, _) | (1, 4, Version::Four) => {
                cursor.next_line("the data size")?;
                cursor.is_binary = true;
                let before = cursor.clone();
                let is_big_endian = match cursor.take(4, "the integer 1")? {
                    [1, 0, 0, 0] => false,
                    [0, 0, 0, 1] => true,
                    _ => return Err(before.error("expected the integer 1, which tells the byte order")),
                };
                Some(Binary { is_big_endian, has_short_sizes: size_bytes == 4 })
            }
            (1, ..) => return Err(cursor.error(format_args!("the data size is {size_bytes}, and should be 8"))),
            _ => return Err(cursor.error(format_args!("the file type is {file_type}, and should be 0 or 1"))),
        };
        Ok(version)
    }
}
