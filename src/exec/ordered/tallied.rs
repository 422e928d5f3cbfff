//! A loop whose elements make their own terms, so that former numbers can settle the ties among this rank's.

use std::ops::Range;

use super::host::HostBuffers;
use super::run::{OrderedRun, Terms};
use super::tally::Rules;
use crate::base::Result;
use crate::exec::Reducer;
use crate::mesh::Mesh;
use crate::schedule::{LoopStep, OrderedPlan};
use crate::store::Store;
use crate::sys::float::StandardMode;

/// Runs some elements on the thread with this number.
pub type Runner<'a> = &'a (dyn Fn(usize, Range<usize>) + Sync);

/// Such a loop, while it runs.
pub struct Tallied<'a> {
    step: &'a LoopStep<'a>,
    plan: &'a OrderedPlan,
    buffers: &'a mut HostBuffers,
    start: Vec<u8>,
    terms: Terms,
}

impl<'a> Tallied<'a> {
    pub fn new(step: &'a LoopStep<'a>, plan: &'a OrderedPlan, buffers: &'a mut HostBuffers) -> Self {
        let reducer = Reducer::of(step);
        let start = reducer.start();
        Self { step, plan, buffers, terms: Terms::new(&reducer, &start), start }
    }

    /// Runs all this rank's elements, by the loop's own plan.
    pub fn run(&mut self, store: &mut Store) -> Result<()> {
        let rules = &Rules::new(&Reducer::of(self.step), &self.start);
        self.buffers.run(OrderedRun { step: self.step, plan: self.plan, rules }, &mut self.terms, store)
    }

    /// Lets `work` run the elements that it chooses.
    pub fn with_runner(&mut self, mesh: &Mesh, work: impl FnOnce(Runner<'_>)) -> Result<()> {
        let rules = &Rules::new(&Reducer::of(self.step), &self.start);
        let run = OrderedRun { step: self.step, plan: self.plan, rules };
        self.buffers.with_workers(mesh, run, &[], &mut self.terms, |workers| {
            work(&|thread, elements| workers.of(thread).run_plain(elements));
        })
    }

    /// Folds the elements' terms into the program's variables.
    pub fn commit(self) {
        let reducer = Reducer::of(self.step);
        let _mode = StandardMode::enter();
        reducer.commit(&self.terms.tally.into_record(&Rules::new(&reducer, &self.start)), &self.start);
    }
}
