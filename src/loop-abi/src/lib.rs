//! The loop ABI: what `op_par_loop` and the code from `lop2 translate` hand to the library.
//!
//! This is its one definition. The library reads these structures, the translator spells their initialisers by field
//! name, and cbindgen makes `lop2/loop_abi.h` from them. A structure that holds pointers has its C name, and only the
//! library's C boundary reads it. Plain data has a Rust name, and serves safe code as it is.

#![forbid(unsafe_code)]
#![allow(non_camel_case_types)]

mod access;
mod binding;
mod call;
mod device;
/// cbindgen:ignore
pub mod device_source;
mod fortran;
mod program;
mod spec;
mod usage;
mod waiting;

pub use access::*;
pub use binding::*;
pub use call::*;
pub use device::*;
pub use fortran::*;
pub use program::*;
pub use spec::*;
pub use usage::*;
pub use waiting::*;

/// The version of the loop ABI. Translated code passes the one that it was written for.
pub const LOP2_LOOP_ABI: std::ffi::c_int = 6;
