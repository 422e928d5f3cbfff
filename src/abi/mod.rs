//! What C and the library share: the structures that C reads, the lock round the library's state, and the error boundary.
//!
//! The entry points are above this, in `upstream` and `ffi`. `tools/headers` makes headers of `types`, `globals` and
//! `views::halo_lists`, so their doc comments are written for C programmers.
#![allow(non_camel_case_types, non_upper_case_globals, non_snake_case, reason = "the names are OP2's")]

mod announced;
mod arguments;
mod boundary;
mod convert;
mod extensions;
mod faults;
pub mod globals;
pub mod heap;
mod library;
pub mod loop_call;
pub mod ranks;
#[allow(dead_code, unused_imports, reason = "some are only for C")]
pub mod types;
pub mod views;
pub mod waiting;

pub use announced::{announce, announced, registry};
pub use arguments::{
    Arguments, BLANK, Decoder, Flaw, OWN_INDEX, Severity, UserType, access, severity_of_type, unpadded,
};
pub use boundary::{boundary, in_loop, lock};
pub use convert::{Text, about, array, at_least, between, c_string, device_pointer, loop_args, output, text};
pub use library::{
    Library, collectively, if_free, if_running, tolerate, while_loops_wait, with_library, with_shared_dat, with_slot,
    with_whole_mesh,
};
