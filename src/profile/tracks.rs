//! One rank's records, in bounded memory. Each loop and each activity has a track of them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::chains::ChainKey;
use super::counting::Counts;
use super::format::{
    Activity, ActivityKind, ChainPart, ChainProfile, Code, LoopProfile, MapUse, Path, Processor, Profile, Record,
};
use super::series::Series;
use crate::base::{MapId, SetId};
use crate::events::{NameId, Names};
use crate::mesh::{Entries, Mesh};
use crate::renumber::Locality;

/// A program whose loops come in ever new orders has only this many of its chains recorded.
const MOST_CHAINS: usize = 256;
const TOO_MANY_CHAINS: &str = "There were too many different chains to list them all. Their loops are all listed.";

/// How a launch ran, as in [`Path`].
#[derive(Clone, Copy, PartialEq)]
pub struct Way<'a> {
    pub body: &'a str,
    pub chained: Option<&'a str>,
    pub one_thread: bool,
    pub why_not_faster: Option<&'a str>,
}

impl<'a> Way<'a> {
    fn of(path: &'a Path) -> Self {
        let Path { body, chained, one_thread, why_not_faster, .. } = path;
        Self { body, chained: chained.as_deref(), one_thread: *one_thread, why_not_faster: why_not_faster.as_deref() }
    }
}

/// What tells loops apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopKey {
    pub name: NameId,
    pub set: SetId,
    pub processor: Processor,
    pub code: Code,
}

#[derive(Clone, Copy, Debug)]
pub struct TrackId(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Loop(LoopKey),
    Chain(ChainKey),
    Activity(ActivityKind, NameId),
}

/// What is known of a loop beside its launches, as in [`LoopProfile`].
#[derive(Debug, Default)]
struct Facts {
    maps: Vec<MapId>,
    paths: Vec<Path>,
    passes: usize,
    uncounted: BTreeMap<String, String>,
}

#[derive(Debug)]
struct Track {
    subject: Subject,
    facts: Facts,
    series: Series,
}

/// A rank's loops and activities, in the order that they first came. A signal's thread has no mesh or stream to ask, so
/// it keeps all that describes them.
#[derive(Debug, Default)]
pub struct Tracks {
    tracks: Vec<Track>,
    ids: FxHashMap<Subject, TrackId>,
    loop_names: FxHashMap<NameId, String>,
    /// The objects that activities were for.
    object_names: Names,
    set_names: FxHashMap<SetId, String>,
    maps: FxHashMap<MapId, MapUse>,
    /// How many tracks are chains', and whether there would have been more.
    chains: usize,
    lacks_chains: bool,
    /// How many records there are beyond each track's first, and may be.
    records: usize,
    budget: usize,
}

impl Tracks {
    /// They keep a record for each loop and activity, and up to `budget` more.
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    fn of(&mut self, subject: Subject) -> TrackId {
        *self.ids.entry(subject).or_insert_with_key(|subject| {
            self.chains += usize::from(matches!(subject, Subject::Chain(_)));
            self.tracks.push(Track { subject: subject.clone(), facts: Facts::default(), series: Series::default() });
            TrackId(self.tracks.len() - 1)
        })
    }

    pub fn of_loop(&mut self, key: LoopKey) -> TrackId {
        self.of(Subject::Loop(key))
    }

    pub fn of_activity(&mut self, kind: ActivityKind, name: &str) -> TrackId {
        let name = self.object_names.intern(name);
        self.of(Subject::Activity(kind, name))
    }

    pub fn add_chain(&mut self, key: ChainKey, record: Record) {
        let subject = Subject::Chain(key);
        if self.chains < MOST_CHAINS || self.ids.contains_key(&subject) {
            let track = self.of(subject);
            self.add(track, record);
        } else {
            self.lacks_chains = true;
        }
    }

    pub fn add_name(&mut self, id: NameId, name: &str) {
        self.loop_names.insert(id, name.to_owned());
    }

    /// Gives the loops of a stand-in their true name. Joining the ranks' profiles unites them with their namesakes.
    pub fn rename(&mut self, from: NameId, to: NameId) {
        self.loop_names.insert(from, self.loop_names[&to].clone());
    }

