//! Calls that are not followed: into libraries, through pointers, and to the program's other files.

use std::collections::BTreeSet;

use lop2_loop_abi::Reading;

use super::memory::Object;
use super::value::{Dependence, Name, Offset, Target, Value};
use super::walk::Walk;
use super::{Change, Usage};
use crate::number::Operator;

impl Walk<'_> {
    /// Each operand comes with whether its type lets the function write through it.
    pub fn foreign(&mut self, symbol: &str, operands: impl IntoIterator<Item = (Value, bool)>) -> Value {
        let usages = self.helpers.get(symbol).map_or(&[][..], Vec::as_slice);
        let mut reads = Vec::new();
        let mut writes = Vec::new();
        let mut changed = Vec::new();
        let mut seen = Dependence::None;
        for (position, (operand, is_writable)) in operands.into_iter().enumerate() {
            match usages.get(position) {
                Some(usage)
                    if usage.change == Change::None && usage.reading == Reading::None && operand.is_independent() =>
                {
                    reads.push(Value::new(operand.term, Dependence::None));
                }
                Some(usage) if usage.change == Change::None && self.leads_to_subject(&operand) => {
                    let place = self.somewhere(&operand);
                    seen = seen.mixed(self.load(&place).dependence);
                }
                Some(usage) if usage.change == Change::None => reads.push(operand),
                Some(usage) if usage.change != Change::Unseen && usage.followers.is_empty() => {
                    changed.push((operand, usage))
                }
                None if !is_writable => reads.push(operand),
                _ => writes.push(operand),
            }
        }
        let mut result = self.unseen_call(symbol, &reads, &writes);
        result.dependence = result.dependence.mixed(seen);
        let leaks: Vec<Dependence> = changed.iter().map(|(pointer, usage)| self.leak(pointer, usage)).collect();
        for (position, (pointer, usage)) in changed.iter().enumerate() {
            let others = leaks.iter().enumerate().filter(|(other, _)| *other != position);
            self.change(pointer, usage, others.fold(result.dependence, |all, (_, leak)| all.mixed(*leak)));
        }
        result.dependence = leaks.into_iter().fold(result.dependence, Dependence::mixed);
        result
    }

    fn leads_to_subject(&self, pointer: &Value) -> bool {
        self.targets(pointer).iter().any(|target| self.is_subject(target.object))
    }

    /// Some place behind a pointer.
    fn somewhere(&mut self, pointer: &Value) -> Value {
        let index = self.unknown();
        self.terms.offset(pointer, &index, 1)
    }

    /// How a helper's other results depend on the subject, by way of the values behind `pointer`.
    fn leak(&mut self, pointer: &Value, usage: &Usage) -> Dependence {
        if usage.reading == Reading::Changing {
            let place = self.somewhere(pointer);
            return self.load(&place).dependence.mixed(Dependence::None);
        }
        if self.leads_to_subject(pointer)
            && let Some(subject) = &mut self.subject
        {
            subject.reads(usage.reading);
        }
        Dependence::None
    }

    /// Does what a helper does through `pointer`, with inputs that have this dependence.
    fn change(&mut self, pointer: &Value, usage: &Usage, inputs: Dependence) {
        let mut input = Value::new(self.terms.fresh(), inputs);
        if let (Change::Flags(number), Dependence::None) = (usage.change, inputs) {
            input = self.terms.number(number);
        }
        let only_assigns = matches!(usage.change, Change::Flags(_) | Change::Assigns);
        if only_assigns || usage.assigns_first {
            let place = self.somewhere(pointer);
            self.store(&place, &input);
        }
        if only_assigns {
            return;
        }
        let place = self.somewhere(pointer);
        let operands = [self.load(&place), input];
        let value = match usage.change {
            Change::Adds => self.terms.binary(Operator::Add, &operands[0], &operands[1]),
            Change::Lowers => self.terms.math("fmin", &operands),
            Change::Raises => self.terms.math("fmax", &operands),
            _ => self.terms.binary(Operator::Multiply, &operands[0], &operands[1]),
        };
        self.store(&place, &value);
    }

    /// It may write through `writes`, and through any pointer that its operands lead to.
    fn unseen_call(&mut self, name: &str, reads: &[Value], writes: &[Value]) -> Value {
        let operands = [reads, writes].concat();
        let reached = self.reachable(&operands);
        let held: Vec<Value> = reached.iter().flat_map(|it| self.path.memory[*it].values()).cloned().collect();
        let given: BTreeSet<usize> = writes.iter().flat_map(|it| self.targets(it)).map(|it| it.object).collect();
        let writable = &self.reachable(writes) | &self.reachable(&held);

        let is_dependent = operands.iter().chain(&held).any(|it| !it.is_independent())
            || reached.iter().any(|object| self.is_subject(*object));
        let dependence = if is_dependent { Dependence::Lost } else { Dependence::None };
        let term = match name.is_empty() {
            true => self.terms.fresh(),
            false => self.terms.of(Name::Foreign(name.into()), self.inputs(&operands)),
        };
        let guess = |object: &usize| Target { object: *object, offset: Offset::unknown(term), is_guess: true };
        let result = Value { targets: writable.iter().map(guess).collect(), ..Value::new(term, dependence) };

        for object in &reached {
            self.accesses.note(guess(object), writable.contains(object));
            self.loaded.extend(if let Object::Row(position) = self.objects[*object] { Some(position) } else { None });
        }
        let is_controlled = is_dependent || !self.mask().is_independent();
        for &object in &writable {
            self.note_unseen_store(object, given.contains(&object));
            match self.objects[object] {
                Object::Row(position) if self.written[position].is_nothing() => {}
                Object::Row(_) => {
                    if is_controlled {
                        self.subject_changes(Change::Unseen);
                    }
                    self.put_somewhere(object, &Value::new(term, dependence));
                }
                Object::Slots(_) => {}
                _ => self.put_somewhere(object, &result),
            }
        }
        result
    }
}
