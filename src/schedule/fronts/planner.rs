//! Decides which loops run in fronts, and keeps their plans. It counts, and never times, so that every run decides alike.

use std::cell::{Cell, OnceCell};
use std::cmp::min_by_key;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use super::Fronts;
use super::blocks::Targets;
use super::division::Division;
use super::graph::{Chain, Graph};
use super::signature::{Cost, Signature};
use super::simulation::{FORK_AND_JOIN, Pace, simulate};
use crate::base::{DatId, MapId, Result};
use crate::events::ActivityKind;
use crate::mesh::layout::WORTH_SHARING;
use crate::schedule::threads::{Phase, ThreadPlans};
use crate::store::{Cache, PerEpoch, Place, Store, edits};
use crate::task::{Loop, LoopTask, Order, Task};

/// Dats that take less than this for each thread stay in its cache from loop to loop anyway.
const CACHE_BYTES: usize = 1 << 20;
/// Otherwise a thread turns to the next loop after this much work.
const LONGEST_RUN: Cost = 256 << 10;
/// The model knows of no cache, so such fronts still gain if it finds them this much slower, in percent.
const WORTH_OF_THE_CACHE: Cost = 7;
/// Threads that are far apart in a chain hold one another up. If that makes it so many percent slower, they try again
/// with so many loops in a sweep.
const WORTH_A_RETRY: Range<Cost> = 102..115;
const SHALLOW: usize = 5;
/// How late another thread may be, in percent of the chain's time.
const SLACK: Cost = 10;
/// Of planning one block of one loop.
const PLANNING: Cost = 10_000;
/// A program whose chains keep changing gets no more plans, once they take this, and a tenth as much as a chain's dats.
const KEPT_BYTES: usize = 8 << 20;

/// Why some loops run one by one.
type Refusal = &'static str;

/// What is known of a signature.
struct Known {
    calls: Cell<u64>,
    /// After so many, the chain has taken as long as planning it will.
    calls_to_plan: u64,
    plan: OnceCell<Result<Rc<Fronts>, Refusal>>,
}

#[derive(Default)]
pub struct FrontPlanner {
    chains: Cache<Signature, Rc<Known>>,
    kept_bytes: PerEpoch<usize>,
    /// By the lengths of the blocks at a map's two ends.
    targets: Cache<(MapId, usize, usize), Option<Rc<Targets>>>,
}

impl FrontPlanner {
    /// How many of the first `tasks` could run in fronts.
    pub fn candidates(tasks: &[Task], store: &Store) -> usize {
        if store.gaps.exist() || store.edits.may_go_unseen {
            return 0;
        }
        let threads = tasks[0].as_loop().map(|work| threads_of(work, store));
        let may_join = |work: &LoopTask| Some(threads_of(work, store)) == threads && is_plain(work, store);
        tasks.iter().take_while(|task| task.place == Place::Host && task.as_loop().is_some_and(may_join)).count()
    }

    /// The plan for some candidates. `exchanged` has the dats whose halos are exchanged before each.
    pub fn plan(
        &mut self,
        tasks: &[Task],
        exchanged: &[Vec<DatId>],
        thread_plans: &mut ThreadPlans,
        store: &mut Store,
    ) -> Result<Result<Rc<Fronts>, Refusal>> {
        let loops = || tasks.iter().filter_map(Task::as_loop);
        let threads = loops().next().map_or(1, |work| threads_of(work, store));
        let is_worth_a_look = |work: &LoopTask| match threads {
            1 => work.checked.analysis.traffic > CACHE_BYTES / 2,
            _ => store.mesh[work.checked.set].sizes.owned >= WORTH_SHARING,
        };
        if !loops().any(is_worth_a_look) {
            return Ok(Err("its loops are short"));
        }
        let exchanged = exchanged.iter().map(Vec::as_slice).chain(std::iter::repeat(&[][..]));
        let signature = Signature::new(&store.mesh, loops().zip(exchanged), threads, store.comm().size());
        for map in signature.maps() {
            edits::settle_map(store, map)?;
        }
        let Some(known) = self.count(&signature, store)? else { return Ok(Err("too many chains have plans")) };
        if known.calls.get() <= known.calls_to_plan {
            return Ok(Err("it has not run often enough to repay a plan"));
        }
        if let Some(plan) = known.plan.get() {
            return Ok(plan.clone());
        }
        let one_by_one = duration_one_by_one(tasks, &signature, thread_plans, store)?;
        let started = Instant::now();
        let plan = self.make(&signature, one_by_one, store)?;
        store.context.events.activity(ActivityKind::Plan, &tasks[0].name, started);
        *self.kept_bytes.get_mut(store.epoch()) += plan.as_ref().map_or(0, |plan| plan.bytes());
        Ok(known.plan.get_or_init(|| plan).clone())
    }

