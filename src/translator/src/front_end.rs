//! The stages that depend on the language.

use std::path::PathBuf;

use crate::Error;
use crate::analysis::Verdict;
use crate::description::Unit;
use crate::files::Job;
use crate::parallel::Workers;
use crate::summary::Summary;

/// Every list has one item for each job.
pub trait FrontEnd {
    /// The threads that its kernels are analysed on.
    const WORKERS: Workers;

    /// The files that a job's translation goes to. The C++ of its loops is the last.
    fn outputs(&self, job: &Job) -> Vec<PathBuf>;

    /// Reads and summarises the files that are `stale`, of which there is at least one, and any others that it must.
    fn summarise(&mut self, stale: &[bool]) -> Result<Vec<Option<Summary>>, Error>;

    /// Describes the files that have a verdict: those just summarised, and those whose verdict has changed.
    fn describe(self, summaries: &[&Summary], verdicts: &[Option<&Verdict>])
    -> Result<Vec<Option<Description>>, Error>;

    /// Adds what the user can change to each reason that lacks it, once the verdict has given its own.
    fn add_hints(_unit: &mut Unit) {}
}

pub struct Description {
    /// The file's loops, as they would be if it were the whole program.
    pub unit: Unit,
    /// The source with its calls changed, in a language that generated C++ cannot include.
    pub rewritten: Option<Vec<u8>>,
}
