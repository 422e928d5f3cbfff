//! One rank's records, in bounded memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::format::{Activity, ActivityKind, Code, Kernel, MapUse, Path, Processor, Record};
use super::series::Series;
use crate::base::{MapId, SetId, limits};
use crate::mesh::{Entries, Mesh};
use crate::renumber::Locality;

/// What tells apart the loops of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The set that it runs over.
    pub set: SetId,
    /// Where it runs.
    pub processor: Processor,
    /// Whose code runs.
    pub code: Code,
}

/// A loop of a [`Recorder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelId(usize);

/// What is known of a loop beside its launches.
#[derive(Debug, Default)]
pub struct Facts {
    set: String,
    maps: Vec<MapId>,
    paths: Vec<Path>,
    /// The most passes that a launch took.
    pub passes: u32,
    /// As in [`Kernel`].
    pub uncounted: BTreeMap<String, String>,
}

impl Facts {
    /// Counts a launch that ran in this way.
    pub fn count(&mut self, body: &str, one_thread: bool, why_not_faster: Option<&str>) {
        let is_same = |it: &&mut Path| {
            it.body == body && it.one_thread == one_thread && it.why_not_faster.as_deref() == why_not_faster
        };
        if let Some(path) = self.paths.iter_mut().find(is_same) {
            path.launches += 1;
        } else {
            let why_not_faster = why_not_faster.map(str::to_owned);
            self.paths.push(Path { body: body.to_owned(), one_thread, why_not_faster, launches: 1 });
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Loop(Variant),
    Activity(ActivityKind),
}

#[derive(Debug)]
struct Track {
    name: String,
    subject: Subject,
    facts: Facts,
    series: Series,
}

/// A rank's loops and activities, in the order that they first came. It needs no mesh to describe them.
#[derive(Debug, Default)]
pub struct Recorder {
    tracks: Vec<Track>,
    by_name: FxHashMap<String, FxHashMap<Subject, usize>>,
    maps: FxHashMap<MapId, MapUse>,
    /// How many records there are beyond each track's first, and may be.
    records: usize,
    budget: usize,
}

impl Recorder {
    /// A recorder that keeps a record for each loop and activity, and up to `budget` more.
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    fn track(&mut self, name: &str, subject: Subject, set: &str) -> usize {
        if let Some(&track) = self.by_name.get(name).and_then(|namesakes| namesakes.get(&subject)) {
            return track;
        }
        if self.by_name.len() >= limits::TIMED_NAMES && !self.by_name.contains_key(name) && name != limits::OTHERS {
            return self.track(limits::OTHERS, subject, set);
        }
        self.by_name.entry(name.to_owned()).or_default().insert(subject, self.tracks.len());
        let facts = Facts { set: set.to_owned(), ..Facts::default() };
        self.tracks.push(Track { name: name.to_owned(), subject, facts, series: Series::default() });
        self.tracks.len() - 1
    }

    /// The loop with this name and variant, whose set has the name `set`.
    pub(super) fn kernel(&mut self, name: &str, variant: Variant, set: &str) -> KernelId {
        KernelId(self.track(name, Subject::Loop(variant), set))
    }

    /// Notes that a loop goes through a map, and returns whether that has yet to be sampled.
    pub(super) fn add_map(&mut self, kernel: KernelId, map: MapId) -> bool {
        let known = &mut self.facts(kernel).maps;
        if known.contains(&map) {
            return false;
        }
        known.push(map);
        !self.maps.contains_key(&map)
    }

    /// Describes a map as it is now. A map that is declared after the last loop leaves all without local numbers.
    pub(super) fn sample_map(&mut self, mesh: &Mesh, id: MapId) {
        let map = &mesh[id];
        if matches!(map.entries, Entries::Local(_)) {
            let rows = map.local().slice(0..mesh[map.from].sizes.owned);
            let entries = rows.values().len() as u64;
            let locality = Locality::of(rows, mesh[map.to].sizes.total(), 1).near;
            self.maps.insert(id, MapUse { name: map.name.clone(), entries, locality });
        }
    }

    /// Describes the maps again, since the mesh may have been renumbered after their first loops.
    pub fn sample_maps(&mut self, mesh: &Mesh) {
        for map in Vec::from_iter(self.maps.keys().copied()) {
            self.sample_map(mesh, map);
        }
    }

    /// Gives each loop and activity that has had a stand-in for its name the true one.
    pub fn rename(&mut self, true_names: &FxHashMap<String, String>) {
        for track in &mut self.tracks {
            if let Some(name) = true_names.get(&track.name) {
                track.name.clone_from(name);
            }
        }
    }

    /// What is known of a loop.
    pub fn facts(&mut self, kernel: KernelId) -> &mut Facts {
        &mut self.tracks[kernel.0].facts
    }

    /// Records a loop's latest launch.
    pub fn add_launch(&mut self, kernel: KernelId, launch: Record) {
        self.add(kernel.0, launch);
    }

    /// Records a piece of the library's work.
    pub fn add_activity(&mut self, kind: ActivityKind, name: &str, work: Record) {
        let track = self.track(name, Subject::Activity(kind), "");
        self.add(track, work);
    }

    fn add(&mut self, track: usize, record: Record) {
        let series = &mut self.tracks[track].series;
        self.records += usize::from(series.push(record) && series.len() > 1);
        if self.records > self.budget {
            self.make_room();
        }
    }

    /// The longest series give way, so a loop that seldom runs keeps all its launches. All of them do so at once, or with
    /// thousands of loops every few launches would have to search for the next.
    fn make_room(&mut self) {
        let longest = self.tracks.iter().map(|track| track.series.len()).max().unwrap_or(0);
        for Track { series, .. } in self.tracks.iter_mut().filter(|track| 4 * track.series.len() > 3 * longest) {
            self.records -= series.len() / 2;
            series.halve();
        }
    }

    /// All that has been recorded.
    pub(super) fn snapshot(&self) -> (Vec<Kernel>, Vec<Activity>) {
        let mut kernels = Vec::new();
        let mut activities = Vec::new();
        for Track { name, subject, facts, series } in self.tracks.iter().filter(|track| track.series.len() > 0) {
            let name = name.clone();
            match *subject {
                Subject::Activity(kind) => activities.push(Activity { kind, name, records: series.records().to_vec() }),
                Subject::Loop(Variant { processor, code, .. }) => kernels.push(Kernel {
                    name,
                    set: facts.set.clone(),
                    processor,
                    code,
                    paths: facts.paths.clone(),
                    maps: facts.maps.iter().filter_map(|map| self.maps.get(map)).cloned().collect(),
                    passes: facts.passes.max(1),
                    uncounted: facts.uncounted.clone(),
                    launches: series.records().to_vec(),
                }),
            }
        }
        (kernels, activities)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const ON_EDGES: Variant = Variant { set: SetId(0), processor: Processor::Cpu, code: Code::Translated };

    fn launch(recorder: &mut Recorder, name: &str, moment: usize, counters: &[(&str, f64)]) {
        let kernel = recorder.kernel(name, ON_EDGES, "edges");
        let counters = counters.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
        let start = moment as f64;
        let end = moment as f64 + 0.5;
        let figures =
            Record { seconds: 0.5, wait_seconds: 0.25, elements: 3, bytes: 5, halo_bytes: 7, ..Record::default() };
        recorder.add_launch(kernel, Record { count: 1, start, end, counters, ..figures });
    }

    fn kernels(recorder: Recorder) -> Vec<Kernel> {
        recorder.snapshot().0
    }

    proptest! {
        #![proptest_config(seeded(64))]
        #[test]
        fn merging_keeps_the_sums_and_the_bound(budget in 0..40usize, calls in prop::collection::vec(0..5u8, 0..600)) {
            let mut recorder = Recorder::new(budget);
            calls.iter().enumerate().for_each(|(at, name)| launch(&mut recorder, &name.to_string(), at, &[("c", 2.0)]));
            let kernels = kernels(recorder);
            let records: usize = kernels.iter().map(|kernel| kernel.launches.len()).sum();
            prop_assert!(records <= budget + kernels.len());
            prop_assert!(records == calls.len() || calls.len() > budget + kernels.len());
            for Kernel { name, launches, .. } in kernels {
                let mut moments = (0..calls.len()).filter(|&at| calls[at].to_string() == name).map(|at| at as f64);
                for it in launches {
                    let own: Vec<f64> = moments.by_ref().take(it.count as usize).collect();
                    let n = it.count as f64;
                    prop_assert_eq!((it.start, it.end), (own[0], own[it.count as usize - 1] + 0.5));
                    prop_assert_eq!((it.seconds, it.wait_seconds, it.counters["c"]), (0.5 * n, 0.25 * n, 2.0 * n));
                    prop_assert_eq!([it.elements, it.bytes, it.halo_bytes], [3, 5, 7].map(|each| each * it.count));
                }
                prop_assert_eq!(moments.next(), None);
            }
        }
    }

    #[test]
    fn a_rare_loop_keeps_its_launches() {
        let mut recorder = Recorder::new(100);
        (0..10_000).for_each(|at| launch(&mut recorder, if at % 1000 == 0 { "rare" } else { "usual" }, at, &[]));
        assert_eq!(kernels(recorder)[0].launches.len(), 10);
    }

    #[test]
    fn many_loops_make_room_together() {
        let mut recorder = Recorder::new(3000);
        let mut searches = 0;
        for at in 0..100_000 {
            let before = recorder.records;
            launch(&mut recorder, &(at % 1000).to_string(), at, &[]);
            searches += usize::from(recorder.records < before);
        }
        assert!((1..30).contains(&searches), "{searches}");
    }

    #[test]
    fn a_counter_that_one_launch_lacks_is_not_summed() {
        let mut recorder = Recorder::new(0);
        launch(&mut recorder, "flux", 0, &[("a", 1.0), ("b", 1.0)]);
        launch(&mut recorder, "flux", 1, &[("b", 2.0), ("c", 2.0)]);
        assert_eq!(kernels(recorder)[0].launches[0].counters, BTreeMap::from([("b".to_owned(), 3.0)]));
    }

    #[test]
    fn endless_names_count_as_others() {
        let mut recorder = Recorder::new(100);
        (0..limits::TIMED_NAMES + 9).for_each(|at| launch(&mut recorder, &format!("step {at}"), at, &[]));
        let others = kernels(recorder).pop().unwrap();
        assert_eq!((others.name.as_str(), others.launches.len()), (limits::OTHERS, 9));
    }
}
