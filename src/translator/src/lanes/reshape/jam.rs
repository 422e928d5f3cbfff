//! Unroll and jam: running the inner loops of several iterations of an outer loop as one.
//!
//! A sum waits for its last addition, so one at a time leaves the processor idle. Several also share the loads that
//! do not depend on the iteration. The outer loop's body is taken in two parts. Its front, up to the end of the last
//! inner loop, runs for all the iterations in step. The rest runs for one iteration after another.
//!
//! An inner loop may also go along sums in a buffer, as in `for (j...) for (i...) y[i] += a[j][i] * x[j]`. Each of
//! those is then loaded and stored once for all the iterations.

use std::collections::BTreeSet;

use super::copier::Copier;
use crate::lanes::code::{Access, Cycle, Op, Value};
use crate::number::Operator;

/// Enough to fill two pipelines, and few enough for sixteen registers.
const MAX_SUMS: usize = 8;
/// Each group of iterations is a copy of the body.
const GROUPS: [usize; 2] = [4, 2];
const MAX_BODY_NODES: usize = 200;

struct Nest<'a> {
    outer: &'a Cycle,
    inner: Vec<Cycle>,
    /// Where the outer loop's test is, and where its front ends.
    test: Value,
    front_end: Value,
    /// The nodes that differ from one of its iterations to another.
    changing: BTreeSet<Value>,
    updates: Vec<Update>,
}

/// The only load of a buffer in the nest and its only store, in one place, which the inner loop alone moves.
struct Update {
    load: Value,
    /// The nodes that lead from the one to the other.
    steps: Vec<Value>,
    store: Value,
}

pub fn iterations(copier: &mut Copier, outer: &Cycle) -> bool {
    let Some(nest) = Nest::of(copier, outer).filter(|nest| nest.is_sound(copier)) else { return false };
    let sums_in = |cycle: &Cycle| {
        let is_sum = |it: &&Value| nest.changing.contains(*it) && copier.plan.code.scalar(**it).is_floating();
        let has_updates = nest.updates.iter().any(|update| cycle.inside().contains(&update.store));
        cycle.variables.iter().filter(is_sum).count().max(has_updates.into())
    };
    let sums = nest.inner.iter().map(sums_in).max().unwrap_or(0);
    let groups: Vec<usize> =
        GROUPS.into_iter().filter(|iterations| (1..=MAX_SUMS).contains(&(iterations * sums))).collect();
    if groups.is_empty() {
        return false;
    }
    // Each loop goes on where the one before has stopped.
    let variables = copier.live(outer.variables.clone());
    let mut firsts: Vec<Value> = variables.iter().map(|variable| copier.copies[copier.ends(*variable).0]).collect();
    for iterations in groups.into_iter().chain([1]) {
        for (variable, first) in std::iter::zip(&variables, &mut firsts) {
            *first = copier.new.carry(*first);
            copier.set_copy(*variable, *first);
        }
        nest.copy(copier, iterations);
    }
    true
}

impl<'a> Nest<'a> {
    fn of(copier: &Copier, outer: &'a Cycle) -> Option<Self> {
        let test = copier.head(outer)?.end;
        let inner: Vec<Cycle> = copier.cycles.iter().filter(|it| outer.inside().contains(&it.start)).cloned().collect();
        let is_flat = inner.is_sorted_by_key(|cycle| cycle.start);
        let front_end = inner.last().filter(|_| is_flat)?.end + 1;
        let body = copier.live(outer.inside());
        if body.iter().filter(|value| !copier.op(**value).is_leaf()).count() > MAX_BODY_NODES {
            return None;
        }
        let mut changing: BTreeSet<Value> = copier.live(outer.variables.clone()).into_iter().collect();
        let depends = |value: Value, on: &BTreeSet<Value>| copier.op(value).operands().iter().any(|it| on.contains(it));
        while let Some(&value) = body.iter().find(|it| !changing.contains(it) && depends(**it, &changing)) {
            changing.insert(value);
        }
        let mut nest = Self { outer, inner, test, front_end, changing, updates: Vec::new() };
        nest.updates = (0..copier.plan.arrays.len()).filter_map(|array| nest.update(copier, array)).collect();
        Some(nest)
    }

    fn accesses(&self, copier: &Copier, array: usize) -> Vec<(Value, Access)> {
        copier.plan.accesses_of(array).filter(|(value, _)| self.outer.inside().contains(value)).collect()
    }

    fn update(&self, copier: &Copier, array: usize) -> Option<Update> {
        let plan = copier.plan;
        let [(load, access), (store, same)] = self.accesses(copier, array)[..] else { return None };
        let inner =
            self.inner.iter().find(|cycle| cycle.inside().contains(&load) && cycle.inside().contains(&store))?;
        let is_in_place = plan.arrays[array].is_buffered && access == same && plan.code.is_shared(access.place);
        let is_moved = plan.code.step(access.place.offset, inner).is_some_and(|step| step != 0);
        if !is_in_place || !is_moved || plan.is_store(load) || !plan.is_store(store) || self.changing.contains(&load) {
            return None;
        }
        let uses = |user: Value, values: &[Value]| copier.op(user).operands().iter().any(|it| values.contains(it));
        let mut chain = vec![load];
        for value in copier.live(load..store) {
            if uses(value, &chain) && !copier.op(value).is_statement() {
                chain.push(value);
            }
        }
        let is_own = |value: Value| value == store || chain.contains(&value) || !uses(value, &chain);
        (uses(store, &chain) && plan.live().all(is_own)).then(|| Update { load, steps: chain[1..].to_vec(), store })
    }

