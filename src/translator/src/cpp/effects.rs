//! Whether code may change a variable. In doubt, it may.
//!
//! libclang 14 does not say which operator a cursor is, so this goes by types and implicit casts: a value that is only
//! read always passes through a cast first.

use clang::{Entity, EntityKind, TypeKind};

use super::{cursor, types};

/// How many pointers and references a variable is followed through.
const MAX_ALIASES: usize = 8;

/// How an expression relates to the storage in question.
#[derive(Clone, Copy, PartialEq)]
enum Handle {
    Place,
    Pointer,
}

/// Whether a variable keeps the value that it starts with.
pub fn never_changes(variable: Entity) -> bool {
    let Some(ty) = cursor::type_of(variable) else { return false };
    if types::is_const(ty) || variable.get_kind() == EntityKind::ParmDecl && types::is_reference(ty) {
        return true;
    }
    let reads = |parent: &Entity| matches!(parent.get_kind(), EntityKind::UnexposedExpr | EntityKind::LambdaExpr);
    let is_read = |path: &[Entity]| matches!(path, [.., parent, _] if reads(parent));
    cursor::is_local(variable) && !any_use(variable, &mut |path| !is_read(path))
}

/// Whether the name at the end of `path`, a chain of parents and children, may be written to or through.
pub fn may_write(path: &[Entity]) -> bool {
    escapes(path, Handle::Place, MAX_ALIASES)
}

/// The same for a cast or a call, which gives a pointer or a reference.
pub fn may_write_result(path: &[Entity]) -> bool {
    let is_pointer = path.last().and_then(|it| cursor::type_of(*it)).is_some_and(types::is_pointer);
    escapes(path, if is_pointer { Handle::Pointer } else { Handle::Place }, MAX_ALIASES)
}

/// Whether a function may write through a pointer that it finds in the struct which a parameter points at.
pub fn writes_through_members(parameter: Entity) -> bool {
    any_use(parameter, &mut |path| {
        let is_pointer = |it: &Entity| cursor::type_of(*it).is_some_and(types::points_to_writable);
        match path.iter().rposition(|it| it.get_kind() == EntityKind::MemberRefExpr && !is_method_name(*it)) {
            Some(member) => is_pointer(&path[member]) && may_write(&path[..=member]),
            None => may_write_result(&path[..path.len() - 1]),
        }
    })
}

