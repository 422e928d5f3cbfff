//! Straight-line code in which each value is computed once, and its construction with constants folded.

use std::collections::HashMap;

use crate::number::{Number, Operator, Scalar};

/// A position in `Code::nodes`.
pub type Value = usize;

/// One number of one argument's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port {
    pub arg: usize,
    pub slot: usize,
    pub component: usize,
}

/// Memory that is the same for every element, and does not change during a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Arg(usize),
    Global(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Number(Number),
    /// What a port holds before the kernel runs.
    Input(Port),
    /// The value of an index argument.
    Index(usize),
    /// Whether an optional argument is there.
    IsActive(usize),
    /// The number so many bytes into a table.
    Read(Table, usize),
    Lookup(Table, Value),
    Negate(Value),
    Not(Value),
    Binary(Operator, Value, Value),
    Convert(Value),
    Select(Value, Value, Value),
    /// A function that is cheap on all lanes at once.
    Math(&'static str, Vec<Value>),
    /// A function that is called for each lane of the mask.
    Call(&'static str, Vec<Value>, Value),
    /// A variable of the loop that follows: its first value, and its value after each round.
    Carried(Value, Value),
    /// Starts a region that may be skipped if the mask has no lane. Its values are zero then.
    Guard(Value),
    EndGuard,
    Repeat,
    /// Goes back to `Repeat` while the mask has a lane.
    While(Value),
    /// If the mask has a lane, these elements must run one at a time instead.
    Detour(Value),
}

impl Op {
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Self::Number(_) | Self::Input(_) | Self::Index(_) | Self::IsActive(_) | Self::Read(..) => Vec::new(),
            Self::EndGuard | Self::Repeat => Vec::new(),
            Self::Lookup(_, a) | Self::Negate(a) | Self::Not(a) | Self::Convert(a) => vec![*a],
            Self::Guard(a) | Self::While(a) | Self::Detour(a) => vec![*a],
            Self::Binary(_, a, b) | Self::Carried(a, b) => vec![*a, *b],
            Self::Select(test, a, b) => vec![*test, *a, *b],
            Self::Math(_, operands) => operands.clone(),
            Self::Call(_, operands, mask) => operands.iter().chain([mask]).copied().collect(),
        }
    }

    /// Whether it needs no code of its own, and so belongs to no region.
    pub fn is_leaf(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Input(_) | Self::Index(_) | Self::IsActive(_) | Self::Read(..))
    }

    pub fn is_control(&self) -> bool {
        matches!(self, Self::Guard(_) | Self::EndGuard | Self::Repeat | Self::While(_) | Self::Detour(_))
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub scalar: Scalar,
    /// The first of the kernel's variables to hold it.
    pub name: Option<String>,
}

#[derive(Debug, Default)]
pub struct Code {
    pub nodes: Vec<Node>,
    /// The values that can be reused here.
    known: HashMap<(Op, Scalar), Value>,
}

impl Code {
    pub fn scalar(&self, value: Value) -> Scalar {
        self.nodes[value].scalar
    }

    pub fn constant(&self, value: Value) -> Option<Number> {
        if let Op::Number(number) = self.nodes[value].op { Some(number) } else { None }
    }

    pub fn known_truth(&self, value: Value) -> Option<bool> {
        self.constant(value).map(|number| number.as_integer() != 0)
    }

    /// Appends a node even if there is one like it.
    pub fn push(&mut self, op: Op, scalar: Scalar) -> Value {
        self.nodes.push(Node { op, scalar, name: None });
        self.nodes.len() - 1
    }

    pub fn add(&mut self, op: Op, scalar: Scalar) -> Value {
        let next = self.nodes.len();
        let value = *self.known.entry((op.clone(), scalar)).or_insert(next);
        if value == next { self.push(op, scalar) } else { value }
    }

    /// Ends the region that `start` began. Nothing in it is reused later, as it may not have run.
    pub fn end_region(&mut self, start: Value, end: Op) {
        for node in self.nodes[start..].iter().filter(|node| !node.op.is_leaf()) {
            self.known.remove(&(node.op.clone(), node.scalar));
        }
        self.push(end, Scalar::Bool);
    }

    /// Forgets all but the first `length` nodes.
    pub fn truncate(&mut self, length: usize) {
        for node in self.nodes.drain(length..) {
            self.known.remove(&(node.op, node.scalar));
        }
    }

    pub fn number(&mut self, number: Number) -> Value {
        self.add(Op::Number(number), number.scalar)
    }

