//! The innermost executor. It hands each step to the back end that its plan is for.

use super::device::operators::OperatorKernels;
use super::device::{DeviceExecutor, FusedChains};
use super::fused::FusedRun;
use super::host::{FrontExecutor, HostExecutor};
use super::ordered::OrderedExecutor;
use super::progress::Progress;
use super::{Executor, Reducer, hand_over, operator, reduce};
use crate::base::Result;
use crate::events::Event;
use crate::schedule::{ChainPlan, ChainStep, LoopPlan, LoopStep, Step};
use crate::store::Store;

/// One rank's back ends. They run steps whose data has been acquired.
#[derive(Default)]
pub struct Backends {
    host: HostExecutor,
    fronts: FrontExecutor,
    ordered: OrderedExecutor,
    device: DeviceExecutor,
    fused: FusedChains,
    operator_kernels: OperatorKernels,
}

impl Backends {
    fn run_loop(&mut self, step: &LoopStep<'_>, store: &mut Store) -> Result<()> {
        let reducer = Reducer::of(step);
        let before = step.across_ranks.then(|| reducer.start_if_written()).flatten();
        match &step.plan {
            LoopPlan::Host(plan) => self.host.run(step, plan, &reducer, store)?,
            LoopPlan::Device => self.device.run(step, &reducer, store)?,
            LoopPlan::Tallied(plan) => self.ordered.run_tallied(step, plan, store)?,
            // It combines the ranks' terms itself, so that their order cannot show.
            LoopPlan::Ordered(plan) => return self.ordered.run(step, plan, &reducer, &mut self.device, store),
        }
        if let Some(hand_over) = &step.kernel.hand_over {
            hand_over::run(step, hand_over, &reducer, store)?;
        }
        reduce::over_ranks(step, before.as_deref(), store);
        Ok(())
    }

    fn run_chain(&mut self, ChainStep { loops, plan }: &ChainStep<'_>, store: &mut Store) -> Result<()> {
        match plan {
            ChainPlan::LoopByLoop { .. } => unreachable!("each of those loops is a step"),
            ChainPlan::Fronts(plan) => {
                let all = Vec::from_iter(0..loops.len());
                store.context.events.emit(Event::Running { loops: &all, way: Some("fronts"), bytes: None });
                let mut progress = Progress::new(loops, store)?;
                self.fronts.run(loops, plan, store, |position, store| progress.reach(position, store))?;
                progress.end(store)
            }
            ChainPlan::Fused(plan) => {
                let progress = Progress::new(loops, store)?;
                let run = FusedRun {
                    loops,
                    progress,
                    device: &mut self.device,
                    ordered: &mut self.ordered,
                    results: Vec::new(),
                };
                run.run(plan, &mut self.fused, store)
            }
        }
    }
}

impl Executor for Backends {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        match step {
            Step::Loop(step) => self.run_loop(step, store),
            Step::Chain(chain) => self.run_chain(chain, store),
            Step::Operator(step) => operator::apply(step, &mut self.operator_kernels, store),
        }
    }
}
