//! Joins the ranks' profiles into the job's, and writes that.

use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::format::{Activity, Counter, Kernel, MapUse, Profile, Record};
use crate::base::{Error, Result};
use crate::comm::Comm;
use crate::sys::console;
use crate::sys::files::{self, NewFile};

/// The name that stands for standard output.
const STANDARD_OUTPUT: &str = "-";
/// From the least demanding.
const BACK_ENDS: [&str; 4] = ["seq", "openmp", "cuda", "hip"];

/// Collective. The job's profile, on the root, from each rank's own.
pub fn join(comm: &dyn Comm, mut mine: Profile) -> Result<Option<Profile>> {
    records(&mut mine).for_each(|record| record.rank = comm.rank().0);
    let text = if comm.is_root() { Ok(Vec::new()) } else { serde_json::to_vec(&mine) };
    let others = comm.gather(&text.map_err(garbled)?);
    if !comm.is_root() {
        return Ok(None);
    }
    for (_, text) in others {
        let theirs: Profile = serde_json::from_slice(&text).map_err(garbled)?;
        let demand = |name: &String| BACK_ENDS.iter().position(|known| known == name);
        mine.back_end = std::cmp::max_by_key(mine.back_end, theirs.back_end, demand);
        mine.renumbered |= theirs.renumbered;
        mine.notes.extend(theirs.notes);
        mine.ranks.extend(theirs.ranks);
        mine.counters.extend(theirs.counters);
        mine.kernels.extend(theirs.kernels);
        mine.activities.extend(theirs.activities);
    }
    tidy(&mut mine);
    Ok(Some(mine))
}

fn garbled(error: serde_json::Error) -> Error {
    Error::new(format!("a bug in lop2, please report it: a rank's profile is garbled: {error}"))
}

fn records(profile: &mut Profile) -> impl Iterator<Item = &mut Record> {
    let launches = profile.kernels.iter_mut().flat_map(|kernel| &mut kernel.launches);
    launches.chain(profile.activities.iter_mut().flat_map(|activity| &mut activity.records))
}

/// Folds each item into the first that has its key.
fn unite<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K, fold: impl Fn(&mut T, T)) {
    let mut places = FxHashMap::default();
    for item in std::mem::take(items) {
        let place = *places.entry(key(&item)).or_insert(items.len());
        if place < items.len() { fold(&mut items[place], item) } else { items.push(item) }
    }
}

fn fold_kernel(kernel: &mut Kernel, other: Kernel) {
    kernel.passes = kernel.passes.max(other.passes);
    kernel.uncounted.extend(other.uncounted);
    kernel.launches.extend(other.launches);
    kernel.maps.extend(other.maps);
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

fn tidy(profile: &mut Profile) {
    let Profile { kernels, activities, counters, notes, .. } = profile;
    unite(kernels, |it| (it.name.clone(), it.set.clone(), it.processor, it.code), fold_kernel);
    unite(activities, |it| (it.kind, it.name.clone()), |it, Activity { records, .. }| it.records.extend(records));
    unite(counters, |it| (it.name.clone(), it.processor), fold_counter);
    unite(notes, String::clone, |_, _| {});
    kernels.iter_mut().for_each(|kernel| unite(&mut kernel.maps, |it| it.name.clone(), fold_map));
    let launches = kernels.iter_mut().map(|kernel| &mut kernel.launches);
    for list in launches.chain(activities.iter_mut().map(|activity| &mut activity.records)) {
        list.sort_by(|a, b| a.rank.cmp(&b.rank).then(a.start.total_cmp(&b.start)));
    }
    // Digits below a nanosecond would only lengthen the file.
    for Record { start, end, seconds, wait_seconds, .. } in records(profile) {
        [start, end, seconds, wait_seconds].into_iter().for_each(|time| *time = (*time * 1e9).round() / 1e9);
    }
    if let Some(most) = records(profile).map(|record| record.count).max().filter(|&most| most > 1) {
        profile.merged = true;
        profile.notes.push(format!(
            "To keep memory bounded, consecutive launches were merged, up to {most} in a record. Their sums are exact."
        ));
    }
}

/// Checks that a profile can be written to `path`, before the run that it would be lost with. Returns a path that still
/// leads there when the program has changed its folder.
pub fn check_destination(path: &Path) -> Result<std::path::PathBuf> {
    if path == Path::new(STANDARD_OUTPUT) {
        return Ok(path.to_owned());
    }
    // Opening a pipe would tell its reader that all has been written.
    let is_special = path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    let opened = if is_special { Ok(()) } else { NewFile::create(path).map(drop) };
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
