//! Turns unmodified OP2 source into fast loops for lop2.
//!
//! `driver` takes a program's files through these stages:
//!
//! 1. **Read and summarise.** A front end (`cpp`, `fortran`) parses each file, says what its functions do (`summary`),
//!    and describes its loops (`description`), with their kernels as trees (`tree`) and what those do with their
//!    parameters (`usage`).
//! 2. **Analyse.** `analysis` joins the summaries of all files, and finds which kernels may run in parallel, and which
//!    loops may wait (`flow`, `waiting`).
//! 3. **Plan.** `plan` decides how each loop runs: in SIMD lanes across elements (`lanes`), or with the loops within an
//!    element (`nest`) in vectors (`dense`) or shared among GPU threads (`team`).
//! 4. **Emit.** `emit` spells the plan as C++, and `explain` reports it.

mod abi;
mod analysis;
mod call;
mod cpp;
mod dense;
mod description;
mod digest;
mod driver;
mod emit;
mod error;
mod explain;
mod files;
mod flow;
mod fortran;
mod front_end;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lanes;
mod location;
mod nest;
mod number;
mod options;
mod parallel;
mod plan;
mod record;

mod spell;
mod summary;
mod team;
mod traverse;
mod tree;
mod usage;
mod waiting;
mod word_list;

pub use cpp::parser_version;
pub use driver::translate;
pub use error::Error;
pub use explain::Report;
pub use options::{Options, Target};
