//! What is known of lop2's functions and of the standard library's, without following their text.

use clang::{Entity, EntityKind, Type};

use super::plain;
use crate::cpp::{cursor, library, types};
use crate::flow::Memory;
use crate::word_list::is_listed;

const BUILDERS: &str = "op_arg_dat op_opt_arg_dat op_arg_idx op_arg_gbl op_opt_arg_gbl op_arg_gbl_char \
    op_opt_arg_gbl_char op_arg_info op_arg_info_char";
/// lop2's functions that tell nothing that a loop could change.
const IDLE: &str = "op_is_root op_decl_const handle points interior centre lop2_block_points lop2_block_interior \
    lop2_block_centre";
/// lop2's functions that start by running the loops that wait.
const RUNS_LOOPS: &str = "op_timers op_exit op_get_size op_fetch_data op_fetch_data_char op_fetch_data_idx \
    op_fetch_data_idx_char op_fetch_data_hdf5_file op_print_dat_to_txtfile op_print_dat_to_binfile op_dump_to_hdf5 \
    op_decl_dat_temp op_decl_dat_temp_char op_free_dat_temp op_free_dat_temp_char op_timing_output";
/// The fields of handles that running a loop does not change.
const STEADY_FIELDS: &str = "size dim set from to index name type";

/// Functions of numbers, beside those of `<math.h>`.
const NUMERIC: &str = "min max clamp abs labs llabs isnan isinf isfinite signbit lround llround lrint ldexp scalbn \
    __builtin_expect __builtin_inf* __builtin_huge_val* __builtin_nan* __builtin_isnan __builtin_isfinite";
const ABORTS: &str = "abort __assert_fail __builtin_trap __builtin_unreachable";

/// The classes that keep their elements side by side.
const SEQUENCES: &str = "vector array span initializer_list basic_string basic_string_view";
const POINTERS: &str = "unique_ptr shared_ptr __shared_ptr __shared_ptr_access";
/// The methods of those and of their iterators that only say where elements are.
const VIEWS: &str = "operator[] size length empty data c_str begin end cbegin cend rbegin rend front back get base \
    operator-> operator+ operator-";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Loop,
    Operator,
    /// As `Action::Library`.
    Library,
    Aborts,
    Uses(Use),
    /// Its flow says.
    Program,
    Unknown,
}

/// All that a function does with its operands, of which a method's object is the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reads,
    /// It also reads the strings that they lead to.
    Compares,
    Assigns,
    /// It moves an iterator.
    Steps,
    Swaps,
    /// It gives a size or an address, and reads no values.
    Locates,
    /// It gives a part of the first.
    Indexes,
}

pub fn is_loop(function: Entity) -> bool {
    cursor::name(function) == "op_par_loop" && cursor::is_lop2s(function)
}

pub fn is_builder(function: Entity) -> bool {
    is_listed(BUILDERS, &cursor::name(function)) && cursor::is_lop2s(function)
}

pub fn is_steady_field(field: Entity) -> bool {
    is_listed(STEADY_FIELDS, &cursor::name(field))
}

pub fn behaviour(callee: Entity, object: Option<Entity>, arguments: &[Entity]) -> Behaviour {
    let name = cursor::name(callee);
    let owner = cursor::owner(callee).and_then(cursor::type_of);
    if name == "operator=" && callee.is_defaulted() {
        let is_plain = owner.is_some_and(plain::is_plain) && object.is_some();
        return if is_plain { Behaviour::Uses(Use::Assigns) } else { Behaviour::Unknown };
    }
    if cursor::is_lop2s(callee.get_canonical_entity()) {
        return of_lop2(&name);
    }
    if callee.get_definition().is_some_and(|it| cursor::is_users(&it)) || !library::is_provided(callee) {
        let is_ordinary = callee.get_kind() != EntityKind::Destructor && !callee.is_defaulted();
        return if is_ordinary { Behaviour::Program } else { Behaviour::Unknown };
    }
    match owner {
        _ if !plain::is_standard(callee) => Behaviour::Unknown,
        Some(owner) => of_standard_method(&name, owner, object.is_some()),
        None => of_standard_function(&name, arguments),
    }
}

