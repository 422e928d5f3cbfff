//! A C++ file's summary: what each of its functions calls and touches, and its raw access to the library's arrays.

mod body;
mod carried;
mod const_escapes;
mod kept;
mod lifetime;
pub mod raw_access;
mod side_effects;
pub mod standard;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use body::Source;
use body::finding;
use clang::{Entity, EntityKind, Linkage};

use super::approximate::Approximator;
use super::{cursor, effects, library, names, types};
use crate::summary::{Call, Function, PointersInRows, Provider};
use crate::tree::Symbol;

/// The functions that a file defines, with all instances of templates that those and the `roots` lead to; and their
/// definitions.
pub fn functions<'tu>(
    source: Source<'_, 'tu>,
    roots: &[Entity<'tu>],
) -> (BTreeMap<Symbol, Function>, Vec<Entity<'tu>>) {
    let mut file = File { source, ..File::default() };
    for entity in source.top_level {
        file.find_definitions(*entity);
    }
    file.pending.extend(roots.iter().filter_map(Entity::get_definition));
    let mut done = HashSet::new();
    while let Some(definition) = file.pending.pop() {
        if done.insert(definition) {
            file.summarise(definition);
        }
    }
    (file.functions, done.into_iter().collect())
}

#[derive(Default)]
struct File<'a, 'tu> {
    source: Source<'a, 'tu>,
    functions: BTreeMap<Symbol, Function>,
    /// Definitions that are yet to be summarised.
    pending: Vec<Entity<'tu>>,
    /// The first declarations of the functions that the program declares for itself, whoever else does.
    own: HashSet<Entity<'tu>>,
    /// What each function of the standard library leads to.
    standard: HashMap<Entity<'tu>, standard::Reached<'tu>>,
    approximator: Approximator<'tu>,
}

impl<'tu> File<'_, 'tu> {
    /// An inline function matters only if something here calls it, or if it is another file's kernel.
    fn find_definitions(&mut self, entity: Entity<'tu>) {
        let kind = entity.get_kind();
        if cursor::is_in_template(entity) {
            return;
        }
        if cursor::is_function(kind) {
            if !library::is_provided(entity) {
                self.own.insert(entity.get_canonical_entity());
            }
            let may_serve_others = !entity.is_inline_function() || cursor::may_be_kernel(entity);
            if entity.is_definition() && is_exported(entity) && may_serve_others {
                self.pending.push(entity);
            }
        } else if entity.is_declaration() && kind != EntityKind::VarDecl {
            for child in entity.get_children() {
                self.find_definitions(child);
            }
        }
    }

    /// Two lambdas from one macro can have one symbol, which then stands for both.
    fn summarise(&mut self, definition: Entity<'tu>) {
        let symbol = names::symbol(definition);
        let mut function = self.functions.remove(&symbol).unwrap_or_default();
        function.is_exported = is_exported(definition);
        function.text.extend(cursor::place(definition));

        let found = body::search(definition, self.source);
        function.state = function.state.or(found.state);
        function.lends.extend(found.lends);
        function.writes.extend(found.writes);
        function.constants.extend(found.constants);
        for (callee, at) in found.callees {
            self.add_call(&mut function, callee, at);
        }
        if function.state.is_none() {
            side_effects::add(definition, &mut function);
        }
        if cursor::may_be_kernel(definition) {
            function.pointers_in_rows = function.pointers_in_rows.or(pointers_in_rows(definition));
        }
        if cursor::may_be_kernel(definition) && cursor::is_call_operator(definition) {
            let carried = carried::of(definition);
            function.carried.state = function.carried.state.or(carried.state);
            function.carried.lends.extend(carried.lends);
        }
        if function.is_exported && function.state.is_none() && !definition.is_inline_function() {
            function.effects = self.approximator.effects(definition);
        }
        self.functions.insert(symbol, function);
    }

    /// The standard library has no entries of its own: its caller takes on what it leads to.
    fn add_call(&mut self, function: &mut Function, callee: Entity<'tu>, at: Entity<'tu>) {
        if !standard::has_standard_body(callee) {
            return self.add_plain_call(function, callee, at);
        }
        if function.state.is_some() {
            return;
        }
        let source = self.source;
        match self.standard.entry(callee).or_insert_with(|| standard::follow(callee, source)).clone() {
            Some(reached) => {
                for callee in reached {
                    self.add_plain_call(function, callee, at);
                }
            }
            None => {
                let what = format!("calls `{}`, which may have hidden state", standard::name(callee));
                function.state = Some(finding(what, at));
            }
        }
    }

    fn add_plain_call(&mut self, function: &mut Function, callee: Entity<'tu>, at: Entity<'tu>) {
        let definition = callee.get_definition();
        if definition.is_none() && callee.is_defaulted() {
            return;
        }
        let provider = match definition {
            None if library::is_provided(callee) && !self.own.contains(&callee.get_canonical_entity()) => {
                standard::provider(callee)
            }
            _ => Provider::Program,
        };
        self.pending.extend(definition);
        let call = || Call { name: standard::name(callee), location: cursor::location(at), provider };
        function.calls.entry(names::symbol(definition.unwrap_or(callee))).or_insert_with(call);
    }
}

fn is_exported(function: Entity) -> bool {
    function.get_linkage() == Some(Linkage::External)
}

/// The parameter that it may write through, if any, or else the first whose values hold pointers.
fn pointers_in_rows<'tu>(definition: Entity<'tu>) -> Option<PointersInRows> {
    let leads_to_state = |value| types::is_record(value) && types::hides_state(value);
    let has_pointers =
        |parameter: &Entity<'tu>| cursor::has_type(*parameter, |ty| leads_to_state(types::innermost(ty)));
    let describe = |parameter: Entity| PointersInRows {
        parameter: finding(format!("the argument `{}`", cursor::name(parameter)), parameter),
        is_written: effects::writes_through_members(parameter),
    };
    cursor::parameters(definition).into_iter().filter(has_pointers).map(describe).min_by_key(|it| !it.is_written)
}
