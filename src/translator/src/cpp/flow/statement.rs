//! Statements. libclang leaves out the parts that are missing, so where it is unclear which are there, the flow has a
//! path for each reading.

use std::ops::Range;

use clang::Entity;
use clang::EntityKind::*;

use super::tracer::{Target, Tracer};
use super::{hidden, known, plain};
use crate::cpp::{cursor, types};
use crate::flow::{Action, Memory};

const UNFOLLOWED: &str = "it has a statement that cannot be followed";
const DOUBTFUL: &str = "it has a directive whose effect depends on how it is compiled";

impl<'tu> Tracer<'_, 'tu> {
    pub fn statement(&mut self, statement: Entity<'tu>) {
        let children = statement.get_children();
        match (statement.get_kind(), &children[..]) {
            _ if statement.is_expression() => self.full_expression(statement, |this| this.discard(statement)),
            (VarDecl, _) => self.definition(statement),
            (UnexposedDecl, _) => {
                self.unfollowed(UNFOLLOWED, statement);
                self.temporaries.push(Action::Tell("it destroys the object of a structured binding".into()));
                self.extend_temporaries();
                self.temporaries.clear();
            }
            (TypedefDecl | TypeAliasDecl, _) => self.bounds(&cursor::operands(statement)),
            _ if statement.is_declaration() || statement.is_attribute() => {}
            (CompoundStmt, _) => self.scoped(statement, |this| this.block(statement, &children)),
            (DeclStmt | NullStmt, _) => self.sequence(&children),
            (IfStmt, _) => self.scoped(statement, |this| this.branch(&children)),
            (WhileStmt, &[ref head @ .., body]) => self.repeat(statement, head, body, None),
            (DoStmt, &[body, test]) => self.repeat_until(body, test),
            (ForStmt, &[ref head @ .., body]) => self.scoped(statement, |this| this.for_loop(statement, head, body)),
            (ForRangeStmt, &[item, range, body]) if hidden::range_initialiser(statement).is_none() => {
                self.scoped(statement, |this| this.range_loop(statement, item, range, body));
            }
            (SwitchStmt, &[ref head @ .., body]) => self.scoped(statement, |this| this.switch(head, body)),
            (CaseStmt | DefaultStmt, &[.., inner]) => {
                self.case();
                self.statement(inner);
            }
            // A `goto` is a `Tell`, so whatever follows a label follows one too.
            (LabelStmt, &[.., inner]) => {
                self.escape_all();
                self.tell("it has a label", statement);
                self.statement(inner);
            }
            (TryStmt, &[body, ref handlers @ ..]) => self.attempt(body, handlers),
            (BreakStmt, _) => self.jump(self.breaks.last().copied(), statement),
            (ContinueStmt, _) => self.jump(self.continues.last().copied(), statement),
            (ReturnStmt, _) => self.result(statement, children.first().copied()),
            // One with an attribute.
            (UnexposedStmt, &[inner]) if inner.is_statement() => self.statement(inner),
            _ => self.unfollowed(UNFOLLOWED, statement),
        }
    }

    fn sequence(&mut self, statements: &[Entity<'tu>]) {
        for &statement in statements {
            self.statement(statement);
        }
    }

    /// The head of a statement, where the value of an expression may be used.
    fn head(&mut self, parts: &[Entity<'tu>]) {
        for &part in parts {
            if part.is_expression() {
                self.full_expression(part, |this| this.evaluate(part));
            } else {
                self.statement(part);
            }
        }
    }

    /// One that another controls has a scope of its own.
    pub fn substatement(&mut self, statement: Entity<'tu>) {
        self.scoped(statement, |this| this.statement(statement));
    }

    fn block(&mut self, block: Entity<'tu>, statements: &[Entity<'tu>]) {
        let doubts = self.doubts.within(block);
        if doubts.is_empty() {
            return self.sequence(statements);
        }
        let overlap = |start, end| doubts.iter().filter(move |doubt| doubt.start < end && start < doubt.end);
        let mut previous_end = cursor::span(block).start;
        for &statement in statements {
            let Range { start, end } = cursor::span(statement);
            let inner_blocks =
                || cursor::descendants(statement).chain([statement]).filter(|it| it.get_kind() == CompoundStmt);
            let is_deeper = |doubt: &Range<usize>| {
                inner_blocks().map(cursor::span).any(|inner| inner.start < doubt.start && doubt.end < inner.end)
            };
            if overlap(previous_end, start).next().is_some() {
                self.unknown_code(DOUBTFUL, statement);
            }
            if overlap(start, end).all(is_deeper) {
                self.statement(statement);
            } else {
                self.unfollowed(DOUBTFUL, statement);
            }
            previous_end = end;
        }
        if overlap(previous_end, cursor::span(block).end).next().is_some() {
            self.unknown_code(DOUBTFUL, statements.last().copied().unwrap_or(block));
        }
    }

    /// For a statement or an expression that may do anything with what it names.
    pub fn unfollowed(&mut self, what: &str, entity: Entity<'tu>) {
        let parts = hidden::parts(entity);
        if parts.iter().any(|part| cursor::is_label(*part)) {
            self.case();
        }
        if entity.get_kind() == DeclStmt {
            for variable in entity.get_children().into_iter().filter(|it| it.get_kind() == VarDecl) {
                let memory = self.declare(variable);
                self.escape(&memory);
            }
        }
        for part in parts {
            match part.get_kind() {
                DeclRefExpr | VariableRef => self.escape_named(part),
                LabelStmt | GotoStmt | IndirectGotoStmt | AsmStmt => self.escape_all(),
                ForRangeStmt if hidden::range_initialiser(part).is_some() => self.escape_all(),
                _ => {}
            }
        }
        self.unknown_code(what, entity);
    }

    /// It may leave by any jump.
    fn unknown_code(&mut self, what: &str, at: Entity) {
        self.tell(what, at);
        for target in [self.breaks.last(), self.continues.last()].map(|it| it.copied()).into_iter().flatten() {
            self.control(Action::Branch(target.label));
        }
        self.optionally(|this| this.control(Action::Return));
    }

    pub fn full_expression<T>(&mut self, expression: Entity, trace: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.temporaries);
        let result = trace(self);
        for action in std::mem::replace(&mut self.temporaries, outer) {
            self.add(action, expression);
        }
        result
    }

    fn definition(&mut self, variable: Entity<'tu>) {
        if cursor::is_static(variable) {
            let mut parts = cursor::descendants(variable).map(|part| part.get_kind());
            let runs_code = parts.any(|kind| matches!(kind, CallExpr | NewExpr | DeclRefExpr | MemberRefExpr));
            if runs_code && !types::is_compile_time(variable) {
                self.unfollowed("it may initialise a static variable", variable);
            }
            return;
        }
        let memory = self.declare(variable);
        if hidden::has_unknown_operand(variable) {
            return self.unfollowed(UNFOLLOWED, variable);
        }
        let is_reference = cursor::has_type(variable, types::is_reference);
        self.full_expression(variable, |this| {
            let mut parts = cursor::operands(variable);
            let value = parts.pop_if(|_| cursor::initialiser(variable).is_some());
            // Within a macro, the value cannot be told from the others.
            if is_reference {
                for &part in &parts {
                    this.optionally(|this| this.bind(part));
                }
            } else {
                this.bounds(&parts);
            }
            match value {
                Some(value) if is_reference => this.bind(value),
                Some(value) => this.give(value),
                None => {}
            }
            // A reference keeps its temporaries, and so does a list or an aggregate that has one.
            if cursor::has_type(variable, types::holds_pointers) {
                this.extend_temporaries();
            }
        });
        self.add(Action::Overwrite(memory), variable);
    }

    fn branch(&mut self, parts: &[Entity<'tu>]) {
        match *parts {
            [ref head @ .., then, otherwise]
                if self.spelling.between(then, otherwise).is_some_and(|text| text.ends_with("else")) =>
            {
                self.head(head);
                self.either([then, otherwise], Self::substatement);
            }
            [first, ref unclear @ .., last] => {
                self.head(&[first]);
                for &part in unclear {
                    self.optionally(|this| this.head(&[part]));
                }
                self.optionally(|this| this.substatement(last));
            }
            _ => self.head(parts),
        }
    }

    /// Traces a loop's body, and where `continue` goes.
    pub fn iteration(&mut self, end: Target, trace: impl FnOnce(&mut Self)) {
        let next = self.target();
        self.breaks.push(end);
        self.continues.push(next);
        trace(self);
        self.breaks.pop();
        self.continues.pop();
        self.control(Action::Label(next.label));
    }

    /// A loop whose `test` may declare a variable.
    fn repeat(&mut self, statement: Entity<'tu>, test: &[Entity<'tu>], body: Entity<'tu>, step: Option<Entity<'tu>>) {
        let start = self.label();
        let end = self.target();
        self.control(Action::Label(start));
        self.scoped(statement, |this| {
            this.head(test);
            if !matches!(test, &[only] if literal(only) == Some(true)) {
                this.optionally(|this| this.jump(Some(end), statement));
            }
            this.iteration(end, |this| this.substatement(body));
            this.sequence(step.as_slice());
        });
        self.control(Action::Jump(start));
        self.control(Action::Label(end.label));
    }

    fn repeat_until(&mut self, body: Entity<'tu>, test: Entity<'tu>) {
        let start = self.label();
        let end = self.target();
        self.control(Action::Label(start));
        self.iteration(end, |this| this.substatement(body));
        self.head(&[test]);
        if literal(test) != Some(false) {
            self.control(Action::Branch(start));
        }
        self.control(Action::Label(end.label));
    }

    fn for_loop(&mut self, statement: Entity<'tu>, head: &[Entity<'tu>], body: Entity<'tu>) {
        if let [start, test, step] = *head
            && start.get_kind() != VarDecl
            && test.is_expression()
        {
            self.statement(start);
            if !self.unroll_counted([start, test, step], body) {
                self.repeat(statement, &[test], body, Some(step));
            }
            return;
        }
        let declarations = head.iter().take_while(|part| part.get_kind() == DeclStmt).count();
        self.sequence(&head[..declarations]);
        let start = self.label();
        let end = self.target();
        self.control(Action::Label(start));
        for &part in &head[declarations..] {
            self.optionally(|this| {
                this.head(&[part]);
                this.control(Action::Jump(start));
            });
        }
        self.optionally(|this| this.jump(Some(end), statement));
        self.iteration(end, |this| this.substatement(body));
        self.control(Action::Jump(start));
        self.control(Action::Label(end.label));
    }

    fn range_loop(&mut self, statement: Entity<'tu>, item: Entity<'tu>, range: Entity<'tu>, body: Entity<'tu>) {
        let element = cursor::type_of(range).and_then(known::element_of);
        let is_copied = !cursor::has_type(item, types::is_reference);
        let is_simple = |ty| plain::is_plain(types::without_reference(ty));
        let Some(element) = element.filter(|&it| item.get_kind() == VarDecl && (!is_copied || is_simple(it))) else {
            return self.unfollowed("it loops over a range that cannot be followed", statement);
        };
        let declaration = cursor::type_of(item).map(types::without_reference);
        let is_converted = |ty| {
            (types::is_record(ty) || types::is_record(element)) && ty.get_declaration() != element.get_declaration()
        };
        if declaration.is_none_or(is_converted) {
            return self.unfollowed("it converts the items of a range", statement);
        }
        let whole = self.full_expression(range, |this| {
            let whole = this.evaluate(range);
            this.extend_temporaries();
            whole
        });
        let length = cursor::type_of(range).and_then(known::fixed_length);
        let memory = whole.filter(|_| length.is_some()).map_or_else(|| known::pointee(element), |whole| whole.memory);
        if !is_copied {
            self.escape(&memory);
        }
        let iteration = |this: &mut Self| {
            this.scoped(body, |this| {
                this.declare(item);
                if !types::is_pointer(element) && (is_copied || !types::is_record(element)) {
                    this.add(Action::Read(memory.clone()), item);
                }
                this.statement(body);
            });
        };
        if length.or(known::list_length(range)).is_some_and(|length| self.unroll(length, range, body, iteration)) {
            return;
        }
        let start = self.label();
        let end = self.target();
        self.control(Action::Label(start));
        self.control(Action::Branch(end.label));
        self.iteration(end, iteration);
        self.control(Action::Jump(start));
        self.control(Action::Label(end.label));
    }

    fn switch(&mut self, head: &[Entity<'tu>], body: Entity<'tu>) {
        self.head(head);
        let choice = self.label();
        let end = self.target();
        self.control(Action::Jump(choice));
        self.breaks.push(end);
        self.cases.push(Vec::new());
        self.substatement(body);
        self.breaks.pop();
        self.control(Action::Jump(end.label));
        self.control(Action::Label(choice));
        for case in self.cases.pop().unwrap_or_default() {
            self.control(Action::Branch(case));
        }
        self.control(Action::Label(end.label));
    }

    fn case(&mut self) {
        let label = self.label();
        self.control(Action::Label(label));
        if let Some(cases) = self.cases.last_mut() {
            cases.push(label);
        }
    }

    /// Only unknown code throws, or a loop that has run, so no path from there needs a step. One from the start of the
    /// `try` serves the variables that it does not use.
    fn attempt(&mut self, body: Entity<'tu>, handlers: &[Entity<'tu>]) {
        let end = self.label();
        self.tries += 1;
        for &handler in handlers {
            self.optionally(|this| {
                this.scoped(handler, |this| {
                    this.tell("it enters a `try`", handler);
                    this.sequence(
                        &handler.get_children().into_iter().filter(|it| !it.is_reference()).collect::<Vec<_>>(),
                    );
                });
                this.tell("it destroys an exception", handler);
                this.control(Action::Jump(end));
            });
        }
        self.statement(body);
        self.tries -= 1;
        self.control(Action::Label(end));
    }

    fn jump(&mut self, target: Option<Target>, statement: Entity<'tu>) {
        let Some(Target { label, depth }) = target else { return self.tell(UNFOLLOWED, statement) };
        self.leave(depth, cursor::location(statement).line);
        self.control(Action::Jump(label));
    }

    fn result(&mut self, statement: Entity<'tu>, value: Option<Entity<'tu>>) {
        if let Some(value) = value {
            let start = self.traced.steps.len();
            self.full_expression(value, |this| this.give(value));
            // Any computation could trap on a value that a loop has not set.
            if let [step] = &mut self.traced.steps[start..]
                && let Action::Read(memory @ Memory::Private(_)) = &step.action
                && is_copy_of_variable(value)
            {
                step.action = Action::ReadForResult(memory.clone());
            }
        }
        self.leave(0, cursor::location(statement).line);
        self.add(Action::Return, statement);
    }
}

fn is_copy_of_variable(expression: Entity) -> bool {
    let is_copy = || cursor::callee(expression).is_none_or(|callee| callee.get_kind() == Constructor);
    match (expression.get_kind(), &cursor::operands(expression)[..]) {
        (DeclRefExpr, _) => true,
        (UnexposedExpr | ParenExpr | MemberRefExpr, &[inner]) => is_copy_of_variable(inner),
        (CallExpr, &[inner]) => is_copy() && is_copy_of_variable(inner),
        _ => false,
    }
}

/// The value of a test such as `true` or `0`.
fn literal(test: Entity) -> Option<bool> {
    let written = cursor::uncast(test).filter(|it| matches!(it.get_kind(), IntegerLiteral | BoolLiteralExpr))?;
    cursor::integer_value(written).map(|value| value != 0)
}
