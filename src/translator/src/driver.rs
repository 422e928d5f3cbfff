//! Takes a program's files, in any language, through the stages of a translation: read, summarise, analyse, plan, emit.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::analysis::Verdict;
use crate::cpp::Cpp;
use crate::files::Job;
use crate::fortran::{Fortran, is_fortran};
use crate::front_end::{Description, FrontEnd};
use crate::record::Record;
use crate::summary::Summary;
use crate::{Error, Options, Report, analysis, emit, explain, files, plan};

/// The translation of one file.
pub struct Translation {
    /// One for each of its outputs.
    texts: Vec<Vec<u8>>,
    pub reports: Vec<Report>,
}

/// Translates those of `options.files` that have changed. Nothing is written unless all of them translate.
pub fn translate(options: &Options) -> Result<Vec<Report>, Error> {
    let jobs = files::pair_with_outputs(options)?;
    if jobs.iter().any(|job| is_fortran(&job.source)) {
        return Fortran::WORKERS.run(|| run(Fortran::new(&jobs, options)?, &jobs, options));
    }
    run(Cpp::new(&jobs, options), &jobs, options)
}

fn run<F: FrontEnd>(mut front_end: F, jobs: &[Job], options: &Options) -> Result<Vec<Report>, Error> {
    let outputs: Vec<Vec<PathBuf>> = jobs.iter().map(|job| front_end.outputs(job)).collect();
    files::refuse_to_overwrite(outputs.iter().flatten())?;
    let (summaries, earlier_verdicts) = summarise(&mut front_end, jobs, &outputs, options)?;

    let all: Vec<&Summary> = summaries.iter().collect();
    let verdicts = analysis::analyse(&all);
    let changed: Vec<Option<&Verdict>> = std::iter::zip(&verdicts, earlier_verdicts)
        .map(|(verdict, earlier)| (earlier != Some(verdict.fingerprint())).then_some(verdict))
        .collect();
    let described: Vec<_> = front_end.describe(&all, &changed)?.into_iter().zip(&verdicts).collect();
    let translations = F::WORKERS.map(
        described,
        || (),
        |(), (description, verdict)| Some(compile::<F>(description?, verdict, options)),
    )?;

    let dependencies: Vec<_> = (0..jobs.len()).map(|file| dependencies(file, &all, &verdicts[file])).collect();
    let rules = files::make_rules(jobs, &outputs, &dependencies, options)?;
    let mut reports = Vec::new();
    for (file, (summary, translation)) in std::iter::zip(summaries, translations).enumerate() {
        if let Some(translation) = translation {
            for (output, text) in outputs[file].iter().zip(&translation.texts) {
                files::write_if_changed(output, text)?;
            }
            Record::new(&jobs[file], &outputs[file], verdicts[file].fingerprint(), summary, options)
                .write(&jobs[file])?;
            reports.extend(translation.reports);
        }
        // With a stamp, make does not go by the outputs' dates, and need not compile them again.
        for output in outputs[file].iter().filter(|_| options.stamp.is_none()) {
            files::touch_if_older(output, &dependencies[file])?;
        }
    }
    files::finish(&rules, options)?;
    Ok(reports)
}

/// The stages of one file that follow the analysis of the whole program.
pub fn compile<F: FrontEnd>(description: Description, verdict: &Verdict, options: &Options) -> Translation {
    let Description { mut unit, rewritten } = description;
    verdict.apply(&mut unit);
    F::add_hints(&mut unit);
    let plan = plan::of(&unit, options.force_lanes);
    let loops = emit::file(&unit, &plan, options);
    Translation { texts: rewritten.into_iter().chain([loops.into()]).collect(), reports: explain::all(&unit, &plan) }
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
