//! What a user can change, for each reason that keeps a C++ kernel from threads, from lanes or from a GPU.

use crate::description::Unit;

/// Words of a reason, and its hint. The first that occur count.
const HINTS: &[(&str, &str)] = &[
    // State, which keeps a loop on one thread.
    ("may write the captured variable", "pass it with op_arg_gbl, as a reduction or as OP_WORK, or use a local"),
    ("may write the member", "pass it with op_arg_gbl, as a reduction or as OP_WORK, or use a local"),
    ("may write the object", "make the method const, or pass what it changes as an argument"),
    ("may write what it has captured", "make that lambda a function, with what it uses as parameters"),
    ("may write through a pointer in", "keep those values in a dat, or declare the pointer as one to const"),
    ("which may belong to", "declare what is only read as const, and write through no cast or mutable member"),
    ("may write", "use a local or an argument for what changes, and const for what does not"),
    ("thread-local", "pass its value with op_arg_gbl"),
    ("in its first call", "set it before the loop, outside the kernel"),
    ("which may have hidden state", "call it outside the loop, and pass its results in a dat or a global"),
    ("function that is chosen at run time", "call the function by name, or through a const table"),
    ("class that is chosen at run time", "make the class final"),
    ("which any file may override", "call it on a final class"),
    ("assembly code", "write it in C++"),
    // Calls that the translator cannot tie to a kernel.
    ("whose address the files named take", "name the file that sets the pointer too, and point it at a named function"),
    ("not linked as translated", "compile and link the output of each file"),
    (
        "several lambdas",
        "make the kernel a named function, function template or function object, or give each lambda's loop a different literal name",
    ),
    ("hides what it calls", "pass the function or the lambda itself"),
    ("inherits its operator()", "declare operator() in the object's own class"),
    ("operator() is", "define it in its class"),
    (
        "no name outside the function that runs it",
        "define the kernel, and its template arguments, outside any function",
    ),
    ("generated code cannot pass", "take pointers to complete types"),
    ("differ in number", "pass one op_arg for each parameter"),
    // Kernels of which there can be no copy, for lanes or a GPU.
    ("body is in another file", "define it inline, in a header that the kernel's file includes"),
    ("body is not in this file", "define it inline, in a header that the kernel's file includes"),
    ("from a system header", "use arrays and functions of the program's own"),
    ("captures of its own", "give that lambda its values as parameters"),
    ("hands on", "pass the members that are needed instead"),
    ("method of a base class", "make it a function, with the members that it uses as parameters"),
    ("several base classes", "copy it to a local variable before the loop, and capture that"),
    ("virtual function", "call a function that is not virtual"),
    ("argument `` holds a pointer", "store indices in place of pointers"),
    ("bytes cannot be copied", "copy it to a plain variable before the loop, and capture that"),
    ("its local", "make it smaller, or keep its values in a dat"),
    (" bytes", "make it a global variable, or capture only the parts that are needed"),
    ("size is not known in this file", "give its bounds in its declaration"),
    ("other overloads", "cast each call's arguments to the types that are meant, and use std:: for the library's"),
    ("no name outside its function", "declare it outside the function, or pass it with op_arg_gbl"),
    ("has the static variable", "make it constexpr, or declare it outside the function"),
    ("which may throw", "use [] instead"),
    ("exceptions, the heap", "use arrays of constant size, and report errors through a global"),
    ("atomic builtin", "pass the variable as an OP_INC, OP_MIN or OP_MAX argument"),
    ("in the namespace std", "move it out of that namespace"),
    ("each compiler sets", "test a macro of the program's own instead"),
    ("changes what it means", "drop that flag for this file"),
    ("uses the heap", "use an array of constant size, or make the object before the loop"),
    ("it uses ``", "use float, double or an integer of up to 64 bits"),
];

/// For what the translator's copy of a kernel trips over.
const OTHERWISE: &str = "that is a limit of the translator, so write that part more plainly, and please report it";

/// Gives each reason of a unit its hint, unless it has one.
pub fn add(unit: &mut Unit) {
    let of_calls = unit.untranslated.iter_mut().chain(&mut unit.fallbacks).map(|(_, reason)| reason);
    let of_kernels = unit.kernels.iter_mut().flat_map(|kernel| {
        [kernel.safety.serial.as_mut(), kernel.device.as_mut().err(), kernel.body.as_mut().err()].into_iter().flatten()
    });
    for reason in of_calls.chain(of_kernels) {
        if let Some(hint) = hint(reason) {
            *reason = format!("{reason}; {hint}");
        }
    }
}

fn hint(reason: &str) -> Option<&'static str> {
    let words = own_words(reason);
    let listed = HINTS.iter().find(|(phrase, _)| words.contains(phrase));
    (!words.contains("; ")).then(|| listed.map_or(OTHERWISE, |(_, hint)| hint))
}

/// A reason without the program's names and places, and without the compiler's message that may end it.
fn own_words(reason: &str) -> String {
    let unquoted = reason.split('`').step_by(2).collect::<Vec<_>>().join("``");
    let mut parts = unquoted.split(" (");
    let first = parts.next().unwrap_or_default();
    let rest: String = parts.map(|part| part.split_once(')').map_or("", |(_, after)| after)).collect();
    format!("{first}{rest}").split(": ").next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_own_words_choose_no_hint() {
        let of = |reason| hint(reason).unwrap_or("none");
        assert_eq!(
            of("it calls `f` (may write; it.cpp:3), which may have hidden state"),
            of("which may have hidden state")
        );
        assert_eq!(of("it does not compile on its own: may write; or not"), OTHERWISE);
        assert_eq!(of("its argument `order` holds a pointer"), "store indices in place of pointers");
        assert_eq!(of("its kernel `k` is defined in none of the files named; name its file too"), "none");
    }
}
