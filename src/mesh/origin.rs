//! Where a set's rows were declared.

use std::sync::OnceLock;

use crate::base::{Global, Local};
use crate::sys::huge;

/// Each owned row's place in the declared order. It takes 32 bits a row where that is enough.
#[derive(Debug)]
pub struct Origin {
    /// Empty if a number does not fit.
    narrow: Vec<u32>,
    /// Made only if a number needs it, or the program asks for it.
    wide: OnceLock<Vec<Global>>,
}

impl Origin {
    /// The origins of rows, in storage order.
    pub fn new(numbers: impl ExactSizeIterator<Item = Global> + Clone) -> Self {
        if numbers.clone().all(|number| u32::try_from(number.0).is_ok()) {
            Self { narrow: huge::collect(numbers.map(|number| number.0 as u32)), wide: OnceLock::new() }
        } else {
            Self { narrow: Vec::new(), wide: huge::collect(numbers).into() }
        }
    }

    /// The origins of a block that was declared from number `first` on, and has moved into `order`.
    pub fn of_order(order: Vec<Local>, first: Global) -> Self {
        if first == Global(0) {
            return Self { narrow: bytemuck::cast_vec(order), wide: OnceLock::new() };
        }
        Self::new(order.iter().map(|row| Global(first.0 + u64::from(row.0))))
    }

    /// One row's.
    pub fn of(&self, row: usize) -> Global {
        self.narrow.get(row).map_or_else(|| self.as_slice()[row], |&number| Global(number.into()))
    }

    /// All rows', in storage order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Global> + Clone {
        (0..self.wide.get().map_or(self.narrow.len(), Vec::len)).map(|row| self.of(row))
    }

    pub fn to_vec(&self) -> Vec<Global> {
        huge::collect(self.iter())
    }

    /// The same, as a table that is kept, and stays at its address.
    pub fn as_slice(&self) -> &[Global] {
        self.wide.get_or_init(|| self.to_vec())
    }

    /// The same as rows of one rank; empty if a number does not fit.
    pub fn as_local(&self) -> &[Local] {
        bytemuck::cast_slice(&self.narrow)
    }

    /// The tables whose rows must move with the set's. Either may be empty.
    pub fn tables_mut(&mut self) -> (&mut [u32], &mut [Global]) {
        (&mut self.narrow, self.wide.get_mut().map_or(&mut [], Vec::as_mut_slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_64_bits_only_if_they_need_them() {
        for (first, narrow_rows) in [(0, 3), (u64::from(u32::MAX) - 2, 3), (u64::from(u32::MAX) - 1, 0)] {
            let mut origin = Origin::of_order(vec![Local(2), Local(0), Local(1)], Global(first));
            let expected = [2, 0, 1].map(|row| Global(first + row));
            assert_eq!(origin.to_vec(), expected);
            let (narrow, wide) = origin.tables_mut();
            assert_eq!((narrow.len(), wide.len()), (narrow_rows, 3 - narrow_rows));
            assert_eq!(origin.as_slice(), expected);
        }
    }
}
