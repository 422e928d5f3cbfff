//! Fortran's type strings, such as `real(8)`, `REAL*4` or `i4`.

use std::ffi::CStr;
use std::fmt;

use crate::base::{Result, UserArithmetic};
use crate::events::Notices;
use crate::mesh::Dat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Real,
    Integer,
    Logical,
}

/// What a type string says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spelling {
    pub class: Class,
    /// The size of a value, unless it is left to the compiler or to a name, as in `real` and `real(wp)`.
    pub bytes: Option<usize>,
}

/// Longer words come before those that they start with.
const WORDS: [(&str, Class, Option<usize>); 11] = [
    ("doubleprecision", Class::Real, Some(8)),
    ("double", Class::Real, Some(8)),
    ("float", Class::Real, Some(4)),
    ("real", Class::Real, None),
    ("integer", Class::Integer, None),
    ("int", Class::Integer, None),
    ("ll", Class::Integer, Some(8)),
    ("logical", Class::Logical, None),
    ("bool", Class::Logical, None),
    ("r", Class::Real, None),
    ("i", Class::Integer, None),
];

impl Spelling {
    /// Reads a type string in any letter case, with any blanks, and with or without `:soa`.
    pub fn parse(text: &str) -> Option<Self> {
        let text: String = text.chars().filter(|c| *c != ' ').map(|c| c.to_ascii_lowercase()).collect();
        let text = text.strip_suffix(":soa").unwrap_or(&text);
        WORDS.iter().find_map(|&(word, class, bytes)| {
            let kind = text.strip_prefix(word)?;
            let bytes = match kind.strip_prefix('(').and_then(|kind| kind.strip_suffix(')')) {
                Some(kind) => size_of_kind(kind.strip_prefix("kind=").unwrap_or(kind)),
                None if kind.is_empty() => bytes,
                None => Some(kind.strip_prefix('*').unwrap_or(kind).parse().ok()?),
            };
            Some(Self { class, bytes })
        })
    }

    /// What a dat holds, if that is one of Fortran's types.
    pub fn of(dat: &Dat) -> Option<Self> {
        Self::parse(&dat.shape.type_name).map(|kind| Self { bytes: Some(dat.shape.value_bytes), ..kind })
    }

    /// Whether its values are known to be larger than the other's.
    pub fn is_wider_than(self, other: Self) -> bool {
        self.bytes.zip(other.bytes).is_some_and(|(mine, theirs)| mine > theirs)
    }

    /// Whether both may describe one value.
    pub fn agrees_with(self, other: Self) -> bool {
        self.class == other.class && self.bytes.zip(other.bytes).is_none_or(|(mine, theirs)| mine == theirs)
    }

    /// The C spelling and the size, if the modules have this kind.
    pub fn in_c(self) -> Option<(&'static CStr, usize)> {
        let name = match (self.class, self.bytes?) {
            (Class::Real, 8) => c"double",
            (Class::Real, 4) => c"float",
            (Class::Integer, 4) => c"int",
            (Class::Integer, 8) => c"ll",
            (Class::Logical, 4) => c"bool",
            _ => return None,
        };
        Some((name, self.bytes?))
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.class {
            Class::Real => "real",
            Class::Integer => "integer",
            Class::Logical => "logical",
        })?;
        self.bytes.map_or(Ok(()), |bytes| write!(f, "({bytes})"))
    }
}

fn size_of_kind(kind: &str) -> Option<usize> {
    match kind {
        "real64" | "int64" | "c_double" | "c_long_long" | "c_int64_t" => Some(8),
        "real32" | "int32" | "c_float" | "c_int" | "c_int32_t" => Some(4),
        number => number.parse().ok(),
    }
}

/// Whether a type string asks for SoA storage on a GPU.
pub fn asks_for_soa(text: &str) -> bool {
    text.trim_end().to_ascii_lowercase().ends_with(":soa")
}

/// Checks the type string `given` against the type that `object` `holds`. Upstream ignores the string, so only one that
/// clearly says something else is a mistake.
pub fn check(notices: &Notices, object: &str, given: &str, holds: &str) -> Result<()> {
    let differ = |(given, holds): (Spelling, Spelling)| !given.agrees_with(holds);
    if given != holds && Spelling::parse(given).zip(Spelling::parse(holds)).is_some_and(differ) {
        return notices.tolerate(format!("the type is given as {given:?}, but {object} holds {holds}"));
    }
    Ok(())
}

/// Reductions of a default `logical`: sums and maxima are "or", and minima "and". Compilers differ in what `.true.` is,
/// so a true value is only ever copied.
#[derive(Debug)]
pub struct Logical;

fn is_true(value: &[u8]) -> bool {
    value.iter().any(|&byte| byte != 0)
}

impl UserArithmetic for Logical {
    fn can_add(&self) -> bool {
        true
    }

    fn can_compare(&self) -> bool {
        true
    }

    fn is_logical(&self) -> bool {
        true
    }

    fn zero(&self, value: &mut [u8]) {
        value.fill(0);
    }

    fn add(&self, sum: &mut [u8], term: &[u8]) {
        if is_true(term) {
            sum.copy_from_slice(term);
        }
    }

    fn less(&self, a: &[u8], b: &[u8]) -> bool {
        !is_true(a) && is_true(b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_kind_agree() {
        let double = Some(Spelling { class: Class::Real, bytes: Some(8) });
        for text in ["r8", "REAL*8", "real (kind = 8)", "Double Precision", "double:soa", "real(real64)", "real(8)  "] {
            assert_eq!(Spelling::parse(text), double, "{text}");
        }
    }

    #[test]
    fn a_named_kind_fits_any_size_of_its_class() {
        let [named, single, whole] = ["real(wp)", "r4", "integer(4)"].map(|text| Spelling::parse(text).unwrap());
        assert!(named.agrees_with(single) && !named.agrees_with(whole));
    }

    #[test]
    fn other_words_are_no_types() {
        for text in ["", "rho", "really", "real(8", "complex(8)", "real*", "\u{feff}real"] {
            assert_eq!(Spelling::parse(text), None, "{text}");
        }
    }
}
