//! The stages of a translation, in any language: read, summarise, analyse, emit.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::analysis::{self, Verdict};
use crate::files::{self, Job};
use crate::record::Record;
use crate::summary::Summary;
use crate::{Error, Options, Report};

/// The stages that depend on the language. Every list has one item for each job.
pub trait FrontEnd {
    /// The files that a job's translation goes to.
    fn outputs(&self, job: &Job) -> Vec<PathBuf>;

    /// Reads and summarises the files that are `stale`, of which there is at least one, and any others that it must.
    fn summarise(&mut self, stale: &[bool]) -> Result<Vec<Option<Summary>>, Error>;

    /// Translates the files that have a verdict: those just summarised, and those whose verdict has changed.
    fn emit(self, summaries: &[&Summary], verdicts: &[Option<&Verdict>]) -> Result<Vec<Option<Emitted>>, Error>;
}

/// The translation of one file.
pub struct Emitted {
    /// One for each of its outputs.
    pub texts: Vec<Vec<u8>>,
    pub reports: Vec<Report>,
}

/// Nothing is written unless all the files translate.
pub fn run(mut front_end: impl FrontEnd, jobs: &[Job], options: &Options) -> Result<Vec<Report>, Error> {
    let outputs: Vec<Vec<PathBuf>> = jobs.iter().map(|job| front_end.outputs(job)).collect();
    files::refuse_to_overwrite(outputs.iter().flatten())?;
    let (summaries, earlier_verdicts) = summarise(&mut front_end, jobs, &outputs, options)?;

    let all: Vec<&Summary> = summaries.iter().collect();
    let verdicts = analysis::analyse(&all);
    let changed: Vec<Option<&Verdict>> = std::iter::zip(&verdicts, earlier_verdicts)
        .map(|(verdict, earlier)| (earlier != Some(verdict.digest())).then_some(verdict))
        .collect();
    let emitted = front_end.emit(&all, &changed)?;

    let dependencies: Vec<_> = (0..jobs.len()).map(|file| dependencies(file, &all, &verdicts[file])).collect();
    let rules = files::make_rules(jobs, &outputs, &dependencies, options)?;

    let mut reports = Vec::new();
    for (file, (summary, emitted)) in std::iter::zip(summaries, emitted).enumerate() {
        if let Some(emitted) = emitted {
            for (output, text) in outputs[file].iter().zip(&emitted.texts) {
                files::write_if_changed(output, text)?;
            }
            let record = Record::new(&jobs[file], &outputs[file], verdicts[file].digest(), summary, options);
            // A path that is not UTF-8 has no place in a record. Its file is then read every time.
            if let Ok(text) = serde_json::to_vec(&record) {
                files::write_if_changed(&Record::path(&jobs[file]), &text)?;
            }
            reports.extend(emitted.reports);
        }
        // With a stamp, make does not go by the outputs' dates, and need not compile them again.
        for output in outputs[file].iter().filter(|_| options.stamp.is_none()) {
            files::touch_if_older(output, &dependencies[file])?;
        }
    }
    files::finish(&rules, options)?;
    Ok(reports)
}

/// Every file's summary and, where that was kept from an earlier translation, the verdict that it had then.
fn summarise(
    front_end: &mut impl FrontEnd,
    jobs: &[Job],
    outputs: &[Vec<PathBuf>],
    options: &Options,
) -> Result<(Vec<Summary>, Vec<Option<u64>>), Error> {
    let records: Vec<Option<Record>> = std::iter::zip(jobs, outputs)
        .map(|(job, outputs)| Record::current(job, outputs, options).filter(|_| !options.retranslate))
        .collect();
    let stale: Vec<bool> = records.iter().map(Option::is_none).collect();
    let fresh = if stale.contains(&true) { front_end.summarise(&stale)? } else { jobs.iter().map(|_| None).collect() };
    let newest = |(fresh, record): (Option<Summary>, Option<Record>)| match (fresh, record) {
        (Some(summary), _) => (summary, None),
        (None, Some(record)) => (record.summary, Some(record.verdict)),
        (None, None) => unreachable!("a front end summarises every stale file"),
    };
    Ok(std::iter::zip(fresh, records).map(newest).unzip())
}

fn dependencies(file: usize, summaries: &[&Summary], verdict: &Verdict) -> BTreeSet<PathBuf> {
    verdict.consulted.iter().chain([&file]).flat_map(|file| summaries[*file].dependencies.clone()).collect()
}
