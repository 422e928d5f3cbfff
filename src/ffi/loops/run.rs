//! Hands a call to the runtime. Every call passes here, so what can be settled once is in `check`.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::rc::Rc;

use lop2_loop_abi::{lop2_body, lop2_call};

use super::captures;
use super::check::{check, reads_own_result};
use super::exceptions::Catcher;
use super::known::{KnownCall, variable_bytes};
use super::registry::{self, Translated};
use crate::abi::boundary::inside;
use crate::abi::convert::array;
use crate::abi::library::Library;
use crate::abi::types::{op_arg, op_set};
use crate::base::{Error, Result};
use crate::device::Device;
use crate::ffi::fortran::converted::Converted;
use crate::profile::format::Code;
use crate::runtime::{Arg, Binding, HandOver, Kernel, Label, Loop};
use crate::sys::float::Mode;

/// # Safety
/// The call and its arguments come from `op_seq.h`, or from Fortran, whose kernel may be `converted`.
pub unsafe fn run(
    library: &mut Library,
    call: &lop2_call,
    name: &str,
    set: op_set,
    args: &[op_arg],
    converted: Option<Converted<'_>>,
) -> Result<()> {
    library.ensure_halos()?;
    let known = match library.known_calls.find(call, set, args) {
        // SAFETY: the caller vouches for the call.
        Some(known) if absorb(library, &known, args)? && unsafe { !reaches_a_result(call, &known, args) } => known,
        // SAFETY: the caller vouches for the call.
        _ => unsafe { get_to_know(library, call, name, set, args) }?,
    };
    let with_variable = |(arg, given): (&Arg<'static>, &op_arg)| {
        // SAFETY: a global's address and size have been checked, and the caller vouches that it outlives the call.
        arg.with_variable(|| unsafe { std::slice::from_raw_parts(given.data.cast(), variable_bytes(given)) })
    };
    if let Some((declared, analysis)) = &known.declared {
        let args: Vec<Arg<'_>> = declared.iter().zip(args).map(with_variable).collect();
        // SAFETY: the call's own body takes any arguments that fit its kernel, and it has a size for each.
        let (plain, sizes) = unsafe { (callable(None, call)?, array(call.value_bytes, args.len(), 1, "sizes")?) };
        library.runtime.check_loop(&Loop { name, set: known.set, args: &args }, analysis, &plain, sizes)?;
    }
    // SAFETY: the caller vouches for the call.
    let captured = unsafe { captured(call, &known, args) };
    let args: Cow<'_, [Arg<'_>]> = match known.args.iter().any(|arg| arg.global().is_some()) {
        true => {
            let further =
                known.args[args.len()..].iter().zip(&captured).map(|(arg, bytes)| arg.with_variable(|| bytes));
            known.args.iter().zip(args).map(with_variable).chain(further).collect()
        }
        false => Cow::Borrowed(&known.args),
    };

    let mode = Mode::current();
    let choice = if mode.has_traps() || mode.rounds_directedly() { &known.without_lanes } else { &known.fastest };
    let (body, body_name) = choice.contest.as_ref().map_or((choice.body, choice.name), |contest| contest.leader());
    // SAFETY: the body was made for this kernel and admits these arguments, which have been checked against the kernel's
    // parameters and the mesh. The runtime keeps threads' writes apart.
    let body = unsafe { callable(body, call) }?;
    let catcher = Catcher::new(&library.runtime, known.set, library.runtime.order_of(&known.analysis));
    let on_trial = choice.contest.as_deref().filter(|contest| contest.trial.winner().is_none());
    // SAFETY: as for the leader.
    let rivals = on_trial.iter().flat_map(|it| it.bodies()).map(|rival| unsafe { callable(rival, call) });
    let rivals = rivals.collect::<Result<Vec<_>>>()?;
    let body = |bindings: &[Binding], elements| match on_trial {
        None => catcher.run(elements, |elements| body(bindings, elements)),
        Some(contest) => {
            contest.trial.run(elements, |rival, turn| catcher.run(turn, |turn| rivals[rival](bindings, turn)));
        }
    };
    let translated = known.translated.as_deref();
    if known.on_device && !library.runtime.has_loaded_kernels() {
        registry::prepare_kernels(&mut library.runtime, registry::Stage::FirstLoop)?;
    }
    let conversions = &library.fortran.converted;
    let conversion = converted.filter(|_| translated.is_some()).map(|converted| converted.conversion);
    if let Some(conversion) = conversion.filter(|_| known.on_device) {
        conversions.point_at_marks(conversion, &library.runtime, known.set)?;
    }
    let code = translated.filter(|_| known.on_device).map_or(Ok(None), |it| it.device_code(&captured));
    let with_rooms = |(code, translated): (_, &Translated)| {
        let lengths = match conversion {
            Some(conversion) => conversion.lengths(),
            // SAFETY: these are the call's arguments, and `device_code` has just read the tables.
            None => unsafe { translated.measure.lengths(&args) }?,
        };
        library.sized_sources.with_rooms(code, &lengths)
    };
    let (device, why_on_host) = match code.and_then(|code| code.zip(translated).map(with_rooms).transpose()) {
        Ok(code) => (code, None),
        Err(why) => (None, Some(why.to_string())),
    };
    if let Some(why) = &why_on_host {
        library.runtime.notice(format!("{}loop {name:?} runs on the CPU: {why}", known.site));
    }
    let why_not_faster = why_on_host.as_deref().or(choice.why_not_faster.as_deref());
    let handing_over = converted.filter(|converted| converted.conversion.hands_over());
    // SAFETY: a call's own body takes any arguments that fit its kernel, and ignores further bindings.
    let as_fortran = handing_over.map(|converted| unsafe { callable(None, converted.fortran) }).transpose()?;
    let take = |device: Option<&dyn Device>| conversions.take_handed_over(device);
    let hand_over = handing_over.zip(as_fortran.as_ref());
    let kernel = Kernel {
        body: &body,
        threaded: known.threaded,
        grain: choice.grain,
        device,
        label: Label { site: &known.site, body: body_name, why_not_faster },
        code: if translated.is_some() { Code::Translated } else { Code::Untranslated },
        has_side_effects: known.has_side_effects || hand_over.is_some(),
        in_declared_order: false,
        hand_over: hand_over.map(|(it, body)| HandOver { body, take: &take, reason: it.conversion.error_path() }),
    };
    let call = Loop { name, set: known.set, args: &args };
    match &known.precautions[..] {
        [] => library.runtime.run_loop(&call, &known.analysis, &kernel),
        precautions => library.runtime.run_with_precautions(&call, &known.analysis, kernel, precautions),
    }?;
    if let Some(contest) = on_trial {
        contest.trial.end_call();
    }
    for &dat in &known.edited_by_hand {
        library.runtime.set_stale_halo(dat, true);
    }
    catcher.finish(&library.runtime);
    Ok(())
}

