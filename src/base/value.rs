//! The types of the values in dats and globals, and the arithmetic that reductions need.

use std::fmt::Debug;
use std::sync::Arc;

use bytemuck::{bytes_of, pod_read_unaligned};

/// A type string, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeName<'a> {
    /// The C spelling, without any suffix.
    pub name: &'a str,
    /// Whether the string asks for SoA storage on a GPU.
    pub soa: bool,
}

impl<'a> TypeName<'a> {
    /// Splits off `:soa`, and gives Fortran's spellings and C's synonyms one name.
    pub fn parse(text: &'a str) -> Self {
        let (bare, soa) = text.strip_suffix(":soa").map_or((text, false), |bare| (bare, true));
        let name = match bare {
            "r8" | "real*8" | "real(8)" | "double precision" => "double",
            "r4" | "real*4" | "real(4)" => "float",
            "i4" | "integer*4" | "integer(4)" | "int(4)" | "integer" => "int",
            "unsigned" | "unsigned int" => "uint",
            "long long" => "ll",
            "unsigned long long" => "ull",
            "logical" => "bool",
            other => other,
        };
        Self { name, soa }
    }
}

/// A value that the library can compute with by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the Rust type of its name")]
pub enum Scalar {
    F64,
    F32,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bool,
}

impl Scalar {
    /// The scalar that a decoded type name and a size stand for. The size wins: programs call 8-byte values "int".
    pub fn identify(name: &str, bytes: usize) -> Option<Self> {
        let widths = match name {
            "double" | "float" | "real" => [None, None, Some(Self::F32), Some(Self::F64)],
            "int" | "ll" | "long" | "short" | "char" | "signed char" => {
                [Self::I8, Self::I16, Self::I32, Self::I64].map(Some)
            }
            "uint" | "ull" | "unsigned long" | "unsigned short" | "unsigned char" | "size_t" => {
                [Self::U8, Self::U16, Self::U32, Self::U64].map(Some)
            }
            "bool" => [Some(Self::Bool), None, None, None],
            _ => return None,
        };
        [1, 2, 4, 8].iter().position(|&width| width == bytes).and_then(|k| widths[k])
    }

    /// The scalar that a decoded type name stands for in C, if it is one of OP2's own.
    pub fn named(name: &str) -> Option<Self> {
        let bytes = match name {
            "double" | "ll" | "ull" => 8,
            "float" | "int" | "uint" => 4,
            _ => 1,
        };
        Self::identify(name, bytes).filter(|_| bytes > 1 || name == "bool")
    }

    /// The size of a value.
    pub fn bytes(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 | Self::Bool => 1,
        }
    }

    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::F64 | Self::F32)
    }

    /// Whether GPUs can add this type atomically.
    pub(crate) fn is_atomic(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::I32 | Self::I64 | Self::U32 | Self::U64)
    }
}

/// Arithmetic on a type that only the program knows. Each slice is one value, at any alignment.
pub trait UserArithmetic: Debug + Send + Sync {
    /// Whether `zero` and `add` are there.
    fn can_add(&self) -> bool;
    /// Whether `less` is there.
    fn can_compare(&self) -> bool;
    /// Whether it is a truth value, which is false if all its bytes are zero.
    fn is_logical(&self) -> bool {
        false
    }
    /// Writes the value that sums start from.
    fn zero(&self, value: &mut [u8]);
    /// Adds `term` to `sum`.
    fn add(&self, sum: &mut [u8], term: &[u8]);
    /// Whether `a` is below `b`.
    fn less(&self, a: &[u8], b: &[u8]) -> bool;
}

/// Arithmetic on values held as bytes, at any alignment.
#[derive(Clone, Debug)]
pub enum Arithmetic {
    /// On a type that we know.
    Scalar(Scalar),
    /// On one of the program's.
    User(Arc<dyn UserArithmetic>),
}

/// Evaluates `$float` or `$integer` with `$t` as the scalar's Rust type. A `bool` counts as a byte.
macro_rules! with_type {
    ($scalar:expr, $t:ident, $float:expr, $integer:expr) => {
        with_type!(@arms $scalar, $t, F64 f64 $float, F32 f32 $float, I8 i8 $integer, I16 i16 $integer,
            I32 i32 $integer, I64 i64 $integer, U8 u8 $integer, U16 u16 $integer, U32 u32 $integer,
            U64 u64 $integer, Bool u8 $integer)
    };
    (@arms $scalar:expr, $t:ident, $($variant:ident $rust:ident $body:expr),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $t = $rust;
                $body
            })*
        }
    };
}

impl Arithmetic {
    pub(crate) fn can_add(&self) -> bool {
        !matches!(self, Self::User(user) if !user.can_add())
    }

    pub(crate) fn can_compare(&self) -> bool {
        !matches!(self, Self::User(user) if !user.can_compare())
    }

    pub(crate) fn zero(&self, value: &mut [u8]) {
        match self {
            Self::Scalar(_) => value.fill(0),
            Self::User(user) => user.zero(value),
        }
    }

    /// Adds `term` to `sum`. Integers wrap, and a sum of `bool`s is their "or", as in C++.
    pub fn add(&self, sum: &mut [u8], term: &[u8]) {
        match self {
            Self::Scalar(Scalar::Bool) => sum[0] = u8::from(sum[0] != 0 || term[0] != 0),
            Self::Scalar(scalar) => with_type!(
                scalar,
                T,
                sum.copy_from_slice(bytes_of(&(pod_read_unaligned::<T>(sum) + pod_read_unaligned::<T>(term)))),
                sum.copy_from_slice(bytes_of(&pod_read_unaligned::<T>(sum).wrapping_add(pod_read_unaligned(term))))
            ),
            Self::User(user) => user.add(sum, term),
        }
    }

    pub fn less(&self, a: &[u8], b: &[u8]) -> bool {
        fn below<T: bytemuck::Pod + PartialOrd>(a: &[u8], b: &[u8]) -> bool {
            pod_read_unaligned::<T>(a) < pod_read_unaligned::<T>(b)
        }
        match self {
            Self::Scalar(scalar) => with_type!(scalar, T, below::<T>(a, b), below::<T>(a, b)),
            Self::User(user) => user.less(a, b),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_type_agree() {
        assert_eq!(TypeName::parse("real(8):soa"), TypeName { name: "double", soa: true });
        assert_eq!(TypeName::parse("vec3"), TypeName { name: "vec3", soa: false });
    }

    #[test]
    fn the_size_decides_the_width() {
        assert_eq!(Scalar::identify("int", 8), Some(Scalar::I64));
        assert_eq!(Scalar::identify("double", 16), None);
    }

    #[test]
    fn unsigned_values_compare_as_unsigned() {
        let small = 1u32.to_ne_bytes();
        let large = u32::MAX.to_ne_bytes();
        assert!(Arithmetic::Scalar(Scalar::U32).less(&small, &large));
        assert!(Arithmetic::Scalar(Scalar::I32).less(&large, &small));
    }
}
