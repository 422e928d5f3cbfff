//! Expressions.

use clang::EntityKind::*;
use clang::{Entity, Type, TypeKind};

use super::{Approximator, pure, somewhere};
use crate::cpp::lower::Shape;
use crate::cpp::{cursor, types};
use crate::number::{Operator, Scalar};
use crate::tree::{Expr, Kind, Statement};

/// A larger array or struct is not taken apart.
pub const MAX_COPIED_BYTES: usize = 2048;

/// What an expression stands for. An array or a struct is always a place.
pub enum Meaning {
    Place(Expr),
    Value(Expr),
}

impl Meaning {
    fn into_value(self, expression: Entity) -> Expr {
        match self {
            Self::Place(address) if !is_aggregate(expression) => load(address, expression),
            Self::Place(it) | Self::Value(it) => it,
        }
    }
}

pub fn is_aggregate(expression: Entity) -> bool {
    matches!(Shape::of(expression), Ok(Shape::Aggregate(_)))
}

/// What an expression points to, if it is a pointer.
pub fn pointee<'tu>(expression: Entity<'tu>) -> Option<Type<'tu>> {
    if let Ok(Shape::Pointer(target)) = Shape::of(expression) { target } else { None }
}

fn scalar(expression: Entity) -> Option<Scalar> {
    let ty = cursor::type_of(expression)?;
    types::scalar(ty).or((ty.get_kind() == TypeKind::LongDouble).then_some(Scalar::Double))
}

pub fn bytes(ty: Option<Type>) -> usize {
    ty.and_then(|ty| ty.get_sizeof().ok()).unwrap_or(1)
}

fn load(address: Expr, expression: Entity) -> Expr {
    address.load(scalar(expression).map_or(Kind::Pointer, Kind::Number))
}

impl<'tu> Approximator<'tu> {
    /// A number or a pointer; or the address of an array or a struct.
    pub(super) fn value(&mut self, expression: Entity<'tu>) -> Expr {
        self.meaning(expression).into_value(expression)
    }

    /// An address. A value is first stored in a temporary.
    pub(super) fn place(&mut self, expression: Entity<'tu>) -> Expr {
        match self.meaning(expression) {
            Meaning::Place(address) => address,
            Meaning::Value(value) if is_aggregate(expression) => value,
            Meaning::Value(value) => self.temporary().store(value),
        }
    }

    /// Evaluates an expression for its side effects.
    pub(super) fn effect(&mut self, expression: Entity<'tu>) -> Expr {
        let (Meaning::Place(it) | Meaning::Value(it)) = self.meaning(expression);
        it
    }

