//! Gives the other sets owners: each element goes where most of the elements that it touches have gone.

use std::collections::BinaryHeap;

use super::graph::Graph;
use super::migrate::Owners;
use super::random::scramble;
use crate::base::{Global, MapId, Rank, SetId};
use crate::comm::{Comm, by_rank};
use crate::forest::{Blocks, Ghosts};
use crate::mesh::{Map, Mesh};

/// Collective. Spreads the primary set's `parts` along maps, in either direction, as far as they reach.
pub fn spread(
    comm: &dyn Comm,
    mesh: &Mesh,
    blocks: &[Blocks],
    forced: &[MapId],
    primary: SetId,
    mut parts: Vec<Rank>,
) -> Owners {
    let mut owners: Owners = vec![None; mesh.sets.len()];
    // The maps into and out of settled sets. One from an unsettled set says something about every element of it, and one
    // into it maybe not.
    let mut by_targets = BinaryHeap::new();
    let mut by_sources = BinaryHeap::new();
    let mut set = primary;
    loop {
        let forced: Vec<&Map> = forced.iter().map(|&map| &mesh[map]).filter(|map| map.to == set).collect();
        if !forced.is_empty() {
            unite(comm, &Graph::of_maps(comm, &forced, &blocks[set.0]), &mut parts);
        }
        if mesh[set].is_pinned {
            parts.fill(comm.rank());
        }
        owners[set.0] = Some(parts);
        by_targets.extend(mesh[set].maps_to.iter().map(|&map| (set == primary, mesh[map].dim, map)));
        let entries = |map: MapId| u128::from(blocks[set.0].total()) * mesh[map].dim as u128;
        by_sources.extend(mesh[set].maps_from.iter().map(|&map| (entries(map), map)));
        let settled = |set: SetId| owners[set.0].as_deref();
        let mut outward = std::iter::from_fn(|| by_targets.pop()).map(|(.., map)| &mesh[map]);
        let mut inward = std::iter::from_fn(|| by_sources.pop()).map(|(_, map)| &mesh[map]);
        let known = |set: SetId| settled(set).expect("only maps of settled sets are queued");
        (set, parts) = if let Some(map) = outward.find(|map| settled(map.from).is_none()) {
            (map.from, follow_targets(comm, map, &blocks[map.to.0], known(map.to)))
        } else if let Some(map) = inward.find(|map| settled(map.to).is_none()) {
            (map.to, follow_sources(comm, map, &blocks[map.to.0], known(map.from)))
        } else {
            return owners;
        };
    }
}

fn follow_targets(comm: &dyn Comm, map: &Map, targets: &Blocks, parts: &[Rank]) -> Vec<Rank> {
    let ghosts = Ghosts::new(comm, targets, map.global().values().iter().copied());
    let parts = ghosts.extended(comm, parts.to_vec());
    let mut votes = Vec::with_capacity(map.dim);
    let elect = |row: &[_]| {
        let part_of = |&entry: &Global| parts[ghosts.number(entry).index()];
        let first = part_of(&row[0]);
        if row[1..].iter().all(|entry| part_of(entry) == first) {
            return first;
        }
        votes.clear();
        votes.extend(row.iter().map(part_of));
        commonest(&mut votes).unwrap_or(first)
    };
    map.global().iter().map(elect).collect()
}

/// An element that nothing reaches stays where it is.
fn follow_sources(comm: &dyn Comm, map: &Map, targets: &Blocks, parts: &[Rank]) -> Vec<Rank> {
    let ballots =
        || map.global().iter().zip(parts).flat_map(|(row, &part)| row.iter().map(move |&entry| (entry, part)));
    let foreign = ballots().filter(|&(entry, _)| targets.local(entry).is_none()).map(|(entry, part)| {
        let (rank, row) = targets.locate(entry);
        (rank, [row.0, part.0])
    });
    let received = comm.deliver(by_rank(foreign));
    let all = || {
        let remote = received.iter().flat_map(|(_, list)| list).map(|&[row, part]| (row as usize, Rank(part)));
        ballots().filter_map(|(entry, part)| Some((targets.local(entry)?.index(), part))).chain(remote)
    };

    // Nearly all elements hear of one part only, so only the others' votes are kept and counted.
    let mut first: Vec<Option<Rank>> = vec![None; targets.owned()];
    let mut contested = vec![false; first.len()];
    all().for_each(|(row, part)| contested[row] |= *first[row].get_or_insert(part) != part);
    let mut owners: Vec<Rank> = first.into_iter().map(|part| part.unwrap_or(comm.rank())).collect();
    let mut votes: Vec<(usize, Rank)> = all().filter(|&(row, _)| contested[row]).collect();
    votes.sort_unstable();
    for election in votes.chunk_by_mut(|a, b| a.0 == b.0) {
        if let Some((row, part)) = commonest(election) {
            owners[row] = part;
        }
    }
    owners
}

fn commonest<T: Copy + Ord>(votes: &mut [T]) -> Option<T> {
    votes.sort_unstable();
    votes.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map(|same| same[0])
}

/// Collective. For `force_part`: gives all the vertices of each connected piece of `graph` the part of one of them.
///
/// That one is picked at random, which keeps the parts' sizes on average. Its claim crosses a rank in one round.
fn unite(comm: &dyn Comm, graph: &Graph, parts: &mut [Rank]) {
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
