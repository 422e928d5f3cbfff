//! Calls, which are inlined.

use super::array::common_shape;
use super::object::{Array, Axis, Object, Record, Subscript, View, packed};
use super::statement::Target;
use super::variable::Class;
use super::{Lowered, Lowerer, index};
use crate::fortran::flat::Value;
use crate::fortran::names::{Declared, Meaning};
use crate::fortran::syntax::{Argument, Data, Expr, ScopeId, Symbol, in_order};

/// Each actual argument, with its keyword.
type Actuals<'e> = Vec<(Option<&'e str>, Object)>;

impl<'a> Lowerer<'a> {
    /// Calls whatever `name` is, and yields a function's result.
    pub fn function(&mut self, name: &str, arguments: &[Argument]) -> Lowered<Object> {
        let meaning = self.names.find(self.scope, name);
        if let Some(Object::Formula(parameters, body)) = self.objects.get(&self.formula_key(name)).cloned() {
            return self.formula(name, &parameters, &body, arguments);
        }
        let procedure = match meaning {
            Meaning::Declared(Declared { symbol: Symbol::Type(ty), .. }) => return self.structure(*ty, arguments),
            Meaning::Declared(Declared { symbol: Symbol::Generic(specifics), owner, .. }) => {
                let actuals = self.actuals(arguments)?;
                let procedure = self.specific(owner, specifics, &actuals);
                return self.call(
                    procedure.ok_or_else(|| format!("it has a call of `{name}` that is not resolved"))?,
                    actuals,
                );
            }
            Meaning::Declared(declared) if self.is_procedure(declared) => self.procedure(name)?,
            // It may be an array or a procedure of something unseen, unless it is a well-known intrinsic.
            Meaning::Undeclared(Some(unseen)) => match self.intrinsic(name, arguments) {
                Some(result) => return result,
                None if unseen.contains("mpi") || unseen.contains("op2_") => self.external(name)?,
                None => return Err(format!("`{name}` may come from {unseen}")),
            },
            _ => match self.intrinsic(name, arguments) {
                Some(result) => return result,
                None => self.external(name)?,
            },
        };
        let actuals = self.actuals(arguments)?;
        self.call(procedure, actuals)
    }

    /// A name that only has a type may yet be an intrinsic or an external function.
    fn is_procedure(&self, Declared { owner, name, symbol }: Declared) -> bool {
        let is_dummy = self.names.scope(owner).members.iter().any(|member| member == name);
        !matches!(symbol, Symbol::Data(data) if !data.is_external && !is_dummy)
    }

    fn intrinsic(&mut self, name: &str, arguments: &[Argument]) -> Option<Lowered<Object>> {
        let array = self.elemental(name, arguments).or_else(|| self.inquiry(name, arguments));
        Some(array.or_else(|| self.transformational(name, arguments))?.map(Object::Computed))
    }

    /// Where the statement function of this name is kept, if there is one.
    pub fn formula_key(&self, name: &str) -> (ScopeId, String) {
        let owner = match self.names.find(self.scope, name) {
            Meaning::Declared(declared) => declared.owner,
            _ => self.names.unit_of(self.scope),
        };
        (owner, format!("{name}()"))
    }

    fn formula(&mut self, name: &str, parameters: &[String], body: &Expr, arguments: &[Argument]) -> Lowered<Object> {
        let (scalar, mut meanings) = (self.named(name)?.scalar()?, Vec::new());
        for (parameter, argument) in parameters.iter().zip(arguments) {
            let value = self.value(&argument.value)?;
            meanings.push((self.scope, parameter.clone(), self.snapshot(value).into()));
        }
        // The definition is put away meanwhile, so that one which calls itself is not found.
        let key = self.formula_key(name);
        let (outer, definition) = (std::mem::replace(&mut self.overrides, meanings), self.objects.remove(&key));
        let result = self.value(body);
        self.overrides = outer;
        self.objects.extend(definition.map(|definition| (key, definition)));
        Ok(result?.convert(scalar).into())
    }

