//! What the statements of one function call, and what state they touch.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use clang::Entity;
use clang::EntityKind::*;

use super::{const_escapes, lifetime};
use crate::cpp::{cursor, effects, names, types};
use crate::flow::Memory;
use crate::summary::{ConstEscape, Finding};

/// What a function's text leaves open, and the rest of its file settles.
#[derive(Clone, Copy, Default)]
pub struct Source<'a, 'tu> {
    /// The user's declarations, without lop2's.
    pub top_level: &'a [Entity<'tu>],
    /// The names in `#pragma omp threadprivate`, which libclang passes over.
    pub thread_private: &'a [String],
}

/// The fields are those of a summary's `Function`.
#[derive(Default)]
pub struct Found<'tu> {
    /// Each with the expression that leads to it.
    pub callees: Vec<(Entity<'tu>, Entity<'tu>)>,
    pub state: Option<Finding>,
    pub lends: BTreeMap<ConstEscape, Finding>,
    pub writes: BTreeMap<ConstEscape, Finding>,
    pub constants: BTreeSet<Memory>,
}

pub fn search<'tu>(definition: Entity<'tu>, source: Source<'_, 'tu>) -> Found<'tu> {
    let mut search = Search { source, found: Found::default(), followed: HashSet::new() };
    search.visit(&mut vec![definition]);
    search.found
}

struct Search<'a, 'tu> {
    source: Source<'a, 'tu>,
    found: Found<'tu>,
    /// Declarations outside the function whose text counts as part of it.
    followed: HashSet<Entity<'tu>>,
}

impl<'tu> Search<'_, 'tu> {
    /// `path` is a chain of parents and children.
    fn visit(&mut self, path: &mut Vec<Entity<'tu>>) {
        let here = path[path.len() - 1];
        let kind = here.get_kind();
        let named = matches!(kind, DeclRefExpr | MemberRefExpr | CallExpr).then(|| here.get_reference()).flatten();
        match (kind, named) {
            (UnaryExpr, _) => return,
            (AsmStmt, _) => self.state("has assembly code".into(), here),
            (LambdaExpr, _) => self.found.callees.extend(cursor::call_operator(here).map(|operator| (operator, here))),
            (ForRangeStmt, _) => self.found.callees.extend(lifetime::range_functions(here).map(|it| (it, here))),
            (DeleteExpr, _) if lifetime::deletes_unknown_class(here) => {
                self.state("deletes an object of a class that is chosen at run time".into(), here);
            }
            (DeclRefExpr | MemberRefExpr, Some(variable)) if cursor::is_static(variable) => {
                self.static_variable(variable, here);
            }
            (VarDecl, _) if cursor::is_static(here) && path.len() > 1 && starts_from_locals(here) => {
                self.state(format!("sets the static variable `{}` in its first call", cursor::name(here)), here);
            }
            (DeclRefExpr | MemberRefExpr | CallExpr, Some(callee)) if cursor::is_function(callee.get_kind()) => {
                self.function(callee, path);
            }
            _ => {}
        }
        if let Some(variable) = named.and_then(|_| effects::written_static(path)) {
            self.state(format!("may write the variable `{}`", cursor::name(variable)), here);
        }
        if cursor::is_cast(kind) && makes_pointer_of_number(here) || named.is_some_and(is_alias) {
            self.found.constants.insert(Memory::Anywhere);
        }
        if matches!(kind, CallExpr | InitListExpr) {
            self.new_object(here);
        }
        // Literals, implicit casts and arithmetic are most of a kernel, and neither load nor give a way to write.
        if cursor::is_cast(kind)
            || matches!(kind, DeclRefExpr | MemberRefExpr | ArraySubscriptExpr | UnaryOperator | CallExpr)
        {
            self.function_pointer(here);
            if let Some((escape, what)) = const_escapes::written_by(path) {
                self.found.writes.entry(escape).or_insert_with(|| finding(what, here));
            }
        }
        // A lambda's body is a function of its own.
        let is_part = |child: &Entity| kind != LambdaExpr || !matches!(child.get_kind(), CompoundStmt | ParmDecl);
        for child in here.get_children().into_iter().filter(is_part) {
            path.push(child);
            self.visit(path);
            path.pop();
        }
    }

    fn state(&mut self, what: String, at: Entity) {
        self.found.state.get_or_insert_with(|| finding(what, at));
    }

    fn follow(&mut self, declaration: Entity<'tu>) {
        if self.followed.insert(declaration) {
            self.visit(&mut vec![declaration]);
        }
    }

    fn static_variable(&mut self, variable: Entity<'tu>, here: Entity<'tu>) {
        let name = cursor::name(variable);
        let Some(ty) = cursor::type_of(variable) else { return };
        if variable.get_tls_kind().is_some() || self.source.thread_private.contains(&name) {
            return self.state(format!("uses the thread-local variable `{name}`"), here);
        }
        if types::is_closure(types::innermost(ty)) && types::points_to_writable(types::innermost(ty)) {
            return self.state(format!("calls the lambda `{name}`, which may write what it has captured"), here);
        }
        if !types::is_compile_time(variable) {
            let constants = &mut self.found.constants;
            constants.insert(names::static_memory(variable));
            constants.extend((types::is_record(ty) || types::is_array(ty)).then_some(Memory::Member));
            constants.extend(types::hides_state(ty).then_some(Memory::Anywhere));
        }
        let mut lend = |escape| {
            self.found.lends.entry(escape).or_insert_with(|| finding(format!("the variable `{name}`"), here));
        };
        if types::hides_state(ty) {
            lend(ConstEscape::Member);
        }
        if types::hides_state(ty) || !types::is_compile_time(variable) {
            lend(ConstEscape::Cast);
        }
    }

    fn function(&mut self, callee: Entity<'tu>, path: &[Entity<'tu>]) {
        let here = path[path.len() - 1];
        if callee.is_virtual_method() && callee.get_kind() != Destructor && !is_bound_early(callee, here) {
            return self.virtual_function(callee, here);
        }
        self.found.callees.push((callee, here));
        if here.get_kind() != CallExpr {
            return;
        }
        let defaults = cursor::parameters(callee.get_canonical_entity()).into_iter();
        for parameter in defaults.filter(|it| cursor::initialiser(*it).is_some()) {
            self.follow(parameter);
        }
    }

    fn new_object(&mut self, expression: Entity<'tu>) {
        let Some(ty) = cursor::type_of(expression) else { return };
        let implied = lifetime::implied_by_construction(ty);
        self.found.callees.extend(implied.functions.into_iter().map(|function| (function, expression)));
        for text in implied.texts {
            self.follow(text);
        }
    }

    /// Only a class of the source file itself can have no subclass in a file that was not read.
    fn virtual_function(&mut self, method: Entity<'tu>, at: Entity<'tu>) {
        let name = cursor::name(method);
        let overrides = |it: &Entity| {
            it.get_kind() == method.get_kind() && cursor::name(*it) == name && !it.is_pure_virtual_method()
        };
        let everything = self.source.top_level.iter().flat_map(|it| cursor::descendants(*it));
        let overriders: Vec<Entity> = everything.filter(overrides).collect();
        let is_generic = |it: &Entity| cursor::is_in_template(*it);
        if !method.get_canonical_entity().is_in_main_file() || overriders.iter().any(is_generic) {
            return self.state(format!("calls the virtual function `{name}`, which any file may override"), at);
        }
        self.found.callees.extend(overriders.into_iter().map(|overrider| (overrider, at)));
    }

    /// Taking a function's address counts as calling it, so a pointer is safe to call unless it comes from elsewhere.
    fn function_pointer(&mut self, expression: Entity<'tu>) {
        let kind = expression.get_kind();
        let is_function = |it: Entity| cursor::has_type(it, |ty| types::is_function(types::referent(ty)));
        if !is_function(expression) {
            return;
        }
        let is_loaded = match (kind, expression.get_reference()) {
            (DeclRefExpr, Some(variable)) => cursor::is_static(variable),
            (MemberRefExpr, Some(member)) => !cursor::is_function(member.get_kind()),
            (ArraySubscriptExpr, _) => true,
            _ if kind == UnaryOperator || cursor::is_cast(kind) => {
                !cursor::operands(expression).into_iter().all(is_function)
            }
            _ => false,
        };
        if !is_loaded {
            return;
        }
        match holder(expression) {
            Some(array) if !cursor::is_static(array) && cursor::has_type(array, types::is_array) => {}
            Some(table) if cursor::is_static(table) && is_constant_table(table) => self.follow(table),
            _ => self.state("calls a function that is chosen at run time".into(), expression),
        }
    }
}

