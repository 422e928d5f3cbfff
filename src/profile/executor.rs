//! The executor that records each launch of the one within.

use super::device_times::Queued;
use super::format::{Code, Record};
use super::profiler::{processor, timed_on_host};
use super::{Profiler, SharedProfiler, Variant, replay};
use crate::base::{MapId, Result, SetId};
use crate::events::OpenTask;
use crate::exec::Executor;
use crate::schedule::Step;
use crate::store::{Place, Store};
use crate::sys::counters::Threads;
use crate::task::Arg;

/// It wraps an executor whose data has been acquired, so that it can run a step several times.
#[allow(missing_docs)]
pub struct Profiled {
    pub inner: Box<dyn Executor>,
    pub profiler: SharedProfiler,
}

/// What a profile says of a step.
struct Launch<'a> {
    name: &'a str,
    set: SetId,
    maps: Vec<MapId>,
    code: Code,
    place: Place,
    elements: usize,
    is_threaded: bool,
    /// Whether the host waits for a result of it.
    has_result: bool,
}

impl<'a> Launch<'a> {
    fn of(step: &Step<'a>, store: &Store) -> Self {
        match step {
            Step::Loop(step) => Self {
                name: step.call.name,
                set: step.call.set,
                maps: step.call.args.iter().filter_map(Arg::via).map(|via| via.map).collect(),
                code: if step.checked.translated.is_some() { Code::Translated } else { Code::Untranslated },
                place: step.place,
                elements: step.call.elements(&store.mesh),
                is_threaded: step.kernel.threaded,
                has_result: step.analysis.reduces(),
            },
            Step::Operator(step) => Self {
                name: &step.application.operator.definition().name,
                set: step.application.operator.definition().y().space.set,
                maps: Vec::new(),
                code: Code::Library,
                place: step.place,
                elements: step.plan.plan.costs.rows,
                is_threaded: store.context.is_threaded(),
                has_result: false,
            },
        }
    }
}

impl Executor for Profiled {
    fn run(&mut self, step: &Step<'_>, store: &mut Store) -> Result<()> {
        match &mut *self.profiler.borrow_mut() {
            Some(profiler) => record(profiler, &mut *self.inner, step, store),
            None => self.inner.run(step, store),
        }
    }
}

fn open_task(store: &Store) -> OpenTask {
    store.context.events.open_task().expect("steps run within their tasks")
}

fn record(profiler: &mut Profiler, inner: &mut dyn Executor, step: &Step<'_>, store: &mut Store) -> Result<()> {
    let Launch { name, set, maps, code, place, elements, is_threaded, has_result } = Launch::of(step, store);
    let journal = profiler.journal.clone();
    profiler.file_own_loop(&store.mesh);
    let kernel =
        journal.kernel(&store.mesh, name, Variant { set, processor: processor(place), code }, maps.into_iter());
    if place == Place::Host && is_threaded && profiler.threads != store.context.pool.threads() {
        profiler.threads = store.context.pool.threads();
        profiler.next_update = 0.0;
    }
    let passes = start_counting(profiler, inner, step, place, store)?;
    let waited_before = open_task(store).waiting.as_secs_f64();
    if has_result {
        profiler.device_times.catch_up(&journal);
    }
    let may_stamp = matches!(step, Step::Loop(_));
    let timer = (place == Place::Device)
        .then(|| profiler.device_times.start(&store.context, may_stamp, &journal))
        .transpose()?;

    inner.run(step, store)?;

    let closing = journal.mark();
    let span = timer.map(|timer| timer.stop(store.context.gpu(), closing)).transpose()?;
    let task = open_task(store);
    if let Step::Loop(step) = step {
        let on_host = place == Place::Host;
        let body = task.picked_body.unwrap_or(if on_host { step.kernel.body_name } else { "device" });
        let why_not_faster = step.kernel.why_not_faster.as_deref().filter(|_| on_host);
        journal.recorder().facts(kernel).count(body, on_host && !is_threaded, why_not_faster);
    }
    let mut record = Record {
        count: 1,
        elements: elements as u64,
        bytes: step.traffic() as u64,
        halo_bytes: task.halo_bytes,
        wait_seconds: task.waiting.as_secs_f64(),
        ..Record::default()
    };
    if let Some(passes) = passes {
        let counts = profiler.stop_counting(place);
        let mut recorder = journal.recorder();
        let facts = recorder.facts(kernel);
        facts.passes = facts.passes.max(passes as u32);
        record.counters = counts.into_values(facts);
    }
    match span {
        Some(span) => {
            record.seconds = waited_before + task.reducing.as_secs_f64();
            profiler.device_times.queue(Queued { span, kernel, record, waited_before });
        }
        None => journal.recorder().add_launch(kernel, timed_on_host(record, task.mark.unwrap_or(closing), closing)),
    }
    profiler.update_if_due(store, closing)
}

/// If counters were asked for, runs all passes of a launch but the last, starts that, and returns how many it has.
fn start_counting(
    profiler: &mut Profiler,
    inner: &mut dyn Executor,
    step: &Step<'_>,
    place: Place,
    store: &mut Store,
) -> Result<Option<usize>> {
    if store.context.options.profile_metrics.is_empty() {
        return Ok(None);
    }
    let journal = profiler.journal.clone();
    let before = journal.mark();
    let Some(counting) = profiler.counting(place) else { return Ok(None) };
    journal.set_aside_since(before);
    let passes = replay::run_extra_passes(inner, step, place, counting, &journal, store)?;
    let before = journal.mark();
    store.context.pool.set_gate(counting.start(passes - 1, Threads::Gated));
    journal.set_aside_since(before);
    Ok(Some(passes))
}
