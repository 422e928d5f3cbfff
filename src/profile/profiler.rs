//! One rank's profile, from its start to its file.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::counting::{self, Counting, Counts};
use super::floor::{self, Processors};
use super::format::{Code, Processor};
use super::job;
use super::trace::SharedTrace;
use super::tracks::{LoopKey, Tracks};
use super::writer::ProfileWriter;
use crate::base::{MapId, Result, SetId};
use crate::context::Context;
use crate::events::NameId;
use crate::store::{Place, Store};
use crate::sys::counters::{Perf, Source, Threads};
use crate::sys::{machine, termination};

/// The limits of a rank's share of the job's records.
const LEAST_RECORDS: usize = 256;
const MOST_RECORDS: usize = 1 << 15;
/// A signal may cost a profile the launches on a GPU of this long.
const UPDATE_INTERVAL: Duration = Duration::from_millis(250);

/// The profiler, as the driver and its executor share it. It is gone once the profile has been written.
pub type SharedProfiler = Rc<RefCell<Option<Profiler>>>;

/// What a profile says of a launch, beside what the stream tells.
pub struct Launch {
    /// It serves if the stream gives it none.
    pub name: NameId,
    pub set: SetId,
    pub maps: Vec<MapId>,
    pub code: Code,
    pub place: Place,
    pub elements: usize,
    pub bytes: usize,
    /// Whether it runs on the library's threads.
    pub uses_pool: bool,
}

pub struct Profiler {
    pub(super) trace: SharedTrace,
    writer: Arc<ProfileWriter>,
    /// When all that a signal would save is next brought up to date; `None` if that is due.
    next_update: Option<Instant>,
    /// The most threads that any of our loops has used.
    threads: usize,
    /// Whether the program has run loops itself on the host, which may use OpenMP's threads.
    may_use_openmp: bool,
    /// By place, from its first loop on.
    pub(super) counting: [Option<Counting>; 2],
    /// Where a launch is being counted, and its passes.
    counted: Option<(Place, usize)>,
    context: Rc<Context>,
}

fn processor(place: Place) -> Processor {
    if place == Place::Host { Processor::Cpu } else { Processor::Gpu }
}

impl Profiler {
    /// Collective. Starts the profile, if one is wanted.
    pub fn start(context: &Rc<Context>) -> Option<Self> {
        let file = context.options.profile.clone()?;
        // Counts take several times the space of a record.
        let share = (job::RECORDS / context.comm.size()).min(MOST_RECORDS)
            / if context.options.profile_metrics.is_empty() { 1 } else { 4 };
        let trace = SharedTrace::new(Tracks::new(share.max(LEAST_RECORDS)));
        context.events.set_tracer(Some(Box::new(trace.clone())));
        Some(Self {
            writer: Arc::new(ProfileWriter::new(context, file, &trace)),
            trace,
            next_update: None,
            threads: 1,
            may_use_openmp: false,
            counting: [None, None],
            counted: None,
            context: Rc::clone(context),
        })
    }

    /// Collective. Has the profile go on from that of the `last` run in this process. Returns what can save it at any time.
    pub fn follow(&self, last: Option<&ProfileWriter>) -> Arc<ProfileWriter> {
        self.writer.follow(&*self.context.comm, last);
        Arc::clone(&self.writer)
    }

    /// The counters of a place, if any were asked for, for a new launch.
    pub fn counting(&mut self, place: Place) -> Option<&mut Counting> {
        // The last one may have had no end.
        self.take_counts();
        let Context { options, events, .. } = &*self.context;
        let open = || {
            let pause = events.pause();
            let source = match self.context.device().filter(|_| place == Place::Device) {
                Some(device) => device.counters(),
                None => Ok(Box::new(Perf::default()) as Box<dyn Source>),
            };
            let counting = Counting::new(&options.profile_metrics, processor(place), source);
            events.resume(pause);
            counting
        };
        (!options.profile_metrics.is_empty()).then(|| self.counting[place as usize].get_or_insert_with(open))
    }

