//! The numbers and pointers of a nest, and their construction with constants folded.

use std::collections::{BTreeSet, HashMap};

use super::Polynomial;
use crate::number::{Number, Operator, Scalar};
use crate::traverse::reachable;
use crate::tree::{Kind, Program};

/// A position in `Values`. A value's operands come before it.
pub type Value = usize;

/// A longer polynomial is of no use, and counts as one atom.
const MAX_TERMS: usize = 24;

/// What a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Object {
    /// The values of the parameter at this position, in any of its slots.
    Argument(usize),
    /// The pointers of a vector argument.
    Slots(usize),
    /// Any variable that kernels only read, or what a pointer in one leads to.
    Table,
    /// One of `Nest::local_bytes`.
    Local(usize),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Number(Number),
    Null,
    /// The address of an argument, of its slots or of a local.
    Start(Object),
    /// The address of one of the program's globals.
    Global(usize),
    /// The address so many times `bytes` beyond another.
    Offset(Value, Value, i64),
    /// A load from memory that does not change while the kernel runs.
    Read(Value),
    /// A load from other memory, at the place of its `Statement::Let`.
    Load(Value),
    /// A variable, which `Statement::Assign` sets.
    Phi,
    /// That of a `For`.
    Counter,
    Negate(Value),
    Binary(Operator, Value, Value),
    Convert(Value),
    Math(&'static str, Vec<Value>),
    /// Both sides may be computed.
    Select(Value, Value, Value),
}

impl Op {
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Self::Number(_) | Self::Null | Self::Start(_) | Self::Global(_) | Self::Phi | Self::Counter => Vec::new(),
            Self::Read(a) | Self::Load(a) | Self::Negate(a) | Self::Convert(a) => vec![*a],
            Self::Offset(a, b, _) | Self::Binary(_, a, b) => vec![*a, *b],
            Self::Select(test, a, b) => vec![*test, *a, *b],
            Self::Math(_, operands) => operands.clone(),
        }
    }

    /// Whether its value depends on where it stands, and not just on its operands.
    pub fn is_source(&self) -> bool {
        matches!(self, Self::Load(_) | Self::Phi | Self::Counter)
    }
}

#[derive(Clone, Debug)]
struct Node {
    op: Op,
    kind: Kind,
    /// `None` for a number, and for a pointer that can only be null.
    object: Option<Object>,
    polynomial: Polynomial,
    /// The sources that it is computed from.
    sources: BTreeSet<Value>,
}

#[derive(Clone, Debug)]
pub struct Values {
    nodes: Vec<Node>,
    known: HashMap<(Op, Kind), Value>,
    global_bytes: Vec<usize>,
}

