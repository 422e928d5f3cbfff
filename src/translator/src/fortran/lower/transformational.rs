//! The intrinsics that reduce or rearrange arrays.

use super::array::{common_shape, from_one};
use super::elemental::is_nan;
use super::inquiry::huge;
use super::object::{Array, Lowered, View, size};
use super::variable::integer_of;
use super::{Lowerer, index};
use crate::fortran::flat::{Step, Value};
use crate::fortran::syntax::{Argument, Expr, in_order};
use crate::number::Operator::{self, *};
use crate::number::Scalar;

/// A reduction of up to this many elements is one expression.
const MAX_UNROLLED: usize = 16;

#[derive(Clone, Copy)]
enum Reduction {
    Arithmetic(Operator),
    /// The elements that compare thus with all the others.
    Extreme(Operator),
    Any,
    All,
}

/// The arguments that were given, in the order of the intrinsic's parameters.
struct Given<'e>(Vec<Option<&'e Expr>>);

impl<'e> Given<'e> {
    fn needed(&self, position: usize) -> Lowered<&'e Expr> {
        self.0[position].ok_or("it leaves out an argument of an intrinsic".into())
    }
}

impl Reduction {
    fn identity(self, scalar: Scalar) -> Value {
        match self {
            Self::Arithmetic(operator) => Value::whole(scalar, (operator == Multiply).into()),
            Self::Extreme(Less) => huge(scalar).into(),
            Self::Extreme(_) if scalar.is_floating() => huge(scalar).negate().into(),
            Self::Extreme(_) => Value::whole(scalar, -huge(scalar).as_integer() - 1),
            Self::Any | Self::All => Value::truth(matches!(self, Self::All)),
        }
    }
}

/// An array's elements, if they may stand in one expression. Those that share a variable must not meet in one.
fn unrolled(array: &Array) -> Option<Vec<Value>> {
    if size(&array.shape)? <= MAX_UNROLLED && !array.element.has_let() {
        return Some(array.elements()?.collect());
    }
    array.elements()?.map(|element| element.number().map(Value::from)).collect()
}

