//! The file that `LOP2_PROFILE` writes and `lop2 report` reads. `docs/reference.md` describes it for users.
//!
//! Times are seconds, and moments count from when the ranks first left `op_init` together. Within a version, fields are only
//! added, and have defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use crate::events::ActivityKind;

/// The value of [`Profile::format`].
pub const FORMAT: &str = "lop2-profile";
/// The version that this library writes.
pub const VERSION: u32 = 1;

/// One job's profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Always [`FORMAT`].
    pub format: String,
    /// The format's version.
    pub version: u32,
    /// The version of lop2 that wrote it.
    pub lop2: String,
    /// Tells this run of the program from others. A later profile with the same one holds all that an earlier one does.
    #[serde(default)]
    pub id: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// When the job started, in seconds since 1970.
    pub started: u64,
    /// `seq`, `openmp`, `cuda` or `hip`: the most demanding that the job ran on.
    pub back_end: String,
    /// Whether the mesh was renumbered for locality.
    pub renumbered: bool,
    /// Whether `LOP2_REPRODUCIBLE` was set.
    pub reproducible: bool,
    /// Whether any [`Record`] stands for several launches, to keep memory bounded.
    pub merged: bool,
    /// Sentences that a reader should be shown: on merging, or on ranks that are missing.
    pub notes: Vec<String>,
    /// By ascending rank.
    pub ranks: Vec<RankProfile>,
    /// What `LOP2_PROFILE_METRICS` asked for, for each place where loops ran.
    pub counters: Vec<Counter>,
    /// The loops, in the order that they first ran.
    pub kernels: Vec<LoopProfile>,
    /// The loops that waited, and then ran together. Their launches are in `kernels` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chains: Vec<ChainProfile>,
    /// The library's other work. None of it counts in a launch's `seconds`.
    pub activities: Vec<Activity>,
}

/// One rank's machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankProfile {
    /// Its number.
    pub rank: u32,
    /// The machine's name.
    pub host: String,
    /// The processor's model.
    pub cpu: String,
    /// The GPU's model, if the rank has one.
    pub gpu: Option<String>,
    /// The most threads that any of its CPU loops used.
    pub threads: u32,
    /// From the first `op_init` to the end of the program.
    pub seconds: f64,
    /// `None` if no rank ran a loop on a CPU, or there was no memory to measure it in.
    pub cpu_floor: Option<Floor>,
    /// The same for its GPU.
    pub gpu_floor: Option<Floor>,
}

/// How fast a rank copies memory while all others do too. So the job's floor is the sum of its ranks'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    /// Bytes read and bytes written.
    pub bytes_per_second: f64,
    /// The memory that the copy went through. It is as much as the rank's mesh takes, within limits, so that caches
    /// help it as they help the loops.
    pub working_set_bytes: u64,
}

/// Where a loop ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Processor {
    /// On the host.
    Cpu,
    /// On a device.
    Gpu,
}

/// Whose code ran a loop's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// `op_par_loop` called the kernel for each element, on one thread.
    Untranslated,
    /// The program's own: from one of upstream's translators, or written by hand.
    Upstream,
    /// From `lop2 translate`.
    Translated,
    /// The library's own, as for an operator on a region.
    Library,
}

/// All launches of one loop. A name has an entry for each set, processor and code that it ran with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopProfile {
    /// The loop's name.
    pub name: String,
    /// The name of the set that it runs over.
    pub set: String,
    /// Where it ran.
    pub processor: Processor,
    /// Whose code ran.
    pub code: Code,
    /// The ways that its launches ran. Only loops of `op_par_loop` have any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Path>,
    /// The maps that it goes through.
    pub maps: Vec<MapUse>,
    /// How often each launch ran, to collect its counters. Only the last pass is timed.
    pub passes: u32,
    /// For each counter that the machine has but this loop did not get, the reason.
    pub uncounted: BTreeMap<String, String>,
    /// By rank, and then by start.
    pub launches: Vec<Record>,
}

