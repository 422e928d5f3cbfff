//! The first time that a call is seen: settles how its kernel uses its arguments, where it runs, and through which body.

use std::ffi::c_int;
use std::rc::Rc;

use lop2_loop_abi::{LOP2_TAKES_CONST, LOP2_TAKES_TO_ADD, LOP2_TAKES_TO_ASSIGN, LOP2_TAKES_VECTOR, Reading};

use super::access_modes::correct_modes;
use super::bodies::Choice;
use super::checked::reads_own_result;
use super::meetings::Meetings;
use super::obstacles::Obstacles;
use super::order::{self, Behaviour};
use super::registry::Found;
use super::slow::Slow;
use super::waiting::{Copies, Standing};
use super::{
    Analysis, Arg, CallSite, Care, Change, CheckedCall, GlobalArg, KernelIdentity, Loop, Order, Precaution, Translated,
    Usage, Variable, pattern_of,
};
use crate::base::{Access, DatId, Result, SetId, Target};
use crate::pattern::{Parameter, Pattern};
use crate::store::Store;
use crate::sys::machine;

/// What is known of the whole program.
#[derive(Clone, Copy)]
pub struct Program {
    /// The most demanding target of its translated loops, if it has any.
    pub target: Option<Target>,
    /// Whether it may reach into the arrays of its dats.
    pub touches_dats: bool,
}

/// Collective. Checks a call whose `declared` arguments have each passed the rules.
pub fn check(
    store: &mut Store,
    meetings: &mut Meetings,
    program: Program,
    site: &CallSite<'_>,
    found: Result<Found, Slow>,
    set: SetId,
    declared: Vec<Arg>,
) -> Result<CheckedCall> {
    let usages = match &found {
        Ok(found) => Some(found.translated.usages.clone()),
        Err(_) => site.takes.iter().map(usage_of_type).collect(),
    };
    let effects = found.as_ref().map_or(0, |found| found.translated.effects);
    let (found, captured) = with_captures(found, site, &declared);
    let translated = found.as_ref().ok().map(|found| &*found.translated);
    let is_parallel = translated.is_some_and(Translated::is_parallel);

    let mut args = declared.clone();
    let precautions = match &usages {
        Some(usages) => correct_modes(store, site.name, &mut args, usages, is_parallel)?,
        None => Vec::new(),
    };
    let as_global =
        |bytes: &Variable| Arg::Global(GlobalArg { bytes: bytes.clone(), dim: 1, arithmetic: None }, Access::Read);
    args.extend(captured.iter().flatten().map(as_global));
    let call = Loop { name: site.name, set, args: &args };
    let analysis = Analysis::of(store, &call, &parameters(translated, site));

    let options = &store.context.options;
    let target = translated.map(|it| it.target).or(program.target);
    let target = target.map_or(Target::Sequential, |target| options.target.unwrap_or(target));
    let mut obstacles = Obstacles::of(&found, &call, &analysis.pattern, options);
    if captured.is_none() {
        obstacles.to_device.get_or_insert(Slow::LostCaptures);
    }
    let place_in_source = if site.file.is_empty() { String::new() } else { format!("{}:{}: ", site.file, site.line) };
    let slow = obstacles.for_target(target);
    if let Some((place, why)) = slow.filter(|_| !has_own_notice(&found, site, &precautions)) {
        store.context.notices.notice(format!("{place_in_source}loop {:?} runs {place}: {why}", site.name));
    }

    let behaviour = Behaviour {
        usages: usages.as_deref(),
        precautions: &precautions,
        effects,
        has_state: !is_parallel,
        keeps_first_of_equals: translated.is_some_and(|it| it.bodies.keep_first_of_equals()),
        is_shared_out: target != Target::Sequential,
    };
    let order = order::choose(store, meetings, &call, &analysis, behaviour)?;
    let pattern = pattern_of(store, &args);
    let body = |order: Order, ban: Option<&str>| {
        let choice = choose_body(&found, site, set, &pattern, order, ban);
        Choice { why_not_faster: slow.map(|(_, why)| why.to_string().into()).or(choice.why_not_faster), ..choice }
    };
    let copies = translated.map(|it| Copies::of(it, &args, &pattern)).unwrap_or_default();
    Ok(CheckedCall {
        fastest: body(order, precautions.first().map(|it| &*it.misuse)),
        without_lanes: body(order, Some("floating-point traps are enabled, or rounding is not to nearest")),
        // Another rank may read what this one discards.
        untallied: (order == Order::Tallied && store.comm().size() == 1).then(|| body(Order::Stored, None)),
        threaded: target != Target::Sequential && is_parallel,
        on_device: target.is_device() && obstacles.to_device.is_none(),
        // Whatever has kept a kernel from being translated with the others may be a side effect.
        has_side_effects: !is_parallel && program.target.is_some(),
        edited_by_hand: if program.touches_dats { only_declared_as_written(&declared, &args) } else { Vec::new() },
        standing: Standing::of(translated, &precautions, &copies),
        leads_alone: Default::default(),
        copies,
        identity: if store.comm().size() > 1 { identity_of(site) } else { KernelIdentity::default() },
        translated: found.ok().map(|found| found.translated),
        taken_bytes: site.value_bytes.to_vec(),
        site: place_in_source,
        name: Default::default(),
        args: Rc::from(args),
        set,
        analysis,
        declared,
        precautions,
        order,
    })
}

