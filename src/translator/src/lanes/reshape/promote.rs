//! Keeping a number of a buffer in a register for all of an innermost loop that stores: `y[i]` in
//! `for (j...) y[i] += a[j] * x[j]`, and `x[j]` in `for (i...) y[i] += a[i] * x[j]`.

use std::collections::BTreeMap;

use super::copier::Copier;
use crate::lanes::code::{Access, Cycle, Op, Place, Value};
use crate::lanes::facts;

pub fn numbers(copier: &mut Copier, cycle: &Cycle) -> bool {
    let Some(head) = copier.head(cycle) else { return false };
    let body = copier.live(head.end..cycle.end);
    let promoted = promotable(copier, cycle, &body);
    if promoted.is_empty() {
        return false;
    }

    // A loop that makes no iteration may have a place that is not there.
    let variables = copier.live(cycle.variables.clone());
    for &variable in &variables {
        copier.copies[variable] = copier.copies[copier.ends(variable).0];
    }
    copier.range(head.clone());
    let runs = copier.copies[copier.op(head.end).operands()[0]];
    let mut held = BTreeMap::new();
    for (array, Access { place, mask }) in promoted {
        let place = Place { offset: hoist(copier, place.offset, head.end), index: None };
        let mask = hoist(copier, mask, head.end);
        let access = Access { place, mask: copier.new.and(mask, runs) };
        let first = copier.new.push(Op::Load(array, access), copier.plan.arrays[array].scalar.stored_as());
        held.insert(array, (access, copier.new.carry(first)));
    }

    for variable in variables {
        copier.carry(variable);
    }
    copier.node(cycle.start);
    copier.range(head);
    let mut current: BTreeMap<usize, Value> = held.iter().map(|(array, (_, variable))| (*array, *variable)).collect();
    for value in body {
        match *copier.op(value) {
            Op::Load(array, _) if held.contains_key(&array) => copier.copies[value] = current[&array],
            Op::Store(array, _, stored) if held.contains_key(&array) => {
                current.insert(array, copier.copies[stored]);
            }
            _ => copier.node(value),
        }
    }
    copier.carry_on(cycle);
    copier.close(cycle);
    for (array, (access, variable)) in held.into_iter().filter(|(array, (_, first))| current[array] != *first) {
        copier.new.set_next(variable, current[&array]);
        copier.new.push(Op::Store(array, access, variable), copier.new.scalar(variable));
    }
    true
}

/// The buffers that a loop without branches touches in only one place. If it stores nothing, compilers see those.
fn promotable(copier: &Copier, cycle: &Cycle, body: &[Value]) -> BTreeMap<usize, Access> {
    let is_straight = !body.iter().any(|value| matches!(copier.op(*value), Op::Repeat(_) | Op::Guard(_)));
    if !is_straight || !body.iter().any(|value| copier.plan.is_store(*value)) {
        return BTreeMap::new();
    }
    let accesses = || body.iter().filter_map(|value| copier.op(*value).array_access());
    let is_promotable = |&(array, access): &(usize, Access)| {
        copier.plan.arrays[array].is_buffered
            && copier.plan.code.is_shared(access.place)
            && access.values().into_iter().all(|value| is_invariant(copier, value, cycle))
            && accesses().all(|other| other.0 != array || other.1 == access)
    };
    accesses().filter(is_promotable).collect()
}

/// Whether a value is the same in all iterations, and can safely be worked out before any.
fn is_invariant(copier: &Copier, value: Value, cycle: &Cycle) -> bool {
    let op = copier.op(value);
    let is_in_head = cycle.test.is_some_and(|test| value < test);
    match op {
        _ if cycle.variables.contains(&value) => false,
        _ if value < cycle.start || op.is_leaf() => true,
        Op::Load(..) => false,
        Op::Lookup(..) | Op::Call(..) if !is_in_head => false,
        _ if facts::is_integer_division(&copier.plan.code, value) && !is_in_head => false,
        _ => op.operands().into_iter().all(|operand| is_invariant(copier, operand, cycle)),
    }
}

/// Copies a value, with what it needs of the nodes from `first` on.
fn hoist(copier: &mut Copier, value: Value, first: Value) -> Value {
    if value >= first {
        for operand in copier.op(value).operands() {
            hoist(copier, operand, first);
        }
        copier.node(value);
    }
    copier.copies[value]
}