/// One way that a loop ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// `lanes`, `scalar` or `device`, or the name of a special form of one of those.
    pub body: String,
    /// How it ran as one with other loops of a chain, if it did: see [`ChainPart::way`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chained: Option<String>,
    /// Whether it ran on the CPU, and could not use threads.
    pub one_thread: bool,
    /// Why it took no faster way, and what to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_not_faster: Option<String>,
    /// How many launches ran so, over all ranks.
    pub launches: u64,
}

/// All runs of one chain. The same loops have an entry for each way that they ran in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainProfile {
    /// Its loops and operators, in the order that they ran.
    pub parts: Vec<ChainPart>,
    /// The GPU, if any of them ran there.
    pub processor: Processor,
    /// Whether the GPU got its launches as graphs.
    pub as_graph: bool,
    /// Why some or all of its loops ran one by one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_loop_by_loop: Option<String>,
    /// By rank, and then by start. Each has the sums of its launches, but for `bytes`, which are what the parts moved.
    pub runs: Vec<Record>,
}

/// Loops of a chain that ran as one, and so have shares of one time; or one that ran alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChainPart {
    /// Their names.
    pub loops: Vec<String>,
    /// `fronts` on a CPU. On a GPU, `fused`, or `gathered` if the kernel ran any from their targets' side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way: Option<String>,
}

/// A map that a loop goes through, over all ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MapUse {
    /// Its name.
    pub name: String,
    /// Its entries.
    pub entries: u64,
    /// The share of them that lie within a few rows of one that the 64 elements before have reached. It is near 1 on an
    /// ordered mesh, and near 0 on a shuffled one.
    pub locality: f64,
}

/// One launch or piece of work on one rank; or the sums over `count` consecutive ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The rank.
    pub rank: u32,
    /// 1, unless launches were merged.
    pub count: u64,
    /// When the first began.
    pub start: f64,
    /// When the last ended.
    pub end: f64,
    /// Their duration, waiting included. A GPU's own clock measures its launches.
    pub seconds: f64,
    /// The part of that spent waiting for other ranks: for halos, and for reductions.
    pub wait_seconds: f64,
    /// The elements that ran, with those of the exec halo.
    pub elements: u64,
    /// For a launch, the least that it must move: each map column and dat once, or twice if it is read and written.
    /// For a copy, its size.
    pub bytes: u64,
    /// The bytes sent to other ranks' halos.
    pub halo_bytes: u64,
    /// By [`Counter::name`]. One that was not counted is absent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, f64>,
}

impl Record {
    /// Adds another's times and sizes.
    pub(super) fn add_figures(&mut self, other: &Self) {
        self.seconds += other.seconds;
        self.wait_seconds += other.wait_seconds;
        self.elements += other.elements;
        self.bytes += other.bytes;
        self.halo_bytes += other.halo_bytes;
    }
}

/// One kind of the library's work, on one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The kind.
    pub kind: ActivityKind,
    /// The loop, dat, map or partitioner that it was for; it may be empty.
    pub name: String,
    /// By rank, and then by start.
    pub records: Vec<Record>,
}

/// A counter that was asked for, on one kind of processor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// As it was asked for: a portable name, or the vendor's.
    pub name: String,
    /// Where it applies.
    pub processor: Processor,
    /// The vendor's name for what was counted; empty if there is none.
    pub event: String,
    /// Whether it is a rate or a share, which only has a mean: the records' sum over their `count`s.
    pub is_rate: bool,
    /// Why some or all ranks could not count it. Their records then have no value for it.
    pub unavailable: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_files_open() {
        let profile: Profile = serde_json::from_str(include_str!("../../tests/formats/profile-1.json")).unwrap();
        assert_eq!((profile.format.as_str(), profile.version, profile.ranks.len()), (FORMAT, 1, 2));
        let flux = &profile.kernels[1];
        assert_eq!((flux.processor, flux.code, flux.maps[0].locality), (Processor::Cpu, Code::Translated, 0.12));
        assert_eq!((flux.launches[1].count, flux.launches[1].counters["task-clock"]), (2, 8.1e6));
        assert_eq!(profile.activities[0].kind, ActivityKind::Partition);
    }
}