    /// Whether a set and some maps have been described.
    pub fn knows(&self, set: SetId, maps: &[MapId]) -> bool {
        self.set_names.contains_key(&set) && maps.iter().all(|map| self.maps.contains_key(map))
    }

    pub fn learn(&mut self, mesh: &Mesh, set: SetId, maps: &[MapId]) {
        self.set_names.insert(set, mesh[set].name.clone());
        for &map in maps {
            if !self.maps.contains_key(&map) {
                self.maps.extend(sample(mesh, map).map(|sample| (map, sample)));
            }
        }
    }

    /// Describes the maps again, since the mesh may have been renumbered after their first loops.
    pub fn sample_maps(&mut self, mesh: &Mesh) {
        for (&map, earlier) in &mut self.maps {
            if let Some(sample) = sample(mesh, map) {
                *earlier = sample;
            }
        }
    }

    /// Notes the maps that a launch has gone through, and what became of its counters.
    pub fn note_launch(&mut self, track: TrackId, maps: &[MapId], counts: &Counts) {
        let facts = &mut self.tracks[track.0].facts;
        for map in maps {
            if !facts.maps.contains(map) {
                facts.maps.push(*map);
            }
        }
        facts.passes = facts.passes.max(counts.passes);
        facts.uncounted.extend(counts.gaps.iter().cloned());
    }

    /// Counts a launch that ran in this way.
    pub fn count_path(&mut self, track: TrackId, way: Way<'_>) {
        let paths = &mut self.tracks[track.0].facts.paths;
        if let Some(path) = paths.iter_mut().find(|path| Way::of(path) == way) {
            path.launches += 1;
        } else {
            paths.push(Path {
                body: way.body.to_owned(),
                chained: way.chained.map(str::to_owned),
                one_thread: way.one_thread,
                why_not_faster: way.why_not_faster.map(str::to_owned),
                launches: 1,
            });
        }
    }

    /// Adds a track's latest record.
    pub fn add(&mut self, track: TrackId, record: Record) {
        let series = &mut self.tracks[track.0].series;
        self.records += usize::from(series.push(record) && series.len() > 1);
        if self.records > self.budget {
            self.merge_longest();
        }
    }

    /// The longest series give way, so a loop that seldom runs keeps all its launches. All of them do so at once, or with
    /// thousands of loops every few launches would have to search for the next.
    fn merge_longest(&mut self) {
        let longest = self.tracks.iter().map(|track| track.series.len()).max().unwrap_or(0);
        for Track { series, .. } in self.tracks.iter_mut().filter(|track| 4 * track.series.len() > 3 * longest) {
            self.records -= series.len() / 2;
            series.halve();
        }
    }

    /// Adds its loops, chains and activities to a profile.
    pub fn copy_to(&self, profile: &mut Profile) {
        let Profile { kernels: loops, chains, activities, notes, .. } = profile;
        notes.extend(self.lacks_chains.then(|| TOO_MANY_CHAINS.to_owned()));
        for Track { subject, facts, series } in self.tracks.iter().filter(|track| track.series.len() > 0) {
            let records = series.records().to_vec();
            match *subject {
                Subject::Activity(kind, name) => {
                    activities.push(Activity { kind, name: self.object_names[name].to_owned(), records });
                }
                Subject::Chain(ref key) => chains.push(self.chain(key, records)),
                Subject::Loop(LoopKey { name, set, processor, code }) => loops.push(LoopProfile {
                    name: self.loop_names[&name].clone(),
                    set: self.set_names[&set].clone(),
                    processor,
                    code,
                    paths: facts.paths.clone(),
                    maps: facts.maps.iter().filter_map(|map| self.maps.get(map)).cloned().collect(),
                    passes: facts.passes.max(1) as u32,
                    uncounted: facts.uncounted.clone(),
                    launches: records,
                }),
            }
        }
    }

