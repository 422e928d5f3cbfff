//! The plans that run several loops as one step.

use std::rc::Rc;

use super::fronts::Fronts;
use super::fusion::FusionPlan;

/// Which executor runs some consecutive loops of a chain, and how.
#[derive(Clone)]
pub enum ChainPlan {
    /// Each is a step by itself, for this reason.
    LoopByLoop { loops: usize, why: &'static str },
    /// The CPU runs them block by block.
    Fronts(Rc<Fronts>),
    /// The device runs them in fused kernels, where those turn out to be faster.
    Fused(Rc<FusionPlan>),
}

impl ChainPlan {
    /// How many it is for.
    pub fn loops(&self) -> usize {
        match self {
            Self::LoopByLoop { loops, .. } => *loops,
            Self::Fronts(fronts) => fronts.loops(),
            Self::Fused(plan) => plan.loops,
        }
    }
}
