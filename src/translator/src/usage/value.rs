//! Symbolic values, and how they depend on the parameter under study: the subject.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Change;
use crate::number::{Number, Operator, Scalar};

/// A pointer remembers this many nested choices.
const MAX_CHOICES: usize = 8;

/// A value's number. Two values with one term are equal, conversions aside.
pub type Term = usize;

/// What makes a term from others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Number(Number),
    Operator(Operator),
    Negate,
    Truth,
    Select,
    Math(&'static str),
    /// An index times so many bytes.
    Scaled(i64),
    Null,
    Global(usize),
    /// An object and bytes, beyond any operand.
    Address(usize, i64),
    Load,
    Call(usize),
    Foreign(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub term: Term,
    pub dependence: Dependence,
    /// Where it may point, with one entry for each object.
    pub targets: Vec<Target>,
    pub choice: Option<Rc<Choice>>,
}

/// So many bytes beyond a place that is not known, or beyond the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset {
    pub shift: Option<Term>,
    pub bytes: i64,
}

impl Offset {
    pub fn unknown(name: Term) -> Self {
        Self { shift: Some(name), bytes: 0 }
    }

    pub fn may_be(self, other: Self) -> bool {
        self.shift != other.shift || self.bytes == other.bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub object: usize,
    pub offset: Offset,
    /// Whether the pointer came from code that was not followed.
    pub is_guess: bool,
}

/// A pointer that is one of two, as `std::max` returns.
#[derive(Debug, PartialEq)]
pub struct Choice {
    pub test: Value,
    pub sides: [Value; 2],
    depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    None,
    /// It is the subject's value at this address, after this change.
    Running(Term, Change),
    Test(Test),
    /// It has this truth unless a running value is NaN.
    Usually(bool),
    /// Only which of some independent values it is depends on a test.
    Picked,
    /// It is some other function of the subject's values.
    Function,
    /// It may depend on them, in a way that was not followed.
    Lost,
}

/// A comparison of a running value with a candidate, perhaps joined with independent conditions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    running: Term,
    candidate: Term,
    /// What is known if it is false, and if it is true: that the candidate would lower or raise the running value, or
    /// with `Change::None` that they are equal.
    implies: [Option<Change>; 2],
    /// Whether it is like `x > best || isnan(x)`, which takes a maximum but for NaNs.
    may_admit_nan: bool,
}

impl Dependence {
    /// Of any function of two values.
    pub fn mixed(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, Self::None) => Self::None,
            (Self::Lost | Self::Usually(_), _) | (_, Self::Lost | Self::Usually(_)) => Self::Lost,
            _ => Self::Function,
        }
    }

    /// Of a value that may or may not be this one.
    pub fn blurred(self) -> Self {
        if self == Self::None { self } else { Self::Lost }
    }

    /// Of a value that is either, whatever the subject holds.
    pub fn either(self, other: Self) -> Self {
        match (self, other) {
            (a, b) if a == b => a,
            (Self::Running(address, a), Self::Running(same, b)) if address == same => Self::Running(address, a.and(b)),
            (Self::None, Self::Picked) | (Self::Picked, Self::None) => Self::Picked,
            (a, b) => a.mixed(b),
        }
    }

    /// Of a value that an independent one changes in this way.
    fn changed(self, change: Change) -> Self {
        match self {
            Self::Running(address, earlier) => Self::Running(address, earlier.and(change)),
            other => other.mixed(Self::None),
        }
    }

    /// Whether being true shows that a candidate is at least as good as the running value.
    pub fn finds_a_winner(self) -> bool {
        matches!(self, Self::Test(test) if test.implies[1].is_some())
    }
}

impl Value {
    pub fn new(term: Term, dependence: Dependence) -> Self {
        Self { term, dependence, targets: Vec::new(), choice: None }
    }

    pub fn is_independent(&self) -> bool {
        self.dependence == Dependence::None
    }
}

