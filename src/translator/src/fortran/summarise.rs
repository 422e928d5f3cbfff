//! What each file says to the analysis of the whole program.
//!
//! A converted kernel holds all that it calls, and has been seen to touch no state, so it is a function of its own that
//! calls nothing. All other Fortran is taken to have state.
//!
//! Fortran has no header by which a file that was not read could announce itself. So a program is known not to access
//! the library's arrays only if its main program was read, and all the Fortran that this may call.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::convert::Conversion;

use super::intrinsics::{Usage, is_blas, is_intrinsic};
use super::names::{Declared, LIBRARY_CALLS, Meaning, Names, external_symbol};
use super::raw_access::RawAccessSearch;
use super::syntax::{Action, Expr, ScopeId, ScopeKind, Statement, Symbol, Type, UnparsedName};
use crate::location::Location;
use crate::summary::{Call, Exposure, Finding, Function, LoopSite, Provider, RawAccess, Summary};
use crate::word_list::is_listed;

const MAIN: &str = "main";

/// One summary for each file that is translated.
pub fn all(context: &Context, conversions: &[Conversion]) -> Vec<Summary> {
    let dependencies = context.files.iter().flat_map(|file| &file.source.dependencies);
    let dependencies: BTreeSet<_> = dependencies.filter_map(|file| std::path::absolute(file).ok()).collect();
    let mut summaries: Vec<Summary> = conversions.iter().map(of_loops).collect();
    let search = RawAccessSearch::new(context.names);
    for (number, file) in context.files.iter().enumerate() {
        // The first summary also answers for a file that is only read.
        let summary = &mut summaries[if context.is_written(number) { number } else { 0 }];
        summary.dependencies.clone_from(&dependencies);
        if let Some(place) = search.first_in(file) {
            summary.raw_access = worst(summary.raw_access.place.take().or(Some(place)));
        }
        for (id, scope) in context.names.program.scopes.iter().enumerate().filter(|(_, scope)| scope.file == number) {
            if !scope.is_interface && scope.kind != ScopeKind::Construct && scope.kind != ScopeKind::Type {
                summary.functions.insert(symbol(context.names, id), function(context.names, id));
            }
        }
    }
    summaries
}

fn of_loops(conversion: &Conversion) -> Summary {
    let unit = &conversion.unit;
    let functions = unit.kernels.iter().map(|kernel| (kernel.symbol.clone(), Function::default())).collect();
    let loops = unit.loops.iter().map(|par_loop| {
        let kernel = &unit.kernels[par_loop.kernel];
        LoopSite { kernel: kernel.symbol.clone(), name: kernel.name.clone(), par_loop: par_loop.clone() }
    });
    Summary { functions, loops: loops.collect(), ..Summary::default() }
}

/// The most that the whole program may do with the library's arrays.
pub fn raw_access_of_program(summaries: &[&Summary]) -> RawAccess {
    match summaries.iter().find(|summary| summary.raw_access != RawAccess::default()) {
        Some(summary) => summary.raw_access.clone(),
        None if first_unread(summaries).is_some() => worst(None),
        None => RawAccess::default(),
    }
}

/// Names the first of the program's Fortran that is not among the files.
pub fn first_unread(summaries: &[&Summary]) -> Option<String> {
    let is_defined = |symbol: &str| summaries.iter().any(|summary| summary.functions.contains_key(symbol));
    let mut calls =
        summaries.iter().flat_map(|summary| summary.functions.values()).flat_map(|function| &function.calls);
    match calls.find(|(symbol, call)| call.provider == Provider::Program && !is_defined(symbol)) {
        Some((_, Call { name, location, .. })) => Some(format!("`{name}` ({location})")),
        None => (!is_defined(MAIN)).then(|| "the main program".into()),
    }
}

fn worst(place: Option<Location>) -> RawAccess {
    RawAccess { dats: Exposure::Escapes, maps: Exposure::Escapes, writes_maps: true, place, is_guardable: false }
}

/// The linker's name for an external procedure. Others have the names of their hosts in theirs.
pub fn symbol(names: &Names, id: ScopeId) -> String {
    let scope = names.scope(id);
    match (scope.kind, scope.host) {
        (ScopeKind::Main, _) => MAIN.into(),
        (ScopeKind::Module, _) => module_symbol(&scope.name),
        (_, Some(host)) if scope.binding.is_none() => format!("{}::{}", symbol(names, host), scope.name),
        _ => external_symbol(&scope.name, scope.binding.as_deref()),
    }
}

