//! Spells the structures and names of `lop2/loop_abi.h`, so that Rust checks each against the crate that defines it.

use std::fmt::{Debug, Display};

use heck::ToShoutySnakeCase;

use crate::spell;

/// The designated initialiser of a structure of the ABI, from each of its fields with a value that displays as C++.
/// A field that is missing or unknown is a compile error.
macro_rules! initialiser {
    ($structure:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let _has_just_these_fields = |lop2_loop_abi::$structure { $($field: _),* }| ();
        $crate::abi::designate(&mut [$((
            std::mem::offset_of!(lop2_loop_abi::$structure, $field),
            format!(".{} = {}", stringify!($field), $value),
        )),*])
    }};
}

/// The name of a constant of the ABI.
macro_rules! constant {
    ($name:ident) => {{
        let _exists = lop2_loop_abi::$name;
        stringify!($name)
    }};
}

/// The union of those flags of the ABI whose conditions hold.
macro_rules! flags {
    ($($name:ident if $holds:expr),* $(,)?) => {
        $crate::abi::union(&[$(($crate::abi::constant!($name), $holds)),*])
    };
}

pub(crate) use constant;
pub(crate) use flags;
pub(crate) use initialiser;

/// C++ wants designators in the order of their fields' offsets. A large structure gets a line for each.
pub fn designate(fields: &mut [(usize, String)]) -> String {
    fields.sort();
    let separator = if fields.len() > 8 { ",\n   " } else { ", " };
    let fields: Vec<&str> = fields.iter().map(|(_, field)| field.as_str()).collect();
    format!("{{{}}}", fields.join(separator))
}

pub fn union(flags: &[(&str, bool)]) -> String {
    let names: Vec<&str> = flags.iter().filter(|(_, holds)| *holds).map(|(name, _)| *name).collect();
    if names.is_empty() { "0".into() } else { names.join(" | ") }
}

/// A value of one of the ABI's enumerations, as cbindgen names it: `LOP2_EXTENT_ONE_VALUE`.
pub fn enumerator<T: Debug>(value: T) -> String {
    let enumeration = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    format!("lop2 {enumeration} {value:?}").to_shouty_snake_case()
}

/// Defines a constant array of structures. Compilers take designators before C++20, and `__extension__` keeps them
/// from saying so.
pub fn array(structure: &str, name: &str, initialisers: impl IntoIterator<Item = impl Display>) -> String {
    let lines: String = initialisers.into_iter().map(|initialiser| format!("  {initialiser},\n")).collect();
    format!("__extension__ static const {structure} {name}[] = {{\n{lines}}};\n")
}

pub fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or(constant!(LOP2_UNKNOWN).into(), |value| value.to_string())
}

pub fn or_null(pointer: Option<impl ToString>) -> String {
    pointer.map_or("nullptr".into(), |pointer| pointer.to_string())
}

pub fn string_or_null(text: Option<impl AsRef<str>>) -> String {
    or_null(text.map(|text| spell::string(text.as_ref())))
}
