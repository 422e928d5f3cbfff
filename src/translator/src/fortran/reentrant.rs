//! Whether threads may run a kernel that is not converted, as its compiler made it.
//!
//! They may if all that it calls is among the files, keeps its locals on the stack, and changes only those and its
//! arguments. This goes by the statements, and allows only what it knows.

use std::collections::BTreeSet;

use super::context::Context;
use super::effects::{Callee, Named, callee_of, declaration, implicit_generics};
use super::flags::STACK_BYTES;
use super::intent;
use super::intrinsics::{Usage, blas_reads, is_blas, is_impure};
use super::loops::Written;
use super::lower::Lowerer;
use super::names::{Declared, Meaning, Names};
use super::syntax::{
    Action, Argument, Control, Data, Expr, ScopeId, ScopeKind, Site, Statement, Storage, Symbol, Type,
};
use crate::call::{Access, Role};

/// The size of `complex(16)`.
const LARGEST_NUMBER: usize = 32;

/// If threads may run the kernel at this site, the files that it is made from.
pub fn files(context: &Context, site: &Site, kernel: ScopeId, arguments: &[Written]) -> Option<BTreeSet<usize>> {
    let names = context.names;
    let mut search = Search { context, names, reached: BTreeSet::new(), shared: BTreeSet::new() };
    search.procedure(kernel)?;
    // Threads write copies of a global, so the kernel must not know it by another name.
    for written in arguments.iter().filter(|written| written.arg.role != Some(Role::Global(Some(Access::Read)))) {
        match written.global.and_then(Expr::variable).map(|name| names.find(site.scope, name)) {
            Some(Meaning::Declared(global)) => require(search.shared.iter().all(|(_, name)| name != global.name))?,
            _ => require(written.arg.role.is_some() || search.shared.is_empty())?,
        }
    }
    let files: BTreeSet<usize> = search.reached.iter().map(|id| names.scope(*id).file).collect();
    let allows_threads = |file: &usize| context.check_flags(*file).is_ok() && context.rules[*file].is_reentrant;
    files.iter().all(allows_threads).then_some(files)
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Its methods yield `None` for what may not be reentrant.
struct Search<'a> {
    context: &'a Context<'a>,
    names: &'a Names<'a>,
    /// The procedures and constructs whose variables each thread has its own of.
    reached: BTreeSet<ScopeId>,
    /// The other variables that they name.
    shared: BTreeSet<Named>,
}

