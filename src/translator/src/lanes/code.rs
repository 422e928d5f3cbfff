//! Code in which each value is computed in one place, and its construction with constants folded.

use std::collections::HashMap;
use std::ops::Range;

use crate::number::{Number, Operator, Scalar, is_vector_function};

/// A position in `Code::nodes`.
pub type Value = usize;

/// The type of addresses, and of distances in bytes.
pub const ADDRESS: Scalar = Scalar::Signed(8);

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
    /// What this address, which was read from another table, points to.
    Behind(Value),
}

/// Where a number is in a table or an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// In bytes. Lanes share as much of the place as can stand here.
    pub offset: Value,
    /// A further index that differs between lanes, and the bytes that each step of it adds.
    pub index: Option<(Value, i64)>,
}

/// One load or store, which only the lanes of `mask` may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub mask: Value,
}

impl Access {
    pub fn values(mut self) -> Vec<Value> {
        self.operands().into_iter().map(|operand| *operand).collect()
    }

    fn operands(&mut self) -> Vec<&mut Value> {
        let Self { place: Place { offset, index }, mask } = self;
        [offset, mask].into_iter().chain(index.as_mut().map(|(index, _)| index)).collect()
    }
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
    /// The address of one of the program's globals.
    Start(usize),
    /// The number so many bytes into a table, which is known to be there.
    Read(Table, usize),
    Lookup(Table, Access),
    /// A number of one of `Plan::arrays`.
    Load(usize, Access),
    Store(usize, Access, Value),
    Negate(Value),
    Not(Value),
    Binary(Operator, Value, Value),
    Convert(Value),
    Select(Value, Value, Value),
    /// A function that is cheap on all lanes at once.
    Math(&'static str, Vec<Value>),
    /// A function that is called for each lane of the mask.
    Call(&'static str, Vec<Value>, Value),
    /// A variable of the loop that follows: its first value, and its value after each iteration.
    Carried(Value, Value),
    /// Starts a region that may be skipped if the mask has no lane. Its values are zero then.
    Guard(Value),
    EndGuard,
    /// Starts a loop, which runs only if the mask has a lane.
    Repeat(Value),
    /// Leaves the loop unless this holds. All lanes share it.
    Test(Value),
    /// Goes back to `Repeat` while the mask has a lane.
    While(Value),
    /// If the mask has a lane, these elements must run one at a time instead.
    Detour(Value),
}

impl Op {
    pub fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Number(_) | Self::Input(_) | Self::Index(_) | Self::IsActive(_) | Self::Read(..) => Vec::new(),
            Self::Start(_) | Self::EndGuard => Vec::new(),
            Self::Negate(a) | Self::Not(a) | Self::Convert(a) => vec![a],
            Self::Guard(a) | Self::Repeat(a) | Self::Test(a) | Self::While(a) | Self::Detour(a) => vec![a],
            Self::Binary(_, a, b) | Self::Carried(a, b) => vec![a, b],
            Self::Select(test, a, b) => vec![test, a, b],
            Self::Math(_, operands) => operands.iter_mut().collect(),
            Self::Call(_, operands, mask) => operands.iter_mut().chain([mask]).collect(),
            Self::Lookup(Table::Behind(a), access) | Self::Store(_, access, a) => {
                access.operands().into_iter().chain([a]).collect()
            }
            Self::Lookup(_, access) | Self::Load(_, access) => access.operands(),
        }
    }

    pub fn operands(&self) -> Vec<Value> {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }

    /// The array that it loads from or stores to, and how.
    pub fn array_access(&self) -> Option<(usize, Access)> {
        if let Self::Load(array, access) | Self::Store(array, access, _) = *self { Some((array, access)) } else { None }
    }

    /// Whether it needs no code of its own, and so belongs to no region.
    pub fn is_leaf(&self) -> bool {
        use Op::*;
        matches!(self, Number(_) | Input(_) | Index(_) | IsActive(_) | Start(_) | Read(..))
    }

    /// Whether it is there for its effect, and has no value.
    pub fn is_statement(&self) -> bool {
        use Op::*;
        matches!(self, Guard(_) | EndGuard | Repeat(_) | Test(_) | While(_) | Detour(_) | Store(..))
    }
}

/// A loop in the code.
#[derive(Clone, Debug)]
pub struct Cycle {
    /// Its `Op::Carried` nodes.
    pub variables: Vec<Value>,
    /// Its `Op::Repeat`.
    pub start: Value,
    /// Its `Op::Test`, if all lanes make the same iterations.
    pub test: Option<Value>,
    /// Its `Op::While`.
    pub end: Value,
}

impl Cycle {
    pub fn inside(&self) -> Range<Value> {
        self.start + 1..self.end
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub scalar: Scalar,
    /// The first of the kernel's variables to hold it.
    pub name: Option<String>,
    /// Whether lanes may differ in it. Within a loop, more values may prove to when that ends.
    pub is_varying: bool,
}

#[derive(Clone, Debug, Default)]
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

    pub fn is_varying(&self, value: Value) -> bool {
        self.nodes[value].is_varying
    }

    /// Whether all lanes have the same place.
    pub fn is_shared(&self, place: Place) -> bool {
        place.index.is_none() && !self.is_varying(place.offset)
    }

    fn varies(&self, op: &Op) -> bool {
        match op {
            Op::Input(_) | Op::Index(_) | Op::Load(..) | Op::Store(..) => true,
            // With operands that all lanes share, these are done once, whatever their masks.
            Op::Call(_, operands, _) => operands.iter().any(|operand| self.is_varying(*operand)),
            Op::Lookup(Table::Behind(address), _) if self.is_varying(*address) => true,
            Op::Lookup(_, access) => !self.is_shared(access.place),
            op => op.operands().into_iter().any(|operand| self.is_varying(operand)),
        }
    }

