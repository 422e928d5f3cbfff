//! A loop's kernel, in the form that one call runs it in.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use lop2_loop_abi::{Binding, lop2_body};

use super::candidates::Contest;
use super::exceptions::Catcher;
use super::{Callee, DeviceCode, Grain, Variable};
use crate::base::Result;
use crate::device::Device;
use crate::mesh::Set;
use crate::sys::thrown::Thrown;

/// How one call's elements run. What few calls have is boxed, as each task is moved several times.
pub struct Kernel {
    pub host: HostCode,
    /// The copy of a lambda or a function object that it runs on, in a task that waits.
    pub(super) _object: Option<Box<Variable>>,
    /// Whether several threads may run that at once.
    pub threaded: bool,
    /// Whether it leaves out the tally that its order calls for, as nothing reads the results.
    pub(super) skips_tally: bool,
    /// How an ordered loop must call it.
    pub grain: Grain,
    /// Whether they must run one after another, in the order that they were declared in.
    pub in_declared_order: bool,
    pub device: Option<Box<DeviceCode>>,
    /// How to run the elements that either may leave untouched.
    pub hand_over: Option<Box<HandOver>>,
    pub body_name: &'static str,
    /// Why no faster one runs, and what to change.
    pub why_not_faster: Option<Rc<str>>,
}

/// What a CPU thread calls.
pub struct HostCode {
    pub(super) callee: Callee,

    /// `None` stands for the callee's own.
    pub(super) body: lop2_body,
    /// The bodies that take turns in its place, while they are on trial.
    pub(super) contest: Option<Arc<Contest>>,
    pub(super) catcher: Catcher,
}

impl HostCode {
    /// Runs the kernel on some elements. This is where a loop leaves the library.
    #[inline]
    pub fn run(&self, bindings: &[Binding], elements: Range<usize>) {
        let run = |body, elements| self.catcher.run(elements, |elements| self.callee.run(body, bindings, elements));
        match &self.contest {
            None => run(self.body, elements),
            Some(contest) => contest.trial.run(elements, |candidate, turn| run(contest.body(candidate), turn)),
        }
    }

    pub fn callee(&self) -> &Callee {
        &self.callee
    }

    /// Ends a call over `set`, and returns the exception that its caller is to get.
    #[inline]
    pub fn finish(&self, set: &Set) -> Option<Thrown> {
        if let Some(contest) = &self.contest {
            contest.trial.end_call();
        }
        self.catcher.finish(set)
    }
}

/// How a converted Fortran kernel takes an error path: it leaves the element as it was, for the Fortran kernel to run.
pub struct HandOver {
    /// Runs any element, but only on one thread.
    pub callee: Callee,
    pub elements: Rc<dyn HandedOver>,
    /// Why the kernel may do so.
    pub reason: &'static str,
}

/// Where a kernel lists the elements that it hands over.
pub trait HandedOver {
    /// Takes the numbers, as `op_arg_idx` gives them, that the host or this device has listed.
    fn take(&self, device: Option<&dyn Device>) -> Result<Vec<usize>>;
}
