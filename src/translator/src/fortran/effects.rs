//! What statements may do, as far as they show without being lowered: whether they stop the program, or only report.

use std::collections::{BTreeSet, HashMap};

use super::intrinsics::{Usage, is_intrinsic};
use super::names::{Declared, Meaning, Names};
use super::syntax::{
    Action, Argument, Control, Data, Expr, Infix, Output, ScopeId, ScopeKind, Statement, Storage, Symbol, Type,
};

/// A variable, by the scope that declares it and its name there.
pub type Named = (ScopeId, String);

/// The subroutines from which no kernel returns. The library stops a kernel that calls `op_exit`.
const ENDINGS: [&str; 4] = ["abort", "exit", "mpi_abort", "op_exit"];
/// Those that change nothing of the program's.
const REPORTS: [&str; 3] = ["flush", "backtrace", "perror"];
/// Those that set all their arguments but the first.
const QUERIES: [&str; 2] = ["mpi_comm_rank", "mpi_comm_size"];
const STRING_FUNCTIONS: [&str; 7] = ["trim", "adjustl", "adjustr", "repeat", "achar", "char", "new_line"];
const OPERATORS: &str = "+ - * / ** // == /= < <= > >= .eq. .ne. .lt. .le. .gt. .ge. .and. .or. .not. .eqv. .neqv.";

/// What a name with arguments is.
#[derive(Debug, PartialEq, Eq)]
pub enum Callee {
    /// One of these.
    Procedures(Vec<ScopeId>),
    Intrinsic,
    /// An array, a string, a derived type or a statement function of the scope.
    Data,
    /// A procedure of a library, or of a file that was not read.
    Outside,
    Unknown,
}

pub fn callee_of(names: &Names, scope: ScopeId, name: &str, usage: Usage) -> Callee {
    let external = |name: &str| names.external(name).map_or(Callee::Outside, |id| Callee::Procedures(vec![id]));
    let undeclared = || match names.scope(names.unit_of(scope)).assigns_to_element_of(name) {
        true => Callee::Data,
        false if is_intrinsic(name, usage) => Callee::Intrinsic,
        false => external(name),
    };
    match names.find(scope, name) {
        Meaning::Declared(Declared { symbol: Symbol::Procedure(id), .. }) => Callee::Procedures(vec![*id]),
        Meaning::Declared(Declared { symbol: Symbol::Type(_), .. }) => Callee::Data,
        Meaning::Declared(Declared { symbol: Symbol::Generic(_), .. }) => specifics(names, scope, name),
        Meaning::Declared(Declared { symbol: Symbol::Data(data), owner, name }) => {
            let is_dummy = names.scope(owner).has_member(name);
            let is_alias = names.scope(owner).kind == ScopeKind::Construct && data.ty.is_none();
            match data.is_external {
                false if !data.bounds.is_empty() || is_alias => Callee::Data,
                false if data.is_string() && names.external(name).is_none() => Callee::Data,
                _ if is_dummy || data.storage == Storage::Pointer => Callee::Unknown,
                true => external(data.binding.as_deref().unwrap_or(name)),
                false => undeclared(),
            }
        }
        Meaning::Undeclared(Some(unseen)) if unseen.is_the_programs => Callee::Unknown,
        Meaning::Undeclared(_) | Meaning::Integer(_) => undeclared(),
    }
}

/// The generics that a statement may call without naming them.
pub fn implicit_generics() -> impl Iterator<Item = String> {
    OPERATORS.split(' ').map(|symbol| format!("operator({symbol})")).chain(["assignment(=)".into()])
}

pub fn is_intrinsic_function(names: &Names, scope: ScopeId, name: &str) -> bool {
    callee_of(names, scope, name, Usage::Function) == Callee::Intrinsic
}

fn specifics(names: &Names, scope: ScopeId, generic: &str) -> Callee {
    let (interfaces, may_have_more) = names.generics(scope, generic);
    let mut all = Vec::new();
    for Declared { owner, symbol, .. } in interfaces {
        let Symbol::Generic(specifics) = symbol else { continue };
        for specific in specifics {
            let is_generic =
                matches!(names.find(owner, specific), Meaning::Declared(it) if matches!(it.symbol, Symbol::Generic(_)));
            match (!is_generic).then(|| callee_of(names, owner, specific, Usage::Subroutine)) {
                Some(Callee::Procedures(procedures)) => all.extend(procedures),
                _ => return Callee::Unknown,
            }
        }
    }
    if may_have_more { Callee::Unknown } else { Callee::Procedures(all) }
}

/// Whether an expression is a string whose evaluation changes nothing.
pub fn is_string(names: &Names, scope: ScopeId, expression: &Expr) -> bool {
    let has_the_type = match expression.applied() {
        _ if matches!(expression, Expr::Text(_) | Expr::Binary(Infix::Concatenate, ..)) => true,
        Some((name, _)) if STRING_FUNCTIONS.contains(&name) => is_intrinsic_function(names, scope, name),
        _ => declaration(names, scope, expression).is_some_and(|(_, data)| data.is_string()),
    };
    let changing = BTreeSet::new();
    let mut search = Report::new(names, &changing);
    has_the_type && search.expression(scope, expression) && search.changed.is_empty() && !search.has_output
}

