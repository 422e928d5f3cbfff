//! Shortens the boundaries between parts by moving single vertices.

use super::super::graph::Graph;
use crate::base::Rank;
use crate::comm::Comm;

const ROUNDS: usize = 12;
/// How far above its target a part may grow.
const TOLERANCE: f64 = 1.02;

/// Collective. Improves `parts`, which has one entry for each owned vertex.
pub fn smooth(comm: &dyn Comm, graph: &Graph, parts: Vec<Rank>, targets: &[f64]) -> Vec<Rank> {
    let mut loads = vec![0; targets.len()];
    for vertex in graph.vertices() {
        loads[parts[vertex].index()] += graph.weights[vertex] as i64;
    }
    comm.reduce_each(&mut loads, |a, b| a + b);
    let mut state = State::new(graph, graph.ghosts.extended(comm, parts));
    for round in 0..ROUNDS {
        // Moves go only to higher parts or only to lower ones, so that neighbours on two ranks cannot trade places.
        let upward = round.is_multiple_of(2);
        let allowances = state.allowances(comm, upward, &loads, targets);
        let mut changes = state.make_moves(upward, allowances);
        comm.reduce_each(&mut changes, |a, b| a + b);
        for (load, change) in loads.iter_mut().zip(changes) {
            *load += change;
        }
        graph.ghosts.update(comm, &mut state.parts);
    }
    state.parts.truncate(graph.vertices().len());
    state.parts
}

struct State<'a> {
    graph: &'a Graph,
    /// For owned vertices and ghosts.
    parts: Vec<Rank>,
    /// The vertices that may be on a boundary.
    watched: Vec<usize>,
    is_watched: Vec<bool>,
    /// Scratch space: one vertex's edge weight towards each part.
    ties: Vec<(Rank, u64)>,
}

impl<'a> State<'a> {
    fn new(graph: &'a Graph, parts: Vec<Rank>) -> Self {
        let is_exposed = |vertex: usize| {
            let mut others = graph.neighbours(vertex).iter().map(|neighbour| neighbour.vertex);
            others.any(|other| graph.is_ghost(other) || parts[other.index()] != parts[vertex])
        };
        let is_watched: Vec<bool> = graph.vertices().map(is_exposed).collect();
        let watched = graph.vertices().filter(|&vertex| is_watched[vertex]).collect();
        Self { graph, parts, watched, is_watched, ties: Vec::new() }
    }

    /// Where a vertex would cut no more edges than now. Moves that gain nothing let steps in a boundary wander and meet.
    fn better_part(&mut self, vertex: usize, upward: bool) -> Option<Rank> {
        let home = self.parts[vertex];
        let mut at_home = 0;
        self.ties.clear();
        for neighbour in self.graph.neighbours(vertex) {
            let part = self.parts[neighbour.vertex.index()];
            let weight = u64::from(neighbour.weight);
            if part == home {
                at_home += weight;
            } else if let Some((_, tie)) = self.ties.iter_mut().find(|(other, _)| *other == part) {
                *tie += weight;
            } else if (part > home) == upward {
                self.ties.push((part, weight));
            }
        }
        self.ties.iter().max_by_key(|(_, tie)| *tie).filter(|(_, tie)| *tie >= at_home).map(|(part, _)| *part)
    }

    /// Collective. The weight that this rank may move into each part: what it can still take, shared among ranks by their demand.
    fn allowances(&mut self, comm: &dyn Comm, upward: bool, loads: &[i64], targets: &[f64]) -> Vec<f64> {
        let mut wanted = vec![0.0; loads.len()];
        for at in 0..self.watched.len() {
            let vertex = self.watched[at];
            if let Some(part) = self.better_part(vertex, upward) {
                wanted[part.index()] += self.graph.weights[vertex] as f64;
            }
        }
        let mut wanted_by_all = wanted.clone();
        comm.reduce_each(&mut wanted_by_all, |a, b| a + b);
        let spare = |part: usize| (TOLERANCE * targets[part] - loads[part] as f64).max(0.0);
        (0..loads.len()).map(|part| spare(part) * wanted[part] / wanted_by_all[part].max(1.0)).collect()
    }

    /// Returns the change in each part's weight.
    fn make_moves(&mut self, upward: bool, mut allowances: Vec<f64>) -> Vec<i64> {
        let mut changes = vec![0; allowances.len()];
        for at in 0..self.watched.len() {
            let vertex = self.watched[at];
            let graph = self.graph;
            let weight = graph.weights[vertex];
            let Some(part) = self.better_part(vertex, upward).filter(|part| allowances[part.index()] >= weight as f64)
            else {
                continue;
            };
            allowances[part.index()] -= weight as f64;
            changes[part.index()] += weight as i64;
            changes[std::mem::replace(&mut self.parts[vertex], part).index()] -= weight as i64;
            for neighbour in graph.neighbours(vertex).iter().filter(|n| !graph.is_ghost(n.vertex)) {
                if !std::mem::replace(&mut self.is_watched[neighbour.vertex.index()], true) {
                    self.watched.push(neighbour.vertex.index());
                }
            }
        }
        changes
    }
}
