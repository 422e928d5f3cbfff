//! Rows that a kernel takes as another type than they are stored in: padded values, a row as one struct, or `void`.

use super::{ArgPattern, Kind, Retyped};
use crate::base::Scalar;

/// The values that one of a kernel's parameters points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The size of one, or 0 if that is not known.
    pub value_bytes: usize,
    /// The type of its numbers, if all have the same.
    pub number: Option<Scalar>,
}

impl ArgPattern {
    /// The argument as a kernel with this parameter sees it. `stored` is the type that it was declared with.
    pub fn seen_as(self, parameter: Parameter, stored: Option<Scalar>) -> Self {
        if self.kind == Kind::Inactive && parameter.value_bytes > 0 || parameter.value_bytes == self.value_bytes {
            return self;
        }
        let number = if self.kind == Kind::Dat && parameter.value_bytes > 0 { parameter.number } else { stored };
        // SoA storage keeps each stored value in one piece.
        let fills_rows = |number: &Scalar| match self.soa {
            true => number.bytes() == self.value_bytes,
            false => self.row_bytes().is_multiple_of(number.bytes()),
        };
        match number.filter(fills_rows) {
            Some(number) if self.kind == Kind::Dat => Self {
                dim: self.row_bytes() / number.bytes(),
                value_bytes: number.bytes(),
                atomic: number.is_atomic(),
                floating: number.is_real(),
                retyped: Some(Retyped::Numbers(number)),
                ..self
            },
            Some(number) => Self { retyped: Some(Retyped::Numbers(number)), ..self },
            None => Self { atomic: false, floating: false, retyped: Some(Retyped::Bytes), ..self },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dat(dim: usize, soa: bool) -> ArgPattern {
        ArgPattern { dim, soa, value_bytes: 8, atomic: true, ..ArgPattern::new(Kind::Dat, 0) }
    }

    #[test]
    fn rows_are_added_in_the_kernels_own_numbers_or_not_at_all() {
        let seen = |arg: ArgPattern, value_bytes, number| {
            let seen = arg.seen_as(Parameter { value_bytes, number }, Some(Scalar::I64));
            (seen.dim, seen.value_bytes, seen.atomic, seen.floating)
        };
        assert_eq!(seen(dat(1, false), 4, Some(Scalar::F32)), (2, 4, true, true), "padded");
        assert_eq!(seen(dat(3, true), 4, Some(Scalar::I32)), (3, 8, false, false), "padded, in SoA");
        assert_eq!(seen(dat(3, true), 24, Some(Scalar::F64)), (3, 8, true, true), "a struct of doubles");
        assert_eq!(seen(dat(3, false), 24, None), (3, 8, false, false), "a struct of mixed types");
        assert_eq!(seen(dat(3, false), 0, None), (3, 8, true, false), "void");
    }
}
