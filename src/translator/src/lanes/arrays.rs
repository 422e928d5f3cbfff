//! Rows and local arrays that stay in memory, and how lanes reach them.
//!
//! A buffer has a vector for each number of an array, so that an index which all lanes share picks a whole vector.
//! Rows are transposed into one and back. Where lanes touch few of a row's numbers, or different ones, they load them
//! in place instead, and note their stores in a journal. That is replayed at the end of the batch, one element after
//! another, so lanes and slots may meet in a row. Loads that such a store could overtake are noted too, and checked.

use std::collections::BTreeSet;

use super::objects::{Nature, Origin};
use crate::number::Scalar;

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub home: Home,
    pub scalar: Scalar,
    pub nature: Nature,
    pub is_buffered: bool,
}

impl Array {
    pub fn is_fixed(&self) -> bool {
        self.nature == Nature::Fixed
    }

    /// Whether lanes start it from zero, and add it to its rows.
    pub fn is_sum(&self) -> bool {
        self.nature == Nature::Sum
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Local { origin: Origin, bytes: usize },
    Row { arg: usize, slot: usize },
}

/// How one load or store is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessPath {
    Buffer,
    /// Each lane loads from its own row.
    Gather,
    Journal(Entry),
    /// The load of a sum, whose store adds what it is given.
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    Replace,
    Add,
    /// A gather, whose numbers must still be there when the element's turn comes.
    Expect,
}

/// The journal for the numbers of one type.
#[derive(Debug)]
pub struct Journal {
    pub scalar: Scalar,
    pub kinds: BTreeSet<Entry>,
    /// The most entries that a batch can make, unless a loop makes some.
    pub length: Option<usize>,
}

impl Journal {
    /// Whether it may overflow, or find that a lane has loaded too early.
    pub fn may_fail(&self) -> bool {
        self.length.is_none() || self.kinds.contains(&Entry::Expect)
    }
}
