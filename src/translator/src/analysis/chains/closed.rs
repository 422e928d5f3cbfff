//! Whether the files are a whole program, so that their exported functions have no callers but those that they show.
//!
//! They are if one has `main`, and nothing that this leads to can call a file that was not read.

use std::collections::BTreeSet;

use crate::analysis::program::{Defined, Program};
use crate::flow::Action;
use crate::summary::Provider;
use crate::word_list::is_listed;

/// The functions of libraries whose headers are often found by `-I`, and so look like the program's own.
const LIBRARIES: &str = "MPI_* H5* METIS_* ParMETIS_*";

#[derive(Default)]
pub struct Closed<'a> {
    /// The files that `main` needs.
    pub files: BTreeSet<usize>,
    /// The exported functions that only the steps of flows call.
    pub functions: BTreeSet<Defined<'a>>,
}

impl<'a> Closed<'a> {
    pub fn of(program: &Program<'a>) -> Self {
        let Some(files) = needed_by_main(program) else { return Self::default() };
        let all = || program.summaries.iter().map(|summary| &summary.callers);
        let mut unresolved = BTreeSet::new();
        for caller in program.functions() {
            for step in program.function(caller).flow.iter().flat_map(|flow| &flow.steps) {
                if let Action::Call { callee, .. } = &step.action {
                    unresolved.extend(program.resolve(caller.file, callee).is_none().then_some(callee));
                }
            }
        }
        let is_closed = |function: &Defined| {
            let name = program.summaries[function.file].callers.by_name.get(function.symbol);
            name.is_some_and(|name| !all().any(|it| it.other_uses.contains(name)))
                && !unresolved.contains(function.symbol)
        };
        let functions =
            program.functions().filter(|function| files.contains(&function.file)).filter(is_closed).collect();
        Self { files, functions }
    }
}

fn needed_by_main(program: &Program) -> Option<BTreeSet<usize>> {
    let summaries = program.summaries;
    let mut pending: Vec<usize> = (0..summaries.len()).filter(|&file| summaries[file].callers.has_main).collect();
    if pending.len() != 1 || !summaries.iter().all(|summary| summary.callers.calls_only_by_name) {
        return None;
    }
    let mut files = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if !files.insert(file) {
            continue;
        }
        let calls = summaries[file].functions.values().flat_map(|function| &function.calls);
        let own = calls.filter(|(_, call)| call.provider == Provider::Program).map(|(symbol, _)| symbol);
        for symbol in own.chain(&summaries[file].callers.needs).filter(|symbol| !is_listed(LIBRARIES, symbol)) {
            let definitions = program.definitions(file, symbol);
            definitions.first()?;
            pending.extend(definitions.into_iter().map(|definition| definition.file));
        }
    }
    Some(files)
}
