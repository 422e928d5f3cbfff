//! The graph that a map makes of its target set, and fronts that cross it.

use std::ops::Range;

use super::groups::{Groups, Pair};
use super::workers::{Marks, Workers};
use crate::base::Local;
use crate::mesh::Map;

/// Each vertex's neighbours, which may repeat.
pub type Graph = Groups;

/// A longer ring that is passable one way only would put a row's entries too many steps apart.
const LONGEST_ONE_WAY_RING: usize = 4;
/// A front takes this many vertices from its queue at a time.
const BATCH: usize = 64;
/// Only so many of a hub's neighbours are searched for one that it shares.
const MOST_COMPARED: usize = 32;

/// Whether the map's graph is small enough to build.
pub fn fits(map: &Map) -> bool {
    u32::try_from(2 * map.local().values().len()).is_ok()
}

/// The graph on the first `len` elements of a map's target set.
///
/// A row's entries are joined in a ring. That keeps them close, as a clique would, at a size that is not quadratic. The
/// rows of a map from a set to itself are the vertices' neighbours already.
pub fn of_map(workers: Workers<'_>, map: &Map, len: usize) -> Graph {
    let rows = map.local();
    let is_self_map = map.from == map.to;
    let is_two_way = map.dim > LONGEST_ONE_WAY_RING;
    let links = |some: Range<usize>, links: &mut Vec<Pair>| {
        for (row, entries) in some.clone().zip(rows.slice(some).iter()) {
            let owned = entries.iter().copied().filter(|entry| entry.index() < len);
            if is_self_map {
                links.extend(owned.map(|entry| [Local::new(row), entry]));
            } else if let Some(mut previous) = owned.clone().next_back() {
                for entry in owned {
                    links.push([previous, entry]);
                    if is_two_way {
                        links.push([entry, previous]);
                    }
                    previous = entry;
                }
            }
        }
    };
    Groups::new(workers, if is_self_map { len } else { rows.count() }, len, &links)
}

/// Crosses parts of a graph breadth first, in Cuthill-McKee order.
pub struct Front<'a> {
    graph: &'a Graph,
    /// The vertices that have been visited or are queued.
    seen: Marks,
    queue: Vec<Local>,
}

impl<'a> Front<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, seen: Marks::new(graph.len()), queue: Vec::new() }
    }

    /// Fills `order` with the vertices that are `inside`, going on from the next of `starts` whenever the front dies
    /// out. Those must lead to them all.
    pub fn cross(&mut self, starts: &[Local], inside: impl Fn(Local) -> bool, order: &mut [Local]) {
        self.queue.reserve(order.len() + order.len() / 8);
        let mut len = 0;
        for &start in starts {
            if self.seen.insert(start.index()) {
                self.queue.push(start);
                len += self.spread(&inside, &mut order[len..]);
            }
        }
        assert_eq!(len, order.len(), "the starts lead to all vertices");
        for vertex in order {
            self.seen.remove(vertex.index());
        }
    }

    /// Visits all that the queue leads to, and returns their number.
    fn spread(&mut self, inside: impl Fn(Local) -> bool, order: &mut [Local]) -> usize {
        let mut len = 0;
        let mut taken = 0;
        let mut expanded = 0;
        while expanded < len || taken < self.queue.len() {
            let first_new = len;
            let batch = &self.queue[taken..self.queue.len().min(taken + BATCH)];
            taken += batch.len();
            for &vertex in batch {
                if inside(vertex) {
                    order[len] = vertex;
                    len += 1;
                } else {
                    self.seen.remove(vertex.index());
                }
            }
            self.graph.prefetch(&order[first_new..len]);
            // The last vertex waits until it is known which comes next.
            let ready = if taken < self.queue.len() { len.saturating_sub(1) } else { len };
            while expanded < ready {
                self.queue_children(order[expanded], order[..len].get(expanded + 1).copied());
                expanded += 1;
            }
        }
        self.queue.clear();
        len
    }

    /// Children that the next parent also touches go last, so that the front stays one unbroken line.
    fn queue_children(&mut self, parent: Local, next_parent: Option<Local>) {
        let neighbours = self.graph.of(parent);
        let first = self.queue.len();
        // Whether a neighbour is new cannot be predicted, so each is stored, and only the count depends on it.
        self.queue.resize(first + neighbours.len(), parent);
        let mut end = first;
        for &neighbour in neighbours {
            self.queue[end] = neighbour;
            end += usize::from(self.seen.insert(neighbour.index()));
        }
        self.queue.truncate(end);
        if let Some(next_parent) = next_parent.filter(|_| end - first > 1) {
            let shared = self.graph.of(next_parent);
            let shared = &shared[..shared.len().min(MOST_COMPARED)];
            for child in (first..end - 1).rev() {
                if shared.contains(&self.queue[child]) {
                    self.queue.swap(child, end - 1);
                    end -= 1;
                }
            }
        }
    }
}
