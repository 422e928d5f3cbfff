//! The values of one HDF5 dataset.

use std::path::Path;

use bytemuck::{Pod, cast_slice_mut};
use lop2::base::{Error, Result};
use lop2::comm::ThreadComm;
use lop2::io::hdf5::{Kind, Source, blame};
use lop2::sys::huge;

/// All of a dataset's values, as `kind`.
pub fn values<T: Pod>(path: &Path, name: &str, kind: Kind) -> Result<Vec<T>> {
    let comm = ThreadComm::alone();
    let source = Source::find(&comm, path, name)?.ok_or_else(|| blame(path, name, Error::new("it is not there")))?;
    source.expect_values()?;
    let mut values = huge::zeros(source.values() as usize * kind.bytes() / size_of::<T>());
    source.read(&comm, 0..source.rows(), kind, cast_slice_mut(&mut values))?;
    Ok(values)
}
