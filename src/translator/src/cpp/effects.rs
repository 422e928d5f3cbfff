//! Whether code may change a variable. In doubt, it may.
//!
//! libclang 14 does not say which operator a cursor is, so this goes by types and implicit casts: a value that is only
//! read always passes through a cast first.

use clang::EntityKind::*;
use clang::{Entity, Linkage, TypeKind};

use super::{cursor, library, types};

/// How many pointers, references and calls a variable is followed through.
const MAX_ALIASES: usize = 8;

/// How an expression relates to the storage in question.
#[derive(Clone, Copy, PartialEq)]
enum Handle {
    Place,
    /// Or an iterator.
    Pointer,
}

/// The most that a function may do with that storage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Reads,
    /// It returns a pointer or a reference by which its caller could write.
    Returns,
    Writes,
}

/// Whether a variable keeps the value that it starts with.
pub fn never_changes(variable: Entity) -> bool {
    let Some(ty) = cursor::type_of(variable) else { return false };
    if types::is_const(ty) || variable.get_kind() == ParmDecl && types::is_reference(ty) {
        return true;
    }
    let reads = |parent: &Entity| matches!(parent.get_kind(), UnexposedExpr | LambdaExpr);
    let is_read = |path: &[Entity]| matches!(path, [.., parent, _] if reads(parent));
    cursor::is_local(variable) && !any_use(variable, &mut |path| !is_read(path))
}

/// Whether the name at the end of `path`, a chain of parents and children, may be written to or through.
pub fn may_write(path: &[Entity]) -> bool {
    escapes(path, Handle::Place, &[]) != Effect::Reads
}

/// The same for a cast or a call, which gives a pointer or a reference.
pub fn may_write_result(path: &[Entity]) -> bool {
    result_escapes(path, &[]) != Effect::Reads
}

/// The static variable that may be written to or through at the end of `path`, which names it, or calls a function that
/// returns a way into it.
pub fn written_static<'tu>(path: &[Entity<'tu>]) -> Option<Entity<'tu>> {
    let (variable, effect) = static_escapes(path, &[])?;
    let is_left_to_callers = effect == Effect::Returns && is_seen_by_callers(path[0]);
    (effect != Effect::Reads && !is_left_to_callers).then_some(variable)
}

/// Whether each file that calls a function has its text, and each call is written out.
fn is_seen_by_callers(function: Entity) -> bool {
    (function.get_kind() == FunctionDecl || function.is_static_method())
        && (function.is_inline_function() || function.get_linkage() == Some(Linkage::Internal))
        && !cursor::name(function).starts_with("operator")
        && has_written_calls(function)
}

/// Whether it is one of the program's functions that neither C++ nor its library calls for what they return.
fn has_written_calls(function: Entity) -> bool {
    let name = cursor::name(function);
    let takes_apart = name == "get" && function.get_template().is_some();
    let is_lambda = function.get_semantic_parent().and_then(cursor::type_of).is_some_and(types::is_closure);
    cursor::is_users(&function) && !matches!(name.as_str(), "begin" | "end" | "operator*") && !takes_apart && !is_lambda
}

/// Like `may_write`, for a member. What a `const` method only returns is left to its callers.
pub fn may_write_member(path: &[Entity]) -> bool {
    match escapes(path, Handle::Place, &[]) {
        Effect::Returns => !(path[0].is_const_method() && has_written_calls(path[0])),
        effect => effect == Effect::Writes,
    }
}

/// `callers` are the functions whose results are being searched for already.
fn static_escapes<'tu>(path: &[Entity<'tu>], callers: &[Entity<'tu>]) -> Option<(Entity<'tu>, Effect)> {
    let here = path[path.len() - 1];
    let named = matches!(here.get_kind(), DeclRefExpr | MemberRefExpr).then(|| here.get_reference())??;
    if cursor::is_static(named) {
        return Some((named, escapes(path, Handle::Place, &[])));
    }
    let variable = returned_static(named, callers)?;
    Some(match path {
        [.., call, cast, _] if call.get_kind() == CallExpr && call.get_child(0) == Some(*cast) => {
            (variable, result_escapes(&path[..path.len() - 2], &[]))
        }
        _ => (variable, Effect::Writes),
    })
}

