//! How ranks talk. A serial run is the one-rank case, and tests run ranks as threads.

mod communicator;
mod history;
pub mod in_step;
mod messages;
#[cfg(feature = "mpi")]
pub mod mpi;
mod sorter;
mod threads;

pub use communicator::{Combine, Comm, fingerprint};
pub use messages::{DeviceMemory, MessageBuffer, Transfer};
pub use sorter::{Sorter, by_rank};
pub use threads::ThreadComm;
