//! Loading libclang, and parsing with it.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use clang::diagnostic::{Diagnostic, Severity};
use clang::{Clang, Index, TranslationUnit, Unsaved};

use crate::Error;
use crate::parallel::Workers;

pub const WORKERS: Workers = Workers { stack_bytes: 256 << 20, max_threads: usize::MAX };

/// The `clang` crate allows one `Clang` at a time.
static TURN: Mutex<()> = Mutex::new(());

pub struct Session {
    clang: Clang,
    _turn: MutexGuard<'static, ()>,
}

// SAFETY: `Clang` holds no data; it only attests that this thread has loaded libclang, which `in_parallel` sees to for
// its threads. libclang may be used from several threads if each has its own index.
unsafe impl Sync for Session {}

/// The version of libclang, or what to install.
pub fn parser_version() -> Result<String, Error> {
    Session::open().map(|_loaded| clang::get_version())
}

impl Session {
    pub fn open() -> Result<Self, Error> {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let clang = Clang::new().map_err(|_| {
            Error::new(
                "cannot load libclang, which reads C++. Install it (Debian and Ubuntu: libclang-dev; Fedora and RHEL: \
                 clang-devel), or set LIBCLANG_PATH to the folder that has libclang.so",
            )
        })?;
        Ok(Self { clang, _turn: turn })
    }

    /// Runs `job` for `0..count` on all cores. The results are in that order, and so the first error is.
    pub fn in_parallel<T: Send>(
        &self,
        count: usize,
        job: impl Fn(&Index, usize) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let library = clang_sys::get_library();
        let start = || {
            clang_sys::set_library(library.clone());
            self.index()
        };
        WORKERS.map((0..count).collect(), start, job)?.into_iter().collect()
    }

    fn index(&self) -> Index<'_> {
        Index::new(&self.clang, false, false)
    }
}

/// Parses one of the user's files. Any error is fatal, as it could hide a loop.
pub fn parse<'i>(index: &'i Index, source: &Path, flags: &[String]) -> Result<TranslationUnit<'i>, Error> {
    let parsed = index.parser(source).arguments(flags).detailed_preprocessing_record(true).parse().map_err(|_| {
        Error::new(format!("libclang cannot parse {} with the flags {}", source.display(), flags.join(" ")))
    })?;
    let first_error = errors(&parsed).first().map(|error| describe_error(error, source));
    first_error.map_or(Ok(parsed), Err)
}

/// Parses text of our own making.
pub fn parse_text<'i>(index: &'i Index, text: &str, flags: &[String]) -> Result<TranslationUnit<'i>, Error> {
    let name = "lop2_kernels.cpp";
    let parsed = index.parser(name).arguments(flags).unsaved(&[Unsaved::new(name, text)]).parse();
    parsed.map_err(|cause| Error::new(format!("libclang failed on the extracted kernels: {cause}")))
}

pub fn errors<'tu>(parsed: &'tu TranslationUnit<'tu>) -> Vec<Diagnostic<'tu>> {
    let is_error = |diagnostic: &Diagnostic| matches!(diagnostic.get_severity(), Severity::Error | Severity::Fatal);
    parsed.get_diagnostics().into_iter().filter(is_error).collect()
}

fn describe_error(error: &Diagnostic, source: &Path) -> Error {
    let text = error.get_text();
    let hint = if text.ends_with("file not found") { "; name its folder with -I" } else { "" };
    match error.get_location().get_presumed_location() {
        (file, line, column) if !file.is_empty() => Error::new(format!("{file}:{line}:{column}: {text}{hint}")),
        _ => Error::new(format!("{}: {text}{hint}", source.display())),
    }
}
