//! Expressions. libclang does not tell lvalues from values, so callers ask for a `value` or for a `place`.

use clang::EntityKind::*;
use clang::{Entity, Type};

use super::function::captures;
use super::shape::Lowered;
use super::{FAILED_ASSERTION, Lowering, Shape, shape};
use crate::cpp::{cursor, library, types};
use crate::number::{Number, Operator, Scalar};
use crate::tree::{Expr, Kind};

/// An expression, and what it yields.
type Typed<'tu> = (Expr, Shape<'tu>);

impl<'a, 'tu> Lowering<'a, 'tu> {
    /// Evaluates an expression for its side effects.
    pub(super) fn effect(&mut self, expression: Entity<'tu>) -> Expr {
        let has_place = self.is_lvalue(expression) || matches!(Shape::of(expression), Ok(Shape::Aggregate(_)));
        let lowered = if has_place { self.place(expression) } else { self.value(expression) };
        Expr::Sequence(vec![lowered.unwrap_or_else(Expr::Unsupported), Expr::Null])
    }

    pub(super) fn condition(&mut self, expression: Entity<'tu>) -> Lowered {
        self.value_as(expression, Shape::Number(Scalar::Bool))
    }

    pub(super) fn value_as(&mut self, expression: Entity<'tu>, target: Shape<'tu>) -> Lowered {
        let source = Shape::of(expression)?;
        match (source, target) {
            (_, Shape::Void) => Ok(self.effect(expression)),
            (Shape::Number(from), Shape::Number(to)) if from == to => self.value(expression),
            (Shape::Number(_), Shape::Number(to)) | (Shape::Pointer(_), Shape::Number(to @ Scalar::Bool)) => {
                Ok(self.value(expression)?.convert(to))
            }
            (Shape::Pointer(None), Shape::Pointer(_)) => Ok(Expr::Null),
            (Shape::Number(_), Shape::Pointer(_)) if cursor::integer_value(expression) == Some(0) => Ok(Expr::Null),
            (Shape::Pointer(_), Shape::Pointer(_)) if source.matches(target) => self.value(expression),
            (Shape::Aggregate(array), Shape::Pointer(_)) if types::is_array(array) => self.place(expression),
            // The text of these is the translator's own, which would mean nothing to a user.
            _ if matches!(self.frame.name.as_str(), "memcpy" | "memset") => {
                Err(format!("its `{}` works on bytes instead of whole values", self.frame.name))
            }
            _ => Err(format!("it reinterprets `{}`", self.source(cursor::span(expression)))),
        }
    }

    /// A number or a pointer.
    pub(super) fn value(&mut self, expression: Entity<'tu>) -> Lowered {
        let kind = expression.get_kind();
        let operands = cursor::operands(expression);
        let is_leaf = operands.is_empty() || matches!(kind, UnaryExpr | DeclRefExpr);
        if let Some(number) = is_leaf.then(|| types::constant_value(expression)).flatten() {
            return Ok(Expr::Number(number));
        }
        let shape = Shape::of(expression)?;
        match (kind, operands.as_slice()) {
            (UnexposedExpr | ParenExpr | InitListExpr, &[operand]) => self.value_as(operand, shape),
            (_, &[.., operand]) if cursor::is_cast(kind) => self.value_as(operand, shape),
            _ if self.is_lvalue(expression) => Ok(self.place(expression)?.load(shape.kind()?)),
            (NullPtrLiteralExpr, _) => Ok(Expr::Null),
            (ThisExpr, _) => self.this(),
            (UnaryOperator, &[operand]) => self.unary(expression, operand, shape),
            (BinaryOperator, &[left, right]) => self.binary(expression, left, right),
            (ConditionalOperator, &[test, then, otherwise]) => {
                let [then, otherwise] =
                    [then, otherwise].map(|it| self.value_as(it, shape).unwrap_or_else(Expr::Unsupported));
                Ok(self.condition(test)?.choose(then, otherwise))
            }
            (CallExpr, _) => self.call(expression, None),
            _ => self.cannot(expression),
        }
    }

