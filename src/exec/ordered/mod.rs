//! Runs loops whose results follow their elements' numbers, and not where those are stored or who runs them.
//! `LOP2_REPRODUCIBLE` sends all loops here.

mod device;
mod executor;
mod host;
mod run;
mod scratch;
mod streams;
mod tallied;
mod tally;
mod tree;
mod worker;

pub use executor::OrderedExecutor;
pub use host::HostBuffers;
pub use tallied::{Runner, Tallied};
