//! Runs a chain's loops in fused kernels. `chains` follows a chain from its plan to the route that it settles on.

mod chains;
mod compiling;
mod launch;
mod memory;
mod route;
mod trial;

pub use chains::FusedChains;
pub use route::{FusedKernel, Part};
