//! The tree of timed sections behind `op_profile_*`. Until it is started, and after it has ended, it ignores every call.

use std::fmt::Write;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::event::{Event, Now, Span};
use super::names::Names;
use crate::base::limits;
use crate::comm::Comm;

/// The levels of `OP_PROFILE_LEVEL` from which each kind of node is recorded.
const SECTIONS: u8 = 1;
const KERNELS: u8 = 2;
const KERNEL_PHASES: u8 = 3;

/// Nanoseconds. The fields are in the order of upstream's JSON.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Clock {
    max: u64,
    min: u64,
    n: u64,
    total: u64,
}

impl Clock {
    fn add(&mut self, other: Self) {
        if other.n > 0 {
            let min = if self.n == 0 { other.min } else { self.min.min(other.min) };
            *self = Self { max: self.max.max(other.max), min, n: self.n + other.n, total: self.total + other.total };
        }
    }

    fn add_call(&mut self, time: Duration) {
        let time = time.as_nanos() as u64;
        self.add(Self { max: time, min: time, n: 1, total: time });
    }
}

/// A section, with those within it. The fields are in the order of upstream's JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    children: Vec<Section>,
    clock: Clock,
    name: String,
    num_ranks: u64,
    /// 0 for a section, 1 for a kernel.
    r#type: u8,
    /// Each child's place.
    #[serde(skip)]
    places: FxHashMap<String, usize>,
}

impl Section {
    fn adopt(&mut self, child: Self) -> usize {
        self.places.insert(child.name.clone(), self.children.len());
        self.children.push(child);
        self.children.len() - 1
    }

