//! Small safe adapters over the operating system.

pub mod affinity;
pub(crate) mod background;
mod buffer;
pub(crate) mod console;
pub mod counters;
pub(crate) mod dry_run;
pub(crate) mod fences;
pub mod files;
pub(crate) mod float;
pub(crate) mod fork;
pub(crate) mod heap;
pub mod huge;
pub(crate) mod loader;
pub(crate) mod machine;
pub(crate) mod metis;
pub(crate) mod objects;
pub(crate) mod partitioners;
mod pool;
pub(crate) mod reentry;
pub(crate) mod sanitizer;
pub(crate) mod signals;
pub(crate) mod termination;
pub(crate) mod threads;
pub(crate) mod thrown;
mod vectors;

pub(crate) use buffer::{HostBuffer, Shared};
pub(crate) use pool::{Gate, Partner, Pool, Team};
pub(crate) use vectors::{prefetch, with_wide_vectors};
