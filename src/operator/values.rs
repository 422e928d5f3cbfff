//! The b of y = A x + b: values that a function gives, and the dats and elements as such callbacks see them.

use std::rc::Rc;
use std::sync::Arc;

use crate::grid::{Point, Space};
use crate::mesh::layout::{self, Rows};

/// What a dat that an operator reads or writes must be like.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its set.
    pub space: Arc<Space>,
    /// Its components.
    pub dim: usize,
}

/// The element that a callback is asked about.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// As the program numbers it.
    pub element: i64,
    /// The number of its coordinates.
    pub axes: usize,
    pub point: Point,
}

impl Site {
    pub(super) fn new(space: &Space, number: u64) -> Self {
        Self { element: space.element(number), axes: space.axes(), point: space.points.at(number) }
    }
}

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
