//! Decides when a chain on a device is worth a plan, and keeps those that it has made.

use std::hash::{Hash, Hasher};
use std::iter::zip;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use super::inverse::Census;
use super::member::{MapSlot, Member};
use super::plan::{FusionPlan, Rules};
use crate::base::{DatId, Increments, Result, Stages};
use crate::schedule::edited_maps::follow_map_edits;
use crate::schedule::threads::timed;
use crate::store::{Place, Store, Version};
use crate::task::{CheckedCall, Loop, LoopTask, Task};

/// A chain gets a plan when it comes this often.
const CALLS_TO_PLAN: u32 = 2;
/// Each time that the mesh changes under the plans, chains must come this many times as often, up to a limit.
const BACKING_OFF: u32 = 8;
const MOST_CALLS_TO_PLAN: u32 = 1024;
/// A program whose chains keep changing gets no more plans than this, and its counts start afresh after this many.
const MOST_PLANS: usize = 64;
const MOST_COUNTED: usize = 1024;

/// All that a plan depends on, of one loop.
struct Entry {
    /// It stands for its kernel, set and arguments, and keeps any other from taking its address.
    checked: Weak<CheckedCall>,
    /// Its source, which a call's lengths of local arrays may change.
    source: usize,
    discards: bool,
    follows_exchange: bool,
}

impl Entry {
    fn identity(&self) -> (usize, usize, bool, bool) {
        (self.checked.as_ptr().addr(), self.source, self.discards, self.follows_exchange)
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

type Signature = Vec<Entry>;

/// What holds until a set or a map changes.
#[derive(Default)]
struct Known {
    version: Version,
    calls: FxHashMap<Signature, u32>,
    plans: FxHashMap<Signature, Rc<FusionPlan>>,
    censuses: FxHashMap<Vec<MapSlot>, Rc<Census>>,
}

#[derive(Default)]
pub struct FusionPlanner {
    known: Known,
    /// How often changes have outdated plans.
    losses: u32,
}

impl FusionPlanner {
    /// How many of the first `tasks` are loops on the device.
    pub fn candidates(tasks: &[Task]) -> usize {
        tasks.iter().take_while(|task| task.place == Place::Device && task.as_loop().is_some()).count()
    }

    /// The plan for some candidates, or why they have none. `exchanged` has the dats whose halos travel before each.
    pub fn plan(
        &mut self,
        tasks: &[Task],
        exchanged: &[Vec<DatId>],
        store: &mut Store,
    ) -> Result<Result<Rc<FusionPlan>, &'static str>> {
        if let Some(obstacle) = obstacle(store) {
            return Ok(Err(obstacle));
        }
        for task in tasks {
            follow_map_edits(store, &call_of(task), Place::Device)?;
        }
        self.follow_changes(store);
        let signature: Signature = zip(tasks, exchanged).map(|(task, dats)| entry_of(task, dats, store)).collect();
        if let Some(plan) = self.known.plans.get(&signature) {
            return Ok(if_useful(plan));
        }
        // A call that has been forgotten, as when its dat is freed, never comes again.
        self.known.plans.retain(|signature, _| signature.iter().all(|entry| entry.checked.strong_count() > 0));
        if self.known.plans.len() >= MOST_PLANS {
            return Ok(Err("too many chains have plans"));
        }
        let calls = self.known.calls.remove(&signature).unwrap_or(0) + 1;
        if calls < self.calls_to_plan(store) {
            if self.known.calls.len() >= MOST_COUNTED {
                self.known.calls.clear();
            }
            self.known.calls.insert(signature, calls);
            return Ok(Err("it has not run often enough to repay a plan"));
        }
        let plan = timed(store, &call_of(&tasks[0]), || Ok(self.make(tasks, &signature, store)))?;
        self.known.plans.insert(signature, Rc::clone(&plan));
        Ok(if_useful(&plan))
    }

    fn follow_changes(&mut self, store: &Store) {
        let version = store.version_of_maps(store.mesh.map_ids());
        if version != self.known.version {
            self.losses += u32::from(!self.known.plans.is_empty());
            self.known = Known { version, ..Known::default() };
        }
    }

    fn calls_to_plan(&self, store: &Store) -> u32 {
        let calls = BACKING_OFF.saturating_pow(self.losses).saturating_mul(CALLS_TO_PLAN).min(MOST_CALLS_TO_PLAN);
        if store.context.options.gpu_fusion.is_some() { 1 } else { calls }
    }

    fn make(&mut self, tasks: &[Task], signature: &Signature, store: &Store) -> FusionPlan {
        let mut members = Vec::new();
        for (task, &Entry { discards, follows_exchange, .. }) in tasks.iter().zip(signature) {
            let LoopTask { checked, kernel, .. } = work_of(task);
            let parameters = kernel.device.as_ref().map_or(&[][..], |code| &code.facts.parameters);
            let pattern = &checked.analysis.pattern;
            members.push(Member { call: call_of(task), pattern, parameters, discards, follows_exchange });
        }
        let is_reproducible = store.context.options.reproducible;
        // On ranks such a stage would take the others along into the exec halo.
        let rules = Rules { is_reproducible, allows_atomics: !is_reproducible && store.comm().size() == 1 };
        let census = |sides: &[MapSlot]| {
            let take = || Rc::new(Census::take(&store.mesh, sides, store.context.loop_pool()));
            Rc::clone(self.known.censuses.entry(sides.to_vec()).or_insert_with(take))
        };
        FusionPlan::new(&members, &store.mesh, rules, census)
    }
}

fn if_useful(plan: &Rc<FusionPlan>) -> Result<Rc<FusionPlan>, &'static str> {
    if plan.is_useless.get() { Err("fused kernels would not be faster") } else { Ok(Rc::clone(plan)) }
}

/// Why none of this rank's loops are fused.
fn obstacle(store: &Store) -> Option<&'static str> {
    let options = &store.context.options;
    Some(match () {
        _ if options.gpu_fusion == Some(Stages::Single) => "LOP2_GPU_FUSION is none",
        // Timing picks the kernels, and the order of a sum depends on them.
        _ if options.gpu_increments == Increments::Colour && !options.reproducible => "LOP2_GPU_INC is colour",
        // A second copy would lack the rows that no loop stores.
        _ if store.gaps.exist() || !store.edits.shortened.is_empty() => "some rows are ghosts, or beyond a set's size",
        _ if store.on_device().is_short_of_memory() => "the GPU is short of memory",
        _ => return None,
    })
}

fn work_of(task: &Task) -> &LoopTask {
    task.as_loop().expect("candidates are loops")
}

fn call_of(task: &Task) -> Loop<'_> {
    let LoopTask { checked, args, .. } = work_of(task);
    Loop { name: &task.name, set: checked.set, args }
}

fn entry_of(task: &Task, exchanged: &[DatId], store: &Store) -> Entry {
    let LoopTask { checked, kernel, discards, .. } = work_of(task);
    let source = kernel.device.as_ref().map_or(0, |code| code.source.as_ptr().addr());
    // Another rank may need this one's terms.
    let discards = *discards && store.comm().size() == 1;
    Entry { checked: Rc::downgrade(checked), source, discards, follows_exchange: !exchanged.is_empty() }
}
