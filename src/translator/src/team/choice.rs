//! Choosing the loops whose iterations a team's threads share.

use std::collections::{BTreeMap, BTreeSet};

use super::{Fold, reductions, scratch};
use crate::nest::{self, For, Guard, Nest, Object, Op, Statement, Value, Values, accesses, has_exit};
use crate::tree::Kind;

/// Costs are in statements, for a team of this size and for this many iterations where the count is not known.
const TEAM: f64 = 8.0;
const LIKELY_ITERATIONS: f64 = 16.0;
const BARRIER: f64 = 2.0;
const FOLD: f64 = 12.0;
/// For an access to a row at which neighbouring threads are far apart.
const SCATTERED: f64 = 2.0;

/// What a team does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// Anything, in a dat's row.
    Write,
    /// It only adds, so its loads may yield zero and its stores be atomic increments.
    Increment,
    /// Each thread takes a minimum or a maximum in its own copy of a global.
    Extreme,
}

/// A loop whose iterations are shared.
#[derive(Clone)]
pub struct Spread {
    pub count: Value,
    /// Of all its iterations, as often as it runs.
    pub cost: f64,
    /// Unless all of these hold, one thread runs all iterations.
    pub guards: BTreeSet<Guard>,
    pub reductions: Vec<(Value, Fold)>,
    /// The local arrays in which it leaves values for other threads.
    pub shared: BTreeSet<usize>,
    /// The parameters to one of whose values several iterations may add.
    pub needs_atomics: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Choice {
    /// By their counters.
    pub loops: BTreeMap<Value, Spread>,
    /// Other loops whose iterations leave each other alone.
    pub independent: BTreeSet<Value>,
    pub shared: BTreeSet<usize>,
    cost: f64,
}

pub fn choose(nest: &Nest, roles: &[Role]) -> Choice {
    // An array that one loop shares is no other's scratch.
    let mut shared = BTreeSet::new();
    loop {
        let mut choice = Chooser { nest, roles, shared: &shared }.block(&nest.body, &mut Vec::new());
        choice.shared = choice.loops.values().flat_map(|spread| &spread.shared).copied().collect();
        if choice.shared.is_subset(&shared) {
            return choice;
        }
        shared.append(&mut choice.shared);
    }
}

impl Choice {
    /// Takes on the choice for some statements that run so many times.
    fn add(&mut self, part: Self, times: f64) {
        self.loops
            .extend(part.loops.into_iter().map(|(counter, it)| (counter, Spread { cost: it.cost * times, ..it })));
        self.independent.extend(part.independent);
        self.cost += part.cost * times;
    }

    /// How many times faster a team should be than one of its threads.
    pub fn gain(&self, nest: &Nest) -> f64 {
        cost_alone(&nest.values, &nest.body, &|_| 1.0) / self.cost.max(1.0)
    }
}

fn iterations(values: &Values, repeated: &For) -> f64 {
    values.constant(repeated.count).map_or(LIKELY_ITERATIONS, |count| count.as_real().max(0.0))
}

/// The cost of some statements on one thread, given that of each by itself.
fn cost_alone(values: &Values, statements: &[Statement], own: &dyn Fn(&Statement) -> f64) -> f64 {
    let cost = |statement: &Statement| {
        let within: f64 = statement.blocks().into_iter().map(|block| cost_alone(values, block, own)).sum();
        own(statement) + within * repeats(values, statement)
    };
    statements.iter().map(cost).sum()
}

fn repeats(values: &Values, statement: &Statement) -> f64 {
    match statement {
        Statement::For(repeated) => iterations(values, repeated),
        Statement::Repeat(_) => LIKELY_ITERATIONS,
        _ => 1.0,
    }
}

struct Chooser<'a> {
    nest: &'a Nest,
    roles: &'a [Role],
    shared: &'a BTreeSet<usize>,
}

