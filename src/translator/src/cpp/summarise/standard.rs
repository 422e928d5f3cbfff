//! What the functions of the standard library and of the system do.

use std::collections::HashSet;

use clang::{Entity, EntityKind};

use super::{Source, body};
use crate::cpp::{cursor, library};
use crate::summary::Provider;
use crate::word_list::is_listed;

/// Functions without bodies that touch only their arguments, or that threads may call in any order for another reason:
/// they allocate, print a message, or end the program.
const STATELESS: &str = "abs labs llabs div ldiv lldiv ffs memcpy memmove memset memcmp memchr bcmp bzero strlen strnlen \
    strcmp strncmp strchr strrchr strstr strcpy strncpy strcat strncat sprintf snprintf vsnprintf atoi atof isalpha \
    isdigit tolower toupper qsort bsearch rand_r erand48 nrand48 jrand48 alloca malloc calloc realloc free \
    aligned_alloc posix_memalign printf puts putchar op_printf op_print abort exit terminate __assert_fail \
    __glibcxx_assert_fail _Hash_bytes to_string declval move forward move_if_noexcept addressof __addressof as_const \
    __builtin_* _mm* __throw_* _Rb_tree_* cblas_* LAPACKE_* gsl_sf_*";
/// Classes of the standard library whose methods are compiled into it, and touch only their objects.
const STATELESS_CLASSES: &str = "basic_string allocator _List_node_base _Prime_rehash_policy exception \
    invalid_argument out_of_range bad_alloc";
/// These depend on which thread calls them, or when.
const PER_THREAD: [&str; 4] = ["_mm_getcsr", "_mm_setcsr", "__builtin_ia32_rdtsc", "__builtin_frame_address"];

/// The functions beyond the standard library's own text that a call leads to, or `None` if it may reach state.
pub type Reached<'tu> = Option<Vec<Entity<'tu>>>;

/// A function's name with its class's, for messages.
pub fn name(function: Entity) -> String {
    let class = cursor::owner(function);
    match class.and_then(|class| class.get_name()).filter(|class| !class.starts_with('(')) {
        Some(class) => format!("{class}::{}", cursor::name(function)),
        None => cursor::name(function),
    }
}

/// Whether a function is the standard library's or the compiler's, and its text is in their headers.
pub fn has_standard_body(function: Entity) -> bool {
    let is_reserved = |it: Entity| cursor::name(it) == "std" || cursor::name(it).starts_with('_');
    let outermost = cursor::scopes(function).filter(|scope| scope.get_kind() == EntityKind::Namespace).last();
    function.get_definition().is_some_and(|it| !cursor::is_users(&it)) && is_reserved(outermost.unwrap_or(function))
}

/// Of a library's function that has no body here.
pub fn provider(function: Entity) -> Provider {
    if is_stateless(function) { Provider::StatelessLibrary } else { Provider::Library }
}

fn is_stateless(function: Entity) -> bool {
    let name = cursor::name(function);
    let class = cursor::owner(function).map(cursor::name);
    if let Some(class) = class {
        return is_listed(STATELESS_CLASSES, &class) || class.ends_with("_error");
    }
    let header = cursor::place(function.get_canonical_entity()).map(|(header, _)| header).unwrap_or_default();
    let is_math = header.file_name().is_some_and(|it| it == "math.h" || it.to_string_lossy().contains("mathcalls"));
    let allocates = name.starts_with("operator new") || name.starts_with("operator delete");
    (is_math || allocates || is_listed(STATELESS, &name) || library::is_blas(&name))
        && !PER_THREAD.contains(&name.as_str())
}

/// Follows a function through the standard library's text, to the program's callbacks and the system's functions.
pub fn follow<'tu>(function: Entity<'tu>, source: Source<'_, 'tu>) -> Reached<'tu> {
    let mut reached = Vec::new();
    let mut seen = HashSet::from([function]);
    let mut pending = vec![function];
    while let Some(function) = pending.pop() {
        if !has_standard_body(function) {
            reached.push(function);
        } else if !is_stateless(function) {
            let found = body::search(function.get_definition()?, source);
            if found.state.is_some() {
                return None;
            }
            pending.extend(found.callees.into_iter().map(|(callee, _)| callee).filter(|callee| seen.insert(*callee)));
        }
    }
    Some(reached)
}
