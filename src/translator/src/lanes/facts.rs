//! Which values are needed, which differ between lanes, and what they cost.

use super::code::{Code, Op, Value};
use crate::number::Operator;

/// A region that costs less than this is cheaper to run than to test for.
const GUARD_COST: usize = 40;
const UNIFORM_GUARD_COST: usize = 6;

/// Each field has an entry for each node.
#[derive(Debug)]
pub struct Facts {
    /// How many live nodes and outputs use it. Control that is kept counts as used.
    pub uses: Vec<usize>,
    /// Whether lanes may differ in it.
    pub varying: Vec<bool>,
    /// Whether it can be computed once, before any element.
    pub invariant: Vec<bool>,
}

impl Facts {
    pub fn of(code: &Code, outputs: &[Value]) -> Self {
        let length = code.nodes.len();
        let mut facts = Self { uses: vec![0; length], varying: varying(code), invariant: Vec::with_capacity(length) };
        for (value, node) in code.nodes.iter().enumerate() {
            let may_trap = matches!(node.op, Op::Lookup(..))
                || matches!(node.op, Op::Binary(Operator::Divide | Operator::Remainder, ..))
                    && !node.scalar.is_floating();
            let is_fixed =
                !facts.varying[value] && !may_trap && !node.op.is_control() && !matches!(node.op, Op::Carried(..));
            facts
                .invariant
                .push(is_fixed && facts.operands(code, value).iter().all(|operand| facts.invariant[*operand]));
        }
        let is_root = |value: &Value| matches!(code.nodes[*value].op, Op::Repeat | Op::While(_) | Op::Detour(_));
        facts.keep(code, outputs.iter().copied().chain((0..length).filter(is_root)).collect());
        facts.keep_worthwhile_guards(code);
        facts
    }

    /// A call on operands that all lanes share is made once, whatever its mask.
    pub fn operands(&self, code: &Code, value: Value) -> Vec<Value> {
        match &code.nodes[value].op {
            Op::Call(_, operands, _) if !self.varying[value] => operands.clone(),
            op => op.operands(),
        }
    }

    fn keep(&mut self, code: &Code, mut pending: Vec<Value>) {
        while let Some(value) = pending.pop() {
            self.uses[value] += 1;
            if self.uses[value] == 1 {
                pending.extend(self.operands(code, value));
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
                open.push((value, spent + if self.varying[mask] { GUARD_COST } else { UNIFORM_GUARD_COST }));
            } else if let Some((start, threshold)) = open.pop_if(|_| node.op == Op::EndGuard) {
                kept.extend([start, value].into_iter().filter(|_| spent >= threshold));
            }
        }
        self.keep(code, kept);
    }

    /// Roughly, in additions of vectors.
    pub fn cost(&self, code: &Code, value: Value) -> usize {
        let node = &code.nodes[value];
        match node.op {
            _ if self.uses[value] == 0 || !self.varying[value] || node.op.is_leaf() => 0,
            Op::Call(..) | Op::While(_) => 40,
            Op::Binary(Operator::Divide | Operator::Remainder, ..) | Op::Math("sqrt", _) | Op::Lookup(..) => 8,
            _ => 1,
        }
    }
}

fn varying(code: &Code) -> Vec<bool> {
    let mut varying = vec![false; code.nodes.len()];
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (value, node) in code.nodes.iter().enumerate() {
            let differs = match &node.op {
                Op::Input(_) | Op::Index(_) => true,
                Op::Call(_, operands, _) => operands.iter().any(|operand| varying[*operand]),
                op => op.operands().iter().any(|operand| varying[*operand]),
            };
            is_settled &= std::mem::replace(&mut varying[value], differs) == differs;
        }
    }
    varying
}
