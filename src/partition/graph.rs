//! A weighted, undirected graph whose vertices are spread over the ranks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::{Global, Local};
use crate::comm::{Comm, Sorter};
use crate::forest::{Blocks, Ghosts};
use crate::mesh::Map;
use crate::sys::huge;

/// A map's rows up to this length become cliques. Longer ones become stars, whose size is not quadratic.
const LARGEST_CLIQUE: usize = 8;

/// One direction of an edge.
#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: Global,
    pub to: Global,
    pub weight: u32,
}

/// An arc on the rank that has its start.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct HomeArc {
    to: Global,
    from: Local,
    weight: u32,
}

/// One end of an edge, seen from the other.
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct Neighbour {
    /// An owned vertex or a ghost.
    pub vertex: Local,
    pub weight: u32,
}

/// Anything that can list arcs, more than once. That spares holding them all, at three times the size of the graph.
pub trait Arcs {
    fn visit_all(&self, visit: impl FnMut(Arc));
}

pub struct Graph {
    pub blocks: Blocks,
    pub ghosts: Ghosts,
    /// The owned vertices' weights.
    pub weights: Vec<u64>,
    starts: Vec<usize>,
    neighbours: Vec<Neighbour>,
}

impl Graph {
    /// Collective. The graph on the maps' target set, which `blocks` numbers, in which a row's entries are neighbours.
    pub fn of_maps(comm: &dyn Comm, maps: &[&Map], blocks: &Blocks) -> Self {
        Self::new(comm, blocks.clone(), vec![1; blocks.owned()], &MapArcs { maps, blocks })
    }

    /// Collective. Any rank may list any arc, and both directions must be listed. Repeats add up; loops are dropped.
    pub fn new(comm: &dyn Comm, blocks: Blocks, weights: Vec<u64>, arcs: &impl Arcs) -> Self {
        let mut starts = huge::zeros::<usize>(weights.len() + 1);
        let mut elsewhere = Sorter::default();
        let mut foreign = Vec::new();
        let mut count = |from: Local, to: Global| {
            starts[from.index()] += 1;
            if blocks.local(to).is_none() {
                foreign.push(to);
            }
        };
        arcs.visit_all(|Arc { from, to, weight }| match blocks.local(from) {
            _ if from == to => {}
            Some(from) => count(from, to),
            None => {
                let (rank, from) = blocks.locate(from);
                elsewhere.push(rank, HomeArc { to, from, weight });
            }
        });
        let received = comm.deliver(elsewhere.finish());
        for arc in received.iter().flat_map(|(_, arcs)| arcs) {
            count(arc.from, arc.to);
        }
        let ghosts = Ghosts::new(comm, &blocks, foreign);

        // Each vertex's list is filled from its end, which leaves `starts` at its beginning.
        for vertex in 1..starts.len() {
            starts[vertex] += starts[vertex - 1];
        }
        let mut neighbours = huge::zeros::<Neighbour>(starts[weights.len()]);
        let mut place = |HomeArc { to, from, weight }| {
            starts[from.index()] -= 1;
            neighbours[starts[from.index()]] = Neighbour { vertex: ghosts.number(to), weight };
        };
        arcs.visit_all(|Arc { from, to, weight }| {
            if let Some(from) = blocks.local(from).filter(|_| from != to) {
                place(HomeArc { to, from, weight });
            }
        });
        received.into_iter().flat_map(|(_, arcs)| arcs).for_each(place);
        let mut graph = Self { blocks, ghosts, weights, starts, neighbours };
        graph.merge_repeats();
        graph
    }

    fn merge_repeats(&mut self) {
        let mut kept = 0;
        for vertex in self.vertices() {
            let first = kept;
            let listed = self.starts[vertex]..self.starts[vertex + 1];
            self.neighbours[listed.clone()].sort_unstable_by_key(|neighbour| neighbour.vertex);
            for at in listed {
                let next = self.neighbours[at];
                match self.neighbours[first..kept].last_mut() {
                    Some(last) if last.vertex == next.vertex => last.weight = last.weight.saturating_add(next.weight),
                    _ => {
                        self.neighbours[kept] = next;
                        kept += 1;
                    }
                }
            }
            self.starts[vertex] = first;
        }
        self.starts[self.weights.len()] = kept;
        self.neighbours.truncate(kept);
        self.neighbours.shrink_to_fit();
    }

    /// The owned vertices.
    pub fn vertices(&self) -> Range<usize> {
        0..self.weights.len()
    }

    /// An owned vertex's neighbours, owned ones first.
    pub fn neighbours(&self, vertex: usize) -> &[Neighbour] {
        &self.neighbours[self.starts[vertex]..self.starts[vertex + 1]]
    }

    pub fn is_ghost(&self, vertex: Local) -> bool {
        vertex.index() >= self.weights.len()
    }

    /// The global number of an owned vertex or a ghost.
    pub fn global(&self, vertex: Local) -> Global {
        let ghost = vertex.index().checked_sub(self.weights.len());
        ghost.map_or_else(|| self.blocks.global(vertex.index()), |ghost| self.ghosts.rows()[ghost])
    }

    /// Where each owned vertex's neighbours start in [`Self::all_neighbours`], and where the last one's end.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    pub fn all_neighbours(&self) -> &[Neighbour] {
        &self.neighbours
    }

    /// The arcs, between the vertices that `numbers` gives for owned ones and ghosts.
    pub fn renamed<'a>(&'a self, numbers: &'a [Global]) -> impl Arcs {
        Renamed { graph: self, numbers }
    }

    /// Both directions of every edge that starts on this rank.
    pub fn arcs(&self) -> impl Iterator<Item = (usize, Neighbour)> {
        self.vertices().flat_map(|vertex| self.neighbours(vertex).iter().map(move |&neighbour| (vertex, neighbour)))
    }
}

struct Renamed<'a> {
    graph: &'a Graph,
    numbers: &'a [Global],
}

impl Arcs for Renamed<'_> {
    fn visit_all(&self, mut visit: impl FnMut(Arc)) {
        self.graph.arcs().for_each(|(vertex, Neighbour { vertex: other, weight })| {
            visit(Arc { from: self.numbers[vertex], to: self.numbers[other.index()], weight });
        });
    }
}

struct MapArcs<'a> {
    maps: &'a [&'a Map],
    blocks: &'a Blocks,
}

impl Arcs for MapArcs<'_> {
    fn visit_all(&self, mut visit: impl FnMut(Arc)) {
        let mut join = |a, b| {
            visit(Arc { from: a, to: b, weight: 1 });
            visit(Arc { from: b, to: a, weight: 1 });
        };
        for map in self.maps {
            for (row, entries) in map.global().iter().enumerate() {
                if map.from == map.to {
                    for &entry in entries {
                        join(self.blocks.global(row), entry);
                    }
                } else {
                    let centres = if entries.len() <= LARGEST_CLIQUE { entries.len() } else { 1 };
                    for slot in 0..centres {
                        for &other in &entries[slot + 1..] {
                            join(entries[slot], other);
                        }
                    }
                }
            }
        }
    }
}
