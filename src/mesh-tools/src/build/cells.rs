//! The elements of the highest dimension, in one table.

use std::mem::take;
use std::slice::ChunksExactMut;

use lop2::base::Result;
use lop2::mesh::layout::{self, Rows};
use lop2::sys::huge;

use crate::read::Cursor;
use crate::read::gmsh::{Contents, Elements};
use crate::shape::{Shape, has_repeat};
use crate::{Mesh, Progress, threads};

/// With more, `int` could not always number the interior faces.
const MOST_CELLS: usize = i32::MAX as usize / 3;
const PROGRESS_CELLS: usize = 1 << 16;

/// Triangles or tetrahedra, and then quadrilaterals or hexahedra.
pub struct Cells {
    pub nodes: Vec<u32>,
    pub tags: Vec<i32>,
    /// The kind that fills a row.
    pub widest: Shape,
    /// How many are of the first kind.
    pub simplices: usize,
}

pub const fn kinds(dimension: usize) -> [Shape; 2] {
    if dimension == 2 { [Shape::Triangle, Shape::Quadrilateral] } else { [Shape::Tetrahedron, Shape::Hexahedron] }
}

impl Cells {
    pub fn take(elements: &mut [Elements; 6], dimension: usize, end: &Cursor<'_>) -> Result<Self> {
        let [simplex, block] = kinds(dimension);
        let [(small, small_tags), (large, large_tags)] = [simplex, block].map(|shape| {
            let elements = &mut elements[shape as usize];
            (take(&mut elements.nodes).into_vec(), take(&mut elements.tags).into_vec())
        });
        let simplices = small_tags.len();
        let count = small_tags.len() + large_tags.len();
        if count > MOST_CELLS {
            return Err(end.error(format_args!("the mesh has {count} cells, but the limit is {MOST_CELLS}")));
        }
        let (nodes, tags, widest) = match simplices {
            0 => (large, large_tags, block),
            _ if large.is_empty() => (small, small_tags, simplex),
            _ => {
                let mut nodes = huge::zeros(layout::extent(count, block.corners()));
                let (padded, rest) = nodes.split_at_mut(layout::extent(simplices, block.corners()));
                for (target, row) in padded.chunks_exact_mut(block.corners()).zip(small.chunks_exact(simplex.corners()))
                {
                    for (at, node) in target.iter_mut().enumerate() {
                        *node = row[at.min(row.len() - 1)];
                    }
                }
                rest.copy_from_slice(&large);
                (nodes, [small_tags, large_tags].concat(), block)
            }
        };
        Ok(Self { nodes, tags, widest, simplices })
    }

    pub fn count(&self) -> usize {
        self.tags.len()
    }

    /// The kind of the first cells, and that of the others.
    pub fn kinds(&self) -> [Shape; 2] {
        kinds(self.widest.dimension())
    }

    pub fn locate<'a>(&self, cell: usize, file: &Contents<'a>) -> Cursor<'a> {
        let (kind, element) = cell.checked_sub(self.simplices).map_or((0, cell), |element| (1, element));
        file.elements[self.kinds()[kind] as usize].locate(element, &file.end)
    }

    /// Turns the cells that are inside out, and returns those without area or volume. Fails at one that is no cell.
    pub fn orient(&mut self, points: Rows<'_, f64>, progress: &Progress) -> Result<Vec<usize>, (usize, &'static str)> {
        progress.begin("turning cells", self.count());
        let corners = self.widest.corners();
        let kinds = self.kinds();
        let simplices = self.simplices;
        let (small, large) = self.nodes.split_at_mut(layout::extent(simplices, corners));
        let mut flat = Vec::new();
        for (shape, first, rows) in [(kinds[0], 0, small), (kinds[1], simplices, large)] {
            let orient = match (shape, points.width()) {
                (Shape::Triangle, 2) => orient::<3, 2, 2>,
                (Shape::Triangle, _) => orient::<3, 2, 3>,
                (Shape::Quadrilateral, 2) => orient::<4, 2, 2>,
                (Shape::Quadrilateral, _) => orient::<4, 2, 3>,
                (Shape::Tetrahedron, _) => orient::<4, 3, 3>,
                _ => orient::<8, 3, 3>,
            };
            let share = threads::share(rows.len() / corners);
            let shares = (first..).step_by(share).zip(rows.chunks_mut(layout::extent(share, corners)));
            let task = |(first, rows): (_, &mut [u32])| {
                orient(first, rows.chunks_exact_mut(corners), points.values(), progress)
            };
            for found in threads::map(shares, task) {
                flat.extend(found?);
            }
        }
        Ok(flat)
    }
}

/// The same, for one kind of cell.
fn orient<const CORNERS: usize, const DIMENSION: usize, const SPACE: usize>(
    first: usize,
    rows: ChunksExactMut<'_, u32>,
    x: &[f64],
    progress: &Progress,
) -> Result<Vec<usize>, (usize, &'static str)> {
    let shape = const { kinds(DIMENSION)[(CORNERS > DIMENSION + 1) as usize] };
    let mut flat = Vec::new();
    for (cell, row) in (first..).zip(rows) {
        let row = &mut row[..CORNERS];
        if has_repeat(row) {
            return Err((cell, "this cell has the same node twice"));
        }
        let measure = shape.measure_in::<SPACE>(row, x.as_chunks().0);
        if measure < 0.0 {
            shape.mirror(row);
        } else if measure == 0.0 {
            flat.push(cell);
        }
        if cell.is_multiple_of(PROGRESS_CELLS) {
            progress.advance(PROGRESS_CELLS);
        }
    }
    Ok(flat)
}

/// Gives a mixed mesh a set for each kind of cell, with maps to its nodes and to its rows of `cells`.
pub fn add_set_for_each_kind(mesh: &mut Mesh, widest: Shape, simplices: usize) {
    let pcell = mesh.map("pcell").expect("a skeleton has it");
    let cells = pcell.from;
    let nodes = pcell.to;
    let count = pcell.rows().count();
    if simplices == 0 || simplices == count {
        return;
    }
    let parts = kinds(widest.dimension()).into_iter().zip([0..simplices, simplices..count]).map(|(shape, rows)| {
        let corners = pcell.rows().slice(rows.clone()).iter().flat_map(|row| &row[..shape.corners()]);
        (shape, corners.copied().collect(), rows)
    });
    for (shape, corners, rows) in parts.collect::<Vec<_>>() {
        let set = mesh.add_set(shape.plural(), rows.len());
        mesh.add_map(&format!("p{}", shape.name()), [set, nodes], shape.corners(), corners);
        mesh.add_map(&format!("p{}_cell", shape.name()), [set, cells], 1, rows.map(|cell| cell as u32).collect());
    }
}
