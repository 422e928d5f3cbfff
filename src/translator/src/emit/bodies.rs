//! Which CPU bodies a pattern of arguments gets: lanes across elements, vectors within one, or several to be timed.

use lop2_loop_abi::BodyKind;

use super::abi::{self, enumerator, initialiser};
use super::{Names, dense, lanes, spell};
use crate::dense::Plan as Dense;
use crate::description::{Arg, Kernel, Unit};
use crate::lanes::Plan as Lanes;

/// Why a kernel with candidates has no lanes beside them.
pub const OUTDONE: &str = "the loops within an element run in vectors instead";

/// What to emit beside the scalar body.
#[derive(Default)]
pub struct Choice {
    /// Whether to emit lanes that are no candidate.
    pub has_lanes: bool,
    /// The likeliest to be fastest first. Several are compiled to give the same bits, and timed.
    pub candidates: Vec<BodyKind>,
    /// Whether vectors are also timed against themselves with prefetching, which pays only on a large mesh.
    may_look_ahead: bool,
    estimates: String,
}

/// `is_forced` emits all that can run, for tests.
pub fn choose(lanes: Option<&Lanes>, dense: Option<&Dense>, is_forced: bool) -> Choice {
    let Some(dense) = dense else {
        if !is_forced && lanes.is_some_and(Lanes::is_worth_timing) {
            let speedup = lanes.map_or(0.0, Lanes::speedup);
            let mut candidates = vec![BodyKind::Lanes, BodyKind::Scalar];
            candidates.rotate_left(usize::from(speedup < 1.0));
            return Choice {
                has_lanes: false,
                candidates,
                may_look_ahead: false,
                estimates: format!("Lanes {speedup:.2}"),
            };
        }
        return Choice { has_lanes: lanes.is_some_and(|lanes| is_forced || lanes.pays()), ..Choice::default() };
    };
    let mut speedups = vec![(BodyKind::Scalar, dense.scalar_speedup)];
    speedups.extend((!dense.sweeps.is_empty()).then_some((BodyKind::Vectors, dense.speedup)));
    speedups.extend(lanes.filter(|lanes| is_forced || lanes.pays()).map(|lanes| (BodyKind::Lanes, lanes.speedup())));
    speedups.sort_by(|a, b| b.1.total_cmp(&a.1));
    let estimates = spell::list(speedups.iter().map(|(candidate, speedup)| format!("{candidate:?} {speedup:.2}")));
    let (best, speedup) = speedups[0];
    let is_exact = |it: &BodyKind| *it != BodyKind::Lanes || lanes.is_some_and(Lanes::keeps_order);
    // The estimates are for rows that are in the cache. Lanes that prefetch can gain several times that on a large mesh.
    // Nor do the two estimates agree on what a compiler makes of a product with a matrix.
    let has_products = dense.sweeps.values().any(|sweep| sweep.has_loops);
    let may_surprise = |it: BodyKind| it == BodyKind::Lanes && (has_products || lanes.is_some_and(Lanes::looks_ahead));
    let may_win = |(rival, own): &&(BodyKind, f64)| own * doubt(best, *rival) > speedup || may_surprise(*rival);
    let close = speedups.iter().filter(|it| is_forced || may_win(it)).map(|it| it.0);
    let candidates: Vec<BodyKind> = close.clone().filter(is_exact).collect();
    // Lanes that sum in another order cannot be timed against the others, so they must be sure to beat scalar code.
    let beats_scalar = speedup >= doubt(best, BodyKind::Scalar);
    let has_lanes = best == BodyKind::Lanes && (close.count() == 1 || !is_exact(&best) && beats_scalar);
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
fn doubt(leader: BodyKind, rival: BodyKind) -> f64 {
    match (leader, rival) {
        (BodyKind::Lanes, BodyKind::Vectors) => 1.15,
        (BodyKind::Vectors, BodyKind::Lanes) => 1.6,
        (BodyKind::Vectors, BodyKind::Scalar) => 2.0,
        _ => 1.4,
    }
}

impl Choice {
    /// Lanes, if any body is to have them.
    pub fn admit(&self, lanes: Lanes) -> Result<Lanes, String> {
        match self.has_lanes || self.candidates.contains(&BodyKind::Lanes) {
            true => Ok(lanes),
            false => {
                Err(if self.candidates.is_empty() { "it moves more data than it computes" } else { OUTDONE }.into())
            }
        }
    }

    /// The definition of `candidates`, after what that needs.
    pub fn code(
        &self,
        lanes: Option<&Lanes>,
        plan: Option<&Dense>,
        source: (&Unit, &Kernel, &[Arg]),
        names: &mut Names,
    ) -> String {
        let (unit, kernel, args) = source;
        let mut text = plan.map_or(String::new(), |plan| dense::elements(plan, unit, kernel, args, names));
        let has_vectors = self.candidates.contains(&BodyKind::Vectors);
        let body = |width, cases, looks_ahead| {
            plan.map_or("plain".into(), |plan| dense::body(plan, width, cases, looks_ahead))
        };
        let in_vectors = body("LOP2_VECTOR_BYTES", usize::MAX, false);
        // As the rival of vectors, it is worth the time to compile only the likeliest case.
        let in_scalars = body("0", if has_vectors { 1 } else { usize::MAX }, false);
        if plan.is_none() {
            text += "\nconstexpr lop2_body plain = scalar;";
        }
        if let Some(lanes) = lanes.filter(|_| self.candidates.contains(&BodyKind::Lanes)) {
            // What is left over of a batch must have the same bits too.
            text += &format!(
                "\nnamespace across {{\nconstexpr lop2_body scalar = {};{}}} // namespace across\n",
                if has_vectors { &in_vectors } else { &in_scalars },
                lanes::body(lanes, &unit.program, names)
            );
        }
        let mut list = Vec::new();
        for &kind in &self.candidates {
            let body = match kind {
                BodyKind::Lanes => "across::lanes",
                BodyKind::Vectors => &in_vectors,
                BodyKind::Scalar => &in_scalars,
            };
            list.push(initialiser!(lop2_candidate { body: body, kind: enumerator(kind) }));
        }
        if self.may_look_ahead {
            let body = body("LOP2_VECTOR_BYTES", usize::MAX, true);
            list.push(initialiser!(lop2_candidate { body: body, kind: enumerator(BodyKind::Vectors) }));
        }
        text += &format!("// Estimated speeds, over the scalar body's: {}.\n", self.estimates);
        text += &abi::array("lop2_candidate", "candidates", list);
        if self.candidates.len() > 1 { format!("\nLOP2_BEGIN_UNFUSED{text}LOP2_END_UNFUSED\n") } else { text }
    }

    /// The number of candidates, as C++.
    pub fn count(&self) -> String {
        let count = self.candidates.len() + usize::from(self.may_look_ahead);
        if self.candidates.len() > 1 { format!("lop2::dense::with_same_bits({count})") } else { count.to_string() }
    }

    /// For `--explain`. `None` if there are no candidates.
    pub fn explanation(&self, plan: Option<&Dense>) -> Option<String> {
        if self.has_lanes && !self.candidates.contains(&BodyKind::Lanes) {
            return None;
        }
        let name = |candidate: &BodyKind| match candidate {
            BodyKind::Lanes => "SIMD lanes",
            BodyKind::Vectors => "vectors within an element",
            BodyKind::Scalar => "scalar",
        };
        let names: Vec<&str> = self.candidates.iter().map(name).collect();
        let mut text = match names.split_last()? {
            (only, []) => (*only).to_owned(),
            (last, others) => format!("{} or {last}, whichever times faster", others.join(", ")),
        };
        let Some(plan) = plan else { return Some(text) };
        let case = |case: &Vec<i64>| {
            let numbers: Vec<String> = case.iter().filter(|number| **number > 0).map(i64::to_string).collect();
            numbers.join(" and ")
        };
        if self.may_look_ahead {
            text += "; prefetching if that times faster";
        }
        if !plan.specialisation.cases.is_empty() {
            text += &format!("; specialised for counts of {}", spell::list(plan.specialisation.cases.iter().map(case)));
        }
        text.extend(plan.detour.as_ref().map(|reason| format!("; scalar for elements where {reason}")));
        Some(text)
    }
}
