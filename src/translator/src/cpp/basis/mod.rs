//! Finding the lines and the macros that a file's translation was made from.

mod doubts;
mod portability;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use clang::{Entity, EntityKind, TranslationUnit};
pub use doubts::Doubts;

use super::closure::Closure;
use super::directives::Directives;
use super::summarise::raw_access;
use super::{cursor, directives, flags, types};
use crate::description::{Basis, Excerpt};
use crate::location::Place;

/// The user's text of one source file, and how it was preprocessed.
pub struct Texts {
    files: BTreeMap<PathBuf, Directives>,
    /// Each header, with a directive that includes it.
    inclusions: Vec<(PathBuf, Place)>,
    /// What the preprocessor skipped, and might access the library's arrays.
    skipped_accesses: Vec<Place>,
    /// The macros of the command line.
    given: HashMap<String, String>,
    /// The macros that may be defined before our checks: a precompiled header may bring the system's, and `-include` any.
    unchecked: HashSet<String>,
}

impl Texts {
    /// `everything` is the top level of the file, with the system's declarations and macros.
    pub fn new(parsed: &TranslationUnit, everything: &[Entity], paths: &BTreeSet<PathBuf>, flags: &[String]) -> Self {
        // lop2's own headers may be replaced by a later release's.
        let read = |path: &PathBuf| Some((path.clone(), Directives::new(std::fs::read(path).ok()?)));
        let files: BTreeMap<_, _> =
            paths.iter().filter(|path| !cursor::is_lop2_header(path)).filter_map(read).collect();
        let of_kind = |kind| everything.iter().filter(move |it| it.get_kind() == kind);
        let inclusion = |it: &Entity| Some((it.get_file()?.get_path(), cursor::place(*it)?));
        let inclusions = of_kind(EntityKind::InclusionDirective).filter_map(inclusion);
        let inclusions = inclusions.filter(|(_, (file, _))| files.contains_key(file)).collect();

        let mut skipped_accesses = Vec::new();
        for (path, file) in &files {
            for skipped in parsed.get_file(path).map(|it| it.get_skipped_ranges()).unwrap_or_default() {
                let [start, end] =
                    [skipped.get_start(), skipped.get_end()].map(|it| it.get_file_location().offset as usize);
                if file.code.get(start..end).is_none_or(raw_access::may_access) {
                    skipped_accesses.push((path.clone(), start..end));
                }
            }
        }

        let of_system = of_kind(EntityKind::MacroDefinition).filter(|it| !cursor::is_users(it));
        let mut unchecked: HashSet<String> = of_system.map(|it| cursor::name(*it)).collect();
        if flags.iter().any(|flag| flag == "-include" || flag == "-imacros") {
            unchecked.extend(files.values().flat_map(|file| file.definitions.keys().cloned()));
        }
        let given = flags::macros(flags).into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { files, inclusions, skipped_accesses, given, unchecked }
    }

