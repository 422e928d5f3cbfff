//! The steps of a procedure and of its statements.

use super::builder::{ANY_STATEMENT, Bindings, Builder, Designated, END, Followed, Frame, Target};
use super::limits::{self, Class, variables};
use super::place::{Access, Place};
use crate::flow::{Action as Step, Flow, Label};
use crate::fortran::effects::{Callee, callee_of};
use crate::fortran::flags::STACK_BYTES;
use crate::fortran::intrinsics::{Usage, is_intrinsic};
use crate::fortran::lower::Lowerer;
use crate::fortran::summarise::symbol;
use crate::fortran::syntax::{Action, Argument, Case, Control, Expr, Mark, ScopeId, ScopeKind, Statement};
use crate::tree::Symbol;

/// A `do` of at most this many trips is unrolled, so that the last can be told from the others.
const MOST_TRIPS: usize = 8;
/// Nested ones make no more copies of a statement than this.
const MOST_COPIES: usize = 32;

fn has_calls(statements: &[Statement]) -> bool {
    Statement::all(statements).any(|statement| matches!(statement.action, Action::Call(..)))
}

impl<'a> Builder<'a> {
    /// Builds the flows that unknown code may enter, and so all that those call.
    pub fn build_entry_points(&mut self) {
        for unit in self.limits.units() {
            if !self.findings.callers.are_known(self.names, unit) && has_calls(&self.names.scope(unit).body) {
                self.flow((unit, Bindings::new()));
            }
        }
    }

    pub fn count_flows(&self, unit: ScopeId) -> usize {
        self.flows.range((unit, Bindings::new())..(unit + 1, Bindings::new())).count()
    }

    /// The symbol of a unit's flow with these bindings, which is built if need be.
    pub fn flow(&mut self, key: (ScopeId, Bindings)) -> Symbol {
        if let Some((symbol, _)) = self.flows.get(&key) {
            return symbol.clone();
        }
        let (unit, bindings) = key.clone();
        let location = &self.names.scope(unit).location;
        let has_known_callers = !bindings.is_empty() || self.findings.callers.are_known(self.names, unit);
        let suffix = if bindings.is_empty() { String::new() } else { format!(" {}", self.count_flows(unit)) };
        let symbol = symbol(self.names, unit) + &suffix;
        let flow = Flow { file: location.file.clone(), steps: Vec::new(), has_known_callers };
        let line = location.line;
        let frame = Frame { bindings, flow, line, last_label: ANY_STATEMENT, copies: 1, ..Frame::default() };

        let caller = std::mem::replace(&mut self.frame, frame);
        self.active.push(unit);
        self.unit(unit);
        self.active.pop();
        let flow = std::mem::replace(&mut self.frame, caller).flow;
        self.flows.insert(key, (symbol.clone(), flow));
        symbol
    }

    fn unit(&mut self, unit: ScopeId) {
        self.cross(unit);
        self.enter(unit);
        self.statements(unit, &self.names.scope(unit).body);
        self.push(Step::Jump(END));
        self.push(Step::Label(ANY_STATEMENT));
        for label in std::mem::take(&mut self.frame.statement_labels) {
            self.push(Step::Branch(label));
        }
        self.push(Step::Label(END));
        self.cross(unit);
        self.leave(unit);
    }

    /// What the compiler adds at both ends of a unit.
    fn cross(&mut self, unit: ScopeId) {
        if let Some(name) = limits::finalised(self.names, unit) {
            self.push(Step::Tell(format!("`{name}` may have a final procedure")));
        } else if self.limits.uses_ieee {
            self.push(Step::Tell("a call may save or restore the floating-point status".into()));
        }
    }

