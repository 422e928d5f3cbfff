//! Pairs up the sides of one bucket after another.

use crate::mesh::Faces;
use crate::shape::{canonical, reversed};

/// Three cells that have one face.
pub type NonManifold = [u32; 3];

const NONE: u32 = u32::MAX;
const MULTIPLIERS: [u64; 3] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f, 0x1656_67b1_9e37_79f9];

/// One thread's work, on faces of `F` nodes.
#[derive(Default)]
pub struct Matcher<'a, const F: usize> {
    heads: Vec<u32>,
    faces: Vec<Face<F>>,
    nodes: &'a mut [[u32; F]],
    cells: &'a mut [[u32; 2]],
    /// How many rows of those two are filled.
    pub pairs: usize,
    pub boundary: Faces,
    pub folds: Vec<[u32; 2]>,
}

#[derive(Clone, Copy)]
struct Face<const F: usize> {
    /// In the canonical order.
    nodes: [u32; F],
    /// Whether its first cell lists it against that order.
    is_reversed: bool,
    cells: [u32; 2],
    /// The next face of its slot.
    next: u32,
}

/// A hash table of the faces in a bucket.
pub struct Table<'a, const F: usize> {
    /// The latest face of each slot. Their number is a power of two.
    heads: &'a mut [u32],
    faces: &'a mut [Face<F>],
    len: usize,
    nodes: &'a mut [[u32; F]],
    cells: &'a mut [[u32; 2]],
    pairs: usize,
    non_manifold: Option<NonManifold>,
    results: (&'a mut usize, &'a mut Faces, &'a mut Vec<[u32; 2]>),
}

impl<'a, const F: usize> Matcher<'a, F> {
    /// Takes the space for the interior faces' nodes and cells.
    pub fn new((nodes, cells): (&'a mut [[u32; F]], &'a mut [[u32; 2]])) -> Self {
        Self { nodes, cells, ..Self::default() }
    }

    #[inline(always)]
    pub fn begin(&mut self, sides: usize) -> Table<'_, F> {
        self.heads.clear();
        self.heads.resize(sides.next_power_of_two(), NONE);
        let unused = Face { nodes: [0; F], is_reversed: false, cells: [NONE; 2], next: NONE };
        self.faces.resize(sides.max(self.faces.len()), unused);
        let Self { heads, faces, nodes, cells, pairs, boundary, folds } = self;
        let filled = *pairs;
        let results = (pairs, boundary, folds);
        Table { heads, faces, len: 0, nodes, cells, pairs: filled, non_manifold: None, results }
    }
}

impl<const F: usize> Table<'_, F> {
    /// Takes the sides in the order of their cells.
    #[inline(always)]
    pub fn add(&mut self, side: [u32; F], cell: u32) {
        let (nodes, is_reversed) = canonical(side);
        // Only the shape is scrambled, so that like faces of a regular mesh have consecutive slots.
        let mut shape = 0u64;
        for at in 1..F {
            shape = shape.wrapping_add(u64::from(nodes[at] - nodes[0]).wrapping_mul(MULTIPLIERS[at - 1]));
        }
        let slot = ((shape >> u32::BITS) as usize + nodes[0] as usize) & (self.heads.len() - 1);
        let head = self.heads[slot];
        let mut at = head;
        while let Some(face) = self.faces.get_mut(at as usize) {
            if (0..F).any(|corner| face.nodes[corner] != nodes[corner]) {
                at = face.next;
                continue;
            }
            let [first, second] = face.cells;
            if second != NONE {
                self.non_manifold.get_or_insert([first, second, cell]);
                return;
            }
            face.cells[1] = cell;
            self.nodes[self.pairs] = reversed(side);
            self.cells[self.pairs] = [first, cell];
            if face.is_reversed == is_reversed {
                self.nodes[self.pairs] = side;
                self.results.2.push([first, cell]);
            }
            self.pairs += 1;
            return;
        }
        self.faces[self.len] = Face { nodes, is_reversed, cells: [cell, NONE], next: head };
        self.heads[slot] = self.len as u32;
        self.len += 1;
    }

    #[inline(always)]
    pub fn finish(self) -> Result<(), NonManifold> {
        let (pairs, boundary, _) = self.results;
        *pairs = self.pairs;
        for face in self.faces[..self.len].iter().filter(|face| face.cells[1] == NONE) {
            boundary.nodes.extend(if face.is_reversed { reversed(face.nodes) } else { face.nodes });
            boundary.cells.push(face.cells[0]);
        }
        self.non_manifold.map_or(Ok(()), Err)
    }
}
