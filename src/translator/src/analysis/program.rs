//! The files of a program, joined by their symbols as a linker would join them.

use std::collections::HashMap;

use crate::summary::{Function, Summary};
use crate::tree::Symbol;
use crate::usage::Usage;

pub struct Program<'a> {
    pub summaries: &'a [&'a Summary],
    exported: HashMap<&'a Symbol, Vec<Defined<'a>>>,
}

/// A function, and the file that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Defined<'a> {
    pub file: usize,
    pub symbol: &'a Symbol,
}

impl<'a> Program<'a> {
    pub fn new(summaries: &'a [&'a Summary]) -> Self {
        let mut exported: HashMap<_, Vec<_>> = HashMap::new();
        for (file, summary) in summaries.iter().enumerate() {
            for (symbol, _) in summary.functions.iter().filter(|(_, function)| function.is_exported) {
                exported.entry(symbol).or_default().push(Defined { file, symbol });
            }
        }
        Self { summaries, exported }
    }

    /// What a symbol may mean in a file. One command may name the files of several programs, and so there may be
    /// several definitions.
    pub fn definitions(&self, file: usize, symbol: &Symbol) -> Vec<Defined<'a>> {
        match self.summaries[file].functions.get_key_value(symbol) {
            Some((symbol, _)) => vec![Defined { file, symbol }],
            None => self.exported.get(symbol).cloned().unwrap_or_default(),
        }
    }

    /// What a symbol is sure to mean in a file.
    pub fn resolve(&self, file: usize, symbol: &Symbol) -> Option<Defined<'a>> {
        <[Defined; 1]>::try_from(self.definitions(file, symbol)).ok().map(|[only]| only)
    }

    /// What a function does through its parameters, if all that it may be in a file agree on that.
    pub fn effects(&self, file: usize, symbol: &Symbol) -> Option<&'a [Usage]> {
        let mut all = self.definitions(file, symbol).into_iter().map(|it| self.function(it).effects.as_deref());
        let first = all.next()?;
        first.filter(|_| all.all(|other| other == first))
    }

    pub fn functions(&self) -> impl Iterator<Item = Defined<'a>> {
        let files = self.summaries.iter().enumerate();
        files.flat_map(|(file, summary)| summary.functions.keys().map(move |symbol| Defined { file, symbol }))
    }

    pub fn function(&self, Defined { file, symbol }: Defined) -> &'a Function {
        &self.summaries[file].functions[symbol]
    }
}
