//! Whether code may keep a pointer to one of the library's arrays until after the library's next call. In doubt, it may.

use std::collections::HashSet;

use clang::Entity;
use clang::EntityKind::*;

use super::standard;
use crate::cpp::{cursor, effects, types};
use crate::word_list::is_listed;

/// How many local pointers and parameters an array is followed through.
const MAX_ALIASES: usize = 4;

/// The system's functions that have done with their arrays when they return, and return no pointer that is often used.
const BORROWERS: &str = "memcpy memmove memset memcmp fwrite fread read write pread pwrite printf fprintf scanf fscanf \
    sscanf copy copy_n fill fill_n accumulate inner_product equal H5Dwrite H5Dread MPI_Send MPI_Recv MPI_Sendrecv \
    MPI_Bcast MPI_Reduce MPI_Allreduce MPI_Gather MPI_Gatherv MPI_Allgather MPI_Allgatherv MPI_Scatter MPI_Scatterv \
    cblas_*";
/// lop2's calls that neither run a loop nor move an array.
const IDLE_CALLS: [&str; 6] = ["op_printf", "op_print", "op_is_root", "op_get_size", "op_timers", "op_timers_core"];

/// The end of `path` names a field or a variable that holds the pointer.
pub fn may_keep(path: &[Entity]) -> bool {
    loads_and_keeps(path, MAX_ALIASES)
}

/// Anything but a load may change the holder, or give its address away.
fn loads_and_keeps(path: &[Entity], aliases: usize) -> bool {
    let [.., parent, _] = *path else { return true };
    let above = &path[..path.len() - 1];
    match parent.get_kind() {
        ParenExpr => loads_and_keeps(above, aliases),
        UnexposedExpr => keeps_pointer(above, aliases),
        _ => true,
    }
}

fn is_pointer(expression: Entity) -> bool {
    cursor::has_type(expression, types::is_pointer_or_array)
}

fn keeps_pointer(path: &[Entity], aliases: usize) -> bool {
    let [.., parent, here] = *path else { return true };
    let above = &path[..path.len() - 1];
    let operands = cursor::operands(parent);
    match parent.get_kind() {
        ParenExpr | UnexposedExpr | ConditionalOperator => is_pointer(parent) && keeps_pointer(above, aliases),
        kind if cursor::is_cast(kind) => !is_pointer(parent) || keeps_pointer(above, aliases),
        ArraySubscriptExpr | UnaryOperator | MemberRefExpr => keeps_place(above, aliases),
        // A comparison or a difference; arithmetic; or an assignment.
        BinaryOperator if !is_pointer(parent) => false,
        BinaryOperator if !operands.iter().all(|it| is_pointer(*it)) => keeps_pointer(above, aliases),
        BinaryOperator => {
            let target = operands.first().filter(|it| it.get_kind() == DeclRefExpr).and_then(Entity::get_reference);
            !is_statement(above) || target.is_none_or(|variable| is_kept_in(variable, aliases))
        }
        VarDecl => is_kept_in(parent, aliases),
        CallExpr => is_kept_by_callee(above, here, aliases),
        _ => true,
    }
}

/// For a value in the array. A load, an assignment or an increment gives a number; `&` and references keep the place.
fn keeps_place(path: &[Entity], aliases: usize) -> bool {
    let [.., parent, here] = *path else { return true };
    let above = &path[..path.len() - 1];
    let is_number = cursor::type_of(here).and_then(types::scalar).is_some();
    match parent.get_kind() {
        ParenExpr | MemberRefExpr => keeps_place(above, aliases),
        UnexposedExpr | UnaryOperator if is_pointer(parent) => keeps_pointer(above, aliases),
        // A cast to `const` is for a reference to bind to.
        UnexposedExpr => !is_number || cursor::has_type(parent, types::is_const) && !is_argument(above),
        BinaryOperator | CompoundAssignOperator | UnaryOperator => !is_number,
        _ => true,
    }
}

fn is_argument(path: &[Entity]) -> bool {
    matches!(path, [.., call, _] if call.get_reference().is_some_and(standard::has_standard_body))
}

fn is_statement(path: &[Entity]) -> bool {
    matches!(path, [.., parent, _] if parent.is_statement() && parent.get_kind() != ReturnStmt)
}

fn is_kept_by_callee(path: &[Entity], argument: Entity, aliases: usize) -> bool {
    let call = path[path.len() - 1];
    let Some(callee) = cursor::callee(call) else { return true };
    let name = cursor::name(callee);
    if !cursor::is_users(&callee) && is_listed(BORROWERS, &name) {
        return is_pointer(call) && !is_statement(path);
    }
    let position = cursor::position_among(&cursor::call_operands(call, callee).1, argument);
    let definition = callee.get_definition().filter(|it| cursor::is_users(it) && !it.is_virtual_method());
    let parameter = definition.zip(position).and_then(|(it, position)| cursor::parameters(it).get(position).copied());
    parameter.is_none_or(|parameter| is_kept_in(parameter, aliases))
}

/// Whether a variable may pass the pointer on, or hold it while the library is called.
fn is_kept_in(variable: Entity, aliases: usize) -> bool {
    let Some(function) = variable.get_semantic_parent().filter(|it| cursor::is_function(it.get_kind())) else {
        return true;
    };
    if aliases == 0 || cursor::is_static(variable) || !is_pointer(variable) {
        return true;
    }
    // It lives until the end of the last statement that names it, among those of the block that declares it.
    let start = cursor::span(variable).start;
    let mut end = start;
    let is_passed_on = effects::any_use(variable, &mut |path| {
        let statement =
            path.windows(2).find(|pair| pair[0].get_kind() == CompoundStmt && cursor::span(pair[1]).start >= start);
        end = end.max(cursor::span(statement.map_or(function, |pair| pair[1])).end);
        let is_captured = path.iter().any(|it| it.get_kind() == LambdaExpr);
        let is_set_or_stepped = matches!(path, [.., parent, _]
            if matches!(parent.get_kind(), BinaryOperator | CompoundAssignOperator | UnaryOperator)
                && cursor::type_of(*parent) == cursor::type_of(variable) && is_statement(&path[..path.len() - 1]));
        is_captured || !is_set_or_stepped && loads_and_keeps(path, aliases - 1)
    });
    is_passed_on || may_call_library(function, &(start..end), &mut HashSet::new())
}

/// Whether the calls that start within some bytes of a function may lead to lop2.
fn may_call_library<'tu>(
    function: Entity<'tu>,
    bytes: &std::ops::Range<usize>,
    seen: &mut HashSet<Entity<'tu>>,
) -> bool {
    let calls = cursor::descendants(function).filter(|part| part.get_kind() == CallExpr);
    calls.filter(|call| bytes.contains(&cursor::span(*call).start)).map(cursor::callee).any(|callee| {
        let Some(callee) = callee.filter(|it| !it.is_virtual_method()) else { return true };
        match callee.get_definition() {
            _ if cursor::is_lop2s(callee) => !IDLE_CALLS.contains(&cursor::name(callee).as_str()),
            _ if !cursor::is_users(&callee) => cursor::name(callee) == "operator()",
            Some(definition) => seen.insert(definition) && may_call_library(definition, &(0..usize::MAX), seen),
            None => !callee.is_defaulted(),
        }
    })
}
