//! Stand-ins for the parts of the standard library that kernels use, as run-time compilers have no headers.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use clang::{Entity, EntityKind};
use lop2_loop_abi::device_source::NEEDS_CXX20;

use super::{cursor, types};
use crate::word_list::is_listed;

/// Sections, each after a line `//@ names : needs`.
const SHIMS: [&str; 5] = [
    include_str!("shims/base.h"),
    include_str!("shims/numbers.h"),
    include_str!("shims/algorithms.h"),
    include_str!("shims/containers.h"),
    TRAITS,
];
const TRAITS: &str = include_str!("shims/traits.h");
/// The same for each precision.
static BLAS: LazyLock<String> = LazyLock::new(|| {
    let text = include_str!("shims/blas.h");
    let sections = &text[text.find("//@ ").unwrap_or_default()..];
    [("d", "double"), ("s", "float")].map(|(letter, ty)| sections.replace('X', letter).replace("REAL", ty)).concat()
});

/// The functions of `<math.h>` whose operands and result have one type, with the number of operands.
#[rustfmt::skip]
const MATH: [(&str, usize); 44] = [
    ("sqrt", 1), ("cbrt", 1), ("fabs", 1), ("exp", 1), ("exp2", 1), ("expm1", 1), ("log", 1), ("log2", 1), ("log10", 1),
    ("log1p", 1), ("sin", 1), ("cos", 1), ("tan", 1), ("asin", 1), ("acos", 1), ("atan", 1), ("sinh", 1), ("cosh", 1),
    ("tanh", 1), ("asinh", 1), ("acosh", 1), ("atanh", 1), ("erf", 1), ("erfc", 1), ("tgamma", 1), ("lgamma", 1),
    ("floor", 1), ("ceil", 1), ("trunc", 1), ("round", 1), ("rint", 1), ("nearbyint", 1), ("pow", 2), ("atan2", 2),
    ("hypot", 2), ("fmod", 2), ("fmin", 2), ("fmax", 2), ("fdim", 2), ("copysign", 2), ("fma", 3),
    ("remainder", 2), ("nextafter", 2), ("logb", 1),
];

/// Functions that compilers have built in, or that `with_builtins` supplies.
const BUILTINS: &str = "__builtin_huge_val __builtin_huge_valf __builtin_inf __builtin_inff __builtin_nan \
    __builtin_nanf __builtin_expect";

/// <math.h> and <stdlib.h> bring these overloads of `std` into the global namespace.
const ALSO_GLOBAL: [&str; 11] =
    ["abs", "isnan", "isinf", "isfinite", "isnormal", "signbit", "frexp", "ldexp", "scalbn", "modf", "lround"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    /// A name for an arithmetic type, and that type.
    Alias(String, String),
    /// A function of `MATH`, as the user calls it: `sqrt` or `sqrtf`.
    Math(String),
    /// A section of `SHIMS`.
    Shim {
        name: String,
        is_global: bool,
    },
    Builtin,
}

/// The entry of `MATH` that a C function is, and whether it is the one for floats.
pub fn math(name: &str) -> Option<(&'static str, usize, bool)> {
    let find = |name: &str| MATH.iter().find(|(known, _)| *known == name).copied();
    let for_doubles = find(name).map(|(name, operands)| (name, operands, false));
    for_doubles.or_else(|| find(name.strip_suffix('f')?).map(|(name, operands)| (name, operands, true)))
}

/// The text of the section that defines a name, and the names that it needs.
fn section(name: &str) -> Option<(&'static str, &'static str)> {
    SHIMS.into_iter().chain([BLAS.as_str()]).find_map(|file| section_of(file, name))
}

fn section_of(file: &'static str, name: &str) -> Option<(&'static str, &'static str)> {
    file.split("//@ ").skip(1).find_map(|section| {
        let (head, text) = section.split_once('\n')?;
        let (names, needs) = head.split_once(" : ").unwrap_or((head, ""));
        names.split(' ').any(|it| it == name).then_some((text, needs))
    })
}

