//! A set, seen as points.

use std::sync::Arc;

use super::{Cuboid, Cuts, Line, Point, Region, show};
use crate::base::{Error, Result, SetId};
use crate::forest::Blocks;

/// Where a set's elements lie. One that is not a block's has a single axis, on which each lies at its own number.
///
/// A *number* is an element's place in the declared order, from 0. An *element* is the same as the program counts it.
#[derive(Debug)]
pub struct Space {
    pub set: SetId,
    pub name: String,
    /// A point for each element, in declared order.
    pub points: Region,
    /// The box that folds bring points into: that of a block's data.
    pub core: Option<Cuboid>,
    /// The points that this rank owns of a block, or has declared of another set.
    pub mine: Region,
    /// Who owns a block's points; `None` for other sets.
    pub cuts: Option<Arc<Cuts>>,
    /// Who has declared which numbers.
    pub declared: Blocks,
    /// The first element.
    pub base: i64,
}

impl Space {
    /// The space of a set that is not a block's.
    pub fn of_plain_set(set: SetId, name: &str, declared: Blocks, base: i64) -> Self {
        let line = |start: u64, end: u64| {
            Region::of_ranges(&[[start as i64 + base, end as i64 + base, 1]]).expect("no set is that large")
        };
        let points = line(0, declared.total());
        let mine = line(declared.mine().start, declared.mine().end);
        Self { set, name: name.to_owned(), core: points.hull(), points, mine, cuts: None, declared, base }
    }

    /// The number of coordinates of a point.
    pub fn axes(&self) -> usize {
        self.points.axes()
    }

    /// The points that this rank has declared, in order.
    pub fn declared_points(&self) -> impl Iterator<Item = Point> {
        self.points.lines(self.declared.mine()).flat_map(Line::points)
    }

    /// The numbers of some of its points, in order.
    pub fn numbers_of<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = u64> {
        region.lines(0..region.size()).flat_map(|line| self.points.numbers_along(line))
    }

    /// The number of a point, which must be one of these.
    #[inline]
    pub fn number_of(&self, point: &Point) -> Result<u64> {
        self.points.number_of(point).ok_or_else(|| self.lacks(point))
    }

    /// The error for a point that is not one of these.
    #[cold]
    pub fn lacks(&self, point: &Point) -> Error {
        match self.cuts {
            Some(_) => Error::new(format!("set {:?} has no point {}", self.name, show(point, self.axes()))),
            None => self.out_of_range("element", point[0]),
        }
    }

    /// The element with a number.
    pub fn element(&self, number: u64) -> i64 {
        number as i64 + self.base
    }

    /// The number of an element, which the program has given as a `role`.
    #[inline]
    pub fn number_of_element(&self, element: i64, role: &str) -> Result<u64> {
        let number = element.wrapping_sub(self.base) as u64;
        if number < self.declared.total() { Ok(number) } else { Err(self.out_of_range(role, element)) }
    }

    #[cold]
    fn out_of_range(&self, role: &str, element: i64) -> Error {
        let Self { name, base, .. } = self;
        let total = self.declared.total();
        Error::new(format!("{role} {element} is out of range: set {name:?} has {total} elements, numbered from {base}"))
    }

    /// An element as an error names it.
    pub fn describe(&self, number: u64) -> String {
        match self.cuts {
            Some(_) => format!("point {}", show(&self.points.at(number), self.axes())),
            None => format!("element {}", self.element(number)),
        }
    }
}
