//! A kernel's counts: the integers that are the same for all elements, and that bound its loops or scale its indices.

use std::collections::BTreeSet;

use super::{Nest, Object, Op, Statement, Value, all, assignments};
use crate::number::Operator;
use crate::traverse::reachable;

/// Some of what a kernel reads, and the integers by which it looks that up.
#[derive(Debug, Default)]
pub struct Inputs {
    /// Positions in `Program::globals`. For a number behind a pointer, the variable that holds the pointer.
    pub globals: BTreeSet<usize>,
    /// Positions of parameters.
    pub params: BTreeSet<usize>,
}

impl Nest {
    /// Where it reads its counts. One in a parameter is the same for all elements only where the call passes a global.
    pub fn counts(&self) -> Inputs {
        let mut counts = Inputs::default();
        for value in self.with_origins(self.bounds_and_scales()) {
            match *self.values.op(value) {
                Op::Global(global) => counts.globals.insert(global),
                Op::Start(Object::Argument(position)) => counts.params.insert(position),
                _ => false,
            };
        }
        counts
    }

    /// The count of each `For`, what each other loop tests, and the products in addresses.
    fn bounds_and_scales(&self) -> Vec<Value> {
        let mut found = Vec::new();
        for statement in all(&self.body) {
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
        let is_address = |value: &Value| matches!(self.values.op(*value), Op::Offset(..));
        let indices = self.values.ingredients(self.used_values().into_iter().filter(is_address));
        found
            .extend(indices.into_iter().filter(|it| matches!(self.values.op(*it), Op::Binary(Operator::Multiply, ..))));
        found
    }

    /// These integers and those that they are computed from, through variables too, with the addresses that are read.
    fn with_origins(&self, integers: Vec<Value>) -> BTreeSet<Value> {
        let assignments = assignments(&self.body);
        let is_followed = |it: &Value| !self.values.is_floating(*it) && !matches!(self.values.op(*it), Op::Load(_));
        reachable(integers.into_iter().filter(is_followed), |value| {
            let assigned = assignments.iter().filter(|(variable, _)| *variable == value).map(|(_, from)| *from);
            self.values.op(value).operands().into_iter().chain(assigned).filter(is_followed).collect()
        })
    }
}