    pub fn integer(&mut self, scalar: Scalar, value: i64) -> Value {
        self.number(Number::integer(scalar, value.into()))
    }

    pub fn truth(&mut self, value: bool) -> Value {
        self.number(Number::truth(value))
    }

    pub fn negate(&mut self, a: Value) -> Value {
        match self.constant(a) {
            Some(number) => self.number(number.negate()),
            None => self.add(Op::Negate(a), self.scalar(a)),
        }
    }

    pub fn not(&mut self, a: Value) -> Value {
        match (self.known_truth(a), &self.nodes[a].op) {
            (Some(truth), _) => self.truth(!truth),
            (_, Op::Not(inner)) => *inner,
            _ => self.add(Op::Not(a), Scalar::Bool),
        }
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.logic(Operator::And, true, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.logic(Operator::Or, false, a, b)
    }

    fn logic(&mut self, operator: Operator, identity: bool, a: Value, b: Value) -> Value {
        match (self.known_truth(a), self.known_truth(b)) {
            (Some(known), _) => {
                if known == identity {
                    b
                } else {
                    a
                }
            }
            (_, Some(known)) => {
                if known == identity {
                    a
                } else {
                    b
                }
            }
            _ if a == b => a,
            _ => self.add(Op::Binary(operator, a, b), Scalar::Bool),
        }
    }

    pub fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let scalar = self.scalar(a);
        if let Some(number) = self.constant(a).zip(self.constant(b)).and_then(|(a, b)| a.apply(operator, b)) {
            return self.number(number);
        }
        if scalar == Scalar::Bool && operator == Operator::Xor && self.known_truth(b) == Some(true) {
            return self.not(a);
        }
        self.add(Op::Binary(operator, a, b), if operator.compares() { Scalar::Bool } else { scalar })
    }

    pub fn convert(&mut self, a: Value, to: Scalar) -> Value {
        let from = self.scalar(a);
        match self.constant(a) {
            _ if from == to => a,
            Some(number) => self.number(number.convert(to)),
            None if to == Scalar::Bool => {
                let zero = self.integer(from, 0);
                self.binary(Operator::NotEqual, a, zero)
            }
            None if from == Scalar::Bool => {
                let [one, zero] = [1, 0].map(|value| self.integer(to, value));
                self.select(a, one, zero)
            }
            None => self.add(Op::Convert(a), to),
        }
    }

    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        match (self.known_truth(test), &self.nodes[test].op) {
            _ if a == b => a,
            (Some(truth), _) => {
                if truth {
                    a
                } else {
                    b
                }
            }
            (_, &Op::Not(opposite)) => self.select(opposite, b, a),
            _ if self.scalar(a) == Scalar::Bool => self.select_truth(test, a, b),
            _ => self.add(Op::Select(test, a, b), self.scalar(a)),
        }
    }

    fn select_truth(&mut self, test: Value, a: Value, b: Value) -> Value {
        if self.known_truth(a) == Some(true) {
            return self.or(test, b);
        }
        let opposite = self.not(test);
        let (then, otherwise) = (self.and(test, a), self.and(opposite, b));
        self.or(then, otherwise)
    }

    /// Only the lanes of `mask` need the result.
    pub fn math(&mut self, function: &'static str, operands: Vec<Value>, mask: Value) -> Value {
        let scalar = self.scalar(operands[0]);
        match function {
            "sqrt" | "fabs" | "fmin" | "fmax" | "copysign" => self.add(Op::Math(function, operands), scalar),
            _ => self.add(Op::Call(function, operands, mask), scalar),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(code: &mut Code, arg: usize) -> Value {
        code.add(Op::Input(Port { arg, slot: 0, component: 0 }), Scalar::Double)
    }

    #[test]
    fn a_value_is_computed_once() {
        let mut code = Code::default();
        let [a, b] = [0, 1].map(|arg| input(&mut code, arg));
        assert_eq!(code.binary(Operator::Add, a, b), code.binary(Operator::Add, a, b));
    }

    #[test]
    fn a_value_from_a_guarded_region_is_not_reused_after_it() {
        let mut code = Code::default();
        let a = input(&mut code, 0);
        let mask = code.convert(a, Scalar::Bool);
        let start = code.push(Op::Guard(mask), Scalar::Bool);
        let inside = code.negate(a);
        code.end_region(start, Op::EndGuard);
        assert_ne!(code.negate(a), inside);
    }
}
