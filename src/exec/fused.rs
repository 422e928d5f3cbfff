//! Takes a chain on the device through the parts of its route, and gives the program their results.

use std::rc::Rc;

use super::Reducer;
use super::device::{DeviceExecutor, FusedChains, FusedKernel, Part};
use super::ordered::OrderedExecutor;
use super::progress::Progress;
use crate::base::Result;
use crate::events::Event;
use crate::schedule::{FusionPlan, LoopPlan, LoopStep};
use crate::store::Store;

/// One call of a chain.
pub struct FusedRun<'a> {
    pub loops: &'a [LoopStep<'a>],
    pub progress: Progress<'a>,
    pub device: &'a mut DeviceExecutor,
    pub ordered: &'a mut OrderedExecutor,
}

impl FusedRun<'_> {
    pub fn run(mut self, plan: &Rc<FusionPlan>, chains: &mut FusedChains, store: &mut Store) -> Result<()> {
        if let Some(why) = chains.run(plan, self.loops, store, |part, store| self.run_part(part, store))? {
            store.context.events.emit(Event::LoopByLoop(why));
            for at in 0..self.loops.len() {
                self.run_part(&Part::Loop(at), store)?;
            }
        }
        self.progress.end(store)
    }

    fn run_part(&mut self, part: &Part, store: &mut Store) -> Result<()> {
        self.progress.begin(part.loops().start, store)?;
        if self.loops[part.loops()].iter().any(|step| step.core_reads_halos) {
            store.finish_exchanges()?;
        }
        let kernel = match part {
            Part::Loop(at) => return self.run_alone(*at, store),
            Part::Kernel(kernel) => kernel,
        };
        for &at in &kernel.plan.hoisted {
            self.run_alone(at, store)?;
            // The next of them may ask what has changed.
            for arg in self.loops[at].call.dats().filter(|arg| arg.access.writes()) {
                store.note_write(arg.dat, self.loops[at].place);
            }
        }
        self.run_kernel(kernel, store)
    }

    fn run_alone(&mut self, at: usize, store: &mut Store) -> Result<()> {
        store.context.events.emit(Event::Running { loops: &[at], way: None, bytes: None });
        let step = &self.loops[at];
        match &step.plan {
            LoopPlan::Ordered(plan) => self.ordered.run(step, plan, &Reducer::of(step), self.device, store),
            _ => self.device.run(step, &Reducer::of(step), store),
        }
    }

    fn run_kernel(&mut self, kernel: &FusedKernel, store: &mut Store) -> Result<()> {
        let stages = &kernel.plan.stages;
        let way = Some(if kernel.plan.gathers() { "gathered" } else { "fused" });
        store.context.events.emit(Event::Running { loops: stages, way, bytes: Some(kernel.plan.traffic) });
        let starts: Vec<_> = stages.iter().map(|&at| Reducer::of(&self.loops[at]).start()).collect();
        for (stage, total) in kernel.run(self.device, self.loops, &starts, store)? {
            let step = &self.loops[stages[stage]];
            match &step.plan {
                LoopPlan::Ordered(plan) => OrderedExecutor::take_total(step, plan, &starts[stage], total, store),
                _ => Reducer::of(step).commit(&total.values, &starts[stage]),
            }
        }
        Ok(())
    }
}
