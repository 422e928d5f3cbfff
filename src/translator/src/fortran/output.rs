//! The two texts that each file becomes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::convert::{Context, Conversion, Outcome, Route};
use super::flags::Flags;
use super::glue::Glue;
use super::names::Names;
use super::rewrite::{self, Edits};
use super::sentences::Sentence;
use super::stale::{self, Checks};
use super::{File, compiler, stem};
use crate::analysis::Verdict;
use crate::description::{Basis, Kernel, Location, Unit};
use crate::files::Job;
use crate::stages::Emitted;
use crate::summary::Looks;
use crate::{Options, Report, emit, usage};

const FORTRAN_BANNER: &str = "! Made by `lop2 translate`. Compile this in place of the original.\n";
const CPP_BANNER: &str = "// Made by `lop2 translate`. Compile this, and link it with the Fortran file of this name.\n";

/// All of a file's translation that needs no verdict.
pub struct Output {
    fortran: Vec<u8>,
    /// The C++ that stands before its loops.
    cpp: String,
    /// Unless it has no loops.
    unit: Option<Unit>,
    calls: Vec<(Location, Reporting)>,
}

/// What `--explain` says of a call.
enum Reporting {
    /// It runs on one thread, so the emitter does not know of it.
    Whole(Report),
    /// What its kernel does with the call's own arguments. The emitter says the rest.
    Usage(String),
}

