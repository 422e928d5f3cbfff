//! What a translation leaves beside its output, so that a file which has not changed needs no parse.

use std::path::PathBuf;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::cpp::database_file;
use crate::digest::digest;
use crate::files::Job;
use crate::fortran::is_fortran;
use crate::summary::Summary;
use crate::{Error, Options, files};

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// A digest of the translator, its options, and the text of the summary's dependencies.
    inputs: u64,
    /// A digest of the outputs' text.
    outputs: u64,
    /// The fingerprint of the verdict that the outputs follow.
    pub verdict: u64,
    pub summary: Summary,
}

impl Record {
    fn path(job: &Job) -> PathBuf {
        let mut name = job.output.clone().into_os_string();
        name.push(".summary");
        name.into()
    }

    /// `outputs` have been written.
    pub fn new(job: &Job, outputs: &[PathBuf], verdict: u64, summary: Summary, options: &Options) -> Self {
        Self { inputs: inputs(job, &summary, options), outputs: texts(outputs), verdict, summary }
    }

    /// A path that is not UTF-8 has no place in a record. Its file is then read every time.
    pub fn write(&self, job: &Job) -> Result<(), Error> {
        serde_json::to_vec(self).map_or(Ok(()), |text| files::write_if_changed(&Self::path(job), &text))
    }

    /// The record of an earlier translation, unless anything that it was made from or led to has changed.
    pub fn current(job: &Job, outputs: &[PathBuf], options: &Options) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(Self::path(job)).ok()?).ok()?;
        (record.inputs == inputs(job, &record.summary, options) && record.outputs == texts(outputs)).then_some(record)
    }
}

fn inputs(job: &Job, summary: &Summary, options: &Options) -> u64 {
    let translator = env::current_exe().and_then(|program| program.metadata()?.modified()).ok();
    let Options { target, flags, consts_module, force_soa, force_lanes, .. } = options;
    // In Fortran, the other files and the compiler say what a file's names mean.
    let others = is_fortran(&job.source).then(|| (&options.files, &options.file_flags, env::var_os("FC")));
    let database = options.compile_commands.as_deref().map(database_file);
    let texts = texts(summary.dependencies.iter().chain(&database));
    let settings = (*target as u8, flags, consts_module, force_soa, force_lanes);
    digest((translator, &job.source, &job.flags, settings, others, texts))
}

fn texts<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    digest(Vec::from_iter(files.into_iter().map(|file| digest(fs::read(file).ok()))))
}
