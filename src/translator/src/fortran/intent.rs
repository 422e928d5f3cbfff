//! What a kernel does with each argument, as far as its statements show without being lowered.
//!
//! This serves the kernels that run as Fortran. It reports only what is certain.

use std::collections::HashMap;

use super::effects::{Callee, callee_of, is_intrinsic_function};
use super::intrinsics::{Usage, blas_reads, is_intrinsic};
use super::names::{Declared, Meaning, Names};
use super::syntax::{Action, Argument, Control, Expr, Infix, ScopeId, Statement, Symbol};
use crate::abi::constant;
use crate::number::Operator;
use crate::usage::{self, Change, Reading};

/// The one thing that a procedure does with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Intent {
    Ignores,
    Reads,
    /// With terms that do not depend on it. That is no reading.
    Adds,
    /// Likewise, it takes a minimum or a maximum with them.
    Lowers,
    Raises,
    Assigns,
    /// Several of these, or something that is not seen.
    Any,
}

/// For each of a kernel's arguments, the name of its `LOP2_TAKES_*` bit.
pub fn of_kernel(names: &Names, kernel: ScopeId) -> Vec<&'static str> {
    let mut known = HashMap::new();
    let bit = |dummy: &String| match of_dummy(names, kernel, dummy, &mut known) {
        Intent::Ignores | Intent::Reads => constant!(LOP2_TAKES_CONST),
        Intent::Adds => constant!(LOP2_TAKES_TO_ADD),
        Intent::Assigns => constant!(LOP2_TAKES_TO_ASSIGN),
        _ => constant!(LOP2_TAKES_MUTABLE),
    };
    names.scope(kernel).members.iter().map(bit).collect()
}

pub fn only_reads(names: &Names, kernel: ScopeId, position: usize) -> bool {
    let dummy = &names.scope(kernel).members[position];
    matches!(of_dummy(names, kernel, dummy, &mut Known::new()), Intent::Ignores | Intent::Reads)
}

/// The same as `of_kernel`, for one that runs on threads.
pub fn usages(names: &Names, kernel: ScopeId) -> Vec<usage::Usage> {
    let mut known = HashMap::new();
    let usage = |dummy: &String| {
        let (change, reading) = match of_dummy(names, kernel, dummy, &mut known) {
            Intent::Ignores | Intent::Reads => (Change::None, Reading::Fixed),
            Intent::Adds => (Change::Adds, Reading::None),
            Intent::Lowers => (Change::Lowers, Reading::None),
            Intent::Raises => (Change::Raises, Reading::None),
            Intent::Assigns => (Change::Assigns, Reading::None),
            _ => (Change::Unseen, Reading::Fixed),
        };
        let assigns_first = matches!(change, Change::Assigns | Change::Unseen);
        usage::Usage { change, reading, assigns_first, ..usage::Usage::default() }
    };
    names.scope(kernel).members.iter().map(usage).collect()
}

type Known = HashMap<(ScopeId, String), Intent>;

fn of_dummy(names: &Names, procedure: ScopeId, name: &str, known: &mut Known) -> Intent {
    let scope = names.scope(procedure);
    match scope.symbols.get(name) {
        Some(Symbol::Data(data)) if data.is_in || data.is_value => return Intent::Reads,
        Some(Symbol::Data(_)) if scope.unread.is_none() && scope.unseen.is_none() => {}
        _ => return Intent::Any,
    }
    let key = (procedure, name.to_owned());
    if let Some(intent) = known.get(&key) {
        return *intent;
    }
    // That is the answer for a recursive call.
    known.insert(key.clone(), Intent::Any);
    let mut search = Search { names, procedure, name, known, intent: Intent::Ignores };
    let internal = scope.symbols.values().filter_map(|symbol| match symbol {
        Symbol::Procedure(internal) => Some(*internal),
        _ => None,
    });
    for scope in internal.chain([procedure]) {
        search.statements(scope, &names.scope(scope).body);
    }
    let intent = search.intent;
    known.insert(key, intent);
    intent
}

struct Search<'a> {
    names: &'a Names<'a>,
    procedure: ScopeId,
    name: &'a str,
    known: &'a mut Known,
    intent: Intent,
}

/// The rest of a sum that has `term` among what it adds.
fn other_terms<'e>(sum: &'e Expr, term: &Expr) -> Option<Vec<&'e Expr>> {
    let with = |terms: Vec<&'e Expr>, other: &'e Expr| [terms, vec![other]].concat();
    match sum {
        _ if sum == term => Some(Vec::new()),
        Expr::Binary(Infix::Plain(operator @ (Operator::Add | Operator::Subtract)), a, b) => {
            let in_second = || other_terms(b, term).filter(|_| *operator == Operator::Add).map(|terms| with(terms, a));
            other_terms(a, term).map(|terms| with(terms, b)).or_else(in_second)
        }
        _ => None,
    }
}

