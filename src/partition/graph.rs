//! A weighted, undirected graph whose vertices are spread over the ranks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::{Global, Local};
use crate::comm::{Comm, by_rank};
use crate::forest::{Blocks, Ghosts};
use crate::mesh::Map;

/// A map's rows up to this length become cliques. Longer ones become stars, whose size is not quadratic.
const LARGEST_CLIQUE: usize = 8;

/// One direction of an edge.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Arc {
    pub from: Global,
    pub to: Global,
    pub weight: u64,
}

/// One end of an edge, seen from the other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbour {
    /// An owned vertex or a ghost.
    pub vertex: Local,
    pub weight: u32,
}

/// Anything that can list arcs, more than once. That spares holding them all, at three times the size of the graph.
pub trait Arcs {
    fn for_each(&self, visit: impl FnMut(Arc));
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
    /// Collective. The graph on a map's target set in which the entries of a row are neighbours.
    pub fn of_map(comm: &dyn Comm, map: &Map, blocks: &[Blocks]) -> Self {
        let blocks = blocks[map.to.0].clone();
        Self::new(comm, blocks.clone(), vec![1; blocks.mine().count()], &MapArcs { map, blocks: &blocks })
    }

    /// Collective. Any rank may list any arc, and both directions must be listed. Repeats add up; loops are dropped.
    pub fn new(comm: &dyn Comm, blocks: Blocks, weights: Vec<u64>, arcs: &impl Arcs) -> Self {
        let mut starts = vec![0; weights.len() + 1];
        let (mut elsewhere, mut foreign) = (Vec::new(), Vec::new());
        let mut count = |arc: Arc, from: Local| {
            starts[from.index()] += 1;
            foreign.extend(blocks.local(arc.to).is_none().then_some(arc.to));
        };
        arcs.for_each(|arc| match blocks.local(arc.from) {
            _ if arc.from == arc.to => {}
            Some(from) => count(arc, from),
            None => elsewhere.push(arc),
        });
        let received = comm.exchange(&by_rank(elsewhere.into_iter().map(|arc| (blocks.locate(arc.from).0, arc))));
        let received = || received.iter().flat_map(|(_, arcs)| arcs).copied();
        received().for_each(|arc| count(arc, blocks.locate(arc.from).1));
        let ghosts = Ghosts::new(comm, &blocks, foreign);

        // Each vertex's list is filled from its end, which leaves `starts` at its beginning.
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut neighbours = vec![Neighbour::default(); starts[weights.len()]];
        let mut place = |arc: Arc| {
            if let Some(from) = blocks.local(arc.from).filter(|_| arc.from != arc.to) {
                starts[from.index()] -= 1;
                let weight = arc.weight.try_into().unwrap_or(u32::MAX);
                neighbours[starts[from.index()]] = Neighbour { vertex: ghosts.number(arc.to), weight };
            }
        };
        arcs.for_each(&mut place);
        received().for_each(place);
        let mut graph = Self { blocks, ghosts, weights, starts, neighbours };
        graph.merge_repeats();
        graph
    }

    fn merge_repeats(&mut self) {
        let mut kept = 0;
        for vertex in self.vertices() {
            let (first, listed) = (kept, self.starts[vertex]..self.starts[vertex + 1]);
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

    /// Both directions of every edge that starts on this rank.
    pub fn arcs(&self) -> impl Iterator<Item = (usize, Neighbour)> {
        self.vertices().flat_map(|vertex| self.neighbours(vertex).iter().map(move |&neighbour| (vertex, neighbour)))
    }
}

struct MapArcs<'a> {
    map: &'a Map,
    blocks: &'a Blocks,
}

impl Arcs for MapArcs<'_> {
    fn for_each(&self, mut visit: impl FnMut(Arc)) {
        let mut join = |a, b| {
            visit(Arc { from: a, to: b, weight: 1 });
            visit(Arc { from: b, to: a, weight: 1 });
        };
        for (row, entries) in self.map.global().iter().enumerate() {
            if self.map.from == self.map.to {
                entries.iter().for_each(|&entry| join(self.blocks.global(row), entry));
            } else {
                let centres = if entries.len() <= LARGEST_CLIQUE { entries.len() } else { 1 };
                (0..centres).for_each(|slot| entries[slot + 1..].iter().for_each(|&other| join(entries[slot], other)));
            }
        }
    }
}
