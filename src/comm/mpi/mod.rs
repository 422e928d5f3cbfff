//! Ranks as MPI processes.
//!
//! All that a loop sends, its reductions too, goes from rank to rank, so that a wait which can never end is noticed. MPI's
//! own collectives serve only where the ranks have just been found in step. An error of MPI's ends the job.
//!
//! The `mpi` crate's requests borrow their buffers for one scope, and panic if they are dropped unfinished. So requests
//! that outlive a call, or that an error may abandon, are made through `mpi::ffi`.

mod communicator;
mod control;
mod deadlock;
mod handles;
mod life_cycle;
mod own_collectives;
mod traffic;
mod transfer;

pub(crate) use handles::{from_fortran, is_finalized, world};
pub(crate) use life_cycle::{Session, Verdict};
pub use life_cycle::{before_finalize, library_version};
pub(crate) use mpi::ffi::MPI_Comm;
