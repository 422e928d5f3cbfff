//! The Fortran front end.
//!
//! A program's files are read (`source`, `sentences`, `parse`) and summarised (`summarise`, `flow`), and each loop's kernel is
//! lowered to a flat routine (`lower`, `flat`). That is spelled as C++ and described as a C++ kernel is (`convert`), so
//! every back end follows. Each file then gives two (`output`): its Fortran, with the calls changed to find their
//! translations (`rewrite`, `glue`), and the C++ of its loops. Both check that they are up to date (`stale`).
//!
//! What a name means, and so what a kernel does, may depend on any of the files. If one has changed, all are read.

mod choices;
mod compiler;
mod context;
mod convert;
mod effects;
mod encoding;
mod fetch;
mod flags;
mod flat;
mod flow;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glue;
mod hints;
mod intent;
mod intrinsics;
mod loops;
mod lower;
mod names;
mod original;
mod output;
mod parse;
mod prepare;
mod raw_access;
mod reentrant;
mod sentences;
mod source;
mod stale;
mod summarise;
mod syntax;
mod to_cpp;
mod to_tree;

use std::path::{Path, PathBuf};

use crate::analysis::Verdict;
use crate::files::Job;
use crate::front_end::{Description, FrontEnd};
use crate::parallel::Workers;
use crate::summary::Summary;
use crate::{Error, Options, description, files, spell};
use compiler::CompiledModules;
use context::{Context, File, stem};
use convert::Conversion;
use flags::Flags;
pub use flags::is_fortran;
use names::Names;
use source::Source;
use syntax::Program;

pub struct Fortran<'a> {
    jobs: &'a [Job],
    options: &'a Options,
    /// One for each job, once the files have been read.
    descriptions: Vec<Description>,
}

impl<'a> Fortran<'a> {
    pub fn new(jobs: &'a [Job], options: &'a Options) -> Result<Self, Error> {
        for (position, job) in jobs.iter().enumerate() {
            let source = job.source.display();
            let loops = loops_file(job);
            if !is_fortran(&job.source) {
                return Err(Error::new(format!("{source} is no Fortran file; translate C++ in a call of its own")));
            }
            if let Some(other) = jobs[..position].iter().find(|other| loops_file(other) == loops) {
                let other = other.source.display();
                let loops = loops.display();
                return Err(Error::new(format!(
                    "the loops of {other} and of {source} would both go to {loops}; rename one"
                )));
            }
        }
        Ok(Self { jobs, options, descriptions: Vec::new() })
    }

    /// The jobs' files, and then any that is only read, each with its own flags.
    fn inputs(&self) -> Vec<(&'a Path, &'a [String])> {
        let Self { jobs, options, .. } = *self;
        let as_given = |job: &'a Job| {
            let given = options.files.iter().find(|file| std::path::absolute(file).is_ok_and(|it| it == job.source));
            (given.unwrap_or(&job.source).as_path(), &job.flags[..])
        };
        let is_a_job = |file: &Path| jobs.iter().any(|job| files::same_file(&job.source, file));
        let only_read = options.consts_module.as_deref().filter(|file| !is_a_job(file));
        jobs.iter().map(as_given).chain(only_read.map(|file| (file, &[][..]))).collect()
    }

    fn read(&mut self) -> Result<Vec<Summary>, Error> {
        let common_flags = [compiler::own_flags(), self.options.flags.clone()].concat();
        let mut program = Program::default();
        let mut files = Vec::new();
        for (path, own_flags) in self.inputs() {
            files.push(read_file(&mut program, &files, path, [&common_flags, own_flags].concat())?);
        }
        let modules = CompiledModules::new(Flags(&common_flags));
        let lacks = |module: &str, name: &str| modules.lacks(module, name);
        self.convert(&Names::new(&program, &lacks), &files, compiler::is_gfortran(Flags(&common_flags)))
    }

    /// Any `files` beyond the jobs are only read.
    fn convert(&mut self, names: &Names, files: &[File], is_gfortran: bool) -> Result<Vec<Summary>, Error> {
        let context = Context::new(names, files, self.jobs.len());
        let conversions = (0..self.jobs.len()).map(|file| Conversion::of_file(&context, file));
        let conversions = conversions.collect::<Result<Vec<_>, _>>()?;
        let mut summaries = summarise::all(&context, &conversions);
        flow::add(&mut summaries, &context, &conversions, is_gfortran);
        self.descriptions = output::all(self.jobs, &context, conversions);
        Ok(summaries)
    }
}

impl FrontEnd for Fortran<'_> {
    /// Long expressions and `else if` chains are deep trees. Several such stacks could use up a limit on address space.
    const WORKERS: Workers = Workers { stack_bytes: 512 << 20, max_threads: 1 };

    fn outputs(&self, job: &Job) -> Vec<PathBuf> {
        vec![job.output.clone(), loops_file(job)]
    }

    fn summarise(&mut self, _: &[bool]) -> Result<Vec<Option<Summary>>, Error> {
        Ok(self.read()?.into_iter().map(Some).collect())
    }

    fn describe(
        mut self,
        summaries: &[&Summary],
        verdicts: &[Option<&Verdict>],
    ) -> Result<Vec<Option<Description>>, Error> {
        if self.descriptions.is_empty() && verdicts.iter().any(Option::is_some) {
            self.read()?;
        }
        // Each file with loops speaks for the whole program, as a linker may leave out the C++ of one that has none.
        let raw_access = summarise::raw_access_of_program(summaries);
        let unread = summarise::first_unread(summaries).filter(|_| raw_access.place.is_none()).map(|unread| {
            let call = format!("lop2_announce_unread({});", spell::string(&unread));
            format!("\n__attribute__((constructor(101))) static void lop2_announce_the_rest() {{ {call} }}\n")
        });
        for Description { unit, .. } in &mut self.descriptions {
            unit.raw_access = Some(raw_access.clone());
            if let description::Source::Converted(glue) = &mut unit.source {
                glue.extend(unread.as_deref());
            }
        }
        let mut descriptions = self.descriptions.into_iter();
        Ok(verdicts.iter().map(|verdict| descriptions.next().filter(|_| verdict.is_some())).collect())
    }
}

fn loops_file(job: &Job) -> PathBuf {
    job.output.with_file_name(format!("{}_loops.cpp", stem(&job.source)))
}

/// What we cannot parse is a syntax error, unless the user's compiler takes it.
fn read_file(program: &mut Program, earlier: &[File], path: &Path, flags: Vec<String>) -> Result<File, Error> {
    let source = Source::read(path, Flags(&flags))?;
    let sentences = sentences::split(&source, Flags(&flags));
    let faults = parse::file(program, earlier.len(), &source, &sentences);
    let paths: Vec<&Path> = earlier.iter().map(|file| file.path.as_path()).chain([path]).collect();
    match faults.first.map(|fault| format!("{}: syntax error: {}", fault.location, fault.message)) {
        Some(message) if !compiler::accepts(&paths, Flags(&flags)) => Err(Error::new(message)),
        message => Ok(File { path: path.into(), flags, source, sentences, lost: message.filter(|_| faults.is_lost) }),
    }
}
