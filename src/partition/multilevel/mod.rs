//! The built-in graph partitioner.
//!
//! All ranks shrink the graph together until it is small. One rank splits that with METIS, which is compiled in. Then
//! all ranks carry the parts back through the finer graphs, and smooth the boundaries on each.

mod coarsen;
mod refine;

use super::graph::Graph;
use crate::base::{Rank, Result};
use crate::comm::Comm;
use crate::sys::metis::{self, CompactGraph};

/// The graph that one rank gathers has at most this many vertices, or `VERTICES_PER_PART` for each part if that is more.
const GATHERED_VERTICES: u64 = 60_000;
const VERTICES_PER_PART: u64 = 64;

/// Collective. The part of each owned vertex. Part `p` gets a weight in proportion to `shares[p]`.
pub fn partition(comm: &dyn Comm, graph: Graph, shares: &[f64]) -> Result<Vec<Rank>> {
    through_levels(comm, graph, shares, GATHERED_VERTICES.max(VERTICES_PER_PART * shares.len() as u64))
}

fn through_levels(comm: &dyn Comm, graph: Graph, shares: &[f64], gathered: u64) -> Result<Vec<Rank>> {
    let total_weight = comm.reduce(graph.weights.iter().sum::<u64>(), |a, b| a + b);
    let targets: Vec<f64> =
        shares.iter().map(|share| share / shares.iter().sum::<f64>() * total_weight as f64).collect();
    // Heavier clusters could not be balanced; with this limit, coarsening cannot stall above `gathered` vertices.
    let heaviest = (8 * total_weight).div_ceil(gathered);
    let mut coarsest = graph;
    let mut finer = Vec::new();
    while coarsest.blocks.total() > gathered {
        let (coarse, clusters) = coarsen::contract(comm, &coarsest, heaviest);
        if coarse.blocks.total() == coarsest.blocks.total() {
            break;
        }
        finer.push((std::mem::replace(&mut coarsest, coarse), clusters));
    }
    let mut parts = split_on_root(comm, &coarsest, &targets)?;
    drop(coarsest);
    while let Some((graph, clusters)) = finer.pop() {
        parts = refine::smooth(comm, &graph, clusters.project(comm, parts), &targets);
    }
    Ok(parts)
}

/// With fewer vertices than this for each part, METIS leaves parts empty and complains on standard output.
const FEWEST_VERTICES_PER_PART: usize = 8;

/// Collective. The part of each owned vertex; part `p` should weigh `targets[p]`.
fn split_on_root(comm: &dyn Comm, graph: &Graph, targets: &[f64]) -> Result<Vec<Rank>> {
    let vertices: Vec<[u64; 2]> =
        graph.vertices().map(|v| [graph.weights[v], graph.neighbours(v).len() as u64]).collect();
    let arcs: Vec<[u32; 2]> = graph.arcs().map(|(_, n)| [graph.global(n.vertex).0 as u32, n.weight]).collect();
    let vertices: Vec<[u64; 2]> = comm.gather(&vertices).into_iter().flat_map(|(_, list)| list).collect();
    let arcs: Vec<[u32; 2]> = comm.gather(&arcs).into_iter().flat_map(|(_, list)| list).collect();
    let parts = comm.agree(if arcs.is_empty() || vertices.len() < FEWEST_VERTICES_PER_PART * targets.len() {
        Ok(in_order(&vertices, targets))
    } else {
        metis::partition(compact(&vertices, &arcs), targets)
    })?;
    let block_of = |rank| (rank, &parts[graph.blocks.of(rank).start as usize..graph.blocks.of(rank).end as usize]);
    let answers: Vec<(Rank, &[Rank])> = comm.ranks().filter(|_| comm.is_root()).map(block_of).collect();
    Ok(comm.exchange(&answers).pop().map(|(_, parts)| parts).unwrap_or_default())
}

/// Fills one part after another.
fn in_order(vertices: &[[u64; 2]], targets: &[f64]) -> Vec<Rank> {
    let mut part = 0;
    let mut capacity = targets[0];
    let place = |&[weight, _]: &[u64; 2]| {
        while capacity < weight as f64 / 2.0 && part + 1 < targets.len() {
            part += 1;
            capacity += targets[part];
        }
        capacity -= weight as f64;
        Rank(part as u32)
    };
    vertices.iter().map(place).collect()
}