/// The static variable that a function's result may lead into, as that of `row(i)` does into a table.
fn returned_static<'tu>(function: Entity<'tu>, callers: &[Entity<'tu>]) -> Option<Entity<'tu>> {
    let result = function.get_result_type()?.get_canonical_type();
    let definition = function.get_definition().filter(|it| types::holds_pointers(result) && is_seen_by_callers(*it))?;
    if callers.contains(&definition) {
        return None;
    }
    let callers = [callers, &[definition]].concat();
    let mut found = None;
    cursor::any_path(&mut vec![definition], &mut |path| {
        found = static_escapes(path, &callers).filter(|(_, effect)| *effect == Effect::Returns);
        found.is_some()
    });
    found.map(|(variable, _)| variable)
}

/// Whether a function may write through a pointer that it finds in the struct which a parameter points at.
pub fn writes_through_members(parameter: Entity) -> bool {
    any_use(parameter, &mut |path| {
        let is_pointer = |it: &Entity| cursor::has_type(*it, types::points_to_writable);
        match path.iter().rposition(|it| it.get_kind() == MemberRefExpr && !is_method_name(*it)) {
            Some(member) => is_pointer(&path[member]) && may_write(&path[..=member]),
            None => may_write_result(&path[..path.len() - 1]),
        }
    })
}

/// Whether `test` holds for any path from a local variable's function to a use of the variable.
pub fn any_use<'tu>(variable: Entity<'tu>, test: &mut dyn FnMut(&[Entity<'tu>]) -> bool) -> bool {
    let is_use = |it: Entity| it.get_kind() == DeclRefExpr && it.get_reference() == Some(variable);
    let function = variable.get_semantic_parent();
    function.is_none_or(|it| cursor::any_path(&mut vec![it], &mut |path| is_use(path[path.len() - 1]) && test(path)))
}

fn is_pointer_like(expression: Entity) -> bool {
    cursor::has_type(expression, |ty| types::is_pointer(ty) || types::is_iterator(ty))
}

/// libclang gives some pointers the types of arrays.
fn has_pointer_type(expression: Entity) -> bool {
    is_pointer_like(expression) || cursor::has_type(expression, types::is_array)
}

/// Whether an operator whose result is a pointer is an assignment, an increment or a list of those.
fn changes_operand(expression: Entity) -> bool {
    let operand = expression.get_child(0);
    matches!(expression.get_kind(), BinaryOperator | CompoundAssignOperator | UnaryOperator)
        && operand.is_some_and(|it| {
            cursor::type_of(it) == cursor::type_of(expression) && (local_pointer(it).is_some() || changes_operand(it))
        })
}

fn result_escapes<'tu>(path: &[Entity<'tu>], aliases: &[Entity<'tu>]) -> Effect {
    let here = path[path.len() - 1];
    let result = here.get_reference().and_then(|callee| callee.get_result_type());
    let is_place = result.is_some_and(|ty| here.get_kind() == CallExpr && types::is_reference(ty.get_canonical_type()));
    match cursor::type_of(here) {
        // It could be the iterator that changes, or what that leads to.
        Some(ty) if is_place && types::is_iterator(ty) => Effect::Writes,
        _ if is_place || !is_pointer_like(here) => escapes(path, Handle::Place, aliases),
        _ => escapes(path, Handle::Pointer, aliases),
    }
}

/// `aliases` are the variables and the methods that the storage has been followed into.
fn escapes<'tu>(path: &[Entity<'tu>], handle: Handle, aliases: &[Entity<'tu>]) -> Effect {
    use Effect::*;
    let [.., parent, here] = *path else { return Writes };
    let above = &path[..path.len() - 1];
    let Some(ty) = cursor::type_of(here) else { return Writes };
    let storage =
        if handle == Handle::Pointer { ty.get_pointee_type().or(ty.get_element_type()).unwrap_or(ty) } else { ty };
    let is_iterator = handle == Handle::Pointer && types::is_iterator(ty);
    if types::is_function(storage) || types::is_const(storage) && !types::holds_pointers(storage) {
        return Reads;
    }
    let yields_pointer = has_pointer_type(parent);
    let go_on = |handle| escapes(above, handle, aliases);
    // What a lambda or the function around it returns does not go to the caller of the function that is searched.
    let through_local = |variable: Entity<'tu>| match through(variable, is_iterator, aliases) {
        Returns if variable.get_semantic_parent() != Some(path[0]) => Writes,
        effect => effect,
    };
    let is_within = |kind| above.iter().any(|it| it.get_kind() == kind);
    match (parent.get_kind(), handle) {
        (ParenExpr | ConditionalOperator, _) => go_on(handle),
        (UnaryExpr | LambdaExpr, _) => Reads,
        (VarDecl, Handle::Place) if is_bound(parent, here) => Reads,
        (UnexposedExpr, Handle::Place) if types::is_record(ty) => go_on(Handle::Place),
        // No cast has several operands, but an atomic builtin does.
        (UnexposedExpr, Handle::Pointer) if cursor::operands(parent).len() > 1 => Writes,
        (UnexposedExpr, _) | (BinaryOperator, Handle::Pointer) if !yields_pointer => Reads,
        (UnexposedExpr, _) => go_on(Handle::Pointer),
        (MemberRefExpr, _) if is_method_name(parent) => passed_on(above, here, is_iterator, aliases),
        (ArraySubscriptExpr | MemberRefExpr, _) => go_on(Handle::Place),
        (UnaryOperator, Handle::Pointer) if !is_iterator => go_on(Handle::Place),
        (UnaryOperator, Handle::Place) if cursor::type_of(parent) != Some(ty) => go_on(Handle::Pointer),
        (BinaryOperator, Handle::Pointer) => match cursor::operands(parent)[..] {
            // Arithmetic, or a comma.
            [a, b] if !(has_pointer_type(a) && has_pointer_type(b)) || changes_operand(a) => go_on(handle),
            [target, _] => local_pointer(target).map_or(Writes, through_local).max(go_on(handle)),
            _ => Writes,
        },
        (CallExpr, _) => passed_on(path, here, is_iterator, aliases),
        (VarDecl, _) => through_local(parent),
        (InitListExpr, _) => in_list(above, through_local),
        (ForRangeStmt, Handle::Place) => match parent.get_child(0) {
            Some(item) if cursor::has_type(item, |ty| !types::holds_pointers(ty)) => Reads,
            item => item.map_or(Writes, through_local),
        },
        (ReturnStmt, _) if !is_within(LambdaExpr) => Returns,
        (CompoundStmt | IfStmt | ForStmt | WhileStmt | DoStmt | CaseStmt | DefaultStmt, Handle::Pointer)
            if !is_within(StmtExpr) =>
        {
            Reads
        }
        (kind, _) if cursor::is_cast(kind) && cursor::has_type(parent, |ty| ty.get_kind() == TypeKind::Void) => Reads,
        (kind, _) if cursor::is_cast(kind) => go_on(handle),
        _ => Writes,
    }
}

