//! The benchmark's C-mesh round a NACA 0012 wing section. A rectangle of the complex plane, whose floor is the square
//! root of the wing's outline, is squared. A test holds it to the mesh that airfoil makes for itself.

mod spline;

use std::f64::consts::FRAC_PI_2;

use lop2::base::{Result, ensure};
use lop2::mesh::layout;

use crate::airfoil::{FAR_FIELD, WALL};
use crate::mesh::{Faces, Skeleton};
use crate::shape::Shape;
use crate::{Mesh, Progress, threads};
use spline::Spline;

/// The rectangle reaches this far to the left, to the right and up.
const REACH: f64 = 3.0;

/// A mesh of `along` cells on the wing and on each side of the wake, and `layers` layers of those.
pub fn naca(along: usize, layers: usize, progress: &Progress) -> Result<Mesh> {
    ensure!(along > 0 && layers > 0, "a grid of {along}x{layers} has no cells");
    let edges = 2.0 * (3.0 * along as f64 + 1.0) * (layers as f64 + 1.0);
    ensure!(edges <= f64::from(i32::MAX), "a grid of {along}x{layers} has too many edges for 32-bit indices");
    let grid = Grid { wake: along, columns: 3 * along, layers };
    let corners = |(i, j)| [grid.node(i, j), grid.node(i + 1, j), grid.node(i + 1, j + 1), grid.node(i, j + 1)];
    let x = grid.coordinates(progress);
    let cells = grid.cells().flat_map(corners).collect();
    let interior = grid.interior();
    let (boundary, bound) = grid.boundary();
    Ok(Skeleton { x, space: 2, cells, widest: Shape::Quadrilateral, interior, boundary, bound }.into())
}

struct Grid {
    wake: usize,
    columns: usize,
    layers: usize,
}

impl Grid {
    fn node(&self, i: usize, j: usize) -> u32 {
        (i + j * (self.columns + 1)) as u32
    }

    fn cell(&self, i: usize, j: usize) -> u32 {
        (i + j * self.columns) as u32
    }

    fn cells(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.layers).flat_map(|j| (0..self.columns).map(move |i| (i, j)))
    }

    fn coordinates(&self, progress: &Progress) -> Vec<f64> {
        let outline = unwrapped_outline();
        let across = |i| between(-REACH, REACH, i, self.columns);
        let is_on_wing = |i| i > self.wake && i < 2 * self.wake;
        let floor: Vec<f64> =
            (0..=self.columns).map(|i| if is_on_wing(i) { outline.at(across(i)) } else { 0.0 }).collect();
        let point = |node: usize| {
            let j = node / floor.len();
            let i = node % floor.len();
            if i == 0 {
                progress.advance(1);
            }
            let re = across(i);
            let im = between(floor[i], REACH, j, self.layers);
            [re.mul_add(re, -(im * im)), 2.0 * re * im].map(six_decimals)
        };
        progress.begin("placing nodes", self.layers + 1);
        let count = floor.len() * (self.layers + 1);
        threads::map(layout::blocks(0..count, threads::share(count)), |nodes| Vec::from_iter(nodes.flat_map(point)))
            .concat()
    }

    /// Cell by cell: the edge across the wake, the one above and the one to the right, of those that it has.
    fn interior(&self) -> Faces {
        let mut faces = Faces::default();
        for (i, j) in self.cells() {
            let mut add = |nodes: [(usize, usize); 2], cells: [(usize, usize); 2]| {
                faces.nodes.extend(nodes.map(|(i, j)| self.node(i, j)));
                faces.cells.extend(cells.map(|(i, j)| self.cell(i, j)));
            };
            if j == 0 && i < self.wake {
                add([(i, 0), (i + 1, 0)], [(self.columns - 1 - i, 0), (i, 0)]);
            }
            if j + 1 < self.layers {
                add([(i, j + 1), (i + 1, j + 1)], [(i, j), (i, j + 1)]);
            }
            if i + 1 < self.columns {
                add([(i + 1, j), (i + 1, j + 1)], [(i + 1, j), (i, j)]);
            }
        }
        faces
    }

    /// Along the wing, then round the far field: up the right side, back along the top and down the left.
    fn boundary(&self) -> (Faces, Vec<i32>) {
        let right = self.columns;
        let top = self.layers;
        let edges = (self.wake..2 * self.wake)
            .map(|i| ([(i + 1, 0), (i, 0)], (i, 0), WALL))
            .chain((0..top).map(|j| ([(right, j + 1), (right, j)], (right - 1, j), FAR_FIELD)))
            .chain((0..right).rev().map(|i| ([(i, top), (i + 1, top)], (i, top - 1), FAR_FIELD)))
            .chain((0..top).rev().map(|j| ([(0, j), (0, j + 1)], (0, j), FAR_FIELD)));
        let mut faces = Faces::default();
        let mut kinds = Vec::new();
        for (nodes, (i, j), kind) in edges {
            faces.nodes.extend(nodes.map(|(i, j)| self.node(i, j)));
            faces.cells.push(self.cell(i, j));
            kinds.push(kind);
        }
        (faces, kinds)
    }
}

/// Point `i` of `n + 1` that are evenly spaced.
fn between(first: f64, last: f64, i: usize, n: usize) -> f64 {
    if i == n { last } else { first + i as f64 * ((last - first) / n as f64) }
}

/// The benchmark's coordinates are those that its text file holds.
fn six_decimals(value: f64) -> f64 {
    const SCALE: f64 = 1e6;
    // Where the rounded product is a tie, its error decides, as it does in printing.
    let scaled = value * SCALE;
    let error = value.mul_add(SCALE, -(value * SCALE));
    let is_false_tie = scaled.fract().abs() == 0.5 && error != 0.0;
    (if is_false_tie { scaled + 0.5f64.copysign(error) } else { scaled.round_ties_even() }).copysign(value) / SCALE
}

fn unwrapped_outline() -> Spline {
    const STEPS: usize = 99;
    /// Just behind the nose.
    const FOCUS: f64 = 0.0077;
    let upper = (0..STEPS + 1).map(|k| {
        let s = between(0.0, FRAC_PI_2, k, STEPS).sin().powi(2);
        let taper = (((-0.105174696 * s + 0.291984971) * s - 0.357907906) * s - 0.127125232) * s;
        let thickness = if k == STEPS { 0.0 } else { 0.594689181 * (0.298222773 * s.sqrt() + taper) };
        complex_root(s - FOCUS, thickness)
    });
    Spline::through(upper.clone().skip(1).rev().map(|[x, y]| [-x, y]).chain(upper).collect())
}

/// For `im` that is not negative.
fn complex_root(re: f64, im: f64) -> [f64; 2] {
    let larger = (0.5 * (re.hypot(im) + re.abs())).sqrt();
    let smaller = 0.5 * (im / larger);
    if re > 0.0 { [larger, smaller] } else { [smaller, larger] }
}