/// The variable that an expression names, or names a part of.
fn holder(expression: Entity) -> Option<Entity> {
    let whole = cursor::operands(expression).first().copied();
    let is_aggregate = |it: &Entity| cursor::has_type(*it, |ty| types::is_array(ty) || types::is_record(ty));
    match expression.get_kind() {
        DeclRefExpr => expression.get_reference().filter(|it| it.get_kind() == VarDecl)?.get_definition(),
        ParenExpr | UnexposedExpr | MemberRefExpr => holder(whole.filter(is_aggregate)?),
        ArraySubscriptExpr => holder(whole?),
        _ => None,
    }
}

/// Whether it is a structured binding outside functions, which is a part of some variable.
fn is_alias(declaration: Entity) -> bool {
    declaration.get_kind() == UnexposedDecl && !cursor::is_local(declaration)
}

fn makes_pointer_of_number(cast: Entity) -> bool {
    let is_number = |operand: Entity| cursor::has_type(operand, |ty| ty.is_integer()) && operand.evaluate().is_none();
    cursor::has_type(cast, types::is_pointer) && cursor::operands(cast).pop().is_some_and(is_number)
}

fn is_constant_table(variable: Entity) -> bool {
    cursor::has_type(variable, types::is_const) && cursor::initialiser(variable).is_some()
}

/// Whether a static variable's first value depends on the call that gets there first.
fn starts_from_locals(variable: Entity) -> bool {
    let is_local = |it: Entity| matches!(it.get_kind(), VarDecl | ParmDecl) && !cursor::is_static(it);
    let mut named = cursor::descendants(variable).filter_map(|part| part.get_reference());
    named.any(|it| is_local(it) && !types::is_compile_time(it))
}

/// Whether a use of a virtual function can mean only that one.
fn is_bound_early(method: Entity, expression: Entity) -> bool {
    let is_final = |it: Entity| it.get_children().iter().any(|child| child.get_kind() == FinalAttr);
    let object = match expression.get_kind() {
        CallExpr => cursor::call_operands(expression, method).0,
        _ => cursor::operands(expression).pop(),
    };
    let object = object.and_then(cursor::uncast);
    let class = method.get_semantic_parent();
    let variable = object.filter(|it| it.get_kind() == DeclRefExpr).and_then(|it| it.get_reference());
    let is_whole_object = variable.and_then(cursor::type_of).is_some_and(|ty| ty.get_declaration() == class);
    is_whole_object || is_final(method.get_canonical_entity()) || class.is_some_and(is_final)
}

pub fn finding(what: String, at: Entity) -> Finding {
    Finding { what, location: cursor::location(at) }
}
