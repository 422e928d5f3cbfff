//! Picks the best body that is right for a call, and hands it to the runtime.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::ops::Range;

use super::super::boundary::{array, inside};
use super::super::core::types::{OP_ARG_GBL, OP_READ, op_arg, op_dat, op_set};
use super::super::library::Library;
use super::exceptions::Catcher;
use super::known::KnownCall;
use super::registry::{self, Translated};
use super::types::{LOP2_TAKES_CONST, LOP2_TAKES_TO_ADD, LOP2_TAKES_TO_ASSIGN, LOP2_TAKES_VECTOR};
use super::types::{lop2_binding, lop2_body, lop2_call};
use crate::base::{Error, Result, Target, ensure};
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::profile::format::Code;
use crate::runtime::{Arg, Binding, Change, Grain, Kernel, KernelMark, Loop, Reading, Runtime, Usage};
use crate::sys::float::Mode;

const _: () = assert!(
    size_of::<Binding>() == size_of::<lop2_binding>()
        && offset_of!(Binding, map) == offset_of!(lop2_binding, map)
        && offset_of!(Binding, map_dim) == offset_of!(lop2_binding, map_dim)
        && offset_of!(Binding, row_bytes) == offset_of!(lop2_binding, row_bytes)
        && offset_of!(Binding, dim) == offset_of!(lop2_binding, dim)
        && offset_of!(Binding, slots) == offset_of!(lop2_binding, slots)
        && offset_of!(Binding, kind) == offset_of!(lop2_binding, kind)
);

/// # Safety
/// The call and its arguments come from `op_seq.h`.
pub unsafe fn run(library: &mut Library, call: &lop2_call, name: &str, set: op_set, args: &[op_arg]) -> Result<()> {
    library.ensure_halos()?;
    let known = match library.known_calls.find(call, set, args) {
        Some(known) if absorb(library, &known)? => known,
        _ => {
            // SAFETY: the caller vouches for the call.
            let known = unsafe { check(library, call, name, set, args) }?;
            absorb(library, &known)?;
            library.known_calls.keep(known)
        }
    };
    let with_variable = |(arg, given): (&Arg<'static>, &op_arg)| {
        // SAFETY: a global's address and size have been checked, and the caller vouches that it outlives the call.
        arg.with_variable(|| unsafe { std::slice::from_raw_parts(given.data.cast(), variable_bytes(given)) })
    };
    if let Some((declared, analysis)) = &known.declared {
        let args: Vec<Arg<'_>> = declared.iter().zip(args).map(with_variable).collect();
        // SAFETY: the call's own body takes any arguments that fit its kernel, and it has a size for each.
        let (plain, sizes) = unsafe { (callable(call.body, call)?, array(call.value_bytes, args.len(), 1, "sizes")?) };
        library.runtime.check_loop(&Loop { name, set: known.set, args: &args }, analysis, &plain, sizes)?;
    }
    let args: Cow<'_, [Arg<'_>]> = match known.args.iter().any(|arg| arg.global().is_some()) {
        true => known.args.iter().zip(args).map(with_variable).collect(),
        false => Cow::Borrowed(&known.args),
    };

    let mode = Mode::current();
    let (body, grain) = if mode.has_traps() || mode.rounds_directedly() { known.without_lanes } else { known.fastest };
    // SAFETY: the body was made for this kernel and admits these arguments, which have been checked against the kernel's
    // parameters and the mesh. The runtime keeps threads' writes apart.
    let body = unsafe { callable(body.or(call.body), call) }?;
    let catcher = Catcher::new(&library.runtime, known.set);
    let body = |bindings: &[Binding], elements| catcher.run(elements, |elements| body(bindings, elements));
    let translated = known.translated.as_deref();
    let target = target_of(translated, &library.runtime);
    let kernel = Kernel {
        body: &body,
        threaded: target != Target::Sequential && translated.is_some_and(|translated| !translated.serial),
        grain,
        device: translated.filter(|_| target.is_device()).and_then(Translated::device_code),
        code: if translated.is_some() { Code::Translated } else { Code::Untranslated },
        has_side_effects: known.has_side_effects,
        in_declared_order: false,
    };
    let call = Loop { name, set: known.set, args: &args };
    match &known.precautions[..] {
        [] => library.runtime.run_loop(&call, &known.analysis, &kernel),
        precautions => library.runtime.run_with_precautions(&call, &known.analysis, kernel, precautions),
    }?;
    catcher.finish(&library.runtime);
    Ok(())
}

