//! The job, in a library built without MPI.

use std::ffi::c_int;

use crate::base::{Error, Result, bail};
use crate::comm::Comm;

pub fn join(_: Option<[c_int; 2]>) -> Result<Box<dyn Comm>> {
    bail!("this program uses MPI, but liblop2 was built without it; run `make deps`, and build lop2 again")
}

pub fn before_finalize(_: fn()) {}

pub fn uses_mpi() -> bool {
    false
}

pub fn leave() -> Result<()> {
    Ok(())
}

pub fn begin_finalizing() -> bool {
    false
}

pub fn wait_for_all(_: &str) -> Result<()> {
    Ok(())
}

pub fn others_follow() -> Option<bool> {
    None
}

pub fn end(_: &str) -> Result<()> {
    Ok(())
}

pub fn abandon() {}

pub fn stop(_: &Error, _: fn(&Error)) -> bool {
    false
}
