//! The kinds of element, with their nodes in Gmsh's order, which is also VTK's.

use std::array;

use lop2::mesh::layout::Rows;

/// A kind of element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Point,
    Line,
    Triangle,
    Quadrilateral,
    Tetrahedron,
    Hexahedron,
}

impl Shape {
    pub const ALL: [Self; 6] =
        [Self::Point, Self::Line, Self::Triangle, Self::Quadrilateral, Self::Tetrahedron, Self::Hexahedron];

    /// The kind of cell that has so many nodes.
    pub fn with(corners: usize, dimension: usize) -> Option<Self> {
        Self::ALL[2..].iter().copied().find(|shape| (shape.corners(), shape.dimension()) == (corners, dimension))
    }

    #[inline]
    pub const fn corners(self) -> usize {
        [1, 2, 3, 4, 4, 8][self as usize]
    }

    /// The nodes of a face.
    pub fn side_corners(self) -> usize {
        [0, 1, 2, 2, 3, 4][self as usize]
    }

    pub fn dimension(self) -> usize {
        [0, 1, 2, 2, 3, 3][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["point", "line", "triangle", "quadrilateral", "tetrahedron", "hexahedron"][self as usize]
    }

    pub fn plural(self) -> &'static str {
        ["points", "lines", "triangles", "quadrilaterals", "tetrahedra", "hexahedra"][self as usize]
    }

    /// The kind of cell in a row as wide as this one. A smaller cell fills its row by repeating its last node.
    #[inline]
    pub fn in_row(self, row: &[u32]) -> Self {
        match self {
            Self::Quadrilateral if row[2] == row[3] => Self::Triangle,
            Self::Hexahedron if row[4..].iter().all(|&node| node == row[3]) => Self::Tetrahedron,
            _ => self,
        }
    }

    /// The corners of each face, padded likewise. The cell is on the right of an edge, and behind a face that is seen
    /// anticlockwise.
    pub const fn sides(self) -> &'static [[u8; 4]] {
        match self {
            Self::Point | Self::Line => &[],
            Self::Triangle => &[[1, 0, 0, 0], [2, 1, 1, 1], [0, 2, 2, 2]],
            Self::Quadrilateral => &[[1, 0, 0, 0], [2, 1, 1, 1], [3, 2, 2, 2], [0, 3, 3, 3]],
            Self::Tetrahedron => &[[0, 2, 1, 1], [0, 1, 3, 3], [0, 3, 2, 2], [1, 2, 3, 3]],
            Self::Hexahedron => &[[0, 3, 2, 1], [0, 1, 5, 4], [0, 4, 7, 3], [1, 2, 6, 5], [2, 3, 7, 6], [4, 5, 6, 7]],
        }
    }

    /// Turns a cell inside out, and keeps its row's padding.
    #[inline]
    pub fn mirror(self, row: &mut [u32]) {
        match self {
            Self::Hexahedron => {
                row.swap(1, 3);
                row.swap(5, 7);
            }
            Self::Quadrilateral => row.swap(1, 3),
            _ => row.swap(0, 1),
        }
    }

    /// A cell's area or volume, which is negative if it is inside out. An area in space has no sign.
    pub fn measure(self, row: &[u32], points: Rows<'_, f64>) -> f64 {
        match points.width() {
            2 => self.measure_in::<2>(row, points.values().as_chunks().0),
            _ => self.measure_in::<3>(row, points.values().as_chunks().0),
        }
    }

    #[inline(always)]
    pub fn measure_in<const SPACE: usize>(self, row: &[u32], points: &[[f64; SPACE]]) -> f64 {
        let mut corners = [[0.0; 3]; 8];
        let origin = points[row[0] as usize];
        for at in 1..self.corners() {
            let point = &points[row[at] as usize];
            for axis in 0..SPACE {
                corners[at][axis] = point[axis] - origin[axis];
            }
        }
        let area = |twice: Vector| 0.5 * if SPACE == 2 { twice[2] } else { dot(twice, twice).sqrt() };
        match self {
            Self::Point | Self::Line => 0.0,
            Self::Triangle => area(cross(corners[1], corners[2])),
            Self::Quadrilateral => area(cross(corners[2], difference(corners[3], corners[1]))),
            Self::Tetrahedron => dot(cross(corners[1], corners[2]), corners[3]) / 6.0,
            Self::Hexahedron => {
                // The exact volume of a trilinear cell, whose faces need not be flat.
                let span = |from: usize, to: usize| difference(corners[to], corners[from]);
                let triple = |a, b, c| dot(cross(a, b), c);
                let a = span(1, 6);
                let b = span(3, 6);
                let c = span(4, 6);
                let d = corners[7];
                let e = corners[5];
                let f = corners[2];
                (triple(sum(a, d), b, f) + triple(d, sum(b, e), c) + triple(a, e, sum(c, f))) / 12.0
            }
        }
    }

    /// Whether `face` is listed as this cell lists it, or the other way round; `None` if it is no side of the cell.
    pub fn agrees_with(self, row: &[u32], face: &[u32]) -> Option<bool> {
        let (wanted, is_reversed) = canonical(padded(face));
        let sides = self.sides().iter().map(|side| canonical(side.map(|at| row[usize::from(at)])));
        sides.filter(|side| side.0 == wanted).map(|side| side.1 == is_reversed).next()
    }
}

