//! The intrinsics that work on each element, with Fortran's rules for signs and rounding.

use super::Lowerer;
use super::array::common_shape;
use super::inquiry::huge;
use super::object::{Array, Lowered};
use super::variable::{integer_of, real_of};
use crate::fortran::flat::{Value, wider};
use crate::fortran::syntax::{Argument, in_order};
use crate::number::Operator::{self, *};
use crate::number::Scalar;

/// The functions that C has under the same name.
const SAME_IN_C: &str =
    "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc atan2 hypot";

fn name_in_c(function: &str) -> Option<&'static str> {
    match function {
        "gamma" => Some("tgamma"),
        "log_gamma" => Some("lgamma"),
        _ => SAME_IN_C.split(' ').find(|known| *known == function),
    }
}

/// The generic name for one of Fortran 77's specific names.
fn generic(name: &str) -> &str {
    match name {
        "iabs" | "dabs" => "abs",
        "alog" | "alog10" | "amod" | "dmod" | "isign" | "dsign" | "idim" | "ddim" => &name[1..],
        "max0" | "amax1" | "dmax1" => "max",
        "min0" | "amin1" | "dmin1" => "min",
        "ifix" | "idint" => "int",
        "idnint" => "nint",
        "dint" => "aint",
        "dnint" => "anint",
        "float" | "sngl" => "real",
        "dfloat" => "dble",
        "and" => "iand",
        "or" => "ior",
        "xor" => "ieor",
        "lshift" => "shiftl",
        "rshift" => "shifta",
        _ => name.strip_prefix('d').filter(|it| name_in_c(it).is_some()).unwrap_or(name),
    }
}

