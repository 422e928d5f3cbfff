//! Runs steps on a device.

mod claims;
mod counts;
mod executor;
mod hidden;
mod in_order;
mod kernels;
mod launch;
pub(super) mod operators;
mod source;
mod tables;
mod total;
mod trial;

pub(super) use executor::DeviceExecutor;
pub use executor::precompile;
pub(super) use source::OrderedTotal;
