//! Follows plans for random chains row by row, with a vector clock for each thread, as a race detector would.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::blocks::Targets;
use super::division::Division;
use super::graph::{Chain, Graph};
use super::signature::{Cost, Member, Results, Signature, Use};
use super::simulation::{Pace, simulate};
use super::{Fronts, Instruction};
use crate::base::{Local, MapId, Rank, SetId};
use crate::halo::Halo;
use crate::mesh::layout::Rows;
use crate::mesh::{Mesh, Sizes};
use crate::pattern::{Reach, Section};
use crate::testing::seeded;

const SETS: usize = 3;
/// Dat `n` is on set `n % SETS`.
const DATS: usize = 2 * SETS;
const DEEP: Pace = Pace { depth: usize::MAX, longest_run: 0, slack: 300_000 };

/// Sets with a map from each to each, whose entries stray so far from the diagonal.
fn mesh_of(sizes: [Sizes; SETS], stray: usize) -> Mesh {
    let noise = |at: usize| xxh3_64(&at.to_le_bytes()) as usize;
    let mut mesh = Mesh::default();
    for sizes in sizes {
        let set = mesh.add_set("set", sizes.owned);
        mesh[set].sizes = sizes;
    }
    for (from, to) in (0..SETS * SETS).map(|map| (map / SETS, map % SETS)) {
        let entries = 2 * sizes[from].runnable();
        let rows = sizes[to].total();
        let entry = |at: usize| Local::new((at * rows / entries + noise(at) % stray) % rows);
        let table: Vec<Local> = (0..entries).map(entry).collect();
        mesh.add_local_map("map", [SetId(from), SetId(to)], Rows::new(&table, 2)).unwrap();
    }
    mesh
}

/// Each of `uses` is a dat, whether it goes through a map even to its own set, and whether it writes.
fn member(mesh: &Mesh, set: usize, uses: &[(usize, bool, bool)]) -> Member {
    let way = |&(dat, is_mapped, _): &(usize, bool, bool)| Use {
        dat,
        map: (is_mapped || dat % SETS != set).then_some(MapId(set * SETS + dat % SETS)),
        writes: uses.iter().any(|&(other, _, writes)| other == dat && writes),
    };
    let uses: Vec<Use> = uses.iter().map(way).collect();
    let reach = |it: &Use| it.map.map_or(Reach::Direct, |_| if it.writes { Reach::Exec } else { Reach::Owned });
    Member {
        set: SetId(set),
        reach: uses.iter().map(reach).max().unwrap(),
        cost: 2000,
        traffic: 1000 * mesh.sets[set].sizes.owned,
        uses,
        exchanged: Vec::new(),
        keeps_order: false,
        results: Results::None,
    }
}

fn signature(loops: Vec<Member>, threads: usize) -> Signature {
    Signature { threads, loops, dats: (0..DATS).map(|dat| SetId(dat % SETS)).collect(), bytes: 0 }
}

/// The rows that other ranks need.
fn sent_rows(sizes: Sizes) -> impl Iterator<Item = usize> {
    (sizes.owned / 2..sizes.owned).step_by(50)
}

/// The plan, and how long it takes.
fn plan(mesh: &Mesh, signature: &Signature, pace: Pace) -> Option<(Fronts, Cost)> {
    let signature = &signature.clone().without_constant_dats();
    let mut halos: Vec<Halo> = mesh.sets.iter().map(|_| Halo::default()).collect();
    for (halo, set) in halos.iter_mut().zip(&mesh.sets) {
        halo.forest.roots = vec![(Rank(1), sent_rows(set.sizes).map(Local::new).collect())];
    }
    let division = &Division::new(mesh, signature);
    let find = |map: MapId| {
        let found =
            Targets::of(mesh[map].local(), division.blocks(mesh[map].from), division.blocks(mesh[map].to), None);
        Some((map, Rc::new(found?)))
    };
    let targets: BTreeMap<_, _> = signature.maps().map(find).collect::<Option<_>>()?;
    let graph = Graph::new(&Chain { mesh, halos: &halos, signature, division, targets: &targets });
    let schedule = simulate(&graph, signature.threads, pace);
    Some((Fronts::new(mesh, signature, &graph, &schedule), schedule.duration))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Row { dat: usize, row: usize },
    Record { member: usize, record: u32 },
}

/// Its `order` is the one that it must keep: its loop, and then its element if that matters.
#[derive(Clone, Copy)]
struct Access {
    thread: usize,
    time: u32,
    order: (usize, usize),
}

