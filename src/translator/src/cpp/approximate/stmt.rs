//! Statements.

use clang::EntityKind::*;
use clang::{Entity, TypeKind};

use super::expr::bytes;
use super::{Approximator, pure, somewhere};
use crate::cpp::{cursor, types};
use crate::number::{Operator, Scalar};
use crate::tree::{Case, Expr, Kind, Loop, Statement};

fn unsupported(reason: &str) -> Statement {
    Statement::Evaluate(Expr::Unsupported(reason.into()))
}

impl<'tu> Approximator<'tu> {
    pub(super) fn statement(&mut self, statement: Entity<'tu>) -> Vec<Statement> {
        let children = statement.get_children();
        let single = match (statement.get_kind(), children.as_slice()) {
            _ if statement.is_expression() => Statement::Evaluate(self.effect(statement)),
            (VarDecl, _) if !cursor::is_static(statement) => Statement::Evaluate(self.variable(statement)),
            (UnexposedDecl, _) if cursor::name(statement).starts_with('[') => {
                self.bindings.push(statement);
                Statement::Evaluate(self.variable(statement))
            }
            _ if statement.is_declaration() || statement.is_attribute() => return Vec::new(),
            (CompoundStmt | DeclStmt | NullStmt | UnexposedStmt | LabelStmt | TryStmt, _) => {
                return self.block(&children);
            }
            (CatchStmt, _) => Statement::If(pure("", Vec::new()), self.block(&children), Vec::new()),
            (IfStmt, _) => return self.branch(&children),
            (WhileStmt, &[ref setup @ .., test, body]) => {
                let body =
                    [self.block(setup), vec![Statement::break_unless(self.value(test))], self.statement(body)].concat();
                Statement::Loop(Loop { body, step: Vec::new() })
            }
            (DoStmt, &[body, test]) => Statement::Loop(Loop {
                body: self.statement(body),
                step: vec![Statement::break_unless(self.value(test))],
            }),
            (ForStmt, &[ref head @ .., body]) => return self.for_loop(head, body),
            (ForRangeStmt, &[variable, range, body]) => return self.range_loop(variable, range, body),
            (SwitchStmt, &[ref setup @ .., test, body]) => {
                return [self.block(setup), self.switch(test, body)].concat();
            }
            (BreakStmt, _) => Statement::Break,
            (ContinueStmt, _) => Statement::Continue,
            (ReturnStmt, _) => Statement::Return(children.first().map(|value| self.result(*value))),
            _ => return [vec![unsupported("it has a `goto` or the like")], self.block(&children)].concat(),
        };
        vec![single]
    }

