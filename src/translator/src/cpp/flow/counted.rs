//! Unrolls short loops of fixed length. The last stage of a step may then end a chain, and the others not.

use std::collections::HashSet;

use clang::Entity;
use clang::EntityKind::*;

use super::tracer::Tracer;
use crate::cpp::{cursor, types};
use crate::flow::{Action, Memory};
use crate::number::Scalar;

const MOST_TRIPS: usize = 8;
/// Of a statement in nested loops.
const MOST_COPIES: usize = 32;

impl<'tu> Tracer<'_, 'tu> {
    /// Traces a `for` whose first part has been traced, if it counts by ones between constants.
    pub fn unroll_counted(&mut self, head: [Entity<'tu>; 3], body: Entity<'tu>) -> bool {
        let [start, test, _] = head;
        let Some((counter, trips)) = self.count(head) else { return false };
        let Some(counter) = self.variable(counter).filter(|counter| !self.unsteady.contains(counter)) else {
            return false;
        };
        let memory = Memory::Private(counter.clone());
        let first_step = self.traced.steps.len();
        if !self.take_as_given(start) || !self.unroll(trips, test, body, |this| this.substatement(body)) {
            return false;
        }
        let changes = |action: &Action| match action {
            Action::Write(changed) | Action::Overwrite(changed) => *changed == memory,
            Action::Loop(call) => call.results.iter().any(|(_, result)| *result == memory),
            _ => false,
        };
        // A return ends the counter too, and counts.
        let steps = &self.traced.steps[first_step..];
        let ends = |position: usize| {
            let mut later = steps[position..].iter().map(|step| &step.action);
            later.find(|action| !matches!(action, Action::Overwrite(_) | Action::Tell(_))) == Some(&Action::Return)
        };
        if (0..steps.len()).any(|position| changes(&steps[position].action) && !ends(position)) {
            self.unsteady.insert(counter.clone());
        }
        self.counters.push(counter);
        true
    }

    /// Traces so many iterations, unless that would be of no use. `bound` is what their number comes from.
    pub fn unroll(
        &mut self,
        trips: usize,
        bound: Entity<'tu>,
        body: Entity<'tu>,
        iteration: impl Fn(&mut Self),
    ) -> bool {
        let is_own_call = |part: Entity| {
            part.get_kind() == CallExpr
                && cursor::callee(part).is_some_and(|it| cursor::is_users(&it) || cursor::is_lop2s(it))
        };
        let is_short = (1..=MOST_TRIPS).contains(&trips) && self.copies * trips <= MOST_COPIES;
        if !is_short || !cursor::descendants(body).chain([body]).any(is_own_call) || !self.take_as_given(bound) {
            return false;
        }
        let end = self.target();
        self.copies *= trips;
        for _ in 0..trips {
            self.iteration(end, &iteration);
        }
        self.copies /= trips;
        self.control(Action::Label(end.label));
        true
    }

    /// The counter of a loop, and its number of trips.
    fn count(&mut self, [start, test, step]: [Entity<'tu>; 3]) -> Option<(Entity<'tu>, usize)> {
        let (counter, first) = match (start.get_kind(), &start.get_children()[..]) {
            (DeclStmt, &[counter]) => (counter, cursor::initialiser(counter)?),
            (BinaryOperator, &[name, value]) if self.spelling.between(name, value)? == "=" => (named(name)?, value),
            _ => return None,
        };
        let (BinaryOperator, &[tested, bound]) = (test.get_kind(), &cursor::operands(test)[..]) else { return None };
        let is_whole = matches!(types::scalar(cursor::type_of(counter)?)?, Scalar::Signed(_) | Scalar::Unsigned(_));
        let stepped = cursor::operands(step).pop().filter(|_| step.get_kind() == UnaryOperator)?;
        if !is_whole || named(tested)? != counter || named(stepped)? != counter {
            return None;
        }
        // Small numbers are the same in every type, and none wraps round.
        let [first, last] = [first, bound].map(|it| constant(it).filter(|value| (0..100).contains(value)));
        let (first, last) = (first?, last?);
        let is_signed = matches!(types::scalar(cursor::type_of(tested)?)?, Scalar::Signed(_))
            && matches!(types::scalar(cursor::type_of(counter)?)?, Scalar::Signed(_));
        let trips = match (self.spelling.unary(step, stepped).0?, self.spelling.between(tested, bound)?.as_str()) {
            ("++", "<" | "!=") => last - first,
            ("++", "<=") => last - first + 1,
            ("--", ">" | "!=") => first - last,
            ("--", ">=") if is_signed || last > 0 => first - last + 1,
            _ => return None,
        };
        Some((counter, trips.try_into().ok()?))
    }

    /// Notes the declarations that a constant comes from, as their text must then not change. Fails if a compiler may
    /// read one otherwise.
    fn take_as_given(&mut self, expression: Entity<'tu>) -> bool {
        let mut pending = vec![expression];
        let mut seen = HashSet::new();
        while let Some(entity) = pending.pop() {
            let named = cursor::descendants(entity).chain([entity]).filter_map(|part| part.get_reference());
            for declaration in named.filter(|it| it.is_declaration() && cursor::is_users(it) && seen.insert(*it)) {
                self.traced.constants.extend(cursor::place(declaration));
                pending.push(declaration);
            }
        }
        seen.into_iter().all(|declaration| self.doubts.within(declaration).is_empty())
    }
}

fn named(expression: Entity) -> Option<Entity> {
    cursor::uncast(expression).filter(|name| name.get_kind() == DeclRefExpr)?.get_reference()
}

/// Clang also evaluates an expression that has side effects.
fn constant(expression: Entity) -> Option<i128> {
    let is_pure = |part: Entity| match part.get_kind() {
        CallExpr | StmtExpr | CompoundAssignOperator => false,
        DeclRefExpr => part
            .get_reference()
            .is_none_or(|it| !matches!(it.get_kind(), VarDecl | ParmDecl) || cursor::has_type(it, types::is_const)),
        _ => true,
    };
    cursor::descendants(expression).chain([expression]).all(is_pure).then(|| cursor::integer_value(expression))?
}
