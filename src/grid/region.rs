//! Unions of boxes.

use std::ops::Range;
use std::sync::Arc;

use super::tree::{Merge, Tree};
use super::{Cuboid, Line, Point, Span};
use crate::base::{Result, ensure};

/// Keeps sizes and numbers far from overflow.
const MOST_POINTS: u64 = 1 << 56;

/// Some points. They are numbered in row-major order, whichever boxes make them up. A copy costs nothing.
#[derive(Clone, Debug, Hash)]
pub struct Region {
    axes: usize,
    /// `None` if there are no points.
    tree: Option<Arc<Tree>>,
    /// The box that it is, as most regions are one, and a box needs no search.
    whole: Option<Cuboid>,
}

impl Region {
    fn new(axes: usize, tree: Option<Arc<Tree>>) -> Self {
        Self { axes, whole: tree.as_deref().and_then(Tree::as_box), tree }
    }

    /// No points.
    pub fn empty(axes: usize) -> Self {
        Self::new(axes, None)
    }

    /// The box with a start, a stop and a step on each axis.
    pub fn of_ranges(ranges: &[[i64; 3]]) -> Result<Self> {
        for (axis, &[start, stop, step]) in ranges.iter().enumerate() {
            ensure!(
                step > 0,
                "the range from {start} to {stop} on axis {axis} has step {step}, but a step must be at least 1"
            );
        }
        let spans: Option<Vec<Span>> = ranges.iter().map(|&[start, stop, step]| Span::new(start, stop, step)).collect();
        let region = Self::new(ranges.len(), spans.as_deref().map(Tree::of_spans));
        check_size(region.size())?;
        Ok(region)
    }

    pub(super) fn tree(&self) -> Option<&Tree> {
        self.tree.as_deref()
    }

    /// The number of coordinates of a point.
    pub fn axes(&self) -> usize {
        self.axes
    }

    /// Whether it is known to be one box, in which numbers are affine in the coordinates.
    pub(crate) fn is_box(&self) -> bool {
        self.whole.is_some()
    }

    /// The number of points.
    pub fn size(&self) -> u64 {
        self.tree().map_or(0, Tree::size)
    }

    /// The least box that has all points, if there are any.
    pub(crate) fn hull(&self) -> Option<Cuboid> {
        self.whole.or_else(|| self.tree()?.boxes().into_iter().map(|(cuboid, _)| cuboid).reduce(|a, b| a.hull(&b)))
    }

    /// Whether a point is one of these.
    pub fn contains(&self, point: &Point) -> bool {
        self.number_of(point).is_some()
    }

    /// A point's number, if it is one of these.
    #[inline]
    pub(crate) fn number_of(&self, point: &Point) -> Option<u64> {
        match &self.whole {
            Some(cuboid) => cuboid.index_of(point),
            None => self.tree()?.find(point).map(|(number, _)| number),
        }
    }

    /// The numbers of a line's points, which must all be among these. The line is along the last axis.
    pub(crate) fn numbers_along(&self, line: Line) -> impl Iterator<Item = u64> {
        let number = move |index: u64| self.number_of(&line.at(index)).expect("the line is within the region");
        let first = number(0);
        let distance = number(line.count - 1) - first;
        // Numbers rise along the line: evenly in a box, and by one if their range allows no more.
        let step = (self.is_box() || distance == line.count - 1).then(|| distance / (line.count - 1).max(1));
        (0..line.count).map(move |index| step.map_or_else(|| number(index), |step| first + index * step))
    }

    /// The point with a number, which is less than the size.
    #[inline]
    pub fn at(&self, number: u64) -> Point {
        match &self.whole {
            Some(cuboid) => cuboid.at(number),
            None => self.tree().expect("the region has that point").line_from(number).start,
        }
    }

    /// The point with the number 0.
    pub fn first(&self) -> Option<Point> {
        self.tree().map(|_| self.at(0))
    }

    /// The points with these numbers, in lines along the last axis.
    pub fn lines(&self, numbers: Range<u64>) -> impl Iterator<Item = Line> {
        self.tree().into_iter().flat_map(move |tree| tree.lines(numbers.clone()))
    }

