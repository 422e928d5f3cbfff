//! The CPU bodies for one pattern of arguments.

use lop2_loop_abi::BodyKind;

use super::names::Names;
use super::{dense, lanes, scalar, spec};
use crate::abi::{enumerator, initialiser};
use crate::description::{Callee, KernelInfo, Unit};
use crate::plan::{Bodies, Reproducible};
use crate::{abi, spell};

pub fn all(unit: &Unit, kernel: &KernelInfo, bodies: &Bodies, names: &mut Names) -> String {
    let mut text = String::new();
    if !bodies.args.is_empty() {
        let specs = (0..bodies.args.len()).map(|at| spec::of_arg(kernel, bodies, at));
        text += &abi::array("lop2_arg_spec", "arg_specs", specs);
    }
    if bodies.has_scalar {
        text += &match kernel.callee {
            Callee::Opaque(_) => "\n[[maybe_unused]] constexpr lop2_body scalar = lop2::own_body;\n".into(),
            _ => format!("\n{}", scalar::body(bodies.args, &kernel.params)),
        };
    }
    match bodies.choice.candidates.len() {
        0 => {}
        1 => text += &candidates(unit, kernel, bodies, names),
        _ => text += &format!("\nLOP2_BEGIN_UNFUSED{}LOP2_END_UNFUSED\n", candidates(unit, kernel, bodies, names)),
    }
    if let Ok(plan) = bodies.lanes() {
        text += &lanes::body(plan, &unit.program, names);
    }
    if let Some(Reproducible::OwnLanes(plan)) = &bodies.reproducible {
        let body = lanes::body(plan, &unit.program, names);
        text += &format!("\nnamespace reproducible {{{body}}} // namespace reproducible\n");
    }
    text
}

/// The definition of `candidates`, after what that needs.
fn candidates(unit: &Unit, kernel: &KernelInfo, bodies: &Bodies, names: &mut Names) -> String {
    let Bodies { args, choice, dense: plan, .. } = bodies;
    let mut text = match plan {
        Some(plan) => dense::elements(plan, unit, kernel, args, names),
        None => "\nconstexpr lop2_body plain = scalar;".into(),
    };
    let has_vectors = choice.candidates.contains(&BodyKind::Vectors);
    let body = |width, cases, looks_ahead| {
        plan.as_ref().map_or("plain".into(), |plan| dense::body(plan, width, cases, looks_ahead))
    };
    let in_vectors = body("LOP2_VECTOR_BYTES", usize::MAX, false);
    // Beside vectors, it is worth the time to compile only the likeliest case.
    let in_scalars = body("0", if has_vectors { 1 } else { usize::MAX }, false);
    if let Some(lanes) = bodies.traced.as_ref().ok().filter(|_| choice.candidates.contains(&BodyKind::Lanes)) {
        // What is left over of a batch must have the same bits too.
        let scalar = if has_vectors { &in_vectors } else { &in_scalars };
        let lanes = lanes::body(lanes, &unit.program, names);
        text +=
            &format!("\nnamespace across {{\nconstexpr lop2_body scalar = {scalar};{lanes}}} // namespace across\n");
    }
    let candidate = |body: &str, kind| initialiser!(lop2_candidate { body: body, kind: enumerator(kind) });
    let list = choice.candidates.iter().map(|&kind| match kind {
        BodyKind::Lanes => candidate("across::lanes", kind),
        BodyKind::Vectors => candidate(&in_vectors, kind),
        BodyKind::Scalar => candidate(&in_scalars, kind),
    });
    let ahead =
        choice.may_look_ahead.then(|| candidate(&body("LOP2_VECTOR_BYTES", usize::MAX, true), BodyKind::Vectors));
    let estimates = spell::list(choice.estimates.iter().map(|(kind, speedup)| format!("{kind:?} {speedup:.2}")));
    text += &format!("// Estimated speeds, over the scalar body's: {estimates}.\n");
    text + &abi::array("lop2_candidate", "candidates", list.chain(ahead))
}
