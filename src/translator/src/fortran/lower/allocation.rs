//! A kernel's own allocatables and pointers.
//!
//! An allocatable is an automatic array whose bounds are variables. A pointer is another name for its target, from its
//! assignment to the end of that list of statements.

use std::rc::Rc;

use super::Lowerer;
use super::lowerer::Allocatable;
use super::object::{Array, Class, Lowered, Object, View, packed};
use super::variable::Bounds;
use crate::fortran::effects::Named;
use crate::fortran::flat::{Home, Value, Variable};
use crate::fortran::names::Declared;
use crate::fortran::syntax::{Argument, Data, Expr, Storage};
use crate::number::{Operator, Scalar};

impl<'a> Lowerer<'a> {
    pub fn allocatable(&mut self, name: &str, data: &Data) -> Lowered<Object> {
        let Class::Number(scalar, _) = self.class_of(name, data)? else {
            return Err(format!("`{name}` is an allocatable of a derived type"));
        };
        let array = self.unsized_automatic(name, scalar, data.bounds.len());
        let (is_allocated, _) = self.temporary("is_allocated", Value::truth(false));
        let mut bounds = Vec::new();
        for _ in &data.bounds {
            let (lower, _) = self.temporary("lower", Value::int(1));
            bounds.push([lower, self.variable("extent", Scalar::INT, Some(1), Home::Local)]);
        }
        let axes =
            packed(bounds.iter().map(|[lower, extent]| (Value::of(lower), Some(Value::of(extent)))), Value::int(1));
        self.allocations.arrays.insert(array.id, Allocatable { array: array.clone(), is_allocated, bounds });
        Ok(Object::Stored(View::whole(array, scalar, axes)))
    }

    /// If the object is one of the kernel's allocatables, whether it is allocated.
    pub fn is_allocated(&self, object: &Object) -> Option<Value> {
        let Object::Stored(view) = object else { return None };
        let allocatable = self.allocations.arrays.get(&view.variable.id)?;
        (view.axes.len() == allocatable.bounds.len()).then(|| Value::of(&allocatable.is_allocated))
    }