    /// An address. A value is first stored in a temporary.
    pub(super) fn place(&mut self, expression: Entity<'tu>) -> Lowered {
        let operands = cursor::operands(expression);
        let kind = expression.get_kind();
        let is_wrapper = matches!(kind, UnexposedExpr | ParenExpr) || cursor::is_cast(kind);
        match (kind, operands.as_slice()) {
            (_, &[operand]) if is_wrapper && self.is_lvalue(operand) && self.keeps_shape(expression, operand) => {
                self.place(operand)
            }
            (_, &[operand]) if cursor::is_cast(kind) && self.is_lvalue(operand) => self.cannot(expression),
            _ if !self.is_lvalue(expression) => self.temporary(expression),
            (DeclRefExpr | MemberRefExpr, _) => self.named(expression, operands.first().copied()),
            (ArraySubscriptExpr, &[base, index]) => arithmetic("+", self.typed(base)?, self.typed(index)?, Shape::Void),
            (BinaryOperator | CompoundAssignOperator, &[left, right]) => self.binary_place(left, right),
            (UnaryOperator, &[operand]) => match self.unary_symbol(expression, operand).0 {
                "*" => self.value(operand),
                symbol => self.update(operand, &symbol[..1], (Expr::integer(1), Shape::Number(Scalar::INT))),
            },
            (ConditionalOperator, &[test, then, otherwise]) => {
                Ok(self.condition(test)?.choose(self.place(then)?, self.place(otherwise)?))
            }
            (CallExpr, _) => self.call(expression, None),
            _ => self.cannot(expression),
        }
    }

    pub(super) fn is_lvalue(&self, expression: Entity<'tu>) -> bool {
        let kind = expression.get_kind();
        match (kind, cursor::operands(expression).as_slice()) {
            (DeclRefExpr | MemberRefExpr, _) => {
                // A structured binding's name is unexposed.
                let is_object = |it: Entity| matches!(it.get_kind(), VarDecl | ParmDecl | FieldDecl | UnexposedDecl);
                expression.get_reference().is_some_and(is_object)
            }
            (ArraySubscriptExpr | CompoundAssignOperator, _) => true,
            (ParenExpr, &[operand]) => self.is_lvalue(operand),
            // Loading a value drops `const`, so a cast that has it only adds it.
            (UnexposedExpr, &[operand]) => {
                let is_same_object = matches!(Shape::of(expression), Ok(Shape::Aggregate(_)))
                    || cursor::has_type(expression, |ty| ty.is_const_qualified() && !types::is_array(ty));
                is_same_object && self.keeps_shape(expression, operand) && self.is_lvalue(operand)
            }
            (UnaryOperator, &[operand]) => matches!(self.unary_symbol(expression, operand).0, "*" | "++" | "--"),
            (BinaryOperator, &[left, right]) => match self.binary_symbol(left, right) {
                "," => self.is_lvalue(right),
                symbol => symbol == "=",
            },
            (ConditionalOperator, &[_, then, otherwise]) => self.is_lvalue(then) && self.is_lvalue(otherwise),
            (CallExpr, _) => expression.get_reference().and_then(cursor::result_type).is_some_and(types::is_reference),
            (_, &[operand]) => {
                cursor::is_cast(kind) && self.keeps_shape(expression, operand) && self.is_lvalue(operand)
            }
            _ => false,
        }
    }

    pub(super) fn keeps_shape(&self, outer: Entity<'tu>, inner: Entity<'tu>) -> bool {
        matches!((Shape::of(outer), Shape::of(inner)), (Ok(outer), Ok(inner)) if outer.matches(inner))
    }

    fn this(&self) -> Lowered {
        self.frame.this.clone().ok_or_else(|| "it captures `this`".into())
    }

    /// A variable, or a field of `object` or of `this`.
    fn named(&mut self, expression: Entity<'tu>, object: Option<Entity<'tu>>) -> Lowered {
        let Some(declaration) = expression.get_reference() else { return self.cannot(expression) };
        if declaration.get_kind() != FieldDecl {
            return self.address_of_variable(declaration);
        }
        let record = shape::type_of(declaration.get_semantic_parent().unwrap_or(declaration))?;
        let is_union = record.get_declaration().is_some_and(|it| it.get_kind() == UnionDecl);
        let bits = declaration.get_offset_of_field().ok().filter(|_| !is_union && !declaration.is_bit_field());
        let address = self.object(object)?.field(bits.ok_or_else(|| shape::unsupported_type(record))? / 8);
        Ok(if types::is_reference(shape::type_of(declaration)?) { address.load(Kind::Pointer) } else { address })
    }

    /// The address of what stands before a `.` or a `->`.
    fn object(&mut self, object: Option<Entity<'tu>>) -> Lowered {
        match object {
            Some(pointer) if matches!(Shape::of(pointer)?, Shape::Pointer(_)) => self.value(pointer),
            Some(object) => self.place(object),
            None => self.this(),
        }
    }

