//! What a VTK file shows.

use super::Cells;
use crate::base::{Result, bail};
use crate::io::hdf5::Kind;
use crate::mesh::layout::{self, Rows};

/// This rank's rows of a table, which follow those of the lower ranks.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// What a viewer calls it.
    pub name: &'a str,
    /// The kind of its values.
    pub kind: Kind,
    /// The rows.
    pub rows: Rows<'a, u8>,
}

impl Array<'_> {
    /// The values in a row.
    pub(crate) fn components(&self) -> usize {
        self.rows.width() / self.kind.bytes()
    }

    /// VTK's name for the type of the values.
    pub fn type_name(&self) -> Result<String> {
        let class = match self.kind.stored() {
            Kind::Float(4 | 8) => "Float",
            Kind::Signed(1 | 2 | 4 | 8) => "Int",
            Kind::Unsigned(1 | 2 | 4 | 8) => "UInt",
            other => bail!("dat {:?} holds {other}, which VTK cannot", self.name),
        };
        Ok(format!("{class}{}", 8 * self.kind.bytes()))
    }
}

/// This rank's part of a mesh, and of the values on it.
pub struct Grid<'a> {
    /// Each node's one, two or three coordinates.
    pub points: Array<'a>,
    /// The cells.
    pub cells: Cells,
    /// Values on the nodes.
    pub point_data: Vec<Array<'a>>,
    /// Values on the cells.
    pub cell_data: Vec<Array<'a>>,
}

impl Grid<'_> {
    /// Fails if VTK cannot hold it.
    pub fn check(&self) -> Result<()> {
        let Array { name, kind, .. } = self.points;
        let count = self.points.components();
        if !matches!(kind, Kind::Float(4 | 8)) || count > 3 {
            bail!("dat {name:?} has {count} {kind} in a row, but coordinates are up to 3 floats or doubles");
        }
        self.point_data.iter().chain(&self.cell_data).try_for_each(|array| array.type_name().map(drop))
    }

    /// The points, with the three coordinates that VTK needs.
    pub(crate) fn points_in_space(&self) -> Vec<u8> {
        let point_bytes = 3 * self.points.kind.bytes();
        let mut padded = vec![0; layout::extent(self.points.rows.count(), point_bytes)];
        for (point, row) in padded.chunks_exact_mut(point_bytes).zip(self.points.rows.iter()) {
            point[..row.len()].copy_from_slice(row);
        }
        padded
    }
}
