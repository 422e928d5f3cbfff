//! What the compiler's flags say about how to read a file, and about the meaning of a kernel.
//!
//! A `-f` flag is followed by the conversion, or is known to leave a correct kernel's results alone. Under any other,
//! kernels run as the compiler made them. In these lists `-fno-X` counts as `-fX` does.

use std::path::{Path, PathBuf};

use crate::word_list::is_listed;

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

/// A converted kernel is right only under the same choice of these.
pub const FOLLOWED: &str = "-fdefault-real-* -fdefault-double-8 -fdefault-integer-8 -freal-4-real-8 -freal-8-real-4 \
    -fno-automatic -fmax-stack-var-size=* -finit-real=* -finit-integer=* -finit-logical=* -finit-local-zero \
    -fno-sign-zero -fwrapv -fno-strict-overflow -fcheck=recursion";

/// These concern reading, diagnostics, input and output, linking, instrumentation or optimisation. Those that allow the
/// compiler to round differently allow it the converted kernel's results too. Traps are a mode of the calling thread.
pub const HARMLESS: &str = "-fautomatic -fsign-zero -fwrapv -fstrict-* -ffree-* -ffixed-* -fd-lines-* -fpad-source \
    -fbackslash -fdollar-ok -fcray-pointer -fdec* -fimplicit-none -fall-intrinsics -fallow-* -frange-check -fmax-array-* \
    -fmax-errors=* -fmax-identifier-* -fmax-subrecord-* -fopenmp* -fopenacc* -foffload* -frecursive -fcoarray=* \
    -fintrinsic-modules-path* -fpre-include=* -fpreprocessed -fworking-directory -fsyntax-only -fconvert=* \
    -frecord-* -fbacktrace -ffpe-* -funderscoring -fsecond-underscore -ff2c -falign-* -fpack-derived -frepack-arrays \
    -fshort-enums -fstack-* -frealloc-lhs -fprotect-parens -ffrontend-* -faggressive-* -fexternal-blas -fblas-* \
    -finit-derived -finit-character=* -fcheck=array-temps -fcheck=no-array-temps -fcheck-array-temporaries -fcheck=mem \
    -ftail-call-* -fwhole-* -fpic -fpie -fplt -fcommon -fvisibility* -fsemantic-* -ffunction-* \
    -fdata-sections -fident -fuse-* -flto* -ffat-lto-objects -fdiagnostics-* -fmessage-length=* -fshow-* -fdump-* \
    -fopt-info* -fverbose-asm -fdebug-* -ffile-prefix-map=* -fmacro-prefix-map=* -frandom-seed=* -fvar-tracking* \
    -fprofile-* -fauto-profile* -fbranch-* -ftest-coverage -finstrument-* -fsanitize* -fcf-protection* -fexceptions \
    -fasynchronous-unwind-tables -funwind-tables -fomit-frame-pointer -foptimize-* -ffast-math -funsafe-* \
    -ffinite-* -fassociative-math -freciprocal-math -fsigned-zeros -ftrapping-math -fmath-errno -frounding-math \
    -fsignaling-nans -ffp-contract=* -ffloat-store -fexcess-precision=* -fcx-* -fbuiltin* -ftree-* -fipa-* -floop-* \
    -fgraphite* -funroll-* -funswitch-* -fpeel-* -fsplit-* -fversion-loops-* -fvect-* -fsimd-* -finline* -fearly-* \
    -fpartial-inlining -fprefetch-* -fpredictive-* -fsched* -fselective-* -fmodulo-* -fgcse* -fira-* -freorder-* \
    -frename-registers -fweb -ftracer -fivopts -fexpensive-* -fvariable-expansion-* -fmerge-* -fcaller-saves \
    -fno-trapv -fno-bounds-check -fpp -free -fixed -fast -fp-model*";

/// Unless a flag says otherwise, gfortran keeps a larger local off the stack.
pub const STACK_BYTES: usize = 1 << 16;

/// The sizes, in bytes, of the types that name no kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds {
    pub integer: i128,
    pub real: i128,
    pub double: i128,
    /// A real kind that declarations and literals name, and the one that they get.
    pub replaced: Option<(i128, i128)>,
}

/// What locals start as.
#[derive(Clone, Copy, Debug, Default)]
pub struct Initial {
    pub real: Option<f64>,
    pub integer: Option<i128>,
    pub logical: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub kinds: Kinds,
    pub initial: Initial,
    /// A larger local is in static memory, and so keeps its value between calls.
    pub most_stack_bytes: usize,
    /// Whether a procedure may be entered while it is running.
    pub is_reentrant: bool,
    /// Whether integer overflow wraps around.
    pub wraps: bool,
    /// Whether `sign` takes a negative zero for negative.
    pub has_signed_zero: bool,
    /// Whether only the intrinsics of some standard exist.
    pub is_strict: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Flags<'a>(pub &'a [String]);

