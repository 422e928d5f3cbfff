//! The comments at the end of a translation that tell a later run whether it can be kept.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Options;
use crate::description::Unit;
use crate::files::Job;

const FROM: &str = "// from ";
const STAMP: &str = "// stamp ";

/// A unit whose kernels are elsewhere gets none, as the other files learn of its loops only when it is read.
pub fn text(job: &Job, unit: &Unit, options: &Options) -> String {
    let is_plain = |file: &PathBuf| file.to_str().is_some_and(|name| !name.contains(['\n', '\r', '\\']));
    if unit.depends_on_others || !unit.dependencies.iter().all(is_plain) {
        return String::new();
    }
    let files: String = unit.dependencies.iter().map(|file| format!("{FROM}{}\n", file.display())).collect();
    format!("\n{files}{STAMP}{}\n", digest(job, &unit.dependencies, options))
}

/// What an output was made from, if none of that has changed. One that make would call old is not kept either.
pub fn dependencies_if_current(job: &Job, options: &Options) -> Option<BTreeSet<PathBuf>> {
    let text = fs::read_to_string(&job.output).ok().filter(|_| !options.retranslate)?;
    let (stamp, files) = recorded(&text)?;
    let modified = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let made = modified(&job.output)?;
    let is_newest =
        files.iter().chain(&env::current_exe().ok()).all(|file| modified(file).is_some_and(|it| it <= made));
    (is_newest && stamp == digest(job, &files, options)).then_some(files)
}

/// The stamp at the end of a translation, and the files that it covers.
pub fn recorded(text: &str) -> Option<(&str, BTreeSet<PathBuf>)> {
    let mut lines = text.lines().rev();
    let stamp = lines.next()?.strip_prefix(STAMP)?;
    Some((stamp, lines.map_while(|line| line.strip_prefix(FROM)).map(PathBuf::from).collect()))
}

fn digest(job: &Job, files: &BTreeSet<PathBuf>, options: &Options) -> String {
    let mut hasher = DefaultHasher::new();
    let Options { target, flags, force_soa, force_lanes, .. } = options;
    (env!("CARGO_PKG_VERSION"), &job.source, *target as u8, flags, force_soa, force_lanes).hash(&mut hasher);
    let database = options.compile_commands.as_deref().map(crate::cpp::database_file);
    files.iter().chain(&database).for_each(|file| fs::read(file).ok().hash(&mut hasher));
    format!("{:016x}", hasher.finish())
}
