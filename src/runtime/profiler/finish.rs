//! Ends the profile: measures the memory floor, and has the root write all ranks' records.

use std::time::UNIX_EPOCH;

use super::super::Runtime;
use super::Profiler;
use crate::base::{Result, Target};
use crate::comm::{Comm, ThreadComm};
use crate::mesh::Entries;
use crate::profile::floor::{self, Bus};
use crate::profile::format::{Code, Counter, FORMAT, Kernel, Processor, Profile, RankProfile, VERSION};
use crate::profile::{Recorder, job};
use crate::sys::machine;

const UNENDED: &str =
    "Loops that called op_mpi_halo_exchanges but not op_mpi_set_dirtybit have no known end, and are left out.";
const ONLY_THE_ROOT: &str = "Only rank 0 is in this profile, as the program ended without op_exit or MPI_Finalize.";

impl Runtime {
    /// Writes the profile, if one is being recorded, and records no more. It is collective if the ranks are `together`.
    /// `names` has the true name for each that has stood in for one. Returns what the user must be told of counters.
    pub fn finish_profile(&mut self, together: bool, names: &[(String, String)]) -> Result<Vec<String>> {
        let Some(mut profiler) = self.profiler.take().filter(|it| it.process == std::process::id()) else {
            return Ok(Vec::new());
        };
        self.file_own_loop(&mut profiler);
        let is_cut_off = self.comm.size() > 1 && (!together || self.comm.has_ended());
        if is_cut_off && !self.comm.is_root() {
            return Ok(Vec::new());
        }
        self.device().map_or(Ok(()), |device| profiler.device_times.settle(device, &profiler.journal))?;
        let alone = ThreadComm::alone();
        let comm: &dyn Comm = if is_cut_off { &alone } else { self.comm() };
        let file = std::mem::take(&mut profiler.file);
        let mut mine = self.own_profile(comm, *profiler);
        mine.notes.extend(is_cut_off.then(|| ONLY_THE_ROOT.to_owned()));
        let kernel_names = mine.kernels.iter_mut().map(|kernel| &mut kernel.name);
        for name in kernel_names.chain(mine.activities.iter_mut().map(|activity| &mut activity.name)) {
            names.iter().find(|(stand_in, _)| stand_in == name).inspect(|(_, true_name)| name.clone_from(true_name));
        }
        let written = job::join(comm, mine).and_then(|profile| {
            let Some(profile) = profile else { return Ok(Vec::new()) };
            job::write(&profile, &file).map(|()| unavailable(&profile.counters))
        });
        comm.agree(written).map_err(|error| error.within("LOP2_PROFILE"))
    }

    /// Collective.
    fn own_profile(&self, comm: &dyn Comm, profiler: Profiler) -> Profile {
        let Profiler { journal, counting, started, target, threads, has_unended_loops, .. } = profiler;
        let seconds = journal.mark().at;
        // A device that is being counted on would copy more slowly.
        let counters = counting.into_iter().flatten().flat_map(|counting| counting.counters().to_vec()).collect();
        let (kernels, activities) = std::mem::replace(&mut *journal.recorder(), Recorder::new(0)).finish(&self.mesh);
        let ran_on = |processor| kernels.iter().filter(move |kernel: &&Kernel| kernel.processor == processor);
        let runs_own_loops = ran_on(Processor::Cpu).any(|kernel| kernel.code == Code::Upstream);
        let threads = threads.max(if runs_own_loops { machine::openmp_threads() } else { 1 });
        let host = ran_on(Processor::Cpu).next().map(|_| Bus::Host((threads > 1).then_some(&self.pool)));
        let device = ran_on(Processor::Gpu).next().and(self.device()).map(Bus::Device);
        let rank = RankProfile {
            rank: comm.rank().0,
            host: machine::host_name(),
            cpu: machine::cpu_model(),
            gpu: self.device().map(|device| device.name().to_owned()),
            threads: threads as u32,
            seconds,
            cpu_floor: floor::measure(comm, host, self.mesh_bytes()),
            gpu_floor: floor::measure(comm, device, self.mesh_bytes()),
        };
        let back_end = match target {
            Target::Cuda if device.is_some() => "cuda",
            Target::Hip if device.is_some() => "hip",
            _ if threads > 1 || target == Target::Threads => "openmp",
            _ => "seq",
        };
        Profile {
            format: FORMAT.to_owned(),
            version: VERSION,
            lop2: env!("CARGO_PKG_VERSION").to_owned(),
            command: machine::command(),
            started: started.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
            back_end: back_end.to_owned(),
            renumbered: self.has_renumbered(),
            reproducible: self.options.reproducible,
            merged: false,
            notes: Vec::from_iter(has_unended_loops.then(|| UNENDED.to_owned())),
            ranks: vec![rank],
            counters,
            kernels,
            activities,
        }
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
