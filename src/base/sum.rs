//! A floating-point sum that does not depend on the order of its terms.
//!
//! Each term is cut into 32-bit digits at fixed powers of two, and the digits of one place are added as integers. Only
//! the four places from the largest term's down are kept. No digit carries into another, so what is dropped does not
//! depend on when that term came. It is less than 2⁻⁹⁵ of the largest term, for each term. `sum.cuh` is the same for
//! a device.

use bytemuck::{Pod, Zeroable};

const PLACES: usize = 4;
const DIGIT_BITS: u32 = 32;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The bits of `specials`.
const PLUS_INFINITY: u64 = 1;
const MINUS_INFINITY: u64 = 2;

/// A sum as a device leaves it: `Sum` in `sum.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DeviceSum {
    digits: [i64; PLACES],
    top: u32,
    specials: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Sum {
    /// The total of each place, from the top one down.
    digits: [i128; PLACES],
    /// The top place, whose unit is 2^(32 top - 1022).
    top: u64,
    /// The infinities among the terms. A NaN counts as both.
    specials: u64,
}

impl From<DeviceSum> for Sum {
    fn from(sum: DeviceSum) -> Self {
        Self { digits: sum.digits.map(i128::from), top: sum.top.into(), specials: sum.specials.into() }
    }
}

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << MANTISSA_BITS)
}

impl Sum {
    /// Adds fewer than 2³¹ terms. It is inlined so that the caller's choice of vector instructions holds.
    #[inline(always)]
    pub fn add_all<T: Copy + Into<f64>>(&mut self, terms: &[T]) {
        if !self.add_if_below_top(terms) {
            self.add_any(terms);
        }
    }

    #[cold]
    fn add_any<T: Copy + Into<f64>>(&mut self, terms: &[T]) {
        let finite: Vec<f64> = terms.iter().map(|&term| term.into()).filter(|term| term.is_finite()).collect();
        for term in terms.iter().map(|&term| term.into()).filter(|term| !term.is_finite()) {
            self.specials |= if term > 0.0 || term.is_nan() { PLUS_INFINITY } else { 0 };
            self.specials |= if term < 0.0 || term.is_nan() { MINUS_INFINITY } else { 0 };
        }
        let largest = finite.iter().map(|term| term.abs().to_bits()).max().unwrap_or(0);
        self.raise((largest >> MANTISSA_BITS) / u64::from(DIGIT_BITS));
        let added = self.add_if_below_top(&finite);
        debug_assert!(added);
    }

    /// Does nothing if a term needs a higher place, or is not finite.
    #[inline(always)]
    fn add_if_below_top<T: Copy + Into<f64>>(&mut self, terms: &[T]) -> bool {
        let per_unit = power_of_two(1022 - i64::from(DIGIT_BITS) * self.top as i64);
        let limit = (((self.top + 1) * u64::from(DIGIT_BITS)).min(0x7FF) << MANTISSA_BITS) - 1;
        // Adding one of these rounds to its place's unit, and leaves the digit in the low bits.
        let rounders: [f64; PLACES] =
            std::array::from_fn(|place| 1.5 * power_of_two(i64::from(MANTISSA_BITS) - 32 * place as i64));
        let mut totals = [0u64; PLACES];
        let mut excess = 0;
        for &term in terms {
            let term: f64 = term.into();
            excess |= limit.wrapping_sub(term.abs().to_bits());
            let mut rest = term * per_unit;
            for (total, rounder) in totals.iter_mut().zip(rounders) {
                let rounded = rest + rounder;
                *total = total.wrapping_add(rounded.to_bits());
                rest -= rounded - rounder;
            }
        }
        let fits = excess.cast_signed() >= 0;
        for ((digit, total), rounder) in self.digits.iter_mut().zip(totals).zip(rounders).filter(|_| fits) {
            *digit += i128::from(total.wrapping_sub(rounder.to_bits().wrapping_mul(terms.len() as u64)).cast_signed());
        }
        fits
    }

