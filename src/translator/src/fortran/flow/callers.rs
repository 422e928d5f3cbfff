//! Which procedures may be entered otherwise than by a call that a flow shows.

use std::collections::BTreeSet;

use super::limits::Limits;
use crate::fortran::names::Names;
use crate::fortran::syntax::{Action, Expr, Scope, ScopeId, ScopeKind, Statement, Symbol};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Callers {
    /// The names that the program uses in any other way, in whatever scope.
    escaped: BTreeSet<String>,
    /// Whether the main program is among the files, with all the Fortran that it may call.
    is_whole: bool,
    /// Whether a file that it includes was not found.
    has_gaps: bool,
    /// Whether it may call C of its own, which can name an external procedure.
    calls_c: bool,
}

impl Callers {
    pub fn new(names: &Names, limits: &Limits, is_whole: bool) -> Self {
        let scopes = &names.program.scopes;
        let calls_c = scopes.iter().any(|scope| scope.is_interface && scope.binding.is_some());
        let mut units = scopes.iter().filter(|scope| scope.kind != ScopeKind::Type);
        let has_gaps = units.any(|scope| scope.unseen.as_deref().is_some_and(Names::is_the_programs));
        let mut callers = Self { escaped: BTreeSet::new(), is_whole, has_gaps, calls_c };
        for (id, scope) in scopes.iter().enumerate() {
            for name in in_declarations(scope) {
                callers.add_unknown(name);
            }
            for Statement { action, .. } in Statement::all(&scope.body) {
                let is_shown = limits.can_follow(id) && matches!(action, Action::Call(Expr::Name(_), _));
                for name in action.expressions().into_iter().skip(is_shown.into()).flat_map(Expr::names) {
                    callers.add_unknown(name);
                }
            }
            // In fixed form, no blank follows a keyword.
            for name in scope.unparsed_names.iter().map(|unparsed| unparsed.name.as_str()) {
                callers.add_unknown(name);
                callers.add_unknown(name.strip_prefix("call").unwrap_or(name));
            }
        }
        callers
    }

    pub fn add_unknown(&mut self, procedure: &str) {
        if !self.escaped.contains(procedure.trim_end()) {
            self.escaped.insert(procedure.trim_end().into());
        }
    }

    /// A function may be called from a declaration, or by an operator.
    pub fn are_known(&self, names: &Names, unit: ScopeId) -> bool {
        let scope = names.scope(unit);
        let is_hidden = match scope.host.map(|host| names.scope(host)) {
            Some(host) if host.kind != ScopeKind::Module => true,
            Some(module) => self.is_whole || !module.exports(&scope.name),
            None => self.is_whole && !self.calls_c,
        };
        let is_a_subroutine = scope.kind == ScopeKind::Procedure && scope.result.is_none();
        is_hidden && is_a_subroutine && !self.has_gaps && scope.binding.is_none() && !self.escaped.contains(&scope.name)
    }
}

/// The procedures that a scope renames, binds to a type, gathers in a generic or points at.
fn in_declarations(scope: &Scope) -> Vec<&str> {
    let renames = scope.uses.iter().flat_map(|used| &used.names).filter(|(local, original)| local != original);
    let mut all: Vec<&str> = renames.map(|(_, original)| original.as_str()).collect();
    all.extend(scope.bindings.values().flatten().map(String::as_str));
    for symbol in scope.symbols.values() {
        match symbol {
            Symbol::Generic(specifics) => all.extend(specifics.iter().map(String::as_str)),
            Symbol::Data(data) => all.extend(data.initial.iter().flat_map(Expr::names)),
            Symbol::Procedure(_) | Symbol::Type(_) => {}
        }
    }
    all
}