fn compact(vertices: &[[u64; 2]], arcs: &[[u32; 2]]) -> CompactGraph {
    let ends = vertices.iter().scan(0, |end, &[_, degree]| {
        *end += degree as i32;
        Some(*end)
    });
    CompactGraph {
        starts: std::iter::once(0).chain(ends).collect(),
        neighbours: arcs.iter().map(|&[neighbour, _]| neighbour as i32).collect(),
        vertex_weights: scaled(vertices.iter().map(|&[weight, _]| weight)),
        edge_weights: scaled(arcs.iter().map(|&[_, weight]| weight.into())),
    }
}

/// METIS adds weights up in 32 bits.
fn scaled(weights: impl Iterator<Item = u64> + Clone) -> Vec<i32> {
    let divisor = weights.clone().sum::<u64>().div_ceil(1 << 29).max(1);
    weights.map(|weight| weight.div_ceil(divisor) as i32).collect()
}

#[cfg(test)]
mod tests {
    use super::super::graph::{Arc, Arcs};
    use super::super::random::scramble;
    use super::*;
    use crate::base::Global;
    use crate::comm::ThreadComm;
    use crate::forest::Blocks;

    impl Arcs for Vec<(u64, u64)> {
        fn visit_all(&self, mut visit: impl FnMut(Arc)) {
            for &(a, b) in self {
                for (a, b) in [(a, b), (b, a)] {
                    visit(Arc { from: Global(a), to: Global(b), weight: 1 });
                }
            }
        }
    }

    /// Partitions a graph that the last rank lists, and returns the cut and the parts' sizes.
    fn split(vertices: usize, edges: &[(u64, u64)], shares: &[f64]) -> (usize, Vec<usize>) {
        let ranks = shares.len();
        let parts = ThreadComm::run(ranks, |comm| {
            let me = comm.rank().index();
            let len = vertices * (me + 1) / ranks - vertices * me / ranks;
            let arcs = if me == ranks - 1 { edges.to_vec() } else { Vec::new() };
            let graph = Graph::new(&*comm, Blocks::new(&*comm, len), vec![1; len], &arcs);
            through_levels(&*comm, graph, shares, 1000).unwrap()
        })
        .concat();
        let cut = edges.iter().filter(|&&(a, b)| parts[a as usize] != parts[b as usize]).count();
        (cut, (0..ranks).map(|rank| parts.iter().filter(|part| part.index() == rank).count()).collect())
    }

    fn shuffled_grid(side: u64) -> Vec<(u64, u64)> {
        let mut names: Vec<u64> = (0..side * side).collect();
        names.sort_by_key(|&vertex| scramble(vertex));
        let name = |x: u64, y: u64| names[(y * side + x) as usize];
        let line = |a: u64| (1..side).flat_map(move |b| [(name(a, b - 1), name(a, b)), (name(b - 1, a), name(b, a))]);
        (0..side).flat_map(line).collect()
    }

    #[test]
    fn a_shuffled_grid_is_cut_nearly_straight() {
        let (cut, sizes) = split(160 * 160, &shuffled_grid(160), &[1.0; 4]);
        assert!(cut < 2 * 160 * 3 / 2, "two straight cuts are 320 edges, and this is {cut}");
        assert!(sizes.iter().all(|&size| size < 6400 * 104 / 100), "{sizes:?}");
    }

    #[test]
    fn parts_follow_their_shares() {
        let (_, sizes) = split(100 * 100, &shuffled_grid(100), &[3.0, 1.0]);
        assert!((7200..7800).contains(&sizes[0]), "{sizes:?}");
    }

    #[test]
    fn stars_and_isolated_vertices_are_balanced() {
        let star: Vec<_> = (1..6000).map(|leaf| (0, leaf)).collect();
        for edges in [star, Vec::new()] {
            let (_, sizes) = split(9000, &edges, &[1.0; 3]);
            assert!(sizes.iter().all(|&size| size < 3300), "{sizes:?}");
        }
    }

    #[test]
    fn fewer_vertices_than_ranks_are_spread_out() {
        assert_eq!(split(2, &[(0, 1)], &[1.0; 5]).1.iter().max(), Some(&1));
    }
}
