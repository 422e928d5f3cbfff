//! What a file's name and the compiler's flags say about how to read it.

use std::path::{Path, PathBuf};

const FIXED_EXTENSIONS: [&str; 4] = ["f", "for", "ftn", "fpp"];
const FREE_EXTENSIONS: [&str; 5] = ["f90", "f95", "f03", "f08", "f18"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Free,
    /// Columns beyond `width` are ignored.
    Fixed {
        width: usize,
    },
}

/// The sizes, in bytes, of the types that name no kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds {
    pub integer: i128,
    pub real: i128,
    pub double: i128,
}

#[derive(Debug)]
pub struct Dialect<'a> {
    pub flags: &'a [String],
}

pub fn is_fortran(file: &Path) -> bool {
    let extension = extension(file).to_ascii_lowercase();
    FIXED_EXTENSIONS.iter().chain(&FREE_EXTENSIONS).any(|known| *known == extension)
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|it| it.to_str()).unwrap_or("")
}

impl Dialect<'_> {
    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Whether `on` or `off` was given last, if either was.
    fn switch(&self, on: &str, off: &str) -> Option<bool> {
        self.flags.iter().rfind(|flag| *flag == on || *flag == off).map(|flag| flag == on)
    }

    pub fn form(&self, file: &Path) -> Form {
        let by_name = FIXED_EXTENSIONS.contains(&&*extension(file).to_ascii_lowercase());
        if !self.switch("-ffixed-form", "-ffree-form").unwrap_or(by_name) {
            return Form::Free;
        }
        let given = self.flags.iter().rev().find_map(|flag| flag.strip_prefix("-ffixed-line-length-"));
        Form::Fixed { width: given.map_or(72, |it| it.parse().ok().filter(|width| *width > 6).unwrap_or(usize::MAX)) }
    }

    pub fn preprocesses(&self, file: &Path) -> bool {
        let by_name = extension(file).starts_with('F') || extension(file) == "fpp";
        self.switch("-cpp", "-nocpp").unwrap_or(by_name)
    }

    /// Whether lines that start with `!$` are code.
    pub fn has_openmp(&self) -> bool {
        self.switch("-fopenmp", "-fno-openmp").unwrap_or(false)
    }

    /// Whether fixed-form lines that start with `D` are code.
    pub fn has_debug_lines(&self) -> bool {
        self.has("-fd-lines-as-code")
    }

    pub fn kinds(&self) -> Kinds {
        let widened = [("-fdefault-real-8", 8), ("-r8", 8), ("-fdefault-real-10", 10), ("-fdefault-real-16", 16)];
        let real = widened.iter().find(|(flag, _)| self.has(flag)).map_or(4, |(_, bytes)| *bytes);
        Kinds {
            integer: if self.has("-fdefault-integer-8") || self.has("-i8") { 8 } else { 4 },
            real,
            double: if real == 4 || self.has("-fdefault-double-8") || self.has("-r8") { 8 } else { 16 },
        }
    }

    /// A flag that changes the meaning of kernels in a way that the conversion does not follow.
    pub fn unfollowed_flag(&self) -> Option<&str> {
        let changes_kinds = ["-freal-4-real-", "-freal-8-real-", "-finteger-4-integer-"];
        self.flags.iter().map(String::as_str).find(|flag| changes_kinds.iter().any(|start| flag.starts_with(start)))
    }

    pub fn include_folders(&self) -> Vec<PathBuf> {
        self.with_values(&["-I"]).iter().map(|flag| flag["-I".len()..].into()).collect()
    }

    /// The flags that bear on reading a file, less any that would make the compiler write one.
    pub fn reading_flags(&self) -> Vec<String> {
        let is_kept = |flag: &&String| {
            let writes = ["-fdump", "-fprofile", "-fplugin", "-ftest-coverage", "-fopt-info"];
            ["-f", "-O", "-std=", "-m"].iter().any(|it| flag.starts_with(it))
                && !writes.iter().any(|it| flag.starts_with(it))
        };
        self.flags.iter().filter(is_kept).cloned().chain(self.with_values(&["-I", "-D", "-U"])).collect()
    }

    /// The flags with these names, each joined to its value.
    fn with_values(&self, names: &[&str]) -> Vec<String> {
        let (mut flags, mut found) = (self.flags.iter(), Vec::new());
        while let Some(flag) = flags.next() {
            if names.contains(&flag.as_str()) {
                found.extend(flags.next().map(|value| format!("{flag}{value}")));
            } else if names.iter().any(|name| flag.starts_with(name)) {
                found.push(flag.clone());
            }
        }
        found
    }
}
