//! The entry points of the C and Fortran interfaces. They convert, and call.
//!
//! `tools/headers` makes headers of these modules, so doc comments here are written for C programmers. All
//! calls take strings that end in NUL, and arrays of the size that their other arguments imply.
#![allow(non_camel_case_types, non_upper_case_globals, non_snake_case, reason = "the names are OP2's")]
#![allow(clippy::missing_safety_doc, reason = "the module's comment states what all calls require")]

mod checkpoint;
mod core;
mod ending;
mod fortran;
mod hdf5;
mod loops;
mod mpi;
mod operators;
mod par_loop;
mod partition;
mod printf;
mod profile;
mod support;
mod vtk;

#[cfg(fuzzing)]
pub use {crate::upstream::fallback::whitelist_patterns, fortran::kinds::Spelling};
