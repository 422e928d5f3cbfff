//! The text that the user's compiler may take otherwise than libclang did, with no macro that could be checked.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use clang::Entity;

use super::portability;
use crate::cpp::cursor;
use crate::cpp::directives::{Directives, words};

pub struct Doubts {
    ranges: BTreeMap<PathBuf, Vec<Range<usize>>>,
    /// Those in the branches of an `#if`.
    words: HashSet<String>,
}

impl Doubts {
    /// The directives of OpenMP and OpenACC, each `#if` on a compiler's macro, and the uses of what that defines.
    pub fn new(files: &BTreeMap<PathBuf, Directives>) -> Self {
        let mut doubts = Self { ranges: BTreeMap::new(), words: HashSet::new() };
        let mut macros = HashSet::new();
        for (path, file) in files {
            for (span, mut tests) in file.groups() {
                let text = &file.code[span.clone()];
                if tests.any(|test| portability::compilers_macro(test).is_some()) && !portability::only_advises(text) {
                    let is_within = |lines: &Vec<Range<usize>>| lines.iter().any(|line| span.contains(&line.start));
                    macros.extend(
                        file.definitions.iter().filter(|(_, lines)| is_within(lines)).map(|(name, _)| name.as_str()),
                    );
                    doubts.words.extend(words(text).map(String::from));
                    doubts.ranges.entry(path.clone()).or_default().push(span);
                }
            }
        }
        loop {
            let known = macros.len();
            for file in files.values() {
                for (name, lines) in &file.definitions {
                    if lines.iter().any(|line| is_doubtful(&file.code[line.clone()], &macros)) {
                        macros.insert(name);
                    }
                }
            }
            if macros.len() == known {
                break;
            }
        }
        for (path, file) in files {
            let mut start = 0;
            for line in file.code.split_inclusive('\n') {
                if is_doubtful(line, &macros) {
                    let text = start + line.len() - line.trim_start().len()..start + line.trim_end().len();
                    doubts.ranges.entry(path.clone()).or_default().push(text);
                }
                start += line.len();
            }
        }
        doubts
    }

    /// The bytes of those that overlap an entity.
    pub fn within(&self, entity: Entity) -> Vec<Range<usize>> {
        let Some((file, span)) = (!self.ranges.is_empty()).then(|| cursor::place(entity)).flatten() else {
            return Vec::new();
        };
        let overlaps = |range: &&Range<usize>| range.start < span.end && span.start < range.end;
        self.ranges.get(&file).into_iter().flatten().filter(overlaps).cloned().collect()
    }

    /// Whether text that libclang may have skipped has this name.
    pub fn mention(&self, name: &str) -> bool {
        self.words.contains(name)
    }
}

fn is_doubtful(line: &str, macros: &HashSet<&str>) -> bool {
    let mut first = words(line);
    let is_parallel = first.next() == Some("pragma") && matches!(first.next(), Some("omp" | "acc"));
    is_parallel || words(line).any(|word| word == "_Pragma" || macros.contains(word))
}
