//! Plans *fronts*: the CPU's threads run a chain's loops block by block, each loop close behind the one before, while the
//! rows are still in their caches. A thread waits only for the blocks that it needs, and the order is the same in every run.

mod blocks;
mod division;
mod graph;
mod plan;
mod planner;
mod signature;
mod simulation;
#[cfg(test)]
mod tests;

pub use plan::{Fronts, Instruction, Records, Round};
pub use planner::FrontPlanner;
