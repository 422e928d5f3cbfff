//! The airfoil text format: four counts, then a line for each node, cell, edge and boundary edge. All is kept as it is.

use lop2::base::Result;

use super::Cursor;
use crate::Mesh;
use crate::mesh::{Faces, Skeleton};
use crate::shape::Shape;

pub fn read(mut cursor: Cursor<'_>) -> Result<Mesh> {
    cursor.takes_whole_reals = true;
    let mut counts = [0; 4];
    // A number takes a digit and a space.
    for (count, (what, fields)) in
        counts.iter_mut().zip([("nodes", 2), ("cells", 4), ("edges", 4), ("boundary edges", 4)])
    {
        let claimed = cursor.whole(&format!("the number of {what}"))?;
        *count = cursor.checked_count(claimed, 2 * fields, what)?;
    }
    cursor.expect_line_end("the counts of nodes, cells, edges and boundary edges")?;
    let [nodes, cells, edges, bedges] = counts;
    if cells == 0 {
        return Err(cursor.error("the mesh has no cells"));
    }

    let mut x = Vec::with_capacity(2 * nodes);
    each_row(&mut cursor, nodes, "a node's x and y", |row| {
        x.extend([coordinate(row)?, coordinate(row)?]);
        Ok(())
    })?;
    let mut corners = Vec::with_capacity(cells);
    each_row(&mut cursor, cells, "a cell's four nodes", |row| {
        corners.push(indices::<4>(row, "a node", nodes)?);
        Ok(())
    })?;
    let mut interior = Faces { nodes: Vec::with_capacity(2 * edges), cells: Vec::with_capacity(2 * edges) };
    each_row(&mut cursor, edges, "an edge's two nodes and two cells", |row| {
        face::<2>(row, nodes, &corners, &mut interior)
    })?;
    let mut boundary = Faces::default();
    let mut bound = Vec::new();
    each_row(&mut cursor, bedges, "a boundary edge's two nodes, cell and kind", |row| {
        face::<1>(row, nodes, &corners, &mut boundary)?;
        bound.push(row.integer("the kind of boundary")?);
        Ok(())
    })?;
    cursor.skip_comments();
    if !cursor.rest().is_empty() {
        return Err(cursor.error("the file has more rows than its first line promises"));
    }
    let cells = corners.into_flattened();
    let widest = Shape::Quadrilateral;
    Ok(Skeleton { x, space: 2, cells, widest, interior, boundary, bound }.into())
}

fn each_row(
    cursor: &mut Cursor<'_>,
    rows: usize,
    what: &str,
    mut read: impl FnMut(&mut Cursor<'_>) -> Result<()>,
) -> Result<()> {
    (0..rows).try_for_each(|row| {
        cursor.show_progress(row);
        cursor.skip_comments();
        read(cursor)?;
        cursor.expect_line_end(what)
    })
}

fn coordinate(row: &mut Cursor<'_>) -> Result<f64> {
    let value = row.real("a coordinate")?;
    if value.is_finite() { Ok(value) } else { Err(row.error(format_args!("a coordinate is {value}"))) }
}

fn indices<const N: usize>(row: &mut Cursor<'_>, what: &str, count: usize) -> Result<[u32; N]> {
    let mut indices = [0; N];
    for index in &mut indices {
        let value = row.whole(what)?;
        if value >= count as u64 {
            return Err(row.error(format_args!("{what} is {value}, but the mesh has {count}, which count from 0")));
        }
        *index = value as u32;
    }
    Ok(indices)
}

/// Along a wake or a periodic seam, an edge has the nodes of only one of its cells.
fn face<const CELLS: usize>(row: &mut Cursor<'_>, nodes: usize, corners: &[[u32; 4]], faces: &mut Faces) -> Result<()> {
    let ends @ [a, b] = indices(row, "a node", nodes)?;
    let cells: [u32; CELLS] = indices(row, "a cell", corners.len())?;
    if cells.iter().all(|&cell| Shape::Quadrilateral.agrees_with(&corners[cell as usize], &ends).is_none()) {
        let cells = cells.map(|cell| cell.to_string()).join(" or ");
        return Err(row.error(format_args!("the edge from node {a} to node {b} is no side of cell {cells}")));
    }
    faces.nodes.extend(ends);
    faces.cells.extend(cells);
    Ok(())
}
