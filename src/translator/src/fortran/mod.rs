//! The Fortran front end.
//!
//! A program's files are read (`source`, `sentences`, `parse`), and each loop's kernel is lowered to a flat routine
//! (`lower`, `flat`). That is spelled as C++ and described as a C++ kernel is (`convert`), so every back end follows.
//! Each file then gives two: its Fortran, with the calls changed to find their translations (`rewrite`, `glue`), and
//! the C++ of its loops.

mod compiler;
mod convert;
mod dialect;
mod flat;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glue;
mod loops;
mod lower;
mod names;
mod parse;
mod rewrite;
mod sentences;
mod source;
mod syntax;
mod to_cpp;
mod to_tree;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::thread;

pub use dialect::is_fortran;

use crate::files::{self, Job};
use crate::{Error, Options, Report, emit};
use convert::{Context, Conversion, Route};
use dialect::Dialect;
use glue::Glue;
use names::Names;
use rewrite::Edits;
use sentences::Sentence;
use source::Source;
use syntax::Program;

const FORTRAN_BANNER: &str = "! Made by `lop2 translate`. Compile this in place of the original.\n";
const CPP_BANNER: &str = "// Made by `lop2 translate`. Compile this, and link it with the Fortran file of this name.\n";
/// Long expressions and `else if` chains are deep trees.
const STACK_BYTES: usize = 512 << 20;

struct File {
    source: Source,
    sentences: Vec<Sentence>,
    /// Why its loops were not found, if it is Fortran that we cannot follow.
    lost: Option<String>,
}