/// Whether a designator is all or part of a string that its procedure has afresh in each call.
pub fn is_local_string(names: &Names, scope: ScopeId, designator: &Expr) -> bool {
    let changing = BTreeSet::new();
    let mut search = Report::new(names, &changing);
    is_string(names, scope, designator)
        && designator.variable().is_some_and(|name| search.assignment(scope, name, false))
        && search.changed.is_empty()
}

/// The declaration of a designator's last part, with its scope.
pub fn declaration<'a>(names: &Names<'a>, scope: ScopeId, designator: &Expr) -> Option<(ScopeId, &'a Data)> {
    match designator {
        Expr::Apply(whole, _) => declaration(names, scope, whole),
        Expr::Name(name) => names.variable(scope, name).map(|(declared, data)| (declared.owner, data)),
        Expr::Component(whole, name) => {
            let (owner, whole) = declaration(names, scope, whole)?;
            let (Type::Derived(ty) | Type::Polymorphic(ty)) = whole.ty.as_ref()? else { return None };
            let ty = names.derived_type(owner, ty)?;
            Some((ty, names.scope(ty).data(name)?))
        }
        _ => None,
    }
}

/// Whether a list of statements is certain to end the program.
pub fn stops(names: &Names, scope: ScopeId, statements: &[Statement]) -> bool {
    Stop { names, known: HashMap::new() }.statements(scope, statements)
}

struct Stop<'a> {
    names: &'a Names<'a>,
    known: HashMap<ScopeId, bool>,
}

impl Stop<'_> {
    fn statements(&mut self, scope: ScopeId, statements: &[Statement]) -> bool {
        statements.iter().take_while(|it| !may_jump(it, false)).any(|it| self.action(scope, &it.action))
    }

    fn action(&mut self, scope: ScopeId, action: &Action) -> bool {
        match action {
            Action::Stop(_) => true,
            Action::If(_, then, otherwise) => self.statements(scope, then) && self.statements(scope, otherwise),
            Action::Scoped(inner, _, body) => self.statements(*inner, body),
            Action::Call(Expr::Name(name), _) => match callee_of(self.names, scope, name, Usage::Subroutine) {
                Callee::Procedures(all) => !all.is_empty() && all.into_iter().all(|it| self.procedure(it)),
                Callee::Intrinsic | Callee::Outside => ENDINGS.contains(&name.as_str()),
                Callee::Data | Callee::Unknown => false,
            },
            _ => false,
        }
    }

    fn procedure(&mut self, procedure: ScopeId) -> bool {
        if !self.known.contains_key(&procedure) {
            // That is the answer for a recursive call.
            self.known.insert(procedure, false);
            let stops = self.statements(procedure, &self.names.scope(procedure).body);
            self.known.insert(procedure, stops);
        }
        self.known[&procedure]
    }
}

/// Whether a statement may go elsewhere than to the next.
fn may_jump(statement: &Statement, is_in_loop: bool) -> bool {
    match &statement.action {
        Action::Exit(None) | Action::Cycle(None) => !is_in_loop,
        Action::Exit(_) | Action::Cycle(_) | Action::GoTo(_) | Action::ComputedGoTo(..) | Action::Return => true,
        Action::Unsupported(_) => true,
        action => {
            let is_in_loop = is_in_loop || matches!(action, Action::Do(..));
            action.bodies().into_iter().flatten().any(|inner| may_jump(inner, is_in_loop))
        }
    }
}

/// If a statement only reports, the variables that it changes and that outlive the call, such as a count of warnings. It
/// changes no argument, and no local but a string or one of those that are known to be `changing`.
pub fn of_report(
    names: &Names,
    scope: ScopeId,
    statement: &Statement,
    changing: &BTreeSet<Named>,
) -> Option<BTreeSet<Named>> {
    let mut search = Report::new(names, changing);
    (!may_jump(statement, false) && search.statement(scope, statement)).then_some(search.changed)
}

struct Report<'a> {
    names: &'a Names<'a>,
    changing: &'a BTreeSet<Named>,
    /// The procedures that it calls, whose locals are their own affair.
    called: BTreeSet<ScopeId>,
    changed: BTreeSet<Named>,
    has_output: bool,
}

impl<'a> Report<'a> {
    fn new(names: &'a Names<'a>, changing: &'a BTreeSet<Named>) -> Self {
        Self { names, changing, called: BTreeSet::new(), changed: BTreeSet::new(), has_output: false }
    }

