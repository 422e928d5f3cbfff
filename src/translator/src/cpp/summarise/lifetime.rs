//! The calls that C++ makes without their being written, for which libclang has no cursors.

use std::collections::HashSet;

use clang::{Entity, EntityKind, Type};

use crate::cpp::{cursor, types};

#[derive(Default)]
pub struct Implied<'tu> {
    pub functions: Vec<Entity<'tu>>,
    /// Initialisers of fields, and the members of templates whose instances libclang does not show.
    pub texts: Vec<Entity<'tu>>,
}

/// What may run when an object is made, copied and destroyed, beside the constructor that is named.
pub fn implied_by_construction(ty: Type) -> Implied {
    let mut implied = Implied::default();
    let mut seen = HashSet::new();
    let mut pending = vec![(ty, false)];
    while let Some((ty, is_part)) = pending.pop() {
        let ty = types::flattened(ty);
        let Some(class) = ty.get_declaration().filter(|class| types::is_record(ty) && seen.insert(*class)) else {
            continue;
        };
        let held = ty.get_template_argument_types().into_iter().flatten().flatten();
        if !cursor::is_users(&class) {
            pending.extend(held.map(|it| (it.get_canonical_type(), true)));
            continue;
        }
        let fields = ty.get_fields().unwrap_or_default();
        implied.texts.extend(fields.iter().filter(|field| cursor::initialiser(**field).is_some()));
        let written = types::members(class);
        let bases = written.iter().filter(|member| member.get_kind() == EntityKind::BaseSpecifier);
        pending.extend(fields.iter().chain(bases).filter_map(|part| Some((cursor::type_of(*part)?, true))));

        let is_implied = |member: &&Entity| {
            let is_special = member.is_default_constructor()
                || member.is_copy_constructor()
                || member.is_move_constructor()
                || cursor::name(**member) == "operator=";
            !member.is_defaulted() && (member.get_kind() == EntityKind::Destructor || is_part && is_special)
        };
        let members = written.iter().filter(is_implied);
        match class.get_children().is_empty() {
            true => implied.texts.extend(members.filter_map(Entity::get_definition)),
            false => implied.functions.extend(members),
        }
    }
    implied
}

/// The functions that a range-based `for` may call, if the range's class is the program's own.
pub fn range_functions(statement: Entity) -> impl Iterator<Item = Entity> {
    let range = cursor::operands(statement).first().and_then(|range| cursor::type_of(*range));
    let mut functions = own_methods(range);
    functions.retain(|method| matches!(cursor::name(*method).as_str(), "begin" | "end"));
    let iterators = functions.iter().map(|end| end.get_result_type().map(|ty| ty.get_canonical_type()));
    let operators: Vec<Entity> = iterators.flat_map(own_methods).collect();
    functions.into_iter().chain(operators.into_iter().filter(|method| cursor::name(*method).starts_with("operator")))
}

fn own_methods(ty: Option<Type>) -> Vec<Entity> {
    let class = ty.and_then(|ty| ty.get_declaration()).filter(cursor::is_users);
    let members = class.map(|class| class.get_children()).unwrap_or_default();
    members.into_iter().filter(|member| member.get_kind() == EntityKind::Method).collect()
}

/// Whether a `delete` calls a virtual destructor.
pub fn deletes_unknown_class(expression: Entity) -> bool {
    let pointer = cursor::operands(expression).first().and_then(|pointer| cursor::type_of(*pointer));
    let class = pointer.and_then(|ty| types::innermost(ty).get_declaration());
    let may_be_virtual = |member: &Entity| member.is_virtual_method() || member.get_kind() == EntityKind::BaseSpecifier;
    class.is_some_and(|class| types::members(class).iter().any(may_be_virtual))
}
