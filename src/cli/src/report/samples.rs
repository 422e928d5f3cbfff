//! Profiles for tests.

use lop2::profile::format::*;

use super::run::Run;

pub const SAMPLE: &str = include_str!("../../../../tests/formats/profile-1.json");
pub const WITH_CHAINS: &str = include_str!("../../../../tests/formats/profile-1-chains.json");

pub fn run(profile: &Profile) -> Run<'_> {
    Run::new(("p.json".into(), profile))
}

/// On each of two ranks, `count` launches that take `seconds` in all, at 5 GB/s.
fn records(count: u64, seconds: f64) -> Vec<Record> {
    let elements = count * 100_000;
    let bytes = (seconds * 5e9) as u64;
    (0..2)
        .map(|rank| Record { rank, count, start: 1.0, end: 10.0, seconds, elements, bytes, ..<_>::default() })
        .collect()
}

pub fn activity(kind: ActivityKind, name: &str, count: u64, seconds: f64) -> Activity {
    Activity { kind, name: name.into(), records: records(count, seconds) }
}

fn kernel(name: &str, set: &str, maps: Vec<MapUse>, seconds: f64) -> LoopProfile {
    let name = name.into();
    let set = set.into();
    let launches = records(1000, seconds);
    let processor = Processor::Cpu;
    let code = Code::Translated;
    LoopProfile { name, set, processor, code, paths: Vec::new(), maps, passes: 1, uncounted: <_>::default(), launches }
}

/// Ten seconds on two ranks that deserve no advice: 6 in "flux" and 2 in "update", at half the floor.
pub fn healthy() -> Profile {
    let floor = Some(Floor { bytes_per_second: 10e9, working_set_bytes: 1 << 28 });
    let rank =
        |rank| RankProfile { rank, threads: 1, seconds: 10.0, cpu_floor: floor, gpu_floor: floor, ..<_>::default() };
    let maps = vec![MapUse { name: "pecell".into(), entries: 400_000, locality: 0.98 }];
    Profile {
        format: FORMAT.into(),
        version: VERSION,
        back_end: "openmp".into(),
        ranks: (0..2).map(rank).collect(),
        kernels: vec![kernel("flux", "edges", maps, 6.0), kernel("update", "cells", vec![], 2.0)],
        activities: vec![activity(ActivityKind::Partition, "PARMETIS KWAY", 1, 0.25)],
        ..<_>::default()
    }
}

/// The same on GPUs.
pub fn healthy_on_gpus() -> Profile {
    let mut profile = Profile { back_end: "cuda".into(), ..healthy() };
    for rank in &mut profile.ranks {
        rank.gpu = Some("A GPU".into());
    }
    for kernel in &mut profile.kernels {
        kernel.processor = Processor::Gpu;
    }
    profile
}
