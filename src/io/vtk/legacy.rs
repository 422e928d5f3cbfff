//! Binary `.vtk` files, in the format from before XML, which more programs read.

use std::io::{self, Write};
use std::path::Path;

use super::{Array, Grid};
use crate::base::{Result, ensure};
use crate::io::hdf5::Kind;
use crate::sys::files::replace_with;

const PIECE_BYTES: usize = 1 << 20;

/// For a lone rank. Replaces `path`. `written` hears of the bytes of values as they go out.
pub fn write(path: &Path, grid: &Grid<'_>, written: &dyn Fn(usize)) -> Result<()> {
    grid.check()?;
    let integers = grid.cells.nodes.len() + grid.cells.sizes.len();
    ensure!(i32::try_from(integers).is_ok(), "the mesh is too large for {path:?}; write a .vtu file");
    replace_with(path, |file| write_grid(file, grid, written))
}

fn write_grid(out: &mut impl Write, grid: &Grid<'_>, written: &dyn Fn(usize)) -> io::Result<()> {
    let points = grid.points.rows.count();
    let cells = grid.cells.types.len();
    let kind = grid.points.kind;
    writeln!(out, "# vtk DataFile Version 4.2\nlop2\nBINARY\nDATASET UNSTRUCTURED_GRID")?;
    writeln!(out, "POINTS {points} {}", type_name(kind))?;
    big_endian(out, &grid.points_in_space(), kind, written)?;

    writeln!(out, "CELLS {cells} {}", cells + grid.cells.nodes.len())?;
    let mut nodes = grid.cells.nodes.iter().map(|&node| node as u32);
    for &size in &grid.cells.sizes {
        let mut record = [u32::from(size)].into_iter().chain(nodes.by_ref().take(size.into()));
        record.try_for_each(|number| out.write_all(&number.to_be_bytes()))?;
    }
    writeln!(out, "\nCELL_TYPES {cells}")?;
    grid.cells.types.iter().try_for_each(|&kind| out.write_all(&u32::from(kind).to_be_bytes()))?;
    writeln!(out)?;

    for (section, rows, arrays) in [("POINT_DATA", points, &grid.point_data), ("CELL_DATA", cells, &grid.cell_data)] {
        if !arrays.is_empty() {
            writeln!(out, "{section} {rows}\nFIELD dats {}", arrays.len())?;
        }
        for array @ &Array { name, kind, .. } in arrays {
            writeln!(out, "{} {} {rows} {}", escaped(name), array.components(), type_name(kind))?;
            big_endian(out, array.rows.values(), kind, written)?;
        }
    }
    Ok(())
}

fn big_endian(out: &mut impl Write, values: &[u8], kind: Kind, written: &dyn Fn(usize)) -> io::Result<()> {
    for piece in values.chunks(PIECE_BYTES) {
        let mut piece = piece.to_vec();
        if cfg!(target_endian = "little") {
            for value in piece.chunks_exact_mut(kind.bytes()) {
                value.reverse();
            }
        }
        out.write_all(&piece)?;
        written(piece.len());
    }
    writeln!(out)
}

fn type_name(kind: Kind) -> String {
    let integer = || ["char", "short", "int", "long"][kind.bytes().ilog2() as usize];
    match kind {
        Kind::Float(4) => "float".into(),
        Kind::Float(_) => "double".into(),
        Kind::Signed(_) => integer().into(),
        _ => format!("unsigned_{}", integer()),
    }
}

/// A name is one word, in which VTK reads `%20` as a space.
fn escaped(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"%\"".contains(&byte);
    name.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
