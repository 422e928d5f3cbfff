//! Tables in HDF5 files, of which each rank reads or writes one block of rows. `docs/hdf5.md` describes the format.
//!
//! The root alone inspects and creates datasets, and tells the others the outcome. So whatever is wrong with a file
//! shows before any rank enters a collective call of HDF5's, where it could be left waiting.

mod catalogue;
mod dataset;
mod elsewhere;
mod file;
mod library;
mod pieces;
mod read;
mod values;
mod write;

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Error, Rank, Result};
use crate::comm::Comm;
pub use catalogue::{Contents, Entry, catalogue};
use file::{File, Mode};
use library::Hdf5;
pub use read::Source;
pub use values::Kind;
pub use write::{Role, Table, Writer};

/// Upstream's exit status for a file that it cannot use.
pub(super) const STATUS: u8 = 2;

/// The version of the HDF5 library that calls would use, and whether that is parallel; `None` if there is none.
pub fn version() -> Option<String> {
    let hdf5 = Hdf5::load().ok()?;
    let [major, minor, release] = hdf5.version;
    Some(format!("{major}.{minor}.{release}, {}", if hdf5.is_parallel() { "parallel" } else { "serial" }))
}

/// Collective. Fails unless every rank has an HDF5 library.
pub(super) fn require(comm: &dyn Comm) -> Result<()> {
    comm.agree(Hdf5::load()).map(drop)
}

/// Collective. Fails unless the root can open `path` as an HDF5 file.
pub(super) fn check_file(comm: &dyn Comm, path: &Path) -> Result<()> {
    let hdf5 = comm.agree(Hdf5::load())?;
    on_root(comm, || File::open(&hdf5, path, Mode::Read).map(drop))
}

/// Names a dataset and its file in an error.
pub fn blame(path: &Path, name: &str, error: Error) -> Error {
    error.within(format_args!("dataset {name:?} of {path:?}")).with_status(STATUS)
}

/// Collective. Does `work` on the root, and gives all ranks its outcome.
pub(super) fn on_root<T: Serialize + DeserializeOwned>(comm: &dyn Comm, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let encode = |outcome: T| serde_json::to_vec(&outcome).expect("outcomes are plain data");
    let mut text = comm.agree(if comm.is_root() { work().map(encode) } else { Ok(Vec::new()) })?;
    text.resize(comm.sum(text.len()) as usize, 0);
    comm.broadcast(Rank::ROOT, &mut text);
    Ok(serde_json::from_slice(&text).expect("the root has encoded this type"))
}
