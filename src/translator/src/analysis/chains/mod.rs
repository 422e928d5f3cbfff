//! The proof that a loop may wait: on every path from its return to the call that runs it, nothing can tell.
//!
//! `graph` copies each function's flow for each of its callers, and `paths` goes from each loop to the next. `tasks`
//! ends a chain before whatever could tell, and `subsets` makes the automaton by which the library knows which copy of a
//! loop it has been called for. An exported function may also be called by code that was not read, unless the
//! program is `closed`.

mod closed;
mod graph;
mod liveness;
mod paths;
mod sites;
mod subsets;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};

use closed::Closed;
use graph::Graph;
use lop2_loop_abi::State;
use sites::Sites;
use subsets::Subsets;
use tasks::Tasks;

use super::program::{Defined, Program};
use crate::digest::digest;
use crate::flow::{Action, Site};
use crate::location::Location;
use crate::summary::Summary;
use crate::waiting::{Automaton, Outcome};

/// What is proved of some files, whose loops lead to no other file's but through unknown code.
pub struct Proof<'a> {
    /// Without this, none of their loops waits.
    pub automaton: Option<Automaton>,
    /// The files with loops.
    pub files: BTreeSet<usize>,
    /// Those, and all others that it was made from.
    pub all_files: BTreeSet<usize>,
    /// The functions that it was made from.
    pub relies_on: BTreeSet<Defined<'a>>,
    /// What may come of each call.
    pub outcomes: Vec<(Location, Outcome)>,
}

pub fn prove<'a>(program: &Program<'a>) -> Vec<Proof<'a>> {
    let mut closed = Closed::of(program);
    let graph = Graph::new(program, &closed.functions);
    if !closed.functions.iter().any(|&function| graph.has_tasks(function)) {
        closed.files.clear();
    }
    let tasks = Tasks::of(&graph);
    groups(program, &tasks, &closed.files)
        .into_iter()
        .map(|files| prove_group(program, &tasks, files, &closed.files))
        .collect()
}

/// What a file tells the library, so that an automaton can check that it is the file that was read.
pub fn digest_of(summary: &Summary) -> u64 {
    let functions = summary.functions.iter().map(|(symbol, it)| (symbol, &it.flow, &it.constants, &it.state));
    digest((Vec::from_iter(functions), &summary.stray_sites, &summary.callers))
}

fn sites_of(summary: &Summary) -> impl Iterator<Item = &Site> {
    let steps = summary.functions.values().flat_map(|function| &function.flow).flat_map(|flow| &flow.steps);
    let calls = steps.filter_map(|step| if let Action::Loop(call) = &step.action { Some(&call.site) } else { None });
    calls.chain(&summary.stray_sites)
}

/// One command may name the files of several programs, or files that the linker drops. So each group of files that
/// belong together has an automaton of its own. That has the sites of all the files that it relies on, and so those of
/// a `whole` program.
fn groups(program: &Program, tasks: &Tasks, whole: &BTreeSet<usize>) -> Vec<BTreeSet<usize>> {
    let summaries = program.summaries;
    let sites = Sites::new(summaries.iter().flat_map(|summary| sites_of(summary)));
    let mut by_site: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (file, summary) in summaries.iter().enumerate() {
        for site in sites_of(summary) {
            by_site.entry(sites.number(site)).or_default().insert(file);
        }
    }
    let with_tasks: BTreeSet<usize> =
        by_site.values().flatten().copied().chain(tasks.all.iter().map(|task| task.file)).collect();
    let by_task = tasks.all.iter().map(|task| {
        let files = task.functions().map(|function| function.file).chain([task.file]);
        files.filter(|file| with_tasks.contains(file)).collect()
    });
    let mut groups: Vec<BTreeSet<usize>> = Vec::new();
    let of_whole = Some(whole & &with_tasks).filter(|files| !files.is_empty());
    for mut files in by_site.into_values().chain(by_task).chain(of_whole) {
        let joined: Vec<_> = groups.extract_if(.., |group| !group.is_disjoint(&files)).collect();
        files.extend(joined.into_iter().flatten());
        groups.push(files);
    }
    groups
}

/// `whole` has the program's files if the proof takes them to be all, and is empty otherwise.
fn prove_group<'a>(
    program: &Program<'a>,
    tasks: &Tasks<'a>,
    files: BTreeSet<usize>,
    whole: &BTreeSet<usize>,
) -> Proof<'a> {
    let summaries = || files.iter().map(|&file| program.summaries[file]);
    let sites = Sites::new(summaries().flat_map(sites_of));
    let first: Vec<usize> = tasks.first.iter().copied().filter(|&task| files.contains(&tasks.all[task].file)).collect();
    let stray: Vec<&Site> = summaries().flat_map(|summary| &summary.stray_sites).collect();
    let Some(Subsets { all: subsets, transitions }) = Subsets::new(tasks, &sites, &first, &stray) else {
        let outcome = Outcome::Ends("its program has too many orders of loops to follow".into());
        let outcomes = summaries().flat_map(sites_of).map(|site| (site.location.clone(), outcome.clone())).collect();
        return Proof { automaton: None, all_files: files.clone(), files, relies_on: BTreeSet::new(), outcomes };
    };
    let states: Vec<State> = subsets.iter().map(|subset| subset.state(tasks)).collect();

    let mut outcomes = Vec::new();
    for (subset, state) in std::iter::zip(&subsets, &states) {
        let outcome = subset.end(tasks).map_or(Outcome::of(state), |reason| Outcome::Ends(reason.into()));
        let calls = subset.tasks.iter().filter_map(|&task| tasks.all[task].call);
        outcomes.extend(calls.map(|call| (call.site.location.clone(), outcome.clone())));
    }
    let of_stray = Outcome::Ends(subsets::STRAY.into());
    outcomes.extend(stray.iter().map(|site| (site.location.clone(), of_stray.clone())));
    outcomes.sort_by(|(a, this), (b, that)| (&a.file, a.line, this).cmp(&(&b.file, b.line, that)));
    outcomes.dedup();

    let own_tasks = tasks.all.iter().filter(|task| files.contains(&task.file));
    let relies_on: BTreeSet<Defined> = own_tasks.flat_map(|task| task.functions()).collect();
    let mut all_files: BTreeSet<usize> =
        relies_on.iter().map(|function| function.file).chain(files.union(whole).copied()).collect();
    if all_files.iter().any(|&file| program.summaries[file].callers.relies_on_main) {
        all_files.extend((0..program.summaries.len()).filter(|&file| program.summaries[file].callers.has_main));
    }
    let digests = all_files.iter().map(|&file| digest_of(program.summaries[file])).collect();
    let any_waits = states.iter().any(|state| state.waits);
    let automaton = any_waits.then_some(Automaton {
        digests,
        sites: sites.0,
        states,
        transitions,
        is_of_whole_program: !whole.is_empty(),
    });
    Proof { automaton, files, all_files, relies_on, outcomes }
}
