//! `LOP2_PROFILE`: a record of each launch, and of the library's other work. `docs/profiling.md` has the promise.

mod device_times;
mod finish;
mod own_loops;
mod replay;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use super::loops::Stopwatch;
use super::{Analysis, Arg, Kernel, Label, Loop, Place, Runtime};
use crate::base::{Options, Rank, Result, Target};
use crate::comm::Comm;
use crate::plan::Section;
use crate::profile::format::{ActivityKind, Code, Processor, Record};
use crate::profile::{Counting, Counts, Journal, Mark, Output, Recorder, Variant, job};
use crate::sys::counters::{Perf, Source, Threads};
use device_times::{DeviceTimes, Queued};

/// The limits of a rank's share of the job's records.
const LEAST_RECORDS: usize = 256;
const MOST_RECORDS: usize = 1 << 15;

const DEVICE_SET_ASIDE: &str = "the program has turned the GPU off, or has set a floating-point mode that a GPU lacks";

/// Runs a launch whose data is in place.
pub type Pass<'a> = &'a mut dyn FnMut(&mut Runtime, &mut Stopwatch) -> Result<()>;

/// A launch of a loop or of an operator.
pub struct Work<'a> {
    /// Its arguments have all that it may write.
    pub call: &'a Loop<'a>,
    pub code: Code,
    /// For a loop of `op_par_loop`.
    pub label: Option<Label<'a>>,
    pub place: Place,
    pub elements: usize,
    pub bytes: usize,
    pub is_threaded: bool,
    /// Whether its kernels can time themselves, on a device that has a clock for that.
    pub has_stamps: bool,
    /// Whether the host waits for a result of it.
    pub has_result: bool,
    pub why_not_repeatable: Option<&'static str>,
}

/// One rank's profile, while it grows.
pub struct Profiler {
    journal: Journal,
    output: Arc<Output>,
    metrics: Vec<String>,
    /// When all that a signal would save is next brought up to date.
    next_update: f64,
    /// The most threads that any of our loops has used.
    threads: usize,
    /// By place, from its first loop on.
    counting: [Option<Counting>; 2],
    device_times: DeviceTimes,
    own_loop: Option<own_loops::Launch>,
    has_unended_loops: bool,
    has_own_host_loops: bool,
}

/// How things stood when a loop was called.
#[derive(Clone, Copy)]
pub struct Opening {
    mark: Mark,
    halo_bytes: u64,
}

/// Collective. Gives all ranks the settings of the rank `asker`, with a file that the root can write.
pub fn share_settings(comm: &dyn Comm, asker: Rank, options: &mut Options) -> Result<()> {
    let (file, metrics) = job::share(comm, asker, &(options.profile.take(), options.profile_metrics.clone()));
    let checked = file.as_deref().filter(|_| comm.is_root()).map(job::check_destination).transpose();
    let absolute = comm.agree(checked).map_err(|error| error.within("LOP2_PROFILE"))?;
    // The name of the root's folder need not be text.
    let bytes = job::share(comm, Rank::ROOT, &absolute.map(|path| path.into_os_string()));
    options.profile = bytes.map(Into::into);
    options.profile_metrics = metrics;
    Ok(())
}

fn processor(place: Place) -> Processor {
    if place == Place::Host { Processor::Cpu } else { Processor::Gpu }
}

impl Runtime {
    /// Collective. Starts the profile, if one is wanted.
    pub(super) fn start_profile(&mut self, target: Target) {
        let Some(file) = self.options.profile.clone() else { return };
        let metrics = self.options.profile_metrics.clone();
        // Counts take several times the room of a record.
        let share = (job::RECORDS / self.comm.size()).min(MOST_RECORDS) / if metrics.is_empty() { 1 } else { 4 };
        let head = self.profile_head(target);
        self.comm.barrier();
        let journal = Journal::new(Recorder::new(share.max(LEAST_RECORDS)));
        let output = Arc::new(Output::new(self.comm(), file, &journal, head));
        self.accelerator.iter_mut().for_each(|accelerator| accelerator.keep_journal(journal.clone()));
        self.profiler = Some(Box::new(Profiler {
            journal,
            output,
            metrics,
            next_update: 0.0,
            threads: 1,
            counting: [None, None],
            device_times: DeviceTimes::default(),
            own_loop: None,
            has_unended_loops: false,
            has_own_host_loops: false,
        }));
    }

