//! Turns unmodified OP2 source into fast loops for lop2.
//!
//! A front end (`cpp`, `fortran`) finds the loops of a file and describes them (`description`, `tree`). `lanes` works out how to
//! run a kernel in SIMD lanes, and `emit` spells the result as C++ that includes the original file.

mod cpp;
mod description;
mod emit;
mod error;
mod files;
mod fortran;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lanes;
mod number;
mod stamp;
mod tree;

use std::path::PathBuf;

pub use cpp::parser_version;
pub use error::Error;

/// Where translated loops run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// One CPU thread.
    Seq,
    /// CPU threads.
    #[default]
    OpenMp,
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Hip,
}

/// What to translate, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The source files.
    pub files: Vec<PathBuf>,
    /// The folder that gets one file for each, of the same name.
    pub output: PathBuf,
    /// Where the loops will run.
    pub target: Target,
    /// The flags that the files are compiled with. Those that don't affect parsing are ignored.
    pub flags: Vec<String>,
    /// A `compile_commands.json`, or its folder, with further flags for each file.
    pub compile_commands: Option<PathBuf>,
    /// A Fortran module of constants that kernels use. It is read even if it is not among `files`.
    pub consts_module: Option<PathBuf>,
    /// Whether the GPU keeps every dat as a structure of arrays.
    pub force_soa: bool,
    /// Whether to use SIMD lanes even where they are unlikely to pay.
    pub force_lanes: bool,
    /// Whether to translate, and so report on, files that have not changed.
    pub retranslate: bool,
    /// Where to write make rules that name the files which each output depends on.
    pub depfile: Option<PathBuf>,
}

/// What became of one `op_par_loop` call.
#[derive(Clone, Debug)]
pub struct Report {
    /// The call's file, line and kernel.
    pub call: String,
    /// How it runs on a CPU, and why.
    pub cpu: String,
    /// Why it cannot run on a GPU, if so.
    pub host_reason: Option<String>,
}

/// Translates those of `options.files` that have changed. Nothing is written unless all of them translate.
pub fn translate(options: &Options) -> Result<Vec<Report>, Error> {
    if options.files.iter().any(|file| fortran::is_fortran(file)) {
        return fortran::translate(options);
    }
    let jobs = files::pair_with_outputs(options)?;
    files::refuse_to_overwrite(&jobs)?;
    let kept: Vec<_> = jobs.iter().map(|job| stamp::dependencies_if_current(job, options)).collect();
    let stale: Vec<bool> = kept.iter().map(Option::is_none).collect();
    let sources: Vec<PathBuf> = jobs.iter().map(|job| job.source.clone()).collect();
    let units = cpp::describe_all(&sources, &stale, options)?;
    let dependencies: Vec<_> = std::iter::zip(&units, kept)
        .map(|(unit, kept)| unit.as_ref().map(|unit| unit.dependencies.clone()).or(kept).unwrap_or_default())
        .collect();
    let rules = options.depfile.as_ref().map(|depfile| files::make_rules(depfile, &jobs, &dependencies)).transpose()?;

    let mut reports = Vec::new();
    for (job, unit) in jobs.iter().zip(&units).filter_map(|(job, unit)| Some((job, unit.as_ref()?))) {
        let translation = emit::translation(&job.source, unit, options);
        files::write(&job.output, &(translation.text + &stamp::text(job, unit, options)))?;
        reports.extend(translation.reports);
    }
    if let Some((depfile, rules)) = options.depfile.as_ref().zip(rules) {
        files::write(depfile, &rules)?;
    }
    Ok(reports)
}
