//! What a declaration makes of a name: a constant, a local or a dummy argument. `copy` has the program's variables.

use super::object::{Array, Axis, Class, Lowered, Object, Record, View, packed, size};
use super::{Lowerer, Parameter, index};
use crate::fortran::flat::{Home, Value, Variable, wider};
use crate::fortran::names::{Declared, Meaning};
use crate::fortran::syntax::{
    Action, Control, Data, Expr, POLYMORPHIC, ScopeId, ScopeKind, Statement, Storage, Symbol, Type,
};
use crate::number::{Number, Scalar};

/// A longer array is no constant for a GPU, nor a local for its threads.
pub const MAX_LENGTH: usize = 1 << 16;

/// Each dimension's lower bound, and its extent if the declaration gives one.
pub type Bounds = Vec<(Value, Option<Value>)>;

impl<'a> Lowerer<'a> {
    pub fn named(&mut self, name: &str) -> Lowered<Object> {
        self.named_unfollowed(name).and_then(|object| self.followed(object))
    }

    /// Like `named`, but it stops at an allocatable or a pointer.
    pub fn named_unfollowed(&mut self, name: &str) -> Lowered<Object> {
        let scope = self.scope;
        if let Some((.., object)) = self.overrides.iter().rfind(|(within, known, _)| *within == scope && known == name)
        {
            return Ok(object.clone());
        }
        let object = match self.names.find(scope, name) {
            Meaning::Integer(value) => Value::int(value).into(),
            Meaning::Declared(declared) => self.declared(declared),
            Meaning::Undeclared(Some(unseen)) => return Err(format!("`{name}` may come from {}", unseen.what)),
            Meaning::Undeclared(None) => self.undeclared(name),
        };
        self.mention(&object);
        if let Object::Unusable(reason) = object { Err(reason) } else { Ok(object) }
    }

    pub fn declared(&mut self, Declared { owner, name, symbol }: Declared<'a>) -> Object {
        match symbol {
            Symbol::Procedure(procedure) => Object::Procedure(*procedure),
            Symbol::Data(data) => self.made_once(owner, name, |it| it.make(name, data)),
            Symbol::Generic(_) | Symbol::Type(_) => Object::Unusable(format!("it uses `{name}` as a value")),
        }
    }

    fn made_once(&mut self, owner: ScopeId, name: &str, make: impl FnOnce(&mut Self) -> Lowered<Object>) -> Object {
        let key = (owner, name.to_owned());
        if !self.objects.contains_key(&key) {
            self.objects.insert(key.clone(), Object::Unusable(format!("`{name}` is defined by itself")));
            let made = match &self.names.scope(owner).unread {
                Some(location) => Err(format!("the translator cannot read the declaration at {location}")),
                None => self.within(owner, make),
            };
            self.objects.insert(key.clone(), made.unwrap_or_else(Object::Unusable));
        }
        self.objects[&key].clone()
    }

    fn undeclared(&mut self, name: &str) -> Object {
        let names = self.names;
        let unit = self.names.unit_of(self.scope);
        let host = names.scope(unit).host.filter(|host| names.scope(*host).kind != ScopeKind::Module);
        self.made_once(unit, name, |it| match host {
            _ if !it.active.contains(&unit) => Err(format!("`{name}` is not declared")),
            Some(host) if it.within(host, |it| it.implicit_type(name)).is_ok() => {
                Err(format!("`{name}` is not declared, so it may be its host's"))
            }
            _ => {
                let (steps, local) = it.apart(|it| it.make(name, &Data::default()))?;
                it.belated.entry(unit).or_default().extend(steps);
                it.locals.implicit.extend(local.views().iter().map(|view| (view.variable.id, unit)));
                Ok(local)
            }
        })
    }

