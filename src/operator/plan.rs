//! What one rank does to apply an operator.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::definition::Operator;
use super::imports::{Delivery, Import, Wanted};
use super::locator::Locator;
use super::nest;
use super::part::{Body, Group, Part, Placed, TableId};
use super::prune::Fates;
use super::resolve::Resolved;
use super::rows::{Matrix, Source, Sum, Terms};
use super::sparse::Bundler;
use super::stretch::Surroundings;
use crate::base::{Local, Rank, Result, limits};
use crate::comm::Comm;
use crate::forest::Links;
use crate::grid::Point;
use crate::mesh::layout;

/// What one application costs one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// The elements that it writes.
    pub rows: usize,
    /// Those of them that are in nests.
    pub matrix_free_rows: usize,
    /// The ghosts that it skips.
    pub pruned_rows: usize,
    /// The terms of the rows that it writes.
    pub terms: usize,
    /// The size of the parts and the matrices.
    pub stored_bytes: usize,
    /// The neighbours that it sends to.
    pub messages: usize,
    /// The values that it sends them.
    pub values_sent: usize,
}

/// Parts that write disjoint rows of y, of which none is read by any other row: those are read from copies.
pub struct Plan {
    /// Those that need no message, and those that do, each in storage order.
    pub phases: [Vec<Part>; 2],
    /// The values of the groups' matrices.
    pub matrices: Vec<f64>,
    /// One for each input.
    pub imports: Vec<Import>,
    /// One for each function.
    pub deliveries: Vec<Delivery>,
    /// By [`TableId`], the rows that each table must have, and their components.
    pub tables: Vec<(usize, usize)>,
    /// Whether any rank writes a row that is in another's halo.
    pub changes_halo: bool,
    /// The numbers of this rank's ghosts that are pruned; `None` if no rank has any.
    pub pruned: Option<Vec<u64>>,
    /// What it costs.
    pub costs: Costs,
}

/// Finds where each term of a row is to be read.
struct Placer<'a> {
    operator: &'a Operator,
    owners: &'a [Rc<Locator>],
    is_y: &'a [bool],
    fates: &'a Fates,
    /// For each input, and for each function.
    wanted: [Vec<Wanted>; 2],
    /// For each term of a row, where the last row's was found.
    hints: Vec<usize>,
    /// For each term of a sum, its row in the dat, if it can be read there.
    in_place: Vec<Option<Local>>,
    matrices: Vec<f64>,
    /// Where each matrix is among those, by its address.
    starts: FxHashMap<*const f64, u32>,
}

impl Placer<'_> {
    fn start_of(&mut self, matrix: &Matrix) -> Result<u32> {
        limits::at_most(limits::ELEMENTS, self.matrices.len(), "the number of values in its matrices")?;
        Ok(*self.starts.entry(matrix.as_ptr()).or_insert_with(|| {
            self.matrices.extend_from_slice(matrix);
            (self.matrices.len() - matrix.len()) as u32
        }))
    }

    /// `may_split` says whether the terms of one sum may read different tables. That saves copies, but makes more shapes.
    fn place(
        &mut self,
        (row, number): (Local, u64),
        terms: &Terms,
        may_split: bool,
        placed: &mut Placed,
    ) -> Result<()> {
        (placed.row, placed.waits) = (row, false);
        placed.groups.clear();
        placed.terms.clear();
        self.hints.resize(self.hints.len().max(terms.len()), 0);
        for sum in terms.sums() {
            self.operator.check_components(number, &sum)?;
            let mix = sum.mix.map_or(Ok(Group::UNMIXED), |matrix| self.start_of(matrix))?;
            match sum.source {
                Source::Input(input) => self.place_input(input.into(), &sum, mix, may_split, placed),
                Source::Values(function) => {
                    let wanted = &mut self.wanted[1][usize::from(function)];
                    placed.groups.push(Group { table: TableId::VALUES, terms: sum.terms.len() as u32, mix });
                    placed.terms.extend(sum.terms.iter().map(|term| (wanted.row(term.column).0, term.weight)));
                }
            }
        }
        Ok(())
    }

    fn place_input(&mut self, input: usize, sum: &Sum<'_>, mix: u32, may_split: bool, placed: &mut Placed) {
        // A row may read its own element, as each component is read before it is written; but a matrix reads the others.
        let is_overwritten =
            |row: Local| self.is_y[input] && self.fates.is_written(row) && (row != placed.row || sum.mix.is_some());
        let found = sum.terms.iter().zip(&mut self.hints[placed.terms.len()..]);
        let found = found.map(|(term, hint)| self.owners[input].find(term.column, hint));
        self.in_place.clear();
        self.in_place.extend(found.map(|row| row.filter(|&row| !is_overwritten(row))));
        if (!may_split || sum.mix.is_some()) && self.in_place.contains(&None) {
            self.in_place.fill(None);
        }
        let first_group = placed.groups.len();
        for (term, in_place) in sum.terms.iter().zip(&self.in_place) {
            let (table, (row, is_sent)) = match *in_place {
                Some(row) => (TableId::dat(input), (row, false)),
                None => (TableId::copies(input), self.wanted[0][input].row(term.column)),
            };
            placed.waits |= is_sent;
            placed.terms.push((row, term.weight));
            match placed.groups[first_group..].last_mut() {
                Some(group) if group.table == table => group.terms += 1,
                _ => placed.groups.push(Group { table, terms: 1, mix }),
            }
        }
    }

    fn parts(&mut self, rows: &Resolved<'_>) -> Result<Vec<Part>> {
        let (mut terms, mut placed, mut bundler) = (Terms::default(), Placed::default(), Bundler::default());
        let mut is_scattered = vec![false; rows.owned.rows()];
        for target in rows.scattered().filter(|&(row, _)| self.fates.is_written(row)) {
            is_scattered[target.0.index()] = true;
            rows.row(target, &mut terms)?;
            self.place(target, &terms, false, &mut placed)?;
            bundler.push(&placed);
        }
        let (mut parts, mut hint) = (bundler.finish(), 0);
        let Self { owners, is_y, fates, .. } = *self;
        let surroundings = Surroundings { rows, owners, is_y, fates, is_scattered: &is_scattered };
        for (cell, cuboid) in rows.cells.iter().flat_map(|cell| cell.region.boxes().iter().map(move |it| (cell, it))) {
            let place = |point: &Point, placed: &mut Placed| {
                let (row, number) = rows.place_of(point, &mut hint);
                if is_scattered[row.index()] || !self.fates.is_written(row) {
                    return Ok(false);
                }
                rows.row_in(cell, (number, point), &mut terms)?;
                self.place((row, number), &terms, true, placed).map(|()| true)
            };
            parts.extend(nest::find(cuboid, place, |line, groups, nest| {
                surroundings.stretch(cell, line, groups, nest)
            })?);
        }
        Ok(parts)
    }
}

