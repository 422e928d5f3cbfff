//! Calls, which are inlined.

use super::array::common_shape;
use super::lowerer::Target;
use super::object::{Array, Axis, Class, Lowered, Object, Record, Subscript, View, packed};
use super::{Lowerer, index};
use crate::fortran::flat::Value;
use crate::fortran::names::{Declared, Meaning};
use crate::fortran::syntax::{Argument, Data, Expr, ScopeId, in_order};

/// Each actual argument, with its keyword.
pub type Actuals<'e> = Vec<(Option<&'e str>, Object)>;

impl<'a> Lowerer<'a> {
    /// Where the statement function of this name is kept, if there is one.
    pub fn formula_key(&self, name: &str) -> (ScopeId, String) {
        let owner = match self.names.find(self.scope, name) {
            Meaning::Declared(declared) => declared.owner,
            _ => self.names.unit_of(self.scope),
        };
        (owner, format!("{name}()"))
    }

    pub fn formula(
        &mut self,
        name: &str,
        parameters: &[String],
        body: &Expr,
        arguments: &[Argument],
    ) -> Lowered<Object> {
        let scalar = self.named(name)?.scalar()?;
        let values = arguments.iter().map(|argument| self.value(&argument.value).map(Object::from));
        let values = values.collect::<Lowered<_>>()?;
        let key = self.formula_key(name);
        self.inline_or_call(key.clone(), values, |it, values| {
            let mut meanings = Vec::new();
            for (parameter, value) in parameters.iter().zip(values) {
                meanings.push((key.0, parameter.clone(), it.snapshot(value.array()?.element).into()));
            }
            // The definition is put away meanwhile, so that one which calls itself is not found.
            let definition = it.objects.remove(&key);
            let outer = std::mem::replace(&mut it.overrides, meanings);
            let result = it.within(key.0, |it| it.value(body));
            it.overrides = outer;
            it.objects.extend(definition.map(|definition| (key.clone(), definition)));
            Ok(result?.convert(scalar).into())
        })
    }

    pub fn structure(&mut self, ty: ScopeId, arguments: &[Argument]) -> Lowered<Object> {
        let given =
            in_order(arguments, &self.names.scope(ty).members).ok_or("it builds a record of unknown components")?;
        let mut fields = Vec::new();
        for ((name, data), given) in self.components(ty).zip(given) {
            let value = match (given, &data.initial) {
                (Some(given), _) => self.evaluate(given)?,
                (None, Some(default)) => self.within(ty, |it| it.evaluate(default))?,
                (None, None) => return Err(format!("it builds a record without `{name}`")),
            };
            let (class, bounds) = self.within(ty, |it| it.plain_component(name, data))?;
            let Class::Number(scalar, _) = class else {
                fields.push((name.into(), value));
                continue;
            };
            let element = value.array()?.element.convert(scalar);
            let shape = bounds.iter().filter_map(|it| it.1.clone());
            let mut field = self.frozen(&Array { shape: shape.collect(), element })?;
            if let Object::Stored(view) = &mut field {
                view.axes = packed(bounds, Value::int(1));
            }
            fields.push((name.into(), field));
        }
        Ok(Object::Record(Record { ty, rank: 0, fields }))
    }

    /// The actual argument of each dummy.
    pub fn matched(&self, procedure: ScopeId, actuals: &Actuals) -> Option<Vec<Object>> {
        let dummies = &self.names.scope(procedure).members;
        let mut matched = vec![Object::Absent; dummies.len()];
        for (position, (keyword, actual)) in actuals.iter().enumerate() {
            let position = keyword.map_or(Some(position), |keyword| dummies.iter().position(|it| it == keyword))?;
            *matched.get_mut(position)? = actual.clone();
        }
        Some(matched)
    }

