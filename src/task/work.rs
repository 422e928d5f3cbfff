//! One call, from when it is made until it has run.

use std::rc::Rc;

use super::{Application, Arg, CheckedCall, Kernel, Loop, Order};
use crate::events::NameId;
use crate::store::Place;

/// A loop, or an application of an operator, with all that it takes to run it later.
pub struct Task {
    pub name: Rc<str>,
    pub id: NameId,
    /// Where it runs. That depends on the floating-point mode that it was called in.
    pub place: Place,
    /// Whether its call may return before it has run. It then refers to its caller only for where its results go.
    pub waits: bool,
    pub work: Work,
}

impl LoopTask {
    /// The order that its results must follow.
    #[inline]
    pub fn order(&self) -> Order {
        if self.kernel.skips_tally { Order::Stored } else { self.checked.order }
    }

    /// Its view, given its task's name.
    pub fn call<'a>(&'a self, name: &'a str) -> Loop<'a> {
        Loop { name, set: self.checked.set, args: &self.args }
    }

    /// Whether all ranks must run it, for the sake of its results.
    pub fn reduces_over_ranks(&self) -> bool {
        self.across_ranks && self.checked.analysis.reduces()
    }
}

impl Task {
    pub fn as_loop(&self) -> Option<&LoopTask> {
        if let Work::Loop(work) = &self.work { Some(work) } else { None }
    }
}

pub enum Work {
    Loop(LoopTask),
    Operator(Application),
}

/// A call of `op_par_loop`.
pub struct LoopTask {
    /// What it shares with all calls that repeat its site and arguments.
    pub checked: Rc<CheckedCall>,
    /// Those arguments, with this call's captures and its copies of globals.
    pub args: Rc<[Arg]>,
    pub kernel: Kernel,
    /// Whether its reductions are over all ranks.
    pub across_ranks: bool,
    /// Whether nothing will read them.
    pub discards: bool,
}
