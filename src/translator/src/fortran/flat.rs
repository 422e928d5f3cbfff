//! A kernel as one flat routine on scalars: array operations have become loops, and most helpers are inlined.
//!
//! Values have no effects, and constants fold as they are built. `to_cpp` and `to_tree` spell a routine out.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::original::Original;
use crate::location::Location;
use crate::number::{Number, Operator, Scalar};
use crate::spell;
use crate::traverse::preorder;

/// The length, on a GPU, of an automatic array whose size may differ between elements. All its threads have that much.
pub const GUARDED_LENGTH: usize = 256;

#[derive(Debug, Default)]
pub struct Routine {
    /// It gets the address of each.
    pub arguments: Vec<Rc<Variable>>,
    pub body: Vec<Step>,
    /// All those that a kernel reaches, each before its callers. A helper itself lists none.
    pub helpers: Vec<Rc<Helper>>,
    /// Its automatic arrays whose sizes can be worked out before the loop.
    pub capacities: Vec<Capacity>,
    /// If it is a kernel that may hand an element over. Its last argument is then the element's number.
    pub recovery: Option<Recovery>,
}

#[derive(Debug)]
pub struct Capacity {
    pub array: Rc<Variable>,
    /// It needs at most the largest of these. They depend only on copies, facts and globals that the kernel only reads.
    pub sizes: Vec<Value>,
}

/// How a kernel leaves an element as it found it.
#[derive(Debug)]
pub struct Recovery {
    pub save: Vec<Step>,
    pub restore: Vec<Step>,
    pub marks: Rc<Variable>,
}

/// Gives the element up, for the Fortran kernel to run after the loop.
#[derive(Debug)]
pub struct HandOver {
    pub location: Location,
    pub reason: String,
    /// The locals that the Fortran may read here.
    pub reads: Vec<Rc<Variable>>,
}

#[derive(Debug)]
pub struct Helper {
    pub identifier: String,
    pub routine: Routine,
    /// For each argument, whether it may change it.
    pub writes: Vec<bool>,
    pub hands_over: bool,
}

/// A row of numbers.
#[derive(Debug)]
pub struct Variable {
    pub id: usize,
    pub name: String,
    pub scalar: Scalar,
    /// Unknown only for an argument or a copy.
    pub length: Option<usize>,
    pub home: Home,
}

#[derive(Debug)]
pub enum Home {
    Argument,
    Local,
    /// A local whose size is known only when the program runs. Its length is the most that this may be.
    Automatic,
    Table(Vec<Number>),
    /// A copy of one of the program's variables, which is renewed before each loop. One of unknown length is reached
    /// through a pointer, and may be the variable itself.
    Copy(Original),
    Fact(Fact),
}

/// What the library tells a kernel before each loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// The dim of the argument at this position.
    Dim(usize),
    /// 1 if that argument is an `op_arg_idx`, else 0.
    IsIndex(usize),
    /// The address at which a GPU marks the elements that it hands over.
    Marks,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub scalar: Scalar,
    pub op: Op,
    pub operands: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Number(Number),
    /// The operand is the index, from 0.
    Load(Rc<Variable>),
    /// In an array's element, the position along this dimension, from 0.
    Position(usize),
    /// Whether an optional argument has an address.
    IsGiven(Rc<Variable>),
    Negate,
    Binary(Operator),
    Convert,
    /// A function of `<math.h>`, named as for doubles.
    Math(&'static str),
    /// Evaluates only the operand that the first one picks.
    Choose,
    /// Yields the second operand, in which the variable holds the first.
    Let(Rc<Variable>),
}

pub type Label = usize;

#[derive(Debug)]
pub enum Step {
    Assign {
        variable: Rc<Variable>,
        index: Value,
        value: Value,
    },
    If(Value, Vec<Step>, Vec<Step>),
    While(Label, Value, Vec<Step>),
    Block(Label, Vec<Step>),
    /// Goes to the end of the enclosing loop or block with this label.
    Leave(Label),
    /// Passes the address of each variable's element at this index.
    Call(Rc<Helper>, Vec<(Rc<Variable>, Value)>),
    /// The steps that follow it never run, but show what the Fortran kernel goes on to do.
    HandOver(HandOver),
    /// An automatic array gets this size. None is left in a finished routine.
    Reserve(Rc<Variable>, Value),
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self { scalar: number.scalar, op: Op::Number(number), operands: Vec::new() }
    }
}

impl Value {
    pub fn new(scalar: Scalar, op: Op, operands: Vec<Self>) -> Self {
        Self { scalar, op, operands }.folded()
    }