    /// Evaluates a scope's declarations.
    fn enter(&mut self, id: ScopeId) {
        let scope = self.names.scope(id);
        self.perform(|it| {
            for (name, data) in variables(scope) {
                it.expressions(id, data.bounds.iter().filter(|bound| !matches!(bound, Expr::Unsupported(_))))?;
                if data.is_out {
                    it.access(&it.declared(id, name, data).value(), Access::Write);
                }
            }
            for name in &scope.names_in_lengths {
                match it.names.variable(id, name) {
                    Some((declared, data)) if !data.is_external => {
                        it.access(&it.declared(declared.owner, declared.name, data).value(), Access::Read);
                    }
                    _ if matches!(callee_of(it.names, id, name, Usage::Function), Callee::Procedures(_)) => {
                        it.access(&Place::Anywhere, Access::Read);
                    }
                    _ => {}
                }
            }
            Ok(())
        });
    }

    /// Ends a unit's variables. A dummy's are for its caller to see to.
    fn leave(&mut self, unit: ScopeId) {
        let scope = self.names.scope(unit);
        if scope.kind == ScopeKind::Main {
            return self.push(Step::Tell("the program ends".into()));
        }
        let are_automatic = !scope.saves_all && self.rules[scope.file].most_stack_bytes >= STACK_BYTES;
        for name in self.findings.held.variables_of(&symbol(self.names, unit)) {
            let place = Place::Named(self.path(unit, &name));
            match scope.data(&name) {
                Some(data) if data.is_saved || data.has_value() || (scope.has_member(&name) && !data.is_value) => {}
                _ if scope.result.as_ref() == Some(&name) => self.access(&place, Access::Read),
                _ => self.access(&place, if are_automatic { Access::Replace } else { Access::Write }),
            }
        }
        // A kernel may read one through a pointer.
        if variables(scope).any(|(_, data)| data.is_target) {
            self.access(&Place::Other, Access::Write);
        }
    }

    fn statements(&mut self, scope: ScopeId, statements: &'a [Statement]) {
        for statement in statements {
            // An included statement has the line of the one before it.
            if statement.location.file == self.frame.flow.file {
                self.frame.line = statement.location.line;
            }
            if statement.label.is_some() {
                let label = self.label();
                self.label_statement(label);
            }
            self.statement(scope, statement);
        }
    }

    fn label_statement(&mut self, label: Label) {
        self.push(Step::Label(label));
        self.frame.statement_labels.push(label);
    }

    fn statement(&mut self, scope: ScopeId, statement: &'a Statement) {
        match &statement.action {
            Action::Nothing => {}
            Action::Assign(target, value) => self.assign(scope, target, value),
            Action::Point(pointer, target) => {
                self.perform(|it| it.designator(scope, pointer).and_then(|_| it.expression(scope, target)));
            }
            Action::Allocate(items) | Action::Deallocate(items) => self.allocate(scope, items),
            Action::Call(callee, arguments) => self.call_statement(scope, statement, callee, arguments),
            Action::If(test, then, otherwise) => self.choose(scope, test, &[then, otherwise]),
            Action::Select(value, cases) => self.select(scope, value, cases),
            Action::Where(mask, then, otherwise) => {
                self.read(scope, [mask]);
                let was_masked = std::mem::replace(&mut self.frame.is_masked, true);
                self.statements(scope, then);
                self.statements(scope, otherwise);
                self.frame.is_masked = was_masked;
            }
            Action::Do(name, control, body) => self.do_loop(scope, name.as_ref(), control, body),
            Action::Forall(body) => self.statements(scope, body),
            Action::Scoped(inner, aliases, body) => self.scoped(scope, *inner, aliases, body),
            Action::Leavable(mark, body) => {
                let exit = self.label();
                self.within(Target { mark: Some(mark.clone()), exit, cycle: None }, scope, body);
                self.label_statement(exit);
            }
            Action::Repeatable(number, body) => {
                let exit = self.label();
                self.label_statement(exit);
                self.within(Target { mark: Some(Mark::Label(*number)), exit, cycle: None }, scope, body);
            }
            Action::Exit(name) => self.push(Step::Jump(self.construct(name.as_ref()).map_or(END, |it| it.exit))),
            Action::Cycle(name) => {
                self.push(Step::Jump(self.construct(name.as_ref()).and_then(|it| it.cycle).unwrap_or(END)));
            }
            Action::GoTo(number) => self.push(Step::Jump(self.numbered(*number))),
            Action::ComputedGoTo(selector, numbers) => {
                self.read(scope, [selector]);
                for number in numbers {
                    self.push(Step::Branch(self.numbered(*number)));
                }
            }
            Action::Return => self.push(Step::Jump(END)),
            Action::Output(output) => self.push(Step::Tell(format!("it has a `{}` statement", output.keyword))),
            Action::Stop(keyword) => {
                self.push(Step::Tell(format!("it has a `{keyword}` statement")));
                self.push(Step::Abort);
            }
            Action::Unsupported(what) => {
                self.push(Step::Tell(format!("it has {what}")));
                self.push(Step::Branch(ANY_STATEMENT));
            }
        }
    }

