//! The kernels that a call may be given, where it names a dummy procedure or a procedure pointer.
//!
//! They are told apart by their addresses when the program runs. So a kernel too many costs only the time to compile it,
//! and one too few runs as Fortran.

use std::collections::BTreeSet;

use super::context::Context;
use super::effects::{Callee, callee_of, declaration};
use super::intrinsics::Usage;
use super::names::{Declared, Names};
use super::syntax::{Action, Argument, Expr, ScopeId, ScopeKind, Site, Statement, Storage};

pub const NONE_OF_THEM: &str = "its kernel is chosen when the program runs, and is no external or module subroutine that the \
    translated files pass on or point at; move it to a module, and translate that file too";

/// The last name in a designator.
pub fn name_of(designator: &Expr) -> Option<&str> {
    if let Expr::Name(name) | Expr::Component(_, name) = designator { Some(name) } else { None }
}

/// `None` if the call names its kernel.
pub fn of_site(context: &Context, site: &Site) -> Option<BTreeSet<ScopeId>> {
    let names = context.names;
    let mut search = Search { names, found: BTreeSet::new(), visited: BTreeSet::new() };
    if !search.variable(site.scope, &site.arguments[0].value) {
        return None;
    }
    let fits = |id: &ScopeId| {
        let scope = names.scope(*id);
        let has_an_address = match scope.host {
            Some(host) => names.scope(host).kind == ScopeKind::Module && !names.scope(host).name.starts_with(':'),
            None => scope.binding.is_none(),
        };
        scope.members.len() == site.count && scope.result.is_none() && has_an_address && context.is_written(scope.file)
    };
    Some(search.found.into_iter().filter(fits).collect())
}

struct Search<'a> {
    names: &'a Names<'a>,
    found: BTreeSet<ScopeId>,
    /// The dummies, and the names of the pointers.
    visited: BTreeSet<(Option<ScopeId>, String)>,
}

impl<'a> Search<'a> {
    /// Adds what a dummy procedure or a procedure pointer may be, and says whether it is one.
    fn variable(&mut self, scope: ScopeId, designator: &Expr) -> bool {
        let Some(name) = name_of(designator) else { return true };
        if let Expr::Name(_) = designator {
            let Some((Declared { owner, name, .. }, data)) = self.names.variable(scope, name) else { return false };
            let position = self.names.scope(owner).members.iter().position(|dummy| dummy == name);
            if let Some(position) = position.filter(|_| self.visited.insert((Some(owner), name.into()))) {
                self.actuals(owner, name, position);
            }
            if data.storage != Storage::Pointer {
                return position.is_some();
            }
        }
        if let Some((owner, data)) = declaration(self.names, scope, designator)
            && let Some(initial) = &data.initial
        {
            self.value(owner, initial);
        }
        if self.visited.insert((None, name.into())) {
            self.targets(name);
        }
        true
    }

    fn value(&mut self, scope: ScopeId, value: &Expr) {
        if name_of(value).is_some()
            && !self.variable(scope, value)
            && let Expr::Name(name) = value
            && let Callee::Procedures(procedures) = callee_of(self.names, scope, name, Usage::Subroutine)
        {
            self.found.extend(procedures);
        }
    }

    /// Adds what calls of a procedure pass for one of its dummies. A call through a type or a pointer may be one.
    fn actuals(&mut self, procedure: ScopeId, dummy: &str, position: usize) {
        for (scope, action) in self.actions() {
            let Action::Call(callee, arguments) = action else { continue };
            let position = match callee {
                Expr::Name(name) => match callee_of(self.names, scope, name, Usage::Subroutine) {
                    Callee::Procedures(all) if !all.contains(&procedure) => continue,
                    _ => Some(position),
                },
                _ => None,
            };
            for (own, Argument { keyword, value }) in arguments.iter().enumerate() {
                let is_it = keyword.as_ref().map_or(position.is_none_or(|it| it == own), |keyword| keyword == dummy);
                let is_a_loop = name_of(callee).is_some_and(|name| name.starts_with("op_par_loop_"));
                if is_it && !is_a_loop && self.may_be_a_procedure(scope, value) {
                    self.value(scope, value);
                }
            }
        }
    }

    fn may_be_a_procedure(&self, scope: ScopeId, value: &Expr) -> bool {
        declaration(self.names, scope, value).is_none_or(|(_, data)| data.is_external || data.ty.is_none())
    }

    /// Adds the targets of all pointers of this name.
    fn targets(&mut self, name: &str) {
        for (scope, action) in self.actions() {
            if let Action::Point(pointer, target) = action
                && name_of(pointer) == Some(name)
            {
                self.value(scope, target);
            }
        }
    }

    /// All the program's, each with the scope of its procedure.
    fn actions(&self) -> Vec<(ScopeId, &'a Action)> {
        let scopes = self.names.program.scopes.iter().enumerate();
        scopes.flat_map(|(id, scope)| Statement::all(&scope.body).map(move |it| (id, &it.action))).collect()
    }
}
