//! Runs a loop on the CPU, section by section.

use std::ops::Range;

use lop2_loop_abi::Binding;

use super::walk::Walk;
use crate::base::{DatId, Local, Result};
use crate::exec::Reducer;
use crate::exec::bind::Bindings;
use crate::mesh::layout;
use crate::pattern::Section;
use crate::schedule::{HostPlan, LoopStep, ThreadPlan};
use crate::store::{Exchanges, Store, exchange};

/// The back end for loops in any order that their plan allows.
#[derive(Default)]
pub struct HostExecutor {
    bindings: Bindings,
}

impl HostExecutor {
    /// Runs this rank's elements, and folds their terms into the program's variables.
    #[inline]
    pub fn run(
        &mut self,
        step: &LoopStep<'_>,
        plan: &HostPlan,
        reducer: &Reducer<'_>,
        store: &mut Store,
    ) -> Result<()> {
        let uncleared = store.temporaries.for_the_loop.clone();
        match plan {
            HostPlan::Serial { list } => {
                let walk = walk(step, list.as_deref(), &uncleared);
                self.run_in_order(step, &walk, reducer, store)
            }
            HostPlan::Threads { list, sections } => {
                let walk = walk(step, list.as_deref(), &uncleared);
                self.run_on_threads(step, &walk, sections, reducer, store)
            }
            HostPlan::ByTarget(plan) => {
                let walk = Walk::listed(&step.call, &plan.elements, &step.kernel.host);
                self.run_on_threads(step, &walk, &plan.plans, reducer, store)
            }
        }
    }

    fn run_in_order(
        &mut self,
        step: &LoopStep<'_>,
        walk: &Walk<'_>,
        reducer: &Reducer<'_>,
        store: &mut Store,
    ) -> Result<()> {
        let sizes = store.mesh[step.call.set].sizes;
        self.bindings.bind(&store.mesh, &step.call);
        for section in Section::ALL {
            if section == Section::Boundary {
                exchange::wait(store)?;
            }
            let elements = section.elements(sizes, step.analysis.reach);
            if elements.is_empty() {
                continue;
            }
            let bindings = if section == Section::Exec {
                // Their owners count these elements' reductions.
                self.bindings.privatise(reducer.record, &reducer.start(), 1)?;
                &self.bindings.private[0]
            } else {
                &self.bindings.shared
            };
            let run = |run| walk.run(&store.mesh, bindings, run);
            run_polling(&mut store.exchanges, store.flags.test_frequency, elements, run);
        }
        Ok(())
    }

    fn run_on_threads(
        &mut self,
        step: &LoopStep<'_>,
        walk: &Walk<'_>,
        [core, boundary, exec]: &[ThreadPlan; 3],
        reducer: &Reducer<'_>,
        store: &mut Store,
    ) -> Result<()> {
        let threads = store.context.pool.threads();
        let start = reducer.start();
        self.bindings.bind(&store.mesh, &step.call);
        self.bindings.privatise(reducer.record, &start, threads)?;
        let Bindings { private, records, .. } = &self.bindings;
        run_section(core, private, walk, store);
        exchange::wait(store)?;
        run_section(boundary, private, walk, store);
        if step.analysis.reduces() {
            for record in &records[..threads] {
                reducer.commit(record.values(), &start);
            }
        }
        run_section(exec, private, walk, store);
        Ok(())
    }
}

fn walk<'a>(step: &LoopStep<'a>, list: Option<&'a Vec<Local>>, uncleared: &'a [DatId]) -> Walk<'a> {
    match list {
        Some(list) => Walk::listed(&step.call, list, &step.kernel.host),
        None => Walk::stored(&step.kernel.host, uncleared),
    }
}

/// Runs one section's phases, with each thread's own bindings.
fn run_section(plan: &ThreadPlan, bindings: &[Vec<Binding>], walk: &Walk<'_>, store: &mut Store) {
    let Store { mesh, exchanges, flags, context, .. } = store;
    let mesh = &*mesh;
    let body = |thread: usize, run| walk.run(mesh, &bindings[thread], run);
    for phase in &plan.phases {
        let runs = |thread: usize| phase.0.get(thread).into_iter().flatten().cloned();
        let share = |thread: usize| {
            for run in runs(thread) {
                body(thread, run);
            }
        };
        // Only the calling thread may use MPI.
        let mut own_share = || {
            for run in runs(0) {
                run_polling(exchanges, flags.test_frequency, run, |run| body(0, run));
            }
        };
        if phase.is_serial() {
            own_share();
        } else {
            context.pool.run_beside(&share, own_share);
        }
    }
}

/// Runs `elements`, and lets halo messages advance after each `period` of them: many MPIs move them only when called.
pub(super) fn run_polling(exchanges: &mut Exchanges, period: u32, elements: Range<usize>, run: impl Fn(Range<usize>)) {
    let period = if exchanges.are_pending() { period as usize } else { elements.len().max(1) };
    for block in layout::blocks(elements, period) {
        run(block);
        exchanges.poll();
    }
}
