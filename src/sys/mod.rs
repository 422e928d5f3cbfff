//! Small safe adapters over the operating system.

pub mod affinity;
mod buffer;
pub mod console;
pub mod files;
pub mod heap;
pub mod huge;
pub mod metis;
pub mod partitioners;
mod pool;

pub use buffer::HostBuffer;
pub use pool::{Pool, Team};