    /// Whether the front of an iteration needs nothing that the iterations before it leave.
    fn is_sound(&self, copier: &Copier) -> bool {
        let code = &copier.plan.code;
        let is_known_early =
            |value: &Value| !self.outer.variables.contains(value) || code.step(*value, self.outer).is_some();
        let can_run_in_step = |value: Value| match *copier.op(value) {
            ref op if !op.operands().iter().all(is_known_early) => false,
            Op::Guard(_) | Op::Detour(_) => false,
            Op::Repeat(_) | Op::Test(_) | Op::While(_) => value == self.test || !self.changing.contains(&value),
            _ if self.updates.iter().any(|update| [update.load, update.store].contains(&value)) => true,
            Op::Load(array, _) | Op::Store(array, ..) => self.keeps_iterations_apart(copier, array),
            _ => true,
        };
        self.inner.iter().all(|cycle| cycle.test.is_some())
            && copier.live(self.outer.start + 1..self.front_end).into_iter().all(can_run_in_step)
    }

    /// Whether no iteration stores to a number of an array that another touches.
    fn keeps_iterations_apart(&self, copier: &Copier, array: usize) -> bool {
        let plan = copier.plan;
        let accesses = self.accesses(copier, array);
        let Some(&(_, store)) = accesses.iter().find(|(value, _)| plan.is_store(*value)) else {
            return plan.arrays[array].is_buffered || plan.arrays[array].is_fixed();
        };
        plan.arrays[array].is_buffered
            && plan.code.is_shared(store.place)
            && plan.code.step(store.place.offset, self.outer).is_some_and(|step| step != 0)
            && accesses.iter().all(|(_, access)| access.place == store.place)
    }

    /// Makes a loop that runs so many iterations at a time, while that many are left. Its variables have been made.
    fn copy(&self, copier: &mut Copier, iterations: usize) {
        let variables = copier.live(self.outer.variables.clone());
        copier.node(self.outer.start);
        let start = copier.copies.clone();
        let mut copies = Vec::new();
        for iteration in 0..iterations {
            copier.copies.clone_from(&start);
            for &variable in &variables {
                let Some(step) = copier.plan.code.step(variable, self.outer).filter(|_| iteration > 0) else {
                    continue;
                };
                let ahead = copier.new.integer(copier.plan.code.scalar(variable), step * iteration as i64);
                copier.copies[variable] = copier.new.binary(Operator::Add, start[variable], ahead);
            }
            copier.range(self.outer.start + 1..self.test + 1);
            copies.push(copier.copies.clone());
        }

        self.copy_front(copier, &mut copies);
        let mut carried: Vec<Value> = variables.iter().map(|variable| start[*variable]).collect();
        for iteration in copies {
            copier.copies = iteration;
            for (variable, value) in std::iter::zip(&variables, &carried) {
                copier.copies[*variable] = *value;
            }
            copier.range(self.front_end..self.outer.end);
            carried = variables.iter().map(|variable| copier.copies[copier.ends(*variable).1]).collect();
        }
        for (variable, next) in std::iter::zip(variables, carried) {
            copier.new.set_next(start[variable], next);
            copier.copies[variable] = start[variable];
        }
        copier.close(self.outer);
    }

    /// `copies` has what `Copier::copies` would for each iteration.
    fn copy_front(&self, copier: &mut Copier, copies: &mut [Vec<Value>]) {
        for value in copier.live(self.test + 1..self.front_end) {
            if let Some(update) = self.updates.iter().find(|it| it.store == value || it.steps.contains(&value)) {
                if update.store == value {
                    update.copy(copier, copies);
                }
                continue;
            }
            let ending = self.inner.iter().find(|cycle| cycle.end == value);
            let mut first_copy = None;
            for iteration in copies.iter_mut() {
                std::mem::swap(&mut copier.copies, iteration);
                match (ending, first_copy) {
                    (Some(cycle), _) => copier.carry_on(cycle),
                    (_, Some(copy)) if !self.changing.contains(&value) => copier.copies[value] = copy,
                    _ if matches!(copier.op(value), Op::Carried(..)) => copier.carry(value),
                    _ => copier.node(value),
                }
                first_copy.get_or_insert(copier.copies[value]);
                std::mem::swap(&mut copier.copies, iteration);
            }
            if let Some(cycle) = ending {
                copier.copies.clone_from(&copies[0]);
                copier.close(cycle);
            }
        }
    }
}

impl Update {
    fn copy(&self, copier: &mut Copier, copies: &[Vec<Value>]) {
        let Op::Store(_, _, stored) = *copier.op(self.store) else { return };
        let mut current = copies[0][self.load];
        for iteration in copies {
            copier.copies.clone_from(iteration);
            copier.copies[self.load] = current;
            for &step in &self.steps {
                copier.node(step);
            }
            current = copier.copies[stored];
        }
        copier.node(self.store);
    }
}
