//! The code that libclang leaves out of a cursor's children.

use clang::source::SourceRange;
use clang::{Entity, EntityKind};

use crate::cpp::cursor;

/// An entity and all within it, with the initialisers of its lambdas' captures.
pub fn parts(entity: Entity) -> Vec<Entity> {
    let mut all: Vec<Entity> = cursor::descendants(entity).chain([entity]).collect();
    let initialisers: Vec<Entity> = all.iter().flat_map(|part| capture_initialisers(*part)).collect();
    all.extend(initialisers.into_iter().flat_map(parts));
    all
}

/// For a lambda's capture such as `a = b`, the `b`.
pub fn capture_initialisers(capture: Entity) -> Vec<Entity> {
    let variable = (capture.get_kind() == EntityKind::VariableRef).then(|| capture.get_reference()).flatten();
    variable.filter(|it| it.get_location() == capture.get_location()).map(cursor::operands).unwrap_or_default()
}

/// The tokens before the item in `for (statement; item : range)`, if a loop has that form.
pub fn range_initialiser(statement: Entity) -> Option<Vec<String>> {
    let item = (statement.get_kind() == EntityKind::ForRangeStmt).then(|| statement.get_child(0))??;
    let head = SourceRange::new(statement.get_range()?.get_start(), item.get_range()?.get_start());
    let tokens: Vec<String> = head.tokenize().iter().map(|token| token.get_spelling()).collect();
    tokens.iter().any(|token| token == ";").then_some(tokens)
}

/// libclang takes some expressions for statements, as it does `__builtin_bit_cast`. They are not among the operands.
pub fn has_unknown_operand(entity: Entity) -> bool {
    entity.get_children().iter().any(Entity::is_statement)
}
