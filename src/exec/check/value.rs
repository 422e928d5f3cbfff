//! One value of any type: what to put in its place, and what a correct kernel then makes of that.

use bytemuck::pod_read_unaligned;

use crate::base::{Access, Arithmetic, Scalar};

/// What stands in for the values that a kernel's result must not depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    /// Increments start from zero, which shows what the kernel adds. It comes first, as the others are judged by that.
    Zero,
    High,
    Low,
}

/// What a value was before and after a call.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub from: &'a [u8],
    pub to: &'a [u8],
}

/// Whether a kernel kept to an access mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Kept,
    Broken,
    /// A sum is off by this much. It may be rounding still, if the kernel adds terms that cancel.
    Off(f64),
}

#[derive(Clone, Debug)]
enum Class {
    Real,
    Integer {
        least: i128,
        most: i128,
    },
    /// A `bool` or a `logical`.
    Flag,
    /// The program's own type, in a reduction.
    Reducible(Arithmetic),
    Opaque,
}

#[derive(Clone, Debug)]
pub struct ValueType {
    pub bytes: usize,
    class: Class,
}

impl ValueType {
    pub fn of_dat(type_name: &str, bytes: usize) -> Self {
        match type_name {
            "bool" => Self { bytes, class: Class::Flag },
            _ => Self::new(Scalar::identify(type_name, bytes).map(Arithmetic::Scalar), bytes),
        }
    }

