//! The schedule for a loop that writes through one column, where the last element to write a row must stay the last.
//!
//! The elements are listed by that row, and each thread takes whole rows. So the threads never meet, and a renumbered
//! mesh keeps its locality.

use super::threads::{Phase, ThreadPlan};
use crate::base::Local;
use crate::mesh::layout;

/// A list of elements, and the threads' positions in it.
pub struct ByTarget {
    pub elements: Vec<Local>,
    /// For each section of the loop. There are no halos, so only the first has any work.
    pub plans: [ThreadPlan; 3],
}

impl ByTarget {
    /// Lists `elements` by their `target`, and otherwise as they come.
    pub fn new(elements: &[Local], target: impl Fn(Local) -> Local, threads: usize) -> Self {
        let mut elements = elements.to_vec();
        elements.sort_by_cached_key(|&element| target(element));
        let all = 0..elements.len();
        let start_of = |thread: usize| match elements.get(layout::share(&all, thread, threads).start) {
            Some(&first) => elements.partition_point(|&element| target(element) < target(first)),
            None => all.end,
        };
        let mut phase = Phase::default();
        for thread in 0..threads {
            phase.add(thread, start_of(thread)..start_of(thread + 1));
        }
        let plans = [ThreadPlan { phases: vec![phase] }, ThreadPlan::default(), ThreadPlan::default()];
        Self { elements, plans }
    }
}
