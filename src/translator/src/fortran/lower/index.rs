//! Arithmetic on indices, which collects like terms, so that `a(i:i+2)` is seen to have three elements.

use crate::fortran::flat::{Op, Value};
use crate::number::{Operator, Scalar};

/// The sum of each value times its factor.
pub fn sum(parts: &[(&Value, i128)]) -> Value {
    let mut terms = Vec::new();
    let mut constant = 0;
    for (value, factor) in parts {
        collect(&(*value).clone().convert(Scalar::INT), *factor, &mut terms, &mut constant);
    }
    terms.retain(|(_, factor)| *factor != 0);
    if constant != 0 || terms.is_empty() {
        terms.push((Value::int(1), constant));
    }
    let scaled =
        |term: Value, factor| if factor == 1 { term } else { Value::int(factor).binary(Operator::Multiply, term) };
    let mut terms = terms.into_iter();
    let first = terms.next().map_or(Value::int(0), |(term, factor)| scaled(term, factor));
    terms.fold(first, |total, (term, factor)| {
        total.binary(if factor < 0 { Operator::Subtract } else { Operator::Add }, scaled(term, factor.abs()))
    })
}

fn collect(value: &Value, factor: i128, terms: &mut Vec<(Value, i128)>, constant: &mut i128) {
    let wrapped = |a: i128, b: i128| i128::from((a * b) as i32);
    match (&value.op, &value.operands[..]) {
        (Op::Number(number), _) => *constant += wrapped(factor, number.as_integer()),
        (Op::Binary(operator @ (Operator::Add | Operator::Subtract)), [a, b]) => {
            collect(a, factor, terms, constant);
            collect(b, if *operator == Operator::Add { factor } else { -factor }, terms, constant);
        }
        (Op::Binary(Operator::Multiply), [a, b]) if a.integer().or(b.integer()).is_some() => {
            let (number, other) = a.integer().map_or((b.integer(), a), |number| (Some(number), b));
            collect(other, wrapped(factor, number.unwrap_or(1)), terms, constant);
        }
        _ => match terms.iter_mut().find(|(known, _)| known == value) {
            Some((_, total)) => *total += factor,
            None => terms.push((value.clone(), factor)),
        },
    }
}

pub fn plus(a: &Value, b: &Value) -> Value {
    sum(&[(a, 1), (b, 1)])
}

pub fn minus(a: &Value, b: &Value) -> Value {
    sum(&[(a, 1), (b, -1)])
}

pub fn times(a: &Value, b: &Value) -> Value {
    sum(&[(&a.clone().binary(Operator::Multiply, b.clone()), 1)])
}

/// How many values a range has. Where that is not constant, an empty range may give less than zero.
pub fn count(first: &Value, last: &Value, step: &Value) -> Value {
    let span = sum(&[(last, 1), (first, -1), (step, 1)]);
    let count = if step.integer() == Some(1) { span } else { span.binary(Operator::Divide, sum(&[(step, 1)])) };
    if count.integer().is_some_and(|count| count < 0) { Value::int(0) } else { count }
}
