//! Checks that a translation is compiled with the macros and the kernels that it was made from.
//!
//! A compiler cannot read a header as data, but its assembler can. That finds a change of size at once, and keeps the
//! kernels' lines, so that the program finds any other change when it starts.

use crate::description::{Basis, Excerpt};
use crate::spell;

const ADVICE: &str = "run `lop2 translate` again, with the compiler's flags";

/// Stops the compiler if a macro differs.
pub fn macros(basis: &Basis) -> String {
    let check = |(name, value): &(String, Option<String>)| {
        let fail =
            |test: &str, what: &str| format!("#{test} {name}\n#error \"lop2: {name} {what}: {ADVICE}\"\n#endif\n");
        let Some(value) = value else { return fail("ifdef", "is defined, but was not for the translator") };
        let message = spell::string(&format!("lop2: {name} was {value} for the translator: {ADVICE}"));
        let is_same = format!("static_assert(lop2::same_text(LOP2_TEXT({name}), LOP2_TEXT({value})), {message});\n");
        fail("ifndef", "is not defined, but was for the translator") + if is_an_argument(value) { &is_same } else { "" }
    };
    basis.macros.iter().map(check).collect()
}

/// Defines a constant that says whether these macros are as they were for the translator.
pub fn as_read(constant: &str, macros: &[(String, Option<String>)]) -> String {
    let check = |(name, value): &(String, Option<String>)| match value {
        None => format!("#ifdef {name}\n  && false\n#endif\n"),
        Some(value) if is_an_argument(value) => {
            format!("  && lop2::same_text(LOP2_TEXT({name}), LOP2_TEXT({value}))\n")
        }
        Some(_) => format!("#ifndef {name}\n  && false\n#endif\n"),
    };
    let checks: String = macros.iter().map(check).collect();
    format!("constexpr bool {constant} = true\n{checks};\n")
}

/// Whether text can stand in a macro's parentheses, and stay there.
fn is_an_argument(text: &str) -> bool {
    let step = |depth: usize, character| match character {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        '"' | '\'' | '\\' | '#' => None,
        _ => (character == ' ' || character.is_ascii_graphic()).then_some(depth),
    };
    text.len() < 200 && !text.contains("/*") && !text.contains("//") && text.chars().try_fold(0, step) == Some(0)
}

/// Stops the assembler or the program if a file differs.
pub fn texts(basis: &Basis) -> String {
    basis.excerpts.iter().enumerate().map(text).collect()
}

fn text((number, Excerpt { file, file_bytes, ranges, fingerprint }): (usize, &Excerpt)) -> String {
    let symbol = format!("lop2_text_{fingerprint:016x}");
    let path = spell::string(file).replace("\\?", "?");
    let message = spell::string(&format!("lop2: {file} has changed since it was translated: {ADVICE}"));
    let assembly =
        |lines: &[String]| lines.iter().map(|line| format!("  {}\n", spell::string(&format!("{line}\n")))).collect();
    // The linker drops a section with the flag `e`. Clang's assembler cannot measure one.
    let measure: String = assembly(&[
        format!(".pushsection .lop2_sizes, \"e\"\n1: .incbin {path}\n2: .popsection"),
        format!(".if 2b - 1b - {file_bytes}\n.error {}\n.else", message.replace("\\?", "?")),
    ]);
    let start = format!(
        "\n#if defined __ELF__ && __has_include(\"{file}\")\n__asm__(\n#ifndef __clang__\n{measure}#else\n  \".if 1\\n\"\n#endif\n"
    );
    if ranges.is_empty() {
        return format!("{start}  \".endif\");\n#endif\n");
    }
    let mut keep = vec![format!(".ifndef {symbol}\n.pushsection .rodata\n.weak {symbol}\n.hidden {symbol}\n{symbol}:")];
    keep.extend(ranges.iter().map(|range| format!(".incbin {path}, {}, {}", range.start, range.len())));
    keep.push(".popsection\n.endif".into());
    let keep: String = assembly(&keep);
    let bytes: usize = ranges.iter().map(ExactSizeIterator::len).sum();
    format!(
        "{start}{keep}  \".endif\");\nextern \"C\" const unsigned char {symbol}[];\n\
         __attribute__((constructor(102))) static void lop2_check{number}() {{\n  \
         if (lop2::fingerprint({symbol}, {bytes}) != {fingerprint:#x}ull) lop2_refuse({});\n}}\n#endif\n",
        message.replacen("lop2: ", "", 1)
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_that_could_leave_its_parentheses_is_not_pasted() {
        assert!(super::is_an_argument("(a + b(1, 2)) / 3"));
        assert!(!["1) + (2", "(", "\"", "1 // 2", "1 /*", "a\nb"].into_iter().any(super::is_an_argument));
    }
}
