//! Runs a launch more than once, when its counters need that, and undoes all passes but the last.

use super::super::loops::Stopwatch;
use super::super::{Arg, Loop, Place, Runtime};
use super::{Pass, Work};
use crate::base::{Access, DatId, Result};
use crate::device::Buffer;
use crate::profile::{Counting, Journal};
use crate::sys::HostBuffer;
use crate::sys::counters::Threads;

enum Values {
    Host(HostBuffer),
    Device(Box<dyn Buffer>),
}

/// A copy of all that a launch may write, with the halos.
struct Shadow {
    dats: Vec<(DatId, Values)>,
    /// By the position of their arguments.
    globals: Vec<(usize, Vec<u8>)>,
}

impl Runtime {
    /// Runs and undoes all passes of a launch but the last, and returns how many it has with that one.
    pub(super) fn rehearse(
        &mut self,
        &Work { call, place, why_not_repeatable, .. }: &Work<'_>,
        journal: &Journal,
        counting: &mut Counting,
        run: Pass<'_>,
        watch: &mut Stopwatch,
    ) -> Result<usize> {
        let passes = counting.passes();
        // Each pass must start from the same halos, and a device would count their unpacking.
        if passes > 1 || (passes == 1 && place == Place::Device) {
            self.await_halos(watch)?;
        }
        if passes <= 1 {
            return Ok(1);
        }
        let before = journal.mark();
        let shadow = match why_not_repeatable {
            Some(why) => Err(format!("{why}, so it cannot be replayed")),
            None => self.shadow(call, place).map_err(|error| format!("there is no room for a shadow copy: {error}")),
        };
        let shadow = match shadow {
            Ok(shadow) => shadow,
            Err(why) => {
                counting.limit_to_one_pass(why);
                journal.set_aside_since(before);
                return Ok(1);
            }
        };
        // Ranks need not have the same number of passes, so only the last may send anything.
        let skipped_reductions = std::mem::replace(&mut self.options.skip_rank_reductions, true);
        for pass in 0..passes - 1 {
            let mut unwatched = Stopwatch::default();
            self.pool.set_gate(counting.start(pass, Threads::Gated));
            run(self, &mut unwatched)?;
            self.pool.set_gate(None);
            counting.stop();
            unwatched.hand_over_chores(journal, call.name);
            watch.planning += unwatched.planning;
            self.restore(call, &shadow)?;
        }
        self.options.skip_rank_reductions = skipped_reductions;
        drop(shadow);
        journal.set_aside_since(before);
        Ok(passes)
    }

    fn shadow(&self, call: &Loop<'_>, place: Place) -> Result<Shadow> {
        let mut dats: Vec<DatId> =
            call.dats().filter(|it| it.access.writes()).map(|it| self.mesh.holder(it.dat)).collect();
        dats.sort_unstable();
        dats.dedup();
        let copy = |dat| match self.accelerator.as_ref().filter(|_| place == Place::Device) {
            Some(accelerator) => accelerator.duplicate(dat).map(Values::Device),
            None => {
                let values = self.mesh.rows(dat).values();
                let mut copy = HostBuffer::zeroed(values.len())?;
                copy.values_mut().copy_from_slice(values);
                Ok(Values::Host(copy))
            }
        };
        let written = call.args.iter().enumerate().filter(|(_, arg)| !matches!(arg, Arg::Global(_, Access::Read)));
        let value = |(position, arg): (usize, &Arg<'_>)| {
            Some((position, arg.global()?.bytes.iter().map(std::cell::Cell::get).collect()))
        };
        Ok(Shadow {
            dats: dats.into_iter().map(|dat| Ok((dat, copy(dat)?))).collect::<Result<_>>()?,
            globals: written.filter_map(value).collect(),
        })
    }

    fn restore(&mut self, call: &Loop<'_>, shadow: &Shadow) -> Result<()> {
        for (position, value) in &shadow.globals {
            call.args[*position].global().inspect(|global| global.store(value));
        }
        for (dat, values) in &shadow.dats {
            match values {
                Values::Host(copy) => self.mesh.rows_mut(*dat).into_values().copy_from_slice(copy.values()),
                Values::Device(copy) => self.accelerator.iter().try_for_each(|it| it.overwrite(*dat, &**copy))?,
            }
        }
        Ok(())
    }
}
