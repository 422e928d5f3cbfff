//! A kernel as one flat routine on scalars: helpers are inlined, but for those that are called often, and array operations have become loops.
//!
//! Values have no effects, and constants fold as they are built. `to_cpp` and `to_tree` spell a routine out.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::syntax::ScopeId;
use crate::emit::spell;
use crate::number::{Number, Operator, Scalar};

#[derive(Debug)]
pub struct Routine {
    /// It gets the address of each.
    pub arguments: Vec<Rc<Variable>>,
    pub body: Vec<Step>,
    /// All those that a kernel reaches, each before its callers. A helper itself lists none.
    pub helpers: Vec<Rc<Helper>>,
}

#[derive(Debug)]
pub struct Helper {
    pub identifier: String,
    pub routine: Routine,
    /// For each argument, whether it may change it.
    pub writes: Vec<bool>,
}

/// A row of numbers.
#[derive(Debug)]
pub struct Variable {
    pub id: usize,
    pub name: String,
    pub scalar: Scalar,
    /// Unknown only for an argument.
    pub length: Option<usize>,
    pub home: Home,
}

#[derive(Debug)]
pub enum Home {
    Argument,
    Local,
    Table(Vec<Number>),
    /// A copy of one of the program's variables, which is renewed before each loop.
    Copy(Original),
}

/// A variable of a module, a common block or the kernel's host.
#[derive(Clone, Debug)]
pub struct Original {
    pub owner: ScopeId,
    pub name: String,
    /// The components that follow the name, each with its `%`.
    pub path: String,
    pub is_logical: bool,
    pub shape: Vec<usize>,
    /// If it is in a common block, that block's name and a declaration of each member, its own among them.
    pub common: Option<(String, Vec<(String, String)>)>,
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
        let (scalar, computed) = (self.scalar, self.scalar.common(self.scalar));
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

    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.operands.iter().any(|operand| operand.any(test))
    }

    /// If so, it must not stand twice in one expression.
    pub fn has_let(&self) -> bool {
        self.any(&mut |part| matches!(part.op, Op::Let(_)))
    }

    pub fn loads(&self, variable: &Variable) -> bool {
        matches!(&self.op, Op::Load(loaded) if **loaded == *variable)
    }

    /// The same, but with sums and products of integers that wrap around, as those of unsigned ones do.
    pub fn wrapping(&self) -> Self {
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
    if shape.is_empty() { String::new() } else { format!("({})", spell::list(shape.iter().map(usize::to_string))) }
}

pub fn wider(a: Scalar, b: Scalar) -> Scalar {
    std::cmp::max_by_key(a, b, |scalar| (scalar.is_floating(), scalar.bytes()))
}

fn math(function: &str, operands: &[Number]) -> Option<f64> {
    let (a, b) = (operands.first()?.as_real(), operands.last()?.as_real());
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
    /// Calls `visit` on each of `steps`, and on those within them.
    pub fn walk<'a>(steps: &'a [Self], visit: &mut impl FnMut(&'a Self)) {
        for step in steps {
            visit(step);
            match step {
                Self::If(_, a, b) => [a, b].into_iter().for_each(|body| Self::walk(body, visit)),
                Self::While(.., body) | Self::Block(_, body) => Self::walk(body, visit),
                Self::Assign { .. } | Self::Leave(_) | Self::Call(..) => {}
            }
        }
    }

    pub fn leaves(steps: &[Self], label: Label) -> bool {
        let mut found = false;
        Self::walk(steps, &mut |step| found |= matches!(step, Self::Leave(left) if *left == label));
        found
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
        let mut all = BTreeMap::new();
        Self::walk(steps, &mut |step| all.extend(step.targets().into_iter().map(|it| (it.id, it.clone()))));
        all
    }

    /// The variables that steps mention, by their ids.
    pub fn variables(steps: &[Self]) -> BTreeMap<usize, Rc<Variable>> {
        let mut all = BTreeMap::new();
        let mut add = |variable: &Rc<Variable>| _ = all.insert(variable.id, variable.clone());
        Self::walk(steps, &mut |step| {
            let values = match step {
                Self::Assign { variable, index, value } => {
                    add(variable);
                    vec![index, value]
                }
                Self::Call(_, addresses) => {
                    for (variable, _) in addresses {
                        add(variable);
                    }
                    addresses.iter().map(|(_, index)| index).collect()
                }
                Self::If(test, ..) | Self::While(_, test, _) => vec![test],
                Self::Block(..) | Self::Leave(_) => Vec::new(),
            };
            for value in values {
                value.any(&mut |part| {
                    if let Op::Load(variable) | Op::Let(variable) | Op::IsGiven(variable) = &part.op {
                        add(variable);
                    }
                    false
                });
            }
        });
        all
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
                Self::Call(_, addresses) => addresses.iter_mut().for_each(|(_, index)| *index = index.wrapping()),
                Self::Leave(_) => {}
            }
        }
    }
}

impl Routine {
    /// The variables that it mentions, in the order in which they were made.
    pub fn variables(&self) -> Vec<Rc<Variable>> {
        Step::variables(&self.body).into_values().collect()
    }

    /// The tables and the copies that it or a helper mentions, in that order too.
    pub fn globals(&self) -> Vec<Rc<Variable>> {
        let mut all = Step::variables(&self.body);
        for helper in &self.helpers {
            all.extend(Step::variables(&helper.routine.body));
        }
        all.into_values().filter(|variable| variable.is_global()).collect()
    }

    /// The most that its locals and its helpers' take at once.
    pub fn local_bytes(&self) -> usize {
        let is_own =
            |variable: &Rc<Variable>| matches!(variable.home, Home::Local) && !self.arguments.contains(variable);
        let own = self.variables().into_iter().filter(is_own).map(|it| it.length.unwrap_or(0) * it.scalar.bytes());
        own.chain(self.helpers.iter().map(|helper| helper.routine.local_bytes())).sum()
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
        matches!(self.home, Home::Table(_) | Home::Copy(_))
    }

    pub fn original(&self) -> Option<&Original> {
        if let Home::Copy(original) = &self.home { Some(original) } else { None }
    }
}
