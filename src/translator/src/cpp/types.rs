//! C++ types as numbers, pointers and aggregates of them. All types here are canonical.

use clang::{Entity, EntityKind, EvaluationResult, Type, TypeKind};

use super::cursor;
use crate::number::{Number, Scalar};
use crate::tree::Kind;

pub fn scalar(ty: Type) -> Option<Scalar> {
    use TypeKind::*;
    let bytes = || ty.get_sizeof().ok()?.try_into().ok();
    match ty.get_kind() {
        Bool => Some(Scalar::Bool),
        CharS | SChar | Short | Int | Long | LongLong => bytes().map(Scalar::Signed),
        CharU | UChar | UShort | UInt | ULong | ULongLong => bytes().map(Scalar::Unsigned),
        Float => Some(Scalar::Float),
        Double => Some(Scalar::Double),
        Enum => scalar(ty.get_declaration()?.get_enum_underlying_type()?.get_canonical_type()),
        _ => None,
    }
}

pub fn op2_name(ty: Type) -> Option<&'static str> {
    use TypeKind::*;
    Some(match ty.get_kind() {
        Bool => "bool",
        CharS | CharU | SChar => "char",
        UChar => "unsigned char",
        Short => "short",
        UShort => "unsigned short",
        Int => "int",
        UInt => "uint",
        Long => "long",
        ULong => "unsigned long",
        LongLong => "ll",
        ULongLong => "ull",
        Float => "float",
        Double => "double",
        _ => return None,
    })
}

pub fn is_reference(ty: Type) -> bool {
    matches!(ty.get_kind(), TypeKind::LValueReference | TypeKind::RValueReference)
}

pub fn without_reference(ty: Type) -> Type {
    ty.get_pointee_type().filter(|_| is_reference(ty)).unwrap_or(ty)
}

pub fn is_pointer(ty: Type) -> bool {
    ty.get_kind() == TypeKind::Pointer
}

/// libclang gives some pointers the types of arrays.
pub fn is_pointer_or_array(ty: Type) -> bool {
    is_pointer(ty) || is_array(ty)
}

/// What a pointer or a reference leads to. Any other type is itself.
pub fn referent(ty: Type) -> Type {
    ty.get_pointee_type().unwrap_or(ty)
}

/// What is left without any array bounds.
pub fn flattened(ty: Type) -> Type {
    ty.get_element_type().map_or(ty, flattened)
}

pub fn is_array(ty: Type) -> bool {
    matches!(ty.get_kind(), TypeKind::ConstantArray | TypeKind::IncompleteArray | TypeKind::VariableArray)
}

pub fn is_function(ty: Type) -> bool {
    matches!(ty.get_kind(), TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype)
}

/// Whether it is the type of a lambda.
pub fn is_closure(ty: Type) -> bool {
    is_record(ty) && ty.get_display_name().contains("(lambda at ")
}

/// Whether a function is the call operator of a lambda.
pub fn is_lambda(function: Entity) -> bool {
    function.get_kind() == EntityKind::Method
        && function.get_semantic_parent().and_then(cursor::type_of).is_some_and(is_closure)
}

pub fn is_record(ty: Type) -> bool {
    ty.get_kind() == TypeKind::Record
}

/// The name of a class of the system's headers, without its template's arguments.
pub fn library_class(ty: Type) -> Option<String> {
    ty.get_declaration().filter(|class| is_record(ty) && !cursor::is_users(class)).map(cursor::name)
}

/// Whether it is the iterator of a `std::vector` or a `std::span`, for which their stand-ins have a pointer.
pub fn is_iterator(ty: Type) -> bool {
    library_class(ty).is_some_and(|name| name == "__normal_iterator")
}

/// A struct that is passed by value is copied by the caller.
pub fn is_passed_by_address(ty: Type) -> bool {
    is_reference(ty) || is_record(ty)
}

pub fn is_array_of_pointers(ty: Type) -> bool {
    ty.get_element_type().is_some_and(|element| is_pointer(element) || is_array_of_pointers(element))
}