    /// The text before the operand, and after it.
    fn unary_symbol(&self, expression: Entity, operand: Entity) -> (&'a str, &'a str) {
        let outer = cursor::span(expression);
        let inner = cursor::span(operand);
        (self.source(outer.start..inner.start), self.source(inner.end..outer.end))
    }

    fn binary_symbol(&self, left: Entity, right: Entity) -> &'a str {
        self.source(cursor::span(left).end..cursor::span(right).start)
    }

    fn unary(&mut self, expression: Entity<'tu>, operand: Entity<'tu>, shape: Shape<'tu>) -> Lowered {
        match (self.unary_symbol(expression, operand), shape) {
            (("&", _), _) => self.place(operand),
            (("+", _), _) => self.value(operand),
            (("-", _), _) => Ok(Expr::Negate(self.value(operand)?.into())),
            (("!" | "~", _), Shape::Number(scalar)) => {
                Ok(self.value(operand)?.binary(Operator::Xor, Expr::Number(Number::integer(scalar, -1))))
            }
            (("", symbol @ ("++" | "--")), _) => {
                let mut steps = Vec::new();
                let place = self.place(operand)?;
                let address = self.reusable(place, Kind::Pointer, &mut steps);
                let kind = shape.kind()?;
                let old = self.hidden_local();
                steps.push(old.clone().store(address.clone().load(kind)));
                let one = (Expr::integer(1), Shape::Number(Scalar::INT));
                steps.push(address.store(arithmetic(&symbol[..1], (old.clone().load(kind), shape), one, shape)?));
                steps.push(old.load(kind));
                Ok(Expr::Sequence(steps))
            }
            _ => self.cannot(expression),
        }
    }

    fn typed(&mut self, expression: Entity<'tu>) -> Lowered<Typed<'tu>> {
        Ok((self.value(expression)?, Shape::of(expression)?))
    }

    fn binary(&mut self, expression: Entity<'tu>, left: Entity<'tu>, right: Entity<'tu>) -> Lowered {
        match self.binary_symbol(left, right) {
            "&&" => Ok(self.condition(left)?.choose(self.condition(right)?, Expr::truth(false))),
            "||" => Ok(self.condition(left)?.choose(Expr::truth(true), self.condition(right)?)),
            "," => Ok(Expr::Sequence(vec![self.effect(left), self.value(right)?])),
            symbol => arithmetic(symbol, self.typed(left)?, self.typed(right)?, Shape::of(expression)?),
        }
    }

    fn binary_place(&mut self, left: Entity<'tu>, right: Entity<'tu>) -> Lowered {
        match self.binary_symbol(left, right) {
            "," => Ok(Expr::Sequence(vec![self.effect(left), self.place(right)?])),
            "=" => Ok(self.place(left)?.store(self.value_as(right, Shape::of(left)?)?)),
            symbol => {
                let operand = self.typed(right)?;
                self.update(left, symbol.trim_end_matches('='), operand)
            }
        }
    }

    /// `target symbol= operand`, which yields the address.
    fn update(&mut self, target: Entity<'tu>, symbol: &str, (operand, operand_shape): Typed<'tu>) -> Lowered {
        let shape = Shape::of(target)?;
        let mut steps = Vec::new();
        let place = self.place(target)?;
        let [operand, address] = self.both([(operand, operand_shape.kind()?), (place, Kind::Pointer)], &mut steps);
        let old = address.clone().load(shape.kind()?);
        steps.push(address.store(arithmetic(symbol, (old, shape), (operand, operand_shape), shape)?));
        Ok(Expr::Sequence(steps))
    }

    /// An expression that may be evaluated again and again. Side effects happen once, in `steps`.
    pub(super) fn reusable(&mut self, expression: Expr, kind: Kind, steps: &mut Vec<Expr>) -> Expr {
        if expression.is_pure() {
            return expression;
        }
        let saved = self.hidden_local();
        steps.push(saved.clone().store(expression));
        saved.load(kind)
    }

    /// The same for two operands, of which one may change the other.
    fn both(&mut self, operands: [(Expr, Kind); 2], steps: &mut Vec<Expr>) -> [Expr; 2] {
        if operands.iter().all(|(operand, _)| operand.is_pure()) {
            return operands.map(|(operand, _)| operand);
        }
        let mut saves = Vec::new();
        let saved = operands.map(|(operand, kind)| {
            let local = self.hidden_local();
            saves.push(local.clone().store(operand));
            local.load(kind)
        });
        steps.push(Expr::Unsequenced(saves));
        saved
    }

    /// `result` is where a struct is to be returned or constructed.
    pub(super) fn call(&mut self, call: Entity<'tu>, result: Option<Expr>) -> Lowered {
        let Some(callee) = cursor::callee(call) else { return self.cannot(call) };
        let (object, arguments) = cursor::call_operands(call, callee);
        let name = cursor::name(callee);
        if let (Some(object), &[source]) = (object, &arguments[..])
            && name == "operator="
            && callee.is_defaulted()
        {
            let mut steps = Vec::new();
            let source = self.place(source)?;
            let target = self.object(Some(object))?;
            let [source, target] = self.both([(source, Kind::Pointer), (target, Kind::Pointer)], &mut steps);
            steps.extend([super::init::copy(&target, &source, shape::type_of(call)?)?, target]);
            return Ok(Expr::Sequence(steps));
        }
        let Some(definition) = callee.get_definition().filter(|_| name != "__assert_fail") else {
            return self.library_call(call, &name, &arguments);
        };
        let mut values: Vec<Expr> = result.into_iter().collect();
        if matches!(callee.get_kind(), Method | ConversionFunction) && !callee.is_static_method() {
            values.push(self.object(object)?);
        }
        let parameters = cursor::parameter_types(definition);
        for ((argument, ty), declared) in std::iter::zip(arguments, parameters).zip(cursor::parameters(callee)) {
            let is_omitted = argument.get_kind() == UnexposedExpr && argument.get_children().is_empty();
            let argument = cursor::initialiser(declared).filter(|_| is_omitted).unwrap_or(argument);
            values.push(match Shape::of_type(ty)? {
                _ if types::is_reference(ty) => self.place(argument)?,
                Shape::Aggregate(_) => self.temporary(argument)?,
                shape => self.value_as(argument, shape)?,
            });
        }
        if types::is_lambda(definition) {
            for variable in captures(definition) {
                values.push(self.address_of_variable(variable)?);
            }
        }
        Ok(Expr::Call(self.function(definition), values))
    }

    fn library_call(&mut self, call: Entity<'tu>, name: &str, arguments: &[Entity<'tu>]) -> Lowered {
        match (library::math(name), name) {
            (Some((function, ..)), _) => {
                Ok(Expr::Math(function, arguments.iter().map(|it| self.value(*it)).collect::<Lowered<_>>()?))
            }
            (_, "__builtin_expect") => self.value(arguments[0]),
            (_, "__assert_fail") => Err(FAILED_ASSERTION.into()),
            _ => {
                let constant = name.starts_with("__builtin").then(|| types::constant_value(call)).flatten();
                constant.map(Expr::Number).ok_or_else(|| format!("it calls `{name}`"))
            }
        }
    }
}

