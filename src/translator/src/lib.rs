//! Turns unmodified OP2 source into fast loops for lop2.
//!
//! A front end (`cpp`, `fortran`) reads each file, summarises it (`summary`) and describes its loops (`description`,
//! `tree`). `analysis` joins the summaries, `lanes` works out how to run a kernel in SIMD lanes, and `emit` spells the
//! result as C++. `stages` takes the files through all that.

mod analysis;
mod cpp;
mod dense;
mod description;
mod emit;
mod error;
mod files;
mod fortran;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lanes;
mod nest;
mod number;
mod parallel;
mod record;
mod stages;
mod summary;
mod team;
mod tree;
mod usage;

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
    /// Whether each output keeps its source's folders, so that sources may share a name.
    pub keep_folders: bool,
    /// Where the loops will run.
    pub target: Target,
    /// The flags that the files are compiled with. Those that don't affect parsing are ignored.
    pub flags: Vec<String>,
    /// Further flags, each for one of the files.
    pub file_flags: Vec<(PathBuf, String)>,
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
    /// A file to date when all outputs are up to date. It is then the one target of those rules.
    pub stamp: Option<PathBuf>,
}

/// What became of one `op_par_loop` call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The call's file, line and kernel.
    pub call: String,
    /// How it runs on a CPU, and why.
    pub cpu: String,
    /// Why it runs on one thread, if so.
    pub serial_reason: Option<String>,
    /// Why it cannot run on a GPU, if so.
    pub host_reason: Option<String>,
    /// What its kernel does with its parameters, if that is known.
    pub usage: Option<String>,
    /// What all this depends on that only a run can show.
    pub at_run_time: Vec<String>,
}

/// Translates those of `options.files` that have changed. Nothing is written unless all of them translate.
pub fn translate(options: &Options) -> Result<Vec<Report>, Error> {
    let jobs = files::pair_with_outputs(options)?;
    if jobs.iter().any(|job| fortran::is_fortran(&job.source)) {
        return fortran::on_large_stack(|| stages::run(fortran::Fortran::new(&jobs, options)?, &jobs, options));
    }
    stages::run(cpp::Cpp::new(&jobs, options), &jobs, options)
}
