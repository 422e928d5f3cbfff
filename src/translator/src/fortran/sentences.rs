//! Lines into statements, in one spelling for both source forms, and back.
//!
//! That spelling has no comments and no continuations. Outside strings it is in lower case, and its only blanks are
//! single ones between two words in free form.

use std::ops::Range;

use super::flags::{Flags, Form};
use super::source::Source;

/// The width of the lines that we write, which suits any usual limit.
const WIDTH: usize = 72;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    pub label: Option<u32>,
    pub text: String,
    /// The lines that it stands on, with any that share them.
    pub lines: Range<usize>,
}

pub fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

pub fn split(source: &Source, flags: Flags) -> Vec<Sentence> {
    let mut joiner = Joiner::default();
    for (number, line) in source.lines.iter().enumerate().filter(|(_, line)| !line.text.starts_with('#')) {
        let text = uncovered(&line.text, source.form, flags);
        match source.form {
            Form::Free => joiner.free_line(number, &text.chars().take(flags.free_width()).collect::<String>()),
            Form::Fixed { width } => joiner.fixed_line(number, &text, width),
        }
    }
    joiner.end_line();
    joiner.sentences
}

/// What follows OpenMP's `!$`, on a line that starts with it.
fn after_sentinel(text: &str, form: Form) -> Option<&str> {
    let marks: &[&str] = if form == Form::Free { &["!$"] } else { &["!$", "c$", "C$", "*$"] };
    let start = if form == Form::Free { text.trim_start() } else { text };
    marks.iter().find_map(|mark| start.strip_prefix(mark))
}

/// The code of a line that counts only under OpenMP.
pub fn conditional_code(text: &str, form: Form) -> Option<&str> {
    let is_mark = |first: char| matches!(first, ' ' | '\t' | '&') || (form != Form::Free && first.is_ascii_digit());
    after_sentinel(text, form).filter(|rest| rest.starts_with(is_mark))
}

/// Whether a line is for OpenMP or OpenACC.
pub fn is_directive(text: &str, form: Form) -> bool {
    let word = after_sentinel(text, form).and_then(|rest| rest.get(..3)).unwrap_or_default();
    word.eq_ignore_ascii_case("omp") || word.eq_ignore_ascii_case("acc") || conditional_code(text, form).is_some()
}

/// The common blocks that OpenMP directives give each thread a copy of.
pub fn threadprivate_blocks(source: &Source) -> Vec<String> {
    let directives = source.lines.iter().filter_map(|line| after_sentinel(&line.text, source.form));
    let text = directives.collect::<String>().to_ascii_lowercase().replace([' ', '\t', '&'], "");
    let lists = text.split("threadprivate(").skip(1).filter_map(|rest| rest.split(')').next());
    lists.flat_map(|list| list.split('/').skip(1).step_by(2)).map(String::from).collect()
}

/// Blanks the mark of a line that is code only under a flag, if that flag is given.
fn uncovered(text: &str, form: Form, flags: Flags) -> String {
    match conditional_code(text, form).filter(|_| flags.has_openmp()) {
        Some(rest) => format!("  {rest}"),
        None if form != Form::Free && flags.has_debug_lines() && text.starts_with(['d', 'D']) => {
            format!(" {}", &text[1..])
        }
        None => text.into(),
    }
}

#[derive(Default)]
struct Joiner {
    sentences: Vec<Sentence>,
    /// The statements of the line that is being continued. The last is unfinished.
    texts: Vec<String>,
    lines: Range<usize>,
    quote: Option<char>,
    after_blank: bool,
    continues: bool,
}

fn is_empty(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| first == '!')
}

impl Joiner {
    fn free_line(&mut self, number: usize, text: &str) {
        if is_empty(text) {
            return;
        }
        let resumed = text.trim_start().strip_prefix('&').filter(|_| self.continues);
        if !std::mem::take(&mut self.continues) {
            self.start_line(number, String::new());
        }
        self.lines.end = number + 1;
        self.after_blank |= resumed.is_none();
        let text = resumed.unwrap_or(text.trim_start());
        for (position, character) in text.char_indices() {
            let rest = || &text[position + 1..];
            match (character, self.quote) {
                ('!', None) => return,
                ('&', quote) if rest().trim().is_empty() || (quote.is_none() && is_empty(rest())) => {
                    self.continues = true;
                    return;
                }
                (' ' | '\t' | '\u{c}', None) => self.after_blank = true,
                _ => self.push(character),
            }
        }
    }

