//! One ordered loop while it runs, in either place.

use super::tally::{Rules, Tally};
use super::tree::Nodes;
use crate::base::Result;
use crate::exec::Reducer;
use crate::schedule::{LoopStep, OrderedPlan, contested_reads};
use crate::store::{HaloRead, Store, exchange};

/// What does not change meanwhile.
#[derive(Clone, Copy)]
pub struct OrderedRun<'a> {
    pub step: &'a LoopStep<'a>,
    pub plan: &'a OrderedPlan,
    pub rules: &'a Rules<'a>,
}

/// What a rank's elements have made of a loop's globals.
pub struct Terms {
    pub tally: Tally,
    /// For each sum of the program's own type.
    pub own_sums: Vec<Nodes>,
}

impl Terms {
    /// Those of no element.
    pub fn new(reducer: &Reducer<'_>, start: &[u8]) -> Self {
        Self { tally: Tally::new(reducer, start), own_sums: Vec::new() }
    }
}

impl OrderedRun<'_> {
    /// Collective. Shows other ranks what a level has written.
    pub fn refresh_contested(&self, store: &mut Store) -> Result<()> {
        let LoopStep { call, analysis, place, .. } = self.step;
        let reads: Vec<HaloRead> = contested_reads(call, analysis).collect();
        for read in &reads {
            store.mark_written(read.dat, *place);
        }
        exchange::begin(store, &reads, *place)?;
        exchange::wait(store)
    }
}
