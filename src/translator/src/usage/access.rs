//! Loads and stores, and what they say about a kernel's parameters.

use std::collections::BTreeSet;
use std::rc::Rc;

use lop2_loop_abi::Reading;

use super::Change;
use super::memory::{Contents, OUTSIDE, Object};
use super::value::{Dependence, Name, Offset, Target, Term, Value};
use super::walk::Walk;
use crate::traverse::reachable;

impl Walk<'_> {
    pub fn allocate(&mut self, object: Object) -> usize {
        self.objects.push(object);
        self.path.memory.push(Rc::clone(&self.empty));
        self.objects.len() - 1
    }

    pub fn start_of(&mut self, object: usize) -> Value {
        let target = Target { object, offset: Offset::default(), is_guess: false };
        Value { targets: vec![target], ..Value::new(self.address(target), Dependence::None) }
    }

    fn address(&mut self, Target { object, offset, .. }: Target) -> Term {
        self.terms.of(Name::Address(object, offset.bytes), offset.shift.into_iter().collect())
    }

    /// The targets that still exist.
    pub fn targets(&self, pointer: &Value) -> Vec<Target> {
        pointer.targets.iter().copied().filter(|target| target.object < self.objects.len()).collect()
    }

    /// What tells the place that a pointer leads to from others.
    fn place(&mut self, pointer: &Value) -> Term {
        if let [target] = pointer.targets[..] { self.address(target) } else { pointer.term }
    }

    pub fn is_subject(&self, object: usize) -> bool {
        self.subject.as_ref().is_some_and(|subject| self.objects[object] == Object::Row(subject.position))
    }

    /// Whether a target is one of the subject's values that the kernel changes.
    fn is_running(&self, target: Target) -> bool {
        self.is_subject(target.object) && self.subject.as_ref().is_some_and(|it| it.written.may_cover(target.offset))
    }

    pub fn load(&mut self, pointer: &Value) -> Value {
        for target in self.targets(pointer) {
            self.note_load(target);
        }
        self.peek(pointer)
    }

    fn note_load(&mut self, target: Target) {
        self.accesses.note(target, false);
        let Object::Row(position) = self.objects[target.object] else { return };
        self.loaded.insert(position);
        let is_running = self.is_running(target);
        let may_be_assigned = self.path.memory[target.object].may_hold(target.offset);
        match &mut self.subject {
            Some(subject) if is_running => subject.usage.assigns_first &= may_be_assigned,
            Some(subject) if subject.position == position => subject.reads(Reading::Fixed),
            _ => {}
        }
    }

    /// What a load would yield.
    fn peek(&mut self, pointer: &Value) -> Value {
        let targets = self.targets(pointer);
        let is_assigned =
            |it: &Target| self.path.memory[it.object].cells.get(&it.offset).is_some_and(Value::is_independent);
        let is_running = targets.iter().any(|target| self.is_running(*target) && !is_assigned(target));
        // After `p = upwind ? a : b`, `*p += x` adds to either, so both accesses must go by `p` itself.
        if let Some(choice) = pointer.choice.as_ref().filter(|it| !is_running || !it.test.is_independent()) {
            let [a, b] = choice.sides.each_ref().map(|side| self.peek(side));
            return self.terms.select(&choice.test, &a, &b);
        }
        let values: Vec<Value> =
            targets.iter().map(|it| self.content(&Rc::clone(&self.path.memory[it.object]), *it)).collect();
        let mut value = match &values[..] {
            [only] => only.clone(),
            _ => self.any_of(pointer.term, values.iter()),
        };
        if targets.iter().any(|target| target.is_guess) {
            value.dependence = value.dependence.blurred();
        } else if is_running && targets.len() > 1 {
            value.dependence = Dependence::Running(pointer.term, Change::None);
        }
        if !pointer.is_independent() {
            value = Value { dependence: pointer.dependence.mixed(value.dependence), choice: None, ..value };
        }
        value
    }

    /// What an object with these `contents` holds at a target.
    pub fn content(&mut self, contents: &Contents, target: Target) -> Value {
        if let Some(value) = contents.cells.get(&target.offset) {
            return value.clone();
        }
        let address = self.address(target);
        let candidates = contents.aliases(target.offset).map(|(_, value)| value).chain(&contents.rest);
        let value = self.any_of(address, candidates);
        match self.objects[target.object] {
            // Each earlier store has been classified on its own, so what it left counts as the running value.
            _ if self.is_running(target) => Value::new(value.term, Dependence::Running(address, Change::None)),
            Object::Slots(object) => {
                Value { targets: vec![Target { object, offset: Offset::unknown(address), is_guess: false }], ..value }
            }
            _ => value,
        }
    }

    /// A value that is loaded from `address`, and may be any of `candidates` or come from outside.
    fn any_of<'v>(&mut self, address: Term, candidates: impl Iterator<Item = &'v Value>) -> Value {
        let mut operands = vec![address];
        let mut value = Value::new(address, Dependence::None);
        for candidate in candidates {
            operands.push(candidate.term);
            value.dependence = value.dependence.mixed(candidate.dependence.blurred());
            value.targets.extend(&candidate.targets);
        }
        value.term = self.terms.of(Name::Load, operands);
        value.targets.sort_by_key(|target| (target.object, !target.is_guess));
        value.targets.dedup_by_key(|target| target.object);
        for target in &mut value.targets {
            target.offset = Offset::unknown(value.term);
        }
        value
    }

    pub fn store(&mut self, pointer: &Value, value: &Value) {
        let targets = self.targets(pointer);
        // A pointer that leads to nothing known came from outside.
        if targets.is_empty() {
            self.note_escape(pointer, value);
        }
        for &target in &targets {
            self.accesses.note(target, true);
            match self.objects[target.object] {
                Object::Outside => self.note_escape(pointer, value),
                Object::Row(position) => self.note_store(position, target, pointer, value),
                _ => {}
            }
        }
        let stored = match pointer.dependence {
            Dependence::None => value.clone(),
            other => Value { dependence: other.mixed(value.dependence), choice: None, ..value.clone() },
        };
        match targets[..] {
            [target] if !target.is_guess => self.put(target, stored),
            _ => {
                for target in &targets {
                    self.put_somewhere(target.object, &stored);
                }
            }
        }
    }

    pub fn put(&mut self, Target { object, offset, .. }: Target, value: Value) {
        if object == OUTSIDE {
            return;
        }
        let aliases: Vec<Offset> = self.path.memory[object].aliases(offset).map(|(alias, _)| *alias).collect();
        self.evict(object, &aliases);
        Rc::make_mut(&mut self.path.memory[object]).cells.insert(offset, value);
    }

    /// Stores a value that may have replaced any in an object.
    pub fn put_somewhere(&mut self, object: usize, value: &Value) {
        let offset = Offset::unknown(self.terms.fresh());
        self.put(Target { object, offset, is_guess: true }, value.clone());
        self.evict(object, &[offset]);
    }

    /// Forgets where some cells' values are.
    pub fn evict(&mut self, object: usize, offsets: &[Offset]) {
        if offsets.is_empty() || object == OUTSIDE {
            return;
        }
        let contents = Rc::make_mut(&mut self.path.memory[object]);
        let evicted = offsets.iter().filter_map(|offset| contents.cells.remove(offset));
        let values: Vec<Value> = evicted.chain(contents.rest.take()).collect();
        let name = self.terms.fresh();
        let rest = self.any_of(name, values.iter());
        Rc::make_mut(&mut self.path.memory[object]).rest = Some(rest);
    }

    /// A store to the rows of the parameter at `position`.
    fn note_store(&mut self, position: usize, target: Target, pointer: &Value, value: &Value) {
        self.written[position].add(target.offset);
        let mask = self.mask();
        let place = self.place(pointer);
        if !self.is_subject(target.object) {
            // Through a pointer that may lead to either, the subject's value goes back only to where it came from.
            let is_own = matches!(value.dependence, Dependence::Running(address, _) if address == place);
            let dependence = if is_own { Dependence::None } else { value.dependence };
            return self.note_influence(Some(position), pointer, dependence, &mask);
        }
        let stored = match mask.is_independent() {
            true => value.clone(),
            false => {
                let current = self.peek(pointer);
                self.terms.select(&mask, value, &current)
            }
        };
        let change = match (pointer.dependence, stored.dependence) {
            _ if target.is_guess => Change::Unseen,
            (Dependence::Lost, _) | (_, Dependence::Lost) => Change::Unseen,
            (Dependence::None, Dependence::None) => self.terms.assignment(&stored),
            (Dependence::None, Dependence::Running(address, change)) if address == place => change,
            // Two addresses that are not known may be one.
            (Dependence::None, Dependence::Running(address, _))
                if ![address, place].iter().all(|it| self.terms.is_exact_address(*it)) =>
            {
                Change::Unseen
            }
            _ => Change::Updates,
        };
        self.subject_changes(change);
    }

    pub fn subject_changes(&mut self, change: Change) {
        if let Some(subject) = &mut self.subject {
            subject.changes(change);
        }
    }

    /// A store to the program's own memory.
    fn note_escape(&mut self, pointer: &Value, value: &Value) {
        let mask = self.mask();
        self.note_influence(None, pointer, value.dependence, &mask);
        for object in self.reachable(std::slice::from_ref(value)) {
            self.note_unseen_store(object, false);
        }
    }

    /// A store, to another parameter or to none, which the subject's values may bear on.
    fn note_influence(&mut self, position: Option<usize>, pointer: &Value, value: Dependence, mask: &Value) {
        let Some(subject) = &mut self.subject else { return };
        let follows = pointer.is_independent()
            && matches!(value, Dependence::None | Dependence::Picked)
            && (mask.is_independent() || mask.dependence.finds_a_winner());
        match (pointer.dependence.mixed(value).mixed(mask.dependence), position) {
            (Dependence::None, _) => {}
            (_, Some(position)) if follows => _ = subject.usage.followers.insert(position),
            (Dependence::Lost, _) => subject.changes(Change::Unseen),
            _ => subject.reads(Reading::Changing),
        }
    }

    /// Code that is not followed may write an object. Unless it was given a pointer that lets it, `const` is believed.
    pub fn note_unseen_store(&mut self, object: usize, is_let: bool) {
        let Object::Row(position) = self.objects[object] else { return };
        if is_let || !self.params[position].is_const {
            self.written[position].is_anywhere = true;
            if self.is_subject(object) {
                self.subject_changes(Change::Unseen);
            }
        }
    }

    /// The objects that can be reached from some values, through any number of pointers.
    pub fn reachable(&self, values: &[Value]) -> BTreeSet<usize> {
        let objects = |value: &Value| self.targets(value).into_iter().map(|target| target.object);
        reachable(values.iter().flat_map(objects), |object| {
            let rows = if let Object::Slots(rows) = self.objects[object] { Some(rows) } else { None };
            self.path.memory[object].values().flat_map(objects).chain(rows).collect()
        })
    }

    /// The terms of some values, and of all that they lead to. A function without state gives one result for them.
    pub fn inputs(&self, values: &[Value]) -> Vec<Term> {
        let held = self.reachable(values).into_iter().flat_map(|object| self.path.memory[object].values());
        values.iter().chain(held).map(|value| value.term).collect()
    }
}
