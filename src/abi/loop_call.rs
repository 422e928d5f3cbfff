//! Converts a call of `op_par_loop` for the runtime. One that repeats an earlier call's words is not converted again.

use std::rc::Rc;

use lop2_loop_abi::{Exposure, LOP2_TAKES_VECTOR, lop2_call};

use super::announced::registry;
use super::convert::{array, text};
use super::library::Library;
use super::types::{op_arg, op_set};
use super::views::{KeptPointers, KnownCall, RawAccess, Views, first_look};
use super::waiting;
use crate::base::Result;
use crate::runtime::Runtime;
use crate::store::Store;
use crate::task::{CallSite, Callee, LoopCall, Program, Variable, Wait, pattern_of, rules};

/// A call in C's terms.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub call: &'a lop2_call,
    /// Made from that.
    pub callee: Callee,
    pub is_fortran: bool,
    pub name: &'a str,
    pub set: op_set,
    pub args: &'a [op_arg],
}

/// A call that has passed its checks, with the values that its kernel has captured.
type Recognised = (Rc<KnownCall>, Vec<Variable>);

impl<'a> Given<'a> {
    #[inline]
    fn as_checked(&self, known: &KnownCall, captured: Vec<Variable>, wait: Wait) -> LoopCall<'a> {
        let checked = Rc::clone(&known.checked);
        LoopCall { checked, name: self.name, callee: self.callee, captured, conversion: None, wait }
    }
}

/// Collective, if it has to be checked, or if the loops that wait must run first.
///
/// # Safety
/// The call and its arguments come from `op_seq.h` or from Fortran, and its variables outlive the result.
#[inline]
pub unsafe fn convert<'a>(library: &mut Library, given: &Given<'a>) -> Result<LoopCall<'a>> {
    // SAFETY: the caller vouches for the call.
    let (known, captured) = unsafe { recognise(library, given) }?;
    let runs_alone = waiting::uses_lent_array(&library.runtime.store, &known);
    let proved = waiting::of_loop(&known);
    let wait = if runs_alone { Wait::No } else { proved };
    let call = given.as_checked(&known, captured, wait);
    if library.runtime.queue.is_empty() || !runs_alone && library.runtime.queue.admits(&call) {
        return Ok(call);
    }
    library.run_waiting()?;
    // SAFETY: as above. Its dats are absorbed again, to be published when it has run.
    let (known, captured) = unsafe { recognise(library, given) }?;
    Ok(given.as_checked(&known, captured, wait))
}

/// # Safety
/// As for [`convert`].
#[inline]
unsafe fn recognise(library: &mut Library, given: &Given<'_>) -> Result<Recognised> {
    library.ensure_halos()?;
    let Library { views, runtime: Runtime { store, .. }, .. } = library;
    if let Some(known) = views.known_calls(store).find(given.call, given.set, given.args)
        && let Some(captured) = repeat(views, store, &known, given)?
    {
        return Ok((known, captured));
    }
    // SAFETY: the caller vouches for the call.
    unsafe { get_to_know(library, given) }
}

/// The captured values of an earlier call that comes once more, if all that is known of it still holds.
#[inline]
fn repeat(views: &mut Views, store: &mut Store, known: &KnownCall, given: &Given<'_>) -> Result<Option<Vec<Variable>>> {
    let generation = views.known_calls(store).generation;
    absorb(views, store, known, given.args)?;
    if views.known_calls(store).generation != generation {
        return Ok(None);
    }
    Ok(known.checked.captures(&given.callee))
}

/// Takes in what the program has done to a call's handles.
#[inline]
fn absorb(views: &mut Views, store: &mut Store, known: &KnownCall, args: &[op_arg]) -> Result<()> {
    views.sets.absorb(store, known.checked.set)?;
    for &position in &known.dats {
        views.dat(store, args[position].dat)?;
    }
    known.maps.iter().try_for_each(|&map| views.absorb_map(store, map))
}

/// For a call that is not known by its handles.
///
/// # Safety
/// As for [`convert`].
unsafe fn get_to_know(library: &mut Library, given: &Given<'_>) -> Result<Recognised> {
    let Library { views, runtime: Runtime { store, .. }, .. } = library;
    if let Some(likeness) = views.likeness(&store.mesh, given.args)
        && let Some(known) = views.known_calls(store).find_like(&likeness)
        && let Some(captured) = repeat(views, store, &known, given)?
    {
        views.known_calls(store).keep(Rc::clone(&known), given.args);
        return Ok((known, captured));
    }
    // Checking may be collective, and may move rows.
    library.run_waiting()?;
    // SAFETY: the caller vouches for the call.
    let known = Rc::new(unsafe { check(library, given) }?);
    // The call may have made a renumbered mesh go back to its declared order.
    library.ensure_halos()?;
    let Library { views, runtime: Runtime { store, .. }, .. } = library;
    absorb(views, store, &known, given.args)?;
    if let Some(likeness) = views.likeness(&store.mesh, given.args) {
        views.known_calls(store).keep_like(likeness, &known);
    }
    let captured = known.checked.captures(&given.callee).unwrap_or_default();
    views.known_calls(store).keep(Rc::clone(&known), given.args);
    Ok((known, captured))
}

/// Decodes a call's arguments, and has it checked.
///
/// # Safety
/// As for [`convert`].
unsafe fn check(library: &mut Library, given: &Given<'_>) -> Result<KnownCall> {
    let Given { call, callee, is_fortran, name, set, args } = *given;
    let set = library.views.sets.id(set)?;
    library.views.sets.absorb(&mut library.runtime.store, set)?;
    let maps = library.views.maps.used_by(args);
    // SAFETY: the caller vouches for the arguments.
    let declared = unsafe { library.decoder(name).decode_loop(set, args) }?;
    // SAFETY: and for the call's file.
    let file = unsafe { text(call.file) };
    // SAFETY: and for one item of each of its arrays for each argument.
    let list = |items| unsafe { array(items, args.len(), 1, "a parameter list") };
    let value_bytes = list(call.value_bytes)?;
    let takes = list(call.takes)?;
    let is_nameless = call.name.is_null();
    let site = CallSite { name, is_nameless, is_fortran, file: &file, line: call.line, callee, value_bytes, takes };
    let pattern = pattern_of(&library.runtime.store, &declared);
    for (position, shape) in pattern.0.iter().enumerate() {
        let takes_vector = site.takes[position] & LOP2_TAKES_VECTOR != 0;
        let checked = rules::check_parameter(shape, site.value_bytes[position] as usize, takes_vector);
        library.decoder(name).at_argument(position, &args[position], |_| checked)?;
    }
    let found = registry().find(&site, &pattern);
    if !found.as_ref().is_ok_and(|found| found.leaves_handles_alone()) {
        first_look::stop_awaiting(&mut library.views, &mut library.runtime.store)?;
    }

    let mut dats: Vec<usize> = (0..args.len()).filter(|&position| declared[position].dat().is_some()).collect();
    dats.sort_unstable_by_key(|&position| args[position].dat);
    dats.dedup_by_key(|position| args[*position].dat);
    let program = Program {
        target: registry().most_demanding_target(),
        touches_dats: RawAccess::announced().dats != Exposure::Never,
    };
    let runtime = &mut library.runtime;
    let checked = runtime.recorder.check(&mut runtime.store, program, &site, found, set, declared)?;
    Ok(KnownCall {
        site: registry().locate(&site),
        needs: checked.needs(),
        kept: KeptPointers::announced(),
        checked: Rc::new(checked),
        dats,
        maps,
    })
}