fn module_symbol(name: &str) -> String {
    format!("module {name}")
}

/// A module counts as a function that each of its users calls, as any of its procedures may be bound to a type or an
/// operator.
fn function(names: &Names, id: ScopeId) -> Function {
    let scope = names.scope(id);
    let mut search = Calls { names, found: BTreeMap::new(), location: &scope.location };
    search.scope(id);
    search.statements(id, &scope.body);
    let state = Finding { what: "runs Fortran that was not converted".into(), location: scope.location.clone() };
    Function { is_exported: true, calls: search.found, state: Some(state), ..Function::default() }
}

struct Calls<'a> {
    names: &'a Names<'a>,
    found: BTreeMap<String, Call>,
    location: &'a Location,
}

impl<'a> Calls<'a> {
    fn add(&mut self, symbol: String, name: &str, provider: Provider) {
        let location = self.location;
        self.found.entry(symbol).or_insert_with(|| Call { name: name.into(), location: location.clone(), provider });
    }

    fn scope(&mut self, id: ScopeId) {
        let scope = self.names.scope(id);
        for used in scope.uses.iter().filter(|used| !Names::is_library(&used.module)) {
            self.add(module_symbol(&used.module), &used.module, Provider::Program);
        }
        if let Some(unseen) = scope.unseen.as_ref().filter(|unseen| Names::is_the_programs(unseen)) {
            self.add(unseen.clone(), unseen, Provider::Program);
        }
        for UnparsedName { name, has_arguments, location } in &scope.unparsed_names {
            self.location = location;
            self.name(id, name, has_arguments.then_some(Usage::Function));
        }
    }

    fn statements(&mut self, scope: ScopeId, statements: &'a [Statement]) {
        for Statement { action, location, .. } in statements {
            self.location = location;
            if let Action::Call(Expr::Name(name), _) = action {
                self.name(scope, name, Some(Usage::Subroutine));
            }
            for part in action.expressions().into_iter().flat_map(Expr::parts) {
                if let Some(name) = part.name() {
                    self.name(scope, name, None);
                } else if let Some((name, _)) = part.applied() {
                    self.name(scope, name, Some(Usage::Function));
                }
            }
            let inner = if let Action::Scoped(inner, ..) = action { *inner } else { scope };
            if inner != scope {
                self.scope(inner);
            }
            for body in action.bodies() {
                self.statements(inner, body);
            }
        }
    }

    /// A name that is called, or only mentioned.
    fn name(&mut self, scope: ScopeId, name: &str, usage: Option<Usage>) {
        let may_be_external = match self.names.find_among_files(scope, name) {
            Meaning::Declared(Declared { symbol: Symbol::Procedure(procedure), .. }) => {
                return self.add(symbol(self.names, *procedure), name, Provider::Program);
            }
            Meaning::Declared(Declared { symbol: Symbol::Generic(specifics), owner, .. }) => {
                for specific in specifics.iter().filter(|_| usage.is_some()) {
                    self.name(owner, specific, None);
                }
                false
            }
            Meaning::Declared(Declared { symbol: Symbol::Data(data), owner, name }) => {
                let owner = self.names.scope(owner);
                let is_variable = owner.has_member(name) || data.peculiarity().is_some();
                if data.is_external && !is_variable {
                    return self.external(name, data.binding.as_deref());
                }
                let has_substrings = matches!(data.ty, Some(Type::Unsupported(_)));
                !is_variable && !has_substrings && data.bounds.is_empty() && owner.kind != ScopeKind::Construct
            }
            Meaning::Declared(_) | Meaning::Integer(_) => false,
            Meaning::Undeclared(_) => true,
        };
        let is_formula = || self.names.outwards(scope).any(|id| self.names.scope(id).assigns_to_element_of(name));
        if may_be_external && usage.is_some_and(|usage| !is_intrinsic(name, usage)) && !is_formula() {
            self.external(name, None);
        }
    }

    /// C that accesses the library's arrays includes its headers, and so answers for itself.
    fn external(&mut self, name: &str, binding: Option<&str>) {
        let is_library = binding.is_some() || is_blas(name) || is_listed(LIBRARY_CALLS, name) || name.starts_with('%');
        self.add(external_symbol(name, binding), name, if is_library { Provider::Library } else { Provider::Program });
    }
}