/// For a call that is not known by its handles.
///
/// # Safety
/// As for [`run`].
unsafe fn get_to_know(
    library: &mut Library,
    call: &lop2_call,
    name: &str,
    set: op_set,
    args: &[op_arg],
) -> Result<Rc<KnownCall>> {
    let likeness =
        |library: &Library| library.known_calls.likeness(args, library.runtime.mesh(), |dat| library.find_dat(dat));
    if let Some(known) = likeness(library).and_then(|likeness| library.known_calls.find_like(&likeness))
        && absorb(library, &known, args)?
        // SAFETY: the caller vouches for the call.
        && unsafe { !reaches_a_result(call, &known, args) }
    {
        return Ok(library.known_calls.keep(known, args));
    }
    // SAFETY: the caller vouches for the call.
    let known = Rc::new(unsafe { check(library, call, name, set, args) }?);
    // The call may have made a renumbered mesh go back to its declared order.
    library.ensure_halos()?;
    absorb(library, &known, args)?;
    if let Some(likeness) = likeness(library) {
        library.known_calls.keep_like(likeness, &known);
    }
    Ok(library.known_calls.keep(known, args))
}

/// Takes in what the program has done to a call's handles, and returns whether all that is known of the call still holds.
fn absorb(library: &mut Library, known: &KnownCall, args: &[op_arg]) -> Result<bool> {
    let generation = library.known_calls.generation;
    library.absorb_set(known.set)?;
    known.dats.iter().try_for_each(|&position| library.dat(args[position].dat).map(drop))?;
    known.maps.iter().try_for_each(|&map| library.absorb_map(map))?;
    Ok(library.known_calls.generation == generation)
}

/// The values that a call's kernel carries, if they run as further arguments.
///
/// # Safety
/// `known` is the record of the call, whose object outlives `'a`.
unsafe fn captured<'a>(call: &lop2_call, known: &KnownCall, args: &[op_arg]) -> Vec<&'a [Cell<u8>]> {
    let translated = known.translated.as_ref().filter(|_| known.args.len() > args.len());
    // SAFETY: the caller vouches for the call.
    translated.and_then(|translated| unsafe { captures::locate(call, translated.captures) }).unwrap_or_default()
}

/// Whether a capture or a table's pointer leads to a variable that the call writes, though in an earlier call it did not.
///
/// # Safety
/// `known` is the record of the call.
unsafe fn reaches_a_result(call: &lop2_call, known: &KnownCall, args: &[op_arg]) -> bool {
    // SAFETY: the caller vouches for the call.
    let is_so = |translated: &Translated| reads_own_result(translated, args, &unsafe { captured(call, known, args) });
    let has_captures = known.args.len() > args.len();
    known.translated.as_deref().is_some_and(|it| (has_captures || it.has_pointers()) && is_so(it))
}

/// A translated body, or else the call's own, as a closure.
///
/// # Safety
/// `translated` is a body for `call`, which outlives the result, and the result gets only bindings that it admits.
unsafe fn callable(
    translated: lop2_body,
    call: &lop2_call,
) -> Result<impl Fn(&[Binding], Range<usize>) + Sync + use<>> {
    let body = translated.or(call.body).ok_or_else(|| Error::new("the call has no body"))?;
    let closure = if translated.is_some() { std::ptr::from_ref(call).cast() } else { call.closure }.expose_provenance();
    Ok(move |bindings: &[Binding], elements: Range<usize>| {
        let closure = std::ptr::with_exposed_provenance::<c_void>(closure);
        // SAFETY: the caller vouches for the body and the bindings.
        inside(|| unsafe { body(closure, bindings.as_ptr(), elements.start as c_int, elements.end as c_int) });
    })
}
