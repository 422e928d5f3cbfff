//! The first time that a call is seen: checks its arguments, finds its translation, and settles how it runs.

use std::ffi::c_int;

use lop2_loop_abi::{
    Exposure, LOP2_COMPARES_ADDRESSES, LOP2_PRINTS, LOP2_TAKES_CONST, LOP2_TAKES_TO_ADD, LOP2_TAKES_TO_ASSIGN,
    LOP2_TAKES_VECTOR, LOP2_THROWS, LOP2_USES_HANDLES, lop2_call,
};

use super::bodies::Choice;
use super::captures::{self, Captured};
use super::known::{KnownCall, variable_bytes};
use super::registry::{self, Found, Translated};
use super::slow::Slow;
use super::units;
use crate::abi::convert::{array, text};
use crate::abi::library::Library;
use crate::abi::types::{OP_ARG_GBL, OP_READ, op_arg, op_set};
use crate::base::{Access, DatId, Result, Target, ensure};
use crate::pattern::{ArgPattern, Kind, Parameter, Pattern, Retyped};
use crate::runtime::{Arg, Change, Conduct, GlobalArg, KernelMark, Loop, Order, Reading, Runtime, Usage};

/// # Safety
/// The call and its arguments come from `op_seq.h`.
pub unsafe fn check(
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
    let (declared, value_bytes, takes, file) = unsafe {
        let [value_bytes, takes] =
            [call.value_bytes, call.takes].map(|items| array(items, given.len(), 1, "a parameter list"));
        (library.decode_loop(set, given)?, value_bytes?, takes?, text(call.file))
    };
    let declared_pattern = library.runtime.pattern(&declared);
    for (position, shape) in declared_pattern.0.iter().enumerate() {
        let is_vector = takes[position] & LOP2_TAKES_VECTOR != 0;
        let checked = check_parameter(shape, value_bytes[position] as usize, is_vector);
        library.at_argument(position, &given[position], |_| checked)?;
    }
    let found = registry::find(call, &file, name, value_bytes, &declared_pattern);
    let has_sign = |sign: c_int| found.as_ref().is_ok_and(|found| found.translated.signs & sign != 0);
    let [prints, throws, compares_addresses, looks] =
        [LOP2_PRINTS, LOP2_THROWS, LOP2_COMPARES_ADDRESSES, LOP2_USES_HANDLES].map(has_sign);
    // The translator stops following a kernel where it finds state.
    if looks || !found.as_ref().is_ok_and(|found| found.translated.serial_reason.is_none()) {
        library.stop_awaiting_looks()?;
    }
    let runtime = &mut library.runtime;
    let usages = match &found {
        Ok(found) => Some(found.translated.usages.clone()),
        Err(_) => takes.iter().map(usage_of_type).collect(),
    };
    // SAFETY: the caller vouches for the call, and these are its kernel's captures.
    let captured = found.as_ref().ok().and_then(|it| unsafe { captures::locate(call, it.translated.captures) });
    let found = found.and_then(|found| match &captured {
        None => Ok(Found { misfit: Some(Slow::LostCaptures.to_string()), ..found }),
        Some(captured) if reads_own_result(&found.translated, given, captured) => Err(Slow::ReadsOwnResult),
        Some(_) => Ok(found),
    });
    let translated = found.as_ref().ok().map(|found| &*found.translated);
    let is_parallel = translated.is_some_and(|translated| translated.serial_reason.is_none());
    let mut args = declared.clone();
    let precautions = match &usages {
        Some(usages) => runtime.correct_modes(name, &mut args, usages, is_parallel)?,
        None => Vec::new(),
    };

    if translated.is_some() {
        let global = |&bytes| Arg::Global(GlobalArg { bytes, dim: 1, arithmetic: None }, Access::Read);
        args.extend(captured.iter().flatten().map(global));
    }

    let parameters = match translated {
        Some(translated) => translated.parameters(),
        None => value_bytes.iter().map(|&bytes| Parameter { value_bytes: bytes as usize, number: None }).collect(),
    };
    let mut analysis = runtime.analyse_for(&Loop { name: "", set, args: &args }, &parameters);
    analysis.kernel = if runtime.comm().size() > 1 { mark_of(call) } else { KernelMark::default() };

    let target = translated.map(|it| it.target).or_else(registry::most_demanding_target);
    let target = target.map_or(Target::Sequential, |target| runtime.options.target.unwrap_or(target));
    let mut obstacles = Obstacles::of(&found, &Loop { name: "", set, args: &args }, &analysis.pattern, runtime);
    if captured.is_none() {
        obstacles.to_device.get_or_insert(Slow::LostCaptures);
    }
    let site = if call.file.is_null() { String::new() } else { format!("{file}:{}: ", call.line) };
    let slow = obstacles.for_target(target);
    // A precaution that costs the fast path has a notice of its own, as has a Fortran kernel that was not converted.
    let is_unconverted = match &found {
        Ok(found) => !found.translated.bodies.exist() && found.translated.device_source.is_err(),
        Err(why) => matches!(why, Slow::Translator(_)),
    };
    let has_own_notice =
        precautions.iter().any(|it| it.is_in_turn()) || is_unconverted && call.unit.is_null() && !call.name.is_null();
    if let Some((place, why)) = slow.filter(|_| !has_own_notice) {
        runtime.notice(format!("{site}loop {name:?} runs {place}: {why}"));
    }

    let conduct = Conduct {
        usages: usages.as_deref(),
        precautions: &precautions,
        has_state: !is_parallel,
        prints,
        throws,
        compares_addresses,
        keeps_first_of_equals: found.as_ref().is_ok_and(|found| found.translated.bodies.keep_first_of_equals()),
        is_shared_out: target != Target::Sequential,
    };
    analysis.order = runtime.choose_order(&Loop { name, set, args: &args }, &analysis, conduct);

    let choose = |pattern: &Pattern, ban: Option<&str>| {
        let mut choice = match &found {
            _ if matches!(analysis.order, Order::Former | Order::ByTarget(_)) => {
                Choice::own(call, Some("its results depend on the order of its elements, which are renumbered".into()))
            }
            Ok(Found { translated, misfit: None }) => {
                let makes_terms = runtime.options.reproducible || analysis.order == Order::Tallied;
                translated.bodies.choose(call, set, pattern, makes_terms, ban)
            }
            Ok(Found { misfit, .. }) => Choice::own(call, misfit.clone()),
            Err(_) => Choice::own(call, None),
        };
        choice.why_not_faster = slow.map(|(_, why)| why.to_string()).or(choice.why_not_faster);
        choice
    };
    let pattern = runtime.pattern(&args);
    let fastest = choose(&pattern, precautions.first().map(|it| it.misuse()));
    let without_lanes = choose(&pattern, Some("floating-point traps are enabled, or rounding is not to nearest"));

    let mut dats: Vec<usize> = (0..given.len()).filter(|&position| args[position].dat().is_some()).collect();
    dats.sort_unstable_by_key(|&position| given[position].dat);
    dats.dedup_by_key(|position| given[*position].dat);
    let without_variables = |args: &[Arg<'_>]| args.iter().map(|arg| arg.with_variable(|| &[])).collect();
    let for_checking = runtime.options.check.then(|| {
        let mut as_declared = runtime.analyse(&Loop { name: "", set, args: &declared });
        as_declared.kernel = analysis.kernel;
        (without_variables(&declared), as_declared)
    });
    Ok(KnownCall {
        set,
        args: without_variables(&args),
        dats,
        maps,
        site,
        fastest,
        without_lanes,
        threaded: target != Target::Sequential && is_parallel,
        on_device: target.is_device() && obstacles.to_device.is_none(),
        precautions,
        declared: for_checking,
        edited_by_hand: edited_by_hand(&declared, &args),
        // Whatever has kept a kernel from being translated with the others may be a side effect.
        has_side_effects: !is_parallel && registry::most_demanding_target().is_some(),
        translated: found.ok().map(|found| found.translated),
        analysis,
    })
}

/// What keeps a call from each fast path.
struct Obstacles {
    to_threads: Option<Slow>,
    to_device: Option<Slow>,
}

impl Obstacles {
    fn of(found: &Result<Found, Slow>, call: &Loop<'_>, pattern: &Pattern, runtime: &Runtime) -> Self {
        let translated = match found {
            Ok(found) => &found.translated,
            Err(why) => return Self { to_threads: Some(why.clone()), to_device: Some(why.clone()) },
        };
        let position =
            |test: fn(&ArgPattern) -> bool| pattern.0.iter().position(|it| it.kind == Kind::Global && test(it));
        let carried = position(|arg| arg.access == Access::ReadWrite).map(Slow::CarriedGlobal);
        let to_threads = translated.serial_reason.clone().map(Slow::Translator).or(carried);
        let is_opaque_reduction = |arg: &ArgPattern| {
            arg.retyped == Some(Retyped::Bytes) && matches!(arg.access, Access::Increment | Access::Min | Access::Max)
        };
        let to_device = (to_threads.clone())
            .or_else(|| translated.device_source.clone().err().map(Slow::Translator))
            .or_else(|| position(is_opaque_reduction).map(Slow::RetypedReduction))
            .or_else(|| runtime.why_on_host(call, pattern).map(Slow::Launch));
        Self { to_threads, to_device }
    }

    /// Where the call runs and why, if that is not where `target` would have it.
    fn for_target(&self, target: Target) -> Option<(&'static str, &Slow)> {
        match (&self.to_threads, &self.to_device) {
            _ if target == Target::Sequential => None,
            (Some(why), _) if target.is_device() => Some(("on the CPU, on one thread", why)),
            (Some(why), _) => Some(("on one thread", why)),
            (None, Some(why)) if target.is_device() => Some(("on the CPU", why)),
            _ => None,
        }
    }
}

/// The dats that a call declares as written, though its kernel only reads them, in a program that reaches into dats. It
/// may have changed them by hand, and count on this loop to have their halos renewed.
fn edited_by_hand(declared: &[Arg<'_>], corrected: &[Arg<'_>]) -> Vec<DatId> {
    if units::looks().dats == Exposure::Never {
        return Vec::new();
    }
    let pairs =
        std::iter::zip(declared, corrected).filter_map(|(declared, corrected)| declared.dat().zip(corrected.dat()));
    pairs
        .filter(|(declared, corrected)| declared.access.writes() && !corrected.access.writes())
        .map(|it| it.0.dat)
        .collect()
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

/// Whether a kernel reads a variable, by name, as a global or as a capture, that the call also has it write as another global. Only
/// the plain loop, which writes in place, lets it see the changes.
pub fn reads_own_result(translated: &Translated, given: &[op_arg], captured: &Captured<'_>) -> bool {
    let globals = || given.iter().filter(|arg| arg.argtype == OP_ARG_GBL && arg.opt != 0);
    let bytes = |arg: &op_arg| arg.data.addr()..arg.data.addr() + variable_bytes(arg);
    let carried = captured.iter().map(|bytes| bytes.as_ptr().addr()..bytes.as_ptr_range().end.addr());
    let read = globals().filter(|arg| arg.acc == OP_READ).map(bytes).chain(carried);
    let mut written = globals().filter(|arg| arg.acc != OP_READ).map(bytes);
    written.any(|result| {
        read.clone().chain(translated.variables(captured)).any(|it| it.start < result.end && result.start < it.end)
    })
}

fn mark_of(call: &lop2_call) -> KernelMark {
    // A lambda has no address, but a body of its own.
    let code = if call.kernel.is_null() { call.body.map_or(0, |body| body as usize) } else { call.kernel.addr() };
    KernelMark { offset: crate::sys::machine::offset_of_code(code) as u64, is_nameless: call.name.is_null() }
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
