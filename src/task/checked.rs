//! A call that has passed its checks. A short loop would otherwise spend longer on its arguments than on a GPU.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::bodies::Choice;
use super::waiting::{Copies, Needs, Standing};
use super::{Analysis, Arg, Callee, Order, Precaution, Translated, Variable};
use crate::base::{Access, DatId, Error, SetId};
use crate::events::{Events, NameId};
use crate::pattern::Rule;

/// What tells a kernel from others, alike on all ranks that run one executable.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelIdentity {
    /// Where its code is in its file.
    pub offset: u64,
    /// Whether the loop's name is only a number that the library has given it.
    pub is_nameless: bool,
}

/// All that is settled once for the calls that repeat one site, set and arguments. It holds until the store's epoch
/// changes, or one of its dats is freed.
pub struct CheckedCall {
    pub set: SetId,
    /// With the modes that the kernel really uses, and then the first call's captures.
    pub args: Rc<[Arg]>,
    /// What follows from those.
    pub analysis: Analysis,
    /// The arguments as the call declares them.
    pub declared: Vec<Arg>,
    /// For each of those, the size of a value as the kernel takes it, or 0 if that is not known.
    pub taken_bytes: Vec<c_int>,
    pub precautions: Vec<Precaution>,
    pub order: Order,
    /// Tells ranks that run different kernels apart.
    pub identity: KernelIdentity,
    /// What messages about it start with: its file and line, if those are known.
    pub site: String,
    pub on_device: bool,
    /// The dats whose halos go stale, though the kernel only reads them.
    pub edited_by_hand: Vec<DatId>,
    /// Whether there is a sign that it changes more than its arguments, so that a profile must not replay it.
    pub has_side_effects: bool,
    pub standing: Standing,
    /// Whether a chain that it begins on a device has been found to launch it by itself.
    pub leads_alone: Cell<bool>,
    pub translated: Option<Arc<Translated>>,
    pub(super) threaded: bool,
    /// The fastest body for the CPU that is right for these arguments.
    pub(super) fastest: Choice,
    /// The same without SIMD lanes, which compute what a branch would skip.
    pub(super) without_lanes: Choice,
    /// If only ties keep it from the order of storage: the fastest body for a call whose results nothing reads.
    pub(super) untallied: Option<Choice>,
    pub(super) copies: Copies,
    /// The last call's name, which is nearly always the next one's.
    pub(super) name: RefCell<Option<(Rc<str>, NameId)>>,
}

impl CheckedCall {
    /// The values that a later call's kernel carries. `None` if the call must be checked anew, as one of them or a
    /// table's pointer now leads to a variable that it writes.
    #[inline]
    pub fn captures(&self, callee: &Callee) -> Option<Vec<Variable>> {
        let has_captures = self.args.len() > self.declared.len();
        let Some(translated) = self.translated.as_deref().filter(|it| has_captures || it.constants.have_pointers())
        else {
            return Some(Vec::new());
        };
        let captured = if has_captures { callee.locate(translated.captures)? } else { Vec::new() };
        (!reads_own_result(translated, &self.declared, &captured)).then_some(captured)
    }

    /// What must be proved of its globals, if it is to wait.
    pub fn needs(&self) -> Option<Needs> {
        Needs::of(&self.args, &self.copies)
    }

    /// The memory that a call with these `captured` values is known to reach, apart from its dats.
    pub fn addresses<'a>(&'a self, captured: &'a [Variable]) -> impl Iterator<Item = Range<usize>> {
        let globals = self.declared.iter().filter_map(Arg::global).map(|global| &global.bytes);
        let constants = self.translated.iter().flat_map(|translated| translated.constants.addresses(captured));
        globals.chain(captured).map(Variable::addresses).chain(constants)
    }

    /// Whether its kernel is known to stay within the declared dims of its results.
    pub fn has_bounded_results(&self) -> bool {
        self.copies.results.is_some()
    }

    /// Says that an error is that of a call of this `name`, which may have returned.
    pub fn blame(&self, name: &str, error: Error) -> Error {
        error.of_call(format_args!("op_par_loop: {}loop {name:?}", self.site))
    }

    /// Whether all that its kernel picks are minima and maxima, and it is known to leave their ties to the earlier element.
    pub fn picks_the_first_of_equals(&self) -> bool {
        self.analysis.record.picked().all(|field| field.rule != Rule::Written)
            && self.translated.as_ref().is_some_and(|it| it.bodies.keep_first_of_equals())
    }

    /// Takes a test's word that threads may run its kernel, and that this may wait.
    #[cfg(test)]
    pub fn threaded(mut self, grain: super::Grain) -> Self {
        self.threaded = true;
        self.standing = Standing::Anywhere;
        self.fastest.grain = grain;
        self
    }

    /// A call's name, to keep, and what its events are filed under.
    #[inline]
    pub(super) fn intern(&self, name: &str, events: &Events) -> (Rc<str>, NameId) {
        let mut last = self.name.borrow_mut();
        match &*last {
            Some(known) if *known.0 == *name => known.clone(),
            _ => last.insert((name.into(), events.intern(name))).clone(),
        }
    }
}

/// Whether a kernel reads a variable, by name, as a global or as a capture, that the call also has it write as another
/// global. Only the plain loop, which writes in place, lets it see the changes.
pub fn reads_own_result(translated: &Translated, declared: &[Arg], captured: &[Variable]) -> bool {
    let globals = |is_read: bool| {
        declared.iter().filter_map(move |arg| match arg {
            Arg::Global(global, access) if (*access == Access::Read) == is_read => Some(global.bytes.addresses()),
            _ => None,
        })
    };
    let is_read = |result: Range<usize>| {
        let mut read = globals(true)
            .chain(captured.iter().map(Variable::addresses))
            .chain(translated.constants.addresses(captured));
        read.any(|it| it.start < result.end && result.start < it.end)
    };
    globals(false).any(is_read)
}
