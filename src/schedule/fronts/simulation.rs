//! List scheduling: plays a chain through on a model of the threads, and notes who runs what, and waits for whom.
//!
//! Of its blocks that are ready, a thread takes the one that lies earliest in the sweep. So each loop follows the one before
//! as closely as it may, and what needs another thread's rows is put off until that thread has got there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, Node};
use super::signature::Cost;

/// Of entering a body.
const ENTRY: Cost = 2_000;
/// From the end of a block until another thread can use its rows.
const LATENCY: Cost = 20_000;
/// Of waking the threads, and of waiting until all have finished.
pub const FORK_AND_JOIN: Cost = 80_000;

/// What a thread does next.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Waits until another thread has run this node.
    Await(usize),
    Run(usize),
}

/// What the threads do between two exchanges.
pub type Round = Vec<Vec<Action>>;

pub struct Schedule {
    pub rounds: Vec<Round>,
    /// For each node, how many its thread has run once it has run that one.
    pub turns: Vec<u32>,
    pub duration: Cost,
}

#[derive(Clone, Default)]
struct Thread {
    clock: Cost,
    /// By position. Some may have run since, as the continuation of another.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those that another thread holds up, by when that ends.
    held: BinaryHeap<Reverse<(Cost, usize)>>,
    /// The node that follows its last one, and the cost of the consecutive ones up to there.
    continuation: Option<(usize, Cost)>,
    turns: u32,
    /// For each other thread, the last turn that it has waited for.
    awaited: Vec<u32>,
    actions: Vec<Action>,
}

impl Thread {
    fn next_start(&self) -> Option<Cost> {
        if self.ready.is_empty() { self.held.peek().map(|first| first.0.0.max(self.clock)) } else { Some(self.clock) }
    }
}

struct Simulation<'a> {
    graph: &'a Graph,
    longest_run: Cost,
    threads: Vec<Thread>,
    /// By node: the groups before its own that have not ended.
    obstacles: Vec<u32>,
    /// By node; 0 until it has run.
    turns: Vec<u32>,
    ends: Vec<Cost>,
    /// By group: how many of its nodes have run, and the last of them.
    progress: Vec<(u32, u32)>,
}

/// A thread stays with one loop until it has spent `longest_run` there, if it can.
pub fn simulate(graph: &Graph, threads: usize, longest_run: Cost) -> Schedule {
    let obstacles = |node| graph.groups_of(node).filter(|&group| graph.groups[group].before.is_some()).count() as u32;
    let mut simulation = Simulation {
        graph,
        longest_run,
        threads: vec![Thread { awaited: vec![0; threads], ..Thread::default() }; threads],
        obstacles: (0..graph.nodes.len()).map(obstacles).collect(),
        turns: vec![0; graph.nodes.len()],
        ends: vec![0; graph.nodes.len()],
        progress: vec![(0, 0); graph.groups.len()],
    };
    for node in 0..graph.nodes.len() {
        simulation.offer(node);
    }
    let mut rounds = vec![simulation.round()];
    for &exchange in &graph.exchanges {
        simulation.complete(exchange);
        rounds.push(simulation.round());
    }
    Schedule { rounds, duration: simulation.threads[0].clock, turns: simulation.turns }
}

