//! What the modules of `fortran-bindings/` call, beyond the C interface. No header declares these.
//!
//! The calls with upstream's names count from 0, as C does. Those named `lop2_fortran_*` take Fortran's own numbers.

mod arguments;
mod arrays;
mod converted;
mod declarations;
mod flags;
mod globals;
mod kernel;
pub(super) mod kinds;
mod loops;
mod results;
mod unread;
