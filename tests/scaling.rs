//! With a fixed mesh for each rank, what a rank holds and sends does not grow with the number of ranks.
//!
//! `cargo test --test scaling -- --include-ignored --nocapture` prints the counts that `docs/performance.md` cites.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use lop2::base::{Options, Rank, Target};
use lop2::comm::{Combine, Comm, MessageBuffer, ThreadComm, Transfer};
use lop2::mesh::layout::Rows;
use lop2::partition::Request;
use lop2::runtime::Runtime;
use lop2::store::{Contents, Place, declare, distribute, exchange, fetch};

/// Each rank declares a square of this many cells a side. Its tables are small enough to come from the heap.
const TILE: usize = 48;

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    bytes: isize,
    peak_bytes: isize,
    messages: usize,
    collectives: usize,
    /// Set inside the threads' stand-in for MPI, whose memory is not a rank's.
    paused: bool,
}

thread_local! {
    static COUNTS: Cell<Counts> =
        const { Cell::new(Counts { bytes: 0, peak_bytes: 0, messages: 0, collectives: 0, paused: false }) };
}

fn count(change: impl FnOnce(&mut Counts)) {
    let mut counts = COUNTS.get();
    change(&mut counts);
    COUNTS.set(counts);
}

fn count_bytes(change: isize) {
    count(|counts| {
        counts.bytes += if counts.paused { 0 } else { change };
        counts.peak_bytes = counts.peak_bytes.max(counts.bytes);
    });
}

struct CountingHeap;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_bytes(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count_bytes(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static HEAP: CountingHeap = CountingHeap;

struct CountingComm(Box<dyn Comm>);

fn paused<T>(work: impl FnOnce() -> T) -> T {
    count(|counts| counts.paused = true);
    let result = work();
    count(|counts| counts.paused = false);
    result
}

/// Counts a call, and the memory of its result.
fn counted<T: Clone>(messages: usize, collectives: usize, call: impl FnOnce() -> T) -> T {
    count(|counts| {
        (counts.messages, counts.collectives) = (counts.messages + messages, counts.collectives + collectives)
    });
    let result = paused(call);
    let copy = result.clone();
    paused(|| drop(result));
    copy
}

impl Comm for CountingComm {
    fn rank(&self) -> Rank {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        counted(sends.len(), 0, || self.0.swap(sends, receives));
    }

    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer> {
        count(|counts| counts.messages += outgoing.messages.len());
        paused(|| self.0.start(outgoing, incoming))
    }

    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        counted(notes.len(), 1, || self.0.discover(notes))
    }

    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        counted(0, 1, || self.0.all_reduce(value, combine));
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        counted(0, 1, || self.0.all_gather(value))
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        counted(0, 1, || self.0.broadcast(root, value));
    }

    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        counted(0, 1, || self.0.node_gather(value))
    }
}

/// A square of tiles. Each rank declares the tile after its own number, so that every cell has to move.
struct Grid {
    tiles: usize,
}

impl Grid {
    fn cells_of(&self, rank: Rank) -> impl Iterator<Item = [usize; 2]> {
        let tile = (rank.index() + 1) % self.tiles.pow(2);
        let tiles = self.tiles;
        (0..TILE * TILE).map(move |cell| [tile % tiles * TILE + cell % TILE, tile / tiles * TILE + cell / TILE])
    }

    fn number(&self, [x, y]: [usize; 2]) -> i64 {
        let rank = (y / TILE * self.tiles + x / TILE + self.tiles.pow(2) - 1) % self.tiles.pow(2);
        (rank * TILE * TILE + y % TILE * TILE + x % TILE) as i64
    }

    fn edges_of(&self, rank: Rank) -> Vec<[i64; 2]> {
        let pairs = self.cells_of(rank).flat_map(|[x, y]| [[[x, y], [x + 1, y]], [[x, y], [x, y + 1]]]);
        let inside = pairs.filter(|[_, [x, y]]| *x.max(y) < self.tiles * TILE);
        inside.map(|cells| cells.map(|cell| self.number(cell))).collect()
    }
}