    /// This runs in the scope that declares the name.
    fn make(&mut self, name: &str, data: &Data) -> Lowered<Object> {
        let scope = self.names.scope(self.scope);
        let is_dummy = scope.has_member(name);
        let is_copied = data.common_block.is_some() || !self.active.contains(&self.scope);
        let has_value = data.has_value();
        let is_saved = has_value || data.is_saved || (scope.saves_all && scope.result.as_deref() != Some(name));
        if self.changing.contains(&(self.scope, name.into())) {
            return Err(format!("it uses and changes `{name}`, which outlives the call"));
        }
        if let Some(peculiarity) = data.peculiarity() {
            match data.storage {
                _ if data.obstacle.is_some() || data.is_external => return Err(format!("`{name}` {peculiarity}")),
                _ if is_copied => {}
                _ if is_dummy => return self.table_dummy(name).ok_or_else(|| format!("`{name}` {peculiarity}")),
                Storage::Allocatable if !is_saved && self.rules.most_stack_bytes > 0 => {
                    return self.allocatable(name, data);
                }
                _ => return Err(format!("`{name}` {peculiarity}")),
            }
        }
        if let Some(actual) = self.actuals.remove(&(self.scope, name.into())) {
            return self.associate(name, data, actual);
        }
        match data {
            Data { is_external: true, .. } if is_dummy => Err(format!("`{name}` is known only when the program runs")),
            Data { is_external: true, binding: Some(binding), .. } => {
                let missing = || format!("it calls `{}`, which is not Fortran in the files", name.trim());
                self.names.external(binding).map(Object::Procedure).ok_or_else(missing)
            }
            Data { is_external: true, .. } => self.external(name).map(Object::Procedure),
            Data { is_parameter: true, .. } => self.fixed(name, data),
            _ if data.is_optional => Err(format!("`{name}` is an optional argument of the kernel's host")),
            _ if is_copied => self.copy(name, data),
            _ if has_value && !self.may_change(name) => self.fixed(name, data),
            _ => self.start_local(name, data, is_saved),
        }
    }

    /// An allocatable or a pointer dummy, if it is given one of the program's variables. It has that one's bounds.
    fn table_dummy(&mut self, name: &str) -> Option<Object> {
        let actual = self.actuals.remove(&(self.scope, name.into()))?;
        let is_the_programs = actual.views().first()?.variable.is_global();
        let is_optional = self.names.scope(self.scope).data(name).is_some_and(|it| it.is_optional);
        (is_the_programs && !is_optional).then(|| self.pinned(actual).ok())?
    }

    /// Whether any caller may change a local. Inlining shows only the branches that the kernel's own calls take.
    fn may_change(&self, name: &str) -> bool {
        let scopes = self.names.program.scopes.iter().enumerate();
        let mut in_reach = scopes.filter(|(id, scope)| *id == self.scope || scope.host == Some(self.scope));
        in_reach.any(|(_, scope)| may_change(&scope.body, name, false))
    }

    pub fn external(&self, name: &str) -> Lowered<ScopeId> {
        let missing = || format!("`{}` is not one of the procedures in the files", name.trim());
        self.names.external(name).ok_or_else(missing)
    }

    fn implicit_type(&self, name: &str) -> Lowered<Type> {
        let letter = name.as_bytes()[0];
        let rule = self.names.outwards(self.scope).find_map(|scope| self.names.scope(scope).implicit.get(&letter));
        let usual = if matches!(letter, b'i'..=b'n') { Type::Integer(None) } else { Type::Real(None) };
        rule.cloned().unwrap_or(Some(usual)).ok_or_else(|| format!("`{name}` is not declared"))
    }

    pub fn class_of(&mut self, name: &str, data: &Data) -> Lowered<Class> {
        match data.ty.clone().map_or_else(|| self.implicit_type(name), Ok)? {
            Type::Unsupported(what) => Err(format!("`{name}` has {what}")),
            // An inlined call knows the type of its actual argument, and `has_class` compares it.
            Type::Polymorphic(ty) if self.is_dummy(name) => self.class(&Type::Derived(ty)),
            Type::Polymorphic(_) => Err(format!("`{name}` has {POLYMORPHIC}")),
            ty => self.class(&ty),
        }
    }

