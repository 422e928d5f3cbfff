//! Asking the user's own compiler, `$FC`, to preprocess a file, or to judge one.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::encoding::widen;
use super::flags::Flags;
use crate::Error;

/// The flags that `$FC` has after the compiler's name.
pub fn own_flags() -> Vec<String> {
    let setting = env::var("FC").unwrap_or_default();
    setting.split_whitespace().filter(|word| word.starts_with('-')).map(String::from).collect()
}

fn command(flags: Flags) -> Command {
    let setting = env::var("FC").unwrap_or_default();
    let mut words = setting.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("gfortran"));
    command.args(words).args(flags.reading_flags());
    command
}

/// A name that starts with `-` must not be taken for a flag.
fn operand(file: &Path) -> PathBuf {
    if file.to_string_lossy().starts_with(['-', '@']) { Path::new(".").join(file) } else { file.into() }
}

pub fn preprocess(file: &Path, flags: Flags) -> Result<Vec<u8>, Error> {
    let mut command = command(flags);
    let output = command.args(["-cpp", "-E"]).arg(operand(file)).output().map_err(|cause| {
        let compiler = command.get_program().display();
        Error::new(format!("cannot run {compiler} to preprocess {}: {cause}; set FC", file.display()))
    })?;
    if !output.status.success() {
        return Err(Error::new(String::from_utf8_lossy(&output.stderr).trim_end()));
    }
    Ok(output.stdout)
}

/// The macros that are defined at the start of a file, with their values.
pub fn initial_macros(flags: Flags) -> Option<BTreeMap<String, String>> {
    let empty = tempfile::Builder::new().suffix(".F90").tempfile().ok()?;
    let output = command(flags).args(["-cpp", "-E", "-dM"]).arg(empty.path()).output().ok()?;
    let definition = |line: &str| {
        let rest = line.strip_prefix("#define ")?;
        let (name, value) = rest.split_at(rest.find([' ', '(']).unwrap_or(rest.len()));
        Some((name.to_owned(), value.trim().to_owned()))
    };
    output.status.success().then(|| widen(&output.stdout).lines().filter_map(definition).collect())
}

/// The modules that are not among the files, as far as the compiler has their module files.
pub struct CompiledModules<'a> {
    flags: Flags<'a>,
    answers: RefCell<HashMap<String, bool>>,
}

impl<'a> CompiledModules<'a> {
    pub fn new(flags: Flags<'a>) -> Self {
        Self { flags, answers: RefCell::default() }
    }

    /// Whether the module is there, and is known to have no such name.
    pub fn lacks(&self, module: &str, name: &str) -> bool {
        self.can_use(format!("{module}, only:")) && !self.can_use(format!("{module}, only: &\n{name}"))
    }

    fn can_use(&self, what: String) -> bool {
        let compiles = |what: &String| {
            let probe = tempfile::Builder::new().suffix(".f90").tempfile().ok()?;
            fs::write(probe.path(), format!("subroutine lop2_probe\nuse {what}\nend\n")).ok()?;
            let mut command = command(self.flags);
            for folder in self.flags.module_folders() {
                command.arg("-I").arg(folder);
            }
            let output = command.args(["-fsyntax-only", "-ffree-form"]).arg(probe.path()).output().ok()?;
            Some(output.status.success())
        };
        *self.answers.borrow_mut().entry(what).or_insert_with_key(|what| compiles(what).unwrap_or(false))
    }
}

pub fn is_gfortran(flags: Flags) -> bool {
    command(flags).arg("--version").output().is_ok_and(|output| output.stdout.starts_with(b"GNU Fortran"))
}

/// Whether the compiler finds no fault in the last of `files`, given the modules of those before it.
pub fn accepts(files: &[&Path], flags: Flags) -> bool {
    let Ok(modules) = tempfile::tempdir() else { return false };
    let own_headers = env::current_exe().ok().and_then(|program| Some(program.parent()?.join("../include")));
    // gfortran can loop for ever as it recovers from an error, and the first one settles the question.
    let stop_early = is_gfortran(flags).then_some("-fmax-errors=1");
    let compiles = |file: &&Path| {
        let mut command = command(flags);
        command.args(flags.preprocesses(file).then_some("-cpp")).args(["-fsyntax-only", "-J"]).arg(modules.path());
        command.args(own_headers.iter().flat_map(|folder| [Path::new("-I"), folder]));
        command.args(stop_early).arg(operand(file)).output().is_ok_and(|output| output.status.success())
    };
    files.iter().map(compiles).fold(false, |_, last| last)
}
