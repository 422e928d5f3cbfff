//! Runs an ordered loop in its place, and makes results of its elements' terms.

use std::time::Instant;

use super::device;
use super::host::HostBuffers;
use super::run::{OrderedRun, Terms};
use super::tallied::Tallied;
use super::tally::Rules;
use super::tree::{Nodes, Tree};
use crate::base::Result;
use crate::comm::Comm;
use crate::events::Event;
use crate::exec::Reducer;
use crate::exec::device::DeviceExecutor;
use crate::schedule::{LoopStep, OrderedPlan};
use crate::store::{Place, Store};
use crate::sys::float::StandardMode;

#[derive(Default)]
pub struct OrderedExecutor {
    host: HostBuffers,
}

impl OrderedExecutor {
    /// Collective. Runs a loop, and sets the program's variables to its results.
    pub fn run(
        &mut self,
        step: &LoopStep<'_>,
        plan: &OrderedPlan,
        reducer: &Reducer<'_>,
        device: &mut DeviceExecutor,
        store: &mut Store,
    ) -> Result<()> {
        let start = reducer.start();
        let run = OrderedRun { step, plan, rules: &Rules::new(reducer, &start) };
        let mut terms = Terms::new(reducer, &start);
        match step.place {
            Place::Device => device::run(device, run, &mut terms, store)?,
            Place::Host => self.host.run(run, &mut terms, store)?,
        }
        if step.analysis.reduces() {
            let since = Instant::now();
            let _uncounted = store.context.pool.pause();
            reducer.replace(&total(run, reducer, terms, store.comm()), &start);
            if step.across_ranks {
                store.context.events.emit(Event::Waited { since });
            }
        }
        Ok(())
    }

    /// Runs this rank's elements on the CPU, and folds their terms into the program's variables.
    pub fn run_tallied(&mut self, step: &LoopStep<'_>, plan: &OrderedPlan, store: &mut Store) -> Result<()> {
        let mut tallied = Tallied::new(step, plan, &mut self.host);
        tallied.run(store)?;
        tallied.commit();
        Ok(())
    }
}

/// Collective. The record of a loop's results.
fn total(
    OrderedRun { step, plan, rules }: OrderedRun<'_>,
    reducer: &Reducer<'_>,
    terms: Terms,
    comm: &dyn Comm,
) -> Vec<u8> {
    let _mode = StandardMode::enter();
    let Terms { mut tally, mut own_sums } = terms;
    tally.add_variables(rules, reducer);
    if step.across_ranks {
        tally.merge_ranks(rules, comm);
    }
    let mut total = tally.into_record(rules);
    own_sums.resize(rules.own_sums().count(), Nodes::default());
    for (field, terms) in rules.own_sums().zip(&own_sums) {
        let tree = Tree { field, arithmetic: rules.arithmetic(field) };
        let sums = &mut total[field.bytes.clone()];
        if step.across_ranks {
            tree.add_all(comm, &plan.numbers.blocks, terms, sums);
        } else {
            tree.add_own(terms, sums);
        }
    }
    total
}
