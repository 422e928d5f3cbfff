//! What a file's name and the compiler's flags say about how to read it.

use std::path::{Path, PathBuf};

use super::flags::Flags;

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

pub fn is_fortran(file: &Path) -> bool {
    let extension = extension(file).to_ascii_lowercase();
    FIXED_EXTENSIONS.iter().chain(&FREE_EXTENSIONS).any(|known| *known == extension)
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|it| it.to_str()).unwrap_or("")
}

impl Flags<'_> {
    /// Whether `on` or `off` was given last, if either was.
    fn switch(self, on: &str, off: &str) -> Option<bool> {
        self.0.iter().rfind(|flag| *flag == on || *flag == off).map(|flag| flag == on)
    }

    pub fn form(self, file: &Path) -> Form {
        let by_name = FIXED_EXTENSIONS.contains(&&*extension(file).to_ascii_lowercase());
        if !self.switch("-ffixed-form", "-ffree-form").unwrap_or(by_name) {
            return Form::Free;
        }
        let given = self.value("-ffixed-line-length-");
        Form::Fixed { width: given.map_or(72, |it| it.parse().ok().filter(|width| *width > 6).unwrap_or(usize::MAX)) }
    }

    pub fn preprocesses(self, file: &Path) -> bool {
        let by_name = extension(file).starts_with('F') || extension(file) == "fpp";
        self.switch("-cpp", "-nocpp").unwrap_or(by_name)
    }

    /// Whether lines that start with `!$` are code.
    pub fn has_openmp(self) -> bool {
        self.has("-fopenmp") || self.has("-fopenmp-simd")
    }

    /// The columns of a free-form line that count. Without the flag, a line that is too long does not compile.
    pub fn free_width(self) -> usize {
        let given = self.value("-ffree-line-length-");
        given.and_then(|width| width.parse().ok()).filter(|width| *width > 0).unwrap_or(usize::MAX)
    }

    /// Whether fixed-form lines that start with `D` are code.
    pub fn has_debug_lines(self) -> bool {
        self.switch("-fd-lines-as-code", "-fd-lines-as-comments").unwrap_or(false)
    }

    pub fn include_folders(self) -> Vec<PathBuf> {
        self.values_of("-I")
    }

    /// Where the compiler writes module files, which it also searches.
    pub fn module_folders(self) -> Vec<PathBuf> {
        self.values_of("-J")
    }

    /// What follows each `-D`.
    pub fn definitions(self) -> Vec<String> {
        self.values_of("-D")
    }

    /// The flags that bear on reading a file, less any that would make the compiler write one.
    pub fn reading_flags(self) -> Vec<String> {
        let is_kept = |flag: &&String| {
            let writes = ["-fdump", "-fprofile", "-fplugin", "-ftest-coverage", "-fopt-info"];
            ["-f", "-O", "-std=", "-m"].iter().any(|it| flag.starts_with(it))
                && !writes.iter().any(|it| flag.starts_with(it))
        };
        self.0.iter().filter(is_kept).cloned().chain(self.with_values(&["-I", "-D", "-U"])).collect()
    }

    fn values_of<T: From<String>>(self, name: &str) -> Vec<T> {
        self.with_values(&[name]).iter().map(|flag| flag[name.len()..].to_owned().into()).collect()
    }

    /// The flags with these names, each joined to its value.
    fn with_values(self, names: &[&str]) -> Vec<String> {
        let mut flags = self.0.iter();
        let mut found = Vec::new();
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
