//! `force_part`: maps whose rows must each have all their entries on one rank.

use super::graph::Graph;
use super::random::scramble;
use crate::base::Rank;
use crate::comm::Comm;

/// Collective. Gives all the vertices of each connected piece of `graph` the part of one of them.
///
/// That one is picked at random, which keeps the parts' sizes on average. Its claim crosses a rank in one round.
pub fn unite(comm: &dyn Comm, graph: &Graph, parts: &mut [Rank]) {
    let claim = |vertex: usize| [scramble(graph.blocks.global(vertex).0), parts[vertex].0.into()];
    let mut claims: Vec<[u64; 2]> = graph.vertices().map(claim).collect();
    let pieces = local_pieces(graph);
    loop {
        graph.ghosts.update(comm, &mut claims);
        let mut changed = false;
        for piece in &pieces {
            let around = piece.iter().flat_map(|&vertex| graph.neighbours(vertex)).map(|n| n.vertex.index());
            let best = around.chain([piece[0]]).map(|vertex| claims[vertex]).min().unwrap_or_default();
            for &vertex in piece {
                changed |= std::mem::replace(&mut claims[vertex], best) != best;
            }
        }
        if comm.sum(changed.into()) == 0 {
            break;
        }
    }
    for (part, [_, claimed]) in parts.iter_mut().zip(claims) {
        *part = Rank(claimed as u32);
    }
}

/// The owned vertices that have neighbours, grouped by the paths between them on this rank.
fn local_pieces(graph: &Graph) -> Vec<Vec<usize>> {
    let mut unseen: Vec<bool> = graph.vertices().map(|vertex| !graph.neighbours(vertex).is_empty()).collect();
    let mut take = |vertex: usize| unseen.get_mut(vertex).is_some_and(std::mem::take);
    let mut pieces = Vec::new();
    for start in graph.vertices() {
        if take(start) {
            let mut piece = vec![start];
            let mut next = 0;
            while let Some(&vertex) = piece.get(next) {
                piece.extend(graph.neighbours(vertex).iter().map(|n| n.vertex.index()).filter(|&other| take(other)));
                next += 1;
            }
            pieces.push(piece);
        }
    }
    pieces
}
