//! Expressions: literals, designators and operators.

use super::array::common_shape;
use super::object::{Array, Class, Lowered, Object, Subscript, View};
use super::{Lowerer, index};
use crate::fortran::flat::{Step, Value, wider};
use crate::fortran::syntax::{Argument, Expr, Infix, Literal};
use crate::number::{Number, Operator, Scalar};

impl Lowerer<'_> {
    pub fn evaluate(&mut self, expression: &Expr) -> Lowered<Object> {
        self.spend(1)?;
        let object = self.meaning(expression)?;
        if let Object::Stored(view) = &object {
            for extent in view.axes.iter().flat_map(|axis| &axis.extent) {
                self.limit(extent, view.variable.fixed_length());
            }
        }
        Ok(object)
    }

    fn meaning(&mut self, expression: &Expr) -> Lowered<Object> {
        let array = match expression {
            Expr::Name(name) => return self.named(name),
            Expr::Apply(whole, arguments) => return self.apply(whole, arguments),
            Expr::Component(whole, name) => return self.component(whole, name).and_then(|it| self.followed(it)),
            Expr::Number(literal) => self.literal(literal)?.into(),
            Expr::Logical(truth) => Value::truth(*truth).into(),
            Expr::Parenthesised(inner) => self.array(inner)?,
            Expr::Negate(inner) => self.numeric(inner).map(|it| it.with(it.element.clone().negate()))?,
            Expr::Not(inner) => self.logical(inner).map(|it| it.with(it.element.clone().not()))?,
            Expr::Binary(infix, a, b) => self.binary(*infix, a, b)?,
            Expr::Constructor(ty, items) => self.constructor(ty.as_deref(), items)?,
            Expr::Text(_) => return Err("it uses a string".into()),
            Expr::Unsupported(what) => return Err(format!("it uses {what}")),
            Expr::ImpliedDo(..) | Expr::Range(_) | Expr::Star => {
                return Err("it has a range in place of a value".into());
            }
        };
        Ok(Object::Computed(array))
    }

    pub fn array(&mut self, expression: &Expr) -> Lowered<Array> {
        self.evaluate(expression)?.array()
    }

    fn numeric(&mut self, expression: &Expr) -> Lowered<Array> {
        let array = self.array(expression)?;
        if array.scalar() == Scalar::Bool { Err("it does arithmetic on a logical".into()) } else { Ok(array) }
    }

    pub fn logical(&mut self, expression: &Expr) -> Lowered<Array> {
        let array = self.array(expression)?;
        if array.scalar() == Scalar::Bool { Ok(array) } else { Err("it takes a number for a logical".into()) }
    }

    pub fn value(&mut self, expression: &Expr) -> Lowered<Value> {
        single(self.array(expression)?)
    }

    pub fn test(&mut self, expression: &Expr) -> Lowered<Value> {
        single(self.logical(expression)?)
    }

    pub fn index(&mut self, expression: &Expr) -> Lowered<Value> {
        Ok(self.value(expression)?.convert(Scalar::INT))
    }

    pub fn integer(&mut self, expression: &Expr) -> Lowered<i128> {
        self.value(expression)?.integer().ok_or("a kind or a dimension is not constant".into())
    }

    fn literal(&mut self, Literal { digits, ty }: &Literal) -> Lowered<Value> {
        let number = match self.class(ty)? {
            Class::Number(Scalar::Float, _) => {
                digits.parse::<f32>().ok().map(|it| Number::real(Scalar::Float, it.into()))
            }
            Class::Number(Scalar::Double, _) => digits.parse().ok().map(|it| Number::real(Scalar::Double, it)),
            Class::Number(scalar, _) => digits.parse().ok().map(|it| Number::integer(scalar, it)),
            Class::Record(_) => None,
        };
        number.filter(|it| it.as_real().is_finite()).map(Value::from).ok_or_else(|| format!("{digits} is out of range"))
    }

    /// It stops at an allocatable or a pointer.
    pub fn component(&mut self, whole: &Expr, name: &str) -> Lowered<Object> {
        let Object::Record(record) = self.evaluate(whole)? else {
            return Err(format!("it selects `%{name}` from no record"));
        };
        match record.fields.into_iter().find(|(known, _)| known == name) {
            Some((_, Object::Unusable(reason))) => Err(reason),
            // The record's axes and the component's own would be mistaken for each other.
            Some((_, field)) if record.rank > 0 && field.rank() > record.rank => {
                Err(format!("it takes the array `{name}` from several records at once"))
            }
            Some((_, field)) => Ok(field),
            None => Err(format!("`{name}` is no component that holds data")),
        }
    }

    fn is_array(&mut self, name: &str) -> bool {
        let Some((declared, data)) = self.names.variable(self.scope, name) else { return false };
        !data.bounds.is_empty() || self.active.contains(&declared.owner) && self.declared(declared).rank() > 0
    }

    fn apply(&mut self, whole: &Expr, arguments: &[Argument]) -> Lowered<Object> {
        if let Some(name) = whole.name()
            && !self.is_array(name)
        {
            return self.function(name, arguments);
        }
        if let Some(result) = self.noting_changes(|it| it.bound_call(whole, arguments))? {
            return Ok(result);
        }
        let whole = self.evaluate(whole)?;
        if whole.rank() != arguments.len() {
            return Err(format!("it has {} subscripts on something of rank {}", arguments.len(), whole.rank()));
        }
        let mut subscripts = Vec::new();
        let mut vectors = Vec::new();
        for (axis, Argument { value, .. }) in arguments.iter().enumerate() {
            subscripts.push(match value {
                Expr::Range(parts) => {
                    let [first, last, step] =
                        parts.each_ref().map(|part| part.as_ref().map(|it| self.index(it)).transpose());
                    Subscript::Range([first?, last?, step?])
                }
                _ => match self.array(value)? {
                    single if single.shape.is_empty() => Subscript::At(single.element.convert(Scalar::INT)),
                    vector => {
                        let dimension = subscripts.iter().filter(|it| matches!(it, Subscript::Range(_))).count();
                        vectors.push((axis, dimension, vector));
                        Subscript::Range([None, None, None])
                    }
                },
            });
        }
        match whole {
            Object::Stored(view) if !vectors.is_empty() => {
                with_vectors(view, &subscripts, vectors).map(Object::Computed)
            }
            _ if vectors.is_empty() => whole.section(&subscripts),
            _ => Err("it has a vector subscript on a derived type".into()),
        }
    }

    fn binary(&mut self, infix: Infix, a: &Expr, b: &Expr) -> Lowered<Array> {
        if let Infix::Plain(operator @ (Operator::Equal | Operator::NotEqual)) = infix
            && let (Expr::Text(literal), string) | (string, Expr::Text(literal)) = (a, b)
        {
            let is_equal = self.string_equals(string, literal)?;
            return Ok(if operator == Operator::Equal { is_equal } else { is_equal.not() }.into());
        }
        let is_arithmetic = matches!(infix, Infix::Plain(_) | Infix::Power | Infix::Concatenate);
        let operand = |it: &mut Self, operand| if is_arithmetic { it.numeric(operand) } else { it.logical(operand) };
        let a = operand(self, a)?;
        let b = match infix {
            Infix::And => self.only_if(&a, |it| operand(it, b))?,
            Infix::Or => self.only_if(&a.with(a.element.clone().not()), |it| operand(it, b))?,
            _ => operand(self, b)?,
        };
        let shape = common_shape([&a.shape[..], &b.shape])?;
        let a = a.element;
        let b = b.element;
        let element = match infix {
            Infix::Plain(operator) => a.binary(operator, b),
            Infix::And => a.and(b),
            Infix::Or => a.or(b),
            Infix::Equivalent => a.binary(Operator::Equal, b),
            Infix::Different => a.binary(Operator::NotEqual, b),
            Infix::Concatenate => return Err("it joins strings".into()),
            Infix::Power if b.scalar.is_floating() => Value::math("pow", vec![a, b]),
            Infix::Power => match b.integer() {
                Some(exponent) => self.constant_power(a, exponent, b.scalar),
                None => {
                    let power = |it: &mut Self, positions: &[Value]| it.power(a.at(positions), b.at(positions));
                    return self.tabulate(&shape, |it, positions| it.under_mask(positions, power));
                }
            },
        };
        Ok(Array { shape, element })
    }

    /// By squaring. A negative exponent gives the reciprocal, which for integers is a quotient too.
    fn constant_power(&mut self, base: Value, exponent: i128, exponent_type: Scalar) -> Value {
        let scalar = wider(base.scalar, exponent_type);
        let base = base.convert(scalar);
        let one = Value::whole(scalar, 1);
        match exponent {
            ..0 => reciprocal(self, base, |it, base| it.constant_power(base, -exponent, exponent_type)),
            0 => one,
            1 => base,
            _ => self.share(base, |it, base| {
                let square = base.clone().binary(Operator::Multiply, base.clone());
                let even = it.constant_power(square, exponent / 2, exponent_type);
                if exponent % 2 == 0 { even } else { base.binary(Operator::Multiply, even) }
            }),
        }
    }

    fn power(&mut self, base: Value, exponent: Value) -> Lowered<Value> {
        if let Some(constant) = exponent.integer() {
            return Ok(self.constant_power(base, constant, exponent.scalar));
        }
        let scalar = wider(base.scalar, exponent.scalar);
        let base = self.snapshot(base.convert(scalar));
        let exponent = self.snapshot(exponent);
        let [zero, two] = [0, 2].map(|it| Value::whole(exponent.scalar, it));
        let (result, so_far) = self.temporary("power", Value::whole(scalar, 1));
        let (factor, squared) = self.temporary("factor", base.clone());
        let (rest, bits) = self.temporary("exponent", exponent.clone());
        let has_bits = bits.clone().binary(Operator::NotEqual, zero.clone());
        let body = self.steps_of(|it| {
            let is_odd = bits.clone().binary(Operator::Remainder, two.clone()).binary(Operator::NotEqual, zero.clone());
            it.set(&result, is_odd.choose(so_far.clone().binary(Operator::Multiply, squared.clone()), so_far.clone()));
            it.set(&rest, bits.binary(Operator::Divide, two));
            let square = squared.clone().binary(Operator::Multiply, squared.clone());
            it.set(&factor, has_bits.clone().choose(square, squared));
            Ok(())
        })?;
        let label = self.label();
        self.steps.push(Step::While(label, has_bits, body));
        let inverse = reciprocal(self, base, |_, _| so_far.clone());
        Ok(exponent.binary(Operator::Less, zero).choose(inverse, so_far))
    }
}

