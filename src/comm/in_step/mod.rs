//! Checks that all ranks take the same steps: the same loops and collective calls, in the same order.
//!
//! Each rank folds its steps into a running signature, which travels on the messages that are sent anyway. A halo's label
//! has it, so a halo from another step is never taken. A reduction carries it too, and fails on all ranks if they differ.

mod deferred;
mod signature;
mod statements;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::{bytes_of, pod_read_unaligned};

use super::history::{History, explain};
pub use super::history::{Identity, Participants};
use super::{Combine, Comm, MessageBuffer, Reduction, Transfer};
use crate::base::{Error, Rank, Target};
use crate::sys::console;
use crate::sys::partitioners::MpiHandle;
use deferred::Deferred;
use signature::Piggyback;
pub use signature::{LoopNote, Steps};
#[cfg(test)]
pub(crate) use statements::NAMED_DECLARATIONS;
pub(crate) use statements::{Declarations, Statement, compare_layouts};

/// A communicator that fails, where another would deliver, if the ranks have taken different steps.
pub struct InStep {
    inner: Box<dyn Comm>,
    steps: Rc<Steps>,
    /// Each other collective completes these first, so that all ranks make them in one order.
    deferred: RefCell<Deferred>,
}

impl InStep {
    /// Checks the messages of `inner` against the `steps` that the caller notes.
    pub fn new(inner: Box<dyn Comm>, steps: Rc<Steps>) -> Self {
        let noted = Rc::clone(&steps);
        inner.explain_with(Box::new(move || noted.history()));
        Self { inner, steps, deferred: RefCell::default() }
    }

    /// Collective. Comes before an operation that cannot carry a signature. It costs nothing after a reduction.
    fn confirm(&self) {
        self.complete_reductions();
        if !self.steps.are_confirmed() {
            <dyn Comm>::barrier(self);
        }
    }

    /// Collective. How the ranks' steps differ.
    fn difference(&self) -> Error {
        let mine = serde_json::to_vec(&self.steps.history()).unwrap_or_default();
        let decode = |(rank, text): (Rank, Vec<u8>)| Some((rank, serde_json::from_slice(&text).ok()?));
        let histories: Vec<(Rank, History)> = self.inner.gather(&mine).into_iter().filter_map(decode).collect();
        let on_the_root = if self.inner.is_root() { Err(Error::new(explain(&histories))) } else { Ok(()) };
        self.inner.agree(on_the_root).expect_err("the root has failed")
    }

    /// Collective. Acts on what a reduction has carried.
    fn judge(&self, piggyback: Piggyback) {
        if !piggyback.messages_agree() {
            self.difference().raise();
        }
        if !piggyback.loops_agree() && self.steps.compares_loops() {
            let difference = self.difference();
            if !self.steps.is_lenient() {
                Error::new(format!("{difference} (LOP2_LENIENT=1 makes this a warning)")).raise();
            }
            if self.inner.is_root() {
                console::notice(format_args!("warning: {difference}"));
            }
            self.steps.stop_comparing_loops();
        }
    }

    /// Collective. A reduction that carries a `piggyback`, and fails on all ranks if theirs differ.
    fn reduce_with(&self, piggyback: Piggyback, value: &mut [u8], combine: Combine<'_>) {
        // The piggyback comes last, so that the value keeps its alignment.
        let len = value.len();
        let mut message = [value, bytes_of(&piggyback)].concat();
        let piggyback_of =
            |message: &[u8]| pod_read_unaligned::<Piggyback>(&message[message.len() - size_of::<Piggyback>()..]);
        self.inner.all_reduce(&mut message, &|lower, higher| {
            let piggyback = piggyback_of(lower).join(piggyback_of(higher));
            if piggyback.is_one_call() {
                combine(&mut lower[..len], &higher[..len]);
            }
            lower[len..].copy_from_slice(bytes_of(&piggyback));
        });
        self.judge(piggyback_of(&message));
        value.copy_from_slice(&message[..len]);
    }
}

impl Comm for InStep {
    fn rank(&self) -> Rank {
        self.inner.rank()
    }

    fn size(&self) -> usize {
        self.inner.size()
    }

    fn has_ended(&self) -> bool {
        self.inner.has_ended()
    }

    fn swap(&self, sends: &[(Rank, &[u8])], receives: &mut [(Rank, &mut [u8])]) {
        self.complete_reductions();
        self.inner.swap(sends, receives);
    }

    fn start(&self, outgoing: MessageBuffer, incoming: MessageBuffer) -> Box<dyn Transfer> {
        self.inner.start(outgoing, incoming)
    }

    fn takes_device_memory(&self, target: Target) -> bool {
        self.inner.takes_device_memory(target)
    }

    fn discover(&self, notes: &[(Rank, u64)]) -> Vec<(Rank, u64)> {
        self.confirm();
        self.inner.discover(notes)
    }

    fn all_reduce(&self, value: &mut [u8], combine: Combine<'_>) {
        self.complete_reductions();
        self.reduce_with(self.steps.piggyback(), value, combine);
        self.steps.confirm();
    }

    fn start_reduction(&self, value: Vec<u8>, reduction: Box<dyn Reduction>) {
        let may_wait = self.deferred.borrow_mut().push(&self.steps, value, reduction);
        if !may_wait {
            self.complete_reductions();
        }
    }

    fn has_reductions(&self) -> bool {
        !self.deferred.borrow().is_empty()
    }

    fn complete_reductions(&self) {
        let mut deferred = self.deferred.borrow_mut();
        while !deferred.is_empty() {
            deferred
                .complete_some(&self.steps, |piggyback, value, combine| self.reduce_with(piggyback, value, combine));
        }
    }

    fn all_gather(&self, value: &[u8]) -> Vec<u8> {
        self.confirm();
        self.inner.all_gather(value)
    }

    fn broadcast(&self, root: Rank, value: &mut [u8]) {
        self.confirm();
        self.inner.broadcast(root, value);
    }

    fn node_gather(&self, value: &[u8]) -> (usize, Vec<u8>) {
        self.confirm();
        self.inner.node_gather(value)
    }

    fn raw(&self) -> Option<MpiHandle> {
        self.inner.raw()
    }
}
