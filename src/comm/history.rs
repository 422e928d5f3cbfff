//! The latest steps of a rank, which are its loops and collective calls, and where those of several ranks part.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::base::Rank;

/// How every such error starts.
pub const OUT_OF_STEP: &str = "the ranks are out of step";

/// Each rank is compared with this many of the first, as the very first may have had no part in what went wrong.
const REFERENCES: usize = 8;

/// Fingerprints of a step, or of all steps so far.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
pub struct Identity {
    /// Of what it works on.
    pub arguments: u64,
    /// Of its name, which a program may vary by rank.
    pub name: u64,
    /// Of its kernel's code, which varies if ranks run different executables.
    pub code: u64,
}

impl Identity {
    pub(super) fn of_arguments(arguments: u64) -> Self {
        Self { arguments, name: 0, code: 0 }
    }

    pub(super) fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            arguments: join(self.arguments, other.arguments),
            name: join(self.name, other.name),
            code: join(self.code, other.code),
        }
    }

    /// Either the name or the code may differ, but with both it is another kernel.
    pub(super) fn matches(self, other: Self) -> bool {
        self.arguments == other.arguments && (self.name == other.name || self.code == other.code)
    }
}

/// The ranks that must take a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Participants {
    All,
    /// Those of the group with this number, as of the last [`Steps::form_groups`].
    Group(usize),
    /// None: it changes nothing that others could see, but through its messages.
    Any,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    /// How many steps that all ranks must take came before it.
    pub position: u64,
    pub participants: Participants,
    pub identity: Identity,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// That of its next step.
    pub(super) position: u64,
    /// The groups that it is not in, in ascending order.
    pub(super) absences: Vec<usize>,
    pub(super) steps: Vec<Step>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// What the rank is doing.
    pub fn latest(&self) -> String {
        let mut steps = self.steps.iter().rev();
        let Some(last) = steps.next() else { return "op_init".to_owned() };
        match steps.next().filter(|_| last.participants == Participants::Any) {
            Some(before) => format!("{}, after {}", last.text, before.text),
            None => last.text.clone(),
        }
    }

    fn must_take(&self, step: &Step) -> bool {
        match step.participants {
            Participants::All => true,
            Participants::Group(number) => self.absences.binary_search(&number).is_err(),
            Participants::Any => false,
        }
    }

    /// The first position of which it surely has all steps.
    fn start(&self) -> u64 {
        self.steps.first().map_or(0, |first| first.position + u64::from(first.position > 0))
    }
}

/// Where to look for a difference, from the most telling.
#[derive(Clone, Copy)]
enum Scope {
    /// Steps that both ranks must take.
    Required,
    /// All since the last that both have taken.
    Latest,
    /// All, though ranks may differ in some of them to no harm.
    Everything,
}

fn first_difference(pair: [&History; 2], scope: Scope) -> Option<[&Step; 2]> {
    let [a, b] = pair;
    let start = match scope {
        Scope::Latest => a.position.min(b.position),
        Scope::Required | Scope::Everything => a.start().max(b.start()),
    };
    let counts = |step: &&Step| {
        step.position >= start && (!matches!(scope, Scope::Required) || (a.must_take(step) && b.must_take(step)))
    };
    let mut pairs = a.steps.iter().filter(counts).zip(b.steps.iter().filter(counts));
    pairs.find(|(ours, theirs)| !ours.identity.matches(theirs.identity)).map(<[_; 2]>::from)
}

/// The error for ranks with these histories, which are by ascending rank.
pub fn explain(histories: &[(Rank, History)]) -> String {
    let pairs = || {
        let references = histories.iter().enumerate().take(REFERENCES);
        references.flat_map(|(at, first)| histories[at + 1..].iter().map(move |second| (first, second)))
    };
    for scope in [Scope::Required, Scope::Latest, Scope::Everything] {
        for ((Rank(first), ours), (Rank(second), theirs)) in pairs() {
            if let Some(steps) = first_difference([ours, theirs], scope) {
                let [ours, theirs] = steps.map(|step| format!("has reached {}", step.text));
                return format!("{OUT_OF_STEP}: rank {first} {ours} where rank {second} {theirs}");
            }
        }
    }
    let furthest_apart = pairs().max_by_key(|((_, ours), (_, theirs))| ours.position.abs_diff(theirs.position));
    let shown = furthest_apart.map_or(Vec::from_iter(histories), |(first, second)| vec![first, second]);
    let doing = |(Rank(rank), history): &(Rank, History)| {
        format!("rank {rank} is in {}, at step {}", history.latest(), history.position)
    };
    format!("{OUT_OF_STEP}: {}", shown.into_iter().map(doing).collect::<Vec<_>>().join("; "))
}
