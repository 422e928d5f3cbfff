//! What objects hold while a kernel is interpreted.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::value::{Offset, Value};

/// The object that stands for the program's variables and the heap. Its contents are not followed.
pub const OUTSIDE: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    Outside,
    /// The values behind a parameter.
    Row(usize),
    /// The pointers behind a vector parameter, and the object for their rows.
    Slots(usize),
    /// A function's local.
    Local(usize, usize),
    Result,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub cells: BTreeMap<Offset, Value>,
    /// Stands for all else that has been stored.
    pub rest: Option<Value>,
}

impl Contents {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.cells.values().chain(&self.rest)
    }

    /// The other cells that may be the one at `offset`.
    pub fn aliases(&self, offset: Offset) -> impl Iterator<Item = (&Offset, &Value)> {
        // Two known offsets are never aliases, and those come first.
        let first = Offset { shift: offset.shift.is_none().then_some(0), bytes: i64::MIN };
        self.cells.range(first..).filter(move |(other, _)| **other != offset && other.may_be(offset))
    }

    pub fn may_hold(&self, offset: Offset) -> bool {
        self.rest.is_some() || self.cells.contains_key(&offset) || self.aliases(offset).next().is_some()
    }
}

/// By object.
pub type Memory = Vec<Rc<Contents>>;

/// The parts of a parameter's rows that a kernel writes.
#[derive(Clone, Debug, Default)]
pub struct Written {
    offsets: BTreeSet<i64>,
    pub is_anywhere: bool,
}

impl Written {
    pub fn is_nothing(&self) -> bool {
        !self.is_anywhere && self.offsets.is_empty()
    }

    pub fn add(&mut self, offset: Offset) {
        self.is_anywhere |= offset.shift.is_some();
        self.offsets.insert(offset.bytes);
    }

    pub fn may_cover(&self, offset: Offset) -> bool {
        self.is_anywhere || offset.shift.is_some() || self.offsets.contains(&offset.bytes)
    }
}
