//! Spread loops of which a thread runs several iterations side by side, a statement at a time.
//!
//! A thread that multiplies by a matrix loads an operand for each product, and loads are what limit it. Iterations that
//! run side by side share theirs: those of one point share the matrix's entry, and those of one field the vector's.

use std::collections::{BTreeMap, BTreeSet};

use super::Role;
use super::choice::Choice;
use crate::nest::{For, Nest, Object, Op, Statement, Value, all};

/// A loop over up to this many fields joins the tile of the loop within it.
const MAX_FIELDS: i128 = 6;

pub struct Tile {
    pub spread: For,
    /// The counter and the count of the loop around it, if that has joined.
    pub fields: Option<(Value, i128)>,
    /// The sources that differ between the iterations.
    pub sources: BTreeSet<Value>,
}

/// By the counter of the loop that starts each.
pub fn all_of(nest: &Nest, choice: &Choice, roles: &[Role]) -> BTreeMap<Value, Tile> {
    let tile = |statement: &Statement| match statement {
        Statement::For(repeated) => Some((repeated.counter, of(nest, choice, roles, repeated)?)),
        _ => None,
    };
    all(&nest.body).into_iter().filter_map(tile).collect()
}

/// The tile that a loop makes, by itself or with the one spread loop in it.
fn of(nest: &Nest, choice: &Choice, roles: &[Role], repeated: &For) -> Option<Tile> {
    let values = &nest.values;
    let (spread, fields) = match choice.loops.contains_key(&repeated.counter) {
        true => (repeated, None),
        false => {
            let count = values.constant(repeated.count)?.as_integer();
            let is_recomputed =
                |it: &&Statement| matches!(it, Statement::Let(value) if !matches!(values.op(*value), Op::Load(_)));
            let rest: Vec<&Statement> = repeated.body.iter().filter(|it| !is_recomputed(it)).collect();
            let [Statement::For(inner)] = rest[..] else { return None };
            let may_join = (1..=MAX_FIELDS).contains(&count) && choice.independent.contains(&repeated.counter);
            may_join.then_some((inner, Some((repeated.counter, count))))?
        }
    };
    let sharing = choice.loops.get(&spread.counter)?;
    let within = all(&spread.body);
    let mut sources = spread.sources(values);
    sources.retain(|source| !within.iter().any(|it| matches!(it, Statement::For(inner) if inner.counter == *source)));
    sources.extend(fields.map(|(counter, _)| counter));

    // Iterations beyond the last repeat its loads while it stores, so they must not find addresses in what they load.
    let fits = |statement: &&Statement| match (statement, statement.access(values)) {
        (_, Some(access)) => match values.object(access.address) {
            _ if !access.is_store && !statement.operands().iter().all(|&load| values.is_floating(load)) => false,
            Some(Object::Argument(position)) => roles[position] != Role::Extreme,
            Some(Object::Local(local)) => !access.is_store || choice.shared.contains(&local),
            _ => true,
        },
        (Statement::Let(_) | Statement::Assign(_), _) => true,
        (Statement::If(test, ..) | Statement::For(For { count: test, .. }), _) => !values.depends_on(*test, &sources),
        _ => false,
    };
    let is_plain = sharing.reductions.is_empty() && sharing.needs_atomics.is_empty();
    let is_same_for_all_fields =
        !values.depends_on(spread.count, &sources) && (fields.is_none() || sharing.guards.is_empty());
    (is_plain && is_same_for_all_fields && within.iter().all(fits)).then(|| Tile {
        spread: spread.clone(),
        fields,
        sources,
    })
}