    pub fn whole(scalar: Scalar, value: i128) -> Self {
        Number::integer(scalar, value).into()
    }

    pub fn int(value: i128) -> Self {
        Self::whole(Scalar::INT, value)
    }

    pub fn truth(value: bool) -> Self {
        Number::truth(value).into()
    }

    pub fn position(dimension: usize) -> Self {
        Self::new(Scalar::INT, Op::Position(dimension), Vec::new())
    }

    pub fn load(variable: &Rc<Variable>, index: Self) -> Self {
        Self::new(variable.scalar, Op::Load(variable.clone()), vec![index])
    }

    /// The load of a variable that holds one number.
    pub fn of(variable: &Rc<Variable>) -> Self {
        Self::load(variable, Self::int(0))
    }

    pub fn number(&self) -> Option<Number> {
        if let Op::Number(number) = self.op { Some(number) } else { None }
    }

    pub fn integer(&self) -> Option<i128> {
        self.number().filter(|number| !number.scalar.is_floating()).map(Number::as_integer)
    }

    pub fn convert(self, to: Scalar) -> Self {
        if self.scalar == to { self } else { Self::new(to, Op::Convert, vec![self]) }
    }

    /// The operands meet in the wider type. Narrow integers are computed as `int`, as in C++.
    pub fn binary(self, operator: Operator, other: Self) -> Self {
        let wider = wider(self.scalar, other.scalar);
        let computed = wider.common(wider);
        let operands = [self, other].map(|operand| operand.convert(computed)).into();
        match operator.compares() {
            true => Self::new(Scalar::Bool, Op::Binary(operator), operands),
            false => Self::new(computed, Op::Binary(operator), operands).convert(wider),
        }
    }

    pub fn negate(self) -> Self {
        let scalar = self.scalar;
        let computed = self.scalar.common(self.scalar);
        Self::new(computed, Op::Negate, vec![self.convert(computed)]).convert(scalar)
    }

    pub fn math(function: &'static str, operands: Vec<Self>) -> Self {
        let scalar = operands.iter().map(|operand| operand.scalar).fold(Scalar::Float, wider);
        Self::new(scalar, Op::Math(function), operands.into_iter().map(|it| it.convert(scalar)).collect())
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        let scalar = wider(then.scalar, otherwise.scalar);
        Self::new(scalar, Op::Choose, vec![self, then.convert(scalar), otherwise.convert(scalar)])
    }

    pub fn not(self) -> Self {
        self.choose(Self::truth(false), Self::truth(true))
    }

    pub fn and(self, other: Self) -> Self {
        self.choose(other, Self::truth(false))
    }

    pub fn or(self, other: Self) -> Self {
        self.choose(Self::truth(true), other)
    }

    /// Rebuilds it, with whatever `replacement` yields in place of a part.
    pub fn replace(&self, replacement: &impl Fn(&Self) -> Option<Self>) -> Self {
        replacement(self).unwrap_or_else(|| {
            Self::new(self.scalar, self.op.clone(), self.operands.iter().map(|it| it.replace(replacement)).collect())
        })
    }

    /// An array's element at these positions.
    pub fn at(&self, positions: &[Self]) -> Self {
        self.replace(&|part| {
            if let Op::Position(dimension) = part.op { positions.get(dimension).cloned() } else { None }
        })
    }