impl Chooser<'_> {
    /// `computed` has the values that every path to the block has computed.
    fn block(&self, statements: &[Statement], computed: &mut Vec<Value>) -> Choice {
        let outer = computed.len();
        let mut whole = Choice::default();
        for statement in statements {
            whole.add(self.statement(statement, computed), 1.0);
            computed.extend(statement.operands());
        }
        computed.truncate(outer);
        whole
    }

    fn statement(&self, statement: &Statement, computed: &mut Vec<Value>) -> Choice {
        let values = &self.nest.values;
        let mut within = Choice { cost: 1.0, ..Choice::default() };
        for block in statement.blocks() {
            within.add(self.block(block, computed), repeats(values, statement));
        }
        let Statement::For(repeated) = statement else { return within };
        let Some(spread) = self.spread(repeated, computed) else { return within };
        let each = cost_alone(values, &repeated.body, &|it| 1.0 + self.scatter(it, repeated.counter));
        let cost =
            (iterations(values, repeated) / TEAM).ceil() * each + BARRIER + FOLD * spread.reductions.len() as f64;
        if cost < within.cost {
            return Choice { loops: [(repeated.counter, Spread { cost, ..spread })].into(), cost, ..Choice::default() };
        }
        if spread.guards.is_empty() && self.conflicts(repeated).0.is_empty() {
            within.independent.insert(repeated.counter);
        }
        within
    }

    fn scatter(&self, statement: &Statement, counter: Value) -> f64 {
        let values = &self.nest.values;
        let Some(nest::Access { address, kind, .. }) = statement.reference(values) else { return 0.0 };
        let (Some(Object::Argument(_)), Kind::Number(scalar)) = (values.object(address), kind) else { return 0.0 };
        let step = values.polynomial(address).split(counter).0.as_constant();
        if step.is_some_and(|step| step.unsigned_abs() as usize <= scalar.bytes()) { 0.0 } else { SCATTERED }
    }

    /// The objects in which iterations may meet, and the guards that keep them apart in all others. The library sees to
    /// it that arguments are different rows, unless all are increments.
    fn conflicts(&self, repeated: &For) -> (BTreeSet<Option<Object>>, BTreeSet<Guard>) {
        let values = &self.nest.values;
        let (pairs, mut guards) = nest::conflicts(values, repeated, &(0..self.roles.len()).collect::<Vec<_>>());
        let slot = |row: Value| {
            if let Op::Read(slot) = *values.op(row) { values.displacement(slot).as_constant() } else { None }
        };
        guards.retain(|guard| !matches!(*guard, Guard::Distinct(a, b) if slot(a).is_some() && slot(b).is_some() && slot(a) != slot(b)));
        // Only what is never written can be reached through a pointer to one of several objects.
        let object = |pair: &[nest::Access; 2]| {
            let [a, b] = pair.map(|access| values.object(access.address));
            (a == b).then_some(a)
        };
        (pairs.iter().filter_map(object).collect(), guards)
    }

    fn spread(&self, repeated: &For, computed: &[Value]) -> Option<Spread> {
        let values = &self.nest.values;
        if has_exit(&repeated.body) {
            return None;
        }
        let reductions = reductions::of(values, repeated)?;
        let (conflicts, guards) = self.conflicts(repeated);
        let stores = accesses(values, &repeated.body).filter(|access| access.is_store);
        let local = |address| if let Some(Object::Local(local)) = values.object(address) { Some(local) } else { None };
        let mut shared: BTreeSet<usize> = stores.filter_map(|access| local(access.address)).collect();
        let mut needs_atomics = BTreeSet::new();
        for object in conflicts {
            match object? {
                Object::Argument(position) if self.roles[position] == Role::Extreme => {}
                Object::Argument(position) if self.roles[position] == Role::Increment => {
                    _ = needs_atomics.insert(position)
                }
                Object::Local(local) if !self.shared.contains(&local) => {
                    scratch::is_scratch(self.nest, local, repeated).then(|| shared.remove(&local))?;
                }
                _ => return None,
            }
        }
        let computed = values.ingredients(computed.iter().copied().chain([repeated.count]));
        let can_be_tested = guards.iter().all(|guard| is_harmless(values, guard, &computed));
        can_be_tested.then_some(Spread { count: repeated.count, cost: 0.0, guards, reductions, shared, needs_atomics })
    }
}

/// Whether testing a guard before its loop cannot fault, though the loop might not have computed all its parts.
fn is_harmless(values: &Values, guard: &Guard, computed: &BTreeSet<Value>) -> bool {
    let parts = match guard {
        Guard::Distinct(a, b) => values.ingredients([*a, *b]),
        Guard::AtLeast(a, b) | Guard::Beyond(a, b) => values.ingredients(a.atoms().chain(b.atoms())),
    };
    parts.difference(computed).all(|&part| values.is_speculatable(part))
}
