//! Plans for loops whose results follow their elements' numbers, and not where those are stored or who runs them.

use std::rc::Rc;

use super::declared::fill_halo;
use super::deferral::Simulation;
use super::threads::timed;
use super::{Declared, Deferral, LevelPlan, Pieces, Queues, ThreadPlan, levels};
use crate::base::{Access, Local, Result, SetId};
use crate::mesh::Mesh;
use crate::pattern::{Column, Conflicts, Reach, Section};
use crate::store::{Cache, HaloRead, Store};
use crate::task::{Analysis, Grain, Kernel, Loop};

#[derive(Clone)]
pub struct OrderedPlan {
    pub numbers: Rc<Declared>,
    /// How its writes through maps are kept in their order.
    pub sequence: Sequence,
    pub threads: usize,
}

/// The ways to keep writes through maps in order.
#[derive(Clone)]
pub enum Sequence {
    /// They only add numbers. The CPU runs its usual schedule, and defers the increments that are not yet due.
    Pieces(Rc<PiecePlan>),
    /// The same on a device, which stages them all.
    Staged,
    /// An element runs at a later level than those before it that share a row with it.
    Levels(LevelsKey, Rc<LevelPlan>),
}

/// A loop's pieces, and a plan for each of its streams.
pub struct PiecePlan {
    pub pieces: Pieces,
    pub deferrals: Vec<Deferral>,
}

/// All that tells one loop's pieces from another's.
#[derive(PartialEq, Eq, Hash)]
struct PiecesKey {
    set: SetId,
    reach: Reach,
    /// Each stream's.
    columns: Vec<Vec<Column>>,
    threads: usize,
    /// A scalar kernel may not: it would add to a row step by step, or fuse a product with the addition.
    may_add_in_place: bool,
}

/// All that tells one loop's levels from another's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LevelsKey {
    set: SetId,
    reach: Reach,
    columns: Rc<[Column]>,
    refreshes: bool,
    is_sequential: bool,
    in_declared_order: bool,
}

#[derive(Default)]
pub struct OrderedPlans {
    declared: Cache<SetId, Rc<Declared>>,
    former: Cache<SetId, Rc<Declared>>,
    pieces: Cache<PiecesKey, Rc<PiecePlan>>,
    levels: Cache<LevelsKey, Rc<LevelPlan>>,
}

impl OrderedPlans {
    /// Collective, the first time for a set and for its levels.
    pub fn by_declared_numbers(
        &mut self,
        store: &Store,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel,
        threads: usize,
    ) -> Result<OrderedPlan> {
        let declare = |&set: &SetId| timed(store, call, || Ok(Declared::of(store, set)));
        let numbers = self.declared.get_or_make(store.version(&[]), call.set, declare)?;
        let pattern = &analysis.pattern;
        let sequence = if pattern.needs_colours() || pattern.is_sequential() || kernel.in_declared_order {
            self.levels(store, call, analysis, kernel, &numbers)?
        } else if kernel.device.is_some() {
            Sequence::Staged
        } else {
            self.pieces(store, call, analysis, kernel.grain, threads, &numbers)?
        };
        Ok(OrderedPlan { numbers, sequence, threads })
    }

    /// For this rank's part of a loop that writes through no map.
    pub fn by_former_numbers(
        &mut self,
        store: &Store,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel,
        threads: usize,
    ) -> Result<OrderedPlan> {
        let number = |&set: &SetId| Ok(Rc::new(Declared::as_formerly(&store.mesh[set])));
        let numbers = self.former.get_or_make(store.version(&[]), call.set, number)?;
        let sequence = self.pieces(store, call, analysis, kernel.grain, threads, &numbers)?;
        Ok(OrderedPlan { numbers, sequence, threads })
    }

    fn pieces(
        &mut self,
        store: &Store,
        call: &Loop<'_>,
        analysis: &Analysis,
        grain: Grain,
        threads: usize,
        numbers: &Declared,
    ) -> Result<Sequence> {
        let columns = analysis.streams.iter().map(|stream| stream.columns.clone()).collect();
        let key = PiecesKey {
            set: call.set,
            reach: analysis.reach,
            columns,
            threads,
            may_add_in_place: grain == Grain::Lanes,
        };
        let contested = &*analysis.contested_columns;
        let plan = |key: &PiecesKey| timed(store, call, || plan_pieces(&store.mesh, key, contested, numbers));
        self.pieces.get_or_make(store.version(contested), key, plan).map(Sequence::Pieces)
    }

