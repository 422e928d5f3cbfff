//! The tree of timed sections behind `op_profile_*`. Until it is started, and after it has ended, it ignores every call.

use std::fmt::Write;
use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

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

    fn add_since(&mut self, start: Instant) {
        let time = start.elapsed().as_nanos() as u64;
        self.add(Self { max: time, min: time, n: 1, total: time });
    }
}

/// The fields are in the order of upstream's JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Node {
    children: Vec<Node>,
    clock: Clock,
    name: String,
    num_ranks: u64,
    /// 0 for a section, 1 for a kernel.
    r#type: u8,
    /// Each child's place.
    #[serde(skip)]
    places: FxHashMap<String, usize>,
}

impl Node {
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
        self.children.iter().for_each(|child| child.print(depth + 1, whole, text));
    }
}

/// A section that has been entered.
struct Open {
    /// When it began; `None` if it is left out.
    timed: Option<Instant>,
    in_kernel: bool,
}

/// One rank's tree.
#[derive(Default)]
pub struct Sections {
    level: u8,
    root: Node,
    started: Option<Instant>,
    open: Vec<Open>,
    /// The place of each open section that is timed, among its parent's children.
    path: Vec<usize>,
}

impl Sections {
    /// Starts timing at a level of `OP_PROFILE_LEVEL`. A later start under the same name adds to the same tree.
    pub fn start(&mut self, name: &str, level: u8) {
        self.end();
        if self.root.name != name || self.root.num_ranks == 0 {
            self.root = Node { name: name.to_owned(), num_ranks: u64::from(level >= SECTIONS), ..Node::default() };
        }
        (self.level, self.started) = (level, (level >= SECTIONS).then(Instant::now));
    }

    /// Whether a section entered or left now would be timed.
    pub fn times_sections(&self) -> bool {
        self.started.is_some() && (self.level >= KERNEL_PHASES || !self.open.last().is_some_and(|open| open.in_kernel))
    }

    /// Whether kernels are timed.
    pub fn times_kernels(&self) -> bool {
        self.started.is_some() && self.level >= KERNELS
    }

    /// Whether the innermost section is timed.
    pub fn is_timing(&self) -> bool {
        self.open.last().is_some_and(|open| open.timed.is_some())
    }

    /// Enters a section.
    pub fn enter(&mut self, name: &str) {
        let in_kernel = self.open.last().is_some_and(|open| open.in_kernel);
        self.push(self.times_sections().then_some(name), false, in_kernel);
    }

    /// Enters a kernel, named `name/target/variant`.
    pub fn enter_kernel(&mut self, name: &str, target: &str, variant: &str) {
        let name = self.times_kernels().then(|| [name, target, variant].join("/"));
        self.push(name.as_deref(), true, true);
    }

    fn push(&mut self, timed_name: Option<&str>, kernel: bool, in_kernel: bool) {
        if self.started.is_some() {
            let timed = timed_name.filter(|_| self.path.len() < limits::TIMED_DEPTH).map(|name| {
                let place = self.innermost().child(name, kernel);
                self.path.push(place);
                Instant::now()
            });
            self.open.push(Open { timed, in_kernel });
        }
    }

    /// Leaves the innermost section, if there is one.
    pub fn exit(&mut self) {
        if let Some(start) = self.open.pop().and_then(|open| open.timed) {
            self.innermost().clock.add_since(start);
            self.path.pop();
        }
    }

    /// Leaves all sections, and stops timing.
    pub fn end(&mut self) {
        (0..self.open.len()).for_each(|_| self.exit());
        self.started.take().into_iter().for_each(|start| self.root.clock.add_since(start));
    }

    fn innermost(&mut self) -> &mut Node {
        self.path.iter().fold(&mut self.root, |node, &child| &mut node.children[child])
    }

    /// Collective. All ranks' trees as one, on the root, if anything was timed.
    fn merged(&self, comm: &dyn Comm) -> Option<Node> {
        let mut mine = self.root.clone();
        self.started.into_iter().for_each(|start| mine.clock.add_since(start));
        let trees = comm.gather(&serde_json::to_vec(&mine).unwrap_or_default());
        let trees = trees.iter().filter_map(|(_, text)| serde_json::from_slice::<Node>(text).ok());
        let mut all: Option<Node> = None;
        for tree in trees.filter(|tree| tree.num_ranks > 0) {
            all.get_or_insert_with(|| Node { name: tree.name.clone(), ..Node::default() }).merge(tree);
        }
        all
    }

    /// Collective. The tree as a table, on the root. Times and calls are means over the ranks.
    pub fn table(&self, comm: &dyn Comm) -> Option<String> {
        let tree = self.merged(comm)?;
        let mut text = "\n    seconds  share     calls     mean ms      min ms      max ms  section\n".to_owned();
        tree.print(0, tree.clock.total as f64 / 1e9 / tree.num_ranks as f64, &mut text);
        Some(text)
    }

    /// Collective. The tree in upstream's JSON, on the root.
    pub fn json(&self, comm: &dyn Comm) -> Option<String> {
        serde_json::to_string(&self.merged(comm)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::ThreadComm;

    fn outline(node: &Node) -> String {
        let children: Vec<String> = node.children.iter().map(outline).collect();
        format!("{}x{}[{}]", node.name, node.clock.n, children.join(" "))
    }

    fn profile(level: u8) -> Option<String> {
        let trees = ThreadComm::run(2, |comm| {
            let mut sections = Sections::default();
            sections.enter("before the start");
            sections.exit();
            sections.start("app", level);
            sections.enter("solve");
            sections.enter_kernel("flux", "cpu", "Direct");
            sections.enter("wait");
            (0..5).for_each(|_| sections.exit());
            sections.end();
            sections.merged(&*comm)
        });
        trees[0].as_ref().map(outline)
    }

    #[test]
    fn sections_that_are_never_left_keep_the_tree_shallow() {
        let mut sections = Sections::default();
        sections.start("app", SECTIONS);
        (0..100_000).for_each(|_| sections.enter("step"));
        sections.end();
        let table = sections.table(&ThreadComm::alone()).unwrap();
        assert_eq!(table.matches("step").count(), limits::TIMED_DEPTH);
    }

    #[test]
    fn each_level_adds_a_kind_of_node() {
        assert_eq!(profile(0), None);
        assert_eq!(profile(1).unwrap(), "appx2[solvex2[]]");
        assert_eq!(profile(2).unwrap(), "appx2[solvex2[flux/cpu/Directx2[]]]");
        assert_eq!(profile(3).unwrap(), "appx2[solvex2[flux/cpu/Directx2[waitx2[]]]]");
    }
}