/// The terms that have been made.
#[derive(Default)]
pub struct Terms {
    known: FxHashMap<(Name, Vec<Term>), Term>,
    definitions: Vec<Definition>,
}

struct Definition {
    /// `None` for a fresh term.
    name: Option<Name>,
    operands: Vec<Term>,
    /// Whether it is made from a fresh one.
    is_vague: bool,
}

impl Terms {
    /// One that equals no other.
    pub fn fresh(&mut self) -> Term {
        self.definitions.push(Definition { name: None, operands: Vec::new(), is_vague: true });
        self.definitions.len() - 1
    }

    pub fn of(&mut self, name: Name, mut operands: Vec<Term>) -> Term {
        if matches!(name, Name::Operator(Operator::Add | Operator::Multiply)) {
            operands.sort_unstable();
        }
        *self.known.entry((name, operands)).or_insert_with_key(|(name, operands)| {
            let is_vague = operands.iter().any(|operand| self.definitions[*operand].is_vague);
            self.definitions.push(Definition { name: Some(name.clone()), operands: operands.clone(), is_vague });
            self.definitions.len() - 1
        })
    }

    /// What a term is made of, unless it is fresh.
    pub fn definition(&self, term: Term) -> Option<(&Name, &[Term])> {
        let Definition { name, operands, .. } = &self.definitions[term];
        Some((name.as_ref()?, operands))
    }

    /// Whether computing it again might give another term.
    pub fn is_vague(&self, value: &Value) -> bool {
        self.definitions[value.term].is_vague
    }

    /// Whether it is the address of a known place in a known object.
    pub fn is_exact_address(&self, term: Term) -> bool {
        matches!(&self.definitions[term], Definition { name: Some(Name::Address(..)), operands, .. } if operands.is_empty())
    }

    /// Whether `term` asks about `subject` alone, in at most `steps` steps, as `isnan` does.
    fn is_only_about(&self, term: Term, subject: Term, steps: usize) -> bool {
        let operands = &self.definitions[term].operands;
        term == subject
            || steps > 0
                && !operands.is_empty()
                && operands.iter().all(|it| self.is_only_about(*it, subject, steps - 1))
    }

    /// An index as a term and a constant that is added to it.
    fn split(&self, index: Term) -> (Term, i64) {
        let whole = |term: Term| match self.definitions[term].name {
            Some(Name::Number(number)) if !number.scalar.is_floating() => Some(number.as_integer() as i64),
            _ => None,
        };
        let Definition { name: Some(Name::Operator(operator)), operands, .. } = &self.definitions[index] else {
            return (index, 0);
        };
        let (rest, constant) = match (operator, &operands[..]) {
            (Operator::Add, &[a, b]) => whole(a).map_or((a, whole(b)), |constant| (b, Some(constant))),
            (Operator::Subtract, &[a, b]) => (a, whole(b).map(i64::wrapping_neg)),
            _ => (index, None),
        };
        constant.map_or((index, 0), |constant| {
            let (term, more) = self.split(rest);
            (term, more.wrapping_add(constant))
        })
    }

    pub fn constant(&self, value: &Value) -> Option<Number> {
        if let Some(Name::Number(number)) = self.definitions[value.term].name { Some(number) } else { None }
    }

    pub fn known_truth(&self, value: &Value) -> Option<bool> {
        self.constant(value).map(|number| number.convert(Scalar::Bool).as_integer() != 0)
    }

    pub fn number(&mut self, number: Number) -> Value {
        Value::new(self.of(Name::Number(number), Vec::new()), Dependence::None)
    }

    pub fn truth(&mut self, truth: bool) -> Value {
        self.number(Number::truth(truth))
    }

    /// What storing an independent value amounts to.
    pub fn assignment(&self, value: &Value) -> Change {
        self.constant(value).map_or(Change::Assigns, Change::Flags)
    }

    /// A value that stands for either, and equals no other.
    pub fn widen(&mut self, a: &Value, b: &Value) -> Value {
        let term = self.fresh();
        Value { targets: union(&a.targets, &b.targets, term), ..Value::new(term, a.dependence.either(b.dependence)) }
    }

