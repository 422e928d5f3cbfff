//! What C++20 constraints name. libclang 14 has no cursors for a concept's uses or its body, so this goes by spelling.

use std::collections::HashMap;

use clang::{Entity, EntityKind, PrintingPolicyFlag};

use super::{cursor, library};

/// The program's concepts and templates of types and variables, by name. It has none before C++20.
pub struct Constraints<'tu>(Option<HashMap<String, Vec<Entity<'tu>>>>);

impl<'tu> Constraints<'tu> {
    pub fn new(top_level: &[Entity<'tu>], is_cxx20: bool) -> Self {
        Self(is_cxx20.then(|| {
            let mut by_name: HashMap<String, Vec<Entity>> = HashMap::new();
            let mut pending = top_level.to_vec();
            while let Some(entity) = pending.pop() {
                match entity.get_kind() {
                    EntityKind::Namespace if cursor::name(entity) != "std" => pending.extend(entity.get_children()),
                    EntityKind::FunctionTemplate => {}
                    _ if may_be_constrained(entity) => by_name.entry(cursor::name(entity)).or_default().push(entity),
                    _ => {}
                }
            }
            by_name
        }))
    }

    /// The program's declarations and the library's items that the head of a template or a concept may name.
    pub fn named_by(&self, declaration: Entity<'tu>) -> (Vec<Entity<'tu>>, Vec<library::Item>) {
        let Some(by_name) = self.0.as_ref().filter(|_| may_be_constrained(declaration)) else {
            return Default::default();
        };
        let head = declaration.get_pretty_printer().set_flag(PrintingPolicyFlag::UseTerseOutput, true).print();
        let words = || head.split(|it: char| !it.is_alphanumeric() && it != '_');
        let users = words().filter_map(|word| by_name.get(word)).flatten().copied().collect();
        (users, words().filter_map(library::trait_or_concept).collect())
    }
}

/// libclang 14 does not expose concepts or variable templates.
fn may_be_constrained(entity: Entity) -> bool {
    cursor::is_template(entity.get_kind())
        || entity.get_kind() == EntityKind::UnexposedDecl && entity.get_name().is_some()
}
