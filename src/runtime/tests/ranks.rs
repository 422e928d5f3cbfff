//! Chains on several ranks: what they send, and that they stay right wherever each rank's chains end.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use lop2_loop_abi::Binding;
use proptest::prelude::*;

use super::graph::{Declared, Graph, graphs};
use super::{Body, global, submit_loop};
use crate::base::{Access, DatId, Error, Flags, Options, Rank, Result, Scalar};
use crate::comm::{Combine, Comm, MessageBuffer, ThreadComm, Transfer};
use crate::mesh::Storage;
use crate::schedule::key;
use crate::store::{declare, temporary};
use crate::task::{Arg, DatArg, Grain, Loop, Via, Wait};
use crate::testing::seeded;

const DATS: usize = 4;

/// What a rank has handed to its communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sent {
    /// So many messages.
    Halos(usize),
    Collective,
}

struct Logged(Box<dyn Comm>, Arc<Mutex<Vec<Sent>>>);

impl Comm for Logged {
    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer> {
        if !outgoing.messages.is_empty() {
            self.1.lock().unwrap().push(Sent::Halos(outgoing.messages.len()));
        }
        self.0.start(outgoing, incoming)
    }
    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        self.1.lock().unwrap().push(Sent::Collective);
        self.0.all_reduce(value, combine);
    }
    fn rank(&self) -> Rank {
        self.0.rank()
    }
    fn size(&self) -> usize {
        self.0.size()
    }
    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        self.0.swap(sends, receives);
    }
    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        self.0.discover(notes)
    }
    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        self.0.all_gather(value)
    }
    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        self.0.broadcast(root, value);
    }
    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        self.0.node_gather(value)
    }
}

#[derive(Clone, Copy, Debug)]
enum Call {
    /// Each edge adds the first dat at its start to the second at its end.
    Spread(usize, usize),
    /// Each node changes its value.
    Stir(usize),
    Sum(usize),
}

fn stirred(value: u64) -> u64 {
    value.wrapping_mul(3).wrapping_add(1)
}

/// The body of all three, which it tells apart by their arguments.
fn body(bindings: &[Binding], elements: Range<usize>) {
    for element in elements {
        // SAFETY: the runtime binds valid tables, and keeps threads' writes apart.
        unsafe {
            let row = |arg: &Binding| {
                let entry = arg.map.wrapping_add(4 * element * arg.map_dim as usize) as *const u32;
                let row = if arg.map == 0 { element } else { *entry as usize };
                arg.data.wrapping_add(row * arg.row_bytes as usize) as *mut u64
            };
            match bindings {
                [from, to] => *row(to) = (*row(to)).wrapping_add(*row(from)),
                _ => *row(&bindings[0]) = stirred(*row(&bindings[0])),
            }
        }
    }
}

fn start_values(graph: &Graph) -> [Vec<u64>; DATS] {
    std::array::from_fn(|dat| (0..graph.nodes).map(|node| (node * node + dat) as u64).collect())
}

/// Runs `calls` on the whole mesh, and returns each one's sum.
fn plainly(graph: &Graph, dats: &mut [Vec<u64>; DATS], calls: &[Call]) -> Vec<u64> {
    let mut sums = vec![0; calls.len()];
    for (call, sum) in calls.iter().zip(&mut sums) {
        match *call {
            Call::Spread(from, to) => {
                for &[start, end] in &graph.edges {
                    dats[to][end as usize] = dats[to][end as usize].wrapping_add(dats[from][start as usize]);
                }
            }
            Call::Stir(dat) => dats[dat] = dats[dat].iter().copied().map(stirred).collect(),
            Call::Sum(dat) => *sum = dats[dat].iter().copied().fold(0, u64::wrapping_add),
        }
    }
    sums
}

/// One rank of a program.
struct Solver {
    mesh: Declared,
    dats: [DatId; DATS],
    log: Arc<Mutex<Vec<Sent>>>,
}

impl Solver {
    fn new(graph: &Graph, comm: Box<dyn Comm>, options: &Options) -> Self {
        let log = Arc::default();
        let mut mesh = graph.declare_with(Box::new(Logged(comm, Arc::clone(&log))), options.clone());
        let dats = start_values(graph).map(|values| mesh.dat(&values));
        mesh.partition("");
        Self { mesh, dats, log }
    }