fn digest(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

pub fn all(jobs: &[Job], context: &Context, conversions: Vec<Conversion>) -> Vec<Output> {
    let tags: Vec<String> = jobs.iter().map(|job| format!("{:012x}", digest(&job.source) >> 16)).collect();
    let mut edits = macro_checks(&tags, context.files);
    let mut starts = Vec::new();
    let mut with_kernels = BTreeSet::new();
    for (number, conversion) in conversions.iter().enumerate() {
        let file = &context.files[number];
        let sources = conversion.files.iter().chain([&number]).collect::<BTreeSet<_>>();
        let excerpts = sources.iter().flat_map(|source| stale::excerpts(&context.files[**source].source)).collect();
        let texts = emit::guard::texts(&Basis { excerpts, ..Basis::default() });
        if conversion.calls.is_empty() {
            starts.push(format!("{CPP_BANNER}#include <lop2/fortran.h>\n{texts}"));
            continue;
        }
        let glue = Glue { tag: tags[number].clone(), file_stem: stem(&file.path), conversion };
        edit_calls(&mut edits[number], &glue, context, number);
        add_fetchers(&mut edits, number, &glue, context.names);
        let kernels = glue.cpp();

        let mut checks = Checks::default();
        checks.twin(&glue.tag, digest(&kernels), &file.path);
        for &source in sources.into_iter().filter(|source| **source < jobs.len() && !conversion.unit.kernels.is_empty())
        {
            let File { path, source: text, flags, .. } = &context.files[source];
            if stale::can_tell_flags(Flags(flags)) {
                checks.flags(&tags[source], path, text, Flags(flags));
                with_kernels.insert(source);
            }
        }
        for parameter in &conversion.parameters {
            let module = context.names.scope(parameter.module);
            if !context.is_written(module.file) && module.exports(&parameter.name) {
                checks.parameter(&glue.tag, &module.name, parameter);
            }
        }
        let includes = emit::includes();
        let at_start = checks.cpp();
        starts.push(format!(
            "{CPP_BANNER}{includes}#include <lop2/fortran.h>\n{texts}\nLOP2_AFTER_SOURCE\n{at_start}{kernels}"
        ));
        edits[number].last.extend(checks.fortran);
    }
    for file in with_kernels {
        edits[file].last.extend(stale::flags_function(&tags[file]));
    }
    let parts = conversions.into_iter().zip(starts).zip(context.files.iter().zip(&edits));
    parts.map(|((conversion, cpp), (file, edits))| Output::new(conversion, cpp, file, edits)).collect()
}

/// The edits that each file starts with.
fn macro_checks(tags: &[String], files: &[File]) -> Vec<Edits> {
    let mut initial_macros = BTreeMap::new();
    let mut all = Vec::new();
    for (tag, file) in tags.iter().zip(files) {
        let dialect = file.dialect();
        let names =
            if dialect.preprocesses(&file.path) { stale::macros_of(&file.source, &dialect) } else { BTreeSet::new() };
        let mut edits = Edits::default();
        if !names.is_empty()
            && let Some(initial) =
                initial_macros.entry(&file.flags).or_insert_with(|| compiler::initial_macros(&dialect))
        {
            edits.first = stale::macro_checks(tag, &names, initial, &dialect);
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
    for (route, name, statements) in glue.fetchers(names) {
        let module = match route {
            Route::Within(module) => names.scope(module),
            Route::Internal(host) => {
                let host = names.scope(host);
                edits[host.file].before.entry(host.end).or_default().extend(statements);
                continue;
            }
            Route::After(own_file) => {
                edits[own_file].last.extend(statements);
                continue;
            }
            Route::Outside | Route::Passed => {
                edits[file].last.extend(statements);
                continue;
            }
        };
        let before = &mut edits[module.file].before;
        if module.contains.is_none() && !before.contains_key(&module.end) {
            before.insert(module.end, vec!["contains".into()]);
        }
        // Compilers warn of a private procedure that C can call. A submodule has no access statements.
        let public = (!module.name.starts_with(':')).then(|| format!("public::{name}"));
        before.entry(module.contains.unwrap_or(module.end)).or_default().splice(0..0, public);
        before.entry(module.end).or_default().extend(statements);
    }
}

fn as_fortran(call: String, reason: &str) -> Reporting {
    Reporting::Whole(Report {
        call,
        cpu: format!("as Fortran, on one thread: {reason}"),
        serial_reason: Some(reason.into()),
        host_reason: Some(reason.into()),
        ..Report::default()
    })
}

impl Output {
    fn new(conversion: Conversion, cpp: String, file: &File, edits: &Edits) -> Self {
        let mut calls = Vec::new();
        for call in &conversion.calls {
            let place = format!("{}: {}", call.site.location, call.kernel_name);
            let has_choices = || conversion.calls.iter().any(|it| it.chosen.is_some() && it.number == call.number);
            match &call.outcome {
                _ if call.chosen.is_none() && has_choices() => {}
                Outcome::Serial(reason) => calls.push((call.site.location.clone(), as_fortran(place, reason))),
                Outcome::Converted { kernel, .. } | Outcome::Threaded { kernel, .. } => {
                    let Kernel { usages, params, .. } = &conversion.unit.kernels[*kernel];
                    let usage = usage::describe(usages, &params[..call.site.count]);
                    calls.push((call.site.location.clone(), Reporting::Usage(usage)));
                }
            }
        }
        let unit = (!conversion.calls.is_empty()).then_some(conversion.unit);
        if let Some(reason) = &file.lost {
            calls.push((Location::default(), as_fortran(file.path.display().to_string(), reason)));
        }
        Self { fortran: rewrite::rewritten(FORTRAN_BANNER, &file.source, &file.sentences, edits), cpp, unit, calls }
    }

    /// Each file with loops speaks for the whole program, as a linker may leave out the C++ of one that has none.
    /// `unread` names Fortran that is not among the files.
    pub fn emit(mut self, verdict: &Verdict, looks: &Looks, unread: Option<&str>, options: &Options) -> Emitted {
        let (cpp, mut converted) = match self.unit {
            Some(mut unit) => {
                verdict.apply(&mut unit);
                unit.looks = Some(looks.clone());
                self.cpp.extend(unread.map(|unread| {
                    let call = format!("lop2_announce_unread({});", emit::spell::string(unread));
                    format!("\n__attribute__((constructor(101))) static void lop2_announce_the_rest() {{ {call} }}\n")
                }));
                let translation = emit::after(&self.cpp, &unit, options);
                (translation.text, translation.reports)
            }
            None => (self.cpp, Vec::new()),
        };
        let report = |(location, reporting): (Location, Reporting)| match reporting {
            Reporting::Whole(report) => Some(report),
            Reporting::Usage(usage) => {
                let position = converted.iter().position(|it| it.call.starts_with(&format!("{location}:")))?;
                Some(Report { usage: Some(usage), ..converted.remove(position) })
            }
        };
        Emitted {
            texts: vec![self.fortran, cpp.into_bytes()],
            reports: self.calls.into_iter().filter_map(report).collect(),
        }
    }
}
