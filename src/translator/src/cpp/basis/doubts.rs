//! The text that the user's compiler may take otherwise than libclang did, even with the flags that it should have.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use clang::Entity;

use super::portability;
use crate::cpp::cursor;
use crate::cpp::directives::{Directives, words};

#[derive(Default)]
pub struct Doubts {
    /// One that may govern the next statement reaches into that.
    ranges: BTreeMap<PathBuf, Vec<Range<usize>>>,
    /// Those in the branches of an `#if`.
    words: HashSet<String>,
    /// Whether the text asks for an instance of a template, which libclang does not show.
    pub instantiates_explicitly: bool,
}

impl Doubts {
    /// The directives of OpenMP and OpenACC, each `#if` on a macro that may differ, and the uses of what that defines.
    pub fn new(files: &BTreeMap<PathBuf, Directives>) -> Self {
        let mut doubts = Self::default();
        let mut macros = HashSet::new();
        for (path, file) in files {
            doubts.instantiates_explicitly |= instantiates_explicitly(&file.code);
            for (span, mut tests) in file.groups() {
                let text = &file.code[span.clone()];
                if tests.any(portability::may_differ) && !portability::only_advises(text) {
                    let is_within = |lines: &[Range<usize>]| lines.iter().any(|line| span.contains(&line.start));
                    let defined = file.definitions.iter().filter(|(_, lines)| is_within(lines));
                    macros.extend(defined.map(|(name, _)| name.as_str()));
                    doubts.words.extend(words(text).map(String::from));
                    doubts.add(path, file, span);
                }
            }
        }
        add_dependent_macros(files, &mut macros);
        for (path, file) in files {
            let mut start = 0;
            for line in file.code.split_inclusive('\n') {
                if is_doubtful(line, &macros) {
                    doubts.add(path, file, start + line.len() - line.trim_start().len()..start + line.trim_end().len());
                }
                start += line.len();
            }
        }
        doubts
    }

    fn add(&mut self, path: &Path, file: &Directives, mut range: Range<usize>) {
        if may_govern_a_statement(&file.code[range.clone()]) {
            let rest = file.code[range.end..].split_inclusive('\n');
            let gap = rest.take_while(|line| line.trim().is_empty() || is_directive(line));
            range.end += gap.map(str::len).sum::<usize>();
            range.end += file.code[range.end..].find(|it: char| !it.is_whitespace()).map_or(0, |blanks| blanks + 1);
        }
        self.ranges.entry(path.to_owned()).or_default().push(range);
    }

    /// The bytes of those that overlap an entity.
    pub fn within(&self, entity: Entity) -> Vec<Range<usize>> {
        let Some((file, span)) = (!self.ranges.is_empty()).then(|| cursor::place(entity)).flatten() else {
            return Vec::new();
        };
        let overlaps = |range: &&Range<usize>| range.start < span.end && span.start < range.end;
        self.ranges.get(&file).into_iter().flatten().filter(overlaps).cloned().collect()
    }

    /// The names in text that libclang may have skipped.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    pub fn mention(&self, name: &str) -> bool {
        self.words.contains(name)
    }
}

fn add_dependent_macros<'a>(files: &'a BTreeMap<PathBuf, Directives>, macros: &mut HashSet<&'a str>) {
    loop {
        let known = macros.len();
        for file in files.values() {
            for (name, lines) in &file.definitions {
                if lines.iter().any(|line| is_doubtful(&file.code[line.clone()], macros)) {
                    macros.insert(name);
                }
            }
        }
        if macros.len() == known {
            return;
        }
    }
}

fn is_directive(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

fn is_doubtful(line: &str, macros: &HashSet<&str>) -> bool {
    let mut first = words(line);
    let is_parallel = first.next() == Some("pragma") && matches!(first.next(), Some("omp" | "acc"));
    is_parallel || words(line).any(|word| word == "_Pragma" || macros.contains(word))
}

/// Whether it has a pragma, or any of its branches stops short of a statement's end.
fn may_govern_a_statement(text: &str) -> bool {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let branches = lines.split(|line| is_directive(line));
    text.contains("pragma") || branches.filter_map(<[_]>::last).any(|last| !last.ends_with([';', '}']))
}

/// Elsewhere, `template` has parameters after it, or a member's operator before it.
fn instantiates_explicitly(code: &str) -> bool {
    let is_letter = |character: char| character.is_ascii_alphanumeric() || character == '_';
    code.match_indices("template").any(|(start, word)| {
        let before = &code[..start];
        let after = &code[start + word.len()..];
        let is_word = !before.ends_with(is_letter) && !after.starts_with(is_letter);
        is_word
            && !after.trim_start().starts_with('<')
            && ![".", "->", "::"].iter().any(|it| before.trim_end().ends_with(it))
    })
}
