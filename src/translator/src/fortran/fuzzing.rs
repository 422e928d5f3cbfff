//! The whole front end on text in memory.

use std::io;
use std::path::Path;

use super::dialect::Dialect;
use super::names::Names;
use super::source::{Files, Source};
use super::syntax::Program;
use super::{File, Fortran, on_large_stack, parse, sentences};
use crate::files::Job;
use crate::stages::FrontEnd;
use crate::{Error, Options, Report, analysis};

/// The text of every file whose name ends in `.inc`. There are no others.
struct Included<'a>(&'a [u8]);

impl Files for Included<'_> {
    fn has(&self, file: &Path) -> bool {
        file.extension().is_some_and(|it| it == "inc")
    }

    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Ok(self.0.into())
    }
}

/// Translates a preprocessed file, as if its compiler accepted it. A first line that starts with `!` has the flags, and
/// what follows a zero byte is the included file.
pub fn translate_fortran(input: &[u8]) -> Result<Vec<Report>, Error> {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let [text, included] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let flags = String::from_utf8_lossy(text.strip_prefix(b"!").unwrap_or_default());
    let flags: Vec<String> = flags.lines().take(1).flat_map(str::split_whitespace).map(String::from).collect();
    let path = Path::new("main.f90");
    let dialect = Dialect { flags: &flags };
    on_large_stack(|| {
        let source = Source::of_text(path, text, &dialect, &Included(included))?;
        let sentences = sentences::split(&source, &dialect);
        let mut program = Program::default();
        let faults = parse::file(&mut program, 0, &source, &sentences);
        let lost = faults.first.filter(|_| faults.is_lost).map(|it| it.message);
        let file = File { path: path.into(), flags: flags.clone(), source, sentences, lost };
        let jobs = [Job { source: path.into(), output: path.into(), flags: Vec::new() }];
        let options = Options::default();
        let mut front_end = Fortran::new(&jobs, &options)?;
        let summaries = front_end.describe(&Names::new(&program, &|_, _| false), &[file])?;
        let summaries: Vec<_> = summaries.iter().collect();
        let verdicts = analysis::analyse(&summaries);
        let emitted = front_end.emit(&summaries, &[verdicts.first()])?;
        Ok(emitted.into_iter().flatten().flat_map(|file| file.reports).collect())
    })
}
