//! The intrinsics that ask about a type or an array, and not about a value.

use super::object::{Array, Axis, Class, Lowered, Object};
use super::variable::integer_of;
use super::{Lowerer, index};
use crate::fortran::flat::Value;
use crate::fortran::names::Declared;
use crate::fortran::syntax::{Argument, Expr, in_order};
use crate::number::{Number, Operator, Scalar};

/// Each kind, with its decimal precision and its decimal range.
const REAL_KINDS: [(i128, i128, i128); 4] = [(4, 6, 37), (8, 15, 307), (10, 18, 4931), (16, 33, 4931)];
const INTEGER_KINDS: [(i128, i128, i128); 5] = [(1, 0, 2), (2, 0, 4), (4, 0, 9), (8, 0, 18), (16, 0, 38)];

pub fn huge(scalar: Scalar) -> Number {
    match scalar {
        Scalar::Float => Number::real(scalar, f32::MAX.into()),
        Scalar::Double => Number::real(scalar, f64::MAX),
        _ => Number::integer(scalar, (1 << (8 * scalar.bytes() - 1)) - 1),
    }
}

impl Lowerer<'_> {
    pub fn inquiry(&mut self, name: &str, arguments: &[Argument]) -> Option<Lowered<Array>> {
        let misused = || format!("it gives `{name}` arguments that the translator does not know");
        let first = arguments.first().map(|argument| &argument.value).ok_or_else(misused);
        let given = |names: &[&str]| in_order(arguments, names).ok_or_else(misused);
        Some(match name {
            "kind" | "huge" | "tiny" | "epsilon" | "digits" | "precision" | "range" | "radix" | "bit_size" => first
                .and_then(|of| self.class_of_expression(of))
                .and_then(|(scalar, stored)| self.of_type(name, scalar, stored).map(Array::from).ok_or_else(misused)),
            "present" => first.and_then(|it| self.evaluate(it)).map(|dummy| self.is_present(&dummy).into()),
            "allocated" | "associated" if arguments.len() == 1 => {
                first.and_then(|it| self.has_memory(it)).map(Array::from)
            }
            "selected_real_kind" => given(&["p", "r"]).and_then(|it| self.selected_kind(&REAL_KINDS, it[0], it[1])),
            "selected_int_kind" => given(&["r"]).and_then(|it| self.selected_kind(&INTEGER_KINDS, None, it[0])),
            "size" | "lbound" | "ubound" => {
                given(&["array", "dim", "kind"]).and_then(|it| self.of_array(name, first?, it[1], it[2]))
            }
            "shape" => given(&["source", "kind"]).and_then(|it| self.of_array(name, first?, None, it[1])),
            _ => return None,
        })
    }

    fn has_memory(&mut self, variable: &Expr) -> Lowered<Value> {
        let object = match variable {
            Expr::Name(name) => self.named_unfollowed(name)?,
            Expr::Component(whole, name) => self.component(whole, name)?,
            _ => Object::Absent,
        };
        match &object {
            Object::Deferred(deferred) => Ok(deferred.has_memory()),
            _ => self.is_allocated(&object).ok_or("it asks whether a local pointer is `associated`".into()),
        }
    }

    /// The kernel's pointer to an inactive argument is null, which is how gfortran passes one that is absent.
    fn is_present(&self, dummy: &Object) -> Value {
        match dummy {
            Object::Stored(view) => self.is_active(&view.variable),
            _ => Value::truth(!matches!(dummy, Object::Absent)),
        }
    }

    /// A variable's type is known even where its value is not, as in `real(8), parameter :: big = huge(big)`.
    fn class_of_expression(&mut self, expression: &Expr) -> Lowered<(Scalar, Scalar)> {
        if let Expr::Name(name) = expression
            && let Some((Declared { owner, name, .. }, data)) = self.names.variable(self.scope, name)
            && data.ty.is_some()
            && let Ok(Class::Number(scalar, stored)) =
                self.spend(1000).and_then(|()| self.within(owner, |it| it.class_of(name, data)))
        {
            return Ok((scalar, stored));
        }
        let scalar = self.apart(|it| it.evaluate(expression)?.scalar())?.1;
        Ok((scalar, if scalar == Scalar::Bool { integer_of(self.rules.kinds.integer)? } else { scalar }))
    }

    fn of_type(&self, name: &str, scalar: Scalar, stored: Scalar) -> Option<Value> {
        let bytes = stored.bytes() as i128;
        let kinds: &[_] = if scalar.is_floating() { &REAL_KINDS } else { &INTEGER_KINDS };
        let (_, precision, range) = *kinds.iter().find(|(kind, ..)| *kind == bytes)?;
        let real = |float: f32, double| Number::real(scalar, if bytes == 4 { float.into() } else { double }).into();
        let integer = |value| Some(Value::whole(integer_of(self.rules.kinds.integer).ok()?, value));
        match (name, scalar.is_floating()) {
            ("kind", _) => integer(bytes),
            ("huge", _) => Some(huge(scalar).into()),
            ("radix", _) => integer(2),
            ("range", _) => integer(range),
            ("precision", true) => integer(precision),
            ("tiny", true) => Some(real(f32::MIN_POSITIVE, f64::MIN_POSITIVE)),
            ("epsilon", true) => Some(real(f32::EPSILON, f64::EPSILON)),
            ("digits", true) => integer((if bytes == 4 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }).into()),
            ("digits", false) => integer(8 * bytes - 1),
            ("bit_size", false) => Some(Value::whole(scalar, 8 * bytes)),
            _ => None,
        }
    }

    fn selected_kind(
        &mut self,
        kinds: &[(i128, i128, i128)],
        precision: Option<&Expr>,
        range: Option<&Expr>,
    ) -> Lowered<Array> {
        let precision = precision.map_or(Ok(0), |it| self.integer(it))?;
        let range = range.map_or(Ok(0), |it| self.integer(it))?;
        let enough =
            kinds.iter().find(|(_, has_precision, has_range)| *has_precision >= precision && *has_range >= range);
        Ok(Value::int(enough.map_or(-1, |(kind, ..)| *kind)).into())
    }

    fn of_array(&mut self, name: &str, array: &Expr, dimension: Option<&Expr>, kind: Option<&Expr>) -> Lowered<Array> {
        let scalar = integer_of(kind.map_or(Ok(self.rules.kinds.integer), |kind| self.integer(kind))?)?;
        let axes = axes(&self.evaluate(array)?)?;
        let answer = |it: &mut Self, axis: &Axis| {
            let extent = axis.extent.clone().map(|extent| it.extreme(Operator::Greater, extent, Value::int(0)));
            let answer = match name {
                "lbound" => Some(axis.lower.clone()),
                "ubound" => Axis { extent, ..axis.clone() }.upper(),
                _ => extent,
            };
            answer.ok_or_else(|| format!("it asks for the `{name}` of an array of unknown size"))
        };
        if let Some(dimension) = dimension {
            let axis = usize::try_from(self.integer(dimension)? - 1).ok().and_then(|dimension| axes.get(dimension));
            let axis = axis.ok_or("it asks about a dimension that is not there")?;
            return Ok(answer(self, axis)?.convert(scalar).into());
        }
        let all = axes.iter().map(|axis| answer(self, axis)).collect::<Lowered<Vec<_>>>()?;
        if name != "size" {
            return self.gather(scalar, all, None);
        }
        Ok(all.iter().fold(Value::int(1), |size, extent| index::times(&size, extent)).convert(scalar).into())
    }
}

fn axes(object: &Object) -> Lowered<Vec<Axis>> {
    match object {
        Object::Stored(view) => Ok(view.axes.clone()),
        Object::Deferred(deferred) => Ok(deferred.descriptor.axes.clone()),
        Object::Record(record) => {
            let mut all = record.fields.iter().find_map(|(_, field)| axes(field).ok()).unwrap_or_default();
            Ok(all.split_off(all.len().saturating_sub(record.rank)))
        }
        _ => {
            let axis = |extent| Axis { lower: Value::int(1), extent: Some(extent), stride: Value::int(0) };
            Ok(object.array()?.shape.into_iter().map(axis).collect())
        }
    }
}
