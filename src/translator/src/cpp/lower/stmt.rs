//! Statements.

use clang::EntityKind::*;
use clang::{Entity, StorageClass, Type, TypeKind};

use super::function::unsupported;
use super::shape::Lowered;
use super::{Lowering, Shape, init, shape};
use crate::cpp::{cursor, types};
use crate::number::{Number, Operator, Scalar};
use crate::tree::{Case, Expr, Kind, Loop, Statement};

/// The capacity of a variable-length array. With a power of two, all would meet in the same sets of a cache.
pub const VARIABLE_CAPACITY: usize = 1032;

impl<'tu> Lowering<'_, 'tu> {
    pub(super) fn statement(&mut self, statement: Entity<'tu>) -> Vec<Statement> {
        self.try_statement(statement).unwrap_or_else(unsupported)
    }

    fn try_statement(&mut self, statement: Entity<'tu>) -> Lowered<Vec<Statement>> {
        let children = statement.get_children();
        let single = match (statement.get_kind(), children.as_slice()) {
            _ if statement.is_expression() => Statement::Evaluate(self.effect(statement)),
            (CompoundStmt | DeclStmt | NullStmt, _) => {
                return Ok(children.into_iter().flat_map(|child| self.statement(child)).collect());
            }
            // A statement with an attribute.
            (UnexposedStmt, &[inner]) => return Ok(self.statement(inner)),
            (VarDecl, _) if statement.get_storage_class() == Some(StorageClass::Extern) => return Ok(Vec::new()),
            (VarDecl, _) => Statement::Evaluate(self.variable(statement)?),
            (UnexposedDecl, _) if cursor::name(statement).starts_with('[') => {
                Statement::Evaluate(self.binding(statement)?)
            }
            (TypedefDecl | TypeAliasDecl | StructDecl | ClassDecl | EnumDecl | StaticAssert, _)
            | (UsingDeclaration | UsingDirective | NamespaceAlias, _) => return Ok(Vec::new()),
            (IfStmt, &[test, _, ..]) if self.is_whole_head(statement, test) => self.branch(&children)?,
            (IfStmt, &[setup, test, _, ..]) if self.is_setup(statement, setup, test) => {
                return Ok([self.statement(setup), vec![self.branch(&children[1..])?]].concat());
            }
            (WhileStmt, &[test, body]) => {
                let body = [vec![self.break_unless(test)?], self.statement(body)].concat();
                Statement::Loop(Loop { body, step: Vec::new() })
            }
            (DoStmt, &[body, test]) => {
                Statement::Loop(Loop { body: self.statement(body), step: vec![self.break_unless(test)?] })
            }
            (ForStmt, &[ref head @ .., body]) => return self.for_loop(statement, head, body),
            (ForRangeStmt, &[variable, range, body]) => return self.range_loop(variable, range, body),
            (SwitchStmt, &[test, body]) if self.is_whole_head(statement, test) => self.switch(test, body)?,
            (BreakStmt, _) => Statement::Break,
            (ContinueStmt, _) => Statement::Continue,
            (ReturnStmt, &[]) => Statement::Return(None),
            (ReturnStmt, &[value]) => Statement::Return(Some(self.result(value)?)),
            _ => return self.cannot(statement),
        };
        Ok(vec![single])
    }

    /// From a test, what follows it, and any `else`.
    fn branch(&mut self, parts: &[Entity<'tu>]) -> Lowered<Statement> {
        let otherwise = parts[2..].iter().flat_map(|it| self.statement(*it)).collect();
        Ok(Statement::If(self.condition(parts[0])?, self.statement(parts[1]), otherwise))
    }

    /// Whether `test` is all that stands in the statement's parentheses.
    fn is_whole_head(&self, statement: Entity, test: Entity) -> bool {
        let start = cursor::span(statement).start;
        let span = cursor::span(test);
        test.is_expression()
            && matches!(self.source(start..span.start), "if (" | "if constexpr (" | "switch (")
            && self.source(span.end..span.end + 1) == ")"
    }

    /// Whether an `if` has the form `if (declaration; test)`.
    fn is_setup(&self, statement: Entity, setup: Entity, test: Entity) -> bool {
        let start = cursor::span(statement).start;
        let end = cursor::span(test).end;
        setup.get_kind() == DeclStmt
            && test.is_expression()
            && self.source(start..cursor::span(setup).start) == "if ("
            && self.source(end..end + 1) == ")"
    }

    /// It has a fixed capacity, and an element that needs more leaves the tree.
    fn variable_length_array(&mut self, variable: Entity<'tu>, element: Type<'tu>) -> Lowered {
        let Some(&bound) = cursor::operands(variable).first() else { return self.cannot(variable) };
        if types::is_record(types::innermost(element)) {
            return Err(shape::unsupported_type(element));
        }
        let name = cursor::name(variable);
        let length = self.value_as(bound, Shape::Number(Scalar::Signed(8)))?;
        let capacity = Expr::Number(Number::integer(Scalar::Signed(8), VARIABLE_CAPACITY as i128));
        let too_long = Expr::Unsupported(format!("`{name}` has over {VARIABLE_CAPACITY} values"));
        let address = self.local(name, VARIABLE_CAPACITY * shape::bytes(element)?);
        self.frame.addresses.insert(variable, address);
        if let Some(bounds) = &mut self.bounds {
            // The instances of a template share their text.
            let span = cursor::span(bound);
            let number = bounds.iter().position(|(known, _)| *known == span).unwrap_or(bounds.len());
            bounds.resize(bounds.len().max(number + 1), (span, 0));
            bounds[number].1 += shape::bytes(element)?;
            return Ok(Expr::Null.field(number).store(length));
        }
        Ok(length.binary(Operator::Greater, capacity).choose(too_long, Expr::Null))
    }

    fn variable(&mut self, variable: Entity<'tu>) -> Lowered {
        let declared = shape::type_of(variable)?;
        if let Some(element) = declared.get_element_type().filter(|_| declared.get_kind() == TypeKind::VariableArray) {
            return self.variable_length_array(variable, element);
        }
        let (address, ty) = self.declare(variable)?;
        if types::is_record(ty) && types::leaves(ty).is_none() {
            return Err(shape::unsupported_type(ty));
        }
        cursor::initialiser(variable).map_or(Ok(Expr::Null), |value| self.initialise(address, ty, value))
    }

    /// `auto [a, b] = value`: a variable without a name, and names for its parts.
    fn binding(&mut self, whole: Entity<'tu>) -> Lowered {
        let (address, ty) = self.declare(whole)?;
        let object = self.address_of_variable(whole)?;
        let Some(value) = cursor::operands(whole).pop() else { return self.cannot(whole) };
        let parts = types::parts(types::referent(ty)).ok_or_else(|| shape::unsupported_type(ty))?;
        for (name, (offset, part)) in cursor::name(whole).trim_matches(['[', ']']).split(", ").zip(parts) {
            let field = object.clone().field(offset);
            let place = if types::is_reference(part) { field.load(Kind::Pointer) } else { field };
            self.frame.bindings.push((name.into(), cursor::span(whole), place));
        }
        self.initialise(address, ty, value)
    }

    fn result(&mut self, value: Entity<'tu>) -> Lowered {
        let ty = self.frame.result_type.ok_or("it returns from a function without a type")?;
        match self.frame.result_address.clone() {
            Some(address) => Ok(Expr::Sequence(vec![self.initialise(address, ty, value)?, Expr::Null])),
            None if types::is_reference(ty) => self.place(value),
            None => self.value_as(value, Shape::of_type(ty)?),
        }
    }

    fn break_unless(&mut self, test: Entity<'tu>) -> Lowered<Statement> {
        self.condition(test).map(Statement::break_unless)
    }

    /// libclang leaves out the parts that are missing, so the text around each tells which it is.
    fn for_loop(&mut self, whole: Entity<'tu>, head: &[Entity<'tu>], body: Entity<'tu>) -> Lowered<Vec<Statement>> {
        let mut setup = Vec::new();
        let mut test = Vec::new();
        let mut step = Vec::new();
        for &part in head {
            let span = cursor::span(part);
            if self.source(cursor::span(whole).start..span.start) == "for (" {
                setup = self.statement(part);
            } else if !part.is_expression() {
                return self.cannot(whole);
            } else if self.source(span.end..span.end + 1) == ";" {
                test.push(self.break_unless(part)?);
            } else {
                step = self.statement(part);
            }
        }
        setup.push(Statement::Loop(Loop { body: [test, self.statement(body)].concat(), step }));
        Ok(setup)
    }

    /// Over an array, or a container of the standard library's.
    fn range_loop(&mut self, variable: Entity<'tu>, range: Entity<'tu>, body: Entity<'tu>) -> Lowered<Vec<Statement>> {
        let container = self.hidden_local();
        let counter = self.hidden_local();
        let (element, first, length) = values_of(container.clone().load(Kind::Pointer), shape::type_of(range)?)?;
        let index = counter.clone().load(Kind::Number(Scalar::INT));
        let current = first.offset(index.clone(), shape::bytes(element)? as i64);
        let (address, ty) = self.declare(variable)?;
        let binding = match (Shape::of_type(types::referent(ty))?, Shape::of_type(element)?) {
            (wanted, given) if wanted.matches(given) && types::is_reference(ty) => address.store(current),
            (wanted, given) if wanted.matches(given) => init::copy(&address, &current, element)?,
            _ => return self.cannot(variable),
        };
        let is_done = index.clone().binary(Operator::GreaterEqual, length);
        let head = vec![Statement::If(is_done, vec![Statement::Break], Vec::new()), Statement::Evaluate(binding)];
        let step = vec![Statement::Evaluate(counter.clone().store(index.binary(Operator::Add, Expr::integer(1))))];
        let setup = Expr::Sequence(vec![container.store(self.place(range)?), counter.store(Expr::integer(0))]);
        Ok(vec![
            Statement::Evaluate(setup),
            Statement::Loop(Loop { body: [head, self.statement(body)].concat(), step }),
        ])
    }

    fn switch(&mut self, test: Entity<'tu>, body: Entity<'tu>) -> Lowered<Statement> {
        let mut cases: Vec<Case> = Vec::new();
        for mut statement in body.get_children() {
            while cursor::is_label(statement) {
                let label = match statement.get_children()[..] {
                    [inner] => (None, inner),
                    [label, inner] => (Some(types::constant_value(label).ok_or("it has an unusual `case`")?), inner),
                    _ => return self.cannot(statement),
                };
                cases.push(Case { label: label.0, body: Vec::new() });
                statement = label.1;
            }
            let lowered = self.statement(statement);
            cases.last_mut().ok_or("it has a statement before the first `case`")?.body.extend(lowered);
        }
        if cases.len() != labels_within(body) {
            return Err("it has a `case` inside another statement".into());
        }
        Ok(Statement::Switch(self.value(test)?, cases))
    }
}