    fn read<'e>(&mut self, scope: ScopeId, expressions: impl IntoIterator<Item = &'e Expr>) {
        self.perform(|it| it.expressions(scope, expressions));
    }

    fn assign(&mut self, scope: ScopeId, target: &Expr, value: &Expr) {
        let target = self.evaluate(|it| {
            let target = it.designator(scope, target)?.ok_or("it defines a function, or assigns to one")?;
            match it.expression(scope, value)?.max(target.class) {
                Class::Record if it.names.generics(scope, "assignment(=)").0.is_empty() => Ok(target),
                Class::Intrinsic => Ok(target),
                _ => Err("it assigns a derived type, which may call a procedure".into()),
            }
        });
        if let Ok(target) = target {
            self.access(&target.value(), if self.frame.is_masked { Access::Write } else { Access::Replace });
        }
    }

    fn allocate(&mut self, scope: ScopeId, items: &[Argument]) {
        self.perform(|it| {
            for Argument { value, .. } in items {
                let item = it.actual(scope, value)?;
                if item.class == Class::Object {
                    return Err("it allocates or frees a derived type, which may call a procedure".into());
                }
                it.access(&item.value(), Access::Read);
                it.access(&item.value(), Access::Write);
            }
            Ok(())
        });
    }

    fn call_statement(&mut self, scope: ScopeId, statement: &Statement, callee: &Expr, arguments: &[Argument]) {
        let is_a_loop = callee.name().is_some_and(|name| name.starts_with("op_par_loop_"));
        if is_a_loop && self.loop_call(scope, &statement.location, arguments) {
            return;
        }
        if let Err(reason) = self.subroutine(scope, callee, arguments) {
            self.push(Step::Tell(reason));
            if let Some(name) = callee.name() {
                self.findings.callers.add_unknown(name);
            }
        }
        // An alternate return.
        if arguments.iter().any(|argument| matches!(argument.value, Expr::Unsupported(_))) {
            self.push(Step::Branch(ANY_STATEMENT));
        }
    }

    fn subroutine(&mut self, scope: ScopeId, callee: &Expr, arguments: &[Argument]) -> Followed<()> {
        let Expr::Name(name) = callee else { return Err("it calls a procedure by way of a derived type".into()) };
        match callee_of(self.names, scope, name, Usage::Subroutine) {
            Callee::Procedures(all) if !is_intrinsic(name, Usage::Subroutine) => {
                let actuals = self.evaluate(|it| it.actuals(scope, arguments))?;
                self.call_any(scope, name, &all, &actuals)
            }
            Callee::Outside if name == "op_decl_const" || name == "lop2_apply" => {
                self.perform(|it| it.arguments(scope, arguments));
                if name == "lop2_apply" {
                    self.push(Step::Operator);
                }
                Ok(())
            }
            _ => Err(format!("it calls `{name}`")),
        }
    }

    /// Runs one of some lists of statements.
    fn choose(&mut self, scope: ScopeId, selector: &Expr, choices: &[&'a [Statement]]) {
        self.read(scope, [selector]);
        let Some((last, others)) = choices.split_last() else { return };
        let after = self.label();
        for choice in others {
            self.optionally(|it| {
                it.statements(scope, choice);
                it.push(Step::Jump(after));
            });
        }
        self.statements(scope, last);
        self.push(Step::Label(after));
    }

    fn select(&mut self, scope: ScopeId, value: &Expr, cases: &'a [Case]) {
        let has_a_default = cases.iter().any(|(values, _)| values.is_empty());
        let bodies = cases.iter().map(|(_, body)| &body[..]).chain((!has_a_default).then_some(&[][..]));
        self.choose(scope, value, &Vec::from_iter(bodies));
    }

    fn scoped(&mut self, outer: ScopeId, inner: ScopeId, aliases: &[(String, Expr)], body: &'a [Statement]) {
        for (name, selector) in aliases {
            // The compiler may copy a section.
            let designated =
                self.evaluate(|it| it.expression(outer, selector).and_then(|_| it.actual(outer, selector)));
            self.frame.aliases.insert((inner, name.clone()), designated.unwrap_or(Designated::UNKNOWN));
        }
        self.enter(inner);
        self.statements(inner, body);
    }

    fn do_loop(&mut self, scope: ScopeId, name: Option<&String>, control: &Control, body: &'a [Statement]) {
        let exit = self.label();
        let trips =
            self.trips(scope, control).filter(|trips| trips * self.frame.copies <= MOST_COPIES && has_calls(body));
        if let Control::Count(counter) = control {
            self.read(scope, counter.bounds());
        }
        let copies = self.frame.copies;
        self.frame.copies *= trips.unwrap_or(1);
        for _ in 0..trips.unwrap_or(1) {
            let [start, next] = [(); 2].map(|()| self.label());
            self.push(Step::Label(start));
            self.step_counter(scope, control);
            if trips.is_none() && !matches!(control, Control::While(Expr::Logical(true))) {
                self.push(Step::Branch(exit));
            }
            self.within(Target { mark: name.cloned().map(Mark::Name), exit, cycle: Some(next) }, scope, body);
            self.push(Step::Label(next));
            if trips.is_none() {
                self.push(Step::Jump(start));
            }
        }
        if trips.is_some() {
            self.step_counter(scope, control);
        }
        self.frame.copies = copies;
        self.push(Step::Label(exit));
    }

    /// What comes before each trip of a `do`, and after the last.
    fn step_counter(&mut self, scope: ScopeId, control: &Control) {
        match control {
            Control::While(test) => self.read(scope, [test]),
            Control::Count(counter) => {
                let counter = self.evaluate(|it| it.actual(scope, &Expr::Name(counter.name.clone())));
                self.access(&counter.map_or(Place::Nothing, |it| it.value()), Access::Write);
            }
        }
    }

    /// The number of trips, if that is a small constant.
    fn trips(&self, scope: ScopeId, control: &Control) -> Option<usize> {
        let Control::Count(counter) = control else { return None };
        let mut lowerer = Lowerer::new(self.names, self.rules, scope);
        let mut constant = |bound| self.is_constant(scope, bound).then(|| lowerer.constant(bound)).flatten();
        let step = counter.step.as_ref().map_or(Some(1), &mut constant)?;
        let trips = (constant(&counter.last)? - constant(&counter.first)? + step).checked_div(step)?;
        usize::try_from(trips).ok().filter(|trips| (1..=MOST_TRIPS).contains(trips))
    }

    fn within(&mut self, target: Target, scope: ScopeId, body: &'a [Statement]) {
        self.frame.targets.push(target);
        self.statements(scope, body);
        self.frame.targets.pop();
    }

    /// The construct of this name, or else the innermost `do`.
    fn construct(&self, name: Option<&String>) -> Option<&Target> {
        let mark = name.cloned().map(Mark::Name);
        self.frame.targets.iter().rfind(|it| if mark.is_some() { it.mark == mark } else { it.cycle.is_some() })
    }

    fn numbered(&self, number: u32) -> Label {
        let target = self.frame.targets.iter().rfind(|target| target.mark == Some(Mark::Label(number)));
        target.map_or(ANY_STATEMENT, |target| target.exit)
    }
}
