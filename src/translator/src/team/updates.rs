//! Rewriting a nest's updates of memory, so that increments can be atomic and inner loops keep their sums in registers.

use std::collections::HashMap;
use std::mem::take;

use crate::nest::{For, Object, Op, Statement, Value, Values, accesses, all};
use crate::number::{Number, Operator, Scalar};

/// Makes each store to `row` add terms to a load of its own, with no other store to the row between them. Then the
/// store is right as an atomic increment too, if the load yields zero. Returns whether all stores have that form.
///
/// `current` has the address and the value of what has been loaded or stored since the last store.
pub fn separate_increments(
    values: &mut Values,
    statements: &mut Vec<Statement>,
    row: Object,
    mut current: Vec<(Value, Value)>,
) -> bool {
    let mut is_separate = true;
    for mut statement in take(statements) {
        let access = statement.access(values).filter(|access| values.object(access.address) == Some(row));
        match (&mut statement, access) {
            (Statement::Let(load), Some(access)) => current.push((access.address, *load)),
            (Statement::Store { address, value }, Some(_)) => {
                let before = take(&mut current).into_iter().rfind(|(known, _)| known == address);
                current.push((*address, *value));
                match before.filter(|&(_, before)| adds_to(values, *value, before)) {
                    Some((_, before)) => {
                        let load = values.source(Op::Load(*address), values.kind(before), None);
                        statements.push(Statement::Let(load));
                        *value = values.substitute(*value, &mut HashMap::from([(before, load)]));
                    }
                    None => is_separate = false,
                }
            }
            (other, _) => {
                let at_start = if other.is_loop() { Vec::new() } else { current.clone() };
                for block in other.blocks_mut() {
                    is_separate &= separate_increments(values, block, row, at_start.clone());
                    if addresses(values, block, row).next().is_some() {
                        current.clear();
                    }
                }
            }
        }
        statements.push(statement);
    }
    is_separate
}

/// Whether `sum` is `start` plus or minus terms that do not depend on it.
fn adds_to(values: &Values, sum: Value, start: Value) -> bool {
    let is_term = |term: Value| !values.ingredients([term]).contains(&start);
    match *values.op(sum) {
        _ if sum == start => true,
        Op::Binary(Operator::Add, a, b) if is_term(a) => adds_to(values, b, start),
        Op::Binary(Operator::Add | Operator::Subtract, a, b) => is_term(b) && adds_to(values, a, start),
        _ => false,
    }
}

fn addresses<'a>(values: &'a Values, statements: &'a [Statement], object: Object) -> impl Iterator<Item = Value> + 'a {
    accesses(values, statements)
        .map(|access| access.address)
        .filter(move |&address| values.object(address) == Some(object))
}

/// Moves the load and the store of `out[i] += ...` out of a loop over `j`. The device's compiler cannot: it does not know
/// that arguments differ. The terms for one of the `increments` may be summed before they are added.
pub fn keep_in_registers(values: &mut Values, statements: &mut Vec<Statement>, increments: &[Object]) {
    for mut statement in take(statements) {
        for block in statement.blocks_mut() {
            keep_in_registers(values, block, increments);
        }
        let Statement::For(mut repeated) = statement else {
            statements.push(statement);
            continue;
        };
        let mut before = Vec::new();
        let mut after = Vec::new();
        while let Some(update) = Update::find(values, &repeated, increments) {
            update.hoist(values, &mut repeated, &mut before, &mut after);
        }
        if before.is_empty() {
            statements.push(Statement::For(repeated));
            continue;
        }
        let zero = values.int(0);
        let runs = values.binary(Operator::Greater, repeated.count, zero);
        let whole = [before, vec![Statement::For(repeated)], after].concat();
        match values.constant(runs) {
            Some(runs) if runs == Number::truth(true) => statements.extend(whole),
            _ => statements.push(Statement::If(runs, whole, Vec::new())),
        }
    }
}

/// A load and then a store, in each iteration of a loop, of one place in an argument.
struct Update {
    address: Value,
    load: Value,
    stored: Value,
    /// Whether the loop reaches no other place in the argument.
    is_alone: bool,
}

impl Update {
    fn find(values: &Values, repeated: &For, increments: &[Object]) -> Option<Self> {
        if all(&repeated.body).iter().any(|it| matches!(it, Statement::Leave(_))) {
            return None;
        }
        let sources = repeated.sources(values);
        repeated.body.iter().enumerate().find_map(|(position, statement)| {
            let &Statement::Store { address, value: stored } = statement else { return None };
            let object = values.object(address).filter(|it| matches!(it, Object::Argument(_)))?;
            let load = repeated.body[..position].iter().rev().find_map(|earlier| match *earlier {
                Statement::Let(load) if *values.op(load) == Op::Load(address) => Some(load),
                _ => None,
            })?;
            let is_alone = addresses(values, &repeated.body, object).count() == 2;
            let may_move = !values.depends_on(address, &sources) && (is_alone || increments.contains(&object));
            may_move.then_some(Self { address, load, stored, is_alone })
        })
    }

    fn hoist(self, values: &mut Values, repeated: &mut For, before: &mut Vec<Statement>, after: &mut Vec<Statement>) {
        let Self { address, load: sum, stored, is_alone } = self;
        values.make_variable(sum);
        let outer_load = values.source(Op::Load(address), values.kind(sum), None);
        if is_alone {
            before.extend([Statement::Let(outer_load), Statement::Assign(vec![(sum, outer_load)])]);
            after.push(Statement::Store { address, value: sum });
        } else {
            let nothing = values.number(Number::real(values.scalar(sum).unwrap_or(Scalar::INT), -0.0));
            before.push(Statement::Assign(vec![(sum, nothing)]));
            let value = values.binary(Operator::Add, outer_load, sum);
            after.extend([Statement::Let(outer_load), Statement::Store { address, value }]);
        }
        repeated.body.retain(|it| ![Statement::Let(sum), Statement::Store { address, value: stored }].contains(it));
        match repeated.body.last_mut() {
            Some(Statement::Assign(carried)) => carried.push((sum, stored)),
            _ => repeated.body.push(Statement::Assign(vec![(sum, stored)])),
        }
    }
}
