//! The files of other programs. Each mistake in one is an error that gives its line or offset.

mod airfoil;
mod cursor;
pub mod gmsh;

use lop2::base::Result;

use crate::{Mesh, Progress, build};
pub use cursor::{Cursor, shown};

/// Makes a mesh of the bytes of a Gmsh file or an airfoil text file. `walls` names or numbers physical groups.
pub fn parse(bytes: &[u8], walls: &[String], progress: &Progress) -> Result<Mesh> {
    progress.begin("reading", bytes.len());
    let mut cursor = Cursor::new(bytes, progress);
    cursor.skip_comments();
    match cursor.rest() {
        [] => Err(cursor.error("the file is empty")),
        [b'$', ..] => build::from_gmsh(gmsh::read(cursor)?, walls, progress),
        [b'0'..=b'9' | b'+', ..] if walls.is_empty() => airfoil::read(cursor),
        [b'0'..=b'9' | b'+', ..] => bail!("--wall is for Gmsh's groups, and the airfoil text format has none"),
        [0x1f, 0x8b, ..] => Err(cursor.error("the file is compressed; unpack it with gunzip")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(cursor.error("the file is in UTF-16; save it as UTF-8")),
        _ => {
            let found = shown(cursor.word());
            Err(cursor.error(format_args!("expected Gmsh's $MeshFormat or airfoil's four counts, but found {found}")))
        }
    }
}