    /// Itself, and all the values within it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        preorder(std::slice::from_ref(self), |value| value.operands.iter().collect())
    }

    /// If so, it must not stand twice in one expression.
    pub fn has_let(&self) -> bool {
        self.parts().any(|part| matches!(part.op, Op::Let(_)))
    }

    pub fn loads(&self, variable: &Variable) -> bool {
        matches!(&self.op, Op::Load(loaded) if **loaded == *variable)
    }

    /// The same, but with sums and products of integers that wrap around, as those of unsigned ones do.
    fn wrapping(&self) -> Self {
        self.replace(&|part| {
            let Scalar::Signed(bytes) = part.scalar else { return None };
            let may_overflow =
                matches!(part.op, Op::Negate | Op::Binary(Operator::Add | Operator::Subtract | Operator::Multiply));
            let operands = part.operands.iter().map(|operand| operand.wrapping().convert(Scalar::Unsigned(bytes)));
            may_overflow
                .then(|| Self::new(Scalar::Unsigned(bytes), part.op.clone(), operands.collect()).convert(part.scalar))
        })
    }

    fn folded(mut self) -> Self {
        let numbers: Option<Vec<Number>> = self.operands.iter().map(Self::number).collect();
        let constant = match (&self.op, numbers.as_deref(), self.operands.first().and_then(Self::number)) {
            (Op::Choose, _, Some(test)) => {
                return self.operands.swap_remove(if test.as_integer() != 0 { 1 } else { 2 });
            }
            (Op::Let(variable), _, Some(number)) => {
                return self.operands[1].replace(&|part| part.loads(variable).then(|| number.into()));
            }
            (Op::Load(variable), Some([index]), _) => match &variable.home {
                Home::Table(numbers) => {
                    usize::try_from(index.as_integer()).ok().and_then(|it| numbers.get(it).copied())
                }
                _ => None,
            },
            (Op::Negate, Some([a]), _) => Some(a.negate()),
            (Op::Convert, Some([a]), _) => Some(a.convert(self.scalar)),
            (Op::Binary(operator), Some([a, b]), _) => a.apply(*operator, *b),
            (Op::Math(function), Some(numbers), _) => math(function, numbers).map(|it| Number::real(self.scalar, it)),
            _ => None,
        };
        // Not every GPU compiler can spell the numbers that are not finite.
        constant.filter(|number| number.as_real().is_finite()).map_or(self, Self::from)
    }
}

/// What follows an array's name in its declaration.
pub fn dimensions(shape: &[usize]) -> String {
    if shape.is_empty() { String::new() } else { format!("({})", spell::list(shape.iter())) }
}

pub fn wider(a: Scalar, b: Scalar) -> Scalar {
    std::cmp::max_by_key(a, b, |scalar| (scalar.is_floating(), scalar.bytes()))
}

