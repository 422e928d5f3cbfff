//! Which CPU bodies a pattern of arguments gets: lanes across elements, vectors within one, or several to be timed.

use lop2_loop_abi::BodyKind;

use crate::call::{Arg, Role};
use crate::dense::Plan as Dense;
use crate::description::{KernelInfo, Unit};
use crate::lanes::Plan as Lanes;
use crate::{dense, lanes, nest};

/// Why a kernel with candidates has no lanes beside them.
const OUTDONE: &str = "the loops within an element run in vectors instead";

pub struct Bodies<'a> {
    pub args: &'a [Arg],
    /// Whether enough is known of the arguments to do better than the untranslated loop.
    pub has_scalar: bool,
    /// The plan for lanes, if any body has them, be that a candidate; or why none does.
    pub traced: Result<Lanes, String>,
    /// What the candidates run. Without it, a scalar candidate is the scalar body.
    pub dense: Option<Dense>,
    pub choice: Choice,
    /// `None` leaves reproducible loops to the call's own body.
    pub reproducible: Option<Reproducible>,
    /// For each parameter, the bytes that the kernel is known to stay within.
    pub extents: Vec<Option<usize>>,
}

/// The body for reproducible loops, which gives every element the same arithmetic.
pub enum Reproducible {
    Scalar,
    Lanes,
    /// Lanes that bind some arguments differently. Tests for that would slow the ordinary ones by some per cent.
    OwnLanes(Box<Lanes>),
}

/// What to emit beside the scalar body.
#[derive(Default)]
pub struct Choice {
    /// Whether to emit lanes that are no candidate.
    has_lanes: bool,
    /// The likeliest to be fastest first. Several are compiled to give the same bits, and timed.
    pub candidates: Vec<BodyKind>,
    /// Whether vectors are also timed against themselves with prefetching, which pays only on a large mesh.
    pub may_look_ahead: bool,
    /// The speed of each over the scalar body's.
    pub estimates: Vec<(BodyKind, f64)>,
}

impl<'a> Bodies<'a> {
    pub fn of(unit: &Unit, kernel: &KernelInfo, args: &'a [Arg], is_forced: bool) -> Self {
        let obstacle = why_no_scalar(kernel, args);
        let has_scalar = obstacle.is_none();
        let entry = kernel.body.clone().and_then(|entry| obstacle.map_or(Ok(entry), Err));
        let mut traced = entry.and_then(|entry| lanes::plan(unit, kernel, entry, args));
        let is_scalar_reproducible = traced.as_ref().is_ok_and(Lanes::only_moves_and_adds);
        let dense = has_scalar.then(|| dense::plan(unit, kernel, args)).flatten();
        let choice = match &dense {
            Some(dense) => with_loops(traced.as_ref().ok(), dense, is_forced),
            None => traced.as_ref().map(|lanes| without_loops(lanes, is_forced)).unwrap_or_default(),
        };
        if traced.is_ok() && !choice.has_lanes && !choice.candidates.contains(&BodyKind::Lanes) {
            traced =
                Err(if choice.candidates.is_empty() { "it moves more data than it computes" } else { OUTDONE }.into());
        }
        let reproducible = match traced.as_ref().ok().filter(|lanes| choice.has_lanes && lanes.can_be_reproducible()) {
            Some(lanes) if lanes.is_rebound() => Some(Reproducible::OwnLanes(lanes.clone().reproducible().into())),
            Some(_) => Some(Reproducible::Lanes),
            None => is_scalar_reproducible.then_some(Reproducible::Scalar),
        };
        Self { args, has_scalar, traced, dense, choice, reproducible, extents: extents(unit, kernel, args) }
    }

    /// The lanes that are no candidate, or why there are none.
    pub fn lanes(&self) -> Result<&Lanes, &str> {
        let lanes = self.traced.as_ref().map_err(String::as_str)?;
        if self.choice.has_lanes { Ok(lanes) } else { Err(OUTDONE) }
    }
}