    fn meaning(&mut self, expression: Entity<'tu>) -> Meaning {
        let kind = expression.get_kind();
        let operands = cursor::operands(expression);
        let is_leaf = operands.is_empty() && kind != CallExpr || matches!(kind, UnaryExpr | DeclRefExpr);
        if let Some(number) = is_leaf.then(|| types::constant_value(expression)).flatten() {
            return Meaning::Value(Expr::Number(number));
        }
        match (kind, operands.as_slice()) {
            (ParenExpr, &[operand]) => {
                let outer = self.spelling.parentheses.replace(expression);
                let meaning = self.meaning(operand);
                self.spelling.parentheses = outer;
                meaning
            }
            (UnexposedExpr | CompoundLiteralExpr, &[operand]) => self.cast(expression, operand),
            (_, &[.., operand]) if cursor::is_cast(kind) => self.cast(expression, operand),
            (DeclRefExpr | MemberRefExpr, _) => self.named(expression, operands.first().copied()),
            (ThisExpr, _) => Meaning::Value(self.this()),
            (NullPtrLiteralExpr | GNUNullExpr, _) => Meaning::Value(Expr::Null),
            (StringLiteral | UnaryExpr, _) => Meaning::Value(pure("", Vec::new())),
            (ArraySubscriptExpr, &[a, b]) => {
                let [base, index] = if scalar(a).is_some() { [b, a] } else { [a, b] }.map(|it| self.value(it));
                Meaning::Place(base.offset(index, bytes(cursor::type_of(expression)) as i64))
            }
            (UnaryOperator, &[operand]) => self.unary(expression, operand),
            (BinaryOperator | CompoundAssignOperator, &[left, right]) => self.binary(expression, left, right),
            (ConditionalOperator, &[test, then, otherwise]) => {
                let test = self.value(test);
                match [then, otherwise].map(|side| (self.meaning(side), side)) {
                    [(Meaning::Place(a), _), (Meaning::Place(b), _)] => Meaning::Place(test.choose(a, b)),
                    sides => {
                        let [a, b] = sides.map(|(meaning, side)| meaning.into_value(side));
                        Meaning::Value(test.choose(a, b))
                    }
                }
            }
            (CallExpr, _) => self.call(expression),
            (LambdaExpr, _) => Meaning::Place(self.lambda(expression)),
            (InitListExpr, _) => {
                let address = self.temporary();
                Meaning::Place(Expr::Sequence(vec![self.initialise(address.clone(), expression), address]))
            }
            (StmtExpr, _) => {
                let statements = expression.get_children().into_iter().flat_map(|it| self.statement(it)).collect();
                Meaning::Value(as_expression(statements))
            }
            // The loop ends there, so what it throws changes no result.
            (ThrowExpr, _) => Meaning::Value(Expr::Sequence(operands.iter().map(|it| self.effect(*it)).collect())),
            _ => self.foreign(expression, "", operands.into_iter().map(|it| (it, None)), Vec::new()),
        }
    }

    fn cast(&mut self, expression: Entity<'tu>, operand: Entity<'tu>) -> Meaning {
        match (scalar(operand), scalar(expression)) {
            // A pointer that becomes an integer can no longer be followed.
            (None, Some(to)) if to != Scalar::Bool => self.foreign(expression, "", [(operand, None)], Vec::new()),
            (from, Some(to)) if from != Some(to) => Meaning::Value(self.value(operand).convert(to)),
            _ if is_aggregate(operand) && !is_aggregate(expression) => Meaning::Value(self.place(operand)),
            _ => self.meaning(operand),
        }
    }

    /// A variable, or a field of `object` or of `this`.
    fn named(&mut self, expression: Entity<'tu>, object: Option<Entity<'tu>>) -> Meaning {
        match expression.get_reference().map(|it| (it, it.get_kind())) {
            Some((variable, VarDecl | ParmDecl | UnexposedDecl)) => Meaning::Place(self.address_of(variable)),
            Some((field, FieldDecl)) => {
                let address = self.object(object).field(field.get_offset_of_field().unwrap_or(0) / 8);
                let is_reference = cursor::has_type(field, types::is_reference);
                Meaning::Place(if is_reference { address.load(Kind::Pointer) } else { address })
            }
            _ => Meaning::Value(pure("", Vec::new())),
        }
    }

    /// The address of what stands before a `.` or a `->`.
    pub(super) fn object(&mut self, object: Option<Entity<'tu>>) -> Expr {
        match object {
            Some(object) => self.value(object),
            None => self.this(),
        }
    }

    /// A lambda's object leads to all that it captures, in case it is called where that cannot be seen.
    fn lambda(&mut self, lambda: Entity<'tu>) -> Expr {
        let mut used = Vec::new();
        for part in cursor::descendants(lambda) {
            used.extend(part.get_reference().filter(|it| self.variables.contains_key(it) && !used.contains(it)));
        }
        let object = self.temporary();
        let keep = |(position, variable)| object.clone().field(position * 8).store(self.address_of(variable));
        let stores: Vec<Expr> = used.into_iter().enumerate().map(keep).collect();
        Expr::Sequence([stores, vec![object]].concat())
    }

