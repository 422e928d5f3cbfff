//! Finding the lines and the macros that the copies of a file's kernels were made from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use clang::{Entity, EntityKind};

use super::closure::Closure;
use super::directives::{self, Directives};
use super::{cursor, flags, types};
use crate::description::{Basis, Excerpt};

/// Bytes of one of the user's files.
type Place = (PathBuf, Range<usize>);

/// `everything` is the top level of the file, with the system's declarations and macros.
pub fn of(everything: &[Entity], dependencies: &BTreeSet<PathBuf>, closures: &[Closure], flags: &[String]) -> Basis {
    let read = |path: &PathBuf| Some((path.clone(), Directives::new(std::fs::read(path).ok()?)));
    let files: HashMap<_, _> = dependencies.iter().filter(|path| !is_ours(path)).filter_map(read).collect();
    let inclusion = |it: &Entity| Some((it.get_file()?.get_path(), place(*it)?));
    let directives = everything.iter().filter(|it| it.get_kind() == EntityKind::InclusionDirective);
    let inclusions = directives.filter_map(inclusion).filter(|(_, (file, _))| files.contains_key(file)).collect();
    let (ranges, words, tested) = Default::default();
    let mut search = Search { files: &files, inclusions, ranges, words, tested };
    declarations(closures).into_iter().filter_map(place).for_each(|place| search.text(&place));

    let given = flags::macros(flags);
    let mut names: BTreeSet<&str> = search.tested;
    // A precompiled header may define the system's macros before our checks.
    let of_system =
        everything.iter().filter(|it| it.get_kind() == EntityKind::MacroDefinition && !cursor::is_users(it));
    of_system.for_each(|definition| _ = names.remove(cursor::name(*definition).as_str()));
    if flags.iter().any(|flag| flag == "-include" || flag == "-imacros") {
        names.retain(|name| files.values().all(|file| !file.definitions.contains_key(*name)));
    }
    names.extend(search.words.into_iter().filter(|word| given.contains_key(*word)));
    let is_users = |name: &&str| !name.starts_with('_') && !matches!(*name, "defined" | "linux" | "unix");
    Basis {
        macros: names.into_iter().filter(is_users).map(|name| (name.to_owned(), given.get(name).cloned())).collect(),
        excerpts: search.ranges.into_iter().filter_map(|(file, ranges)| excerpt(file, &files[file], ranges)).collect(),
    }
}

/// lop2's own headers may be replaced by a later release's.
fn is_ours(file: &Path) -> bool {
    file.ancestors().skip(1).take(2).any(|folder| folder.join("lop2/unit.h").exists())
}

fn place(entity: Entity) -> Option<Place> {
    Some((entity.get_location()?.get_expansion_location().file?.get_path(), cursor::span(entity)))
}

/// What the kernels need, and what the values of their constants were computed from.
fn declarations<'tu>(closures: &[Closure<'tu>]) -> HashSet<Entity<'tu>> {
    let copied = closures.iter().filter(|closure| closure.obstacle.is_none());
    let needed = copied.flat_map(|it| it.needs.entities.iter().chain(&it.needs.borrowed).chain([&it.kernel]));
    let mut pending: Vec<(Entity, bool)> = needed.map(|it| (*it, it.get_kind() == EntityKind::VarDecl)).collect();
    let (mut seen, mut all) = (HashSet::new(), HashSet::new());
    while let Some((entity, is_folded)) = pending.pop() {
        let only_holds_it = match entity.get_kind() {
            EntityKind::Namespace | EntityKind::LinkageSpec => true,
            EntityKind::UnexposedDecl => entity.get_name().is_none(),
            kind => cursor::is_record(kind) && cursor::type_of(entity).is_some_and(types::holds_pointers),
        };
        if only_holds_it || !cursor::is_users(&entity) || !seen.insert((entity, is_folded)) {
            continue;
        }
        for declaration in entity.get_definition().into_iter().chain([entity]) {
            all.insert(declaration);
            if is_folded {
                cursor::for_each_descendant(declaration, |part| {
                    pending.extend(part.get_reference().map(|it| (it, true)))
                });
            }
        }
    }
    all
}

struct Search<'a> {
    files: &'a HashMap<PathBuf, Directives>,
    /// Each header, with a directive that includes it.
    inclusions: Vec<(PathBuf, Place)>,
    /// The starts and ends of the text that matters.
    ranges: BTreeMap<&'a Path, BTreeSet<(usize, usize)>>,
    /// The words in that text.
    words: HashSet<&'a str>,
    /// Those of them that stand in an `#if`.
    tested: BTreeSet<&'a str>,
}

impl<'a> Search<'a> {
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
        headers.iter().for_each(|header| self.text(header));
    }

    /// Says whether they are new.
    fn lines(&mut self, path: &'a Path, file: &'a Directives, lines: &Range<usize>) -> bool {
        if !self.ranges.entry(path).or_default().insert((lines.start, lines.end)) {
            return false;
        }
        for word in directives::words(&file.code[lines.clone()]) {
            if self.words.insert(word) {
                for (path, file) in self.files {
                    file.definitions
                        .get(word)
                        .into_iter()
                        .flatten()
                        .for_each(|at| self.text(&(path.clone(), at.clone())));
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

fn excerpt(path: &Path, file: &Directives, found: BTreeSet<(usize, usize)>) -> Option<Excerpt> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (start, end) in found.into_iter().filter(|(start, end)| start < end) {
        match ranges.last_mut() {
            Some(last) if file.text[last.end.min(start)..start].trim_ascii().is_empty() => last.end = last.end.max(end),
            _ => ranges.push(start..end),
        }
    }
    // FNV-1a, as `lop2/unit.h` has it.
    let bytes = ranges.iter().flat_map(|range| &file.text[range.clone()]);
    let fingerprint =
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let name = path::absolute(path).ok()?.to_str().filter(|name| !name.contains(['"', '\n', '\r']))?.to_owned();
    (!ranges.is_empty()).then_some(Excerpt { file: name, file_bytes: file.text.len(), ranges, fingerprint })
}