struct Detector<'a> {
    mesh: &'a Mesh,
    signature: &'a Signature,
    clocks: Vec<Vec<u32>>,
    /// Each thread's progress, with its clock at that time.
    announced: Vec<BTreeMap<u32, Vec<u32>>>,
    /// The last write, and the reads since.
    history: HashMap<Place, (Option<Access>, Vec<Access>)>,
    /// By loop, the elements that have run, each with its record.
    done: Vec<Vec<(usize, Option<u32>)>>,
}

impl Detector<'_> {
    fn access(&mut self, thread: usize, place: Place, writes: bool, order: (usize, usize)) {
        let clock = &self.clocks[thread];
        let (write, reads) = self.history.entry(place).or_default();
        for earlier in write.iter().chain(if writes { &reads[..] } else { &[] }) {
            assert!(earlier.time <= clock[earlier.thread], "two threads meet");
            assert!(earlier.order <= order, "{order:?} comes after {:?}", earlier.order);
        }
        let access = Access { thread, time: clock[thread], order };
        if writes {
            *write = Some(access);
            reads.clear();
        } else {
            reads.push(access);
        }
    }

    fn run(&mut self, thread: usize, position: usize, record: Option<u32>, element: usize) {
        let Self { mesh, signature, .. } = *self;
        let member = &signature.loops[position];
        let turn = |matters: bool| (position, 1 + usize::from(matters) * element);
        for way in &member.uses {
            for row in way.map.map_or(&[Local::new(element)][..], |map| mesh[map].local().row(element)) {
                let place = Place::Row { dat: way.dat, row: row.index() };
                self.access(thread, place, way.writes, turn(member.keeps_order));
            }
        }
        if let Some(record) = record {
            let ascends = member.results != Results::ByThread && element < mesh[member.set].sizes.owned;
            self.access(thread, Place::Record { member: position, record }, true, turn(ascends));
        }
        self.done[position].push((element, record));
    }

    /// Returns whether the thread has got past the instruction.
    fn step(&mut self, thread: usize, instruction: &Instruction) -> bool {
        self.clocks[thread][thread] += 1;
        match instruction {
            Instruction::Run { member, record, elements } => {
                for element in elements.clone() {
                    self.run(thread, usize::from(*member), *record, element as usize);
                }
            }
            Instruction::Announce { progress } => {
                _ = self.announced[thread].insert(*progress, self.clocks[thread].clone())
            }
            Instruction::Await { thread: other, progress } => {
                let Some((_, seen)) = self.announced[*other as usize].range(progress..).next() else { return false };
                for (known, seen) in self.clocks[thread].iter_mut().zip(seen) {
                    *known = (*known).max(*seen);
                }
            }
        }
        true
    }

    fn round(&mut self, instructions: &[Vec<Instruction>]) {
        let mut left: Vec<&[Instruction]> = instructions.iter().map(Vec::as_slice).collect();
        while left.iter().any(|rest| !rest.is_empty()) {
            let mut has_moved = false;
            for (thread, rest) in left.iter_mut().enumerate().rev() {
                while rest.first().is_some_and(|next| self.step(thread, next)) {
                    *rest = &rest[1..];
                    has_moved = true;
                }
            }
            assert!(has_moved, "the threads wait for one another");
        }
        let joined: Vec<u32> = self.clocks.iter().enumerate().map(|(thread, clock)| clock[thread]).collect();
        self.clocks.fill(joined);
        self.announced.fill(BTreeMap::new());
    }

    fn exchange(&mut self, position: usize) {
        for &dat in &self.signature.loops[position].exchanged {
            let sizes = self.mesh.sets[dat % SETS].sizes;
            for row in sent_rows(sizes).chain(sizes.owned..sizes.total()) {
                self.access(0, Place::Row { dat, row }, row >= sizes.owned, (position, 0));
            }
        }
    }

    fn check_complete(&mut self, position: usize, plan: &Fronts) {
        let member = &self.signature.loops[position];
        let sizes = self.mesh[member.set].sizes;
        let done = &mut self.done[position];
        done.sort_unstable();
        assert!(done.iter().map(|&(element, _)| element).eq(0..Section::Exec.elements(sizes, member.reach).end));
        let records = plan.records[position];
        for &(element, record) in done.iter().filter(|_| member.results != Results::None) {
            let range = if element < sizes.owned { 0..records.counted } else { records.counted..records.all };
            assert!(range.contains(&(record.unwrap() as usize)));
        }
        assert!(member.results == Results::ByThread || done[..sizes.owned].is_sorted_by_key(|&(_, record)| record));
    }
}

