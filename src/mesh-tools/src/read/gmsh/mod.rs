//! Gmsh's MSH format, in versions 2.2 and 4.1, as text or binary.

mod elements;
mod fields;
mod kinds;
mod nodes;
mod pile;
mod version2;
mod version4;

use lop2::base::Result;

use super::{Cursor, shown};
use crate::shape::Shape;
pub use elements::Elements;
use fields::{Binary, Fields};
use kinds::Lacking;
pub use nodes::Nodes;

/// What a file holds.
pub struct Contents<'a> {
    pub nodes: Nodes,
    /// Those of each shape, in the order of [`Shape::ALL`].
    pub elements: [Elements; 6],
    pub names: Vec<PhysicalName>,
    /// The end of the file, from which any other place in it can be named.
    pub end: Cursor<'a>,
}

pub struct PhysicalName {
    pub dimension: usize,
    pub tag: i32,
    pub name: String,
}

/// A file that is being read.
struct Reader<'a> {
    fields: Fields<'a>,
    nodes: Nodes,
    elements: [Elements; 6],
    lacking: Lacking,
}

#[derive(Clone, Copy)]
enum Version {
    Two,
    Four,
}

pub fn read(cursor: Cursor<'_>) -> Result<Contents<'_>> {
    let fields = Fields { cursor, binary: None };
    let elements = Shape::ALL.map(Elements::new);
    let mut reader = Reader { fields, nodes: Nodes::default(), elements, lacking: Lacking::default() };
    let mut version = None;
    let mut names = Vec::new();
    let mut entities = version4::Entities::default();
    while let Some(section) = reader.next_section()? {
        match (section, version) {
            (b"MeshFormat", _) => version = Some(reader.format()?),
            (b"NOD" | b"Nodes" | b"Elements", None) => {
                return Err(reader.fields.cursor.error(format_args!("no $MeshFormat has come before; {REMEDY}")));
            }
            (b"PhysicalNames", _) => physical_names(&mut reader.fields.cursor, &mut names)?,
            (b"Nodes", Some(Version::Two)) => version2::nodes(&mut reader, false)?,
            (b"ParametricNodes", Some(Version::Two)) => version2::nodes(&mut reader, true)?,
            (b"Elements", Some(Version::Two)) => version2::elements(&mut reader)?,
            (b"Entities", Some(Version::Four)) => entities.read(&mut reader.fields, false)?,
            (b"PartitionedEntities", Some(Version::Four)) => entities.read(&mut reader.fields, true)?,
            (b"Nodes", Some(Version::Four)) => version4::nodes(&mut reader)?,
            (b"Elements", Some(Version::Four)) => version4::elements(&mut reader, &entities)?,
            _ => reader.skip_section(section)?,
        }
        reader.lacking.check(&reader.fields.cursor)?;
        reader.end_section(section)?;
    }
    let Reader { fields, nodes, elements, .. } = reader;
    Ok(Contents { nodes, elements, names, end: fields.cursor })
}

const REMEDY: &str = "lop2 reads versions 2.2 and 4.1, which `gmsh FILE -save -format msh41 -o NEW.msh` writes";

impl<'a> Reader<'a> {
    /// Reads the line that starts a section, and returns its name. As Gmsh does, it passes over text between sections.
    fn next_section(&mut self) -> Result<Option<&'a [u8]>> {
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

    fn end_section(&mut self, name: &[u8]) -> Result<()> {
        let cursor = &mut self.fields.cursor;
        cursor.skip_blanks();
        let before = cursor.clone();
        if cursor.word().strip_prefix(b"$End") == Some(name) {
            return Ok(());
        }
        Err(before.unexpected(format_args!("$End{}", name.escape_ascii())))
    }

    /// Moves to the line that ends a section which we have no use for.
    fn skip_section(&mut self, name: &[u8]) -> Result<()> {
        let cursor = &mut self.fields.cursor;
        let end = [b"$End", name].concat();
        let rest = cursor.rest();
        let is_whole = |&at: &usize| rest.get(at + end.len()).is_none_or(u8::is_ascii_whitespace);
        let Some(len) = memchr::memmem::find_iter(rest, &end).find(is_whole) else {
            return Err(cursor.error(format_args!("the file is cut short: this section has no {}", shown(&end))));
        };
        cursor.take(len, "a section").map(drop)
    }

    fn format(&mut self) -> Result<Version> {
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

/// This section is text in every file.
fn physical_names(cursor: &mut Cursor<'_>, names: &mut Vec<PhysicalName>) -> Result<()> {
    cursor.skip_blanks();
    for _ in 0..cursor.whole("the number of names")? {
        cursor.skip_blanks();
        let dimension = cursor.whole("a group's dimension")? as usize;
        let tag = cursor.integer("a group's number")?;
        let name = String::from_utf8_lossy(cursor.rest_of_line()).trim().trim_matches('"').to_owned();
        names.push(PhysicalName { dimension, tag: tag.saturating_abs(), name });
    }
    Ok(())
}
