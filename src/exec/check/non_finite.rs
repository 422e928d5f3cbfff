//! NaNs and infinities that an element makes, as opposed to those that it passes on.

use super::finding::{Finding, Topic};
use super::sandbox::{Sandbox, Spot};
use crate::base::Access;

/// The first that the element on the sandbox leaves in the snapshot `after`.
pub fn find(sandbox: &Sandbox<'_>, after: &[u8], reports_given: bool) -> Option<Finding> {
    let is_result = |spot: &&Spot<'_>| {
        spot.access != Access::Work && sandbox.subject.is_kept(spot.slot.table, spot.row, sandbox.element)
    };
    sandbox.outputs().filter(is_result).find_map(|spot| {
        let values = spot.slot.ty.reals(sandbox.row(spot)).zip(spot.slot.ty.reals(&after[spot.slot.place.clone()]));
        values.enumerate().find_map(|(index, (old, new))| {
            if new.is_finite() || new == old || (new.is_nan() && old.is_nan()) {
                return None;
            }
            // An infinity explains another, but only a NaN explains a NaN.
            let explains = |given: f64| given.is_nan() || (given.is_infinite() && new.is_infinite());
            let mut inputs = sandbox.spots.iter().filter(|input| input.access.reads());
            let source = inputs.find(|input| input.slot.ty.reals(sandbox.row(input)).any(explains));
            let (topic, position, what) = match source {
                None if new.is_nan() => (Topic::NonFinite, spot.position, format!("makes its value {index} NaN")),
                None => (Topic::NonFinite, spot.position, format!("makes its value {index} infinity ({new})")),
                Some(input) if new.is_nan() && reports_given => {
                    (Topic::GivenNan, input.position, "passes on a NaN that it already holds".into())
                }
                Some(_) => return None,
            };
            Some(sandbox.subject.finding(topic, sandbox.element, Some(position), format_args!("the kernel {what}")))
        })
    })
}