/// Takes in what the program has done to a call's handles, and returns whether all that is known of the call still holds.
fn absorb(library: &mut Library, known: &KnownCall) -> Result<bool> {
    let generation = library.known_calls.generation;
    library.absorb_set(known.set)?;
    known.dats.iter().try_for_each(|&dat| library.dat(dat).map(drop))?;
    known.maps.iter().try_for_each(|&map| library.absorb_map(map))?;
    Ok(library.known_calls.generation == generation)
}

/// # Safety
/// `body` is one for `call`, and the result gets only bindings that it admits.
unsafe fn callable(body: lop2_body, call: &lop2_call) -> Result<impl Fn(&[Binding], Range<usize>) + Sync + use<>> {
    let (body, closure) = (body.ok_or_else(|| Error::new("the call has no body"))?, call.closure.expose_provenance());
    Ok(move |bindings: &[Binding], elements: Range<usize>| {
        let closure = std::ptr::with_exposed_provenance::<c_void>(closure);
        // SAFETY: the caller vouches for the body and the bindings.
        inside(|| unsafe { body(closure, bindings.as_ptr().cast(), elements.start as c_int, elements.end as c_int) });
    })
}

/// Of a global that has been decoded: whole values only.
fn variable_bytes(arg: &op_arg) -> usize {
    (arg.size - arg.size % arg.dim) as usize
}

fn target_of(translated: Option<&Translated>, runtime: &Runtime) -> Target {
    translated.map_or(Target::Sequential, |translated| runtime.options.target.unwrap_or(translated.target))
}

