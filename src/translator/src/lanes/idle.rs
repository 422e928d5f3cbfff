//! Arithmetic in lanes that are not running, which must neither trap nor raise floating-point flags.
//!
//! Such lanes get harmless operands for the operations that fail on ordinary numbers: division, square roots, and
//! conversion to integers. That costs little beside those. Any other operation needs a huge number or a NaN to fail,
//! and gets them only if the program reads the flags. While traps are enabled, the library does not use lanes at all.

use super::code::{Code, Op, Value};
use super::trace::Tracer;
use crate::number::{Operator, Scalar};

/// How many enclosing conditions are searched for an operation to reuse.
const MAX_WIDER_MASKS: usize = 8;

impl Tracer<'_> {
    pub fn arithmetic(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let scalar = self.code.scalar(b);
        let is_exact = self.keeps_flags && scalar.is_floating();
        match operator {
            Operator::Divide | Operator::Remainder if !scalar.is_floating() => {
                let is_safe = self.code.constant(b).is_some_and(|number| number.as_integer() > 0);
                let mask = if is_safe { self.code.truth(true) } else { self.mask() };
                self.shielded(mask, |code, mask| with_right(code, operator, [a, b], mask, 1))
            }
            Operator::Divide if !is_exact => {
                let mask = self.mask_for(b);
                self.shielded(mask, |code, mask| with_right(code, operator, [a, b], mask, 1))
            }
            Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide if is_exact => {
                let neutral = matches!(operator, Operator::Multiply | Operator::Divide).into();
                let mask = self.mask();
                self.shielded(mask, |code, mask| with_right(code, operator, [a, b], mask, neutral))
            }
            Operator::Less | Operator::LessEqual | Operator::Greater | Operator::GreaterEqual if is_exact => {
                let mask = self.mask();
                let a = or_else(&mut self.code, mask, a, 0);
                with_right(&mut self.code, operator, [a, b], mask, 0)
            }
            _ => self.code.binary(operator, a, b),
        }
    }

    pub fn conversion(&mut self, a: Value, to: Scalar) -> Value {
        let may_fail = match (self.code.scalar(a), to) {
            (Scalar::Double, Scalar::Float) => self.keeps_flags,
            (from, to) => from.is_floating() && matches!(to, Scalar::Signed(_) | Scalar::Unsigned(_)),
        };
        let mask = if may_fail { self.mask_for(a) } else { self.code.truth(true) };
        self.shielded(mask, |code, mask| {
            let a = or_else(code, mask, a, 0);
            code.convert(a, to)
        })
    }

    pub fn math(&mut self, function: &'static str, operands: Vec<Value>) -> Value {
        let running = self.mask();
        let is_uniform = operands.iter().all(|operand| self.code.nodes[*operand].is_uniform);
        match (function, &operands[..]) {
            ("pow", &[a, power]) if self.code.constant(power).is_some_and(|it| it.as_real() == 2.0) => {
                self.arithmetic(Operator::Multiply, a, a)
            }
            // The vector forms compare, which is invalid for a NaN.
            ("fmin" | "fmax", _) if self.keeps_flags => {
                self.code.add(Op::Call(function, operands.clone(), running), self.code.scalar(operands[0]))
            }
            ("fabs" | "copysign" | "fmin" | "fmax", _) => self.code.math(function, operands, running),
            // Any other function is called only for the lanes that are running, or else once for all.
            _ if function == "sqrt" || is_uniform => {
                let variable = operands.iter().find(|it| self.code.constant(**it).is_none());
                let mask = self.mask_for(*variable.unwrap_or(&operands[0]));
                let harmless = if function == "atanh" { 0 } else { 1 };
                self.shielded(mask, |code, mask| {
                    let operands = operands.iter().map(|it| or_else(code, mask, *it, harmless)).collect();
                    code.math(function, operands, running)
                })
            }
            _ => self.code.math(function, operands, running),
        }
    }

    /// The lanes in which an operand must keep its value. One that all lanes share stays so, to be computed once.
    fn mask_for(&mut self, operand: Value) -> Value {
        let mask = self.mask();
        match (self.code.constant(operand), self.code.nodes[operand].is_uniform && !self.keeps_flags) {
            (Some(number), _) if number.as_real() > 0.0 => self.code.truth(true),
            (_, true) => uniform_part(&mut self.code, mask),
            _ => mask,
        }
    }

    /// What `operation` makes for the lanes of `mask`. If it has been made for those and more, that serves.
    fn shielded(&mut self, mask: Value, operation: impl Fn(&mut Code, Value) -> Value) -> Value {
        let all = self.code.truth(true);
        let wider = |it: &Value| match self.code.nodes[*it].op {
            Op::Binary(Operator::And, outer, _) => Some(outer),
            _ => (*it != all).then_some(all),
        };
        let masks: Vec<Value> = std::iter::successors(wider(&mask), wider).take(MAX_WIDER_MASKS).collect();
        let length = self.code.nodes.len();
        for wider in masks {
            let value = operation(&mut self.code, wider);
            if value < length {
                return value;
            }
            self.code.truncate(length);
        }
        operation(&mut self.code, mask)
    }
}

/// `value` in the lanes of `mask`, and `otherwise` in the rest.
fn or_else(code: &mut Code, mask: Value, value: Value, otherwise: i64) -> Value {
    if code.known_truth(mask) == Some(true) {
        return value;
    }
    let otherwise = code.integer(code.scalar(value), otherwise);
    code.select(mask, value, otherwise)
}

fn with_right(code: &mut Code, operator: Operator, [a, b]: [Value; 2], mask: Value, otherwise: i64) -> Value {
    let b = or_else(code, mask, b, otherwise);
    code.binary(operator, a, b)
}

/// Those of a mask's conditions that are the same for all lanes.
fn uniform_part(code: &mut Code, mask: Value) -> Value {
    match code.nodes[mask].op {
        _ if code.nodes[mask].is_uniform => mask,
        Op::Binary(Operator::And, a, b) => {
            let [a, b] = [a, b].map(|side| uniform_part(code, side));
            code.and(a, b)
        }
        _ => code.truth(true),
    }
}
