//! Brings a step's data to where it runs, and marks what it has written.

use super::clearing;
use super::{Executor, ghosts};
use crate::base::Result;
use crate::schedule::{ChainPlan, HostPlan, LoopPlan, LoopStep, OperatorStep, Step};
use crate::store::{Fresh, HaloRead, Place, Store, exchange};
use crate::task::Loop;

/// Has the executor within find its dats in place, and their stale halos on the way.
pub struct Acquiring(pub Box<dyn Executor>);

impl Executor for Acquiring {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        match step {
            Step::Loop(LoopStep { call, checked, analysis, place, plan, core_reads_halos, .. }) => {
                if let LoopPlan::Host(HostPlan::Serial { list: None } | HostPlan::Threads { list: None, .. }) = plan {
                    clearing::leave_to_loop(store, call, analysis, false);
                }
                acquire(store, call, &analysis.halo_reads, *place)?;
                if *core_reads_halos {
                    store.finish_exchanges()?;
                }
                self.0.run(step, store)?;
                store.temporaries.for_the_loop.clear();
                release(store, call, *place);
                for &dat in &checked.edited_by_hand {
                    store.mesh[dat].stale_halo = true;
                }
            }
            Step::Chain(chain) => {
                for LoopStep { call, analysis, place, .. } in &chain.loops {
                    if let ChainPlan::Fronts(_) = chain.plan {
                        clearing::leave_to_loop(store, call, analysis, true);
                    }
                    acquire(store, call, &analysis.halo_reads, *place)?;
                }
                self.0.run(step, store)?;
                for LoopStep { call, checked, place, .. } in &chain.loops {
                    release(store, call, *place);
                    for &dat in &checked.edited_by_hand {
                        store.mesh[dat].stale_halo = true;
                    }
                }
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
    if store.gaps.exist() {
        ghosts::before_loop(store, call)?;
    }
    call.dats().try_for_each(|arg| store.make_current(arg.dat, place))?;
    exchange::begin(store, reads, place)
}

/// Records what a loop in `place` has written.
#[inline]
pub fn release(store: &mut Store, call: &Loop<'_>, place: Place) {
    for arg in call.dats().filter(|arg| arg.access.writes()) {
        store.mark_written(arg.dat, place);
    }
}
