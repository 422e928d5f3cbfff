//! What a user can change, for each reason why a kernel is not converted.

/// Words of a reason, and its hint. The first that fits counts.
const HINTS: [(&str, &str); 14] = [
    ("which the conversion does not follow", "leave that flag out of a production build"),
    ("not among the files", "name its file in the same `lop2 translate` command"),
    ("in the files", "name its file in the same `lop2 translate` command, or call it outside the loop"),
    ("which outlives the call", "use a local, or pass it with op_arg_gbl"),
    ("keeps it off the stack", "set all of it before it is read, or compile with -frecursive"),
    ("is saved", "declare it without `save` or an initial value, or pass it as an argument"),
    ("under that name", "give the result a variable of its own"),
    ("function changes", "give that call a statement of its own"),
    ("may or may not be called", "give that call a statement of its own"),
    ("` statement", "move that out of the kernel, or into a branch that only reports or stops"),
    ("complex", "compute with the real and the imaginary parts"),
    ("string", "choose by an integer, or compare a module's variable with a literal"),
    ("recursive", "write it as a loop"),
    ("which changes it", "pass a copy for one of them"),
];

pub fn add(reason: String) -> String {
    if reason.contains("; ") {
        return reason;
    }
    let hint = HINTS.iter().find(|(words, _)| reason.contains(words)).map(|(_, hint)| *hint);
    format!("{reason}; {}", hint.unwrap_or("write that with plain numbers and arrays"))
}