    pub fn call(&mut self, procedure: ScopeId, actuals: Actuals) -> Lowered<Object> {
        let scope = self.names.scope(procedure);
        let actuals =
            self.matched(procedure, &actuals).ok_or_else(|| format!("it gives `{}` too many arguments", scope.name))?;
        if !scope.is_elemental || actuals.iter().all(|actual| actual.rank() == 0) {
            let (steps, result) = self.apart(|it| it.inline(procedure, actuals.clone()))?;
            self.check_overlaps(procedure, &actuals, &steps)?;
            self.steps.extend(steps);
            return Ok(result);
        }
        let actuals = if scope.result.is_none() { self.evaluated_first(procedure, &actuals)? } else { actuals };
        let arrays =
            actuals.iter().filter(|actual| actual.rank() > 0).map(Object::array).collect::<Lowered<Vec<_>>>()?;
        let shape = common_shape(arrays.iter().map(|array| &array.shape[..]))?;
        let at = |it: &mut Self, positions: &[Value]| {
            it.inline(procedure, actuals.iter().map(|actual| element_of(actual, positions)).collect::<Lowered<_>>()?)
        };
        if scope.result.is_none() {
            return self.for_each(&shape, |it, positions| at(it, positions).map(drop)).map(|()| Object::Absent);
        }
        let element = |it: &mut Self, positions: &[Value]| Ok(at(it, positions)?.array()?.element);
        self.tabulate(&shape, |it, positions| it.under_mask(positions, element)).map(Object::Computed)
    }

    /// The arguments of an elemental subroutine, whose call for one element must not change those for the next.
    fn evaluated_first(&mut self, procedure: ScopeId, actuals: &[Object]) -> Lowered<Vec<Object>> {
        let scope = self.names.scope(procedure);
        let variables: Vec<_> = actuals.iter().flat_map(Object::views).map(|view| &view.variable).collect();
        let is_shared = |view: &&View| variables.iter().filter(|other| ***other == view.variable).count() > 1;
        let evaluated = |(name, actual): (&String, &Object)| {
            let is_read = scope.data(name).is_some_and(|data| data.is_in || data.is_value);
            match actual {
                _ if !is_read || !actual.views().iter().any(is_shared) => self.pinned(actual.clone()),
                Object::Record(record) => Ok(self.frozen_record(record)),
                _ => self.frozen(&actual.array()?),
            }
        };
        scope.members.iter().zip(actuals).map(evaluated).collect()
    }

    /// Inlines a call, unless the procedure has been inlined too often.
    pub fn inline(&mut self, procedure: ScopeId, actuals: Vec<Object>) -> Lowered<Object> {
        let scope = self.names.scope(procedure);
        if self.active.contains(&procedure) {
            return Err(format!("`{}` is recursive", scope.name));
        }
        self.has_externals |= scope.host.is_none();
        self.inline_or_call((procedure, String::new()), actuals, |it, actuals| {
            // Choosing among generics and typing the kernel's arguments look at a procedure before it is active.
            it.objects.retain(|(owner, _), _| *owner != procedure);
            it.actuals.extend(scope.members.iter().map(|name| (procedure, name.clone())).zip(actuals));
            let location = it.location.clone();
            let outer = (std::mem::take(&mut it.targets), it.mask.take(), std::mem::take(&mut it.uses));
            let result = it.entered(procedure, |it| {
                it.leavable(vec![Target::Return], |it| it.statements(&scope.body))?;
                scope.result.as_ref().map_or(Ok(Object::Absent), |result| it.named(result))
            });
            (it.targets, it.mask, it.uses) = outer;
            if result.is_ok() {
                it.location = location;
            }
            result
        })
    }

    /// Runs `body` in a scope whose variables have all been made, as their bounds and defaults are set on entry.
    pub fn entered<T>(&mut self, scope: ScopeId, body: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let entry = self.label();
        self.helpers.entries.insert(scope, entry);
        self.active.push(scope);
        let start = self.steps.len();
        let result = self.within(scope, |it| {
            for (name, symbol) in &it.names.scope(scope).symbols {
                it.spend(1)?;
                it.declared(Declared { owner: scope, name, symbol });
            }
            body(it)
        });
        self.steps.splice(start..start, self.belated.remove(&scope).unwrap_or_default());
        self.active.pop();
        self.objects.retain(|(owner, _), _| *owner != scope);
        result
    }

    /// What an object is now: where its subscripts point, or its value if it is nowhere.
    pub fn pinned(&mut self, object: Object) -> Lowered<Object> {
        match object {
            Object::Computed(array) => self.frozen(&array),
            Object::Record(record) => Ok(record.map(record.rank, |field| self.pinned(field.clone()))),
            other => Ok(other.with_views(&mut |view| self.settled_view(view))),
        }
    }

