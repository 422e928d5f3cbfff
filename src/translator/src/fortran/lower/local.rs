//! What a local holds before it is set.
//!
//! A saved local holds what the last call left, and `-finit-real` may give one a NaN. Either is an ordinary local if it
//! is always set before it is read, which is checked once its routine is whole.

use std::collections::HashMap;

use super::Lowerer;
use super::lowerer::Watched;
use super::object::{Lowered, Object};
use super::unset::read_before_set;
use crate::fortran::flat::{Routine, Step, Value};
use crate::fortran::syntax::{Data, Expr, ScopeId, Statement};
use crate::number::{Number, Scalar};

impl Lowerer<'_> {
    /// A new local of the present scope.
    pub fn start_local(&mut self, name: &str, data: &Data, is_saved: bool) -> Lowered<Object> {
        let class = self.class_of(name, data)?;
        let bounds = self.bounds(&data.bounds)?;
        let local = self.local(name, class, &bounds)?;
        let views = local.views();
        let bytes: usize =
            views.iter().map(|it| it.variable.fixed_length().unwrap_or(0) * it.variable.scalar.bytes()).sum();
        let is_saved = is_saved && !views.iter().any(|view| view.variable.is_automatic());
        let is_result = self.names.scope(self.scope).result.as_deref() == Some(name);
        if is_saved || (bytes > self.rules.most_stack_bytes && !is_result) {
            let cause = if is_saved { "" } else { ", as the compiler keeps it off the stack" };
            for view in views {
                let saved_as = Some((self.names.unit_of(self.scope), name.into()));
                let reason = format!("`{name}` is saved from one call to the next{cause}");
                self.locals.watched.insert(view.variable.id, Watched { saved_as, reason, first_use: None });
            }
            return Ok(local);
        }
        for view in views {
            match self.initial(view.scalar) {
                Some(number) if number.as_real().is_finite() => {
                    self.assign_elements(&view.array()?, &number.into(), None)?;
                }
                Some(_) => {
                    let reason = format!("`{name}` may be read while it has the value of -finit-real");
                    self.locals.watched.insert(view.variable.id, Watched { saved_as: None, reason, first_use: None });
                }
                None => {}
            }
        }
        self.give_defaults(&local).map(|()| local)
    }

    fn initial(&self, scalar: Scalar) -> Option<Number> {
        let initial = self.rules.initial;
        match scalar {
            Scalar::Bool => initial.logical.map(Number::truth),
            Scalar::Float | Scalar::Double => initial.real.map(|value| Number::real(scalar, value)),
            _ => initial.integer.map(|value| Number::integer(scalar, value)),
        }
    }

    pub fn note_use(&mut self, id: usize) {
        if let Some(watched) = self.locals.watched.get_mut(&id) {
            watched.first_use.get_or_insert_with(|| self.location.clone());
        }
    }

    /// Takes note of statements that are ruled out by the `value` of an expression. Another caller may run them.
    pub fn note_dropped(&mut self, expression: &Expr, value: &Value, statements: &[Statement]) {
        let is_for_all_callers = |name| self.names.variable(self.scope, name).is_none_or(|(_, data)| data.is_parameter);
        if value.number().is_none() || expression.names().all(is_for_all_callers) {
            return;
        }
        let owners: Vec<ScopeId> = self.names.outwards(self.scope).collect();
        for name in Statement::all(statements).flat_map(|it| it.action.expressions()).flat_map(Expr::names) {
            self.locals.dropped.extend(owners.iter().map(|owner| (*owner, name.to_owned())));
        }
    }

    /// Finds a local whose first value matters, and is not the one that it gets here.
    pub fn check_locals(&mut self, routine: &Routine) -> Lowered<()> {
        let locals = &self.locals;
        let written = Step::written(&routine.body);
        let own: Vec<_> = routine.variables().into_iter().filter(|it| !routine.arguments.contains(it)).collect();
        // It may be a macro that only the compiler is given.
        if let Some(unset) = own.iter().find(|it| locals.implicit.contains_key(&it.id) && !written.contains_key(&it.id))
        {
            return Err(format!("`{}` is neither declared nor set", unset.name));
        }
        let watched: HashMap<_, _> = own.iter().filter_map(|it| locals.watched.get_key_value(&it.id)).collect();
        if watched.is_empty() {
            return Ok(());
        }
        let is_shared = |it: &&Watched| it.saved_as.as_ref().is_some_and(|name| locals.dropped.contains(name));
        let early = read_before_set(&routine.body, &|variable| watched.contains_key(&variable.id));
        let shared = || own.iter().filter_map(|it| watched.get(&it.id).copied()).find(is_shared);
        let Some(culprit) = early.map(|variable| watched[&variable.id]).or_else(shared) else { return Ok(()) };
        if let Some(location) = &culprit.first_use {
            self.location = location.clone();
        }
        // It may be a count of warnings, which only the Fortran kernel needs.
        self.changing.extend(culprit.saved_as.clone());
        Err(culprit.reason.clone())
    }
}
