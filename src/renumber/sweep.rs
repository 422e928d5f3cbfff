//! Cuthill-McKee order: a breadth-first front crosses the graph from one far end.

use crate::base::Local;
use crate::mesh::layout::Rows;
use crate::sys::huge;

const UNPLACED: u32 = u32::MAX;

/// Orders the first `len` elements of a map's target set. The rows of a `self_map` are elements of that set too.
pub fn order(rows: Rows<'_, Local>, self_map: bool, len: usize) -> Vec<Local> {
    let graph = Adjacency::new(rows, self_map, len);
    let mut sweep = Sweep { graph: &graph, order: Vec::with_capacity(len), places: vec![UNPLACED; len] };
    let mut scouted = vec![false; len];
    for vertex in (0..len).map(Local::new) {
        if !scouted[vertex.index()] {
            let start = graph.farthest_from(vertex, &mut scouted, &mut sweep.order);
            sweep.cross_from(start);
        }
    }
    sweep.order
}

/// Each vertex's neighbours, which may repeat.
struct Adjacency {
    starts: Vec<usize>,
    neighbours: Vec<Local>,
}

impl Adjacency {
    fn new(rows: Rows<'_, Local>, self_map: bool, len: usize) -> Self {
        let mut starts = huge::zeros::<usize>(len + 1);
        for_each_edge(rows, self_map, len, |ends| ends.iter().for_each(|end| starts[end.index()] += 1));
        // Each vertex's list is filled from its end, which leaves `starts` at its beginning.
        (1..=len).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut neighbours = huge::zeros::<Local>(starts[len]);
        for_each_edge(rows, self_map, len, |[a, b]| {
            for (from, to) in [(a, b), (b, a)] {
                starts[from.index()] -= 1;
                neighbours[starts[from.index()]] = to;
            }
        });
        Self { starts, neighbours }
    }

    fn of(&self, vertex: Local) -> &[Local] {
        &self.neighbours[self.starts[vertex.index()]..self.starts[vertex.index() + 1]]
    }

    /// Marks all that `start` is connected with. It borrows the end of `queue`.
    fn farthest_from(&self, start: Local, seen: &mut [bool], queue: &mut Vec<Local>) -> Local {
        let first = queue.len();
        seen[start.index()] = true;
        queue.push(start);
        let mut next = first;
        while let Some(&vertex) = queue.get(next) {
            queue.extend(self.of(vertex).iter().filter(|other| !std::mem::replace(&mut seen[other.index()], true)));
            next += 1;
        }
        let farthest = queue[next - 1];
        queue.truncate(first);
        farthest
    }
}

/// A row's entries are joined in a ring. That keeps them close, as a clique would, at a size that is not quadratic.
fn for_each_edge(rows: Rows<'_, Local>, self_map: bool, len: usize, mut visit: impl FnMut([Local; 2])) {
    let mut join = |a: Local, b: Local| {
        if a != b && a.index() < len && b.index() < len {
            visit([a, b]);
        }
    };
    for (row, entries) in rows.iter().enumerate() {
        match *entries {
            _ if self_map => entries.iter().for_each(|&entry| join(Local::new(row), entry)),
            [a, b] => join(a, b),
            [first, .., last] => {
                entries.windows(2).for_each(|pair| join(pair[0], pair[1]));
                join(last, first);
            }
            _ => {}
        }
    }
}

struct Sweep<'a> {
    graph: &'a Adjacency,
    order: Vec<Local>,
    /// Each vertex's place in `order`. Those that joined together share the place of the first of them.
    places: Vec<u32>,
}

impl Sweep<'_> {
    fn cross_from(&mut self, start: Local) {
        let Self { graph, order, places } = self;
        let mut next = order.len();
        places[start.index()] = next as u32;
        order.push(start);
        let mut siblings = Vec::new();
        while let Some(&vertex) = order.get(next) {
            next += 1;
            let first = order.len();
            for &other in graph.of(vertex) {
                if places[other.index()] == UNPLACED {
                    places[other.index()] = first as u32;
                    order.push(other);
                }
            }
            if order.len() > first + 1 {
                // Those that later parts of the front also touch go last, so that the front stays one unbroken line.
                let latest_parent = |child| {
                    graph.of(child).iter().map(|other| places[other.index()]).filter(|&at| at < first as u32).max()
                };
                siblings.extend(order.drain(first..).map(|child| (latest_parent(child), graph.of(child).len(), child)));
                siblings.sort_unstable();
                order.extend(siblings.drain(..).map(|(.., child)| child));
            }
        }
    }
}