    /// Runs `calls`, each of which may wait as it is told, and returns their sums.
    fn run(&mut self, calls: &[Call], wait: impl Fn(usize) -> Wait) -> Result<Vec<u64>> {
        const ONE: &(Body<'_>, usize) = &(&body, 1);
        const TWO: &(Body<'_>, usize) = &(&body, 2);
        let Declared { runtime, nodes, edges, ends, .. } = &mut self.mesh;
        let mut sums = vec![0; calls.len()];
        for (at, (&call, sum)) in calls.iter().zip(&mut sums).enumerate() {
            let dat = |dat: usize, slot: Option<usize>, access| {
                Arg::Dat(DatArg {
                    dat: self.dats[dat],
                    via: slot.map(|slot| Via { map: *ends, slot, slots: 0 }),
                    access,
                })
            };
            let (set, args) = match call {
                Call::Spread(from, to) => {
                    (*edges, vec![dat(from, Some(0), Access::Read), dat(to, Some(1), Access::Increment)])
                }
                Call::Stir(it) => (*nodes, vec![dat(it, None, Access::ReadWrite)]),
                Call::Sum(it) => (
                    *nodes,
                    vec![dat(it, None, Access::Read), Arg::Global(global(sum, Scalar::U64), Access::Increment)],
                ),
            };
            let closure = if args.len() == 1 { ONE } else { TWO };
            submit_loop(
                runtime,
                Loop { name: &format!("{call:?}"), set, args: &args },
                Grain::Ranges,
                closure,
                wait(at),
            )?;
        }
        runtime.flush()?;
        Ok(sums)
    }

    fn take_log(&self) -> Vec<Sent> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

/// Each rank has two neighbours, at most.
fn ring(ranks: usize, nodes: usize) -> Graph {
    let edges = (0..nodes as i32).map(|node| [(node + 1) % nodes as i32, node]).collect();
    Graph { nodes, edges, cuts: (0..=ranks).map(|rank| rank as f64 / ranks as f64).collect() }
}

/// Checks what each rank of a ring sends for `calls` that repeat: in a chain, and loop by loop.
fn expect_traffic(calls: &[Call], options: &Options, [chained, one_by_one]: [&[&str]; 2]) {
    for ranks in [1, 2, 3, 5] {
        let graph = &ring(ranks, 60);
        ThreadComm::run(ranks, |comm| {
            let mut solver = Solver::new(graph, comm, options);
            let mut plain = start_values(graph);
            for (wait, expected) in [(Wait::Yes, chained), (Wait::No, one_by_one)] {
                for _ in 0..2 {
                    solver.take_log();
                    assert_eq!(solver.run(calls, |_| wait), Ok(plainly(graph, &mut plain, calls)));
                }
                let name = |sent: Sent| match sent {
                    Sent::Halos(messages) if messages < ranks.min(3) => "halos",
                    Sent::Halos(_) => "more than a message to each neighbour",
                    Sent::Collective => "sum",
                };
                let sent: Vec<_> = solver.take_log().into_iter().map(name).collect();
                assert_eq!(sent, if ranks == 1 { &[] } else { expected });
            }
        });
    }
}

#[test]
fn a_chain_shares_its_messages_and_its_collective() {
    use Call::*;
    let calls = [Stir(0), Stir(1), Spread(0, 2), Sum(2), Spread(1, 2), Sum(2), Spread(2, 3), Sum(3)];
    let expected: [&[&str]; 2] = [&["halos", "halos", "sum"], &["halos", "sum", "halos", "sum", "halos", "sum"]];
    for reproducible in [false, true] {
        expect_traffic(&calls, &Options { threads: Some(1), reproducible, ..Options::default() }, expected);
    }
}

#[test]
fn rows_leave_as_soon_as_they_are_final() {
    let graph = &ring(2, 60);
    ThreadComm::run(2, |comm| {
        let mut solver = Solver::new(graph, comm, &Options { threads: Some(1), ..Options::default() });
        solver.run(&[Call::Stir(0)], |_| Wait::No).unwrap();
        solver.take_log();
        let log = Arc::clone(&solver.log);
        let finds_them_sent = move |_: &[Binding], _| assert_eq!(log.lock().unwrap()[..], [Sent::Halos(1)]);
        let closure = (&finds_them_sent as Body<'_>, 0);
        let between = Loop { name: "between", set: solver.mesh.nodes, args: &[] };
        submit_loop(&mut solver.mesh.runtime, between, Grain::Ranges, &closure, Wait::Yes).unwrap();
        solver.run(&[Call::Spread(0, 1)], |_| Wait::No).unwrap();
        assert_eq!(solver.take_log(), [Sent::Halos(1)]);
    });
}

#[test]
fn a_new_temporary_dat_is_cleared_before_it_leaves_early() {
    let graph = &ring(2, 60);
    ThreadComm::run(2, |comm| {
        let mut solver = Solver::new(graph, comm, &Options { threads: Some(1), ..Options::default() });
        let Declared { runtime, nodes, .. } = &mut solver.mesh;
        let store = &mut runtime.store;
        store.temporaries.expect_raw_reads(&mut store.mesh, &store.context, false);
        let shape = store.mesh[solver.dats[0]].shape.clone();
        // Only a size that recurs is kept.
        let mut dat = solver.dats[0];
        for _ in 0..2 {
            store.mesh.rows_mut(dat).into_values().fill(1);
            let Storage::Buffer(array) = declare::free_dat(store, dat).unwrap() else { unreachable!() };
            temporary::recycle(store, array);
            dat = temporary::declare(store, "new", *nodes, shape.clone()).unwrap();
        }
        assert!(store.temporaries.has_uncleared());
        store.mesh[dat].stale_halo = true;
        solver.dats[0] = dat;

        let args = [Arg::Dat(DatArg { dat, via: None, access: Access::Read })];
        let closure = (&(|_: &[Binding], _| {}) as Body<'_>, 1);
        submit_loop(runtime, Loop { name: "look", set: *nodes, args: &args }, Grain::Ranges, &closure, Wait::Yes)
            .unwrap();
        let sums = solver.run(&[Call::Sum(1), Call::Spread(0, 1), Call::Sum(1)], |_| Wait::Yes).unwrap();
        assert_eq!(sums[0], sums[2]);
    });
}

#[test]
fn a_rank_that_needs_a_result_sooner_gets_it_and_soon_finds_the_others_ready() {
    use Call::*;
    let calls = [Sum(0), Stir(0), Spread(0, 1), Sum(1)];
    let graph = &ring(5, 60);
    ThreadComm::run(5, |comm| {
        let wait = if comm.rank() == Rank(3) { Wait::No } else { Wait::Yes };
        let mut solver = Solver::new(graph, comm, &Options { threads: Some(1), ..Options::default() });
        let mut plain = start_values(graph);
        for _ in 0..3 {
            solver.take_log();
            assert_eq!(solver.run(&calls, |_| wait), Ok(plainly(graph, &mut plain, &calls)));
        }
        assert!(matches!(solver.take_log()[..], [Sent::Collective, Sent::Halos(_), Sent::Collective]));
    });
}

#[test]
fn a_stray_loop_in_a_chain_is_named() {
    use Call::*;
    let graph = &ring(3, 60);
    let errors = ThreadComm::run(3, |comm| {
        let stirred = if comm.rank() == Rank(2) { 1 } else { 0 };
        let mut solver = Solver::new(graph, comm, &Options { threads: Some(1), ..Options::default() });
        solver.run(&[Sum(0), Stir(0), Sum(1), Sum(2)], |_| Wait::Yes).unwrap();
        let run = || solver.run(&[Sum(0), Stir(stirred), Sum(1), Sum(2)], |_| Wait::Yes);
        let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|raised| Err(Error::from_panic(&*raised)));
        result.unwrap_err().to_string()
    });
    for error in errors {
        assert!(error.contains(r#"rank 0 has reached loop "Stir(0)""#), "{error}");
        assert!(error.contains(r#"where rank 2 has reached loop "Stir(1)""#), "{error}");
    }
}

/// Runs `calls` again and again. Each rank's calls wait at random, but for one in every `apart` or so.
fn agree(graph: &Graph, calls: &[Call], options: &Options, times: usize, apart: u64) {
    let mut plain = start_values(graph);
    let sums: Vec<_> = (0..times).map(|_| plainly(graph, &mut plain, calls)).collect();
    ThreadComm::run(graph.ranks(), |comm| {
        let rank = comm.rank().index();
        let mut solver = Solver::new(graph, comm, options);
        for (time, sums) in sums.iter().enumerate() {
            let ends = |at: usize| key((rank + 7 * (at + 31 * time)) as u64, 2).is_multiple_of(apart);
            assert_eq!(solver.run(calls, |at| if ends(at) { Wait::No } else { Wait::Yes }).as_ref(), Ok(sums));
        }
        for (dat, values) in solver.dats.into_iter().zip(&plain) {
            assert!(solver.mesh.fetch(dat) == values[solver.mesh.my_nodes.clone()], "dat {dat:?} differs");
        }
    });
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let spread = (0..DATS, 1..DATS).prop_map(|(from, further)| Call::Spread(from, (from + further) % DATS));
    let call = prop_oneof![3 => spread, 2 => (0..DATS).prop_map(Call::Stir), 2 => (0..DATS).prop_map(Call::Sum)];
    prop::collection::vec(call, 2..14)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn chains_may_end_anywhere_on_each_rank(
        graph in graphs(), calls in calls(), apart in prop::sample::select(&[3, 10, 60]),
        threads in 1..3usize, partial_exchange: bool, reproducible in prop::bool::weighted(0.25),
    ) {
        let flags = Flags { partial_exchange, ..Flags::default() };
        agree(&graph, &calls, &Options { threads: Some(threads), flags, reproducible, ..Options::default() }, 4, apart);
    }
}
