//! The job, in a library built without MPI.

use std::ffi::c_int;

use crate::base::{Error, Result, bail};
use crate::comm::Comm;

pub fn join(_: Option<[c_int; 2]>) -> Result<Box<dyn Comm>> {
    bail!("this program uses MPI, but liblop2 was built without it; run `make deps`, and build lop2 again")
}

pub fn before_the_end(_: fn()) {}

pub fn leave() {}

pub fn stop(error: &Error) {
    super::report_alone(error);
}