/// Whether `test` holds for any path from a local variable's function to a use of the variable.
pub fn any_use<'tu>(variable: Entity<'tu>, test: &mut dyn FnMut(&[Entity<'tu>]) -> bool) -> bool {
    fn search<'tu>(
        path: &mut Vec<Entity<'tu>>,
        variable: Entity<'tu>,
        test: &mut dyn FnMut(&[Entity<'tu>]) -> bool,
    ) -> bool {
        let here = path[path.len() - 1];
        if here.get_kind() == EntityKind::DeclRefExpr && here.get_reference() == Some(variable) {
            return test(path);
        }
        here.get_children().into_iter().any(|child| {
            path.push(child);
            let found = search(path, variable, test);
            path.pop();
            found
        })
    }
    variable.get_semantic_parent().is_none_or(|function| search(&mut vec![function], variable, test))
}

fn escapes(path: &[Entity], handle: Handle, aliases: usize) -> bool {
    use EntityKind::*;
    let [.., parent, here] = *path else { return true };
    let above = &path[..path.len() - 1];
    let Some(ty) = cursor::type_of(here) else { return true };
    let storage =
        if handle == Handle::Pointer { ty.get_pointee_type().or(ty.get_element_type()).unwrap_or(ty) } else { ty };
    if types::is_function(storage) || types::is_const(storage) && !types::holds_pointers(storage) {
        return false;
    }
    let yields_pointer = cursor::type_of(parent).is_some_and(|ty| types::is_pointer(ty) || types::is_array(ty));
    let go_on = |handle| escapes(above, handle, aliases);
    match (parent.get_kind(), handle) {
        (ParenExpr | ConditionalOperator, _) => go_on(handle),
        (UnaryExpr | LambdaExpr, _) => false,
        (UnexposedExpr, Handle::Place) if types::is_record(ty) => go_on(Handle::Place),
        // No cast has several operands, but an atomic builtin does.
        (UnexposedExpr, Handle::Pointer) if cursor::operands(parent).len() > 1 => true,
        (UnexposedExpr, _) => yields_pointer && go_on(Handle::Pointer),
        (ArraySubscriptExpr | MemberRefExpr, _) if !is_method_name(parent) => go_on(Handle::Place),
        (MemberRefExpr, _) => is_passed_on(above, here, aliases),
        (UnaryOperator, Handle::Pointer) => go_on(Handle::Place),
        (UnaryOperator, Handle::Place) => cursor::type_of(parent) == Some(ty) || go_on(Handle::Pointer),
        (BinaryOperator, Handle::Pointer) => {
            let is_arithmetic =
                cursor::operands(parent).iter().filter_map(|it| cursor::type_of(*it)).any(|it| it.is_integer());
            yields_pointer && (!is_arithmetic || go_on(Handle::Pointer))
        }
        (CallExpr, _) => is_passed_on(path, here, aliases),
        (VarDecl, _) => is_written_through(parent, aliases),
        // libclang shows a list as written, without the casts that load its values.
        (InitListExpr, _) => {
            let outermost = above.iter().rev().take_while(|it| it.get_kind() == InitListExpr).last();
            outermost.and_then(|list| cursor::type_of(*list)).is_none_or(types::holds_pointers)
        }
        (ForRangeStmt, Handle::Place) => parent.get_child(0).is_none_or(|item| {
            cursor::type_of(item).is_none_or(types::holds_pointers) && is_written_through(item, aliases)
        }),
        (kind, _) if cursor::is_cast(kind) => {
            cursor::type_of(parent).is_none_or(|ty| ty.get_kind() != TypeKind::Void) && go_on(handle)
        }
        _ => true,
    }
}

fn is_method_name(member: Entity) -> bool {
    member.get_kind() == EntityKind::MemberRefExpr
        && member.get_reference().is_some_and(|it| cursor::is_function(it.get_kind()))
}

/// Whether the call that is last but one in `path` may write its `operand`.
fn is_passed_on(path: &[Entity], operand: Entity, aliases: usize) -> bool {
    let [.., call, _] = *path else { return true };
    let Some(callee) = call.get_reference() else { return true };
    let (_, arguments) = cursor::call_operands(call, callee);
    let Some(position) = cursor::position_among(&arguments, operand) else {
        let above = &path[..path.len() - 1];
        return match cursor::name(callee).as_str() {
            _ if callee.is_const_method() => false,
            // That of a map inserts what it does not find.
            "operator[]" if callee.get_semantic_parent().is_some_and(|it| cursor::name(it).ends_with("map")) => true,
            "operator[]" | "at" | "front" | "back" if !cursor::is_users(&callee) => {
                escapes(above, Handle::Place, aliases)
            }
            "data" if !cursor::is_users(&callee) => escapes(above, Handle::Pointer, aliases),
            _ => true,
        };
    };
    // What a callee writes of a constant, it writes by a loophole, and the summary has those.
    let given = cursor::type_of(operand).map(|ty| ty.get_pointee_type().unwrap_or(ty));
    if callee.is_copy_constructor() || given.is_some_and(|ty| types::is_const(ty) && cursor::is_users(&callee)) {
        return false;
    }
    let takes_no_function =
        |it: &Entity| cursor::type_of(*it).is_some_and(|ty| types::scalar(types::innermost(ty)).is_some());
    if !cursor::is_users(&callee) && arguments.iter().all(takes_no_function) {
        match (cursor::name(callee).as_str(), position) {
            ("accumulate" | "inner_product" | "distance", _) | ("copy", 0 | 1) | ("copy_n", 0) => return false,
            ("lower_bound" | "upper_bound" | "min_element" | "max_element" | "begin" | "end" | "data", _) => {
                return escapes(&path[..path.len() - 1], Handle::Pointer, aliases);
            }
            _ => {}
        }
    }
    let parameter = callee.get_definition().and_then(|function| cursor::parameters(function).get(position).copied());
    parameter.is_none_or(|parameter| is_written_through(parameter, aliases))
}

/// Whether a local pointer or reference may be used to write what it refers to.
fn is_written_through(alias: Entity, aliases: usize) -> bool {
    let is_reference = cursor::type_of(alias).is_some_and(types::is_reference);
    let writes = &mut |path: &[Entity]| match path {
        // Loading the pointer. libclang shows an array parameter with its type as written.
        [above @ .., _]
            if !is_reference && above.last().is_some_and(|it| it.get_kind() == EntityKind::UnexposedExpr) =>
        {
            escapes(above, Handle::Pointer, aliases - 1)
        }
        _ => escapes(path, Handle::Place, aliases - 1),
    };
    aliases == 0 || any_use(alias, writes)
}