impl Lowerer<'_> {
    pub fn transformational(&mut self, name: &str, arguments: &[Argument]) -> Option<Lowered<Array>> {
        type Lower<'a> = fn(&mut Lowerer<'a>, &str, &Given) -> Lowered<Array>;
        let (parameters, lower): (&[&str], Lower) = match name {
            "sum" | "product" | "maxval" | "minval" | "maxloc" | "minloc" => {
                (&["array", "dim", "mask"], Self::reduction)
            }
            "any" | "all" | "count" => (&["mask", "dim"], Self::reduction),
            "norm2" => (&["x", "dim"], Self::reduction),
            "dot_product" => (&["vector_a", "vector_b"], Self::product),
            "matmul" => (&["matrix_a", "matrix_b"], Self::product),
            "transpose" => (&["matrix"], Self::transpose),
            "reshape" => (&["source", "shape"], Self::reshape),
            "spread" => (&["source", "dim", "ncopies"], Self::spread),
            "cshift" => (&["array", "shift", "dim"], Self::rotate),
            _ => return None,
        };
        let given = in_order(arguments, parameters)
            .ok_or_else(|| format!("it gives `{name}` an argument that is not converted"));
        Some(given.and_then(|given| lower(self, name, &Given(given))))
    }

    fn dimension(&mut self, given: &Expr, rank: usize) -> Lowered<usize> {
        let dimension = usize::try_from(self.integer(given)? - 1).ok().filter(|dimension| *dimension < rank);
        dimension.ok_or("it names a dimension that is not there".into())
    }

    fn reduction(&mut self, name: &str, given: &Given) -> Lowered<Array> {
        let array = self.array(given.needed(0)?)?;
        let mut dimension = given.0[1];
        let mut mask = given.0.get(2).copied().flatten();
        if let Some(second) = dimension
            && self.apart(|it| it.evaluate(second)?.scalar())?.1 == Scalar::Bool
        {
            mask = dimension.take();
        }
        let dimension = dimension.map(|it| self.dimension(it, array.shape.len())).transpose()?;
        let mask = mask.map_or(Ok(Value::truth(true)), |mask| self.logical(mask).map(|it| it.element))?;
        let element = array.element.clone();
        let (reduction, element) = match name {
            "maxloc" | "minloc" => return self.location(name, &array, &mask, dimension.is_some()),
            "sum" => (Reduction::Arithmetic(Add), element),
            "product" => (Reduction::Arithmetic(Multiply), element),
            "maxval" => (Reduction::Extreme(Greater), element),
            "minval" => (Reduction::Extreme(Less), element),
            "any" => (Reduction::Any, element),
            "all" => (Reduction::All, element),
            "count" => (Reduction::Arithmetic(Add), element.convert(integer_of(self.rules.kinds.integer)?)),
            _ => return self.along(&array, &mask, dimension, |it, line, _| it.norm(line)),
        };
        self.along(&array.with(element), &mask, dimension, |it, line, mask| match reduction {
            Reduction::Extreme(beats) if line.scalar().is_floating() => it.extreme_real(line, mask, beats),
            _ => {
                let element = mask.clone().choose(line.element.clone(), reduction.identity(line.scalar()));
                it.reduce(&line.with(element), reduction)
            }
        })
    }

    /// Reduces each line along a dimension, or without one, the whole array. `reduce` gets the line's mask too.
    fn along(
        &mut self,
        array: &Array,
        mask: &Value,
        dimension: Option<usize>,
        reduce: impl Fn(&mut Self, &Array, &Value) -> Lowered<Value>,
    ) -> Lowered<Array> {
        let Some(dimension) = dimension else { return reduce(self, array, mask).map(|it| self.snapshot(it).into()) };
        let mut others = array.shape.clone();
        let line = vec![others.remove(dimension)];
        self.tabulate(&others, |it, positions| {
            let mut positions = positions.to_vec();
            positions.insert(dimension, Value::position(0));
            reduce(it, &Array { shape: line.clone(), element: array.element.at(&positions) }, &mask.at(&positions))
        })
    }

    /// The first of the greatest or least of the selected reals. It is a NaN only if all of them are.
    fn extreme_real(&mut self, array: &Array, mask: &Value, beats: Operator) -> Lowered<Value> {
        let if_none = Reduction::Extreme(beats).identity(array.scalar());
        let wins = |next: &Value, best: &Value| next.clone().binary(beats, best.clone()).or(is_nan(best));
        if let Some(elements) = unrolled(array).filter(|_| mask.integer() == Some(1)) {
            let better =
                |best, next| self.share_both(best, next, |_, best, next| wins(&next, &best).choose(next, best));
            return Ok(elements.into_iter().reduce(better).unwrap_or(if_none));
        }
        let (best, so_far) = self.temporary("best", if_none);
        let (started, has_started) = self.temporary("started", Value::truth(false));
        self.for_each(&array.shape, |it, positions| {
            let steps = it.steps_of(|it| {
                let next = it.snapshot(array.element.at(positions));
                it.set(&best, has_started.not().or(wins(&next, &so_far)).choose(next, so_far.clone()));
                it.set(&started, Value::truth(true));
                Ok(())
            })?;
            it.steps.push(Step::If(mask.at(positions), steps, Vec::new()));
            Ok(())
        })?;
        Ok(so_far)
    }

    pub fn total(&mut self, array: &Array) -> Lowered<Value> {
        self.reduce(array, Reduction::Arithmetic(Add))
    }

    fn reduce(&mut self, array: &Array, reduction: Reduction) -> Lowered<Value> {
        let identity = reduction.identity(array.scalar());
        let combine = |it: &mut Self, total: Value, next: Value| match reduction {
            Reduction::Arithmetic(operator) => total.binary(operator, next),
            Reduction::Extreme(beats) => it.extreme(beats, total, next),
            Reduction::Any => total.or(next),
            Reduction::All => total.and(next),
        };
        if let Some(elements) = unrolled(array) {
            // A sum starts from zero, so negative zeros add up to a positive one.
            let has_zero = matches!(reduction, Reduction::Arithmetic(Add)) && array.scalar().is_floating();
            let terms = has_zero.then(|| identity.clone()).into_iter().chain(elements);
            return Ok(terms.reduce(|a, b| combine(self, a, b)).unwrap_or(identity));
        }
        let (variable, total) = self.temporary("total", identity);
        self.for_each(&array.shape, |it, positions| {
            let next = combine(it, total.clone(), array.element.at(positions));
            it.set(&variable, next);
            Ok(())
        })?;
        Ok(total)
    }

    /// Scaled by the largest element where the squares would overflow or vanish.
    pub fn norm(&mut self, array: &Array) -> Lowered<Value> {
        let scalar = array.scalar();
        let sizes = array.with(Value::math("fabs", vec![array.element.clone()]));
        let largest = self.reduce(&sizes, Reduction::Extreme(Greater)).map(|it| self.snapshot(it))?;
        let limit = Value::whole(scalar, 1 << if scalar == Scalar::Float { 30 } else { 100 });
        let is_within =
            |low: Value, high: Value| largest.clone().binary(Greater, low).and(largest.clone().binary(LessEqual, high));
        let is_tiny = is_within(Value::int(0), Value::int(1).binary(Divide, limit.clone()));
        let is_extreme = is_tiny.or(is_within(limit, huge(scalar).into()));
        let scale = self.snapshot(is_extreme.choose(largest, Value::whole(scalar, 1)));
        let square =
            self.share(array.element.clone().binary(Divide, scale.clone()), |_, it| it.clone().binary(Multiply, it));
        let sum = self.reduce(&array.with(square), Reduction::Arithmetic(Add))?;
        Ok(scale.binary(Multiply, Value::math("sqrt", vec![sum])))
    }

    /// Where the first of the greatest or least elements is, or zeros if there is none. Any number beats a NaN.
    fn location(&mut self, name: &str, array: &Array, mask: &Value, is_scalar: bool) -> Lowered<Array> {
        if is_scalar && array.shape.len() > 1 {
            return Err(format!("it applies `{name}` along one dimension of several"));
        }
        let integer = integer_of(self.rules.kinds.integer)?;
        let (best, so_far) = self.temporary("best", Value::whole(array.scalar(), 0));
        let places: Vec<_> = array.shape.iter().map(|_| self.temporary("place", Value::whole(integer, 0))).collect();
        let is_first = places.first().ok_or("it looks for a place in a scalar")?.1.clone().binary(Equal, Value::int(0));
        self.for_each(&array.shape, |it, positions| {
            let (evaluation, element) = it.apart(|it| Ok(it.snapshot(array.element.at(positions))))?;
            let mut wins = element.clone().binary(if name == "maxloc" { Greater } else { Less }, so_far.clone());
            if element.scalar.is_floating() {
                wins = wins.or(is_nan(&so_far).and(is_nan(&element).not()));
            }
            let steps = it.steps_of(|it| {
                it.set(&best, element);
                for ((place, _), at) in places.iter().zip(positions) {
                    it.set(place, index::plus(at, &Value::int(1)));
                }
                Ok(())
            })?;
            let selected = evaluation.into_iter().chain([Step::If(is_first.or(wins), steps, Vec::new())]);
            it.steps.push(Step::If(mask.at(positions), selected.collect(), Vec::new()));
            Ok(())
        })?;
        let mut places: Vec<Value> = places.into_iter().map(|(_, load)| load).collect();
        if is_scalar { Ok(places.remove(0).into()) } else { self.gather(integer, places, None) }
    }

    /// Contracts the last dimension of one array with the first of another.
    fn product(&mut self, _: &str, given: &Given) -> Lowered<Array> {
        let a = self.array(given.needed(0)?)?;
        let b = self.array(given.needed(1)?)?;
        let (Some((inner_a, rows)), Some((inner_b, columns))) = (a.shape.split_last(), b.shape.split_first()) else {
            return Err("it has a product of scalars".into());
        };
        let inner = common_shape([inner_a, inner_b].map(std::slice::from_ref))?;
        self.tabulate(&[rows, columns].concat(), |it, positions| {
            let (row, column) = positions.split_at(rows.len());
            let along = &[Value::position(0)][..];
            let a = a.element.at(&[row, along].concat());
            let b = b.element.at(&[along, column].concat());
            let (element, reduction) = match a.scalar {
                Scalar::Bool => (a.and(b), Reduction::Any),
                _ => (a.binary(Multiply, b), Reduction::Arithmetic(Add)),
            };
            it.reduce(&Array { shape: inner.clone(), element }, reduction)
        })
    }

    fn transpose(&mut self, _: &str, given: &Given) -> Lowered<Array> {
        let Array { mut shape, element } = self.array(given.needed(0)?)?;
        shape.reverse();
        Ok(Array { shape, element: element.at(&[1, 0].map(Value::position)) })
    }

    fn reshape(&mut self, _: &str, given: &Given) -> Lowered<Array> {
        let source = self.array(given.needed(0)?)?;
        let shape = self.array(given.needed(1)?)?;
        let shape: Vec<Value> = shape.elements().into_iter().flatten().map(|it| it.convert(Scalar::INT)).collect();
        if shape.is_empty() {
            return Err("it reshapes an array to a rank that is not known".into());
        }
        let Some(length) = size(&shape).filter(|length| Some(*length) <= size(&source.shape)) else {
            let copy = self.stored(&source)?;
            let shape: Vec<Value> = shape.iter().map(|extent| self.settled(extent)).collect();
            for extent in &shape {
                self.limit(extent, None);
            }
            return View { axes: from_one(&shape), ..copy }.array();
        };
        self.spend(length)?;
        self.gather(source.scalar(), source.elements().into_iter().flatten().take(length).collect(), Some(shape))
    }

    fn spread(&mut self, _: &str, given: &Given) -> Lowered<Array> {
        let Array { mut shape, element } = self.array(given.needed(0)?)?;
        let dimension = self.dimension(given.needed(1)?, shape.len() + 1)?;
        shape.insert(dimension, index::count(&Value::int(1), &self.index(given.needed(2)?)?, &Value::int(1)));
        self.limit(&shape[dimension], None);
        let others: Vec<Value> = (0..shape.len()).filter(|it| *it != dimension).map(Value::position).collect();
        Ok(Array { shape, element: element.at(&others) })
    }

    fn rotate(&mut self, _: &str, given: &Given) -> Lowered<Array> {
        let array = self.array(given.needed(0)?)?;
        let shift = self.index(given.needed(1)?)?;
        let dimension = given.0[2].map_or(Ok(0), |it| self.dimension(it, array.shape.len()))?;
        let extent = self.snapshot(array.shape.get(dimension).ok_or("it shifts a scalar")?.clone());
        let forwards = self.snapshot(shift.binary(Remainder, extent.clone()).binary(Add, extent.clone()));
        let mut positions: Vec<Value> = (0..array.shape.len()).map(Value::position).collect();
        positions[dimension] = Value::position(dimension).binary(Add, forwards).binary(Remainder, extent);
        Ok(array.with(array.element.at(&positions)))
    }
}
