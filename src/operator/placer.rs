//! Turns rows in declared numbers into parts in this rank's tables.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::definition::Operator;
use super::imports::Wanted;
use super::locator::Locator;
use super::nest;
use super::part::{Group, Part, Placed, TableId};
use super::prune::Fates;
use super::resolve::Resolved;
use super::rows::{Matrix, RowMap, Source, Sum, Terms};
use super::sparse::Bundler;
use super::stretch::Surroundings;
use crate::base::{Local, Result, limits};
use crate::grid::Point;

/// What a row is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The terms of one sum may read different tables. That saves copies, but makes more shapes.
    InNest,
    InBundle,
    /// It is written among y's copies, which then stand in for y, so it cannot read y in place.
    SharedSum,
}

/// Finds where each term of a row is to be read.
pub struct Placer<'a> {
    operator: &'a Operator,
    owners: &'a [Rc<Locator>],
    is_y: &'a [bool],
    fates: &'a Fates,
    /// What must be copied of each input.
    pub of_inputs: Vec<Wanted>,
    /// What is needed of each function.
    pub of_functions: Vec<Wanted>,
    /// The shared sums that are read, and their rows among y's copies.
    pub shared: BTreeMap<u64, Local>,
    /// For each term of a row, where the last row's was found.
    hints: Vec<usize>,
    /// For each term of a sum, its row in the dat, if it can be read there.
    in_place: Vec<Option<Local>>,
    pub matrices: Vec<f64>,
    /// Where each matrix is among those, by its address.
    starts: FxHashMap<*const f64, u32>,
}

impl<'a> Placer<'a> {
    pub fn new(operator: &'a Operator, owners: &'a [Rc<Locator>], is_y: &'a [bool], fates: &'a Fates) -> Self {
        let wanted = |count: usize| (0..count).map(|_| Wanted::default()).collect();
        Self {
            operator,
            owners,
            is_y,
            fates,
            of_inputs: wanted(owners.len()),
            of_functions: wanted(operator.values.len()),
            shared: BTreeMap::new(),
            hints: Vec::new(),
            in_place: Vec::new(),
            matrices: Vec::new(),
            starts: FxHashMap::default(),
        }
    }

    fn start_of(&mut self, matrix: &Matrix) -> Result<u32> {
        limits::at_most(limits::ELEMENTS, self.matrices.len(), "the number of values in its matrices")?;
        Ok(*self.starts.entry(matrix.as_ptr()).or_insert_with(|| {
            self.matrices.extend_from_slice(matrix);
            (self.matrices.len() - matrix.len()) as u32
        }))
    }

    fn place(&mut self, (row, number): (Local, u64), terms: &Terms, kind: Kind, placed: &mut Placed) -> Result<()> {
        placed.row = row;
        placed.waits = false;
        placed.groups.clear();
        placed.terms.clear();
        self.hints.resize(self.hints.len().max(terms.len()), 0);
        for sum in terms.sums() {
            self.operator.check_components(number, &sum)?;
            let mix = sum.mix.map_or(Ok(Group::UNMIXED), |matrix| self.start_of(matrix))?;
            match sum.source {
                Source::Input(input) => self.place_input(input.into(), &sum, mix, kind, placed),
                Source::Values(function) => {
                    let wanted = &mut self.of_functions[usize::from(function)];
                    placed.groups.push(Group { table: TableId::VALUES, terms: sum.terms.len() as u32, mix });
                    placed.terms.extend(sum.terms.iter().map(|term| (wanted.row(term.column).0, term.weight)));
                }
                Source::Shared => {
                    placed.waits = true;
                    placed.groups.push(Group { table: TableId::copies(0), terms: sum.terms.len() as u32, mix });
                    for term in sum.terms {
                        placed.terms.push((*self.shared.entry(term.column).or_default(), term.weight));
                    }
                }
            }
        }
        Ok(())
    }

    fn place_input(&mut self, input: usize, sum: &Sum<'_>, mix: u32, kind: Kind, placed: &mut Placed) {
        // A row may read its own element, as each component is read before it is written; but a matrix reads the others.
        let is_overwritten = |row: Local| {
            self.is_y[input]
                && (kind == Kind::SharedSum || self.fates.is_written(row) && (row != placed.row || sum.mix.is_some()))
        };
        let found = sum.terms.iter().zip(&mut self.hints[placed.terms.len()..]);
        let found = found.map(|(term, hint)| self.owners[input].find(term.column, hint));
        self.in_place.clear();
        self.in_place.extend(found.map(|row| row.filter(|&row| !is_overwritten(row))));
        if (kind != Kind::InNest || sum.mix.is_some()) && self.in_place.contains(&None) {
            self.in_place.fill(None);
        }
        let first_group = placed.groups.len();
        for (term, in_place) in sum.terms.iter().zip(&self.in_place) {
            let (table, (row, is_sent)) = match *in_place {
                Some(row) => (TableId::dat(input), (row, false)),
                None => (TableId::copies(input), self.of_inputs[input].row(term.column)),
            };
            placed.waits |= is_sent;
            placed.terms.push((row, term.weight));
            match placed.groups[first_group..].last_mut() {
                Some(group) if group.table == table => group.terms += 1,
                _ => placed.groups.push(Group { table, terms: 1, mix }),
            }
        }
    }

    /// The parts that compute the shared sums.
    pub fn shared_parts(&mut self, sums: &RowMap) -> Result<Vec<Part>> {
        let mut placed = Placed::default();
        let mut bundler = Bundler::default();
        for (key, sum) in sums {
            // The element would only be named in an error, which the rows that the sum was made of have been checked for.
            self.place((self.shared[key], 0), sum, Kind::SharedSum, &mut placed)?;
            placed.waits = true;
            bundler.push(&placed);
        }
        Ok(bundler.finish())
    }

    /// The parts that write y.
    pub fn parts(&mut self, rows: &Resolved<'_>) -> Result<Vec<Part>> {
        let mut terms = Terms::default();
        let mut placed = Placed::default();
        let mut bundler = Bundler::default();
        let mut is_scattered = vec![false; rows.owned.rows()];
        for target in rows.scattered().filter(|&(row, _)| self.fates.is_written(row)) {
            is_scattered[target.0.index()] = true;
            rows.row(target, &mut terms)?;
            self.place(target, &terms, Kind::InBundle, &mut placed)?;
            bundler.push(&placed);
        }
        let mut parts = bundler.finish();
        let mut hint = 0;
        let Self { owners, is_y, fates, .. } = *self;
        let surroundings = Surroundings { rows, owners, is_y, fates, is_scattered: &is_scattered };
        for (cuboid, cell) in rows.cells.boxes() {
            let place = |point: &Point, placed: &mut Placed| {
                let (row, number) = rows.place_of(point, &mut hint);
                if is_scattered[row.index()] || !self.fates.is_written(row) {
                    return Ok(false);
                }
                rows.row_in(cell, (number, point), &mut terms)?;
                self.place((row, number), &terms, Kind::InNest, placed).map(|()| true)
            };
            parts.extend(nest::find(&cuboid, place, |line, groups, nest| {
                surroundings.stretch(cell, line, groups, nest)
            })?);
        }
        Ok(parts)
    }
}