    /// Finds what varies among the nodes from `first` on, now that their loops' variables have next values.
    pub fn settle(&mut self, first: Value) {
        let mut is_settled = false;
        while !is_settled {
            is_settled = true;
            for value in first..self.nodes.len() {
                if !self.is_varying(value) && self.varies(&self.nodes[value].op) {
                    self.nodes[value].is_varying = true;
                    is_settled = false;
                }
            }
        }
    }

    /// The loops, each after those within it.
    pub fn cycles(&self) -> Vec<Cycle> {
        let mut variables = Vec::new();
        let mut open: Vec<Cycle> = Vec::new();
        let mut closed = Vec::new();
        for (value, node) in self.nodes.iter().enumerate() {
            match (&node.op, open.last_mut()) {
                (Op::Carried(..), _) => variables.push(value),
                (Op::Repeat(_), _) => {
                    open.push(Cycle { variables: std::mem::take(&mut variables), start: value, test: None, end: value })
                }
                (Op::Test(_), Some(cycle)) => cycle.test = Some(value),
                (Op::While(_), _) => closed.extend(open.pop().map(|cycle| Cycle { end: value, ..cycle })),
                _ => {}
            }
        }
        closed
    }

    /// By how much an integer grows in each iteration of a loop, if that is known to be constant.
    pub fn step(&self, value: Value, cycle: &Cycle) -> Option<i64> {
        let step = |value: Value| self.step(value, cycle);
        let integer = |value: Value| self.constant(value).map(|number| number.as_integer() as i64);
        match self.nodes[value].op {
            Op::Carried(_, next) if cycle.variables.contains(&value) => match self.nodes[next].op {
                _ if self.scalar(value).is_floating() => None,
                Op::Binary(Operator::Add, own, by) | Op::Binary(Operator::Add, by, own) if own == value => integer(by),
                Op::Binary(Operator::Subtract, own, by) if own == value => integer(by)?.checked_neg(),
                _ => None,
            },
            ref op if value < cycle.start || op.is_leaf() => Some(0),
            Op::Binary(Operator::Add, a, b) => step(a)?.checked_add(step(b)?),
            Op::Binary(Operator::Subtract, a, b) => step(a)?.checked_sub(step(b)?),
            Op::Binary(Operator::Multiply, a, b) if integer(a).is_some() => step(b)?.checked_mul(integer(a)?),
            Op::Binary(Operator::Multiply, a, b) if integer(b).is_some() => step(a)?.checked_mul(integer(b)?),
            Op::Convert(a) if self.scalar(value).bytes() >= self.scalar(a).bytes() => step(a),
            Op::Carried(..) | Op::Load(..) => None,
            ref op => op.operands().into_iter().all(|operand| step(operand) == Some(0)).then_some(0),
        }
    }

    /// A variable of the next loop, which keeps its first value unless it is given another.
    pub fn carry(&mut self, first: Value) -> Value {
        self.push(Op::Carried(first, first), self.scalar(first))
    }

    pub fn set_next(&mut self, variable: Value, value: Value) {
        if let Op::Carried(_, next) = &mut self.nodes[variable].op {
            *next = value;
        }
    }

    /// Appends a node even if there is one like it.
    pub fn push(&mut self, op: Op, scalar: Scalar) -> Value {
        let is_varying = self.varies(&op);
        self.nodes.push(Node { op, scalar, name: None, is_varying });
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

    /// Whether `mask` is seen to have no lane that `wider` lacks.
    pub fn implies(&self, mask: Value, wider: Value) -> bool {
        let is_within = |part: Value| self.implies(part, wider);
        mask == wider
            || self.known_truth(wider) == Some(true)
            || matches!(self.nodes[mask].op, Op::Binary(Operator::And, a, b) if mask > wider && (is_within(a) || is_within(b)))
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.logic(Operator::And, true, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.logic(Operator::Or, false, a, b)
    }

    fn logic(&mut self, operator: Operator, identity: bool, a: Value, b: Value) -> Value {
        match (self.known_truth(a), self.known_truth(b)) {
            (Some(known), _) if known == identity => b,
            (Some(_), _) => a,
            (_, Some(known)) if known != identity => b,
            (_, known) if known.is_some() || a == b => a,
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
            (Some(true), _) => a,
            (Some(false), _) => b,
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
        let then = self.and(test, a);
        let otherwise = self.and(opposite, b);
        self.or(then, otherwise)
    }

    /// Twice the exponent, if a node is a power of a double that lanes can work out together.
    pub fn halves_of_power(&self, value: Value) -> Option<i32> {
        let Op::Call("pow", operands, _) = &self.nodes[value].op else { return None };
        let halves = 2.0 * self.constant(operands[1]).filter(|it| it.scalar == Scalar::Double)?.as_real();
        // Compilers have their own ways with the powers -1, 0 and 1.
        let is_suitable = halves.fract() == 0.0 && halves.abs() <= 16.0 && ![0.0, 2.0].contains(&halves.abs());
        is_suitable.then_some(halves as i32)
    }

    /// Only the lanes of `mask` need the result.
    pub fn math(&mut self, function: &'static str, operands: Vec<Value>, mask: Value) -> Value {
        let scalar = self.scalar(operands[0]);
        let op = if is_vector_function(function) {
            Op::Math(function, operands)
        } else {
            Op::Call(function, operands, mask)
        };
        self.add(op, scalar)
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
