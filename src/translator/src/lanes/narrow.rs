//! Doing in floats what a kernel does in doubles only by C's promotions, as in `float y = 1.0 / x` or `x > 1e-3`.
//!
//! One double halves the lanes of a whole kernel. No result changes: a double has over twice a float's digits, so
//! rounding one operation to a double and then to a float is the same as rounding it once.

use super::code::{Code, Op, Value};
use crate::number::{Number, Operator, Scalar};

impl Code {
    /// A double, rounded to a float, if floats alone can make that.
    pub fn rounded_to_float(&mut self, value: Value) -> Option<Value> {
        match self.nodes[value].op.clone() {
            Op::Binary(operator, a, b) => {
                let a = self.as_float(a)?;
                let b = self.as_float(b)?;
                Some(self.binary(operator, a, b))
            }
            Op::Math("sqrt", operands) => {
                let a = self.as_float(operands[0])?;
                Some(self.add(Op::Math("sqrt", vec![a]), Scalar::Float))
            }
            _ => self.as_float(value),
        }
    }

    /// A comparison of doubles, if floats alone can make it.
    pub fn compared_as_floats(&mut self, operator: Operator, a: Value, b: Value) -> Option<Value> {
        let rounds_up = match operator {
            Operator::Less | Operator::GreaterEqual => Some(true),
            Operator::LessEqual | Operator::Greater => Some(false),
            _ => None,
        };
        let (a, b) = match (self.as_float(a), self.as_float(b)) {
            (Some(a), Some(b)) => (a, b),
            (Some(a), None) => (a, self.nearest_float(b, rounds_up?)?),
            (None, Some(b)) => (self.nearest_float(a, !rounds_up?)?, b),
            (None, None) => return None,
        };
        Some(self.binary(operator, a, b))
    }

    /// The first float above a constant, or below it. No float lies between the two.
    fn nearest_float(&mut self, value: Value, is_above: bool) -> Option<Value> {
        let exact = self.constant(value)?.as_real();
        let near = exact as f32;
        let float = match (is_above, f64::from(near) > exact) {
            (true, false) => near.next_up(),
            (false, true) => near.next_down(),
            _ => near,
        };
        float.is_normal().then(|| self.number(Number::real(Scalar::Float, float.into())))
    }

    /// The float that a double is always equal to.
    fn as_float(&mut self, value: Value) -> Option<Value> {
        let is_unit = |code: &Self, value| code.constant(value).is_some_and(|it| it.as_real().abs() == 1.0);
        match self.nodes[value].op.clone() {
            Op::Number(number) => {
                let float = number.convert(Scalar::Float);
                (float.as_real() == number.as_real()).then(|| self.number(float))
            }
            Op::Convert(a) => (self.scalar(a) == Scalar::Float).then_some(a),
            Op::Negate(a) => self.as_float(a).map(|a| self.negate(a)),
            Op::Binary(Operator::Multiply, a, b) if is_unit(self, a) || is_unit(self, b) => {
                self.rounded_to_float(value)
            }
            Op::Math(function, operands) if function != "sqrt" => {
                let operands = operands.into_iter().map(|it| self.as_float(it)).collect::<Option<_>>()?;
                Some(self.add(Op::Math(function, operands), Scalar::Float))
            }
            Op::Select(test, a, b) if self.is_simple(a) && self.is_simple(b) => {
                let a = self.as_float(a)?;
                let b = self.as_float(b)?;
                Some(self.select(test, a, b))
            }
            _ => None,
        }
    }

    /// Choices among choices share their operands, so following them could take any time.
    fn is_simple(&self, value: Value) -> bool {
        !matches!(self.nodes[value].op, Op::Select(..))
    }
}
