//! Estimates of an element's time, in cycles of a processor with 32-byte vectors whose data is in its caches.

use std::collections::BTreeMap;
use std::slice;

use super::likely::Specialisation;
use super::{Overlap, Sweep};
use crate::nest::{For, Op, Statement, Value, Values};
use crate::number::{Operator, is_vector_function};

const VECTOR_BYTES: usize = 32;
/// Stands for an integer of which nothing is known.
const USUAL_COUNT: f64 = 10.0;

/// A load, a store or an arithmetic operation, of one number or of a vector.
const OPERATION: f64 = 0.5;
const DIVISION: f64 = 4.5;
const CALL: f64 = 30.0;
const SHORT_CALL: f64 = 6.0;
const ITERATION: f64 = 0.5;
/// An iteration that adds to what the one before has computed, where only a few such sums overlap.
const CHAINED_ITERATION: f64 = 1.5;
/// Moving one number into or out of a vector.
const SHUFFLE: f64 = 0.6;
/// Finding the pieces of a sweep.
const SWEEP: f64 = 1.0;

pub struct Model {
    /// The likeliest values of the counts.
    assumed: BTreeMap<Value, f64>,
    calls_extremes: bool,
}

/// A piece of a sweep.
#[derive(Clone, Copy)]
struct Piece<'a> {
    sweep: &'a Sweep,
    lanes: f64,
    is_masked: bool,
}

impl Model {
    pub fn new(specialisation: &Specialisation) -> Self {
        let likeliest = specialisation.cases.first().into_iter().flatten();
        let known = specialisation.counts.iter().zip(likeliest).filter(|(_, number)| **number > 0);
        Self { assumed: known.map(|(count, number)| (*count, *number as f64)).collect(), calls_extremes: false }
    }

    /// For the user's own kernel, where `fmin` and `fmax` are calls of the library.
    pub fn as_compiled(&self) -> Self {
        Self { assumed: self.assumed.clone(), calls_extremes: true }
    }

    fn iterations(&self, values: &Values, count: Value) -> f64 {
        let atom = |atom: &Value| self.assumed.get(atom).copied().unwrap_or(USUAL_COUNT);
        let term = |(factors, coefficient): (&[Value], i32)| {
            f64::from(coefficient) * factors.iter().map(atom).product::<f64>()
        };
        let iterations: f64 = values.polynomial(count).terms().map(term).sum();
        if iterations >= 1.0 { iterations } else { USUAL_COUNT }
    }

    /// How often the blocks within a statement other than a `For` run.
    pub fn share(statement: &Statement) -> f64 {
        match statement {
            Statement::If(_, then, otherwise) if !then.is_empty() && !otherwise.is_empty() => 0.5,
            Statement::Repeat(_) => USUAL_COUNT,
            _ => 1.0,
        }
    }

    pub fn scalar(&self, values: &Values, statements: &[Statement]) -> f64 {
        self.block(values, statements, None)
    }

    /// That of a loop whose body costs `each`.
    pub fn repeated(&self, values: &Values, repeated: &For, each: f64) -> f64 {
        self.iterations(values, repeated.count) * (each + ITERATION).max(shortest_iteration(values, repeated))
    }

    pub fn sweep(&self, values: &Values, repeated: &For, sweep: &Sweep) -> f64 {
        let iterations = self.iterations(values, repeated.count) as usize;
        let mut left = iterations;
        let mut lanes = VECTOR_BYTES / sweep.lane_bytes;
        let mut total = SWEEP;
        while left > 0 {
            let overlaps = sweep.overlap != Overlap::Never && iterations >= lanes && 2 * left > lanes;
            let pieces = if left >= lanes { left / lanes } else { usize::from(overlaps) };
            let piece = Piece { sweep, lanes: lanes as f64, is_masked: false };
            let cost = |(statement, in_order): (&Statement, &bool)| match in_order {
                true => piece.lanes * self.in_order(values, statement, sweep),
                false => self.statement(values, statement, Some(piece).filter(|_| lanes > 1)),
            };
            let iterations_apart = if sweep.in_order.contains(&true) { piece.lanes } else { 1.0 };
            total += pieces as f64
                * (iterations_apart * ITERATION + repeated.body.iter().zip(&sweep.in_order).map(cost).sum::<f64>());
            left = left.saturating_sub(pieces * lanes);
            lanes = if pieces == 0 { lanes / 2 } else { lanes };
        }
        total.max(iterations as f64 * shortest_iteration(values, repeated))
    }

