//! Copying a plan's code, with some of its loops in another shape.

use std::ops::Range;

use crate::lanes::Plan;
use crate::lanes::code::{Code, Cycle, Op, Value};
use crate::lanes::facts::Facts;

/// Copies a loop in another shape and says so, or does nothing.
type Rewrite = fn(&mut Copier, &Cycle) -> bool;

pub fn rewrite(plan: &mut Plan, rewrite: Rewrite) {
    let copies = vec![0; plan.code.nodes.len()];
    let mut copier =
        Copier { plan, cycles: plan.code.cycles(), rewrite, new: Code::default(), copies, guards: Vec::new() };
    // A leaf may be used before the place where it was first met, once nodes have moved.
    for value in plan.live().filter(|value| plan.code.nodes[*value].op.is_leaf()) {
        copier.node(value);
    }
    copier.range(0..plan.code.nodes.len());
    let Copier { mut new, copies, .. } = copier;
    new.settle(0);
    for value in plan.outputs.values_mut().chain(plan.activity.as_mut().map(|it| &mut it.test)) {
        *value = copies[*value];
    }
    plan.facts = Facts::of(&new, &plan.outputs, plan.activity);
    plan.code = new;
}

/// Makes new code from the live nodes of a plan's.
pub struct Copier<'a> {
    pub plan: &'a Plan,
    pub cycles: Vec<Cycle>,
    rewrite: Rewrite,
    pub new: Code,
    /// The latest copy of each old node.
    pub copies: Vec<Value>,
    /// The new guards that are open.
    guards: Vec<Value>,
}

impl<'a> Copier<'a> {
    pub fn op(&self, value: Value) -> &'a Op {
        &self.plan.code.nodes[value].op
    }

    pub fn live(&self, values: impl IntoIterator<Item = Value>) -> Vec<Value> {
        values.into_iter().filter(|value| self.plan.facts.uses[*value] > 0).collect()
    }

    pub fn range(&mut self, range: Range<Value>) {
        let mut next = range.start;
        for value in self.live(range) {
            match self.cycles.iter().find(|cycle| cycle.start == value).cloned() {
                _ if value < next => {}
                Some(cycle) => {
                    if !(self.rewrite)(self, &cycle) {
                        self.cycle(&cycle);
                    }
                    next = cycle.end + 1;
                }
                None => self.node(value),
            }
        }
    }

    /// Copies one node, but for a loop's variable, which is made with its loop.
    pub fn node(&mut self, value: Value) {
        let node = &self.plan.code.nodes[value];
        let mut op = node.op.clone();
        for operand in op.operands_mut() {
            *operand = self.copies[*operand];
        }
        let copy = match op {
            Op::Carried(..) => return,
            Op::EndGuard => return self.new.end_region(self.guards.pop().unwrap_or(0), op),
            Op::Load(..) => self.new.push(op, node.scalar),
            _ if op.is_statement() => self.new.push(op, node.scalar),
            _ => self.new.add(op, node.scalar),
        };
        if let Op::Guard(_) = node.op {
            self.guards.push(copy);
        }
        self.set_copy(value, copy);
    }

    pub fn set_copy(&mut self, value: Value, copy: Value) {
        self.copies[value] = copy;
        if self.new.nodes[copy].name.is_none() {
            self.new.nodes[copy].name.clone_from(&self.plan.code.nodes[value].name);
        }
    }

    /// A loop's variable: its first value, and its next.
    pub fn ends(&self, variable: Value) -> (Value, Value) {
        if let Op::Carried(first, next) = *self.op(variable) { (first, next) } else { (variable, variable) }
    }

    pub fn carry(&mut self, variable: Value) {
        let copy = self.new.carry(self.copies[self.ends(variable).0]);
        self.set_copy(variable, copy);
    }

    /// Gives the copies of a loop's variables their next values.
    pub fn carry_on(&mut self, cycle: &Cycle) {
        for variable in self.live(cycle.variables.clone()) {
            self.new.set_next(self.copies[variable], self.copies[self.ends(variable).1]);
        }
    }

    pub fn close(&mut self, cycle: &Cycle) {
        let again = self.copies[self.op(cycle.end).operands()[0]];
        self.new.end_region(self.copies[cycle.start], Op::While(again));
    }

    fn cycle(&mut self, cycle: &Cycle) {
        for variable in self.live(cycle.variables.clone()) {
            self.carry(variable);
        }
        self.node(cycle.start);
        self.range(cycle.inside());
        self.carry_on(cycle);
        self.close(cycle);
    }

    /// The nodes of a uniform loop up to its test, if they only compute that.
    pub fn head(&self, cycle: &Cycle) -> Option<Range<Value>> {
        let head = cycle.start + 1..cycle.test?;
        let is_plain = |value: &Value| !self.op(*value).is_statement() && self.op(*value).array_access().is_none();
        self.live(head.clone()).iter().all(is_plain).then_some(head)
    }
}