    fn fixed_line(&mut self, number: usize, text: &str, width: usize) {
        let columns: Vec<char> = untabbed(text).chars().take(width).collect();
        let first = columns.iter().position(|it| !it.is_whitespace());
        let is_comment = |first: usize| {
            (columns[first] == '!' && first != 5) || (first == 0 && matches!(columns[0], 'c' | 'C' | 'd' | 'D' | '*'))
        };
        if first.is_none_or(is_comment) {
            return;
        }
        if columns.get(5).is_none_or(|mark| matches!(mark, ' ' | '0')) || self.texts.is_empty() {
            let label: String = columns.iter().take(5).filter(|it| **it != ' ').collect();
            self.start_line(number, label + " ");
        }
        self.lines.end = number + 1;
        for &character in columns.iter().skip(6) {
            match (character, self.quote) {
                ('!', None) => break,
                (' ' | '\t', None) => {}
                _ => self.push(character),
            }
        }
        if self.quote.is_some() && width != usize::MAX {
            for _ in columns.len()..width {
                self.push(' ');
            }
        }
    }

    fn push(&mut self, character: char) {
        let after_blank = std::mem::take(&mut self.after_blank);
        let Some(text) = self.texts.last_mut() else { return };
        match (character, self.quote) {
            (_, Some(quote)) => {
                self.quote = Some(quote).filter(|quote| *quote != character);
                text.push(character);
            }
            (';', None) => self.texts.push(String::new()),
            _ => {
                self.quote = Some(character).filter(|it| matches!(it, '"' | '\''));
                if after_blank && is_word(character) && text.ends_with(is_word) {
                    text.push(' ');
                }
                text.push(character.to_ascii_lowercase());
            }
        }
    }

    fn start_line(&mut self, number: usize, text: String) {
        self.end_line();
        self.texts = vec![text];
        self.lines = number..number;
        self.quote = None;
    }

    fn end_line(&mut self) {
        for text in self.texts.drain(..).filter(|text| !text.trim().is_empty()) {
            let digits = text.bytes().take_while(u8::is_ascii_digit).count();
            let label = text[..digits].parse().ok();
            let text = if label.is_some() { &text[digits..] } else { &text };
            self.sentences.push(Sentence { label, text: text.trim_start().into(), lines: self.lines.clone() });
        }
    }
}

/// A tab within the label's columns stands for the rest of them, and a digit after it marks a continuation.
fn untabbed(text: &str) -> String {
    let is_label = |label: &str| label.len() < 6 && label.chars().all(|it| it == ' ' || it.is_ascii_digit());
    match text.split_once('\t').filter(|(label, _)| is_label(label)) {
        Some((label, rest)) if rest.starts_with(|it| matches!(it, '1'..='9')) => format!("{label:5}{rest}"),
        Some((label, rest)) => format!("{label:6}{rest}"),
        None => text.into(),
    }
}

/// One statement as lines. Both forms let a line end anywhere, but only a full fixed-form line may end in a string.
pub fn spell(label: Option<u32>, text: &str, form: Form) -> String {
    // A directive starts in the first column.
    if text.starts_with(['#', '!']) {
        return format!("{text}\n");
    }
    let (width, line_break) = match form {
        Form::Free => (WIDTH - 8, "&\n     &"),
        Form::Fixed { width } => ((if width == usize::MAX { WIDTH } else { width }) - 6, "\n     &"),
    };
    let characters: Vec<char> = text.chars().collect();
    let lines: Vec<String> = characters.chunks(width).map(String::from_iter).collect();
    format!("{:6}{}\n", label.map(|it| it.to_string()).unwrap_or_default(), lines.join(line_break))
}

#[cfg(test)]
mod tests {
    use super::super::source::Line;
    use super::*;

    const FIXED: Form = Form::Fixed { width: 72 };

    fn read(text: &str, form: Form) -> Vec<(Option<u32>, String)> {
        let lines = text.lines().map(|text| Line { text: text.into(), location: Default::default() }).collect();
        let source = Source { lines, form, dependencies: Default::default() };
        split(&source, Flags(&[])).into_iter().map(|it| (it.label, it.text)).collect()
    }

    #[test]
    fn free_form_joins_names_and_strings() {
        let text = "10 CALL Fo& ! why\n\n ! more\n  &o(A , 'It''s! &\n &B;'); GO &\n TO 10";
        assert_eq!(read(text, Form::Free), [(Some(10), "call foo(a,'It''s! B;')".into()), (None, "go to 10".into())]);
    }

    #[test]
    fn fixed_form_ignores_blanks_and_the_last_columns() {
        let text = format!("C note\n{:72}SEQ001\n     1 , 2\n\tX = 1\n\t2+ Y", "  1 0 DO 20 I = 1");
        assert_eq!(read(&text, FIXED), [(Some(10), "do20i=1,2".into()), (None, "x=1+y".into())]);
    }

    #[test]
    fn a_long_statement_reads_back_in_either_form() {
        let text = format!("print*,'{}',b", "a & ! \" ".repeat(40));
        for form in [Form::Free, FIXED, Form::Fixed { width: 132 }, Form::Fixed { width: usize::MAX }] {
            assert_eq!(read(&spell(Some(7), &text, form), form), [(Some(7), text.clone())]);
        }
    }
}
