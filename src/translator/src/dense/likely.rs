//! The values that a kernel's counts are likely to have. Each case gets a body in which they are constants.
//!
//! They are guesses, which each element checks: what the program stores in the variables that the counts are computed
//! from, and the counts that just fill a row or a local array.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::call::{Arg, Param, Role};
use crate::nest::{self, Access, Nest, Object, Op, Polynomial, Statement, Value, Values, all};
use crate::number::{Number, Scalar};
use crate::tree::{Kind, Program};

const MAX_CASES: usize = 3;
/// Of all the cases together, which bounds the time that they take to compile.
const MAX_STATEMENTS: usize = 400;
/// A longer loop gains nothing from a constant count.
const MAX_COUNT: i64 = 128;
/// A table of counts is looked up by numbers up to this.
const MAX_ORDER: i64 = 16;

#[derive(Debug, Default)]
pub struct Specialisation {
    /// Integers that an element can compute before it does anything else.
    pub counts: Vec<Value>,
    /// The likeliest first. Each has a value for each count, or 0 for any.
    pub cases: Vec<Vec<i64>>,
}

/// `size` is the number of the nest's statements.
pub fn specialisation(program: &Program, nest: &Nest, args: &[Arg], params: &[Param], size: usize) -> Specialisation {
    let values = &nest.values;
    let loops = nest::loop_counts(&nest.body);
    let early = values.ingredients(nest.prologue());
    let is_early = |atom: &Value| {
        let is_safe = |part: &Value| early.contains(part) || values.is_speculatable(*part);
        values.scalar(*atom).is_some()
            && values.sources(*atom).is_empty()
            && values.ingredients([*atom]).iter().all(is_safe)
    };
    let atoms = loops.values().flat_map(|count| values.polynomial(*count).atoms());
    let counts: Vec<Value> = atoms.filter(is_early).collect::<BTreeSet<_>>().into_iter().collect();

    let reaches = reaches(nest, args, params, &loops);
    let limits: Vec<Limit> = counts.iter().map(|count| limit(*count, &reaches)).collect();
    let mut cases = Guesser { values, program }.cases(&counts);
    cases.retain(|case| case.iter().zip(&limits).all(|(number, limit)| *number <= limit.most));
    let filling: Vec<i64> = limits.iter().map(|limit| if limit.is_filled { limit.most } else { 0 }).collect();
    let is_filling = |case: &Vec<i64>| case.iter().zip(&filling).all(|(own, filling)| own == filling || *filling == 0);
    if filling.iter().any(|number| *number > 0) {
        let case = cases.iter().position(is_filling).map_or(filling.clone(), |position| cases.remove(position));
        // An array that is long enough for any order says less of this run than a row does, or a variable.
        let is_row = limits.iter().any(|limit| limit.is_row);
        cases.insert(if is_row { 0 } else { cases.len() }, case);
    }
    cases.retain(|case| case.iter().any(|number| *number > 1) || counts.len() > 1 && case.contains(&1));
    cases.truncate(MAX_CASES.min(MAX_STATEMENTS / size.max(1)));
    Specialisation { counts: if cases.is_empty() { Vec::new() } else { counts }, cases }
}

/// How far an access goes into an array of known size.
struct Reach {
    /// The end of the last value that it touches.
    end: Polynomial,
    bytes: i64,
    is_row: bool,
}

/// What the sizes of arrays say of a count.
struct Limit {
    most: i64,
    /// Whether that many fill an array.
    is_filled: bool,
    /// Whether they fill a row of a dat.
    is_row: bool,
}

fn reaches(nest: &Nest, args: &[Arg], params: &[Param], loops: &BTreeMap<Value, Value>) -> Vec<Reach> {
    let values = &nest.values;
    let reach = |statement: &Statement| {
        let Some(Access { address, kind: Kind::Number(accessed), .. }) = statement.reference(values) else {
            return None;
        };
        let (bytes, is_row) = match values.object(address)? {
            Object::Argument(position) => {
                let (scalar, per_value) = params[position].numbers?;
                let bytes = [args[position].dim?, per_value, scalar.bytes()].iter().product();
                (bytes, matches!(args[position].role, Some(Role::Dat(_))))
            }
            Object::Local(local) => (nest.local_bytes[local], false),
            _ => return None,
        };
        let mut end = &values.displacement(address) + &Polynomial::constant(accessed.bytes() as i64);
        for (counter, count) in loops.iter().rev() {
            let (slope, rest) = end.split(*counter);
            let is_rising = slope.terms().all(|(_, coefficient)| coefficient > 0);
            let last = values.polynomial(*count) - &Polynomial::constant(1);
            end = if is_rising { &rest + &(&slope * &last) } else { rest };
        }
        Some(Reach { end, bytes: bytes as i64, is_row })
    };
    all(&nest.body).into_iter().filter_map(reach).collect()
}

