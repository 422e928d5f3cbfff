//! What a VTK file shows.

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

const VERTEX: u8 = 1;
const LINE: u8 = 3;
const TRIANGLE: u8 = 5;
const POLYGON: u8 = 7;
const QUADRILATERAL: u8 = 9;
const TETRAHEDRON: u8 = 10;
const HEXAHEDRON: u8 = 12;
const WEDGE: u8 = 13;
const PYRAMID: u8 = 14;

/// This rank's cells.
pub struct Cells {
    /// Their nodes, one cell after another.
    pub nodes: Vec<u64>,
    /// How many of those each has.
    pub sizes: Vec<u8>,
    /// VTK's number for each one's kind.
    pub types: Vec<u8>,
}

impl Cells {
    /// The cells of a map, which have at most `dimension`. A row that ends in repeats of one node is a cell with fewer
    /// nodes, if there is such a kind.
    pub fn new<T: Copy + PartialEq + Into<u64>>(map: Rows<'_, T>, dimension: usize) -> Result<Self> {
        let Some(full) = cell_type(map.width(), dimension) else {
            bail!("VTK has no cell of {} nodes in {dimension} dimensions", map.width());
        };
        let mut cells = Self {
            nodes: Vec::with_capacity(map.values().len()),
            sizes: Vec::with_capacity(map.count()),
            types: Vec::with_capacity(map.count()),
        };
        for row in map.iter() {
            let used = row.len() - row.windows(2).rev().take_while(|pair| pair[0] == pair[1]).count();
            let (size, kind) = cell_type(used, dimension).map_or((row.len(), full), |kind| (used, kind));
            cells.nodes.extend(row[..size].iter().map(|&node| node.into()));
            cells.sizes.push(size as u8);
            cells.types.push(kind);
        }
        Ok(cells)
    }
}

fn cell_type(nodes: usize, dimension: usize) -> Option<u8> {
    Some(match (nodes, dimension) {
        (1, _) => VERTEX,
        (2, 1..) => LINE,
        (3, 2..) => TRIANGLE,
        (4, 2) => QUADRILATERAL,
        (5..=255, 2) => POLYGON,
        (4, 3) => TETRAHEDRON,
        (5, 3) => PYRAMID,
        (6, 3) => WEDGE,
        (8, 3) => HEXAHEDRON,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_row_is_a_smaller_cell() {
        let cells = Cells::new(Rows::new(&[0u32, 1, 2, 2, 1, 3, 4, 2], 4), 2).unwrap();
        assert_eq!(cells.nodes, [0, 1, 2, 1, 3, 4, 2]);
        assert_eq!((cells.sizes, cells.types), (vec![3, 4], vec![TRIANGLE, QUADRILATERAL]));
    }

    #[test]
    fn an_unknown_kind_is_refused() {
        assert!(Cells::new(Rows::new(&[0u32; 7], 7), 3).is_err());
    }
}
