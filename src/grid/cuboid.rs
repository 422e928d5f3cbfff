//! Boxes of points.

use super::{AXES, Point, Span};

/// A span on each axis. Its points are in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cuboid(pub [Span; AXES]);

impl Cuboid {
    /// More than any region covers. It has no size.
    pub const EVERYWHERE: Self = Self([Span::EVERYWHERE; AXES]);

    /// The number of points. It saturates.
    pub fn size(&self) -> u64 {
        self.0.iter().fold(1, |size, span| size.saturating_mul(span.count() as u64))
    }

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

    /// The point at a position.
    #[inline]
    pub fn at(&self, mut index: u64) -> Point {
        let mut point = self.0.map(Span::first);
        for (span, coordinate) in self.0.iter().zip(&mut point).rev().filter(|(span, _)| span.count() > 1) {
            *coordinate = span.at((index % span.count() as u64) as i64);
            index /= span.count() as u64;
        }
        point
    }

    /// The points.
    pub fn points(self) -> impl Iterator<Item = Point> {
        (0..self.size()).map(move |index| self.at(index))
    }

    /// How many of the points come before this one, which may be anywhere.
    pub fn count_before(&self, point: &Point) -> u64 {
        let (mut count, mut is_within) = (0, true);
        for (span, &coordinate) in self.0.iter().zip(point) {
            count = count * span.count() + if is_within { span.count_below(coordinate) } else { 0 };
            is_within &= span.index_of(coordinate).is_some();
        }
        count as u64
    }

    /// The points that both have.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        (0..AXES).try_fold(*self, |both, axis| Some(both.with(axis, self.0[axis].intersection(other.0[axis])?)))
    }

    /// Disjoint boxes of the points that `other` lacks. The first axes are cut first, which keeps lines whole.
    pub fn without(&self, other: &Self) -> Vec<Self> {
        let Some(both) = self.intersection(other) else { return vec![*self] };
        let (mut parts, mut rest) = (Vec::new(), *self);
        for axis in 0..AXES {
            parts.extend(self.0[axis].without(both.0[axis]).into_iter().map(|span| rest.with(axis, span)));
            rest = rest.with(axis, both.0[axis]);
        }
        parts
    }

    /// The least box that has the points of both.
    pub fn hull(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis].hull(other.0[axis])))
    }

    /// The box that two disjoint ones make up, if they do.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        let differences = self.0.iter().zip(&other.0).filter(|(a, b)| a != b).count();
        (differences == 1).then(|| self.hull(other)).filter(|hull| hull.size() == self.size() + other.size())
    }
}
