//! Naming and writing the outputs.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use crate::{Error, Options};

/// What every translation starts with, after its language's mark for a comment.
const SIGNATURE: &[u8] = b" Made by `lop2 translate`.";

/// One source file and its translation.
pub struct Job {
    /// An absolute path.
    pub source: PathBuf,
    pub output: PathBuf,
}

pub fn pair_with_outputs(options: &Options) -> Result<Vec<Job>, Error> {
    let mut jobs: Vec<Job> = Vec::new();
    for file in &options.files {
        let source = checked_source(file)?;
        let output = options.output.join(source.file_name().unwrap_or_default());
        match jobs.iter().find(|job| job.output == output) {
            Some(job) if same_file(&job.source, &source) => {}
            Some(job) => {
                return Err(Error::new(format!(
                    "{} and {} would both become {}; translate them into different folders",
                    job.source.display(),
                    source.display(),
                    output.display()
                )));
            }
            None => jobs.push(Job { source, output }),
        }
    }
    Ok(jobs)
}

fn checked_source(file: &Path) -> Result<PathBuf, Error> {
    let translated = is_translation(file).map_err(|cause| Error::io("read", file, &cause))?;
    if translated {
        return Err(Error::new(format!("{} is already a translation; name the original source", file.display())));
    }
    let source = path::absolute(file).map_err(|cause| Error::io("find", file, &cause))?;
    if source.to_str().is_none_or(|text| text.contains(['"', '\n', '\r'])) {
        return Err(Error::new(format!("the path {source:?} cannot stand in an #include; rename it")));
    }
    Ok(source)
}

fn is_translation(file: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    fs::File::open(file)?.take(SIGNATURE.len() as u64 + 2).read_to_end(&mut start)?;
    Ok(start.strip_prefix(b"//").or(start.strip_prefix(b"!")).is_some_and(|rest| rest.starts_with(SIGNATURE)))
}

pub fn same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// An output may replace only an empty file or an earlier translation, so a slip in `-o` costs nobody their source.
pub fn refuse_to_overwrite(jobs: &[Job]) -> Result<(), Error> {
    for Job { output, .. } in jobs {
        let has_content = output.metadata().is_ok_and(|file| file.len() > 0);
        if has_content && !is_translation(output).unwrap_or(false) {
            return Err(Error::new(format!(
                "{} exists and is not a translation; choose another folder with -o",
                output.display()
            )));
        }
    }
    Ok(())
}

/// Replaces a file in one step, so that an interrupted run leaves the old one.
pub fn write(file: &Path, text: &impl AsRef<[u8]>) -> Result<(), Error> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let replace = || {
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(text.as_ref())?;
        draft.persist(file).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|cause| Error::io("write", file, &cause))
}

/// Each header also gets an empty rule, so that make goes on when one is deleted.
pub fn make_rules(depfile: &Path, jobs: &[Job], dependencies: &[BTreeSet<PathBuf>]) -> Result<String, Error> {
    let mut taken = dependencies.iter().flatten().chain(jobs.iter().map(|job| &job.output));
    if let Some(file) = taken.find(|file| *file == depfile || same_file(file, depfile)) {
        return Err(Error::new(format!("--depfile would overwrite {}", file.display())));
    }
    let mut rules = String::new();
    let mut headers = BTreeSet::new();
    for (job, files) in jobs.iter().zip(dependencies) {
        rules += &format!("{}:", make_word(&job.output));
        for file in files {
            rules += &format!(" \\\n  {}", make_word(file));
        }
        rules.push('\n');
        headers.extend(files.iter().filter(|file| **file != job.source));
    }
    Ok(headers.into_iter().fold(rules, |rules, header| rules + &make_word(header) + ":\n"))
}

fn make_word(path: &Path) -> String {
    path.to_string_lossy().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#").replace(':', "\\:")
}
