//! What objects hold while a kernel is interpreted, and what loads and stores say about its parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::value::{Dependence, Name, Term, Value};
use super::walk::Walk;
use super::{Change, Reading};

/// The object that stands for the program's variables and the heap. Its contents are not followed.
pub const OUTSIDE: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    Outside,
    /// The values behind a parameter.
    Row(usize),
    /// The pointers behind a vector parameter, and the object for their rows.
    Slots(usize),
    /// A function's local.
    Local(usize, usize),
    Result,
}

/// So many bytes beyond a place that is not known, or beyond the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset {
    pub shift: Option<Term>,
    pub bytes: i64,
}

impl Offset {
    pub fn unknown(name: Term) -> Self {
        Self { shift: Some(name), bytes: 0 }
    }

    pub fn may_be(self, other: Self) -> bool {
        self.shift != other.shift || self.bytes == other.bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub object: usize,
    pub offset: Offset,
    /// Whether the pointer came from code that was not followed.
    pub is_guess: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub cells: BTreeMap<Offset, Value>,
    /// Stands for all else that has been stored.
    pub rest: Option<Value>,
}

impl Contents {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.cells.values().chain(&self.rest)
    }

    /// The other cells that may be the one at `offset`.
    fn rivals(&self, offset: Offset) -> impl Iterator<Item = (&Offset, &Value)> {
        // Two known offsets are never rivals, and those come first.
        let first = Offset { shift: offset.shift.is_none().then_some(0), bytes: i64::MIN };
        self.cells.range(first..).filter(move |(other, _)| **other != offset && other.may_be(offset))
    }

    pub fn may_hold(&self, offset: Offset) -> bool {
        self.rest.is_some() || self.cells.contains_key(&offset) || self.rivals(offset).next().is_some()
    }
}

/// By object.
pub type Memory = Vec<Rc<Contents>>;

/// The parts of a parameter's rows that a kernel writes.
#[derive(Clone, Debug, Default)]
pub struct Written {
    offsets: BTreeSet<i64>,
    is_anywhere: bool,
}

impl Written {
    pub fn is_nothing(&self) -> bool {
        !self.is_anywhere && self.offsets.is_empty()
    }

    fn add(&mut self, offset: Offset) {
        self.is_anywhere |= offset.shift.is_some();
        self.offsets.insert(offset.bytes);
    }

    fn may_cover(&self, offset: Offset) -> bool {
        self.is_anywhere || offset.shift.is_some() || self.offsets.contains(&offset.bytes)
    }
}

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
        self.targets(pointer).into_iter().for_each(|target| self.note_load(target));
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
        let candidates = contents.rivals(target.offset).map(|(_, value)| value).chain(&contents.rest);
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
        value.targets.iter_mut().for_each(|target| target.offset = Offset::unknown(value.term));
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
            _ => targets.iter().for_each(|target| self.put_somewhere(target.object, &stored)),
        }
    }

    pub fn put(&mut self, Target { object, offset, .. }: Target, value: Value) {
        if object == OUTSIDE {
            return;
        }
        let rivals: Vec<Offset> = self.path.memory[object].rivals(offset).map(|(rival, _)| *rival).collect();
        self.evict(object, &rivals);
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
        let outcome = match mask.is_independent() {
            true => value.clone(),
            false => {
                let current = self.peek(pointer);
                self.terms.select(&mask, value, &current)
            }
        };
        let change = match (pointer.dependence, outcome.dependence) {
            _ if target.is_guess => Change::Unseen,
            (Dependence::Lost, _) | (_, Dependence::Lost) => Change::Unseen,
            (Dependence::None, Dependence::None) => self.terms.assignment(&outcome),
            (Dependence::None, Dependence::Running(address, change)) if address == place => change,
            // Two addresses that are not known may be one.
            (Dependence::None, Dependence::Running(address, _))
                if ![address, place].iter().all(|it| self.terms.is_exact_address(*it)) =>
            {
                Change::Unseen
            }
            _ => Change::Updates,
        };
        self.subject.iter_mut().for_each(|subject| subject.changes(change));
    }

    /// A store to the program's own memory.
    fn note_escape(&mut self, pointer: &Value, value: &Value) {
        let mask = self.mask();
        self.note_influence(None, pointer, value.dependence, &mask);
        let kept = self.reachable(std::slice::from_ref(value));
        kept.into_iter().for_each(|object| self.note_unseen_store(object, false));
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
            self.subject.iter_mut().filter(|it| it.position == position).for_each(|it| it.changes(Change::Unseen));
        }
    }

    /// The objects that can be reached from some values, through any number of pointers.
    pub fn reachable(&self, values: &[Value]) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<usize> = values.iter().flat_map(|it| self.targets(it)).map(|it| it.object).collect();
        while let Some(object) = pending.pop() {
            if found.insert(object) {
                let held = self.path.memory[object].values().flat_map(|it| self.targets(it));
                pending.extend(held.map(|target| target.object));
                pending.extend(if let Object::Slots(rows) = self.objects[object] { Some(rows) } else { None });
            }
        }
        found
    }

    /// The terms of some values, and of all that they lead to. A function without state gives one result for them.
    pub fn inputs(&self, values: &[Value]) -> Vec<Term> {
        let held = self.reachable(values).into_iter().flat_map(|object| self.path.memory[object].values());
        values.iter().chain(held).map(|value| value.term).collect()
    }
}
