//! Multiplies operators out into one.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::definition::{Content, Operator};
use super::locator::Locator;
use super::resolve::Resolved;
use super::rows::{self, Matrix, RowMap, RowTable, Source, Sum, Terms};
use super::shared;
use super::values::Values;
use crate::base::{Local, Result, ensure, limits, sorted_distinct};
use crate::comm::Comm;
use crate::mesh::layout::{self, Rows, RowsMut};

/// The steps so far, as one operator.
struct Product<'a> {
    comm: &'a dyn Comm,
    /// It has all but the rows.
    operator: Operator,
    rows: RowMap,
    /// Rows stay with the ranks that answer for their elements, wherever the dats are.
    owned: &'a Locator,
    /// The steps' functions, of which several may have the same.
    functions: FxHashMap<*const Values, Source>,
}

/// Collective. The operator that does what `steps` do in turn.
pub fn multiply_out(comm: &dyn Comm, name: &str, steps: &[&Operator]) -> Result<Operator> {
    let mut operator = Operator::new(name, steps[0].y().clone());
    for step in steps {
        take_inputs(&mut operator, step).map_err(|error| operator.blame(error))?;
    }
    let space = &steps[0].y().space;
    let owned = Locator::new(space.numbers_of(&space.mine), &space.declared);
    let mut product = Product { comm, operator, rows: RowMap::new(), owned: &owned, functions: FxHashMap::default() };
    for step in steps {
        product.append(step).map_err(|error| step.blame(error))?;
    }
    let mut table = RowTable::default();
    for (target, row) in product.rows {
        table.push(target, row.sums());
    }
    product.operator.add(Content::Rows(table), None);
    Ok(product.operator)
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

impl Product<'_> {
    /// Collective. Takes one more step, at a cost that depends only on that step's rows and on those that they read.
    fn append(&mut self, step: &Operator) -> Result<()> {
        let sources = step.values.iter().map(|values| self.source_of(values)).collect::<Result<Vec<_>>>()?;
        let renaming = Renaming { sources, generations: self.operator.generations + 1 };
        let resolved = Resolved::new(self.comm, step, self.owned)?;
        let mut rows = self.comm.agree(renaming.rows_of(&resolved))?;
        if step.may_share() {
            let last = renaming.generations + step.generations;
            limits::at_most(shared::MOST_GENERATIONS, last, "the number of a product's steps that average")?;
            self.operator.generations = last;
            self.append_sums(&resolved.shared, &renaming);
        }
        self.put_in_rows(&mut rows);
        self.rows.extend(rows);
        self.operator.read_late.extend(&step.read_late);
        Ok(())
    }

    fn source_of(&mut self, values: &Rc<Values>) -> Result<Source> {
        Ok(match self.functions.entry(Rc::as_ptr(values)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => *slot.insert(self.operator.add_function(Rc::clone(values))?),
        })
    }

    /// Collective. Takes on a step's shared sums. They read no others, so those of earlier steps are written out in them.
    fn append_sums(&mut self, sums: &RowMap, renaming: &Renaming) {
        let renamed = sums.iter().map(|(&key, sum)| (shared::renamed(key, renaming.generations), renaming.of(sum)));
        let mut sums: RowMap = renamed.collect();
        self.put_in_rows(&mut sums);
        let keys = sums.values().flat_map(|sum| sum.columns(Source::Shared));
        let earlier = shared::fetch(self.comm, &self.operator.y().space.declared, &self.operator.shared, keys);
        self.substitute(&mut sums, Source::Shared, &earlier);
        self.operator.shared.extend(sums);
    }

    /// Collective. Puts the rows so far in for what `next` reads of y.
    fn put_in_rows(&mut self, next: &mut RowMap) {
        for input in 1..self.operator.inputs.len() {
            let is_like_y = self.operator.inputs[input].space.set == self.operator.y().space.set;
            if is_like_y && self.comm.sum(self.rows_read(next, input).len()) > 0 {
                self.operator.read_late.insert(input);
            }
        }
        let known = self.rows_read(next, 0);
        self.substitute(next, Source::Input(0), &known);
    }

    /// Collective. The rows so far of the elements that `next` reads of an input on y's set.
    fn rows_read(&self, next: &RowMap, input: usize) -> RowMap {
        let read = sorted_distinct(next.values().flat_map(|row| row.columns(Source::Input(input as u8))));
        let owners = self.owned.locate(self.comm, read.iter().copied()).into_iter().map(|(rank, _)| rank);
        rows::fetch(self.comm, &self.rows, owners.zip(read))
    }

    /// Replaces each term that reads `source` by the row that is `known` for its column, if one is.
    fn substitute(&self, rows: &mut RowMap, source: Source, known: &RowMap) {
        for row in rows.values_mut() {
            let mut merged = Merged { product: &self.operator, terms: BTreeMap::new() };
            for outer in row.sums() {
                for term in outer.terms {
                    match known.get(&term.column).filter(|_| outer.source == source) {
                        Some(inner) => {
                            for inner in inner.sums() {
                                merged.add_product(outer.mix, term.weight, &inner);
                            }
                        }
                        None => merged.add((outer.source, term.column), term.weight, outer.mix),
                    }
                }
            }
            row.clear();
            merged.write(row);
        }
    }
}

/// What a step's functions and shared sums are called in the product.
struct Renaming {
    sources: Vec<Source>,
    generations: usize,
}

impl Renaming {
    fn of(&self, row: &Terms) -> Terms {
        let mut renamed = Terms::default();
        for sum in row.sums() {
            let mix = renamed.mix(sum.mix);
            for term in sum.terms {
                let (source, column) = match sum.source {
                    Source::Input(_) => (sum.source, term.column),
                    Source::Values(values) => (self.sources[usize::from(values)], term.column),
                    Source::Shared => (sum.source, shared::renamed(term.column, self.generations)),
                };
                renamed.push(source, mix, column, term.weight);
            }
        }
        renamed
    }

    fn rows_of(&self, step: &Resolved<'_>) -> Result<RowMap> {
        let mut terms = Terms::default();
        let row = |target: (Local, u64)| {
            step.row(target, &mut terms)?;
            terms.sums().try_for_each(|sum| step.operator.check_components(target.1, &sum))?;
            Ok((target.1, self.of(&terms)))
        };
        sorted_distinct(step.targets()).into_iter().map(row).collect()
    }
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
                for (sum, value) in matrix.iter_mut().zip(mix.iter()) {
                    *sum += weight * value;
                }
            }
        }
    }

    fn add_product(&mut self, outer: Option<&Matrix>, weight: f64, inner: &Sum<'_>) {
        let dim = self.product.y().dim;
        let inner_dim = self.product.field_of(inner.source).dim;
        let both =
            outer.zip(inner.mix).map(|(outer, inner)| multiply(Rows::new(outer, dim), Rows::new(inner, inner_dim)));
        let mix = both.as_ref().or(outer).or(inner.mix);
        for term in inner.terms {
            self.add((inner.source, term.column), weight * term.weight, mix);
        }
    }

    fn write(&self, row: &mut Terms) {
        for (&(source, column), (plain, _)) in &self.terms {
            if let Some(weight) = *plain {
                row.push(source, Default::default(), column, weight);
            }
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
            for (sum, term) in product.row(row).iter_mut().zip(terms) {
                *sum += factor * term;
            }
        }
    }
    values.into()
}