    pub fn new(arithmetic: Option<Arithmetic>, bytes: usize) -> Self {
        use Scalar::*;
        let count = || 1i128 << (u8::BITS as usize * bytes);
        let class = match arithmetic {
            Some(Arithmetic::Scalar(F32 | F64)) => Class::Real,
            Some(Arithmetic::Scalar(I8 | I16 | I32 | I64)) => {
                Class::Integer { least: -count() / 2, most: count() / 2 - 1 }
            }
            Some(Arithmetic::Scalar(U8 | U16 | U32 | U64)) => Class::Integer { least: 0, most: count() - 1 },
            Some(Arithmetic::Scalar(Bool)) => Class::Flag,
            Some(Arithmetic::User(user)) if user.is_logical() => Class::Flag,
            Some(user) => Class::Reducible(user),
            None => Class::Opaque,
        };
        Self { bytes, class }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.class, Class::Real)
    }

    /// Whether its values can be told from one another by more than their bytes.
    pub fn is_known(&self) -> bool {
        !matches!(self.class, Class::Reducible(_) | Class::Opaque)
    }

    fn by_precision(&self, single: f64, double: f64) -> f64 {
        if self.bytes == size_of::<f32>() { single } else { double }
    }

    /// The error of a few operations on reals, relative to their operands.
    pub fn rounding(&self) -> f64 {
        self.by_precision(2e-6, 1e-12)
    }

    /// Of a real type.
    pub fn real(&self, value: &[u8]) -> f64 {
        if self.bytes == size_of::<f32>() { pod_read_unaligned::<f32>(value).into() } else { pod_read_unaligned(value) }
    }

    /// Of a real type.
    pub fn set_real(&self, value: &mut [u8], to: f64) {
        if self.bytes == size_of::<f32>() {
            value.copy_from_slice(&(to as f32).to_ne_bytes());
        } else {
            value.copy_from_slice(&to.to_ne_bytes());
        }
    }

    /// A row's values, if they are real.
    pub fn reals(&self, row: &[u8]) -> impl Iterator<Item = f64> {
        (if self.is_real() { row } else { &[] }).chunks_exact(self.bytes).map(|value| self.real(value))
    }

    /// Of an integer or a flag.
    fn integer(&self, value: &[u8]) -> i128 {
        let Class::Integer { least, most } = self.class else { return value.iter().any(|&byte| byte != 0).into() };
        let unsigned = value.iter().rev().fold(0, |high, &byte| high << u8::BITS | i128::from(byte));
        if unsigned > most { unsigned + 2 * least } else { unsigned }
    }

    pub fn spell(&self, value: &[u8]) -> String {
        match self.class {
            Class::Real if self.bytes == size_of::<f32>() => format!("{:?}", self.real(value) as f32),
            Class::Real => format!("{:?}", self.real(value)),
            Class::Integer { .. } | Class::Flag => self.integer(value).to_string(),
            Class::Reducible(_) | Class::Opaque => format!("bytes {:02x?}", &value[..self.bytes.min(16)]),
        }
    }

    /// Whether two values are equal, or are reals within `slack` of each other.
    pub fn are_alike(&self, a: &[u8], b: &[u8], slack: f64) -> bool {
        a == b
            || match self.class {
                Class::Real => {
                    let a = self.real(a);
                    let b = self.real(b);
                    (a - b).abs() <= slack || (a.is_nan() && b.is_nan())
                }
                Class::Flag => self.integer(a) == self.integer(b),
                _ => false,
            }
    }

    /// Replaces a value, if the trial has something for its type and access mode. A `salt` keeps two from cancelling.
    /// Nothing is NaN or infinite, as programs may trap on those, and `0 * x` does not depend on `x`.
    pub fn poison(&self, value: &mut [u8], access: Access, trial: Poison, salt: usize) {
        use Access::{Increment, Max, Min, Write};
        let is_high = trial == Poison::High;
        let salt = (salt % 16) as u8;
        let sign = if is_high { 1.0 } else { -1.0 };
        let mut set_integer = |high: i128, low: i128| {
            for (byte, new) in value.iter_mut().zip((if is_high { high } else { low }).to_le_bytes()) {
                *byte = new;
            }
        };
        match (&self.class, access, trial) {
            (Class::Reducible(arithmetic), Increment, Poison::Zero) => arithmetic.zero(value),
            (_, Increment, Poison::Zero) => value.fill(0),
            (_, _, Poison::Zero) => {}
            (Class::Real, Write | Increment, _) => {
                self.set_real(value, sign * self.by_precision(1e29, 1e100) * f64::from(16 + salt) / 16.0);
            }
            (Class::Real, Min | Max, _) => self.set_real(value, sign * self.by_precision(f32::MAX.into(), f64::MAX)),
            (&Class::Integer { least, most }, Write, _) => set_integer(most / 2 + i128::from(salt), least / 2),
            (&Class::Integer { least, most }, Min | Max, _) => set_integer(most, least),
            // A kernel may add a `float` to an integer, which is exact only while that is small.
            (&Class::Integer { most, .. }, Increment, Poison::High) => set_integer(10_007.min(most / 2), 0),
            (Class::Flag, Write | Increment | Min | Max, _) => set_integer(1, 0),
            // These bytes are huge as any number.
            (Class::Reducible(_) | Class::Opaque, Write, _) | (Class::Opaque, Increment, Poison::High) => {
                value.fill(if is_high { 0x71 } else { 0xf1 });
            }
            _ => {}
        }
    }

    /// Judges what a `trial` did to a value, given what the kernel does to the `real` one, and what it makes of zero.
    pub fn judge(&self, access: Access, trial: Poison, tried: Change<'_>, real: Change<'_>, added: &[u8]) -> Verdict {
        let kept = match (access, trial) {
            (Access::Increment, Poison::Zero) => return self.judge_sum(real, added),
            (Access::Increment, _) if tried.from == real.from => true,
            (Access::Increment, _) => self.survives_sum(tried, added),
            (Access::Min | Access::Max, Poison::High | Poison::Low) => {
                // From the worst start, the kernel shows its own candidate.
                let is_worst = self.is_known() && (trial == Poison::High) == (access == Access::Min);
                let is_near = |other| self.is_near(real.to, other);
                !self.worsens(access, tried) && (!is_worst || is_near(real.from) || is_near(tried.to))
            }
            _ => self.is_only_written(tried, real),
        };
        if kept { Verdict::Kept } else { Verdict::Broken }
    }

    /// Whether both calls stored the same, or neither stored anything. A structure may be written in part.
    fn is_only_written(&self, a: Change<'_>, b: Change<'_>) -> bool {
        if self.is_known() {
            return self.are_alike(a.to, b.to, 0.0) || (a.to == a.from && b.to == b.from);
        }
        (0..self.bytes).all(|at| (a.to[at] ^ b.to[at]) & ((a.to[at] ^ a.from[at]) | (b.to[at] ^ b.from[at])) == 0)
    }

    /// A kernel may pass a `double` through `fminf`.
    fn is_near(&self, a: &[u8], b: &[u8]) -> bool {
        let size = if self.is_real() { self.real(a).abs().min(self.real(b).abs()) } else { 0.0 };
        self.are_alike(a, b, size * f64::from(f32::EPSILON))
    }

    fn worsens(&self, access: Access, Change { from, to }: Change<'_>) -> bool {
        let (low, high) = if access == Access::Min { (from, to) } else { (to, from) };
        match &self.class {
            Class::Real => self.real(low) < self.real(high) && self.real(to).is_finite() && !self.is_near(from, to),
            Class::Integer { .. } | Class::Flag => self.integer(low) < self.integer(high),
            Class::Reducible(arithmetic) => arithmetic.less(low, high),
            Class::Opaque => false,
        }
    }

    /// Whether the kernel `added` to a poisoned value. A real one is so large that it absorbs any rounding.
    fn survives_sum(&self, change: Change<'_>, added: &[u8]) -> bool {
        match self.class {
            Class::Real => {
                let [from, to, added] = [change.from, change.to, added].map(|value| self.real(value));
                let slack = self.by_precision(1e-5, 1e-13) * (from.abs() + added.abs());
                !added.is_finite() || (to - (from + added)).abs() <= slack
            }
            Class::Opaque => change.to != added,
            _ => self.judge_sum(change, added) == Verdict::Kept,
        }
    }

    fn judge_sum(&self, Change { from, to }: Change<'_>, added: &[u8]) -> Verdict {
        let kept = match &self.class {
            Class::Real => {
                let [from, to, added] = [from, to, added].map(|value| self.real(value));
                let error = (to - (from + added)).abs();
                let size = from.abs().max(to.abs()).max(added.abs());
                if error.is_finite() && error > size * self.by_precision(2e-3, 1e-11) {
                    return Verdict::Off(error);
                }
                added.is_finite() || !to.is_finite()
            }
            Class::Integer { least, most } => {
                (self.integer(from) + self.integer(added) - self.integer(to)) % (most - least + 1) == 0
            }
            Class::Flag => self.integer(to) == self.integer(from) | self.integer(added),
            // How the type rounds is not known, so only a start that leaves no trace counts.
            Class::Reducible(arithmetic) => {
                let mut sum = added.to_vec();
                arithmetic.add(&mut sum, from);
                // Padding, as a `long double` has, may differ between equal values.
                let can_compare = matches!(arithmetic, Arithmetic::User(user) if user.can_compare());
                let is_tied = can_compare && !arithmetic.less(&sum, added) && !arithmetic.less(added, &sum);
                to != added || sum == added || is_tied
            }
            Class::Opaque => true,
        };
        if kept { Verdict::Kept } else { Verdict::Broken }
    }
}
