//! Arithmetic types, constants and operators, with C++'s rules.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float,
    Double,
}

impl Scalar {
    pub const INT: Self = Self::Signed(4);

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes.into(),
            Self::Float => 4,
            Self::Double => 8,
        }
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// In lanes, rows of `bool` are loaded and stored as bytes, while values of `bool` are masks.
    pub fn stored_as(self) -> Self {
        if self == Self::Bool { Self::Unsigned(1) } else { self }
    }

    /// The type in which C++ applies an arithmetic operator to these two.
    pub fn common(self, other: Self) -> Self {
        let rank = |scalar: &Self| (scalar.is_floating(), scalar.bytes(), matches!(scalar, Self::Unsigned(_)));
        [self, other, Self::INT].into_iter().max_by_key(rank).unwrap_or(Self::INT)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

impl Operator {
    const SYMBOLS: [(Self, &'static str); 16] = [
        (Self::Add, "+"),
        (Self::Subtract, "-"),
        (Self::Multiply, "*"),
        (Self::Divide, "/"),
        (Self::Remainder, "%"),
        (Self::ShiftLeft, "<<"),
        (Self::ShiftRight, ">>"),
        (Self::And, "&"),
        (Self::Or, "|"),
        (Self::Xor, "^"),
        (Self::Less, "<"),
        (Self::LessEqual, "<="),
        (Self::Greater, ">"),
        (Self::GreaterEqual, ">="),
        (Self::Equal, "=="),
        (Self::NotEqual, "!="),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::SYMBOLS.iter().find(|(_, known)| *known == symbol).map(|(operator, _)| *operator)
    }

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS[self as usize].1
    }

    pub fn compares(self) -> bool {
        self as usize >= Self::Less as usize
    }

    pub fn shifts(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }
}

/// A constant. Two are equal if their types and bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number {
    pub scalar: Scalar,
    /// An integer, extended by its sign, or the bits of a double.
    bits: u64,
}

impl Number {
    pub fn truth(value: bool) -> Self {
        Self { scalar: Scalar::Bool, bits: value.into() }
    }

    pub fn integer(scalar: Scalar, value: i128) -> Self {
        let unused = 128 - 8 * scalar.bytes();
        let bits = match scalar {
            Scalar::Bool => (value != 0).into(),
            Scalar::Signed(_) => (value << unused >> unused) as u64,
            Scalar::Unsigned(_) => ((value as u128) << unused >> unused) as u64,
            Scalar::Float => f64::from(value as f32).to_bits(),
            Scalar::Double => (value as f64).to_bits(),
        };
        Self { scalar, bits }
    }

    pub fn real(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::Bool => Self::truth(value != 0.0),
            Scalar::Float => Self { scalar, bits: f64::from(value as f32).to_bits() },
            Scalar::Double => Self { scalar, bits: value.to_bits() },
            _ => Self::integer(scalar, value as i128),
        }
    }

    pub fn as_integer(self) -> i128 {
        match self.scalar {
            Scalar::Signed(_) => (self.bits as i64).into(),
            Scalar::Bool | Scalar::Unsigned(_) => self.bits.into(),
            Scalar::Float | Scalar::Double => self.as_real() as i128,
        }
    }

    pub fn as_real(self) -> f64 {
        if self.scalar.is_floating() { f64::from_bits(self.bits) } else { self.as_integer() as f64 }
    }

    pub fn convert(self, to: Scalar) -> Self {
        if self.scalar.is_floating() { Self::real(to, self.as_real()) } else { Self::integer(to, self.as_integer()) }
    }

    pub fn negate(self) -> Self {
        if self.scalar.is_floating() {
            Self::real(self.scalar, -self.as_real())
        } else {
            Self::integer(self.scalar, -self.as_integer())
        }
    }

    /// The result for two operands of one type, unless C++ leaves it undefined.
    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        match (operator.compares(), self.scalar.is_floating()) {
            (true, true) => Some(compare(operator, self.as_real(), other.as_real())),
            (true, false) => Some(compare(operator, self.as_integer(), other.as_integer())),
            // A double holds more than twice a float's digits, so rounding twice gives the float result.
            (false, true) => Some(Self::real(self.scalar, on_reals(operator, self.as_real(), other.as_real())?)),
            (false, false) => {
                Some(Self::integer(self.scalar, on_integers(operator, self.as_integer(), other.as_integer())?))
            }
        }
    }
}

fn compare<T: PartialOrd>(operator: Operator, a: T, b: T) -> Number {
    Number::truth(match operator {
        Operator::Less => a < b,
        Operator::LessEqual => a <= b,
        Operator::Greater => a > b,
        Operator::GreaterEqual => a >= b,
        Operator::Equal => a == b,
        _ => a != b,
    })
}

fn on_reals(operator: Operator, a: f64, b: f64) -> Option<f64> {
    match operator {
        Operator::Add => Some(a + b),
        Operator::Subtract => Some(a - b),
        Operator::Multiply => Some(a * b),
        Operator::Divide => Some(a / b),
        _ => None,
    }
}

fn on_integers(operator: Operator, a: i128, b: i128) -> Option<i128> {
    match operator {
        Operator::Add => Some(a + b),
        Operator::Subtract => Some(a - b),
        Operator::Multiply => Some(a.wrapping_mul(b)),
        Operator::Divide => a.checked_div(b),
        Operator::Remainder => a.checked_rem(b),
        Operator::ShiftLeft => a.checked_shl(b.try_into().ok()?),
        Operator::ShiftRight => a.checked_shr(b.try_into().ok()?),
        Operator::And => Some(a & b),
        Operator::Or => Some(a | b),
        Operator::Xor => Some(a ^ b),
        _ => None,
    }
}

/// Whether a function of `<math.h>` takes whole vectors.
pub fn is_vector_function(function: &str) -> bool {
    matches!(function, "sqrt" | "fabs" | "fmin" | "fmax" | "copysign")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_to_their_width() {
        assert_eq!(Number::integer(Scalar::Unsigned(4), -1).as_integer(), 0xffff_ffff);
        assert_eq!(Number::integer(Scalar::Signed(1), 200).as_integer(), -56);
        assert_eq!(Number::real(Scalar::INT, -2.9).as_integer(), -2);
    }

    #[test]
    fn mixed_operands_meet_in_the_wider_type() {
        assert_eq!(Scalar::Unsigned(2).common(Scalar::Bool), Scalar::INT);
        assert_eq!(Scalar::INT.common(Scalar::Unsigned(4)), Scalar::Unsigned(4));
        assert_eq!(Scalar::Signed(8).common(Scalar::Unsigned(4)), Scalar::Signed(8));
        assert_eq!(Scalar::Unsigned(8).common(Scalar::Float), Scalar::Float);
    }

    #[test]
    fn floats_round_at_every_step() {
        let [a, b] = [1.0, 3.0].map(|value| Number::real(Scalar::Float, value));
        assert_eq!(a.apply(Operator::Divide, b).unwrap().as_real(), f64::from(1.0_f32 / 3.0));
    }

    #[test]
    fn division_by_zero_is_not_folded() {
        let [one, zero] = [1, 0].map(|value| Number::integer(Scalar::INT, value));
        assert_eq!(one.apply(Operator::Divide, zero), None);
    }

    #[test]
    fn every_operator_has_its_own_symbol() {
        for (operator, symbol) in Operator::SYMBOLS {
            assert_eq!(operator.symbol(), symbol);
        }
    }
}
