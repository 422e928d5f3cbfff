//! Runs steps on a device. `executor` follows a loop from its call to its launches.

mod buffers;
mod colours;
mod conflicts;
mod counts;
mod executor;
mod fused;
mod kernels;
mod launch;
mod numbers;
pub(super) mod operators;
mod programs;
mod replay;
mod source;
mod staging;
mod tables;
mod totals;
mod trial;

pub(super) use executor::DeviceExecutor;
pub(super) use fused::{FusedChains, FusedKernel, Part};
pub use programs::precompile;
pub use replay::gains_by_graphs;
pub(super) use source::OrderedTotal;
pub(super) use totals::AwaitedTotal;