    /// Makes a dummy argument stand for its actual one.
    pub fn associate(&mut self, name: &str, data: &Data, actual: Object) -> Lowered<Object> {
        match actual {
            Object::Absent | Object::Procedure(_) => return Ok(actual),
            // The dummy may be shorter.
            Object::Text(_) => return Ok(Object::Text(None)),
            _ => {}
        }
        let may_be_absent = |view: &&View| {
            view.variable.original().is_some_and(|it| it.may_be_absent(view.axes.len()))
                || self.is_allocated(&actual).is_some()
        };
        if data.is_optional && actual.views().iter().any(may_be_absent) {
            return Err(format!("`{name}` is optional, and is given an allocatable or a pointer"));
        }
        let class = self.class_of(name, data)?;
        if !has_class(&actual, class) {
            return Err(format!("`{name}` is given a value of another type or kind"));
        }
        if data.is_value && data.is_optional && actual.views().iter().any(|it| self.optional.contains(&it.variable.id))
        {
            return Err(format!("`{name}` is a `value` that an inactive argument may be passed to"));
        }
        let actual = match actual {
            Object::Record(record) if data.is_value => {
                let copy = self.local(name, class, &Vec::new())?;
                self.assign(&copy, &Object::Record(record)).map(|()| copy)?
            }
            _ if data.is_value => Object::Stored(self.stored(&actual.array()?)?),
            _ => self.pinned(actual)?,
        };
        let bounds = self.bounds(&data.bounds)?;
        let is_assumed = data.bounds.iter().any(|bound| matches!(bound, Expr::Range(parts) if parts[1].is_none()));
        let mut dummy = reshaped(&actual, actual.rank(), &bounds, is_assumed);
        if let (None, Object::Stored(view)) = (&dummy, &actual)
            && (data.is_in || view.variable.is_global())
        {
            let packed = Object::Stored(self.stored(&view.array()?)?);
            dummy = reshaped(&packed, actual.rank(), &bounds, is_assumed);
        }
        let dummy = dummy.ok_or_else(|| format!("`{name}` is given an array that does not fit it"))?;
        if data.is_out {
            self.give_defaults(&dummy)?;
        }
        Ok(dummy)
    }
}

pub fn has_class(actual: &Object, class: Class) -> bool {
    match (actual, class) {
        (Object::Record(record), _) => class == Class::Record(record.ty),
        (_, Class::Number(scalar, _)) => actual.scalar() == Ok(scalar),
        _ => false,
    }
}

fn element_of(actual: &Object, positions: &[Value]) -> Lowered<Object> {
    match actual {
        Object::Stored(view) => {
            let at = |(axis, position): (&Axis, &Value)| Subscript::At(index::plus(&axis.lower, position));
            actual.section(&view.axes.iter().zip(positions).map(at).collect::<Vec<_>>())
        }
        Object::Computed(array) => Ok(array.element.at(positions).into()),
        other => Ok(other.clone()),
    }
}

/// Gives the last `rank` axes a dummy's bounds. Unless its shape is assumed, it takes the elements in their sequence.
fn reshaped(actual: &Object, rank: usize, bounds: &[(Value, Option<Value>)], is_assumed: bool) -> Option<Object> {
    let view = match actual {
        _ if rank == 0 && bounds.is_empty() => return Some(actual.clone()),
        Object::Stored(view) => view,
        Object::Deferred(deferred) if rank > 0 => {
            let descriptor = reshaped(&Object::Stored(deferred.descriptor.clone()), rank, bounds, is_assumed)?;
            return Some(deferred.with(descriptor.views()[0].clone()));
        }
        Object::Record(record) if rank > 0 => {
            let field =
                |field: &Object| reshaped(field, rank, bounds, is_assumed).ok_or("a component does not fit".into());
            return Some(record.map(record.rank - rank + bounds.len(), field));
        }
        _ => return None,
    };
    let (kept, cut) = view.axes.split_at(view.axes.len() - rank);
    let same_extents = rank == bounds.len() && cut.iter().zip(bounds).all(|(axis, (_, extent))| axis.extent == *extent);
    let new = if (is_assumed && rank == bounds.len()) || same_extents {
        cut.iter().zip(bounds).map(|(axis, (lower, _))| Axis { lower: lower.clone(), ..axis.clone() }).collect()
    } else if !is_assumed && (View { axes: cut.to_vec(), ..view.clone() }).is_even() {
        let stride = cut.first().map_or(Value::int(1), |axis| axis.stride.clone());
        packed(bounds.to_vec(), stride)
    } else {
        return None;
    };
    Some(Object::Stored(View { axes: [kept, &new].concat(), ..view.clone() }))
}
