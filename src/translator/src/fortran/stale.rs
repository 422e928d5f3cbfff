//! Checks that a translation is built from what it was made from.
//!
//! | What changed | What finds it |
//! |---|---|
//! | A macro | The preprocessor, or the compiler, of the translated Fortran |
//! | The text of a file | The assembler of the loops, or the program as it starts (`emit::guard`) |
//! | A flag, or a constant of a module that was only read | The program as it starts, by asking the compiled Fortran |
//! | One of a file's two outputs, but not the other | The program as it starts |

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::encoding::{BYTE_ORDER_MARK, widen};
use super::fetch::{c_kind, use_kinds};
use super::flags::{FOLLOWED, Flags, Form, HARMLESS};
use super::lower::Parameter;
use super::sentences::{conditional_code, is_word};
use super::source::Source;
use crate::description::Excerpt;
use crate::number::Scalar;
use crate::spell;
use crate::word_list::is_listed;

const ADVICE: &str = "run `lop2 translate` again";
/// The variable of `lop2/fortran.h` that says why the compiler's flags rule out converted kernels, or is null.
pub const OBSTACLE: &str = "lop2_obstacle";

/// Statements that stop the compiler unless a constant expression holds. The line that it shows is the message, so
/// `subject` is short enough for that to fit on one.
pub fn assertion(subject: &str, condition: &str) -> [String; 2] {
    let holds = format!("integer,parameter::lop2_i=merge(1,0,{condition})");
    [holds, format!("integer,parameter::lop2_translate_again_{subject}=1/lop2_i")]
}

/// A file and all that it includes, less the system's.
fn own_files(source: &Source) -> impl Iterator<Item = &Path> {
    let is_the_systems = |file: &&Path| ["/usr/include", "/usr/lib"].iter().any(|folder| file.starts_with(folder));
    source.dependencies.iter().map(AsRef::as_ref).filter(move |file| !is_the_systems(file))
}

pub fn excerpts(source: &Source) -> impl Iterator<Item = Excerpt> {
    own_files(source).filter_map(|file| {
        let text = fs::read(file).ok().filter(|text| !text.is_empty())?;
        Excerpt::new(file, &text, std::iter::once(0..text.len()).collect())
    })
}

/// The macros that a file's conditions test, and those of the command line that it mentions.
pub fn macros_of(source: &Source, flags: Flags) -> BTreeSet<String> {
    let definitions = flags.definitions();
    let given: BTreeSet<&str> = definitions.iter().filter_map(|it| it.split(['=', '(']).next()).collect();
    let mut names = BTreeSet::new();
    for text in own_files(source).filter_map(|file| fs::read(file).ok()) {
        for line in widen(&text).replace("\r\n", "\n").replace("\\\n", "").lines() {
            let mut words = line.split(|it| !is_word(it) || it == '$').filter(|word| !word.is_empty());
            // A macro's value may be tested too.
            let is_test = line.trim_start_matches(BYTE_ORDER_MARK).starts_with('#')
                && words.next().is_some_and(|it| is_listed("if* elif* define", it));
            let is_name = |word: &&str| !word.starts_with(char::is_numeric) && !is_listed(BUILT_IN, word);
            names.extend(words.filter(|word| is_test || given.contains(word)).filter(is_name).map(String::from));
        }
    }
    names
}

/// What the preprocessor knows, but does not list among its macros.
const BUILT_IN: &str = "defined __has_* __FILE* __LINE__ __DATE__ __TIME* __COUNTER__ __BASE_FILE__ __INCLUDE_LEVEL__ \
    __STDC* _Pragma __VA_*";

/// Statements for the top of a file, which stop its build unless each of `names` is as it was at first.
pub fn macro_checks(
    tag: &str,
    names: &BTreeSet<String>,
    initial: &BTreeMap<String, String>,
    flags: Flags,
) -> Vec<String> {
    let mut statements = Vec::new();
    let mut refuse = |test: String, what: String| {
        let error = format!("#error \"lop2: {what}: {ADVICE}, with the compiler's flags\"");
        statements.extend([test, error, "#endif".into()]);
    };
    let mut texts = Vec::new();
    for name in names {
        let Some(value) = initial.get(name) else {
            refuse(format!("#ifdef {name}"), format!("{name} is defined, but was not for the translator"));
            continue;
        };
        refuse(format!("#ifndef {name}"), format!("{name} is not defined, but was for the translator"));
        let definition = flags.definitions().into_iter().rfind(|it| it.split(['=', '(']).next() == Some(name));
        match (value.parse::<i32>(), definition) {
            (Ok(number), _) if number.to_string() == *value => {
                refuse(format!("#if ({name}+0) != {value}"), format!("{name} was {value} for the translator"));
            }
            (_, Some(definition)) => texts.push(definition),
            (_, None) => {}
        }
    }
    // The preprocessor compares only integers, but gfortran's own flags have the text of any value. Character codes keep
    // the preprocessor from expanding that text where a line break splits it.
    let is_given = |definition: &String| {
        let codes = spell::list(format!("-D {definition} ").bytes().map(|code| format!("char({code})")));
        let text = codes.replace(", ", "//");
        format!("index(compiler_options(),{text})+index(compiler_options(),'-fpreprocessed')>0")
    };
    for (number, definition) in texts.iter().enumerate() {
        statements.extend(["#ifdef __GFORTRAN__".into(), format!("module lop2_macro_{tag}_{number}")]);
        statements.push("use,intrinsic::iso_fortran_env,only:compiler_options".into());
        statements.extend(assertion("macro_differs", &is_given(definition)));
        statements.extend(["end module".into(), "#endif".into()]);
    }
    statements
}

