//! `.vtu` files. The root alone writes, and takes the other ranks' rows a piece at a time.
//!
//! Values are in base 64. Raw ones would be a quarter smaller, but are not XML, and some readers stumble over them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use bytemuck::cast_slice;

use super::{Array, Cells, Grid};
use crate::base::Result;
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::io::hdf5::Kind;
use crate::io::transfer::{PIECE_BYTES, funnel};
use crate::mesh::layout::Rows;
use crate::sys::files::{NewFile, cannot_write};

const BYTE_ORDER: &str = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
const TIME_TAGS: &str = r#"<FieldData><DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">"#;

/// Collective. Replaces the root's `path` with a `.vtu` file. `written` hears of the bytes of values as they go out.
pub fn write(comm: &dyn Comm, path: &Path, grid: &Grid<'_>, time: Option<f64>, written: &dyn Fn(usize)) -> Result<()> {
    comm.agree(grid.check())?;
    let failed = |error| cannot_write(path, &error);
    let file = comm.agree(comm.is_root().then(|| NewFile::create(path)).transpose().map_err(failed))?;
    let mut document = Document { comm, out: Output { file, failure: None }, written };
    let points = comm.sum(grid.points.rows.count());
    let cells = comm.sum(grid.cells.types.len());

    document.line(&start_of_file(time));
    document.line(&format!(r#"<Piece NumberOfPoints="{points}" NumberOfCells="{cells}">"#));
    let Array { kind, .. } = grid.points;
    let in_space = grid.points_in_space();
    document.section("Points", &[Array { name: "Points", kind, rows: Rows::new(&in_space, 3 * kind.bytes()) }])?;
    drop(in_space);
    document.cells(&grid.cells, points)?;
    document.section("PointData", &grid.point_data)?;
    document.section("CellData", &grid.cell_data)?;
    document.line("</Piece>\n</UnstructuredGrid>\n</VTKFile>");
    comm.agree(document.out.finish().map_err(failed))
}

/// The lines before a file's piece.
pub(crate) fn start_of_file(time: Option<f64>) -> String {
    let mut text = format!(
        r#"<?xml version="1.0"?>
<VTKFile type="UnstructuredGrid" version="1.0" byte_order="{BYTE_ORDER}" header_type="UInt64">
<UnstructuredGrid>"#
    );
    if let Some(time) = time {
        text += &format!("\n{TIME_TAGS}{time:?}</DataArray></FieldData>");
    }
    text
}

/// The time in a file, if it is one that we have written.
pub(crate) fn time_of(path: &Path) -> Option<f64> {
    const ENOUGH: u64 = 512;
    let mut start = Vec::new();
    path.is_file().then(|| File::open(path)?.take(ENOUGH).read_to_end(&mut start))?.ok()?;
    String::from_utf8_lossy(&start).split_once(TIME_TAGS)?.1.split('<').next()?.parse().ok()
}

/// Text as the value of an attribute. XML has no way to say most control characters.
pub(crate) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            '\t' | '\n' | '\r' => safe += &format!("&#{};", u32::from(character)),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => safe.push(char::REPLACEMENT_CHARACTER),
            _ => safe.push(character),
        }
    }
    safe
}

/// The root's file. It keeps a failure until the end, so that no rank is left waiting to hand over its rows.
struct Output {
    file: Option<NewFile>,
    failure: Option<io::Error>,
}

