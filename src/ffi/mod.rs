//! The C interface: the only globals, the only place that ends the process, and the views that C code reads.
//!
//! `tools/headers` turns each public submodule into a header, so doc comments here are written for C programmers. All
//! calls take strings that end in NUL, and arrays of the size that their other arguments imply.
#![allow(non_camel_case_types, non_upper_case_globals, non_snake_case, reason = "the names are OP2's")]
#![allow(clippy::missing_safety_doc, reason = "the module's comment states what all calls require")]

pub mod checkpoint;
pub mod core;
mod ending;
mod fortran;
pub mod hdf5;
pub mod loops;
pub mod mpi;
pub mod operators;
pub mod partition;
mod printf;
pub mod profile;
pub mod support;
pub mod vtk;

#[cfg(fuzzing)]
pub use {crate::upstream::fallback::whitelist_patterns, fortran::kinds::Spelling};
