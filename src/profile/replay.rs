//! Runs a step more than once, when its counters need that, and undoes all passes but the last.

use super::counting::Counting;
use crate::base::{Access, DatId, Result, sorted_distinct};
use crate::device::Buffer;
use crate::exec::Executor;
use crate::schedule::{LoopPlan, LoopStep, OrderedPlan, Sequence, Step};
use crate::store::{Place, Store, exchange};
use crate::sys::HostBuffer;
use crate::sys::counters::Threads;
use crate::task::{Arg, GlobalArg};

enum Values {
    Host(HostBuffer),
    Device(Box<dyn Buffer>),
}

/// A copy of all that a step may write, with the halos.
struct Shadow<'a> {
    dats: Vec<(DatId, Values)>,
    globals: Vec<(&'a GlobalArg, Vec<u8>)>,
}

/// Runs and undoes all passes of a step but the last, and returns how many it has with that one.
pub fn run_extra_passes(
    executor: &mut dyn Executor,
    step: &Step<'_>,
    place: Place,
    counting: &mut Counting,
    store: &mut Store,
) -> Result<usize> {
    let passes = counting.passes();
    // Each pass must start from the same halos, and a device would count their unpacking.
    if passes > 1 || (passes == 1 && place == Place::Device) {
        exchange::wait(store)?;
    }
    if passes <= 1 {
        return Ok(1);
    }
    let pause = store.context.events.pause();
    let shadow = match why_not_repeatable(step, store) {
        Some(why) => Err(format!("{why}, so it cannot be replayed")),
        None => {
            Shadow::of(step, place, store).map_err(|error| format!("there is no memory for a shadow copy: {error}"))
        }
    };
    let shadow = match shadow {
        Ok(shadow) => shadow,
        Err(why) => {
            counting.limit_to_one_pass(why);
            store.context.events.resume(pause);
            return Ok(1);
        }
    };
    // Ranks need not have the same number of passes, so only the last may send anything.
    let silent = match step {
        Step::Loop(step) => &Step::Loop(LoopStep { across_ranks: false, ..step.clone() }),
        Step::Operator(_) | Step::Chain(_) => step,
    };
    for pass in 0..passes - 1 {
        store.context.pool.set_gate(counting.start(pass, Threads::Gated));
        executor.run(silent, store)?;
        store.context.pool.set_gate(None);
        counting.stop();
        shadow.restore(store)?;
    }
    drop(shadow);
    store.context.events.resume(pause);
    Ok(passes)
}

fn why_not_repeatable(step: &Step<'_>, store: &Store) -> Option<&'static str> {
    match step {
        Step::Loop(LoopStep {
            plan: LoopPlan::Ordered(OrderedPlan { sequence: Sequence::Levels(..), .. }), ..
        }) if store.comm().size() > 1 => Some("in reproducible mode the loop may exchange halos as it runs"),
        Step::Loop(step) => {
            let has_side_effects = step.checked.has_side_effects || step.kernel.hand_over.is_some();
            has_side_effects.then_some("the kernel may change more than its arguments")
        }
        Step::Chain(_) => Some("the loop runs in a chain"),
        Step::Operator(step) => {
            let mut forests = step.plan.plan.imports.iter().map(|import| &import.forest);
            forests
                .any(|it| !it.roots.is_empty() || !it.leaves.is_empty())
                .then_some("the operator sends messages as it runs")
        }
    }
}

impl<'a> Shadow<'a> {
    fn of(step: &Step<'a>, place: Place, store: &Store) -> Result<Self> {
        let (written, args): (Vec<DatId>, &[Arg]) = match step {
            Step::Loop(step) => {
                (step.call.dats().filter(|it| it.access.writes()).map(|it| it.dat).collect(), step.call.args)
            }
            Step::Chain(_) => unreachable!("a chain is not replayed"),
            Step::Operator(step) => (vec![step.application.dats[0]], &[]),
        };
        let holders = sorted_distinct(written.into_iter().map(|dat| store.mesh.holder(dat)));
        let copy = |dat| {
            if place == Place::Device {
                return store.on_device().duplicate(dat).map(Values::Device);
            }
            let values = store.mesh.rows(dat).values();
            let mut copy = HostBuffer::zeroed(values.len())?;
            copy.values_mut().copy_from_slice(values);
            Ok(Values::Host(copy))
        };
        let results = args.iter().filter(|arg| !matches!(arg, Arg::Global(_, Access::Read))).filter_map(Arg::global);
        Ok(Self {
            dats: holders.into_iter().map(|dat| Ok((dat, copy(dat)?))).collect::<Result<_>>()?,
            globals: results.map(|global| (global, global.value())).collect(),
        })
    }

    fn restore(&self, store: &mut Store) -> Result<()> {
        for (global, value) in &self.globals {
            global.store(value);
        }
        for (dat, values) in &self.dats {
            match values {
                Values::Host(copy) => store.mesh.rows_mut(*dat).into_values().copy_from_slice(copy.values()),
                Values::Device(copy) => store.on_device().overwrite(*dat, &**copy)?,
            }
        }
        Ok(())
    }
}
