//! Boxes and lines of points.

use super::{AXES, Point, Span};

/// A span on each axis. Its points are in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cuboid(pub [Span; AXES]);

impl Cuboid {
    pub const ORIGIN: Self = Self([Span::ORIGIN; AXES]);
    /// More than any region covers. It has no size.
    pub const EVERYWHERE: Self = Self([Span::EVERYWHERE; AXES]);

    /// The same, with another span on one axis.
    pub fn with(mut self, axis: usize, span: Span) -> Self {
        self.0[axis] = span;
        self
    }

    /// The position of a point, if it is one of these.
    #[inline]
    pub fn index_of(&self, point: &Point) -> Option<u64> {
        let mut index = 0;
        for (span, &coordinate) in self.0.iter().zip(point) {
            index = index * span.count() + span.index_of(coordinate)?;
        }
        Some(index as u64)
    }

    #[inline]
    pub fn at(&self, mut index: u64) -> Point {
        let mut point = self.0.map(Span::first);
        for (span, coordinate) in self.0.iter().zip(&mut point).rev().filter(|(span, _)| span.count() > 1) {
            *coordinate = span.at((index % span.count() as u64) as i64);
            index /= span.count() as u64;
        }
        point
    }

    pub fn points(self) -> impl Iterator<Item = Point> {
        let size = self.0.iter().map(|span| span.count() as u64).product();
        (0..size).map(move |index| self.at(index))
    }

    /// The least box that has the points of both.
    pub fn hull(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis].hull(other.0[axis])))
    }
}

/// At least one point, evenly spaced along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub start: Point,
    pub axis: usize,
    /// The distance from one to the next.
    pub step: i64,
    pub count: u64,
}

impl Line {
    #[inline]
    pub fn at(&self, index: u64) -> Point {
        let mut point = self.start;
        point[self.axis] += index as i64 * self.step;
        point
    }

    pub fn points(self) -> impl Iterator<Item = Point> {
        (0..self.count).map(move |index| self.at(index))
    }
}