/// One over a power of `base`. For integers that is zero unless the base is 1 or -1, however large the power.
fn reciprocal(lowerer: &mut Lowerer, base: Value, power: impl FnOnce(&mut Lowerer, Value) -> Value) -> Value {
    let [minus_one, zero, one] = [-1, 0, 1].map(|it| Value::whole(base.scalar, it));
    if base.scalar.is_floating() {
        return one.binary(Operator::Divide, power(lowerer, base));
    }
    lowerer.share(base, |it, base| {
        let is_unit = base.clone().binary(Operator::Equal, one).or(base.clone().binary(Operator::Equal, minus_one));
        is_unit.choose(power(it, base), zero)
    })
}

fn single(array: Array) -> Lowered<Value> {
    if array.shape.is_empty() { Ok(array.element) } else { Err("it has an array in place of one value".into()) }
}

/// Each vector comes with the axis that it indexes and the dimension of the result that it gives.
fn with_vectors(mut view: View, subscripts: &[Subscript], vectors: Vec<(usize, usize, Array)>) -> Lowered<Array> {
    let lowers: Vec<Value> = view.axes.iter().map(|axis| axis.lower.clone()).collect();
    for (axis, _, vector) in &vectors {
        view.axes[*axis].extent = vector.shape.first().cloned();
    }
    let section = view.section(subscripts)?.array()?;
    let mut positions: Vec<Value> = (0..section.shape.len()).map(Value::position).collect();
    for (axis, dimension, vector) in vectors {
        positions[dimension] = index::minus(&vector.element.at(&[Value::position(dimension)]), &lowers[axis]);
    }
    Ok(section.with(section.element.at(&positions)))
}
