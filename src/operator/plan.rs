//! What one rank does to apply an operator.

use std::rc::Rc;

use super::definition::Operator;
use super::imports::{Delivery, Import};
use super::locator::Locator;
use super::part::{Body, Part, TableId};
use super::placer::Placer;
use super::prune::{Fates, Pruned, Scope};
use super::resolve::Resolved;
use super::{nest, shared};
use crate::base::{Local, Rank, Result, limits, sorted_distinct};
use crate::comm::Comm;
use crate::forest::Links;
use crate::mesh::layout;

/// The steps of an application, in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The rows that need no message.
    Ready,
    /// The shared sums, once the messages have come.
    Shared,
    /// The other rows.
    Waiting,
}

impl Phase {
    /// The table that its parts write.
    pub fn target(self) -> TableId {
        if self == Self::Shared { TableId::copies(0) } else { TableId::Y }
    }
}

/// What one application costs one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// The elements that it writes.
    pub rows: usize,
    /// Those of them that are in nests.
    pub matrix_free_rows: usize,
    /// The ghosts that it skips.
    pub pruned_rows: usize,
    /// The terms of the rows that it writes, and of the sums that they share.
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
    /// By [`Phase`], each in storage order.
    pub phases: [Vec<Part>; 3],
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
    /// The ghosts that it leaves out; `None` if no rank has any.
    pub pruned: Option<Pruned>,
    pub costs: Costs,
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
        scope: Scope<'_>,
    ) -> Result<Self> {
        operator.check_aliases(is_y)?;
        let rows = Resolved::new(comm, operator, &owners[0])?;
        let (fates, pruned) = Fates::decide(comm, &rows, is_y, scope)?;
        let mut placer = Placer::new(operator, owners, is_y, &fates);

        // The first pass learns what must be copied. If anything must, a second is needed once the copies have rows.
        let mut parts = comm.agree(placer.parts(&rows))?;
        let sums = shared::fetch(comm, &operator.y().space.declared, &rows.shared, placer.shared.keys().copied());
        comm.agree(placer.shared_parts(&sums))?;
        let mut imports: Vec<_> =
            placer.of_inputs.iter_mut().zip(owners).map(|(it, owners)| Import::new(comm, it, owners)).collect();
        for row in placer.shared.values_mut() {
            *row = Local::new(imports[0].rows);
            imports[0].rows += 1;
        }
        let deliveries = Delivery::of_each(comm, operator, &mut placer.of_functions);
        let tables = comm.agree(table_sizes(operator, owners, &imports, &deliveries))?;
        if tables[TableId::VALUES.index()].0 > 0 || imports.iter().any(|import| import.rows > 0) {
            drop(parts);
            parts = placer.parts(&rows)?;
        }

        parts.sort_by_key(Part::first_row);
        let (waiting, ready) = nest::join_twins(parts).into_iter().partition(|part| part.waits);
        let changes_halo = exports.iter().flat_map(|(_, rows)| rows).any(|&row| fates.is_written(row));
        let mut plan = Self {
            phases: [ready, placer.shared_parts(&sums)?, waiting],
            matrices: placer.matrices,
            imports,
            deliveries,
            tables,
            changes_halo: comm.sum(changes_halo.into()) > 0,
            costs: Costs { pruned_rows: pruned.as_ref().map_or(0, |it| it.ghosts.len()), ..Costs::default() },
            pruned,
        };
        plan.count_costs(operator);
        Ok(plan)
    }

    pub fn parts(&self, phase: Phase) -> &[Part] {
        &self.phases[phase as usize]
    }

    fn parts_of_y(&self) -> impl Iterator<Item = &Part> {
        self.parts(Phase::Ready).iter().chain(self.parts(Phase::Waiting))
    }

    /// Visits each row of y that it writes.
    pub fn for_each_written(&self, mut visit: impl FnMut(Local)) {
        for part in self.parts_of_y() {
            part.for_each_target(&mut visit);
        }
    }

    /// Visits each of this rank's rows of an input that any rank reads, once or more.
    pub fn for_each_read(&self, input: usize, mut visit: impl FnMut(Local)) {
        let Import { saved, forest, .. } = &self.imports[input];
        for &row in saved.iter().chain(forest.roots.iter().flat_map(|(_, rows)| rows)) {
            visit(row);
        }
        for part in self.phases.iter().flatten() {
            part.for_each_column(TableId::dat(input), &mut visit);
        }
    }

    fn count_costs(&mut self, operator: &Operator) {
        let mut costs = Costs { stored_bytes: size_of_val(&self.matrices[..]), ..self.costs };
        for part in self.parts_of_y() {
            costs.rows += part.rows();
            costs.matrix_free_rows += if matches!(part.body, Body::Nest(_)) { part.rows() } else { 0 };
        }
        for part in self.phases.iter().flatten() {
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
        self.costs = Costs { messages: sorted_distinct(neighbours).len(), ..costs };
    }

    /// The bytes that an application must move: what it writes, what it reads at most once, and its description.
    pub fn traffic(&self, value_bytes: usize) -> usize {
        let mut reads = vec![0; self.tables.len()];
        for part in self.phases.iter().flatten() {
            for group in &part.groups {
                reads[group.table.index()] += part.rows() * group.terms as usize;
            }
        }
        let read = reads.iter().zip(&self.tables).map(|(&reads, &(rows, dim))| layout::extent(reads.min(rows), dim));
        let values = read.sum::<usize>() + layout::extent(self.costs.rows, self.tables[TableId::Y.index()].1);
        values * value_bytes + self.costs.stored_bytes
    }
}

/// By [`TableId`], the rows that each table must have, and their components.
fn table_sizes(
    operator: &Operator,
    owners: &[Rc<Locator>],
    imports: &[Import],
    deliveries: &[Delivery],
) -> Result<Vec<(usize, usize)>> {
    let mut tables = vec![(deliveries.last().map_or(0, |last| last.rows.end), operator.y().dim)];
    for ((field, owned), import) in operator.inputs().iter().zip(owners).zip(imports) {
        tables.extend([(owned.rows(), field.dim), (import.rows, field.dim)]);
    }
    let longest = tables.iter().map(|&(rows, _)| rows).max().unwrap_or(0);
    limits::at_most(limits::ELEMENTS, longest, "the number of elements that it copies on one rank")?;
    Ok(tables)
}