    /// The lines that `kernels` and `flows` were made from, with all that they depend on, and the size of every file.
    pub fn basis<'a>(&self, kernels: impl Iterator<Item = &'a Place>, flows: impl Iterator<Item = &'a Place>) -> Basis {
        let mut search = Search::new(self);
        for place in kernels {
            search.text(place);
        }
        // With other macros, a kernel is wrong, but a flow only goes unused.
        let macros = self.macros(&search);
        for place in flows {
            search.text(place);
        }
        let excerpt = |(path, file): (&PathBuf, _)| excerpt(path, file, search.ranges.get(path.as_path()));
        Basis {
            macros,
            macros_of_raw_access: self.macros(&self.around_skipped_accesses()),
            macros_of_flows: self.macros_of_flows(),
            excerpts: self.files.iter().filter_map(excerpt).collect(),
        }
    }

    /// Any `#if` could hide a call or a destructor. What depends on a compiler's own macros is in doubt instead.
    fn macros_of_flows(&self) -> Vec<(String, Option<String>)> {
        let tests = self.files.values().flat_map(|file| file.groups().flat_map(|(_, tests)| tests));
        let mut pending: Vec<&str> = tests.flat_map(|test| directives::words(test).skip(1)).collect();
        let mut names = BTreeSet::new();
        while let Some(name) = pending.pop() {
            for file in self.files.values().filter(|_| !names.contains(name)) {
                let definitions = file.definitions.get(name).into_iter().flatten();
                pending.extend(definitions.flat_map(|line| directives::words(&file.code[line.clone()]).skip(2)));
            }
            names.insert(name);
        }
        names.retain(|name| !self.unchecked.contains(*name) && portability::is_programs(name));
        let all_words = self.files.values().flat_map(|file| directives::words(&file.code));
        let implied = all_words.map(|word| if word == "assert" { "NDEBUG" } else { word });
        names.extend(implied.filter(|word| self.given.contains_key(*word) && portability::is_programs(word)));
        names.into_iter().map(|name| (name.to_owned(), self.given.get(name).cloned())).collect()
    }

    pub fn doubts(&self) -> Doubts {
        Doubts::new(&self.files)
    }

    fn around_skipped_accesses(&self) -> Search<'_> {
        let mut search = Search::new(self);
        for (path, range) in &self.skipped_accesses {
            if let Some((path, file)) = self.files.get_key_value(path) {
                search.conditions(path, file, range);
            }
        }
        search
    }

    /// Whether another compiler may see code that accesses the library's arrays, where libclang saw none.
    pub fn may_access_with_another_compiler(&self) -> bool {
        self.around_skipped_accesses().compilers_macro().is_some()
    }

    /// A macro by which another compiler may read a kernel otherwise than libclang did.
    pub fn compilers_macro_in(&self, closure: &Closure) -> Option<&str> {
        let mut tests = self.files.values().flat_map(|file| file.groups().flat_map(|(_, tests)| tests));
        tests.find_map(portability::compilers_macro)?;
        let mut search = Search::new(self);
        for place in &copied(std::slice::from_ref(closure)) {
            search.text(place);
        }
        search.compilers_macro()
    }

    pub fn thread_private(&self) -> Vec<String> {
        self.files.values().flat_map(Directives::thread_private).map(String::from).collect()
    }

    fn macros(&self, search: &Search) -> Vec<(String, Option<String>)> {
        let mut names: BTreeSet<&str> =
            search.tested.iter().copied().filter(|it| !self.unchecked.contains(*it)).collect();
        names.extend(search.words.iter().filter(|word| self.given.contains_key(**word)));
        let is_users = |name: &&str| !name.starts_with('_') && !matches!(*name, "defined" | "linux" | "unix");
        names.into_iter().filter(is_users).map(|name| (name.to_owned(), self.given.get(name).cloned())).collect()
    }
}

/// The text that the copies of kernels were made from.
pub fn copied(closures: &[Closure]) -> Vec<Place> {
    declarations(closures).into_iter().filter_map(cursor::place).collect()
}

/// The text that settles where the values which kernels carry are, and what they are.
pub fn carried(closures: &[Closure]) -> Vec<Place> {
    let mut all = Vec::new();
    for carried in closures.iter().map(|closure| &closure.carried).filter(|it| !it.is_empty()) {
        all.extend(carried.class);
        for value in &carried.values {
            let typedefs =
                value.declaration.get_children().into_iter().filter(|it| it.get_kind() == EntityKind::TypeRef);
            all.extend(typedefs.filter_map(|it| it.get_reference()).chain([value.declaration]));
        }
    }
    all.into_iter().filter(cursor::is_users).filter_map(cursor::place).collect()
}

/// What the kernels need, and what the values of their constants were computed from.
fn declarations<'tu>(closures: &[Closure<'tu>]) -> HashSet<Entity<'tu>> {
    let copied = closures.iter().filter(|closure| closure.obstacle.is_none());
    let needed = copied.flat_map(|it| {
        it.needs.entities.iter().chain(&it.needs.borrowed).chain(&it.carried.methods).chain([&it.kernel])
    });
    let mut pending: Vec<(Entity, bool)> = needed.map(|it| (*it, it.get_kind() == EntityKind::VarDecl)).collect();
    let mut seen = HashSet::new();
    let mut all = HashSet::new();
    while let Some((entity, is_folded)) = pending.pop() {
        let only_holds_it = match entity.get_kind() {
            EntityKind::Namespace | EntityKind::LinkageSpec => true,
            EntityKind::UnexposedDecl => entity.get_name().is_none(),
            kind => cursor::is_record(kind) && cursor::has_type(entity, types::holds_pointers),
        };
        if only_holds_it || !cursor::is_users(&entity) || !seen.insert((entity, is_folded)) {
            continue;
        }
        for declaration in entity.get_definition().into_iter().chain([entity]) {
            all.insert(declaration);
            if is_folded {
                pending.extend(cursor::descendants(declaration).filter_map(|it| Some((it.get_reference()?, true))));
            }
        }
    }
    all
}

