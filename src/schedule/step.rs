//! What an executor is given: a task, with the plan that it runs by.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::{ByTarget, ChainPlan, OrderedPlan, ThreadPlan};
use crate::base::Local;
use crate::events::NameId;
use crate::store::Place;
use crate::task::{Analysis, Application, CheckedCall, DeviceCode, Kernel, Loop, OperatorPlan};

pub enum Step<'a> {
    Loop(LoopStep<'a>),
    Operator(OperatorStep<'a>),
    Chain(ChainStep<'a>),
}

impl Step<'_> {
    /// The bytes that it must move.
    pub fn traffic(&self) -> usize {
        match self {
            Self::Loop(step) => step.analysis.traffic,
            Self::Chain(chain) => chain.loops.iter().map(|step| step.analysis.traffic).sum(),
            Self::Operator(step) => step.plan.traffic[usize::from(step.application.value_bytes == size_of::<f64>())],
        }
    }
}

#[derive(Clone)]
pub struct LoopStep<'a> {
    pub call: Loop<'a>,
    pub id: NameId,
    pub checked: &'a CheckedCall,
    pub analysis: &'a Analysis,
    pub kernel: &'a Kernel,
    pub place: Place,
    pub plan: LoopPlan,
    /// Whether even its core elements read halos, as they may through a map that the program has changed.
    pub core_reads_halos: bool,
    /// Whether its reductions are over several ranks.
    pub across_ranks: bool,
    /// Whether those may wait for the end of its chain.
    pub waits: bool,
}

impl LoopStep<'_> {
    /// For a step that runs on the device.
    pub fn device_code(&self) -> &DeviceCode {
        self.kernel.device.as_deref().expect("the step is for a device")
    }
}

/// Which executor runs a loop, and by which plan.
#[derive(Clone)]
pub enum LoopPlan {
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
pub enum HostPlan {
    /// One thread runs it in order, on the program's own globals.
    Serial { list: Option<Arc<Vec<Local>>> },
    /// Each has its own globals, and there is a plan for each section.
    Threads { list: Option<Arc<Vec<Local>>>, sections: Rc<[ThreadPlan; 3]> },
    /// The same, with all elements that write one row on one thread.
    ByTarget(Rc<ByTarget>),
}

/// Consecutive loops of a chain, which one plan runs together.
pub struct ChainStep<'a> {
    pub loops: Vec<LoopStep<'a>>,
    pub plan: ChainPlan,
}

pub struct OperatorStep<'a> {
    pub application: &'a Application,
    pub id: NameId,
    pub place: Place,
    pub plan: Rc<OperatorPlan>,
    /// Whether the operator's functions have been called. A replay must not call them again.
    pub has_values: Cell<bool>,
}
