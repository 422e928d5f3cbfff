//! Which values are needed, and where.

use std::collections::BTreeMap;

use super::Activity;
use super::code::{Code, Op, Port, Value};
use crate::number::Operator;

/// A region that costs less than this is cheaper to run than to test for.
const GUARD_COST: usize = 40;
const UNIFORM_GUARD_COST: usize = 6;

/// Each field has an entry for each node.
#[derive(Clone, Debug)]
pub struct Facts {
    /// How many live nodes and outputs use it. A statement that is kept counts as used.
    pub uses: Vec<usize>,
    /// Whether it can be computed once, before any element.
    pub invariant: Vec<bool>,
}

impl Facts {
    pub fn of(code: &Code, outputs: &BTreeMap<Port, Value>, activity: Option<Activity>) -> Self {
        let length = code.nodes.len();
        let mut facts = Self { uses: vec![0; length], invariant: Vec::with_capacity(length) };
        for (value, node) in code.nodes.iter().enumerate() {
            let may_trap = matches!(node.op, Op::Lookup(..)) || is_integer_division(code, value);
            let is_fixed =
                !node.is_varying && !may_trap && !node.op.is_statement() && !matches!(node.op, Op::Carried(..));
            facts.invariant.push(is_fixed && operands(code, value).iter().all(|operand| facts.invariant[*operand]));
        }
        let is_root = |value: &Value| {
            let op = &code.nodes[*value].op;
            op.is_statement() && !matches!(op, Op::Guard(_) | Op::EndGuard)
        };
        let results = outputs.values().copied().chain(activity.map(|it| it.test));
        facts.keep(code, results.chain((0..length).filter(is_root)).collect());
        facts.keep_worthwhile_guards(code);
        facts
    }

    fn keep(&mut self, code: &Code, mut pending: Vec<Value>) {
        while let Some(value) = pending.pop() {
            self.uses[value] += 1;
            if self.uses[value] == 1 {
                pending.extend(operands(code, value));
            }
        }
    }

    fn keep_worthwhile_guards(&mut self, code: &Code) {
        let mut open = Vec::new();
        let mut spent = 0;
        let mut kept = Vec::new();
        for (value, node) in code.nodes.iter().enumerate() {
            spent += self.cost(code, value);
            if let Op::Guard(mask) = node.op {
                open.push((value, spent + if code.is_varying(mask) { GUARD_COST } else { UNIFORM_GUARD_COST }));
            } else if let Some((start, threshold)) = open.pop_if(|_| node.op == Op::EndGuard) {
                kept.extend([start, value].into_iter().filter(|_| spent >= threshold));
            }
        }
        self.keep(code, kept);
    }

    /// Roughly, in additions of vectors. An access outside a guard has to test its mask itself.
    fn cost(&self, code: &Code, value: Value) -> usize {
        let node = &code.nodes[value];
        match node.op {
            _ if self.uses[value] == 0 => 0,
            Op::While(_) => GUARD_COST,
            Op::Lookup(..) | Op::Load(..) | Op::Store(..) => GUARD_COST / 2,
            _ if !node.is_varying || node.op.is_leaf() => 0,
            Op::Call(..) => 40,
            Op::Binary(Operator::Divide | Operator::Remainder, ..) | Op::Math("sqrt", _) => 8,
            _ => 1,
        }
    }
}

/// The values that a node's code mentions. A call on operands that all lanes share is made whatever its mask.
pub fn operands(code: &Code, value: Value) -> Vec<Value> {
    match &code.nodes[value].op {
        Op::Call(_, operands, _) if !code.is_varying(value) => operands.clone(),
        op => op.operands(),
    }
}

pub fn is_integer_division(code: &Code, value: Value) -> bool {
    let node = &code.nodes[value];
    matches!(node.op, Op::Binary(Operator::Divide | Operator::Remainder, ..)) && !node.scalar.is_floating()
}
