//! The b of y = A x + b: values that a function gives.

use std::rc::Rc;

use super::field::{Field, Site};
use crate::mesh::layout::{self, Rows};

/// Writes the components of y at a site and a time.
pub type ValueFunction = dyn Fn(&Site, f64, &mut [f64]);

/// One function's values, for the elements that this rank answers for. Rows read them as they would a dat.
pub struct Values {
    /// Those elements.
    pub numbers: Vec<u64>,
    supply: Supply,
}

enum Supply {
    Fixed(Vec<f64>),
    InTime(Rc<ValueFunction>),
}

impl Values {
    pub fn fixed(y: &Field, numbers: Vec<u64>, function: &ValueFunction) -> Self {
        let mut table = vec![0.0; layout::extent(numbers.len(), y.dim)];
        for (&number, row) in numbers.iter().zip(table.chunks_exact_mut(y.dim)) {
            function(&Site::new(&y.space, number), 0.0, row);
        }
        Self { numbers, supply: Supply::Fixed(table) }
    }

    pub fn in_time(numbers: Vec<u64>, function: Rc<ValueFunction>) -> Self {
        Self { numbers, supply: Supply::InTime(function) }
    }

    pub fn changes(&self) -> bool {
        matches!(self.supply, Supply::InTime(_))
    }

    /// Writes the values of the element at `index`.
    pub fn write(&self, y: &Field, index: usize, time: f64, row: &mut [f64]) {
        match &self.supply {
            Supply::Fixed(table) => row.copy_from_slice(Rows::new(table, y.dim).row(index)),
            Supply::InTime(function) => {
                row.fill(0.0);
                function(&Site::new(&y.space, self.numbers[index]), time, row);
            }
        }
    }
}
