//! A plan for fronts, as the threads follow it.

use std::ops::Range;

use super::graph::Graph;
use super::signature::{Results, Signature};
use super::simulation::{Action, Schedule};
use crate::mesh::Mesh;

/// One step of one thread. Each thread counts its progress, from 0 at the start of the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Runs some elements of the loop at this position, on one of its records if it has any.
    Run { member: u16, record: Option<u32>, elements: Range<u32> },
    /// Tells the other threads how far it has got.
    Announce { progress: u32 },
    /// Waits until another has got this far.
    Await { thread: u32, progress: u32 },
}

/// The work up to an exchange, or to the end.
#[derive(Debug)]
pub struct Round {
    /// Each thread's.
    pub instructions: Vec<Vec<Instruction>>,
    /// The loop whose exchange follows. All before it are then complete.
    pub exchange: Option<usize>,
}

/// How many records of its globals a loop needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Records {
    /// The first, which are folded in this order. The others take the exec halo's terms, which their owners count.
    pub counted: usize,
    pub all: usize,
}

/// How the CPU's threads run several loops together, block by block.
#[derive(Debug)]
pub struct Fronts {
    pub rounds: Vec<Round>,
    /// By loop.
    pub records: Vec<Records>,
}

impl Fronts {
    pub(super) fn new(mesh: &Mesh, signature: &Signature, graph: &Graph, schedule: &Schedule) -> Self {
        let (records, record_of) = assign_records(mesh, signature, graph, &schedule.turns);
        let mut is_awaited = vec![false; graph.nodes.len()];
        for action in schedule.rounds.iter().flatten().flatten() {
            if let Action::Await(node) = *action {
                is_awaited[node] = true;
            }
        }
        let spell = |actions: &Vec<Action>| {
            let mut instructions = Vec::new();
            for &action in actions {
                let (Action::Await(number) | Action::Run(number)) = action;
                let node = &graph.nodes[number];
                let progress = schedule.turns[number];
                if let Action::Await(_) = action {
                    instructions.push(Instruction::Await { thread: node.thread as u32, progress });
                    continue;
                }
                let elements = node.elements.start as u32..node.elements.end as u32;
                push_run(&mut instructions, node.member as u16, record_of[number], elements);
                if is_awaited[number] {
                    instructions.push(Instruction::Announce { progress });
                }
            }
            instructions.shrink_to_fit();
            instructions
        };
        let round = |(number, actions): (usize, &Vec<Vec<Action>>)| Round {
            instructions: actions.iter().map(spell).collect(),
            exchange: graph.exchanges.get(number).map(|&node| graph.nodes[node].member),
        };
        Self { rounds: schedule.rounds.iter().enumerate().map(round).collect(), records }
    }

    /// How many it is for.
    pub fn loops(&self) -> usize {
        self.records.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.rounds.iter().flat_map(|round| &round.instructions).map(|it| size_of_val(&it[..])).sum()
    }
}

fn push_run(instructions: &mut Vec<Instruction>, member: u16, record: Option<u32>, elements: Range<u32>) {
    match instructions.last_mut() {
        Some(Instruction::Run { member: last_member, record: last_record, elements: last })
            if (*last_member, *last_record, last.end) == (member, record, elements.start) =>
        {
            last.end = elements.end;
        }
        _ => instructions.push(Instruction::Run { member, record, elements }),
    }
}

/// Each loop's records, and the one that each node runs on.
fn assign_records(
    mesh: &Mesh,
    signature: &Signature,
    graph: &Graph,
    turns: &[u32],
) -> (Vec<Records>, Vec<Option<u32>>) {
    let threads = signature.threads;
    let mut all_records = vec![Records::default(); signature.loops.len()];
    let mut record_of = Vec::with_capacity(graph.nodes.len());
    for (number, node) in graph.nodes.iter().enumerate() {
        let member = &signature.loops[node.member];
        let records = &mut all_records[node.member];
        let goes_on = || {
            node.elements.start > 0
                && graph.nodes[number - 1].thread == node.thread
                && turns[number - 1] < turns[number]
        };
        let record = match member.results {
            _ if node.is_an_exchange() => None,
            Results::None => None,
            _ if node.elements.start >= mesh[member.set].sizes.owned => Some(records.counted + node.thread),
            Results::InTurn => {
                records.counted = 1;
                Some(0)
            }
            Results::ByThread => {
                records.counted = threads;
                Some(node.thread)
            }
            Results::ByRange => {
                records.counted += usize::from(!goes_on());
                Some(records.counted - 1)
            }
        };
        records.all = records.all.max(records.counted).max(record.map_or(0, |record| record + 1));
        record_of.push(record.map(|record| record as u32));
    }
    (all_records, record_of)
}
