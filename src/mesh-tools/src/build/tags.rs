//! Gmsh's physical groups, as a tag on each cell, face, line and node that is in one.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::faces::Derived;
use crate::Mesh;
use crate::mesh::{Group, Values};
use crate::read::gmsh::{Contents, Elements, PhysicalName};
use crate::shape::{Shape, canonical, padded};

/// The tag of each face, or 0.
pub struct FaceTags {
    /// Empty if no interior face is in a group.
    pub interior: Vec<i32>,
    pub boundary: Vec<i32>,
    /// The further groups of the boundary faces that have several.
    pub further: Vec<(usize, i32)>,
}

/// Leaves each element listed once, with the tag of the smallest of its groups.
pub fn settle_overlaps(elements: &mut [Elements; 6], cell_dimension: usize, notices: &mut Vec<String>) {
    for elements in elements.iter_mut().filter(|elements| elements.may_repeat) {
        elements.merge_repeats();
    }
    for peers in elements.chunk_by_mut(|a, b| a.shape.dimension() == b.shape.dimension()) {
        if peers.iter().all(|elements| elements.further_tags.is_empty()) {
            continue;
        }
        let mut sizes = FxHashMap::default();
        peers.iter().flat_map(Elements::memberships).for_each(|(_, tag)| *sizes.entry(tag).or_default() += 1);
        for elements in peers.iter_mut() {
            elements.prefer_small_groups(&sizes);
        }
        let members = members(peers[0].shape.dimension(), cell_dimension).unwrap_or_default();
        notices.push(format!("some {members} are in several physical groups, and have the tag of the smallest"));
    }
}

fn members(dimension: usize, cell_dimension: usize) -> Option<&'static str> {
    cell_dimension.checked_sub(dimension).map(|below| match below {
        0 => "cells",
        1 => "faces",
        _ if dimension == 1 => "lines",
        _ => "nodes",
    })
}

pub fn named_groups(names: &[PhysicalName], cell_dimension: usize) -> Vec<Group> {
    let group = |PhysicalName { dimension, tag, name }: &PhysicalName| {
        Some(Group { members: members(*dimension, cell_dimension)?.to_owned(), name: name.clone(), tag: *tag })
    };
    names.iter().filter(|it| !it.name.is_empty()).filter_map(group).collect()
}

/// Finds the face that each tagged element lies on.
pub fn of_faces(file: &Contents<'_>, widest: Shape, faces: &Derived, notices: &mut Vec<String>) -> FaceTags {
    let key = |nodes: &[u32]| canonical(padded(nodes)).0;
    let patches = || file.elements.iter().filter(|elements| elements.shape.dimension() + 1 == widest.dimension());
    let mut waiting = FxHashMap::default();
    let mut further = FxHashMap::<_, Vec<i32>>::default();
    for elements in patches() {
        waiting.reserve(elements.memberships().count());
        for (element, tag) in elements.memberships() {
            match waiting.entry(key(elements.rows().row(element as usize))) {
                Entry::Vacant(slot) => _ = slot.insert(tag),
                Entry::Occupied(first) => further.entry(*first.key()).or_default().push(tag),
            }
        }
    }
    let mut tags = FaceTags { interior: Vec::new(), boundary: Vec::new(), further: Vec::new() };
    for (face, key) in faces.boundary.nodes.chunks_exact(widest.side_corners()).map(key).enumerate() {
        tags.boundary.push(waiting.remove(&key).unwrap_or(0));
        tags.further.extend(further.get(&key).into_iter().flatten().map(|&tag| (face, tag)));
    }
    if !waiting.is_empty() {
        // Nearly all faces fail this cheap test.
        let mut is_wanted = vec![false; waiting.keys().flatten().max().map_or(0, |&node| node as usize + 1)];
        for &node in waiting.keys().flatten() {
            is_wanted[node as usize] = true;
        }
        let tag = |nodes: &[u32]| {
            let may_be = nodes.iter().all(|&node| is_wanted.get(node as usize) == Some(&true));
            may_be.then(|| waiting.remove(&key(nodes))).flatten().unwrap_or(0)
        };
        tags.interior = faces.interior.nodes.chunks_exact(widest.side_corners()).map(tag).collect();
    }
    if !waiting.is_empty() {
        let is_stray = |row: &[u32]| waiting.contains_key(&key(row));
        let first = patches().find_map(|it| Some(it.locate(it.rows().iter().position(is_stray)?, &file.end).place()));
        let place = first.unwrap_or_default();
        let count = waiting.len();
        notices.push(format!("{place}: elements of a group that are no face of any cell, and are left out: {count}"));
    }
    notices.extend(unmatched_triangles(widest, &faces.boundary.nodes));
    tags
}

/// Tetrahedra can meet a hexahedron only with two triangles on its quadrilateral, and those are no common face.
fn unmatched_triangles(widest: Shape, boundary: &[u32]) -> Option<String> {
    let faces = if widest == Shape::Hexahedron { boundary.as_chunks::<4>().0 } else { &[] };
    let triangles: FxHashSet<_> =
        faces.iter().filter(|face| face[2] == face[3]).map(|&face| canonical(face).0).collect();
    let is_covered = |&&[a, b, c, d]: &&[u32; 4]| {
        c != d && [c, d].into_iter().any(|third| triangles.contains(&canonical([a, b, third, third]).0))
    };
    let count = faces.iter().filter(is_covered).count();
    (count > 0).then(|| format!("faces of hexahedra that lie on tetrahedra, so that both are boundary there: {count}"))
}

pub fn add_dats(mesh: &mut Mesh, file: &Contents<'_>, cell_tags: Vec<i32>, face_tags: FaceTags) {
    let [nodes, cells, edges, bedges] =
        ["nodes", "cells", "edges", "bedges"].map(|name| mesh.set(name).expect("a skeleton has it"));
    mesh.add_dat("p_cell_tag", cells, 1, Values::Integers(cell_tags));
    mesh.add_dat("p_bedge_tag", bedges, 1, Values::Integers(face_tags.boundary));
    if face_tags.interior.iter().any(|&tag| tag != 0) {
        mesh.add_dat("p_edge_tag", edges, 1, Values::Integers(face_tags.interior));
    }
    let [points, lines, ..] = &file.elements;
    if tagged(points).next().is_some() {
        let mut tags = vec![0; mesh.size(nodes)];
        tagged(points).for_each(|(node, tag)| tags[node[0] as usize] = tag);
        mesh.add_dat("p_node_tag", nodes, 1, Values::Integers(tags));
    }
    if mesh.dimension == Some(3) && tagged(lines).next().is_some() {
        let (ends, tags): (Vec<_>, Vec<_>) = tagged(lines).unzip();
        let set = mesh.add_set("lines", tags.len());
        mesh.add_map("pline", [set, nodes], 2, ends.concat());
        mesh.add_dat("p_line_tag", set, 1, Values::Integers(tags));
    }
}

fn tagged(elements: &Elements) -> impl Iterator<Item = (&[u32], i32)> {
    elements.rows().iter().zip(elements.tags.iter().copied()).filter(|&(_, tag)| tag != 0)
}
