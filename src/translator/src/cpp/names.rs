//! Naming the user's functions, variables and types from the end of their file.

use clang::{Accessibility, Entity, EntityKind, PrintingPolicyFlag, TemplateArgument, Type, TypeKind};

use super::{cursor, types};
use crate::call::Param;
use crate::flow::{Memory, Variable};
use crate::tree::{HostName, Symbol};

const ANONYMOUS: &str = "(anonymous namespace)::";

/// The name has no leading `::`.
pub fn of(entity: Entity) -> Option<HostName> {
    if cursor::is_local(entity) {
        return None;
    }
    let mut qualified = cursor::name(entity) + &template_arguments(entity)?;
    for scope in cursor::scopes(entity) {
        if cursor::is_record(scope.get_kind()) {
            qualified = format!("{}::{qualified}", spell(cursor::type_of(scope)?)?);
            break;
        }
        if let (EntityKind::Namespace, Some(name)) = (scope.get_kind(), scope.get_name()) {
            qualified = format!("{name}::{qualified}");
        }
    }
    Some(HostName { qualified, private: is_hidden(entity) })
}

fn is_hidden(entity: Entity) -> bool {
    let is_member_hidden =
        |it: Entity| matches!(it.get_accessibility(), Some(Accessibility::Private | Accessibility::Protected));
    is_member_hidden(entity) || cursor::scopes(entity).any(is_member_hidden)
}

/// `<double, 3>` for an instance of a function template, and nothing for other functions.
fn template_arguments(function: Entity) -> Option<String> {
    if function.get_template_kind().is_some()
        || function.get_template().is_none_or(|pattern| pattern.get_kind() != EntityKind::FunctionTemplate)
    {
        return Some(String::new());
    }
    let printed = function.get_pretty_printer().set_flag(PrintingPolicyFlag::UseTerseOutput, true).print();
    let printed = printed.replace(ANONYMOUS, "");
    let name = cursor::name(function);
    let arguments = &printed[printed.find(&format!("{name}<"))? + name.len()..];
    let arguments = &arguments[..=arguments.find(">(")?];
    let has_a_name =
        |it: &TemplateArgument| !matches!(it, TemplateArgument::Type(ty) if spell(ty.get_canonical_type()).is_none());
    let is_nameable = !arguments.contains('(') && function.get_template_arguments().iter().flatten().all(has_a_name);
    is_nameable.then(|| arguments.to_owned())
}

/// A canonical type, unless it has no name outside its function or class.
pub fn spell(ty: Type) -> Option<String> {
    let inner = types::innermost(ty);
    if inner.get_declaration().is_some_and(|declaration| cursor::is_local(declaration) || is_hidden(declaration)) {
        return None;
    }
    let arguments = inner.get_template_argument_types().unwrap_or_default();
    let is_nameable =
        !spelled(inner).contains('(') && arguments.into_iter().flatten().all(|argument| spell(argument).is_some());
    is_nameable.then(|| spelled(ty))
}

/// A type as it is written where its names are in scope.
pub fn spelled(ty: Type) -> String {
    ty.get_display_name().replace(ANONYMOUS, "")
}

/// A pointer's type, in a form that can stand before a parameter's name. That of a pointer to an array cannot as it is.
pub fn as_prefix(pointer: Type) -> String {
    let spelled = spelled(pointer);
    if spelled.contains('(') { format!("decltype(static_cast<{spelled}>(nullptr))") } else { spelled }
}

/// What a parameter points at, through one pointer or two.
fn value_of(parameter: Type) -> Option<Type> {
    let target = parameter.get_pointee_type().filter(|_| types::is_pointer(parameter))?;
    Some(types::referent(target))
}

/// The size of one value of each of a kernel's parameters, or 0 for `void`.
pub fn value_bytes(kernel: Entity) -> Vec<usize> {
    let bytes = |ty| value_of(ty).filter(|it| it.get_kind() != TypeKind::Void).and_then(|it| it.get_sizeof().ok());
    cursor::parameter_types(kernel).into_iter().map(|ty| bytes(ty).unwrap_or(0)).collect()
}

/// Whether generated code can make the pointers that a kernel takes.
pub fn can_pass_to(kernel: Entity) -> bool {
    cursor::parameter_types(kernel).into_iter().all(|ty| spell(ty).is_some()) && !value_bytes(kernel).contains(&0)
}

/// Whether `&name` could mean another function too.
fn is_overloaded(function: Entity) -> bool {
    let scope = function.get_semantic_parent().map(|scope| scope.get_children()).unwrap_or_default();
    let is_other = |it: &Entity| it.get_canonical_entity() != function.get_canonical_entity();
    scope.iter().filter(|it| it.get_name() == function.get_name()).any(is_other)
}

pub fn params(kernel: Entity) -> Result<Vec<Param>, String> {
    let declared = cursor::parameters(kernel.get_definition().unwrap_or(kernel));
    if !cursor::is_call_operator(kernel) && !can_pass_to(kernel) && is_overloaded(kernel) {
        return Err("its kernel is overloaded, and takes `void *` or a private type; give it a name of its own".into());
    }
    let describe = |(declaration, ty): (Entity, Type)| {
        param(cursor::name(declaration), ty)
            .ok_or_else(|| format!("its kernel takes a `{}`, which generated code cannot pass", ty.get_display_name()))
    };
    std::iter::zip(declared, cursor::parameter_types(kernel)).map(describe).collect()
}

fn param(name: String, ty: Type) -> Option<Param> {
    let value = value_of(ty)?;
    if types::is_pointer(value) || value.get_kind() != TypeKind::Void && value.get_sizeof().is_err() {
        return None;
    }
    let value_type = spelled(value);
    Some(Param {
        name,
        pointer_type: as_prefix(ty),
        value_type: value_type.trim_start_matches("const ").to_owned(),
        op2_type: types::op2_name(value),
        numbers: types::numbers(value),
        is_vector: ty.get_pointee_type().is_some_and(types::is_pointer),
    })
}

/// libclang's name for a function, or with C linkage the linker's.
pub fn symbol(function: Entity) -> Symbol {
    let name = cursor::name(function);
    if let Some(called) = name.strip_prefix("__builtin_") {
        return called.to_owned();
    }
    if cursor::has_c_linkage(function) {
        return name;
    }
    function.get_usr().map_or_else(|| format!("{name} at {}", cursor::location(function)), |usr| usr.0)
}

/// A variable that outlives calls. Those that a header gives each file have one symbol too.
pub fn static_memory(variable: Entity) -> Memory {
    let name = cursor::name(variable);
    let is_linkage = |it: Entity| matches!(it.get_kind(), EntityKind::LinkageSpec | EntityKind::UnexposedDecl);
    // With C linkage, its namespace does not count.
    let is_global = variable.get_canonical_entity().get_lexical_parent().is_some_and(is_linkage);
    let usr = variable.get_usr().filter(|_| !is_global);
    Memory::Static(Variable { symbol: usr.map_or_else(|| format!("c:@{name}"), |usr| usr.0), name })
}

/// The class of a function object, if generated code can name that. Other objects are known by their loop's line.
pub fn class_name(operator: Entity) -> Option<String> {
    spell(cursor::type_of(operator.get_semantic_parent()?)?)
}
