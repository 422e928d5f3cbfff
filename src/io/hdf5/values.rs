//! The kinds of value in files and tables, and conversions between them that lose nothing in silence.

use std::fmt;

use bytemuck::pod_read_unaligned;
use serde::{Deserialize, Serialize};

use crate::base::{Scalar, TypeName};

/// A kind of value, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A floating-point number.
    Float(usize),
    /// A signed integer.
    Signed(usize),
    /// An unsigned integer.
    Unsigned(usize),
    /// 0 or 1, which files hold as an unsigned byte.
    Bool,
    /// A type that only the program knows.
    Opaque(usize),
}

impl Kind {
    /// The kind of a dat's values.
    pub fn of(type_name: &str, bytes: usize) -> Self {
        match Scalar::identify(type_name, bytes) {
            Some(Scalar::F32 | Scalar::F64) => Self::Float(bytes),
            Some(Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64) => Self::Signed(bytes),
            Some(Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64) => Self::Unsigned(bytes),
            Some(Scalar::Bool) => Self::Bool,
            None => Self::Opaque(bytes),
        }
    }

    /// The kind that a type string stands for when no size comes with it, unless the type is the program's own.
    pub fn named(type_text: &str) -> Option<Self> {
        let name = TypeName::parse(type_text).name;
        let bytes = match name {
            "double" | "long" | "ll" | "unsigned long" | "ull" | "size_t" => 8,
            "float" | "real" | "int" | "uint" => 4,
            "short" | "unsigned short" => 2,
            "char" | "signed char" | "unsigned char" | "bool" => 1,
            _ => return None,
        };
        Some(Self::of(name, bytes))
    }

    /// The size of a value.
    pub fn bytes(self) -> usize {
        match self {
            Self::Float(bytes) | Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Opaque(bytes) => bytes,
            Self::Bool => 1,
        }
    }

    /// What a file holds this kind as.
    pub(crate) fn stored(self) -> Self {
        if self == Self::Bool { Self::Unsigned(1) } else { self }
    }

    /// The widest kind of this one's class, in which numbers are read for [`convert`].
    pub(super) fn widest(self) -> Self {
        match self {
            Self::Float(_) => Self::Float(8),
            Self::Signed(_) => Self::Signed(8),
            Self::Unsigned(_) | Self::Bool => Self::Unsigned(8),
            Self::Opaque(_) => self,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(bytes) => write!(f, "{bytes}-byte floats"),
            Self::Signed(bytes) => write!(f, "{bytes}-byte integers"),
            Self::Unsigned(bytes) => write!(f, "{bytes}-byte unsigned integers"),
            Self::Bool => f.write_str("booleans"),
            Self::Opaque(bytes) => write!(f, "{bytes}-byte opaque values"),
        }
    }
}

#[derive(Clone, Copy)]
enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    fn read(kind: Kind, bytes: &[u8]) -> Self {
        match kind {
            Kind::Float(_) => Self::Real(pod_read_unaligned(bytes)),
            Kind::Signed(_) => Self::Whole(pod_read_unaligned::<i64>(bytes).into()),
            _ => Self::Whole(pod_read_unaligned::<u64>(bytes).into()),
        }
    }

    fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(value) => Some(value),
            Self::Real(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    /// Stores the number if it fits. A narrower float may round a float, but not overflow.
    fn store(self, kind: Kind, target: &mut [u8]) -> Option<()> {
        macro_rules! put {
            ($value:expr) => {
                target.copy_from_slice(&$value.to_ne_bytes())
            };
        }
        match (kind, self) {
            (Kind::Float(8), Self::Real(value)) => put!(value),
            (Kind::Float(4), Self::Real(value)) => {
                put!(Some(value as f32).filter(|narrow| narrow.is_finite() == value.is_finite())?);
            }
            (Kind::Float(8), Self::Whole(value)) => put!(Some(value as f64).filter(|&real| real as i128 == value)?),
            (Kind::Float(4), Self::Whole(value)) => put!(Some(value as f32).filter(|&real| real as i128 == value)?),
            (Kind::Signed(1), _) => put!(i8::try_from(self.whole()?).ok()?),
            (Kind::Signed(2), _) => put!(i16::try_from(self.whole()?).ok()?),
            (Kind::Signed(4), _) => put!(i32::try_from(self.whole()?).ok()?),
            (Kind::Signed(8), _) => put!(i64::try_from(self.whole()?).ok()?),
            (Kind::Unsigned(1), _) => put!(u8::try_from(self.whole()?).ok()?),
            (Kind::Unsigned(2), _) => put!(u16::try_from(self.whole()?).ok()?),
            (Kind::Unsigned(4), _) => put!(u32::try_from(self.whole()?).ok()?),
            (Kind::Unsigned(8), _) => put!(u64::try_from(self.whole()?).ok()?),
            (Kind::Bool, _) => put!(u8::try_from(self.whole()?).ok().filter(|&truth| truth <= 1)?),
            _ => return None,
        }
        Some(())
    }
}

