//! Runs on a graph whose edges pass values on.

use std::ops::Range;

use proptest::prelude::*;

use lop2_loop_abi::Binding;

use super::{global, run_loop};
use crate::base::{Access, DatId, MapId, Options, Scalar, SetId, Target};
use crate::comm::{Comm, ThreadComm};
use crate::mesh::layout::Rows;
use crate::partition::Request;
use crate::runtime::Runtime;
use crate::store::{Contents, Place, declare, distribute, fetch};
use crate::task::{Arg, DatArg, Grain, Loop, Via};
use crate::testing::seeded;

/// Edges between nodes, with the places where each rank's block of them ends.
#[derive(Clone, Debug)]
pub struct Graph {
    pub nodes: usize,
    pub edges: Vec<[i32; 2]>,
    pub cuts: Vec<f64>,
}

pub fn graphs() -> impl Strategy<Value = Graph> {
    let cuts = prop::collection::vec(prop_oneof![Just(0.0), 0.0..1.0], 0..5);
    (prop_oneof![1..8usize, 1000..3000usize], 0..3usize, 1..3000u32, cuts).prop_map(
        |(nodes, degree, reach, mut cuts)| {
            let edge = |edge: u32| {
                [edge, edge + edge.wrapping_mul(0x9E37_79B1) % reach].map(|node| (node as usize % nodes) as i32)
            };
            cuts.extend([0.0, 1.0]);
            cuts.sort_by(f64::total_cmp);
            Graph { nodes, edges: (0..(nodes * degree) as u32).map(edge).collect(), cuts }
        },
    )
}

pub struct Declared {
    pub runtime: Runtime,
    pub nodes: SetId,
    pub edges: SetId,
    pub ends: MapId,
    pub my_nodes: Range<usize>,
}

impl Graph {
    pub fn ranks(&self) -> usize {
        self.cuts.len() - 1
    }

    pub fn declare(&self, comm: Box<dyn Comm>, threads: usize) -> Declared {
        self.declare_with(comm, Options { threads: Some(threads), ..Options::default() })
    }

    pub fn declare_with(&self, comm: Box<dyn Comm>, options: Options) -> Declared {
        let me = comm.rank().index();
        let block = |len: usize| (self.cuts[me] * len as f64) as usize..(self.cuts[me + 1] * len as f64) as usize;
        let mut runtime = Runtime::new(comm, options, Target::Threads).unwrap();
        let my_nodes = block(self.nodes);
        let my_edges = &self.edges[block(self.edges.len())];
        let nodes = declare::set(&mut runtime.store, "nodes", my_nodes.len());
        let edges = declare::set(&mut runtime.store, "edges", my_edges.len());
        let ends =
            declare::map(&mut runtime.store, "ends", (edges, nodes), Rows::new(my_edges.as_flattened(), 2)).unwrap();
        Declared { runtime, nodes, edges, ends, my_nodes }
    }
}

impl Declared {
    pub fn dat(&mut self, values: &[u64]) -> DatId {
        let shape = declare::shape(&self.runtime.store.flags, 1, 8, "ull").unwrap();
        let mine = &values[self.my_nodes.clone()];
        declare::dat(&mut self.runtime.store, "values", self.nodes, shape, Contents::Copy(bytemuck::cast_slice(mine)))
            .unwrap()
    }

    pub fn partition(&mut self, library: &str) {
        let request =
            Request { library, routine: "KWAY", set: Some(self.nodes), map: Some(self.ends), ..Request::default() };
        distribute::partition(&mut self.runtime.store, &request).unwrap();
    }

    pub fn fetch(&mut self, dat: DatId) -> Vec<u64> {
        let mut values = vec![0; self.my_nodes.len()];
        fetch::dat(&mut self.runtime.store, dat, bytemuck::cast_slice_mut(&mut values)).unwrap();
        values
    }