    /// Whether the present scope has this argument, and is part of the kernel.
    fn is_dummy(&self, name: &str) -> bool {
        let scope = self.names.scope(self.scope);
        let is_host = !self.active.contains(&self.scope) && self.names.outwards(self.kernel).any(|id| id == self.scope);
        scope.kind == ScopeKind::Procedure && !is_host && scope.has_member(name)
    }

    pub fn class(&mut self, ty: &Type) -> Lowered<Class> {
        let kinds = self.rules.kinds;
        let same = |scalar| Class::Number(scalar, scalar);
        let mut bytes = |kind: &Option<Expr>, usual| kind.as_ref().map_or(Ok(usual), |kind| self.integer(kind));
        match ty {
            Type::Integer(kind) => integer_of(bytes(kind, kinds.integer)?).map(same),
            Type::Real(kind) => {
                let named = bytes(kind, kinds.real)?;
                real_of(kinds.replaced.filter(|(from, _)| *from == named).map_or(named, |(_, to)| to)).map(same)
            }
            Type::Double => real_of(kinds.double).map(same),
            Type::Logical(kind) => Ok(Class::Number(Scalar::Bool, integer_of(bytes(kind, kinds.integer)?)?)),
            Type::Unsupported(what) => Err(format!("it uses {what}")),
            Type::Polymorphic(_) => Err(format!("it uses {POLYMORPHIC}")),
            Type::Derived(name) => match self.names.derived_type(self.scope, name).map(|id| (id, self.names.scope(id)))
            {
                Some((id, ty)) if ty.unread.is_none() && ty.unseen.is_none() => Ok(Class::Record(id)),
                Some(_) => Err(format!("the type `{name}` extends another, or has its own assignment")),
                None => Err(format!("the type `{name}` is not among the files")),
            },
        }
    }

    /// How a kernel's dummy argument is computed and stored, and its rank.
    pub fn kernel_parameter(&mut self, name: &str) -> Lowered<(Scalar, Scalar, usize)> {
        let data = self.names.scope(self.scope).data(name).ok_or_else(|| format!("`{name}` is no variable"))?;
        match self.class_of(name, data)? {
            Class::Number(scalar, stored) if !data.is_value => Ok((scalar, stored, data.bounds.len())),
            _ => Err(format!("its argument `{name}` has a derived type or is a `value`")),
        }
    }

    pub fn bounds(&mut self, declared: &[Expr]) -> Lowered<Bounds> {
        let bound = |declared: &Expr| {
            let (lower, upper) = match declared {
                Expr::Range(parts) => (parts[0].as_ref(), parts[1].as_ref()),
                upper => (None, Some(upper)),
            };
            let lower = lower.map_or(Ok(Value::int(1)), |lower| self.index(lower))?;
            let upper = upper.filter(|upper| **upper != Expr::Star).map(|upper| self.index(upper)).transpose()?;
            let extent = upper.map(|upper| self.settled(&index::count(&lower, &upper, &Value::int(1))));
            Ok((self.settled(&lower), extent))
        };
        declared.iter().map(bound).collect()
    }

    /// Makes a record's components, with `field` running in the type's scope.
    pub fn record(
        &mut self,
        ty: ScopeId,
        rank: usize,
        mut field: impl FnMut(&mut Self, &str, &Data) -> Lowered<Object>,
    ) -> Object {
        let fields = self.components(ty).map(|(name, data)| {
            let component = self.spend(10).and_then(|()| self.within(ty, |it| field(it, name, data)));
            (name.into(), component.unwrap_or_else(Object::Unusable))
        });
        Object::Record(Record { ty, rank, fields: fields.collect() })
    }