impl Output {
    fn finish(self) -> io::Result<()> {
        self.failure.map_or_else(|| self.file.map_or(Ok(()), NewFile::finish), Err)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(bytes)) {
            self.file = None;
            self.failure = Some(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// All its methods but `line` are collective.
struct Document<'a> {
    comm: &'a dyn Comm,
    out: Output,
    written: &'a dyn Fn(usize),
}

impl Document<'_> {
    fn line(&mut self, text: &str) {
        _ = writeln!(self.out, "{text}");
    }

    fn section(&mut self, tag: &str, arrays: &[Array<'_>]) -> Result<()> {
        self.line(&format!("<{tag}>"));
        for array in arrays {
            let type_name = array.type_name()?;
            let name = escaped(array.name);
            let components = match array.components() {
                1 => String::new(),
                count => format!(r#" NumberOfComponents="{count}""#),
            };
            self.line(&format!(r#"<DataArray type="{type_name}" Name="{name}"{components} format="binary">"#));
            self.values(array.rows.values())?;
            self.line("\n</DataArray>");
        }
        self.line(&format!("</{tag}>"));
        Ok(())
    }

    fn cells(&mut self, cells: &Cells, points: u64) -> Result<()> {
        let entries = Blocks::new(self.comm, cells.nodes.len());
        let ends = cells.sizes.iter().scan(entries.mine().start, |end, &size| {
            *end += u64::from(size);
            Some(*end)
        });
        let (node_kind, nodes) = narrowed(cells.nodes.iter().copied(), points);
        let (end_kind, ends) = narrowed(ends, entries.total());
        let list = |name, kind: Kind, bytes| Array { name, kind, rows: Rows::new(bytes, kind.bytes()) };
        let types = list("types", Kind::Unsigned(1), &cells.types[..]);
        self.section("Cells", &[list("connectivity", node_kind, &nodes), list("offsets", end_kind, &ends), types])
    }

    /// Writes the length of all ranks' bytes, and then those.
    fn values(&mut self, mine: &[u8]) -> Result<()> {
        let mut encoder = EncoderWriter::new(&mut self.out, &STANDARD);
        _ = encoder.write_all(&self.comm.sum(mine.len()).to_ne_bytes());
        funnel(self.comm, mine, PIECE_BYTES, |_, piece| {
            _ = encoder.write_all(piece);
            (self.written)(piece.len());
            Ok(())
        })?;
        _ = encoder.finish();
        Ok(())
    }
}

/// Numbers up to `most`, in 32 bits if they fit.
fn narrowed(numbers: impl Iterator<Item = u64>, most: u64) -> (Kind, Vec<u8>) {
    if i32::try_from(most).is_ok() {
        (Kind::Signed(4), cast_slice(&numbers.map(|number| number as u32).collect::<Vec<_>>()).to_vec())
    } else {
        (Kind::Signed(8), cast_slice(&numbers.collect::<Vec<_>>()).to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

    /// A strip of seven triangles, of which each rank has some.
    fn strip_on(ranks: usize) -> String {
        let x: Vec<f32> = (0..9u8).flat_map(|node| [node, node % 2]).map(f32::from).collect();
        let map: Vec<u32> = (0..7).flat_map(|cell| [cell, cell + 1, cell + 2]).collect();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("strip.vtu");
        ThreadComm::run(ranks, |comm| {
            let rank = comm.rank().index();
            let mine = |count: usize| count * rank / ranks..count * (rank + 1) / ranks;
            let points = Array { name: "x", kind: Kind::Float(4), rows: Rows::new(cast_slice(&x), 8).slice(mine(9)) };
            let flags = Array { name: "<a\"", kind: Kind::Bool, rows: Rows::new(&[1; 7], 1).slice(mine(7)) };
            let cells = Cells::new(Rows::new(&map, 3).slice(mine(7)), 2).unwrap();
            let grid = Grid { points, cells, point_data: vec![points], cell_data: vec![flags] };
            write(&*comm, &path, &grid, Some(0.5), &|_| {}).unwrap();
        });
        std::fs::read_to_string(path).unwrap()
    }

    #[test]
    fn the_file_is_the_same_on_any_number_of_ranks() {
        let alone = strip_on(1);
        assert!(alone.contains("Name=\"&lt;a&quot;\" format=\"binary\">\nBwAAAAAAAAABAQEBAQEB\n"), "{alone}");
        for ranks in [2, 3, 11] {
            assert_eq!(strip_on(ranks), alone);
        }
    }
}