/// How it is loaded, unless it is an aggregate.
pub fn kind(ty: Type) -> Option<Kind> {
    let is_address = is_pointer(ty) || is_reference(ty) || ty.get_kind() == TypeKind::Nullptr;
    if is_address { Some(Kind::Pointer) } else { scalar(ty).map(Kind::Number) }
}

/// What is left without any pointers, references and array bounds.
pub fn innermost(ty: Type) -> Type {
    ty.get_pointee_type().or_else(|| ty.get_element_type()).map_or(ty, innermost)
}

pub fn is_const(ty: Type) -> bool {
    ty.is_const_qualified() || ty.get_element_type().is_some_and(is_const)
}

/// A class's members as they are written. libclang shows those of an instance only in its template.
pub fn members(class: Entity) -> Vec<Entity> {
    class.get_template().filter(|_| class.get_children().is_empty()).unwrap_or(class).get_children()
}

/// The fields of a struct, with their offsets, if it is no more than those.
pub fn fields<'tu>(ty: Type<'tu>) -> Option<Vec<(usize, Entity<'tu>)>> {
    let declaration = ty.get_declaration()?;
    let is_more = |member: &Entity| {
        member.get_kind() == EntityKind::BaseSpecifier
            || member.is_virtual_method()
            || !member.is_defaulted()
                && (member.get_kind() == EntityKind::Destructor
                    || member.is_copy_constructor()
                    || member.is_move_constructor()
                    || cursor::name(*member) == "operator=")
    };
    if declaration.get_kind() == EntityKind::UnionDecl || members(declaration).iter().any(is_more) {
        return None;
    }
    let placed =
        |field: Entity<'tu>| Some((field.get_offset_of_field().ok().filter(|_| !field.is_bit_field())? / 8, field));
    ty.get_fields()?.into_iter().map(placed).collect()
}

/// The direct parts of an array or a struct, with their offsets.
pub fn parts<'tu>(ty: Type<'tu>) -> Option<Vec<(usize, Type<'tu>)>> {
    if is_record(ty) {
        return fields(ty)?.into_iter().map(|(offset, field)| Some((offset, cursor::type_of(field)?))).collect();
    }
    let element = ty.get_element_type().filter(|_| is_array(ty))?;
    let bytes = element.get_sizeof().ok()?;
    Some((0..ty.get_size()?).map(|index| (index * bytes, element)).collect())
}

/// Every number and pointer in a value, with its offset.
pub fn leaves(ty: Type) -> Option<Vec<(usize, Kind)>> {
    if let Some(kind) = kind(ty) {
        return Some(vec![(0, kind)]);
    }
    let mut all = Vec::new();
    for (start, part) in parts(ty)? {
        all.extend(leaves(part)?.into_iter().map(|(offset, kind)| (start + offset, kind)));
    }
    Some(all)
}

/// A value as so many numbers of one type, with no padding.
pub fn numbers(ty: Type) -> Option<(Scalar, usize)> {
    let leaves = leaves(ty)?;
    let Kind::Number(scalar) = leaves.first()?.1 else { return None };
    let is_uniform = leaves.iter().all(|(_, kind)| *kind == Kind::Number(scalar));
    (is_uniform && ty.get_sizeof() == Ok(leaves.len() * scalar.bytes())).then_some((scalar, leaves.len()))
}

/// Whether a library type's stand-in is laid out as the real one, and holds only what its arguments do.
pub fn is_plain_container(name: &str) -> bool {
    matches!(name, "array" | "pair" | "complex")
}

/// The standard containers whose copies share nothing.
const OWNERS: [&str; 9] =
    ["vector", "array", "valarray", "deque", "list", "map", "unordered_map", "set", "basic_string"];

