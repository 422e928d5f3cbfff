//! One rank's records, in bounded memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::format::{Activity, ActivityKind, Code, Kernel, MapUse, Processor, Record};
use super::locality::locality;
use super::series::Series;
use crate::base::{MapId, SetId, limits};
use crate::mesh::{Entries, Mesh};

/// What tells apart the loops of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    maps: Vec<MapId>,
    /// The most passes that a launch took.
    pub passes: u32,
    /// As in [`Kernel`].
    pub uncounted: BTreeMap<String, String>,
}

#[derive(Debug)]
enum Subject {
    Loop(Variant, Facts),
    Activity(ActivityKind),
}

#[derive(Debug)]
struct Track {
    name: String,
    subject: Subject,
    series: Series,
}

/// A rank's loops and activities, in the order that they first came.
#[derive(Debug)]
pub struct Recorder {
    tracks: Vec<Track>,
    by_name: FxHashMap<String, Vec<usize>>,
    /// How many records there are beyond each track's first, and may be.
    records: usize,
    budget: usize,
}

impl Recorder {
    /// A recorder that keeps a record for each loop and activity, and up to `budget` more.
    pub fn new(budget: usize) -> Self {
        Self { tracks: Vec::new(), by_name: FxHashMap::default(), records: 0, budget }
    }

    fn track(&mut self, name: &str, is_it: &dyn Fn(&Subject) -> bool, new: impl FnOnce() -> Subject) -> usize {
        let namesakes = self.by_name.get(name).into_iter().flatten();
        if let Some(track) = namesakes.copied().find(|&track| is_it(&self.tracks[track].subject)) {
            return track;
        }
        if self.by_name.len() >= limits::TIMED_NAMES && !self.by_name.contains_key(name) && name != limits::OTHERS {
            return self.track(limits::OTHERS, is_it, new);
        }
        self.by_name.entry(name.to_owned()).or_default().push(self.tracks.len());
        self.tracks.push(Track { name: name.to_owned(), subject: new(), series: Series::default() });
        self.tracks.len() - 1
    }

    /// The loop with this name and variant, which goes through `maps`, among others.
    pub fn kernel(&mut self, name: &str, variant: Variant, maps: impl Iterator<Item = MapId>) -> KernelId {
        let is_it = |subject: &Subject| matches!(subject, Subject::Loop(known, _) if *known == variant);
        let kernel = KernelId(self.track(name, &is_it, || Subject::Loop(variant, Facts::default())));
        let known = &mut self.facts(kernel).maps;
        for map in maps {
            if !known.contains(&map) {
                known.push(map);
            }
        }
        kernel
    }

    /// What is known of a loop.
    pub fn facts(&mut self, kernel: KernelId) -> &mut Facts {
        let Subject::Loop(_, facts) = &mut self.tracks[kernel.0].subject else { unreachable!("the id is a loop's") };
        facts
    }

    /// Records a loop's latest launch.
    pub fn add_launch(&mut self, kernel: KernelId, launch: Record) {
        self.add(kernel.0, launch);
    }

    /// Records a piece of the library's work.
    pub fn add_activity(&mut self, kind: ActivityKind, name: &str, work: Record) {
        let is_it = |subject: &Subject| matches!(subject, Subject::Activity(known) if *known == kind);
        let track = self.track(name, &is_it, || Subject::Activity(kind));
        self.add(track, work);
    }

    /// When the budget is spent, the longest series gives way. So a loop that seldom runs keeps all its launches.
    fn add(&mut self, track: usize, record: Record) {
        let series = &mut self.tracks[track].series;
        self.records += usize::from(series.push(record) && series.len() > 1);
        if self.records > self.budget
            && let Some(longest) = self.tracks.iter_mut().map(|track| &mut track.series).max_by_key(|it| it.len())
        {
            self.records -= longest.len() / 2;
            longest.halve();
        }
    }

    /// All that was recorded on `mesh`.
    pub fn finish(self, mesh: &Mesh) -> (Vec<Kernel>, Vec<Activity>) {
        let (mut kernels, mut activities, mut described) = (Vec::new(), Vec::new(), FxHashMap::default());
        for Track { name, subject, series } in self.tracks {
            match subject {
                Subject::Activity(kind) => activities.push(Activity { kind, name, records: series.into_records() }),
                Subject::Loop(Variant { set, processor, code }, Facts { maps, passes, uncounted }) => {
                    let map_use = |map| described.entry(map).or_insert_with(|| describe(mesh, map)).clone();
                    let (set, maps) = (mesh[set].name.clone(), maps.into_iter().filter_map(map_use).collect());
                    let (passes, launches) = (passes.max(1), series.into_records());
                    kernels.push(Kernel { name, set, processor, code, maps, passes, uncounted, launches });
                }
            }
        }
        (kernels, activities)
    }
}

/// `None` if the program has declared a map since its last loop, which leaves all of them without local numbers.
fn describe(mesh: &Mesh, map: MapId) -> Option<MapUse> {
    let map = &mesh[map];
    let rows = matches!(map.entries, Entries::Local(_)).then(|| map.local().slice(0..mesh[map.from].sizes.owned))?;
    Some(MapUse { name: map.name.clone(), entries: rows.values().len() as u64, locality: locality(rows) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{edges_mesh, seeded};

    const ON_EDGES: Variant = Variant { set: SetId(0), processor: Processor::Cpu, code: Code::Translated };

    fn launch(recorder: &mut Recorder, name: &str, moment: usize, counters: &[(&str, f64)]) {
        let kernel = recorder.kernel(name, ON_EDGES, std::iter::empty());
        let counters = counters.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
        let (start, end) = (moment as f64, moment as f64 + 0.5);
        let figures =
            Record { seconds: 0.5, wait_seconds: 0.25, elements: 3, bytes: 5, halo_bytes: 7, ..Record::default() };
        recorder.add_launch(kernel, Record { count: 1, start, end, counters, ..figures });
    }

    fn kernels(recorder: Recorder) -> Vec<Kernel> {
        recorder.finish(&edges_mesh(1, &[]).0).0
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
                    let (own, n): (Vec<f64>, _) = (moments.by_ref().take(it.count as usize).collect(), it.count as f64);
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