/// Nothing is written unless all the files translate, and an output that is already right is left alone.
pub fn translate(options: &Options) -> Result<Vec<Report>, Error> {
    let jobs = files::pair_with_outputs(options)?;
    let cpp_jobs = cpp_jobs(&jobs)?;
    let outputs: Vec<_> = jobs.iter().zip(&cpp_jobs).map(|(a, b)| vec![a.output.clone(), b.output.clone()]).collect();
    files::refuse_to_overwrite(outputs.iter().flatten())?;
    let translation = on_large_stack(|| translation(&jobs, options))?;
    // A kernel may be in any of the files, so each output depends on them all.
    let rules = files::make_rules(&jobs, &outputs, &vec![translation.dependencies; jobs.len()], options)?;
    for (job, text) in jobs.iter().chain(&cpp_jobs).zip(translation.fortran.iter().chain(&translation.cpp)) {
        files::write_if_changed(&job.output, text)?;
    }
    files::finish(&rules, options)?;
    Ok(translation.reports)
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn cpp_jobs(jobs: &[Job]) -> Result<Vec<Job>, Error> {
    let mut all: Vec<Job> = Vec::new();
    for Job { source, output, .. } in jobs {
        if !is_fortran(source) {
            return Err(Error::new(format!(
                "{} is no Fortran file; translate C++ in a call of its own",
                source.display()
            )));
        }
        let output = output.with_file_name(format!("{}_loops.cpp", stem(source)));
        if let Some(other) = all.iter().find(|other| other.output == output) {
            let [a, b, output] = [&other.source, source, &output].map(|file| file.display());
            return Err(Error::new(format!("the loops of {a} and of {b} would both go to {output}; rename one")));
        }
        all.push(Job { source: source.clone(), output, flags: Vec::new() });
    }
    Ok(all)
}

#[derive(Default)]
struct Translation {
    fortran: Vec<Vec<u8>>,
    cpp: Vec<Vec<u8>>,
    reports: Vec<Report>,
    dependencies: BTreeSet<PathBuf>,
}

fn translation(jobs: &[Job], options: &Options) -> Result<Translation, Error> {
    let dialect = Dialect { flags: &options.flags };
    // Messages name a file as the user did.
    let as_given =
        |job: &'_ Job| options.files.iter().find(|file| std::path::absolute(file).is_ok_and(|it| it == job.source));
    let mut paths: Vec<&Path> = jobs.iter().filter_map(as_given).map(PathBuf::as_path).collect();
    paths.extend(
        options.consts_module.as_deref().filter(|file| !jobs.iter().any(|job| files::same_file(&job.source, file))),
    );
    let mut program = Program::default();
    let files =
        (0..paths.len()).map(|file| read(&mut program, &paths, file, &dialect)).collect::<Result<Vec<_>, _>>()?;
    translation_of(jobs, &paths, &files, &program, options)
}

/// Any `files` beyond the `jobs` are only read.
fn translation_of(
    jobs: &[Job],
    paths: &[&Path],
    files: &[File],
    program: &Program,
    options: &Options,
) -> Result<Translation, Error> {
    let (names, dialect) = (Names::new(program), Dialect { flags: &options.flags });
    let context = Context { names: &names, dialect: &dialect, unwritten: (jobs.len()..files.len()).collect() };
    let mut edits: Vec<Edits> = jobs.iter().map(|_| Edits::default()).collect();
    let mut translation = Translation::default();
    for (number, job) in jobs.iter().enumerate() {
        let conversion = Conversion::of_file(&context, number)?;
        let mut hasher = DefaultHasher::new();
        job.source.hash(&mut hasher);
        let glue = Glue {
            tag: format!("{:012x}", hasher.finish() >> 16),
            file_stem: stem(&job.source),
            conversion: &conversion,
        };
        let mut cpp = CPP_BANNER.to_owned();
        if !conversion.calls.is_empty() {
            edit_calls(&mut edits[number], &glue, &context, &files[number].sentences);
            add_fetchers(&mut edits, number, &glue, &names);
            let loops = emit::after(
                &format!("{CPP_BANNER}{}\nLOP2_AFTER_SOURCE\n{}", emit::INCLUDES, glue.cpp()),
                &conversion.unit,
                options,
            );
            cpp = loops.text;
            translation.reports.extend(reports(&conversion, loops.reports));
        }
        translation.cpp.push(cpp.into_bytes());
        translation
            .reports
            .extend(files[number].lost.iter().map(|reason| as_fortran(paths[number].display().to_string(), reason)));
    }
    let rewritten =
        |(file, edits): (&File, &Edits)| rewrite::rewritten(FORTRAN_BANNER, &file.source, &file.sentences, edits);
    translation.fortran = files.iter().zip(&edits).map(rewritten).collect();
    let dependencies = files.iter().flat_map(|file| &file.source.dependencies);
    translation.dependencies = dependencies.filter_map(|file| std::path::absolute(file).ok()).collect();
    Ok(translation)
}

/// What we cannot parse is a syntax error, unless the user's compiler takes it.
fn read(program: &mut Program, paths: &[&Path], file: usize, dialect: &Dialect) -> Result<File, Error> {
    let source = Source::read(paths[file], dialect)?;
    let sentences = sentences::split(&source, dialect);
    let faults = parse::file(program, file, &source, &sentences);
    match faults.first.map(|fault| format!("{}: syntax error: {}", fault.location, fault.message)) {
        Some(message) if !compiler::accepts(&paths[..=file], dialect) => Err(Error::new(message)),
        message => Ok(File { source, sentences, lost: message.filter(|_| faults.is_lost) }),
    }
}

fn edit_calls(edits: &mut Edits, glue: &Glue, context: &Context, sentences: &[Sentence]) {
    edits.first = glue.interfaces(context.dialect.kinds());
    let mut units = BTreeSet::new();
    for (number, call) in glue.conversion.calls.iter().enumerate() {
        let (site, text) = (call.site, &sentences[call.site.sentence].text);
        let value_start = |position: usize| {
            site.argument_starts[position]
                + site.arguments[position].keyword.as_ref().map_or(0, |keyword| keyword.len() + 1)
        };
        let ends = site.argument_starts.iter().skip(1).copied().chain([text.len()]);
        let values: Vec<&str> = ends.enumerate().map(|(position, end)| &text[value_start(position)..end - 1]).collect();
        let (start, first) = (&text[..site.name_start], glue.first_argument(number));
        let (kernel_and_set, args) = (values[..2].join(","), values[2..].join(","));
        edits.instead.insert(site.sentence, format!("{start}lop2_par_loop({first},{kernel_and_set},(/{args}/))"));
        units.insert(context.names.unit_of(site.scope));
    }
    for unit in units {
        edits.before.entry(context.names.scope(unit).first_inner).or_default().push(format!("use {}", glue.module()));
    }
}

fn add_fetchers(edits: &mut [Edits], file: usize, glue: &Glue, names: &Names) {
    for (route, name, statements) in glue.fetchers(names) {
        let Route::Within(module) = route else {
            edits[file].last.extend(statements);
            continue;
        };
        let module = names.scope(module);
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

fn as_fortran(call: String, reason: &str) -> Report {
    Report {
        call,
        cpu: format!("as Fortran, on one thread: {reason}"),
        serial_reason: Some(reason.into()),
        host_reason: Some(reason.into()),
    }
}

/// All of a file's calls, in order, given the reports on those that were converted.
fn reports(conversion: &Conversion, mut converted: Vec<Report>) -> Vec<Report> {
    let report = |call: &convert::Call| match &call.outcome {
        Err(reason) => Some(as_fortran(format!("{}: {}", call.site.location, call.kernel_name), reason)),
        Ok(_) => {
            let place = format!("{}:", call.site.location);
            converted
                .iter()
                .position(|report| report.call.starts_with(&place))
                .map(|position| converted.remove(position))
        }
    };
    conversion.calls.iter().filter_map(report).collect()
}
