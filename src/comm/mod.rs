//! How ranks talk. A serial run is the one-rank case, and tests run ranks as threads.

pub(crate) mod aggregates;
mod communicator;
mod history;
pub(crate) mod in_step;
mod messages;
#[cfg(feature = "mpi")]
pub mod mpi;
mod sorter;
mod threads;

pub(crate) use communicator::fingerprint;
pub use communicator::{Combine, Comm, Reduction};
pub(crate) use messages::DeviceMemory;
pub use messages::{MessageBuffer, Transfer};
pub(crate) use sorter::{Sorter, by_rank};
pub use threads::ThreadComm;