fn shim(name: &str) -> Option<&'static str> {
    section(name).map(|(text, _)| text)
}

/// Adds a section after those that it needs, unless it is there.
fn define(name: &str, definitions: &mut Vec<String>) {
    let Some((text, needs)) = section(name) else { return };
    for need in needs.split_whitespace() {
        define(need, definitions);
    }
    if !definitions.iter().any(|it| it == text) {
        definitions.push(text.into());
    }
}

/// Whether it is the name of a BLAS routine that has a stand-in, or of one of their options.
pub fn is_blas(name: &str) -> bool {
    section_of(&BLAS, name).is_some()
}

/// Whether a BLAS routine writes nothing through a parameter. Programs declare Fortran's routines without `const`.
pub fn only_reads(routine: &str, position: usize) -> bool {
    let parameter = || {
        let (text, _) = section_of(&BLAS, routine)?;
        text.split_once(&format!(" {routine}("))?.1.split(')').next()?.split(',').nth(position)
    };
    parameter().is_some_and(|parameter| parameter.trim_start().starts_with("const "))
}

/// Whether a function without a body is a library's, by its declarations.
///
/// One that the program declares for itself is the program's, whatever its name: the linker prefers the program's
/// definition. But `extern "C"` is how programs name a library's function without its header.
pub fn is_provided(function: Entity) -> bool {
    let is_written = cursor::is_users(&function) && !cursor::name(function).starts_with("__builtin_");
    let is_linkage = |it: Entity| matches!(it.get_kind(), EntityKind::LinkageSpec | EntityKind::UnexposedDecl);
    let says_extern_c = function.get_lexical_parent().is_some_and(is_linkage) && cursor::has_c_linkage(function);
    let name = cursor::name(function);
    let is_known = cursor::is_lop2s(function)
        || !cursor::is_users(&function.get_canonical_entity())
        || item(function).is_some()
        || name.starts_with("cblas_");
    !is_written || says_extern_c && is_known
}

/// What stands in for a declaration of the system's.
pub fn item(entity: Entity) -> Option<Item> {
    let is_class = |it: &Entity| cursor::is_record(it.get_kind()) || cursor::is_template(it.get_kind());
    let class = cursor::scopes(entity).filter(is_class).last();
    let name = cursor::name(class.unwrap_or(entity));
    if class.is_none() && !cursor::is_function(entity.get_kind()) && is_blas(&name) {
        return Some(Item::Shim { name, is_global: true });
    }
    let is_alias = class.is_none() && matches!(entity.get_kind(), EntityKind::TypedefDecl | EntityKind::TypeAliasDecl);
    if is_alias && let Some(ty) = cursor::type_of(entity).filter(|ty| types::op2_name(*ty).is_some()) {
        return Some(Item::Alias(name, ty.get_display_name()));
    }
    let outermost = cursor::scopes(entity).filter(|scope| scope.get_kind() == EntityKind::Namespace).last();
    if outermost.is_some_and(|namespace| !matches!(cursor::name(namespace).as_str(), "std" | "__gnu_cxx")) {
        return None;
    }
    // Outside those namespaces, only C's own functions are the standard's.
    if outermost.is_none() && !cursor::has_c_linkage(entity) && !is_listed(BUILTINS, &name) {
        return None;
    }
    let is_complex = |it: Entity| {
        let declaration = cursor::type_of(it).and_then(|ty| types::innermost(ty).get_declaration());
        declaration.is_some_and(|it| cursor::name(it) == "complex")
    };
    let is_in = |namespace: &str| cursor::scopes(entity).any(|scope| cursor::name(scope) == namespace);
    if is_in("numbers") || class.is_none() && cursor::parameters(entity).into_iter().any(is_complex) {
        let name = if is_in("numbers") { "numbers" } else { "complex" };
        return Some(Item::Shim { name: name.into(), is_global: false });
    }
    // The stand-ins for these have their operators.
    let has_operators = |it: Entity| {
        let class = cursor::type_of(it).and_then(|ty| types::library_class(types::innermost(ty)));
        matches!(class.as_deref(), Some("__normal_iterator" | "unique_ptr" | "shared_ptr"))
    };
    if class.is_none() && name.starts_with("operator") && cursor::parameters(entity).into_iter().any(has_operators) {
        return Some(Item::Builtin);
    }
    let is_global = outermost.is_none() || ALSO_GLOBAL.contains(&name.as_str());
    if math(&name).is_some() {
        Some(Item::Math(name))
    } else if shim(&name).is_some() {
        Some(Item::Shim { name, is_global })
    } else {
        is_listed(BUILTINS, &name).then_some(Item::Builtin)
    }
}