    fn block(&mut self, statements: &[Entity<'tu>]) -> Vec<Statement> {
        statements.iter().filter(|it| !it.is_reference()).flat_map(|it| self.statement(*it)).collect()
    }

    fn variable(&mut self, variable: Entity<'tu>) -> Expr {
        let ty = cursor::type_of(variable);
        let address = self.declare(variable, ty.is_some_and(types::is_reference));
        let is_binding = variable.get_kind() == UnexposedDecl;
        // `cursor::initialiser` goes by places in the file, which say little within a macro.
        let is_value = |it: &Entity| {
            is_binding || !ty.is_some_and(types::is_array) || cursor::has_type(*it, |ty| types::scalar(ty).is_none())
        };
        let Some(value) = cursor::operands(variable).pop().filter(is_value) else { return Expr::Null };
        Expr::Sequence(vec![self.bind(address.clone(), ty, value), Self::destruction(&address, ty)])
    }

    fn result(&mut self, value: Entity<'tu>) -> Expr {
        match self.frame.result_address.clone() {
            Some(address) => self.initialise(address, value),
            None if self.frame.result_type.is_some_and(types::is_reference) => self.place(value),
            None => self.value(value),
        }
    }

    /// An `if`, whose test may follow a declaration or another statement.
    fn branch(&mut self, parts: &[Entity<'tu>]) -> Vec<Statement> {
        match *parts {
            [first, second, _, ..]
                if !first.is_expression() || self.spelling.between(first, second).as_deref() == Some(";") =>
            {
                [self.statement(first), self.branch(&parts[1..])].concat()
            }
            [test, then, ref otherwise @ ..] if test.is_expression() => {
                vec![Statement::If(self.value(test), self.statement(then), self.block(otherwise))]
            }
            _ => [vec![unsupported("it has an unusual `if`")], self.block(parts)].concat(),
        }
    }

    /// libclang leaves out the parts that are missing, so the others are told by their types and their text.
    fn for_loop(&mut self, head: &[Entity<'tu>], body: Entity<'tu>) -> Vec<Statement> {
        let is_truth = |it: &Entity| cursor::has_type(*it, |ty| ty.get_kind() == TypeKind::Bool);
        let test = match head {
            [_, _, _] => Some(1),
            _ => head.iter().position(|it| it.is_expression() && is_truth(it)),
        };
        let has_setup = head.first().is_some_and(|it| !it.is_expression() || self.spelling.follows(*it, b'('));
        let (setup, rest) = head.split_at(test.unwrap_or(has_setup.into()));
        let (test, step) = rest.split_at(test.is_some().into());
        let mut statements = self.block(setup);
        let mut iteration: Vec<Statement> =
            test.iter().map(|test| Statement::break_unless(self.value(*test))).collect();
        iteration.extend(self.statement(body));
        statements.push(Statement::Loop(Loop { body: iteration, step: self.block(step) }));
        statements
    }

    fn range_loop(&mut self, variable: Entity<'tu>, range: Entity<'tu>, body: Entity<'tu>) -> Vec<Statement> {
        let [saved, counter] = [(); 2].map(|()| self.temporary());
        let setup =
            Expr::Sequence(vec![saved.clone().store(self.place(range)), counter.clone().store(Expr::integer(0))]);
        let start = saved.load(Kind::Pointer);
        let index = counter.clone().load(Kind::Number(Scalar::INT));
        let ty = cursor::type_of(variable);
        let is_reference = ty.is_some_and(types::is_reference);
        let array = cursor::type_of(range).and_then(|ty| Some((ty.get_element_type()?, ty.get_size()?)));
        let (goes_on, item) = match array {
            Some((element, length)) => (
                index.clone().binary(Operator::Less, Expr::integer(length as i128)),
                start.offset(index.clone(), bytes(Some(element)) as i64),
            ),
            // Any other range is searched by code that is not followed.
            None if is_reference && !ty.and_then(|ty| ty.get_pointee_type()).is_some_and(types::is_const) => {
                (pure("", Vec::new()), Expr::Foreign(String::new(), vec![(start, true)]))
            }
            None => (pure("", Vec::new()), somewhere(self.temporary()).store(pure("", vec![start]))),
        };
        self.bindings.extend((variable.get_kind() == UnexposedDecl).then_some(variable));
        let address = self.declare(variable, is_reference);
        let binding = match ty.filter(|ty| types::is_record(*ty)) {
            Some(_) => self.copy(address, item, ty),
            None => address.store(if is_reference { item } else { item.load(Kind::Pointer) }),
        };
        let body =
            [vec![Statement::break_unless(goes_on), Statement::Evaluate(binding)], self.statement(body)].concat();
        let step = vec![Statement::Evaluate(counter.store(index.binary(Operator::Add, Expr::integer(1))))];
        vec![Statement::Evaluate(setup), Statement::Loop(Loop { body, step })]
    }

    fn switch(&mut self, test: Entity<'tu>, body: Entity<'tu>) -> Vec<Statement> {
        let parts = if body.get_kind() == CompoundStmt { body.get_children() } else { vec![body] };
        let mut before = Vec::new();
        let mut cases: Vec<Case> = Vec::new();
        for mut statement in parts {
            while let (true, &[ref label @ .., inner]) = (cursor::is_label(statement), &statement.get_children()[..]) {
                // A range of labels is as good as a default.
                let label = label.first().filter(|_| label.len() == 1).and_then(|it| types::constant_value(*it));
                cases.push(Case { label, body: Vec::new() });
                statement = inner;
            }
            let lowered = self.statement(statement);
            cases.last_mut().map_or(&mut before, |case| &mut case.body).extend(lowered);
        }
        before.push(Statement::Switch(self.value(test), cases));
        before
    }
}
