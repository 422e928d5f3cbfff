//! Brings a step's data to where it runs, and marks what it has written.

use super::clearing;
use super::{Executor, finish_reductions, ghosts};
use crate::base::Result;
use crate::schedule::{ChainPlan, HostPlan, LoopPlan, LoopStep, OperatorStep, Step};
use crate::store::{Fresh, HaloRead, Place, Store, exchange};
use crate::task::Loop;

/// Has the executor within find its dats in place, and their stale halos on the way.
pub struct Acquiring(pub Box<dyn Executor>);

impl Executor for Acquiring {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        match step {
            Step::Loop(the_loop @ LoopStep { call, analysis, place, plan, core_reads_halos, .. }) => {
                // This comes first, since it may send a new dat that the loop would clear only as it goes.
                exchange::send_early(store, *place)?;
                if let LoopPlan::Host(HostPlan::Serial { list: None } | HostPlan::Threads { list: None, .. }) = plan {
                    clearing::leave_to_loop(store, call, analysis, false);
                }
                acquire(store, call, &analysis.halo_reads, *place)?;
                if *core_reads_halos {
                    store.finish_exchanges()?;
                }
                self.0.run(step, store)?;
                store.temporaries.for_the_loop.clear();
                end_loop(the_loop, store);
            }
            // Its back end starts the halos and ends the loops, as it gets to each.
            Step::Chain(chain) => {
                for LoopStep { call, analysis, place, .. } in &chain.loops {
                    if let ChainPlan::Fronts(_) = chain.plan {
                        clearing::leave_to_loop(store, call, analysis, true);
                    }
                    bring(store, call, *place)?;
                }
                self.0.run(step, store)?;
            }
            Step::Operator(OperatorStep { application, plan, place, .. }) => {
                let dats = &application.dats;
                ghosts::before_application(store, plan, &application.operator.definition.name, dats)?;
                dats.iter().try_for_each(|&dat| store.make_current(dat, *place))?;
                self.0.run(step, store)?;
                store.mesh[dats[0]].stale_halo |= plan.plan.changes_halo;
                store.set_fresh(dats[0], Fresh::Only(*place));
            }
        }
        Ok(())
    }
}

/// Collective. Brings a loop's dats to `place`, and starts the exchange of those of its halo `reads` that are stale.
#[inline]
pub fn acquire(store: &mut Store, call: &Loop<'_>, reads: &[HaloRead], place: Place) -> Result<()> {
    bring(store, call, place)?;
    exchange::begin(store, reads, place)
}

#[inline]
fn bring(store: &mut Store, call: &Loop<'_>, place: Place) -> Result<()> {
    if store.gaps.exist() {
        ghosts::before_loop(store, call)?;
    }
    call.dats().try_for_each(|arg| store.make_current(arg.dat, place))
}

/// Collective. Records what a task's loop has written, and waits for all results if its caller may need any.
#[inline]
pub(super) fn end_loop(step: &LoopStep<'_>, store: &mut Store) {
    release(store, &step.call, step.place);
    for &dat in &step.checked.edited_by_hand {
        store.mesh[dat].stale_halo = true;
    }
    if !step.waits {
        finish_reductions(store);
    }
}

/// Records what a loop in `place` has written.
#[inline]
pub fn release(store: &mut Store, call: &Loop<'_>, place: Place) {
    for arg in call.dats().filter(|arg| arg.access.writes()) {
        store.mark_written(arg.dat, place);
    }
}
