//! OP2, the unstructured-mesh library, rebuilt in Rust.
//!
//! The interface that programs may rely on is the C one, in `include/`. The Rust modules are public for the `lop2`
//! command and the tests. Each uses only those before it in the list of `docs/internals.md`.

#![cfg_attr(fuzzing, allow(missing_docs, reason = "fuzz targets reach a few private items"))]

mod abi;
pub mod base;
pub mod comm;
mod context;
pub mod device;
pub mod events;
mod exec;
pub mod ffi;
mod forest;
pub mod grid;
mod halo;
pub mod io;
pub mod mesh;
pub mod operator;
pub mod partition;
mod pattern;
pub mod profile;
pub mod renumber;
pub mod runtime;
mod schedule;
pub mod store;
pub mod sys;
pub mod task;
#[cfg(test)]
mod testing;
mod upstream;
