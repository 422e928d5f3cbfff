//! The flows of the functions that lead to loops, with a copy of each for every way in which it is called.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::analysis::program::{Defined, Program};
use crate::flow::{Action, Flow, Label};
use crate::location::Location;

/// Once the copies have this many steps, further calls count as calls of unknown code.
const MOST_STEPS: usize = 200_000;

/// A function's flow, with its labels found.
pub struct Body<'a> {
    pub function: Defined<'a>,
    pub flow: &'a Flow,
    labels: HashMap<Label, usize>,
}

impl<'a> Body<'a> {
    pub fn of(program: &Program<'a>, function: Defined<'a>) -> Option<Self> {
        let flow = program.function(function).flow.as_ref()?;
        let mut labels = HashMap::new();
        for (position, step) in flow.steps.iter().enumerate() {
            if let Action::Label(label) = step.action {
                labels.insert(label, position);
            }
        }
        Some(Self { function, flow, labels })
    }

    /// Past the last step, it returns.
    pub fn action(&self, step: usize) -> &'a Action {
        self.flow.steps.get(step).map_or(&Action::Return, |step| &step.action)
    }

    pub fn location(&self, step: usize) -> Location {
        let line = self.flow.steps.get(step).or(self.flow.steps.last()).map_or(0, |step| step.line);
        Location { file: self.flow.file.clone(), line }
    }

    /// The steps of this function that may follow one.
    pub fn successors(&self, step: usize) -> Vec<usize> {
        match self.action(step) {
            Action::Branch(label) => vec![self.labels[label], step + 1],
            Action::Jump(label) => vec![self.labels[label]],
            Action::Return | Action::Abort => Vec::new(),
            _ => vec![step + 1],
        }
    }
}

/// A step of one copy of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub frame: usize,
    pub step: usize,
}

/// One copy of a function. A recursive call comes back to the copy that is already running.
pub struct Frame<'a> {
    pub body: Body<'a>,
    /// The frame that made it. Without one, any code may have called it.
    pub parent: Option<usize>,
    pub callers: Vec<Point>,
    /// The frames that its steps call.
    pub callees: BTreeMap<usize, usize>,
}

pub struct Graph<'a, 'p> {
    pub program: &'p Program<'a>,
    pub frames: Vec<Frame<'a>>,
    /// The functions whose flows lead to a loop or an operator.
    with_tasks: BTreeSet<Defined<'a>>,
}

impl<'a, 'p> Graph<'a, 'p> {
    /// Only the steps of flows call the `closed` functions.
    pub fn new(program: &'p Program<'a>, closed: &BTreeSet<Defined>) -> Self {
        let mut graph = Self { program, frames: Vec::new(), with_tasks: functions_with_tasks(program) };
        let mut roots = graph.with_tasks.clone();
        roots.retain(|function| !closed.contains(function));
        roots.retain(|&function| program.function(function).flow.as_ref().is_some_and(|it| !it.has_known_callers));
        for &root in &roots {
            graph.add_frame(root, None);
        }
        let mut steps = 0;
        let mut frame = 0;
        while let Some(Frame { body, .. }) = graph.frames.get(frame) {
            steps += body.flow.steps.len();
            for (step, callee) in calls(program, body).filter(|(_, it)| graph.has_tasks(*it)).collect::<Vec<_>>() {
                if steps < MOST_STEPS {
                    graph.add_call(Point { frame, step }, callee);
                } else if roots.insert(callee) {
                    graph.add_frame(callee, None);
                }
            }
            frame += 1;
        }
        graph
    }

    fn add_frame(&mut self, function: Defined<'a>, parent: Option<usize>) -> usize {
        let body = Body::of(self.program, function).expect("a function with tasks has a flow");
        self.frames.push(Frame { body, parent, callers: Vec::new(), callees: BTreeMap::new() });
        self.frames.len() - 1
    }

    fn add_call(&mut self, call: Point, callee: Defined<'a>) {
        let mut stack = std::iter::successors(Some(call.frame), |&frame| self.frames[frame].parent);
        let running = stack.find(|&frame| self.frames[frame].body.function == callee);
        let frame = running.unwrap_or_else(|| self.add_frame(callee, Some(call.frame)));
        self.frames[frame].callers.push(call);
        self.frames[call.frame].callees.insert(call.step, frame);
    }

    pub fn has_tasks(&self, function: Defined) -> bool {
        self.with_tasks.contains(&function)
    }

    pub fn action(&self, Point { frame, step }: Point) -> &'a Action {
        self.frames[frame].body.action(step)
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        let of_frame =
            |(frame, it): (usize, &Frame)| (0..it.body.flow.steps.len()).map(move |step| Point { frame, step });
        self.frames.iter().enumerate().flat_map(of_frame)
    }
}

fn calls<'a>(program: &Program<'a>, body: &Body) -> impl Iterator<Item = (usize, Defined<'a>)> {
    body.flow.steps.iter().enumerate().filter_map(|(position, step)| match &step.action {
        Action::Call { callee, .. } => Some((position, program.resolve(body.function.file, callee)?)),
        _ => None,
    })
}

fn functions_with_tasks<'a>(program: &Program<'a>) -> BTreeSet<Defined<'a>> {
    let mut callers: BTreeMap<Defined, Vec<Defined>> = BTreeMap::new();
    let mut pending = Vec::new();
    for body in program.functions().filter_map(|function| Body::of(program, function)) {
        for (_, callee) in calls(program, &body) {
            callers.entry(callee).or_default().push(body.function);
        }
        if body.flow.steps.iter().any(|step| matches!(step.action, Action::Loop(_) | Action::Operator)) {
            pending.push(body.function);
        }
    }
    let mut found = BTreeSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(callers.remove(&function).unwrap_or_default());
        }
    }
    found
}
