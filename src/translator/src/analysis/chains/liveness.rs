//! Whether anything reads what a loop leaves in a variable.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Body, Graph, Point};
use crate::analysis::program::Defined;
use crate::flow::{Action, Memory};

/// Whether nothing reads what the loop at `point` leaves in a variable. `kernel_reads` says whether a loop's kernel may.
pub fn is_dead(graph: &Graph, point: Point, variable: &Memory, kernel_reads: impl Fn(Point) -> bool) -> bool {
    match variable {
        Memory::Private(_) => is_dead_in_function(graph, point, variable),
        Memory::Static(_) => Search { graph, variable, callees: BTreeMap::new() }.is_dead(point, kernel_reads),
        _ => false,
    }
}

/// Whether every path from `point` overwrites a private variable, or leaves its function, before it reads it.
fn is_dead_in_function(graph: &Graph, point: Point, variable: &Memory) -> bool {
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

/// What a step, or a whole call, does to a variable's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    MayBeRead,
    Overwritten,
    MaySurvive,
}

/// Follows a variable that any code can reach, through calls and returns.
struct Search<'a, 'g> {
    graph: &'g Graph<'a, 'g>,
    variable: &'g Memory,
    /// For the functions without tasks.
    callees: BTreeMap<Defined<'a>, Fate>,
}

impl<'a> Search<'a, '_> {
    fn is_dead(&mut self, start: Point, kernel_reads: impl Fn(Point) -> bool) -> bool {
        let after = |point: &Point| Point { step: point.step + 1, ..*point };
        let mut pending = vec![after(&start)];
        let mut seen = HashSet::new();
        while let Some(point) = pending.pop() {
            let frame = &self.graph.frames[point.frame];
            match (frame.body.action(point.step), frame.callees.get(&point.step)) {
                _ if !seen.insert(point) => {}
                (_, Some(&callee)) => pending.push(Point { frame: callee, step: 0 }),
                (Action::Return, _) if frame.parent.is_none() => return false,
                (Action::Return, _) => pending.extend(frame.callers.iter().map(after)),
                (Action::Loop(_), _) if kernel_reads(point) => return false,
                _ => match self.of_step(&frame.body, point.step) {
                    Fate::MayBeRead => return false,
                    Fate::Overwritten => {}
                    Fate::MaySurvive => {
                        pending
                            .extend(frame.body.successors(point.step).into_iter().map(|step| Point { step, ..point }));
                    }
                },
            }
        }
        true
    }

    fn of_step(&mut self, body: &Body<'a>, step: usize) -> Fate {
        let is_read = match body.action(step) {
            Action::Overwrite(memory) if memory == self.variable => return Fate::Overwritten,
            Action::Call { callee, .. } => {
                let callee = self.graph.program.resolve(body.function.file, callee);
                return callee.map_or(Fate::MayBeRead, |callee| self.of_call(callee));
            }
            Action::Read(memory) | Action::ReadForResult(memory) => memory.may_overlap(self.variable),
            Action::Loop(call) => call.globals().any(|memory| memory.may_overlap(self.variable)),
            action => matches!(action, Action::Tell(_) | Action::Library | Action::Operator),
        };
        if is_read { Fate::MayBeRead } else { Fate::MaySurvive }
    }

    fn of_call(&mut self, function: Defined<'a>) -> Fate {
        if let Some(&known) = self.callees.get(&function) {
            return known;
        }
        // That is the answer for a recursive call.
        self.callees.insert(function, Fate::MayBeRead);
        let body = Body::of(self.graph.program, function).filter(|_| !self.graph.has_tasks(function));
        let fate = body.map_or(Fate::MayBeRead, |body| self.of_body(&body));
        self.callees.insert(function, fate);
        fate
    }

    fn of_body(&mut self, body: &Body<'a>) -> Fate {
        let mut fate = Fate::Overwritten;
        let mut pending = vec![0];
        let mut seen = HashSet::new();
        while let Some(step) = pending.pop() {
            match self.of_step(body, step) {
                Fate::MayBeRead => return Fate::MayBeRead,
                Fate::MaySurvive if *body.action(step) == Action::Return => fate = Fate::MaySurvive,
                Fate::MaySurvive if seen.insert(step) => pending.extend(body.successors(step)),
                _ => {}
            }
        }
        fate
    }
}
