//! All that serves only the code from upstream's translators, and loops that a program runs by hand.
//!
//! `tools/headers` makes headers of the entry points, so their doc comments are written for C programmers. All calls take
//! strings that end in NUL, and arrays of the size that their other arguments imply.
#![allow(non_camel_case_types, non_upper_case_globals, non_snake_case, reason = "the names are OP2's")]

pub mod device;
pub mod fallback;
mod fortran;
mod halos;
pub(crate) mod hand_run;
pub mod kernel_table;
pub mod known_faults;
mod plans;
pub mod protocol;
mod reductions;
mod timing;
