//! Tables in HDF5 files, of which each rank reads or writes one block of rows. `docs/hdf5.md` describes the format.
//!
//! The root alone inspects and creates datasets, and tells the others the outcome. So whatever is wrong with a file
//! shows before any rank enters a collective call of HDF5's, where it could be left waiting. Ranks write their rows
//! straight to the place that HDF5 has set aside on the root.

mod add;
mod catalogue;
mod dataset;
mod elsewhere;
mod file;
mod input;
mod library;
mod pieces;
mod read;
mod repair;
mod table;
mod values;
mod write;

use std::path::Path;

use super::root::only_on_root;
use crate::base::{Error, Result};
use crate::comm::Comm;
pub use add::add;
pub use catalogue::{Contents, Entry, catalogue};
pub use file::Format;
use input::Input;
pub use library::Hdf5;
pub use read::Source;
pub use table::{Role, Table};
pub use values::Kind;
pub use write::{Writer, load_to_write};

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
    only_on_root(comm, || Input::new(&hdf5, path)?.open(&hdf5, path).map(drop)).map(drop)
}

/// Names a dataset and its file in an error.
pub fn blame(path: &Path, name: &str, error: Error) -> Error {
    error.within(format_args!("dataset {name:?} of {path:?}")).with_status(STATUS)
}
