//! Converts a call of `op_par_loop` for the runtime. One that repeats an earlier call's words is not converted again.

use std::rc::Rc;

use lop2_loop_abi::{Exposure, LOP2_TAKES_VECTOR, lop2_call};

use super::exceptions::FOR_THE_CALLER;
use crate::abi::convert::{array, text};
use crate::abi::library::Library;
use crate::abi::registry::registry;
use crate::abi::types::{op_arg, op_set};
use crate::abi::views::{KnownCall, RawAccess, first_look};
use crate::base::Result;
use crate::task::{CallSite, Callee, LoopCall, Program, Stage, Variable, pattern_of, rules};

/// A call in C's terms.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub call: &'a lop2_call,
    /// Made from that.
    pub callee: Callee,
    pub name: &'a str,
    pub set: op_set,
    pub args: &'a [op_arg],
}

/// Runs a call, and leaves its kernel's exception for the header to throw.
#[inline]
pub fn run(library: &mut Library, call: LoopCall<'_>) -> Result<()> {
    if call.checked.on_device && library.runtime.awaits(Stage::FirstLoop) {
        library.runtime.precompile(&registry(), Stage::FirstLoop)?;
    }
    if let Some(thrown) = library.runtime.run_loop(call)? {
        FOR_THE_CALLER.set(thrown.handle);
    }
    Ok(())
}

/// Collective, if it has to be checked.
///
/// # Safety
/// The call and its arguments come from `op_seq.h` or from Fortran, and its variables outlive the result.
#[inline]
pub unsafe fn convert<'a>(library: &mut Library, given: &Given<'a>) -> Result<LoopCall<'a>> {
    library.views.ensure_halos(&mut library.runtime.store)?;
    let (known, captured) = if let Some(known) =
        library.views.known_calls(&library.runtime.store).find(given.call, given.set, given.args)
        && let Some(captured) = captures_if_it_holds(library, &known, given)?
    {
        (known, captured)
    } else {
        // SAFETY: the caller vouches for the call.
        unsafe { get_to_know(library, given) }?
    };
    Ok(LoopCall {
        checked: Rc::clone(&known.checked),
        name: given.name,
        callee: given.callee,
        captured,
        conversion: None,
    })
}

/// For a call that is not known by its handles.
///
/// # Safety
/// As for [`convert`].
unsafe fn get_to_know(library: &mut Library, given: &Given<'_>) -> Result<(Rc<KnownCall>, Vec<Variable>)> {
    let likeness = |library: &Library| library.views.likeness(&library.runtime.store.mesh, given.args);
    if let Some(known) =
        likeness(library).and_then(|likeness| library.views.known_calls(&library.runtime.store).find_like(&likeness))
        && let Some(captured) = captures_if_it_holds(library, &known, given)?
    {
        return Ok((library.views.known_calls(&library.runtime.store).keep(known, given.args), captured));
    }
    // SAFETY: the caller vouches for the call.
    let known = Rc::new(unsafe { check(library, given) }?);
    // The call may have made a renumbered mesh go back to its declared order.
    library.views.ensure_halos(&mut library.runtime.store)?;
    absorb(library, &known, given.args)?;
    if let Some(likeness) = likeness(library) {
        library.views.known_calls(&library.runtime.store).keep_like(likeness, &known);
    }
    let captured = known.checked.captures(&given.callee).unwrap_or_default();
    Ok((library.views.known_calls(&library.runtime.store).keep(known, given.args), captured))
}

/// The values that a call's kernel carries, if all that is known of the call still holds.
#[inline]
fn captures_if_it_holds(library: &mut Library, known: &KnownCall, given: &Given<'_>) -> Result<Option<Vec<Variable>>> {
    let generation = library.views.known_calls(&library.runtime.store).generation;
    absorb(library, known, given.args)?;
    Ok(if library.views.known_calls(&library.runtime.store).generation == generation {
        known.checked.captures(&given.callee)
    } else {
        None
    })
}

/// Takes in what the program has done to a call's handles.
#[inline]
fn absorb(library: &mut Library, known: &KnownCall, args: &[op_arg]) -> Result<()> {
    library.views.sets.absorb(&mut library.runtime.store, known.checked.set)?;
    known
        .dats
        .iter()
        .try_for_each(|&position| library.views.dat(&mut library.runtime.store, args[position].dat).map(drop))?;
    known.maps.iter().try_for_each(|&map| library.views.absorb_map(&mut library.runtime.store, map))
}

/// Decodes a call's arguments, and has it checked.
///
/// # Safety
/// As for [`convert`].
unsafe fn check(library: &mut Library, &Given { call, callee, name, set, args }: &Given<'_>) -> Result<KnownCall> {
    let set = library.views.sets.id(set)?;
    library.views.sets.absorb(&mut library.runtime.store, set)?;
    let maps = library.views.maps.used_by(args);
    // SAFETY: the caller vouches for the arguments.
    let declared = unsafe { library.decoder(name).decode_loop(set, args) }?;
    // SAFETY: and for the call's file.
    let file = unsafe { text(call.file) };
    // SAFETY: and for one item of each of its arrays for each argument.
    let site = unsafe {
        let list = |items| array(items, args.len(), 1, "a parameter list");
        let is_nameless = call.name.is_null();
        CallSite {
            name,
            is_nameless,
            file: &file,
            line: call.line,
            callee,
            value_bytes: list(call.value_bytes)?,
            takes: list(call.takes)?,
        }
    };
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
    let checked = runtime.recorder.check(&mut runtime.store, program, &site, found, (set, declared))?;
    Ok(KnownCall { checked: Rc::new(checked), dats, maps })
}
