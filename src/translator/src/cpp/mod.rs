//! The C++ front end.
//!
//! It parses a file, summarises it (`summarise`, `flow`), finds its loops (`calls`, `args`, `origins`), and works out what each
//! kernel needs (`closure`, `captures`). It prints just that, free of macros and headers (`outline`, `library`), and
//! parses the result again (`extract`). The second parse proves that the text is self-contained, and yields the GPU
//! source and the kernels' trees (`lower`).

mod approximate;
mod args;
mod basis;
mod calls;
mod captures;
mod closure;
mod constraints;
mod cursor;
mod device;
mod dialect;
mod directives;
mod effects;
mod equivalence;
mod extract;
mod flags;
mod flow;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hints;
mod library;
mod lower;
mod names;
mod origins;
mod outline;
mod printer;
mod read;
mod session;
mod spelling;
mod stored;
mod summarise;
mod tables;
mod types;
mod variable_arrays;

use std::path::PathBuf;

pub use flags::database_file;
use read::Parsed;
use session::Session;
pub use session::parser_version;

use crate::analysis::Verdict;
use crate::description::Unit;
use crate::files::Job;
use crate::front_end::{Description, FrontEnd};
use crate::parallel::Workers;
use crate::summary::Summary;
use crate::{Error, Options};

pub struct Cpp<'a> {
    jobs: &'a [Job],
    options: &'a Options,
    /// Of the files that have been read.
    parsed: Vec<Option<Parsed>>,
}

impl<'a> Cpp<'a> {
    pub fn new(jobs: &'a [Job], options: &'a Options) -> Self {
        Self { jobs, options, parsed: jobs.iter().map(|_| None).collect() }
    }

    /// Reads the files that have a verdict, with the loops that it has them adopt.
    fn read(&mut self, verdicts: &[Option<&Verdict>]) -> Result<Vec<Option<Summary>>, Error> {
        let session = Session::open()?;
        let flags = flags::for_each(self.jobs, self.options)?;
        let jobs = self.jobs;
        let all = session.in_parallel(jobs.len(), |index, file| {
            verdicts[file].map(|it| read::file(index, &jobs[file].source, &flags[file], &it.adopted)).transpose()
        })?;
        let mut summaries = Vec::new();
        for (kept, read) in self.parsed.iter_mut().zip(all) {
            let (summary, parsed) = read.unzip();
            *kept = parsed.or(kept.take());
            summaries.push(summary);
        }
        Ok(summaries)
    }
}

impl FrontEnd for Cpp<'_> {
    const WORKERS: Workers = session::WORKERS;

    fn outputs(&self, job: &Job) -> Vec<PathBuf> {
        vec![job.output.clone()]
    }

    fn summarise(&mut self, stale: &[bool]) -> Result<Vec<Option<Summary>>, Error> {
        let none_yet = Verdict::default();
        self.read(&stale.iter().map(|is_stale| is_stale.then_some(&none_yet)).collect::<Vec<_>>())
    }

    fn describe(
        mut self,
        summaries: &[&Summary],
        verdicts: &[Option<&Verdict>],
    ) -> Result<Vec<Option<Description>>, Error> {
        let unread: Vec<Option<&Verdict>> = std::iter::zip(verdicts, &self.parsed)
            .map(|(verdict, parsed)| verdict.filter(|it| parsed.is_none() || !it.adopted.is_empty()))
            .collect();
        if unread.iter().any(Option::is_some) {
            self.read(&unread)?;
        }
        let describe = |(file, parsed): (usize, Option<Parsed>)| {
            Some(Description { unit: parsed?.into_unit(summaries[file], verdicts[file]?), rewritten: None })
        };
        Ok(self.parsed.into_iter().enumerate().map(describe).collect())
    }

    fn add_hints(unit: &mut Unit) {
        hints::add(unit);
    }
}
