//! The objects of a kernel that is being traced, and what its variables hold.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::{Table, Value};
use crate::number::Scalar;

#[derive(Clone, Debug)]
pub struct Object {
    pub storage: Storage,
    pub bytes: usize,
    pub name: String,
    /// `None` if it cannot be an array in memory.
    pub origin: Option<Origin>,
    /// If not, `bytes` is only the most that cells are made for.
    pub has_known_size: bool,
    pub nature: Nature,
}

impl Object {
    pub fn new(storage: Storage, bytes: usize, name: &str) -> Self {
        Self { storage, bytes, name: name.into(), origin: None, has_known_size: true, nature: Nature::Plain }
    }
}

/// What happens to an object's numbers while a loop runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nature {
    Plain,
    /// Nothing changes them.
    Fixed,
    /// Elements add to them.
    Sum,
    /// They are minima or maxima.
    Extreme,
}

/// What an object is known by from one trace to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Local { function: usize, local: usize, depth: usize },
    Arg(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Local,
    /// A row of a dat, or a lane's copy of a reduction.
    Row {
        arg: usize,
        slot: usize,
        scalar: Scalar,
    },
    Table(Table),
}

/// An object, and an offset in it.
pub type Cell = (usize, usize);

pub type Cells = BTreeMap<Cell, Item>;

/// What an expression yields, or a variable holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Number(Value),
    Null,
    Address(Address),
    /// One of two pointers, by lane.
    Either(Value, Rc<[Item; 2]>),
    /// A pointer that goes from one object to another in a loop, or a value of no one type.
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub target: Target,
    pub offset: i64,
    /// Further indices, each with the bytes that a step of it adds.
    pub terms: Vec<(Value, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Object(usize),
    /// The table at an address that was read from another. It may be null.
    Behind(Value),
}

pub fn start_of(object: usize) -> Item {
    Item::Address(Address { target: Target::Object(object), offset: 0, terms: Vec::new() })
}

pub fn behind(address: Value) -> Item {
    Item::Address(Address { target: Target::Behind(address), offset: 0, terms: Vec::new() })
}
