//! Whether anything reads what a loop leaves in a variable.

use std::collections::HashSet;

use super::graph::{Graph, Point};
use crate::flow::{Action, Memory};

/// Whether every path from the loop at `point` overwrites a variable, or leaves its function, before it reads it.
pub fn is_dead(graph: &Graph, point: Point, variable: &Memory) -> bool {
    if !matches!(variable, Memory::Private(_)) {
        return false;
    }
    let frame = &graph.frames[point.frame];
    let drops_result = |&call: &Point| matches!(graph.action(call), Action::Call { drops_result: true, .. });
    let is_result_dropped = frame.parent.is_some() && frame.callers.iter().all(drops_result);
    let mut pending = vec![point.step + 1];
    let mut seen = HashSet::new();
    while let Some(step) = pending.pop() {
        let is_read = match frame.body.action(step) {
            _ if !seen.insert(step) => continue,
            Action::Overwrite(memory) if memory == variable => continue,
            Action::Read(memory) => memory == variable,
            Action::ReadForResult(memory) => memory == variable && !is_result_dropped,
            Action::Loop(call) => call.globals().chain(&call.borrows).any(|memory| memory == variable),
            _ => false,
        };
        if is_read {
            return false;
        }
        pending.extend(frame.body.successors(step));
    }
    true
}