impl Search<'_> {
    fn procedure(&mut self, id: ScopeId) -> Option<()> {
        if !self.reached.insert(id) {
            return Some(());
        }
        self.declarations(id)?;
        for generic in implicit_generics() {
            if !self.names.generics(id, &generic).0.is_empty() {
                self.call(id, &generic, &[], Usage::Function)?;
                // Its operands are not looked at, and an assignment's target may be anything.
                require(generic.starts_with("operator"))?;
            }
        }
        self.statements(id, &self.names.scope(id).body)
    }

    fn declarations(&mut self, id: ScopeId) -> Option<()> {
        let scope = self.names.scope(id);
        let most_bytes = self.context.rules[scope.file].most_stack_bytes.min(STACK_BYTES);
        require(scope.unread.is_none() && scope.unseen.is_none() && !scope.saves_all && !scope.is_interface)?;
        // That also rules out the locals which nothing declares.
        require(most_bytes >= LARGEST_NUMBER)?;
        for (name, symbol) in &scope.symbols {
            let Symbol::Data(data) = symbol else { continue };
            if data.is_parameter || data.is_external || data.common_block.is_some() {
                continue;
            }
            require(!data.is_saved && !data.has_value() && data.obstacle.is_none())?;
            for bound in &data.bounds {
                self.expression(id, bound)?;
            }
            require(self.bytes(id, data, 0)? <= most_bytes || scope.members.contains(name))?;
        }
        Some(())
    }

    /// At least the size of a variable whose size is constant. A string may bring static temporaries, and has none here.
    fn bytes(&self, scope: ScopeId, data: &Data, depth: usize) -> Option<usize> {
        let mut lowerer = Lowerer::new(self.names, &self.context.rules, scope);
        let each = match &data.ty {
            _ if data.is_string() || data.may_be_of_any_type() || depth > 8 => return None,
            Some(Type::Derived(name)) => {
                let id = self.names.derived_type(scope, name)?;
                let ty = Some(self.names.scope(id)).filter(|ty| ty.unseen.is_none() && ty.unread.is_none())?;
                let component = |symbol: &Symbol| match symbol {
                    Symbol::Data(data) if data.storage == Storage::Declared => self.bytes(id, data, depth + 1),
                    _ => None,
                };
                ty.symbols.values().try_fold(0_usize, |sum, symbol| Some(sum.saturating_add(component(symbol)?)))?
            }
            Some(Type::Unsupported(_)) => LARGEST_NUMBER,
            _ => LARGEST_NUMBER / 2,
        };
        Some(each.saturating_mul(lowerer.constant_size(&data.bounds).unwrap_or(usize::MAX)))
    }

    fn statements(&mut self, scope: ScopeId, statements: &[Statement]) -> Option<()> {
        for Statement { action, .. } in statements {
            let mut inner = scope;
            match action {
                Action::Assign(target, _) => require(self.is_own(scope, target))?,
                Action::Do(_, Control::Count(counter), _) => {
                    require(self.is_own(scope, &Expr::Name(counter.name.clone())))?
                }
                Action::Call(Expr::Name(name), arguments) => self.call(scope, name, arguments, Usage::Subroutine)?,
                Action::Allocate(items) | Action::Deallocate(items) => {
                    require(items.iter().all(|item| self.is_own(scope, &item.value)))?;
                }
                Action::Scoped(construct, aliases, _) => {
                    inner = *construct;
                    self.declarations(inner)?;
                    // The variables of a construct count as shared if an alias may be one of those.
                    let is_own = |(_, of): &(String, Expr)| of.variable().is_none() || self.is_own(scope, of);
                    if aliases.iter().all(is_own) {
                        self.reached.insert(inner);
                    }
                }
                Action::Call(..) | Action::Point(..) | Action::If(Expr::Unsupported(_), ..) => return None,
                _ => require(!action.is_unparsed())?,
            }
            action.expressions().into_iter().try_for_each(|expression| self.expression(scope, expression))?;
            action.bodies().into_iter().try_for_each(|body| self.statements(inner, body))?;
        }
        Some(())
    }

    /// Whether a designator is part of a local or an argument, by way of no pointer.
    fn is_own(&self, scope: ScopeId, designator: &Expr) -> bool {
        let is_pointer =
            declaration(self.names, scope, designator).is_some_and(|(_, it)| it.storage == Storage::Pointer);
        match designator {
            _ if is_pointer => false,
            Expr::Apply(whole, _) | Expr::Component(whole, _) => self.is_own(scope, whole),
            Expr::Name(name) => match self.names.find(scope, name) {
                Meaning::Declared(Declared { owner, symbol: Symbol::Data(data), .. }) => {
                    self.reached.contains(&owner) && data.common_block.is_none()
                }
                // An internal procedure may share it with its host.
                Meaning::Undeclared(None) => {
                    let is_own =
                        |id: ScopeId| self.reached.contains(&id) || self.names.scope(id).kind == ScopeKind::Module;
                    self.names.outwards(self.names.unit_of(scope)).all(is_own)
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn call(&mut self, scope: ScopeId, name: &str, arguments: &[Argument], usage: Usage) -> Option<()> {
        let callee = callee_of(self.names, scope, name, usage);
        match &callee {
            Callee::Procedures(all) => all.iter().try_for_each(|procedure| self.procedure(*procedure))?,
            Callee::Intrinsic => return require(usage == Usage::Function && !is_impure(name)),
            Callee::Data => return Some(()),
            Callee::Outside => require(is_blas(name))?,
            Callee::Unknown => return None,
        }
        for (position, Argument { keyword, value }) in arguments.iter().enumerate() {
            let is_only_read = |procedure: &ScopeId| {
                let dummies = &self.names.scope(*procedure).members;
                let position =
                    keyword.as_ref().map_or(Some(position), |it| dummies.iter().position(|dummy| dummy == it));
                position.is_some_and(|position| {
                    position >= dummies.len() || intent::only_reads(self.names, *procedure, position)
                })
            };
            let is_only_read = match &callee {
                Callee::Procedures(all) => all.iter().all(is_only_read),
                _ => blas_reads(name, position),
            };
            require(is_only_read || !self.is_variable(scope, value) || self.is_own(scope, value))?;
        }
        Some(())
    }

    fn is_variable(&self, scope: ScopeId, value: &Expr) -> bool {
        let Some(name) = value.variable() else { return false };
        let is_constant = self.names.variable(scope, name).is_some_and(|(_, it)| it.is_parameter);
        let is_call = value.applied().is_some() && callee_of(self.names, scope, name, Usage::Function) != Callee::Data;
        !is_constant && !is_call
    }

    fn expression(&mut self, scope: ScopeId, expression: &Expr) -> Option<()> {
        for part in expression.parts() {
            match part {
                Expr::Apply(whole, arguments) => match &**whole {
                    Expr::Name(name) => self.call(scope, name, arguments, Usage::Function)?,
                    component => {
                        require(declaration(self.names, scope, component).is_some_and(|(_, it)| !it.is_external))?
                    }
                },
                Expr::Name(name) => self.mention(scope, name)?,
                _ => {}
            }
        }
        Some(())
    }

    /// A worker does not see the caller's value of a `threadprivate` variable.
    fn mention(&mut self, scope: ScopeId, name: &str) -> Option<()> {
        match self.names.find(scope, name) {
            Meaning::Declared(Declared { owner, name, symbol: Symbol::Data(data) }) => {
                if !data.is_parameter && !data.is_external && !self.is_own(scope, &Expr::Name(name.into())) {
                    self.shared.insert((owner, name.into()));
                    require(!self.names.program.has_threadprivate)?;
                }
                Some(())
            }
            Meaning::Undeclared(Some(unseen)) => require(!unseen.is_the_programs),
            _ => Some(()),
        }
    }
}
