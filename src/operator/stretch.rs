//! Proves that the rows along a line go on as they began, so that a nest can take them without placing each.

use std::rc::Rc;

use super::locator::Locator;
use super::nest::Line;
use super::part::{Group, Nest, Walk};
use super::prune::Fates;
use super::resolve::Resolved;
use super::rows::{Source, Terms};
use crate::base::Local;

/// What decides how a row is placed.
pub struct Surroundings<'a> {
    pub rows: &'a Resolved<'a>,
    pub owners: &'a [Rc<Locator>],
    pub is_y: &'a [bool],
    pub fates: &'a Fates,
    /// For each row of y, whether it is left to the bundles.
    pub is_scattered: &'a [bool],
}

/// Evenly spaced rows of a dat: the one just placed, and `ahead` more.
#[derive(Clone, Copy)]
struct Track {
    row: Local,
    step: i64,
    ahead: usize,
}

impl Track {
    /// The part of a line that stays in one run of `owners`, if it moves as `walk` does. The numbers are its ends'.
    fn new(owners: &Locator, [here, last]: [u64; 2], line: &Line, walk: &Walk) -> Option<Self> {
        let step = i64::from(walk.steps[0]);
        (last as i64 - here as i64 == step * line.ahead as i64).then_some(())?;
        let (row, ahead) = owners.find_with_steps(here, step)?;
        Some(Self { row, step, ahead: ahead.min(line.ahead) })
    }

    /// How many of the rows ahead, up to `most`, pass a test before one fails.
    fn passing(self, most: usize, test: impl Fn(Local) -> bool) -> usize {
        let rows = (1..=most.min(self.ahead) as i64).map(|turn| i64::from(self.row.0) + turn * self.step);
        rows.take_while(|&row| test(Local(row as u32))).count()
    }
}

impl Surroundings<'_> {
    /// How many more of a line's points surely continue `nest`, which has just taken the one that the line starts at.
    ///
    /// Without folds, the numbers that a cell's rows read are evenly spaced between those at the line's two ends. Then so
    /// are their rows, while each stays in a run; and they are read in place, unless the operator overwrites them.
    pub fn stretch(&self, cell: &[usize], line: &Line, groups: &[Group], nest: &Nest) -> Option<usize> {
        let last_axis = self.rows.operator.y().space.axes() - 1;
        let is_dense = line.last[last_axis] - line.here[last_axis] == line.ahead as i64;
        (self.rows.is_affine(cell, is_dense) && groups.iter().all(|group| group.table.is_dat())).then_some(())?;
        let [here, last] = [&line.here, &line.last].map(|point| {
            let number = self.rows.operator.y().space.points.number_of(point)?;
            let mut terms = Terms::default();
            self.rows.row_in(cell, (number, point), &mut terms).ok().map(|()| (number, terms))
        });
        let here = here?;
        let last = last?;

        let y = Track::new(self.rows.owned, [here.0, last.0], line, &nest.walks[0])?;
        let mut length = y.passing(line.ahead, |row| self.fates.is_written(row) && !self.is_scattered[row.index()]);
        let ends = here.1.sums().flat_map(|sum| sum.terms).zip(last.1.sums().flat_map(|sum| sum.terms));
        for ((first, last), walk) in ends.zip(&nest.walks[1..]) {
            let Source::Input(input) = first.source else { return None };
            let x = Track::new(&self.owners[usize::from(input)], [first.column, last.column], line, walk)?;
            // A row that was let read itself is followed by others that are.
            let may_be_overwritten = self.is_y[usize::from(input)] && (x.row, x.step) != (y.row, y.step);
            length = match may_be_overwritten {
                true => x.passing(length, |row| !self.fates.is_written(row)),
                false => length.min(x.ahead),
            };
        }
        Some(length)
    }
}
