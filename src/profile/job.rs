//! Joins the ranks' profiles into the job's, and writes that.

use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::{Activity, ChainProfile, Counter, LoopProfile, MapUse, Profile, RankProfile, Record};
use super::series::absorb;
use crate::base::{Error, Options, Rank, Result};
use crate::comm::Comm;
use crate::sys::console;
use crate::sys::files::{self, NewFile};

/// The name that stands for standard output.
const STANDARD_OUTPUT: &str = "-";
/// From the least demanding.
const BACK_ENDS: [&str; 4] = ["seq", "openmp", "cuda", "hip"];

/// The records that a job keeps, as the root must hold them all in the end.
pub const RECORDS: usize = 1 << 18;
const MERGED: &str = "To keep memory bounded, consecutive launches were merged";

/// Collective. The value that the rank `from` has.
pub fn share<T: Serialize + DeserializeOwned + Default>(comm: &dyn Comm, from: Rank, value: &T) -> T {
    let mut text = serde_json::to_vec(value).unwrap_or_default();
    text.resize(comm.reduce(text.len(), usize::max), b' ');
    comm.broadcast(from, &mut text);
    serde_json::from_slice(&text).unwrap_or_default()
}

/// Collective. Gives all ranks the settings of the rank `asker`, with a file that the root can write.
pub fn share_settings(comm: &dyn Comm, asker: Rank, options: &mut Options) -> Result<()> {
    let (file, metrics) = share(comm, asker, &(options.profile.take(), options.profile_metrics.clone()));
    let checked = file.as_deref().filter(|_| comm.is_root()).map(check_destination).transpose();
    let absolute = comm.agree(checked).map_err(|error| error.within("LOP2_PROFILE"))?;
    // The name of the root's folder need not be text.
    let bytes = share(comm, Rank::ROOT, &absolute.map(|path| path.into_os_string()));
    options.profile = bytes.map(Into::into);
    options.profile_metrics = metrics;
    Ok(())
}

/// A rank's own profile, with its number in every record.
pub fn of_rank(mut profile: Profile, rank: Rank) -> Profile {
    for record in records(&mut profile) {
        record.rank = rank.0;
    }
    profile
}

/// Collective. Each rank's profile, on the root.
pub fn gather(comm: &dyn Comm, mine: Profile) -> Result<Vec<Profile>> {
    let mine = of_rank(mine, comm.rank());
    let text = if comm.is_root() { Ok(Vec::new()) } else { serde_json::to_vec(&mine) };
    let others = comm.gather(&text.map_err(garbled)?);
    let others = others.into_iter().map(|(_, text)| serde_json::from_slice(&text).map_err(garbled));
    [Ok(mine)].into_iter().chain(others).collect()
}

/// One profile from those of several ranks, or from those of one `op_init` after another.
pub fn join(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    let mut profiles = profiles.into_iter();
    let mut all = profiles.next().unwrap_or_default();
    for next in profiles {
        let demand = |name: &String| BACK_ENDS.iter().position(|known| known == name);
        all.back_end = std::cmp::max_by_key(all.back_end, next.back_end, demand);
        all.renumbered |= next.renumbered;
        all.reproducible |= next.reproducible;
        all.notes.extend(next.notes);
        all.ranks.extend(next.ranks);
        all.counters.extend(next.counters);
        all.kernels.extend(next.kernels);
        all.chains.extend(next.chains);
        all.activities.extend(next.activities);
    }
    tidy(&mut all);
    all
}

/// Adds a note, if only `present` of the job's ranks have had a part in the profile's end.
pub fn with_absences(mut profile: Profile, present: usize, ranks: usize) -> Profile {
    if present < ranks {
        profile.notes.push(format!("Only {present} of {ranks} ranks could save their latest records."));
    }
    profile
}

fn garbled(error: serde_json::Error) -> Error {
    Error::new(format!("a bug in lop2, please report it: a rank's profile is garbled: {error}"))
}

fn records(profile: &mut Profile) -> impl Iterator<Item = &mut Record> {
    lists_of_records(profile).flatten()
}

fn lists_of_records(profile: &mut Profile) -> impl Iterator<Item = &mut Vec<Record>> {
    let launches = profile.kernels.iter_mut().map(|kernel| &mut kernel.launches);
    let runs = profile.chains.iter_mut().map(|chain| &mut chain.runs);
    launches.chain(runs).chain(profile.activities.iter_mut().map(|activity| &mut activity.records))
}

/// Folds each item into the first that has its key.
fn unite<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K, fold: impl Fn(&mut T, T)) {
    let mut places = FxHashMap::default();
    for item in std::mem::take(items) {
        let place = *places.entry(key(&item)).or_insert(items.len());
        if place < items.len() { fold(&mut items[place], item) } else { items.push(item) }
    }
}