    /// The class and the bounds of a component that a kernel can have in its own records.
    pub fn plain_component(&mut self, name: &str, data: &Data) -> Lowered<(Class, Bounds)> {
        match data.peculiarity() {
            Some(peculiarity) => Err(format!("the component `{name}` {peculiarity}")),
            None => Ok((self.class_of(name, data)?, self.bounds(&data.bounds)?)),
        }
    }

    pub fn components(&self, ty: ScopeId) -> impl Iterator<Item = (&'a str, &'a Data)> + use<'a> {
        let scope = self.names.scope(ty);
        scope.members.iter().filter_map(|name| Some((name.as_str(), scope.data(name)?)))
    }

    pub fn local(&mut self, name: &str, class: Class, bounds: &Bounds) -> Lowered<Object> {
        match class {
            Class::Record(ty) => Ok(self.record(ty, bounds.len(), |it, field, data| {
                let (class, own) = it.plain_component(field, data)?;
                it.local(field, class, &[own, bounds.clone()].concat())
            })),
            Class::Number(scalar, _) => {
                let shape: Option<Vec<Value>> = bounds.iter().map(|(_, extent)| extent.clone()).collect();
                let variable = match shape.filter(|shape| size(shape).is_none()) {
                    Some(shape) => self.automatic(name, scalar, &shape),
                    None => {
                        self.variable(name, scalar, Some(constant_shape(name, bounds)?.iter().product()), Home::Local)
                    }
                };
                Ok(Object::Stored(View::whole(variable, scalar, packed(bounds.clone(), Value::int(1)))))
            }
        }
    }

    /// Gives a record's components the values that its type has for them.
    pub fn give_defaults(&mut self, object: &Object) -> Lowered<()> {
        let Object::Record(record) = object else { return Ok(()) };
        for ((_, field), (_, data)) in record.fields.iter().zip(self.components(record.ty)) {
            match &data.initial {
                _ if matches!(field, Object::Unusable(_)) => {}
                Some(initial) => {
                    let value = self.within(record.ty, |it| it.evaluate(initial))?;
                    self.assign(field, &value)?;
                }
                None => self.give_defaults(field)?,
            }
        }
        Ok(())
    }

    /// A parameter, or a local that starts with a value.
    fn fixed(&mut self, name: &str, data: &Data) -> Lowered<Object> {
        let class = self.class_of(name, data)?;
        let mut bounds = self.bounds(&data.bounds)?;
        let (_, value) = self.apart(|it| match &data.initial {
            Some(initial) => it.evaluate(initial),
            None => it.listed(&data.listed).map(Object::Computed),
        })?;
        let not_constant = || format!("the value of `{name}` cannot be worked out");
        let Class::Number(scalar, stored) = class else {
            return Some(value).filter(|it| bounds.is_empty() && is_constant(it)).ok_or_else(not_constant);
        };
        let array = value.array()?;
        for ((_, extent), given) in bounds.iter_mut().zip(&array.shape) {
            extent.get_or_insert(given.clone());
        }
        let length = constant_shape(name, &bounds)?.iter().product();
        let elements = array.elements().ok_or_else(not_constant)?.map(|element| element.convert(scalar).number());
        let mut numbers: Vec<_> = elements.collect::<Option<_>>().ok_or_else(not_constant)?;
        if array.shape.is_empty() {
            numbers = numbers.repeat(length);
        }
        if self.names.scope(self.scope).kind == ScopeKind::Module {
            let is_literal = data.initial.as_ref().is_some_and(is_literal);
            let values = numbers.clone();
            let module = self.scope;
            self.parameters.push(Parameter { module, name: name.into(), scalar: stored, values, is_literal });
        }
        match numbers[..] {
            _ if numbers.len() != length => Err(not_constant()),
            [number] if bounds.is_empty() => Ok(Value::from(number).into()),
            _ => Ok(Object::Stored(self.table(name, scalar, numbers, packed(bounds, Value::int(1))))),
        }
    }

    fn listed(&mut self, values: &[(Option<Expr>, Expr)]) -> Lowered<Array> {
        let mut elements = Vec::new();
        for (count, value) in values {
            let count = count.as_ref().map_or(Ok(1), |count| self.integer(count))?.clamp(0, MAX_LENGTH as i128);
            elements.extend(std::iter::repeat_n(self.value(value)?, count as usize));
        }
        let scalar = elements.iter().map(|it| it.scalar).reduce(wider).unwrap_or(Scalar::INT);
        self.gather(scalar, elements, None)
    }

    /// The numbers as a constant array. Equal tables are kept once.
    pub fn table(&mut self, name: &str, scalar: Scalar, numbers: Vec<Number>, axes: Vec<Axis>) -> View {
        let is_equal =
            |table: &Variable| table.scalar == scalar && matches!(&table.home, Home::Table(it) if *it == numbers);
        let variable = self.tables.iter().find(|table| is_equal(table)).cloned().unwrap_or_else(|| {
            let variable = self.variable(name, scalar, Some(numbers.len()), Home::Table(numbers));
            self.tables.push(variable.clone());
            variable
        });
        View::whole(variable, scalar, axes)
    }
}

