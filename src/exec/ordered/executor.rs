//! Runs an ordered loop in its place, and makes results of its elements' terms.

use super::device;
use super::host::HostBuffers;
use super::run::{OrderedRun, Terms};
use super::tallied::Tallied;
use super::tally::{Rules, Tally};
use super::tree::{Nodes, Tree};
use crate::base::Result;
use crate::comm::{Comm, Reduction};
use crate::exec::Reducer;
use crate::exec::device::{DeviceExecutor, OrderedTotal};
use crate::exec::reduce::{OwnedReducer, as_waiting};
use crate::schedule::{LoopStep, OrderedPlan};
use crate::store::{Place, Store};
use crate::sys::float::StandardMode;

#[derive(Default)]
pub struct OrderedExecutor {
    host: HostBuffers,
}

impl OrderedExecutor {
    /// Collective. Runs a loop, and sets the program's variables to its results, or starts the reduction that will.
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
            conclude(run, reducer, terms, store);
        }
        Ok(())
    }

    /// Collective. The same for the total that a fused kernel has made of a loop's records, which began as `start`.
    pub fn take_total(step: &LoopStep<'_>, plan: &OrderedPlan, start: &[u8], total: OrderedTotal, store: &mut Store) {
        let reducer = &Reducer::of(step);
        let terms = Terms { tally: device::tally_of(total, &plan.numbers), ..Terms::new(reducer, start) };
        conclude(OrderedRun { step, plan, rules: &Rules::new(reducer, start) }, reducer, terms, store);
    }

    /// Runs this rank's elements on the CPU, and folds their terms into the program's variables.
    pub fn run_tallied(&mut self, step: &LoopStep<'_>, plan: &OrderedPlan, store: &mut Store) -> Result<()> {
        let mut tallied = Tallied::new(step, plan, &mut self.host);
        tallied.run(store)?;
        tallied.commit();
        Ok(())
    }
}

/// Collective. Makes results of a loop's terms.
fn conclude(run: OrderedRun<'_>, reducer: &Reducer<'_>, mut terms: Terms, store: &mut Store) {
    let start = run.rules.start;
    {
        let _mode = StandardMode::enter();
        terms.tally.add_variables(run.rules, reducer);
    }
    if !run.step.across_ranks {
        let _uncounted = store.context.pool.pause();
        reducer.replace(&total(run, terms, store.comm()), start);
    } else if run.rules.own_sums().next().is_some() {
        as_waiting(store, |comm| reducer.replace(&total(run, terms, comm), start));
    } else {
        let tallies = Tallies { reducer: reducer.to_owned(), start: start.to_vec(), mine: terms.tally };
        as_waiting(store, |comm| comm.start_reduction(tallies.mine.to_bytes(), Box::new(tallies)));
    }
}

/// A reduction of the ranks' tallies, for a loop that has no sum of the program's own type.
struct Tallies {
    reducer: OwnedReducer,
    start: Vec<u8>,
    mine: Tally,
}

impl Reduction for Tallies {
    fn combine(&self, lower: &mut [u8], higher: &[u8]) {
        let _mode = StandardMode::enter();
        self.mine.merge_bytes(&Rules::new(&self.reducer.borrow(), &self.start), lower, higher);
    }

    fn deliver(&self, result: &[u8]) {
        let reducer = self.reducer.borrow();
        let total = {
            let _mode = StandardMode::enter();
            self.mine.like(result).into_record(&Rules::new(&reducer, &self.start))
        };
        reducer.replace(&total, &self.start);
    }
}

/// Collective. The record of a loop's results.
fn total(OrderedRun { step, plan, rules }: OrderedRun<'_>, terms: Terms, comm: &dyn Comm) -> Vec<u8> {
    let _mode = StandardMode::enter();
    let Terms { mut tally, mut own_sums } = terms;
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