fn fold_kernel(kernel: &mut LoopProfile, other: LoopProfile) {
    kernel.passes = kernel.passes.max(other.passes);
    kernel.uncounted.extend(other.uncounted);
    kernel.launches.extend(other.launches);
    kernel.maps.extend(other.maps);
    kernel.paths.extend(other.paths);
    let way =
        |it: &super::format::Path| (it.body.clone(), it.chained.clone(), it.one_thread, it.why_not_faster.clone());
    unite(&mut kernel.paths, way, |path, same| path.launches += same.launches);
}

fn fold_map(map: &mut MapUse, other: MapUse) {
    map.entries += other.entries;
    map.locality += (other.locality - map.locality) * other.entries as f64 / map.entries.max(1) as f64;
}

fn fold_counter(counter: &mut Counter, other: Counter) {
    counter.is_rate |= other.is_rate;
    counter.unavailable = counter.unavailable.take().or(other.unavailable);
    if counter.event.is_empty() {
        counter.event = other.event;
    }
}

/// The floor that counts is that of the larger mesh.
fn fold_rank(rank: &mut RankProfile, later: RankProfile) {
    rank.threads = rank.threads.max(later.threads);
    rank.seconds = rank.seconds.max(later.seconds);
    rank.gpu = rank.gpu.take().or(later.gpu);
    for (floor, later) in [(&mut rank.cpu_floor, later.cpu_floor), (&mut rank.gpu_floor, later.gpu_floor)] {
        *floor = floor.iter().copied().chain(later).max_by_key(|floor| floor.working_set_bytes);
    }
}

/// Merges each rank's records in pairs, as a rank does itself between one `op_init` and its `op_exit`.
fn halve(list: &mut Vec<Record>) {
    let pairs = list.chunk_by(|a, b| a.rank == b.rank).flat_map(|of_a_rank| of_a_rank.chunks(2));
    let merge = |pair: &[Record]| {
        let mut sum = pair[0].clone();
        for later in &pair[1..] {
            absorb(&mut sum, later);
        }
        sum
    };
    *list = pairs.map(merge).collect();
}

fn tidy(profile: &mut Profile) {
    let Profile { kernels, chains, activities, counters, notes, ranks, .. } = profile;
    notes.retain(|note| !note.starts_with(MERGED));
    unite(ranks, |it| it.rank, fold_rank);
    ranks.sort_by_key(|it| it.rank);
    unite(kernels, |it| (it.name.clone(), it.set.clone(), it.processor, it.code), fold_kernel);
    let chain_key = |it: &ChainProfile| (it.parts.clone(), it.processor, it.as_graph, it.why_loop_by_loop.clone());
    unite(chains, chain_key, |it, same| it.runs.extend(same.runs));
    unite(activities, |it| (it.kind, it.name.clone()), |it, Activity { records, .. }| it.records.extend(records));
    unite(counters, |it| (it.name.clone(), it.processor), fold_counter);
    unite(notes, String::clone, |_, _| {});
    for kernel in kernels.iter_mut() {
        unite(&mut kernel.maps, |it| it.name.clone(), fold_map);
    }
    let mut lists: Vec<_> = lists_of_records(profile).collect();
    for list in &mut lists {
        list.sort_by(|a, b| a.rank.cmp(&b.rank).then(a.start.total_cmp(&b.start)));
    }
    if lists.iter().map(|list| list.len()).sum::<usize>() > 2 * RECORDS {
        for list in lists {
            halve(list);
        }
    }
    // Digits below a nanosecond would only lengthen the file.
    for Record { start, end, seconds, wait_seconds, .. } in records(profile) {
        for time in [start, end, seconds, wait_seconds] {
            *time = (*time * 1e9).round() / 1e9;
        }
    }
    if let Some(most) = records(profile).map(|record| record.count).max().filter(|&most| most > 1) {
        profile.merged = true;
        profile.notes.push(format!("{MERGED}, up to {most} in a record. Their sums are exact."));
    }
}

fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// Whether `path` is no file in a folder, but something like a pipe, which only the root can reach.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new(STANDARD_OUTPUT)
        || is_special(path)
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

/// Checks that a profile can be written to `path`, before the run that it would be lost with. Returns a path that still
/// leads there when the program has changed its folder.
fn check_destination(path: &Path) -> Result<std::path::PathBuf> {
    if path == Path::new(STANDARD_OUTPUT) {
        return Ok(path.to_owned());
    }
    // Opening a pipe would tell its reader that all has been written.
    let opened = if is_special(path) { Ok(()) } else { NewFile::create(path).map(drop) };
    opened.and_then(|()| std::path::absolute(path)).map_err(|error| files::cannot_write(path, &error))
}

/// Writes a profile as one line.
pub fn write(profile: &Profile, path: &Path) -> Result<()> {
    let write_to = |out: &mut dyn Write| -> io::Result<()> {
        serde_json::to_writer(&mut *out, profile)?;
        out.write_all(b"\n")
    };
    let written = if path == Path::new(STANDARD_OUTPUT) {
        let mut text = Vec::new();
        write_to(&mut text).and_then(|()| console::print_now(&text))
    } else {
        NewFile::create(path).and_then(|mut file| write_to(&mut file).and_then(|()| file.finish()))
    };
    written.map_err(|error| files::cannot_write(path, &error))
}