impl Values {
    pub fn new(program: &Program) -> Self {
        let global_bytes = program.globals.iter().map(|global| global.bytes).collect();
        Self { nodes: Vec::new(), known: HashMap::new(), global_bytes }
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn op(&self, value: Value) -> &Op {
        &self.nodes[value].op
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.nodes[value].kind
    }

    /// `None` for a pointer.
    pub fn scalar(&self, value: Value) -> Option<Scalar> {
        if let Kind::Number(scalar) = self.kind(value) { Some(scalar) } else { None }
    }

    pub fn is_floating(&self, value: Value) -> bool {
        self.scalar(value).is_some_and(Scalar::is_floating)
    }

    pub fn object(&self, pointer: Value) -> Option<Object> {
        self.nodes[pointer].object
    }

    /// The position of the parameter whose values a pointer points into.
    pub fn argument(&self, pointer: Value) -> Option<usize> {
        if let Object::Argument(position) = self.object(pointer)? { Some(position) } else { None }
    }

    /// For a pointer, in bytes.
    pub fn polynomial(&self, value: Value) -> &Polynomial {
        &self.nodes[value].polynomial
    }

    pub fn sources(&self, value: Value) -> &BTreeSet<Value> {
        &self.nodes[value].sources
    }

    pub fn depends_on(&self, value: Value, sources: &BTreeSet<Value>) -> bool {
        !self.sources(value).is_disjoint(sources)
    }

    pub fn constant(&self, value: Value) -> Option<Number> {
        if let Op::Number(number) = self.op(value) { Some(*number) } else { None }
    }

    /// Whether its own operation is cheap, and can neither fault nor raise a flag. Such a value needs no `Let`.
    pub fn is_free(&self, value: Value) -> bool {
        match self.op(value) {
            Op::Read(_) | Op::Math(..) | Op::Binary(Operator::Divide | Operator::Remainder, ..) => false,
            Op::Binary(_, a, _) | Op::Convert(a) => !self.is_floating(*a) && !self.is_floating(value),
            _ => true,
        }
    }

    /// Whether it is read from a fixed place in a global variable, which is always safe.
    pub fn is_variable(&self, value: Value) -> bool {
        let Op::Read(address) = *self.op(value) else { return false };
        let Op::Global(global) = *self.op(self.base(address)) else { return false };
        // A table may be indexed beyond its end where the kernel never gets.
        let is_within = |offset: i64| (0..self.global_bytes[global] as i64).contains(&offset);
        self.displacement(address).as_constant().is_some_and(is_within)
            && self.ingredients([address]).into_iter().all(|part| self.is_free(part) && !self.op(part).is_source())
    }

    /// Whether it may be computed where the kernel would not have.
    pub fn is_speculatable(&self, value: Value) -> bool {
        self.is_free(value) || self.is_variable(value)
    }

    /// The value and all that it is computed from, as far as the sources.
    pub fn ingredients(&self, values: impl IntoIterator<Item = Value>) -> BTreeSet<Value> {
        reachable(values, |value| if self.op(value).is_source() { Vec::new() } else { self.op(value).operands() })
    }

    /// The pointer that an address is an offset from.
    pub fn base(&self, address: Value) -> Value {
        if let Op::Offset(base, ..) = self.op(address) { self.base(*base) } else { address }
    }

    /// For a pointer into one of two objects, as `std::max` returns, the test that picks, and each side.
    pub fn alternatives(&self, pointer: Value) -> Option<(Value, [Value; 2])> {
        match *self.op(pointer) {
            Op::Select(test, a, b) if self.object(pointer) == Some(Object::Unknown) => Some((test, [a, b])),
            _ => None,
        }
    }

    /// The bytes from its base to an address.
    pub fn displacement(&self, address: Value) -> Polynomial {
        self.polynomial(address) - self.polynomial(self.base(address))
    }

    /// A new load, variable or counter.
    pub fn source(&mut self, op: Op, kind: Kind, object: Option<Object>) -> Value {
        let value = self.nodes.len();
        self.nodes.push(Node { op, kind, object, polynomial: Polynomial::atom(value), sources: [value].into() });
        value
    }

    /// Turns a load into a variable.
    pub fn make_variable(&mut self, load: Value) {
        self.nodes[load].op = Op::Phi;
    }

    pub fn add(&mut self, op: Op, kind: Kind) -> Value {
        let key = (op, kind);
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        let value = self.nodes.len();
        let op = key.0.clone();
        let polynomial = self.expand(&op, kind).filter(|it| it.terms().count() <= MAX_TERMS);
        let polynomial = polynomial.unwrap_or_else(|| Polynomial::atom(value));
        let sources = op.operands().into_iter().flat_map(|operand| self.sources(operand)).copied().collect();
        let object = if kind == Kind::Pointer { self.target(&op) } else { None };
        self.nodes.push(Node { op, kind, object, polynomial, sources });
        self.known.insert(key, value);
        value
    }

    fn target(&self, op: &Op) -> Option<Object> {
        match *op {
            Op::Start(object) => Some(object),
            Op::Offset(base, ..) => self.object(base),
            Op::Select(_, a, b) => either(self.object(a), self.object(b)),
            Op::Read(address) => match self.object(address) {
                Some(Object::Slots(position)) => Some(Object::Argument(position)),
                _ => Some(Object::Table),
            },
            Op::Global(_) => Some(Object::Table),
            _ => None,
        }
    }

    fn expand(&self, op: &Op, kind: Kind) -> Option<Polynomial> {
        let of = |value: &Value| self.polynomial(*value);
        match op {
            _ if !is_linear(kind) => None,
            Op::Number(number) => Some(Polynomial::constant(number.as_integer() as i64)),
            Op::Offset(base, index, bytes) => Some(of(base) + &(of(index) * &Polynomial::constant(*bytes))),
            Op::Negate(a) => Some(&Polynomial::default() - of(a)),
            Op::Convert(a) if is_linear(self.kind(*a)) => Some(of(a).clone()),
            Op::Binary(Operator::Add, a, b) => Some(of(a) + of(b)),
            Op::Binary(Operator::Subtract, a, b) => Some(of(a) - of(b)),
            Op::Binary(Operator::Multiply, a, b) => Some(of(a) * of(b)),
            Op::Binary(Operator::ShiftLeft, a, b) => {
                let places = of(b).as_constant().filter(|places| (0..31).contains(places))?;
                Some(of(a) * &Polynomial::constant(1 << places))
            }
            _ => None,
        }
    }

    pub fn number(&mut self, number: Number) -> Value {
        self.add(Op::Number(number), Kind::Number(number.scalar))
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.number(Number::integer(Scalar::INT, value.into()))
    }

    pub fn zero(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Number(scalar) => self.number(Number::integer(scalar, 0)),
            Kind::Pointer => self.add(Op::Null, kind),
        }
    }

