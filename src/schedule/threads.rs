//! The schedule for CPU threads.
//!
//! Each thread owns one share of every set. First it runs the blocks of elements that write only into its shares: on a
//! well-ordered mesh, that is nearly all of them, in a few long runs. The blocks that cross shares are coloured.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use super::colour::{by_colour, colour};
use crate::base::{Result, SetId};
use crate::events::ActivityKind;
use crate::mesh::layout::{self, WORTH_SHARING};
use crate::pattern::{Column, Conflicts, Reach, Section};
use crate::store::{Cache, Store};
use crate::task::{Analysis, Loop};

/// The elements in a block. Long blocks of a scattered mesh need hundreds of colours; then short ones are taken.
const BLOCK_LENGTHS: [usize; 2] = [128, 16];

/// With this many elements for each thread in each colour, the threads' meetings cost little.
const WORTH_A_COLOUR: usize = 4096;

/// Work that threads do side by side: for each, its runs of elements. Threads with none may be left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Phase(pub Vec<Vec<Range<usize>>>);

impl Phase {
    /// Whether only the first thread has work.
    pub fn is_serial(&self) -> bool {
        self.0.iter().skip(1).all(Vec::is_empty)
    }

    /// The most elements that any thread has.
    pub fn longest_share(&self) -> usize {
        self.0.iter().map(|runs| runs.iter().map(Range::len).sum()).max().unwrap_or(0)
    }

    pub(super) fn add(&mut self, thread: usize, block: Range<usize>) {
        if self.0.len() <= thread {
            self.0.resize(thread + 1, Vec::new());
        }
        match self.0[thread].last_mut() {
            Some(run) if run.end == block.start => run.end = block.end,
            _ if block.is_empty() => {}
            _ => self.0[thread].push(block),
        }
    }
}

/// The phases of one section of a loop. All threads finish a phase before any starts the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadPlan {
    pub phases: Vec<Phase>,
}

impl ThreadPlan {
    pub fn new(elements: Range<usize>, conflicts: &Conflicts<'_>, threads: usize) -> Self {
        let threads = if elements.len() < WORTH_SHARING { 1 } else { threads };
        let mut first = Phase::default();
        let mut crossing = Vec::new();
        if threads == 1 || conflicts.is_empty() {
            for thread in 0..threads {
                first.add(thread, layout::share(&elements, thread, threads));
            }
        } else {
            // Targets may crowd into one share. What exceeds a fair load is better spread by colours.
            let mut capacity = vec![(elements.len() / threads * 9 / 8).max(WORTH_SHARING * 4); threads];
            for block in layout::blocks(elements, BLOCK_LENGTHS[0]) {
                match sole_owner(conflicts, block.clone(), threads).filter(|&thread| capacity[thread] >= block.len()) {
                    Some(thread) => {
                        capacity[thread] -= block.len();
                        first.add(thread, block);
                    }
                    None => crossing.push(block),
                }
            }
        }
        let mut plan = Self::default();
        plan.push(first);
        for blocks in colours(&crossing, conflicts, threads) {
            plan.push(spread(blocks, threads));
        }
        plan
    }

    /// Appends a phase. Serial phases in a row need no meeting of the threads between them.
    fn push(&mut self, phase: Phase) {
        match self.phases.last_mut() {
            _ if phase.0.iter().all(Vec::is_empty) => {}
            Some(last) if last.is_serial() && phase.is_serial() => {
                for run in phase.0.concat() {
                    last.add(0, run);
                }
            }
            _ => self.phases.push(phase),
        }
    }
}

/// Dats are left out, so that loops on different dats share a plan.
type Key = (SetId, Reach, Rc<[Column]>);

#[derive(Default)]
pub struct ThreadPlans(Cache<Key, Rc<[ThreadPlan; 3]>>);

impl ThreadPlans {
    /// Those of a loop's three sections.
    pub fn of(&mut self, store: &Store, call: &Loop<'_>, analysis: &Analysis) -> Result<Rc<[ThreadPlan; 3]>> {
        let key = (call.set, analysis.reach, Rc::clone(&analysis.contested_columns));
        self.0.get_or_make(store.version(&*analysis.contested_columns), key, |(set, reach, columns)| {
            let conflicts = Conflicts::new(&store.mesh, columns);
            let sizes = store.mesh[*set].sizes;
            let threads = store.context.pool.threads();
            let plan = |section: Section| ThreadPlan::new(section.elements(sizes, *reach), &conflicts, threads);
            timed(store, call, || Ok(Section::ALL.map(plan)))
        })
    }
}

