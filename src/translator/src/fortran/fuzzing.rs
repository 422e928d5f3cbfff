//! The whole front end on text in memory.

use std::io;
use std::path::Path;

use super::context::File;
use super::flags::Flags;
use super::names::Names;
use super::source::{Files, Source};
use super::syntax::Program;
use super::{Fortran, parse, sentences};
use crate::analysis::Verdict;
use crate::files::Job;
use crate::front_end::{Description, FrontEnd};
use crate::summary::Summary;
use crate::{Error, Options};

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

/// Summarises and describes a preprocessed file, as if its compiler accepted it. A first line that starts with `!` has
/// the flags, and what follows a zero byte is the included file.
pub fn read(input: &[u8]) -> Result<(Summary, Description), Error> {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let [text, included] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let flags = String::from_utf8_lossy(text.strip_prefix(b"!").unwrap_or_default());
    let flags: Vec<String> = flags.lines().take(1).flat_map(str::split_whitespace).map(String::from).collect();
    let path = Path::new("main.f90");
    let source = Source::of_text(path, text, Flags(&flags), &Included(included))?;
    let sentences = sentences::split(&source, Flags(&flags));
    let mut program = Program::default();
    let faults = parse::file(&mut program, 0, &source, &sentences);
    let lost = faults.first.filter(|_| faults.is_lost).map(|it| it.message);
    let file = File { path: path.into(), flags: flags.clone(), source, sentences, lost };
    let jobs = [Job { source: path.into(), output: path.into(), flags: Vec::new() }];
    let options = Options::default();
    let mut front_end = Fortran::new(&jobs, &options)?;
    let summary = front_end.convert(&Names::new(&program, &|_, _| false), &[file], true)?.remove(0);
    let description = front_end.describe(&[&summary], &[Some(&Verdict::default())])?.remove(0);
    Ok((summary, description.expect("it has a verdict")))
}
