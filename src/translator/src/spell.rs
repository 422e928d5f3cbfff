//! Literals and lists in C++.

use lop2_loop_abi::device_source;

use crate::number::{Number, Scalar};

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn scalar(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::Signed(1) => "signed char",
        Scalar::Signed(2) => "short",
        Scalar::Signed(4) => "int",
        Scalar::Signed(_) => "long long",
        Scalar::Unsigned(1) => "unsigned char",
        Scalar::Unsigned(2) => "unsigned short",
        Scalar::Unsigned(4) => "unsigned",
        Scalar::Unsigned(_) => "unsigned long long",
        Scalar::Float => "float",
        Scalar::Double => "double",
    }
}

/// An expression of exactly the number's type and value, which needs no parentheses.
pub fn number(number: Number) -> String {
    let integer = number.as_integer();
    let real = number.as_real();
    let suffix = if number.scalar == Scalar::Float { "f" } else { "" };
    let text = match number.scalar {
        Scalar::Bool => (integer != 0).to_string(),
        Scalar::Float | Scalar::Double if real.is_nan() => format!("__builtin_nan{suffix}(\"\")"),
        Scalar::Float | Scalar::Double if real.is_infinite() => {
            format!("{}__builtin_huge_val{suffix}()", if real < 0.0 { "-" } else { "" })
        }
        Scalar::Float => format!("{:?}f", real as f32),
        Scalar::Double => format!("{real:?}"),
        Scalar::Signed(4) if integer == i32::MIN.into() => format!("{} - 1", integer + 1),
        Scalar::Signed(8) if integer == i64::MIN.into() => format!("{}LL - 1", integer + 1),
        Scalar::Signed(4) => integer.to_string(),
        Scalar::Signed(8) => format!("{integer}LL"),
        Scalar::Unsigned(4) => format!("{integer}U"),
        Scalar::Unsigned(8) => format!("{integer}ULL"),
        narrow => format!("static_cast<{}>({integer})", scalar(narrow)),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

pub fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'\n' => literal += "\\n",
            b'"' | b'\\' => literal.extend(['\\', byte.into()]),
            // Two question marks could start a trigraph.
            b'?' if literal.ends_with('?') => literal += "\\?",
            b' '..=b'~' => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\""
}

/// One string, as a literal for each of its lines.
pub fn lines(text: &str) -> String {
    text.split_inclusive('\n').map(|line| format!("\n  {}", string(line))).collect()
}

/// The definition of `lop2_constants` in device source, given its fields.
pub fn constants_struct(fields: &str) -> String {
    format!(
        "struct lop2_constants_t {{\n{fields}}};\nLOP2_CONSTANT lop2_constants_t lop2_constants;\n\
         #ifndef LOP2_VARIABLE\n#define LOP2_VARIABLE(number, field) lop2_constants.field\n#endif\n"
    )
}

/// The length of a local array in device source, until the library defines that of a call.
pub fn default_capacity(number: usize, length: usize) -> String {
    let capacity = device_source::capacity(number);
    format!("#ifndef {capacity}\n#define {capacity} {length}\n#endif\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(string("a\"b\\\n??/é"), r#""a\"b\\\n?\?/\303\251""#);
    }

    #[test]
    fn numbers_keep_their_types_and_values() {
        assert_eq!(number(Number::real(Scalar::Float, 0.1)), "0.1f");
        assert_eq!(number(Number::real(Scalar::Float, 0.1).convert(Scalar::Double)), "0.10000000149011612");
        assert_eq!(number(Number::real(Scalar::Double, -0.0)), "(-0.0)");
        assert_eq!(number(Number::integer(Scalar::INT, i32::MIN.into())), "(-2147483647 - 1)");
    }
}