    pub fn offset(&mut self, base: Value, index: Value, bytes: i64) -> Value {
        if let Some((test, sides)) = self.alternatives(base) {
            let [a, b] = sides.map(|side| self.offset(side, index, bytes));
            return self.select(test, a, b);
        }
        let index = match self.constant(index).map(Number::as_integer) {
            Some(0) => return base,
            Some(index) => self.number(Number::integer(Scalar::Signed(8), index)),
            None => index,
        };
        self.add(Op::Offset(base, index, bytes), Kind::Pointer)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        match self.constant(a) {
            Some(number) => self.number(number.negate()),
            None => self.add(Op::Negate(a), self.kind(a)),
        }
    }

    /// The difference of two pointers is in bytes.
    pub fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        if let Some(number) = self.constant(a).zip(self.constant(b)).and_then(|(a, b)| a.apply(operator, b)) {
            return self.number(number);
        }
        let integer = |value| self.constant(value).filter(|it| !it.scalar.is_floating()).map(Number::as_integer);
        match (integer(a), operator, integer(b)) {
            (_, Operator::Add | Operator::Subtract, Some(0)) | (_, Operator::Multiply | Operator::Divide, Some(1)) => a,
            (Some(0), Operator::Add, _) | (Some(1), Operator::Multiply, _) => b,
            (Some(0), Operator::Multiply, _) => a,
            (_, Operator::Multiply, Some(0)) => b,
            _ => {
                let scalar = if operator.compares() { Some(Scalar::Bool) } else { self.scalar(a) };
                self.add(Op::Binary(operator, a, b), Kind::Number(scalar.unwrap_or(Scalar::Signed(8))))
            }
        }
    }

    pub fn convert(&mut self, a: Value, to: Scalar) -> Value {
        match self.constant(a) {
            _ if self.scalar(a) == Some(to) => a,
            Some(number) => self.number(number.convert(to)),
            None if to == Scalar::Bool => {
                let zero = self.zero(self.kind(a));
                self.binary(Operator::NotEqual, a, zero)
            }
            None => self.add(Op::Convert(a), Kind::Number(to)),
        }
    }

    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        match self.constant(test).map(Number::as_integer) {
            _ if a == b => a,
            Some(0) => b,
            Some(_) => a,
            None => self.add(Op::Select(test, a, b), self.kind(a)),
        }
    }

    /// What `value` would be with each key of `replaced` replaced, which also gets what has been worked out.
    pub fn substitute(&mut self, value: Value, replaced: &mut HashMap<Value, Value>) -> Value {
        if let Some(known) = replaced.get(&value) {
            return *known;
        }
        let op = self.op(value).clone();
        let kind = self.kind(value);
        let operands = if op.is_source() { Vec::new() } else { op.operands() };
        let new: Vec<Value> = operands.iter().map(|operand| self.substitute(*operand, replaced)).collect();
        let result = match (op, kind) {
            _ if new == operands => value,
            (Op::Offset(.., bytes), _) => self.offset(new[0], new[1], bytes),
            (Op::Read(_), _) => self.add(Op::Read(new[0]), kind),
            (Op::Negate(_), _) => self.negate(new[0]),
            (Op::Binary(operator, ..), _) => self.binary(operator, new[0], new[1]),
            (Op::Convert(_), Kind::Number(to)) => self.convert(new[0], to),
            (Op::Math(function, _), _) => self.add(Op::Math(function, new), kind),
            _ => self.select(new[0], new[1], new[2]),
        };
        replaced.insert(value, result);
        result
    }

    /// A polynomial of numbers, as an `int`.
    pub fn evaluate(&mut self, polynomial: &Polynomial) -> Value {
        let mut sum = self.int(0);
        for (factors, coefficient) in polynomial.terms() {
            let mut product = self.int(coefficient.into());
            for factor in factors {
                let factor = self.convert(*factor, Scalar::INT);
                product = self.binary(Operator::Multiply, product, factor);
            }
            sum = self.binary(Operator::Add, sum, product);
        }
        sum
    }
}

/// Whether sums and products of it hold modulo 2³².
pub fn is_linear(kind: Kind) -> bool {
    matches!(kind, Kind::Pointer | Kind::Number(Scalar::Signed(4..) | Scalar::Unsigned(4..)))
}

/// What a pointer points into if it may be either of two.
pub fn either(a: Option<Object>, b: Option<Object>) -> Option<Object> {
    match (a, b) {
        (Some(a), Some(b)) if a != b => Some(Object::Unknown),
        _ => a.or(b),
    }
}