    pub fn negate(&mut self, a: &Value) -> Value {
        match self.constant(a) {
            Some(number) => self.number(number.negate()),
            None => Value::new(self.of(Name::Negate, vec![a.term]), a.dependence.mixed(Dependence::None)),
        }
    }

    /// Conversions keep order and sums, unless one `truncates` the subject's values.
    pub fn convert(&mut self, a: Value, to: Scalar, truncates: bool) -> Value {
        if let Some(number) = self.constant(&a) {
            return self.number(number.convert(to));
        }
        let is_spoilt = truncates && matches!(a.dependence, Dependence::Running(..));
        let dependence = if is_spoilt { Dependence::Function } else { a.dependence };
        match to {
            Scalar::Bool => Value::new(self.of(Name::Truth, vec![a.term]), dependence),
            _ => Value { dependence, ..a },
        }
    }

    pub fn math(&mut self, function: &'static str, operands: &[Value]) -> Value {
        let dependence = match (function, operands) {
            ("fmin", [a, b]) => accumulated(a, b, Change::Lowers),
            ("fmax", [a, b]) => accumulated(a, b, Change::Raises),
            ("fma", [a, b, sum]) if a.is_independent() && b.is_independent() => sum.dependence.changed(Change::Adds),
            _ => operands.iter().fold(Dependence::None, |all, it| all.mixed(it.dependence)),
        };
        Value::new(self.of(Name::Math(function), operands.iter().map(|it| it.term).collect()), dependence)
    }

    pub fn binary(&mut self, operator: Operator, a: &Value, b: &Value) -> Value {
        if let Some(number) = self.folded(operator, a, b) {
            return self.number(number);
        }
        if operator == Operator::Xor && self.constant(b) == Some(Number::truth(true)) {
            return self.not(a);
        }
        let is_zero_or_one = |it: &Value| match &self.definitions[it.term].name {
            Some(Name::Operator(operator)) => operator.compares(),
            Some(Name::Number(number)) => matches!(number.as_integer(), 0 | 1),
            name => *name == Some(Name::Truth),
        };
        let has_a_truth = [a, b].into_iter().any(|it| it.is_independent() && is_zero_or_one(it));
        let dependence = match operator {
            Operator::Add => accumulated(a, b, Change::Adds),
            Operator::Subtract if b.is_independent() => a.dependence.changed(Change::Adds),
            Operator::Or if has_a_truth => accumulated(a, b, Change::Raises),
            Operator::And if has_a_truth => accumulated(a, b, Change::Lowers),
            Operator::NotEqual if a.term == b.term && matches!(a.dependence, Dependence::Running(..)) => {
                Dependence::Usually(false)
            }
            Operator::Equal if a.term == b.term => a.dependence.blurred(),
            _ if operator.compares() => compared(operator, a, b),
            _ => a.dependence.mixed(b.dependence),
        };
        Value::new(self.of(Name::Operator(operator), vec![a.term, b.term]), dependence)
    }

    fn folded(&self, operator: Operator, a: &Value, b: &Value) -> Option<Number> {
        if let ([a], [b]) = (&a.targets[..], &b.targets[..])
            && (a.object, a.offset.shift) == (b.object, b.offset.shift)
            && (operator.compares() || operator == Operator::Subtract)
        {
            let [a, b] = [a, b].map(|it| Number::integer(Scalar::Signed(8), it.offset.bytes.into()));
            return a.apply(operator, b);
        }
        // A kernel may look whether its own term has made a sum NaN.
        if a.term == b.term && operator.compares() && matches!(a.dependence, Dependence::Running(_, Change::Adds)) {
            return Number::truth(true).apply(operator, Number::truth(true));
        }
        let a = self.constant(a)?;
        let b = self.constant(b)?;
        a.apply(operator, b.convert(a.scalar))
    }

