//! Shapes of a kernel's results that save work when they are stored.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, Op, Port, Value};
use super::{Operand, Treatment};
use crate::number::Operator;

/// A test that tells in which lanes the kernel changes anything, as after `if (dry) return;`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    pub test: Value,
    /// What the test is in those lanes.
    pub when: bool,
}

/// The test that all of the outputs wait on, if a batch that fails it saves storing rows.
pub fn activity(code: &Code, operands: &[Operand], outputs: &BTreeMap<Port, Value>) -> Option<Activity> {
    if code.nodes.iter().any(|node| matches!(node.op, Op::Store(..))) {
        return None;
    }
    let is_unchanged = |port: &Port, value: Value| code.nodes[value].op == Op::Input(*port);
    let of_output = |(port, value): (&Port, &Value)| match code.nodes[*value].op {
        // A loop's variable has its final value only after the loop.
        Op::Select(test, ..) if matches!(code.nodes[test].op, Op::Carried(..)) => None,
        Op::Select(test, _, otherwise) if is_unchanged(port, otherwise) => Some(Activity { test, when: true }),
        Op::Select(test, then, _) if is_unchanged(port, then) => Some(Activity { test, when: false }),
        _ => None,
    };
    let is_row = |port: &Port| matches!(operands[port.arg].treatment, Treatment::Update | Treatment::Scatter);
    let mut changed = outputs.iter().filter(|(port, value)| !is_unchanged(port, **value)).map(of_output);
    let first = changed.next()?;
    first.filter(|_| outputs.keys().any(is_row) && changed.all(|other| other == first))
}

/// Finds the rows, by argument and slot, whose increments only take away, and makes what they take their outputs.
/// A flux that one row gains and another loses is then rearranged into rows only once.
pub fn take_subtractions(
    code: &Code,
    operands: &[Operand],
    outputs: &mut BTreeMap<Port, Value>,
) -> BTreeSet<(usize, usize)> {
    let taken = |port: &Port, value: Value| match code.nodes[value].op {
        Op::Binary(Operator::Subtract, before, term) if code.nodes[before].op == Op::Input(*port) => Some(term),
        _ => None,
    };
    let row = |port: &Port| (port.arg, port.slot);
    let mut rows: BTreeSet<_> =
        outputs.keys().filter(|port| operands[port.arg].treatment == Treatment::Scatter).map(row).collect();
    for (port, _) in outputs.iter().filter(|(port, value)| taken(port, **value).is_none()) {
        rows.remove(&row(port));
    }
    for (port, value) in outputs.iter_mut().filter(|(port, _)| rows.contains(&row(port))) {
        *value = taken(port, *value).unwrap_or(*value);
    }
    rows
}
