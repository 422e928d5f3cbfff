//! The flags that libclang parses a file with.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use clang::CompilationDatabase;

use super::dialect;
use crate::files::Job;
use crate::{Error, Options};

/// Flags whose value is a path, joined to them or in the next word.
const PATH_FLAGS: [&str; 7] = ["-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--sysroot="];
const MACRO_FLAGS: [&str; 2] = ["-D", "-U"];
const PLAIN_FLAGS: [&str; 3] = ["-fpack-struct", "-march=native", "-pthread"];

pub fn for_each(jobs: &[Job], options: &Options) -> Result<Vec<Vec<String>>, Error> {
    let database = options.compile_commands.as_deref().map(open_database).transpose()?;
    let found_by_us = default_folders();
    let flags_of = |job: &Job| {
        // Some errors of clang's are warnings to GCC. The user's compiler is the judge of those.
        let mut flags = ["-xc++", "-std=gnu++17", "-Wno-everything"].map(String::from).to_vec();
        if let Some(database) = &database {
            flags.extend(recorded_flags(database, &job.source)?);
        }
        flags.extend(for_parsing(&options.flags, Path::new("")));
        flags.extend(for_parsing(&job.flags, Path::new("")));
        flags.extend(found_by_us.iter().cloned());
        Ok(flags)
    };
    jobs.iter().map(flags_of).collect()
}

/// The flags that the second parse shares with the first.
pub fn for_extract(flags: &[String]) -> Vec<String> {
    let shared = flags.iter().filter(|flag| flag.starts_with("-std=") || flag.starts_with("-f")).map(String::as_str);
    ["-xc++", "-Wno-everything", "-ferror-limit=0", "-undef"].into_iter().chain(shared).map(String::from).collect()
}

/// Whether the last `-std` is later than C++17.
pub fn is_cxx20(flags: &[String]) -> bool {
    flags.iter().rfind(|flag| flag.starts_with("-std=")).is_some_and(|flag| flag.contains("++2"))
}

/// The macros that the flags of [`for_each`] define, with their values. One with parameters counts as its own name.
pub fn macros(flags: &[String]) -> HashMap<&str, String> {
    let mut macros = HashMap::new();
    for pair in flags.windows(2) {
        let (head, value) = pair[1].split_once('=').unwrap_or((&pair[1], "1"));
        let (name, value) = head.split_once('(').map_or((head, value), |(name, _)| (name, name));
        match pair[0].as_str() {
            "-D" => macros.insert(name, value.to_owned()),
            "-U" => macros.remove(name),
            _ => None,
        };
    }
    macros
}

/// `path` is the file or its folder.
pub fn database_file(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    if path.ends_with("compile_commands.json") { path } else { path.join("compile_commands.json") }
}

fn open_database(path: &Path) -> Result<CompilationDatabase, Error> {
    let file = database_file(path);
    file.metadata().map_err(|cause| Error::io("read", &file, &cause))?;
    CompilationDatabase::from_directory(file.parent().unwrap_or(path))
        .map_err(|()| Error::new(format!("{} is not a compilation database", file.display())))
}

fn recorded_flags(database: &CompilationDatabase, source: &Path) -> Result<Vec<String>, Error> {
    let missing = || Error::new(format!("compile_commands.json has no command for {}", source.display()));
    let commands = database.get_compile_commands(source).map_err(|()| missing())?;
    let commands = commands.get_commands();
    let command = commands.first().ok_or_else(missing)?;
    Ok(for_parsing(&command.get_arguments(), &command.get_directory()))
}

/// Keeps the flags that change what a file means, as libclang rejects many of other compilers'.
pub fn for_parsing(flags: &[String], folder: &Path) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = flags.iter();
    while let Some(flag) = words.next() {
        let flag = &with_short_name(flag);
        if let Some(prefix) = PATH_FLAGS.iter().chain(&MACRO_FLAGS).find(|prefix| flag.starts_with(**prefix)) {
            let joined = &flag[prefix.len()..];
            let value = if joined.is_empty() { words.next().map_or("", String::as_str) } else { joined };
            let in_folder = folder.join(value);
            let is_path = PATH_FLAGS.contains(prefix) && in_folder.exists();
            kept.push(prefix.trim_end_matches('=').to_owned());
            kept.push(if is_path { in_folder.display().to_string() } else { value.to_owned() });
        } else if flag.starts_with("-fopenmp") {
            // The second macro lets clang read GCC's omp.h.
            kept.extend(["-D_OPENMP=201511", "-D__malloc__(...)=__malloc__"].map(String::from));
        } else if flag.starts_with("-std=") && flag.contains("++") {
            kept.push(flag.replace("++23", "++2b"));
        } else if PLAIN_FLAGS.contains(&flag.as_str()) || dialect::is_flag(flag) {
            kept.push(flag.clone());
        }
    }
    kept
}

/// The flags with one more folder as the program's own, if it has any of `headers` and `-isystem` names it.
///
/// CMake gives every imported library so, and its helpers can only be copied from the program's own text.
pub fn with_own_folder<'a>(flags: &[String], mut headers: impl Iterator<Item = &'a PathBuf>) -> Option<Vec<String>> {
    let naming = |header: &PathBuf| flags.windows(2).position(|it| it[0] == "-isystem" && header.starts_with(&it[1]));
    let position = headers.find_map(naming)?;
    Some([&flags[..position], &flags[position + 2..], &[format!("-I{}", flags[position + 1])]].concat())
}

/// GCC and clang also take `--include=FILE` and `--imacros FILE`.
fn with_short_name(flag: &str) -> String {
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    if matches!(name, "--include" | "--imacros") { format!("{}{value}", &name[1..]) } else { flag.into() }
}

/// Our headers, MPI's and the compiler's own. They come after the user's folders.
fn default_folders() -> Vec<String> {
    let installed = env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.join("include")));
    let in_source_tree = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../include");
    let ours = installed.into_iter().chain([in_source_tree]).find(|folder| folder.join("op_seq.h").exists());

    let wrapper = env::var("MPICXX").unwrap_or_else(|_| "mpicxx".into());
    let mpi = output_of(&wrapper, "-show");
    let mpi = mpi.split_whitespace().filter_map(|word| word.strip_prefix("-I"));
    let compilers = output_of("g++", "-print-file-name=include");

    let system = mpi.map(|folder| ("-isystem", folder)).chain(compilers.lines().map(|folder| ("-idirafter", folder)));
    let ours = ours.and_then(|folder| folder.canonicalize().ok()).map(|folder| format!("-I{}", folder.display()));
    ours.into_iter().chain(system.map(|(flag, folder)| format!("{flag}{folder}"))).collect()
}

fn output_of(program: &str, argument: &str) -> String {
    let output = Command::new(program).arg(argument).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_affect_parsing_are_kept() {
        let flags = "g++ -O3 -Werror -D N=4 -UX -Isrc -o a.o -fno-tree-pre -std=c++20 --include=f.h -c a.cpp";
        let flags: Vec<String> = flags.split(' ').map(String::from).collect();
        let folder = env!("CARGO_MANIFEST_DIR");
        assert_eq!(
            for_parsing(&flags, Path::new(folder)).join(" "),
            format!("-D N=4 -U X -I {folder}/src -std=c++20 -include f.h")
        );
    }
}
