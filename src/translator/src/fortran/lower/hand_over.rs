//! Error paths: statements in a branch that cannot be converted, and only report something or stop the program.
//!
//! An element that reaches one is handed over. The converted kernel puts back what it has changed, and after the loop the
//! Fortran kernel runs that element from the start. So the text and the status are the compiler's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::rc::Rc;

use super::Lowerer;
use super::object::Lowered;
use crate::fortran::effects;
use crate::fortran::flat::{Capacity, Fact, HandOver, Home, Label, Recovery, Routine, Step, Value, Variable};
use crate::fortran::names::Meaning;
use crate::fortran::syntax::{Action, Expr, Infix, Statement};
use crate::number::Scalar;

/// Saving a longer argument for each element would cost more than the conversion gains.
const MAX_SAVED: usize = 4096;

impl Lowerer<'_> {
    /// Takes the first of `statements`, which cannot be converted, for an error path. Breaks if the others are part of it.
    pub fn hand_over(&mut self, statements: &[Statement], reason: String) -> Lowered<ControlFlow<()>> {
        self.spend(0)?;
        let first = &statements[0];
        let location = self.location.clone();
        if self.mask.is_none()
            && let Some(changed) = effects::of_report(self.names, self.scope, first, &self.changing)
        {
            self.changing.extend(changed);
            let hand_over = Step::HandOver(HandOver { location, reason, reads: self.named_in(&statements[..1]) });
            let test = match &first.action {
                Action::If(test, _, otherwise) if otherwise.is_empty() => self.necessary(test),
                _ => Value::truth(true),
            };
            let then = |it: &mut Self| {
                it.steps.push(hand_over);
                Ok(())
            };
            return self.branch(test, then, |_| Ok(())).map(ControlFlow::Continue);
        }
        if !effects::stops(self.names, self.scope, statements) {
            return Err(reason);
        }
        let reads = self.named_in(statements);
        self.steps.push(Step::HandOver(HandOver { location, reason, reads }));
        Ok(ControlFlow::Break(()))
    }

    /// A test that holds wherever this one does, made of what can be converted.
    fn necessary(&mut self, test: &Expr) -> Value {
        match test {
            Expr::Binary(Infix::And, a, b) => self.necessary(a).and(self.necessary(b)),
            Expr::Parenthesised(inner) => self.necessary(inner),
            _ => match self.apart(|it| it.test(test)) {
                Ok((steps, value)) if steps.is_empty() => value,
                _ => Value::truth(true),
            },
        }
    }

    /// The variables of the kernel and its helpers that statements name.
    fn named_in(&self, statements: &[Statement]) -> Vec<Rc<Variable>> {
        let unparsed = &self.names.scope(self.scope).unparsed_names;
        let mut names = BTreeSet::new();
        for Statement { action, location, .. } in Statement::all(statements) {
            names.extend(action.expressions().into_iter().flat_map(Expr::names));
            names.extend(unparsed.iter().filter(|it| it.location == *location).map(|it| it.name.as_str()));
        }
        let object = |name: &str| {
            self.objects.get(&match self.names.find(self.scope, name) {
                Meaning::Declared(declared) => (declared.owner, declared.name.to_owned()),
                _ => (self.names.unit_of(self.scope), name.to_owned()),
            })
        };
        names.into_iter().filter_map(object).flat_map(|it| it.views()).map(|view| view.variable.clone()).collect()
    }

    /// Completes a kernel that may hand elements over.
    pub fn with_recovery(&mut self, mut kernel: Routine) -> Lowered<Routine> {
        if let Some(HandOver { location, reason, .. }) = unavoidable(&kernel.body) {
            self.location = location.clone();
            return Err(reason.clone());
        }
        let Some(HandOver { location, reason, .. }) = Step::first_hand_over(&kernel.body) else { return Ok(kernel) };
        self.location = location.clone();
        let mut changes = Changes::default();
        changes.follow(&kernel.body);
        let mut save = Vec::new();
        let mut restore = Vec::new();
        for (position, argument) in kernel.arguments.iter().enumerate() {
            if !changes.before_a_hand_over.contains_key(&argument.id) {
                continue;
            }
            let (copy, dim) = match argument.length {
                Some(MAX_SAVED..) => {
                    return Err(format!("{reason}, after it has changed the long `{}`", argument.name));
                }
                Some(dim) => (self.variable("saved", argument.scalar, Some(dim), Home::Local), Value::int(dim as i128)),
                None => {
                    let array = self.unsized_automatic(&argument.name, argument.scalar, 2);
                    let dim = self.fact("dim", Fact::Dim(position));
                    kernel.capacities.push(Capacity { array: array.clone(), sizes: vec![dim.clone()] });
                    (array, dim)
                }
            };
            save.extend(self.row_copy(argument, &copy, argument, &dim)?);
            restore.extend(self.row_copy(argument, argument, &copy, &dim)?);
        }
        let element = self.variable("element", Scalar::INT, Some(1), Home::Argument);
        let marks = self.variable("marks", Scalar::Signed(8), Some(1), Home::Fact(Fact::Marks));
        kernel.arguments.push(element);
        Ok(Routine { recovery: Some(Recovery { save, restore, marks }), ..kernel })
    }

    /// The steps that copy a row, if `argument` is active.
    fn row_copy(
        &mut self,
        argument: &Rc<Variable>,
        to: &Rc<Variable>,
        from: &Rc<Variable>,
        dim: &Value,
    ) -> Lowered<Vec<Step>> {
        let is_active = self.is_active(argument);
        let copy =
            |it: &mut Self, at: &[Value]| it.store(&Value::load(to, at[0].clone()), Value::load(from, at[0].clone()));
        self.steps_of(|it| it.branch(is_active, |it| it.for_each(std::slice::from_ref(dim), copy), |_| Ok(())))
    }
}

/// A hand-over that no branch avoids.
fn unavoidable(steps: &[Step]) -> Option<&HandOver> {
    for step in steps {
        let found = match step {
            Step::HandOver(hand_over) => Some(hand_over),
            Step::Block(_, body) | Step::While(.., body) => unavoidable(body),
            Step::Call(helper, _) if helper.hands_over => unavoidable(&helper.routine.body),
            _ => None,
        };
        if found.is_some() || jumps_out(step) {
            return found;
        }
    }
    None
}

fn jumps_out(step: &Step) -> bool {
    let within = || Step::all(std::slice::from_ref(step));
    let label =
        |step: &Step| if let Step::Block(label, _) | Step::While(label, ..) = step { Some(*label) } else { None };
    let own: BTreeSet<Label> = within().filter_map(label).collect();
    within().any(|step| matches!(step, Step::Leave(label) if !own.contains(label)))
}

/// The variables that a routine may have changed, by their ids.
#[derive(Default)]
struct Changes {
    so_far: BTreeMap<usize, Rc<Variable>>,
    before_a_hand_over: BTreeMap<usize, Rc<Variable>>,
}

impl Changes {
    fn follow(&mut self, steps: &[Step]) {
        for step in steps {
            let whole = std::slice::from_ref(step);
            match step {
                Step::If(_, then, otherwise) => {
                    self.follow(then);
                    self.follow(otherwise);
                }
                Step::Block(_, body) => self.follow(body),
                // A loop's later iterations follow all of its body.
                _ => {
                    self.so_far.extend(Step::written(whole));
                    if Step::first_hand_over(whole).is_some() {
                        self.before_a_hand_over.clone_from(&self.so_far);
                    }
                }
            }
        }
    }
}
