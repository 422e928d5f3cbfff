//! Replay, with counters that are made up.

use std::cell::Cell;
use std::rc::Rc;

use proptest::prelude::*;

use super::counting::Counting;
use super::format::{Processor, Profile};
use crate::base::{Options, Result, ensure};
use crate::comm::ThreadComm;
use crate::runtime::Runtime;
use crate::runtime::tests::graph::{Declared, Graph, graphs};
use crate::store::Place;
use crate::sys::counters::{Event, Meter, Source, Threads};
use crate::testing::seeded;

const NAMES: [&str; 5] = ["1", "2", "3", "4", "5"];
const LAUNCHES: usize = 4;

/// Each event counts the number that it is named by.
#[derive(Clone)]
struct Fake {
    in_a_pass: usize,
    /// How many more passes can start.
    starts_left: Rc<Cell<usize>>,
}

struct FakeMeter {
    source: Fake,
    events: Vec<f64>,
    counted: Vec<Option<f64>>,
}

impl Source for Fake {
    fn spell(&self, name: &str) -> String {
        name.to_owned()
    }

    fn find(&self, name: &str) -> Result<Event> {
        ensure!(NAMES.contains(&name), "it is forbidden");
        Ok(Event { name: name.to_owned(), is_rate: false })
    }

    fn own_names(&self) -> Vec<String> {
        NAMES.map(str::to_owned).into()
    }

    fn meter(&self, events: &[Event]) -> Result<Box<dyn Meter>> {
        let events = events.iter().map(|event| event.name.parse().unwrap()).collect();
        Ok(Box::new(FakeMeter { source: self.clone(), events, counted: Vec::new() }))
    }
}

impl Meter for FakeMeter {
    fn passes(&self) -> usize {
        self.events.len().div_ceil(self.source.in_a_pass)
    }

    fn start(&mut self, pass: usize, _: Threads) -> Result<()> {
        let Fake { in_a_pass, starts_left } = &self.source;
        ensure!(starts_left.replace(starts_left.get().saturating_sub(1)) > 0, "it has broken");
        assert_eq!(self.counted.len(), pass * in_a_pass, "passes come in order");
        self.counted.extend(self.events.chunks(*in_a_pass).nth(pass).unwrap().iter().copied().map(Some));
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<Option<f64>>> {
        Ok(std::mem::take(&mut self.counted))
    }
}

/// Each launch reads what the one before has added to. Returns the sums and the dats.
fn solve(graph: &Graph, mut mesh: Declared) -> (Runtime, Vec<Vec<u64>>) {
    let start: Vec<u64> = (1..=graph.nodes as u64).collect();
    let dats = [mesh.dat(&start), mesh.dat(&start)];
    mesh.partition("RANDOM");
    let sums = (0..LAUNCHES).map(|step| mesh.pass_on(dats[step % 2], dats[1 - step % 2])).collect();
    let results = vec![sums, mesh.fetch(dats[0]), mesh.fetch(dats[1])];
    (mesh.runtime, results)
}

/// Rank `r` counts `r + 1` events in a pass. Checks that the results are those of a run without a profile.
fn profile(graph: &Graph, threads: usize, starts: usize) -> Profile {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("profile.json");
    let plain = ThreadComm::run(graph.ranks(), |comm| solve(graph, graph.declare(comm, threads)).1);
    let replayed = ThreadComm::run(graph.ranks(), |comm| {
        let fake = Fake { in_a_pass: comm.rank().index() + 1, starts_left: Rc::new(starts.into()) };
        let names: Vec<String> = NAMES.iter().chain(&["secret"]).map(|&name| name.to_owned()).collect();
        let options = Options {
            threads: Some(threads),
            profile: Some(file.clone()),
            profile_metrics: names.clone(),
            ..Options::default()
        };
        let mesh = graph.declare_with(comm, options);
        let counting = Counting::new(&names, Processor::Cpu, Ok(Box::new(fake)));
        mesh.runtime.profiler.borrow_mut().as_mut().unwrap().counting[Place::Host as usize] = Some(counting);
        let (runtime, results) = solve(graph, mesh);
        runtime.profiler.take().unwrap().finish(&runtime.store).unwrap();
        results
    });
    assert_eq!(replayed, plain);
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

fn reasons(profile: &Profile) -> Vec<Option<&str>> {
    profile.counters.iter().map(|counter| counter.unavailable.as_deref()).collect()
}

proptest! {
    #![proptest_config(seeded(12))]
    #[test]
    fn replay_gets_every_counter_and_changes_no_result(graph in graphs(), threads in 1..4usize) {
        let profile = profile(&graph, threads, usize::MAX);
        let kernel = &profile.kernels[0];
        prop_assert_eq!((kernel.passes as usize, kernel.launches.len()), (NAMES.len(), LAUNCHES * graph.ranks()));
        let expected = NAMES.iter().zip(1..).map(|(&name, count)| (name.to_owned(), f64::from(count))).collect();
        for launch in kernel.launches.iter() { assert_eq!(launch.counters, expected); }
        prop_assert_eq!(reasons(&profile), [None, None, None, None, None, Some("it is forbidden")]);
    }

    #[test]
    fn counters_that_break_between_passes_change_no_result(graph in graphs(), starts in 0..LAUNCHES * NAMES.len()) {
        let profile = profile(&graph, 2, starts);
        let of_root = profile.kernels[0].launches.iter().filter(|launch| launch.rank == 0);
        let counts: Vec<usize> = of_root.map(|launch| launch.counters.len()).collect();
        let whole = |launch| if launch < starts / NAMES.len() { NAMES.len() } else { 0 };
        prop_assert_eq!(counts, (0..LAUNCHES).map(whole).collect::<Vec<_>>());
        prop_assert_eq!(reasons(&profile)[0], Some("it has broken"));
    }
}