    /// The points, in order.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.lines(0..self.size()).flat_map(Line::points)
    }

    /// The same points, moved.
    pub fn moved(&self, offset: &Point) -> Self {
        Self::new(self.axes, self.tree().map(|tree| tree.copy(offset, 0)))
    }

    /// The points of either.
    pub fn union(&self, other: &Self) -> Self {
        self.merged(other, [true, true], true)
    }

    /// The points of both.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.merged(other, [false, false], true)
    }

    /// The points that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.merged(other, [true, false], false)
    }

    /// The points in a box.
    pub fn within(&self, window: &Cuboid) -> Self {
        self.intersection(&Self::new(self.axes, Some(Tree::of_spans(&window.0[..self.axes]))))
    }

    /// `keeps` says for each region whether the result has the points that it alone has.
    fn merged(&self, other: &Self, keeps: [bool; 2], keeps_common: bool) -> Self {
        match (self.tree(), other.tree()) {
            (Some(ours), Some(theirs)) => {
                let common = |label, _| keeps_common.then_some(label);
                Self::new(self.axes, Merge { keeps, common }.of([ours, theirs]))
            }
            (Some(_), None) if keeps[0] => self.clone(),
            (None, Some(_)) if keeps[1] => other.clone(),
            _ => Self::empty(self.axes),
        }
    }
}

/// Refuses a region that is absurdly large.
pub(crate) fn check_size(points: u64) -> Result<()> {
    ensure!(points <= MOST_POINTS, "the region has more than {MOST_POINTS} points");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::grid::Overlay;
    use crate::testing::seeded;

    type Ranges = [(i64, i64, i64); 3];

    fn ranges() -> impl Strategy<Value = Ranges> {
        prop::array::uniform3((-7..3i64, -2..9i64, prop_oneof![Just(1), 1..6i64]))
    }

    fn both_ways(ranges: Ranges) -> (Region, BTreeSet<Point>) {
        let along = |axis: usize| (ranges[axis].0..ranges[axis].1).step_by(ranges[axis].2 as usize);
        let points = along(0).flat_map(|k| along(1).flat_map(move |j| along(2).map(move |i| [k, j, i, 0])));
        (Region::of_ranges(&ranges.map(Into::into)).unwrap(), points.collect())
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn regions_behave_as_sets_of_points(steps in prop::collection::vec((0..5, ranges()), 1..8)) {
            let mut region = Region::empty(3);
            let mut points = BTreeSet::new();
            for (operation, ranges) in steps {
                let (other, listed) = both_ways(ranges);
                (region, points) = match operation {
                    0 if !points.is_empty() => (region.intersection(&other), &points & &listed),
                    1 if !points.is_empty() => (region.difference(&other), &points - &listed),
                    2 => (other.difference(&region), &listed - &points),
                    _ => (region.union(&other), &points | &listed),
                };
                prop_assert_eq!(region.size(), points.len() as u64);
                prop_assert!(region.points().eq(points.iter().copied()));
                for (point, number) in points.iter().zip(0..) {
                    prop_assert_eq!((region.number_of(point), region.at(number)), (Some(number), *point));
                }
                prop_assert!(listed.difference(&points).all(|point| region.number_of(point).is_none()));
                let common = region.intersection(&other);
                let along_lines = common.lines(0..common.size()).flat_map(|line| region.numbers_along(line));
                prop_assert!(along_lines.eq(common.points().filter_map(|point| region.number_of(&point))));
            }
        }

        #[test]
        fn an_overlay_knows_which_regions_have_each_point(boxes in prop::collection::vec(ranges(), 1..7)) {
            let (regions, listed): (Vec<_>, Vec<_>) = boxes.into_iter().map(both_ways).unzip();
            let overlay = Overlay::new(regions.into_iter().enumerate());
            let mut left: BTreeSet<Point> = listed.iter().flatten().copied().collect();
            for (cuboid, keys) in overlay.boxes() {
                for point in cuboid.points() {
                    let expected: Vec<usize> = (0..listed.len()).filter(|&key| listed[key].contains(&point)).collect();
                    prop_assert!(left.remove(&point) && keys == expected && overlay.keys_at(&point) == expected);
                }
            }
            prop_assert!(left.is_empty());
        }
    }

    #[test]
    fn a_ring_and_its_inside_are_one_box_again() {
        for step in [1, 4] {
            let [inside, full] = [0, step].map(|depth| Region::of_ranges(&[[-depth, 40 + depth, step]; 3]).unwrap());
            let ring = full.difference(&inside);
            // The two faces of an axis make one box, with a wide step.
            assert_eq!(ring.tree().unwrap().boxes().len(), 3);
            assert!(!ring.is_box() && ring.union(&inside).is_box());
        }
    }
}
