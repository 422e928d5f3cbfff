//! What each file becomes: its Fortran again, with the calls changed, and a description of its loops.

use std::collections::{BTreeMap, BTreeSet};

use super::context::{Context, File, stem};
use super::convert::{Call, Conversion, Execution};
use super::encoding::{narrow, widen};
use super::fetch::FetchSite;
use super::flags::Flags;
use super::glue::Glue;
use super::names::Names;
use super::sentences::{Sentence, spell};
use super::source::Source;
use super::stale::Checks;
use super::{compiler, stale};
use crate::description::{self, Unconverted, Unit};
use crate::digest::digest;
use crate::files::Job;
use crate::front_end::Description;
use crate::location::Location;

const BANNER: &str = "! Made by `lop2 translate`. Compile this in place of the original.\n";

pub fn all(jobs: &[Job], context: &Context, conversions: Vec<Conversion>) -> Vec<Description> {
    let tags: Vec<String> = jobs.iter().map(|job| format!("{:012x}", digest(&job.source) >> 16)).collect();
    let mut edits = macro_checks(&tags, context.files);
    let mut with_kernels = BTreeSet::new();
    let mut units = Vec::new();
    for (number, mut conversion) in conversions.into_iter().enumerate() {
        let file = &context.files[number];
        conversion.files.insert(number);
        if !conversion.calls.is_empty() {
            let glue = Glue { tag: tags[number].clone(), file_stem: stem(&file.path), conversion: &conversion };
            edit_calls(&mut edits[number], &glue, context, number);
            add_fetchers(&mut edits, number, &glue, context.names);
            let kernels = glue.cpp();
            let mut checks = Checks::default();
            checks.twin(&glue.tag, digest(&kernels), &file.path);
            with_kernels.extend(check_origins(&mut checks, &glue, context, &tags));
            conversion.unit.source = description::Source::Converted(checks.cpp() + &kernels);
            edits[number].last.extend(checks.fortran);
        }
        let excerpts = conversion.files.iter().flat_map(|source| stale::excerpts(&context.files[*source].source));
        conversion.unit.basis.excerpts = excerpts.collect();
        units.push(Unit { unconverted: unconverted(&conversion.calls, file), ..conversion.unit });
    }
    for file in with_kernels {
        edits[file].last.extend(stale::flags_function(&tags[file]));
    }
    let describe = |((unit, file), edits): ((Unit, &File), &Edits)| Description {
        unit,
        rewritten: Some(rewritten(&file.source, &file.sentences, edits)),
    };
    units.into_iter().zip(context.files).zip(&edits).map(describe).collect()
}

/// Checks the flags and the constants that a file's kernels were made with. Returns the files that must tell their
/// flags.
fn check_origins(
    checks: &mut Checks,
    Glue { tag, conversion, .. }: &Glue,
    context: &Context,
    tags: &[String],
) -> Vec<usize> {
    let mut asked = Vec::new();
    for &file in
        conversion.files.iter().filter(|file| context.is_written(**file) && !conversion.unit.kernels.is_empty())
    {
        let File { path, source, flags, .. } = &context.files[file];
        if stale::can_tell_flags(Flags(flags)) {
            checks.flags(&tags[file], path, source, Flags(flags));
            asked.push(file);
        }
    }
    for parameter in &conversion.parameters {
        let module = context.names.scope(parameter.module);
        if !context.is_written(module.file) && module.exports(&parameter.name) {
            checks.parameter(tag, &module.name, parameter);
        }
    }
    asked
}

/// A call that picks among kernels is reported with each of those, and not itself.
fn unconverted(calls: &[Call], file: &File) -> Vec<Unconverted> {
    let has_choices = |call: &Call| calls.iter().any(|other| other.chosen.is_some() && other.number == call.number);
    let mut all = Vec::new();
    for call in calls.iter().filter(|call| call.chosen.is_some() || !has_choices(call)) {
        if let Execution::Serial(reason) = &call.execution {
            let location = call.site.location.clone();
            let name = format!("{location}: {}", call.kernel_name);
            all.push(Unconverted { location, name, reason: reason.clone() });
        }
    }
    let name = file.path.display().to_string();
    all.extend(file.lost.clone().map(|reason| Unconverted { location: Location::default(), name, reason }));
    all
}

/// The edits that each file starts with.
fn macro_checks(tags: &[String], files: &[File]) -> Vec<Edits> {
    let mut initial_macros = BTreeMap::new();
    let mut all = Vec::new();
    for (tag, file) in tags.iter().zip(files) {
        let flags = Flags(&file.flags);
        let names =
            if flags.preprocesses(&file.path) { stale::macros_of(&file.source, flags) } else { BTreeSet::new() };
        let mut edits = Edits::default();
        if !names.is_empty()
            && let Some(initial) = initial_macros.entry(&file.flags).or_insert_with(|| compiler::initial_macros(flags))
        {
            edits.first = stale::macro_checks(tag, &names, initial, flags);
        }
        all.push(edits);
    }
    all
}