    /// Adds each edge's `from` at its start to `to` at its end, and returns the sum of what it added.
    pub fn pass_on(&mut self, from: DatId, to: DatId) -> u64 {
        let mut sum = 0u64;
        let via = |slot| Some(Via { map: self.ends, slot, slots: 0 });
        let args = [
            Arg::Dat(DatArg { dat: from, via: via(0), access: Access::Read }),
            Arg::Dat(DatArg { dat: to, via: via(1), access: Access::Increment }),
            Arg::Global(global(&mut sum, Scalar::U64), Access::Increment),
        ];
        let body = |bindings: &[Binding], edges: Range<usize>| {
            for edge in edges {
                // SAFETY: the runtime binds valid tables, and keeps threads' writes apart.
                unsafe {
                    let row =
                        |arg: &Binding| (arg.data as *mut u64).add(*(arg.map as *const u32).add(2 * edge) as usize);
                    let value = *row(&bindings[0]);
                    let sum = bindings[2].data as *mut u64;
                    *row(&bindings[1]) += value;
                    sum.write_unaligned(sum.read_unaligned() + value);
                }
            }
        };
        run_loop(&mut self.runtime, Loop { name: "pass_on", set: self.edges, args: &args }, Grain::Ranges, &body);
        sum
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn loops_agree_with_plain_ones_through_any_partitions(
        graph in graphs(),
        threads in 1..4usize,
        methods in prop::collection::vec(prop::sample::select(&["", "RANDOM", "PARMETIS"]), 1..4),
    ) {
        let start: Vec<u64> = (0..graph.nodes as u64).map(|node| node * node % 97).collect();
        ThreadComm::run(graph.ranks(), |comm| {
            let mut mesh = graph.declare(comm, threads);
            let mut dats = [mesh.dat(&start), mesh.dat(&start)];
            let mut plain = [start.clone(), start.clone()];
            for method in &methods {
                mesh.partition(method);
                for _ in 0..2 {
                    let sum = graph.edges.iter().map(|&[a, _]| plain[0][a as usize]).sum::<u64>();
                    for &[a, b] in graph.edges.iter() { plain[1][b as usize] += plain[0][a as usize]; }
                    assert_eq!(mesh.pass_on(dats[0], dats[1]), sum);
                    assert_eq!(mesh.fetch(dats[1]), plain[1][mesh.my_nodes.clone()]);
                    dats.reverse();
                    plain.reverse();
                }
            }
            let rows = graph.nodes / 3..graph.nodes - graph.nodes / 4;
            let mut range = vec![0u64; rows.len()];
            fetch::range(&mut mesh.runtime.store, dats[0], rows.start as u64..rows.end as u64, bytemuck::cast_slice_mut(&mut range)).unwrap();
            assert_eq!(range, plain[0][rows]);
        });
    }
}

#[test]
fn a_halo_travels_only_when_it_is_stale_and_plans_are_kept() {
    let graph =
        Graph { nodes: 4000, edges: (0..3999).map(|node| [node + 1, node]).collect(), cuts: vec![0.0, 0.5, 1.0] };
    let rows = ThreadComm::run(2, |comm| {
        let mut mesh = graph.declare(comm, 2);
        let [from, to] = [(); 2].map(|()| mesh.dat(&[1; 4000]));
        mesh.partition("");
        mesh.pass_on(from, to);
        let planned = mesh.runtime.context.events.timings().lines[0].timing.plan_seconds;
        for _ in 0..3 {
            _ = mesh.pass_on(to, from);
        }
        let row = mesh.runtime.context.events.timings().lines.remove(0).timing;
        assert!(planned > 0.0 && row.plan_seconds == planned);
        row.halos
    });
    assert_eq!(rows[1], [crate::events::HaloTraffic { dat: "values".to_owned(), messages: 1, bytes: 8 }]);
}

#[test]
fn a_map_that_reaches_little_of_a_halo_exchanges_only_that() {
    // Each of rank 0's hundred nodes is in rank 1's halo.
    let graph =
        Graph { nodes: 200, edges: (0..100).map(|node| [node, node + 100]).collect(), cuts: vec![0.0, 0.5, 1.0] };
    let bytes_sent = |partial_exchange| {
        let sent = ThreadComm::run(2, |comm| {
            let few: &[i32] = if comm.is_root() { &[] } else { &[3, 150, 7, 150] };
            let mut mesh = graph.declare(comm, 1);
            mesh.runtime.store.flags.partial_exchange = partial_exchange;
            mesh.edges = declare::set(&mut mesh.runtime.store, "few", few.len() / 2);
            mesh.ends =
                declare::map(&mut mesh.runtime.store, "few", (mesh.edges, mesh.nodes), Rows::new(few, 2)).unwrap();
            let [from, to] = [(); 2].map(|()| mesh.dat(&[0; 200]));
            mesh.partition("");
            mesh.runtime.store.mesh.rows_mut(from).row(7).copy_from_slice(&5u64.to_ne_bytes());
            mesh.runtime.store.mark_written(from, Place::Host);
            assert_eq!(mesh.pass_on(from, to), 5);
            assert_eq!(mesh.runtime.store.mesh[from].stale_halo, partial_exchange);
            mesh.runtime.context.events.timings().lines[0].timing.halos[0].bytes
        });
        sent[0]
    };
    assert_eq!((bytes_sent(true), bytes_sent(false)), (2 * 8, 100 * 8));
}