fn limit(count: Value, reaches: &[Reach]) -> Limit {
    let is_own = |reach: &&Reach| reach.end.atoms().all(|atom| atom == count) && reach.end.as_constant().is_none();
    let own: Vec<&Reach> = reaches.iter().filter(is_own).collect();
    let end = |reach: &Reach, number: i64| -> i64 {
        let term = |(factors, coefficient): (&[Value], i32)| {
            i64::from(coefficient).saturating_mul(number.saturating_pow(factors.len() as u32))
        };
        reach.end.terms().map(term).fold(0, i64::saturating_add)
    };
    let most =
        (1..=MAX_COUNT).take_while(|number| own.iter().all(|it| end(it, *number) <= it.bytes)).last().unwrap_or(0);
    let filled = || own.iter().filter(|reach| end(reach, most) == reach.bytes);
    Limit { most, is_filled: filled().next().is_some(), is_row: filled().any(|reach| reach.is_row) }
}

/// Works out counts from what the program is seen to store in its variables.
struct Guesser<'a> {
    values: &'a Values,
    program: &'a Program,
}

impl Guesser<'_> {
    fn at(&self, global: usize, offset: i64) -> Vec<i64> {
        let initialiser = self.program.globals[global].initialiser;
        let constant = initialiser.and_then(|it| nest::contents(self.program, it).get(&offset).copied());
        let stored = self.program.stored.iter().filter(|it| it.global == global && it.offset as i64 == offset);
        let likely = stored.map(|it| it.number);
        constant.map(|number| number.as_integer() as i64).into_iter().chain(likely).collect()
    }

    /// The cases in which each variable has its first value, or one of them another, or a table has any index.
    fn cases(&self, counts: &[Value]) -> Vec<Vec<i64>> {
        let is_read =
            |value: &Value| matches!(self.values.op(*value), Op::Read(_)) && self.values.scalar(*value).is_some();
        let parts = self.values.ingredients(counts.iter().copied());
        let mut assumptions = vec![HashMap::new()];
        for read in parts.iter().copied().filter(is_read) {
            let is_index = |other: &Value| *other != read && self.values.ingredients([*other]).contains(&read);
            let stored = self.place(read, &HashMap::new()).map(|(global, offset)| self.at(global, offset));
            let orders =
                (0..=MAX_ORDER).rev().filter(|_| parts.iter().copied().filter(is_read).any(|it| is_index(&it)));
            let numbers = stored.into_iter().flatten().chain(orders);
            assumptions.extend(numbers.map(|number| HashMap::from([(read, number)])));
        }
        let mut cases = Vec::new();
        for assumed in &assumptions {
            let number = |count: &Value| self.evaluate(*count, assumed).map_or(0, |it| it.as_integer().max(0) as i64);
            let case: Vec<i64> = counts.iter().map(number).collect();
            // An index is only as likely as what it finds.
            let is_found = |(count, number): (&Value, &i64)| {
                let is_stored = |part: &Value| is_read(part) && !assumed.contains_key(part);
                let was_stored = |(read, number): (&Value, &i64)| {
                    self.place(*read, assumed).is_some_and(|(global, offset)| self.at(global, offset).contains(number))
                };
                *number > 0
                    && (self.values.ingredients([*count]).iter().any(is_stored) || assumed.iter().any(was_stored))
            };
            if counts.iter().zip(&case).any(is_found) && !cases.contains(&case) {
                cases.push(case);
            }
        }
        cases
    }

    /// The global that a value is read from, and the offset in it.
    fn place(&self, read: Value, assumed: &HashMap<Value, i64>) -> Option<(usize, i64)> {
        let mut address = *self.values.op(read).operands().first()?;
        let mut offset = 0_i64;
        while let Op::Offset(base, index, bytes) = *self.values.op(address) {
            offset = offset.checked_add((self.evaluate(index, assumed)?.as_integer() as i64).checked_mul(bytes)?)?;
            address = base;
        }
        if let Op::Global(global) = *self.values.op(address) { Some((global, offset)) } else { None }
    }

    fn evaluate(&self, value: Value, assumed: &HashMap<Value, i64>) -> Option<Number> {
        let scalar = self.values.scalar(value).filter(|scalar| !Scalar::is_floating(*scalar))?;
        let of = |operand: Value| self.evaluate(operand, assumed);
        match *self.values.op(value) {
            Op::Number(number) => Some(number),
            Op::Read(_) => {
                let stored =
                    || self.place(value, assumed).and_then(|(global, at)| self.at(global, at).first().copied());
                Some(Number::integer(scalar, assumed.get(&value).copied().or_else(stored)?.into()))
            }
            Op::Negate(a) => Some(of(a)?.negate()),
            Op::Binary(operator, a, b) => of(a)?.apply(operator, of(b)?),
            Op::Convert(a) => Some(of(a)?.convert(scalar)),
            Op::Select(test, a, b) => of(if of(test)?.as_integer() != 0 { a } else { b }),
            _ => None,
        }
    }
}
