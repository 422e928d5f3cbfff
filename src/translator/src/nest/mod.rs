//! A kernel as one nest of loops, for what depends on the loops within an element.
//!
//! Helpers are inlined (`build`), scalar variables become values that are assigned once (`values`), and a loop whose
//! rounds can be counted becomes a `For` (`control`). Integers and addresses are also known as polynomials, from which
//! `independence` tells whether a loop's rounds may run at once, and `counts` what the loops depend on.

mod build;
mod control;
mod counts;
mod independence;
mod polynomial;
mod prune;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use crate::description::{Kernel, Param};
use crate::tree::{Kind, Program};
use crate::usage::{Change, Usage};
pub use build::contents;
pub use counts::counts;
pub use independence::{Guard, conflicts, independence};
pub use polynomial::Polynomial;
pub use values::{Object, Op, Value, Values};

#[derive(Clone, Debug)]
pub struct Nest {
    pub values: Values,
    pub body: Vec<Statement>,
    /// The size of each `Object::Local`.
    pub local_bytes: Vec<usize>,
    /// The `Local::room` of those that have one.
    pub rooms: BTreeMap<usize, usize>,
}

/// What a kernel's parameter is to the nest.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Whether it is an array of pointers.
    pub is_vector: bool,
    /// Whether its values may change while the kernel runs, also through another parameter.
    pub may_change: bool,
}

impl Parameter {
    /// Those of a kernel whose arguments are different memory.
    pub fn all(kernel: &Kernel) -> Vec<Self> {
        let parameter = |(param, usage): (&Param, &Usage)| Self {
            is_vector: param.is_vector,
            may_change: usage.change != Change::None,
        };
        kernel.params.iter().zip(&kernel.usages).map(parameter).collect()
    }
}

pub type Label = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Computes a value. An `Op::Load` must be computed here; any other may be computed again wherever it is needed.
    Let(Value),
    Store {
        address: Value,
        value: Value,
    },
    /// Gives each `Op::Phi` its value, all at once.
    Assign(Vec<(Value, Value)>),
    If(Value, Vec<Statement>, Vec<Statement>),
    For(For),
    /// Repeats until it is left.
    Repeat(Vec<Statement>),
    Block(Label, Vec<Statement>),
    /// Goes on after the `Block` with this label.
    Leave(Label),
    /// Something that the tree lacks, and why. Nothing follows it.
    Unsupported(String),
}

/// Runs `body` with `counter` from 0 up to `count`, an `int` that may be negative.
#[derive(Clone, Debug, PartialEq)]
pub struct For {
    pub counter: Value,
    pub count: Value,
    pub body: Vec<Statement>,
}

/// A load from memory that may change, or a store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub address: Value,
    pub kind: Kind,
    pub is_store: bool,
}

/// Fails if the kernel is recursive or very long.
pub fn of(program: &Program, entry: usize, parameters: &[Parameter]) -> Result<Nest, String> {
    let mut nest = build::nest(program, entry, parameters)?;
    nest.prune();
    Ok(nest)
}

impl Nest {
    /// The values that every element computes before it branches or stores.
    pub fn prologue(&self) -> Vec<Value> {
        let is_plain = |it: &&Statement| matches!(it, Statement::Let(_) | Statement::Assign(_));
        let length = self.body.iter().take_while(is_plain).count();
        self.body.iter().take(length + 1).flat_map(Statement::operands).collect()
    }
}

impl Statement {
    /// The lists of statements within it.
    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::If(_, then, otherwise) => vec![then, otherwise],
            Self::For(For { body, .. }) | Self::Repeat(body) | Self::Block(_, body) => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::If(_, then, otherwise) => vec![then, otherwise],
            Self::For(For { body, .. }) | Self::Repeat(body) | Self::Block(_, body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// The values that it needs, apart from those of the statements within it.
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Self::Let(value) | Self::If(value, ..) | Self::For(For { count: value, .. }) => vec![*value],
            Self::Store { address, value } => vec![*address, *value],
            Self::Assign(pairs) => pairs.iter().map(|(_, value)| *value).collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::For(_) | Self::Repeat(_))
    }

    pub fn access(&self, values: &Values) -> Option<Access> {
        match *self {
            Self::Store { address, value } => Some(Access { address, kind: values.kind(value), is_store: true }),
            Self::Let(value) => match *values.op(value) {
                Op::Load(address) => Some(Access { address, kind: values.kind(value), is_store: false }),
                _ => None,
            },
            _ => None,
        }
    }
}

/// These statements and all within them, in order.
pub fn all(statements: &[Statement]) -> Vec<&Statement> {
    let mut found = Vec::new();
    for statement in statements {
        found.push(statement);
        found.extend(statement.blocks().into_iter().flat_map(|block| all(block)));
    }
    found
}

/// Each variable that these statements assign, with a value that it gets.
pub fn assignments(statements: &[Statement]) -> Vec<(Value, Value)> {
    let pairs = |it: &Statement| if let Statement::Assign(pairs) = it { pairs.clone() } else { Vec::new() };
    all(statements).into_iter().flat_map(pairs).collect()
}

impl For {
    /// The counters, loads and variables that take new values within the loop. All that depends on none of them is the
    /// same throughout it.
    pub fn sources(&self, values: &Values) -> BTreeSet<Value> {
        let mut sources = BTreeSet::from([self.counter]);
        for statement in all(&self.body) {
            match statement {
                Statement::Let(value) if matches!(values.op(*value), Op::Load(_)) => sources.extend([*value]),
                Statement::Assign(pairs) => sources.extend(pairs.iter().map(|(variable, _)| *variable)),
                Statement::For(inner) => sources.extend([inner.counter]),
                _ => {}
            }
        }
        sources
    }
}