    /// Says what the latest span launches next, and starts counting that as the last of its `passes`.
    pub fn begin(&mut self, store: &Store, launch: Launch, passes: usize) -> Result<()> {
        let Launch { name, set, maps, code, place, elements, bytes, uses_pool } = launch;
        let Context { pool, events, .. } = &*store.context;
        if uses_pool && self.threads != pool.threads() {
            self.threads = pool.threads();
            self.next_update = None;
        }
        self.may_use_openmp |= code == Code::Upstream && place == Place::Host;
        if !self.trace.lock().tracks.knows(set, &maps) {
            let pause = events.pause();
            self.trace.lock().tracks.learn(&store.mesh, set, &maps);
            events.resume(pause);
        }
        self.trace.lock().describe(LoopKey { name, set, processor: processor(place), code }, maps, elements, bytes);
        if self.next_update.is_none_or(|due| due <= Instant::now()) {
            let pause = events.pause();
            self.next_update = Some(Instant::now() + UPDATE_INTERVAL);
            termination::reinstate();
            self.update(store)?;
            events.resume(pause);
        }
        if let Some(counting) = self.counting(place) {
            let pause = events.pause();
            pool.set_gate(
                counting.start(passes - 1, if code == Code::Upstream { Threads::All } else { Threads::Gated }),
            );
            self.counted = Some((place, passes));
            events.resume(pause);
        }
        Ok(())
    }

    pub fn end(&mut self) {
        if let Some(counts) = self.take_counts() {
            self.trace.lock().add_counts(counts);
        }
    }

    fn take_counts(&mut self) -> Option<Counts> {
        let (place, passes) = self.counted.take()?;
        let counting = self.counting[place as usize].as_mut()?;
        let pause = self.context.events.pause();
        self.context.pool.set_gate(None);
        counting.stop();
        let counts = Counts { passes, ..counting.take() };
        self.context.events.resume(pause);
        Some(counts)
    }

    /// Brings up to date what a signal would save.
    fn update(&self, store: &Store) -> Result<()> {
        let openmp_threads = if self.may_use_openmp { machine::openmp_threads() } else { 1 };
        self.writer.amend(|head| {
            head.ranks[0].threads = self.threads.max(openmp_threads) as u32;
            head.renumbered = store.distribution.has_renumbered;
            head.counters = self.counting.iter().flatten().flat_map(|counting| counting.counters().to_vec()).collect();
        });
        self.context.flush_device_times()
    }

    /// Records all launches that have ended, as the program may be about to.
    pub fn settle(&self, store: &Store) -> Result<()> {
        let mut trace = self.trace.lock();
        if !trace.is_running() {
            trace.close_span();
        }
        drop(trace);
        self.update(store)
    }

    /// Collective. Measures the memory floor, and writes the profile. Returns what the user must be told of counters.
    pub fn finish(mut self, store: &Store) -> Result<Vec<String>> {
        self.take_counts();
        self.trace.lock().close_span();
        let updated = self.update(store);
        self.context.events.set_tracer(None);
        updated?;
        // A device that is being counted on would copy more slowly.
        self.counting = [None, None];
        self.trace.lock().tracks.sample_maps(&store.mesh);
        let mut mine = self.writer.snapshot();

        let comm = store.comm();
        let has_run_on = |processor| mine.kernels.iter().any(|kernel| kernel.processor == processor);
        let pool = (mine.ranks[0].threads > 1).then_some(&self.context.pool);
        let host = has_run_on(Processor::Cpu).then_some(Processors::Host(pool));
        let device = self.context.device().filter(|_| has_run_on(Processor::Gpu)).map(Processors::Device);
        mine.ranks[0].cpu_floor = floor::measure(comm, host, &store.mesh);
        mine.ranks[0].gpu_floor = floor::measure(comm, device, &store.mesh);
        let counters = comm.agree(self.writer.write(comm, mine)).map_err(|error| error.within("LOP2_PROFILE"))?;
        Ok(counting::unavailable(&counters))
    }
}
