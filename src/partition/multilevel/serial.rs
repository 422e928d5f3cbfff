//! Splits a small graph on one rank.

use super::super::graph::Graph;
use crate::base::{Rank, Result};
use crate::comm::Comm;
use crate::sys::metis::{self, CompactGraph};

/// With fewer vertices than this for each part, METIS leaves parts empty and complains on standard output.
const FEWEST_VERTICES_PER_PART: usize = 8;

/// Collective. The part of each owned vertex; part `p` should weigh `targets[p]`.
pub fn partition(comm: &dyn Comm, graph: &Graph, targets: &[f64]) -> Result<Vec<Rank>> {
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