/// What stands in for `std::NAME`, if that is a type trait or a concept.
pub fn trait_or_concept(name: &str) -> Option<Item> {
    shim(name).filter(|text| TRAITS.contains(text)).map(|_| Item::Shim { name: name.into(), is_global: false })
}

/// What the second parse is told of the C library. GPU compilers know all of it.
pub fn c_declarations() -> String {
    let declare = |(name, operands): &(&str, usize)| {
        let [doubles, floats] = ["double", "float"].map(|ty| vec![ty; *operands].join(", "));
        format!("double {name}({doubles}); float {name}f({floats});\n")
    };
    let others = "double frexp(double, int *), ldexp(double, int); float frexpf(float, int *), ldexpf(float, int);\n\
                  int ilogb(double);\n";
    format!("extern \"C\" {{\n{}{others}}}\n", MATH.iter().map(declare).collect::<String>())
}

/// Defines `items` in a namespace `std`, and opens the namespace `user` with those that are also global.
pub fn prelude(items: &BTreeSet<Item>) -> String {
    let mut definitions = Vec::new();
    let mut globals = BTreeSet::new();
    for item in items {
        let (definition, name, is_global) = match item {
            Item::Alias(name, ty) => (Some(format!("typedef {ty} {name};\n")), name, true),
            Item::Math(name) => (Some(math_overloads(name)), name, true),
            Item::Shim { name, is_global } => (None, name, *is_global),
            Item::Builtin => continue,
        };
        match definition {
            Some(text) => definitions.push(text),
            None => define(name, &mut definitions),
        }
        globals.extend(is_global.then(|| format!("using std::{name};\n")));
    }
    format!(
        "{}namespace lop2_device {{\nnamespace std {{\n{}}}\nnamespace user {{\nnamespace std = lop2_device::std;\n{}",
        shim("always").unwrap_or_default(),
        definitions.concat(),
        globals.into_iter().collect::<String>()
    )
}

/// Adds the built-in functions that NVRTC lacks, if a source may use one, and asks for the program's standard.
pub fn with_builtins(source: &str, is_cxx20: bool) -> String {
    let builtins = shim("builtins").filter(|_| source.contains("__builtin_"));
    let standard = if is_cxx20 { format!("{NEEDS_CXX20}\n") } else { String::new() };
    [&standard, builtins.unwrap_or_default(), source].concat()
}

/// As in `<cmath>`: floats stay floats, and any other mixture of numbers becomes doubles.
fn math_overloads(name: &str) -> String {
    let Some((for_doubles, operands, is_for_floats)) = math(name) else { return String::new() };
    let list = |spell: &dyn Fn(char) -> String| ('a'..).take(operands).map(spell).collect::<Vec<_>>().join(", ");
    let for_floats = format!(
        "inline float {name}({}) {{ return ::{for_doubles}f({}); }}\n",
        list(&|x| format!("float {x}")),
        list(&|x| x.into())
    );
    if is_for_floats {
        return for_floats;
    }
    let of_three = shim(&format!("{name}_of_three")).unwrap_or_default();
    format!(
        "{for_floats}template <{}> inline auto {name}({}) -> decltype(::{name}({converted})) \
         {{ return ::{name}({converted}); }}\n{of_three}",
        list(&|x| format!("class {}", x.to_ascii_uppercase())),
        list(&|x| format!("{} {x}", x.to_ascii_uppercase())),
        converted = list(&|x| format!("double({x})")),
    )
}