/// Converts numbers of the widest kind of `from`'s class. A failure has the position and text of the first misfit.
pub(super) fn convert(from: Kind, wide: &[u8], to: Kind, out: &mut [u8]) -> Result<(), (usize, String)> {
    for (at, (bytes, target)) in wide.chunks_exact(8).zip(out.chunks_exact_mut(to.bytes())).enumerate() {
        let number = Number::read(from, bytes);
        number.store(to, target).ok_or_else(|| match number {
            Number::Whole(value) => (at, value.to_string()),
            Number::Real(value) => (at, format!("{value:?}")),
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use bytemuck::{Pod, cast_slice, cast_slice_mut};

    use super::*;

    fn converted<T: Pod>(from: Kind, values: &[impl Pod], to: Kind) -> Result<Vec<T>, (usize, String)> {
        let mut out = vec![T::zeroed(); values.len()];
        convert(from, cast_slice(values), to, cast_slice_mut(&mut out)).map(|()| out)
    }

    #[test]
    fn values_that_fit_are_kept() {
        assert_eq!(converted(Kind::Float(8), &[-3.0f64, 7.0], Kind::Signed(4)), Ok(vec![-3i32, 7]));
        assert_eq!(converted(Kind::Unsigned(2), &[1u64 << 53], Kind::Float(8)), Ok(vec![2f64.powi(53)]));
        assert_eq!(converted(Kind::Float(8), &[0.1, f64::INFINITY], Kind::Float(4)), Ok(vec![0.1, f32::INFINITY]));
    }

    #[test]
    fn the_first_misfit_is_named() {
        let misfit = |at, text: &str| Some((at, text.to_owned()));
        assert_eq!(converted::<i32>(Kind::Signed(8), &[1i64, 1 << 32], Kind::Signed(4)).err(), misfit(1, "4294967296"));
        assert_eq!(converted::<u32>(Kind::Signed(4), &[-1i64], Kind::Unsigned(4)).err(), misfit(0, "-1"));
        assert_eq!(converted::<i32>(Kind::Float(8), &[2.0f64, 2.5], Kind::Signed(4)).err(), misfit(1, "2.5"));
        assert_eq!(converted::<i64>(Kind::Float(8), &[f64::NAN], Kind::Signed(8)).err(), misfit(0, "NaN"));
        assert_eq!(converted::<f32>(Kind::Float(8), &[1e300f64], Kind::Float(4)).err(), misfit(0, "1e300"));
        assert_eq!(converted::<f32>(Kind::Signed(4), &[16_777_217i64], Kind::Float(4)).err(), misfit(0, "16777217"));
        assert_eq!(converted::<u8>(Kind::Signed(1), &[1i64, 2], Kind::Bool).err(), misfit(1, "2"));
    }
}
