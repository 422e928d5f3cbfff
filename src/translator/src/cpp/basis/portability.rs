//! Text that depends on which compiler reads it. libclang may take another branch there than the user's compiler.

use crate::cpp::directives::words;
use crate::word_list::is_listed;

/// The macros that differ between compilers, or by flags that the translator passes over.
const COMPILERS_OWN: &str = "__clang* __llvm* __GNUC* __GNUG* __INTEL* __NVCOMPILER* __PGI* _CRAY* __has_builtin* \
    __has_feature* __AVX* __SSE* __FMA* __ARM_FEATURE* __OPTIMIZE* __FAST_MATH* __FINITE_MATH* __SANITIZE* _OPENMP*";

/// The definitions that only advise the compiler.
const HINTS: &str = "__attribute* [[* _Pragma* __pragma* __declspec* __restrict* restrict* inline* __inline* \
    __forceinline* __builtin_expect*";

/// The macro in the line of an `#if` that makes its outcome depend on the compiler, if any.
pub fn compilers_macro(test: &str) -> Option<&str> {
    // Every compiler that can build a translation defines `__GNUC__`, but not to one number.
    let compares = test.contains(['<', '>', '=']);
    let differs = |word: &&str| compares || !word.starts_with("__GNU");
    words(test).filter(differs).find(|word| is_listed(COMPILERS_OWN, word))
}

/// Whether the line of an `#if` may have another outcome for the compiler. One translation serves with and without MPI.
pub fn may_differ(test: &str) -> bool {
    compilers_macro(test).is_some() || words(test).any(|word| word == "USE_MPI")
}

/// Whether only the program or its command line can define a word of an `#if`, and must do so as it did for the
/// translator.
pub fn is_programs(word: &str) -> bool {
    !is_listed(COMPILERS_OWN, word)
        && !is_listed("USE_MPI defined linux unix __has_* __LINE__ and or not true false", word)
}

/// Whether the branches of an `#if`, up to its `#endif`, cannot differ in what they compute.
pub fn only_advises(group: &str) -> bool {
    group.lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
        let Some(directive) = line.strip_prefix('#') else { return false };
        let directive = directive.trim_start();
        // The user's own header may hold anything.
        let is_own_header = directive.starts_with("include") && !directive.contains('<');
        !is_own_header && directive.strip_prefix("define").is_none_or(is_hint)
    })
}

/// `definition` is a macro's name, any parameters, and its body.
fn is_hint(definition: &str) -> bool {
    let rest = definition.trim_start().trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let (parameters, body) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
    let body = body.trim().trim_start_matches("static ");
    body.trim_matches(['(', ')']) == parameters.trim() || is_listed(HINTS, body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tests_that_compilers_answer_differently_count() {
        assert_eq!(compilers_macro("#if defined(FAST) && __AVX2__"), Some("__AVX2__"));
        assert_eq!(compilers_macro("#if __GNUC__ >= 5"), Some("__GNUC__"));
        assert_eq!(["#ifdef __GNUC__", "#ifdef __CUDACC__", "#if ORDER > 1"].map(compilers_macro), [None; 3]);
    }

    #[test]
    fn hints_are_told_from_code() {
        let group = |a: &str, b: &str| format!("#ifdef __clang__\n{a}\n#else\n{b}\n#endif\n");
        assert!(only_advises(&group("#define LIKELY(x) __builtin_expect(x, 1)", "# define LIKELY(x) (x)")));
        assert!(only_advises(&group("#define UNROLL _Pragma(  )", "#define UNROLL\n#pragma omp simd")));
        assert!(!only_advises(&group("#define SCALE 1", "#define SCALE")));
        assert!(!only_advises(&group("", "x += 1;")));
    }
}