fn check(mesh: &Mesh, signature: &Signature, plan: &Fronts) {
    let threads = signature.threads;
    let mut detector = Detector {
        mesh,
        signature,
        clocks: vec![vec![0; threads]; threads],
        announced: vec![BTreeMap::new(); threads],
        history: HashMap::new(),
        done: vec![Vec::new(); signature.loops.len()],
    };
    let exchanges = (0..signature.loops.len()).filter(|&position| !signature.loops[position].exchanged.is_empty());
    assert!(plan.rounds.iter().map(|round| round.exchange).eq(exchanges.map(Some).chain([None])));
    for round in &plan.rounds {
        detector.round(&round.instructions);
        for position in 0..round.exchange.unwrap_or(signature.loops.len()) {
            detector.check_complete(position, plan);
        }
        if let Some(position) = round.exchange {
            detector.exchange(position);
        }
    }
}

fn sizes() -> impl Strategy<Value = Sizes> {
    let halo = || prop_oneof![Just(0), 1..60usize];
    (prop_oneof![0..40usize, 300..1500usize], halo(), halo(), 1..40usize).prop_map(
        |(owned, boundary, exec, nonexec)| Sizes { core: owned.saturating_sub(boundary), owned, exec, nonexec },
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_element_runs_once_after_all_that_it_depends_on(
        sizes in [sizes(), sizes(), sizes()],
        stray in prop_oneof![1..40usize, 1..1000usize],
        loops in prop::collection::vec((
            0..SETS,
            prop::collection::vec((0..DATS, any::<bool>(), any::<bool>()), 1..4),
            prop::bool::weighted(0.2),
            prop::bool::weighted(0.2),
            prop::sample::select(&[Results::None, Results::None, Results::InTurn, Results::ByThread, Results::ByRange]),
        ), 2..8),
        threads in 1..7usize,
        longest_run in prop::sample::select(&[0, 100_000, Cost::MAX]),
        slack in prop::sample::select(&[0, 300_000]),
        depth in 1..9usize,
    ) {
        let mesh = mesh_of(sizes, stray);
        let loops = loops.into_iter().map(|(set, uses, exchanges, keeps_order, results)| {
            let exchanged = Vec::from_iter(exchanges.then_some(uses[0].0));
            Member { exchanged, keeps_order, results, ..member(&mesh, set, &uses) }
        });
        let signature = signature(loops.collect(), threads);
        let plan = plan(&mesh, &signature, Pace { depth, longest_run, slack });
        prop_assume!(plan.is_some());
        check(&mesh, &signature, &plan.unwrap().0);
    }
}

/// Two stages of a solver, on cells, their edges, and a few edges of a boundary.
fn solver(stray: usize, threads: usize) -> (Mesh, Signature) {
    let mesh = mesh_of([40_000, 80_000, 400].map(Sizes::whole), stray);
    let flux = [(0, true, false), (3, true, true)];
    let stage =
        [member(&mesh, 1, &flux), member(&mesh, 2, &flux), member(&mesh, 0, &[(0, false, true), (3, false, true)])];
    (mesh, signature([stage.clone(), stage].concat(), threads))
}

#[test]
fn on_an_ordered_mesh_the_last_loop_follows_the_first_closely() {
    let (mesh, signature) = solver(100, 1);
    let (plan, _) = plan(&mesh, &signature, DEEP).unwrap();
    let mut reached = [0; 6];
    for instruction in &plan.rounds[0].instructions[0] {
        let Instruction::Run { member, elements, .. } = instruction else { panic!("one thread waits for none") };
        reached[usize::from(*member)] += elements.len();
        assert!(reached[0] / 2 < reached[5] + 2000, "{reached:?}");
    }
}

#[test]
fn on_an_ordered_mesh_threads_hardly_wait() {
    let durations = [1, 8].map(|threads| {
        let (mesh, signature) = solver(100, threads);
        plan(&mesh, &signature, DEEP).unwrap().1 * threads as Cost
    });
    assert!(durations[1] < durations[0] * 21 / 20, "{durations:?}");
}

#[test]
fn a_shuffled_mesh_gets_no_plan() {
    let (mesh, signature) = solver(40_000, 2);
    assert!(plan(&mesh, &signature, DEEP).is_none());
}
