//! From Gmsh's elements to a mesh with faces.

mod cells;
mod faces;
mod matcher;
mod tags;
mod union_find;
mod walls;

use lop2::base::{Error, Result};
use lop2::mesh::layout::Rows;

use crate::mesh::Skeleton;
use crate::read::gmsh::Contents;
use crate::shape::Shape;
use crate::{Mesh, Progress};
use cells::Cells;
use faces::Derived;
use matcher::NonManifold;
use union_find::UnionFind;

/// `walls` names or numbers physical groups.
pub fn from_gmsh(mut file: Contents<'_>, walls: &[String], progress: &Progress) -> Result<Mesh> {
    let mut notices = Vec::new();
    let dimension = cell_dimension(&file)?;
    tags::settle_overlaps(&mut file.elements, dimension, &mut notices);
    let mut cells = Cells::take(&mut file.elements, dimension, &file.end)?;
    let node_count = file.nodes.count();
    let nodes = std::mem::take(&mut file.nodes);
    let space = if dimension == 2 && nodes.are_level(&cells.nodes) { 2 } else { 3 };
    let x = nodes.into_coordinates(space);

    let oriented = cells.orient(Rows::new(&x, space), progress);
    let flat = oriented.map_err(|(cell, problem)| cells.locate(cell, &file).error(problem))?;
    let derive =
        |cells: &Cells| faces::derive(cells, node_count, progress).map_err(|it| shared_by_three(cells, it, &file));
    let mut faces = derive(&cells)?;
    if space > dimension && !faces.folds.is_empty() {
        orient_like_neighbours(&mut cells, &faces);
        faces = derive(&cells)?;
    }
    let folded = faces.folds.iter().map(|&[_, cell]| cell as usize);
    for (count, first, trouble) in [
        (flat.len(), flat.first().copied(), "cells that have no area or volume"),
        (folded.len(), folded.min(), "faces whose two cells are on the same side, so that the mesh is tangled"),
    ] {
        notices.extend(first.map(|cell| {
            format!("{}: {trouble}: {count}, of which this is the first", cells.locate(cell, &file).place())
        }));
    }

    let found = tags::of_faces(&file, cells.widest, &faces, &mut notices);
    let groups = tags::named_groups(&file.names, dimension);
    let ends = Rows::new(&faces.boundary.nodes, cells.widest.side_corners());
    let plane = (space == 2 && cells.widest == Shape::Quadrilateral).then(|| Rows::new(&x[..], space));
    let bound = walls::kinds(&walls::Boundary { ends, tags: &found, groups: &groups }, walls, plane, &mut notices)?;

    let Cells { nodes: corners, tags, widest, simplices } = cells;
    let Derived { interior, boundary, .. } = faces;
    let mut mesh = Mesh::from(Skeleton { x, space, cells: corners, widest, interior, boundary, bound });
    cells::add_set_for_each_kind(&mut mesh, widest, simplices);
    tags::add_dats(&mut mesh, &file, tags, found);
    Ok(Mesh { groups, notices, ..mesh })
}

fn shared_by_three(cells: &Cells, three: NonManifold, file: &Contents<'_>) -> Error {
    let [first, second] = [0, 1].map(|at| cells.locate(three[at] as usize, file).place());
    let third = cells.locate(three[2] as usize, file);
    third.error(format_args!("this cell has a face that those at {first} and {second} share already"))
}

fn cell_dimension(file: &Contents<'_>) -> Result<usize> {
    match file.elements.iter().rfind(|elements| elements.count() > 0).map(|elements| elements.shape.dimension()) {
        Some(dimension @ 2..) => Ok(dimension),
        Some(_) => Err(file.end.error(
            "the file has only points and lines. Once there is a physical group, Gmsh saves only what is in one: \
             add a Physical Surface or Volume, and mesh with -2 or -3",
        )),
        None => Err(file.end.error("the file ends without any elements: it is cut short, or was saved before meshing")),
    }
}

/// A surface in space has no side that is up, so each connected piece follows its first cell.
fn orient_like_neighbours(cells: &mut Cells, faces: &Derived) {
    let folds: rustc_hash::FxHashSet<_> = faces.folds.iter().collect();
    // Each cell has two sides, and a face joins each to one of its neighbour's.
    let mut sides = UnionFind::new(2 * cells.count());
    for pair @ &[a, b] in faces.interior.cells.as_chunks().0 {
        for side in 0..2 {
            sides.join(2 * a + side, 2 * b + (side ^ u32::from(folds.contains(pair))));
        }
    }
    let widest = cells.widest;
    for (cell, row) in (0..).zip(cells.nodes.chunks_exact_mut(widest.corners())) {
        if sides.lowest(2 * cell) > sides.lowest(2 * cell + 1) {
            widest.in_row(row).mirror(row);
        }
    }
}
