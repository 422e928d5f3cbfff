//! Makes an automaton of the tasks, by the subset construction. A state stands for all the tasks that the latest call
//! may be, given the sites of the calls so far, and allows only what they all do.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::BitAnd;

use lop2_loop_abi::{LOP2_OPERATOR_SITE, State, Transition};

use super::sites::Sites;
use super::tasks::{Task, Tasks};
use crate::flow::Site;

/// A program that would need more has no chains.
const MOST_STATES: usize = 1 << 14;

pub const STRAY: &str = "the code round its call cannot be followed";

/// What one call may be.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Subset {
    pub tasks: BTreeSet<usize>,
    /// Whether it may also be a call that no flow shows.
    pub may_be_stray: bool,
}

pub struct Subsets {
    /// The first is for a call of which nothing is known.
    pub all: Vec<Subset>,
    pub transitions: Vec<Transition>,
}

impl Subsets {
    /// The `first` tasks and the `stray` sites are those that may follow unknown code.
    pub fn new(tasks: &Tasks, sites: &Sites, first: &[usize], stray: &[&Site]) -> Option<Self> {
        let by_site = |all: &mut dyn Iterator<Item = usize>| {
            let mut subsets: BTreeMap<i32, Subset> = BTreeMap::new();
            for task in all {
                let site = tasks.all[task].call.map_or(LOP2_OPERATOR_SITE, |call| sites.number(&call.site) as i32);
                subsets.entry(site).or_default().tasks.insert(task);
            }
            subsets
        };
        let mut after_unknown = by_site(&mut first.iter().copied());
        for site in stray.iter().map(|site| sites.number(site) as i32).chain([LOP2_OPERATOR_SITE]) {
            after_unknown.entry(site).or_default().may_be_stray = true;
        }

        let unknown = Subset { tasks: BTreeSet::new(), may_be_stray: true };
        let mut numbers = HashMap::from([(unknown.clone(), 0)]);
        let mut made = Self { all: vec![unknown], transitions: Vec::new() };
        let mut from = 0;
        while let Some(subset) = made.all.get(from) {
            let mut next = subset.tasks.iter().flat_map(|&task| &tasks.all[task].next).map(|(next, _)| *next);
            let mut by_call = if from == 0 { after_unknown.clone() } else { by_site(&mut next) };
            if subset.is_open(tasks) {
                for (site, target) in &mut by_call {
                    target.include(after_unknown.get(site));
                }
            }
            for (site, target) in by_call {
                let to = *numbers.entry(target).or_insert_with_key(|target| {
                    made.all.push(target.clone());
                    made.all.len() - 1
                });
                made.transitions.push(Transition { from: from as i32, site, to: to as i32 });
            }
            from += 1;
            if made.all.len() > MOST_STATES {
                return None;
            }
        }
        Some(made)
    }
}

impl Subset {
    fn include(&mut self, other: Option<&Self>) {
        if let Some(other) = other {
            self.tasks.extend(&other.tasks);
            self.may_be_stray |= other.may_be_stray;
        }
    }

    fn members<'t, 'a>(&self, tasks: &'t Tasks<'a>) -> impl Iterator<Item = &'t Task<'a>> + Clone {
        self.tasks.iter().map(|&task| &tasks.all[task])
    }

    fn is_open(&self, tasks: &Tasks) -> bool {
        self.may_be_stray || self.members(tasks).any(|task| task.paths.is_open)
    }

    /// Why its call may not wait, if so.
    pub fn end<'t>(&self, tasks: &'t Tasks) -> Option<&'t str> {
        let mut members = self.members(tasks);
        let has_results = |task: &Task| task.call.is_some_and(|call| !call.results.is_empty());
        let disagree =
            members.clone().any(|it| it.discards) && members.clone().any(|it| !it.discards && has_results(it));
        members
            .find_map(|task| task.end.as_deref())
            .or(self.may_be_stray.then_some(STRAY))
            .or(disagree.then_some("its results are read after some of its calls"))
    }

    pub fn state(&self, tasks: &Tasks) -> State {
        let is_open = self.is_open(tasks);
        if self.end(tasks).is_some() {
            return State { is_open, ..State::default() };
        }
        let members = || self.members(tasks);
        let results = |task: &Task| mask(task.call.iter().flat_map(|call| &call.results).map(|(position, _)| position));
        State {
            results: members().map(results).fold(u64::MAX, BitAnd::bitand),
            steady: members().map(|task| mask(task.steady.iter())).fold(u64::MAX, BitAnd::bitand),
            waits: true,
            discards: members().all(|task| task.discards),
            follows_pointers: members().any(|task| tasks.follows_pointers(task)),
            stores_through_pointers: members().any(Task::stores_through_pointers),
            is_open,
        }
    }
}

/// A position that has no bit is left out, which allows less.
fn mask<'a>(positions: impl Iterator<Item = &'a usize>) -> u64 {
    positions.filter_map(|&position| 1u64.checked_shl(position as u32)).sum()
}