/// Checks a call that has not been seen before, and finds its translation.
///
/// # Safety
/// As for [`run`].
unsafe fn check(
    library: &mut Library,
    call: &lop2_call,
    name: &str,
    set: op_set,
    given: &[op_arg],
) -> Result<KnownCall> {
    let set = library.set(set)?;
    library.absorb_set(set)?;
    let maps = library.maps_of(given);
    // SAFETY: the caller vouches for the arguments, and for one item of each of the call's arrays for each.
    let (declared, value_bytes, takes) = unsafe {
        let [value_bytes, takes] =
            [call.value_bytes, call.takes].map(|items| array(items, given.len(), 1, "a parameter list"));
        (library.decode_loop(set, given)?, value_bytes?, takes?)
    };
    let declared_pattern = library.runtime.pattern(&declared);
    for (position, shape) in declared_pattern.0.iter().enumerate() {
        let is_vector = takes[position] & LOP2_TAKES_VECTOR != 0;
        let checked = check_parameter(shape, value_bytes[position] as usize, is_vector);
        library.at_argument(position, &given[position], |_| checked)?;
    }
    let runtime = &mut library.runtime;

    // SAFETY: the caller vouches for the call.
    let (translated, usages) =
        unsafe { (registry::find(call, &declared_pattern, runtime), registry::usages(call, value_bytes)) };
    let translated = translated.filter(|translated| !reads_own_result(translated, given, runtime));
    let mut args = declared.clone();
    let is_parallel = translated.as_ref().is_some_and(|translated| !translated.serial);
    let precautions = match usages.or_else(|| takes.iter().map(usage_of_type).collect()) {
        Some(usages) => runtime.correct_modes(name, &mut args, &usages, is_parallel)?,
        None => Vec::new(),
    };
    let mark = if runtime.comm().size() > 1 { mark_of(call) } else { KernelMark::default() };
    let analyse = |runtime: &Runtime, args: &[Arg<'_>]| {
        let mut analysis = runtime.analyse(&Loop { name: "", set, args });
        analysis.kernel = mark;
        analysis
    };
    let analysis = analyse(runtime, &args);
    let pattern = &analysis.pattern;
    let for_device = translated.as_deref().filter(|it| target_of(Some(it), runtime).is_device());
    if let Some(Translated { place, device_source, .. }) = for_device {
        let for_its_arguments = runtime.why_on_host(&Loop { name: "", set, args: &args }, pattern);
        // A precaution has a notice of its own.
        let for_its_arguments = for_its_arguments.filter(|_| precautions.is_empty());
        let why_not = device_source.as_ref().err().map(String::as_str).or(for_its_arguments);
        why_not.inspect(|why| runtime.notice(format!("{place} runs on the CPU: {why}")));
    }
    let mut dats: Vec<op_dat> =
        args.iter().zip(given).filter_map(|(arg, given)| arg.dat().map(|_| given.dat)).collect();
    dats.sort_unstable();
    dats.dedup();
    let without_variables = |args: &[Arg<'_>]| args.iter().map(|arg| arg.with_variable(|| &[])).collect();
    let args = without_variables(&args);
    let declared = runtime.options.check.then(|| (without_variables(&declared), analyse(runtime, &declared)));
    let [fastest, without_lanes] = [precautions.is_empty(), false]
        .map(|in_lanes| best_body(call, translated.as_deref(), pattern, runtime.options.reproducible, in_lanes));
    // Whatever has kept a kernel from being translated with the others may be a side effect.
    let has_side_effects = translated.as_ref().map_or_else(|| !registry::is_empty(), |translated| translated.serial);
    Ok(KnownCall {
        set,
        args,
        dats,
        maps,
        fastest,
        without_lanes,
        precautions,
        declared,
        has_side_effects,
        translated,
        analysis,
    })
}

/// Nothing is known of a Fortran kernel that the translator has not read.
fn usage_of_type(takes: &c_int) -> Option<Usage> {
    let without_reading = |change| Usage { change, reading: Reading::None, ..Usage::of_type(false) };
    match takes & !LOP2_TAKES_VECTOR {
        0 => None,
        LOP2_TAKES_TO_ADD => Some(Usage { assigns_first: false, ..without_reading(Change::Adds) }),
        LOP2_TAKES_TO_ASSIGN => Some(without_reading(Change::Assigns)),
        _ => Some(Usage::of_type(takes & LOP2_TAKES_CONST != 0)),
    }
}

/// Whether a kernel reads a variable, by name or as a global, that the call also has it write as another global. Only
/// the plain loop, which writes in place, lets it see the changes.
fn reads_own_result(translated: &Translated, given: &[op_arg], runtime: &mut Runtime) -> bool {
    let globals = || given.iter().filter(|arg| arg.argtype == OP_ARG_GBL && arg.opt != 0);
    let bytes = |arg: &op_arg| arg.data.addr()..arg.data.addr() + variable_bytes(arg);
    let read: Vec<Range<usize>> =
        globals().filter(|arg| arg.acc == OP_READ).map(bytes).chain(translated.variables()).collect();
    let mut written = globals().filter(|arg| arg.acc != OP_READ).map(bytes);
    let reads = written.any(|result| read.iter().any(|it| it.start < result.end && result.start < it.end));
    if reads {
        let place = &translated.place;
        runtime.notice(format!("{place} runs on one thread: it reads a variable that the loop writes"));
    }
    reads
}

fn mark_of(call: &lop2_call) -> KernelMark {
    // A lambda has no address, but a body of its own.
    let code = if call.kernel.is_null() { call.body.map_or(0, |body| body as usize) } else { call.kernel.addr() };
    KernelMark { offset: crate::sys::machine::offset_of_code(code) as u64, is_nameless: call.name.is_null() }
}

/// `None` stands for the call's own.
fn best_body(
    call: &lop2_call,
    translated: Option<&Translated>,
    pattern: &Pattern,
    steady: bool,
    in_lanes: bool,
) -> (lop2_body, Grain) {
    // The call's own body reaches a function through a pointer, but a lambda may be compiled into its loop.
    let own = if call.kernel.is_null() { Grain::Elements } else { Grain::Ranges };
    // Translated bodies keep globals in registers.
    match translated.filter(|_| !pattern.has_aliased_globals()) {
        Some(translated) if steady => translated.steady_body(pattern, in_lanes).unwrap_or((None, own)),
        translated => (translated.and_then(|translated| translated.fastest_body(pattern, in_lanes)), own),
    }
}

/// Checks that the kernel's parameter stays within what the argument gives it.
fn check_parameter(arg: &ArgPattern, value_bytes: usize, takes: bool) -> Result<()> {
    if arg.kind == Kind::Inactive {
        return Ok(());
    }
    let given = if arg.slots > 0 { "an array of pointers" } else { "one pointer" };
    ensure!(takes == (arg.slots > 0), "it gives the kernel {given}, which is not what the kernel takes");
    // A kernel may take a whole row as one structure.
    let fits = value_bytes <= arg.value_bytes || (value_bytes == arg.row_bytes() && value_bytes > size_of::<f64>());
    ensure!(fits, "its values have {} bytes, but the kernel takes values of {value_bytes}", arg.value_bytes);
    Ok(())
}
