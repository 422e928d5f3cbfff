//! The program's loops and applications of operators, each in every context that it has, and which of them may wait.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::graph::{Graph, Point};
use super::liveness;
use super::paths::{Paths, Touch, Walker};
use crate::analysis::program::{Defined, Program};
use crate::analysis::state;
use crate::flow::{Action, LoopCall, Memory};
use crate::location::Location;
use crate::summary::Finding;
use crate::tree::Symbol;

/// What stands for the kernel of a call that gets it through a pointer.
const ANYWHERE: &Memory = &Memory::Anywhere;

pub struct Task<'a> {
    /// The file that has its call.
    pub file: usize,
    /// An operator has none.
    pub call: Option<&'a LoopCall>,
    /// The tasks that may come next, and whether loops may still be waiting there.
    pub next: Vec<(usize, bool)>,
    pub paths: Paths<'a>,
    kernel: Kernel<'a>,
    /// Whether it has results, and nothing reads them.
    pub discards: bool,
    /// The positions of the inputs that stay as they are while it waits.
    pub steady: Vec<usize>,
    /// Why it may not wait, if so.
    pub end: Option<String>,
}

/// What a loop does when it runs, beside what its arguments say.
#[derive(Clone, Default)]
struct Kernel<'a> {
    reads: BTreeSet<&'a Memory>,
    has_side_effects: bool,
    /// The functions that this was taken from.
    functions: BTreeSet<Defined<'a>>,
}

pub struct Tasks<'a> {
    pub all: Vec<Task<'a>>,
    /// The loops that may be the first to follow unknown code.
    pub first: BTreeSet<usize>,
}

impl<'a> Tasks<'a> {
    pub fn of<'g>(graph: &'g Graph<'a, 'g>) -> Self {
        let is_task = |&point: &Point| matches!(graph.action(point), Action::Loop(_) | Action::Operator);
        let points: Vec<Point> = graph.points().filter(is_task).collect();
        let numbers: HashMap<Point, usize> =
            points.iter().enumerate().map(|(number, &point)| (point, number)).collect();
        let after = |point: Point| Point { step: point.step + 1, ..point };
        let mut walker = Walker::new(graph);
        let mut kernels = BTreeMap::new();
        let mut all = Vec::new();
        for &point in &points {
            let file = graph.frames[point.frame].body.function.file;
            let call = if let Action::Loop(call) = graph.action(point) { Some(call) } else { None };
            let mut kernel = Kernel::default();
            if let Some(LoopCall { kernel: symbol, borrows, .. }) = call {
                kernel =
                    kernels.entry((file, symbol)).or_insert_with(|| Kernel::of(graph.program, file, symbol)).clone();
                kernel.reads.extend(borrows);
            }
            let paths = walker.from([after(point)]);
            let next = paths.next.iter().map(|(point, are_waiting)| (numbers[point], *are_waiting)).collect();
            let own_reason = kernel.has_side_effects.then(|| "its kernel may have side effects".to_owned());
            let end = own_reason.or_else(|| paths.tell.as_ref().map(Finding::to_string));
            all.push(Task { file, call, next, paths, kernel, discards: false, steady: Vec::new(), end });
        }
        for (number, &point) in points.iter().enumerate() {
            let is_dead = |(_, result): &(usize, Memory)| {
                let may_read = |kernel: &Kernel| kernel.has_side_effects || kernel.may_read(result);
                liveness::is_dead(graph, point, result, |later| may_read(&all[numbers[&later]].kernel))
            };
            let results = all[number].call.map_or(&[][..], |call| &call.results);
            all[number].discards = !results.is_empty() && results.iter().all(is_dead);
        }

        let roots = (0..graph.frames.len()).filter(|&frame| graph.frames[frame].parent.is_none());
        let mut starts: Vec<Point> = roots.map(|frame| Point { frame, step: 0 }).collect();
        starts.extend(graph.points().filter(|&point| walker.is_open(point)).map(after));
        let first = walker.from(starts).next.into_iter().map(|(point, _)| numbers[&point]).collect();
        let mut tasks = Self { first: past_operators(&all, first), all };
        for task in 0..tasks.all.len() {
            tasks.protect_constants(task);
        }
        for task in (0..tasks.all.len()).rev() {
            if let Some(reason) = tasks.early_use(task) {
                tasks.all[task].end = Some(reason);
            }
        }
        for task in 0..tasks.all.len() {
            tasks.all[task].steady = tasks.steady_inputs(task);
        }
        tasks
    }

    /// Ends every chain that has the task `waiting`, before the program can change what its kernel reads.
    fn protect_constants(&mut self, waiting: usize) {
        let mut pending = vec![waiting];
        let mut seen = HashSet::new();
        while let Some(last) = pending.pop() {
            if !seen.insert(last) || self.all[last].end.is_some() {
                continue;
            }
            self.all[last].end = self.all[last].change_to(&self.all[waiting].kernel);
            if self.all[last].end.is_none() {
                pending.extend(self.all[last].followers());
            }
        }
    }

    /// A task and those after it that may wait while it does, the nearest first.
    fn waiting_with(&self, waiting: usize) -> Vec<&Task<'a>> {
        let mut pending = VecDeque::from([waiting]);
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        while let Some(task) = pending.pop_front() {
            if seen.insert(task) && self.all[task].end.is_none() {
                found.push(&self.all[task]);
                pending.extend(self.all[task].followers());
            }
        }
        found
    }

    /// What may use a task's results before a chain that has it is sure to have ended.
    fn early_use(&self, waiting: usize) -> Option<String> {
        let held: Vec<&Memory> = self.all[waiting].held().collect();
        held.first()?;
        for last in self.waiting_with(waiting) {
            for (&(memory, touch), location) in &last.paths.touches {
                if held.iter().any(|result| result.may_overlap(memory)) {
                    let verb = if touch == Touch::Read { "reads" } else { "changes" };
                    return Some(format!("it {verb} {memory}, which may hold a result ({location})"));
                }
            }
            for Task { kernel, call, .. } in last.followers().map(|next| &self.all[next]) {
                if let (Some(result), Some(call)) = (held.iter().find(|result| kernel.may_read(result)), call) {
                    let location = &call.site.location;
                    return Some(format!("a later kernel may read {result}, which holds a result ({location})"));
                }
            }
        }
        None
    }

    /// The positions of a task's inputs that nothing changes while it waits.
    fn steady_inputs(&self, waiting: usize) -> Vec<usize> {
        let Some(call) = self.all[waiting].call.filter(|call| !call.inputs.is_empty()) else { return Vec::new() };
        let changed: BTreeSet<&Memory> =
            self.waiting_with(waiting).into_iter().flat_map(Task::stores).map(|(memory, _)| memory).collect();
        let steady = call.inputs.iter().filter(|(_, input)| !changed.iter().any(|memory| memory.may_overlap(input)));
        steady.map(|(position, _)| *position).collect()
    }

    /// Whether a pointer to one of the library's arrays could show that a task waits.
    pub fn follows_pointers(&self, task: &Task) -> bool {
        let chained = task.followers().map(|next| &self.all[next]).chain([task]);
        let mut used = chained.flat_map(|it| it.call.into_iter().flat_map(LoopCall::globals));
        let mut kernels = task.followers().map(|next| &self.all[next].kernel).chain([&task.kernel]);
        task.paths.touches.keys().any(|(memory, _)| memory.is_behind_pointer())
            || used.any(Memory::is_behind_pointer)
            || kernels.any(|kernel| kernel.reads.contains(ANYWHERE))
    }
}