    /// Collective. Has the profile, if one is being recorded, go on from that of the `last` run in this process. Returns what
    /// can save it at any time.
    pub fn continue_profile(&self, last: Option<&Output>) -> Option<Arc<Output>> {
        let profiler = self.profiler.as_ref()?;
        profiler.output.follow(self.comm(), &profiler.journal, last);
        Some(Arc::clone(&profiler.output))
    }

    /// Whether a profile is being recorded.
    pub fn is_profiling(&self) -> bool {
        self.profiler.is_some()
    }

    /// Records work for the object `name` that began at `start`, and has just ended.
    pub fn note_activity(&self, kind: ActivityKind, name: &str, start: Instant) {
        self.profiler.iter().for_each(|profiler| profiler.journal.note(kind, name, [start, Instant::now()], 0));
    }

    /// The first step of a loop, if it is to be recorded.
    pub(super) fn open_launch(&self) -> Option<Opening> {
        Some(Opening { mark: self.profiler.as_ref()?.journal.mark(), halo_bytes: self.exchanges.bytes_sent })
    }

    /// Lends the profiler, if there is one, beside the rest of the runtime.
    fn with_profiler(&mut self, work: impl FnOnce(&mut Self, &mut Profiler) -> Result<()>) -> Result<()> {
        let Some(mut profiler) = self.profiler.take() else { return Ok(()) };
        let result = work(self, &mut profiler);
        self.profiler = Some(profiler);
        result
    }

