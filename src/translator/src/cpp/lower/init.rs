//! Giving variables, arrays and structs their first values. Every `address` here may be evaluated many times.

use std::collections::VecDeque;

use clang::EntityKind::*;
use clang::{Entity, Type};

use super::shape::Lowered;
use super::{Lowering, Shape, shape};
use crate::cpp::{cursor, types};
use crate::number::Number;
use crate::tree::{Expr, Kind};

/// Lanes keep every value of an array or a struct apart, which only small ones can afford.
const MAX_BYTES: usize = 8192;

impl<'tu> Lowering<'_, 'tu> {
    /// Stores a value in a new local, and yields its address.
    pub(super) fn temporary(&mut self, expression: Entity<'tu>) -> Lowered {
        let Shape::Aggregate(ty) = Shape::of(expression)? else {
            let address = self.hidden_local();
            return Ok(Expr::Sequence(vec![address.clone().store(self.value(expression)?), address]));
        };
        let address = self.local(String::new(), shape::bytes(ty)?);
        Ok(Expr::Sequence(vec![self.initialise(address.clone(), ty, expression)?, address]))
    }

    pub(super) fn initialise(&mut self, address: Expr, ty: Type<'tu>, value: Entity<'tu>) -> Lowered {
        let kind = value.get_kind();
        let operands = cursor::operands(value);
        let shape = Shape::of_type(ty)?;
        let is_this_type = |it: Entity<'tu>| Shape::of(it).is_ok_and(|it| it.matches(shape));
        match (shape, kind, operands.as_slice()) {
            (_, InitListExpr, &[only]) if is_this_type(only) || types::is_reference(ty) => {
                self.initialise(address, ty, only)
            }
            _ if types::is_reference(ty) => Ok(address.store(self.place(value)?)),
            (_, InitListExpr, _) => {
                let mut values = operands.into();
                let stores = self.fill(address, ty, &mut values)?;
                if values.is_empty() { Ok(stores) } else { self.cannot(value) }
            }
            (Shape::Number(_) | Shape::Pointer(_), ..) => Ok(address.store(self.value_as(value, shape)?)),
            _ if !is_this_type(value) => self.cannot(value),
            (_, StringLiteral, _) => self.characters(address, ty, value),
            _ if self.is_lvalue(value) => {
                let mut steps = Vec::new();
                let place = self.place(value)?;
                let source = self.reusable(place, Kind::Pointer, &mut steps);
                steps.push(copy(&address, &source, ty)?);
                Ok(Expr::Sequence(steps))
            }
            (_, UnexposedExpr | ParenExpr | CompoundLiteralExpr, &[inner]) => self.initialise(address, ty, inner),
            // A structured binding copies an array.
            (_, UnexposedExpr, &[source, _]) if types::is_array(ty) && is_this_type(source) => {
                self.initialise(address, ty, source)
            }
            (_, _, &[.., inner]) if cursor::is_cast(kind) => self.initialise(address, ty, inner),
            (_, ConditionalOperator, &[test, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise].map(|side| self.initialise(address.clone(), ty, side));
                let [then, otherwise] = [then?, otherwise?].map(|stores| Expr::Sequence(vec![stores, Expr::Null]));
                Ok(self.condition(test)?.choose(then, otherwise))
            }
            (_, LambdaExpr, _) => self.lambda(value),
            (_, CallExpr, _) => self.construct(address, ty, value),
            _ => self.cannot(value),
        }
    }

    /// A string without escapes, such as an option of a BLAS routine.
    fn characters(&self, address: Expr, ty: Type<'tu>, literal: Entity<'tu>) -> Lowered {
        let written = self.source(cursor::span(literal));
        let text = written.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let text = text.filter(|text| !text.contains(['\\', '"']) && ty.get_sizeof() == Ok(text.len() + 1));
        let (Some(text), Some(scalar)) = (text, types::scalar(types::innermost(ty))) else {
            return self.cannot(literal);
        };
        let store = |(offset, byte): (usize, u8)| {
            address.clone().field(offset).store(Expr::Number(Number::integer(scalar, byte.into())))
        };
        Ok(Expr::Sequence(text.bytes().chain([0]).enumerate().map(store).collect()))
    }

    fn construct(&mut self, address: Expr, ty: Type<'tu>, call: Entity<'tu>) -> Lowered {
        types::leaves(ty).ok_or_else(|| shape::unsupported_type(ty))?;
        let is_implicit = call.get_reference().is_none_or(|it| it.get_kind() == Constructor && it.is_defaulted());
        match call.get_arguments().unwrap_or_default()[..] {
            [source] if is_implicit => self.initialise(address, ty, source),
            _ if is_implicit || types::is_array(ty) => self.default_value(address, ty),
            _ => self.call(call, Some(address)),
        }
    }

    /// Takes as many of `values` as `ty` needs, with or without inner braces. The rest of it gets default values.
    fn fill(&mut self, address: Expr, ty: Type<'tu>, values: &mut VecDeque<Entity<'tu>>) -> Lowered {
        if types::kind(ty).is_some() {
            return match values.pop_front() {
                Some(value) => self.initialise(address, ty, value),
                None => self.default_value(address, ty),
            };
        }
        let mut stores = Vec::new();
        for (offset, part, field) in members(ty)? {
            let target = address.clone().field(offset);
            // `.name = value` is for one field, and those that it skips get default values.
            if let Some((designated, value)) = values.front().and_then(|it| designation(*it)) {
                stores.push(if field == Some(designated) {
                    values.pop_front();
                    self.initialise(target, part, value)?
                } else {
                    self.default_member(&address, target, part, field)?
                });
                continue;
            }
            let is_whole = |value: &mut Entity<'tu>| {
                value.get_kind() == InitListExpr
                    || matches!((Shape::of(*value), Shape::of_type(part)), (Ok(a), Ok(b)) if a.matches(b))
                    || types::is_record(part) && has_constructors(part)
            };
            stores.push(match values.front_mut().map(is_whole) {
                None => self.default_member(&address, target, part, field)?,
                Some(true) => self.initialise(target, part, values.pop_front().ok_or("it has an empty list")?)?,
                Some(false) => self.fill(target, part, values)?,
            });
        }
        Ok(Expr::Sequence(stores))
    }

    /// Zero, but for what default constructors and member initialisers say.
    fn default_value(&mut self, address: Expr, ty: Type<'tu>) -> Lowered {
        match types::kind(ty) {
            Some(Kind::Number(scalar)) => return Ok(address.store(Expr::Number(Number::integer(scalar, 0)))),
            Some(Kind::Pointer) => return Ok(address.store(Expr::Null)),
            None => {}
        }
        if let Some(constructor) =
            constructors(ty).into_iter().find(|it| it.is_default_constructor() && !it.is_defaulted())
        {
            let is_plain = |it: &Entity| it.get_kind() == Constructor && cursor::parameters(*it).is_empty();
            let is_own = constructor.get_semantic_parent() == ty.get_declaration();
            let definition = constructor.get_definition().filter(|it| is_own && is_plain(it));
            let function = self.function(definition.ok_or_else(|| shape::unsupported_type(ty))?);
            return Ok(Expr::Call(function, vec![address]));
        }
        let store = |(offset, part, field)| self.default_member(&address, address.clone().field(offset), part, field);
        Ok(Expr::Sequence(members(ty)?.into_iter().map(store).collect::<Lowered<_>>()?))
    }

    fn default_member(&mut self, this: &Expr, address: Expr, ty: Type<'tu>, field: Option<Entity<'tu>>) -> Lowered {
        let Some(value) = field.and_then(cursor::initialiser) else { return self.default_value(address, ty) };
        let outer = self.frame.this.replace(this.clone());
        let stores = self.initialise(address, ty, value);
        self.frame.this = outer;
        stores
    }

    /// What a constructor does before its body.
    pub(super) fn member_initialisers(&mut self, constructor: Entity<'tu>) -> Lowered {
        let this = self.frame.this.clone().ok_or("it has a constructor without an object")?;
        let children = constructor.get_children();
        let written: Vec<&[Entity]> = children.windows(2).filter(|pair| pair[1].is_expression()).collect();
        if written.iter().any(|pair| pair[0].get_kind() != MemberRef) {
            return self.cannot(constructor);
        }
        let record = shape::type_of(constructor.get_semantic_parent().unwrap_or(constructor))?;
        let store = |(offset, ty, field)| match written.iter().find(|pair| pair[0].get_reference() == field) {
            Some(pair) => self.initialise(this.clone().field(offset), ty, pair[1]),
            None => self.default_member(&this, this.clone().field(offset), ty, field),
        };
        Ok(Expr::Sequence(members(record)?.into_iter().map(store).collect::<Lowered<_>>()?))
    }
}