impl<'a> Task<'a> {
    /// Those that all this was taken from.
    pub fn functions(&self) -> impl Iterator<Item = Defined<'a>> {
        self.paths.functions.iter().chain(&self.kernel.functions).copied()
    }

    /// Those of the paths after it.
    fn stores(&self) -> impl Iterator<Item = (&'a Memory, &Location)> {
        let stores = self.paths.touches.iter().filter(|((_, touch), _)| *touch == Touch::Write);
        stores.map(|((memory, _), location)| (*memory, location))
    }

    pub fn stores_through_pointers(&self) -> bool {
        self.stores().any(|(memory, _)| memory.is_behind_pointer())
    }

    /// A store after it that a kernel could see.
    fn change_to(&self, kernel: &Kernel) -> Option<String> {
        let (memory, location) = self.stores().find(|(memory, _)| kernel.may_read(memory))?;
        Some(format!("it changes {memory}, which a kernel may read ({location})"))
    }

    /// The tasks that may join its chain.
    fn followers(&self) -> impl Iterator<Item = usize> {
        self.next.iter().filter(|(_, are_waiting)| *are_waiting).map(|(next, _)| *next)
    }

    /// The variables that it will write when it runs.
    fn held(&self) -> impl Iterator<Item = &'a Memory> {
        self.call.filter(|_| !self.discards).into_iter().flat_map(|call| &call.results).map(|(_, memory)| memory)
    }
}

impl<'a> Kernel<'a> {
    fn of(program: &Program<'a>, file: usize, symbol: &Option<Symbol>) -> Self {
        let Some(symbol) = symbol else { return Self { reads: [ANYWHERE].into(), ..Self::default() } };
        let state::Reach { functions, serial, side_effects, .. } = state::reach(program, file, symbol, "");
        let mut reads = BTreeSet::new();
        for function in functions.iter().map(|&function| program.function(function)) {
            reads.extend(&function.constants);
            reads.extend(function.pointers_in_rows.as_ref().map(|_| ANYWHERE));
        }
        let has_side_effects =
            serial.is_some() || side_effects.prints || side_effects.throws || side_effects.uses_handles;
        Self { reads, has_side_effects, functions }
    }

    fn may_read(&self, memory: &Memory) -> bool {
        match memory {
            Memory::Private(_) => self.reads.contains(memory),
            Memory::Anywhere => !self.reads.is_empty(),
            _ => self.reads.contains(memory) || self.reads.contains(ANYWHERE),
        }
    }
}

/// An operator has no site. After unknown code the library cannot tell which it is, and goes by the next loop.
fn past_operators(all: &[Task], mut pending: Vec<usize>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    while let Some(task) = pending.pop() {
        if found.insert(task) && all[task].call.is_none() {
            pending.extend(all[task].next.iter().map(|(next, _)| next));
        }
    }
    found.retain(|&task| all[task].call.is_some());
    found
}
