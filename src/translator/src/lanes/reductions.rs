//! Whether a kernel uses its increments and reductions in ways that lanes can take apart.

use std::collections::BTreeMap;

use super::arrays::Array;
use super::code::{Code, Op, Port, Value};
use super::{Operand, Treatment};
use crate::number::Operator;

/// How a value depends on the numbers that accumulate across elements.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Dependence {
    None,
    /// It is the sum at this port, plus terms that depend on nothing.
    Sum(Port),
    /// The same, for the sum that this node loads from an array.
    Loaded(Value),
    /// It is some function of the minimum or maximum at this port.
    Extreme(Port),
    /// It is the payload at this port, unless a comparison with the second port replaced it.
    Payload(Port, Option<Port>),
    Other,
}

/// Checks that each result is the same however the elements are shared among lanes.
pub fn check(
    code: &Code,
    operands: &[Operand],
    arrays: &[Array],
    outputs: &BTreeMap<Port, Value>,
) -> Result<(), String> {
    let dependences = dependences(code, operands, arrays);
    check_stores(code, arrays, &dependences)?;
    for (port, value) in outputs {
        let operand = &operands[port.arg];
        let dependence = dependences[*value];
        let is_sound = match operand.treatment {
            Treatment::Scatter | Treatment::Sum => dependence == Dependence::Sum(*port),
            Treatment::Minimum | Treatment::Maximum => dependence == Dependence::Extreme(*port),
            Treatment::Payload(arg) => {
                let extreme = Port { arg, slot: 0, component: 0 };
                dependence == Dependence::Payload(*port, Some(extreme)) && is_strict(code, &dependences, extreme)
            }
            _ if dependence != Dependence::None => {
                return Err(format!("`{}` depends on a running total", operand.name));
            }
            _ => true,
        };
        match operand.treatment {
            _ if is_sound => {}
            Treatment::Scatter | Treatment::Sum => return Err(format!("it does more than add to `{}`", operand.name)),
            _ => return Err(format!("`{}` may depend on the order of the elements", operand.name)),
        }
    }
    let controls = |op: &Op| match *op {
        Op::While(mask) | Op::Detour(mask) => dependences[mask] != Dependence::None,
        Op::Load(_, access) | Op::Store(_, access, _) => {
            access.values().into_iter().any(|value| dependences[value] != Dependence::None)
        }
        _ => false,
    };
    if code.nodes.iter().any(|node| controls(&node.op)) {
        return Err("its path depends on a running total".into());
    }
    Ok(())
}

/// Lanes load nothing from an array of sums, and add what they store. So each store must go where its load came from,
/// before any other does.
fn check_stores(code: &Code, arrays: &[Array], dependences: &[Dependence]) -> Result<(), String> {
    let cycles = code.cycles();
    for (store, node) in code.nodes.iter().enumerate() {
        let Op::Store(array, access, value) = node.op else { continue };
        let name = &arrays[array].name;
        let pairs_with = |load: Value| {
            let is_same_place =
                code.nodes[load].op.array_access().is_some_and(|it| it.0 == array && it.1.place == access.place);
            let is_store = |it: Value| matches!(code.nodes[it].op, Op::Store(other, ..) if other == array);
            let is_repeated = cycles.iter().any(|it| it.inside().contains(&store) && !it.inside().contains(&load));
            is_same_place && !(load..store).any(is_store) && !is_repeated
        };
        match dependences[value] {
            Dependence::Loaded(load) if pairs_with(load) => {}
            _ if arrays[array].is_sum() => return Err(format!("it does more than add to `{name}`")),
            Dependence::None => {}
            _ => return Err(format!("`{name}` depends on a running total")),
        }
    }
    Ok(())
}

/// Whether a tie leaves the earlier element as the winner.
fn is_strict(code: &Code, dependences: &[Dependence], extreme: Port) -> bool {
    use Operator::*;
    let is_lenient = |op: &Op| matches!(op, Op::Binary(LessEqual | GreaterEqual | Equal | NotEqual, ..));
    !code.nodes.iter().zip(dependences).any(|(node, it)| *it == Dependence::Extreme(extreme) && is_lenient(&node.op))
}

fn dependences(code: &Code, operands: &[Operand], arrays: &[Array]) -> Vec<Dependence> {
    // A carried value is first taken to depend as it does on entry. If an iteration changes that, it is demoted.
    let mut assumed: BTreeMap<Value, Dependence> = BTreeMap::new();
    loop {
        let mut all: Vec<Dependence> = Vec::with_capacity(code.nodes.len());
        for (value, node) in code.nodes.iter().enumerate() {
            all.push(match (assumed.get(&value), &node.op) {
                (Some(known), _) => *known,
                (_, Op::Load(array, _)) if arrays[*array].is_sum() => Dependence::Loaded(value),
                (_, op) => dependence(code, op, value, &all, operands),
            });
        }
        let mut is_settled = true;
        for (value, node) in code.nodes.iter().enumerate() {
            if let Op::Carried(_, next) = node.op {
                let widened = either(all[value], all[next]);
                if widened != all[value] {
                    assumed.insert(value, widened);
                    is_settled = false;
                }
            }
        }
        if is_settled {
            return all;
        }
    }
}

/// What holds for a value that may be `a` or `b`.
fn either(a: Dependence, b: Dependence) -> Dependence {
    use Dependence::*;
    match (a, b) {
        _ if a == b => a,
        (None, Extreme(port)) | (Extreme(port), None) => Extreme(port),
        (Payload(port, Option::None), Payload(other, by)) | (Payload(other, by), Payload(port, Option::None))
            if port == other =>
        {
            Payload(port, by)
        }
        _ => Other,
    }
}

fn dependence(code: &Code, op: &Op, value: Value, of: &[Dependence], operands: &[Operand]) -> Dependence {
    use Dependence::*;
    match *op {
        Op::Input(port) => match operands[port.arg].treatment {
            Treatment::Scatter | Treatment::Sum => Sum(port),
            Treatment::Minimum | Treatment::Maximum => Extreme(port),
            Treatment::Payload(_) => Payload(port, Option::None),
            _ => None,
        },
        Op::Carried(first, _) => of[first],
        Op::Binary(Operator::Add | Operator::Subtract, sum, term) | Op::Binary(Operator::Add, term, sum)
            if matches!((of[sum], of[term]), (Sum(_) | Loaded(_), None)) =>
        {
            of[sum]
        }
        Op::Convert(a)
            if matches!(of[a], Sum(_) | Loaded(_))
                && code.scalar(a).is_floating() == code.scalar(value).is_floating() =>
        {
            of[a]
        }
        Op::Select(test, a, b) => match (of[test], of[a], of[b]) {
            (None, a, b) => either(a, b),
            (Extreme(by), None | Payload(..), old @ Payload(port, _)) => {
                let replaced = either(old, Payload(port, Some(by)));
                if of[a] == None { replaced } else { either(replaced, of[a]) }
            }
            _ => of_any_function(op, of),
        },
        _ => of_any_function(op, of),
    }
}

fn of_any_function(op: &Op, of: &[Dependence]) -> Dependence {
    match op.operands().into_iter().map(|operand| of[operand]).fold(Dependence::None, either) {
        it @ (Dependence::None | Dependence::Extreme(_)) => it,
        _ => Dependence::Other,
    }
}
