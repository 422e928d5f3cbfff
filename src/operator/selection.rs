//! Where a piece is valid, as the program says it.

use rustc_hash::FxHashSet;

use crate::base::{Result, bail, ensure};
use crate::grid::{Region, Space};

/// Points, which all ranks name alike, or the elements that this rank lists.
#[derive(Clone, Debug)]
pub enum Selection {
    /// In row-major order.
    Points(Region),
    /// Distinct, in the order given.
    Elements(Vec<i64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    pub(super) fn emptied(&self) -> Self {
        match self {
            Self::Points(region) => Self::Points(Region::empty(region.axes())),
            Self::Elements(_) => Self::Elements(Vec::new()),
        }
    }

    /// Checks that two are of a kind.
    pub(super) fn check_combines_with(&self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::Points(a), Self::Points(b)) => {
                ensure!(a.axes() == b.axes(), "one region has {} axes, but the other has {}", a.axes(), b.axes());
            }
            (Self::Elements(_), Self::Elements(_)) => {}
            _ => bail!("one region is a list of elements, but the other is made of boxes; both must be of one kind"),
        }
        Ok(())
    }

    pub(super) fn combine(&self, other: &Self, how: Combination) -> Self {
        match (self, other, how) {
            (Self::Points(a), Self::Points(b), Combination::Union) => Self::Points(a.union(b)),
            (Self::Points(a), Self::Points(b), Combination::Intersection) => Self::Points(a.intersection(b)),
            (Self::Points(a), Self::Points(b), Combination::Difference) => Self::Points(a.difference(b)),
            (Self::Elements(a), Self::Elements(b), Combination::Union) => Self::list(a.iter().chain(b).copied()),
            (Self::Elements(a), Self::Elements(b), _) => {
                let b = FxHashSet::from_iter(b);
                let keeps_common = how == Combination::Intersection;
                Self::Elements(a.iter().copied().filter(|element| b.contains(element) == keeps_common).collect())
            }
            _ => unreachable!("their kinds have been checked"),
        }
    }

    /// Checks that points are all in `space`.
    pub(super) fn check_points(region: &Region, space: &Space) -> Result<()> {
        let given = region.axes();
        let axes = space.axes();
        ensure!(given == axes, "the region has {given} axes, but set {:?} has {axes}", space.name);
        let outside = region.difference(&space.points).first();
        outside.map_or(Ok(()), |point| Err(space.lacks(&point).within("the region reaches too far")))
    }

    /// The elements that this rank answers for: each one's position in the selection, and its number in `space`.
    pub(super) fn share(&self, space: &Space) -> Result<Vec<(usize, u64)>> {
        match self {
            Self::Points(region) => {
                Self::check_points(region, space)?;
                let mine = region.intersection(&space.mine);
                let positions = mine.lines(0..mine.size()).flat_map(|line| region.numbers_along(line));
                Ok(positions.map(|position| position as usize).zip(space.numbers_of(&mine)).collect())
            }
            Self::Elements(elements) => {
                let numbers = elements.iter().map(|&element| space.number_of_element(element, "the listed element"));
                numbers.enumerate().map(|(position, number)| Ok((position, number?))).collect()
            }
        }
    }
}
