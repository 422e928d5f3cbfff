//! How far a back end has come in a step of several loops.
//!
//! However it interleaves them, other ranks must see this one go from loop to loop, since they may be running them so.

use super::acquire::end_loop;
use super::{Reducer, reduce};
use crate::base::{Result, caught};
use crate::schedule::LoopStep;
use crate::store::{Store, exchange};
use crate::task::in_step;

/// Does what comes before and after each of a step's loops, in their order. Their dats are in place.
pub struct Progress<'a> {
    loops: &'a [LoopStep<'a>],
    /// The loop that has begun, and not ended.
    present: usize,
    /// For each loop, [`Reducer::start_if_written`].
    starts: Vec<Option<Vec<u8>>>,
}

impl<'a> Progress<'a> {
    /// Begins the first of `loops`.
    pub fn new(loops: &'a [LoopStep<'a>], store: &mut Store) -> Result<Self> {
        store.finish_exchanges()?;
        let start = |step: &LoopStep<'_>| step.across_ranks.then(|| Reducer::of(step).start_if_written()).flatten();
        begin_loop(&loops[0], store)?;
        Ok(Self { loops, present: 0, starts: loops.iter().map(start).collect() })
    }

    /// Starts the exchange for the loop at `position`. Those before it must be complete, or queued on the device, with
    /// their terms in the program's variables. A back end must stop at each loop that has an exchange, and wait for that.
    pub fn begin(&mut self, position: usize, store: &mut Store) -> Result<()> {
        while self.present < position {
            assert!(!store.exchanges.are_pending(), "a loop has run without its halos");
            let step = &self.loops[self.present];
            blaming(step, || {
                reduce::over_ranks(step, self.starts[self.present].as_deref(), store);
                end_loop(step, store);
                Ok(())
            })?;
            self.present += 1;
            if let Some(next) = self.loops.get(self.present) {
                begin_loop(next, store)?;
            }
        }
        Ok(())
    }

    /// The same, and waits for the halos.
    pub fn reach(&mut self, position: usize, store: &mut Store) -> Result<()> {
        self.begin(position, store)?;
        blaming(&self.loops[position], || exchange::wait(store))
    }

    /// Ends the loops, which must all be complete.
    pub fn end(mut self, store: &mut Store) -> Result<()> {
        self.begin(self.loops.len(), store)
    }
}

fn begin_loop(step: &LoopStep<'_>, store: &mut Store) -> Result<()> {
    blaming(step, || {
        in_step::note_loop(store, &step.call, step.checked.identity, step.across_ranks && step.analysis.reduces())?;
        exchange::send_early(store, step.place)?;
        exchange::begin(store, &step.analysis.halo_reads, step.place)
    })
}

/// Names the loop in any error of `work`.
fn blaming(step: &LoopStep<'_>, work: impl FnOnce() -> Result<()>) -> Result<()> {
    caught(work).map_err(|error| step.checked.blame(step.call.name, error))
}