impl Search<'_> {
    fn is_the_dummy(&self, scope: ScopeId, name: &str) -> bool {
        name == self.name
            && matches!(self.names.find_among_files(scope, name), Meaning::Declared(it) if it.owner == self.procedure)
    }

    fn is_part(&self, scope: ScopeId, designator: &Expr) -> bool {
        designator.variable().is_some_and(|name| self.is_the_dummy(scope, name))
    }

    fn note(&mut self, intent: Intent) {
        self.intent = match (self.intent, intent) {
            (Intent::Ignores, only) | (only, Intent::Ignores) => only,
            (earlier, _) if earlier == intent => intent,
            _ => Intent::Any,
        };
    }

    fn statements(&mut self, scope: ScopeId, statements: &[Statement]) {
        for Statement { action, location, .. } in statements {
            match action {
                Action::Assign(target, value) if self.is_part(scope, target) => {
                    let update = other_terms(value, target).map(|terms| (Intent::Adds, terms));
                    let update = update.or_else(|| self.extreme(scope, value, target));
                    let (intent, terms) = update.unwrap_or_else(|| (Intent::Assigns, vec![value]));
                    self.note(intent);
                    self.subscripts(scope, target);
                    for term in terms {
                        self.expression(scope, term);
                    }
                }
                Action::Call(callee, arguments) => self.call(scope, callee, arguments, Usage::Subroutine),
                Action::Do(_, Control::Count(counter), _) if counter.name == self.name => self.note(Intent::Any),
                Action::Scoped(_, aliases, _) if aliases.iter().any(|(_, of)| self.is_part(scope, of)) => {
                    self.note(Intent::Any)
                }
                // Its heading has not been parsed, and may give the argument another name.
                Action::If(Expr::Unsupported(_), ..) => self.note(Intent::Any),
                Action::Point(_, target) if self.is_part(scope, target) => self.note(Intent::Any),
                Action::Allocate(items) | Action::Deallocate(items)
                    if items.iter().any(|it| self.is_part(scope, &it.value)) =>
                {
                    self.note(Intent::Any)
                }
                _ if action.is_unparsed() => {
                    let mut mentions = self.names.scope(scope).unparsed_names.iter();
                    if mentions.any(|it| it.location == *location && self.is_the_dummy(scope, &it.name)) {
                        self.note(if matches!(action, Action::Unsupported(_)) { Intent::Any } else { Intent::Reads });
                    }
                }
                _ => {
                    for expression in action.expressions() {
                        self.expression(scope, expression);
                    }
                }
            }
            let inner = if let Action::Scoped(inner, ..) = action { *inner } else { scope };
            for body in action.bodies() {
                self.statements(inner, body);
            }
        }
    }

    /// If `value` is a minimum or a maximum of `target`, which of them, and its other operands.
    fn extreme<'e>(&self, scope: ScopeId, value: &'e Expr, target: &Expr) -> Option<(Intent, Vec<&'e Expr>)> {
        let (name, arguments) = value.applied()?;
        let (_, intent) = [("min", Intent::Lowers), ("max", Intent::Raises)].into_iter().find(|it| it.0 == name)?;
        let mut operands: Vec<&Expr> = arguments.iter().map(|argument| &argument.value).collect();
        operands.remove(operands.iter().position(|operand| *operand == target)?);
        is_intrinsic_function(self.names, scope, name).then_some((intent, operands))
    }

    fn subscripts(&mut self, scope: ScopeId, designator: &Expr) {
        match designator {
            Expr::Apply(whole, subscripts) => {
                self.subscripts(scope, whole);
                for subscript in subscripts {
                    self.expression(scope, &subscript.value);
                }
            }
            Expr::Component(whole, _) => self.subscripts(scope, whole),
            _ => {}
        }
    }

    fn expression(&mut self, scope: ScopeId, expression: &Expr) {
        for part in expression.parts() {
            match part {
                Expr::Name(name) if self.is_the_dummy(scope, name) => self.note(Intent::Reads),
                Expr::Apply(callee, arguments) => self.passed(scope, callee, arguments, Usage::Function),
                _ => {}
            }
        }
    }

    fn call(&mut self, scope: ScopeId, callee: &Expr, arguments: &[Argument], usage: Usage) {
        if self.is_part(scope, callee) {
            self.note(Intent::Any);
        }
        self.passed(scope, callee, arguments, usage);
        for Argument { value, .. } in arguments {
            if self.is_part(scope, value) { self.subscripts(scope, value) } else { self.expression(scope, value) }
        }
    }

    /// Notes what a callee does with the parts of the argument that it is given. It may be an array.
    fn passed(&mut self, scope: ScopeId, callee: &Expr, arguments: &[Argument], usage: Usage) {
        for (position, Argument { keyword, value }) in arguments.iter().enumerate() {
            if !self.is_part(scope, value) {
                continue;
            }
            let Expr::Name(name) = callee else { return self.note(Intent::Any) };
            if blas_reads(name, position) && callee_of(self.names, scope, name, usage) == Callee::Outside {
                self.note(Intent::Reads);
                continue;
            }
            let procedure = match self.names.find(scope, name) {
                Meaning::Declared(Declared { symbol: Symbol::Procedure(procedure), .. }) => Some(*procedure),
                Meaning::Declared(Declared { symbol: Symbol::Data(data), .. }) if !data.bounds.is_empty() => continue,
                Meaning::Declared(Declared { symbol: Symbol::Data(data), owner, name }) => {
                    let is_variable = self.names.scope(owner).has_member(name) || data.peculiarity().is_some();
                    self.names.external(data.binding.as_deref().unwrap_or(name)).filter(|_| !is_variable)
                }
                Meaning::Undeclared(unseen) if unseen.as_ref().is_none_or(|unseen| !unseen.is_the_programs) => {
                    if usage == Usage::Function && is_intrinsic(name, usage) {
                        continue;
                    }
                    self.names.external(name).filter(|_| !is_intrinsic(name, usage))
                }
                _ => None,
            };
            let dummy =
                procedure.and_then(|id| Some((id, keyword.as_ref().or(self.names.scope(id).members.get(position))?)));
            let intent = dummy.map_or(Intent::Any, |(id, dummy)| of_dummy(self.names, id, dummy, self.known));
            self.note(intent);
        }
    }
}
