//! Where a file names functions and loops. Those that no flow shows may be called from anywhere.

use std::collections::{BTreeSet, HashSet};

use clang::Entity;
use clang::EntityKind::*;
use clang::source::SourceRange;

use super::{callee, hidden, known, plain, tracer};
use crate::cpp::{cursor, library, names};
use crate::tree::Symbol;
use crate::word_list::is_listed;

/// What C++ and its library may call without the program's naming it.
const IMPLIED: &str = "main operator* begin end cbegin cend rbegin rend get size empty data swap iter_* lock unlock \
    try_lock push_* pop_* emplace* insert front back allocate deallocate construct destroy await_* make_error_*";

/// One declaration's text, or that of an instance of a template.
pub struct Text<'tu> {
    pub declaration: Entity<'tu>,
    loops: Vec<Entity<'tu>>,
    /// Each with the expression that has it.
    names: Vec<(String, Entity<'tu>)>,
    /// The program's functions that it names, and that other files must define.
    pub needs: BTreeSet<Symbol>,
    /// Whether it calls code that could be any file's: through a pointer, or in a C++ library.
    pub calls_anything: bool,
}

impl<'tu> Text<'tu> {
    /// One for each of these declarations, or else for each of its members.
    pub fn all(declarations: &[Entity<'tu>]) -> Vec<Self> {
        let of = |&declaration: &Entity<'tu>| match declaration.get_kind() {
            // The last is how libclang shows `extern "C"`.
            Namespace
            | LinkageSpec
            | ClassTemplate
            | ClassTemplatePartialSpecialization
            | StructDecl
            | ClassDecl
            | UnionDecl
            | UnexposedDecl => Self::all(&declaration.get_children()),
            _ => vec![Self::of(declaration)],
        };
        declarations.iter().flat_map(of).collect()
    }

    pub fn of(declaration: Entity<'tu>) -> Self {
        let mut text =
            Self { declaration, loops: Vec::new(), names: Vec::new(), needs: BTreeSet::new(), calls_anything: false };
        let is_template = text.is_template();
        for part in hidden::parts(declaration) {
            let kind = part.get_kind();
            text.names.extend(hidden::range_initialiser(part).into_iter().flatten().map(|token| (token, part)));
            if !matches!(kind, CallExpr | DeclRefExpr | MemberRefExpr | OverloadedDeclRef) {
                continue;
            }
            let callee = cursor::callee(part);
            match kind {
                CallExpr if may_be_loop(part) => text.loops.push(part),
                CallExpr => text.calls_anything |= !is_template && callee::is_indirect(part),
                MemberRefExpr if part.get_reference().is_none() => {
                    text.names.extend(cursor::tokens(part).into_iter().map(|token| (token, part)));
                }
                _ if callee.is_some() || kind == OverloadedDeclRef => text.names.push((cursor::name(part), part)),
                _ => {}
            }
            if let Some(callee) = callee {
                text.note(callee);
            }
        }
        text
    }

    fn note(&mut self, callee: Entity) {
        if !cursor::is_users(&callee) {
            self.calls_anything |= !plain::is_standard(callee) && !callee.is_defaulted() && !cursor::is_lop2s(callee);
        } else if callee.get_definition().is_none()
            && !callee.is_defaulted()
            && !self.is_template()
            && !library::is_provided(callee)
        {
            self.needs.insert(names::symbol(callee));
        }
    }

    pub fn is_template(&self) -> bool {
        self.declaration.is_declaration() && cursor::is_in_template(self.declaration)
    }

    /// The function that it defines, if that has loops and is no template.
    pub fn function_with_loops(&self) -> Option<Entity<'tu>> {
        let is_function = cursor::is_function(self.declaration.get_kind());
        (!self.loops.is_empty() && is_function && !self.is_template()).then_some(self.declaration)
    }
}

/// What is named other than by the steps of flows.
#[derive(Default)]
pub struct Unfollowed<'tu> {
    pub loops: Vec<Entity<'tu>>,
    pub names: BTreeSet<String>,
}

impl<'tu> Unfollowed<'tu> {
    pub fn add(&mut self, text: &Text<'tu>, followed: &HashSet<SourceRange<'tu>>) {
        let is_unfollowed = |part: &Entity<'tu>| part.get_range().is_none_or(|range| !followed.contains(&range));
        self.loops.extend(text.loops.iter().copied().filter(is_unfollowed));
        self.names.extend(text.names.iter().filter(|(_, part)| is_unfollowed(part)).map(|(name, _)| name.clone()));
    }

    /// Adds the templates that may have instances which libclang does not lead to. `may_be_unseen` says so of a name,
    /// beside what has been added already.
    pub fn add_templates(&mut self, mut templates: Vec<&Text<'tu>>, may_be_unseen: impl Fn(&str) -> bool) {
        loop {
            let has_unseen_instances = |text: &mut &Text| {
                let name = cursor::name(text.declaration);
                !is_called_by_name(text.declaration) || self.names.contains(&name) || may_be_unseen(&name)
            };
            let found: Vec<&Text> = templates.extract_if(.., has_unseen_instances).collect();
            if found.is_empty() {
                return;
            }
            for text in found {
                self.add(text, &HashSet::new());
            }
        }
    }
}

/// Whether only text that names a function, or a template of one, can call it.
pub fn is_called_by_name(function: Entity) -> bool {
    // A template's method may override one of a base that is not known yet.
    let may_override = || {
        let class = function.get_semantic_parent().filter(|_| cursor::is_in_template(function));
        function.is_virtual_method() || class.is_some_and(|class| cursor::bases(class).next().is_some())
    };
    matches!(function.get_template_kind().unwrap_or(function.get_kind()), FunctionDecl | Method)
        && !is_listed(IMPLIED, &cursor::name(function))
        && !may_override()
        && !["constructor", "destructor"].into_iter().any(|name| tracer::has_attribute(function, name))
}

/// In a template, a call has only the name of what it calls.
fn may_be_loop(call: Entity) -> bool {
    if let Some(callee) = cursor::callee(call) {
        return known::is_loop(callee);
    }
    let named = call.get_child(0).into_iter().flat_map(cursor::descendants);
    named.flat_map(|name| name.get_overloaded_declarations()).flatten().any(known::is_loop)
}