    /// Counts a call, unless its signature is new and there is no room for it.
    fn count(&mut self, signature: &Signature, store: &Store) -> Result<Option<Rc<Known>>> {
        let version = store.version_of_maps(signature.maps());
        let kept_bytes = self.kept_bytes.get_mut(store.epoch());
        let known = match self.chains.get(version, signature) {
            Some(known) => Rc::clone(known),
            None if *kept_bytes > KEPT_BYTES + signature.bytes / 10 => return Ok(None),
            None => {
                *kept_bytes += signature.own_bytes();
                let calls_to_plan = calls_to_plan(signature, store);
                let known = Known { calls: Cell::new(0), calls_to_plan, plan: OnceCell::new() };
                self.chains.get_or_make(version, signature.clone(), |_| Ok(Rc::new(known)))?
            }
        };
        known.calls.update(|calls| calls + 1);
        Ok(Some(known))
    }

    fn make(&mut self, signature: &Signature, one_by_one: Cost, store: &Store) -> Result<Result<Rc<Fronts>, Refusal>> {
        let mesh = &store.mesh;
        let division = &Division::new(mesh, signature);
        let mut targets = BTreeMap::new();
        for map in signature.maps() {
            let [from, to] = [mesh[map].from, mesh[map].to].map(|set| division.blocks(set));
            let find = |_: &_| Ok(Targets::of(mesh[map].local(), from, to, store.context.loop_pool()).map(Rc::new));
            match self.targets.get_or_make(store.version_of_maps([map].into_iter()), (map, from.len, to.len), find)? {
                Some(found) => targets.insert(map, found),
                None => return Ok(Err("a map's entries are scattered")),
            };
        }
        let halos = store.distribution.halos();
        let graph = Graph::new(&Chain { mesh, halos, signature, division, targets: &targets });
        let is_cached = signature.bytes / signature.threads < CACHE_BYTES;
        let longest_run = if is_cached { Cost::MAX } else { LONGEST_RUN };
        let pace = Pace { depth: usize::MAX, longest_run, slack: one_by_one * SLACK / 100 };
        let mut schedule = simulate(&graph, signature.threads, pace);
        if signature.loops.len() > SHALLOW && WORTH_A_RETRY.contains(&(100 * schedule.duration / one_by_one.max(1))) {
            let shallow = simulate(&graph, signature.threads, Pace { depth: SHALLOW, ..pace });
            schedule = min_by_key(schedule, shallow, |it| it.duration);
        }
        let allowed = one_by_one + if is_cached { 0 } else { one_by_one * WORTH_OF_THE_CACHE / 100 };
        if schedule.duration > allowed {
            return Ok(Err("fronts would not be faster"));
        }
        Ok(Ok(Rc::new(Fronts::new(mesh, signature, &graph, &schedule))))
    }
}

fn threads_of(work: &LoopTask, store: &Store) -> usize {
    if work.kernel.threaded { store.context.pool.threads() } else { 1 }
}

/// Whether a loop's blocks may run in any order that keeps their dependences, on copies of its results.
fn is_plain(work: &LoopTask, store: &Store) -> bool {
    let LoopTask { checked, args, kernel, .. } = work;
    let mesh = &store.mesh;
    let has_its_holders_rows = |dat: DatId| {
        let holder = &mesh[mesh.holder(dat)];
        holder.set == mesh[dat].set && holder.shape.row_bytes() == mesh[dat].shape.row_bytes()
    };
    matches!(work.order().at_present(store), Order::Stored | Order::Tallied)
        && !kernel.in_declared_order
        && !checked.analysis.pattern.is_sequential()
        // By itself, one thread writes the program's variables in place, and so may go beyond their declared dims.
        && (threads_of(work, store) > 1 || checked.analysis.record.fields.is_empty() || checked.has_bounded_results())
        && args.iter().filter_map(|arg| arg.dat()).all(|arg| has_its_holders_rows(arg.dat))
}

fn calls_to_plan(signature: &Signature, store: &Store) -> u64 {
    let division = Division::new(&store.mesh, signature);
    let mut planning = 0;
    let mut work = 1;
    for member in &signature.loops {
        let blocks = division.blocks(member.set);
        planning += blocks.owned() as Cost * PLANNING;
        work += blocks.sizes.owned as Cost * member.cost;
    }
    (planning * signature.threads as Cost / work).max(1)
}

/// How long the loops would take by their own plans, if memory were as fast as the cache.
fn duration_one_by_one(tasks: &[Task], signature: &Signature, plans: &mut ThreadPlans, store: &Store) -> Result<Cost> {
    let mut duration = 0;
    for (task, member) in tasks.iter().zip(&signature.loops) {
        let Some(LoopTask { checked, args, .. }) = task.as_loop() else { continue };
        let call = Loop { name: &task.name, set: checked.set, args };
        if signature.threads == 1 {
            duration += call.elements(&store.mesh) as Cost * member.cost;
            continue;
        }
        let of_phase = |phase: &Phase| {
            phase.longest_share() as Cost * member.cost + Cost::from(!phase.is_serial()) * FORK_AND_JOIN
        };
        let sections = plans.of(store, &call, &checked.analysis)?;
        duration += sections.iter().flat_map(|section| &section.phases).map(of_phase).sum::<Cost>();
    }
    Ok(duration)
}
