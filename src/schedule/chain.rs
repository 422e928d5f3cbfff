//! The plans that run several loops as one step.

/// Which executor runs some consecutive loops of a chain, and how.
#[derive(Clone)]
pub enum ChainPlan {}

impl ChainPlan {
    /// How many it is for.
    pub fn loops(&self) -> usize {
        match *self {}
    }
}
