//! Rearranging loops so that the one over a row is outermost, and its sums stay in registers. No operation changes.

use std::collections::{BTreeMap, HashMap};

use crate::nest::{Access, For, Object, Op, Polynomial, Statement, Value, Values, accesses, has_exit, independence};
use crate::number::Operator;
use crate::tree::Kind;

/// Swaps the loops of `for j: for i: y[i] += a[j][i] * x[j]`, if the iterations of the inner loop are then independent.
pub fn interchange(values: &Values, outer: &For, dats: &[usize]) -> Option<For> {
    let (Statement::For(inner), before) = outer.body.split_last()? else { return None };
    let is_plain = before.iter().all(|statement| matches!(statement, Statement::Let(_)))
        && !matches!(inner.body.last(), Some(Statement::Assign(_)))
        && !values.depends_on(inner.count, &outer.sources(values))
        && !has_exit(&inner.body);
    let body = [before, &inner.body].concat();
    let swapped = For { body: vec![Statement::For(For { body, ..*outer })], ..*inner };
    // The inner count is computed first now, even if the outer loop has no iterations.
    let is_safe = values.ingredients([inner.count]).into_iter().all(|part| {
        !before.contains(&Statement::Let(part)) && !inner.body.contains(&Statement::Let(part))
            || values.is_variable(part)
    });
    (is_plain && is_safe && independence(values, &swapped, dats)?.is_empty()).then_some(swapped)
}

/// Keeps what an inner loop updates at fixed addresses in variables. `count` is that of a loop around the statements.
pub fn promote(values: &mut Values, statements: Vec<Statement>, count: Value, dats: &[usize]) -> Vec<Statement> {
    let rewrite = |statement| match statement {
        Statement::For(mut inner) => {
            inner.body = promote(values, inner.body, count, dats);
            with_variables(values, inner, count, dats)
        }
        other => other,
    };
    statements.into_iter().map(rewrite).collect()
}

fn with_variables(values: &mut Values, mut repeated: For, outer_count: Value, dats: &[usize]) -> Statement {
    let places = fixed_places(values, &repeated, outer_count, dats);
    if places.is_empty() || has_exit(&repeated.body) {
        return Statement::For(repeated);
    }
    let mut before = Vec::new();
    let mut first = Vec::new();
    let mut after = Vec::new();
    // The variable for each place, and its value so far in an iteration.
    let mut held: BTreeMap<Polynomial, (Value, Value)> = BTreeMap::new();
    for Access { address, kind, .. } in places {
        let [loaded, variable] = [Op::Load(address), Op::Phi].map(|op| values.source(op, kind, None));
        before.push(Statement::Let(loaded));
        first.push((variable, loaded));
        after.push(Statement::Store { address, value: variable });
        held.insert(values.polynomial(address).clone(), (variable, variable));
    }
    let mut replaced = HashMap::new();
    let mut body = Vec::new();
    for mut statement in std::mem::take(&mut repeated.body) {
        let place = statement.access(values).and_then(|access| held.get_mut(values.polynomial(access.address)));
        match (place, &statement) {
            (Some((_, current)), Statement::Let(load)) => drop(replaced.insert(*load, *current)),
            (Some((_, current)), Statement::Store { value, .. }) => *current = values.substitute(*value, &mut replaced),
            _ => {
                substitute(values, &mut statement, &mut replaced);
                body.push(statement);
            }
        }
    }
    let mut next = match body.pop_if(|last| matches!(last, Statement::Assign(_))) {
        Some(Statement::Assign(pairs)) => pairs,
        _ => Vec::new(),
    };
    next.extend(held.into_values());
    body.push(Statement::Assign(next));
    let zero = values.int(0);
    let has_iterations = values.binary(Operator::Greater, repeated.count, zero);
    before.extend([Statement::Assign(first), Statement::For(For { body, ..repeated })]);
    Statement::If(has_iterations, [before, after].concat(), Vec::new())
}

/// The places that each iteration stores to, and that no other access of the loop can reach.
fn fixed_places(values: &Values, repeated: &For, outer_count: Value, dats: &[usize]) -> Vec<Access> {
    let sources = repeated.sources(values);
    let accesses: Vec<Access> = accesses(values, &repeated.body).collect();
    let direct: Vec<Access> = repeated.body.iter().filter_map(|it| it.access(values)).collect();
    let storage = |access: &Access| match values.object(access.address) {
        Some(Object::Argument(position)) => Some(Object::Argument(dats[position])),
        other => other,
    };
    // The outer loop has iterations, so a multiple of its count is not zero.
    let is_same_or_apart = |a: &Access, b: &Access| {
        let gap = values.polynomial(a.address) - values.polynomial(b.address);
        let is_constant = |it: &Polynomial| it.as_constant().is_some();
        a.kind == b.kind
            && (is_constant(&gap) || gap.divide(values.polynomial(outer_count)).as_ref().is_some_and(is_constant))
    };
    let is_fixed = |store: &&Access| {
        let related = || accesses.iter().filter(|other| storage(other) == storage(store));
        store.is_store
            && matches!(store.kind, Kind::Number(_))
            && related().count() == direct.iter().filter(|other| storage(other) == storage(store)).count()
            && related().all(|other| !values.depends_on(other.address, &sources) && is_same_or_apart(store, other))
    };
    let by_place = direct.iter().filter(is_fixed).map(|store| (values.polynomial(store.address), *store));
    by_place.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn substitute(values: &mut Values, statement: &mut Statement, replaced: &mut HashMap<Value, Value>) {
    match statement {
        Statement::Let(value) => match *values.op(*value) {
            Op::Load(address) => {
                let moved = Op::Load(values.substitute(address, replaced));
                let load = values.source(moved, values.kind(*value), values.object(*value));
                replaced.insert(std::mem::replace(value, load), load);
            }
            _ => *value = values.substitute(*value, replaced),
        },
        Statement::If(value, ..) | Statement::For(For { count: value, .. }) => {
            *value = values.substitute(*value, replaced)
        }
        Statement::Store { address, value } => {
            *address = values.substitute(*address, replaced);
            *value = values.substitute(*value, replaced);
        }
        Statement::Assign(pairs) => {
            for (_, it) in pairs {
                *it = values.substitute(*it, replaced);
            }
        }
        _ => {}
    }
    for inner in statement.blocks_mut().into_iter().flatten() {
        substitute(values, inner, replaced);
    }
}