    fn levels(
        &mut self,
        store: &Store,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel,
        numbers: &Declared,
    ) -> Result<Sequence> {
        let key = LevelsKey {
            set: call.set,
            reach: analysis.reach,
            columns: Rc::clone(&analysis.contested_columns),
            refreshes: store.comm().size() > 1 && needs_current_halos(call, analysis),
            is_sequential: analysis.pattern.is_sequential(),
            in_declared_order: kernel.in_declared_order,
        };
        let plan = |key: &LevelsKey| timed(store, call, || plan_levels(store, key, numbers));
        let plan = self.levels.get_or_make(store.joint_version(&key.columns), key.clone(), plan)?;
        Ok(Sequence::Levels(key, plan))
    }
}

fn plan_pieces(mesh: &Mesh, key: &PiecesKey, contested: &[Column], numbers: &Declared) -> Result<PiecePlan> {
    let conflicts = Conflicts::new(mesh, contested);
    let plan =
        |section: Section| ThreadPlan::new(section.elements(mesh[key.set].sizes, key.reach), &conflicts, key.threads);
    let order = if key.columns.is_empty() { Vec::new() } else { numbers.order() };
    let queues: Vec<_> = key.columns.iter().map(|columns| Queues::new(mesh, columns, &order)).collect::<Result<_>>()?;
    let mut simulations: Vec<_> = queues.iter().map(|queues| Simulation::new(queues, key.may_add_in_place)).collect();
    let pieces = Pieces::new(&Section::ALL.map(plan), |batch| {
        simulations.iter_mut().fold(true, |plain, simulation| simulation.is_plain(batch.clone()) & plain)
    });
    drop(simulations);
    let deferrals = queues.iter().map(|queues| Deferral::new(&pieces, queues, key.may_add_in_place));
    Ok(PiecePlan { deferrals: deferrals.collect::<Result<_>>()?, pieces })
}

fn plan_levels(store: &Store, key: &LevelsKey, declared: &Declared) -> Result<LevelPlan> {
    let sizes = store.mesh[key.set].sizes;
    let conflicts = Conflicts::new(&store.mesh, &key.columns);
    let mut elements: Vec<Local> = (0..Section::Exec.elements(sizes, key.reach).end).map(Local::new).collect();
    if key.is_sequential || key.in_declared_order {
        elements.sort_by_key(|element| declared.number(element.index()));
    }
    if key.in_declared_order {
        return Ok(LevelPlan::in_turn(elements, sizes.owned));
    }
    let key_of = |element| levels::key(declared.number(element), key.columns.len());
    let keys: Vec<u64> = (0..sizes.runnable()).map(key_of).collect();
    let share =
        |turns: &mut [u64]| conflicts.sets().for_each(|(set, targets)| fill_halo(store, set, &mut turns[targets]));
    let (levels, count) = levels::levels(&conflicts, &keys, key.refreshes.then_some((store.comm(), &share)))?;
    Ok(LevelPlan::new(&elements, sizes.owned, &levels, count, key.refreshes))
}

/// Whether a halo row that is out of date could spoil anything but itself. Its owner runs all of its elements too.
fn needs_current_halos(call: &Loop<'_>, analysis: &Analysis) -> bool {
    let Analysis { pattern, contested_columns, .. } = analysis;
    let writes_own_rows = pattern.dats().any(|(position, arg)| arg.access.writes() && !pattern.is_contested(position));
    let has_other_results = writes_own_rows || analysis.reduces() || pattern.is_sequential();
    contested_reads(call, analysis).next().is_some() && (contested_columns.len() > 1 || has_other_results)
}

/// The dats of which an element may read what another has written in the same loop.
pub fn contested_reads(call: &Loop<'_>, analysis: &Analysis) -> impl Iterator<Item = HaloRead> {
    let contested = call.args.iter().enumerate().filter(|(position, _)| analysis.pattern.is_contested(*position));
    let read =
        contested.filter_map(|(_, arg)| arg.dat()).filter(|arg| matches!(arg.access, Access::Read | Access::ReadWrite));
    read.map(|arg| HaloRead { dat: arg.dat, map: None })
}
