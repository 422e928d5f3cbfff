//! A file's Fortran again, with some statements changed and added. Line markers keep the compiler's messages at the
//! user's own files and lines.

use std::collections::BTreeMap;

use super::encoding::{narrow, widen};
use super::sentences::{Sentence, spell};
use super::source::Source;
use crate::location::Location;

#[derive(Default)]
pub struct Edits {
    /// Statements for the top of the file, and for its end.
    pub first: Vec<String>,
    pub last: Vec<String>,
    /// These are by sentence.
    pub before: BTreeMap<usize, Vec<String>>,
    pub instead: BTreeMap<usize, String>,
}

fn marker(Location { file, line }: &Location) -> String {
    format!("# {line} \"{}\"\n", widen(file.replace('\\', "\\\\").replace('"', "\\\"").as_bytes()))
}

pub fn rewritten(banner: &str, source: &Source, sentences: &[Sentence], edits: &Edits) -> Vec<u8> {
    let added =
        |statements: &[String]| statements.iter().map(|text| spell(None, text, source.form)).collect::<String>();
    let edited = edits.before.keys().chain(edits.instead.keys());
    let respelled: BTreeMap<usize, usize> =
        edited.map(|it| &sentences[*it].lines).map(|it| (it.start, it.end)).collect();
    let mut text = banner.to_owned() + &added(&edits.first);
    let mut next = 0;
    let mut expected = None;
    while let Some(line) = source.lines.get(next) {
        if let Some(end) = respelled.get(&next) {
            let first = sentences.partition_point(|sentence| sentence.lines.start < next);
            for (number, sentence) in
                sentences.iter().enumerate().skip(first).take_while(|(_, it)| it.lines.start == next)
            {
                text += &(added(edits.before.get(&number).map_or(&[], |it| it)) + &marker(&line.location));
                text += &spell(sentence.label, edits.instead.get(&number).unwrap_or(&sentence.text), source.form);
            }
            next = *end;
            expected = None;
            continue;
        }
        if expected.as_ref() != Some(&line.location) {
            text += &marker(&line.location);
        }
        text.extend([&line.text, "\n"]);
        next += 1;
        expected = Some(Location { line: line.location.line.saturating_add(1), ..line.location.clone() });
    }
    narrow(&(text + &added(&edits.last)))
}
