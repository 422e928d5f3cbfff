//! Unions of boxes.

use super::{AXES, Cuboid, Point, Span};
use crate::base::{Result, ensure};

/// Keeps sizes and numbers far from overflow.
const MOST_POINTS: u64 = 1 << 56;

/// Some points. They are numbered in row-major order, whichever boxes make them up.
#[derive(Clone, Debug, Hash)]
pub struct Region {
    axes: usize,
    /// Disjoint.
    boxes: Vec<Cuboid>,
}

impl Region {
    /// No points.
    pub fn empty(axes: usize) -> Self {
        Self { axes, boxes: Vec::new() }
    }

    /// The box with a start, a stop and a step on each axis.
    pub fn of_ranges(ranges: &[[i64; 3]]) -> Result<Self> {
        let mut cuboid = Some(Cuboid([Span::ORIGIN; AXES]));
        for (axis, &[start, stop, step]) in ranges.iter().enumerate() {
            ensure!(
                step > 0,
                "the range from {start} to {stop} on axis {axis} has step {step}, but a step must be at least 1"
            );
            cuboid = cuboid.zip(Span::new(start, stop, step)).map(|(cuboid, span)| cuboid.with(axis, span));
        }
        Self { axes: ranges.len(), boxes: Vec::from_iter(cuboid) }.checked()
    }

    /// The region, unless it is absurdly large.
    pub fn checked(self) -> Result<Self> {
        ensure!(self.size() <= MOST_POINTS, "the region has more than {MOST_POINTS} points");
        Ok(self)
    }

    /// The number of coordinates of a point.
    pub fn axes(&self) -> usize {
        self.axes
    }

    /// The disjoint boxes that make it up.
    pub fn boxes(&self) -> &[Cuboid] {
        &self.boxes
    }

    /// The number of points.
    pub fn size(&self) -> u64 {
        self.boxes.iter().map(Cuboid::size).fold(0, u64::saturating_add)
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.boxes.is_empty()
    }

    /// The least box that has all points, if there are any.
    pub fn hull(&self) -> Option<Cuboid> {
        self.boxes.iter().copied().reduce(|a, b| a.hull(&b))
    }

    /// Whether a point is one of these.
    pub fn contains(&self, point: &Point) -> bool {
        self.boxes.iter().any(|cuboid| cuboid.index_of(point).is_some())
    }

    /// A point's number, if it is one of these.
    #[inline]
    pub fn number_of(&self, point: &Point) -> Option<u64> {
        match &self.boxes[..] {
            [only] => only.index_of(point),
            _ => self.contains(point).then(|| self.count_before(point)),
        }
    }

    fn count_before(&self, point: &Point) -> u64 {
        self.boxes.iter().map(|cuboid| cuboid.count_before(point)).sum()
    }

    /// The point with a number, which is less than the size.
    #[inline]
    pub fn at(&self, number: u64) -> Point {
        match &self.boxes[..] {
            [only] => only.at(number),
            _ => self.search(number),
        }
    }

    /// Finds, axis by axis, the greatest coordinate that has no more than `number` points before it.
    fn search(&self, number: u64) -> Point {
        let ends = |axis: usize| self.boxes.iter().flat_map(move |it| [it.0[axis].first(), it.0[axis].last()]);
        let mut point: Point = std::array::from_fn(|axis| ends(axis).min().unwrap_or(0));
        for axis in 0..self.axes {
            let (mut low, mut high) = (point[axis], ends(axis).max().unwrap_or(0));
            while low < high {
                point[axis] = high - (high - low) / 2;
                if self.count_before(&point) <= number { low = point[axis] } else { high = point[axis] - 1 }
            }
            point[axis] = low;
        }
        point
    }

    /// The point with the number 0.
    pub fn first(&self) -> Option<Point> {
        self.boxes.iter().map(|cuboid| cuboid.at(0)).min()
    }

    /// The points, box by box.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.boxes.iter().flat_map(|cuboid| cuboid.points())
    }

    /// The same points, moved.
    pub fn moved(&self, offset: &Point) -> Self {
        let moved = |cuboid: &Cuboid| Cuboid(std::array::from_fn(|axis| cuboid.0[axis].moved(offset[axis])));
        Self { axes: self.axes, boxes: self.boxes.iter().map(moved).collect() }
    }

    /// The points of either.
    pub fn union(&self, other: &Self) -> Self {
        self.clone().extended(other.difference(self).boxes)
    }

    /// The points of both.
    pub fn intersection(&self, other: &Self) -> Self {
        Self::empty(self.axes).extended(other.boxes.iter().flat_map(|cuboid| self.parts_in(cuboid)))
    }

    /// The points in a box.
    pub fn within(&self, window: &Cuboid) -> Self {
        Self { axes: self.axes, boxes: self.parts_in(window).collect() }
    }

    fn parts_in(&self, window: &Cuboid) -> impl Iterator<Item = Cuboid> {
        self.boxes.iter().filter_map(|cuboid| cuboid.intersection(window))
    }

    /// The points that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        let cut = |parts: Vec<Cuboid>, hole: &Cuboid| parts.iter().flat_map(|part| part.without(hole)).collect();
        Self::empty(self.axes).extended(other.boxes.iter().fold(self.boxes.clone(), cut))
    }

    /// Adds boxes of new points, and joins neighbours so that they stay few.
    fn extended(mut self, boxes: impl IntoIterator<Item = Cuboid>) -> Self {
        for mut new in boxes {
            while let Some((at, joined)) =
                self.boxes.iter().enumerate().find_map(|(at, old)| Some((at, old.joined(&new)?)))
            {
                self.boxes.swap_remove(at);
                new = joined;
            }
            self.boxes.push(new);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn regions_behave_as_sets_of_points(
            steps in prop::collection::vec((0..3, prop::array::uniform2((-9..6i64, -2..14i64, 1..6i64))), 1..6),
        ) {
            let (mut region, mut points) = (Region::empty(2), BTreeSet::new());
            for (operation, [i, j]) in steps {
                let along = |(start, stop, step): (i64, i64, i64)| (start..stop).step_by(step as usize);
                let listed: BTreeSet<Point> = along(i).flat_map(|i| along(j).map(move |j| [i, j, 0, 0])).collect();
                let other = Region::of_ranges(&[i.into(), j.into()]).unwrap();
                (region, points) = match operation {
                    0 if !points.is_empty() => (region.intersection(&other), &points & &listed),
                    1 if !points.is_empty() => (region.difference(&other), &points - &listed),
                    _ => (region.union(&other), &points | &listed),
                };
                prop_assert_eq!(region.size(), points.len() as u64);
                prop_assert_eq!(&region.points().collect::<BTreeSet<_>>(), &points);
                for (point, number) in points.iter().zip(0..) {
                    prop_assert_eq!((region.number_of(point), region.at(number)), (Some(number), *point));
                }
                prop_assert!(listed.difference(&points).all(|point| region.number_of(point).is_none()));
            }
        }
    }
}
