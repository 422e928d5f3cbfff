//! How one visit of a gathered loop finds its element's rows, and which of them it loads.

use super::body::row_type;
use crate::pattern::Pattern;
use crate::pattern::fusion::{Gather, MapColumn, Stage, VisitList, Word};

pub struct Visit<'a> {
    pattern: &'a Pattern,
    /// Those of its list.
    sides: &'a [MapColumn],
    words: Vec<Word>,
    /// The fields of `rows`: each a dat, and the words that name its rows.
    loads: Vec<(usize, Vec<Word>)>,
}

impl<'a> Visit<'a> {
    pub fn new(pattern: &'a Pattern, stage: &Stage, gather: &'a Gather, list: &VisitList) -> Self {
        let words = gather.words(list, pattern, stage.args.clone());
        Self { pattern, sides: &gather.sides[list.sides.clone()], words, loads: Vec::new() }
    }

    /// A column's number among the sides.
    pub fn side(&self, column: Option<MapColumn>) -> Option<usize> {
        self.sides.iter().position(|side| Some(*side) == column)
    }

    /// The number of the row that a column leads to, or of the element.
    pub fn number(&self, column: Option<MapColumn>) -> String {
        let words: Vec<String> = self.words_for(column).into_iter().map(|word| self.word(word)).collect();
        self.choose(column, "n[k]", &format!("Row<int, {}>{{{{{}}}}}.values", words.len(), words.join(", ")))
    }

    /// The row of `dat` that a column leads to. The thread holds its own as `held`.
    pub fn row(&mut self, dat: usize, column: Option<MapColumn>, held: &str) -> String {
        let load = (dat, self.words_for(column));
        if !load.1.is_empty() && !self.loads.contains(&load) {
            self.loads.push(load.clone());
        }
        let field = self.loads.iter().position(|other| *other == load).unwrap_or_default();
        self.choose(column, held, &format!("rows.field{field}"))
    }

    /// The function that loads `rows`.
    pub fn loader(&self) -> String {
        let mut fields = String::new();
        let mut values = Vec::new();
        for (field, (dat, words)) in self.loads.iter().enumerate() {
            fields += &format!("{} field{field}[{}]; ", row_type(*dat, &self.pattern.0[*dat]), words.len());
            let rows: Vec<String> =
                words.iter().map(|&word| format!("p.table{dat}.load({})", self.word(word))).collect();
            values.push(format!("{{{}}}", rows.join(", ")));
        }
        format!("[&](const auto &visit) {{ struct Rows {{ {fields}}}; return Rows{{{}}}; }}", values.join(", "))
    }

    /// The words that may name a column's row. A side's may be any other side's, as the visit's own has none.
    fn words_for(&self, column: Option<MapColumn>) -> Vec<Word> {
        match self.side(column) {
            Some(_) => (0..self.sides.len() - 1).map(Word::OtherSide).collect(),
            None => vec![column.map_or(Word::Element, Word::Entry)],
        }
    }

    fn word(&self, word: Word) -> String {
        format!("visit[{}]", self.words.iter().position(|it| *it == word).expect("a visit lists what its loop needs"))
    }

    /// A column's value, given the thread's `own` and an array of those that its words name.
    fn choose(&self, column: Option<MapColumn>, own: &str, named: &str) -> String {
        match self.side(column) {
            None => format!("{named}[0]"),
            Some(_) if self.sides.len() == 1 => own.to_owned(),
            Some(side) => format!("visit.for_side({side}, {own}, {named})"),
        }
    }
}