    pub fn not(&mut self, a: &Value) -> Value {
        if let Some(truth) = self.known_truth(a) {
            return self.truth(!truth);
        }
        let dependence = match a.dependence {
            Dependence::Test(test) => Dependence::Test(Test { implies: [test.implies[1], test.implies[0]], ..test }),
            Dependence::Usually(truth) => Dependence::Usually(!truth),
            other => other.mixed(Dependence::None),
        };
        Value::new(self.of(Name::Operator(Operator::Equal), vec![a.term]), dependence)
    }

    pub fn and(&mut self, a: &Value, b: &Value) -> Value {
        self.logic(true, a, b)
    }

    pub fn or(&mut self, a: &Value, b: &Value) -> Value {
        self.logic(false, a, b)
    }

    /// `telling` is the result that shows both operands to be the same: true for "and", and false for "or".
    fn logic(&mut self, telling: bool, a: &Value, b: &Value) -> Value {
        for (one, other) in [(a, b), (b, a)] {
            if let Some(truth) = self.known_truth(one) {
                return if truth == telling { other.clone() } else { one.clone() };
            }
        }
        let (dependent, other) = if a.is_independent() { (b, a) } else { (a, b) };
        let dependence = match (dependent.dependence, other.dependence) {
            // A maximum that passes over NaNs, by `x > best || isnan(best)`, never holds one.
            (other, Dependence::Usually(false)) | (Dependence::Usually(false), other) if !telling => other,
            (Dependence::Usually(truth), Dependence::None) if telling => {
                if truth {
                    Dependence::None
                } else {
                    dependent.dependence
                }
            }
            (Dependence::Test(mut test), Dependence::None) => {
                test.may_admit_nan |= !telling && self.is_only_about(other.term, test.candidate, 3);
                test.implies[usize::from(!telling)] = None;
                Dependence::Test(test)
            }
            // `x > best || (x == best && ...)` only settles ties.
            (Dependence::Test(test), Dependence::Test(tie))
                if !telling && tie == (Test { implies: [None, Some(Change::None)], ..test }) =>
            {
                Dependence::Test(test)
            }
            _ => accumulated(a, b, if telling { Change::Lowers } else { Change::Raises }),
        };
        let operator = if telling { Operator::And } else { Operator::Or };
        let joined = self.of(Name::Operator(operator), vec![a.term, b.term]);
        Value::new(self.of(Name::Truth, vec![joined]), dependence)
    }

    /// `a` if `test` holds, and otherwise `b`.
    pub fn select(&mut self, test: &Value, a: &Value, b: &Value) -> Value {
        let as_truth = |it: &Value| self.constant(it).filter(|it| it.scalar == Scalar::Bool).and(self.known_truth(it));
        match (self.known_truth(test), as_truth(a), as_truth(b)) {
            _ if a == b => a.clone(),
            (Some(truth), ..) => (if truth { a } else { b }).clone(),
            (_, _, Some(false)) if !matches!(a.dependence, Dependence::Running(..)) => self.and(test, a),
            (_, Some(true), _) if !matches!(b.dependence, Dependence::Running(..)) => self.or(test, b),
            (_, Some(false), _) if test.is_independent() || !matches!(b.dependence, Dependence::Running(..)) => {
                let opposite = self.not(test);
                self.and(&opposite, b)
            }
            _ => {
                let term = self.of(Name::Select, vec![test.term, a.term, b.term]);
                let targets = union(&a.targets, &b.targets, term);
                let depth = 1 + [a, b].iter().flat_map(|it| &it.choice).map(|it| it.depth).max().unwrap_or(0);
                let choice = (!targets.is_empty() && depth <= MAX_CHOICES)
                    .then(|| Rc::new(Choice { test: test.clone(), sides: [a.clone(), b.clone()], depth }));
                Value { term, dependence: self.selected(test, a, b), targets, choice }
            }
        }
    }

