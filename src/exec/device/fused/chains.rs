//! The life of a chain that has a plan: its kernels are compiled, its candidates are timed, and it settles on a route.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use super::compiling::{Compiling, Shared};
use super::route::{Part, Route};
use super::trial::Trial;
use crate::base::{Result, Stages};
use crate::exec::device::source::Known;
use crate::exec::device::{counts, pacing};
use crate::schedule::{FusionPlan, LoopStep};
use crate::store::{PerEpoch, Store};

enum Phase {
    /// It has no sources, or none for the present counts.
    New,
    Compiling(Compiling),
    Trying(Trial),
    Settled(Route),
}

struct Chain {
    /// It also keeps another plan from taking this one's address.
    plan: Weak<FusionPlan>,
    /// For each loop, those of its counts that have never changed.
    known: Vec<Known>,
    phase: Phase,
}

/// What fused chains keep from call to call.
#[derive(Default)]
pub struct FusedChains {
    /// By the address of their plan.
    chains: PerEpoch<FxHashMap<usize, Chain>>,
    shared: Shared,
}

impl FusedChains {
    /// Runs a chain of `loops`, by handing each part to `run`. Returns why it has no route, if it has run nothing.
    pub fn run(
        &mut self,
        plan: &Rc<FusionPlan>,
        loops: &[LoopStep<'_>],
        store: &mut Store,
        mut run: impl FnMut(&Part, &mut Store) -> Result<()>,
    ) -> Result<Option<&'static str>> {
        let chains = self.chains.get_mut(store.epoch());
        let key = Rc::as_ptr(plan).addr();
        if !chains.contains_key(&key) {
            chains.retain(|_, chain| chain.plan.strong_count() > 0);
        }
        let new = || Chain { plan: Rc::downgrade(plan), known: loops.iter().map(known).collect(), phase: Phase::New };
        let chain = chains.entry(key).or_insert_with(new);
        chain.follow_counts(plan, loops);
        loop {
            chain.phase = match &mut chain.phase {
                Phase::New => {
                    let wanted = wanted_kernels(plan, store.context.options.gpu_fusion);
                    Phase::Compiling(Compiling::new(plan, &wanted, &chain.known, loops, &store.context)?)
                }
                Phase::Compiling(compiling) => {
                    if store.context.options.gpu_fusion.is_some() {
                        compiling.start(&store.context)?;
                    } else if !compiling.poll(loops, &store.context)? {
                        return Ok(Some("its fused kernels are not compiled yet"));
                    }
                    let stock = std::mem::take(compiling).finish(plan, loops, &mut self.shared, store)?;
                    match store.context.options.gpu_fusion {
                        Some(stages) => Phase::Settled(stock.route(plan, candidate(plan, stages), |_| true)),
                        None => Phase::Trying(Trial::new(plan, stock)),
                    }
                }
                Phase::Trying(trial) => match trial.next_route()? {
                    Some(route) => {
                        let timer = Rc::clone(&store.context.gpu().timer);
                        route.iter().try_for_each(|part| trial.time(part, &timer, || run(part, store)))?;
                        return Ok(None);
                    }
                    None => {
                        let route = trial.fastest(plan);
                        if matches!(route[0], Part::Loop(_)) {
                            pacing::note_lone_first(loops);
                        }
                        Phase::Settled(route)
                    }
                },
                Phase::Settled(route) if route.iter().all(|part| matches!(part, Part::Loop(_))) => {
                    // As one step, the loops would still wait only once for their results.
                    plan.is_useless.set(!loops.iter().rev().skip(1).any(|step| step.analysis.reduces()));
                    return Ok(Some("fused kernels would not be faster"));
                }
                Phase::Settled(route) => return route.iter().try_for_each(|part| run(part, store)).map(|()| None),
            };
        }
    }
}

impl Chain {
    /// Gives up the counts that differ from those in its sources, and then starts afresh.
    fn follow_counts(&mut self, plan: &FusionPlan, loops: &[LoopStep<'_>]) {
        // A loop with tables takes long to ask.
        let is_fused = |at: usize| match &self.phase {
            Phase::Settled(route) => {
                route.iter().any(|part| matches!(part, Part::Kernel(it) if it.plan.stages.contains(&at)))
            }
            _ => plan.kernels.iter().any(|kernel| kernel.stages.contains(&at)),
        };
        let mut has_changed = false;
        for (at, kept) in self.known.iter_mut().enumerate().filter(|(at, kept)| !kept.0.is_empty() && is_fused(*at)) {
            let present = known(&loops[at]);
            let count = kept.0.len();
            kept.0.retain(|item| present.0.contains(item));
            has_changed |= kept.0.len() < count;
        }
        if has_changed {
            self.phase = Phase::New;
        }
    }
}

fn known(step: &LoopStep<'_>) -> Known {
    counts::known(step.device_code(), step.call.args)
}

fn candidate(plan: &FusionPlan, stages: Stages) -> &[usize] {
    &plan.candidates[usize::from(stages == Stages::Gathered)]
}

/// Those with cheap gathers come first, as they are the first to get memory.
fn wanted_kernels(plan: &FusionPlan, setting: Option<Stages>) -> Vec<usize> {
    let mut wanted = setting.map_or_else(|| plan.candidates.concat(), |stages| candidate(plan, stages).to_vec());
    wanted.extend(&plan.singles);
    wanted.sort_unstable();
    wanted.dedup();
    wanted
}
