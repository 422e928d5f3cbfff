//! What a call's expression calls.

use clang::Entity;
use clang::EntityKind::*;

use super::known;
use crate::cpp::{cursor, types};

/// The function that a call names, with that name. For `f()()`, libclang gives `f` too.
pub fn direct(call: Entity) -> Option<(Entity, Entity)> {
    let callee = cursor::callee(call).filter(|_| call.get_kind() == CallExpr)?;
    let mut operands = cursor::operands(call).into_iter().take(2).filter_map(cursor::uncast);
    let is_name =
        |it: &Entity| matches!(it.get_kind(), DeclRefExpr | MemberRefExpr) && it.get_reference() == Some(callee);
    Some((callee, operands.find(is_name)?))
}

/// Whether a call may reach a function that it does not name.
pub fn is_indirect(call: Entity) -> bool {
    let is_erased = |callee: Entity| {
        cursor::owner(callee).and_then(cursor::type_of).is_some_and(|it| known::is_of_class(it, "function"))
    };
    let is_direct = |(callee, _): (Entity, Entity)| !callee.is_virtual_method() && !is_erased(callee);
    !is_construction(call) && !direct(call).is_some_and(is_direct)
}

pub fn is_construction(call: Entity) -> bool {
    let is_constructor = |callee: Entity| callee.get_kind() == Constructor;
    call.get_kind() == CallExpr && (is_elided_copy(call) || cursor::callee(call).is_some_and(is_constructor))
}

/// libclang names no constructor for a copy that may be elided.
fn is_elided_copy(call: Entity) -> bool {
    call.get_reference().is_none() && is_copy(call)
}

/// Whether a construction is from one object of the same class.
pub fn is_copy(call: Entity) -> bool {
    let class = |it: Entity<'_>| cursor::type_of(it).filter(|ty| types::is_record(*ty))?.get_declaration()?.get_usr();
    matches!(cursor::operands(call)[..], [only] if class(only).is_some() && class(only) == class(call))
}
