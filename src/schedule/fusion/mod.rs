//! Which loops of a chain share a device kernel, and which run from the side of the rows that they change.
//!
//! `forms` finds how each loop could be a stage, `grouping` cuts the chain into kernels, and `kernel` describes one,
//! with the loads and stores that `values` leaves it. A plan has the kernels of several groupings. The executor times them, and `arrangement` says how its choice then runs.

mod arrangement;
mod forms;
mod grouping;
mod inverse;
mod kernel;
mod member;
mod plan;
mod planner;
#[cfg(test)]
mod tests;
mod values;

pub use arrangement::{Destination, Placement};
pub use inverse::InverseMap;
pub use kernel::KernelPlan;
pub use plan::FusionPlan;
pub use planner::FusionPlanner;