    /// The counters of a place, if any were asked for.
    fn counting<'a>(&self, profiler: &'a mut Profiler, place: Place) -> Option<&'a mut Counting> {
        let open = || {
            let source = match self.device().filter(|_| place == Place::Device) {
                Some(device) => device.counters(),
                None => Ok(Box::new(Perf::default()) as Box<dyn Source>),
            };
            Counting::new(&profiler.metrics, processor(place), source)
        };
        (!profiler.metrics.is_empty()).then(|| profiler.counting[place as usize].get_or_insert_with(open))
    }

    /// If counters were asked for, runs all passes of a launch but the last, starts that, and returns how many it has.
    fn start_counting(
        &mut self,
        profiler: &mut Profiler,
        work: &Work<'_>,
        run: Pass<'_>,
        watch: &mut Stopwatch,
    ) -> Result<Option<usize>> {
        let journal = profiler.journal.clone();
        let before = (!profiler.metrics.is_empty()).then(|| journal.mark());
        let Some((before, counting)) = before.zip(self.counting(profiler, work.place)) else { return Ok(None) };
        journal.set_aside_since(before);
        let passes = self.rehearse(work, &journal, counting, run, watch)?;
        let before = journal.mark();
        self.pool.set_gate(counting.start(passes - 1, Threads::Gated));
        journal.set_aside_since(before);
        Ok(Some(passes))
    }

    /// Ends a launch's last pass.
    fn stop_counting(&self, profiler: &mut Profiler, place: Place) -> Counts {
        let Some(counting) = self.counting(profiler, place) else { return Counts::default() };
        self.pool.set_gate(None);
        counting.stop();
        counting.take()
    }

    /// What a launch's record says of its size.
    fn sized_record(&self, elements: usize, bytes: usize, opening: Opening) -> Record {
        let halo_bytes = self.exchanges.bytes_sent - opening.halo_bytes;
        Record { count: 1, elements: elements as u64, bytes: bytes as u64, halo_bytes, ..Record::default() }
    }

    /// Describes a launch of one of our loops.
    pub(super) fn work_of<'a>(
        &self,
        call: &'a Loop<'a>,
        analysis: &Analysis,
        kernel: &Kernel<'a>,
        place: Place,
    ) -> Work<'a> {
        let Analysis { pattern, record, reach, traffic, .. } = analysis;
        let runs_in_levels = self.options.reproducible && (pattern.needs_colours() || pattern.is_sequential());
        let why_not_repeatable = match runs_in_levels && self.comm.size() > 1 {
            true => Some("in reproducible mode the loop may exchange halos as it runs"),
            false => kernel.has_side_effects.then_some("the kernel may change more than its arguments"),
        };
        let label = match place {
            Place::Device => Label { body: "device", why_not_faster: None, ..kernel.label },
            Place::Host if kernel.device.is_some() => Label { why_not_faster: Some(DEVICE_SET_ASIDE), ..kernel.label },
            Place::Host => kernel.label,
        };
        Work {
            call,
            code: kernel.code,
            label: Some(label),
            place,
            elements: Section::Exec.elements(self.mesh[call.set].sizes, *reach).end,
            bytes: *traffic,
            is_threaded: kernel.threaded && !pattern.is_sequential(),
            has_stamps: true,
            has_result: record.folded_bytes() > 0,
            why_not_repeatable,
        }
    }

    /// Collective. Runs and records a launch.
    pub(super) fn run_recorded(
        &mut self,
        work: &Work<'_>,
        opening: Opening,
        run: Pass<'_>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        self.with_profiler(|runtime, profiler| {
            let &Work { call, code, place, .. } = work;
            let journal = profiler.journal.clone();
            runtime.file_own_loop(profiler);
            let variant = Variant { set: call.set, processor: processor(place), code };
            let maps = call.args.iter().filter_map(Arg::via).map(|via| via.map);
            let kernel = journal.kernel(&runtime.mesh, call.name, variant, maps);
            if place == Place::Host && work.is_threaded && profiler.threads != runtime.pool.threads() {
                profiler.threads = runtime.pool.threads();
                profiler.next_update = 0.0;
            }
            let passes = runtime.start_counting(profiler, work, run, watch)?;

            let waited_before = watch.waiting.as_secs_f64();
            if work.has_result {
                profiler.device_times.catch_up(&journal);
            }
            let accelerator = runtime.accelerator.as_mut().filter(|_| place == Place::Device);
            let timer = accelerator.map(|it| profiler.device_times.start(it, work.has_stamps, &journal)).transpose()?;
            run(runtime, watch)?;
            watch.hand_over_chores(&journal, call.name);
            let closing = journal.mark();
            let span = timer.zip(runtime.accelerator.as_mut()).map(|(timer, device)| timer.stop(device, closing));

            if let Some(Label { body, why_not_faster, .. }) = work.label {
                let one_thread = place == Place::Host && !work.is_threaded;
                journal.recorder().facts(kernel).count(watch.picked_body.unwrap_or(body), one_thread, why_not_faster);
            }
            let mut record = runtime.sized_record(work.elements, work.bytes, opening);
            record.wait_seconds = watch.waiting.as_secs_f64();
            if let Some(passes) = passes {
                let counts = runtime.stop_counting(profiler, place);
                let mut recorder = journal.recorder();
                let facts = recorder.facts(kernel);
                facts.passes = facts.passes.max(passes as u32);
                record.counters = counts.into_values(facts);
            }
            match span.transpose()? {
                Some(span) => {
                    record.seconds = waited_before + watch.reducing.as_secs_f64();
                    profiler.device_times.queue(Queued { span, kernel, record, waited_before });
                }
                None => journal.recorder().add_launch(kernel, timed_on_host(record, opening.mark, closing)),
            }
            runtime.update_if_due(profiler, closing)
        })
    }
}

/// Plans, copies and rehearsals come before a launch's elements, so it counts as having begun after them.
fn timed_on_host(record: Record, opening: Mark, closing: Mark) -> Record {
    let start = closing.at.min(opening.at + closing.aside_since(opening));
    let seconds = closing.at - start;
    Record { start, end: closing.at, seconds, wait_seconds: record.wait_seconds.min(seconds), ..record }
}
