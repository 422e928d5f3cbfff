//! The C++ front end.
//!
//! It parses a file, summarises it (`summarise`), finds its loops (`calls`, `args`, `origins`), and works out what each kernel needs
//! (`closure`, `captures`). It prints just that, free of macros and headers (`outline`, `library`), and parses the result again
//! (`extract`). The second parse proves that the text is self-contained, and yields the GPU source and the kernels' trees
//! (`lower`).

mod args;
mod basis;
mod calls;
mod captures;
mod closure;
mod constraints;
mod cursor;
mod dialect;
mod directives;
mod effects;
mod extract;
mod flags;
#[cfg(fuzzing)]
pub mod fuzzing;
mod library;
mod likeness;
mod lower;
mod names;
mod origins;
mod outline;
mod printer;
mod read;
mod remedies;
mod rooms;
mod session;
mod sketch;
mod stored;
mod summarise;
mod tables;
mod types;

use std::path::PathBuf;

use crate::analysis::Verdict;
use crate::files::Job;
use crate::stages::{Emitted, FrontEnd};
use crate::summary::Summary;
use crate::{Error, Options, emit, parallel};
pub use flags::database_file;
use read::Description;
use session::Session;
pub use session::parser_version;

pub struct Cpp<'a> {
    jobs: &'a [Job],
    options: &'a Options,
    /// Of the files that have been read.
    descriptions: Vec<Option<Description>>,
}

impl<'a> Cpp<'a> {
    pub fn new(jobs: &'a [Job], options: &'a Options) -> Self {
        Self { jobs, options, descriptions: jobs.iter().map(|_| None).collect() }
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
        for (kept, read) in self.descriptions.iter_mut().zip(all) {
            let (summary, description) = read.unzip();
            *kept = description.or(kept.take());
            summaries.push(summary);
        }
        Ok(summaries)
    }
}

impl FrontEnd for Cpp<'_> {
    fn outputs(&self, job: &Job) -> Vec<PathBuf> {
        vec![job.output.clone()]
    }

    fn summarise(&mut self, stale: &[bool]) -> Result<Vec<Option<Summary>>, Error> {
        let none_yet = Verdict::default();
        self.read(&stale.iter().map(|is_stale| is_stale.then_some(&none_yet)).collect::<Vec<_>>())
    }

    fn emit(mut self, summaries: &[&Summary], verdicts: &[Option<&Verdict>]) -> Result<Vec<Option<Emitted>>, Error> {
        let unread: Vec<Option<&Verdict>> = std::iter::zip(verdicts, &self.descriptions)
            .map(|(verdict, description)| verdict.filter(|it| description.is_none() || !it.adopted.is_empty()))
            .collect();
        if unread.iter().any(Option::is_some) {
            self.read(&unread)?;
        }
        let emit = |(): &(), (file, description): (usize, Option<Description>)| {
            let unit = description?.into_unit(summaries[file], verdicts[file]?);
            let translation = emit::translation(&self.jobs[file].source, &unit, self.options);
            Some(Emitted { texts: vec![translation.text.into()], reports: translation.reports })
        };
        parallel::map(self.descriptions.into_iter().enumerate().collect(), || (), emit)
    }
}
