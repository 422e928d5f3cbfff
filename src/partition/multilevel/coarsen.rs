//! Shrinks a graph by merging neighbours into clusters, within a rank where it can and across ranks where it must.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::super::graph::{Graph, Neighbour};
use super::super::random::scramble;
use crate::base::{Global, Local, Rank};
use crate::comm::{Comm, by_rank};
use crate::forest::{Blocks, Ghosts};

/// The most neighbours that a vertex takes in at once.
const FOLLOWERS: usize = 3;

/// Which coarse vertex each fine one became part of.
pub struct Clusters {
    coarse: Ghosts,
    of_vertex: Vec<Local>,
}

impl Clusters {
    /// Collective. Gives each fine vertex its cluster's part.
    pub fn project(self, comm: &dyn Comm, coarse_parts: Vec<Rank>) -> Vec<Rank> {
        let parts = self.coarse.extended(comm, coarse_parts);
        self.of_vertex.iter().map(|cluster| parts[cluster.index()]).collect()
    }
}

/// A cluster, by the rank that founded it and its number there.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
struct Name {
    rank: Rank,
    number: Local,
}

const UNATTACHED: Name = Name { rank: Rank(u32::MAX), number: Local(0) };

struct Clustering<'a> {
    graph: &'a Graph,
    rank: Rank,
    heaviest: u64,
    names: Vec<Name>,
    /// The weights of this rank's clusters, and what this rank has added to others'.
    weights: Vec<u64>,
    lent: FxHashMap<Name, u64>,
}

/// Collective. The graph of clusters, which weigh about `heaviest` at most.
pub fn contract(comm: &dyn Comm, graph: &Graph, heaviest: u64) -> (Graph, Clusters) {
    let names = vec![UNATTACHED; graph.vertices().len()];
    let mut clustering =
        Clustering { graph, rank: comm.rank(), heaviest, names, weights: Vec::new(), lent: FxHashMap::default() };
    clustering.found_clusters();
    graph.ghosts.update(comm, &mut clustering.names);
    clustering.attach_the_rest();
    graph.ghosts.update(comm, &mut clustering.names);

    let Clustering { names, mut weights, lent, .. } = clustering;
    let loans = by_rank(lent.into_iter().map(|(name, weight)| (name.rank, [u64::from(name.number.0), weight])));
    for &[number, weight] in comm.exchange(&loans).iter().flat_map(|(_, loans)| loans) {
        weights[number as usize] += weight;
    }
    let blocks = Blocks::new(comm, weights.len());
    let global = |name: Name| Global(blocks.of(name.rank).start + u64::from(name.number.0));
    let numbers: Vec<Global> = names.into_iter().map(global).collect();
    let owned = &numbers[graph.vertices()];
    let coarse = Ghosts::new(comm, &blocks, owned.iter().copied());
    let of_vertex = owned.iter().map(|&cluster| coarse.number(cluster)).collect();
    let contracted = Graph::new(comm, blocks, weights, &graph.renamed(&numbers));
    (contracted, Clusters { coarse, of_vertex })
}

impl Clustering<'_> {
    /// Each free vertex takes in its strongest free neighbours on this rank. Of those with only foreign neighbours, a
    /// random half start clusters for the other half to join.
    fn found_clusters(&mut self) {
        let graph = self.graph;
        let mut free: Vec<Neighbour> = Vec::new();
        for vertex in graph.vertices() {
            if self.names[vertex] != UNATTACHED {
                continue;
            }
            let is_free = |n: &&Neighbour| !graph.is_ghost(n.vertex) && self.names[n.vertex.index()] == UNATTACHED;
            let fits = |n: &&Neighbour| graph.weights[vertex] + graph.weights[n.vertex.index()] <= self.heaviest;
            free.clear();
            free.extend(graph.neighbours(vertex).iter().filter(is_free).filter(fits));
            let only_foreign = graph.neighbours(vertex).first().is_some_and(|first| graph.is_ghost(first.vertex));
            let coin =
                || scramble(graph.blocks.global(vertex).0 ^ graph.blocks.total().rotate_left(32)).is_multiple_of(2);
            if !free.is_empty() || (only_foreign && coin()) {
                let cluster = self.found(vertex);
                free.sort_by_key(|neighbour| Reverse(neighbour.weight));
                for follower in free.iter().take(FOLLOWERS) {
                    self.join(follower.vertex.index(), cluster);
                }
            }
        }
    }

    /// Each vertex still free joins its strongest neighbour's cluster. Isolated vertices, and those whose neighbours
    /// are full, are put with one another, so that every graph shrinks.
    fn attach_the_rest(&mut self) {
        let graph = self.graph;
        let mut leftovers = UNATTACHED;
        for vertex in graph.vertices() {
            if self.names[vertex] != UNATTACHED {
                continue;
            }
            let clusters = graph.neighbours(vertex).iter().map(|n| (n.weight, self.names[n.vertex.index()]));
            let attached = clusters.filter(|&(_, name)| name != UNATTACHED);
            match attached.max_by_key(|&(weight, name)| (weight, Reverse(self.weight_of(name)))) {
                Some((_, cluster)) if self.join(vertex, cluster) => {}
                None if !graph.neighbours(vertex).is_empty() => _ = self.found(vertex),
                _ if leftovers != UNATTACHED && self.join(vertex, leftovers) => {}
                _ => leftovers = self.found(vertex),
            }
        }
    }

    fn found(&mut self, vertex: usize) -> Name {
        self.names[vertex] = Name { rank: self.rank, number: Local::new(self.weights.len()) };
        self.weights.push(self.graph.weights[vertex]);
        self.names[vertex]
    }

    fn weight_of(&self, cluster: Name) -> u64 {
        if cluster.rank == self.rank {
            self.weights[cluster.number.index()]
        } else {
            self.lent.get(&cluster).copied().unwrap_or(0)
        }
    }

    fn join(&mut self, vertex: usize, cluster: Name) -> bool {
        let weight = self.weight_of(cluster) + self.graph.weights[vertex];
        if weight > self.heaviest {
            return false;
        }
        if cluster.rank == self.rank {
            self.weights[cluster.number.index()] = weight;
        } else {
            self.lent.insert(cluster, weight);
        }
        self.names[vertex] = cluster;
        true
    }
}
