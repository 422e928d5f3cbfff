//! Whether a kernel uses its increments and reductions in ways that lanes can take apart.

use std::collections::BTreeMap;

use super::code::{Code, Op, Port, Value};
use super::{Operand, Treatment};
use crate::number::Operator;

/// How a value depends on the numbers that accumulate across elements.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Dependence {
    None,
    /// It is the sum at this port, plus terms that depend on nothing.
    Sum(Port),
    /// It is some function of the minimum or maximum at this port.
    Extreme(Port),
    /// It is the payload at this port, unless a comparison with the second port replaced it.
    Payload(Port, Option<Port>),
    Other,
}

/// Checks that each result is the same however the elements are shared among lanes.
pub fn check(code: &Code, operands: &[Operand], outputs: &BTreeMap<Port, Value>) -> Result<(), String> {
    let dependences = dependences(code, operands);
    for (port, value) in outputs {
        let (operand, dependence) = (&operands[port.arg], dependences[*value]);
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
        if !is_sound {
            return Err(match operand.treatment {
                Treatment::Scatter | Treatment::Sum => format!("it does more than add to `{}`", operand.name),
                _ => format!("`{}` may depend on the order of the elements", operand.name),
            });
        }
    }
    let steers = |op: &Op| matches!(op, Op::While(mask) | Op::Detour(mask) if dependences[*mask] != Dependence::None);
    if code.nodes.iter().any(|node| steers(&node.op)) {
        return Err("its path depends on a running total".into());
    }
    Ok(())
}

/// Whether a tie leaves the earlier element as the winner.
fn is_strict(code: &Code, dependences: &[Dependence], extreme: Port) -> bool {
    let is_lenient = |op: &Op| match op {
        Op::Binary(operator, ..) => operator.compares() && !matches!(operator, Operator::Less | Operator::Greater),
        _ => false,
    };
    !code.nodes.iter().zip(dependences).any(|(node, it)| *it == Dependence::Extreme(extreme) && is_lenient(&node.op))
}

fn dependences(code: &Code, operands: &[Operand]) -> Vec<Dependence> {
    // A carried value is first taken to depend as it does on entry. If a round changes that, it is demoted.
    let mut assumed: BTreeMap<Value, Dependence> = BTreeMap::new();
    loop {
        let mut all: Vec<Dependence> = Vec::with_capacity(code.nodes.len());
        for (value, node) in code.nodes.iter().enumerate() {
            all.push(assumed.get(&value).copied().unwrap_or_else(|| dependence(code, &node.op, value, &all, operands)));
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
            if matches!((of[sum], of[term]), (Sum(_), None)) =>
        {
            of[sum]
        }
        Op::Convert(a)
            if matches!(of[a], Sum(_)) && code.scalar(a).is_floating() == code.scalar(value).is_floating() =>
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
