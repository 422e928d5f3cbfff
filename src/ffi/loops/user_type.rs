//! Arithmetic on the program's own types, through the functions that the C++ layer makes from their operators.

use lop2_loop_abi::lop2_type_ops;

use crate::base::UserArithmetic;

#[derive(Debug)]
pub struct UserType(pub lop2_type_ops);

impl UserArithmetic for UserType {
    fn can_add(&self) -> bool {
        self.0.zero.is_some() && self.0.add.is_some()
    }

    fn can_compare(&self) -> bool {
        self.0.less.is_some()
    }

    fn zero(&self, value: &mut [u8]) {
        // SAFETY: a type is found by its size too, so the slice is one value; the function takes any alignment.
        self.0.zero.inspect(|zero| unsafe { zero(value.as_mut_ptr().cast()) });
    }

    fn add(&self, sum: &mut [u8], term: &[u8]) {
        // SAFETY: as for `zero`.
        self.0.add.inspect(|add| unsafe { add(sum.as_mut_ptr().cast(), term.as_ptr().cast()) });
    }

    fn less(&self, a: &[u8], b: &[u8]) -> bool {
        // SAFETY: as for `zero`.
        self.0.less.is_some_and(|less| unsafe { less(a.as_ptr().cast(), b.as_ptr().cast()) })
    }
}
