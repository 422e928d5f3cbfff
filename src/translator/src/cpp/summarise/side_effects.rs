//! What a function does that leaves no state, but could show the order of a mesh's elements.

use clang::Entity;
use clang::EntityKind::*;

use super::raw_access::HANDLES;
use crate::cpp::{cursor, types};
use crate::summary::Function;

/// The functions that print and yet count as free of state.
const PRINTERS: [&str; 5] = ["printf", "puts", "putchar", "op_printf", "op_print"];
/// What `at` calls. The standard library's other exceptions are about memory, and not about an element.
const RANGE_CHECK: &str = "__throw_out_of_range";

/// Completes the entry of a `definition`, whose calls it has already.
pub fn add(definition: Entity, function: &mut Function) {
    let Function { side_effects, calls, .. } = function;
    side_effects.prints |= PRINTERS.iter().any(|printer| calls.contains_key(*printer));
    side_effects.throws |= calls.values().any(|call| call.name.starts_with(RANGE_CHECK));
    let may_be_kernel = cursor::may_be_kernel(definition);
    for part in cursor::descendants(definition) {
        match part.get_kind() {
            ThrowExpr => side_effects.throws = true,
            MemberRefExpr => side_effects.uses_handles |= is_of_a_handle(part),
            BinaryOperator if may_be_kernel => side_effects.compares_addresses |= orders_parameters(part),
            _ => {}
        }
    }
}

fn is_of_a_handle(member: Entity) -> bool {
    let owner = member.get_reference().and_then(|field| field.get_semantic_parent());
    owner.is_some_and(|owner| HANDLES.contains(&cursor::name(owner).as_str()))
}

/// Whether an expression takes the difference of two parameters or slots, or compares them other than for equality.
fn orders_parameters(binary: Entity) -> bool {
    let is_for_equality = || cursor::tokens(binary).iter().any(|token| token == "==" || token == "!=");
    let gives_a_number = cursor::has_type(binary, |ty| !types::is_pointer(ty));
    gives_a_number && cursor::operands(binary).into_iter().all(is_address_of_a_row) && !is_for_equality()
}

/// A test for NULL converts its pointer to `bool` first.
fn is_address_of_a_row(expression: Entity) -> bool {
    if !cursor::has_type(expression, types::is_pointer_or_array) {
        return false;
    }
    match expression.get_kind() {
        DeclRefExpr => expression.get_reference().is_some_and(|it| it.get_kind() == ParmDecl),
        kind if cursor::is_cast(kind) || matches!(kind, ParenExpr | UnexposedExpr | ArraySubscriptExpr) => {
            cursor::operands(expression).first().is_some_and(|&inner| is_address_of_a_row(inner))
        }
        _ => false,
    }
}
