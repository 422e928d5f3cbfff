//! Naming and writing the outputs.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, path};

use crate::{Error, Options};

/// What every translation starts with, after its language's mark for a comment.
const SIGNATURE: &[u8] = b" Made by `lop2 translate`.";

/// One source file and its translation.
pub struct Job {
    /// An absolute path.
    pub source: PathBuf,
    pub output: PathBuf,
    /// The flags that only this file is compiled with.
    pub flags: Vec<String>,
}

pub fn pair_with_outputs(options: &Options) -> Result<Vec<Job>, Error> {
    let mut jobs: Vec<Job> = Vec::new();
    for file in &options.files {
        let source = checked_source(file)?;
        let name = if options.keep_folders { inside(file) } else { source.file_name().unwrap_or_default().into() };
        let output = options.output.join(name);
        let own_flags = options.file_flags.iter().filter(|(named, _)| named == file);
        let flags = own_flags.map(|(_, flag)| flag.clone()).collect();
        match jobs.iter().find(|job| job.output == output) {
            Some(job) if same_file(&job.source, &source) => {}
            Some(job) => {
                let [first, second, output] = [&job.source, &source, &output].map(|path| path.display());
                return Err(Error::new(format!("{first} and {second} would both become {output}; add --keep-folders")));
            }
            None => jobs.push(Job { source, output, flags }),
        }
    }
    Ok(jobs)
}

/// A path that stays within any folder that it is joined to: `/a/b` becomes `a/b`, and `../b` becomes `__/b`.
fn inside(file: &Path) -> PathBuf {
    let parts = file.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        Component::ParentDir => Some("__".as_ref()),
        _ => None,
    });
    parts.collect()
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
pub fn refuse_to_overwrite<'a>(outputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Error> {
    for output in outputs {
        let has_content = output.metadata().is_ok_and(|file| file.len() > 0);
        if has_content && !is_translation(output).unwrap_or(false) {
            let file = output.display();
            return Err(Error::new(format!("{file} exists and is not a translation; choose another folder with -o")));
        }
    }
    Ok(())
}

/// Replaces a file in one step, so that an interrupted run leaves the old one. One that is right keeps its date.
pub fn write_if_changed(file: &Path, text: &[u8]) -> Result<(), Error> {
    if fs::read(file).is_ok_and(|present| present == text) {
        return Ok(());
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let replace = || {
        fs::create_dir_all(folder)?;
        let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        temporary.write_all(text)?;
        temporary.persist(file).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|cause| Error::io("write", file, &cause))
}

/// Keeps make from calling an output old when its text is right.
pub fn touch_if_older(output: &Path, dependencies: &BTreeSet<PathBuf>) -> Result<(), Error> {
    let modified = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let newest = dependencies.iter().filter_map(|file| modified(file)).max();
    if newest > modified(output) { touch(output) } else { Ok(()) }
}

/// The text of the depfile. Each header also gets an empty rule, so that make goes on when one is deleted.
pub fn make_rules(
    jobs: &[Job],
    outputs: &[Vec<PathBuf>],
    dependencies: &[BTreeSet<PathBuf>],
    options: &Options,
) -> Result<String, Error> {
    for (flag, target) in [("--depfile", &options.depfile), ("--stamp", &options.stamp)] {
        let mut taken = dependencies.iter().flatten().chain(outputs.iter().flatten());
        if let Some(file) = target.as_ref().and_then(|it| taken.find(|file| *file == it || same_file(file, it))) {
            return Err(Error::new(format!("{flag} would overwrite {}", file.display())));
        }
    }
    let rule = |target: &Path, files: &BTreeSet<PathBuf>| {
        let files: String = files.iter().map(|file| format!(" \\\n  {}", make_word(file))).collect();
        format!("{}:{files}\n", make_word(target))
    };
    let all: BTreeSet<PathBuf> = dependencies.iter().flatten().cloned().collect();
    let rules: String = match &options.stamp {
        Some(stamp) => rule(stamp, &all),
        None => std::iter::zip(outputs, dependencies)
            .flat_map(|(outputs, files)| outputs.iter().map(|output| rule(output, files)))
            .collect(),
    };
    let headers = all.iter().filter(|file| jobs.iter().all(|job| job.source != **file));
    Ok(headers.fold(rules, |rules, header| rules + &make_word(header) + ":\n"))
}

/// Writes the depfile and then dates the stamp, as far as the options ask for them.
pub fn finish(rules: &str, options: &Options) -> Result<(), Error> {
    if let Some(depfile) = &options.depfile {
        write_if_changed(depfile, rules.as_bytes())?;
    }
    options.stamp.as_deref().map_or(Ok(()), touch)
}

fn touch(file: &Path) -> Result<(), Error> {
    let opened = fs::File::options().append(true).create(true).open(file);
    opened.and_then(|it| it.set_modified(SystemTime::now())).map_err(|cause| Error::io("write", file, &cause))
}

fn make_word(path: &Path) -> String {
    path.to_string_lossy().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#").replace(':', "\\:")
}
