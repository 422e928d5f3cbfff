//! Where a piece is valid, as the program says it.

use rustc_hash::FxHashSet;

use crate::base::{Result, bail, ensure};
use crate::grid::{Point, Region, Space};

/// Points, which all ranks name alike, or the elements that this rank lists.
#[derive(Clone, Debug)]
pub enum Selection {
    /// In row-major order.
    Points(Region),
    /// Distinct, in the order given.
    Elements(Vec<i64>),
}

/// A way to make one selection of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the operation on sets")]
pub enum Combination {
    Union,
    Intersection,
    Difference,
}

impl Selection {
    /// The elements, without repeats.
    pub fn list(elements: impl Iterator<Item = i64>) -> Self {
        let mut elements: Vec<i64> = elements.collect();
        if !elements.is_sorted_by(|a, b| a < b) {
            let mut seen = FxHashSet::default();
            elements.retain(|&element| seen.insert(element));
        }
        Self::Elements(elements)
    }

    /// The number of coordinates of a point.
    pub fn axes(&self) -> usize {
        match self {
            Self::Points(region) => region.axes(),
            Self::Elements(_) => 1,
        }
    }

    /// The number of points or elements.
    pub fn size(&self) -> u64 {
        match self {
            Self::Points(region) => region.size(),
            Self::Elements(elements) => elements.len() as u64,
        }
    }

    /// Whether it has a point, or the element that is its first coordinate.
    pub fn contains(&self, point: &Point) -> bool {
        match self {
            Self::Points(region) => region.contains(point),
            Self::Elements(elements) => elements.contains(&point[0]),
        }
    }

    /// Combines two of a kind.
    pub fn combine(&self, other: &Self, how: Combination) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Points(a), Self::Points(b)) => {
                ensure!(a.axes() == b.axes(), "one region has {} axes, but the other has {}", a.axes(), b.axes());
                Self::Points(match how {
                    Combination::Union => a.union(b).checked()?,
                    Combination::Intersection => a.intersection(b),
                    Combination::Difference => a.difference(b),
                })
            }
            (Self::Elements(a), Self::Elements(b)) if how == Combination::Union => {
                Self::list(a.iter().chain(b).copied())
            }
            (Self::Elements(a), Self::Elements(b)) => {
                let (b, keeps_common) = (FxHashSet::from_iter(b), how == Combination::Intersection);
                Self::Elements(a.iter().copied().filter(|element| b.contains(element) == keeps_common).collect())
            }
            _ => bail!("one region is a list of elements, but the other is made of boxes; both must be of one kind"),
        })
    }

    /// Checks that points are all in `space`.
    pub(super) fn check_points(region: &Region, space: &Space) -> Result<()> {
        let (given, axes) = (region.axes(), space.axes());
        ensure!(given == axes, "the region has {given} axes, but set {:?} has {axes}", space.name);
        let outside = region.difference(&space.points).first();
        outside.map_or(Ok(()), |point| Err(space.lacks(&point).within("the region reaches too far")))
    }

    /// The elements that this rank answers for: each one's position in the selection, and its number in `space`.
    pub(super) fn share(&self, space: &Space) -> Result<Vec<(usize, u64)>> {
        match self {
            Self::Points(region) => {
                Self::check_points(region, space)?;
                let numbers = |point| Some((region.number_of(&point)? as usize, space.points.number_of(&point)?));
                let mut share: Vec<_> = region.intersection(&space.mine).points().filter_map(numbers).collect();
                share.sort();
                Ok(share)
            }
            Self::Elements(elements) => {
                let numbers = elements.iter().map(|&element| space.number_of_element(element, "the listed element"));
                numbers.enumerate().map(|(position, number)| Ok((position, number?))).collect()
            }
        }
    }
}