fn edit_calls(edits: &mut Edits, glue: &Glue, context: &Context, file: usize) {
    edits.first.extend(glue.interfaces(context.rules[file].kinds));
    let sentences: &[Sentence] = &context.files[file].sentences;
    let mut units = BTreeSet::new();
    for (number, call) in glue.conversion.calls.iter().enumerate().filter(|(_, call)| call.chosen.is_none()) {
        let site = call.site;
        let text = &sentences[call.site.sentence].text;
        let value_start = |position: usize| {
            site.argument_starts[position]
                + site.arguments[position].keyword.as_ref().map_or(0, |keyword| keyword.len() + 1)
        };
        let ends = site.argument_starts.iter().skip(1).copied().chain([text.len()]);
        let values: Vec<&str> = ends.enumerate().map(|(position, end)| &text[value_start(position)..end - 1]).collect();
        let start = &text[..site.name_start];
        let first = glue.first_argument(number, values[0]);
        let runner = glue.runner(site.count);
        edits.instead.insert(site.sentence, format!("{start}{runner}({first},{})", values.join(",")));
        units.insert(context.names.unit_of(site.scope));
    }
    for unit in units {
        edits.before.entry(context.names.scope(unit).first_inner).or_default().push(format!("use {}", glue.module()));
    }
}

fn add_fetchers(edits: &mut [Edits], file: usize, glue: &Glue, names: &Names) {
    for (fetch_site, name, statements) in glue.fetchers(names) {
        match fetch_site {
            FetchSite::Outside | FetchSite::Passed => edits[file].last.extend(statements),
            FetchSite::After(own_file) => edits[own_file].last.extend(statements),
            FetchSite::Internal(id) | FetchSite::Within(id) => {
                let host = names.scope(id);
                let before = &mut edits[host.file].before;
                if let FetchSite::Within(_) = fetch_site {
                    if host.contains.is_none() {
                        before.entry(host.end).or_insert_with(|| vec!["contains".into()]);
                    }
                    // Compilers warn of a private procedure that C can call. A submodule has no access statements.
                    let public = (!host.name.starts_with(':')).then(|| format!("public::{name}"));
                    before.entry(host.contains.unwrap_or(host.end)).or_default().splice(0..0, public);
                }
                before.entry(host.end).or_default().extend(statements);
            }
        }
    }
}

#[derive(Default)]
struct Edits {
    /// Statements for the top of the file, and for its end.
    first: Vec<String>,
    last: Vec<String>,
    /// These are by sentence.
    before: BTreeMap<usize, Vec<String>>,
    instead: BTreeMap<usize, String>,
}

fn marker(Location { file, line }: &Location) -> String {
    format!("# {line} \"{}\"\n", widen(file.replace('\\', "\\\\").replace('"', "\\\"").as_bytes()))
}

/// Line markers keep the compiler's messages at the user's own files and lines.
fn rewritten(source: &Source, sentences: &[Sentence], edits: &Edits) -> Vec<u8> {
    let added =
        |statements: &[String]| statements.iter().map(|text| spell(None, text, source.form)).collect::<String>();
    let edited = edits.before.keys().chain(edits.instead.keys());
    let respelled: BTreeMap<usize, usize> =
        edited.map(|it| &sentences[*it].lines).map(|it| (it.start, it.end)).collect();
    let mut text = BANNER.to_owned() + &added(&edits.first);
    let mut next = 0;
    let mut expected = None;
    while let Some(line) = source.lines.get(next) {
        if let Some(end) = respelled.get(&next) {
            let first = sentences.partition_point(|sentence| sentence.lines.start < next);
            for (number, sentence) in
                sentences.iter().enumerate().skip(first).take_while(|(_, it)| it.lines.start == next)
            {
                text += &(added(edits.before.get(&number).map_or(&[], |it| it)) + &marker(&line.location));
                text += &spell(sentence.label, edits.instead.get(&number).unwrap_or(&sentence.text), source.form);
            }
            next = *end;
            expected = None;
            continue;
        }
        if expected.as_ref() != Some(&line.location) {
            text += &marker(&line.location);
        }
        text.extend([&line.text, "\n"]);
        next += 1;
        expected = Some(Location { line: line.location.line.saturating_add(1), ..line.location.clone() });
    }
    narrow(&(text + &added(&edits.last)))
}
