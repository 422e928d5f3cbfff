//! Branches, jumps and loops, where paths part and meet again.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::memory::{Contents, Object};
use super::value::{Dependence, Offset, Target, Value};
use super::walk::{Exit, Path, Walk};
use crate::number::Operator;
use crate::tree::{Case, Jump, Loop, Statement};

/// A loop with a known count is unrolled within these limits, so that its indices are known.
const MAX_UNROLLED_ITERATIONS: usize = 128;
const MAX_UNROLLING_STEPS: usize = 200_000;

/// All that is known of a value that changes in a loop: its dependence, and the objects that it may point into.
type Outline = (Dependence, Vec<(usize, bool)>);

fn outline(value: &Value) -> Outline {
    (value.dependence, value.targets.iter().map(|target| (target.object, target.is_guess)).collect())
}

/// Each statement says whether any path goes on after it.
impl Walk<'_> {
    pub fn block(&mut self, statements: &[Statement]) -> bool {
        statements.iter().all(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> bool {
        match statement {
            Statement::Evaluate(expression) => {
                self.evaluate(expression);
                true
            }
            Statement::If(test, then, otherwise) => {
                let test = self.evaluate(test);
                let side =
                    |walk: &mut Self, side| walk.block(if side { then } else { otherwise }).then(|| test.clone());
                self.branch(&test, side).is_some()
            }
            Statement::Loop(repeated) => self.until(Jump::Break, |walk| walk.repeat(repeated)),
            Statement::Switch(value, cases) => {
                let value = self.evaluate(value);
                self.until(Jump::Break, |walk| walk.switch(&value, cases))
            }
            Statement::Break => self.jump(Jump::Break),
            Statement::Continue => self.jump(Jump::Continue),
            Statement::Return(value) => {
                if let Some(value) = value {
                    let result = self.evaluate(value);
                    self.set_result(result);
                }
                self.jump(Jump::Return)
            }
        }
    }

    fn jump(&mut self, jump: Jump) -> bool {
        self.exits.push(Exit { jump, path: self.path.clone() });
        false
    }

    /// Follows `side(true)` and `side(false)`, and merges those that yield a value.
    pub fn branch(&mut self, test: &Value, mut side: impl FnMut(&mut Self, bool) -> Option<Value>) -> Option<Value> {
        if let Some(known) = self.terms.known_truth(test) {
            return side(self, known);
        }
        let entry = self.path.clone();
        let waiting = self.exits.len();
        self.path.when = self.terms.and(&entry.when, test);
        let then = side(self, true).map(|value| (value, self.path.clone()));
        let opposite = self.terms.not(test);
        self.path = Path { when: self.terms.and(&entry.when, &opposite), memory: entry.memory };
        let value = match (then, side(self, false)) {
            (Some((a, path)), Some(b)) => {
                self.merge(test, &path);
                self.terms.select(test, &a, &b)
            }
            (Some((a, path)), None) => {
                self.path = path;
                a
            }
            (None, b) => b?,
        };
        if self.exits.len() == waiting {
            self.path.when = entry.when;
        }
        Some(value)
    }

    /// Makes the present path stand for `other` too, which is the one taken if `test` holds.
    fn merge(&mut self, test: &Value, other: &Path) {
        self.steps += other.memory.len() / 16;
        for (object, theirs) in other.memory.iter().enumerate() {
            let ours = Rc::clone(&self.path.memory[object]);
            if !Rc::ptr_eq(theirs, &ours) {
                self.path.memory[object] = Rc::new(self.merge_contents(test, object, [theirs, &ours]));
            }
        }
        self.path.when = self.terms.or(&other.when, &self.path.when);
    }

    fn merge_contents(&mut self, test: &Value, object: usize, sides: [&Contents; 2]) -> Contents {
        let offsets: BTreeSet<Offset> = sides.iter().flat_map(|side| side.cells.keys().copied()).collect();
        self.steps += offsets.len() / 4;
        let is_row = matches!(self.objects[object], Object::Row(_));
        let mut cells = BTreeMap::new();
        for offset in offsets {
            // A local that was never set on one side is not read after that side.
            let [a, b] = sides.map(|side| {
                let is_set = is_row || side.may_hold(offset);
                is_set.then(|| self.content(side, Target { object, offset, is_guess: false }))
            });
            cells.extend(self.either(test, a, b).map(|value| (offset, value)));
        }
        let [a, b] = sides.map(|side| side.rest.clone());
        Contents { cells, rest: self.either(test, a, b) }
    }

    fn either(&mut self, test: &Value, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.terms.select(test, &a, &b)),
            (a, b) => a.or(b),
        }
    }

    /// Follows `body`, and gathers the paths that leave it by `jump`.
    pub fn until(&mut self, jump: Jump, body: impl FnOnce(&mut Self) -> bool) -> bool {
        let mask = self.mask();
        let outer = std::mem::replace(&mut self.outer, mask);
        let entry = std::mem::replace(&mut self.path.when, self.terms.truth(true));
        let waiting = self.exits.len();
        let mut is_alive = body(self);
        let arrivals: Vec<Exit> = self.exits.extract_if(waiting.., |exit| exit.jump == jump).collect();
        for exit in arrivals.into_iter().rev() {
            self.join(is_alive, exit.path);
            is_alive = true;
        }
        for exit in &mut self.exits[waiting..] {
            exit.path.when = self.terms.and(&entry, &exit.path.when);
        }
        self.path.when = if self.exits.len() == waiting { entry } else { self.terms.and(&entry, &self.path.when) };
        self.outer = outer;
        is_alive
    }

    fn join(&mut self, is_alive: bool, other: Path) {
        if is_alive { self.merge(&other.when, &other) } else { self.path = other }
    }

    fn switch(&mut self, value: &Value, cases: &[Case]) -> bool {
        let entry = self.path.memory.clone();
        let mut unmatched = self.terms.truth(true);
        let mut matches = Vec::new();
        for case in cases {
            matches.push(case.label.map(|label| {
                let label = self.terms.number(label);
                let is_match = self.terms.binary(Operator::Equal, value, &label);
                let others = self.terms.not(&is_match);
                unmatched = self.terms.and(&unmatched, &others);
                is_match
            }));
        }
        // Without a default, what is unmatched enters after the last case.
        let last = matches.iter().all(Option::is_some).then_some((None, &[][..]));
        let mut is_alive = false;
        for (when, body) in matches.into_iter().zip(cases.iter().map(|case| &case.body[..])).chain(last) {
            let when = when.unwrap_or_else(|| unmatched.clone());
            if self.terms.known_truth(&when) != Some(false) {
                self.join(is_alive, Path { when, memory: entry.clone() });
                is_alive = true;
            }
            is_alive = is_alive && self.block(body);
        }
        is_alive
    }

    fn iteration(&mut self, repeated: &Loop) -> bool {
        self.steps += 1;
        self.until(Jump::Continue, |walk| walk.block(&repeated.body)) && self.block(&repeated.step)
    }

    /// Only jumps leave a loop. Once its count is in doubt, each iteration starts from a state that stands for all the
    /// iterations before it, until that state stays as it is.
    fn repeat(&mut self, repeated: &Loop) -> bool {
        let waiting = self.exits.len();
        for _ in 0..MAX_UNROLLED_ITERATIONS {
            if !self.iteration(repeated) {
                return false;
            }
            if self.exits.len() > waiting || self.steps > MAX_UNROLLING_STEPS {
                break;
            }
        }
        let mut outlines = BTreeMap::new();
        loop {
            let before = self.path.clone();
            if !self.iteration(repeated) || self.is_exhausted || !self.widen(&before, &mut outlines) {
                return false;
            }
        }
    }

    /// Makes the present path stand for `before` too, and says whether that has added to the `outlines` of what changes.
    fn widen(&mut self, before: &Path, outlines: &mut BTreeMap<(usize, Option<Offset>), Outline>) -> bool {
        let dependence = self.path.when.dependence.mixed(before.when.dependence);
        let mut has_grown = dependence != before.when.dependence;
        self.path.when = Value::new(self.terms.fresh(), dependence);
        for (object, old) in before.memory.iter().enumerate() {
            if Rc::ptr_eq(old, &self.path.memory[object]) {
                continue;
            }
            // An index that is not known means another place in each iteration.
            let now = &self.path.memory[object];
            let strays: Vec<Offset> =
                now.cells.keys().copied().filter(|it| it.shift.is_some() && !old.cells.contains_key(it)).collect();
            self.evict(object, &strays);
            let mut new = Contents::clone(&self.path.memory[object]);
            let lost = old.cells.iter().filter(|(offset, _)| !new.cells.contains_key(offset)).map(|(_, value)| value);
            for value in lost.chain(&old.rest).filter(|value| Some(*value) != new.rest.as_ref()).collect::<Vec<_>>() {
                new.rest = Some(self.terms.widen(new.rest.as_ref().unwrap_or(value), value));
            }
            let mut note = |key, value: &Value| {
                has_grown |= outlines.insert((object, key), outline(value)) != Some(outline(value));
            };
            if let Some(rest) = &new.rest {
                note(None, rest);
            }
            for (&offset, value) in new.cells.iter_mut().filter(|(offset, it)| old.cells.get(offset) != Some(it)) {
                let is_set = matches!(self.objects[object], Object::Row(_)) || old.may_hold(offset);
                let target = Target { object, offset, is_guess: false };
                let earlier = if is_set { self.content(old, target) } else { value.clone() };
                *value = self.terms.widen(&earlier, value);
                note(Some(offset), value);
            }
            self.path.memory[object] = Rc::new(new);
        }
        has_grown
    }
}
