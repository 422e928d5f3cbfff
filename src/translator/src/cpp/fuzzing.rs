//! What the C++ front end reads without libclang.

use std::path::Path;

use super::directives::{Directives, words};
use super::{flags, printer};

/// Finds the tests around each definition in a C++ file.
pub fn read_directives(text: &[u8]) {
    let file = Directives::new(text.into());
    assert_eq!(file.code.len(), text.len(), "offsets serve both");
    for definition in file.definitions.values().flatten() {
        let lines = file.whole_lines(definition);
        for test in file.tests_over(&lines) {
            assert!(words(&file.code[test.clone()]).any(|word| word.contains("if")));
        }
    }
}

/// Sorts a compiler's flags, one to a line.
pub fn read_flags(text: &str) {
    let given: Vec<String> = text.lines().map(String::from).collect();
    let kept = flags::for_parsing(&given, Path::new(""));
    assert!(flags::macros(&kept).len() <= given.len());
    assert!(!flags::is_cxx20(&flags::for_extract(&kept)) || text.contains("++2"));
}

/// Reads text as clang's for a declaration.
pub fn read_printed(text: &str) {
    assert!(printer::reroot(text).len() >= text.len());
}