/// The bound of an array has no cast that loads it.
fn is_bound(variable: Entity, part: Entity) -> bool {
    cursor::has_type(part, |ty| ty.is_integer())
        && cursor::initialiser(variable) != Some(part)
        && cursor::has_type(variable, types::is_array)
}

/// For a value in the list at the end of `path`. libclang shows a list as written, without the casts that load its
/// values.
fn in_list<'tu>(path: &[Entity<'tu>], through_local: impl Fn(Entity<'tu>) -> Effect) -> Effect {
    let Some(outside) = path.iter().rposition(|it| it.get_kind() != InitListExpr) else {
        return Effect::Writes;
    };
    match cursor::type_of(path[outside + 1]) {
        Some(list) if !types::holds_pointers(list) => Effect::Reads,
        Some(list) if path[outside].get_kind() == VarDecl && types::is_array_of_pointers(list) => {
            through_local(path[outside])
        }
        _ => Effect::Writes,
    }
}

/// The function's own pointer that an expression names, if it does.
fn local_pointer(expression: Entity) -> Option<Entity> {
    let is_pointer = |variable: &Entity| {
        let is_parameter = variable.get_kind() == ParmDecl;
        (is_parameter || variable.get_kind() == VarDecl && !cursor::is_static(*variable))
            && cursor::has_type(*variable, |ty| types::is_pointer(ty) || is_parameter && types::is_array(ty))
    };
    expression.get_reference().filter(|it| expression.get_kind() == DeclRefExpr && is_pointer(it))
}

fn is_method_name(member: Entity) -> bool {
    member.get_kind() == MemberRefExpr && cursor::callee(member).is_some()
}

/// What the call that is last but one in `path` may do with its `operand`.
fn passed_on<'tu>(path: &[Entity<'tu>], operand: Entity<'tu>, is_iterator: bool, aliases: &[Entity<'tu>]) -> Effect {
    use Effect::*;
    let [.., call, _] = *path else { return Writes };
    let above = &path[..path.len() - 1];
    let Some(callee) = cursor::callee(call) else { return Writes };
    let (_, arguments) = cursor::call_operands(call, callee);
    let position = cursor::position_among(&arguments, operand);
    let name = cursor::name(callee);
    let is_users = cursor::is_users(&callee);
    if is_iterator && !is_users && (name.starts_with("operator") || callee.get_kind() != FunctionDecl) {
        return match name.as_str() {
            "operator=" if position.is_some() => Writes,
            "operator*" | "operator[]" | "base" => escapes(above, Handle::Place, aliases),
            _ if is_pointer_like(call) => escapes(above, Handle::Pointer, aliases),
            _ if cursor::type_of(call).and_then(types::scalar).is_some() => Reads,
            _ => Writes,
        };
    }
    let effect = match position {
        None if callee.is_const_method() => Reads,
        None if !is_users => match name.as_str() {
            // That of a map inserts what it does not find.
            "operator[]" if callee.get_semantic_parent().is_some_and(|it| cursor::name(it).ends_with("map")) => Writes,
            "operator[]" | "at" | "front" | "back" => return escapes(above, Handle::Place, aliases),
            "data" | "begin" | "end" if is_pointer_like(call) => Returns,
            _ => Writes,
        },
        None => through_this(callee, aliases),
        Some(position) => as_argument(callee, &arguments, position, is_iterator, aliases),
    };
    if effect == Returns { result_escapes(above, aliases) } else { effect }
}

