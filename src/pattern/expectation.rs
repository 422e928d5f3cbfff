//! What translated code assumes about a loop's arguments.

use super::{ArgPattern, Kind, Pattern};
use crate::base::{Access, Scalar};
use crate::mesh::layout::DeviceLayout;

/// The assumptions about one argument. `None` stands for whatever the call brings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// What the argument is, when it is active.
    pub kind: Option<Kind>,
    /// How the kernel uses a dat or a global.
    pub access: Option<Access>,
    /// The values in a row.
    pub dim: Option<usize>,
    /// The size of a value.
    pub value_bytes: usize,
    /// The kernel's type for a value, if it is one that we know.
    pub scalar: Option<Scalar>,
    /// Whether it goes through a map.
    pub indirect: Option<bool>,
    /// The slots of a vector argument, else 0.
    pub slots: Option<usize>,
    /// Whether it may be inactive.
    pub optional: bool,
    /// An argument whose map entry the code uses for this one.
    pub same_entry_as: usize,
    /// The first argument that seemed to name the same dat. The code does not rely on it.
    pub same_dat_as: usize,
}

impl Expectation {
    /// Whether code that expects `expected` is right for a call.
    pub fn admit(expected: &[Self], pattern: &Pattern) -> bool {
        expected.len() == pattern.0.len()
            && expected.iter().zip(&pattern.0).all(|(expected, arg)| expected.admits(arg, pattern))
    }

    fn admits(&self, arg: &ArgPattern, pattern: &Pattern) -> bool {
        fn agrees<T: PartialEq>(expected: Option<T>, actual: T) -> bool {
            expected.is_none_or(|expected| expected == actual)
        }
        match arg.kind {
            Kind::Inactive => self.optional && agrees(self.slots, arg.slots),
            kind => {
                agrees(self.kind, kind)
                    && agrees(self.indirect, arg.indirect)
                    && agrees(self.slots, arg.slots)
                    && self.value_bytes == arg.value_bytes
                    && (kind == Kind::Index || agrees(self.dim, arg.dim))
                    && (!matches!(kind, Kind::Dat | Kind::Global) || agrees(self.access, arg.access))
                    && (!arg.indirect
                        || pattern
                            .0
                            .get(self.same_entry_as)
                            .is_some_and(|first| first.same_entry_as == arg.same_entry_as))
            }
        }
    }

    /// The pattern that calls will most likely have, if nothing in it waits for run time.
    pub fn predict(expected: &[Self], auto_soa: bool) -> Option<Pattern> {
        let predict = |(position, expected): (usize, &Self)| {
            let kind = expected.kind.filter(|_| !expected.optional)?;
            let (indirect, slots) = (expected.indirect?, expected.slots?);
            let same_entry_as = if indirect { expected.same_entry_as } else { position };
            let index = ArgPattern { indirect, slots, same_entry_as, ..ArgPattern::new(kind, position) };
            let values = || Some(ArgPattern { dim: expected.dim?, value_bytes: expected.value_bytes, ..index });
            let floating = expected.scalar.is_some_and(Scalar::is_real);
            Some(match kind {
                Kind::Index | Kind::Inactive => index,
                Kind::Info(_) => ArgPattern { access: Access::Write, ..values()? },
                Kind::Global => {
                    let access = expected.access?;
                    ArgPattern { access, floating: floating && access == Access::Increment, ..values()? }
                }
                Kind::Dat => ArgPattern {
                    access: expected.access?,
                    same_dat_as: expected.same_dat_as,
                    soa: DeviceLayout::is_soa(expected.dim?, auto_soa),
                    atomic: expected.scalar.is_some_and(Scalar::is_atomic),
                    floating,
                    ..values()?
                },
            })
        };
        expected.iter().enumerate().map(predict).collect::<Option<_>>().map(Pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::of_dats;
    use super::*;

    fn reading_through_one_entry() -> Vec<Expectation> {
        let expect = |same_dat_as| Expectation {
            kind: Some(Kind::Dat),
            access: Some(Access::Read),
            dim: Some(4),
            value_bytes: 8,
            scalar: Some(Scalar::F64),
            indirect: Some(true),
            slots: Some(0),
            optional: false,
            same_entry_as: 0,
            same_dat_as,
        };
        vec![expect(0), expect(1)]
    }

    #[test]
    fn a_call_that_differs_is_refused() {
        let expected = reading_through_one_entry();
        let mut call = of_dats(&[(0, true, Access::Read), (1, true, Access::Read)]);
        assert!(!Expectation::admit(&expected, &call), "the entries differ");
        call.0[1].same_entry_as = 0;
        assert!(Expectation::admit(&expected, &call));
        assert_eq!(Expectation::predict(&expected, false).as_ref(), Some(&call));
        let changes: [fn(&mut ArgPattern); 4] = [
            |arg| arg.dim = 3,
            |arg| arg.access = Access::Write,
            |arg| arg.value_bytes = 4,
            |arg| arg.kind = Kind::Inactive,
        ];
        for change in changes {
            let mut call = call.clone();
            change(&mut call.0[1]);
            assert!(!Expectation::admit(&expected, &call), "{call:?}");
        }
    }
}
