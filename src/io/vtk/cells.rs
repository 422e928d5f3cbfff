//! A map from cells to nodes, in VTK's terms.

use crate::base::{Result, bail};
use crate::mesh::layout::Rows;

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
