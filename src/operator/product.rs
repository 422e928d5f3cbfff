//! Multiplies operators out into one.

use std::collections::BTreeMap;

use super::definition::{Content, Operator};
use super::locator::Locator;
use super::resolve::Resolved;
use super::rows::{Matrix, RowTable, Source, Sum, Terms};
use crate::base::{Local, Result, ensure};
use crate::comm::{Comm, by_rank};
use crate::mesh::layout::{self, Rows, RowsMut};

/// Collective. The operator that does what `steps` do in turn.
pub fn multiply_out(comm: &dyn Comm, name: &str, steps: &[&Operator]) -> Result<Operator> {
    let mut product = Operator::new(name, steps[0].y().clone());
    for step in steps {
        take_inputs(&mut product, step).map_err(|error| product.blame(error))?;
    }
    // Rows stay with the ranks that answer for their elements, wherever the dats are.
    let space = &steps[0].y().space;
    let owned = Locator::new(space.mine.points().filter_map(|point| space.points.number_of(&point)), &space.declared);
    let mut rows = RowTable::default();
    for step in steps {
        let sources = step.values.iter().map(|values| product.source_of(values)).collect::<Result<Vec<_>>>()?;
        let next = Resolved::new(comm, step, &owned).and_then(|resolved| comm.agree(table_of(&resolved, &sources)));
        rows = after(comm, &product, &owned, &next.map_err(|error| step.blame(error))?, &rows);
    }
    product.add(Content::Rows(rows), None);
    Ok(product)
}

/// Checks a step's inputs against those of the steps before, and adds any further ones.
fn take_inputs(product: &mut Operator, step: &Operator) -> Result<()> {
    for (input, (ours, theirs)) in product.inputs.iter().zip(&step.inputs).enumerate() {
        let role = if input == 0 { "y".to_owned() } else { format!("input {input}") };
        ensure!(
            (ours.space.set, ours.dim) == (theirs.space.set, theirs.dim),
            "{role} has dim {} on set {:?} in operator {:?}, but dim {} on set {:?} in the steps before it",
            theirs.dim,
            theirs.space.name,
            step.name,
            ours.dim,
            ours.space.name
        );
    }
    let known = product.inputs.len();
    product.inputs.extend(step.inputs.iter().skip(known).cloned());
    Ok(())
}

/// A step's rows, with `sources` in the place of its own values.
fn table_of(step: &Resolved<'_>, sources: &[Source]) -> Result<RowTable> {
    let mut targets: Vec<(Local, u64)> = step.targets().collect();
    targets.sort_unstable();
    targets.dedup();
    let (mut table, mut terms) = (RowTable::default(), Terms::default());
    for target in targets {
        step.row(target, &mut terms)?;
        terms.sums().try_for_each(|sum| step.operator.check_components(target.1, &sum))?;
        let renamed = terms.sums().map(|sum| match sum.source {
            Source::Values(values) => Sum { source: sources[usize::from(values)], ..sum },
            Source::Input(_) => sum,
        });
        table.push(target.1, renamed);
    }
    Ok(table)
}

fn index(table: &RowTable) -> BTreeMap<u64, usize> {
    table.targets().zip(0..).collect()
}

/// Collective. The rows of `next`, with those of `before` put in for what they read of y; and the rows that `next` leaves.
fn after(comm: &dyn Comm, product: &Operator, owned: &Locator, next: &RowTable, before: &RowTable) -> RowTable {
    let of_y = next.terms.sums().filter(|sum| sum.source == Source::Input(0));
    let mut read: Vec<u64> = of_y.flat_map(|sum| sum.terms).map(|term| term.column).collect();
    read.sort_unstable();
    read.dedup();
    let (owners, kept) = (owned.locate(comm, read.iter().copied()).into_iter().map(|(rank, _)| rank), index(before));
    let requests = comm.deliver(by_rank(owners.zip(read)));
    let answers =
        requests.iter().flat_map(|(rank, numbers)| numbers.iter().filter_map(|it| Some((*kept.get(it)?, *rank))));
    let fetched = before.send(comm, answers);

    let (known, replaced, mut rows) = (index(&fetched), index(next), RowTable::default());
    for (row, target) in next.targets().enumerate() {
        let mut merged = Merged { product, terms: BTreeMap::new() };
        for outer in next.row(row) {
            for term in outer.terms {
                match known.get(&term.column).filter(|_| outer.source == Source::Input(0)) {
                    Some(&inner) => {
                        fetched.row(inner).for_each(|inner| merged.add_product(outer.mix, term.weight, &inner))
                    }
                    None => merged.add((outer.source, term.column), term.weight, outer.mix),
                }
            }
        }
        merged.write(&mut rows.terms);
        rows.end_row(target);
    }
    kept.into_iter()
        .filter(|(target, _)| !replaced.contains_key(target))
        .for_each(|(target, row)| rows.push(target, before.row(row)));
    rows
}

/// A row with at most two terms for each column: a plain weight, and a matrix.
struct Merged<'a> {
    product: &'a Operator,
    terms: BTreeMap<(Source, u64), (Option<f64>, Vec<f64>)>,
}

impl Merged<'_> {
    fn add(&mut self, column: (Source, u64), weight: f64, mix: Option<&Matrix>) {
        let (plain, matrix) = self.terms.entry(column).or_default();
        match mix {
            None => *plain.get_or_insert(0.0) += weight,
            Some(mix) => {
                matrix.resize(mix.len(), 0.0);
                matrix.iter_mut().zip(mix.iter()).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }

    fn add_product(&mut self, outer: Option<&Matrix>, weight: f64, inner: &Sum<'_>) {
        let (dim, inner_dim) = (self.product.y().dim, self.product.field_of(inner.source).dim);
        let both =
            outer.zip(inner.mix).map(|(outer, inner)| multiply(Rows::new(outer, dim), Rows::new(inner, inner_dim)));
        let mix = both.as_ref().or(outer).or(inner.mix);
        inner.terms.iter().for_each(|term| self.add((inner.source, term.column), weight * term.weight, mix));
    }

    fn write(&self, row: &mut Terms) {
        for (&(source, column), (plain, _)) in &self.terms {
            plain.inspect(|&weight| row.push(source, Default::default(), column, weight));
        }
        for (&(source, column), (_, matrix)) in self.terms.iter().filter(|(_, (_, matrix))| !matrix.is_empty()) {
            let mix = row.mix(Some(&matrix[..].into()));
            row.push(source, mix, column, 1.0);
        }
    }
}

fn multiply(left: Rows<'_, f64>, right: Rows<'_, f64>) -> Matrix {
    let mut values = vec![0.0; layout::extent(left.count(), right.width())];
    let mut product = RowsMut::new(&mut values, right.width());
    for (row, factors) in left.iter().enumerate() {
        for (factor, terms) in factors.iter().zip(right.iter()) {
            product.row(row).iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
    }
    values.into()
}