fn may_change(statements: &[Statement], name: &str, is_in_branch: bool) -> bool {
    statements.iter().any(|Statement { action, .. }| match action {
        Action::Assign(target, _) | Action::Point(_, target) => target.variable() == Some(name),
        Action::Call(_, arguments) => is_in_branch && arguments.iter().any(|it| it.value.variable() == Some(name)),
        Action::Unsupported(_) => true,
        Action::Do(_, Control::Count(counter), _) if counter.name == name => true,
        Action::Scoped(_, aliases, body) => {
            let aliases = aliases.iter().filter(|(_, of)| of.variable() == Some(name)).map(|(alias, _)| alias.as_str());
            aliases.chain([name]).any(|name| may_change(body, name, is_in_branch))
        }
        _ => {
            let is_in_branch = is_in_branch || matches!(action, Action::If(..) | Action::Select(..));
            action.bodies().into_iter().any(|body| may_change(body, name, is_in_branch))
        }
    })
}

fn is_literal(expression: &Expr) -> bool {
    match expression {
        Expr::Number(_) => true,
        Expr::Negate(inner) => is_literal(inner),
        Expr::Constructor(_, items) => items.iter().all(is_literal),
        _ => false,
    }
}

fn is_constant(object: &Object) -> bool {
    match object {
        Object::Record(record) => record.fields.iter().all(|(_, field)| is_constant(field)),
        Object::Stored(view) => matches!(view.variable.home, Home::Table(_)),
        _ => object.array().is_ok_and(|array| array.element.number().is_some()),
    }
}

pub fn constant_shape(name: &str, bounds: &Bounds) -> Lowered<Vec<usize>> {
    let shape: Option<Vec<Value>> = bounds.iter().map(|(_, extent)| extent.clone()).collect();
    match shape.as_deref().and_then(size) {
        Some(0..=MAX_LENGTH) => Ok(shape.iter().flatten().filter_map(|it| it.integer()?.try_into().ok()).collect()),
        Some(length) => Err(format!("`{name}` has {length} elements, which is more than {MAX_LENGTH}")),
        None => Err(format!("the size of `{name}` is known only when the program runs")),
    }
}

pub fn integer_of(kind: i128) -> Lowered<Scalar> {
    if matches!(kind, 1 | 2 | 4 | 8) {
        Ok(Scalar::Signed(kind as u8))
    } else {
        Err(format!("it uses `integer({kind})`"))
    }
}

pub fn real_of(kind: i128) -> Lowered<Scalar> {
    match kind {
        4 => Ok(Scalar::Float),
        8 => Ok(Scalar::Double),
        _ => Err(format!("it uses `real({kind})`")),
    }
}