    fn raise(&mut self, top: u64) {
        let by = (top.saturating_sub(self.top) as usize).min(PLACES);
        self.digits.rotate_right(by);
        self.digits[..by].fill(0);
        self.top = self.top.max(top);
    }

    /// Adds another sum's terms.
    pub fn merge(&mut self, mut other: Self) {
        self.raise(other.top);
        other.raise(self.top);
        for (digit, more) in self.digits.iter_mut().zip(other.digits) {
            *digit += more;
        }
        self.specials |= other.specials;
    }

    /// The total, rounded once. A zero is positive.
    pub fn value(&self) -> f64 {
        match self.specials {
            0 => {}
            PLUS_INFINITY => return f64::INFINITY,
            MINUS_INFINITY => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let [high, low] = [0, 2].map(|place| (self.digits[place] << DIGIT_BITS) + self.digits[place + 1]);
        let high = high + (low >> u64::BITS);
        let low = i128::from(low as u64);
        // Where the whole would not fit, one bit stands for all of the low half, and rounds as that would.
        let units = match i64::try_from(high) {
            Ok(_) => (high << u64::BITS | low) as f64 * power_of_two(-96),
            Err(_) => (high << 1 | i128::from(low != 0)) as f64 * power_of_two(-33),
        };
        units * power_of_two(i64::from(DIGIT_BITS) * self.top as i64 - 1022)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn sum_of(terms: &[f64]) -> Sum {
        let mut sum = Sum::default();
        sum.add_all(terms);
        sum
    }

    fn terms(exponents: std::ops::Range<i32>) -> impl Strategy<Value = Vec<f64>> {
        let term = (-1.0..1.0f64, exponents).prop_map(|(fraction, exponent)| fraction * 2f64.powi(exponent));
        prop::collection::vec(term, 0..60)
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn any_order_and_grouping_gives_the_same_digits(
            terms in prop_oneof![terms(-1022..1024), terms(-90..90)],
            group in 1..9usize,
        ) {
            let mut merged = Sum::default();
            let mut running = Sum::default();
            for (from_the_back, from_the_front) in terms.rchunks(group).zip(terms.chunks(group)) {
                merged.merge(sum_of(from_the_back));
                running.add_all(from_the_front);
            }
            prop_assert_eq!([merged, running], [sum_of(&terms); 2]);
        }

        #[test]
        fn whole_numbers_sum_exactly_at_any_scale(
            terms in prop::collection::vec((-(1i64 << 53)..1 << 53, 0..40u32), 0..3000), scale in -900..900,
        ) {
            let exact: i128 = terms.iter().map(|&(term, shift)| i128::from(term) << shift).sum();
            let scaled = |whole: i128| whole as f64 * 2f64.powi(scale);
            let terms: Vec<f64> = terms.iter().map(|&(term, shift)| scaled(i128::from(term) << shift)).collect();
            prop_assert_eq!(sum_of(&terms).value(), scaled(exact));
        }
    }

    #[test]
    fn the_ends_of_the_range_and_what_lies_beyond() {
        for alone in [f64::MAX, f64::MIN, f64::MIN_POSITIVE, -5e-324, 0.1, f64::INFINITY, f64::NEG_INFINITY] {
            assert_eq!(sum_of(&[alone]).value(), alone);
        }
        assert_eq!(sum_of(&[f64::MAX, f64::MAX, f64::MIN]).value(), f64::MAX);
        assert_eq!(sum_of(&[f64::MAX, f64::MAX]).value(), f64::INFINITY);
        assert_eq!(sum_of(&[1e16, 1.0, -1e16]).value(), 1.0);
        assert!(sum_of(&[f64::INFINITY, f64::NEG_INFINITY]).value().is_nan());
        assert!(sum_of(&[1.0, f64::NAN]).value().is_nan());
    }
}
