//! Integers and addresses as polynomials of the values that cannot be taken apart.
//!
//! They hold modulo 2³², which is true of every type from `int` up, whether it wraps or not.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

/// One of those values, by its number.
type Atom = usize;

/// The coefficient of each product of values. None is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i32>);

impl Polynomial {
    pub fn constant(number: i64) -> Self {
        Self::from_terms([(Vec::new(), number as i32)])
    }

    pub fn atom(value: Atom) -> Self {
        Self::from_terms([(vec![value], 1)])
    }

    fn from_terms(terms: impl IntoIterator<Item = (Vec<Atom>, i32)>) -> Self {
        let mut sum: BTreeMap<Vec<Atom>, i32> = BTreeMap::new();
        for (factors, coefficient) in terms {
            let known = sum.entry(factors).or_default();
            *known = known.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i32)> {
        self.0.iter().map(|(factors, coefficient)| (&factors[..], *coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> + '_ {
        self.0.keys().flatten().copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.0.values().next().map_or(0, |&number| number.into()))
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// `(slope, rest)`, where it is `slope * value + rest`. The slope has `value` too if it is not linear in that.
    pub fn split(&self, value: Atom) -> (Self, Self) {
        let mut slope = Self::default();
        let mut rest = Self::default();
        for (mut factors, coefficient) in self.0.clone() {
            match factors.iter().position(|factor| *factor == value) {
                Some(position) => {
                    factors.remove(position);
                    slope.0.insert(factors, coefficient)
                }
                None => rest.0.insert(factors, coefficient),
            };
        }
        (slope, rest)
    }

    /// The quotient, if the division leaves nothing.
    pub fn divide(&self, divisor: &Self) -> Option<Self> {
        let leading = |it: &Self| it.0.clone().into_iter().max_by_key(|(factors, _)| (factors.len(), factors.clone()));
        let (divisor_factors, divisor_coefficient) = leading(divisor)?;
        let mut rest = self.clone();
        let mut quotient = Self::default();
        while let Some((mut factors, coefficient)) = leading(&rest) {
            for factor in &divisor_factors {
                factors.remove(factors.iter().position(|it| it == factor)?);
            }
            if coefficient.checked_rem(divisor_coefficient)? != 0 {
                return None;
            }
            let term = Self::from_terms([(factors, coefficient / divisor_coefficient)]);
            rest = &rest - &(&term * divisor);
            quotient = &quotient + &term;
        }
        Some(quotient)
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        Polynomial::from_terms(self.0.clone().into_iter().chain(other.0.clone()))
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        let negated = other.terms().map(|(factors, coefficient)| (factors.to_vec(), coefficient.wrapping_neg()));
        Polynomial::from_terms(self.0.clone().into_iter().chain(negated))
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let mut terms = Vec::new();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut factors = [left, right].concat();
                factors.sort_unstable();
                terms.push((factors, a.wrapping_mul(b)));
            }
        }
        Polynomial::from_terms(terms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_undoes_multiplication() {
        let [p, f] = [0, 1].map(Polynomial::atom);
        let count = &p + &Polynomial::constant(1);
        let field = &f - &Polynomial::constant(3);
        assert_eq!((&count * &field).divide(&count), Some(field.clone()));
        assert_eq!((&(&count * &field) + &p).divide(&count), None);
        assert_eq!(Polynomial::constant(12).divide(&Polynomial::constant(8)), None);
    }

    #[test]
    fn a_split_gives_the_slope() {
        let [i, n] = [0, 1].map(Polynomial::atom);
        let index = &(&i * &n) + &Polynomial::constant(2);
        assert_eq!(index.split(0), (n, Polynomial::constant(2)));
    }
}