/// `compiler_options` came with Fortran 2008.
pub fn can_tell_flags(flags: Flags) -> bool {
    !matches!(flags.value("-std=").as_deref(), Some("f95" | "f2003"))
}

/// The function by which a file tells the flags that it was compiled with.
pub fn flags_function(tag: &str) -> Vec<String> {
    vec![
        format!("function lop2_flags_{tag}() result(flags) bind(c)"),
        "use,intrinsic::iso_c_binding,only:c_char,c_loc,c_null_char,c_ptr".into(),
        "use,intrinsic::iso_fortran_env,only:compiler_options".into(),
        "character(kind=c_char,len=*),parameter::text=compiler_options()//c_null_char".into(),
        "character(kind=c_char,len=len(text)),save,target::lop2_copy=text".into(),
        "type(c_ptr)::flags".into(),
        "flags=c_loc(lop2_copy)".into(),
        "end function".into(),
    ]
}

/// The flags that a file's kernels depend on: all that are followed, and those that change what its lines say.
fn significant_flags(source: &Source) -> String {
    let has_line = |test: &dyn Fn(&str) -> bool| source.lines.iter().any(|line| test(&line.text));
    let mut flags = FOLLOWED.to_owned();
    if has_line(&|text| conditional_code(text, source.form).is_some()) {
        flags += " -fopenmp -fopenmp-simd";
    }
    if source.form != Form::Free && has_line(&|text| text.starts_with(['d', 'D'])) {
        flags += " -fd-lines-as-code";
    }
    if source.form != Form::Free
        && has_line(&|text| !text.starts_with(['c', 'C', '*', '!']) && text.trim_end().len() > 72)
    {
        flags += " -ffixed-line-length-*";
    }
    flags
}

/// What the program checks as it starts, for one file's loops.
#[derive(Default)]
pub struct Checks {
    /// Statements for the end of the Fortran file.
    pub fortran: Vec<String>,
    declarations: String,
    statements: String,
}

impl Checks {
    /// That the Fortran file has been made with loops of this `digest`.
    pub fn twin(&mut self, tag: &str, digest: u64, file: &Path) {
        let name = format!("lop2_twin_{tag}_{digest:016x}");
        let file = file.display();
        let message = format!("the two translated files of {file} do not belong together: {ADVICE}, and compile both");
        self.fortran.extend([format!("subroutine {name}() bind(c)"), "end subroutine".into()]);
        self.declarations += &format!("__attribute__((weak)) void {name}();\n");
        self.statements += &format!("  if (!{name}) lop2_refuse({});\n", spell::string(&message));
    }

    /// That a file with a `flags_function` is compiled as it was read. One without loops may be compiled untranslated.
    pub fn flags(&mut self, tag: &str, file: &Path, source: &Source, flags: Flags) {
        let significant = significant_flags(source);
        let given: Vec<String> = flags.in_force().into_iter().filter(|flag| is_listed(&significant, flag)).collect();
        let strings = [&file.to_string_lossy(), &*given.join(" "), &significant].map(spell::string).join(", ");
        self.declarations += &format!("__attribute__((weak)) const char *lop2_flags_{tag}();\n");
        self.statements += &format!(
            "  if (lop2_flags_{tag})\n    lop2_fortran_check_flags(lop2_flags_{tag}(), {strings}, harmless, &{OBSTACLE});\n"
        );
    }

    /// That a constant of a module still has the value that kernels have built in.
    pub fn parameter(
        &mut self,
        tag: &str,
        module: &str,
        Parameter { name, scalar, values, is_literal, .. }: &Parameter,
    ) {
        let function = format!("lop2_constant_{tag}_{}", self.fortran.len());
        let layout = 32 * values.len() + scalar.bytes();
        let is_logical = values.first().is_some_and(|value| value.scalar == Scalar::Bool);
        let (word, conversion) = if scalar.is_floating() { ("real", "real") } else { ("integer", "int") };
        let present = if is_logical { "merge(1,0,[lop2_value])" } else { "[lop2_value]" };
        self.fortran.extend([
            format!("function {function}(lop2_copy) result(lop2_layout) bind(c)"),
            use_kinds([c_kind(*scalar), "c_int".into()]),
            format!("use {module},only:lop2_value=>{name}"),
            format!("{word}(lop2_{})::lop2_copy(*)", c_kind(*scalar)),
            "integer(lop2_c_int)::lop2_layout".into(),
            "lop2_layout=int(32*size([lop2_value])+kind(lop2_value),lop2_c_int)".into(),
            format!("if(lop2_layout=={layout})lop2_copy(:size([lop2_value]))={conversion}({present},kind(lop2_copy))"),
            "end function".into(),
        ]);
        let tolerance = match scalar {
            Scalar::Float if !is_literal => "1e-4",
            Scalar::Double if !is_literal => "1e-9",
            _ => "0",
        };
        let ty = spell::scalar(*scalar);
        let values = spell::list(values.iter().map(|value| spell::number(value.convert(*scalar))));
        let message =
            spell::string(&format!("`{name}` of the module `{module}` has changed since it was read: {ADVICE}"));
        self.declarations += &format!("int {function}({ty} *);\n");
        self.statements += &format!(
            "  if (!lop2::is_unchanged<{ty}>({function}, {layout}, {{{values}}}, {tolerance}))\n    lop2_refuse({message});\n"
        );
    }

    pub fn cpp(&self) -> String {
        format!(
            "extern \"C\" {{\n{}}}\n\n__attribute__((constructor(102))) static void lop2_check_fortran() {{\n  \
             [[maybe_unused]] const char *harmless = {};\n  lop2_fortran_was_read();\n{}}}\n\n",
            self.declarations,
            spell::string(HARMLESS),
            self.statements
        )
    }
}
