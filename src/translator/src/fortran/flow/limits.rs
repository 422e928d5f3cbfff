//! What may run code that no statement shows, and so which procedures can be followed at all.

use std::collections::BTreeSet;

use crate::fortran::context::Context;
use crate::fortran::effects::{self, Callee, callee_of};
use crate::fortran::intrinsics::Usage;
use crate::fortran::names::Names;
use crate::fortran::sentences::is_directive;
use crate::fortran::syntax::{
    Action, Data, ENTRY, Expr, POLYMORPHIC, Scope, ScopeId, ScopeKind, Statement, Storage, Symbol, Type, UNREADABLE,
};
use crate::word_list::is_listed;

/// The libraries' derived types. None has a final procedure or a defined assignment.
const LIBRARY_TYPES: &str = "op_* lop2_* c_ptr c_funptr mpi_*";

/// What an operation on a value may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Intrinsic,
    /// A derived type, whose operators are the program's.
    Record,
    /// One that may also have a final procedure or a defined assignment.
    Object,
}

/// `scope` is the one that names the type.
pub fn class_of(names: &Names, scope: ScopeId, ty: &Type) -> Class {
    match ty {
        Type::Polymorphic(_) | Type::Unsupported(POLYMORPHIC) => Class::Object,
        Type::Derived(name) => match names.derived_type(scope, name) {
            Some(id) if is_plain(names, id, &mut BTreeSet::new()) => Class::Record,
            None if is_listed(LIBRARY_TYPES, name) => Class::Record,
            _ => Class::Object,
        },
        _ => Class::Intrinsic,
    }
}

fn is_plain(names: &Names, id: ScopeId, seen: &mut BTreeSet<ScopeId>) -> bool {
    let ty = names.scope(id);
    if !seen.insert(id) {
        return true;
    }
    let mut components = variables(ty).filter(|(_, data)| data.storage != Storage::Pointer);
    let are_plain = components.all(|(_, data)| match &data.ty {
        Some(Type::Derived(name)) => {
            names.derived_type(id, name).map_or(is_listed(LIBRARY_TYPES, name), |inner| is_plain(names, inner, seen))
        }
        _ => !data.may_be_of_any_type(),
    });
    are_plain && ty.unseen.is_none() && ty.unread.is_none()
}

pub fn variables(scope: &Scope) -> impl Iterator<Item = (&str, &Data)> {
    scope.symbols.iter().filter_map(|(name, symbol)| match symbol {
        Symbol::Data(data) if !data.is_external && !data.is_parameter => Some((name.as_str(), &**data)),
        _ => None,
    })
}

/// The type that a declaration or an `implicit` rule gives a name, with the scope that says so. It is `None` for the
/// intrinsic types that a name has by default.
pub fn type_of<'a>(
    names: &Names<'a>,
    scope: ScopeId,
    name: &str,
    data: Option<&'a Data>,
) -> Option<(ScopeId, &'a Type)> {
    match data.and_then(|data| data.ty.as_ref()) {
        Some(ty) => Some((scope, ty)),
        None => implicit_rule(names, scope, name).and_then(|(scope, ty)| Some((scope, ty?))),
    }
}

pub fn implicit_rule<'a>(names: &Names<'a>, scope: ScopeId, name: &str) -> Option<(ScopeId, Option<&'a Type>)> {
    let letter = name.as_bytes().first()?;
    names.outwards(scope).find_map(|id| Some((id, names.scope(id).implicit.get(letter)?.as_ref())))
}

/// The first of a scope's own variables for which a final procedure may run, as it is entered or left.
pub fn finalised<'a>(names: &Names<'a>, id: ScopeId) -> Option<&'a str> {
    let scope = names.scope(id);
    let is_finalised = |&(name, data): &(&str, &'a Data)| {
        let is_own = data.storage != Storage::Pointer && (!scope.has_member(name) || data.is_out || data.is_value);
        is_own && type_of(names, id, name, Some(data)).is_some_and(|(at, ty)| class_of(names, at, ty) == Class::Object)
    };
    variables(scope).find(is_finalised).map(|(name, _)| name)
}

