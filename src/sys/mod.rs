//! Small safe adapters over the operating system.

pub mod affinity;
mod buffer;
pub mod console;
pub mod counters;
pub mod dry_run;
pub mod fences;
pub mod files;
pub mod float;
pub mod fork;
pub mod heap;
pub mod huge;
pub mod loader;
pub mod machine;
pub mod metis;
pub mod objects;
pub mod partitioners;
mod pool;
pub mod reentry;
pub mod sanitizer;
mod shared;
pub mod signals;
pub mod termination;
pub mod threads;
pub mod thrown;
mod vectors;

pub use buffer::HostBuffer;
pub use pool::{Gate, Pause, Pool, Team};
pub use shared::Shared;
pub use vectors::{prefetch, with_wide_vectors};
