//! The calls of BLAS that kernels make on small arrays, as plain loops.

use super::array::from_one;
use super::object::{Array, Axis, Lowered, Object, View};
use super::{Lowerer, index};
use crate::fortran::effects::{Callee, callee_of};
use crate::fortran::flat::Value;
use crate::fortran::intrinsics::Usage;
use crate::fortran::syntax::{Argument, Expr};
use crate::number::Operator::{Add, Equal, Less, Multiply};
use crate::number::Scalar;

/// Each routine without the letter of its type, and how many arguments it takes.
const ROUTINES: [(&str, usize); 9] = [
    ("dot", 5),
    ("nrm2", 3),
    ("asum", 3),
    ("scal", 4),
    ("copy", 5),
    ("axpy", 6),
    ("ger", 9),
    ("gemv", 11),
    ("gemm", 13),
];

/// One call.
struct Given<'e> {
    name: &'e str,
    scalar: Scalar,
    arguments: &'e [Argument],
}

fn times(a: Value, b: Value) -> Value {
    a.binary(Multiply, b)
}

impl Lowerer<'_> {
    /// Lowers a call, if it is of one of these routines and the program has none of that name.
    pub fn blas(&mut self, name: &str, arguments: &[Argument]) -> Option<Lowered<Object>> {
        let (letter, routine) = name.split_at_checked(1)?;
        let scalar = [("s", Scalar::Float), ("d", Scalar::Double)].into_iter().find(|(known, _)| *known == letter)?.1;
        let is_blas = ROUTINES.contains(&(routine, arguments.len()))
            && arguments.iter().all(|argument| argument.keyword.is_none())
            && callee_of(self.names, self.scope, name, Usage::Subroutine) == Callee::Outside;
        is_blas.then(|| self.unmasked(|it| it.blas_routine(routine, &Given { name, scalar, arguments })))
    }

    fn blas_routine(&mut self, routine: &str, given: &Given) -> Lowered<Object> {
        let result = match routine {
            "gemv" => return self.gemv(given).map(|()| Object::Absent),
            "gemm" => return self.gemm(given).map(|()| Object::Absent),
            "ger" => return self.ger(given).map(|()| Object::Absent),
            "dot" => {
                let n = self.count(given, 0)?;
                let x = self.vector(given, 1, &n)?;
                let y = self.vector(given, 3, &n)?;
                self.total(&x.with(times(x.element.clone(), y.element)))?
            }
            "nrm2" | "asum" => {
                let n = self.count(given, 0)?;
                let x = self.forward_vector(given, 1, &n)?;
                match routine {
                    "nrm2" => self.norm(&x)?,
                    _ => self.total(&x.with(Value::math("fabs", vec![x.element.clone()])))?,
                }
            }
            _ => return self.update(routine, given).map(|()| Object::Absent),
        };
        Ok(self.snapshot(result).into())
    }

    fn update(&mut self, routine: &str, given: &Given) -> Lowered<()> {
        let n = self.count(given, 0)?;
        if routine == "copy" {
            let x = self.vector(given, 1, &n)?;
            let y = self.vector(given, 3, &n)?;
            return self.assign_elements(&y, &x.element, None);
        }
        let alpha = self.factor(given, 1)?;
        if routine == "scal" {
            let x = self.forward_vector(given, 2, &n)?;
            return self.assign_elements(&x, &times(alpha, x.element.clone()), None);
        }
        let x = self.vector(given, 2, &n)?;
        let y = self.vector(given, 4, &n)?;
        let sum = y.element.clone().binary(Add, times(alpha.clone(), x.element));
        self.branch(is_zero(&alpha), |_| Ok(()), |it| it.assign_elements(&y, &sum, None))
    }

    fn ger(&mut self, given: &Given) -> Lowered<()> {
        let m = self.count(given, 0)?;
        let n = self.count(given, 1)?;
        let alpha = self.factor(given, 2)?;
        let x = self.vector(given, 3, &m)?;
        let y = self.vector(given, 5, &n)?;
        let a = self.matrix(given, 7, [m, n], false)?;
        let term = times(x.element, times(alpha.clone(), y.element.at(&[Value::position(1)])));
        let sum = a.element.clone().binary(Add, term);
        self.branch(is_zero(&alpha), |_| Ok(()), |it| it.assign_elements(&a, &sum, None))
    }

    fn gemv(&mut self, given: &Given) -> Lowered<()> {
        let is_transposed = is_transposed(given, 0)?;
        let m = self.count(given, 1)?;
        let n = self.count(given, 2)?;
        let (rows, inner) = if is_transposed { (n, m) } else { (m, n) };
        let factors = [self.factor(given, 3)?, self.factor(given, 8)?];
        let x = self.vector(given, 6, &inner)?;
        let y = self.vector(given, 9, &rows)?;
        let a = self.matrix(given, 4, [rows, inner.clone()], is_transposed)?;
        let is_empty = inner.binary(Less, Value::int(1));
        self.branch(is_empty, |_| Ok(()), |it| it.scaled_product(factors, &a, &x, &y))
    }

    fn gemm(&mut self, given: &Given) -> Lowered<()> {
        let m = self.count(given, 2)?;
        let n = self.count(given, 3)?;
        let k = self.count(given, 4)?;
        let factors = [self.factor(given, 5)?, self.factor(given, 10)?];
        let a = self.matrix(given, 6, [m.clone(), k.clone()], is_transposed(given, 0)?)?;
        let b = self.matrix(given, 8, [k, n.clone()], is_transposed(given, 1)?)?;
        let c = self.matrix(given, 11, [m, n], false)?;
        self.scaled_product(factors, &a, &b, &c)
    }

    /// `c = alpha * matmul(a, b) + beta * c`. What a zero multiplies is not read, and so may be a NaN.
    fn scaled_product(&mut self, [alpha, beta]: [Value; 2], a: &Array, b: &Array, c: &Array) -> Lowered<()> {
        let zero = Value::whole(c.scalar(), 0);
        self.for_each(&c.shape, |it, positions| {
            let (row, column) = positions.split_at(1);
            let along = [Value::position(0)];
            let term = times(a.element.at(&[row, &along].concat()), b.element.at(&[&along, column].concat()));
            let sum = it.total(&Array { shape: vec![a.shape[1].clone()], element: term })?;
            let target = c.element.at(positions);
            let product = is_zero(&alpha).choose(zero, times(alpha, sum));
            // Without a factor of 1, an increment is seen to be one.
            let is_one = beta.number().is_some_and(|beta| beta.as_real() == 1.0);
            let old = if is_one { target.clone() } else { times(beta.clone(), target.clone()) };
            it.store(&target, is_zero(&beta).choose(product.clone(), old.binary(Add, product)))
        })
    }

    fn count(&mut self, given: &Given, position: usize) -> Lowered<Value> {
        let count = self.index(&given.arguments[position].value)?;
        Ok(self.settled(&count))
    }

    fn factor(&mut self, given: &Given, position: usize) -> Lowered<Value> {
        let factor = self.value(&given.arguments[position].value)?;
        if factor.scalar == given.scalar { Ok(self.snapshot(factor)) } else { Err(given.misused()) }
    }

    /// The numbers that follow one another from an argument on.
    fn sequence(&mut self, given: &Given, position: usize) -> Lowered<View> {
        let view = match self.evaluate(&given.arguments[position].value)? {
            Object::Stored(view) if view.is_even() => self.settled_view(&view),
            Object::Computed(array) => self.stored(&array)?,
            _ => return Err(given.misused()),
        };
        if view.scalar == given.scalar { Ok(view) } else { Err(given.misused()) }
    }

    /// The argument at `position`, with the increment that follows it. A negative one starts from the far end.
    fn vector(&mut self, given: &Given, position: usize, length: &Value) -> Lowered<Array> {
        let view = self.sequence(given, position)?;
        let increment = self.count(given, position + 1)?;
        let stride = index::times(&spacing(&view), &increment);
        let far_end = index::times(&index::minus(&Value::int(1), length), &stride);
        let offset = index::plus(&view.offset, &increment.binary(Less, Value::int(0)).choose(far_end, Value::int(0)));
        let axes = vec![Axis { lower: Value::int(1), extent: Some(length.clone()), stride }];
        View { offset, axes, ..view }.array()
    }

    /// The same, for the routines whose libraries differ on an increment that is not positive.
    fn forward_vector(&mut self, given: &Given, position: usize, length: &Value) -> Lowered<Array> {
        if self.count(given, position + 1)?.integer() <= Some(0) {
            return Err(format!("the increment of `{}` is no positive constant", given.name));
        }
        self.vector(given, position, length)
    }

    /// The argument at `position`, with the leading dimension that follows it.
    fn matrix(&mut self, given: &Given, position: usize, shape: [Value; 2], is_transposed: bool) -> Lowered<Array> {
        let view = self.sequence(given, position)?;
        let leading = index::times(&spacing(&view), &self.count(given, position + 1)?);
        let mut axes = from_one(&shape);
        axes[usize::from(is_transposed)].stride = spacing(&view);
        axes[usize::from(!is_transposed)].stride = leading;
        View { axes, ..view }.array()
    }
}

impl Given<'_> {
    fn misused(&self) -> String {
        format!("it gives `{}` a value of another kind, or a section with gaps", self.name)
    }
}

fn spacing(view: &View) -> Value {
    view.axes.first().map_or(Value::int(1), |axis| axis.stride.clone())
}

fn is_zero(factor: &Value) -> Value {
    factor.clone().binary(Equal, Value::whole(factor.scalar, 0))
}

fn is_transposed(given: &Given, position: usize) -> Lowered<bool> {
    match &given.arguments[position].value {
        Expr::Text(word) if word.starts_with(['n', 'N']) => Ok(false),
        Expr::Text(word) if word.starts_with(['t', 'T', 'c', 'C']) => Ok(true),
        _ => Err(format!("whether `{}` transposes is no literal", given.name)),
    }
}