impl Simulation<'_> {
    /// Runs all that needs no further exchange.
    fn round(&mut self) -> Round {
        let starts =
            |threads: &[Thread]| threads.iter().zip(0..).filter_map(|(it, at)| Some((it.next_start()?, at))).min();
        while let Some((now, thread)) = starts(&self.threads) {
            self.threads[thread].clock = now;
            if let Some(node) = self.choose(thread) {
                self.try_to_run(node);
            }
        }
        let is_shared = self.threads[1..].iter().any(|thread| !thread.actions.is_empty());
        let end = self.threads.iter().map(|thread| thread.clock).max().unwrap_or(0);
        let turns: Vec<u32> = self.threads.iter().map(|thread| thread.turns).collect();
        let finish = |thread: &mut Thread| {
            thread.clock = end + if is_shared { FORK_AND_JOIN } else { 0 };
            thread.awaited.clone_from(&turns);
            std::mem::take(&mut thread.actions)
        };
        self.threads.iter_mut().map(finish).collect()
    }

    fn choose(&mut self, number: usize) -> Option<usize> {
        let nodes = &self.graph.nodes;
        let thread = &mut self.threads[number];
        while let Some(&Reverse((_, node))) = thread.held.peek().filter(|first| first.0.0 <= thread.clock) {
            thread.held.pop();
            thread.ready.push(Reverse((nodes[node].position, node)));
        }
        let may_go_on = |&(node, spent): &(usize, Cost)| {
            spent < self.longest_run && self.obstacles[node] == 0 && self.turns[node] == 0
        };
        match thread.continuation.filter(may_go_on) {
            Some((node, _)) => Some(node),
            None => thread.ready.pop().map(|first| first.0.1).filter(|&node| self.turns[node] == 0),
        }
    }

    /// The nodes of other threads that must have ended before this one starts, given what has run so far.
    fn foreign_predecessors(&self, node: usize) -> impl Iterator<Item = usize> {
        let graph = self.graph;
        let last_of = |group: usize| self.progress[group].1 as usize;
        let for_group = move |group: usize| {
            let follows_a_peer = graph.groups[group].writes && self.progress[group].0 > 0;
            let before = graph.groups[group].before.filter(|_| !follows_a_peer);
            let readers = before.filter(|&before| !graph.groups[before as usize].writes);
            let writers =
                if follows_a_peer { Some(group) } else { before.filter(|_| readers.is_none()).map(|it| it as usize) };
            readers.into_iter().flat_map(|readers| graph.members(readers)).chain(writers.map(last_of))
        };
        let is_foreign = move |&other: &usize| graph.nodes[other].thread != graph.nodes[node].thread;
        graph.groups_of(node).flat_map(for_group).filter(is_foreign).filter(|&other| self.turns[other] > 0)
    }

    fn try_to_run(&mut self, node: usize) {
        let nodes = &self.graph.nodes;
        let mut predecessors: Vec<usize> = self.foreign_predecessors(node).collect();
        let start = predecessors.iter().map(|&other| self.ends[other] + LATENCY).max().unwrap_or(0);
        let thread = &mut self.threads[nodes[node].thread];
        let spent = thread.continuation.take().filter(|&(next, _)| next == node).map(|(_, spent)| spent);
        if start > thread.clock {
            return thread.held.push(Reverse((start, node)));
        }
        predecessors.sort_unstable_by_key(|&other| Reverse((self.turns[other], other)));
        for other in predecessors {
            let awaited = &mut thread.awaited[nodes[other].thread];
            if *awaited < self.turns[other] {
                *awaited = self.turns[other];
                thread.actions.push(Action::Await(other));
            }
        }
        thread.actions.push(Action::Run(node));
        thread.clock += nodes[node].cost + if spent.is_some() { 0 } else { ENTRY };
        thread.turns += 1;
        let is_alike = |next: &Node| (next.member, next.thread) == (nodes[node].member, nodes[node].thread);
        if nodes.get(node + 1).is_some_and(is_alike) {
            thread.continuation =
                Some((node + 1, spent.filter(|&spent| spent < self.longest_run).unwrap_or(0) + nodes[node].cost));
        }
        self.turns[node] = thread.turns;
        self.ends[node] = thread.clock;
        self.complete(node);
    }

    fn complete(&mut self, node: usize) {
        let graph = self.graph;
        assert_eq!(self.obstacles[node], 0, "a node runs after all that it depends on");
        for group in graph.groups_of(node) {
            let done = self.progress[group].0 + 1;
            self.progress[group] = (done, node as u32);
            let next = graph.groups[group].after.filter(|_| done == graph.groups[group].size);
            for waiting in next.into_iter().flat_map(|next| graph.members(next)) {
                self.obstacles[waiting] -= 1;
                self.offer(waiting);
            }
        }
    }

    /// Gives a block to its thread, if it is ready.
    fn offer(&mut self, number: usize) {
        let node = &self.graph.nodes[number];
        if self.obstacles[number] == 0 && !node.elements.is_empty() {
            self.threads[node.thread].ready.push(Reverse((node.position, number)));
        }
    }
}