    fn selected(&self, test: &Value, a: &Value, b: &Value) -> Dependence {
        let is_pick = |it: &Value| matches!(it.dependence, Dependence::None | Dependence::Picked);
        // The side that keeps a running value, the other, and the truth that picks the other.
        let (kept, new, picks_new) = if a.is_independent() { (b, a, true) } else { (a, b, false) };
        let replaces = new.is_independent() && matches!(kept.dependence, Dependence::Running(..));
        match test.dependence {
            Dependence::None if replaces => kept.dependence.changed(self.assignment(new)),
            Dependence::None => a.dependence.either(b.dependence),
            Dependence::Test(test) if replaces && (kept.term, new.term) == (test.running, test.candidate) => {
                let otherwise = if test.may_admit_nan { Dependence::Lost } else { Dependence::Function };
                test.implies[usize::from(picks_new)].map_or(otherwise, |it| kept.dependence.changed(it))
            }
            Dependence::Test(test) if replaces && self.is_vague(new) && self.definitions[test.candidate].is_vague => {
                Dependence::Lost
            }
            Dependence::Test(_) if is_pick(a) && is_pick(b) => Dependence::Picked,
            other => other.mixed(a.dependence).mixed(b.dependence),
        }
    }

    /// The address `index` times `bytes` beyond `base`.
    pub fn offset(&mut self, base: &Value, index: &Value, bytes: i64) -> Value {
        if let Some(choice) = base.choice.as_ref().filter(|_| index.is_independent()) {
            let [a, b] = choice.sides.each_ref().map(|side| self.offset(side, index, bytes));
            return self.select(&choice.test, &a, &b);
        }
        let constant = self.constant(index).map(|index| (index.as_integer() as i64).wrapping_mul(bytes));
        if constant == Some(0) {
            return base.clone();
        }
        let (variable, added) = self.split(index.term);
        let scaled = self.of(Name::Scaled(bytes), vec![variable]);
        let more = constant.unwrap_or(added.wrapping_mul(bytes));
        let mut targets = base.targets.clone();
        for Target { offset, .. } in &mut targets {
            offset.bytes = offset.bytes.wrapping_add(more);
            match (constant, offset.shift) {
                (Some(_), _) => {}
                (None, None) => offset.shift = Some(scaled),
                (None, Some(shift)) => offset.shift = Some(self.of(Name::Operator(Operator::Add), vec![shift, scaled])),
            }
        }
        let term = self.of(Name::Scaled(bytes), vec![index.term, base.term]);
        Value { targets, ..Value::new(term, base.dependence.mixed(index.dependence)) }
    }
}

/// Of an operation that makes this change to either operand, if the other is independent.
fn accumulated(a: &Value, b: &Value, change: Change) -> Dependence {
    match (a.dependence, b.dependence) {
        (it, Dependence::None) | (Dependence::None, it) => it.changed(change),
        (a, b) => a.mixed(b),
    }
}

fn compared(operator: Operator, a: &Value, b: &Value) -> Dependence {
    let (running, candidate) = if a.is_independent() { (b, a) } else { (a, b) };
    if !candidate.is_independent() || !matches!(running.dependence, Dependence::Running(..)) {
        return a.dependence.mixed(b.dependence);
    }
    let is_less = matches!(operator, Operator::Less | Operator::LessEqual);
    let implies = match operator {
        Operator::Equal => [None, Some(Change::None)],
        Operator::NotEqual => [Some(Change::None), None],
        _ if is_less == a.is_independent() => [Some(Change::Raises), Some(Change::Lowers)],
        _ => [Some(Change::Lowers), Some(Change::Raises)],
    };
    Dependence::Test(Test { running: running.term, candidate: candidate.term, implies, may_admit_nan: false })
}

/// The targets of `pointer`, which has either those of `a` or those of `b`.
fn union(a: &[Target], b: &[Target], pointer: Term) -> Vec<Target> {
    let mut all = a.to_vec();
    for target in b {
        let Some(known) = all.iter_mut().find(|known| known.object == target.object) else {
            all.push(*target);
            continue;
        };
        if known.offset != target.offset {
            known.offset = Offset::unknown(pointer);
        }
        known.is_guess |= target.is_guess;
    }
    all
}
