//! Takes a chain on the device through the parts of its route, and gives the program their results.

use std::rc::Rc;

use super::Reducer;
use super::device::{AwaitedTotal, DeviceExecutor, FusedChains, FusedKernel, Part};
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
    /// No loop of a chain reads another's result, so on one rank the host waits only once, at the end.
    pub results: Vec<Results>,
}

/// What one kernel has reduced.
pub struct Results {
    total: AwaitedTotal,
    /// The position of each of its loops, and the record that that began with.
    stages: Vec<(usize, Vec<u8>)>,
}

impl FusedRun<'_> {
    pub fn run(mut self, plan: &Rc<FusionPlan>, chains: &mut FusedChains, store: &mut Store) -> Result<()> {
        if let Some(why) = chains.run(plan, self.loops, store, |part, store| self.run_part(part, store))? {
            store.context.events.emit(Event::LoopByLoop(why));
            for at in 0..self.loops.len() {
                self.run_part(&Part::Loop(at), store)?;
            }
        }
        // On one rank that needs no results, and the device is still at work.
        self.progress.end(store)?;
        commit(self.results, self.loops, self.device, store)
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
        let reducer = Reducer::of(step);
        if let LoopPlan::Ordered(plan) = &step.plan {
            return self.ordered.run(step, plan, &reducer, self.device, store);
        }
        let start = reducer.start();
        let Some(total) = self.device.queue(step, &start, store)? else { return Ok(()) };
        self.expect(Results { total, stages: vec![(at, start)] }, store)
    }

    fn run_kernel(&mut self, kernel: &FusedKernel, store: &mut Store) -> Result<()> {
        let stages = &kernel.plan.stages;
        let way = Some(if kernel.plan.gathers() { "gathered" } else { "fused" });
        store.context.events.emit(Event::Running { loops: stages, way, bytes: Some(kernel.plan.traffic) });
        let starts: Vec<_> = stages.iter().map(|&at| Reducer::of(&self.loops[at]).start()).collect();
        let Some(total) = kernel.run(self.device, self.loops, &starts, store)? else { return Ok(()) };
        self.expect(Results { total, stages: stages.iter().copied().zip(starts).collect() }, store)
    }

    /// Other ranks may be waiting for these, before they send what the next loop needs.
    fn expect(&mut self, results: Results, store: &mut Store) -> Result<()> {
        if store.comm().size() > 1 {
            return commit([results], self.loops, self.device, store);
        }
        self.results.push(results);
        Ok(())
    }
}

/// Waits for some results, and folds them into the program's variables.
fn commit(
    results: impl IntoIterator<Item = Results>,
    loops: &[LoopStep<'_>],
    device: &mut DeviceExecutor,
    store: &mut Store,
) -> Result<()> {
    for Results { total, stages } in results {
        let total = device.collect(store, total)?;
        for (stage, (at, start)) in stages.iter().enumerate().filter(|(_, (at, _))| loops[*at].analysis.reduces()) {
            let step = &loops[*at];
            match (&step.plan, total.of_stage(stage)) {
                (_, part) if part.values.is_empty() => {}
                (LoopPlan::Ordered(plan), part) => OrderedExecutor::take_total(step, plan, start, part, store),
                (_, part) => Reducer::of(step).commit(&part.values, start),
            }
        }
    }
    Ok(())
}