/// The names of its arguments, less a `kind`.
fn parameters(name: &str, count: usize) -> Option<&'static [&'static str]> {
    Some(match name {
        "atan2" => &["y", "x"],
        "atan" if count == 2 => &["y", "x"],
        "hypot" | "dim" | "dprod" => &["x", "y"],
        "isnan" | "ieee_is_finite" => &["x"],
        _ if name_in_c(name).is_some() => &["x"],
        "abs" | "dble" | "real" | "int" | "nint" | "aint" | "anint" | "floor" | "ceiling" => &["a"],
        "logical" => &["l"],
        "mod" | "modulo" => &["a", "p"],
        "sign" => &["a", "b"],
        "merge" => &["tsource", "fsource", "mask"],
        "not" => &["i"],
        "iand" | "ior" | "ieor" => &["i", "j"],
        "ishft" | "shiftl" | "shiftr" | "shifta" => &["i", "shift"],
        "btest" | "ibset" | "ibclr" => &["i", "pos"],
        "ibits" => &["i", "pos", "len"],
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub fn elemental(&mut self, name: &str, arguments: &[Argument]) -> Option<Lowered<Array>> {
        let name = generic(name);
        let mut given = match name {
            "min" | "max" => Some(arguments.iter().map(|argument| Some(&argument.value)).chain([None]).collect()),
            _ => in_order(arguments, &[parameters(name, arguments.len())?, &["kind"]].concat()),
        };
        let mut lower = || {
            let misused = || format!("it gives `{name}` arguments that the translator does not know");
            let kind = given.as_mut().and_then(Vec::pop).flatten().map(|kind| self.integer(kind)).transpose()?;
            let given: Vec<_> = given.take().and_then(|it| it.into_iter().collect()).ok_or_else(misused)?;
            let arrays = match (name, &given[..]) {
                ("merge", [then, otherwise, mask]) => {
                    let mask = self.logical(mask)?;
                    let opposite = mask.with(mask.element.clone().not());
                    let then = self.only_if(&mask, |it| it.array(then))?;
                    vec![then, self.only_if(&opposite, |it| it.array(otherwise))?, mask]
                }
                _ => given.into_iter().map(|it| self.array(it)).collect::<Lowered<Vec<_>>>()?,
            };
            let shape = common_shape(arrays.iter().map(|array| &array.shape[..]))?;
            let operands: Vec<Value> = arrays.into_iter().map(|array| array.element).collect();
            let element = match &operands[..] {
                [a] => self.conversion(name, a.clone(), kind).transpose()?,
                _ => None,
            };
            let element =
                element.or_else(|| self.arithmetic(name, &operands)).or_else(|| self.bitwise(name, &operands));
            Ok(Array { shape, element: element.ok_or_else(misused)? })
        };
        Some(lower())
    }

    fn conversion(&self, name: &str, a: Value, kind: Option<i128>) -> Option<Lowered<Value>> {
        let rounded =
            |function| if a.scalar.is_floating() { Value::math(function, vec![a.clone()]) } else { a.clone() };
        let integer = integer_of(kind.unwrap_or(self.rules.kinds.integer));
        let same = kind.map_or(Ok(a.scalar), real_of);
        let (value, scalar) = match name {
            "logical" => (a.clone(), Ok(Scalar::Bool)),
            "real" => (a.clone(), real_of(kind.unwrap_or(self.rules.kinds.real))),
            "dble" => (a.clone(), real_of(self.rules.kinds.double)),
            "int" => (a.clone(), integer),
            "nint" => (rounded("round"), integer),
            "floor" => (rounded("floor"), integer),
            "ceiling" => (rounded("ceil"), integer),
            "aint" => (rounded("trunc"), same),
            "anint" => (rounded("round"), same),
            _ => return None,
        };
        Some(scalar.map(|scalar| value.convert(scalar)))
    }

    pub fn share_both(&mut self, a: Value, b: Value, build: impl FnOnce(&mut Self, Value, Value) -> Value) -> Value {
        let scalar = wider(a.scalar, b.scalar);
        self.share(a.convert(scalar), |it, a| it.share(b.convert(scalar), |it, b| build(it, a, b)))
    }

    /// The greater or the lesser of two values. Where they tie or one is a NaN, gfortran's optimised code yields the one
    /// that is constant, or else the second.
    pub fn extreme(&mut self, beats: Operator, a: Value, b: Value) -> Value {
        let (a, b) = if a.number().is_some() { (b, a) } else { (a, b) };
        self.share_both(a, b, |_, a, b| a.clone().binary(beats, b.clone()).choose(a, b))
    }

    fn absolute(&mut self, a: Value) -> Value {
        match a.scalar.is_floating() {
            true => Value::math("fabs", vec![a]),
            false => self.share(a, |_, a| is_negative(&a).choose(a.clone().negate(), a)),
        }
    }

    fn arithmetic(&mut self, name: &str, operands: &[Value]) -> Option<Value> {
        let first = operands.first()?;
        if let ("merge", [a, b, mask]) = (name, operands) {
            return Some(mask.clone().choose(a.clone(), b.clone()));
        }
        let is_real = first.scalar.is_floating();
        let zero = Value::whole(first.scalar, 0);
        let a = first.clone();
        let b = operands.last()?.clone();
        Some(match name {
            _ if operands.iter().any(|operand| operand.scalar == Scalar::Bool) => return None,
            "max" | "min" => {
                let beats = if name == "max" { Greater } else { Less };
                operands[1..].iter().fold(a, |best, next| self.extreme(beats, best, next.clone()))
            }
            "abs" => self.absolute(a),
            "mod" => remainder(a, b),
            "modulo" => self.share_both(a, b, |it, a, b| {
                it.share(remainder(a, b.clone()), |_, rest| {
                    let is_opposed = is_negative(&rest).binary(NotEqual, is_negative(&b));
                    let signed_zero =
                        if is_real { Value::math("copysign", vec![zero.clone(), b.clone()]) } else { zero.clone() };
                    let shifted = is_opposed.choose(rest.clone().binary(Add, b), rest.clone());
                    rest.binary(NotEqual, zero).choose(shifted, signed_zero)
                })
            }),
            "sign" if is_real && self.rules.has_signed_zero => Value::math("copysign", vec![a, b]),
            "sign" if is_real => {
                let unsigned_zero = self.share(b, |_, b| b.clone().binary(Equal, zero.clone()).choose(zero, b));
                Value::math("copysign", vec![a, unsigned_zero])
            }
            "sign" => {
                let size = self.absolute(a);
                self.share(size, |_, size| is_negative(&b).choose(size.clone().negate(), size))
            }
            "dim" => self.share(a.binary(Subtract, b), |_, rest| {
                rest.clone().binary(LessEqual, zero.clone()).choose(zero, rest)
            }),
            "dprod" => a.convert(real_of(self.rules.kinds.double).ok()?).binary(Multiply, b),
            "isnan" => self.share(a, |_, a| is_nan(&a)),
            // Comparing a NaN by order would trap.
            "ieee_is_finite" => self.share(a, |_, a| {
                is_nan(&a).not().and(Value::math("fabs", vec![a.clone()]).binary(LessEqual, huge(a.scalar).into()))
            }),
            "atan" if operands.len() == 2 => Value::math("atan2", vec![a, b]),
            _ => Value::math(name_in_c(name).filter(|_| is_real)?, operands.to_vec()),
        })
    }

    fn bitwise(&mut self, name: &str, operands: &[Value]) -> Option<Value> {
        let a = operands.first()?.clone();
        let b = operands.get(1).unwrap_or(&operands[0]).clone();
        let scalar = Some(a.scalar).filter(|_| operands.iter().all(|it| matches!(it.scalar, Scalar::Signed(_))))?;
        let [ones, zero, one] = [-1, 0, 1].map(|it| Value::whole(scalar, it));
        Some(match name {
            "not" => a.binary(Xor, ones),
            "iand" => a.binary(And, b),
            "ior" => a.binary(Or, b),
            "ieor" => a.binary(Xor, b),
            "shiftl" => self.shift(ShiftLeft, a, b),
            "shiftr" => self.shift(ShiftRight, a, b),
            "shifta" => a.binary(ShiftRight, self.extreme(Less, b, Value::int(bits(scalar) - 1)).convert(scalar)),
            "ishft" => self.share(a, |it, a| {
                it.share(b, |it, b| {
                    let right = it.shift(ShiftRight, a.clone(), b.clone().negate());
                    is_negative(&b).choose(right, it.shift(ShiftLeft, a, b))
                })
            }),
            "btest" => self.shift(ShiftRight, a, b).binary(And, one).binary(NotEqual, zero),
            "ibset" => a.binary(Or, self.shift(ShiftLeft, one, b)),
            "ibclr" => a.binary(And, self.shift(ShiftLeft, one, b).binary(Xor, ones)),
            "ibits" => {
                let mask = self.shift(ShiftLeft, ones.clone(), operands.get(2)?.clone()).binary(Xor, ones);
                self.shift(ShiftRight, a, b).binary(And, mask)
            }
            _ => return None,
        })
    }

    /// Shifts zeros in. Unlike C, Fortran allows a shift by the whole width.
    fn shift(&mut self, operator: Operator, a: Value, by: Value) -> Value {
        let scalar = a.scalar;
        let bytes = a.scalar.bytes() as u8;
        let wide = Scalar::Unsigned(bytes.max(4));
        self.share(by.convert(wide), |_, by| {
            let shifted = a.convert(Scalar::Unsigned(bytes)).convert(wide).binary(operator, by.clone()).convert(scalar);
            by.binary(Less, Value::whole(wide, bits(scalar))).choose(shifted, Value::whole(scalar, 0))
        })
    }
}

fn bits(scalar: Scalar) -> i128 {
    8 * scalar.bytes() as i128
}

pub fn is_nan(a: &Value) -> Value {
    a.clone().binary(NotEqual, a.clone())
}

fn is_negative(a: &Value) -> Value {
    a.clone().binary(Less, Value::whole(a.scalar, 0))
}

fn remainder(a: Value, b: Value) -> Value {
    if a.scalar.is_floating() { Value::math("fmod", vec![a, b]) } else { a.binary(Remainder, b) }
}
