//! What evaluating an expression reads and calls.

use super::builder::{Builder, Designated, Followed};
use super::limits::{Class, class_of, type_of};
use super::place::Access;
use crate::fortran::effects::{Callee, callee_of};
use crate::fortran::intrinsics::{Usage, is_impure};
use crate::fortran::syntax::{Argument, Expr, ScopeId};
use crate::word_list::is_listed;

/// The libraries' functions whose results no loop changes.
const QUERIES: &str = "op_is_root op_mpi_size op_get_size* ieee_is_*";
/// The intrinsics that take any type, and yield a number or a logical.
const INQUIRIES: &str = "size shape lbound ubound allocated associated present";

impl<'a> Builder<'a> {
    pub fn expression(&mut self, scope: ScopeId, expression: &Expr) -> Followed<Class> {
        if let Some(designated) = self.designator(scope, expression)? {
            self.access(&designated.value(), Access::Read);
            return Ok(designated.class);
        }
        match expression {
            Expr::Apply(callee, arguments) => match &**callee {
                Expr::Name(name) => self.function(scope, name, arguments),
                Expr::Component(_, name) => Err(format!("it may call `%{name}`")),
                _ => Err("it has an expression that is not followed".into()),
            },
            Expr::Negate(a) | Expr::Not(a) | Expr::Parenthesised(a) => self.operation(scope, [&**a]),
            Expr::Binary(_, a, b) => self.operation(scope, [&**a, b]),
            Expr::Constructor(_, items) => self.expressions(scope, items),
            Expr::ImpliedDo(items, counter) => self.expressions(scope, items.iter().chain(counter.bounds())),
            Expr::Range(parts) => self.expressions(scope, parts.iter().flatten()),
            Expr::Unsupported(what) => Err(format!("it has {what}")),
            _ => Ok(Class::Intrinsic),
        }
    }

    pub fn expressions<'e>(&mut self, scope: ScopeId, all: impl IntoIterator<Item = &'e Expr>) -> Followed<Class> {
        all.into_iter().try_fold(Class::Intrinsic, |class, each| Ok(class.max(self.expression(scope, each)?)))
    }

    pub fn arguments(&mut self, scope: ScopeId, arguments: &[Argument]) -> Followed<Class> {
        self.expressions(scope, arguments.iter().map(|argument| &argument.value))
    }

    fn operation<'e>(&mut self, scope: ScopeId, operands: impl IntoIterator<Item = &'e Expr>) -> Followed<Class> {
        match self.expressions(scope, operands)? {
            Class::Intrinsic => Ok(Class::Intrinsic),
            _ => Err("it has an operator on a derived type".into()),
        }
    }

    /// The variable that an argument is, or else its value, which is then read.
    pub fn actual(&mut self, scope: ScopeId, expression: &Expr) -> Followed<Designated<'a>> {
        match self.designator(scope, expression)? {
            Some(designated) => Ok(designated),
            None => self.expression(scope, expression).map(Designated::temporary),
        }
    }

    fn function(&mut self, scope: ScopeId, name: &str, arguments: &[Argument]) -> Followed<Class> {
        // A generic may also be an intrinsic or a type's constructor.
        let actuals = self.actuals(scope, arguments)?;
        for actual in &actuals {
            self.access(&actual.designated.value(), Access::Read);
        }
        let class = actuals.iter().map(|actual| actual.designated.class).fold(Class::Intrinsic, Class::max);
        let is_a_formula = self.names.outwards(scope).any(|id| self.names.scope(id).assigns_to_element_of(name));
        match callee_of(self.names, scope, name, Usage::Function) {
            _ if is_a_formula || is_impure(name) => Err(format!("it calls `{name}`")),
            Callee::Intrinsic => Ok(if is_listed(INQUIRIES, name) { Class::Intrinsic } else { class }),
            Callee::Outside if is_listed(QUERIES, name) => Ok(Class::Intrinsic),
            Callee::Data if self.names.derived_type(scope, name).is_some() => Ok(Class::Object),
            Callee::Procedures(all) => {
                self.optionally(|it| it.call_any(scope, name, &all, &actuals))?;
                let is_generic = !self.names.generics(scope, name).0.is_empty();
                let otherwise = if is_generic { class } else { Class::Intrinsic };
                Ok(all.into_iter().map(|id| self.class_of_result(id)).fold(otherwise, Class::max))
            }
            _ => Err(format!("it calls `{name}`")),
        }
    }

    fn class_of_result(&self, function: ScopeId) -> Class {
        let scope = self.names.scope(function);
        let ty = scope.result.as_ref().and_then(|name| type_of(self.names, function, name, scope.data(name)));
        ty.map_or(Class::Intrinsic, |(scope, ty)| class_of(self.names, scope, ty))
    }
}
