//! Checking that a kernel means the same in the extract as in the source.
//!
//! Clang's printer is not made for round trips, and a stand-in may be another overload than the library's function.
//! Either would show as a difference in the statements, the literals or the types that operations yield.

use std::collections::HashSet;

use clang::EntityKind::*;
use clang::{Entity, EntityKind, EntityVisitResult};

use super::{cursor, types};
use crate::number::{Number, Scalar};

type Feature = (EntityKind, Option<Scalar>, Option<Number>);

/// `entry` is the function of the extract that calls the copy of `kernel`.
pub fn is_faithful(kernel: Entity, entry: Entity) -> bool {
    let is_copied =
        |function: &Entity| cursor::namespaces(*function).get(1).is_some_and(|it| cursor::name(*it) == "user");
    let copy = cursor::body(entry).and_then(|body| body.get_child(0)?.get_reference());
    copy.is_some_and(|copy| features(kernel, cursor::is_users) == features(copy, is_copied))
}

/// Of a function, and of all the user's functions that it leads to.
fn features<'tu>(kernel: Entity<'tu>, is_users: impl Fn(&Entity<'tu>) -> bool) -> Vec<Feature> {
    let mut features = Vec::new();
    let mut pending: Vec<Entity> = kernel.get_definition().into_iter().collect();
    let mut seen: HashSet<Entity> = pending.iter().copied().collect();
    while let Some(function) = pending.pop() {
        let Some(body) = cursor::body(function) else { continue };
        body.visit_children(|part, parent| {
            if is_part_of_type(part, parent) {
                return EntityVisitResult::Continue;
            }
            let kind = operation(part);
            let scalar = || cursor::type_of(part).and_then(types::scalar);
            match kind {
                FloatingLiteral => features.push((kind, None, types::constant_value(part))),
                BinaryOperator | CompoundAssignOperator | ConditionalOperator => features.push((kind, scalar(), None)),
                IfStmt | ForStmt | WhileStmt | DoStmt | CaseStmt | ReturnStmt => features.push((kind, None, None)),
                CallExpr => {
                    features.extend(scalar().map(|scalar| (kind, Some(scalar), None)));
                    let callee = cursor::callee(part).and_then(|callee| callee.get_definition());
                    pending.extend(callee.filter(|it| is_users(it) && seen.insert(*it)));
                }
                _ => {}
            }
            EntityVisitResult::Recurse
        });
    }
    features
}

/// Whether it is a constant in a type, such as an array's bound. The printer gives only its value.
fn is_part_of_type(part: Entity, parent: Entity) -> bool {
    let value = match parent.get_kind() {
        _ if !part.is_expression() => return false,
        UnaryExpr => return true,
        VarDecl | ParmDecl | FieldDecl => cursor::initialiser(parent),
        TypedefDecl | TypeAliasDecl | DeclRefExpr => None,
        CallExpr if parent.get_child(0).is_some_and(|it| !it.is_expression()) => {
            parent.get_arguments().unwrap_or_default().into_iter().find(|it| it.get_range() == part.get_range())
        }
        kind if cursor::is_cast(kind) || kind == CompoundLiteralExpr => cursor::operands(parent).pop(),
        _ => return false,
    };
    value.is_none_or(|value| value.get_range() != part.get_range()) && cursor::integer_value(part).is_some()
}

/// An expression's kind, as it would be if iterators were pointers.
fn operation(expression: Entity) -> EntityKind {
    let kind = expression.get_kind();
    let arguments = if kind == CallExpr { expression.get_arguments().unwrap_or_default() } else { Vec::new() };
    if !arguments.iter().any(|it| cursor::has_type(*it, types::is_iterator)) {
        return kind;
    }
    match cursor::name(expression).strip_prefix("operator") {
        Some("*" | "[]" | "->" | "++" | "--") => UnaryOperator,
        Some("+=" | "-=") => CompoundAssignOperator,
        None | Some("()") => kind,
        Some(_) => BinaryOperator,
    }
}
