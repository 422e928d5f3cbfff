//! Which procedure a name with arguments means. A declaration comes first, then an intrinsic, then an external one.

use super::Lowerer;
use super::call::{Actuals, has_class};
use super::object::{Lowered, Object};
use crate::fortran::effects::is_string;
use crate::fortran::intrinsics::{Usage, is_intrinsic};
use crate::fortran::names::{Declared, Meaning, Unseen};
use crate::fortran::syntax::{Argument, Expr, ScopeId, Symbol};

impl Lowerer<'_> {
    pub fn function(&mut self, name: &str, arguments: &[Argument]) -> Lowered<Object> {
        self.noting_changes(|it| it.invoke(name, arguments, Usage::Function))
    }

    /// Calls whatever `name` is, and yields a function's result.
    pub fn invoke(&mut self, name: &str, arguments: &[Argument], usage: Usage) -> Lowered<Object> {
        if let Some(Object::Formula(parameters, body)) = self.objects.get(&self.formula_key(name)).cloned() {
            return self.formula(name, &parameters, &body, arguments);
        }
        if let Some(result) = self.blas(name, arguments) {
            return result;
        }
        let procedure = match self.names.find(self.scope, name) {
            Meaning::Declared(Declared { symbol: Symbol::Type(ty), .. }) => {
                return self.unmasked(|it| it.structure(*ty, arguments));
            }
            Meaning::Declared(Declared { symbol: Symbol::Generic(_), .. }) => {
                return self.generic(name, arguments, usage);
            }
            Meaning::Declared(declared) if self.is_procedure(declared) => self.procedure(name)?,
            Meaning::Undeclared(Some(Unseen { what, is_the_programs: true })) => {
                return Err(format!("`{name}` may come from {what}"));
            }
            Meaning::Undeclared(Some(_)) if name == "ieee_is_nan" => return self.intrinsic("isnan", arguments),
            Meaning::Undeclared(Some(_)) if name == "ieee_is_finite" => return self.intrinsic(name, arguments),
            _ if self.is_hosts_formula(name) => return Err(format!("`{name}` is a statement function of its host")),
            _ if !is_intrinsic(name, usage) => self.external(name)?,
            _ if self.rules.is_strict && self.names.external(name).is_some() => {
                return Err(format!("`{name}` is the program's or the compiler's, as -std decides"));
            }
            _ => return self.intrinsic(name, arguments),
        };
        let actuals = self.actuals(arguments, &[procedure])?;
        self.call(procedure, actuals)
    }

    /// Calls a procedure that is bound to a type, if `callee` is one.
    pub fn bound_call(&mut self, callee: &Expr, arguments: &[Argument]) -> Lowered<Option<Object>> {
        let Expr::Component(whole, name) = callee else { return Ok(None) };
        if !self.names.is_bound(name) {
            return Ok(None);
        }
        let (steps, object) = self.apart(|it| it.evaluate(whole))?;
        let Object::Record(record) = &object else { return Ok(None) };
        let Some(binding) = self.names.scope(record.ty).bindings.get(name) else { return Ok(None) };
        let binding =
            binding.as_ref().ok_or_else(|| format!("`%{name}` is generic, or does not take its object first"))?;
        let procedure = self.within(record.ty, |it| it.procedure(binding))?;
        self.steps.extend(steps);
        let mut actuals = self.actuals(arguments, &[procedure])?;
        actuals.insert(0, (None, object));
        self.call(procedure, actuals).map(Some)
    }

    /// A name that only has a type may yet be an intrinsic or an external function.
    fn is_procedure(&self, Declared { owner, name, symbol }: Declared) -> bool {
        let is_dummy = self.names.scope(owner).has_member(name);
        !matches!(symbol, Symbol::Data(data) if !data.is_external && !is_dummy)
    }

    fn is_hosts_formula(&self, name: &str) -> bool {
        let host = self.names.scope(self.names.unit_of(self.scope)).host;
        host.is_some_and(|host| self.names.scope(host).assigns_to_element_of(name))
    }

    fn intrinsic(&mut self, name: &str, arguments: &[Argument]) -> Lowered<Object> {
        let array = self.elemental(name, arguments).or_else(|| {
            self.unmasked(|it| it.inquiry(name, arguments).or_else(|| it.transformational(name, arguments)))
        });
        array.ok_or_else(|| format!("it calls the intrinsic `{name}`, which is not converted"))?.map(Object::Computed)
    }

    /// The arguments for one of some procedures. A `where` applies to them only if the procedure is elemental.
    fn actuals<'e>(&mut self, arguments: &'e [Argument], procedures: &[ScopeId]) -> Lowered<Actuals<'e>> {
        let evaluate = |it: &mut Self| {
            let actual = |Argument { keyword, value }: &'e Argument| match is_string(it.names, it.scope, value) {
                true => Ok((keyword.as_deref(), Object::Text(None))),
                false => Ok((keyword.as_deref(), it.evaluate(value)?)),
            };
            arguments.iter().map(actual).collect()
        };
        let is_elemental = procedures.iter().all(|procedure| self.names.scope(*procedure).is_elemental);
        if is_elemental { evaluate(self) } else { self.unmasked(evaluate) }
    }

    /// A generic gathers the interfaces of its name from all the modules and hosts, and may extend an intrinsic.
    fn generic(&mut self, name: &str, arguments: &[Argument], usage: Usage) -> Lowered<Object> {
        let (interfaces, mut may_have_more) = self.names.generics(self.scope, name);
        let mut specifics = Vec::new();
        for Declared { owner, symbol, .. } in interfaces {
            let Symbol::Generic(names) = symbol else { continue };
            for specific in names {
                match self.within(owner, |it| it.procedure(specific)) {
                    Ok(procedure) if specifics.contains(&procedure) => {}
                    Ok(procedure) => specifics.push(procedure),
                    Err(_) => may_have_more = true,
                }
            }
        }
        let (steps, actuals) = self.apart(|it| it.actuals(arguments, &specifics))?;
        specifics.retain(|procedure| self.takes(*procedure, &actuals));
        let (elemental, exact): (Vec<_>, Vec<_>) = specifics.iter().partition(|id| self.names.scope(**id).is_elemental);
        let procedure = match (&exact[..], &elemental[..]) {
            ([procedure], _) => *procedure,
            ([], [procedure]) if !may_have_more => *procedure,
            ([], []) if !may_have_more && is_intrinsic(name, usage) => return self.intrinsic(name, arguments),
            _ => return Err(format!("it has a call of `{name}` that is not resolved")),
        };
        self.steps.extend(steps);
        self.call(procedure, actuals)
    }

    /// Whether a procedure may take these arguments. Where that is in doubt, converting the call fails later.
    fn takes(&mut self, procedure: ScopeId, actuals: &Actuals) -> bool {
        let scope = self.names.scope(procedure);
        let Some(matched) = self.matched(procedure, actuals) else { return false };
        scope.members.iter().zip(matched).all(|(name, actual)| {
            let Some(data) = scope.data(name) else { return false };
            match actual {
                Object::Absent => return data.is_optional,
                Object::Procedure(_) => return data.is_external,
                Object::Text(_) => return data.is_string() || data.may_be_of_any_type(),
                _ => {}
            }
            let is_any_rank = scope.is_elemental || matches!(data.bounds[..], [Expr::Unsupported(_)]);
            let has_class = match self.within(procedure, |it| it.class_of(name, data)) {
                Ok(class) => has_class(&actual, class),
                Err(_) => data.may_be_of_any_type(),
            };
            (is_any_rank || data.bounds.len() == actual.rank()) && has_class
        })
    }
}