    /// The local of the kernel or a helper that an expression is the name of, if it has this storage.
    fn own(&self, expression: &Expr, storage: Storage) -> Option<Declared<'a>> {
        let name = expression.name()?;
        let (declared, data) = self.names.variable(self.scope, name)?;
        let is_local = self.active.contains(&declared.owner) && !self.names.scope(declared.owner).has_member(name);
        let is_plain = data.obstacle.is_none() && data.common_block.is_none();
        (data.storage == storage && is_local && is_plain).then_some(declared)
    }

    fn own_allocatable(&mut self, expression: &Expr) -> Option<Allocatable> {
        let object = self.own(expression, Storage::Allocatable).map(|declared| self.declared(declared))?;
        self.allocations.arrays.get(&object.views().first()?.variable.id).cloned()
    }

    /// Lowers an `allocate`, or a `deallocate`.
    pub fn allocate(&mut self, items: &[Argument], allocates: bool) -> Lowered<()> {
        for Argument { keyword, value } in items {
            let (name, ranges) = match (keyword.as_deref(), value) {
                (Some("stat"), status) => {
                    self.value(status).and_then(|status| self.store(&status, Value::int(0)))?;
                    continue;
                }
                (Some(other), _) => return Err(format!("it has an `allocate` or a `deallocate` with `{other}`")),
                (None, Expr::Apply(name, ranges)) => (&**name, ranges.iter().map(|it| it.value.clone()).collect()),
                (None, name) => (name, Vec::new()),
            };
            let unfit =
                || format!("it allocates or frees `{}`, which is no plain local", name.variable().unwrap_or(""));
            let allocatable = self.own_allocatable(name).ok_or_else(unfit)?;
            if allocates {
                let bounds = self.bounds(&ranges)?;
                self.give_bounds(&allocatable, bounds)?;
            } else {
                self.set(&allocatable.is_allocated, Value::truth(false));
            }
        }
        Ok(())
    }

    fn give_bounds(&mut self, allocatable: &Allocatable, bounds: Bounds) -> Lowered<()> {
        let shape: Vec<Value> = bounds.iter().filter_map(|(_, extent)| extent.clone()).collect();
        if shape.len() != allocatable.bounds.len() {
            return Err(format!("it gives `{}` bounds of another rank", allocatable.array.name));
        }
        self.give_size(&allocatable.array, &shape);
        for ([lower, extent], ((new_lower, _), new_extent)) in
            allocatable.bounds.iter().zip(bounds.into_iter().zip(shape))
        {
            self.set(lower, new_lower);
            self.set(extent, new_extent);
        }
        self.set(&allocatable.is_allocated, Value::truth(true));
        Ok(())
    }

    /// Gives the target of an assignment the value's shape, if it is a whole allocatable. Yields what to assign.
    pub fn reallocate(&mut self, target: &Expr, value: Object) -> Lowered<Object> {
        let Some(allocatable) = self.own_allocatable(target) else { return Ok(value) };
        let Array { shape, element } = value.array()?;
        let keeps_shape = |extent: &Value, own: &Rc<Variable>| *extent == Value::of(own);
        if shape.len() != allocatable.bounds.len()
            || (!shape.is_empty() && shape.iter().zip(&allocatable.bounds).all(|(new, [_, own])| keeps_shape(new, own)))
        {
            return Ok(value);
        }
        let lowers: Vec<Value> = match &value {
            Object::Stored(view) => view.axes.iter().map(|axis| axis.lower.clone()).collect(),
            _ => vec![Value::int(1); shape.len()],
        };
        // The value must not follow the bounds that are about to change.
        let own: Vec<_> = allocatable.bounds.iter().flatten().chain([&allocatable.array]).collect();
        let is_own = |part: &Value| own.iter().any(|variable| part.loads(variable));
        let value = match shape.iter().chain([&element]).flat_map(Value::parts).any(is_own) {
            true => Object::Stored(self.stored(&value.array()?)?),
            false => value,
        };
        let shape: Vec<Value> = value.array()?.shape.iter().map(|extent| self.settled(extent)).collect();
        let mut fits = Value::of(&allocatable.is_allocated);
        for (extent, [_, own]) in shape.iter().zip(&allocatable.bounds) {
            fits = fits.and(Value::of(own).binary(Operator::Equal, extent.clone()));
        }
        let mut bounds = Vec::new();
        for ((lower, extent), [own, _]) in lowers.into_iter().zip(shape).zip(&allocatable.bounds) {
            bounds.push((self.snapshot(fits.clone().choose(Value::of(own), lower)), Some(extent)));
        }
        self.give_bounds(&allocatable, bounds).map(|()| value)
    }

    pub fn point(&mut self, pointer: &Expr, target: &Expr) -> Lowered<()> {
        let Declared { owner, name, .. } =
            self.own(pointer, Storage::Pointer).ok_or("it assigns to a pointer that is no plain local")?;
        let key = (owner, name.to_owned());
        // A loop may come round to the statements before this one, and a branch goes on to those after it.
        if self.allocations.pointers.iter().any(|(known, depth)| *known == key && *depth != self.depth) {
            return Err(format!("the target of `{name}` depends on a branch or a loop"));
        }
        let target = self.evaluate(target).and_then(|target| self.pinned(target))?;
        self.allocations.pointers.push((key.clone(), self.depth));
        self.retarget(key, target);
        Ok(())
    }

    /// For the end of a list of statements.
    pub fn forget_pointers(&mut self) {
        let depth = self.depth;
        while let Some((key, _)) = self.allocations.pointers.pop_if(|(_, own)| *own == depth) {
            if self.active.contains(&key.0) {
                let reason = format!("the target of `{}` depends on a branch or a loop", key.1);
                self.retarget(key, Object::Unusable(reason));
            }
        }
    }

    fn retarget(&mut self, pointer: Named, target: Object) {
        // A helper that has been made for the old target no longer serves.
        let entry = self.label();
        self.helpers.entries.insert(pointer.0, entry);
        self.objects.insert(pointer, target);
    }
}