/// Makes a plan, and reports the time that it takes.
pub(super) fn timed<T>(store: &Store, call: &Loop<'_>, plan: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
    let start = Instant::now();
    let plan = plan()?;
    store.context.events.activity(ActivityKind::Plan, call.name, start);
    Ok(Rc::new(plan))
}

/// The thread whose shares hold every contested row of a block. Halo rows count as the last thread's.
fn sole_owner(conflicts: &Conflicts<'_>, block: Range<usize>, threads: usize) -> Option<usize> {
    let mut owners = conflicts
        .spans(block)
        .flat_map(|(rows, owned)| [rows.start, rows.end - 1].map(|row| layout::owner(row, owned, threads)));
    let first = owners.next()?;
    owners.all(|owner| owner == first).then_some(first)
}

/// Cuts runs into blocks, and groups those so that no two of a group conflict.
fn colours(runs: &[Range<usize>], conflicts: &Conflicts<'_>, threads: usize) -> Vec<Vec<Range<usize>>> {
    let elements: usize = runs.iter().map(Range::len).sum();
    let mut groups = Vec::new();
    for len in BLOCK_LENGTHS {
        let blocks: Vec<_> = runs.iter().flat_map(|run| layout::blocks(run.clone(), len)).collect();
        let colours = colour(blocks.len(), conflicts.targets(), |block| conflicts.touched(blocks[block].clone()));
        groups = by_colour(&colours)
            .iter()
            .map(|group| group.iter().map(|&b| blocks[b as usize].clone()).collect())
            .collect();
        if elements >= WORTH_A_COLOUR * threads * groups.len() || elements < WORTH_A_COLOUR * threads {
            break;
        }
    }
    groups
}

fn spread(blocks: Vec<Range<usize>>, threads: usize) -> Phase {
    let elements: usize = blocks.iter().map(Range::len).sum();
    let threads = if elements < WORTH_SHARING { 1 } else { threads };
    let count = blocks.len();
    let mut phase = Phase::default();
    for (place, block) in blocks.into_iter().enumerate() {
        phase.add(place * threads / count, block);
    }
    phase
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{edges_mesh, seeded};

    fn plan_for(nodes: usize, edges: &[[u32; 2]], threads: usize) -> ThreadPlan {
        let (mesh, columns) = edges_mesh(nodes, edges);
        ThreadPlan::new(0..edges.len(), &Conflicts::new(&mesh, &columns), threads)
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn every_element_runs_once_and_threads_never_meet(nodes in 1..40_000u32, len in 0..30_000u32, spread in 0..17u32, threads in 1..6usize) {
            let near = |edge: u32, salt: u32| (edge * 4 / 3 + (edge ^ salt).wrapping_mul(0x9E37_79B1) % (1 << spread)) % nodes;
            let edges: Vec<_> = (0..len).map(|edge| [near(edge, 0), near(edge, 0x5555)]).collect();
            let mut runs = vec![0; edges.len()];
            for phase in plan_for(nodes as usize, &edges, threads).phases {
                prop_assert!(phase.0.len() <= threads);
                let mut writer = vec![None; nodes as usize];
                for (thread, edge) in phase.0.into_iter().enumerate().flat_map(|(t, runs)| runs.into_iter().flatten().map(move |e| (t, e))) {
                    runs[edge] += 1;
                    prop_assert!(edges[edge].iter().all(|&node| *writer[node as usize].get_or_insert(thread) == thread));
                }
            }
            prop_assert!(runs.iter().all(|&count| count == 1));
        }
    }

    #[test]
    fn an_ordered_mesh_gives_each_thread_one_long_run() {
        let chain: Vec<_> = (0..99_999).map(|node| [node, node + 1]).collect();
        let plan = plan_for(100_000, &chain, 4);
        assert_eq!(plan.phases.len(), 2);
        assert!(plan.phases[0].0.iter().all(|runs| runs.len() == 1 && runs[0].len() > 24_000), "{plan:?}");
    }
}