/// One rank's counts through declaring, partitioning, renumbering and fetching, and the messages of one exchange.
fn set_up(comm: Box<dyn Comm>, library: &str) -> (Counts, usize) {
    let grid = Grid { tiles: comm.size().isqrt() };
    let rank = comm.rank();
    let options = Options { renumber: Some(true), ..Options::default() };
    let mut runtime = Runtime::new(Box::new(CountingComm(comm)), options, Target::Sequential).unwrap();
    let ends = grid.edges_of(rank);
    let centres = grid.cells_of(rank).map(|at| at.map(|x| x as f64)).collect::<Vec<_>>();
    let mut fetched = centres.clone();
    COUNTS.set(Counts::default());

    let cells = declare::set(&mut runtime.store, "cells", centres.len());
    let edges = declare::set(&mut runtime.store, "edges", ends.len());
    let map = declare::map(&mut runtime.store, "sides", (edges, cells), Rows::new(ends.as_flattened(), 2)).unwrap();
    let shape = declare::shape(&runtime.store.flags, 2, size_of::<f64>(), "double").unwrap();
    let x =
        declare::dat(&mut runtime.store, "x", cells, shape, Contents::Copy(bytemuck::cast_slice(&centres))).unwrap();
    let request = Request { library, routine: "KWAY", map: Some(map), dat: Some(x), ..Request::default() };
    distribute::partition(&mut runtime.store, &request).unwrap();
    fetched.fill([-1.0; 2]);
    fetch::dat(&mut runtime.store, x, bytemuck::cast_slice_mut(&mut fetched)).unwrap();
    assert!(fetched == centres);
    let counts = COUNTS.get();

    runtime.store.mark_written(x, Place::Host);
    exchange::refresh(&mut runtime.store, x, Place::Host).unwrap();
    runtime.store.finish_exchanges().unwrap();
    (counts, COUNTS.get().messages - counts.messages)
}

/// The most that any rank from `first` on has: peak bytes, messages, collectives, and messages in an exchange.
fn most(ranks: usize, library: &str, first: usize) -> [usize; 4] {
    let each = ThreadComm::run(ranks, |comm| set_up(comm, library));
    let rows = each.iter().map(|(c, exchange)| [c.peak_bytes as usize, c.messages, c.collectives, *exchange]);
    let most = rows.clone().skip(first).fold([0; 4], |a, b| std::array::from_fn(|at| a[at].max(b[at])));
    println!("{library} on {ranks} ranks: {most:?}; the root has {:?}", rows.clone().next().unwrap());
    most
}

#[test]
fn inertial_set_up_is_flat() {
    // Only from 16 ranks on does any have neighbours on all sides.
    let [few, some, many] = [4, 16, 256].map(|ranks| most(ranks, "INERTIAL", 0));
    assert!(many[0] < few[0] * 5 / 4, "memory: {few:?} and {many:?}");
    assert!(many[1] < few[1] * 3 && many[1] < some[1] * 5 / 4, "messages: {few:?}, {some:?} and {many:?}");
    assert!(many[2] <= some[2] * 2, "collectives may grow with the logarithm: {some:?} and {many:?}");
    assert!(many[3] <= 8, "an exchange: {many:?}");
}

/// Threads are not MPI's ranks, so the built-in partitioner stands in. Only its root gathers a graph.
#[test]
#[ignore = "slow: hundreds of collectives on 256 threads"]
fn graph_set_up_is_flat() {
    let [few, some, many] = [4, 64, 256].map(|ranks| most(ranks, "PARMETIS", 1));
    assert!(many[0] < few[0] * 3 / 2, "memory: {few:?} and {many:?}");
    assert!(many[1] <= some[1] * 2 && many[2] <= some[2] * 2, "messages: {some:?} and {many:?}");
}
