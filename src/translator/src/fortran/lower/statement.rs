//! Statements and control flow.

use super::Lowerer;
use super::lowerer::{MAX_DEPTH, Target};
use super::object::{Array, Lowered, Object};
use crate::fortran::effects::{self, is_string};
use crate::fortran::flat::{Step, Value};
use crate::fortran::intrinsics::Usage;
use crate::fortran::names::{Declared, Meaning};
use crate::fortran::syntax::{Action, Case, Control, Counter, Expr, Mark, Output, ScopeId, Statement, Symbol};
use crate::number::{Operator, Scalar};

impl Lowerer<'_> {
    pub fn statements(&mut self, statements: &[Statement]) -> Lowered<()> {
        if self.depth == MAX_DEPTH {
            return Err("its constructs are nested too deeply".into());
        }
        self.depth += 1;
        let result = self.in_turn(statements);
        self.forget_pointers();
        self.depth -= 1;
        result
    }

    fn in_turn(&mut self, statements: &[Statement]) -> Lowered<()> {
        for (position, statement) in statements.iter().enumerate() {
            self.location = statement.location.clone();
            if let Err(reason) = self.attempt(|it| it.in_any_order(|it| it.action(&statement.action)))
                && self.hand_over(&statements[position..], reason)?.is_break()
            {
                break;
            }
        }
        Ok(())
    }

    fn action(&mut self, action: &Action) -> Lowered<()> {
        match action {
            Action::Nothing => Ok(()),
            Action::Assign(target, value) => self.assignment(target, value),
            Action::Call(Expr::Name(name), arguments) => self.invoke(name, arguments, Usage::Subroutine).map(drop),
            Action::Call(callee, arguments) => self
                .bound_call(callee, arguments)?
                .map(drop)
                .ok_or("it calls a procedure pointer in a derived type".into()),
            Action::If(condition, then, otherwise) => {
                let test = self.test(condition)?;
                self.note_dropped(condition, &test, if test.integer() == Some(0) { then } else { otherwise });
                self.branch(test, |it| it.statements(then), |it| it.statements(otherwise))
            }
            Action::Where(mask, then, otherwise) => self.masked(mask, then, otherwise),
            Action::Do(name, control, body) => self.do_loop(name, control, body),
            Action::Select(selector, cases) => {
                let default = cases.iter().find(|(values, _)| values.is_empty()).map_or(&[][..], |(_, body)| body);
                if is_string(self.names, self.scope, selector) {
                    return self.select(&|it, case| it.string_case(selector, case), cases, default);
                }
                let value = self.value(selector).map(|value| self.snapshot(value))?;
                for (_, body) in cases {
                    self.note_dropped(selector, &value, body);
                }
                self.select(&|it, case| it.number_case(&value, case), cases, default)
            }
            Action::Leavable(mark, body) => {
                let target = match mark {
                    Mark::Name(name) => Target::Exit(Some(name.clone())),
                    Mark::Label(label) => Target::Label(*label),
                };
                self.leavable(vec![target], |it| it.statements(body))
            }
            Action::Repeatable(label, body) => self.repeatable(*label, body),
            Action::Scoped(scope, aliases, body) => self.scoped(*scope, aliases, body),
            Action::Exit(name) => self.jump(&Target::Exit(name.clone())),
            Action::Cycle(name) => self.jump(&Target::Cycle(name.clone())),
            Action::GoTo(label) => self.jump(&Target::Label(*label)),
            Action::Return => self.jump(&Target::Return),
            Action::ComputedGoTo(position, labels) => {
                let position = self.index(position)?;
                for (number, label) in (1..).zip(labels) {
                    let is_chosen = position.clone().binary(Operator::Equal, Value::int(number));
                    self.branch(is_chosen, |it| it.jump(&Target::Label(*label)), |_| Ok(()))?;
                }
                Ok(())
            }
            Action::Forall(loops) => self.forall(loops),
            Action::Point(pointer, target) => self.point(pointer, target),
            Action::Allocate(items) => self.allocate(items, true),
            Action::Deallocate(items) => self.allocate(items, false),
            Action::Output(Output { keyword, .. }) | Action::Stop(keyword) => {
                let article = if keyword.starts_with(['e', 'o']) { "an" } else { "a" };
                Err(format!("it has {article} `{keyword}` statement"))
            }
            Action::Unsupported(what) => Err(format!("it has {what}")),
        }
    }

    fn assignment(&mut self, target: &Expr, value: &Expr) -> Lowered<()> {
        if let Some((name, parameters)) = self.formula_heading(target) {
            self.objects.insert(self.formula_key(name), Object::Formula(parameters, value.clone()));
            return Ok(());
        }
        // No number depends on a kernel's own string, and the Fortran kernel starts again on an error path.
        if effects::is_local_string(self.names, self.scope, target) && is_string(self.names, self.scope, value) {
            return Ok(());
        }
        let value = self.evaluate(value).and_then(|value| self.reallocate(target, value))?;
        let target = self.evaluate(target)?;
        self.uses.excuse(&target);
        self.assign(&target, &value)
    }

    /// What looks like an element of something that is no array defines a statement function.
    fn formula_heading<'e>(&mut self, target: &'e Expr) -> Option<(&'e str, Vec<String>)> {
        let (name, arguments) = target.applied()?;
        let is_own = |declared: &Declared| declared.owner == self.names.unit_of(self.scope);
        let is_scalar = match self.names.find(self.scope, name) {
            Meaning::Declared(it @ Declared { symbol: Symbol::Data(data), .. }) => {
                data.bounds.is_empty() && is_own(&it)
            }
            other => matches!(other, Meaning::Undeclared(None)),
        };
        let parameters = arguments.iter().map(|argument| argument.value.name().map(String::from));
        is_scalar.then_some((name, parameters.collect::<Option<_>>()?))
    }

    /// A side that a constant rules out is not lowered: it may use an absent argument.
    pub fn branch(
        &mut self,
        test: Value,
        then: impl FnOnce(&mut Self) -> Lowered<()>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        if let Some(truth) = test.integer() {
            return if truth == 0 { otherwise(self) } else { then(self) };
        }
        let step = Step::If(test, self.steps_of(then)?, self.steps_of(otherwise)?);
        self.steps.push(step);
        Ok(())
    }

    /// `matches` tests the selector against one of a case's values.
    fn select(
        &mut self,
        matches: &dyn Fn(&mut Self, &Expr) -> Lowered<Value>,
        cases: &[Case],
        default: &[Statement],
    ) -> Lowered<()> {
        let Some(((values, body), others)) = cases.split_first() else { return self.statements(default) };
        let mut test = Value::truth(false);
        for case in values {
            test = test.or(matches(self, case)?);
        }
        self.branch(test, |it| it.statements(body), |it| it.select(matches, others, default))
    }

    fn number_case(&mut self, value: &Value, case: &Expr) -> Lowered<Value> {
        let mut compared = |operator, other: Option<&Expr>| {
            other.map_or(Ok(Value::truth(true)), |other| self.value(other).map(|it| value.clone().binary(operator, it)))
        };
        let Expr::Range(ends) = case else { return compared(Operator::Equal, Some(case)) };
        Ok(compared(Operator::GreaterEqual, ends[0].as_ref())?.and(compared(Operator::LessEqual, ends[1].as_ref())?))
    }

    fn string_case(&mut self, string: &Expr, case: &Expr) -> Lowered<Value> {
        let Expr::Text(literal) = case else { return Err("it uses a string".into()) };
        self.string_equals(string, literal)
    }

    fn masked(&mut self, mask: &Expr, then: &[Statement], otherwise: &[Statement]) -> Lowered<()> {
        let outer = self.mask.clone();
        let within_outer = |test: Value| outer.as_ref().map_or(test.clone(), |outer| outer.element.clone().and(test));
        let mask = self.logical(mask)?;
        let mask = self.frozen(&mask.with(within_outer(mask.element.clone())))?.array()?;
        for (test, body) in [(mask.element.clone(), then), (within_outer(mask.element.clone().not()), otherwise)] {
            self.mask = Some(Array { shape: mask.shape.clone(), element: test });
            self.statements(body)?;
        }
        self.mask = outer;
        Ok(())
    }

    fn scoped(&mut self, scope: ScopeId, aliases: &[(String, Expr)], body: &[Statement]) -> Lowered<()> {
        for (name, selector) in aliases {
            let object = self.evaluate(selector).and_then(|object| self.pinned(object))?;
            self.objects.insert((scope, name.clone()), object);
        }
        self.entered(scope, |it| it.statements(body))
    }

    fn jump(&mut self, target: &Target) -> Lowered<()> {
        let (_, label) = self.targets.iter().rfind(|(known, _)| known == target).ok_or("it jumps into a construct")?;
        self.steps.push(Step::Leave(*label));
        Ok(())
    }

    /// The steps of `body`, in which `targets` mean the end of what will get the label that this yields.
    fn labelled(
        &mut self,
        targets: Vec<Target>,
        body: impl FnOnce(&mut Self, usize) -> Lowered<()>,
    ) -> Lowered<(usize, Vec<Step>)> {
        let label = self.label();
        let outer = self.targets.len();
        self.targets.extend(targets.into_iter().map(|target| (target, label)));
        let steps = self.steps_of(|it| body(it, label))?;
        self.targets.truncate(outer);
        Ok((label, steps))
    }

    pub fn leavable(&mut self, targets: Vec<Target>, body: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        let (label, mut steps) = self.labelled(targets, |it, _| body(it))?;
        steps.pop_if(|last| matches!(last, Step::Leave(left) if *left == label));
        self.steps.extend(if Step::leaves(&steps, label) { vec![Step::Block(label, steps)] } else { steps });
        Ok(())
    }

    fn repeatable(&mut self, start: u32, body: &[Statement]) -> Lowered<()> {
        let (label, steps) = self.labelled(Vec::new(), |it, whole| {
            it.leavable(vec![Target::Label(start)], |it| {
                it.statements(body).map(|()| it.steps.push(Step::Leave(whole)))
            })
        })?;
        self.steps.push(Step::While(label, Value::truth(true), steps));
        Ok(())
    }

    fn do_loop(&mut self, name: &Option<String>, control: &Control, body: &[Statement]) -> Lowered<()> {
        let both = |target: fn(Option<String>) -> Target| vec![target(None), target(name.clone())];
        let (before_test, (test, advance)) = match control {
            Control::While(test) => self.apart(|it| Ok((it.test(test)?, Vec::new())))?,
            Control::Count(counter) => (Vec::new(), self.counter(counter)?),
        };
        // A test that calls a function takes steps, which must be within the loop.
        let outer_test = if before_test.is_empty() { test.clone() } else { Value::truth(true) };
        let (label, steps) = self.labelled(both(Target::Exit), |it, label| {
            if !before_test.is_empty() {
                it.steps.extend(before_test);
                it.steps.push(Step::If(test.not(), vec![Step::Leave(label)], Vec::new()));
            }
            it.leavable(both(Target::Cycle), |it| it.statements(body)).map(|()| it.steps.extend(advance))
        })?;
        self.steps.push(Step::While(label, outer_test, steps));
        Ok(())
    }

    /// Starts a counter, and yields the test for another iteration and the steps that advance it.
    fn counter(&mut self, Counter { name, first, last, step }: &Counter) -> Lowered<(Value, Vec<Step>)> {
        let counter = self.value(&Expr::Name(name.clone()))?;
        if !matches!(counter.scalar, Scalar::Signed(_)) {
            return Err(format!("`{name}` counts a loop, but is no integer"));
        }
        let mut limit = |expression| self.value(expression).map(|value| self.snapshot(value.convert(counter.scalar)));
        let last = limit(last)?;
        let step = step.as_ref().map_or(Ok(Value::whole(counter.scalar, 1)), limit)?;
        self.value(first).and_then(|first| self.store(&counter, first))?;
        let [below, above] =
            [Operator::LessEqual, Operator::GreaterEqual].map(|it| counter.clone().binary(it, last.clone()));
        let test = step.clone().binary(Operator::Greater, Value::int(0)).choose(below, above);
        Ok((test, self.steps_of(|it| it.store(&counter, counter.clone().binary(Operator::Add, step)))?))
    }
}
