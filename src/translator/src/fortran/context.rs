//! The program's files, as they have been read.

use std::path::{Path, PathBuf};

use super::flags::{Flags, Rules};
use super::names::Names;
use super::sentences::Sentence;
use super::source::Source;

pub struct File {
    /// As the user named it.
    pub path: PathBuf,
    pub flags: Vec<String>,
    pub source: Source,
    pub sentences: Vec<Sentence>,
    /// Why its loops were not found, if it is Fortran that we cannot follow.
    pub lost: Option<String>,
}

pub struct Context<'a> {
    pub names: &'a Names<'a>,
    pub files: &'a [File],
    /// One for each file.
    pub rules: Vec<Rules>,
    /// How many of the files are written out. The others are only read.
    written: usize,
}

impl<'a> Context<'a> {
    pub fn new(names: &'a Names<'a>, files: &'a [File], written: usize) -> Self {
        Self { names, files, rules: files.iter().map(|file| Flags(&file.flags).rules()).collect(), written }
    }

    pub fn is_written(&self, file: usize) -> bool {
        file < self.written
    }

    pub fn check_flags(&self, file: usize) -> Result<(), String> {
        match Flags(&self.files[file].flags).unfollowed() {
            Some(flag) => Err(format!("it is compiled with {flag}, which the conversion does not follow")),
            None => Ok(()),
        }
    }
}

pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}
