//! The statements of a nest.

use std::collections::{BTreeMap, BTreeSet};

use super::{Op, Value, Values};
use crate::traverse::preorder;
use crate::tree::Kind;

#[derive(Clone, Debug)]
pub struct Nest {
    pub values: Values,
    pub body: Vec<Statement>,
    /// The size of each `Object::Local`.
    pub local_bytes: Vec<usize>,
    /// The `Local::capacity` of those that have one.
    pub capacities: BTreeMap<usize, usize>,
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

impl Nest {
    /// All that its statements need.
    pub fn used_values(&self) -> BTreeSet<Value> {
        let addresses = accesses(&self.values, &self.body).map(|access| access.address);
        self.values.ingredients(all(&self.body).into_iter().flat_map(Statement::operands).chain(addresses))
    }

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
        self.reference(values).filter(|_| !matches!(*self, Self::Let(value) if !values.op(value).is_source()))
    }

    /// Like `access`, but also for a load from memory that does not change.
    pub fn reference(&self, values: &Values) -> Option<Access> {
        match *self {
            Self::Store { address, value } => Some(Access { address, kind: values.kind(value), is_store: true }),
            Self::Let(value) => {
                let (Op::Load(address) | Op::Read(address)) = *values.op(value) else { return None };
                Some(Access { address, kind: values.kind(value), is_store: false })
            }
            _ => None,
        }
    }
}

/// These statements and all within them, in order.
pub fn all(statements: &[Statement]) -> Vec<&Statement> {
    preorder(statements, |statement| statement.blocks().into_iter().flatten().collect()).collect()
}

/// The count of each `For` among them, by its counter.
pub fn loop_counts(statements: &[Statement]) -> BTreeMap<Value, Value> {
    let count = |it: &Statement| if let Statement::For(it) = it { Some((it.counter, it.count)) } else { None };
    all(statements).into_iter().filter_map(count).collect()
}

/// The loads and stores among them.
pub fn accesses(values: &Values, statements: &[Statement]) -> impl Iterator<Item = Access> {
    all(statements).into_iter().filter_map(|statement| statement.access(values))
}

/// Each variable that these statements assign, with a value that it gets.
pub fn assignments(statements: &[Statement]) -> Vec<(Value, Value)> {
    let pairs = |it: &Statement| if let Statement::Assign(pairs) = it { pairs.clone() } else { Vec::new() };
    all(statements).into_iter().flat_map(pairs).collect()
}

pub fn variables(statements: &[Statement]) -> BTreeSet<Value> {
    assignments(statements).into_iter().map(|(variable, _)| variable).collect()
}

/// Whether any of the statements may leave them.
pub fn has_exit(statements: &[Statement]) -> bool {
    let inner = all(statements);
    inner.iter().any(|statement| match statement {
        Statement::Leave(label) => !inner.iter().any(|it| matches!(it, Statement::Block(own, _) if own == label)),
        other => matches!(other, Statement::Unsupported(_)),
    })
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