    fn statement(&mut self, scope: ScopeId, Statement { action, .. }: &Statement) -> bool {
        let is_harmless = match action {
            Action::Assign(target, _) => target.variable().is_some_and(|name| self.assignment(scope, name, false)),
            Action::Do(_, Control::Count(counter), _) => self.assignment(scope, &counter.name, true),
            Action::Call(Expr::Name(name), arguments) => self.call(scope, name, arguments),
            Action::Output(output) => self.output(scope, output),
            Action::Scoped(_, aliases, _) => aliases.is_empty(),
            Action::Call(..) | Action::Point(..) | Action::Allocate(_) | Action::Deallocate(_) => false,
            Action::Unsupported(_) | Action::If(Expr::Unsupported(_), ..) => false,
            _ => true,
        };
        self.has_output |= matches!(action, Action::Output(_) | Action::Stop(_) | Action::Call(..));
        let inner = if let Action::Scoped(inner, ..) = action { *inner } else { scope };
        is_harmless
            && action.expressions().into_iter().all(|expression| self.expression(scope, expression))
            && action.bodies().into_iter().flatten().all(|statement| self.statement(inner, statement))
    }

    /// `is_scratch` is for a counter or a status, of which no result is made.
    fn assignment(&mut self, scope: ScopeId, name: &str, is_scratch: bool) -> bool {
        let unit = self.names.unit_of(scope);
        let (owner, name, data) = match self.names.find(scope, name) {
            Meaning::Declared(Declared { owner, name, symbol: Symbol::Data(data) }) => (owner, name, data),
            Meaning::Undeclared(None) => {
                let is_internal =
                    self.names.scope(unit).host.is_some_and(|it| self.names.scope(it).kind != ScopeKind::Module);
                return is_scratch || (self.called.contains(&unit) && !is_internal);
            }
            _ => return false,
        };
        let owning = self.names.scope(owner);
        // Any of these may be another variable too.
        let is_shared = owning.has_member(name)
            || data.is_target
            || data.storage == Storage::Pointer
            || data.common_block.is_some()
            || (data.obstacle.is_some() && !data.is_string())
            || (owning.kind == ScopeKind::Construct && data.ty.is_none());
        let named = (owner, name.to_owned());
        let outlives = matches!(owning.kind, ScopeKind::Module | ScopeKind::Main)
            || data.is_saved
            || data.has_value()
            || owning.saves_all
            || self.changing.contains(&named);
        let is_own = self.names.unit_of(owner) == unit;
        if outlives || !is_own && data.is_string() {
            self.changed.insert(named);
            return !is_shared;
        }
        !is_shared && (data.is_string() || self.called.contains(&self.names.unit_of(owner)) || (is_scratch && is_own))
    }

    fn output(&mut self, scope: ScopeId, Output { unit, applied, .. }: &Output) -> bool {
        let is_internal = |unit: &&String| self.names.variable(scope, unit).is_some_and(|(_, data)| data.is_string());
        let is_harmless = |it: &mut Self, name: &String| match name.strip_prefix('%') {
            Some(component) => !it.names.is_bound(component),
            None => it.function(scope, name),
        };
        unit.as_ref().filter(is_internal).is_none_or(|string| self.assignment(scope, string, false))
            && applied.iter().all(|name| is_harmless(self, name))
    }

    fn call(&mut self, scope: ScopeId, name: &str, arguments: &[Argument]) -> bool {
        match callee_of(self.names, scope, name, Usage::Subroutine) {
            Callee::Procedures(all) => all.into_iter().all(|procedure| self.procedure(procedure)),
            Callee::Outside if QUERIES.contains(&name) => {
                let mut results = arguments.iter().skip(1).map(|argument| argument.value.variable());
                results.all(|result| result.is_some_and(|name| self.assignment(scope, name, true)))
            }
            Callee::Intrinsic | Callee::Outside => ENDINGS.contains(&name) || REPORTS.contains(&name),
            Callee::Data | Callee::Unknown => false,
        }
    }

    fn function(&mut self, scope: ScopeId, name: &str) -> bool {
        match callee_of(self.names, scope, name, Usage::Function) {
            Callee::Procedures(all) => all.into_iter().all(|procedure| self.procedure(procedure)),
            Callee::Intrinsic | Callee::Data => true,
            Callee::Outside | Callee::Unknown => false,
        }
    }

    fn procedure(&mut self, procedure: ScopeId) -> bool {
        let scope = self.names.scope(procedure);
        let is_read = scope.unread.is_none() && !scope.is_interface;
        is_read && (!self.called.insert(procedure) || scope.body.iter().all(|it| self.statement(procedure, it)))
    }

    fn expression(&mut self, scope: ScopeId, expression: &Expr) -> bool {
        expression.parts().all(|part| {
            let Expr::Apply(whole, _) = part else { return true };
            match &**whole {
                Expr::Name(name) => self.function(scope, name),
                Expr::Component(_, name) => !self.names.is_bound(name),
                _ => true,
            }
        })
    }
}