pub struct Limits {
    /// The main program and the procedures whose statements show all that they do.
    followed: BTreeSet<ScopeId>,
    /// Whether a module has a declaration that was not read.
    pub has_unread_modules: bool,
    /// Whether the program uses floating-point modes or flags, which a procedure then saves and restores.
    pub uses_ieee: bool,
    /// gfortran lets any call change a variable whose address `op_arg_gbl` has had. The standard does not.
    pub reloads_variables: bool,
}

impl Limits {
    pub fn new(names: &Names, context: &Context, is_gfortran: bool) -> Self {
        let scopes = &names.program.scopes;
        let is_unit =
            |scope: &Scope| matches!(scope.kind, ScopeKind::Main | ScopeKind::Procedure) && !scope.is_interface;
        let is_followed = |&id: &ScopeId| {
            let scope = names.scope(id);
            is_unit(scope) && context.is_written(scope.file) && !has_directives(context, scope) && is_shown(names, id)
        };
        let calls_ieee = |statement: &Statement| match &statement.action {
            Action::Call(Expr::Name(name), _) => name.starts_with("ieee_"),
            _ => false,
        };
        Self {
            followed: (0..scopes.len()).filter(is_followed).collect(),
            has_unread_modules: scopes.iter().any(|scope| scope.kind == ScopeKind::Module && scope.unread.is_some()),
            uses_ieee: scopes.iter().flat_map(|scope| Statement::all(&scope.body)).any(calls_ieee),
            reloads_variables: is_gfortran,
        }
    }

    pub fn can_follow(&self, unit: ScopeId) -> bool {
        self.followed.contains(&unit)
    }

    pub fn units(&self) -> impl Iterator<Item = ScopeId> {
        self.followed.iter().copied()
    }
}

/// OpenMP or OpenACC may run statements side by side, or on variables of their own.
fn has_directives(context: &Context, unit: &Scope) -> bool {
    let file = &context.files[unit.file];
    let [first, last] = [unit.first_inner.saturating_sub(1), unit.contains.unwrap_or(unit.end)];
    let lines = &file.source.lines[file.sentences[first].lines.start..file.sentences[last].lines.start];
    lines.iter().any(|line| is_directive(&line.text, file.source.form))
}

/// Whether a unit's statements and declarations, as they were parsed, show all its paths and all its variables.
fn is_shown(names: &Names, unit: ScopeId) -> bool {
    let shows = |statement: &Statement| match &statement.action {
        Action::Unsupported(what) => what != UNREADABLE && what != ENTRY,
        Action::If(Expr::Unsupported(_), ..) => false,
        // A jump may leave a `block`, and so end its variables.
        Action::Scoped(inner, aliases, _) => {
            let has_targets = variables(names.scope(*inner)).any(|(_, data)| data.is_target);
            !aliases.is_empty() || (is_read(names, *inner) && !has_targets && finalised(names, *inner).is_none())
        }
        _ => true,
    };
    let mut hosts = names.outwards(unit).filter(|id| names.scope(*id).kind != ScopeKind::Module);
    hosts.all(|id| is_read(names, id)) && Statement::all(&names.scope(unit).body).all(shows)
}

fn is_read(names: &Names, id: ScopeId) -> bool {
    let scope = names.scope(id);
    scope.unread.is_none()
        && !scope.unseen.as_deref().is_some_and(Names::is_the_programs)
        && !effects::implicit_generics().any(|generic| may_take_numbers(names, id, &generic))
}

/// Whether an operator or an assignment may call the program though no operand has a derived type.
fn may_take_numbers(names: &Names, scope: ScopeId, generic: &str) -> bool {
    let takes_a_record = |&id: &ScopeId| {
        let mut dummies = variables(names.scope(id)).filter(|(name, _)| names.scope(id).has_member(name));
        dummies.any(|(_, data)| matches!(data.ty, Some(Type::Derived(_) | Type::Polymorphic(_))))
    };
    match names.generics(scope, generic) {
        (interfaces, may_have_more) if interfaces.is_empty() => may_have_more,
        _ => {
            !matches!(callee_of(names, scope, generic, Usage::Function), Callee::Procedures(all) if all.iter().all(takes_a_record))
        }
    }
}
