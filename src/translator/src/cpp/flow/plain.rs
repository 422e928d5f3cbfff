//! The types whose objects are made, copied and destroyed without any code that could tell.

use clang::EntityKind::*;
use clang::{Entity, Type, TypeKind};

use crate::cpp::{cursor, types};
use crate::word_list::is_listed;

/// The standard functions outside namespaces that are built in, or that C++ overloads.
const WITHOUT_C_LINKAGE: &str = "__builtin_* __sync_* operator* strchr strrchr strstr strpbrk memchr basename";

pub fn is_plain(ty: Type) -> bool {
    let ty = types::flattened(ty);
    let Some(class) = ty.get_declaration().filter(|_| types::is_record(ty)) else { return true };
    match types::library_class(ty).filter(|_| is_standard(class)).as_deref() {
        Some("initializer_list" | "span" | "basic_string_view") => true,
        Some("array" | "pair" | "complex") => has_plain_arguments(ty),
        Some(_) => is_iterator(ty),
        None => {
            let members = types::members(class);
            let bases = members.iter().filter(|member| member.get_kind() == BaseSpecifier).copied();
            let is_plain_base = |base: Entity| cursor::has_type(base, |ty| types::is_record(ty) && is_plain(ty));
            let is_plain_field =
                |field: Entity| cursor::has_type(field, |ty| !ty.is_volatile_qualified() && is_plain(ty));
            (types::is_closure(ty) || !members.iter().any(|member| runs_code(*member)))
                && bases.into_iter().all(is_plain_base)
                && ty.get_fields().is_some_and(|fields| fields.into_iter().all(is_plain_field))
        }
    }
}

pub fn has_plain_arguments(class: Type) -> bool {
    let arguments = class.get_template_argument_types().into_iter().flatten().flatten();
    arguments.map(|ty| ty.get_canonical_type()).all(|ty| !types::is_reference(ty) && is_plain(ty))
}

/// Whether it is a standard iterator that holds a pointer.
pub fn is_iterator(ty: Type) -> bool {
    let held = || ty.get_template_argument_types()?.first().copied().flatten().map(|it| it.get_canonical_type());
    matches!(types::library_class(ty).as_deref(), Some("__normal_iterator" | "reverse_iterator"))
        && held().is_some_and(|held| types::is_pointer(held) || is_iterator(held))
}

/// Whether its values are addresses, which no loop computes.
pub fn is_address(ty: Type) -> bool {
    types::is_pointer(ty) || is_iterator(ty)
}

/// Whether loads and stores of it are no more than those. An atomic's are, and a whole handle has its arrays' addresses.
pub fn is_ordinary(ty: Type) -> bool {
    let ty = types::flattened(ty);
    match ty.get_declaration().filter(|_| types::is_record(ty)) {
        Some(class) => !cursor::name(class).ends_with("_core") || !cursor::is_lop2s(class),
        None => types::kind(ty).is_some() || matches!(ty.get_kind(), TypeKind::LongDouble | TypeKind::Complex),
    }
}

/// Whether a member of a class has code that C++ may run without its being called by name.
fn runs_code(member: Entity) -> bool {
    match member.get_template_kind().unwrap_or(member.get_kind()) {
        Constructor | Destructor | ConversionFunction => !member.is_defaulted(),
        Method => member.is_virtual_method() || cursor::name(member) == "operator=" && !member.is_defaulted(),
        FieldDecl => cursor::initialiser(member).is_some_and(|value| {
            let is_variable = |part: Entity| part.get_reference().is_some_and(|it| it.get_kind() == VarDecl);
            let mut parts = cursor::descendants(value).chain([value]);
            parts.any(|part| {
                matches!(part.get_kind(), CallExpr | NewExpr | LambdaExpr | UnaryOperator if !is_sign(part))
                    || is_variable(part)
            })
        }),
        _ => false,
    }
}

fn is_sign(part: Entity) -> bool {
    part.get_kind() == UnaryOperator
        && cursor::operands(part).iter().all(|it| matches!(it.get_kind(), IntegerLiteral | FloatingLiteral))
}

/// Whether a declaration of the system's is in the standard library, or is a function for C.
pub fn is_standard(declaration: Entity) -> bool {
    let name = cursor::name(declaration);
    match cursor::namespaces(declaration).first() {
        Some(outermost) => matches!(cursor::name(*outermost).as_str(), "std" | "__gnu_cxx"),
        None => {
            cursor::has_c_linkage(declaration)
                || is_listed(WITHOUT_C_LINKAGE, &name) && cursor::owner(declaration).is_none()
        }
    }
}
