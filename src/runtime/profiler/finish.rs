//! What a profile says beside its records, and its end: the memory floor is measured, and the root writes all ranks' records.

use std::time::{SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;

use super::super::Runtime;
use super::Profiler;
use crate::base::{Rank, Result, Target};
use crate::comm::fingerprint;
use crate::mesh::Entries;
use crate::profile::floor::{self, Bus};
use crate::profile::format::{Counter, FORMAT, Processor, Profile, RankProfile, VERSION};
use crate::profile::{Mark, job};
use crate::sys::{machine, termination};

const UNENDED: &str =
    "Loops that called op_mpi_halo_exchanges but not op_mpi_set_dirtybit have no known end, and are left out.";

/// A signal may cost a profile the launches on a GPU of this many seconds.
const UPDATE_INTERVAL: f64 = 0.25;

impl Runtime {
    /// Collective. This rank's profile before anything has run.
    pub(super) fn profile_head(&self, target: Target) -> Profile {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let host = machine::host_name();
        let id = format!("{:016x}", fingerprint((now, &host, std::process::id())));
        let back_end = match target {
            Target::Sequential => "seq",
            Target::Threads => "openmp",
            Target::Cuda => "cuda",
            Target::Hip => "hip",
        };
        let rank = RankProfile {
            rank: self.comm.rank().0,
            host,
            cpu: machine::cpu_model(),
            gpu: self.device().map(|device| device.name().to_owned()),
            threads: 1,
            ..RankProfile::default()
        };
        Profile {
            format: FORMAT.to_owned(),
            version: VERSION,
            lop2: env!("CARGO_PKG_VERSION").to_owned(),
            id: job::share(self.comm(), Rank::ROOT, &id),
            command: machine::command(),
            started: now.as_secs(),
            back_end: back_end.to_owned(),
            reproducible: self.options.reproducible,
            ranks: vec![rank],
            ..Profile::default()
        }
    }

    /// Now and then between launches, brings up to date what a signal would save.
    pub(super) fn update_if_due(&self, profiler: &mut Profiler, now: Mark) -> Result<()> {
        if now.at < profiler.next_update {
            return Ok(());
        }
        profiler.next_update = now.at + UPDATE_INTERVAL;
        termination::reinstate();
        self.update(profiler)
    }

    fn update(&self, profiler: &mut Profiler) -> Result<()> {
        let own_threads = if profiler.has_own_host_loops { machine::openmp_threads() } else { 1 };
        profiler.output.amend(|head| {
            head.ranks[0].threads = profiler.threads.max(own_threads) as u32;
            head.renumbered = self.has_renumbered();
            head.counters =
                profiler.counting.iter().flatten().flat_map(|counting| counting.counters().to_vec()).collect();
            head.notes = Vec::from_iter(profiler.has_unended_loops.then(|| UNENDED.to_owned()));
        });
        self.device().map_or(Ok(()), |device| profiler.device_times.settle(device, &profiler.journal))
    }

    /// Files all launches that have ended, as the program may be about to. `names` has the true name for each that has stood
    /// in for one.
    pub fn settle_profile(&mut self, names: &FxHashMap<String, String>) -> Result<()> {
        self.with_profiler(|runtime, profiler| {
            if profiler.own_loop.as_ref().is_some_and(|launch| launch.has_ended()) {
                runtime.file_own_loop(profiler);
            }
            profiler.journal.recorder().rename(names);
            runtime.update(profiler)
        })
    }

    /// Collective. Writes the profile, if one is being recorded, and records no more. Returns what the user must be told of
    /// counters.
    pub fn finish_profile(&mut self, names: &FxHashMap<String, String>) -> Result<Vec<String>> {
        let Some(mut profiler) = self.profiler.take() else { return Ok(Vec::new()) };
        self.file_own_loop(&mut profiler);
        self.update(&mut profiler)?;
        // A device that is being counted on would copy more slowly.
        profiler.counting = [None, None];
        let Profiler { journal, output, .. } = *profiler;
        journal.recorder().rename(names);
        journal.recorder().sample_maps(&self.mesh);
        let mut mine = output.snapshot();

        let has_run_on = |processor| mine.kernels.iter().any(|kernel| kernel.processor == processor);
        let host = has_run_on(Processor::Cpu).then(|| Bus::Host((mine.ranks[0].threads > 1).then_some(&self.pool)));
        let device = self.device().filter(|_| has_run_on(Processor::Gpu)).map(Bus::Device);
        mine.ranks[0].cpu_floor = floor::measure(self.comm(), host, self.mesh_bytes());
        mine.ranks[0].gpu_floor = floor::measure(self.comm(), device, self.mesh_bytes());
        self.comm.agree(output.write(self.comm(), mine)).map_err(|error| error.within("LOP2_PROFILE"))?;
        Ok(output.written(|profile| unavailable(&profile.counters)).unwrap_or_default())
    }

    fn mesh_bytes(&self) -> usize {
        let mesh = &self.mesh;
        let dats = mesh.set_ids().flat_map(|set| mesh.stored_on(set)).map(|dat| mesh.buffer(dat).bytes());
        let maps = mesh.maps.iter().map(|map| if let Entries::Local(table) = &map.entries { table.bytes() } else { 0 });
        dats.chain(maps).sum()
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