    fn unary(&mut self, expression: Entity<'tu>, operand: Entity<'tu>) -> Meaning {
        let (symbol, is_postfix) = self.spelling.unary(expression, operand);
        if is_postfix || matches!(symbol, Some("++" | "--")) {
            let step = match symbol {
                Some(symbol) => Expr::integer(if symbol == "++" { 1 } else { -1 }),
                None => pure("", Vec::new()),
            };
            let (updated, old) = self.update(operand, Some(Operator::Add), step, scalar(operand));
            return if is_postfix {
                Meaning::Value(Expr::Sequence(vec![updated, old]))
            } else {
                Meaning::Place(updated)
            };
        }
        match symbol {
            Some("*") => Meaning::Place(self.value(operand)),
            Some("&") => Meaning::Value(self.place(operand)),
            Some("-") => Meaning::Value(Expr::Negate(self.value(operand).into())),
            Some("!") => Meaning::Value(self.value(operand).binary(Operator::Xor, Expr::truth(true))),
            Some("~") => Meaning::Value(pure("~", vec![self.value(operand)])),
            // `+`, `__extension__`, `__real__`.
            _ => self.meaning(operand),
        }
    }

    fn binary(&mut self, expression: Entity<'tu>, left: Entity<'tu>, right: Entity<'tu>) -> Meaning {
        let symbol = self.spelling.binary(left, right);
        if expression.get_kind() == CompoundAssignOperator {
            let operator = symbol.and_then(|symbol| Operator::from_symbol(symbol.strip_suffix('=')?));
            let operand = self.value(right);
            return Meaning::Place(self.update(left, operator, operand, scalar(right)).0);
        }
        let is_truth = scalar(expression) == Some(Scalar::Bool);

        Meaning::Value(match symbol.or_else(|| self.guess_operator(left, is_truth)) {
            Some("=") => return Meaning::Place(self.place(left).store(self.value(right))),
            Some(",") => {
                let first = self.effect(left);
                return match self.meaning(right) {
                    Meaning::Place(address) => Meaning::Place(Expr::Sequence(vec![first, address])),
                    Meaning::Value(value) => Meaning::Value(Expr::Sequence(vec![first, value])),
                };
            }
            Some("&&") => self.value(left).choose(self.value(right), Expr::truth(false)),
            Some("||") => self.value(left).choose(Expr::truth(true), self.value(right)),
            symbol => {
                let operands = [left, right].map(|it| (self.value(it), pointee(it)));
                arithmetic(symbol.and_then(Operator::from_symbol), operands, is_truth)
            }
        })
    }

