//! What an executor is given: a task, with the plan that it runs by.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::{ByTarget, OrderedPlan, ThreadPlan};
use crate::base::Local;
use crate::events::NameId;
use crate::store::Place;
use crate::task::{Analysis, Application, CheckedCall, Kernel, Loop, OperatorPlan};

/// One thing to run.
#[allow(missing_docs)]
pub enum Step<'a> {
    Loop(LoopStep<'a>),
    Operator(OperatorStep<'a>),
}

impl Step<'_> {
    /// The bytes that it must move.
    pub fn traffic(&self) -> usize {
        match self {
            Self::Loop(step) => step.analysis.traffic,
            Self::Operator(step) => step.plan.traffic[usize::from(step.application.value_bytes == size_of::<f64>())],
        }
    }
}

/// A loop.
#[derive(Clone)]
pub struct LoopStep<'a> {
    /// Its name, set and arguments.
    pub call: Loop<'a>,
    /// What its events are filed under.
    pub id: NameId,
    /// What is settled for all calls like it.
    pub checked: &'a CheckedCall,
    /// What follows from its arguments.
    pub analysis: &'a Analysis,
    /// What runs its elements.
    pub kernel: &'a Kernel,
    /// Where they run.
    pub place: Place,
    /// In what order.
    pub plan: LoopPlan,
    /// Whether even its core elements read halos, as they may through a map that the program has changed.
    pub core_reads_halos: bool,
    /// Whether its reductions are over several ranks.
    pub across_ranks: bool,
}

/// Which executor runs a loop, and by which plan.
#[derive(Clone)]
pub enum LoopPlan {
    /// The CPU does.
    Host(HostPlan),
    /// The device does. Its colours depend on the kernel that it compiles, so it makes them itself.
    Device,
    /// The CPU does, but each element makes its own terms, and former numbers settle the ties among this rank's.
    Tallied(OrderedPlan),
    /// The results follow declared numbers, on all ranks together.
    Ordered(OrderedPlan),
}

/// How the CPU's threads share a loop. Where there is a `list` of elements, ranges are of positions in that.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum HostPlan {
    /// One thread runs it in order, on the program's own globals.
    Serial { list: Option<Arc<Vec<Local>>> },
    /// Each has its own globals, and there is a plan for each section.
    Threads { list: Option<Arc<Vec<Local>>>, sections: Rc<[ThreadPlan; 3]> },
    /// The same, with all elements that write one row on one thread.
    ByTarget(Rc<ByTarget>),
}

/// An application of an operator.
pub struct OperatorStep<'a> {
    /// The operator and its dats.
    pub application: &'a Application,
    /// What its events are filed under.
    pub id: NameId,
    /// Where it runs.
    pub place: Place,
    /// Its rows and messages.
    pub plan: Rc<OperatorPlan>,
    /// Whether the operator's functions have been called. A replay must not call them again.
    pub has_values: Cell<bool>,
}