/// The translation, as far as this call's captures let it serve; and those, unless they cannot be found.
fn with_captures(
    found: Result<Found, Slow>,
    site: &CallSite<'_>,
    declared: &[Arg],
) -> (Result<Found, Slow>, Option<Vec<Variable>>) {
    let Ok(found) = found else { return (found, None) };
    match site.callee.locate(found.translated.captures) {
        None => (Ok(Found { misfit: Some(Slow::LostCaptures.to_string()), ..found }), None),
        Some(captured) if reads_own_result(&found.translated, declared, &captured) => (Err(Slow::ReadsOwnResult), None),
        captured => (Ok(found), captured),
    }
}

fn parameters(translated: Option<&Translated>, site: &CallSite<'_>) -> Vec<Parameter> {
    let of_size = |&bytes: &c_int| Parameter { value_bytes: bytes as usize, number: None };
    translated.map_or_else(|| site.value_bytes.iter().map(of_size).collect(), Translated::parameters)
}

/// A precaution that costs the fast path has a notice of its own, as has a Fortran kernel that was not converted.
fn has_own_notice(found: &Result<Found, Slow>, site: &CallSite<'_>, precautions: &[Precaution]) -> bool {
    let is_unconverted = match found {
        Ok(found) => !found.translated.bodies.exist() && found.translated.device_source.is_err(),
        Err(why) => matches!(why, Slow::Translator(_)),
    };
    let is_translated_fortran = site.is_fortran && !site.is_nameless;
    precautions.iter().any(|it| it.care == Care::InTurn) || is_unconverted && is_translated_fortran
}

/// `ban` is a reason to keep out of lanes.
fn choose_body(
    found: &Result<Found, Slow>,
    site: &CallSite<'_>,
    set: SetId,
    pattern: &Pattern,
    order: Order,
    ban: Option<&str>,
) -> Choice {
    let callee = &site.callee;
    match (found, order) {
        (_, Order::Former | Order::ByTarget(_)) => {
            Choice::own(callee, Some("its results depend on the order of its elements, which are renumbered".into()))
        }
        (Ok(Found { translated, misfit: None }), _) => {
            translated.bodies.choose(callee, set, pattern, order != Order::Stored, ban)
        }
        (Ok(Found { misfit, .. }), _) => Choice::own(callee, misfit.clone()),
        (Err(_), _) => Choice::own(callee, None),
    }
}

/// The dats that a call declares as written, though its kernel only reads them. A program that reaches into dats may have
/// changed them by hand, and count on this loop to have their halos renewed.
fn only_declared_as_written(declared: &[Arg], corrected: &[Arg]) -> Vec<DatId> {
    let pairs =
        std::iter::zip(declared, corrected).filter_map(|(declared, corrected)| declared.dat().zip(corrected.dat()));
    pairs
        .filter(|(declared, corrected)| declared.access.writes() && !corrected.access.writes())
        .map(|it| it.0.dat)
        .collect()
}

fn identity_of(site: &CallSite<'_>) -> KernelIdentity {
    KernelIdentity { offset: machine::offset_of_code(site.callee.code()) as u64, is_nameless: site.is_nameless }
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
