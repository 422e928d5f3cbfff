//! The innermost executor. It hands each step to the back end that its plan is for.

use std::time::Instant;

use super::device::DeviceExecutor;
use super::device::operators::OperatorKernels;
use super::host::HostExecutor;
use super::ordered::OrderedExecutor;
use super::{Executor, Reducer, hand_over, operator};
use crate::base::Result;
use crate::events::Event;
use crate::schedule::{LoopPlan, LoopStep, Step};
use crate::store::Store;

/// One rank's back ends. They run steps whose data has been acquired.
#[derive(Default)]
pub struct Backends {
    host: HostExecutor,
    ordered: OrderedExecutor,
    device: DeviceExecutor,
    operator_kernels: OperatorKernels,
}

impl Backends {
    fn run_loop(&mut self, step: &LoopStep<'_>, store: &mut Store) -> Result<()> {
        let reducer = Reducer { record: &step.analysis.record, args: step.call.args };
        let before = step.across_ranks.then(|| reducer.start_if_written()).flatten();
        match &step.plan {
            LoopPlan::Host(plan) => self.host.run(step, plan, &reducer, store)?,
            LoopPlan::Device => self.device.run(step, &reducer, store)?,
            LoopPlan::Tallied(plan) => self.ordered.run_tallied(step, plan, &reducer, store)?,
            // It combines the ranks' terms itself, so that their order cannot show.
            LoopPlan::Ordered(plan) => return self.ordered.run(step, plan, &reducer, &mut self.device, store),
        }
        if let Some(hand_over) = &step.kernel.hand_over {
            hand_over::run(step, hand_over, &reducer, store)?;
        }
        if step.across_ranks && step.analysis.reduces() {
            let since = Instant::now();
            let _uncounted = store.context.pool.pause();
            reducer.across_ranks(store.comm(), before.as_deref());
            store.context.events.emit(Event::Waited { since });
        }
        Ok(())
    }
}

impl Executor for Backends {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        match step {
            Step::Loop(step) => self.run_loop(step, store),
            Step::Chain(chain) => chain.loops.iter().try_for_each(|step| self.run_loop(step, store)),
            Step::Operator(step) => operator::apply(step, &mut self.operator_kernels, store),
        }
    }
}
