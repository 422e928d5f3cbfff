//! `LOP2_REPRODUCIBLE`: loops whose results depend on the elements' declared numbers, and not on where they are stored
//! or who runs them. `docs/reproducible.md` has the promise, and `docs/design.md` the method.

mod declared;
mod device;
mod host;
mod room;
mod streams;
mod tally;
mod tree;
mod worker;

use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::super::{HaloRead, Place, Runtime};
use super::{Analysis, Arg, Kernel, Loop, Reducer, Stopwatch};
use crate::base::{Access, Arithmetic, Local, Result, SetId};
use crate::plan::{self, Column, Conflicts, LevelPlan, Reach, Section};
use crate::profile::LoopId;
use crate::profile::format::ActivityKind;
use crate::runtime::DeviceCode;
use crate::sys::float::StandardMode;
pub use declared::Declared;
use host::HostRun;
pub use streams::Stream;
use tally::{Rules, Tally};
use tree::{Nodes, Tree};

/// How a body must be called for every element to get the same arithmetic. Compilers fuse multiplications with
/// additions as they see fit, and may see that differently in a vector loop and in its remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// On whole batches of SIMD lanes. It adds each element's increments to a row in one step.
    Lanes,
    /// On any range.
    Ranges,
    /// On one element at a time.
    Elements,
}

/// All that tells one loop's levels from another's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LevelsKey {
    set: SetId,
    reach: Reach,
    columns: Vec<Column>,
    refreshes: bool,
    is_sequential: bool,
    in_declared_order: bool,
}

/// What reproducible loops keep from call to call. It holds until rows move.
#[derive(Default)]
pub struct State {
    declared: FxHashMap<SetId, Rc<Declared>>,
    /// For [`Runtime::run_tallied`].
    former: FxHashMap<SetId, Rc<Declared>>,
    levels: FxHashMap<LevelsKey, Rc<LevelPlan>>,
    /// Whether two elements of a set meet at a row of these columns, on any rank.
    meetings: FxHashMap<(SetId, Vec<Column>), bool>,
    host: host::HostState,
}

/// What a rank's elements have made of a loop's globals.
struct Outcome {
    tally: Tally,
    /// For each sum of the program's own type.
    own_terms: Vec<Nodes>,
}

impl Loop<'_> {
    /// Whether it has a sum of the program's own type, which only the host can make reproducible.
    pub fn sums_an_own_type(&self) -> bool {
        self.args.iter().any(|arg| {
            matches!(arg, Arg::Global(global, Access::Increment) if matches!(global.arithmetic, Some(Arithmetic::User(_))))
        })
    }
}

