//! Tables in HDF5 files, of which each rank reads or writes one block of rows. `docs/reference.md` describes the format.
//!
//! The root alone inspects and creates datasets, and tells the others the result. So whatever is wrong with a file
//! shows before any rank enters a collective call of HDF5's, where it could be left waiting. Ranks write their rows
//! straight to the place that HDF5 has set aside on the root.

mod add;
mod catalogue;
mod dataset;
mod declare;
mod elsewhere;
mod export;
mod file;
mod input;
mod library;
mod read;
mod table;
mod values;
mod write;

use std::path::Path;

use crate::base::Error;
pub(crate) use add::add;
pub use catalogue::{Contents, Entry, catalogue};
pub(crate) use declare::{read_constant, read_dat, read_map, read_set};
pub(crate) use export::{write_dat, write_mesh};
pub(crate) use file::Format;
pub(crate) use input::check_file;
pub(crate) use library::Hdf5;
pub use library::version;
pub use read::Source;
pub use table::{Role, Table};
pub use values::Kind;
pub use write::{Writer, load_to_write};

/// Upstream's exit status for a file that it cannot use.
pub(super) const STATUS: u8 = 2;

/// Names a dataset and its file in an error.
pub fn blame(path: &Path, name: &str, error: Error) -> Error {
    error.within(format_args!("dataset {name:?} of {path:?}")).with_status(STATUS)
}
