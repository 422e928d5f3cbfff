//! What can happen.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::names::NameId;
use super::timing::Report;

/// The moment of an event. The clock is read once, and only if a view asks.
pub type Now = LazyCell<Instant>;

/// A stretch of time that counts for one loop or operator. Spans do not nest.
#[derive(Clone, Copy, Debug)]
pub enum Span {
    /// A call that the library runs. Its `class` is `Direct`, `Indirect` or `Operator`.
    Task { id: NameId, on_device: bool, class: &'static str },
    /// Planning ahead of any call.
    Planning(NameId),
    /// A loop that the program runs itself, and need not have named. Its name and its reductions may follow its end.
    HandRun(Option<NameId>),
}

impl Span {
    #[inline]
    pub fn name(self) -> Option<NameId> {
        match self {
            Self::Task { id, .. } | Self::Planning(id) => Some(id),
            Self::HandRun(id) => id,
        }
    }
}

/// One of several loops that one step runs together. They make a *group*, which is one span.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub id: NameId,
    pub on_device: bool,
    pub class: &'static str,
    /// What it would have to move if it ran alone.
    pub bytes: usize,
    /// Its share of the host's time so far, with its waits and without any activities.
    pub seconds: f64,
    /// How many parts of the step it has run in.
    pub parts: u64,
}

impl Member {
    pub fn new(id: NameId, on_device: bool, class: &'static str, bytes: usize) -> Self {
        Self { id, on_device, class, bytes, seconds: 0.0, parts: 0 }
    }

    /// The span that it would have alone.
    pub fn span(&self) -> Span {
        Span::Task { id: self.id, on_device: self.on_device, class: self.class }
    }
}

/// The library's work beside loops. Profiles hold these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    /// Scheduling a loop's elements.
    Plan,
    /// Waiting for a GPU kernel to be compiled, or read from the cache, and loading it.
    Compile,
    /// Choosing owners, and moving the mesh to them.
    Partition,
    /// Building halos.
    Halos,
    /// Ordering the mesh for locality.
    Renumber,
    /// Copying a dat or a map to the GPU.
    CopyToGpu,
    /// Copying a dat from the GPU.
    CopyFromGpu,
}

/// Ties a device's time, which is known only later, to its span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    /// No other span's tickets have it.
    pub number: u64,
    /// The span's task, if it is one.
    pub task: Option<NameId>,
    /// The task's position, if the span is a group's. It has the same ticket in each part.
    pub member: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// On the host's clock.
    pub start: Instant,
    /// By the device's.
    pub seconds: f64,
}

/// Something that has just happened. It counts for the latest span, unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Interned {
        id: NameId,
        name: &'a str,
    },
    /// The one before is over, even if it never ended.
    Began(Span),
    /// A task has had to move so many bytes.
    Ended {
        bytes: usize,
    },
    /// Several tasks that have waited are about to run, as one or more spans.
    ChainBegan,
    /// `as_graph` is whether a device got any of their launches in a graph.
    ChainEnded {
        as_graph: bool,
    },
    /// Why a planner has not joined the chain's loops. It follows the word "because".
    LoopByLoop(&'static str),
    /// As `Began`, for a group.
    GroupBegan(&'a [Member]),
    /// A part of the group's step starts, in which the `loops` at these positions run. They share its time by their
    /// traffic, and all else counts for the first of them.
    Running {
        loops: &'a [usize],
        /// `fronts`, `fused` or `gathered`; or `None` for one loop that runs as it would alone.
        way: Option<&'static str>,
        /// What the part must move, if that is not its loops' traffic.
        bytes: Option<usize>,
    },
    /// The running loops share the part's time by these weights instead, which have been measured.
    Divided(&'a [f64]),
    /// As `Ended`, with each loop's share.
    GroupEnded(&'a [Member]),
    /// The program has named the loop that it ran last, which may have a name already.
    Named(NameId),
    /// All spans of the name `from`, which was a stand-in, belong to `to`.
    Renamed {
        from: NameId,
        to: NameId,
    },
    /// Work other than elements, for the object `name`.
    Activity {
        kind: ActivityKind,
        name: &'a str,
        since: Instant,
        bytes: usize,
    },
    /// A mode has taken this long, beside any activities, and that is no part of the span.
    Excluded(Duration),
    /// For other ranks: for their halos, or in a reduction.
    Waited {
        since: Instant,
    },
    /// One message has carried so much of this dat.
    HaloSent {
        dat: &'a str,
        bytes: usize,
    },
    /// The name of the body that runs, if it is picked as the loop runs.
    BodyPicked(&'static str),
    /// All of the span's work is in the device's queue, and is being timed. Without a tracer, only some spans' is.
    Queued(Ticket),
    /// When the device did that work, for whichever span it was.
    DeviceTimed(Ticket, Interval),
    /// All the totals that the program has kept, in place of those that it reported before.
    Reported(&'a [Report]),
    /// The program wants a tree of sections, at a level of `OP_PROFILE_LEVEL`.
    TreeBegan {
        name: &'a str,
        level: u8,
    },
    /// It has left all sections, and wants no more.
    TreeEnded,
    /// Within the section that is open.
    SectionEntered(&'a str),
    /// The same for a kernel's section, with its name, target and variant.
    KernelEntered([&'a str; 3]),
    /// The innermost one.
    SectionLeft,
}