struct Search<'a> {
    files: &'a BTreeMap<PathBuf, Directives>,
    inclusions: &'a [(PathBuf, Place)],
    /// The starts and ends of the text that matters.
    ranges: BTreeMap<&'a Path, BTreeSet<(usize, usize)>>,
    /// The words in that text.
    words: HashSet<&'a str>,
    /// Those of them that stand in an `#if`.
    tested: BTreeSet<&'a str>,
}

impl<'a> Search<'a> {
    fn new(Texts { files, inclusions, .. }: &'a Texts) -> Self {
        Self { files, inclusions, ranges: BTreeMap::new(), words: HashSet::new(), tested: BTreeSet::new() }
    }

    /// The first macro of the compiler's own by which the text that was found may compute something else.
    fn compilers_macro(&self) -> Option<&'a str> {
        self.ranges.iter().find_map(|(path, found)| {
            let file = self.files.get(*path)?;
            let is_found = |span: &Range<usize>| found.iter().any(|(start, end)| (*start..*end).contains(&span.start));
            let matter = file
                .groups()
                .filter(|(span, _)| is_found(span) && !portability::only_advises(&file.code[span.clone()]));
            matter.flat_map(|(_, tests)| tests).find_map(portability::compilers_macro)
        })
    }

    /// Adds text, with the headers and the macros that it uses.
    fn text(&mut self, (path, range): &Place) {
        let Some((path, file)) = self.files.get_key_value(path) else { return };
        let lines = file.whole_lines(range);
        if !self.lines(path, file, &lines) {
            return;
        }
        self.conditions(path, file, &lines);
        let within = self.inclusions.iter().filter(|(_, (by, at))| by == path && lines.contains(&at.start));
        let headers: Vec<Place> = within.map(|(header, _)| (header.clone(), 0..usize::MAX)).collect();
        for header in &headers {
            self.text(header);
        }
    }

    /// Says whether they are new.
    fn lines(&mut self, path: &'a Path, file: &'a Directives, lines: &Range<usize>) -> bool {
        if !self.ranges.entry(path).or_default().insert((lines.start, lines.end)) {
            return false;
        }
        for word in directives::words(&file.code[lines.clone()]) {
            if self.words.insert(word) {
                for (path, file) in self.files {
                    for at in file.definitions.get(word).into_iter().flatten() {
                        self.text(&(path.clone(), at.clone()));
                    }
                }
            }
        }
        true
    }

    /// Adds the conditions within some lines, and those under which they are compiled at all.
    fn conditions(&mut self, path: &'a Path, file: &'a Directives, lines: &Range<usize>) {
        for test in file.tests_over(lines) {
            self.tested.extend(directives::words(&file.code[test.clone()]).skip(1));
            self.lines(path, file, test);
        }
        let mut inclusions = self.inclusions.iter().filter(|(header, _)| header == path);
        // A header that several files include does not hang on any one of them.
        if let (Some((_, (by, at))), None) = (inclusions.next().cloned(), inclusions.next())
            && let Some((by, file)) = self.files.get_key_value(&by).filter(|(by, _)| *by != path)
            && self.ranges.entry(by).or_default().insert((at.start, at.start))
        {
            self.conditions(by, file, &at);
        }
    }
}

fn excerpt(path: &Path, file: &Directives, found: Option<&BTreeSet<(usize, usize)>>) -> Option<Excerpt> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for &(start, end) in found.into_iter().flatten().filter(|(start, end)| start < end) {
        match ranges.last_mut() {
            Some(last) if file.text[last.end.min(start)..start].trim_ascii().is_empty() => last.end = last.end.max(end),
            _ => ranges.push(start..end),
        }
    }
    Excerpt::new(path, &file.text, ranges)
}