/// A face's nodes, with the last repeated.
pub fn padded(face: &[u32]) -> [u32; 4] {
    array::from_fn(|at| face[at.min(face.len() - 1)])
}

/// The one way to list a padded face, whichever cell sees it; and whether that runs against the given way.
#[inline(always)]
pub fn canonical<const N: usize>(face: [u32; N]) -> ([u32; N], bool) {
    let at = |corner: usize| face[corner.min(N - 1)];
    let a = at(0);
    let b = at(1);
    let c = at(2);
    let d = at(3);
    let (ring, is_reversed) = if N == 2 || (N == 4 && b == c) {
        ([a.min(b), a.max(b), a.max(b), a.max(b)], a > b)
    } else if N == 3 || c == d {
        let low = a.min(b).min(c);
        let high = a.max(b).max(c);
        ([low, a ^ b ^ c ^ low ^ high, high, high], (a > b) ^ (a > c) ^ (b > c))
    } else {
        let [a, b, c, d] = if b.min(d) < a.min(c) { [b, c, d, a] } else { [a, b, c, d] };
        let [a, b, c, d] = if c < a { [c, d, a, b] } else { [a, b, c, d] };
        ([a, b.min(d), c, b.max(d)], b > d)
    };
    (first(ring), is_reversed)
}

/// A face, listed the other way round.
#[inline(always)]
pub fn reversed<const N: usize>(face: [u32; N]) -> [u32; N] {
    let at = |corner: usize| face[corner.min(N - 1)];
    first(match N {
        2 => [at(1), at(0), at(0), at(0)],
        4 if at(2) != at(3) => [at(0), at(3), at(2), at(1)],
        _ => [at(0), at(2), at(1), at(1)],
    })
}

#[inline(always)]
fn first<const N: usize>(ring: [u32; 4]) -> [u32; N] {
    *ring.first_chunk().expect("no face has more nodes")
}

#[inline(always)]
pub fn has_repeat(corners: &[u32]) -> bool {
    let mut is_found = false;
    for (at, node) in corners.iter().enumerate() {
        for earlier in &corners[..at] {
            is_found |= earlier == node;
        }
    }
    is_found
}

type Vector = [f64; 3];

#[inline(always)]
fn sum(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline(always)]
fn difference(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warped_hexahedron_has_the_volume_that_its_faces_enclose() {
        let bottom = [[0.1, 0.0, 0.2], [1.0, -0.3, 0.0], [1.4, 1.0, 0.3], [0.0, 0.8, -0.1]];
        let points = [bottom, [[0.0, 0.2, 1.0], [1.1, 0.0, 1.5], [0.9, 1.2, 0.9], [-0.2, 1.0, 1.3]]].concat();
        let flux = |side: &[u8; 4]| {
            let [a, b, c, d] = side.map(|at| points[usize::from(at)]);
            dot(sum(sum(a, b), sum(c, d)), cross(difference(c, a), difference(d, b))) / 24.0
        };
        let enclosed: f64 = Shape::Hexahedron.sides().iter().map(flux).sum();
        assert!((Shape::Hexahedron.measure_in(&[0, 1, 2, 3, 4, 5, 6, 7], &points) - enclosed).abs() < 1e-14);
    }
}
