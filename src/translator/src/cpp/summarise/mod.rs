//! A C++ file's summary: what each of its functions calls and touches, and whether it looks at the library's arrays.

mod body;
mod kept;
mod lifetime;
pub mod looks;
mod loopholes;
mod standard;

use std::collections::{BTreeMap, HashMap, HashSet};

use clang::{Entity, EntityKind, Linkage};

use super::{cursor, effects, library, types};
use crate::summary::{Call, Finding, Function, Loophole, Provider, Symbol};

/// libclang's name for a function, or with C linkage the linker's.
pub fn symbol(function: Entity) -> Symbol {
    let name = cursor::name(function);
    if let Some(called) = name.strip_prefix("__builtin_") {
        return called.to_owned();
    }
    if cursor::has_c_linkage(function) {
        return name;
    }
    function.get_usr().map_or_else(|| format!("{name} at {}", cursor::location(function)), |usr| usr.0)
}

/// The functions that a file defines, with all instances of templates that those and its `kernels` lead to.
pub fn functions<'tu>(top_level: &[Entity<'tu>], kernels: &[Entity<'tu>]) -> BTreeMap<Symbol, Function> {
    let mut file = File { top_level, ..File::default() };
    top_level.iter().for_each(|entity| file.find_definitions(*entity));
    file.pending.extend(kernels.iter().filter_map(Entity::get_definition));
    let mut done = HashSet::new();
    while let Some(definition) = file.pending.pop() {
        if done.insert(definition) {
            file.summarise(definition);
        }
    }
    file.functions
}

#[derive(Default)]
struct File<'a, 'tu> {
    top_level: &'a [Entity<'tu>],
    functions: BTreeMap<Symbol, Function>,
    /// Definitions that are yet to be summarised.
    pending: Vec<Entity<'tu>>,
    /// The first declarations of the functions that the program declares for itself, whoever else does.
    own: HashSet<Entity<'tu>>,
    /// What each function of the standard library leads to.
    standard: HashMap<Entity<'tu>, standard::Reached<'tu>>,
}

impl<'tu> File<'_, 'tu> {
    /// lop2's own headers, and inline functions, matter only as far as something calls them.
    fn find_definitions(&mut self, entity: Entity<'tu>) {
        let kind = entity.get_kind();
        if cursor::is_template(kind) || cursor::scopes(entity).any(|scope| cursor::is_template(scope.get_kind())) {
            return;
        }
        if cursor::is_function(kind) {
            if !library::is_provided(entity) {
                self.own.insert(entity.get_canonical_entity());
            }
            if entity.is_definition() && is_exported(entity) && !entity.is_inline_function() {
                self.pending.push(entity);
            }
        } else if entity.is_declaration() && kind != EntityKind::VarDecl {
            entity.get_children().into_iter().for_each(|child| self.find_definitions(child));
        }
    }

    /// Two lambdas from one macro can have one symbol, which then stands for both.
    fn summarise(&mut self, definition: Entity<'tu>) {
        let symbol = symbol(definition);
        let mut function = self.functions.remove(&symbol).unwrap_or_default();
        function.is_exported = is_exported(definition);
        function.text.extend(cursor::place(definition));

        let found = body::search(definition, self.top_level);
        function.state = function.state.or(found.state);
        function.lends.extend(found.lends);
        function.writes.extend(found.writes);
        for (callee, at) in found.callees {
            self.add_call(&mut function, callee, at);
        }
        note_pointers_in_rows(&mut function, definition);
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
        let top_level = self.top_level;
        match self.standard.entry(callee).or_insert_with(|| standard::follow(callee, top_level)).clone() {
            Some(reached) => reached.into_iter().for_each(|callee| self.add_plain_call(function, callee, at)),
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
        function.calls.entry(symbol(definition.unwrap_or(callee))).or_insert_with(call);
    }
}

fn is_exported(function: Entity) -> bool {
    function.get_linkage() == Some(Linkage::External)
}

/// A row or a global argument that holds a pointer leads to memory that elements may share.
///
/// This is for the kernels of any file, which are the functions that take only pointers and return nothing.
fn note_pointers_in_rows(function: &mut Function, definition: Entity) {
    if !cursor::may_be_kernel(definition) {
        return;
    }
    for parameter in cursor::parameters(definition) {
        let Some(value) = cursor::type_of(parameter).map(types::innermost) else { continue };
        if !types::is_record(value) || !types::hides_state(value) {
            continue;
        }
        let name = cursor::name(parameter);
        function.lends.entry(Loophole::Member).or_insert(finding(format!("the argument `{name}`"), parameter));
        if effects::writes_through_members(parameter) {
            let what = format!("may write through a pointer in `{name}`");
            function.state.get_or_insert(finding(what, parameter));
        }
    }
}

fn finding(what: String, at: Entity) -> Finding {
    Finding { what, location: cursor::location(at) }
}
