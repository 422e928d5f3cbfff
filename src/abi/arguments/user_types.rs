//! Arithmetic on the program's own types.

use std::sync::Arc;

use lop2_loop_abi::lop2_type_ops;

use crate::base::UserArithmetic;

/// Each type's C spelling, size and arithmetic.
#[derive(Default)]
pub struct UserTypes(Vec<(String, usize, Arc<dyn UserArithmetic>)>);

impl UserTypes {
    /// Only the first declaration of a type counts.
    pub fn declare(&mut self, name: &str, bytes: usize, arithmetic: impl UserArithmetic + 'static) {
        if self.find(name, bytes).is_none() {
            self.0.push((name.to_owned(), bytes, Arc::new(arithmetic)));
        }
    }

    pub fn find(&self, name: &str, bytes: usize) -> Option<&Arc<dyn UserArithmetic>> {
        self.0.iter().find(|(known, size, _)| known == name && *size == bytes).map(|(.., arithmetic)| arithmetic)
    }

    pub fn bytes_of(&self, name: &str) -> Option<usize> {
        self.0.iter().find(|(known, ..)| known == name).map(|&(_, bytes, _)| bytes)
    }
}

/// The functions that the C++ layer makes from a type's operators.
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
        if let Some(zero) = self.0.zero {
            // SAFETY: a type is found by its size too, so the slice is one value; the function takes any alignment.
            unsafe { zero(value.as_mut_ptr().cast()) };
        }
    }

    fn add(&self, sum: &mut [u8], term: &[u8]) {
        if let Some(add) = self.0.add {
            // SAFETY: as for `zero`.
            unsafe { add(sum.as_mut_ptr().cast(), term.as_ptr().cast()) };
        }
    }

    fn less(&self, a: &[u8], b: &[u8]) -> bool {
        // SAFETY: as for `zero`.
        self.0.less.is_some_and(|less| unsafe { less(a.as_ptr().cast(), b.as_ptr().cast()) })
    }
}
