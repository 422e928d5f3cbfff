//! How one visit of a gathered loop finds its element's rows, and which of them it loads.

use super::body::row_type;
use crate::pattern::Pattern;
use crate::pattern::fusion::{Gather, MapColumn, Stage, VisitList, Word};

/// The fields of a visit's `rows`: each a dat, and the positions of the words that name its rows.
#[derive(Default)]
pub struct Loads(Vec<(usize, Vec<usize>)>);

impl Loads {
    fn field(&mut self, load: (usize, Vec<usize>)) -> String {
        let field = self.0.iter().position(|other| *other == load).unwrap_or_else(|| {
            self.0.push(load);
            self.0.len() - 1
        });
        format!("rows.field{field}")
    }

    /// The function that loads them.
    pub fn function(&self, pattern: &Pattern) -> String {
        let mut fields = String::new();
        let mut values = Vec::new();
        for (field, (dat, words)) in self.0.iter().enumerate() {
            fields += &format!("{} field{field}[{}]; ", row_type(*dat, &pattern.0[*dat]), words.len());
            let rows: Vec<String> = words.iter().map(|word| format!("p.table{dat}.load(visit[{word}])")).collect();
            values.push(format!("{{{}}}", rows.join(", ")));
        }
        format!("[&](const auto &visit) {{ struct Rows {{ {fields}}}; return Rows{{{}}}; }}", values.join(", "))
    }
}

/// What a visit's words are to one loop.
pub struct Visit<'a> {
    /// Those of its list.
    sides: &'a [MapColumn],
    words: Vec<Word>,
    loads: &'a mut Loads,
}

impl<'a> Visit<'a> {
    pub fn new(pattern: &Pattern, stage: &Stage, gather: &'a Gather, list: &VisitList, loads: &'a mut Loads) -> Self {
        let words = gather.words(list, pattern, stage.args.clone());
        Self { sides: &gather.sides[list.sides.clone()], words, loads }
    }

    /// A column's number among the sides.
    pub fn side(&self, column: Option<MapColumn>) -> Option<usize> {
        self.sides.iter().position(|side| Some(*side) == column)
    }

    /// The number of the row that a column leads to, or of the element.
    pub fn number(&self, column: Option<MapColumn>) -> String {
        if self.is_always_own(column) {
            return "n[k]".to_owned();
        }
        let words: Vec<String> = self.words_for(column).iter().map(|word| format!("visit[{word}]")).collect();
        self.choose(column, "n[k]", &format!("Row<int, {}>{{{{{}}}}}.values", words.len(), words.join(", ")))
    }

    /// The row of `dat` that a column leads to. The thread holds its own as `held`.
    pub fn row(&mut self, dat: usize, column: Option<MapColumn>, held: &str) -> String {
        if self.is_always_own(column) {
            return held.to_owned();
        }
        let field = self.loads.field((dat, self.words_for(column)));
        self.choose(column, held, &field)
    }

    fn is_always_own(&self, column: Option<MapColumn>) -> bool {
        self.sides.len() == 1 && self.side(column).is_some()
    }

    /// The positions of the words that may name a column's row. The visit's own side has none, so any other side's may.
    fn words_for(&self, column: Option<MapColumn>) -> Vec<usize> {
        let is_for_it = |word: Word| match word {
            Word::Element => column.is_none(),
            Word::Entry(listed) => column == Some(listed),
            Word::OtherSide(_) => self.side(column).is_some(),
        };
        (0..self.words.len()).filter(|&at| is_for_it(self.words[at])).collect()
    }

    /// A column's value, given the thread's `own` and an array of those that its words name.
    fn choose(&self, column: Option<MapColumn>, own: &str, named: &str) -> String {
        match self.side(column) {
            None => format!("{named}[0]"),
            Some(side) => format!("visit.for_side({side}, {own}, {named})"),
        }
    }
}
