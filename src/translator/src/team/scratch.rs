//! Whether a local array carries nothing into a loop's iterations or out of them, so that each thread may have its own.

use std::collections::{BTreeMap, BTreeSet};

use crate::nest::{For, Nest, Object, Op, Polynomial, Statement, Value, Values, accesses, all, loop_counts};

/// A loop of up to this many iterations is taken iteration by iteration.
const MAX_LISTED: i64 = 256;

/// Places in an array: `first`, plus a multiple of each step that is below its count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Places {
    first: Polynomial,
    steps: BTreeSet<(Polynomial, Polynomial)>,
}

struct Walk<'a> {
    values: &'a Values,
    array: Object,
    /// The counter of the loop in question.
    counter: Value,
    counts: BTreeMap<Value, Value>,
    /// All that the kernel ever stores to, if that is known.
    stored_anywhere: Option<BTreeSet<Places>>,
    whole: BTreeSet<Places>,
}

/// Whether every load from the array gets what was stored since an iteration of the loop last began or ended.
pub fn is_scratch(nest: &Nest, local: usize, repeated: &For) -> bool {
    let values = &nest.values;
    let array = Object::Local(local);

    let accesses: Vec<_> =
        accesses(values, &nest.body).filter(|access| values.object(access.address) == Some(array)).collect();
    let Some(kind) = accesses.first().map(|access| access.kind) else { return true };
    let crate::tree::Kind::Number(scalar) = kind else { return false };

    let offsets = (0..nest.local_bytes[local]).step_by(scalar.bytes());
    let mut walk = Walk {
        values,
        array,
        counter: repeated.counter,
        counts: loop_counts(&nest.body),
        stored_anywhere: None,
        whole: offsets.map(|offset| Places::at(Polynomial::constant(offset as i64))).collect(),
    };
    let stores = accesses.iter().filter(|access| access.is_store).map(|access| walk.reach(access.address));
    walk.stored_anywhere = stores.collect::<Option<Vec<_>>>().map(|each| each.into_iter().flatten().collect());
    accesses.iter().all(|access| access.kind == kind) && walk.block(&nest.body, &mut BTreeSet::new())
}

impl Places {
    fn at(first: Polynomial) -> Self {
        Self { first, steps: BTreeSet::new() }
    }

    fn mentions(&self, value: Value) -> bool {
        self.first.atoms().any(|atom| atom == value)
    }
}

impl Walk<'_> {
    fn is_fixed(&self, polynomial: &Polynomial) -> bool {
        polynomial.atoms().all(|atom| self.values.sources(atom).is_empty())
    }

    /// Where an address is, if that depends on nothing that changes but counters.
    fn place(&self, address: Value) -> Option<Places> {
        let first = self.values.displacement(address);
        let is_known = |atom| self.counts.contains_key(&atom) || self.values.sources(atom).is_empty();
        let is_from_start = matches!(self.values.op(self.values.base(address)), Op::Start(_));
        (is_from_start && first.atoms().all(is_known)).then(|| Places::at(first.clone()))
    }

    /// What some places amount to over all iterations of a loop.
    fn over_iterations(&self, places: &Places, counter: Value) -> Option<Vec<Places>> {
        let (step, first) = places.first.split(counter);
        let count = self.values.polynomial(self.counts[&counter]);
        if !self.is_fixed(&step) || !self.is_fixed(count) {
            return None;
        }
        let mut steps = places.steps.clone();
        match count.as_constant() {
            Some(iterations @ ..=MAX_LISTED) => {
                let at = |iteration| &first + &(&step * &Polynomial::constant(iteration));
                Some((0..iterations).map(|iteration| Places { first: at(iteration), steps: steps.clone() }).collect())
            }
            _ => steps.insert((step, count.clone())).then(|| vec![Places { first, steps }]),
        }
    }

    /// All that an address can reach.
    fn reach(&self, address: Value) -> Option<BTreeSet<Places>> {
        let place = self.place(address)?;
        let mut reach = vec![place.clone()];
        for &counter in self.counts.keys().filter(|&&counter| place.mentions(counter)) {
            reach = reach.iter().map(|it| self.over_iterations(it, counter)).collect::<Option<Vec<_>>>()?.concat();
        }
        Some(reach.into_iter().collect())
    }

    fn is_covered(&self, address: Value, stored: &BTreeSet<Places>) -> bool {
        self.place(address).is_some_and(|place| stored.contains(&place))
            || self.reach(address).is_some_and(|reach| reach.is_subset(stored))
            || self.stored_anywhere.as_ref().is_some_and(|anywhere| anywhere.is_subset(stored))
            || self.whole.is_subset(stored)
    }

    /// Whether all loads are covered. `stored` has the places that every path has stored to.
    fn block(&self, statements: &[Statement], stored: &mut BTreeSet<Places>) -> bool {
        statements.iter().all(|statement| self.statement(statement, stored))
    }

    fn statement(&self, statement: &Statement, stored: &mut BTreeSet<Places>) -> bool {
        if let Some(access) = statement.access(self.values) {
            let is_of_array = self.values.object(access.address) == Some(self.array);
            if is_of_array && access.is_store {
                stored.extend(self.place(access.address));
            }
            return !is_of_array || access.is_store || self.is_covered(access.address, stored);
        }
        let within = all(std::slice::from_ref(statement));
        let has_the_loop = within.iter().any(|it| matches!(it, Statement::For(it) if it.counter == self.counter));
        if has_the_loop {
            stored.clear();
        }
        let mut ends = Vec::new();
        for block in statement.blocks() {
            let mut end = stored.clone();
            if !self.block(block, &mut end) {
                return false;
            }
            ends.push(end);
        }
        let runs_through = !within.iter().any(|it| matches!(it, Statement::Leave(_)));
        match (statement, &ends[..]) {
            _ if has_the_loop => {}
            (Statement::If(..), [then, otherwise]) => *stored = then & otherwise,
            (Statement::For(inner), [end]) if runs_through => {
                let new: Vec<Places> = end.difference(stored).cloned().collect();
                stored.extend(new.iter().filter_map(|places| self.over_iterations(places, inner.counter)).flatten());
            }
            _ => {}
        }
        true
    }
}
