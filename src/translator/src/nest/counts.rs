//! A kernel's counts: the integers that are the same for all elements, and that bound its loops or scale its indices.

use std::collections::BTreeSet;

use super::{Nest, Object, Op, Parameter, Statement, Value, all};
use crate::description::Kernel;
use crate::number::Operator;
use crate::tree::Program;

/// Where a kernel reads its counts, and the integers by which it looks them up.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Positions in `Program::globals`. For a count behind a pointer, the variable that holds the pointer.
    pub globals: BTreeSet<usize>,
    /// Positions of parameters. Such a count is the same for all elements only where the call passes a global.
    pub params: BTreeSet<usize>,
}

pub fn counts(program: &Program, kernel: &Kernel) -> Counts {
    let parameters = Parameter::all(kernel);
    let mut counts = Counts::default();
    let Ok(nest) = kernel.body.clone().and_then(|entry| super::of(program, entry, &parameters)) else { return counts };
    for value in nest.with_origins(nest.bounds_and_scales()) {
        match *nest.values.op(value) {
            Op::Global(global) => counts.globals.insert(global),
            Op::Start(Object::Argument(position)) => counts.params.insert(position),
            _ => false,
        };
    }
    counts
}

impl Nest {
    /// The count of each `For`, what each other loop tests, and the products in addresses.
    fn bounds_and_scales(&self) -> Vec<Value> {
        let statements = all(&self.body);
        let mut found = Vec::new();
        for statement in &statements {
            match statement {
                Statement::For(repeated) => found.push(repeated.count),
                Statement::Repeat(body) => {
                    let is_exit =
                        |it: &&Statement| it.blocks().iter().any(|it| matches!(it.last(), Some(Statement::Leave(_))));
                    found.extend(body.iter().filter(is_exit).flat_map(Statement::operands));
                }
                _ => {}
            }
        }
        let accesses = statements.iter().filter_map(|statement| statement.access(&self.values));
        let used = statements.iter().flat_map(|statement| statement.operands()).chain(accesses.map(|it| it.address));
        let is_address = |value: &Value| matches!(self.values.op(*value), Op::Offset(..));
        let indices = self.values.ingredients(self.values.ingredients(used).into_iter().filter(is_address));
        found
            .extend(indices.into_iter().filter(|it| matches!(self.values.op(*it), Op::Binary(Operator::Multiply, ..))));
        found
    }

    /// These integers and those that they are computed from, through variables too, with the addresses that are read.
    fn with_origins(&self, mut pending: Vec<Value>) -> BTreeSet<Value> {
        let assignments = super::assignments(&self.body);
        let mut found = BTreeSet::new();
        while let Some(value) = pending.pop() {
            if !self.values.is_floating(value) && !matches!(self.values.op(value), Op::Load(_)) && found.insert(value) {
                pending.extend(self.values.op(value).operands());
                pending.extend(assignments.iter().filter(|(variable, _)| *variable == value).map(|(_, from)| from));
            }
        }
        found
    }
}
