//! The ways in which C++ writes to what it holds as `const`.

use clang::EntityKind::*;
use clang::{Entity, Type, TypeKind};

use crate::cpp::{cursor, effects, types};
use crate::summary::ConstEscape;

/// How the expression at the end of `path` gives a way to write, if that may be taken, with a phrase for the user.
pub fn written_by(path: &[Entity]) -> Option<(ConstEscape, String)> {
    let here = path[path.len() - 1];
    let kind = here.get_kind();
    let ty = cursor::type_of(here)?;
    let member = |what: String, is_written: bool| is_written.then_some((ConstEscape::Member, what));
    match (kind, here.get_reference()) {
        _ if cursor::is_cast(kind) => {
            let is_written = drops_const(here, ty) && effects::may_write_result(path);
            is_written.then(|| (ConstEscape::Cast, "writes through a cast".into()))
        }
        (MemberRefExpr, Some(field)) if field.get_kind() == FieldDecl => {
            let is_open = field.is_mutable() || cursor::has_type(field, types::is_reference);
            let is_written = (is_open || is_fixed_pointer(ty)) && effects::may_write_member(path);
            member(format!("may write to or through the member `{}`", cursor::name(field)), is_written)
        }
        (CallExpr, Some(callee)) if callee.is_copy_constructor() => {
            let is_written = types::points_to_writable(ty) && effects::may_write_result(path);
            member("may write through a copy of a pointer".into(), is_written)
        }
        // A `const` method may hand out values, as those of a smart pointer or a span do.
        (CallExpr, Some(callee)) if callee.is_const_method() => {
            let result = callee.get_result_type()?.get_canonical_type();
            let is_written = types::points_to_writable(result) && effects::may_write_result(path);
            member(format!("may write through the result of `{}`", cursor::name(callee)), is_written)
        }
        (ArraySubscriptExpr | UnaryOperator, _) if is_fixed_pointer(ty) => {
            member("may write through a stored pointer".into(), effects::may_write(path))
        }
        _ => None,
    }
}

/// Whether it is `T *const`, as a pointer in a constant object is.
fn is_fixed_pointer(ty: Type) -> bool {
    types::is_pointer(ty) && types::is_const(ty) && types::points_to_writable(ty)
}

/// libclang gives a cast to a reference the type that it refers to.
fn drops_const(cast: Entity, to: Type) -> bool {
    let operand = cursor::operands(cast).pop();
    let operand = if types::is_pointer(to) { operand } else { operand.and_then(cursor::uncast) };
    let Some(from) = operand.and_then(cursor::type_of) else { return false };
    if types::is_pointer(to) {
        let target = from.get_pointee_type().or(from.get_element_type());
        return types::points_to_writable(to) && target.map_or(from.is_integer(), types::is_const);
    }
    let is_discarded = to.get_kind() == TypeKind::Void;
    let makes_a_value =
        cursor::operands(cast).last().is_some_and(|it| it.get_kind() == UnexposedExpr) && !types::is_record(to);
    types::is_const(from) && !types::is_const(to) && !makes_a_value && !is_discarded
}
