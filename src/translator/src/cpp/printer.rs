//! Clang's text for a declaration, with what it drops put back and what it garbles mended.

use std::collections::VecDeque;

use clang::source::SourceRange;
use clang::{Entity, EntityKind, PrintingPolicyFlag};

use super::{cursor, types};

/// What the printer writes, and what compiles.
const CORRECTIONS: [(&str, &str); 6] = [
    ("(anonymous namespace)::", ""),
    ("__extension__ ", ""),
    (" [[maybe_unused]]", ""),
    ("*restrict", "*__restrict__"),
    ("unsigned int(", "unsigned("),
    ("unsigned int{", "unsigned{"),
];

pub fn printed(entity: Entity) -> String {
    let printer = entity.get_pretty_printer();
    let text = printer.set_flag(PrintingPolicyFlag::PrintConstantsAsWritten, false).print();
    let text = with_plain_constructors(text, entity);
    let mut dropped = Dropped::from(entity);
    let mend = |line: &str| corrected(dropped.restore(line)) + "\n";
    text.lines().filter(|line| !line.trim_start().starts_with("#pragma")).map(mend).collect()
}

/// Of a variable or a field.
pub fn without_initialiser(declaration: Entity) -> String {
    corrected(declaration.get_pretty_printer().set_flag(PrintingPolicyFlag::SuppressInitializers, true).print())
}

fn corrected(text: String) -> String {
    CORRECTIONS.iter().fold(text, |text, (garbled, sound)| text.replace(garbled, sound))
}

/// The printer writes a class template's constructor as `Name<T>(`, which C++20 forbids.
fn with_plain_constructors(mut text: String, entity: Entity) -> String {
    for member in cursor::descendants(entity) {
        let is_special = matches!(member.get_kind(), EntityKind::Constructor | EntityKind::Destructor)
            || member.get_template_kind() == Some(EntityKind::Constructor);
        let full = if is_special { cursor::name(member) } else { String::new() };
        if let Some((name, _)) = full.split_once('<') {
            text = text.replace(&format!(" {full}("), &format!(" {name}("));
        }
    }
    text
}

/// What some versions of the printer leave out, in the order of the text.
#[derive(Default)]
struct Dropped {
    /// For each `if`.
    is_constexpr: VecDeque<bool>,
    /// For each structured binding, `[a, b]`, and whether it takes a `std::array` apart.
    names: VecDeque<(String, bool)>,
    /// Each `using enum` statement.
    enums: VecDeque<String>,
}

impl Dropped {
    fn from(entity: Entity) -> Self {
        let mut dropped = Self::default();
        for part in cursor::descendants(entity) {
            match part.get_kind() {
                EntityKind::IfStmt => dropped.is_constexpr.push_back(is_if_constexpr(part)),
                EntityKind::UnexposedDecl => {
                    let class = cursor::type_of(part).and_then(|ty| types::referent(ty).get_declaration());
                    let is_array = class.is_some_and(|it| !cursor::is_users(&it) && cursor::name(it) == "array");
                    dropped.names.extend(part.get_name().filter(|name| name.starts_with('[')).map(|it| (it, is_array)));
                }
                EntityKind::DeclStmt if part.get_child(0).is_some_and(|it| it.get_kind() == EntityKind::EnumDecl) => {
                    let statement = cursor::tokens(part).join(" ").replace(" :: ", "::");
                    dropped.enums.extend(statement.starts_with("using").then_some(statement));
                }
                _ => {}
            }
        }
        dropped
    }

    fn restore(&mut self, line: &str) -> String {
        let code = line.trim_start().trim_start_matches("} ").trim_start_matches("else ");
        let is_if = code.starts_with("if (") || code.starts_with("if constexpr");
        if is_if && self.is_constexpr.pop_front() == Some(true) {
            return line.replacen("if (", "if constexpr (", 1);
        }
        if code.starts_with("using enum ") {
            return self.enums.pop_front().unwrap_or_else(|| line.into());
        }
        // A function with `auto` parameters is printed as if it were a specialisation.
        if code.starts_with("template <> ") && code.split_once('(').is_some_and(|(_, rest)| rest.contains("auto")) {
            return line.replacen("template <> ", "", 1);
        }
        let is_nameless = |head: &str| head.trim_end_matches([' ', '&']).ends_with("auto");
        match line.split_once(" = ").filter(|(head, _)| is_nameless(head)) {
            // The stand-in for `std::array` is a struct around a plain one.
            Some((head, value)) => match (self.names.pop_front().unwrap_or_default(), value.strip_suffix(';')) {
                ((names, true), Some(value)) => format!("{head} {names} = ({value}).values;"),
                ((names, _), _) => format!("{head} {names} = {value}"),
            },
            None => line.into(),
        }
    }
}

fn is_if_constexpr(statement: Entity) -> bool {
    let start = statement.get_range().map(|range| range.get_start());
    let condition = statement.get_child(0).and_then(|it| it.get_range()).map(|range| range.get_start());
    let head = start.zip(condition).map(|(start, end)| SourceRange::new(start, end).tokenize());
    head.is_some_and(|tokens| tokens.get(1).is_some_and(|token| token.get_spelling() == "constexpr"))
}

/// Points names that start with `::` at the namespace that stands for the global one.
pub fn reroot(text: &str) -> String {
    let mut result = String::new();
    let mut quote = None;
    let mut is_escaped = false;
    for (position, character) in text.char_indices() {
        let continues_name = result.ends_with(|last: char| last.is_alphanumeric() || "_>:)".contains(last));
        match quote {
            Some(open) if character == open && !is_escaped => quote = None,
            None if character == '"' || character == '\'' => quote = Some(character),
            None if text[position..].starts_with("::") && !continues_name => result += " ::lop2_device::user",
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        result.push(character);
    }
    result
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_global_qualifiers_are_rerooted() {
        let text = r#"a::b + T<int>::c > ::d + f("\" ::e")"#;
        assert_eq!(super::reroot(text), r#"a::b + T<int>::c >  ::lop2_device::user::d + f("\" ::e")"#);
    }
}
