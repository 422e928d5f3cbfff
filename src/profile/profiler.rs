//! One rank's profile, while it grows.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::device_times::DeviceTimes;
use super::finish::profile_head;
use super::format::{Processor, Record};
use super::own_loops::Launch;
use super::{Counting, Counts, Journal, Mark, Output, Recorder, job};
use crate::base::{Options, Rank, Result};
use crate::comm::Comm;
use crate::context::Context;
use crate::store::Place;
use crate::sys::counters::{Perf, Source};

/// The limits of a rank's share of the job's records.
const LEAST_RECORDS: usize = 256;
const MOST_RECORDS: usize = 1 << 15;

/// The profiler, as the driver and its executor share it. It is gone once the profile has been written.
pub type SharedProfiler = Rc<RefCell<Option<Profiler>>>;

/// One rank's profile, while it grows.
pub struct Profiler {
    pub(super) journal: Journal,
    pub(super) output: Arc<Output>,
    /// When all that a signal would save is next brought up to date.
    pub(super) next_update: f64,
    /// The most threads that any of our loops has used.
    pub(super) threads: usize,
    /// By place, from its first loop on.
    pub(super) counting: [Option<Counting>; 2],
    pub(super) device_times: DeviceTimes,
    pub(super) own_loop: Option<Launch>,
    pub(super) has_unended_loops: bool,
    pub(super) has_own_host_loops: bool,
    pub(super) context: Rc<Context>,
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

pub(super) fn processor(place: Place) -> Processor {
    if place == Place::Host { Processor::Cpu } else { Processor::Gpu }
}

impl Profiler {
    /// Collective. Starts the profile, if one is wanted.
    pub fn start(context: &Rc<Context>) -> Option<Self> {
        let file = context.options.profile.clone()?;
        let comm = &*context.comm;
        // Counts take several times the space of a record.
        let share = (job::RECORDS / comm.size()).min(MOST_RECORDS)
            / if context.options.profile_metrics.is_empty() { 1 } else { 4 };
        let head = profile_head(context);
        comm.barrier();
        let journal = Journal::new(Recorder::new(share.max(LEAST_RECORDS)));
        context.events.journal.replace(Some(journal.clone()));
        Some(Self {
            output: Arc::new(Output::new(comm, file, &journal, head)),
            journal,
            next_update: 0.0,
            threads: 1,
            counting: [None, None],
            device_times: DeviceTimes::default(),
            own_loop: None,
            has_unended_loops: false,
            has_own_host_loops: false,
            context: Rc::clone(context),
        })
    }

    /// Collective. Has the profile go on from that of the `last` run in this process. Returns what can save it at any time.
    pub fn follow(&self, last: Option<&Output>) -> Arc<Output> {
        self.output.follow(&*self.context.comm, &self.journal, last);
        Arc::clone(&self.output)
    }

    /// The counters of a place, if any were asked for.
    pub(super) fn counting(&mut self, place: Place) -> Option<&mut Counting> {
        let metrics = &self.context.options.profile_metrics;
        let open = || {
            let source = match self.context.device().filter(|_| place == Place::Device) {
                Some(device) => device.counters(),
                None => Ok(Box::new(Perf::default()) as Box<dyn Source>),
            };
            Counting::new(metrics, processor(place), source)
        };
        (!metrics.is_empty()).then(|| self.counting[place as usize].get_or_insert_with(open))
    }

    /// Ends a launch's last pass.
    pub(super) fn stop_counting(&mut self, place: Place) -> Counts {
        self.context.pool.set_gate(None);
        let Some(counting) = self.counting(place) else { return Counts::default() };
        counting.stop();
        counting.take()
    }
}

/// Plans, copies and replays come before a launch's elements, so it counts as having begun after them.
pub(super) fn timed_on_host(record: Record, opening: Mark, closing: Mark) -> Record {
    let start = closing.at.min(opening.at + closing.aside_since(opening));
    let seconds = closing.at - start;
    Record { start, end: closing.at, seconds, wait_seconds: record.wait_seconds.min(seconds), ..record }
}
