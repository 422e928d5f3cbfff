//! Arithmetic in lanes that are not running.
//!
//! Integer division can trap, so such lanes always divide by one. Floating-point operations only raise flags, as the
//! library does not use lanes while traps are enabled. Harmless operands for those cost up to a tenth of a loop's time,
//! so only a program that reads the flags gets them.

use super::code::{Op, Value};
use super::trace::Tracer;
use crate::number::{Operator, Scalar};

impl Tracer<'_> {
    pub fn arithmetic(&mut self, operator: Operator, mut a: Value, mut b: Value) -> Value {
        let is_floating = self.code.scalar(b).is_floating();
        let is_double = self.code.scalar(b) == Scalar::Double;
        if is_double && operator.compares() && !self.keeps_flags {
            return self.code.compared_as_floats(operator, a, b).unwrap_or_else(|| self.code.binary(operator, a, b));
        }
        let is_positive = self.code.constant(b).is_some_and(|number| number.as_integer() > 0);
        match operator {
            Operator::Divide | Operator::Remainder if !is_floating && !is_positive => b = self.or_when_idle(b, 1),
            _ if !is_floating || !self.keeps_flags || [a, b].iter().all(|it| self.code.constant(*it).is_some()) => {}
            Operator::Multiply | Operator::Divide => b = self.or_when_idle(b, 1),
            Operator::Add | Operator::Subtract => b = self.or_when_idle(b, 0),
            // These are invalid for a NaN.
            Operator::Less | Operator::LessEqual | Operator::Greater | Operator::GreaterEqual => {
                [a, b] = [a, b].map(|operand| self.or_when_idle(operand, 0));
            }
            _ => {}
        }
        self.code.binary(operator, a, b)
    }

    pub fn conversion(&mut self, a: Value, to: Scalar) -> Value {
        let from = self.code.scalar(a);
        if (from, to) == (Scalar::Double, Scalar::Float) && !self.keeps_flags {
            return self.code.rounded_to_float(a).unwrap_or_else(|| self.code.convert(a, to));
        }
        let may_fail = from.is_floating() && ![from, Scalar::Double, Scalar::Bool].contains(&to);
        let a =
            if may_fail && self.keeps_flags && self.code.constant(a).is_none() { self.or_when_idle(a, 0) } else { a };
        self.code.convert(a, to)
    }

    pub fn math(&mut self, function: &'static str, mut operands: Vec<Value>) -> Value {
        let running = self.mask();
        match (function, &operands[..]) {
            ("pow", &[a, power]) if self.code.constant(power).is_some_and(|it| it.as_real() == 2.0) => {
                return self.arithmetic(Operator::Multiply, a, a);
            }
            _ if !self.keeps_flags => {}
            ("fabs" | "copysign", _) => {}
            // The vector forms compare.
            ("fmin" | "fmax", &[a, _]) => {
                return self.code.add(Op::Call(function, operands, running), self.code.scalar(a));
            }
            // Even a function that is called lane by lane is called once for all, if they share its operands.
            _ => {
                for it in &mut operands {
                    *it = self.or_when_idle(*it, (function != "atanh").into());
                }
            }
        }
        self.code.math(function, operands, running)
    }

    /// `value` in the lanes that are running, and `otherwise` in the rest.
    fn or_when_idle(&mut self, value: Value, otherwise: i64) -> Value {
        let mask = self.mask();
        let otherwise = self.code.integer(self.code.scalar(value), otherwise);
        self.code.select(mask, value, otherwise)
    }
}