    fn chain(&self, key: &ChainKey, runs: Vec<Record>) -> ChainProfile {
        let part = |(loops, way): &(Vec<NameId>, Option<&str>)| ChainPart {
            loops: loops.iter().map(|name| self.loop_names[name].clone()).collect(),
            way: way.map(str::to_owned),
        };
        ChainProfile {
            parts: key.parts.iter().map(part).collect(),
            processor: key.processor.unwrap_or(Processor::Cpu),
            as_graph: key.as_graph,
            why_loop_by_loop: key.why_loop_by_loop.map(str::to_owned),
            runs,
        }
    }
}

/// A map as it is now. One that is declared after the last loop leaves all without local numbers.
fn sample(mesh: &Mesh, id: MapId) -> Option<MapUse> {
    let map = &mesh[id];
    let Entries::Local(_) = map.entries else { return None };
    let rows = map.local().slice(0..mesh[map.from].sizes.owned);
    let locality = Locality::of(rows, mesh[map.to].sizes.total(), 1).near;
    Some(MapUse { name: map.name.clone(), entries: rows.values().len() as u64, locality })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::limits;
    use crate::testing::seeded;

    /// Adds to an activity's track, which needs no mesh.
    fn launch(tracks: &mut Tracks, name: &str, moment: usize, counters: &[(&str, f64)]) {
        let track = tracks.of_activity(ActivityKind::Plan, name);
        let counters = counters.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
        let start = moment as f64;
        let end = moment as f64 + 0.5;
        let figures =
            Record { seconds: 0.5, wait_seconds: 0.25, elements: 3, bytes: 5, halo_bytes: 7, ..Record::default() };
        tracks.add(track, Record { count: 1, start, end, counters, ..figures });
    }

    fn activities(tracks: Tracks) -> Vec<Activity> {
        let mut profile = Profile::default();
        tracks.copy_to(&mut profile);
        profile.activities
    }

    proptest! {
        #![proptest_config(seeded(64))]
        #[test]
        fn merging_keeps_the_sums_and_the_bound(budget in 0..40usize, calls in prop::collection::vec(0..5u8, 0..600)) {
            let mut tracks = Tracks::new(budget);
            for (at, name) in calls.iter().enumerate() { launch(&mut tracks, &name.to_string(), at, &[("c", 2.0)]); }
            let all = activities(tracks);
            let records: usize = all.iter().map(|it| it.records.len()).sum();
            prop_assert!(records <= budget + all.len());
            prop_assert!(records == calls.len() || calls.len() > budget + all.len());
            for Activity { name, records, .. } in all {
                let mut moments = (0..calls.len()).filter(|&at| calls[at].to_string() == name).map(|at| at as f64);
                for it in records {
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
        let mut tracks = Tracks::new(100);
        for at in 0..10_000 {
            launch(&mut tracks, if at % 1000 == 0 { "rare" } else { "usual" }, at, &[]);
        }
        assert_eq!(activities(tracks)[0].records.len(), 10);
    }

    #[test]
    fn many_loops_are_merged_together() {
        let mut tracks = Tracks::new(3000);
        let mut searches = 0;
        for at in 0..100_000 {
            let before = tracks.records;
            launch(&mut tracks, &(at % 1000).to_string(), at, &[]);
            searches += usize::from(tracks.records < before);
        }
        assert!((1..30).contains(&searches), "{searches}");
    }

    #[test]
    fn a_counter_that_one_launch_lacks_is_not_summed() {
        let mut tracks = Tracks::new(0);
        launch(&mut tracks, "flux", 0, &[("a", 1.0), ("b", 1.0)]);
        launch(&mut tracks, "flux", 1, &[("b", 2.0), ("c", 2.0)]);
        assert_eq!(activities(tracks)[0].records[0].counters, BTreeMap::from([("b".to_owned(), 3.0)]));
    }

    #[test]
    fn endless_names_count_as_others() {
        let mut tracks = Tracks::new(100);
        for at in 0..limits::TIMED_NAMES + 9 {
            launch(&mut tracks, &format!("step {at}"), at, &[]);
        }
        let others = activities(tracks).pop().unwrap();
        assert_eq!((others.name.as_str(), others.records.len()), (limits::OTHERS, 9));
    }
}