fn of_lop2(name: &str) -> Behaviour {
    match name {
        "op_par_loop" => Behaviour::Loop,
        "apply" | "lop2_apply" => Behaviour::Operator,
        _ if is_listed(BUILDERS, name) || is_listed(IDLE, name) => Behaviour::Uses(Use::Locates),
        _ if is_listed(RUNS_LOOPS, name) => Behaviour::Library,
        _ => Behaviour::Unknown,
    }
}

fn of_standard_function(name: &str, arguments: &[Entity]) -> Behaviour {
    let all = |test: fn(Type) -> bool| arguments.iter().all(|it| cursor::has_type(*it, test));
    let is_numeric = library::math(name).is_some() || is_listed(NUMERIC, name);
    let is_text =
        |ty: Type| types::is_pointer(ty) || types::is_array(ty) || is_of_class(ty, "basic_string basic_string_view");
    match name {
        _ if is_listed(ABORTS, name) => Behaviour::Aborts,
        _ if is_numeric && all(|ty| types::kind(ty).is_some() && !types::is_function(types::referent(ty))) => {
            Behaviour::Uses(Use::Reads)
        }
        "swap" if all(|ty| types::kind(ty).is_some()) => Behaviour::Uses(Use::Swaps),
        "operator==" | "operator!=" | "operator<" | "operator-" if all(plain::is_iterator) => {
            Behaviour::Uses(Use::Locates)
        }
        "operator==" | "operator!=" | "strcmp" | "strlen" if all(is_text) => Behaviour::Uses(Use::Compares),
        _ => Behaviour::Unknown,
    }
}

fn of_standard_method(name: &str, class: Type, has_object: bool) -> Behaviour {
    let is_iterator = plain::is_iterator(class);
    let is_view = is_listed(VIEWS, name) || matches!(name, "operator*" | "operator bool");
    match name {
        _ if is_of_class(class, "numeric_limits") && plain::has_plain_arguments(class) => Behaviour::Uses(Use::Reads),
        _ if !has_object => Behaviour::Unknown,
        "operator[]" if is_of_class(class, "array") => Behaviour::Uses(Use::Indexes),
        "operator++" | "operator--" | "operator+=" | "operator-=" if is_iterator => Behaviour::Uses(Use::Steps),
        _ if is_view && (is_iterator || is_of_class(class, SEQUENCES) || is_of_class(class, POINTERS)) => {
            Behaviour::Uses(Use::Locates)
        }
        _ => Behaviour::Unknown,
    }
}

pub fn is_of_class(ty: Type, classes: &str) -> bool {
    types::library_class(ty).is_some_and(|class| is_listed(classes, &class))
}

/// The type of the elements of an array, or of a standard class that is like one.
pub fn element_of(range: Type) -> Option<Type> {
    if types::is_array(range) {
        return range.get_element_type();
    }
    let arguments = range.get_template_argument_types().filter(|_| is_of_class(range, SEQUENCES))?;
    arguments.first().copied().flatten().map(|ty| ty.get_canonical_type())
}

/// The length of an array or of a `std::array`.
pub fn fixed_length(range: Type) -> Option<usize> {
    if is_of_class(range, "array") {
        return cursor::type_of(*range.get_fields()?.first()?)?.get_size();
    }
    range.get_size()
}

/// The length of a range that is written as a list, as in `for (double a : {0.5, 1.0})`.
pub fn list_length(range: Entity) -> Option<usize> {
    let list = cursor::uncast(range).filter(|it| it.get_kind() == EntityKind::InitListExpr)?;
    cursor::type_of(list)?.get_size()
}

/// What a pointer or a reference to this type may lead to.
pub fn pointee(ty: Type) -> Memory {
    let value = types::flattened(ty);
    if types::is_record(value) || types::is_pointer(value) { Memory::Member } else { Memory::Anywhere }
}
