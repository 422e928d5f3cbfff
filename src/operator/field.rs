//! The dats of an operator, and their elements, as its callbacks see them.

use std::sync::Arc;

use crate::grid::{Point, Space};

/// What a dat that an operator reads or writes must be like.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its set.
    pub space: Arc<Space>,
    /// Its components.
    pub dim: usize,
}

/// The element that a callback is asked about.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// As the program numbers it.
    pub element: i64,
    /// The number of its coordinates.
    pub axes: usize,
    pub point: Point,
}

impl Site {
    pub(super) fn new(space: &Space, number: u64) -> Self {
        Self { element: space.element(number), axes: space.axes(), point: space.points.at(number) }
    }
}
