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
mod pacing;
mod programs;
mod source;
mod staging;
mod tables;
mod totals;
mod trial;

pub(super) use executor::DeviceExecutor;
pub(super) use fused::{FusedChains, FusedKernel, Part};
pub use pacing::{gains_by_graphs, should_start_now};
pub use programs::precompile;
pub(super) use source::OrderedTotal;
pub(super) use totals::AwaitedTotal;
