//! Which operator an expression has. libclang 14 does not say, so this reads the text, in a macro's definition too.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use clang::Entity;
use clang::source::{Location, SourceRange};

/// The longest come first.
#[rustfmt::skip]
const BINARY: [&str; 29] = [
    "<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>",
    "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^",
];
const UNARY: [&str; 8] = ["++", "--", "+", "-", "!", "~", "*", "&"];
const COMPARISONS: [&str; 4] = ["<=", ">=", "<", ">"];

#[derive(Default)]
pub struct Spelling<'tu> {
    files: HashMap<PathBuf, Rc<[u8]>>,
    /// The text of a unit that has no file.
    only: Option<Rc<[u8]>>,
    /// The innermost parentheses around the expression at hand.
    pub parentheses: Option<Entity<'tu>>,
}

impl<'tu> Spelling<'tu> {
    pub fn of_text(text: &str) -> Self {
        Self { only: Some(text.as_bytes().into()), ..Self::default() }
    }

    /// A location's file, and its offset there.
    fn at(&mut self, location: Location) -> Option<(Rc<[u8]>, usize)> {
        let read = |path: &PathBuf| std::fs::read(path).unwrap_or_default().into();
        let text = match &self.only {
            Some(text) => text,
            None => self.files.entry(location.file?.get_path()).or_insert_with_key(read),
        };
        Some((Rc::clone(text), location.offset as usize)).filter(|(text, offset)| *offset <= text.len())
    }

    /// Where an entity's first token is written, which may be in a macro's definition.
    fn first_token(&mut self, entity: Entity<'tu>) -> Option<(Rc<[u8]>, usize)> {
        let start = entity.get_range()?.get_start();
        self.at(SourceRange::new(start, start).tokenize().first()?.get_location().get_file_location())
    }

    /// The text between two entities, without blanks and comments, unless one macro makes both.
    pub fn between(&mut self, left: Entity<'tu>, right: Entity<'tu>) -> Option<String> {
        let start = left.get_range()?.get_end().get_expansion_location();
        let end = right.get_range()?.get_start().get_expansion_location();
        let (text, _) = self.at(end).filter(|_| start.file == end.file)?;
        let mut rest = text.get(start.offset as usize..end.offset as usize)?;
        let mut kept = String::new();
        while let [first, others @ ..] = rest {
            let skip_past = |end: &[u8]| rest.windows(end.len()).position(|it| it == end).map(|at| at + end.len());
            rest = match rest {
                [b'/', b'/', ..] => &rest[skip_past(b"\n")?..],
                [b'/', b'*', ..] => &rest[skip_past(b"*/")?..],
                _ => {
                    kept.extend((!is_blank(first)).then_some(char::from(*first)));
                    others
                }
            };
        }
        Some(kept)
    }

    /// Whether this character comes just before an entity.
    pub fn follows(&mut self, entity: Entity<'tu>, character: u8) -> bool {
        self.first_token(entity).is_some_and(|(text, at)| trim_end(&text[..at]).ends_with(&[character]))
    }

    pub fn binary(&mut self, left: Entity<'tu>, right: Entity<'tu>) -> Option<&'static str> {
        let written = self.between(left, right).unwrap_or_default();
        if let Some(symbol) = BINARY.into_iter().chain([","]).find(|symbol| *symbol == written) {
            return Some(symbol);
        }
        // In a macro's definition, or else in one of its arguments.
        let [left_start, right_start] =
            [left, right].map(|it| it.get_range().map(|range| range.get_start().get_file_location()));
        let in_argument = right_start.filter(|right| left_start.is_some_and(|left| left.offset < right.offset));
        let places = [self.first_token(right), in_argument.and_then(|location| self.at(location))];
        places.into_iter().flatten().find_map(|(text, at)| {
            let before = trim_end(&text[..at]);
            BINARY.into_iter().find(|symbol| before.ends_with(symbol.as_bytes()) && !before.ends_with(b"*/"))
        })
    }

    /// For a comparison of a macro's bare parameters, as in `((a > b) ? a : b)`.
    pub fn comparison_of_parameters(&mut self) -> Option<&'static str> {
        let (text, at) = self.first_token(self.parentheses?)?;
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || is_blank(byte);
        let length = text.get(at + 1..)?.iter().position(|byte| !is_name(byte))?;
        let rest = &text[at + 1 + length..];
        let symbol = COMPARISONS.into_iter().find(|symbol| rest.starts_with(symbol.as_bytes()))?;
        let end = rest[symbol.len()..].iter().find(|byte| !is_name(byte))?;
        b")?".contains(end).then_some(symbol)
    }

    /// The operator, and whether it stands after its operand.
    pub fn unary(&mut self, whole: Entity<'tu>, operand: Entity<'tu>) -> (Option<&'static str>, bool) {
        let start = |entity: Entity<'tu>| entity.get_range().map(|range| range.get_start());
        if start(whole) != start(operand) {
            let first = self.first_token(whole);
            let symbol =
                first.and_then(|(text, at)| UNARY.into_iter().find(|it| text[at..].starts_with(it.as_bytes())));
            return (symbol, false);
        }
        let end = whole.get_range().and_then(|range| self.at(range.get_end().get_file_location()));
        (end.and_then(|(text, at)| ["++", "--"].into_iter().find(|it| text[..at].ends_with(it.as_bytes()))), true)
    }
}

fn is_blank(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == b'\\'
}

fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !is_blank(byte)).map_or(0, |last| last + 1)]
}
