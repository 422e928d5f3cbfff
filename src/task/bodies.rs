//! The translated bodies that run a kernel on the CPU, and which of them is the fastest that is right for a call.

use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use lop2_loop_abi::{lop2_arg_spec, lop2_body, lop2_candidate, lop2_loop_spec};

use super::Callee;
use super::candidates::{Candidates, Contest};
use crate::base::{Access, SetId};
use crate::pattern::{ArgPattern, Kind, Pattern};

/// How a body must be called for every element to get the same arithmetic. Compilers fuse multiplications with
/// additions as they see fit, and may see that differently in a vector loop and in its remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// On whole batches of SIMD lanes. It adds each element's increments to a row in one step.
    Lanes,
    /// On any range.
    Ranges,
    /// On one element at a time.
    Elements,
}

/// The bodies for one pattern of arguments. `lop2_loop_spec` describes each.
pub struct Bodies {
    scalar: lop2_body,
    lanes: lop2_body,
    candidates: Candidates,
    reproducible: lop2_body,
    reproducible_in_lanes: bool,
    lanes_dims: Vec<c_int>,
    in_order: Vec<bool>,
    /// Why there are no lanes.
    scalar_reason: String,
}

#[derive(Clone)]
pub struct Choice {
    /// `None` stands for the call's own.
    pub body: lop2_body,
    pub grain: Grain,
    /// What the profile calls it.
    pub name: &'static str,
    pub why_not_faster: Option<Rc<str>>,
    /// Bodies with the same bits, of which the fastest takes the place of `body`.
    pub contest: Option<Arc<Contest>>,
}

impl Choice {
    /// The body that `op_par_loop` brings, which takes any arguments.
    pub fn own(callee: &Callee, why: Option<String>) -> Self {
        Self { body: None, grain: own_grain(callee), name: "scalar", why_not_faster: why.map(Rc::from), contest: None }
    }
}

/// The call's own body reaches a function through a pointer, but a lambda may be compiled into its loop.
fn own_grain(callee: &Callee) -> Grain {
    if callee.address == 0 { Grain::Elements } else { Grain::Ranges }
}

impl Bodies {
    /// Those of a translated loop, whose arrays and reason for having no lanes have been read.
    pub fn new(
        spec: &lop2_loop_spec,
        args: &[lop2_arg_spec],
        candidates: &[lop2_candidate],
        scalar_reason: String,
    ) -> Self {
        Self {
            candidates: Candidates::new(candidates, args),
            scalar: spec.scalar,
            lanes: spec.lanes,
            reproducible: spec.reproducible,
            reproducible_in_lanes: spec.reproducible_in_lanes,
            lanes_dims: args.iter().map(|arg| arg.lanes_dim).collect(),
            in_order: args.iter().map(|arg| arg.in_order).collect(),
            scalar_reason,
        }
    }

    /// Whether there are any, so that it matters which pattern they are for.
    pub fn exist(&self) -> bool {
        self.scalar.is_some()
    }

    /// Whether the kernel leaves a tie for a minimum or maximum to the earlier element, as it must to get lanes.
    pub fn keep_first_of_equals(&self) -> bool {
        self.lanes.is_some()
    }

    /// Whether there are lanes, and they fit the dims that the translator could only infer.
    pub fn have_lanes_for(&self, pattern: &Pattern) -> bool {
        self.lanes.is_some() && self.first_unfit_dim(pattern).is_none()
    }

    fn first_unfit_dim(&self, pattern: &Pattern) -> Option<usize> {
        let fits = |arg: &ArgPattern, dim: usize| match (arg.kind, arg.access) {
            (Kind::Inactive, _) => true,
            (Kind::Global, Access::Read) => arg.dim >= dim,
            _ => dim == 0 || arg.dim == dim,
        };
        std::iter::zip(&pattern.0, &self.lanes_dims).position(|(arg, &dim)| !fits(arg, dim as usize))
    }

    /// Why lanes cannot run a call that these bodies admit.
    fn why_no_lanes(&self, pattern: &Pattern) -> Option<String> {
        self.lanes.map_or(Some(self.scalar_reason.clone()), |_| self.why_lanes_misfit(pattern))
    }

    fn why_lanes_misfit(&self, pattern: &Pattern) -> Option<String> {
        if !pattern.allows_lanes(|position| self.in_order.get(position) == Some(&true)) {
            return Some("it writes a dat that also stands in another argument or slot".into());
        }
        if pattern.is_sequential() {
            return Some("each element sees what the one before has left in a global".into());
        }
        let position = self.first_unfit_dim(pattern)?;
        let dim = pattern.0[position].dim;
        let inferred = self.lanes_dims[position];
        Some(format!(
            "argument {position} has dim {dim}, and the lanes were made for {inferred}; give it as a constant"
        ))
    }

    /// The fastest body for a call that these bodies admit. `ban` is a reason, beyond its pattern, to keep out of lanes.
    /// If each element `makes_terms` of its own, all must get the same arithmetic.
    pub fn choose(
        &self,
        callee: &Callee,
        set: SetId,
        pattern: &Pattern,
        makes_terms: bool,
        ban: Option<&str>,
    ) -> Choice {
        // Translated bodies keep globals in registers.
        if pattern.has_aliased_globals() {
            return Choice::own(callee, Some("a variable that it writes stands in two arguments".into()));
        }
        let why_no_lanes = self.why_no_lanes(pattern).or(ban.map(str::to_owned));
        let lanes = |body, grain| Choice { body, grain, name: "lanes", ..Choice::own(callee, None) };
        let scalar = |body, grain, why| Choice { body, grain, ..Choice::own(callee, why) };
        if !makes_terms {
            let lanes_fit = self.why_lanes_misfit(pattern).is_none();
            let why_no_lanes = match (self.candidates.pick(set, pattern, lanes_fit), ban) {
                (Some(Ok(contest)), None) => return Choice { contest: Some(contest), ..Choice::own(callee, None) },
                (Some(Err(why)), None) => why_no_lanes.and(Some(why)),
                (Some(_), Some(ban)) => Some(ban.to_owned()),
                (None, _) => why_no_lanes,
            };
            return match why_no_lanes {
                None => lanes(self.lanes, own_grain(callee)),
                why => scalar(self.scalar, own_grain(callee), why),
            };
        }
        if self.reproducible_in_lanes && why_no_lanes.is_none() && !pattern.needs_colours() {
            return lanes(self.reproducible, Grain::Lanes);
        }
        let why = why_no_lanes.or_else(|| Some("its lanes could show where its elements are stored".into()));
        match self.reproducible.filter(|_| !self.reproducible_in_lanes) {
            Some(reproducible) => scalar(Some(reproducible), Grain::Ranges, why),
            None => Choice::own(callee, why),
        }
    }
}
