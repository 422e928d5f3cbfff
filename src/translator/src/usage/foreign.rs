//! Calls that are not followed: into libraries, through pointers, and to the program's other files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::memory::{Object, Offset, Target};
use super::value::{Dependence, Name, Value};
use super::walk::Walk;
use super::{Change, Reading, Usage};
use crate::number::Operator;
use crate::summary::Symbol;

/// What a function does through a parameter, as far as its callers in other files are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    Reads,
    Adds,
    Lowers,
    Raises,
    Other,
}

/// The functions of other files, each with an effect for each parameter.
pub type Helpers = BTreeMap<Symbol, Vec<Effect>>;

impl Effect {
    pub fn of(usage: &Usage) -> Self {
        match usage.change {
            Change::None => Self::Reads,
            _ if usage.reading != Reading::None || !usage.followers.is_empty() => Self::Other,
            Change::Adds => Self::Adds,
            Change::Lowers => Self::Lowers,
            Change::Raises => Self::Raises,
            _ => Self::Other,
        }
    }
}

impl Walk<'_> {
    /// Each operand comes with whether its type lets the function write through it.
    pub fn foreign(&mut self, symbol: &str, operands: impl IntoIterator<Item = (Value, bool)>) -> Value {
        let effects = self.helpers.get(symbol).map_or(&[][..], Vec::as_slice);
        let (mut reads, mut writes, mut totals) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (operand, is_writable)) in operands.into_iter().enumerate() {
            match effects.get(position).copied().unwrap_or(if is_writable { Effect::Other } else { Effect::Reads }) {
                Effect::Reads => reads.push(operand),
                Effect::Other => writes.push(operand),
                effect => totals.push((operand, effect)),
            }
        }
        let result = self.unseen_call(symbol, &reads, &writes);
        for (pointer, effect) in totals {
            let index = self.unknown();
            let place = self.terms.offset(&pointer, &index, 1);
            let operands = [self.load(&place), Value::new(self.terms.fresh(), result.dependence)];
            let total = match effect {
                Effect::Lowers => self.terms.math("fmin", &operands),
                Effect::Raises => self.terms.math("fmax", &operands),
                _ => self.terms.binary(Operator::Add, &operands[0], &operands[1]),
            };
            self.store(&place, &total);
        }
        result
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
        let is_steered = is_dependent || !self.mask().is_independent();
        for &object in &writable {
            self.note_unseen_store(object, given.contains(&object));
            match self.objects[object] {
                Object::Row(position) if self.written[position].is_nothing() => {}
                Object::Row(_) => {
                    self.subject.iter_mut().filter(|_| is_steered).for_each(|it| it.changes(Change::Unseen));
                    self.put_somewhere(object, &Value::new(term, dependence));
                }
                Object::Slots(_) => {}
                _ => self.put_somewhere(object, &result),
            }
        }
        result
    }
}