    fn child(&mut self, name: &str, kernel: bool) -> usize {
        match self.places.get(name) {
            Some(&place) => place,
            None if self.children.len() >= limits::TIMED_NAMES && name != limits::OTHERS => {
                self.child(limits::OTHERS, kernel)
            }
            None => self.adopt(Self { name: name.to_owned(), num_ranks: 1, r#type: kernel.into(), ..Self::default() }),
        }
    }

    fn merge(&mut self, other: Self) {
        self.clock.add(other.clock);
        self.num_ranks += other.num_ranks;
        for theirs in other.children {
            let place = self.places.get(&theirs.name).copied().unwrap_or_else(|| {
                self.adopt(Self { name: theirs.name.clone(), r#type: theirs.r#type, ..Self::default() })
            });
            self.children[place].merge(theirs);
        }
    }

    fn print(&self, depth: usize, whole: f64, text: &mut String) {
        let Clock { max, min, n, total } = self.clock;
        let ranks = self.num_ranks.max(1);
        let seconds = total as f64 / 1e9 / ranks as f64;
        let milliseconds =
            [total as f64 / n.max(1) as f64, min as f64, max as f64].map(|time| format!("{:11.3}", time / 1e6));
        let share = 100.0 * seconds / whole.max(1e-9);
        let indent = "  ".repeat(depth);
        _ = writeln!(
            text,
            "{seconds:11.4} {share:5.1}% {:9} {}  {indent}{}",
            n / ranks,
            milliseconds.join(" "),
            self.name
        );
        for child in &self.children {
            child.print(depth + 1, whole, text);
        }
    }

    /// The tree from here as a table. Times and calls are means over the ranks.
    pub fn table(&self) -> String {
        let mut text = "\n    seconds  share     calls     mean ms      min ms      max ms  section\n".to_owned();
        self.print(0, self.clock.total as f64 / 1e9 / self.num_ranks as f64, &mut text);
        text
    }

    /// The same in upstream's JSON.
    pub fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

fn kernel_name(name: &str, on_device: bool, class: &str) -> String {
    [name, if on_device { "gpu" } else { "cpu" }, class].join("/")
}

/// A section that has been entered.
struct Open {
    /// When it began; `None` if it is left out.
    timed: Option<Instant>,
    in_kernel: bool,
}

/// The view that builds one rank's tree. Each task is a kernel's section.
#[derive(Default)]
pub struct SectionTree {
    level: u8,
    root: Section,
    started: Option<Instant>,
    open: Vec<Open>,
    /// The place of each open section that is timed, among its parent's children.
    path: Vec<usize>,
    /// Whether the innermost section is a task's.
    in_task: bool,
}

impl SectionTree {
    /// Whether an event starts or ends something that is timed.
    #[inline(always)]
    pub fn reads_clock_at(&self, event: Event<'_>) -> bool {
        let is_timing = || self.open.last().is_some_and(|open| open.timed.is_some());
        match event {
            Event::TreeBegan { .. } | Event::TreeEnded => true,
            _ if self.started.is_none() => false,
            Event::SectionEntered(_) => self.level >= KERNEL_PHASES || !self.is_in_kernel(),
            Event::KernelEntered(_) | Event::Began(Span::Task { .. }) => self.level >= KERNELS,
            Event::GroupBegan(_) | Event::GroupEnded(_) => self.level >= KERNELS,
            Event::SectionLeft => is_timing(),
            Event::Ended { .. } => self.in_task && is_timing(),
            _ => false,
        }
    }

    #[inline(always)]
    pub fn fold(&mut self, event: Event<'_>, now: &Now, names: &Names) {
        let is_timed = self.reads_clock_at(event);
        match event {
            Event::TreeBegan { name, level } => self.start(name, level, now),
            _ if self.started.is_none() => {}
            Event::TreeEnded => self.end(now),
            Event::SectionEntered(name) => self.enter(is_timed.then_some(name), false, now),
            Event::KernelEntered(parts) => self.enter(is_timed.then(|| parts.join("/")).as_deref(), true, now),
            Event::SectionLeft => self.leave(now),
            Event::Began(Span::Task { id, on_device, class }) if is_timed => {
                self.enter(Some(&kernel_name(&names[id], on_device, class)), true, now);
                self.in_task = true;
            }
            Event::Ended { .. } if std::mem::take(&mut self.in_task) => self.leave(now),
            Event::GroupEnded(members) if is_timed && self.path.len() < limits::TIMED_DEPTH => {
                let parent = self.innermost();
                for member in members {
                    let place = parent.child(&kernel_name(&names[member.id], member.on_device, member.class), true);
                    parent.children[place].clock.add_call(Duration::from_secs_f64(member.seconds));
                }
            }
            _ => {}
        }
    }

    /// A later start under the same name adds to the same tree.
    fn start(&mut self, name: &str, level: u8, now: &Now) {
        self.end(now);
        if self.root.name != name || self.root.num_ranks == 0 {
            self.root = Section { name: name.to_owned(), num_ranks: (level >= SECTIONS).into(), ..Section::default() };
        }
        self.level = level;
        self.started = (level >= SECTIONS).then_some(**now);
    }

    fn is_in_kernel(&self) -> bool {
        self.open.last().is_some_and(|open| open.in_kernel)
    }

    /// A section without a `name` is not timed.
    fn enter(&mut self, name: Option<&str>, is_kernel: bool, now: &Now) {
        let mut timed = None;
        if let Some(name) = name.filter(|_| self.path.len() < limits::TIMED_DEPTH) {
            let place = self.innermost().child(name, is_kernel);
            self.path.push(place);
            timed = Some(**now);
        }
        self.open.push(Open { timed, in_kernel: is_kernel || self.is_in_kernel() });
    }

    fn leave(&mut self, now: &Now) {
        if let Some(start) = self.open.pop().and_then(|open| open.timed) {
            self.innermost().clock.add_call(**now - start);
            self.path.pop();
        }
    }

    fn end(&mut self, now: &Now) {
        while !self.open.is_empty() {
            self.leave(now);
        }
        if let Some(start) = self.started.take() {
            self.root.clock.add_call(**now - start);
        }
    }

    fn innermost(&mut self) -> &mut Section {
        self.path.iter().fold(&mut self.root, |node, &child| &mut node.children[child])
    }

    /// Collective. All ranks' trees as one, on the root, if anything was timed.
    pub fn merged(&self, comm: &dyn Comm) -> Option<Section> {
        let mut mine = self.root.clone();
        if let Some(start) = self.started {
            mine.clock.add_call(start.elapsed());
        }
        let trees = comm.gather(mine.json().as_bytes());
        let trees = trees.iter().filter_map(|(_, text)| serde_json::from_slice::<Section>(text).ok());
        let mut all: Option<Section> = None;
        for tree in trees.filter(|tree| tree.num_ranks > 0) {
            all.get_or_insert_with(|| Section { name: tree.name.clone(), ..Section::default() }).merge(tree);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;
    use crate::events::Events;

    fn outline(node: &Section) -> String {
        let children: Vec<String> = node.children.iter().map(outline).collect();
        format!("{}x{}[{}]", node.name, node.clock.n, children.join(" "))
    }

    fn profile(level: u8) -> Option<String> {
        let trees = ThreadComm::run(2, |comm| {
            let events = Events::default();
            for event in [
                Event::SectionEntered("before the start"),
                Event::SectionLeft,
                Event::TreeBegan { name: "app", level },
                Event::SectionEntered("solve"),
                Event::Began(Span::Task { id: events.intern("save"), on_device: true, class: "Direct" }),
                Event::Ended { bytes: 0 },
                Event::KernelEntered(["flux", "cpu", "Direct"]),
                Event::Began(Span::HandRun(None)),
                Event::Ended { bytes: 0 },
                Event::SectionEntered("wait"),
            ] {
                events.emit(event);
            }
            for _ in 0..5 {
                events.emit(Event::SectionLeft);
            }
            events.emit(Event::TreeEnded);
            events.sections(&*comm)
        });
        trees[0].as_ref().map(outline)
    }

    #[test]
    fn sections_that_are_never_left_keep_the_tree_shallow() {
        let events = Events::default();
        events.emit(Event::TreeBegan { name: "app", level: SECTIONS });
        for _ in 0..100_000 {
            events.emit(Event::SectionEntered("step"));
        }
        events.emit(Event::TreeEnded);
        let table = events.sections(&ThreadComm::alone()).unwrap().table();
        assert_eq!(table.matches("step").count(), limits::TIMED_DEPTH);
    }

    #[test]
    fn each_level_adds_a_kind_of_node() {
        assert_eq!(profile(0), None);
        assert_eq!(profile(1).unwrap(), "appx2[solvex2[]]");
        assert_eq!(profile(2).unwrap(), "appx2[solvex2[save/gpu/Directx2[] flux/cpu/Directx2[]]]");
        assert_eq!(profile(3).unwrap(), "appx2[solvex2[save/gpu/Directx2[] flux/cpu/Directx2[waitx2[]]]]");
    }
}
