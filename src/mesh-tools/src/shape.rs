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

    pub fn corners(self) -> usize {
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
    #[inline]
    pub fn sides(self) -> &'static [[u8; 4]] {
        match self {
            Self::Point | Self::Line => &[],
            Self::Triangle => &[[1, 0, 0, 0], [2, 1, 1, 1], [0, 2, 2, 2]],
            Self::Quadrilateral => &[[1, 0, 0, 0], [2, 1, 1, 1], [3, 2, 2, 2], [0, 3, 3, 3]],
            Self::Tetrahedron => &[[0, 2, 1, 1], [0, 1, 3, 3], [0, 3, 2, 2], [1, 2, 3, 3]],
            Self::Hexahedron => &[[0, 3, 2, 1], [0, 1, 5, 4], [0, 4, 7, 3], [1, 2, 6, 5], [2, 3, 7, 6], [4, 5, 6, 7]],
        }
    }

    /// Turns a cell inside out, and keeps its row's padding.
    pub fn mirror(self, row: &mut [u32]) {
        match self {
            Self::Hexahedron => [(1, 3), (5, 7)].into_iter().for_each(|(a, b)| row.swap(a, b)),
            Self::Quadrilateral => row.swap(1, 3),
            _ => row.swap(0, 1),
        }
    }

    /// A cell's area or volume, which is negative if it is inside out. An area in space has no sign.
    #[inline]
    pub fn measure(self, row: &[u32], points: Rows<'_, f64>) -> f64 {
        let origin = point(points, row[0]);
        let corner = |at: usize| difference(point(points, row[at]), origin);
        let area = |twice: Vector| 0.5 * if points.width() == 2 { twice[2] } else { dot(twice, twice).sqrt() };
        match self {
            Self::Point | Self::Line => 0.0,
            Self::Triangle => area(cross(corner(1), corner(2))),
            Self::Quadrilateral => area(cross(corner(2), difference(corner(3), corner(1)))),
            Self::Tetrahedron => dot(cross(corner(1), corner(2)), corner(3)) / 6.0,
            Self::Hexahedron => {
                // The divergence theorem, which is exact for faces that are not flat too.
                let corners: [Vector; 8] = array::from_fn(corner);
                let flux = |side: &[u8; 4]| {
                    let [a, b, c, d] = side.map(|at| corners[usize::from(at)]);
                    dot(array::from_fn(|k| a[k] + b[k] + c[k] + d[k]), cross(difference(c, a), difference(d, b)))
                };
                self.sides().iter().map(flux).sum::<f64>() / 24.0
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
    let (a, b, c, d) = (at(0), at(1), at(2), at(3));
    let (ring, is_reversed) = if N == 2 || (N == 4 && b == c) {
        ([a.min(b), a.max(b), a.max(b), a.max(b)], a > b)
    } else if N == 3 || c == d {
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        ([low, a ^ b ^ c ^ low ^ high, high, high], (a > b) ^ (a > c) ^ (b > c))
    } else {
        let [a, b, c, d] = if b.min(d) < a.min(c) { [b, c, d, a] } else { [a, b, c, d] };
        let [a, b, c, d] = if c < a { [c, d, a, b] } else { [a, b, c, d] };
        ([a, b.min(d), c, b.max(d)], b > d)
    };
    (array::from_fn(|corner| ring[corner]), is_reversed)
}

/// A face, listed the other way round.
#[inline(always)]
pub fn reversed<const N: usize>(face: [u32; N]) -> [u32; N] {
    let order = match N {
        2 => [1, 0, 0, 0],
        4 if face[N - 1] != face[N - 2] => [0, 3, 2, 1],
        _ => [0, 2, 1, 1],
    };
    array::from_fn(|corner| face[order[corner]])
}

/// The first node that a cell names twice.
#[inline]
pub fn repeated_node(corners: &[u32]) -> Option<u32> {
    (1..corners.len()).find(|&at| corners[..at].iter().any(|&node| node == corners[at])).map(|at| corners[at])
}

type Vector = [f64; 3];

#[inline(always)]
fn point(points: Rows<'_, f64>, node: u32) -> Vector {
    let row = points.row(node as usize);
    [row[0], row[1], row.get(2).copied().unwrap_or(0.0)]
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