fn math(function: &str, operands: &[Number]) -> Option<f64> {
    let a = operands.first()?.as_real();
    let b = operands.last()?.as_real();
    Some(match function {
        "sqrt" => a.sqrt(),
        "fabs" => a.abs(),
        "exp" => a.exp(),
        "log" => a.ln(),
        "log10" => a.log10(),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tan" => a.tan(),
        "asin" => a.asin(),
        "acos" => a.acos(),
        "atan" => a.atan(),
        "sinh" => a.sinh(),
        "cosh" => a.cosh(),
        "tanh" => a.tanh(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "trunc" => a.trunc(),
        "round" => a.round(),
        "pow" => a.powf(b),
        "atan2" => a.atan2(b),
        "hypot" => a.hypot(b),
        "fmod" => a % b,
        "copysign" => a.copysign(b),
        _ => return None,
    })
}

impl Step {
    /// Each of `steps`, followed by those within it.
    pub fn all(steps: &[Self]) -> impl Iterator<Item = &Self> {
        preorder(steps, |step| match step {
            Self::If(_, then, otherwise) => then.iter().chain(otherwise).collect(),
            Self::While(.., body) | Self::Block(_, body) => body.iter().collect(),
            _ => Vec::new(),
        })
    }

    pub fn leaves(steps: &[Self], label: Label) -> bool {
        Self::all(steps).any(|step| matches!(step, Self::Leave(left) if *left == label))
    }

    /// The first of `steps`, or of their helpers', that hands the element over.
    pub fn first_hand_over(steps: &[Self]) -> Option<&HandOver> {
        Self::all(steps).find_map(|step| match step {
            Self::HandOver(hand_over) => Some(hand_over),
            Self::Call(helper, _) if helper.hands_over => Self::first_hand_over(&helper.routine.body),
            _ => None,
        })
    }

    /// Its own values, less those of the steps within it.
    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Assign { index, value, .. } => vec![index, value],
            Self::Call(_, addresses) => addresses.iter().map(|(_, index)| index).collect(),
            Self::If(value, ..) | Self::While(_, value, _) | Self::Reserve(_, value) => vec![value],
            Self::Block(..) | Self::Leave(_) | Self::HandOver(_) => Vec::new(),
        }
    }

    /// The variables that it may assign to, less those of the steps within it.
    pub fn targets(&self) -> Vec<&Rc<Variable>> {
        match self {
            Self::Assign { variable, .. } => vec![variable],
            Self::Call(helper, addresses) => {
                addresses.iter().zip(&helper.writes).filter(|(_, writes)| **writes).map(|((it, _), _)| it).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The variables that steps may assign to, by their ids.
    pub fn written(steps: &[Self]) -> BTreeMap<usize, Rc<Variable>> {
        Self::all(steps).flat_map(Self::targets).map(|it| (it.id, it.clone())).collect()
    }

    /// The variables that steps mention, by their ids.
    pub fn variables(steps: &[Self]) -> BTreeMap<usize, Rc<Variable>> {
        let mut all = Vec::new();
        for step in Self::all(steps) {
            match step {
                Self::Assign { variable, .. } => all.push(variable),
                Self::Call(_, addresses) => all.extend(addresses.iter().map(|(variable, _)| variable)),
                _ => {}
            }
            for part in step.values().into_iter().flat_map(Value::parts) {
                if let Op::Load(variable) | Op::Let(variable) | Op::IsGiven(variable) = &part.op {
                    all.push(variable);
                }
            }
        }
        all.into_iter().map(|it| (it.id, it.clone())).collect()
    }

    /// Has the integers that steps compute wrap around.
    pub fn wrap(steps: &mut [Self]) {
        for step in steps {
            match step {
                Self::Assign { index, value, .. } => {
                    *index = index.wrapping();
                    *value = value.wrapping();
                }
                Self::If(test, then, otherwise) => {
                    *test = test.wrapping();
                    Self::wrap(then);
                    Self::wrap(otherwise);
                }
                Self::While(_, test, body) => {
                    *test = test.wrapping();
                    Self::wrap(body);
                }
                Self::Block(_, body) => Self::wrap(body),
                Self::Call(_, addresses) => {
                    for (_, index) in addresses {
                        *index = index.wrapping();
                    }
                }
                Self::Leave(_) | Self::HandOver(_) | Self::Reserve(..) => {}
            }
        }
    }
}

impl Routine {
    /// The variables that it mentions, in the order in which they were made.
    pub fn variables(&self) -> Vec<Rc<Variable>> {
        let mut all = Step::variables(&self.body);
        if let Some(Recovery { save, restore, marks }) = &self.recovery {
            all.extend(Step::variables(save));
            all.extend(Step::variables(restore));
            all.insert(marks.id, marks.clone());
        }
        all.into_values().collect()
    }

    /// Its helpers, and then itself.
    fn with_helpers(&self) -> impl Iterator<Item = &Self> {
        self.helpers.iter().map(|helper| &helper.routine).chain([self])
    }

    /// The tables, the copies and the facts that it or a helper mentions, in that order too.
    pub fn globals(&self) -> Vec<Rc<Variable>> {
        let all = self.with_helpers().flat_map(Self::variables).filter(|variable| variable.is_global());
        all.map(|variable| (variable.id, variable)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Those of them that change from loop to loop.
    pub fn constants(&self) -> Vec<Rc<Variable>> {
        self.globals().into_iter().filter(|variable| !matches!(variable.home, Home::Table(_))).collect()
    }

    /// Its own and its helpers'.
    pub fn all_capacities(&self) -> Vec<&Capacity> {
        self.with_helpers().flat_map(|routine| &routine.capacities).collect()
    }

    /// The most that its locals and its helpers' take at once, given how long each is.
    pub fn local_bytes(&self, length: impl Fn(&Variable) -> usize) -> usize {
        let own = |routine: &Self| {
            let locals = routine.variables().into_iter().filter(|it| it.is_local() && !routine.arguments.contains(it));
            locals.map(|local| length(&local) * local.scalar.bytes()).sum::<usize>()
        };
        self.with_helpers().map(own).sum()
    }

    pub fn writes(&self, variable: &Variable) -> bool {
        Step::written(&self.body).contains_key(&variable.id)
    }
}

impl Variable {
    /// Its name in C++. The number keeps it apart from keywords, functions and other inlined copies.
    pub fn identifier(&self) -> String {
        let name: String = self.name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        format!("{name}_{}", self.id)
    }

    pub fn is_global(&self) -> bool {
        matches!(self.home, Home::Table(_) | Home::Copy(_) | Home::Fact(_))
    }

    pub fn is_local(&self) -> bool {
        matches!(self.home, Home::Local | Home::Automatic)
    }

    pub fn is_automatic(&self) -> bool {
        matches!(self.home, Home::Automatic)
    }

    /// Whether it is a copy of unknown length.
    pub fn is_behind_pointer(&self) -> bool {
        self.is_global() && self.length.is_none()
    }

    /// Its length, if all of that is in use.
    pub fn fixed_length(&self) -> Option<usize> {
        self.length.filter(|_| !self.is_automatic())
    }

    pub fn original(&self) -> Option<&Original> {
        if let Home::Copy(original) = &self.home { Some(original) } else { None }
    }
}
