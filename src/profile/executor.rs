//! The executor that tells the profiler of each launch of the one within.

use super::format::Code;
use super::profiler::{Launch, Profiler, SharedProfiler};
use super::replay;
use crate::base::Result;
use crate::exec::Executor;
use crate::schedule::{LoopStep, OperatorStep, Step};
use crate::store::{Place, Store};

/// It wraps an executor whose data has been acquired, so that it can run a step several times.
pub struct Profiled {
    pub inner: Box<dyn Executor>,
    pub profiler: SharedProfiler,
}

impl Executor for Profiled {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        let Some(profiler) = &mut *self.profiler.borrow_mut() else { return self.inner.run(step, store) };
        let launch = match step {
            Step::Loop(step) => describe_loop(step, store),
            Step::Operator(operator) => describe_operator(operator, step.traffic(), store),
            // It has no counters, as no loop waits if there are any.
            Step::Chain(chain) => {
                for (position, step) in chain.loops.iter().enumerate() {
                    profiler.trace.lock().turn_to(position);
                    profiler.begin(store, describe_loop(step, store), 1)?;
                }
                profiler.trace.lock().turn_to(0);
                self.inner.run(step, store)?;
                count_paths(&chain.loops, profiler);
                return Ok(());
            }
        };
        let passes = match profiler.counting(launch.place) {
            Some(counting) => replay::run_extra_passes(&mut *self.inner, step, launch.place, counting, store)?,
            None => 1,
        };
        profiler.begin(store, launch, passes)?;
        self.inner.run(step, store)?;
        profiler.end();
        if let Step::Loop(step) = step {
            count_paths(std::slice::from_ref(step), profiler);
        }
        Ok(())
    }
}

fn count_paths(loops: &[LoopStep<'_>], profiler: &Profiler) {
    let mut trace = profiler.trace.lock();
    for (position, LoopStep { kernel, place, .. }) in loops.iter().enumerate() {
        trace.turn_to(position);
        match place {
            Place::Host => trace.count_path(kernel.body_name, !kernel.threaded, kernel.why_not_faster.as_deref()),
            Place::Device => trace.count_path("device", false, None),
        }
    }
}

fn describe_loop(step: &LoopStep<'_>, store: &Store) -> Launch {
    Launch {
        name: step.id,
        set: step.call.set,
        maps: step.call.maps().collect(),
        code: if step.checked.translated.is_some() { Code::Translated } else { Code::Untranslated },
        place: step.place,
        elements: step.call.elements(&store.mesh),
        bytes: step.analysis.traffic,
        uses_pool: step.place == Place::Host && step.kernel.threaded,
    }
}

fn describe_operator(step: &OperatorStep<'_>, bytes: usize, store: &Store) -> Launch {
    Launch {
        name: step.id,
        set: step.application.operator.definition().y().space.set,
        maps: Vec::new(),
        code: Code::Library,
        place: step.place,
        elements: step.plan.plan.costs.rows,
        bytes,
        uses_pool: step.place == Place::Host && store.context.is_threaded(),
    }
}
