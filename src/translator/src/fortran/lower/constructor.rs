//! Array constructors.

use super::array::from_one;
use super::object::{Array, Class, Lowered, View, size};
use super::{Lowerer, index};
use crate::fortran::flat::Value;
use crate::fortran::syntax::{Counter, Expr, Type};
use crate::number::{Operator, Scalar};

impl Lowerer<'_> {
    pub fn constructor(&mut self, ty: Option<&Type>, items: &[Expr]) -> Lowered<Array> {
        let mut parts = Vec::new();
        self.unmasked(|it| it.append_items(items, &mut parts))?;
        let scalar = match ty.map(|ty| self.class(ty)).transpose()? {
            Some(Class::Number(scalar, _)) => scalar,
            _ => parts.first().map_or(Scalar::INT, Array::scalar),
        };
        match parts.iter().map(Array::elements).collect::<Option<Vec<_>>>() {
            Some(elements) => self.gather(scalar, elements.into_iter().flatten().collect(), None),
            None => self.joined(scalar, &parts),
        }
    }

    fn append_items(&mut self, items: &[Expr], parts: &mut Vec<Array>) -> Lowered<()> {
        for item in items {
            let Expr::ImpliedDo(inner, counter) = item else {
                let array = self.array(item)?;
                self.spend(size(&array.shape).unwrap_or(0))?;
                parts.push(array);
                continue;
            };
            let Counter { name, first, last, step } = &**counter;
            let step = step.as_ref().map_or(Ok(Value::int(1)), |step| self.index(step))?;
            let first = self.index(first)?;
            let last = self.index(last)?;
            let [first, last, step] = [first, last, step].map(|bound| self.settled(&bound));
            let count = index::count(&first, &last, &step);
            let at = |iteration: &Value| index::plus(&first, &index::times(iteration, &step));
            let Some(iterations) = count.integer() else {
                let [item] = &inner[..] else {
                    return Err("an implied `do` of run-time length has several items".into());
                };
                self.limit(&count, None);
                parts.push(self.tabulate(&[count], |it, iteration| {
                    it.with_counter(name, at(&iteration[0]), |it| it.value(item))
                })?);
                continue;
            };
            for iteration in 0..iterations {
                self.with_counter(name, at(&Value::int(iteration)), |it| it.append_items(inner, parts))?;
            }
        }
        Ok(())
    }

    fn with_counter<T>(&mut self, name: &str, value: Value, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.overrides.push((self.scope, name.into(), value.into()));
        let result = lower(self);
        self.overrides.pop();
        result
    }

    /// A new array with the elements of all the parts, of which some have a size that is not constant.
    fn joined(&mut self, scalar: Scalar, parts: &[Array]) -> Lowered<Array> {
        let mut starts = vec![Value::int(0)];
        for part in parts {
            let mut size = Value::int(1);
            for extent in &part.shape {
                let extent = self.extreme(Operator::Greater, extent.clone(), Value::int(0));
                size = index::times(&size, &self.settled(&extent));
            }
            starts.push(index::plus(&starts[starts.len() - 1], &size));
        }
        let length = &starts[parts.len()..];
        self.limit(&length[0], None);
        let whole = self.scratch(scalar, length, None);
        for (part, start) in parts.iter().zip(&starts) {
            let place = View { offset: start.clone(), axes: from_one(&part.shape), ..whole.clone() };
            self.assign_elements(&place.array()?, &part.element, None)?;
        }
        whole.array()
    }
}
