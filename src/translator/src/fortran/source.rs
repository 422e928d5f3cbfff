//! A file's lines, as the compiler sees them: preprocessed, and with `include` lines replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::compiler;
use super::encoding::{BYTE_ORDER_MARK, narrow, widen};
use super::flags::{Flags, Form};
use crate::Error;
use crate::location::Location;

const MAX_INCLUDE_DEPTH: usize = 32;

#[derive(Debug)]
pub struct Line {
    /// One character for each byte of the file, so that any encoding is written back as it was.
    pub text: String,
    pub location: Location,
}

#[derive(Debug)]
pub struct Source {
    pub lines: Vec<Line>,
    pub form: Form,
    pub dependencies: BTreeSet<PathBuf>,
}

/// Where included files come from.
pub trait Files {
    fn has(&self, file: &Path) -> bool;
    fn read(&self, file: &Path) -> io::Result<Vec<u8>>;
}

struct Disk;

impl Files for Disk {
    fn has(&self, file: &Path) -> bool {
        file.is_file()
    }

    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        fs::read(file)
    }
}

impl Source {
    pub fn read(file: &Path, flags: Flags) -> Result<Self, Error> {
        let mut bytes = fs::read(file).map_err(|cause| Error::io("read", file, &cause))?;
        let has_directives = bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"#"));
        if flags.preprocesses(file) || has_directives {
            bytes = compiler::preprocess(file, flags)?;
        }
        Self::of_text(file, &bytes, flags, &Disk)
    }

    /// `bytes` are those of `file`, preprocessed.
    pub fn of_text(file: &Path, bytes: &[u8], flags: Flags, files: &dyn Files) -> Result<Self, Error> {
        let mut source = Self { lines: Vec::new(), form: flags.form(file), dependencies: BTreeSet::new() };
        let folders: Vec<PathBuf> =
            file.parent().map(PathBuf::from).into_iter().chain(flags.include_folders()).collect();
        source.append(file, bytes, &folders, files, 0)?;
        Ok(source)
    }

    fn append(
        &mut self,
        file: &Path,
        bytes: &[u8],
        folders: &[PathBuf],
        files: &dyn Files,
        depth: usize,
    ) -> Result<(), Error> {
        self.dependencies.insert(file.into());
        let mut next = Location { file: file.to_string_lossy().into(), line: 1 };
        for text in widen(bytes).lines() {
            let text = text.trim_start_matches(BYTE_ORDER_MARK).trim_end_matches(['\r', '\u{1a}']);
            if let Some(marked) = line_marker(text) {
                self.dependencies.extend(Some(PathBuf::from(&marked.file)).filter(|file| files.has(file)));
                next = marked;
                continue;
            }
            let location = next.clone();
            next.line = next.line.saturating_add(1);
            let beside = Path::new(&location.file).parent().map(PathBuf::from);
            let found = included_name(text, self.form).and_then(|name| {
                let candidates = folders.iter().take(1).chain(&beside).chain(folders);
                candidates.map(|folder| folder.join(&name)).chain([name.clone()]).find(|path| files.has(path))
            });
            match found {
                Some(path) if depth == MAX_INCLUDE_DEPTH => {
                    return Err(Error::new(format!("{location}: {} includes itself", path.display())));
                }
                Some(path) => {
                    let bytes = files.read(&path).map_err(|cause| Error::io("read", &path, &cause))?;
                    self.append(&path, &bytes, folders, files, depth + 1)?;
                }
                None => self.lines.push(Line { text: without_c_comment(text, self.form), location }),
            }
        }
        Ok(())
    }
}

/// Reads `# 12 "file"`.
fn line_marker(text: &str) -> Option<Location> {
    let (line, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    let name = rest.rsplit_once('"')?.0.replace("\\\"", "\"").replace("\\\\", "\\");
    Some(Location { file: String::from_utf8_lossy(&narrow(&name)).into(), line: line.parse().ok()? })
}

fn included_name(text: &str, form: Form) -> Option<PathBuf> {
    let (keyword, rest) = text.split_at(text.find(['"', '\''])?);
    let keyword = if form == Form::Free { keyword.trim().into() } else { keyword.replace([' ', '\t'], "") };
    let name = rest[1..].split_once(&rest[..1]).filter(|_| keyword.eq_ignore_ascii_case("include"))?.0;
    Some(String::from_utf8_lossy(&narrow(name)).as_ref().into())
}

/// An included file is not preprocessed, but its copy in the output may be, where `/*` would open a C comment.
fn without_c_comment(text: &str, form: Form) -> String {
    let is_comment = form != Form::Free && text.starts_with(['c', 'C', '*']);
    let trailing = text.find('!').filter(|start| !text[..*start].contains(['"', '\'']));
    let (code, comment) = text.split_at(if is_comment { 0 } else { trailing.unwrap_or(text.len()) });
    code.to_owned() + &comment.replace("/*", "/ *")
}
