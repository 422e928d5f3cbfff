//! Gmsh's MSH format, in versions 2.2 and 4.1, as text or binary.

mod elements;
mod fields;
mod kinds;
mod lazy_vec;
mod nodes;
mod reader;
mod version2;
mod version4;

use lop2::base::Result;

use super::Cursor;
use crate::shape::Shape;
pub use elements::Elements;
use fields::Fields;
use kinds::Lacking;
pub use nodes::Nodes;
use reader::{REMEDY, Reader, Version};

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