/// Only those of globals are of use.
fn extents(unit: &Unit, kernel: &KernelInfo, args: &[Arg]) -> Vec<Option<usize>> {
    let has_globals = args.iter().any(|arg| !matches!(arg.role, Some(Role::Dat(_) | Role::Index)));
    let entry = kernel.body.as_ref().ok().filter(|_| has_globals);
    let nest = entry.and_then(|&entry| nest::of(&unit.program, entry, &kernel.params, &vec![true; args.len()]).ok());
    nest.map_or_else(|| vec![None; args.len()], |nest| nest.extents(args.len()))
}

fn why_no_scalar(kernel: &KernelInfo, args: &[Arg]) -> Option<String> {
    const UNSEEN: &str =
        "the source does not show how one of its arguments is made; write op_arg_dat or its kin in the call";
    if let Some(param) = kernel.params.iter().find(|param| param.value_type == "void") {
        return Some(format!("it takes `{}` as `void *`; give that its type", param.name));
    }
    args.iter().any(|arg| arg.role.is_none() || arg.slots.is_none()).then(|| UNSEEN.into())
}

fn without_loops(lanes: &Lanes, is_forced: bool) -> Choice {
    if is_forced || !lanes.is_worth_timing() {
        return Choice { has_lanes: is_forced || lanes.pays(), ..Choice::default() };
    }
    let mut candidates = vec![BodyKind::Lanes, BodyKind::Scalar];
    candidates.rotate_left(usize::from(lanes.speedup < 1.0));
    Choice { candidates, estimates: vec![(BodyKind::Lanes, lanes.speedup)], ..Choice::default() }
}

/// For a kernel with loops of its own.
fn with_loops(lanes: Option<&Lanes>, dense: &Dense, is_forced: bool) -> Choice {
    let mut estimates = vec![(BodyKind::Scalar, dense.scalar_speedup)];
    estimates.extend((!dense.sweeps.is_empty()).then_some((BodyKind::Vectors, dense.speedup)));
    estimates.extend(lanes.filter(|lanes| is_forced || lanes.pays()).map(|lanes| (BodyKind::Lanes, lanes.speedup)));
    estimates.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (best, speedup) = estimates[0];
    let is_exact = |it: &BodyKind| *it != BodyKind::Lanes || lanes.is_some_and(Lanes::keeps_order);
    // The estimates are for rows that are in the cache. Lanes that prefetch can gain several times that on a large mesh.
    // Nor do the two estimates agree on what a compiler makes of a product with a matrix.
    let has_products = dense.sweeps.values().any(|sweep| sweep.has_loops);
    let may_surprise = |it: BodyKind| it == BodyKind::Lanes && (has_products || lanes.is_some_and(Lanes::looks_ahead));
    let may_win = |(other, own): &&(BodyKind, f64)| own * doubt(best, *other) > speedup || may_surprise(*other);
    let close = estimates.iter().filter(|it| is_forced || may_win(it)).map(|it| it.0);
    let candidates: Vec<BodyKind> = close.clone().filter(is_exact).collect();
    // Lanes that sum in another order cannot be timed against the others, so they must be sure to beat scalar code.
    let beats_scalar = speedup >= doubt(best, BodyKind::Scalar);
    let is_alone = close.count() == 1;
    let has_lanes = best == BodyKind::Lanes && (is_alone || !is_exact(&best) && beats_scalar);
    let adds_nothing = dense.specialisation.cases.is_empty() && dense.scalar_speedup < doubt(best, BodyKind::Scalar);
    let may_look_ahead = !dense.far_rows.is_empty() && candidates.contains(&BodyKind::Vectors);
    match &candidates[..] {
        _ if is_forced => Choice { has_lanes: lanes.is_some(), candidates, may_look_ahead, estimates },
        _ if has_lanes => Choice { has_lanes, ..Choice::default() },
        [BodyKind::Scalar] if adds_nothing => Choice::default(),
        _ => Choice { has_lanes, candidates, may_look_ahead, estimates },
    }
}

/// By how much one estimate must lead another to be trusted. That of vectors is the more hopeful, as it knows neither
/// what the compiler makes of the user's loops nor how short they may be.
fn doubt(leader: BodyKind, other: BodyKind) -> f64 {
    match (leader, other) {
        (BodyKind::Lanes, BodyKind::Vectors) => 1.15,
        (BodyKind::Vectors, BodyKind::Lanes) => 1.6,
        (BodyKind::Vectors, BodyKind::Scalar) => 2.0,
        _ => 1.4,
    }
}