/// How many values of a type lie from one pointer to another.
pub(super) fn distance(from: Expr, to: Expr, ty: Type) -> Lowered {
    let bytes = Number::integer(Scalar::Signed(8), shape::bytes(ty)? as i128);
    Ok(to.binary(Operator::Subtract, from).binary(Operator::Divide, Expr::Number(bytes)))
}

/// Applies an operator with the usual arithmetic conversions, and converts a number to `result`.
fn arithmetic(symbol: &str, left: Typed, right: Typed, result: Shape) -> Lowered {
    let unknown = || format!("it has the operator `{symbol}` on these operands");
    let operator = Operator::from_symbol(symbol).ok_or_else(unknown)?;
    match (left, operator, right, result) {
        ((a, Shape::Number(left)), _, (b, Shape::Number(right)), Shape::Number(result)) => {
            let common = left.common(if operator.shifts() { left } else { right });
            Ok(a.convert(common).binary(operator, b.convert(common)).convert(result))
        }
        ((base, Shape::Pointer(Some(ty))), Operator::Add | Operator::Subtract, (index, Shape::Number(_)), _)
        | ((index, Shape::Number(_)), Operator::Add, (base, Shape::Pointer(Some(ty))), _) => {
            let bytes = shape::bytes(ty)? as i64;
            Ok(base.offset(index, if operator == Operator::Add { bytes } else { -bytes }))
        }
        ((a, Shape::Pointer(_)), _, (b, Shape::Pointer(_)), _) if operator.compares() => Ok(a.binary(operator, b)),
        ((a, Shape::Pointer(Some(ty))), Operator::Subtract, (b, Shape::Pointer(_)), _) => distance(b, a, ty),
        _ => Err(unknown()),
    }
}
