//! The tasks that wait. All that are there when it runs make one *chain*.

use std::ops::Range;

use crate::task::{LoopCall, Task};

/// No chain has more tasks.
const LONGEST: usize = 64;
/// One of this many ends where its first loop comes again. A program that never needs a result then repeats its chains.
const LONG: usize = 16;

#[derive(Default)]
pub struct Queue {
    tasks: Vec<Task>,
    /// The variables that their results go to.
    results: Vec<Range<usize>>,
}

impl Queue {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    #[inline]
    pub fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    /// Whether a call can be recorded while these tasks still wait.
    #[inline]
    pub fn admits(&self, call: &LoopCall<'_>) -> bool {
        let Some(first) = self.tasks.first() else { return true };
        let comes_round = self.tasks.len() >= LONG && *first.name == *call.name;
        let is_pending = |used: Range<usize>| self.results.iter().any(|it| it.start < used.end && used.start < it.end);
        let needs_a_result = !self.results.is_empty() && call.checked.addresses(&call.captured).any(is_pending);
        call.is_plain() && !comes_round && !needs_a_result
    }

    /// Adds a task, and returns whether all can go on waiting.
    #[inline]
    pub fn push(&mut self, task: Task) -> bool {
        let waits = task.waits && self.tasks.len() + 1 < LONGEST;
        if let Some(work) = task.as_loop().filter(|_| waits) {
            let results = work.args.iter().filter(|arg| arg.is_result()).filter_map(|arg| arg.global());
            self.results.extend(results.map(|global| global.bytes.addresses()));
        }
        self.tasks.push(task);
        waits
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    #[inline]
    pub fn clear(&mut self) {
        self.tasks.clear();
        self.results.clear();
    }
}