/// The field and the value of `.name = value`.
fn designation(initialiser: Entity) -> Option<(Entity, Entity)> {
    match initialiser.get_children()[..] {
        [name, value] if name.get_kind() == MemberRef => Some((name.get_reference()?, value)),
        _ => None,
    }
}

/// libclang shows no members for an instance of a template, so those are the template's.
fn constructors(ty: Type) -> Vec<Entity> {
    let declarations = ty.get_declaration().into_iter().flat_map(|it| [Some(it), it.get_template()]).flatten();
    declarations.flat_map(|it| it.get_children()).filter(|it| it.get_kind() == Constructor).collect()
}

fn has_constructors(ty: Type) -> bool {
    constructors(ty).iter().any(|constructor| !constructor.is_defaulted())
}

/// The offset, the type and any declaration of each part of an array or a struct.
fn members<'tu>(ty: Type<'tu>) -> Lowered<Vec<(usize, Type<'tu>, Option<Entity<'tu>>)>> {
    let parts = (shape::bytes(ty)? <= MAX_BYTES).then(|| types::parts(ty)).flatten();
    let mut fields = ty.get_fields().unwrap_or_default().into_iter();
    let parts = parts.ok_or_else(|| shape::unsupported_type(ty))?;
    Ok(parts.into_iter().map(|(offset, part)| (offset, part, fields.next())).collect())
}

pub fn copy(target: &Expr, source: &Expr, ty: Type) -> Lowered {
    let leaves = (shape::bytes(ty)? <= MAX_BYTES).then(|| types::leaves(ty)).flatten();
    let copy_one = |(offset, kind)| target.clone().field(offset).store(source.clone().field(offset).load(kind));
    Ok(Expr::Sequence(leaves.ok_or_else(|| shape::unsupported_type(ty))?.into_iter().map(copy_one).collect()))
}
