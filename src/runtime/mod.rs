//! One rank's whole state, from `op_init` to `op_exit`. It owns every loop: it picks the schedule, exchanges halos,
//! tracks where data is current, and launches.

mod accelerator;
mod blocks;
mod checkpoint;
mod declare;
mod distribute;
mod edits;
mod exchange;
mod fetch;
mod files;
mod hardware;
mod hdf5;
mod loops;
mod notices;
mod operators;
mod placement;
mod profiler;
mod residency;
mod roll_call;
mod steps;
mod team;
mod temporaries;
#[cfg(test)]
mod tests;
mod vtk;

use crate::base::{Options, Rank, Result, Target};
use crate::comm::Comm;
use crate::device::Device;
use crate::mesh::Mesh;
use crate::profile::{LoopTimes, Sections, Timing};
use crate::sys::fork::Process;
use crate::sys::{Pause, Pool};
use accelerator::Accelerator;
pub use accelerator::{DeviceCode, Link, Outline, Table};
pub use checkpoint::{Chosen, State, Variable};
pub use declare::Contents;
use distribute::Distribution;
pub use distribute::Sight;
pub use edits::fingerprint;
use exchange::Exchanges;
pub use exchange::HaloRead;
pub use loops::{
    Analysis, Arg, Binding, Change, Conduct, DatArg, GlobalArg, Grain, HandOver, Kernel, Label, Loop, Order,
    Precaution, Reading, Usage, Via,
};
use loops::{HostState, ReproducibleState};
pub use operators::HeldOperator;
pub use residency::{Fresh, Place};
pub use roll_call::Statement;
pub use steps::KernelMark;
pub use vtk::Picture;

/// One rank's state.
pub struct Runtime {
    /// The settings in force.
    pub options: Options,
    /// The sections that the program is timing.
    pub sections: Sections,
    mesh: Mesh,
    grids: blocks::Grids,
    unfilled: operators::Unfilled,
    distribution: Distribution,
    exchanges: Exchanges,
    /// For each dat with a buffer of its own, by id, where its current values are.
    fresh: Vec<Fresh>,
    temporaries: temporaries::Temporaries,
    edits: edits::Edits,
    /// Before the device, whose counters and buffers it holds.
    profiler: Option<Box<profiler::Profiler>>,
    accelerator: Option<Accelerator>,
    host: HostState,
    reproducible: ReproducibleState,
    checks: loops::Checks,
    pool: Pool,
    process: Process,
    /// Whether loops will run on threads, so that those should be the first to touch their shares.
    threaded: bool,
    times: LoopTimes,
    notices: notices::Notices,
    files: files::Files,
    ledger: roll_call::Ledger,
    pace: Option<steps::Pace>,
    comm: Box<dyn Comm>,
}

impl Runtime {
    /// Collective. Starts a rank of a program whose most demanding loops are for `target`.
    pub fn new(comm: Box<dyn Comm>, mut options: Options, target: Target) -> Result<Self> {
        // These modes are collective, and a launcher may pass a variable to one machine's ranks only.
        const NOBODY: u32 = u32::MAX;
        let wanted = [options.check, options.reproducible, options.lenient, options.profile.is_some()];
        let mut askers = wanted.map(|is_wanted| if is_wanted { comm.rank().0 } else { NOBODY });
        comm.reduce_each(&mut askers, u32::min);
        let [check, reproducible, lenient, profile] = askers.map(|rank| (rank != NOBODY).then_some(Rank(rank)));
        [options.check, options.reproducible, options.lenient] = [check, reproducible, lenient].map(|it| it.is_some());
        let (comm, pace) = steps::Pace::keep(comm, options.lenient);
        profile.map_or(Ok(()), |asker| profiler::share_settings(&*comm, asker, &mut options))?;
        let (turn, team) = team::negotiate(&*comm, &options);
        let mut runtime = Self {
            profiler: None,
            accelerator: hardware::accelerator(&*comm, &options, target, turn)?,
            distribution: Distribution::new(comm.size()),
            pool: Pool::new(team),
            process: Process::current(),
            threaded: target != Target::Sequential,
            options,
            comm,
            sections: Sections::default(),
            mesh: Mesh::default(),
            grids: Default::default(),
            unfilled: Default::default(),
            exchanges: Exchanges::default(),
            fresh: Vec::new(),
            temporaries: Default::default(),
            edits: Default::default(),
            host: HostState::default(),
            reproducible: ReproducibleState::default(),
            checks: Default::default(),
            times: LoopTimes::default(),
            notices: Default::default(),
            files: Default::default(),
            ledger: Default::default(),
            pace,
        };
        if runtime.options.profile.is_none() && !runtime.options.profile_metrics.is_empty() {
            runtime.notice("LOP2_PROFILE_METRICS has no effect without LOP2_PROFILE=FILE".to_owned());
        }
        runtime.notice_flushing();
        runtime.start_profile(target);
        Ok(runtime)
    }

    /// The job's ranks.
    pub fn comm(&self) -> &dyn Comm {
        &*self.comm
    }

    /// What has been declared.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// This rank's device, if the program uses one.
    pub fn device(&self) -> Option<&dyn Device> {
        self.accelerator.as_ref().map(Accelerator::device)
    }

    /// Collective. Each rank's share of the mesh, relative to the others'.
    pub fn shares(&self) -> Vec<f64> {
        let mine = self.options.hybrid_balance.filter(|_| self.accelerator.is_some()).unwrap_or(1.0);
        bytemuck::pod_collect_to_vec(&self.comm.all_gather(&mine.to_ne_bytes()))
    }

    /// The threads that CPU loops use.
    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Keeps what the calling thread does out of a loop's counts, until the result is dropped.
    pub fn pause_counters(&self) -> Pause {
        self.pool.pause()
    }

    /// Waits until the device has done all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.device().map_or(Ok(()), Device::synchronize)
    }

    /// Whether a translated loop has run on the device, or none ever will.
    pub fn has_loaded_kernels(&self) -> bool {
        self.accelerator.as_ref().is_none_or(Accelerator::has_loaded_kernels)
    }

    /// Starts compiling kernels that the program will probably run.
    pub fn prepare_kernels(&mut self, kernels: &[(DeviceCode<'_>, crate::pattern::Pattern)]) -> Result<()> {
        let threads = self.pool.threads();
        let with_halos = self.comm.size() > 1;
        self.accelerator.as_mut().map_or(Ok(()), |accelerator| accelerator.prepare(kernels, with_halos, threads))
    }

    /// Ends work in the background, as the process must before it exits.
    pub fn stop_background_work(&mut self) {
        self.accelerator.iter_mut().for_each(Accelerator::stop_compiling);
    }

    /// The totals of the loops that the runtime has run, or has exchanged halos for.
    pub fn timings(&mut self) -> Result<Vec<Timing>> {
        if let Some(accelerator) = &mut self.accelerator {
            accelerator.settle_times(&mut self.times)?;
        }
        Ok(self.times.rows().to_vec())
    }
}