    fn in_order(&self, values: &Values, statement: &Statement, sweep: &Sweep) -> f64 {
        let operands = match *statement {
            Statement::Let(value) => values.op(value).operands(),
            _ => statement.operands(),
        };
        let is_lane = |value: &Value| {
            values.is_floating(*value)
                && values.sources(*value).is_subset(&sweep.varying)
                && sweep.is_varying(values, *value)
        };
        self.scalar(values, slice::from_ref(statement)) + SHUFFLE * operands.into_iter().filter(is_lane).count() as f64
    }

    fn block(&self, values: &Values, statements: &[Statement], piece: Option<Piece>) -> f64 {
        statements.iter().map(|statement| self.statement(values, statement, piece)).sum()
    }

    fn statement(&self, values: &Values, statement: &Statement, piece: Option<Piece>) -> f64 {
        let varying = |value: Value| piece.filter(|piece| piece.sweep.is_varying(values, value));
        match *statement {
            Statement::Let(value) => match values.op(value) {
                Op::Math("fmin" | "fmax", _) if self.calls_extremes => SHORT_CALL,
                _ => operation(values, value, varying(value)),
            },
            Statement::Store { address, value } => match varying(address) {
                Some(piece) => access(values, address, value, piece) + OPERATION,
                None => 2.0 * OPERATION,
            },
            Statement::For(ref inner) => self.repeated(values, inner, self.block(values, &inner.body, piece)),
            Statement::If(test, ref then, ref otherwise) if varying(test).is_some() => {
                let masked = piece.map(|piece| Piece { is_masked: true, ..piece });
                4.0 * OPERATION + self.block(values, then, masked) + self.block(values, otherwise, masked)
            }
            _ => {
                Self::share(statement) * statement.blocks().iter().map(|it| self.block(values, it, piece)).sum::<f64>()
            }
        }
    }
}

fn shortest_iteration(values: &Values, repeated: &For) -> f64 {
    let is_sum = |(variable, _): &(Value, Value)| values.is_floating(*variable);
    let is_chained = matches!(repeated.body.last(), Some(Statement::Assign(pairs)) if pairs.iter().any(is_sum));
    if is_chained { CHAINED_ITERATION } else { 0.0 }
}

fn operation(values: &Values, value: Value, piece: Option<Piece>) -> f64 {
    let lanes = piece.map_or(1.0, |piece| piece.lanes);
    match (values.op(value), piece) {
        (Op::Read(_) | Op::Load(_), Some(piece)) if piece.sweep.packs.contains_key(&value) => OPERATION,
        (Op::Read(address) | Op::Load(address), Some(piece)) if values.is_floating(value) => {
            access(values, *address, value, piece)
        }
        (Op::Binary(Operator::Divide, ..) | Op::Math("sqrt", _), _) if values.is_floating(value) => DIVISION,
        (Op::Binary(Operator::Divide | Operator::Remainder, _, by), _) => {
            lanes * if values.constant(*by).is_some() { 2.0 * OPERATION } else { DIVISION }
        }
        (Op::Math(function, _), _) if !is_vector_function(function) => lanes * CALL,
        (Op::Read(_) | Op::Load(_), _) => lanes * OPERATION,
        (Op::Convert(from), Some(_)) if !values.is_floating(*from) || !values.is_floating(value) => {
            lanes * (OPERATION + SHUFFLE)
        }
        _ => OPERATION,
    }
}

fn access(values: &Values, address: Value, value: Value, piece: Piece) -> f64 {
    match piece.sweep.direction(values, address, values.kind(value)) {
        _ if piece.is_masked => piece.lanes * 2.0 * (OPERATION + SHUFFLE),
        Some(1) => OPERATION,
        Some(_) => OPERATION + SHUFFLE,
        None => piece.lanes * (OPERATION + SHUFFLE) - SHUFFLE,
    }
}