impl Plan {
    /// Collective. For each input, `owners` has the rows that this rank owns, and `is_y` whether it may be y itself.
    /// `exports` are the rows of y that other ranks have in their halos.
    pub fn new(
        comm: &dyn Comm,
        operator: &Operator,
        owners: &[Rc<Locator>],
        is_y: &[bool],
        exports: &Links,
    ) -> Result<Self> {
        let rows = Resolved::new(comm, operator, &owners[0])?;
        let fates = Fates::decide(comm, &rows, is_y)?;
        let wanted = [owners.len(), operator.values.len()].map(|count| (0..count).map(|_| Wanted::default()).collect());
        let (hints, in_place, matrices, starts) = Default::default();
        let mut placer = Placer { operator, owners, is_y, fates: &fates, wanted, hints, in_place, matrices, starts };

        // The first pass learns what must be copied. If anything must, a second is needed once the copies have rows.
        let mut parts = comm.agree(placer.parts(&rows))?;
        let [of_inputs, of_functions] = &mut placer.wanted;
        let imports: Vec<_> =
            of_inputs.iter_mut().zip(owners).map(|(it, owners)| Import::new(comm, it, owners)).collect();
        let mut deliveries: Vec<Delivery> = Vec::new();
        for (function, wanted) in of_functions.iter_mut().enumerate() {
            let first = deliveries.last().map_or(0, |last| last.rows.end);
            deliveries.push(Delivery::new(comm, operator, function, wanted, first));
        }
        let mut tables = vec![(deliveries.last().map_or(0, |last| last.rows.end), operator.y().dim)];
        for ((field, owned), import) in operator.inputs().iter().zip(owners).zip(&imports) {
            tables.extend([(owned.rows(), field.dim), (import.rows, field.dim)]);
        }
        let longest = tables.iter().map(|&(rows, _)| rows).max().unwrap_or(0);
        comm.agree(limits::at_most(limits::ELEMENTS, longest, "the number of elements that it copies on one rank"))?;
        if placer.wanted.iter().flatten().any(|wanted| !wanted.is_empty()) {
            drop(parts);
            parts = placer.parts(&rows)?;
        }

        parts.sort_by_key(Part::first_row);
        let (waiting, ready) = nest::join_twins(parts).into_iter().partition(|part| part.waits);
        let changes_halo = exports.iter().flat_map(|(_, rows)| rows).any(|&row| fates.is_written(row));
        let pruned = fates.pruned(&rows);
        let mut plan = Self {
            phases: [ready, waiting],
            matrices: placer.matrices,
            imports,
            deliveries,
            tables,
            changes_halo: comm.sum(changes_halo.into()) > 0,
            costs: Costs { pruned_rows: pruned.len(), ..Costs::default() },
            pruned: (comm.sum(pruned.len()) > 0).then_some(pruned),
        };
        plan.count_costs(operator);
        Ok(plan)
    }

    fn count_costs(&mut self, operator: &Operator) {
        let costs = &mut self.costs;
        costs.stored_bytes = size_of_val(&self.matrices[..]);
        for part in self.phases.iter().flatten() {
            costs.rows += part.rows();
            costs.matrix_free_rows += if matches!(part.body, Body::Nest(_)) { part.rows() } else { 0 };
            costs.terms += part.rows() * part.terms();
            costs.stored_bytes += part.stored_bytes();
        }
        let mut neighbours: Vec<Rank> = Vec::new();
        for (import, field) in self.imports.iter().zip(operator.inputs()) {
            for (rank, rows) in &import.forest.roots {
                neighbours.push(*rank);
                costs.values_sent += layout::extent(rows.len(), field.dim);
            }
        }
        neighbours.sort_unstable();
        neighbours.dedup();
        costs.messages = neighbours.len();
    }

    /// The bytes that an application must move: what it writes, what it reads at most once, and its description.
    pub fn traffic(&self, value_bytes: usize) -> usize {
        let mut reads = vec![0; self.tables.len()];
        for part in self.phases.iter().flatten() {
            part.groups.iter().for_each(|group| reads[group.table.index()] += part.rows() * group.terms as usize);
        }
        let read = reads.iter().zip(&self.tables).map(|(&reads, &(rows, dim))| layout::extent(reads.min(rows), dim));
        let values = read.sum::<usize>() + layout::extent(self.costs.rows, self.tables[TableId::Y.index()].1);
        values * value_bytes + self.costs.stored_bytes
    }
}
