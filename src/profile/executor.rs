//! The executor that tells the profiler of each launch of the one within.

use super::format::Code;
use super::profiler::{Launch, SharedProfiler};
use super::replay;
use crate::base::Result;
use crate::exec::Executor;
use crate::schedule::Step;
use crate::store::{Place, Store};

/// It wraps an executor whose data has been acquired, so that it can run a step several times.
pub struct Profiled {
    pub inner: Box<dyn Executor>,
    pub profiler: SharedProfiler,
}

impl Executor for Profiled {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        let Some(profiler) = &mut *self.profiler.borrow_mut() else { return self.inner.run(step, store) };
        let Some(launch) = describe(step, store) else { return self.inner.run(step, store) };
        let passes = match profiler.counting(launch.place) {
            Some(counting) => replay::run_extra_passes(&mut *self.inner, step, launch.place, counting, store)?,
            None => 1,
        };
        profiler.begin(store, launch, passes)?;
        self.inner.run(step, store)?;
        profiler.end();
        if let Step::Loop(step) = step {
            let kernel = &step.kernel;
            let mut trace = profiler.trace.lock();
            match step.place {
                Place::Host => trace.count_path(kernel.body_name, !kernel.threaded, kernel.why_not_faster.as_deref()),
                Place::Device => trace.count_path("device", false, None),
            }
        }
        Ok(())
    }
}

fn describe(step: &Step<'_>, store: &Store) -> Option<Launch> {
    let bytes = step.traffic();
    Some(match step {
        Step::Chain(_) => return None,
        Step::Loop(step) => Launch {
            name: step.id,
            set: step.call.set,
            maps: step.call.maps().collect(),
            code: if step.checked.translated.is_some() { Code::Translated } else { Code::Untranslated },
            place: step.place,
            elements: step.call.elements(&store.mesh),
            bytes,
            uses_pool: step.place == Place::Host && step.kernel.threaded,
        },
        Step::Operator(step) => Launch {
            name: step.id,
            set: step.application.operator.definition().y().space.set,
            maps: Vec::new(),
            code: Code::Library,
            place: step.place,
            elements: step.plan.plan.costs.rows,
            bytes,
            uses_pool: step.place == Place::Host && store.context.is_threaded(),
        },
    })
}
