//! Asking the user's own compiler, `$FC`, to preprocess a file, or to judge one.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::dialect::Dialect;
use crate::Error;

fn command(dialect: &Dialect) -> Command {
    let setting = env::var("FC").unwrap_or_default();
    let mut words = setting.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("gfortran"));
    command.args(words).args(dialect.reading_flags());
    command
}

/// A name that starts with `-` must not be taken for a flag.
fn operand(file: &Path) -> PathBuf {
    if file.to_string_lossy().starts_with(['-', '@']) { Path::new(".").join(file) } else { file.into() }
}

pub fn preprocess(file: &Path, dialect: &Dialect) -> Result<Vec<u8>, Error> {
    let mut command = command(dialect);
    let output = command.args(["-cpp", "-E"]).arg(operand(file)).output().map_err(|cause| {
        let compiler = command.get_program().display();
        Error::new(format!("cannot run {compiler} to preprocess {}: {cause}; set FC", file.display()))
    })?;
    if !output.status.success() {
        return Err(Error::new(String::from_utf8_lossy(&output.stderr).trim_end()));
    }
    Ok(output.stdout)
}

fn is_gfortran(dialect: &Dialect) -> bool {
    command(dialect).arg("--version").output().is_ok_and(|output| output.stdout.starts_with(b"GNU Fortran"))
}

/// Whether the compiler finds no fault in the last of `files`, given the modules of those before it.
pub fn accepts(files: &[&Path], dialect: &Dialect) -> bool {
    let Ok(modules) = tempfile::tempdir() else { return false };
    let own_headers = env::current_exe().ok().and_then(|program| Some(program.parent()?.join("../include")));
    // gfortran can loop for ever as it recovers from an error, and the first one settles the question.
    let stop_early = is_gfortran(dialect).then_some("-fmax-errors=1");
    let compiles = |file: &&Path| {
        let mut command = command(dialect);
        command.args(dialect.preprocesses(file).then_some("-cpp")).args(["-fsyntax-only", "-J"]).arg(modules.path());
        command.args(own_headers.iter().flat_map(|folder| [Path::new("-I"), folder]));
        command.args(stop_early).arg(operand(file)).output().is_ok_and(|output| output.status.success())
    };
    files.iter().map(compiles).fold(false, |_, last| last)
}