fn as_argument<'tu>(
    callee: Entity<'tu>,
    arguments: &[Entity],
    position: usize,
    is_iterator: bool,
    aliases: &[Entity<'tu>],
) -> Effect {
    use Effect::*;
    let name = cursor::name(callee);
    // What a callee writes of a constant, it writes by a const escape, and the summary has those.
    let given = cursor::type_of(arguments[position]).map(|ty| types::referent(ty));
    if callee.is_copy_constructor()
        || given.is_some_and(|ty| types::is_const(ty) && cursor::is_users(&callee) && !is_iterator)
    {
        return Reads;
    }
    let is_data = |argument: &Entity| {
        cursor::type_of(*argument).map(types::innermost).is_some_and(|ty| {
            let is_container = matches!(types::library_class(ty).as_deref(), Some("vector" | "array"));
            types::scalar(ty).is_some() || types::is_iterator(ty) || is_container
        })
    };
    if !cursor::is_users(&callee) && arguments.iter().all(is_data) {
        match (name.as_str(), position) {
            ("accumulate" | "inner_product" | "distance" | "size", _) | ("copy", 0 | 1) | ("copy_n", 0) => {
                return Reads;
            }
            ("lower_bound" | "upper_bound" | "min_element" | "max_element" | "begin" | "end" | "data", _) => {
                return Returns;
            }
            _ => {}
        }
    }
    let Some(definition) = callee.get_definition().filter(|_| !callee.is_virtual_method()) else {
        return if library::is_provided(callee) && library::only_reads(&name, position) { Reads } else { Writes };
    };
    match cursor::parameters(definition).get(position) {
        Some(parameter) if aliases.contains(parameter) => Returns,
        Some(parameter) => through(*parameter, is_iterator, aliases),
        None => Writes,
    }
}

/// What a function may do with what one of its pointers, references or iterators leads to.
fn through<'tu>(alias: Entity<'tu>, is_iterator: bool, aliases: &[Entity<'tu>]) -> Effect {
    // Its uses are being searched already, as for `p = p + 1`.
    if aliases.contains(&alias) {
        return Effect::Reads;
    }
    let Some(ty) = cursor::type_of(alias).filter(|_| aliases.len() < MAX_ALIASES && !cursor::is_static(alias)) else {
        return Effect::Writes;
    };
    let aliases = [aliases, &[alias]].concat();
    let mut most = Effect::Reads;
    let is_written = any_use(alias, &mut |path| {
        let [.., parent, here] = *path else { return true };
        let changes_pointer = match parent.get_kind() {
            BinaryOperator | CompoundAssignOperator => parent.get_child(0) == Some(here),
            UnaryOperator => cursor::type_of(parent) == cursor::type_of(here),
            _ => false,
        };
        let effect = if is_iterator {
            escapes(path, Handle::Pointer, &aliases)
        } else if parent.get_kind() == UnexposedExpr && !types::is_reference(ty) && !types::is_record(ty)
            || changes_pointer && local_pointer(here).is_some()
        {
            // The parent yields the pointer. libclang shows an array parameter with its type as written.
            escapes(&path[..path.len() - 1], Handle::Pointer, &aliases)
        } else {
            escapes(path, Handle::Place, &aliases)
        };
        most = most.max(effect);
        most == Effect::Writes
    });
    if is_written { Effect::Writes } else { most }
}

/// What one of the program's methods may do with its object.
fn through_this<'tu>(method: Entity<'tu>, aliases: &[Entity<'tu>]) -> Effect {
    let is_plain = method.get_kind() == Method && !method.is_virtual_method() && !method.is_defaulted();
    let definition = method.get_definition().filter(|it| is_plain && cursor::body(*it).is_some());
    let Some(definition) = definition.filter(|it| aliases.len() < MAX_ALIASES && !aliases.contains(it)) else {
        return Effect::Writes;
    };
    let aliases = [aliases, &[definition]].concat();
    let mut most = Effect::Reads;
    cursor::any_path(&mut vec![definition], &mut |path| {
        let here = path[path.len() - 1];
        let effect = match here.get_kind() {
            ThisExpr => escapes(path, Handle::Pointer, &aliases),
            // libclang leaves out a `this` that is not written.
            MemberRefExpr if cursor::operands(here).is_empty() => match is_method_name(here) {
                true => passed_on(path, here, false, &aliases),
                false => escapes(path, Handle::Place, &aliases),
            },
            _ => Effect::Reads,
        };
        most = most.max(effect);
        most == Effect::Writes
    });
    most
}