/// The type of the values in the container at `address`, where they start, and how many they are.
fn values_of(address: Expr, container: Type) -> Lowered<(Type, Expr, Expr)> {
    if let (Some(element), Some(length)) = (container.get_element_type(), container.get_size()) {
        return Ok((element, address, Expr::integer(length as i128)));
    }
    let unsupported = || shape::unsupported_type(container);
    let (_, first_part) = types::parts(container).and_then(|parts| parts.first().copied()).ok_or_else(unsupported)?;
    let name = container.get_display_name();
    let shim = name.trim_start_matches("const ").strip_prefix("lop2_device::std::").and_then(|it| it.split('<').next());
    let first = address.clone().load(Kind::Pointer);
    let second = address.clone().field(size_of::<usize>());
    match (shim, first_part.get_pointee_type()) {
        (Some("array"), _) => values_of(address, first_part),
        (Some("span"), Some(element)) => {
            Ok((element, first, second.load(Kind::Number(Scalar::Unsigned(8))).convert(Scalar::INT)))
        }
        (Some("vector"), Some(element)) => {
            let length = super::expr::distance(first.clone(), second.load(Kind::Pointer), element)?;
            Ok((element, first, length.convert(Scalar::INT)))
        }
        _ => Err(unsupported()),
    }
}

fn labels_within(statement: Entity) -> usize {
    let own = usize::from(cursor::is_label(statement));
    let children = statement.get_children().into_iter().filter(|child| child.get_kind() != SwitchStmt);
    own + children.map(labels_within).sum::<usize>()
}
