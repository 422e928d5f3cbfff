//! What C and the library share: the structures that C reads, the lock round the library's state, and the error boundary.
//!
//! The entry points are above this, in `upstream` and `ffi`. `tools/headers` makes headers of `types`, `globals` and
//! `views::halo_lists`, so their doc comments are written for C programmers.
#![allow(non_camel_case_types, non_upper_case_globals, non_snake_case, reason = "the names are OP2's")]

pub mod announced;
pub mod arguments;
pub mod boundary;
pub mod convert;
pub mod extensions;
pub mod faults;
pub mod globals;
pub mod heap;
pub mod library;
pub mod loop_call;
pub mod ranks;
pub mod registry;
#[allow(dead_code, unused_imports, reason = "some are only for C")]
pub mod types;
pub mod views;
