//! What translated code assumes about a loop's arguments.

use super::{ArgPattern, Kind, Parameter, Pattern};
use crate::base::{Access, Scalar};
use crate::mesh::layout::{self, DeviceLayout};

/// The assumptions about one argument. `None` stands for whatever the call brings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// What the argument is, when it is active.
    pub kind: Option<Kind>,
    /// How the kernel uses a dat or a global.
    pub access: Option<Access>,
    /// The kernel's values in a row.
    pub dim: Option<usize>,
    pub parameter: Parameter,
    pub indirect: Option<bool>,
    /// The slots of a vector argument, else 0.
    pub slots: Option<usize>,
    pub optional: bool,
    /// An argument whose map entry the code uses for this one.
    pub same_entry_as: usize,
    /// The first argument that seemed to name the same dat. The code does not rely on it.
    pub same_dat_as: usize,
}

impl Expectation {
    /// Why code that expects `expected` is not right for a call, if so.
    pub fn misfit(expected: &[Self], pattern: &Pattern) -> Option<String> {
        let mut args = std::iter::zip(expected, &pattern.0).enumerate();
        let (position, what) = args.find_map(|(position, (it, arg))| Some((position, it.difference(arg, pattern)?)))?;
        Some(format!("the {what} of argument {position} is not what the translator could see"))
    }

    fn difference(&self, arg: &ArgPattern, pattern: &Pattern) -> Option<&'static str> {
        fn agrees<T: PartialEq>(expected: Option<T>, actual: T) -> bool {
            expected.is_none_or(|expected| expected == actual)
        }
        if arg.kind == Kind::Inactive {
            return (!self.optional || !agrees(self.slots, arg.slots)).then_some("flag");
        }
        let value_bytes = self.parameter.value_bytes;
        let has_its_rows = match self.dim.filter(|_| arg.kind != Kind::Index) {
            Some(dim) => layout::extent(dim, value_bytes) == arg.row_bytes(),
            None => value_bytes == arg.value_bytes,
        };
        let shares_entry = |first: &ArgPattern| first.same_entry_as == arg.same_entry_as;
        let tests = [
            ("kind", agrees(self.kind, arg.kind)),
            ("map", agrees(self.indirect, arg.indirect)),
            ("index", agrees(self.slots, arg.slots)),
            ("row size", has_its_rows),
            ("access mode", !matches!(arg.kind, Kind::Dat | Kind::Global) || agrees(self.access, arg.access)),
            ("map or index", !arg.indirect || pattern.0.get(self.same_entry_as).is_some_and(shares_entry)),
        ];
        tests.into_iter().find(|(_, holds)| !holds).map(|(what, _)| what)
    }

    /// The pattern that calls will most likely have, if nothing in it waits for run time.
    pub fn predict(expected: &[Self], auto_soa: bool) -> Option<Pattern> {
        let predict = |(position, expected): (usize, &Self)| {
            let kind = expected.kind.filter(|_| !expected.optional && expected.parameter.value_bytes > 0)?;
            let indirect = expected.indirect?;
            let slots = expected.slots?;
            let same_entry_as = if indirect { expected.same_entry_as } else { position };
            let index = ArgPattern { indirect, slots, same_entry_as, ..ArgPattern::new(kind, position) };
            let Parameter { value_bytes, number } = expected.parameter;
            let scalar = number.filter(|number| number.bytes() == value_bytes);
            let values = || Some(ArgPattern { dim: expected.dim?, value_bytes, ..index });
            let floating = scalar.is_some_and(Scalar::is_real);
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
                    atomic: scalar.is_some_and(Scalar::is_atomic),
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
            parameter: Parameter { value_bytes: 8, number: Some(Scalar::F64) },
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
        assert!(Expectation::misfit(&expected, &call).unwrap().contains("map or index of argument 1"));
        call.0[1].same_entry_as = 0;
        assert_eq!(Expectation::misfit(&expected, &call), None);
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
            assert!(Expectation::misfit(&expected, &call).is_some(), "{call:?}");
        }
    }
}
