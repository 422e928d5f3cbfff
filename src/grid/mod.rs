//! Block-structured grids: regions of points, and how a block's points become the elements of ordinary sets.

mod block;
mod cuboid;
mod cuts;
mod overlay;
mod region;
mod space;
mod span;
mod tree;

use crate::base::{Result, ensure};
pub(crate) use block::{Block, Stencil};
pub(crate) use cuboid::{Cuboid, Line};
pub(crate) use cuts::Cuts;
pub(crate) use overlay::Overlay;
pub use region::Region;
pub(crate) use region::check_size;
pub(crate) use space::Space;
pub(crate) use span::{Fold, Span};

/// The most axes that a region has.
pub(crate) const AXES: usize = 4;

/// Coordinates, with 0 on the axes that a region lacks.
pub type Point = [i64; AXES];

/// The point with these coordinates, of which there must be `axes`.
pub fn point(coordinates: &[i32], axes: usize) -> Result<Point> {
    let given = coordinates.len();
    ensure!(given == axes, "a point has {given} coordinates, but needs {axes}");
    Ok(std::array::from_fn(|axis| coordinates.get(axis).map_or(0, |&coordinate| coordinate.into())))
}

/// A point, moved by an offset.
#[inline]
pub fn moved(point: &Point, offset: &Point) -> Point {
    std::array::from_fn(|axis| point[axis].saturating_add(offset[axis]))
}

/// A point as an error shows it.
pub(crate) fn show(point: &Point, axes: usize) -> String {
    format!("({})", point[..axes].iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
}
