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

#[derive(Clone, Copy)]
pub struct Pace {
    /// The most loops that a thread takes through one sweep.
    pub depth: usize,
    /// A thread stays with one loop until it has spent this there, if it can.
    pub longest_run: Cost,
    /// Real threads keep only roughly to the model. So while one has other work, it allows for another being this late.
    pub slack: Cost,
}

impl Pace {
    /// The least goes first.
    fn priority(self, node: &Node) -> u64 {
        (((node.member / self.depth) as u64) << u32::BITS) + node.position
    }
}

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
    /// By priority. Some may have run since, as the continuation of another.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those that another thread holds up, by when that ends.
    held: BinaryHeap<Reverse<(Cost, usize)>>,
    /// The node that follows its last one, and the cost of the consecutive ones up to there.
    continuation: Option<(usize, Cost)>,
    /// How long ago another thread's block must have ended, for it to go on from there now.
    slack: Cost,
    turns: u32,
    /// For each other thread, the last turn that it has waited for.
    awaited: Vec<u32>,
    actions: Vec<Action>,
}

impl Thread {
    fn next_start(&self) -> Option<Cost> {
        if self.ready.is_empty() {
            self.held.peek().map(|&Reverse((start, _))| start.max(self.clock))
        } else {
            Some(self.clock)
        }
    }
}

/// How many of a group's nodes have run, and the last of them.
#[derive(Clone, Copy, Default)]
struct Progress {
    done: u32,
    last: u32,
}

struct Simulation<'a> {
    graph: &'a Graph,
    pace: Pace,
    threads: Vec<Thread>,
    /// By node: the groups before its own that have not ended.
    obstacles: Vec<u32>,
    /// By node; 0 until it has run.
    turns: Vec<u32>,
    ends: Vec<Cost>,
    /// By group.
    progress: Vec<Progress>,
}

pub fn simulate(graph: &Graph, threads: usize, pace: Pace) -> Schedule {
    let obstacles = |node| graph.groups_of(node).filter(|&group| graph.groups[group].before.is_some()).count() as u32;
    let mut simulation = Simulation {
        graph,
        pace,
        threads: vec![Thread { awaited: vec![0; threads], ..Thread::default() }; threads],
        obstacles: (0..graph.nodes.len()).map(obstacles).collect(),
        turns: vec![0; graph.nodes.len()],
        ends: vec![0; graph.nodes.len()],
        progress: vec![Progress::default(); graph.groups.len()],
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
        while let Some(&Reverse((_, node))) =
            thread.held.peek().filter(|Reverse((start, _))| start + self.pace.slack <= thread.clock)
        {
            thread.held.pop();
            thread.ready.push(Reverse((self.pace.priority(&nodes[node]), node)));
        }
        let may_go_on = |&(node, spent): &(usize, Cost)| {
            spent < self.pace.longest_run && self.obstacles[node] == 0 && self.turns[node] == 0
        };
        if let Some((node, _)) = thread.continuation.filter(may_go_on) {
            return Some(node);
        }
        thread.slack = if thread.ready.is_empty() { 0 } else { self.pace.slack };
        let Reverse((_, node)) = thread.ready.pop().or_else(|| thread.held.pop())?;
        (self.turns[node] == 0).then_some(node)
    }

    /// The nodes that the next one of a group must follow, given what has run so far. Writers follow one another, so the
    /// last stands for all.
    fn predecessors(&self, number: usize) -> impl Iterator<Item = usize> {
        let groups = &self.graph.groups;
        let Progress { done, last } = self.progress[number];
        let (writer, readers) = match groups[number].before {
            _ if groups[number].writes && done > 0 => (Some(last), None),
            Some(before) if groups[before as usize].writes => (Some(self.progress[before as usize].last), None),
            readers => (None, readers),
        };
        let readers = readers.into_iter().flat_map(|readers| self.graph.members(readers));
        readers.chain(writer.map(|node| node as usize))
    }

    /// Runs a node, unless another thread still holds it up.
    fn try_to_run(&mut self, node: usize) {
        let nodes = &self.graph.nodes;
        let own = nodes[node].thread;
        let awaited = &self.threads[own].awaited;
        let is_news = |&other: &usize| nodes[other].thread != own && awaited[nodes[other].thread] < self.turns[other];
        let predecessors = self.graph.groups_of(node).flat_map(|group| self.predecessors(group));
        let mut foreign: Vec<usize> = predecessors.filter(is_news).collect();
        let start = foreign.iter().map(|&other| self.ends[other] + LATENCY).max();
        let thread = &mut self.threads[own];
        if let Some(start) = start.filter(|start| start + thread.slack > thread.clock) {
            thread.continuation = None;
            return thread.held.push(Reverse((start, node)));
        }
        // A wait for a thread's latest covers its others.
        foreign.sort_unstable_by_key(|&other| Reverse((self.turns[other], other)));
        for other in foreign {
            let awaited = &mut thread.awaited[nodes[other].thread];
            if *awaited < self.turns[other] {
                *awaited = self.turns[other];
                thread.actions.push(Action::Await(other));
            }
        }
        self.run(node);
    }

    fn run(&mut self, number: usize) {
        let node = &self.graph.nodes[number];
        let thread = &mut self.threads[node.thread];
        let spent = thread.continuation.filter(|&(next, _)| next == number).map(|(_, spent)| spent);
        thread.actions.push(Action::Run(number));
        thread.clock += node.cost + if spent.is_some() { 0 } else { ENTRY };
        thread.turns += 1;
        let spent = node.cost + spent.filter(|&spent| spent < self.pace.longest_run).unwrap_or(0);
        let is_alike = |next: &Node| (next.member, next.thread) == (node.member, node.thread);
        thread.continuation = self.graph.nodes.get(number + 1).is_some_and(is_alike).then_some((number + 1, spent));
        self.turns[number] = thread.turns;
        self.ends[number] = thread.clock;
        self.complete(number);
    }

    fn complete(&mut self, node: usize) {
        let graph = self.graph;
        assert_eq!(self.obstacles[node], 0, "a node runs after all that it depends on");
        for group in graph.groups_of(node) {
            let done = self.progress[group].done + 1;
            self.progress[group] = Progress { done, last: node as u32 };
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
        if self.obstacles[number] == 0 && !node.is_an_exchange() {
            self.threads[node.thread].ready.push(Reverse((self.pace.priority(node), number)));
        }
    }
}
