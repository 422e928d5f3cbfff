//! What the program may do on its way from one point to its next loop or operator.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::hash::Hash;
use std::rc::Rc;

use super::graph::{Body, Graph, Point};
use crate::analysis::program::Defined;
use crate::flow::{Action, Memory};
use crate::location::Location;
use crate::summary::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Read,
    Write,
}

/// All the paths from one point. Each ends at a task, or where unknown code runs.
#[derive(Default)]
pub struct Paths<'a> {
    /// Something that could tell whether any loop has run, before the library runs those that wait.
    pub tell: Option<Finding>,
    /// The memory that they use until then.
    pub touches: BTreeMap<(&'a Memory, Touch), Location>,
    /// The tasks that they end at, and whether loops may still be waiting there.
    pub next: BTreeSet<(Point, bool)>,
    /// Whether one ends at unknown code.
    pub is_open: bool,
    /// Those that they go through.
    pub functions: BTreeSet<Defined<'a>>,
    /// For the paths through a function without tasks: whether loops still wait, on each that returns.
    returns: BTreeSet<bool>,
}

impl<'a> Paths<'a> {
    fn meet_unknown(&mut self, are_waiting: bool, what: String, location: Location) {
        self.is_open = true;
        if are_waiting {
            self.tell.get_or_insert(Finding { what, location });
        }
    }

    /// Takes in what a callee does. Its variables are gone when it returns, so no task can know them.
    fn include(&mut self, callee: &Self, are_waiting: bool) {
        self.is_open |= callee.is_open;
        self.functions.extend(&callee.functions);
        if !are_waiting {
            return;
        }
        self.tell = self.tell.take().or_else(|| callee.tell.clone());
        for (&(memory, touch), location) in &callee.touches {
            if !matches!(memory, Memory::Private(_) | Memory::Local(_)) {
                self.touches.entry((memory, touch)).or_insert_with(|| location.clone());
            }
        }
    }
}

pub struct Walker<'a, 'g> {
    graph: &'g Graph<'a, 'g>,
    /// The paths through each function without tasks, which are the same for all its callers.
    through: BTreeMap<Defined<'a>, Option<Rc<Paths<'a>>>>,
}

impl<'a, 'g> Walker<'a, 'g> {
    pub fn new(graph: &'g Graph<'a, 'g>) -> Self {
        Self { graph, through: BTreeMap::new() }
    }

    /// The paths that start at any of these points, with loops waiting.
    pub fn from(&mut self, starts: impl IntoIterator<Item = Point>) -> Paths<'a> {
        let frames = &self.graph.frames;
        let mut paths = Paths::default();
        search(starts, |point, are_waiting| {
            let Point { frame: number, step } = point;
            let frame = &frames[number];
            match (frame.body.action(step), frame.callees.get(&step)) {
                (Action::Loop(_) | Action::Operator, _) => {
                    paths.functions.insert(frame.body.function);
                    paths.next.insert((point, are_waiting));
                    Vec::new()
                }
                (_, Some(&callee)) => {
                    paths.functions.insert(frame.body.function);
                    vec![(Point { frame: callee, step: 0 }, are_waiting)]
                }
                (Action::Return, _) => {
                    paths.functions.insert(frame.body.function);
                    if frame.parent.is_none() {
                        let what = "it returns from a function that any code may call".into();
                        paths.meet_unknown(are_waiting, what, frame.body.location(step));
                    }
                    frame.callers.iter().map(|&call| (Point { step: call.step + 1, ..call }, are_waiting)).collect()
                }
                _ => {
                    let next = self.take(&frame.body, step, are_waiting, &mut paths);
                    next.into_iter().map(|(step, are_waiting)| (Point { step, ..point }, are_waiting)).collect()
                }
            }
        });
        paths
    }

    /// Whether unknown code may run in a step, and then go on to the next.
    pub fn is_open(&mut self, Point { frame, step }: Point) -> bool {
        let frame = &self.graph.frames[frame];
        let mut paths = Paths::default();
        if !frame.callees.contains_key(&step) {
            self.take(&frame.body, step, false, &mut paths);
        }
        paths.is_open
    }

    /// Adds a step that stays within its function to `paths`, and returns those that follow.
    fn take(&mut self, body: &Body<'a>, step: usize, are_waiting: bool, paths: &mut Paths<'a>) -> Vec<(usize, bool)> {
        paths.functions.insert(body.function);
        let touched = match body.action(step) {
            Action::Read(memory) | Action::ReadForResult(memory) => Some((memory, Touch::Read)),
            Action::Write(memory) | Action::Overwrite(memory) => Some((memory, Touch::Write)),
            Action::Library => return vec![(step + 1, false)],
            Action::Tell(what) => {
                paths.meet_unknown(are_waiting, what.clone(), body.location(step));
                return Vec::new();
            }
            Action::Call { callee, name, .. } => {
                let function = self.graph.program.resolve(body.function.file, callee);
                let Some(through) = function.and_then(|function| self.through(function)) else {
                    let why = if function.is_some() { "cannot be followed" } else { "is not among the files named" };
                    paths.meet_unknown(are_waiting, format!("it calls `{name}`, which {why}"), body.location(step));
                    return Vec::new();
                };
                paths.include(&through, are_waiting);
                return through.returns.iter().map(|&still| (step + 1, are_waiting && still)).collect();
            }
            _ => None,
        };
        if let Some(touched) = touched.filter(|_| are_waiting) {
            paths.touches.entry(touched).or_insert_with(|| body.location(step));
        }
        body.successors(step).into_iter().map(|next| (next, are_waiting)).collect()
    }

    /// `None` for a function that has tasks or no flow, or is being walked already.
    fn through(&mut self, function: Defined<'a>) -> Option<Rc<Paths<'a>>> {
        if let Some(known) = self.through.get(&function) {
            return known.clone();
        }
        self.through.insert(function, None);
        let body = Body::of(self.graph.program, function).filter(|_| !self.graph.has_tasks(function))?;
        let mut paths = Paths::default();
        search([0], |step, are_waiting| {
            if *body.action(step) == Action::Return {
                paths.returns.insert(are_waiting);
            }
            self.take(&body, step, are_waiting, &mut paths)
        });
        let paths = Rc::new(paths);
        self.through.insert(function, Some(Rc::clone(&paths)));
        Some(paths)
    }
}

/// Visits each place that `visit` leads to, at most once while loops wait and once after they have run. It goes breadth
/// first, so what is found first is the nearest.
fn search<P: Copy + Eq + Hash>(starts: impl IntoIterator<Item = P>, mut visit: impl FnMut(P, bool) -> Vec<(P, bool)>) {
    let mut pending: VecDeque<_> = starts.into_iter().map(|start| (start, true)).collect();
    let mut seen = HashSet::new();
    while let Some((place, are_waiting)) = pending.pop_front() {
        if seen.insert((place, are_waiting)) {
            pending.extend(visit(place, are_waiting));
        }
    }
}