    /// For an operator whose right operand is a macro's bare parameter. Only `=` takes a variable as it is.
    fn guess_operator(&mut self, left: Entity<'tu>, is_truth: bool) -> Option<&'static str> {
        let bare =
            std::iter::successors(Some(left), |it| it.get_child(0).filter(|_| it.get_kind() == ParenExpr)).last()?;
        let is_variable = match (bare.get_kind(), bare.get_child(0)) {
            (DeclRefExpr | MemberRefExpr | ArraySubscriptExpr, _) => types::constant_value(bare).is_none(),
            (UnaryOperator, Some(operand)) => self.spelling.unary(bare, operand).0 == Some("*"),
            (CallExpr, _) => bare.get_reference().and_then(cursor::result_type).is_some_and(types::is_reference),
            _ => false,
        };
        if is_variable { Some("=") } else { self.spelling.comparison_of_parameters().filter(|_| is_truth) }
    }

    /// `target operator= operand`, which yields the address; and what yields the old value afterwards.
    fn update(
        &mut self,
        target: Entity<'tu>,
        operator: Option<Operator>,
        operand: Expr,
        operand_scalar: Option<Scalar>,
    ) -> (Expr, Expr) {
        let [saved_operand, saved_address, saved_old] = [(); 3].map(|()| self.temporary());
        let saves = vec![saved_operand.clone().store(operand), saved_address.clone().store(self.place(target))];
        let address = saved_address.load(Kind::Pointer);
        let old = load(saved_old.clone(), target);
        let common = scalar(target).zip(operand_scalar).map(|(a, b)| a.common(b));
        let to = |value: Expr, scalar: Option<Scalar>| scalar.into_iter().fold(value, Expr::convert);
        let operands = [(old.clone(), pointee(target)), (load(saved_operand, target), None)];
        let new = to(arithmetic(operator, operands.map(|(it, ty)| (to(it, common), ty)), false), scalar(target));
        let steps = vec![Expr::Unsequenced(saves), saved_old.store(load(address.clone(), target)), address.store(new)];
        (Expr::Sequence(steps), old)
    }

    /// Gives the object at `address`, which may be evaluated many times, the value of an expression.
    pub(super) fn initialise(&mut self, address: Expr, value: Entity<'tu>) -> Expr {
        let ty = cursor::type_of(value);
        if value.get_kind() != InitListExpr {
            let source = self.value(value);
            return if is_aggregate(value) { self.copy(address, source, ty) } else { address.store(source) };
        }
        let items = cursor::operands(value);
        let parts = ty.filter(|_| bytes(ty) <= MAX_COPIED_BYTES).and_then(types::parts).unwrap_or_default();
        // Without inner braces, or with designators, the items are not one for each part.
        let fits = |(item, (_, part)): (&Entity, &(usize, Type))| {
            is_aggregate(*item) == types::kind(*part).is_none()
                && item.get_child(0).is_none_or(|first| first.get_kind() != MemberRef)
        };
        let is_regular = items.len() <= parts.len() && std::iter::zip(&items, &parts).all(fits);
        let store = |(position, item): (usize, Entity<'tu>)| match parts.get(position).filter(|_| is_regular) {
            Some(&(offset, part)) if types::is_reference(part) => address.clone().field(offset).store(self.place(item)),
            Some(&(offset, _)) => self.initialise(address.clone().field(offset), item),
            None if !is_aggregate(value) => self.initialise(address.clone(), item),
            None => self.initialise(somewhere(address.clone()), item),
        };
        Expr::Sequence(items.into_iter().enumerate().map(store).collect())
    }
}

/// Each operand comes with what it points to, if it is a pointer.
fn arithmetic(
    operator: Option<Operator>,
    [(a, a_target), (b, b_target)]: [(Expr, Option<Type>); 2],
    is_truth: bool,
) -> Expr {
    match (operator, a_target, b_target) {
        (Some(Operator::Add), Some(_), None) => a.offset(b, bytes(a_target) as i64),
        (Some(Operator::Subtract), Some(_), None) => a.offset(b, -(bytes(a_target) as i64)),
        (Some(Operator::Add), None, Some(_)) => b.offset(a, bytes(b_target) as i64),
        (Some(Operator::Subtract), Some(_), Some(_)) => {
            a.binary(Operator::Subtract, b).binary(Operator::Divide, Expr::integer(bytes(a_target) as i128))
        }
        (Some(operator), ..) => a.binary(operator, b),
        (None, Some(_), None) if !is_truth => a.offset(pure("", vec![b]), 1),
        (None, None, Some(_)) if !is_truth => b.offset(pure("", vec![a]), 1),
        (None, ..) => pure("", vec![a, b]),
    }
}

/// GCC's `({ ... })`, which `assert` may be.
fn as_expression(statements: Vec<Statement>) -> Expr {
    let convert = |statement| match statement {
        Statement::Evaluate(expression) => expression,
        Statement::If(test, then, otherwise) => test.choose(as_expression(then), as_expression(otherwise)),
        _ => Expr::Unsupported("it jumps within an expression".into()),
    };
    Expr::Sequence(statements.into_iter().map(convert).collect())
}
