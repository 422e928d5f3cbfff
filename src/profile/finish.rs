//! What a profile says beside its records, and its end: the memory floor is measured, and the root writes all ranks' records.

use std::time::{SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;

use super::Profiler;
use crate::base::{Rank, Result, Target};
use crate::comm::fingerprint;
use crate::context::Context;
use crate::mesh::{Entries, Mesh};
use crate::profile::floor::{self, Bus};
use crate::profile::format::{Counter, FORMAT, Processor, Profile, RankProfile, VERSION};
use crate::profile::{Mark, job};
use crate::store::Store;
use crate::sys::{machine, termination};

const UNENDED: &str =
    "Loops that called op_mpi_halo_exchanges but not op_mpi_set_dirtybit have no known end, and are left out.";

/// A signal may cost a profile the launches on a GPU of this many seconds.
const UPDATE_INTERVAL: f64 = 0.25;

/// Collective. This rank's profile before anything has run.
pub(super) fn profile_head(context: &Context) -> Profile {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let host = machine::host_name();
    let id = format!("{:016x}", fingerprint((now, &host, std::process::id())));
    let back_end = match context.target {
        Target::Sequential => "seq",
        Target::Threads => "openmp",
        Target::Cuda => "cuda",
        Target::Hip => "hip",
    };
    let rank = RankProfile {
        rank: context.comm.rank().0,
        host,
        cpu: machine::cpu_model(),
        gpu: context.device().map(|device| device.name().to_owned()),
        threads: 1,
        ..RankProfile::default()
    };
    Profile {
        format: FORMAT.to_owned(),
        version: VERSION,
        lop2: env!("CARGO_PKG_VERSION").to_owned(),
        id: job::share(&*context.comm, Rank::ROOT, &id),
        command: machine::command(),
        started: now.as_secs(),
        back_end: back_end.to_owned(),
        reproducible: context.options.reproducible,
        ranks: vec![rank],
        ..Profile::default()
    }
}

fn mesh_bytes(mesh: &Mesh) -> usize {
    let dats = mesh.set_ids().flat_map(|set| mesh.stored_on(set)).map(|dat| mesh.buffer(dat).bytes());
    let maps = mesh.maps.iter().map(|map| if let Entries::Local(table) = &map.entries { table.bytes() } else { 0 });
    dats.chain(maps).sum()
}

impl Profiler {
    /// Now and then between launches, brings up to date what a signal would save.
    pub(super) fn update_if_due(&mut self, store: &Store, now: Mark) -> Result<()> {
        if now.at < self.next_update {
            return Ok(());
        }
        self.next_update = now.at + UPDATE_INTERVAL;
        termination::reinstate();
        self.update(store)
    }

    fn update(&mut self, store: &Store) -> Result<()> {
        let own_threads = if self.has_own_host_loops { machine::openmp_threads() } else { 1 };
        self.output.amend(|head| {
            head.ranks[0].threads = self.threads.max(own_threads) as u32;
            head.renumbered = store.distribution.has_renumbered;
            head.counters = self.counting.iter().flatten().flat_map(|counting| counting.counters().to_vec()).collect();
            head.notes = Vec::from_iter(self.has_unended_loops.then(|| UNENDED.to_owned()));
        });
        store.context.device().map_or(Ok(()), |device| self.device_times.settle(device, &self.journal))
    }

    /// Files all launches that have ended, as the program may be about to. `names` has the true name for each that has stood
    /// in for one.
    pub fn settle(&mut self, store: &Store, names: &FxHashMap<String, String>) -> Result<()> {
        if self.own_loop.as_ref().is_some_and(|launch| launch.has_ended()) {
            self.file_own_loop(&store.mesh);
        }
        self.journal.recorder().rename(names);
        self.update(store)
    }

    /// Collective. Writes the profile  and records no more. Returns what the user must be told of
    /// counters.
    pub fn finish(mut self, store: &Store, names: &FxHashMap<String, String>) -> Result<Vec<String>> {
        self.context.events.journal.take();
        self.file_own_loop(&store.mesh);
        self.update(store)?;
        // A device that is being counted on would copy more slowly.
        self.counting = [None, None];
        let Self { journal, output, .. } = self;
        journal.recorder().rename(names);
        journal.recorder().sample_maps(&store.mesh);
        let mut mine = output.snapshot();

        let has_run_on = |processor| mine.kernels.iter().any(|kernel| kernel.processor == processor);
        let host =
            has_run_on(Processor::Cpu).then(|| Bus::Host((mine.ranks[0].threads > 1).then_some(&store.context.pool)));
        let device = store.context.device().filter(|_| has_run_on(Processor::Gpu)).map(Bus::Device);
        mine.ranks[0].cpu_floor = floor::measure(store.comm(), host, mesh_bytes(&store.mesh));
        mine.ranks[0].gpu_floor = floor::measure(store.comm(), device, mesh_bytes(&store.mesh));
        store.comm().agree(output.write(store.comm(), mine)).map_err(|error| error.within("LOP2_PROFILE"))?;
        Ok(output.written(|profile| unavailable(&profile.counters)).unwrap_or_default())
    }
}

/// A line for each reason.
fn unavailable(counters: &[Counter]) -> Vec<String> {
    let mut missing: Vec<_> =
        counters.iter().filter_map(|it| Some((it.processor, it.unavailable.as_ref()?, &it.name))).collect();
    missing.sort_by_key(|&(processor, why, _)| (processor, why));
    let line = |alike: &[(Processor, &String, &String)]| {
        let (processor, why, _) = alike[0];
        let names: Vec<String> = alike.iter().map(|(.., name)| format!("{name:?}")).collect();
        let processor = if processor == Processor::Cpu { "CPU" } else { "GPU" };
        format!("LOP2_PROFILE_METRICS: unavailable on the {processor}: {}: {why}", names.join(", "))
    };
    missing.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(line).collect()
}