    fn structure(&mut self, ty: ScopeId, arguments: &[Argument]) -> Lowered<Object> {
        let given =
            in_order(arguments, &self.names.scope(ty).members).ok_or("it builds a record of unknown components")?;
        let mut fields = Vec::new();
        for ((name, data), given) in self.components(ty).zip(given) {
            let value = match (given, &data.initial) {
                (Some(given), _) => self.evaluate(given)?,
                (None, Some(default)) => self.within(ty, |it| it.evaluate(default))?,
                (None, None) => return Err(format!("it builds a record without `{name}`")),
            };
            let (class, bounds) =
                self.within(ty, |it| Ok::<_, String>((it.class_of(name, data)?, it.bounds(&data.bounds)?)))?;
            let Class::Number(scalar, _) = class else {
                fields.push((name.into(), value));
                continue;
            };
            let (element, shape) =
                (value.array()?.element.convert(scalar), bounds.iter().filter_map(|it| it.1.clone()));
            let mut field = self.frozen(&Array { shape: shape.collect(), element })?;
            if let Object::Stored(view) = &mut field {
                view.axes = packed(bounds, Value::int(1));
            }
            fields.push((name.into(), field));
        }
        Ok(Object::Record(Record { ty, rank: 0, fields }))
    }

    fn actuals<'e>(&mut self, arguments: &'e [Argument]) -> Lowered<Actuals<'e>> {
        arguments.iter().map(|it| Ok((it.keyword.as_deref(), self.evaluate(&it.value)?))).collect()
    }

    /// The actual argument of each dummy.
    fn matched(&self, procedure: ScopeId, actuals: &Actuals) -> Option<Vec<Object>> {
        let dummies = &self.names.scope(procedure).members;
        let mut matched = vec![Object::Absent; dummies.len()];
        for (position, (keyword, actual)) in actuals.iter().enumerate() {
            let position = keyword.map_or(Some(position), |keyword| dummies.iter().position(|it| it == keyword))?;
            *matched.get_mut(position)? = actual.clone();
        }
        Some(matched)
    }

    /// The one procedure of a generic that takes these arguments, an elemental one only if no other does.
    fn specific(&mut self, owner: ScopeId, specifics: &[String], actuals: &Actuals) -> Option<ScopeId> {
        let all: Vec<ScopeId> =
            specifics.iter().filter_map(|name| self.within(owner, |it| it.procedure(name).ok())).collect();
        let names = self.names;
        [false, true].into_iter().find_map(|is_elemental| {
            let of_this_sort = all.iter().copied().filter(|id| names.scope(*id).is_elemental == is_elemental);
            let fitting: Vec<ScopeId> = of_this_sort.filter(|id| self.takes(*id, actuals)).collect();
            fitting
                .first()
                .map(|first| (fitting.len() == 1 && (all.len() == specifics.len() || !is_elemental)).then_some(*first))
        })?
    }

    fn takes(&mut self, procedure: ScopeId, actuals: &Actuals) -> bool {
        let (scope, Some(matched)) = (self.names.scope(procedure), self.matched(procedure, actuals)) else {
            return false;
        };
        scope.members.iter().zip(matched).all(|(name, actual)| {
            let Some(Symbol::Data(data)) = scope.symbols.get(name) else { return false };
            if let Object::Absent = actual {
                return data.is_optional;
            }
            let class = self.within(procedure, |it| it.class_of(name, data));
            (scope.is_elemental || data.bounds.len() == actual.rank())
                && class.is_ok_and(|class| has_class(&actual, class))
        })
    }

    fn call(&mut self, procedure: ScopeId, actuals: Actuals) -> Lowered<Object> {
        let scope = self.names.scope(procedure);
        let actuals =
            self.matched(procedure, &actuals).ok_or_else(|| format!("it gives `{}` too many arguments", scope.name))?;
        if !scope.is_elemental || actuals.iter().all(|actual| actual.rank() == 0) {
            return self.inline(procedure, actuals);
        }
        let arrays =
            actuals.iter().filter(|actual| actual.rank() > 0).map(Object::array).collect::<Lowered<Vec<_>>>()?;
        let shape = common_shape(arrays.iter().map(|array| &array.shape[..]))?;
        let at = |it: &mut Self, positions: &[Value]| {
            it.inline(procedure, actuals.iter().map(|actual| element_of(actual, positions)).collect::<Lowered<_>>()?)
        };
        match scope.result {
            Some(_) => {
                self.tabulate(&shape, |it, positions| Ok(at(it, positions)?.array()?.element)).map(Object::Computed)
            }
            None => self.for_each(&shape, |it, positions| at(it, positions).map(drop)).map(|()| Object::Absent),
        }
    }

    pub fn inline(&mut self, procedure: ScopeId, actuals: Vec<Object>) -> Lowered<Object> {
        let scope = self.names.scope(procedure);
        if self.active.contains(&procedure) {
            return Err(format!("`{}` is recursive", scope.name));
        }
        self.has_externals |= scope.host.is_none();
        // Choosing among generics and typing the kernel's arguments look at a procedure before it is active.
        self.objects.retain(|(owner, _), _| *owner != procedure);
        self.actuals.extend(scope.members.iter().map(|name| (procedure, name.clone())).zip(actuals));
        let outer = (std::mem::take(&mut self.targets), self.mask.take(), self.location.clone());
        let result = self.entered(procedure, |it| {
            it.leavable(vec![Target::Return], |it| it.statements(&scope.body))?;
            scope.result.as_ref().map_or(Ok(Object::Absent), |result| it.named(result))
        })?;
        (self.targets, self.mask, self.location) = outer;
        Ok(result)
    }

    /// Runs `body` in a scope whose variables have all been made, as their bounds and defaults are set on entry.
    pub fn entered<T>(&mut self, scope: ScopeId, body: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        self.active.push(scope);
        let result = self.within(scope, |it| {
            for (name, symbol) in &it.names.scope(scope).symbols {
                it.spend(1)?;
                it.declared(Declared { owner: scope, name, symbol });
            }
            body(it)
        });
        self.active.pop();
        self.objects.retain(|(owner, _), _| *owner != scope);
        result
    }

    /// What an object is now: where its subscripts point, or its value if it is nowhere.
    pub fn pinned(&mut self, object: Object) -> Lowered<Object> {
        match object {
            Object::Computed(array) => self.frozen(&array),
            Object::Record(record) => Ok(record.map(record.rank, |field| self.pinned(field.clone()))),
            Object::Stored(mut view) => {
                let axes =
                    view.axes.iter_mut().flat_map(|it| [Some(&mut it.lower), it.extent.as_mut(), Some(&mut it.stride)]);
                axes.flatten().chain([&mut view.offset]).for_each(|value| *value = self.snapshot(value.clone()));
                Ok(Object::Stored(view))
            }
            other => Ok(other),
        }
    }

    /// Makes a dummy argument stand for its actual one.
    pub fn associate(&mut self, name: &str, data: &Data, actual: Object) -> Lowered<Object> {
        if let Object::Absent | Object::Procedure(_) = actual {
            return Ok(actual);
        }
        let class = self.class_of(name, data)?;
        if !has_class(&actual, class) {
            return Err(format!("`{name}` is given a value of another type or kind"));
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
        let dummy = reshaped(&actual, actual.rank(), &bounds, is_assumed)
            .ok_or_else(|| format!("`{name}` is given an array that does not fit it"))?;
        if data.is_out {
            self.give_defaults(&dummy)?;
        }
        Ok(dummy)
    }
}

fn has_class(actual: &Object, class: Class) -> bool {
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
