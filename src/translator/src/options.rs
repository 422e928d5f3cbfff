//! What the user asks of a translation.

use std::path::PathBuf;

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