fn opposite(flag: &str) -> String {
    if flag.starts_with("-fno-") { flag.replacen("-fno-", "-f", 1) } else { flag.replacen("-f", "-fno-", 1) }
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

    /// The `-f` flags that no later one undoes, in lower case.
    pub fn in_force(self) -> Vec<String> {
        let stands = |(position, flag): &(usize, &String)| !self.0[position + 1..].contains(&opposite(flag));
        let switches = self.0.iter().enumerate().filter(|(_, flag)| flag.starts_with("-f"));
        switches.filter(stands).map(|(_, flag)| flag.to_ascii_lowercase()).collect()
    }

    pub fn has(self, flag: &str) -> bool {
        let last = self.0.iter().rfind(|given| *given == flag || (flag.starts_with("-f") && **given == opposite(flag)));
        last.is_some_and(|last| last == flag)
    }

    /// What follows the last flag that starts so.
    pub fn value(self, start: &str) -> Option<String> {
        self.0.iter().rev().find_map(|flag| flag.strip_prefix(start)).map(str::to_ascii_lowercase)
    }

    /// A flag under which a converted kernel might differ from the compiler's.
    pub fn unfollowed(self) -> Option<String> {
        let flags = self.in_force();
        let changes_reals = |flag: &&String| flag.starts_with("-freal-") || flag.starts_with("-fdefault-real-");
        let is_known = |flag: &&String| {
            is_listed(FOLLOWED, flag)
                || is_listed(HARMLESS, flag)
                || is_listed(HARMLESS, &flag.replacen("-fno-", "-f", 1))
        };
        let mut of_reals = flags.iter().filter(changes_reals);
        let conflicting = of_reals.next().and_then(|first| of_reals.find(|other| *other != first));
        // Other compilers' names for `-fno-automatic` and `-finit-*`.
        let foreign = self.0.iter().find(|flag| is_listed("-save -Msave -noauto -zero -init=*", flag));
        flags.iter().find(|flag| !is_known(flag)).or(conflicting).or(foreign).cloned()
    }

    pub fn rules(self) -> Rules {
        let is_reentrant = self.has("-frecursive") || self.has("-fopenmp");
        let stack_limit = self.value("-fmax-stack-var-size=").and_then(|bytes| bytes.parse().ok());
        let stack_limit = stack_limit.unwrap_or(if is_reentrant { usize::MAX } else { STACK_BYTES });
        Rules {
            kinds: self.kinds(),
            initial: self.initial(),
            most_stack_bytes: if self.has("-fno-automatic") { 0 } else { stack_limit },
            is_reentrant: !self.has("-fcheck=recursion"),
            wraps: self.has("-fwrapv") || self.has("-fno-strict-overflow"),
            has_signed_zero: !self.has("-fno-sign-zero"),
            is_strict: self.value("-std=").is_some_and(|standard| standard.starts_with('f')),
        }
    }

    fn kinds(self) -> Kinds {
        let integer = if self.has("-fdefault-integer-8") || self.has("-i8") { 8 } else { 4 };
        let replacements = [("-freal-4-real-8", 4, 8), ("-freal-8-real-4", 8, 4)];
        if let Some(&(_, named, bytes)) = replacements.iter().find(|(flag, ..)| self.has(flag)) {
            return Kinds { integer, real: bytes, double: bytes, replaced: Some((named, bytes)) };
        }
        let widened = [("-fdefault-real-8", 8), ("-r8", 8), ("-fdefault-real-10", 10), ("-fdefault-real-16", 16)];
        let real = widened.iter().find(|(flag, _)| self.has(flag)).map_or(4, |(_, bytes)| *bytes);
        let double = if real == 4 || self.has("-fdefault-double-8") || self.has("-r8") { 8 } else { 16 };
        Kinds { integer, real, double, replaced: None }
    }

    fn initial(self) -> Initial {
        let mut initial = Initial::default();
        for flag in self.in_force() {
            match flag.split_once('=').unwrap_or((&flag, "")) {
                ("-finit-local-zero", _) => {
                    initial = Initial { real: Some(0.0), integer: Some(0), logical: Some(false) }
                }
                ("-finit-real", "zero") => initial.real = Some(0.0),
                ("-finit-real", value) => initial.real = Some(value.parse().unwrap_or(f64::NAN)),
                ("-finit-integer", value) => initial.integer = value.parse().ok(),
                ("-finit-logical", value) => initial.logical = Some(value == "true"),
                _ => {}
            }
        }
        initial
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unfollowed(flags: &str) -> Option<String> {
        Flags(&flags.split(' ').map(String::from).collect::<Vec<_>>()).unfollowed()
    }

    #[test]
    fn only_a_flag_that_may_change_a_result_keeps_kernels_from_being_converted() {
        let usual = "-O3 -fPIC -ffree-line-length-none -fno-range-check -fopenmp -finit-real=NaN -ftrapv -fno-trapv";
        assert_eq!(unfollowed(usual), None);
        for flag in ["-fcheck=bounds", "-fcheck=mem,do", "-ftrapv", "-freal-8-real-16", "-fmodule-private", "-fnew"] {
            assert_eq!(unfollowed(&format!("-O2 {flag}")).as_deref(), Some(flag));
        }
        assert!(unfollowed("-fdefault-real-8 -freal-8-real-4").is_some());
    }
}