/// Whether a copy of its bytes would hold addresses that mean nothing on a GPU.
pub fn holds_pointers(ty: Type) -> bool {
    if !is_record(ty) {
        return ty.get_pointee_type().is_some() || ty.get_element_type().is_some_and(holds_pointers);
    }
    let members = ty.get_declaration().map(|declaration| declaration.get_children()).unwrap_or_default();
    let bases = members.iter().filter(|member| member.get_kind() == EntityKind::BaseSpecifier).copied();
    let is_container =
        ty.get_declaration().is_some_and(|it| !cursor::is_users(&it) && !is_plain_container(&cursor::name(it)));
    is_container
        || members.iter().any(Entity::is_virtual_method)
        || bases.chain(ty.get_fields().unwrap_or_default()).filter_map(cursor::type_of).any(holds_pointers)
}

/// Whether something can change that a `const` value of this type holds or leads to.
pub fn hides_state(ty: Type) -> bool {
    let parts = || ty.get_fields().into_iter().flatten();
    let has_bases = || ty.get_declaration().is_some_and(|it| members(it).iter().any(is_base_with_fields));
    holds_pointers(ty)
        || ty.get_element_type().is_some_and(hides_state)
        || is_record(ty) && (parts().any(|it| it.is_mutable() || cursor::has_type(it, hides_state)) || has_bases())
}

fn is_base_with_fields(member: &Entity) -> bool {
    member.get_kind() == EntityKind::BaseSpecifier
        && cursor::type_of(*member).is_none_or(|ty| !is_record(ty) || hides_state(ty))
}

/// Whether a copy of a value would share something with it that the copy could write.
pub fn points_to_writable(ty: Type) -> bool {
    if let Some(target) = ty.get_pointee_type() {
        return !is_function(target) && (!is_const(target) || is_pointer(target) && points_to_writable(target));
    }
    let Some(class) = ty.get_declaration().filter(|_| is_record(ty)) else {
        return ty.get_element_type().is_some_and(points_to_writable);
    };
    let arguments = ty.get_template_argument_types().into_iter().flatten().flatten().map(|it| it.get_canonical_type());
    let name = cursor::name(class);
    if !cursor::is_users(&class) && (OWNERS.contains(&name.as_str()) || name == "allocator") {
        return arguments.into_iter().any(points_to_writable);
    }
    let bases = members(class).into_iter().filter(|member| member.get_kind() == EntityKind::BaseSpecifier);
    let mut parts = bases.chain(ty.get_fields().unwrap_or_default()).filter_map(cursor::type_of);
    name.ends_with("_ptr") || parts.any(points_to_writable)
}

/// The value of an expression or a variable, if clang can work it out.
pub fn constant_value(entity: Entity) -> Option<Number> {
    let scalar = scalar(cursor::type_of(entity)?)?;
    match entity.evaluate()? {
        EvaluationResult::SignedInteger(value) => Some(Number::integer(scalar, value.into())),
        EvaluationResult::UnsignedInteger(value) => Some(Number::integer(scalar, value.into())),
        EvaluationResult::Float(value) => Some(Number::real(scalar, value)),
        _ => None,
    }
}

/// Whether the text of a constant's definition gives its value with nothing run.
pub fn is_compile_time(variable: Entity) -> bool {
    let mut declarations = variable.get_definition().into_iter().chain([variable.get_canonical_entity()]);
    let Some(definition) = declarations.find(|it| cursor::initialiser(*it).is_some()) else { return false };
    let Some(ty) = cursor::type_of(definition).filter(|ty| is_const(*ty)) else { return false };
    if scalar(ty).is_some() {
        return constant_value(definition).is_some();
    }

    let is_constexpr =
        || definition.get_pretty_printer().print().split('=').next().is_some_and(|it| it.contains("constexpr "));
    let runs_code = cursor::descendants(definition).any(|part| part.get_kind() == EntityKind::CallExpr);
    let names = cursor::descendants(definition).filter(|part| part.get_kind() == EntityKind::DeclRefExpr);
    let mut variables = names.filter_map(|it| it.get_reference()).filter(|it| it.get_kind() == EntityKind::VarDecl);
    !hides_state(ty) && variables.all(|it| it != definition && is_compile_time(it)) && (!runs_code || is_constexpr())
}
