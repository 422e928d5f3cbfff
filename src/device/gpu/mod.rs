//! A real GPU, through its vendor's driver.

mod compiler;
mod context;
mod cupti;
mod device;
mod driver;
mod graph;
mod module;
mod vendor;

pub use compiler::RuntimeCompiler;
pub use device::Gpu;
pub use vendor::{CUDA, HIP, Vendor};