impl Runtime {
    /// Collective. Runs a loop whose data is in place and whose halo exchange has begun, and folds its globals.
    pub(super) fn run_reproducibly(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel<'_>,
        device: Option<(&DeviceCode<'_>, LoopId)>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let Analysis { pattern, record, .. } = analysis;
        let planning = self.pool.pause();
        let declared = self.declared(call.set, watch);
        let needs_levels = pattern.needs_colours() || pattern.is_sequential() || kernel.in_declared_order;
        let levels = needs_levels.then(|| self.levels(call, analysis, kernel, &declared, watch)).transpose()?;
        drop(planning);

        let reducer = Reducer { record, args: call.args };
        let start = reducer.start();
        let rules = Rules::new(&reducer, &start);
        let mut outcome = Outcome { tally: Tally::new(&reducer, &start), own_terms: Vec::new() };
        let threads = if kernel.threaded && !pattern.is_sequential() { self.pool.threads() } else { 1 };
        let run = HostRun { call, analysis, kernel, rules: &rules, declared: &declared, threads };
        match (device, &levels) {
            (Some(device), levels) => self.run_on_device_in_order(&run, device, levels.as_ref(), &mut outcome, watch),
            (None, Some((_, plan))) => self.run_in_levels(&run, plan, &mut outcome, watch),
            (None, None) => self.run_in_pieces(&run, &mut outcome, watch),
        }?;
        if record.folded_bytes() > 0 {
            let waiting = Instant::now();
            let _uncounted = self.pool.pause();
            reducer.replace(&self.total(&reducer, &rules, &declared, outcome), &start);
            if self.comm.size() > 1 {
                watch.add_reduction(waiting);
            }
        }
        Ok(())
    }

    /// Runs this rank's part of a loop in [`super::Order::Tallied`], and folds it into the program's variables.
    pub(super) fn run_tallied(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        reducer: &Reducer<'_>,
        kernel: &Kernel<'_>,
        threads: usize,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let former = self.reproducible.former.entry(call.set);
        let former = Rc::clone(former.or_insert_with(|| Rc::new(Declared::as_formerly(&self.mesh[call.set]))));
        let start = reducer.start();
        let rules = Rules::new(reducer, &start);
        let mut outcome = Outcome { tally: Tally::new(reducer, &start), own_terms: Vec::new() };
        let run = HostRun { call, analysis, kernel, rules: &rules, declared: &former, threads };
        self.run_in_pieces(&run, &mut outcome, watch)?;
        let _mode = StandardMode::enter();
        reducer.commit(&outcome.tally.into_record(&rules), &start);
        Ok(())
    }

    /// Collective. The record of a loop's results.
    fn total(&self, reducer: &Reducer<'_>, rules: &Rules<'_>, declared: &Declared, outcome: Outcome) -> Vec<u8> {
        let _mode = StandardMode::enter();
        let Outcome { mut tally, mut own_terms } = outcome;
        let across_ranks = self.comm.size() > 1 && !self.options.skip_rank_reductions;
        tally.add_variables(rules, reducer);
        if across_ranks {
            tally.merge_ranks(rules, self.comm());
        }
        let mut total = tally.into_record(rules);
        own_terms.resize(rules.own_sums().count(), Nodes::default());
        for (field, terms) in rules.own_sums().zip(&own_terms) {
            let tree = Tree { field, arithmetic: rules.arithmetic(field) };
            let sums = &mut total[field.bytes.clone()];
            if across_ranks {
                tree.add_all(self.comm(), &declared.blocks, terms, sums)
            } else {
                tree.add_own(terms, sums)
            }
        }
        total
    }

    /// Collective, the first time for a set.
    fn declared(&mut self, set: SetId, watch: &mut Stopwatch) -> Rc<Declared> {
        if !self.reproducible.declared.contains_key(&set) {
            let start = Instant::now();
            self.reproducible.declared.insert(set, Rc::new(Declared::of(self, set)));
            watch.add_chore(ActivityKind::Plan, start);
        }
        Rc::clone(&self.reproducible.declared[&set])
    }

    /// Collective, the first time for a key.
    fn levels(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel<'_>,
        declared: &Declared,
        watch: &mut Stopwatch,
    ) -> Result<(LevelsKey, Rc<LevelPlan>)> {
        let key = LevelsKey {
            set: call.set,
            reach: analysis.reach,
            columns: analysis.contested_columns.clone(),
            refreshes: self.comm.size() > 1 && needs_current_halos(call, analysis),
            is_sequential: analysis.pattern.is_sequential(),
            in_declared_order: kernel.in_declared_order,
        };
        if !self.reproducible.levels.contains_key(&key) {
            let start = Instant::now();
            self.reproducible.levels.insert(key.clone(), Rc::new(self.plan_levels(&key, declared)?));
            watch.add_chore(ActivityKind::Plan, start);
        }
        let plan = Rc::clone(&self.reproducible.levels[&key]);
        Ok((key, plan))
    }

    fn plan_levels(&self, key: &LevelsKey, declared: &Declared) -> Result<LevelPlan> {
        let sizes = self.mesh[key.set].sizes;
        let conflicts = Conflicts::new(&self.mesh, &key.columns);
        let mut elements: Vec<Local> = (0..Section::Exec.elements(sizes, key.reach).end).map(Local::new).collect();
        if key.is_sequential || key.in_declared_order {
            elements.sort_by_key(|element| declared.number(element.index()));
        }
        if key.in_declared_order {
            return Ok(LevelPlan::in_turn(elements, sizes.owned));
        }
        let key_of = |element| plan::key(declared.number(element), key.columns.len());
        let keys: Vec<u64> = (0..sizes.runnable()).map(key_of).collect();
        let share =
            |turns: &mut [u64]| conflicts.sets().for_each(|(set, targets)| self.fill_halo(set, &mut turns[targets]));
        let (levels, count) = plan::levels(&conflicts, &keys, key.refreshes.then_some((self.comm(), &share)))?;
        Ok(LevelPlan::new(&elements, sizes.owned, (&levels, count), key.refreshes))
    }

    /// Collective, the first time for a set and its maps. Whether two elements reach one row of the dat at `position`.
    pub(super) fn elements_meet(&mut self, call: &Loop<'_>, analysis: &Analysis, position: usize) -> bool {
        let is_same_dat =
            |other: usize| analysis.pattern.0[other].same_dat_as == analysis.pattern.0[position].same_dat_as;
        let key = (call.set, call.columns(&self.mesh, is_same_dat));
        if let Some(known) = self.reproducible.meetings.get(&key) {
            return *known;
        }
        let conflicts = Conflicts::new(&self.mesh, &key.1);
        let mut visitors = vec![None; conflicts.targets()];
        let meet_here = (0..Section::Exec.elements(self.mesh[call.set].sizes, analysis.reach).end).any(|element| {
            conflicts.touched(element..element + 1).any(|row| *visitors[row].get_or_insert(element) != element)
        });
        let meet = self.comm().sum(meet_here.into()) > 0;
        self.reproducible.meetings.insert(key, meet);
        meet
    }

    /// Collective. Shows other ranks what a level has written.
    fn refresh_contested(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        place: Place,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let reads: Vec<HaloRead> = contested_reads(call, analysis).collect();
        reads.iter().for_each(|read| self.mark_written(read.dat, place));
        let account = self.times.id(call.name);
        self.begin_exchange(&reads, place, Some(account))?;
        self.await_halos(watch)
    }
}

/// Whether a halo row that is out of date could spoil anything but itself. Its owner runs all of its elements too.
fn needs_current_halos(call: &Loop<'_>, analysis: &Analysis) -> bool {
    let Analysis { pattern, record, contested_columns, .. } = analysis;
    let writes_own_rows = pattern.dats().any(|(position, arg)| arg.access.writes() && !pattern.is_contested(position));
    let has_other_results = writes_own_rows || record.folded_bytes() > 0 || pattern.is_sequential();
    contested_reads(call, analysis).next().is_some() && (contested_columns.len() > 1 || has_other_results)
}

/// The dats of which an element may read what another has written in the same loop.
fn contested_reads(call: &Loop<'_>, analysis: &Analysis) -> impl Iterator<Item = HaloRead> {
    let contested = call.args.iter().enumerate().filter(|(position, _)| analysis.pattern.is_contested(*position));
    let read =
        contested.filter_map(|(_, arg)| arg.dat()).filter(|arg| matches!(arg.access, Access::Read | Access::ReadWrite));
    read.map(|arg| HaloRead { dat: arg.dat, map: None })
}
