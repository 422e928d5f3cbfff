//! Finding HDF5, in a library built without it.

use libloading::os::unix::Library;

use crate::base::{Result, bail};

pub fn find() -> Result<Library> {
    bail!("liblop2 was built without HDF5; run `make deps`, and build lop2 again")
}
