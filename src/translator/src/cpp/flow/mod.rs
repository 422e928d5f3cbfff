//! The flows of a C++ file's functions.
//!
//! Only what is known to be harmless is left out. Any other construct becomes a `Tell`, the loops within it become stray
//! sites, and the functions that it names count as called from anywhere.

mod call;
mod counted;
mod expression;
mod known;
mod plain;
mod statement;
mod tracer;

use std::collections::{BTreeMap, HashMap, HashSet};

use clang::source::SourceRange;
use clang::{Entity, EntityKind, Linkage};
use tracer::{Traced, Tracer};

use super::basis::Doubts;
use super::spelling::Spelling;
use super::{cursor, names};
use crate::flow::{Flow, Site};
use crate::location::Place;
use crate::summary::Function;
use crate::tree::Symbol;

/// What a file says of loops and of functions, wherever it does.
#[derive(Default)]
pub struct Mentions<'tu> {
    loops: Vec<Entity<'tu>>,
    /// The names of functions.
    names: Vec<Entity<'tu>>,
    /// The definitions that have loops, but for templates.
    pub with_loops: Vec<Entity<'tu>>,
}

impl<'tu> Mentions<'tu> {
    pub fn find(declarations: &[Entity<'tu>]) -> Self {
        let mut mentions = Self::default();
        for &declaration in declarations {
            mentions.declaration(declaration);
        }
        mentions
    }

    fn declaration(&mut self, declaration: Entity<'tu>) {
        let kind = declaration.get_kind();
        // The last is how libclang shows `extern "C"`.
        if matches!(kind, EntityKind::Namespace | EntityKind::LinkageSpec | EntityKind::UnexposedDecl)
            || cursor::is_record(kind)
        {
            for child in declaration.get_children() {
                self.declaration(child);
            }
            return;
        }
        let earlier = self.loops.len();
        for part in cursor::descendants(declaration).chain([declaration]) {
            match part.get_kind() {
                EntityKind::CallExpr if may_be_loop(part) => self.loops.push(part),
                EntityKind::DeclRefExpr if cursor::callee(part).is_some() => self.names.push(part),
                EntityKind::OverloadedDeclRef => self.names.push(part),
                _ => {}
            }
        }
        if self.loops.len() > earlier && cursor::is_function(kind) && !cursor::is_in_template(declaration) {
            self.with_loops.push(declaration);
        }
    }
}

/// In a template, a call has only the name of what it calls.
fn may_be_loop(call: Entity) -> bool {
    if let Some(callee) = cursor::callee(call) {
        return known::is_loop(callee);
    }
    let named = call.get_child(0).into_iter().flat_map(cursor::descendants);
    let mut overloads = named.flat_map(|name| name.get_overloaded_declarations()).flatten();
    overloads.any(known::is_loop)
}

/// What the flows leave for the rest of the front end.
pub struct Flows {
    pub stray_sites: Vec<Site>,
    /// For each function, the declarations of the constants that its flow has taken as given.
    pub constants: BTreeMap<Symbol, Vec<Place>>,
}

/// Gives a flow to those of the `functions` that can have one.
pub fn add<'tu>(
    functions: &mut BTreeMap<Symbol, Function>,
    definitions: &[Entity<'tu>],
    mentions: &Mentions<'tu>,
    doubts: &Doubts,
) -> Flows {
    let mut by_symbol: HashMap<Symbol, Vec<Entity>> = HashMap::new();
    for &definition in definitions {
        by_symbol.entry(names::symbol(definition)).or_default().push(definition);
    }
    let mut spelling = Spelling::default();
    let mut traced = Vec::new();
    for (symbol, definitions) in by_symbol {
        // Two lambdas from one macro can have one symbol.
        if let [definition] = definitions[..] {
            traced.extend(Tracer::trace(definition, &mut spelling, doubts).map(|it| (symbol, definition, it)));
        }
    }

    // A template may have more instances than those that were traced.
    let complete = traced.iter().filter(|(_, definition, _)| !cursor::is_in_instance(*definition));
    let followed: HashSet<SourceRange> = complete.flat_map(|(_, _, it)| it.followed.iter().copied()).collect();
    let is_unfollowed = |it: &&Entity| it.get_range().is_none_or(|range| !followed.contains(&range));
    let named_elsewhere: HashSet<String> =
        mentions.names.iter().filter(is_unfollowed).map(|it| cursor::name(*it)).collect();

    let mut constants = BTreeMap::new();
    for (symbol, definition, Traced { steps, constants: places, .. }) in traced {
        let name = cursor::name(definition);
        let has_known_callers =
            is_called_by_name(definition) && !named_elsewhere.contains(&name) && !doubts.mention(&name);
        if let Some(function) = functions.get_mut(&symbol) {
            function.flow = Some(Flow { file: cursor::location(definition).file, steps, has_known_callers });
        }
        constants.insert(symbol, places);
    }
    Flows { stray_sites: mentions.loops.iter().filter(is_unfollowed).map(|it| call::site(*it)).collect(), constants }
}

/// Whether every call of a function is in this file's own text, and names it.
fn is_called_by_name(function: Entity) -> bool {
    let name = cursor::name(function);
    let may_be_implied = name.starts_with("operator") || matches!(name.as_str(), "begin" | "end" | "get" | "swap");
    function.get_kind() == EntityKind::FunctionDecl
        && function.get_linkage() == Some(Linkage::Internal)
        && !may_be_implied
        && !function.has_attributes()
        && !cursor::is_in_instance(function)
}
